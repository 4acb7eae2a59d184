"""A fitted model's settings, carried over to some of its rows and columns."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from tqdm import tqdm

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import MultiDISCOM, parameters
from multidiscom.estimators.reading import read_training
from multidiscom.exceptions import InputError, MultiDISCOMWarning
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.census import Census
from multidiscom.tuning.splits import no_splits
from multidiscom.tuning.training import Options
from multidiscom.tuning.workers import workers

_TOL = 1e-4


class _Refit(MultiDISCOM):
    """A fit to bare columns, which is told their factors and the responses' families."""

    source: Ints

    def fit_part(self, part: Dataset, source: Ints, X: Floats, weight: Floats) -> Self:
        self.source, whole = source, part.schema
        data = read_training(self, X, part.Y, weight, None)
        # Learnt again from a part, the levels, reference and knots could differ.
        schema = replace(data.schema, response_names=whole.response_names, families=whole.families)
        data = replace(data, marks=part.marks, schema=schema)
        splits = no_splits(self._balanced(data), self._needs_rows(vars(self)))
        # Continuous responses need the rows only to shape prediction intervals, which go unused.
        rows = data if schema.families else None
        self.result_ = self._fit_splits(schema, splits, Census.of(data), rows)
        return self

    def _options(self, schema: Schema) -> Options:
        return replace(super()._options(schema), source=self.source)


@dataclass(frozen=True)
class Refitter:
    """Fits `MultiDISCOM` to parts of a data set, without tuning again."""

    params: dict[str, Any]
    data: Dataset

    @classmethod
    def of(cls, model: Any, data: Dataset) -> "Refitter":
        """Restate a model's parameters for the design's columns, which have no names."""
        params = dict(model.fitted_params_)
        params.update(
            **dict.fromkeys(("covariates", "formula", "id_column", "missing")),
            families="continuous",
            penalty_factor=parameters.penalty_factors(params["penalty_factor"], data.schema),
            precision=parameters.precision(params["precision"], data.schema),
            tol=max(params["tol"], _TOL),
        )
        return cls(params, data)

    def fit(self, rows: Ints, columns: Ints) -> MultiDISCOM:
        """Fit some rows and columns, with penalties and weights fit for that many rows."""
        data, modality = self.data, self.data.schema.modality[columns]
        kept, source = np.unique(modality), data.schema.source[columns]
        shared = {
            "modalities": {str(k): np.flatnonzero(modality == k) for k in kept},
            "penalty_factor": self.params["penalty_factor"][:, columns],
        }
        weight = np.ones(len(data.X)) if data.weight is None else data.weight
        if not weight[rows].any():
            raise InputError("Every one of its rows has a weight of zero.")
        noise = np.sqrt(weight.sum() / weight[rows].sum())
        given = data.take(rows), source, data.X[np.ix_(rows, columns)], weight[rows]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MultiDISCOMWarning)
            # Weights that suit all the rows can leave the covariance of a part indefinite.
            for shrink in (1.0, 0.85, 0.7, 0.5):
                try:
                    params = _rescaled(self.params, noise, shrink, kept)
                    return _Refit(**{**params, **shared}).fit_part(*given)
                except InputError as error:
                    if "positive definite" not in str(error):
                        raise
            params = _rescaled(self.params, noise, 0.0, kept)
            return _Refit(**{**params, **shared}).fit_part(*given)


def _rescaled(params: dict[str, Any], noise: float, shrink: float, kept: Ints) -> dict[str, Any]:
    """Scale the penalties, and the weights' distance from one, with the moments' noise."""
    params = dict(params)
    params["lambda_b"] *= noise
    params["lambda_c"] *= noise
    params["ridge"] *= noise**2
    if params["moments"] != "likelihood":
        within, between, response = params["covariance_weights"]
        within, between = (
            shrink * np.divide(alpha, alpha + noise * np.subtract(1, alpha))
            for alpha in (within, between)
        )
        params["covariance_weights"] = (within[kept] if within.ndim else within, between, response)
    if params["pilot"]:
        params["pilot"] = _rescaled(params["pilot"], noise, shrink, kept)
    return params


def run_all(
    task: Callable[[Any], Any], items: Iterable[Any], n_jobs: int | None, bar: tqdm
) -> Iterator[Any]:
    """Yield a task's results for as many items as the bar counts, in order."""
    items, size = islice(items, bar.total), 4 * effective_n_jobs(n_jobs)
    # Threads share the warning filters, and must not be the last to restore them.
    with warnings.catch_warnings(), workers(n_jobs) as mapper:
        warnings.simplefilter("ignore", MultiDISCOMWarning)
        while batch := list(islice(items, size)):
            for result in mapper(task, batch):
                bar.update()
                yield result
