"""How far an estimate is from a simulation's truth, and a prediction from held-out data."""

from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.families.measures import concordance, level_measures, r_squared
from multidiscom.study.outcomes import Outcome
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


def held_out_scores(
    outcome: Outcome, predicted: Floats, weights: Floats, train: Ints, test: Ints
) -> Floats:
    """The `SCORES` of the test rows' predictions, under each row of `weights` (weightings, n).

    A score that the rows cannot give is NaN.
    """
    counted = outcome.seen & (weights[0] > 0)
    if outcome.levels:
        # No method could foresee a level that the training rows lack.
        counted &= np.isin(outcome.values, outcome.values[train[counted[train]]])
    rows, predicted = test[counted[test]], predicted[counted[test]]
    if not len(rows):
        return np.full((len(weights), len(SCORES[outcome.measure])), np.nan)
    held = outcome.rows(rows)
    return np.array([_scores(held, predicted, weight) for weight in weights[:, rows]])


def _scores(held: Outcome, predicted: Floats, weight: Floats) -> tuple[float, ...]:
    if held.marked:
        family, y = held.marked
        if family.timed:
            return (family.measures(y, predicted.reshape(len(weight), -1), weight)["concordance"],)
        # The family takes a rate.
        rate = predicted / y.marks.get("exposure", 1.0)
        squared = np.average((y.value - predicted) ** 2, weights=weight)
        return family.measures(y, rate, weight)["r2"], squared
    if held.event is not None:
        return (concordance(held.values, held.event, predicted, weight),)
    if held.levels:
        found, exact = level_measures(held.values, predicted, weight), np.ones(len(weight), bool)
        pairs = list(zip(held.indicators.T, predicted.T, strict=True))
        pairs = pairs[1:] if len(pairs) == 2 else pairs
        areas = [concordance(y, exact, chance, weight) for y, chance in pairs if 0 < y.mean() < 1]
        return found["log_loss"], float(np.mean(areas or np.nan)), found["brier"]
    squared = weight @ (held.values - predicted) ** 2 / weight.sum()
    return r_squared(held.values, predicted, weight), squared
