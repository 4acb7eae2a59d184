"""A training set whose responses are not all continuous, and the solver of its problems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.families import Layout
from multidiscom.inputs import Dataset
from multidiscom.moments.latent import (
    ERROR_VARIANCE,
    LatentFit,
    LatentMoments,
    LatentRows,
    Subjects,
)
from multidiscom.moments.sample import Sample
from multidiscom.moments.thresholds import Thresholds
from multidiscom.solver import Penalty, Solution, Solver
from multidiscom.solver.acceleration import Anderson
from multidiscom.solver.inverse import invert
from multidiscom.solver.path import MAX_WORKING_SET
from multidiscom.solver.precision import rounding
from multidiscom.tuning.training import Options, Setting, Training

# Multiples of the solver's tolerance. Both errors reach the objective only as their squares.
_SITES, _THRESHOLDS = 20, 5
_ROUND = 30  # iterations between steps of the thresholds, at most
_CAUTION, _LONGEST_STEP = 1.2, 1e-4  # the curvature assumed: times the mean one, and at least
_LEAP = 0.01  # the most that an extrapolation of the thresholds may cost, before B follows
_ROUGHEST = 0.1  # for the sites, and a tenth of it for the thresholds, however loose the solver
_MOST_EXPLAINED = 0.6  # of a latent response's variance
_PRIOR_SCALE = 2.5  # of a covariate's coefficient, per standard deviation: Gelman et al. (2008)
_EXCLUDED = 1e50
_NO_EDGE = 1e6


@dataclass(frozen=True, kw_only=True)
class LatentSample(Sample):
    """A sample of the predictors and the responses' stand-ins, that keeps its labelled rows."""

    subjects: Subjects
    layout: Layout

    @classmethod
    def gather(cls, data: Dataset, rows: Ints | slice, origin: Floats | None) -> "LatentSample":
        """Gather some rows of a data set."""
        weight = np.ones(len(data.Y)) if data.weight is None else data.weight
        groups = None if data.groups is None else data.groups[rows]
        sums = Sample.of(data.X[rows], as_numbers(data).Y[rows], weight[rows], origin, groups)
        kept = np.arange(len(weight))[rows]
        kept = kept[(weight[kept] > 0) & ~np.isnan(data.Y[kept]).all(axis=1)]
        subjects = Subjects(data.X[kept], data.records[kept], weight[kept])
        return cls(**_fields(sums.compress()), subjects=subjects, layout=data.schema.layout)


def as_numbers(data: Dataset) -> Dataset:
    """Return a data set with a column of stand-ins for each latent response."""
    if not data.schema.families:
        return data
    weight = np.ones(len(data.Y)) if data.weight is None else data.weight
    return replace(data, Y=data.schema.layout.stand_ins(data.records, weight))


def with_stand_ins(data: Dataset) -> Dataset:
    """Put a number for each latent cell in Y, and then the marks, such as which times are events.

    They serve to select controls and to find who is missing. No effect is fitted to them.
    """
    return replace(data, Y=as_numbers(data).records, marks=None)


def _fields(sample: Sample) -> dict:
    return {name: getattr(sample, name) for name in Sample.__dataclass_fields__}


def subjects_of(parts: Sequence[Sample]) -> tuple[Subjects, Ints]:
    """Return the labelled rows of some samples, and the sample of each."""
    each = [part.subjects for part in parts if isinstance(part, LatentSample)]
    joined = Subjects(*(np.concatenate(arrays) for arrays in zip(*each, strict=True)))
    return joined, np.repeat(np.arange(len(each)), [len(part.weight) for part in each])


