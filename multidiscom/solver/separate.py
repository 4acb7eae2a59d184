"""Separate fits on wide data, where the responses use different predictors.

One working set for all would need the Gram matrix of their union. Each response gets its own
solver instead, and they share only the pass over the data that screens predictors.
"""

from dataclasses import dataclass

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.solver.coefficients import moved_residual
from multidiscom.solver.inverse import Precision
from multidiscom.solver.path import MAX_WORKING_SET, NO_COEFFICIENTS, Solution, Solver
from multidiscom.solver.problem import FixedMoments, Penalty


@dataclass
class SeparateSolver:
    """Solves for a diagonal C, given as `weights`."""

    moments: FixedMoments
    penalty: Penalty
    weights: Floats

    def __post_init__(self) -> None:
        self.solvers = [
            Solver(self.moments.response(k), self.penalty.response(k), "weights", np.array([[c]]))
            for k, c in enumerate(self.weights)
        ]
        weights = self.weights
        self._precision = Precision(np.diag(weights), np.diag(1 / weights), np.log(weights).sum())
        self._share_cross()

    def resume(self, solution: Solution | None = None) -> None:
        """Go back to an earlier solution, or to the start."""
        for k, solver in enumerate(self.solvers):
            own = solution and solution._replace(
                coef=solution.coef[k : k + 1], precision=solver.point.precision
            )
            solver.resume(own)
        self._share_cross()

    def top_level(self, tol: float, max_iter: int) -> float:
        """Return the smallest level at which every penalised coefficient is zero."""
        self.solve(NO_COEFFICIENTS, tol, max_iter)
        return max(solver.top_level(tol, max_iter) for solver in self.solvers)

    def solve(
        self,
        level: float,
        tol: float,
        max_iter: int,
        stop_at_bound: bool = False,
        limit: int = MAX_WORKING_SET,
    ) -> Solution:
        """Fit with the lasso penalty at `level`, until no violation exceeds `tol`."""
        solvers = self.solvers
        outside = [solver.begin(level, tol) for solver in solvers]
        n_iter = 0
        while True:
            pairs = list(zip(solvers, outside, strict=True))
            n_iter += max(solver.descend(new, tol, max_iter - n_iter) for solver, new in pairs)
            index, coef, cross = self._share_cross()
            outside = [solver.screen(tol) for solver in solvers]
            unsettled = any(solver.point.violation > tol for solver in solvers)
            wanted = any(new.size for new in outside)
            too_dense = wanted and np.linalg.norm([s.index.size for s in solvers]) > limit
            if unsettled or too_dense or not wanted:
                break
        own = [solver.finish(n_iter, False) for solver in solvers]
        crosses = self.moments.xy.take(index, axis=1) + cross.take(index, axis=1)
        return Solution(
            index,
            coef,
            self._precision,
            moved_residual(self.moments.yy, coef, crosses),
            sum(solution.objective for solution in own),
            max(solution.violation for solution in own),
            n_iter,
            False,
            bool(too_dense),
        )

    def _share_cross(self) -> tuple[Ints, Floats, Floats]:
        """Give each solver its gradient. Return the predictors in use, B on them, and all of G."""
        full = np.zeros(self.moments.shape)
        for row, solver in zip(full, self.solvers, strict=True):
            row[solver.index] = solver.point.coef[0]
        index = (full != 0).any(axis=0).nonzero()[0]
        coef = full.take(index, axis=1)
        cross = self.moments.cross(full, self.moments.yy)
        for row, solver in zip(cross, self.solvers, strict=True):
            solver.cross = row[None]
        return index, coef, cross
