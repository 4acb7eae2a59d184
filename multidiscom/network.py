"""The residual network: partial correlations of the responses, given the predictors.

Held-out error hardly sees λ_C, and often prefers one that empties C. So a tuned model estimates
its network afresh, from the residuals of its coefficients.
"""

import numpy as np
from scipy.special import ndtri

from multidiscom._typing import Floats
from multidiscom.moments.errors import error_covariance
from multidiscom.moments.likelihood import LikelihoodMoments
from multidiscom.solver.precision import SMALLEST_FLOOR, diagonal_start, precision_step

_FALSE_LINK_RATE = 0.05
_EXCLUDED = 2.0  # a penalty that no difference of correlations reaches


def partial_correlations(precision: Floats) -> Floats:
    """Return the partial correlations that a precision matrix implies."""
    root = np.sqrt(precision.diagonal())
    result = 0.0 - precision / np.outer(root, root)
    np.fill_diagonal(result, 1.0)
    return result


def refitted_network(
    moments: LikelihoodMoments,
    coef: Floats,
    covariance: Floats | None = None,
    information: Floats | float = 1.0,
) -> Floats:
    """Return partial correlations by an adaptive graphical lasso on the residuals of `coef`.

    The first penalty is the correlation that chance exceeds, in any pair of independent
    responses, once in twenty. The second is lighter on the strong edges found, which drops the
    weak ones that stood in for them. The last hardly shrinks the edges that remain.

    Latent responses bring their errors' `covariance`, and the `information` in each one's cells.
    """
    q = len(coef)
    identity = np.eye(q)
    if q == 1:
        return identity
    if covariance is None:
        # An error in the intercepts is shared by precise responses, and would link them.
        covariance = error_covariance(moments.about_own_mean(), coef, identity)
    root = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(root, root)

    # A row says less of the errors the more of its response its absent predictors hide.
    hidden = moments.hidden_variance(coef)
    clarity = moments.seen * information * root**2 / (root**2 + hidden)
    counts = np.maximum((clarity.T * moments.data.weight) @ clarity, 1.0)
    chance = -ndtri(_FALSE_LINK_RATE / (q * (q - 1))) / np.sqrt(counts)

    floor = np.full(q, SMALLEST_FLOOR)

    def fit(penalty: Floats) -> Floats:
        penalty = penalty * (1 - identity)
        start = diagonal_start(identity, penalty, floor)
        return partial_correlations(precision_step(correlation, penalty, floor, start, 1e-5).matrix)

    strength = np.abs(fit(chance))
    edges = fit(np.where(strength > 0, chance**2 / (chance + 4 * strength), _EXCLUDED)) != 0
    return fit(np.where(edges, 0.05 * chance, _EXCLUDED))