def training_of(parts: Sequence[Sample], options: Options) -> Training:
    """Return the training set that some samples make up."""
    if isinstance(parts[0], LatentSample):
        return LatentTraining(parts, options, parts[0].layout)
    return Training(parts, options)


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
        sites, slack = (
            min(_SITES * tol, _ROUGHEST),
            min(_THRESHOLDS, _ROUGHEST / (10 * tol + 1e-300)),
        )
        tighter, moments.tol = sites < moments.tol, sites
        if tighter:
            self._reassess()
        anderson, lowest = Anderson(), np.inf
        while True:
            fit = super().solve(level, tol, min(max_iter - n_iter, _ROUND), stop_at_bound, limit)
            n_iter += max(fit.n_iter, 1)
            slopes = moments.slopes(self._fit)
            unsettled = slopes.violation(moments.free, moments.rows.layout) / slack
            stalls += not fit.violation <= tol and fit.n_iter < _ROUND
            done = max(fit.violation, unsettled) <= tol
            if done or n_iter >= max_iter or fit.at_bound or fit.too_dense or stalls > 2:
                worst = max(fit.violation, unsettled)
                return fit._replace(violation=worst, n_iter=n_iter, thresholds=self._thresholds())
            # Under a strong signal the two steps undo each other, so the rounds are extrapolated.
            noise = rounding(fit.objective, fit.precision.matrix)
            if fit.objective > lowest + noise or fit.violation > unsettled:
                anderson.forget()
            lowest, start = min(lowest, fit.objective), moments.thresholds
            self._move(slopes.newton(moments.free, moments.rows.layout))
            guess = anderson.propose([start.flat], [moments.thresholds.flat])
            if guess is not None:
                self._try(start.like(guess), fit.objective + _LEAP)

    def descend(self, new: Ints, tol: float, max_iter: int, stop_at_bound: bool = False) -> int:
        super().descend(new, tol, 0)
        # EM's step takes every cell for a measured one. It can be longer where cells tell less.
        root = np.linalg.cholesky(self.point.precision.covariance)
        told, axes = np.linalg.eigh(np.nan_to_num(root.T @ self._fit.found.information @ root))
        axes = self.point.precision.matrix @ root @ axes
        shares = np.minimum(np.maximum(_CAUTION * told, _LONGEST_STEP), 1.0)
        self.descent.metric = invert(axes * shares @ axes.T)
        return super().descend(new[:0], tol, max_iter, stop_at_bound)

    def settle(self, solution: Solution, tol: float, max_iter: int) -> Solution:
        """Return a solution with the thresholds that suit its coefficients, however they came."""
        moments = self.moments
        moments.tol = _SITES * tol
        self.resume(solution)
        for _ in range(max_iter):
            slopes = moments.slopes(self._fit)
            if not slopes.violation(moments.free, moments.rows.layout) > _THRESHOLDS * tol:
                break
            self._move(slopes.newton(moments.free, moments.rows.layout))
        return solution._replace(thresholds=self._thresholds())

    @property
    def _fit(self) -> LatentFit:
        assert isinstance(self.point.fit, LatentFit)
        return self.point.fit

    def _thresholds(self) -> Thresholds:
        return self.moments.thresholds._replace(unit=self._fit.unit)

    def _move(self, step: Thresholds) -> None:
        """Take a step of the thresholds, halved until it helps."""
        moments, point = self.moments, self.point
        ceiling = point.objective + rounding(point.objective, point.precision.matrix)
        for length in (1.0, 0.5, 0.25, 0.1, 0.01):
            if self._try(moments.thresholds.moved(step, length), ceiling + moments.tol**2):
                return

    def _try(self, trial: Thresholds, ceiling: float) -> bool:
        """Take other thresholds, if they are in order and the objective stays under a ceiling."""
        before, point = self.moments.thresholds, self.point
        if trial.rising:
            self.moments.hold(trial)
            self._reassess()
            if self.point.objective <= ceiling:
                return True
            self.moments.hold(before)
            self.point = point
        return False

    def _reassess(self) -> None:
        self.point, self.cross = self.descent.point(*self.point[:2]), None


