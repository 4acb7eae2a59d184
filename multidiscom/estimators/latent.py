"""The parts of a result that differ when some responses are not continuous."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from multidiscom.estimators.assembly import Chosen, assemble
from multidiscom.exceptions import DataWarning
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.census import Census
from multidiscom.inputs.messages import listing
from multidiscom.network import refitted_network
from multidiscom.result import Result, Tuning
from multidiscom.tuning.latent import LatentTraining, as_numbers

_SEPARATED = 10  # latent standard deviations per one of the error: an AUC of about 0.999


def result_of(
    shared: dict[str, Any],
    schema: Schema,
    census: Census,
    rows: Dataset | None,
    chosen: Chosen,
    tuning: Tuning | None,
) -> Result:
    """Build the result, whatever the families. The arguments are those of `assemble`."""
    training, shared = chosen.training, shared | {"families": schema.declared_families}
    if not isinstance(training, LatentTraining):
        return assemble(shared, schema, census, rows, chosen, tuning)
    assert rows is not None
    layout, data, p = training.layout, training.data, training.data.n_predictors
    solver = training.solver(chosen.setting)
    solution = solver.settle(chosen.solution, shared["tol"], shared["max_iter"])
    intercept, cuts = solution.thresholds.in_latent_units(layout)
    standard, covariance = solution.dense(p), solution.covariance

    # Only the continuous responses' variances are inflated by the penalty on C.
    left = np.where(layout.is_continuous, solution.residual.diagonal() / covariance.diagonal(), 1)
    left = np.sqrt(np.maximum(left, 1e-12))
    residual = solver.moments.error_covariance(standard, covariance * np.outer(left, left))

    plain = assemble(
        shared | {"network": "precision"},
        schema,
        census,
        as_numbers(rows),
        chosen._replace(solution=solution),
        tuning,
        np.r_[solver.moments.center[:p], intercept],
    )
    network = plain.partial_correlations
    if shared["network"] == "refit":
        source = training.likelihood.expected
        network = refitted_network(source, standard, residual, training.information)
    # The contrasts of one response are correlated by construction.
    network = np.where(layout.together, np.eye(len(network)), network)

    deviation = training.error_unit(solution)
    y_scale = np.where(layout.has_unit, data.scale[p:], solution.thresholds.unit / deviation)
    _check_separation(schema, layout.owner[~layout.has_unit & (y_scale > _SEPARATED)])
    latent_mean = (intercept - standard @ solver.moments.center[:p]) / deviation
    at_mean = np.where(layout.has_unit, plain.prediction_at_mean, latent_mean)
    at_zero = at_mean - plain.coef @ plain.predictor_model.mean
    thresholds = []
    for family, part, own in zip(layout.families, layout.columns, cuts, strict=True):
        own = own / deviation[part.start]
        if own.size:
            # As is usual: a probit has an intercept, and thresholds take the place of others'.
            shift = own if family.has_intercept else at_zero[part]
            own, at_mean[part] = own - shift, at_mean[part] - shift
        thresholds.append(own)
    units = np.outer(training.y_scale / deviation, training.y_scale / deviation)
    return replace(
        plain,
        fitted_params=plain.fitted_params | {"network": shared["network"]},
        prediction_at_mean=at_mean,
        y_scale=y_scale,
        precision=solution.precision.matrix / units,
        covariance=covariance * units,
        residual_covariance=residual * units,
        partial_correlations=network,
        error_model=replace(
            plain.error_model, base=np.where(layout.is_continuous, plain.error_model.base, 1.0)
        ),
        thresholds=thresholds,
    )


def _check_separation(schema: Schema, responses: np.ndarray) -> None:
    if responses.size:
        names = listing(schema.response_names[k] for k in np.unique(responses))
        warnings.warn(
            f"The predictors separate the levels of {names} all but perfectly, so the size of the "
            "coefficients is set by the penalty or the tolerance, and not by the data. Check that "
            "no predictor is a copy of the response, and penalise any covariate that separates it.",
            DataWarning,
            stacklevel=5,
        )
