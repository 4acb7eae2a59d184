"""Model files of earlier formats, read into today's result."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from multidiscom._typing import Floats, Mask
from multidiscom.calibration import ErrorModel
from multidiscom.families.clock import Clock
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


@dataclass(frozen=True, eq=False)
class PlainClock(Clock):
    """Format 2's: time itself, with no end, and with each time moved to a knot."""

    @classmethod
    def at(cls, knots: list[float]) -> "PlainClock":
        """Return the one with these knots."""
        times = np.array([0, np.sqrt(np.finfo(float).max)])
        none, at = np.empty(0), np.array(knots)
        return cls(times, times / at[-1], none, none, none, np.log(at / at[-1]))

    def place(self, time: Floats, ended: Mask) -> tuple[Floats, Floats, Floats]:
        edges = np.r_[0, self.knots, np.inf] / self.knots[-1]
        nearest = (np.r_[0, self.knots[:-1]] + self.knots) / 2
        place = np.where(ended, self.knots.searchsorted(time), nearest.searchsorted(time))
        return (
            edges[place],
            np.minimum(edges[place] + edges[place + 1], 4) / 2,
            edges[place + ended],
        )


def fields_of_today(record: str, given: dict[str, Any]) -> dict[str, Any]:
    """Return today's fields for any record. The second format's only link was the probit."""
    if record not in ("Binary", "Ordinal", "Survival") or "link" in given:
        return given
    if knots := given.pop("knots", None):
        given |= {"clocks": [[PlainClock.at(knots)]], "stratum_shares": [1.0], "baseline_of": [0]}
    return given | {"link": "probit"}


def from_version_2(model: Any) -> None:
    """Name the links, which "binary" and "auto" no longer mean, so that a refit is the same."""
    if model.schema_.families:
        model.families = model.result_.fitted_params["families"] = model.schema_.declared_families
        model.result_ = model.result_  # which takes note of the parameters
