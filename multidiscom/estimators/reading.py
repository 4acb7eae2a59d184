"""How an estimator's parameters turn the arguments of `fit` into checked data."""

from typing import Any

import numpy as np

from multidiscom.inputs import Dataset, prepare
from multidiscom.inputs.messages import report
from multidiscom.inputs.patterns import unique_rows
from multidiscom.inputs.responses import Request
from multidiscom.limits import (
    CELL,
    STREAM_REMEDY,
    Job,
    fits_in_memory,
    require_memory,
    require_room_to_read,
)


def read_training(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
    """Return the training data, after every check of it."""
    require_room_to_read(X)
    if estimator.formula is not None:
        from multidiscom.inputs.formulas import read_formula  # formulaic is slow to import

        data = read_formula(estimator, X, y, sample_weight, groups)
    else:
        data = prepare(
            X,
            y,
            estimator.modalities,
            estimator.covariates,
            sample_weight,
            groups,
            missing=estimator.missing,
            id_column=estimator.id_column,
            families=Request.of(estimator),
        )
    _require_room_to_fit(estimator, data)
    report(data.findings)
    return data


def _require_room_to_fit(estimator: Any, data: Dataset) -> None:
    """Refuse a fit to data in memory that would run out of it."""
    (n, p), q = data.X.shape, data.Y.shape[1]
    job = Job.of(estimator, p, q)
    task = f"A fit to {n:,} rows, {p:,} predictors and {q:,} responses"
    size = CELL * n * job.cells_per_row(bool(data.schema.families), estimator.shape)
    require_memory(task, {"Fit a random sample of the rows, or fewer predictors.": size})
    # Counting the patterns takes a pass over the data, which most jobs can do without.
    if fits_in_memory(sum(job.needs(n, n).values())):
        return
    patterns, inverse = unique_rows(np.hstack((np.isnan(data.X), np.isnan(data.Y))))
    n_parts = max(job.n_folds, 1)
    kept = np.minimum(np.bincount(inverse), n_parts * ((~patterns).sum(axis=1) + 1)).sum()
    require_memory(task, job.needs(float(kept), len(patterns)))
    require_memory(task, {STREAM_REMEDY: 2 * CELL * (p + q) * n / n_parts})
