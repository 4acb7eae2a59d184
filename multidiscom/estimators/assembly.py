"""From a solution to the result. This is the one place where numbers return to the data's units."""

from itertools import compress
from typing import Any

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.estimators.bands import term_covariances
from multidiscom.estimators.errors import error_model, shaped, shrinkage
from multidiscom.exceptions import (
    BoundWarning,
    ConvergenceWarning,
    IndefiniteError,
    InputError,
    SizeError,
    warn,
)
from multidiscom.families import Layout
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.census import Census
from multidiscom.inputs.messages import listing
from multidiscom.missingness.screen import swayed
from multidiscom.network import partial_correlations, refitted_network
from multidiscom.prediction import PredictorModel
from multidiscom.result import Result, Tuning
from multidiscom.solver import Solution
from multidiscom.solver.path import MAX_WORKING_SET
from multidiscom.tuning.blend import REVEALING
from multidiscom.tuning.latent import LatentSolver
from multidiscom.tuning.problems import penalty_for
from multidiscom.tuning.training import Chosen, Setting, Training

_SEPARATED = 10  # latent standard deviations per one of the error: an AUC of about 0.999


def assemble(
    shared: dict[str, Any],
    schema: Schema,
    census: Census,
    rows: Dataset | None,
    chosen: Chosen,
    tuning: Tuning | None,
) -> Result:
    """Build the result. `shared` has arguments of `MultiDISCOM`, which the chosen ones replace."""
    training, ((_, setting, level, _), *others), borrowing, solution = chosen
    data, p, layout = training.data, training.data.n_predictors, schema.layout
    center, residual, cuts = training.source(setting.moments).center, solution.residual, None
    if training.latent:
        solver = LatentSolver(training.latent.fresh(), penalty_for(training, setting), solution)
        solution, residual = solver.settle(solution, shared["tol"], shared["max_iter"])
        intercept, cuts = solution.thresholds.of_solution(layout, solution.covariance)
        center, chosen = np.r_[center[:p], intercept], chosen._replace(solution=solution)
    _check(solution, shared["tol"])
    if shared["presence"] is True and rows is None:
        raise InputError("presence=True needs all the rows in memory. Use fit on a table.")
    if (thin := np.r_[data.thin[: schema.source.size], data.thin[p:]]).any():
        names = listing(compress([*schema.feature_names, *schema.latent_names], thin))
        warn(f"These columns have too few values to use, and get no coefficients: {names}.")

    coef, deviation = coefficients(training, solution), training.error_unit(solution)
    y_unit = training.y_scale / deviation
    units = np.outer(y_unit, y_unit)
    origin = np.r_[data.mean[:p], data.mean[p:] * layout.has_unit]
    center = origin + center * np.r_[data.scale[:p], y_unit]
    predictors = _predictor_model(training, np.asarray(coef.any(axis=0)), borrowing)
    at_mean = center[p:] - coef @ (center[:p] - predictors.mean)
    y_scale, thresholds = training.y_scale.copy(), None
    if cuts is not None:
        y_scale = np.where(layout.has_unit, y_scale, solution.thresholds.unit / deviation)
        ratio = solution.thresholds.unit / np.sqrt(solution.covariance.diagonal())
        _check_separation(schema, layout.owner[~layout.has_unit & (ratio > _SEPARATED)])
        thresholds = _rebased(layout, cuts, at_mean, at_mean - coef @ predictors.mean)

    network = partial_correlations(solution.precision.matrix)
    if shared["network"] == "refit":
        given = residual if training.latent else None, training.information
        network = refitted_network(training.likelihood.expected, solution.dense(p), *given)
    # The contrasts of one response are correlated by construction.
    network = np.where(layout.together, np.eye(len(network)), network)

    # A validation set may have other missing patterns, so only folds give the held-out error.
    unexplained = 1 - tuning.heldout_r2 if tuning and tuning.n_folds != 1 else np.nan
    errors = error_model(chosen, coef, center, rows, unexplained * units.diagonal())
    if rows is not None:
        errors = shaped(errors, rows, predictors, coef, at_mean)
    elif setting.moments == "likelihood" and not data.complete_predictors:
        _check_chunks(training, solution, schema)

    # The likelihood counts a response only in the rows that have it.
    seen = data.column_weight[p:] / data.labelled_size if setting.moments == "likelihood" else 1
    return Result(
        schema=schema.public(),
        census=census,
        fitted_params=shared
        | _parameters(training, setting, level)
        | {"blend": [_parameters(training, *m[1:3]) | {"weight": m.weight} for m in others] or None}
        | {"rank": setting.rank, "borrowing": borrowing, "families": schema.declared_families},
        coef=coef,
        prediction_at_mean=at_mean,
        predictor_model=predictors,
        y_scale=y_scale,
        precision=solution.precision.matrix / units,
        covariance=np.linalg.inv(solution.precision.matrix) * units,
        residual_covariance=residual * units,
        partial_correlations=network,
        error_model=errors,
        n_effective=data.labelled_size,
        objective=float(solution.objective + 2 * (seen * np.log(training.y_unit)).sum()),
        optimality=float(solution.violation),
        n_iter=max(solution.n_iter, 1),
        converged=bool(solution.violation <= shared["tol"]),
        at_bound=bool(solution.at_bound),
        tuning=tuning,
        thresholds=thresholds,
        shrinkage=shrinkage(chosen),
        term_covariances=term_covariances(training, setting, level, solution, census)
        if shared["shape"] != "linear" or (tuning and len(tuning.shape_scores or ()) > 1)
        else None,
    )


