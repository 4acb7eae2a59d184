"""Scores a setting along its λ_B path, on every fold in step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from operator import call
from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats
from multidiscom.solver import AnySolver, Solution
from multidiscom.solver.path import MAX_WORKING_SET
from multidiscom.tuning.criteria import Verdict, best_borrowing
from multidiscom.tuning.grids import Grid
from multidiscom.tuning.training import Setting, Training
from multidiscom.tuning.workers import Mapper

_STRIDE = 10  # levels of a given grid that each fold takes at a time
_PATIENCE = 2  # levels of steady rise before an end of the curve is left
_WITHIN_REACH = 0.06  # of the best score
_SEARCH_MAX_ITER = 200  # a scored fit that needs more is close to interpolating
_TRIAL_ITER = 8  # after so many, a rough fit goes on only while it leads its curve
_SEARCH_WORKING_SET = 3000  # predictors; every fold holds their Gram matrix at once


class Fold(NamedTuple):
    """A training set, and what scores its fits."""

    training: Training
    judge: Callable[[Solution], Verdict]


@dataclass
class Walk:
    """One training set's fits along a grid: down from its anchor, and then up from it."""

    solver: AnySolver
    grid: Grid
    max_iter: int
    at_anchor: Solution | None = None
    failed: set[int] = field(default_factory=set)
    position: int = -1  # of the last fit
    spent: int = 0  # iterations there

    def visit(self, positions: Sequence[int], budget: float = math.inf) -> dict[int, Solution]:
        """Fit at some positions. Going down, the first failure ends the walk.

        A fit that spends the `budget` of iterations is returned as it is, and can be visited again.
        """
        grid, solver, fits = self.grid, self.solver, {}
        limit = _SEARCH_WORKING_SET if grid.automatic else MAX_WORKING_SET
        most = min(self.max_iter, _SEARCH_MAX_ITER)
        for i in positions:
            if i in self.failed:
                continue
            if i != self.position:
                if i < grid.anchor <= self.position:
                    solver.resume(self.at_anchor)
                self.position, self.spent = i, 0
            tol, allowed = grid.tolerances[i], int(min(most, budget))
            fit = solver.solve(grid.levels[i], tol, allowed - self.spent, True, limit)
            self.spent += fit.n_iter
            paused = allowed <= self.spent < most and fit.violation < math.inf
            if fit.at_bound or fit.too_dense or not (fit.violation <= tol or paused):
                self.failed.update(range(i, grid.levels.size) if i >= grid.anchor else [i])
                solver.resume()
                continue
            fits[i] = fit
            if i == grid.anchor:
                self.at_anchor = fit
        return fits


class Point(NamedTuple):
    """The folds' pooled verdict on one setting at one λ_B."""

    setting: Setting
    level: float
    losses: Floats  # by held-out part; their sum is the score
    squared_error: Floats  # by response
    borrowing: float
    n_nonzero: float
    converged: bool

    @classmethod
    def of(
        cls, setting: Setting, level: float, scored: Sequence["Scored"], tol: float = math.inf
    ) -> "Point":
        """Pool the folds, at the borrowing that suits them all."""
        fits, verdicts = zip(*scored, strict=True)
        losses, errors = zip(*verdicts, strict=True)
        total = np.add.reduce(errors)
        borrowing, powers = best_borrowing(total)
        size = sum([np.count_nonzero(fit.coef) for fit in fits]) / len(fits)
        parts = powers.dot(np.concatenate(losses, axis=1)), powers.dot(total)
        converged = max([fit.violation for fit in fits]) <= tol
        return cls(setting, float(level), *parts, borrowing, size, converged)


Scored = tuple[Solution, Verdict]


