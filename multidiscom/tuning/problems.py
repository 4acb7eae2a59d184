"""How a setting becomes a problem for the solver on a training set.

The solver always works on standardised columns. With `standardize=False` the penalties are
rescaled so that the objective is still the one in the data's units.
"""

import numpy as np

from multidiscom._typing import Floats
from multidiscom.moments.pairwise import WeightedMoments
from multidiscom.solver import AnySolver, Penalty, SeparateSolver, Solution, Solver, TwoStepSolver
from multidiscom.solver.groups import group_norms
from multidiscom.solver.precision import precision_penalty
from multidiscom.tuning.adaptive import lasso_weights, ridge_weights
from multidiscom.tuning.latent import LatentSolver, latent_penalty
from multidiscom.tuning.training import TRIAL_MAX_ITER, Setting, Training
from multidiscom.tuning.variances import spreads

_PILOT_TOL = 1e-3  # a first fit only sets weights


def _pilot(training: Training, setting: Setting) -> Solution | None:
    """Return a setting's first fit, if it has one. That may start from one of its own."""
    if setting.pilot and setting.pilot not in training.fits:
        earlier, level = setting.pilot
        solver = solver_for(training, earlier)
        training.fits[setting.pilot] = solver.solve(level, _PILOT_TOL, TRIAL_MAX_ITER)
    return training.fits.get(setting.pilot)


def solver_for(training: Training, setting: Setting) -> AnySolver:
    """Return a setting's solver, at its starting point."""
    penalty, pilot = penalty_for(training, setting), _pilot(training, setting)
    options = training.options
    if training.latent:
        start = pilot or training.separate_lassos(setting)
        return LatentSolver(training.latent.fresh(), penalty, start)
    moments = training.source(setting.moments).moments(setting.weights)
    if options.estimates("joint"):
        return Solver(moments, penalty, "free", initial=pilot or training.separate_lassos(setting))
    held = training.held_precision()
    if options.estimates("two_step"):
        return TwoStepSolver(moments, penalty, held)
    if not options.estimates("identity"):
        return Solver(moments, penalty, "fixed", held)
    if isinstance(moments, WeightedMoments) and not moments.narrow:
        return SeparateSolver(moments, penalty, held.diagonal())
    return Solver(moments, penalty, "weights", held)


def penalty_for(training: Training, setting: Setting) -> Penalty:
    """Return a setting's penalty on each standardised coefficient, and on C."""
    options, data, rarity = training.options, training.data, training.source(setting.moments).rarity
    penalised, exposure = options.factor > 0, training.exposure(setting.moments)
    if options.standardize:
        factor, ridge = options.factor * (exposure * rarity), setting.ridge * penalised * rarity**2
    else:
        unit = np.outer(training.y_unit, 1 / training.x_unit)
        factor, ridge = options.factor * unit, setting.ridge * penalised * unit**2
    on_c = precision_penalty(setting.lambda_c, training.y_unit, options.penalize_diagonal)
    grouping = options.grouping
    if setting.variances:
        prior = np.take(setting.variances, options.modality) * spreads(training)
        told = _typical_precision(training, setting, *on_c) * training.information
        ridge = setting.ridge * penalised * told[:, None] / (data.labelled_size * prior)
    if pilot := _pilot(training, setting):
        sizes = pilot.dense(data.n_predictors) * penalised
        sizes = group_norms(sizes, grouping.groups) if grouping else sizes
        factor *= lasso_weights(sizes * exposure, setting.penalty, data.labelled_size)
        ridge *= ridge_weights(sizes)
    penalty = Penalty(factor, ridge, *on_c)
    if grouping:
        penalty = grouping.apply(penalty, _typical_precision(training, setting, *on_c))
    if training.latent:
        separate = options.estimates("identity") and not training.has_dropout
        given = data.varies[data.n_predictors :], separate, ~penalised & options.penalised
        penalty = latent_penalty(penalty, training.latent, *given)
    return penalty


def _typical_precision(training: Training, setting: Setting, on_c: Floats, floor: Floats) -> Floats:
    """Return about how large the diagonal of C will be, which is the unit of a ridge."""
    if not training.options.estimates("joint", "two_step"):
        return training.held_precision().diagonal()
    left = training.separate_lassos(setting).residual.diagonal()
    return 1 / (np.maximum(left, floor) + on_c.diagonal())