class LatentTraining(Training):
    """Its `data` has stand-ins for responses, which model the predictors and give a start."""

    def __init__(self, parts: Sequence[Sample], options: Options, layout: Layout) -> None:
        super().__init__(parts, options)
        self.layout, self._parts = layout, parts
        self.y_unit = np.where(layout.has_unit, self.y_unit, 1.0)
        # The coefficients of a response with no unit are in those of its latent response.
        self.y_scale = np.where(layout.has_unit, self.y_scale, 1.0)

    @lazy
    def moments(self) -> LatentMoments:
        """The moments at the marginal thresholds."""
        subjects, source = subjects_of(self._parts)[0], self.likelihood
        rows = LatentRows(subjects, self.layout, self.data, source.normal)
        return LatentMoments(rows, source.expected, self.data.labelled_size)

    @lazy
    def information(self) -> Floats:
        """What a cell of each latent column tells, as a share of what its value would."""
        return np.where(self.layout.is_continuous, 1.0, self.moments.fresh().information())

    def is_nearly_flat(self) -> bool:
        """It is when the predictors come near to separating a response's levels."""
        explained = (1 - self.rough_fit.residual.diagonal()) / self.information
        return bool((explained[~self.layout.is_continuous] > _MOST_EXPLAINED).any())

    def solver(self, setting: Setting) -> LatentSolver:
        return LatentSolver(self.moments.fresh(), self.penalty(setting), self.first_fit(setting))

    def exposure(self, moments: str) -> Floats:
        return super().exposure(moments) * np.sqrt(self.information)[:, None]

    def penalty(self, setting: Setting) -> Penalty:
        penalty, layout = super().penalty(setting), self.layout
        factor, on_c = penalty.factor, penalty.precision
        factor[~self.data.varies[self.data.n_predictors :]] = _EXCLUDED
        if self.options.estimates("identity") and not self.has_dropout:
            on_c = np.where(layout.together, on_c, _NO_EDGE)
        # An inflated variance would push a censored response's values further past its limit.
        on_c = np.where(layout.together & layout.has_unit & ~layout.is_continuous, 0.0, on_c)
        on_c[layout.together & ~np.eye(len(on_c), dtype=bool)] = 0.0
        constant = np.flatnonzero(layout.has_unit & ~self.data.varies[self.data.n_predictors :])
        on_c[constant, constant] = 1.0
        # A covariate that separates the levels would otherwise have no finite coefficient.
        free = (self.options.factor == 0) & ~layout.has_unit[:, None] & self.options.penalised
        prior = free / (ERROR_VARIANCE * _PRIOR_SCALE**2 * self.data.labelled_size)
        return penalty._replace(ridge=penalty.ridge + prior, precision=on_c)

    def stretched(self, solution: Solution, factor: float) -> Solution:
        """Multiply the penalised coefficients of the responses that have no unit."""
        chosen = (self.options.factor[:, solution.index] > 0) & self.moments.unitless[:, None]
        solution = solution._replace(coef=np.where(chosen, factor * solution.coef, solution.coef))
        unit = self._evaluate(solution).unit
        return solution._replace(thresholds=solution.thresholds._replace(unit=unit))

    def error_unit(self, solution: Solution) -> Floats:
        layout = self.layout
        variance = layout.together @ solution.covariance.diagonal() / layout.together.sum(axis=1)
        return np.where(layout.has_unit, 1.0, np.sqrt(variance))

    def deviance(self, solution: Solution) -> float:
        return self._evaluate(solution).plain_deviance

    def _evaluate(self, solution: Solution) -> LatentFit:
        moments = self.moments.fresh()
        moments.hold(solution.thresholds)
        coef = solution.dense(self.data.n_predictors)
        return moments.evaluate(coef, solution.covariance)

    def _separate_lassos(self, setting: Setting) -> Solution:
        """Carry the stand-ins' lassos over to the latent scale."""
        fit, unitless = super()._separate_lassos(setting), self.moments.unitless
        variance = np.maximum(fit.residual.diagonal(), 0.1)
        stretch = np.where(unitless, np.sqrt(ERROR_VARIANCE / variance), 1.0)
        coef = fit.coef * (stretch / np.sqrt(self.information))[:, None]
        apart = unitless[:, None] | unitless
        residual = np.where(apart, self.moments.target, fit.residual)
        return fit._replace(coef=np.where(unitless[:, None], coef, fit.coef), residual=residual)
