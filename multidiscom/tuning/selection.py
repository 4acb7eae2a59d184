"""Runs a search, picks a point from its curves, and refits there on the whole sample."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.solver import Solution
from multidiscom.tuning.curves import Curve, Fold, Point, Scored, Walk, first_lowest
from multidiscom.tuning.latent_criteria import calibrated
from multidiscom.tuning.preparation import prepare
from multidiscom.tuning.problems import solver_for
from multidiscom.tuning.rank import adjusted, reduced
from multidiscom.tuning.search import Search, Space
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Options, Setting, Training
from multidiscom.tuning.workers import Mapper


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
        path, failed = _refit(whole, curve, position, space.tol)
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
    stretch, measures, latent = 1.0, None, whole.latent and criterion == "cv"
    if space.refines or latent:
        kept = curve.best_fits if position == curve.best else []
        kept = kept or list(mapper(partial(_fit_at, point), folds))
        ranks = _ranks(q) if space.refines else []
        by_rank = zip(
            *mapper(partial(_scored_ranks, ranks), zip(folds, kept, strict=True)), strict=True
        )
        points = [
            Point.of(point.setting._replace(rank=rank), point.level, scored)
            for rank, scored in zip(ranks, by_rank, strict=True)
        ]
        tried += [(each.setting, each.level, each) for each in points]
        point = [point, *points][first_lowest([each.losses.sum() for each in (point, *points)])]
    unexplained = np.full(q, np.nan)
    np.divide(point.squared_error, total_squares, unexplained, where=total_squares > 0)
    results = pd.DataFrame([_row(whole, shares, *each) for each in tried])
    best_index = [each is point for *_, each in tried].index(True)
    r2 = 1 - unexplained
    if latent:
        stretch, measures = calibrated(folds, point, kept, space.refines)
        r2 = measures["r2"].to_numpy(float)[options.layout.owner]
    fits = {
        float(levels[i]): adjusted(whole, path[i], point.setting.rank, stretch)
        for i in sorted(path)
    }
    return Selection(
        whole, point, fits[point.level], fits, results, best_index, r2, measures, stretch
    )


def _refit(
    whole: Training, curve: Curve, chosen: int, tol: float
) -> tuple[dict[int, Solution], set[int]]:
    """Return a curve's fits to the whole sample, the `chosen` one to `tol`, and what failed."""
    grid, last = curve.grid, max(i for i, point in curve.points.items() if point)
    walk = Walk(solver_for(whole, curve.setting), grid, whole.options.max_iter)
    path = walk.visit([*range(grid.anchor, last + 1), *range(grid.anchor - 1, -1, -1)])
    if rough := path.get(chosen):
        walk.solver.resume(rough)
        fit = walk.solver.solve(grid.levels[chosen], tol, walk.max_iter)
        path[chosen] = fit._replace(n_iter=fit.n_iter + rough.n_iter)
    return path, walk.failed


def _fit_at(point: Point, fold: Fold) -> Solution:
    options = fold.training.options
    return solver_for(fold.training, point.setting).solve(
        point.level, options.tol, options.max_iter
    )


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


def _ranks(q: int) -> list[int]:
    """Return 1, 2, 3, 4, 6, 8, 12 and so on, below q."""
    return [r for r in sorted({m * 2**k for k in range(q.bit_length()) for m in (1, 3)}) if r < q]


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
        "reweighted": len(setting.pilots),
        "ridge": setting.ridge,
        "alpha1": within if isinstance(within, float) else np.mean(within),
        "alpha2": between,
        "alpha3": response,
        "lambda_c": setting.lambda_c,
        "lambda_b": level,
        "score": score if score < np.inf else np.nan,
        "std_error": _standard_error(point, shares),
        "n_nonzero": np.nan if point is None else point.n_nonzero,
        "converged": point is not None,
        "rank": setting.rank or whole.data.shape[0],
    }
