"""What responses that are not continuous add to a problem: stand-ins, penalties and thresholds."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from multidiscom._guards import INFINITE
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families.layout import ERROR_VARIANCE
from multidiscom.inputs import Dataset
from multidiscom.moments.errors import error_covariance
from multidiscom.moments.latent import LatentFit, LatentMoments
from multidiscom.moments.thresholds import Thresholds
from multidiscom.solver import Penalty, Solution, Solver
from multidiscom.solver.acceleration import Anderson, with_signs
from multidiscom.solver.inverse import invert
from multidiscom.solver.path import MAX_WORKING_SET
from multidiscom.solver.precision import SMALLEST_FLOOR, rounding

# Multiples of the solver's tolerance. Both errors reach the objective only as their squares.
_SITES, _THRESHOLDS = 20, 5
_ROUND, _HALVINGS = 2, 7  # at most: iterations between steps of the thresholds, and tries of one
_CAUTION, _LONGEST_STEP = 1.2, 1e-4  # the curvature assumed: times the mean one, and at least
_PRIOR_SCALE = 2.5  # of a covariate's coefficient, per standard deviation: Gelman et al. (2008)


def as_numbers(data: Dataset) -> Dataset:
    """Return a data set with a column of stand-ins for each latent response."""
    if not data.schema.families:
        return data
    return replace(data, Y=data.schema.layout.stand_ins(data.records, data.weights))


def with_stand_ins(data: Dataset) -> Dataset:
    """Put a number for each latent cell in Y, and then the marks, such as which times are events.

    They serve to select controls and to find who is missing. No effect is fitted to them.
    """
    return replace(data, Y=as_numbers(data).records, marks=None)


class LatentSolver(Solver):
    """Minimises over B and C, and then over the thresholds, in turn until both are settled."""

    moments: LatentMoments

    def __init__(self, moments: LatentMoments, penalty: Penalty, initial: Solution) -> None:
        self._first = initial.thresholds or moments.marginal
        super().__init__(moments, penalty, "free", initial=initial)

    def resume(self, solution: Solution | None = None) -> None:
        self.moments.hold(solution.thresholds if solution else self._first)
        super().resume(solution)

    def solve(
        self,
        level: float,
        tol: float,
        max_iter: int,
        stop_at_bound: bool = False,
        limit: int = MAX_WORKING_SET,
    ) -> Solution:
        moments, n_iter, stalls = self.moments, 0, 0
        tighter, moments.tol = _SITES * tol < moments.tol, _SITES * tol
        if tighter:
            self._reassess()
        anderson = Anderson()
        while True:
            index, start = self.index, self._state
            fit = super().solve(level, tol, min(max_iter - n_iter, _ROUND), stop_at_bound, limit)
            n_iter += max(fit.n_iter, 1)
            slopes = moments.slopes(self._fit)
            worst = max(fit.violation, slopes.violation / _THRESHOLDS)
            stalls += not fit.violation <= tol and fit.n_iter < _ROUND
            if worst <= tol or n_iter >= max_iter or fit.at_bound or fit.too_dense or stalls > 2:
                return fit._replace(violation=worst, n_iter=n_iter, thresholds=self._thresholds())
            self._move(slopes.newton(moments.rows.layout))
            # Under a strong signal the steps undo each other, so the rounds are extrapolated.
            if self.index is not index:
                anderson.forget()
            elif (guess := anderson.propose(start, self._state)) is not None:
                coef, matrix, flat = np.split(guess, np.cumsum([each.size for each in start[:2]]))
                coef, matrix = map(with_signs, (coef, matrix), self._state[:2])
                if not ((c := invert(matrix)) and self._try(flat, self.point.objective, coef, c)):
                    anderson.forget()

    @property
    def _state(self) -> tuple[Floats, Floats, Floats]:
        return self.point.coef, self.point.precision.matrix, self.moments.thresholds.flat

    def descend(self, new: Ints, tol: float, max_iter: int, stop_at_bound: bool = False) -> int:
        super().descend(new, tol, 0)
        # EM's step takes every cell for a measured one. It can be longer where cells tell less.
        precision = self.point.precision.matrix
        told, axes, _ = lapack.dsygv(self._fit.joint.found.information, precision)
        axes = precision @ axes
        shares = np.clip(_CAUTION * told, _LONGEST_STEP, np.maximum(told, 1.0))
        self.descent.metric = invert(axes * shares @ axes.T)
        # The cost that fixes the scales has this curvature.
        variance = self.point.precision.covariance.diagonal()
        self.descent.stiffness = self.moments.unitless / variance**2
        return super().descend(new[:0], tol, max_iter, stop_at_bound)

    def settle(self, solution: Solution, tol: float, max_iter: int) -> tuple[Solution, Floats]:
        """Give a solution the thresholds, and return the errors' covariance, that suit its B."""
        moments = self.moments
        moments.tol = _SITES * tol
        self.resume(solution)
        for _ in range(max_iter):
            slopes = moments.slopes(self._fit)
            if not slopes.violation > _THRESHOLDS * tol:
                break
            self._move(slopes.newton(moments.rows.layout))
        solution, start = solution._replace(thresholds=self._thresholds()), solution.covariance
        # Only the continuous responses' variances are inflated by the penalty on C.
        left = np.maximum(solution.residual.diagonal() / start.diagonal(), SMALLEST_FLOOR**2)
        left = np.sqrt(np.where(moments.rows.layout.is_continuous, left, 1))
        given = solution.dense(moments.shape[1]), start * np.outer(left, left), moments.free_step
        # As many rows as latent columns are added at the start, to keep it definite.
        prior = len(start) / (len(start) + moments.size)
        return solution, error_covariance(moments.evaluate, *given, prior)

    @property
    def _fit(self) -> LatentFit:
        assert isinstance(self.point.fit, LatentFit)
        return self.point.fit

    def _thresholds(self) -> Thresholds:
        return self.moments.thresholds._replace(unit=self._fit.unit)

    def _move(self, step: Floats) -> None:
        """Take a step of the thresholds, halved until it helps."""
        moments, point = self.moments, self.point
        ceiling = point.objective + rounding(point.objective, point.precision.matrix)
        for length in 0.5 ** np.arange(_HALVINGS):
            if self._try(moments.thresholds.flat + length * step, ceiling + moments.tol**2):
                return

    def _try(self, flat: Floats, ceiling: float, *rest: Any) -> bool:
        """Take other thresholds, and any B and C, if the objective stays under a ceiling."""
        before, point = self.moments.thresholds, self.point
        if trial := before.like(flat, self.moments.rows.layout):
            self.moments.hold(trial)
            self._reassess(*rest)
            if self.point.objective <= ceiling:
                return True
            self.moments.hold(before)
            self.point = point
        return False

    def _reassess(self, *rest: Any) -> None:
        self.point, self.cross = self.descent.point(*(rest or self.point[:2])), None


