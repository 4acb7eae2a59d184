"""A fitted model's settings, carried over to some of its rows and columns."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from multidiscom._typing import Ints
from multidiscom.estimators import parameters
from multidiscom.estimators.fixed import fit_at
from multidiscom.exceptions import IndefiniteError, InputError, MultiDISCOMWarning
from multidiscom.inference.arguments import progress_bar
from multidiscom.inference.information import TOLERANCE
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing
from multidiscom.result import Result
from multidiscom.tuning.workers import workers


def refit(params: dict[str, Any], data: Dataset, rows: Ints, without: int = -1) -> Result:
    """Fit some rows at a model's `fitted_params_`, rescaled to their number, less one modality."""
    schema, weight = data.schema, data.weights
    totals = weight[rows] @ ~np.isnan(data.Y[rows])
    if unseen := np.compress(totals == 0, schema.response_names).tolist():
        raise InputError(f"None of its rows has {listing(unseen)} and a weight above zero.")
    inputs, columns = np.not_equal(schema.input_modality, without), schema.modality != without
    kept, codes = np.unique(np.compress(inputs, schema.input_modality), return_inverse=True)
    narrower = replace(
        schema,
        input_names=np.compress(inputs, schema.input_labels).tolist(),
        modality_names=[schema.modality_names[k] for k in kept],
        input_modality=codes.tolist(),
        input_covariates=[],
    )
    part = replace(data.take(rows), X=data.X[np.ix_(rows, columns)], schema=narrower)
    factors = parameters.penalty_factors(params["penalty_factor"], schema)[:, columns]
    tol = max(params["tol"], TOLERANCE)
    params = params | {"penalty_factor": factors, "tol": tol, "presence": False}
    noise = np.sqrt(weight.sum() / weight[rows].sum())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MultiDISCOMWarning)
        # Weights that suit all the rows can leave the covariance of a part indefinite.
        for shrink in np.linspace(1, 0, 4, endpoint=False):
            with suppress(IndefiniteError):
                return fit_at(_rescaled(params, noise, shrink, kept), part)
        return fit_at(_rescaled(params, noise, 0.0, kept), part)


def _rescaled(params: dict[str, Any], noise: float, shrink: float, kept: Ints) -> dict[str, Any]:
    """Scale the penalties, and the weights' distance from one, with the moments' noise."""
    # A prior's variances are the same at any size.
    variances = params.get("variances")
    powers = {"lambda_b": 1, "lambda_c": 1, "ridge": 0 if variances else 2}
    params = params | {name: params[name] * noise**power for name, power in powers.items()}
    if params["moments"] != "likelihood":
        within, between, response = params["covariance_weights"]
        within, between = (
            shrink * np.divide(alpha, alpha + noise * np.subtract(1, alpha))
            for alpha in (within, between)
        )
        params["covariance_weights"] = (within[kept] if within.ndim else within, between, response)
    params["variances"] = variances and tuple(np.take(variances, kept))
    if params.get("blend"):
        params["blend"] = [_rescaled(other, noise, shrink, kept) for other in params["blend"]]
    if params["pilot"]:
        params["pilot"] = _rescaled(params["pilot"], noise, shrink, kept)
    return params


def run_all(
    task: Callable[[Any], Any], items: Iterable[Any], count: int, n_jobs: int | None, progress: Any
) -> Iterator[Any]:
    """Yield a task's results for the first `count` items, in order."""
    items, size = islice(items, count), 4 * effective_n_jobs(n_jobs)
    bar = progress_bar(progress, "refitting", count)
    # Threads share the warning filters, and must not be the last to restore them.
    with bar, warnings.catch_warnings(), workers(n_jobs) as mapper:
        warnings.simplefilter("ignore", MultiDISCOMWarning)
        while batch := list(islice(items, size)):
            yield from mapper(task, batch)
            bar.update(len(batch))
