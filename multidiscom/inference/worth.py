"""What each modality adds to held-out prediction."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._guards import STEP
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Record
from multidiscom.inference.arguments import aligned
from multidiscom.inference.refits import refit, run_all
from multidiscom.inputs import Dataset
from multidiscom.inputs.order import sorted_rows
from multidiscom.inputs.patterns import modality_presence
from multidiscom.missingness.table import MIN_ROWS
from multidiscom.tuning.folds import balanced_folds

_BLOCKS = 200  # of units, which sets a standard error to within about 5%


def modality_value(
    model: Any,
    X: Any,
    Y: Any,
    cv: int = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool | str = "auto",
) -> pd.DataFrame:
    """Measure how much held-out accuracy is lost without each modality.

    In each fold the model is refitted with all the modalities and without each one, keeping its
    tuning. The two are compared on the held-out rows that have the modality. So the loss is what
    measuring it adds to whatever else those subjects have.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model.
    X, Y, sample_weight
        The data, as in `fit`.
    cv : int, default=5
        The number of folds, which balance the missing patterns.
    groups : array of shape (n,) or None, default=None
        Labels of rows that stay in one fold, and count as one in the standard errors.
    n_jobs, random_state, progress
        As in `stability_selection`.

    Returns
    -------
    DataFrame
        A row for each `modality` and `response`: the number `n` of rows that have both, `r2_with`,
        `r2_without`, their difference `r2_loss`, and its `std_error`. They are NaN with fewer than
        ten subjects or groups, or a constant response. If not all responses are continuous, each
        one's own `measure` follows ("r2", "auc", "concordance" or "log_loss"), with `score_with`,
        `score_without`, `score_loss`, which is positive if the modality helps, and
        `score_std_error`.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets, modality_value
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> modality_value(model, data.X, data.Y, cv=2).shape
    (20, 7)
    """
    data = aligned(model, X, Y, sample_weight, groups)
    schema, count = data.schema, parameters.count("cv", cv)
    folds = balanced_folds(data, count, random_state)
    tasks = list(product(range(-1, len(schema.modality_names)), range(count)))
    shape = len(schema.modality_names) + 1, len(data.Y)
    forecasts = [np.empty(shape + each.shape) for each in _baselines(data, folds >= 0)]
    predict = partial(_held_out, model.fitted_params_, data, folds)
    found = run_all(predict, tasks, len(tasks), n_jobs, progress)
    for result, (without, fold) in zip(found, tasks, strict=True):
        for forecast, part in zip(forecasts, result, strict=True):
            forecast[without, folds == fold] = part

    weight = data.weights
    unit = np.arange(weight.size) if data.groups is None else data.groups
    repeated = data.groups is None and model.fitted_params_["weight_type"] == "frequency"
    present, order, records = modality_presence(data), sorted_rows(data), []
    for (m, modality), (k, (family, y)) in product(
        enumerate(schema.modality_names), enumerate(data.responses)
    ):
        rows = order[(present[:, m] & y.seen & (weight > 0))[order]]
        given = weight[rows], unit[rows], repeated, y.take(rows), forecasts[k][[-1, m]][:, rows]
        scores = {name: _compare(family, name, *given) for name in {"r2", family.measure}}
        own = family.measure, *scores[family.measure]
        records.append((modality, schema.response_names[k], rows.size, *scores["r2"], *own))
    columns = ["modality", "response", "n", "r2_with", "r2_without", "r2_loss", "std_error"]
    more = ["measure", "score_with", "score_without", "score_loss", "score_std_error"]
    frame = pd.DataFrame(records, columns=columns + more)
    return frame if schema.families else frame[columns]


def _held_out(
    params: dict[str, Any], data: Dataset, folds: Ints, task: tuple[int, int]
) -> list[Floats]:
    """Predict a fold from the others, without one modality, or with all of them for -1."""
    without, fold = task
    if not (columns := data.schema.modality != without).any():
        return _baselines(data, folds != fold)
    try:
        fit = refit(params, data, np.flatnonzero(folds != fold), without)
    except InputError as error:
        raise InputError(f"A training fold could not be fitted. Try a larger cv. {error}") from None
    return fit.forecasts(data.X[np.ix_(folds == fold, columns)])


def _baselines(data: Dataset, rows: Mask) -> list[Floats]:
    """Return the forecasts that some rows give with no predictor."""
    weight = data.weights
    return [f.baseline(y.take(rows & y.seen), weight[rows & y.seen]) for f, y in data.responses]


def _compare(
    family: Family,
    measure: str,
    weight: Floats,
    labels: np.ndarray,
    repeated: bool,
    actual: Record,
    forecasts: Floats,
) -> list[float]:
    """Return a measure with and without a modality, the loss, and its standard error.

    Rows with one label are a unit. If they are `repeated`, each stands for as many as it weighs.
    """
    unit, distinct = pd.factorize(labels)
    copies = weight if repeated else np.ones(distinct.size)
    if copies.sum() < MIN_ROWS or np.ptp(family.sort_keys(actual), axis=0).max() == 0:
        return [np.nan] * 4

    def measured(weight: Floats) -> list[float]:
        full, reduced = (family.measures(actual, f, weight).get(measure, np.nan) for f in forecasts)
        return [full, reduced, reduced - full if measure == "log_loss" else full - reduced]

    scores = measured(weight)
    if np.isnan(loss := scores[2]):
        return [np.nan] * 4
    if family.exact:
        spread = (actual.value - np.average(actual.value, weights=weight)) ** 2
        full, reduced = (actual.value - forecasts) ** 2
        totals = np.bincount(unit, weight * (reduced - full - loss * spread))
        influence = totals / (weight @ spread * np.sqrt(copies))
    else:
        # With unrelated signs, the square of a block's influence estimates the sum of its units'.
        signs = np.random.default_rng(0).choice([-STEP, STEP], copies.size)
        nudge, block = (signs / np.sqrt(copies))[unit], unit % _BLOCKS
        moved = [measured(weight * (1 + nudge * (block == b)))[2] for b in np.unique(block)]
        influence = np.subtract(moved, loss) / STEP
    return [*scores, np.sqrt(influence @ influence * copies.sum() / (copies.sum() - 1))]
