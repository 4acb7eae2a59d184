"""Runs a search, picks a point from its curves, and refits there on the whole sample."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.solver import Solution
from multidiscom.tuning.criteria import HeldOut, InformationCriterion
from multidiscom.tuning.curves import Curve, Fold, Point, Scored, Walk, first_lowest
from multidiscom.tuning.latent import LatentTraining
from multidiscom.tuning.latent_criteria import HeldOutLikelihood, calibrated
from multidiscom.tuning.rank import reduced
from multidiscom.tuning.search import Search, Space
from multidiscom.tuning.shortcuts import Shortcut, shortcuts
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
    whole = splits.training(splits.whole, options)
    q = whole.data.shape[0]
    guide, shortcut = shortcuts(whole, space, len(splits.folds) * (criterion == "cv"))
    if criterion == "cv":
        folds, shares, total_squares = _held_out_folds(
            splits, whole, space.moments, mapper, shortcut
        )
    else:
        folds = [Fold(whole, InformationCriterion(whole, criterion == "ebic"))]
        shares, total_squares = np.ones(1), np.full(q, np.nan)
    search = Search(guide, folds, space, mapper, report)
    allowed = search.run()

    while True:
        curve, position = _choose(allowed, rule, shares)
        walk = Walk(whole.solver(curve.setting), curve.grid, options.max_iter)
        path, levels = walk.visit(curve.path()), curve.grid.levels
        if position in path:
            break
        curve.fail({position, *walk.failed})
    walk.solver.resume(path[position])
    solution = walk.solver.solve(levels[position], space.tol, options.max_iter)
    path[position] = solution._replace(n_iter=solution.n_iter + path[position].n_iter)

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


def _held_out_folds(
    splits: Splits, whole: Training, moments: str, mapper: Mapper, shortcut: Shortcut
) -> tuple[list[Fold], Floats, Floats]:
    """Return the folds, each held-out part's share of the score, and the responses' spread."""
    q, p = whole.data.shape
    responses = [part.take(slice(-q, None)) for part in splits.parts]
    labelled = [part.column_weight.any() for part in responses]
    usable = [(train, [i for i in test if labelled[i]]) for train, test in splits.folds]
    usable = [(train, test) for train, test in usable if test]
    if not usable:
        raise InputError("No held-out row has an observed response, so nothing can be scored.")
    if not all(any(labelled[i] for i in train) for train, _ in usable):
        raise InputError("A training fold has no observed response. Use fewer folds, or others.")
    responses = [responses[i] for _, test in usable for i in test]
    pooled = Sample.join(responses)
    counts, held_out = pooled.column_weight, Standardized.of(pooled, 0, whole.options.frequencies)
    # Every response counts alike: its mean squared error over its variance.
    per_row = np.divide(whole.data.varies[p:], counts, out=np.zeros(q), where=counts > 0)
    importance = per_row / (q * whole.data.scale[p:] ** 2)
    shares = np.array([part.column_weight @ (per_row + 1e-300) for part in responses])
    fold = partial(_fold, splits, whole, moments, shortcut, importance, 1 / counts.sum())
    folds = mapper(call, [partial(fold, *sides) for sides in usable])
    total_squares = importance * counts * held_out.scale**2 * held_out.varies
    return list(folds), shares / shares.sum(), total_squares


def _fold(
    splits: Splits,
    whole: Training,
    moments: str,
    shortcut: Shortcut,
    importance: Floats,
    per_cell: float,
    train: list[int],
    test: list[int],
) -> Fold:
    training = whole if train == splits.whole else splits.training(train, whole.options)
    training = shortcut(training)
    if isinstance(training, LatentTraining):
        return Fold(training, HeldOutLikelihood(training, splits.pick(test), per_cell))
    return Fold(training, HeldOut(training, splits.pick(test), importance, moments))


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
