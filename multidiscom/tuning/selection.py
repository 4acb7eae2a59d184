"""Runs a search, picks a point from its curves, and refits there on the whole sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.solver import Solution
from multidiscom.tuning.curves import Curve, Fold, Point, Scored, Walk, first_lowest
from multidiscom.tuning.latent import LatentTraining
from multidiscom.tuning.latent_criteria import calibrated
from multidiscom.tuning.preparation import prepare
from multidiscom.tuning.rank import reduced
from multidiscom.tuning.search import Search, Space
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Options, Setting, Training
from multidiscom.tuning.workers import Mapper

_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


class Selection(NamedTuple):
    """The chosen fit, and the record of the search."""

    training: Training
    point: Point
    solution: Solution
    path: dict[float, Solution]
    results: pd.DataFrame
    best_index: int
    heldout_r2: Floats
    measures: pd.DataFrame | None  # of each response, if they are not all continuous
    stretch: float


def select(
    splits: Splits,
    options: Options,
    space: Space,
    criterion: str,
    rule: str,
    mapper: Mapper,
    report: Callable[[int], object],
) -> Selection:
    """Search `space` at the tolerance in `options`, and polish the choice to its own."""
    whole, guide, folds, shares, total_squares = prepare(splits, options, space, criterion, mapper)
    q, search = whole.data.shape[0], Search(guide, folds, space, mapper, report)
    allowed = search.run()
    while True:
        curve, position = _choose(allowed, rule, shares)
        path, failed = _refit(whole, curve, position, space.tol, mapper)
        if position in path:
            break
        curve.fail({position, *failed})

    levels = curve.grid.levels
    tried = [
        (each.setting, each.grid.levels[i], each.points[i])
        for each in search.curves.values()
        for i in sorted(each.points)
    ]
    point = curve.points[position]
    assert point is not None
    if space.tunes_rank:
        ranks = [rank for rank in _RANKS if rank < q]
        tasks = zip(folds, curve.best_fits, strict=True)
        by_rank = zip(*mapper(partial(_scored_ranks, ranks), tasks), strict=True)
        points = [
            Point.of(point.setting._replace(rank=rank), point.level, scored)
            for rank, scored in zip(ranks, by_rank, strict=True)
        ]
        tried += [(each.setting, each.level, each) for each in points]
        point = [point, *points][first_lowest([each.losses.sum() for each in (point, *points)])]
    fits = {
        float(levels[i]): next(reduced(whole, path[i], [point.setting.rank])) for i in sorted(path)
    }
    unexplained = np.full(q, np.nan)
    np.divide(point.squared_error, total_squares, unexplained, where=total_squares > 0)
    results = pd.DataFrame([_row(whole, shares, *each) for each in tried])
    best_index = [each is point for *_, each in tried].index(True)
    r2, measures, stretch = 1 - unexplained, None, 1.0
    if isinstance(whole, LatentTraining) and criterion == "cv":
        kept = curve.best_fits if position == curve.best else None
        stretch, measures = calibrated(folds, point, kept, space.tunes_rank)
        r2 = measures["r2"].to_numpy(float)[whole.layout.owner]
        fits = {level: whole.stretched(fit, stretch) for level, fit in fits.items()}
    return Selection(
        whole, point, fits[point.level], fits, results, best_index, r2, measures, stretch
    )


def _refit(
    whole: Training, curve: Curve, chosen: int, tol: float, mapper: Mapper
) -> tuple[dict[int, Solution], set[int]]:
    """Return a curve's fits to the whole sample, the `chosen` one to `tol`, and what failed."""
    (down, up), grid = curve.path(), curve.grid
    first = Walk(whole.solver(curve.setting), grid, whole.options.max_iter)
    path = first.visit(down[:1])
    walks = [(first, down[1:])]
    if up:
        walks.append((replace(first, solver=whole.solver(curve.setting), failed=set()), up))
    failed = set(first.failed)
    for fits, lost in mapper(partial(_walk_on, dict(path), chosen, tol), walks):
        path, failed = path | fits, failed | lost
    return path, failed


def _walk_on(
    anchored: dict[int, Solution], chosen: int, tol: float, task: tuple[Walk, list[int]]
) -> tuple[dict[int, Solution], set[int]]:
    walk, positions = task
    fits = walk.visit(positions)
    if not positions or positions[0] > walk.grid.anchor:
        fits |= anchored
    if rough := fits.get(chosen):
        walk.solver.resume(rough)
        fit = walk.solver.solve(walk.grid.levels[chosen], tol, walk.max_iter)
        fits[chosen] = fit._replace(n_iter=fit.n_iter + rough.n_iter)
    return fits, walk.failed


def _choose(curves: list[Curve], rule: str, shares: Floats) -> tuple[Curve, int]:
    scores = [curve.score for curve in curves]
    if min(scores, default=np.inf) == np.inf:
        raise InputError(
            "No point of the search could be fitted: the solver did not converge, or the "
            "precision reached its bound. Try larger penalties, or a larger max_iter."
        )
    curve = curves[first_lowest(scores)]
    if rule == "min":
        return curve, curve.best
    limit = curve.score + np.nan_to_num(_standard_error(curve.points[curve.best], shares))
    return curve, min(curve.best, int(np.argmax(np.less_equal(curve.scores, limit))))


def _scored_ranks(ranks: list[int], task: tuple[Fold, Solution]) -> list[Scored]:
    (training, judge), fit = task
    return [(each, judge(each)) for each in reduced(training, fit, ranks)]


def _standard_error(point: Point | None, shares: Floats) -> float:
    """Return the standard error of a score, from its spread over the held-out parts."""
    if point is None or shares.size < 2:
        return np.nan
    deviations = point.losses / shares - point.losses.sum()
    return float(np.sqrt(deviations**2 @ shares / (shares.size - 1)))


def _row(
    whole: Training, shares: Floats, setting: Setting, level: float, point: Point | None
) -> dict[str, object]:
    within, between, response = whole.source(setting.moments).weights(setting.weights)
    score = np.inf if point is None else point.losses.sum()
    return {
        "moments": setting.moments,
        "penalty": setting.penalty,
        "reweighted": setting.rounds,
        "ridge": setting.ridge,
        "alpha1": within if isinstance(within, float) else np.mean(within),
        "alpha2": between,
        "alpha3": response,
        "lambda_c": setting.lambda_c,
        "lambda_b": level,
        "score": score if score < np.inf else np.nan,
        "std_error": _standard_error(point, shares),
        "n_nonzero": np.nan if point is None else point.n_nonzero,
        "converged": point is not None and point.converged,
        "rank": setting.rank or whole.data.shape[0],
    }
