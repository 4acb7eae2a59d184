"""Runs a search, weighs its candidates, and refits them on the whole sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.solver import Solution
from multidiscom.tuning.blend import blended, posterior_weights, score_form
from multidiscom.tuning.curves import Curve, Fold, Point, Scored, Walk, first_lowest
from multidiscom.tuning.latent_criteria import calibrated
from multidiscom.tuning.preparation import Prepared, prepare
from multidiscom.tuning.problems import solver_for
from multidiscom.tuning.rank import adjusted, reduced
from multidiscom.tuning.search import Search, Space
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Member, Options, Setting, Training
from multidiscom.tuning.variances import modality_variances
from multidiscom.tuning.workers import Mapper


class Selection(NamedTuple):
    """The chosen fit, and the record of the search."""

    training: Training
    point: Point
    members: list[Member]
    solution: Solution
    path: dict[float, Solution]  # of the leading member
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
    prepared = prepare(splits, options, space, criterion, mapper)
    whole, guide, folds, shares, total_squares, _ = prepared
    if space.ridge == "auto" and space.penalty in ("auto", "l1"):
        space = replace(space, variances=modality_variances(whole))
    q, search = whole.data.shape[0], Search(guide, folds, space, mapper, report)
    kinds = search.run()
    while True:
        weights, picks = _weigh(kinds, space.weighs, rule, prepared, mapper)
        curve, position = picks[0]
        path, failed = _refit(whole, curve, position, space.tol)
        if position in path:
            break
        curve.fail({position, *failed})
        curve.best_fits = []

    levels, points = curve.grid.levels, [_point(*pick) for pick in picks]
    tried = [
        _row(whole, shares, each.setting, each.grid.levels[i], each.points[i]) | {"blended": False}
        for each in search.curves.values()
        for i in sorted(each.points)
    ]
    every = [each.points[i] for each in search.curves.values() for i in sorted(each.points)]
    point, stretch, measures, latent = points[0], 1.0, None, whole.latent and criterion == "cv"
    if len(picks) > 1 or space.refines or latent:
        by_fold = zip(folds, *(_fold_fits(*pick, folds, mapper) for pick in picks), strict=True)
        kept = [blended(fold.training, fits, weights) for fold, *fits in by_fold]
        ranks = [None] * (len(picks) > 1) + _ranks(q) * space.refines
        by_rank = mapper(partial(_scored_ranks, ranks), zip(folds, kept, strict=True))
        more = [
            Point.of(point.setting._replace(rank=rank), point.level, scored)
            for rank, scored in zip(ranks, zip(*by_rank, strict=True), strict=True)
        ]
        tried += [_row(whole, shares, *p[:2], p) | {"blended": len(picks) > 1} for p in more]
        every, rivals = every + more, [point] * (len(picks) == 1) + more
        scores = np.array([each.losses.sum() for each in rivals])
        if len(picks) > 1:  # an average is shrunk already, so a lower rank must gain as in BIC
            scores[1:] += np.log(prepared.size) / prepared.size * (1 if latent else scores[0])
        point = rivals[first_lowest(scores)]
    unexplained = np.full(q, np.nan)
    np.divide(point.squared_error, total_squares, unexplained, where=total_squares > 0)
    r2, rank = 1 - unexplained, point.setting.rank
    if latent:
        stretch, measures = calibrated(folds, point, kept, space.refines)
        r2 = measures["r2"].to_numpy(float)[options.layout.owner]
    fits = [path[position], *mapper(partial(_fit_at, whole, space.tol), points[1:])]
    return Selection(
        whole,
        point,
        [Member(w, *p[:2], f) for w, p, f in zip(weights, [point, *points[1:]], fits, strict=True)],
        adjusted(whole, blended(whole, fits, weights), rank, stretch),
        {float(levels[i]): adjusted(whole, path[i], rank, stretch) for i in sorted(path)},
        pd.DataFrame(tried),
        [each is point for each in every].index(True),
        r2,
        measures,
        stretch,
    )


def _weigh(
    kinds: list[list[Curve]], weighs: bool, rule: str, prepared: Prepared, mapper: Mapper
) -> tuple[list[float], list[tuple[Curve, int]]]:
    """Return the weights and the points to average. The heaviest one with a path leads."""
    folds, shares = prepared.folds, prepared.shares
    kinds = [curves for curves in kinds if min(curve.score for curve in curves) < np.inf]
    if not weighs or len(kinds) < 2:
        return [1.0], [_choose([curve for curves in kinds for curve in curves], rule, shares)]
    picks = [_choose(curves, rule, shares) for curves in kinds]
    by_fold = zip(*(_fold_fits(*pick, folds, mapper) for pick in picks), strict=True)
    form = np.add.reduce(list(mapper(score_form, zip(folds, by_fold, strict=True))))
    weights = posterior_weights(form, prepared.size, not prepared.whole.latent)
    lead = int(np.argmax(weights[: max(len(picks) - (_point(*picks[-1]).level == 0), 1)]))
    order = [lead, *(i for i in np.flatnonzero(weights).tolist() if i != lead)]
    return weights[order].tolist(), [picks[i] for i in order]


def _point(curve: Curve, position: int) -> Point:
    point = curve.points[position]
    assert point is not None
    return point


def _fold_fits(curve: Curve, position: int, folds: list[Fold], mapper: Mapper) -> list[Solution]:
    if position == curve.best and curve.best_fits:
        return curve.best_fits
    fit = partial(_fit_at, tol=folds[0].training.options.tol, point=_point(curve, position))
    return list(mapper(fit, [fold.training for fold in folds]))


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


def _fit_at(training: Training, tol: float, point: Point) -> Solution:
    return solver_for(training, point.setting).solve(point.level, tol, training.options.max_iter)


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


def _ranks(q: int) -> list[int | None]:
    """Return 1, 2, 3, 4, 6, 8, 12 and so on, below q."""
    return [r for r in sorted({m * 2**k for k in range(q.bit_length()) for m in (1, 3)}) if r < q]


def _scored_ranks(ranks: list[int | None], task: tuple[Fold, Solution]) -> list[Scored]:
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
        "reweighted": setting.n_pilots,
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
