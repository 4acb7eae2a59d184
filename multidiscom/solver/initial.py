"""B0, where the joint fit starts.

The objective is not convex. When the predictors explain most of Y, B = 0 is a local minimum of
its own, so the alternation starts from separate lassos, as the paper's does.
"""

import numpy as np

from multidiscom._typing import Floats
from multidiscom.solver.inverse import Precision
from multidiscom.solver.path import Solution, Solver
from multidiscom.solver.precision import SMALLEST_FLOOR
from multidiscom.solver.problem import Moments, Penalty


def lasso_solver(moments: Moments, factor: Floats) -> Solver:
    """Return the solver of a lasso per response."""
    q = moments.shape[0]
    penalty = Penalty(factor, np.zeros_like(factor), np.zeros((q, q)), np.full(q, SMALLEST_FLOOR))
    return Solver(moments, penalty, "weights", np.eye(q))


def separate_lassos(moments: Moments, factor: Floats, noise: float, rescale: bool) -> Solution:
    """Fit a lasso per response, thresholded at `noise` times its error's standard deviation.

    That deviation is one, or with `rescale` is re-estimated from the fit, as in the scaled lasso.
    """
    solver, deviation = lasso_solver(moments, factor), np.ones(len(factor))
    for _ in range(10):
        solution = solver.solve(2 * noise, 0.1 * noise * deviation.min(), max_iter=10)
        previous = deviation
        deviation = np.sqrt(np.maximum(solution.residual.diagonal(), SMALLEST_FLOOR))
        if not rescale or (deviation > 0.8 * previous).all():
            break
        solver.hold_precision(Precision(np.diag(1 / deviation), solution.covariance, 0.0))
    return solution
