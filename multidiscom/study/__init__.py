"""Simulations, rival methods, and the paper's study."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that simulating data does not import every estimator.
_EXPORTS = {
    "simulation": ["Design", "Simulation", "simulate"],
    "metrics": ["coefficient_metrics", "evaluate"],
    "base": ["Baseline", "ImputingBaseline"],
    "baselines": ["DISCOM", "ImputedLasso", "ImputedMRCE", "Lasso"],
    "mbi": ["MBI"],
    "multitask": ["CompleteMultiTask", "ImputedMultiTask", "MeanElasticNet", "MeanRidge"],
    "fusion": ["LateFusion"],
    "trees": ["BoostedTrees", "RandomForest"],
    "imputation": ["SoftImputer"],
    "methods": ["METHODS"],
    "comparison": ["compare"],
    "scores": ["Comparison"],
    "replicates": ["run_designs", "run_study"],
    "tables": ["published", "ranking", "report", "summarize"],
    "toy": ["toy_example"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
