"""What each modality adds to held-out prediction."""

from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Record
from multidiscom.inference.arguments import aligned, progress_bar
from multidiscom.inference.refits import Refitter, run_all
from multidiscom.inputs import Dataset
from multidiscom.inputs.order import sorted_rows
from multidiscom.inputs.patterns import modality_presence
from multidiscom.tuning.folds import balanced_folds

_MIN_UNITS = 10
_BLOCKS = 200  # of units, which sets a standard error to within about 5%
_NUDGE = 1e-6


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
    families, shape = schema.layout.families, (len(schema.modality_names) + 1, len(data.Y))
    forecasts = [
        np.empty(shape + _baseline(data, k, folds >= 0).shape) for k in range(len(families))
    ]
    predict = partial(_held_out, Refitter.of(model, data), folds)
    with progress_bar(progress, "refitting", len(tasks)) as bar:
        for result, (without, fold) in zip(
            run_all(predict, tasks, n_jobs, bar), tasks, strict=True
        ):
            for forecast, part in zip(forecasts, result, strict=True):
                forecast[without, folds == fold] = part

    present = modality_presence(data)
    if data.weight is not None:
        present &= data.weight[:, None] > 0
    records, frequencies = [], model.fitted_params_["weight_type"] == "frequency"
    ranks = np.argsort(sorted_rows(data))
    for (m, modality), (k, response) in product(
        enumerate(schema.modality_names), enumerate(schema.response_names)
    ):
        rows = np.flatnonzero(present[:, m] & ~np.isnan(data.Y[:, k]))
        rows = rows[np.argsort(ranks[rows])]
        actual = data.responses[k][1].take(rows)
        given = _Units.of(data, frequencies, rows), actual, forecasts[k][[-1, m]][:, rows]
        r2 = _compare(families[k], "r2", *given)
        own = families[k].measure
        scores = r2 if own == "r2" else _compare(families[k], own, *given)
        records.append((modality, response, rows.size, *r2, own, *scores))
    columns = ["modality", "response", "n", "r2_with", "r2_without", "r2_loss", "std_error"]
    more = ["measure", "score_with", "score_without", "score_loss", "score_std_error"]
    frame = pd.DataFrame(records, columns=columns + more)
    return frame if schema.families else frame[columns]


def _held_out(refitter: Refitter, folds: Ints, task: tuple[int, int]) -> list[Floats]:
    """Predict a fold from the others, without one modality, or with all of them for -1."""
    data, (without, fold) = refitter.data, task
    train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
    columns = np.flatnonzero(data.schema.modality != without)
    if not columns.size:
        return [_baseline(data, k, folds != fold) for k in range(data.Y.shape[1])]
    try:
        fit = refitter.fit(train, columns).result_
    except InputError as error:
        raise InputError(f"A training fold could not be fitted. Try a larger cv. {error}") from None
    return fit.forecasts(data.X[np.ix_(test, columns)])


def _baseline(data: Dataset, response: int, rows: Mask) -> Floats:
    """Return the forecast that some rows give with no predictor."""
    family, y = data.responses[response]
    weight = np.ones(len(rows)) if data.weight is None else data.weight
    return family.baseline(y.take(rows & y.seen), weight[rows & y.seen])


class _Units(NamedTuple):
    """Each row's weight and independent unit, and how many `copies` each unit stands for."""

    weight: Floats
    unit: Ints
    copies: Floats

    @classmethod
    def of(cls, data: Dataset, frequencies: bool, rows: Ints) -> "_Units":
        weight = np.ones(rows.size) if data.weight is None else data.weight[rows]
        unit = np.arange(rows.size) if data.groups is None else pd.factorize(data.groups[rows])[0]
        repeated = data.groups is None and frequencies
        return cls(weight, unit, weight if repeated else np.ones(unit.max(initial=-1) + 1))


def _compare(
    family: Family, measure: str, units: _Units, actual: Record, forecasts: Floats
) -> list[float]:
    """Return a measure with and without a modality, the loss, and its standard error."""
    weight, unit, copies = units
    if copies.sum() < _MIN_UNITS or np.ptp(family.sort_keys(actual), axis=0).max() == 0:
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
        signs = np.random.default_rng(0).choice([-_NUDGE, _NUDGE], copies.size)
        nudge, block = (signs / np.sqrt(copies))[unit], unit % _BLOCKS
        moved = [measured(weight * (1 + nudge * (block == b)))[2] for b in np.unique(block)]
        influence = np.subtract(moved, loss) / _NUDGE
    return [*scores, np.sqrt(influence @ influence * copies.sum() / (copies.sum() - 1))]