class Curve:
    """A setting's scores along its grid: lower is better, and infinite where there is none."""

    def __init__(self, setting: Setting, grid: Grid, lead: float, training: Training) -> None:
        """`lead` is the score to beat, and `training` that of any fold."""
        self.setting, self.grid, self.lead = setting, grid, lead
        (q, p), n = training.data.shape, training.data.labelled_size
        self.n_values = n * q if training.rough else None  # given, it makes the walk skip levels
        self.ridge_count = q * min(3 * n, p / 2) * (p > n)  # coefficients, from which a ridge pays
        self.scores = [math.inf] * grid.levels.size
        self.points: dict[int, Point | None] = {}  # None where a fit failed
        self.best_fits: list[Solution] = []  # in each fold
        self.visited: list[int] = []  # positions, rising

    @property
    def score(self) -> float:
        """The best score."""
        return min(self.scores)

    @property
    def best(self) -> int:
        """The position of the best score. Ties, to rounding, go to the largest penalty."""
        return first_lowest(self.scores)

    def fail(self, positions: set[int]) -> None:
        """Rule out some positions."""
        for i in positions:
            self.points[i], self.scores[i] = None, math.inf

    def record(self, positions: range, by_fold: list[dict[int, Scored]], tol: Floats) -> bool:
        """Pool the folds' verdicts at some positions. Return whether the best needs more work."""
        self.visited, unfinished = sorted({*self.visited, *positions}), False
        for i in positions:
            if all(i in scored for scored in by_fold):
                scored = [each[i] for each in by_fold]
                point = self.points[i] = Point.of(self.setting, self.grid.levels[i], scored, tol[i])
                self.scores[i] = sum(point.losses.tolist())
                if i == self.best:
                    unfinished = not point.converged
                    if point.converged:
                        self.best_fits = [fit for fit, _ in scored]
        return unfinished

    def next_positions(self) -> range:
        """Return where to fit next: further down while that may pay, then further up."""
        anchor, size = self.grid.anchor, len(self.scores)
        if not self.visited:
            return range(anchor, min(anchor + (1 if self.grid.automatic else _STRIDE), size))
        first, last = self.visited[0], self.visited[-1]
        going_down = first == anchor and size - 1 not in self.points
        if not self.grid.automatic:
            down = range(last + 1, min(last + 1 + _STRIDE, size))
            return down if going_down else range(first - 1, max(first - 1 - _STRIDE, -1), -1)
        seen = [self.scores[i] for i in self.visited]
        if going_down and (self._awaits_ridge(last) or not self._is_done(seen, last - anchor)):
            position = min(last + self._stride(last - anchor), size - 1)
        elif first > 0 and not self._is_done(seen[::-1], anchor - first):
            position = max(first - self._stride(anchor - first), 0)
        else:
            return range(0)
        return range(position, position + 1)

    def path(self) -> tuple[list[int], list[int]]:
        """Return the positions to refit at: from the anchor down, and those above it."""
        anchor, kept = self.grid.anchor, self.visited
        if self.n_values is not None:  # what the folds gave up on would be as slow again
            kept = [i for i in kept if (point := self.points.get(i)) and point.converged]
        up = [anchor]
        while up[-1] > 0:
            up.append(max(up[-1] - self._stride(anchor - up[-1]), 0))
        return [anchor, *(i for i in kept if i > anchor)], up[1:]

    def _stride(self, distance: int) -> int:
        return 1 if self.n_values is None else 1 + (distance >= 3) + (distance >= 9)

    def _awaits_ridge(self, position: int) -> bool:
        """Whether a ridge, which pays only once many predictors are in, may yet take the lead."""
        point = self.points.get(position)
        if not (point and self.setting.ridge and self.setting.penalty == "l1"):
            return False
        near = self.scores[position] < (1 + _WITHIN_REACH) * min(self.lead, self.score)
        return near and point.n_nonzero < self.ridge_count

    def _is_done(self, scores: list[float], distance: int) -> bool:
        """Whether a curve's end is far above its best, has risen steadily, or has levelled off."""
        last, lowest = scores[-_PATIENCE - 1 :], self.score
        if max(last) == math.inf:
            return False
        unit = max(abs(lowest), 1e-300)
        steps = [(after - before) / unit for before, after in pairwise(last)]
        above = (last[-1] - lowest) / unit
        rise = 0.003 if len(steps) == _PATIENCE and min(steps) >= 0 else 0.02
        if self.n_values is None or not steps or (best := self.points[self.best]) is None:
            return above > rise
        # About the share of the score that is estimation error, and so can be tuned away.
        at_stake = min(max(best.n_nonzero, 1) / self.n_values, 0.1)
        level = distance > 3 and abs(steps[-1]) <= min(abs(steps[0]), 0.02 * at_stake)
        return level or above > rise * min(50 * at_stake, 1)


def trace(
    folds: Sequence[Fold],
    setting: Setting,
    lay_out: Callable[[Setting], Grid],
    lead: float,
    mapper: Mapper,
    report: Callable[[int], object],
) -> Curve:
    """Walk a setting's grid: all of a given one, and an automatic one until its ends rise."""
    makers = [lay_out, *(fold.training.solver for fold in folds)]
    grid, *solvers = mapper(call, [partial(make, setting) for make in makers])
    training = folds[0].training
    curve = Curve(setting, grid, lead, training)
    walks = [Walk(solver, grid, training.options.max_iter) for solver in solvers]
    while positions := curve.next_positions():
        budget, unfinished = _TRIAL_ITER if training.rough else math.inf, True
        while unfinished:
            step = partial(_step, positions, budget)
            steps = list(mapper(step, zip(folds, walks, strict=True)))
            walks = [walk for walk, _ in steps]
            curve.fail({i for walk in walks for i in walk.failed})
            unfinished = curve.record(positions, [scored for _, scored in steps], grid.tolerances)
            budget *= 2
        report(len(positions) * len(folds))
    return curve


def _step(
    positions: range, budget: float, task: tuple[Fold, Walk]
) -> tuple[Walk, dict[int, Scored]]:
    # The walk goes back too, since another process may have moved it.
    fold, walk = task
    return walk, {i: (fit, fold.judge(fit)) for i, fit in walk.visit(positions, budget).items()}


def first_lowest(scores: Sequence[float] | Floats) -> int:
    """Return the position of the first score that is the lowest, to rounding."""
    lowest = min(scores)
    limit = lowest + 1e-10 * abs(lowest)
    return [score <= limit for score in scores].index(True)
