"""Sparse multi-response regression for block-missing multi-modal data."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that a fit does not wait for plotting or statsmodels.
_EXPORTS = {
    "MultiDISCOM": "multidiscom.estimators",
    "MultiDISCOMCV": "multidiscom.estimators",
    "MultiDISCOMClassifier": "multidiscom.estimators",
    "Binary": "multidiscom.families",
    "Censored": "multidiscom.families",
    "Count": "multidiscom.families",
    "Ordinal": "multidiscom.families",
    "Survival": "multidiscom.families",
    "chunk_folds": "multidiscom.streaming",
    "diagnose": "multidiscom.report.diagnosis",
    "from_formula": "multidiscom.formula",
    "infer": "multidiscom.inference.effects",
    "contrast": "multidiscom.inference.contrasts",
    "sensitivity": "multidiscom.inference.tipping",
    "joint_test": "multidiscom.inference.joint",
    "effect_covariance": "multidiscom.inference.joint",
    "to_wide": "multidiscom.inputs.visits",
    "modality_value": "multidiscom.inference.worth",
    "stability_selection": "multidiscom.inference.stability",
    "validate": "multidiscom.clinic.validation",
    "write_report": "multidiscom.clinic.document",
    "load": "multidiscom.persistence",
    "BoundWarning": "multidiscom.exceptions",
    "ConvergenceWarning": "multidiscom.exceptions",
    "DataWarning": "multidiscom.exceptions",
    "InputError": "multidiscom.exceptions",
    "MultiDISCOMWarning": "multidiscom.exceptions",
    "SizeError": "multidiscom.exceptions",
}
_SUBMODULES = ("datasets", "moments", "plot", "solver", "study")

__all__ = [*_EXPORTS, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _EXPORTS:
        return getattr(import_module(_EXPORTS[name]), name)
    if name in _SUBMODULES:
        return import_module(f"multidiscom.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("multidiscom")
    raise AttributeError(f"module 'multidiscom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
