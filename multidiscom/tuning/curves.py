"""Scores a setting along its λ_B path, on every fold in step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats
from multidiscom.solver import AnySolver, Solution
from multidiscom.solver.path import MAX_WORKING_SET
from multidiscom.tuning.criteria import Verdict
from multidiscom.tuning.grids import Grid
from multidiscom.tuning.problems import solver_for
from multidiscom.tuning.training import TRIAL_MAX_ITER, Setting, Training
from multidiscom.tuning.workers import Mapper

_MOST_AT_STAKE = 0.02  # of the score
_SMALL = 0.1  # of what is at stake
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

    def visit(self, positions: Sequence[int]) -> dict[int, Solution]:
        """Fit at some positions. Going down, the first failure ends the walk."""
        grid, solver, fits = self.grid, self.solver, {}
        limit = _SEARCH_WORKING_SET if grid.automatic else MAX_WORKING_SET
        for i in (i for i in positions if i not in self.failed):
            if i == grid.anchor - 1:
                solver.resume(self.at_anchor)
            tol = grid.tolerances[i]
            fit = solver.solve(grid.levels[i], tol, min(self.max_iter, TRIAL_MAX_ITER), True, limit)
            if fit.at_bound or fit.too_dense or not fit.violation <= tol:
                self.failed.update(range(i, grid.levels.size) if i >= grid.anchor else [i])
                solver.resume()
            else:
                fits[i] = fit
                self.at_anchor = fit if i == grid.anchor else self.at_anchor
        return fits


Scored = tuple[Solution, Verdict]


class Point(NamedTuple):
    """The folds' pooled verdict on one setting at one λ_B."""

    setting: Setting
    level: float
    losses: Floats  # by held-out part; their sum is the score
    squared_error: Floats  # by response
    n_nonzero: float

    @classmethod
    def of(cls, setting: Setting, level: float, scored: Sequence[Scored]) -> "Point":
        """Pool the folds."""
        fits, verdicts = zip(*scored, strict=True)
        losses, errors = zip(*verdicts, strict=True)
        size = sum([np.count_nonzero(fit.coef) for fit in fits]) / len(fits)
        return cls(setting, float(level), np.concatenate(losses), np.add.reduce(errors), size)


class Curve:
    """A setting's scores along its grid: lower is better, and infinite where there is none."""

    def __init__(self, setting: Setting, grid: Grid) -> None:
        self.setting, self.grid = setting, grid
        self.scores = [math.inf] * grid.levels.size
        self.points: dict[int, Point | None] = {}  # None where a fit failed
        self.best_fits: list[Solution] = []  # in each fold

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

    def record(self, position: int, scored: Sequence[Scored]) -> None:
        """Pool the folds' verdicts at a position."""
        point = self.points[position] = Point.of(self.setting, self.grid.levels[position], scored)
        self.scores[position] = sum(point.losses.tolist())
        if position == self.best:
            self.best_fits = [fit for fit, _ in scored]

    def is_done(self, positions: Sequence[int], n_values: float) -> bool:
        """Whether the end that these positions lead to has turned upward, or levelled off."""
        last, best = np.array([self.scores[i] for i in positions[-3:]]), self.points.get(self.best)
        if best is None or last.max() == math.inf:
            return False
        # About what estimation error adds to the score, and so what tuning can change.
        at_stake = abs(self.score) * min(max(best.n_nonzero, 1) / n_values, _MOST_AT_STAKE)
        steps, above = np.diff(last), last[-1] - self.score
        # Fits that are still empty on the way down are level only because nothing has entered.
        waiting = positions[-1] > self.grid.anchor and not best.n_nonzero and not above
        far_out = abs(positions[-1] - self.grid.anchor) > 3 and not waiting
        if far_out and abs(steps[-1]) <= min(abs(steps[0]), _SMALL * at_stake):
            return True
        rising = steps.size == 2 and steps.min() >= 0
        return above > (_SMALL if rising else 1) * at_stake


def trace(
    folds: Sequence[Fold],
    setting: Setting,
    lay_out: Callable[[Setting], Grid],
    mapper: Mapper,
    report: Callable[[int], object],
) -> Curve:
    """Walk a setting's grid: all of a given one, and an automatic one until its ends rise."""
    makers: list[Callable] = [lay_out, *(partial(solver_for, fold.training) for fold in folds)]
    grid, *solvers = mapper(call, [partial(make, setting) for make in makers])
    curve, seen = Curve(setting, grid), list[int]()
    training = folds[0].training
    n_values = training.data.labelled_size * training.data.shape[0]
    walks = [Walk(solver, grid, training.options.max_iter) for solver in solvers]
    for side in (range(grid.anchor, grid.levels.size), range(grid.anchor - 1, -1, -1)):
        for i in side:
            if i in curve.points or (grid.automatic and seen and curve.is_done(seen, n_values)):
                break
            steps = list(mapper(partial(_step, i), zip(folds, walks, strict=True)))
            walks, seen = [walk for walk, _ in steps], [*seen, i]
            curve.fail({j for walk in walks for j in walk.failed})
            if i not in curve.points:
                curve.record(i, [scored for _, [scored] in steps])
            report(len(folds))
        seen.reverse()
    return curve


def _step(position: int, task: tuple[Fold, Walk]) -> tuple[Walk, list[Scored]]:
    # The walk goes back too, since another process may have moved it.
    fold, walk = task
    return walk, [(fit, fold.judge(fit)) for fit in walk.visit([position]).values()]


def first_lowest(scores: Sequence[float] | Floats) -> int:
    """Return the position of the first score that is the lowest, to rounding."""
    lowest = min(scores)
    limit = lowest + ROUNDING * abs(lowest)
    return [score <= limit for score in scores].index(True)
