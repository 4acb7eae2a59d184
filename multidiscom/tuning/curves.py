"""Scores a setting along its λ_B path, on every fold in step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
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
_SEARCH_MAX_ITER = 200  # a scored fit that needs more is close to interpolating
_SEARCH_WORKING_SET = 3000  # predictors; every fold holds their Gram matrix at once


class Fold(NamedTuple):
    """A training set, and what scores its fits."""

    training: Training
    judge: Callable[[Solution, Floats], Verdict]


@dataclass
class Walk:
    """One training set's fits along a grid: down from its anchor, and then up from it."""

    solver: AnySolver
    grid: Grid
    max_iter: int
    at_anchor: Solution | None = None
    failed: set[int] = field(default_factory=set)

    def visit(self, positions: range) -> dict[int, Solution]:
        """Fit at some positions. Going down, the first failure ends the walk."""
        grid, solver, fits = self.grid, self.solver, {}
        limit = _SEARCH_WORKING_SET if grid.automatic else MAX_WORKING_SET
        for i in positions:
            if i in self.failed:
                continue
            if i == grid.anchor - 1:
                solver.resume(self.at_anchor)
            tol = grid.tolerances[i]
            fit = solver.solve(
                grid.levels[i], tol, min(self.max_iter, _SEARCH_MAX_ITER), True, limit
            )
            if fit.at_bound or fit.too_dense or not fit.violation <= tol:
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

    @classmethod
    def of(cls, setting: Setting, level: float, scored: Sequence["Scored"]) -> "Point":
        """Pool the folds, at the borrowing that suits them all."""
        total = np.sum([verdict.squared_error for _, verdict in scored], axis=0)
        borrowing, powers = best_borrowing(total)
        losses = powers @ np.concatenate([verdict.losses for _, verdict in scored], axis=1)
        size = sum(np.count_nonzero(fit.coef) for fit, _ in scored) / len(scored)
        return cls(setting, float(level), losses, powers @ total, borrowing, size)


Scored = tuple[Solution, Verdict]


class Curve:
    """A setting's scores along its grid: lower is better, and infinite where there is none."""

    def __init__(self, setting: Setting, grid: Grid) -> None:
        self.setting, self.grid = setting, grid
        self.scores = np.full(grid.levels.size, np.inf)
        self.points: dict[int, Point | None] = {}  # None where a fit failed
        self.best_fits: list[Solution] = []  # in each fold
        self.first, self.end = grid.anchor, grid.anchor  # the positions visited

    @property
    def score(self) -> float:
        """The best score."""
        return float(self.scores.min())

    @property
    def best(self) -> int:
        """The position of the best score. Ties, to rounding, go to the largest penalty."""
        return first_lowest(self.scores)

    def fail(self, positions: set[int]) -> None:
        """Rule out some positions."""
        self.points.update(dict.fromkeys(positions))
        self.scores[list(positions)] = np.inf

    def record(self, positions: range, by_fold: list[dict[int, Scored]]) -> None:
        """Pool the folds' verdicts at some positions."""
        self.first, self.end = min(self.first, *positions), max(self.end, max(positions) + 1)
        for i in positions:
            if all(i in scored for scored in by_fold):
                scored = [each[i] for each in by_fold]
                point = self.points[i] = Point.of(self.setting, self.grid.levels[i], scored)
                self.scores[i] = point.losses.sum()
                if i == self.best:
                    self.best_fits = [fit for fit, _ in scored]

    def next_positions(self) -> range:
        """Return where to fit next: further down while that may pay, then further up."""
        seen, size = self.scores[self.first : self.end], self.scores.size
        stop_early = self.grid.automatic
        stride = 1 if stop_early else _STRIDE
        going_down = self.first == self.grid.anchor and size - 1 not in self.points
        if going_down and not (stop_early and _has_risen(seen)):
            return range(self.end, min(self.end + stride, size))
        if stop_early and _has_risen(seen[::-1]):
            return range(0)
        return range(self.first - 1, max(self.first - 1 - stride, -1), -1)


def trace(
    folds: Sequence[Fold],
    setting: Setting,
    grid: Grid,
    mapper: Mapper,
    report: Callable[[int], object],
) -> Curve:
    """Walk a setting's grid: all of a given one, and an automatic one until its ends rise."""
    curve = Curve(setting, grid)
    solvers = mapper(call, [partial(fold.training.solver, setting) for fold in folds])
    walks = [Walk(solver, grid, folds[0].training.options.max_iter) for solver in solvers]
    while positions := curve.next_positions():
        steps = list(mapper(partial(_step, positions), zip(folds, walks, strict=True)))
        walks = [walk for walk, _ in steps]
        curve.fail({i for walk in walks for i in walk.failed})
        curve.record(positions, [scored for _, scored in steps])
        report(len(positions) * len(folds))
    return curve


def _step(positions: range, task: tuple[Fold, Walk]) -> tuple[Walk, dict[int, Scored]]:
    # The walk goes back too, since another process may have moved it.
    fold, walk = task
    center = walk.solver.moments.center
    return walk, {i: (fit, fold.judge(fit, center)) for i, fit in walk.visit(positions).items()}


def first_lowest(scores: Sequence[float] | Floats) -> int:
    """Return the position of the first score that is the lowest, to rounding."""
    lowest = min(scores)
    return next(i for i, score in enumerate(scores) if score <= lowest + 1e-10 * abs(lowest))


def _has_risen(scores: Floats) -> bool:
    """Whether the end of a curve is far above its best, or has risen steadily and clearly."""
    last = scores[-_PATIENCE - 1 :]
    if not last.size or not np.isfinite(last).all():
        return False
    rise = (last[-1] - scores.min()) / max(abs(scores.min()), 1e-300)
    steady = last.size > _PATIENCE and (last[1:] >= last[:-1]).all()
    return bool(rise > (0.003 if steady else 0.02))