def latent_penalty(
    penalty: Penalty, moments: LatentMoments, varies: Mask, separate: bool, prior: Mask
) -> Penalty:
    """Adapt a penalty. `separate` empties the network, and `prior` marks the covariates."""
    layout, factor, on_c = moments.rows.layout, penalty.factor, penalty.precision
    factor[~varies] = INFINITE
    if separate:
        on_c = np.where(layout.together, on_c, INFINITE)
    # An inflated variance would push a censored response's values further past its limit.
    on_c = np.where(layout.together & layout.has_unit & ~layout.is_continuous, 0.0, on_c)
    on_c[layout.together & ~np.eye(len(on_c), dtype=bool)] = 0.0
    constant = np.flatnonzero(layout.has_unit & ~varies)
    on_c[constant, constant] = 1.0
    # A covariate that separates the levels would otherwise have no finite coefficient.
    scale = _PRIOR_SCALE * layout.error_unit(moments.target)[:, None]
    ridge = (prior & moments.unitless[:, None]) / (scale**2 * moments.size)
    return penalty._replace(ridge=penalty.ridge + ridge, precision=on_c)


def latent_start(fit: Solution, moments: LatentMoments, information: Floats) -> Solution:
    """Carry the stand-ins' lassos over to the latent scale."""
    unitless, variance = moments.unitless, np.maximum(fit.residual.diagonal(), 0.1)
    stretch = np.where(unitless, np.sqrt(ERROR_VARIANCE / variance / information), 1.0)
    residual = np.where(unitless[:, None] | unitless, moments.target, fit.residual)
    return fit._replace(coef=fit.coef * stretch[:, None], residual=residual)
