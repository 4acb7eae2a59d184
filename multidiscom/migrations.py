"""Model files of earlier formats, read into today's result."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from multidiscom.calibration import ErrorModel
from multidiscom.inputs.census import Census
from multidiscom.result import Result, Tuning


def from_version_1(params: dict[str, Any], fitted: dict[str, Any]) -> Result:
    """Return the result that predicts as a first-format model did, intervals included.

    That format held the estimator's attributes by name, and nothing of weights or groups.
    """
    given = {name.removesuffix("_"): value for name, value in fitted.items()}
    record = dict(given["error_record"])
    widths = record.pop("widths")
    errors = ErrorModel.of(given["schema"].modality, **record)
    given["error_model"] = replace(
        errors, leverage=0 * errors.leverage, widths=np.array([widths] * len(errors.widths))
    )
    given["census"] = Census(given["patterns"], given["n_samples"])
    given["coef"] = np.atleast_2d(given["coef"])
    added = dict.fromkeys(("formula", "id_column", "missing", "rank"), None)
    given["fitted_params"] = added | {"weight_type": "sampling", "shape": "linear"}
    given["fitted_params"] |= fitted["fitted_params_"] | {"families": "continuous", "stretch": 1.0}
    given |= dict.fromkeys(("tuning", "shape_scores", "term_covariances", "thresholds", "measures"))
    if "cv_results" in given:
        given |= {name: params[name] for name in ("criterion", "rule")}
        # A validation set left no held-out error, and fold labels were saved as their length.
        on_set = int(params["criterion"] == "cv") if np.isnan(record["held_out"]).all() else None
        known = params["cv"] if params["cv"] != given["n_samples"] else None
        given["n_folds"] = known if on_set is None else on_set
        given["chosen"] = [n for n in ("moments", "penalty", "ridge") if params[n] == "auto"]
        given["cv_results"] = given["cv_results"].assign(rank=len(given["coef"]))
        given["tuning"] = Tuning(**{field.name: given[field.name] for field in fields(Tuning)})
    return Result(**{f.name: given[f.name] for f in fields(Result) if f.name in given})
