"""How far an estimate is from a simulation's truth, and a prediction from held-out data."""

from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Record
from multidiscom.families.measures import concordance, level_measures
from multidiscom.study.simulation import Simulation

# The scores of a response, by its own measure.
SCORES = {
    "r2": ("r2", "mse"),
    "log_loss": ("log_loss", "auc", "brier"),
    "concordance": ("concordance",),
}


def coefficient_metrics(estimate: Floats, truth: Floats) -> dict[str, float]:
    """Coefficient error and selection rates.

    Parameters
    ----------
    estimate, truth : ndarray of shape (q, p)
        Estimated and true coefficients.

    Returns
    -------
    dict
        ``error``, the Frobenius norm of the difference; ``fpr``, the share of true zeros
        estimated non-zero; ``fnr``, the share of true non-zeros estimated zero. A rate with
        nothing to count is NaN.
    """
    estimate = np.reshape(estimate, truth.shape) if np.ndim(estimate) == 1 else estimate
    return {
        "error": float(np.linalg.norm(estimate - truth)),
        "fpr": pd.Series(estimate[truth == 0] != 0).mean(),
        "fnr": pd.Series(estimate[truth != 0] == 0).mean(),
    }


def evaluate(model: Any, data: Simulation) -> dict[str, float]:
    """Score a fitted model against the simulation it was fitted to.

    Parameters
    ----------
    model : estimator
        Has ``coef_`` and ``predict``, and perhaps ``precision_``.
    data : Simulation
        The truth and the test set.

    Returns
    -------
    dict
        The `coefficient_metrics`; ``mse``, the mean squared test error over rows and responses;
        and ``precision_error``, a Frobenius norm, NaN for a model with no precision matrix.
    """
    if not hasattr(model, "coef_"):
        raise InputError("The model has no coefficients to hold against the truth. Use compare.")
    predicted = np.reshape(model.predict(data.X_test), data.Y_test.shape)
    precision = getattr(model, "precision_", np.nan)
    return coefficient_metrics(model.coef_, data.coef) | {
        "mse": float(np.mean((data.Y_test - predicted) ** 2)),
        "precision_error": float(np.linalg.norm(precision - data.precision)),
    }


def measure_of(family: Family) -> str:
    """The score that suits a response."""
    if family.timed:
        return "concordance"
    return "log_loss" if family.labels else "r2"


def held_out_scores(
    family: Family, y: Record, predicted: Floats, weights: Floats, train: Ints, test: Ints
) -> pd.DataFrame:
    """The `SCORES` of the test rows' predictions, under each row of `weights` (weightings, n).

    A score that the rows cannot give is NaN.
    """
    counted, names = y.seen & (weights[0] > 0), list(SCORES[measure_of(family)])
    if family.labels:
        # No method could foresee a level that the training rows lack.
        counted &= np.isin(y.value, y.value[train[counted[train]]])
    rows, predicted = test[counted[test]], predicted[counted[test]]
    if not len(rows):
        return pd.DataFrame(np.nan, range(len(weights)), names)
    found = [_scores(family, y.take(rows), predicted, weight) for weight in weights[:, rows]]
    return pd.DataFrame(found, columns=names)


def _scores(family: Family, y: Record, predicted: Floats, weight: Floats) -> dict[str, float]:
    if family.timed:
        return family.measures(y, predicted.reshape(len(weight), -1), weight)
    observed = family.observed(y)
    if not family.labels:
        rate = predicted / y.marks.get("exposure", 1.0)  # which is what a family measures
        squared = np.average((observed - predicted) ** 2, weights=weight)
        return family.measures(y, rate, weight) | {"mse": squared}
    pairs = list(zip(observed.T, predicted.T, strict=True))
    pairs = pairs[1:] if len(pairs) == 2 else pairs
    areas = [concordance(own, y.seen, chance, weight) for own, chance in pairs if np.ptp(own)]
    return level_measures(y.value, predicted, weight) | {"auc": float(np.mean(areas or np.nan))}
