"""What each modality adds to held-out prediction."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError
from multidiscom.inference.arguments import aligned, progress_bar
from multidiscom.inference.refits import Refitter, run_all
from multidiscom.inputs import Dataset
from multidiscom.inputs.patterns import modality_presence
from multidiscom.tuning.folds import balanced_folds

_MIN_UNITS = 10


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
    """Measure how much held-out R² is lost without each modality.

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
        ten subjects or groups, or a constant response.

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
    predictions = np.empty((len(schema.modality_names) + 1, *data.Y.shape))
    predict = partial(_held_out, Refitter.of(model, data), folds)
    with progress_bar(progress, "refitting", len(tasks)) as bar:
        for result, (without, fold) in zip(
            run_all(predict, tasks, n_jobs, bar), tasks, strict=True
        ):
            predictions[without, folds == fold] = result

    present = modality_presence(data)
    if data.weight is not None:
        present &= data.weight[:, None] > 0
    records, frequencies = [], model.fitted_params_["weight_type"] == "frequency"
    for (m, modality), (k, response) in product(
        enumerate(schema.modality_names), enumerate(schema.response_names)
    ):
        rows = np.flatnonzero(present[:, m] & ~np.isnan(data.Y[:, k]))
        scores = _compare(
            data, frequencies, rows, data.Y[rows, k], predictions[[-1, m]][:, rows, k]
        )
        records.append((modality, response, rows.size, *scores))
    columns = ["modality", "response", "n", "r2_with", "r2_without", "r2_loss", "std_error"]
    return pd.DataFrame(records, columns=columns)


def _held_out(refitter: Refitter, folds: Ints, task: tuple[int, int]) -> Floats:
    """Predict a fold from the others, without one modality, or with all of them for -1."""
    data, (without, fold) = refitter.data, task
    train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
    columns = np.flatnonzero(data.schema.modality != without)
    if not columns.size:
        weight = None if data.weight is None else data.weight[train]
        return np.ma.filled(np.ma.average(np.ma.masked_invalid(data.Y[train]), 0, weight), np.nan)
    try:
        return refitter.fit(train, columns).predict(data.X[np.ix_(test, columns)])
    except InputError as error:
        raise InputError(f"A training fold could not be fitted. Try a larger cv. {error}") from None


def _compare(
    data: Dataset, frequencies: bool, rows: Ints, actual: Floats, predicted: Floats
) -> list[float]:
    """Return two R², their difference, and its standard error as a ratio of sums over units."""
    weight = np.ones(rows.size) if data.weight is None else data.weight[rows]
    unit = np.arange(rows.size) if data.groups is None else pd.factorize(data.groups[rows])[0]
    repeated = data.groups is None and frequencies
    copies = weight if repeated else np.ones(unit.max(initial=-1) + 1)
    if copies.sum() < _MIN_UNITS or np.ptp(actual) == 0:
        return [np.nan] * 4
    spread = (actual - np.average(actual, weights=weight)) ** 2
    full, reduced = (actual - predicted) ** 2
    total = weight @ spread
    loss = weight @ (reduced - full) / total
    influence = np.bincount(unit, weight * (reduced - full - loss * spread)) / total
    variance = (influence**2 / copies).sum() * copies.sum() / (copies.sum() - 1)
    return [1 - weight @ full / total, 1 - weight @ reduced / total, loss, np.sqrt(variance)]
