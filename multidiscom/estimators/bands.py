"""How uncertain each curve is: the posterior covariance, with the penalty read as a prior."""

import numpy as np

from multidiscom._guards import NEGLIGIBLE, ROUNDING
from multidiscom._typing import Floats
from multidiscom.inputs.census import Census
from multidiscom.solver import Solution
from multidiscom.solver.groups import group_norms
from multidiscom.terms.expansion import column_inputs
from multidiscom.tuning.problems import penalty_for
from multidiscom.tuning.training import Setting, Training

_MAX_PREDICTORS = 300  # the strongest; the others' coefficients are taken as known


def term_covariances(
    training: Training, setting: Setting, level: float, solution: Solution, census: Census
) -> dict[int, Floats]:
    """Return, by input column, the covariance of its line's and curve's coefficients.

    Each has the shape (q, m, m), in the data's units, and is zero where a coefficient is.
    """
    data, options, penalty = training.data, training.options, penalty_for(training, setting)
    q, p = data.shape
    coef, source = solution.dense(p), options.source
    owner = np.array([-1 if more else j for j, *more in column_inputs(source, options.expansion)])
    strength = np.bincount(owner + 1, (coef**2).sum(axis=0))[1:]
    inputs = np.argsort(-strength, kind="stable")[:_MAX_PREDICTORS]
    inputs = inputs[strength[inputs] > 0]
    kept = np.flatnonzero(np.isin(owner, [-1, *inputs]))

    expected = training.likelihood.expected
    filled, added = expected.filled(), expected.hidden_variance(coef)
    noise, told = np.maximum(solution.residual.diagonal(), ROUNDING), training.information
    weights = (data.observed[:, p:] * told / (noise + added))[data.pattern]
    y_unit = training.y_scale / training.error_unit(solution)
    groups = np.arange(p) if penalty.groups is None else penalty.groups
    norms = group_norms(penalty.factor * coef, groups)
    # The ridge that would give the same fit, on the scale where the errors have their own variance.
    ridge = penalty.ridge + level * penalty.factor**2 / np.where(norms > 0, 2 * norms, np.inf)
    ridge *= data.labelled_size / (solution.precision.matrix.diagonal() * noise)[:, None]

    found = {int(j): np.zeros((q, size, size)) for j in inputs if (size := (owner == j).sum())}
    # Rows of one group are taken to be copies, which errs toward wide bands.
    copies = census.n_rows / census.n_groups if census.grouped and census.n_groups else 1.0
    for k in range(q):
        active = kept[coef[k, kept] != 0]
        x = np.column_stack((filled[:, active], data.ones))
        information = (x.T * weights[:, k]) @ x + np.diag(np.r_[ridge[k, active], 0] + NEGLIGIBLE)
        unit = y_unit[k] / data.scale[active]
        covariance = copies * np.linalg.inv(information)[:-1, :-1] * np.outer(unit, unit)
        for j, block in found.items():
            own, place = owner[active] == j, coef[k, owner == j] != 0
            block[k][np.ix_(place, place)] = covariance[np.ix_(own, own)]
    return found
