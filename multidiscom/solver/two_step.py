"""The two-step estimator, which estimates C once."""

import numpy as np

from multidiscom._typing import Floats
from multidiscom.solver.path import (
    MAX_WORKING_SET,
    NO_COEFFICIENTS,
    Solution,
    Solver,
)
from multidiscom.solver.precision import (
    assess_precision,
    diagonal_start,
    precision_step,
    touches_bound,
)
from multidiscom.solver.problem import Moments, Penalty


class TwoStepSolver:
    """Separate fits, a graphical lasso on their residuals, then B at that fixed C."""

    def __init__(self, moments: Moments, penalty: Penalty, weights: Floats) -> None:
        self.moments, self.penalty = moments, penalty
        self.first = Solver(moments, penalty, "weights", weights)
        self.second = Solver(moments, penalty, "fixed", weights)
        self.precision = diagonal_start(np.eye(len(weights)), penalty.precision, penalty.floor)

    def resume(self, solution: Solution | None = None) -> None:
        """Go back to an earlier solution, or to the start."""
        self.second.resume(solution)

    def top_level(self, tol: float, max_iter: int) -> float:
        """Return the smallest level at which every penalised coefficient is zero."""
        self.solve(NO_COEFFICIENTS, tol, max_iter)
        self.second.start = self.second.point
        return max(self.first.top_level(tol, max_iter), self.second.top_level(tol, max_iter))

    def solve(
        self,
        level: float,
        tol: float,
        max_iter: int,
        stop_at_bound: bool = False,
        limit: int = MAX_WORKING_SET,
    ) -> Solution:
        """Fit with the lasso penalty at `level` in both steps."""
        first = self.first.solve(level, tol, max_iter, limit=limit)
        problem = first.residual, self.penalty.precision, self.penalty.floor
        self.precision = precision_step(*problem, self.precision, tol)
        violation = assess_precision(*self.precision[:2], *problem)[2]
        at_bound = touches_bound(self.precision.matrix, self.penalty.floor)
        self.second.hold_precision(self.precision)
        second = self.second.solve(
            level, tol, 0 if at_bound and stop_at_bound else max_iter, limit=limit
        )
        return second._replace(
            violation=max(first.violation, violation, second.violation),
            n_iter=first.n_iter + second.n_iter,
            at_bound=at_bound,
            too_dense=first.too_dense or second.too_dense,
        )