def coefficients(training: Training, solution: Solution) -> Floats:
    """Return a solution's coefficients in the data's units."""
    data, p = training.data, training.data.n_predictors
    unit = training.y_scale * data.varies[p:] / training.error_unit(solution)
    return solution.dense(p) * np.outer(unit, data.varies[:p] / data.scale[:p])


def _rebased(layout: Layout, cuts: list[Floats], at_mean: Floats, at_zero: Floats) -> list[Floats]:
    """As is usual, a first threshold of 0 leaves an intercept, and others take its place."""
    found = []
    for family, plan, part, own in zip(
        layout.families, layout.plans, layout.columns, cuts, strict=True
    ):
        if own.size:
            shift = own[:1] if family.has_intercept else at_zero[part]
            own, at_mean[part] = own - shift[plan.column] * (plan.run >= 0), at_mean[part] - shift
        found.append(own)
    return found


def _predictor_model(training: Training, used: Mask, borrowing: float) -> PredictorModel:
    """The covariances of a column that few rows carry are those subjects' values, so they go."""
    data, p = training.data, training.data.n_predictors
    revealing = (data.concentration[:p] > REVEALING) | ~data.varies[:p]
    mean, scale = data.mean[:p].copy(), data.scale[:p].copy()
    mean[revealing & ~used], scale[revealing & ~used] = 0.0, 1.0
    normal = training.likelihood.predictor_normal().uncorrelated(revealing)
    expansion = training.options.expansion
    expansion = expansion and expansion.holding(used[training.options.source.size :])
    return PredictorModel(mean, scale, normal, borrowing, expansion)


def _parameters(training: Training, setting: Setting, level: float) -> dict[str, Any]:
    """Return the arguments of `MultiDISCOM` that stand for a setting."""
    return {
        "lambda_b": level,
        "lambda_c": setting.lambda_c,
        "moments": setting.moments,
        "covariance_weights": tuple(training.source(setting.moments).weights(setting.weights)),
        "penalty": setting.penalty,
        "ridge": setting.ridge,
        "variances": setting.variances,
        "pilot": setting.pilot and _parameters(training, *setting.pilot),
    }


def _check_separation(schema: Schema, responses: Ints) -> None:
    if responses.size:
        names = listing(schema.response_names[k] for k in np.unique(responses))
        warn(
            f"The predictors separate the levels of {names} all but perfectly, so the size of the "
            "coefficients is set by the penalty or the tolerance, and not by the data. Check that "
            "no predictor is a copy of the response, and penalise any covariate that separates it."
        )


def _check_chunks(training: Training, solution: Solution, schema: Schema) -> None:
    """Sums cannot be weighted afterwards, as rows are when a response decides who is missing."""
    data, p = training.data, training.data.n_predictors
    filled, coef = training.likelihood.expected.filled(), solution.dense(p)
    errors = (filled[:, p:] - filled[:, :p] @ coef.T) * data.observed[data.pattern, p:]
    if (suspects := swayed(data, errors)[:p] & coef.any(axis=0)).any():
        names = listing(compress(schema.feature_names, suspects))
        warn(
            f"A response seems to sway who has {names}. Chunks are kept only as sums, so this fit "
            "is unbiased only if those are normal. A fit in memory does not need that.",
        )


def _check(solution: Solution, tol: float) -> None:
    if solution.too_dense:
        raise SizeError(
            f"More than {MAX_WORKING_SET} predictors would have coefficients, which is past "
            "the limit. Raise lambda_b."
        )
    if not np.isfinite(solution.violation):
        raise IndefiniteError(
            "The fit diverged, because the predictors' covariance is not positive definite. "
            "Use smaller covariance_weights, or moments='likelihood'."
        )
    if solution.violation > tol:
        warn(
            f"After {solution.n_iter} iterations the optimality conditions are violated by "
            f"{solution.violation:.2g}, above tol={tol:.2g}. Raise max_iter or the penalties.",
            ConvergenceWarning,
        )
    if solution.at_bound:
        warn(
            "The residual covariance is singular or indefinite at these penalties, so the "
            "precision is held by its bound and the fit is unreliable. Raise lambda_c or "
            "lambda_b, or let MultiDISCOMCV choose them.",
            BoundWarning,
        )
