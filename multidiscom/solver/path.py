"""Solves at one penalty level after another, with warm starts and a growing working set."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.solver.acceleration import beyond
from multidiscom.solver.descent import Descent, Point, Role
from multidiscom.solver.groups import group_slopes
from multidiscom.solver.inverse import Precision, invert
from multidiscom.solver.precision import diagonal_start, precision_step, touches_bound
from multidiscom.solver.problem import Moments, Penalty
from multidiscom.solver.products import product
from multidiscom.solver.wide import Root, RowMoments, most_in_gram
from multidiscom.solver.working_set import grown, joiners

NO_COEFFICIENTS = 1e100  # a level at which every penalised coefficient is zero
_DIVERGED = 4  # times a response's variance
_MAX_ADMITTED = 400  # predictors at a time, which bounds the temporary blocks
MAX_WORKING_SET = 8000  # predictors: their Gram matrix takes 0.5 GB


class Solution(NamedTuple):
    """A fit in standardised units."""

    index: Ints  # type: ignore[assignment]  # the predictors that `coef` covers
    coef: Floats
    precision: Precision
    residual: Floats
    objective: float
    violation: float
    n_iter: int
    at_bound: bool
    too_dense: bool  # the working set reached its limit
    thresholds: Any = None  # those that go with it, if the responses are latent

    @property
    def covariance(self) -> Floats:
        """The error covariance."""
        return self.precision.covariance

    def dense(self, n_predictors: int) -> Floats:
        """Return the coefficients of every predictor."""
        return _spread(self.coef, self.index, n_predictors)


class Solver:
    """Minimises the objective. Each call to `solve` starts where the last one ended.

    A free C starts from the graphical lasso on the residuals of `initial`. Otherwise C is held at
    `precision`, and B starts from zero.
    """

    def __init__(
        self,
        moments: Moments,
        penalty: Penalty,
        role: Role,
        precision: Floats | None = None,
        initial: Solution | None = None,
    ) -> None:
        self.moments, self.penalty, self.role = moments, penalty, role
        q, p = moments.shape
        coef = np.zeros((q, p)) if initial is None else initial.dense(p)
        if initial is not None:
            start = diagonal_start(initial.residual, penalty.precision, penalty.floor)
            start = precision_step(initial.residual, penalty.precision, penalty.floor, start, 0.03)
            # With little noise the separate lassos can diverge, and end far worse than B = 0.
            diverged = max(initial.residual.diagonal().tolist()) > _DIVERGED
            if diverged or touches_bound(start.matrix, penalty.floor):
                coef, start = 0 * coef, diagonal_start(np.eye(q), penalty.precision, penalty.floor)
        else:
            start = _definite(np.eye(q) if precision is None else precision)
            if role == "weights":
                start = start._replace(covariance=np.eye(q))
        self._start = coef, start
        self._most_in_gram = most_in_gram(moments, penalty, start.matrix)
        self.gram = np.empty((0, 0))
        self.resume()
        self.start = self.point

    def resume(self, solution: Solution | None = None) -> None:
        """Go back to an earlier solution, or to the start, with only the predictors it needs."""
        p = self.moments.shape[1]
        coef, precision = (solution.dense(p), solution.precision) if solution else self._start
        needed = coef.any(axis=0) | ~self.penalty.factor.all(axis=0) | self.moments.narrow
        self.index = np.empty(0, np.intp)
        self._admit(np.flatnonzero(needed), 0.0)
        self.point = self.descent.point(coef.take(self.index, axis=1), precision)
        self._trail: list[tuple[float, Point]] = []
        self.cross: Floats | None = None  # `Fit.cross` for every predictor, once computed

    def hold_precision(self, precision: Precision) -> None:
        """Go on from the current coefficients with another fixed C."""
        unchanged = None if self.moments.expected else self.point.fit
        self.point = self.descent.point(self.point.coef, precision, unchanged)
        self._trail = []
        if self.moments.expected:
            self.cross = None

    def top_level(self, tol: float, max_iter: int) -> float:
        """Return a level at which every penalised coefficient is zero.

        It is the smallest such level, unless the starting C needs a larger one to reach zero.
        """
        self.solve(NO_COEFFICIENTS, tol, max_iter)
        factor = self.penalty.factor
        pulls = [self._pull(point.precision) for point in (self.point, self.start)]
        slope = 2 * np.abs(pulls).max(axis=0)
        return float(np.divide(slope, factor, out=np.zeros_like(slope), where=factor > 0).max())

    def solve(
        self,
        level: float,
        tol: float,
        max_iter: int,
        stop_at_bound: bool = False,
        limit: int = MAX_WORKING_SET,
    ) -> Solution:
        """Fit with the lasso penalty at `level`, until no violation exceeds `tol`."""
        outside = self.begin(level, tol)
        n_iter = 0
        if not level and self._most_in_gram < limit:  # a ridge on the rows holds no Gram matrix
            limit = self.moments.shape[1]
        while True:
            p, size = self.moments.shape[1], self.index.size + outside.size
            if outside.size and max(self._most_in_gram, p / 3) < size and p <= limit:
                outside = np.delete(np.arange(p), self.index)  # screening would cost more
            n_iter += self.descend(outside, tol, max_iter - n_iter, stop_at_bound)
            outside = self.screen(tol) if self.point.violation <= tol else outside[:0]
            if not outside.size or self.index.size + outside.size > limit:
                return self.finish(n_iter, too_dense=outside.size > 0)

    def begin(self, level: float, tol: float) -> Ints:
        """Move to a level, and return the predictors that should join the working set."""
        self.descent.level = level
        self.point = self.descent.point(self.point.coef, self.point.precision, self.point.fit)
        outside = self.screen(tol)
        self._look_ahead(level)
        return outside

    def descend(self, new: Ints, tol: float, max_iter: int, stop_at_bound: bool = False) -> int:
        """Admit some predictors, solve on the working set, and return the iterations taken."""
        if new.size:
            self._admit(new, self.descent.level)
            coef = _widen(self.point.coef, self.index.size)
            self.point = self.descent.point(coef, self.point.precision)
        n_iter = 0
        for point in islice(self.descent.iterates(self.point, tol, not stop_at_bound), max_iter):
            self.point, self.cross, n_iter = point, None, n_iter + 1
            if stop_at_bound and self._at_bound():
                break
        return n_iter

    def screen(self, tol: float) -> Ints:
        """If predictors outside the working set violate `tol`, return the worst and the next."""
        if self.index.size == self.moments.shape[1]:
            return self.index[:0]
        room = min(max(100, self.index.size // 2), _MAX_ADMITTED)
        if self.index.size > self._most_in_gram:
            room = self.index.size
        precision, descent = self.point.precision, self.descent
        threshold = self.penalty.factor, descent.level, descent.unit(precision), tol
        return joiners(self._pull(precision), *threshold, self.index, room)

    def finish(self, n_iter: int, too_dense: bool) -> Solution:
        """Record the current point as the solution at this level."""
        point, level = self.point, self.descent.level
        earlier = [step for step in self._trail if step[0] != level]
        self._trail = [*earlier[-1:], (level, point)]
        return Solution(
            self.index,
            point.coef,
            point.precision,
            point.fit.residual,
            point.objective,
            point.violation,
            n_iter,
            self._at_bound(),
            too_dense,
        )

    def _at_bound(self) -> bool:
        return self.role == "free" and touches_bound(
            self.point.precision.matrix, self.penalty.floor
        )

    def _look_ahead(self, level: float) -> None:
        """Start from the line through the last two solutions: a lasso path is piecewise linear."""
        if len(self._trail) < 2 or self.descent.follows_residual:
            return
        (before, older), (last, newer) = self._trail
        if (before - last) * (last - level) <= 0:
            return
        size, ratio = self.index.size, (last - level) / (before - last)
        coef = beyond(_widen(older.coef, size), _widen(newer.coef, size), ratio)
        matrix = beyond(older.precision.matrix, newer.precision.matrix, ratio)
        if lower := self.descent.lower_of(self.point, coef, matrix):
            self.point, self.cross = lower, None

    def _pull(self, precision: Precision) -> Floats:
        """Return half the gradient at every zero coefficient, up to its sign."""
        point = self.point
        if self.moments.narrow:
            self.cross = point.fit.cross
        elif self.cross is None:
            coef = _spread(point.coef, self.index, self.moments.shape[1])
            self.cross = self.moments.cross(coef, point.precision.covariance)
        pull, penalty = product(precision.matrix, self.cross), self.penalty
        if penalty.groups is None:
            return pull
        return group_slopes(np.abs(pull), penalty.factor, penalty.groups)

    def _admit(self, new: Ints, level: float) -> None:
        new = self.penalty.whole_groups(new)
        self.index = np.concatenate((self.index, new))
        gram: Floats | Root
        if self.index.size > self._most_in_gram and isinstance(self.moments, RowMoments):
            evaluate, gram = self.moments.on_rows(self.index)
        else:
            gram = self.gram = grown(self.gram, self.moments.block(new, self.index))
            evaluate = self.moments.evaluator(self.index, gram)
        penalty = self.penalty if self.moments.narrow else self.penalty.on(self.index)
        self.descent = Descent(evaluate, gram, penalty, level, self.role, self.moments.expected)


def _definite(precision: Floats) -> Precision:
    found = invert(precision)
    if found is None:
        raise InputError("A fixed precision matrix must have only positive eigenvalues.")
    return found


def _widen(coef: Floats, size: int) -> Floats:
    return coef if coef.shape[1] == size else _spread(coef, slice(coef.shape[1]), size)


def _spread(coef: Floats, index: Ints | slice, size: int) -> Floats:
    """Place some predictors' coefficients among zeros."""
    wider = np.zeros((len(coef), size))
    wider[:, index] = coef
    return wider
