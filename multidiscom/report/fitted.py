"""A fitted model's attributes as labelled tables, for the summary and the figures."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri
from sklearn.utils.validation import check_is_fitted

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.report.layout import pair_table
from multidiscom.result import Result


def coefficient_matrix(model: Any) -> Floats:
    """The (q, p) coefficients in data units, also when Y was one-dimensional."""
    check_is_fitted(model)
    return np.atleast_2d(model.coef_)


def standard_units(model: Any) -> Floats:
    """The (q, p) factors that turn coefficients into SDs of the response per SD of a predictor."""
    y_scale = np.atleast_1d(model.y_scale_)
    return model.x_scale_ / np.where(y_scale > 0, y_scale, 1.0)[:, None]


def coefficient_rows(model: Any, response: Ints, predictor: Ints) -> pd.DataFrame:
    """Some coefficients: `modality`, `predictor`, `response`, `estimate` and `standardized`."""
    schema, estimate = model.schema_, model.result_.coef[response, predictor]
    return pd.DataFrame(
        {
            "modality": pd.Index(schema.modality_names)[schema.modality[predictor]],
            "predictor": pd.Index(schema.feature_names)[predictor],
            "response": pd.Index(schema.latent_names)[response],
            "estimate": estimate,
            "standardized": estimate * standard_units(model)[response, predictor],
        }
    )


def largest(strength: Floats, limit: int) -> Ints:
    """Positions of at most `limit` of the largest positive entries, in their original order."""
    top = np.argsort(-strength, kind="stable")[:limit]
    return np.sort(top[strength[top] > 0])


def strongest_predictors(model: Any, limit: int) -> Ints:
    """Positions of the selected predictors with the largest standardised effects, by modality."""
    strength = np.abs(coefficient_matrix(model) * standard_units(model)).max(axis=0)
    top = largest(strength, limit)
    return top[np.argsort(model.schema_.modality[top], kind="stable")]


def nonzero_coefficients(model: Any) -> pd.DataFrame:
    """One row per non-zero coefficient, the largest standardised effect first; none if curved."""
    cells = np.nonzero(model.result_.coef * (not model.result_.curved))
    return _by_size(coefficient_rows(model, *cells), "standardized")


def residual_edges(model: Any) -> pd.DataFrame:
    """One row per non-zero partial correlation between two residuals, the largest first."""
    check_is_fitted(model, "partial_correlations_")
    value = "partial_correlation"
    pairs = pair_table(model.partial_correlations_, model.schema_.latent_names, "response", value)
    return _by_size(pairs[pairs[value] != 0], value)


def precision_mode(result: Result) -> str:
    """The `precision` setting as one word; a matrix from the user is "fixed"."""
    precision = result.fitted_params["precision"]
    return precision if isinstance(precision, str) else "fixed"


def departures(result: Result) -> list[str]:
    """The ways in which the fit differs from the published estimator."""
    params, precision = result.fitted_params, precision_mode(result)
    differences = {
        f"{params['moments']} moments": params["moments"] != "pairwise",
        f"{params['penalty']} penalty": params["penalty"] != "l1",
        f"{params['shape']} shape": params["shape"] != "linear",
        "responses that are not continuous": result.schema.families,
        "ridge term": params["ridge"] != 0,
        "an average of fits": params.get("blend"),
        "shifts for absent modalities": result.absence is not None,
        "reduced rank": params["rank"] is not None,
        f"{precision} precision": precision != "joint",
        "weights per modality": np.size(params["covariance_weights"][0]) > 1,
        "unpenalised precision diagonal": not params["penalize_diagonal"],
        "penalty factors": params["penalty_factor"] is not None,
        "unpenalised covariates": result.schema.is_covariate.any(),
    }
    return [name for name, differs in differences.items() if differs]


def average(result: Result) -> list[str]:
    """Each fit in the average, with its weight, from the leading one; or none, if it is one fit."""
    params, others = result.fitted_params, result.fitted_params.get("blend") or []
    lead = params | {"weight": 1 - sum(other["weight"] for other in others)}

    def kind(fit: dict[str, Any]) -> str:
        plain = ("elastic net" if fit["ridge"] else "lasso") if fit["lambda_b"] else "ridge"
        return plain if fit["penalty"] == "l1" else "reweighted lasso"

    return [f"{kind(fit)} ({abs(fit['weight']):.0%})" for fit in (lead, *others) if others]


def absences(result: Result) -> pd.DataFrame:
    """A row per shift for an absent modality: `modality`, `response` and `shift`."""
    shifts, schema = np.empty((0, 0)) if result.absence is None else result.absence, result.schema
    rows = [
        (schema.modality_names[m], schema.latent_names[k], shifts[k, m])
        for m, k in np.argwhere(shifts.T)
    ]
    return pd.DataFrame(rows, columns=["modality", "response", "shift"])


def beats_the_mean(result: Result) -> Mask:
    """Whether each response has coefficients, and more held-out R² than a search finds in noise."""
    beats = np.asarray(result.coef.any(axis=1))
    if result.tuning is not None:
        chance = chdtri(1, 0.05 / len(beats)) / result.n_effective
        beats &= ~(result.tuning.heldout_r2 <= chance)
        if (measures := result.tuning.measures) is not None and "events" in measures:
            # By chance, Somers' D has a variance of about 4 / (9 events).
            z = (1.5 * measures["score"] * np.sqrt(measures["events"])).to_numpy()
            beats &= ~(z[result.schema.layout.owner] <= np.sqrt(chance * result.n_effective))
    return beats


def _by_size(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.sort_values(column, key=abs, ascending=False, kind="stable", ignore_index=True)
