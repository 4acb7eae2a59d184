"""A weighted average of fits, and the weights that held-out rows give them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from multidiscom._guards import INFINITE, TINY
from multidiscom._typing import Floats
from multidiscom.solver import Solution
from multidiscom.tuning.curves import Fold
from multidiscom.tuning.rank import adjusted
from multidiscom.tuning.training import Training

REVEALING = 0.3  # a concentration: about three rows carry the column
_STEPS = 20  # of a weight, from zero to one


def blended(training: Training, fits: Sequence[Solution], weights: Sequence[float]) -> Solution:
    """Average some fits' coefficients and thresholds. The errors' covariance is the first's."""
    first, p = fits[0], training.data.n_predictors
    if len(fits) == 1:
        return first
    pairs = list(zip(weights, fits, strict=True))
    coef = sum(w * fit.dense(p) / training.error_unit(fit)[:, None] for w, fit in pairs)
    # A ridge drops nothing: not what is excluded, nor a column that gives someone away.
    allowed = (training.options.factor < INFINITE) & (training.data.concentration[:p] <= REVEALING)
    coef *= training.error_unit(first)[:, None] * (allowed | (first.dense(p) != 0))
    average = first._replace(
        index=np.arange(p),
        coef=coef,
        violation=max(fit.violation for fit in fits),
        at_bound=any(fit.at_bound for fit in fits),
        too_dense=any(fit.too_dense for fit in fits),
    )
    if training.latent:
        flat = sum(w * fit.thresholds.flat for w, fit in pairs)
        average = average._replace(thresholds=first.thresholds.like(flat, training.options.layout))
    return adjusted(training, average, None, 1.0)


def score_form(task: tuple[Fold, Sequence[Solution]]) -> Floats:
    """Return M, such that a fold scores its fits' average by weights w at about w'Mw.

    It is exact for squared errors, and otherwise at each fit and halfway between any two.
    """
    (training, judge), fits = task
    form = np.diag([judge(fit).losses.sum() for fit in fits])
    for i, j in combinations(range(len(fits)), 2):
        halfway = judge(blended(training, (fits[i], fits[j]), (0.5, 0.5))).losses.sum()
        form[i, j] = form[j, i] = 2 * halfway - (form[i, i] + form[j, j]) / 2
    return form


def posterior_weights(form: Floats, n: float, relative: bool) -> Floats:
    """Return the weights' mean, given n held-out rows and a flat prior; or the first fit alone.

    That is the sparsest, and stands alone if it is as likely as the averages are, taken together.
    A `relative` score is a squared error, and any other a deviance.
    """
    steps = np.indices([_STEPS + 1] * len(form)).reshape(len(form), -1)
    grid = steps.T[steps.sum(axis=0) == _STEPS] / _STEPS
    scores = np.vecdot(grid @ form, grid)
    unit = max(scores.min(), TINY) if relative else 1.0
    likelihood = np.exp(-n / 2 * np.minimum(scores - scores.min(), unit) / unit)
    if likelihood[-1] >= likelihood.mean():
        return grid[-1]
    weights = likelihood @ grid / likelihood.sum()
    weights[weights < 0.5 / _STEPS] = 0.0
    return weights / weights.sum()
