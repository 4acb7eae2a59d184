"""Runs a search, picks a point from its curves, and refits there on the whole sample."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.moments.huber import has_outliers
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.solver import AnySolver, Solution
from multidiscom.tuning.criteria import HeldOut, InformationCriterion
from multidiscom.tuning.curves import Curve, Fold, Walk, first_lowest
from multidiscom.tuning.scoreboard import Scoreboard
from multidiscom.tuning.search import Search, Space
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Options, Setting, Training
from multidiscom.tuning.workers import Mapper


class Selection(NamedTuple):
    """The chosen fit, and the record of the search."""

    training: Training
    setting: Setting
    lambda_b: float
    borrowing: float
    solution: Solution
    path_levels: Floats
    path: list[Solution]
    results: pd.DataFrame
    best_index: int
    heldout_r2: Floats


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
    whole = Training(splits.pick(splits.whole), options)
    if criterion == "cv":
        robust = space.moments in ("auto", "huber") and has_outliers(whole.rows)
        folds, shares, total_squares = _held_out_folds(splits, whole, robust, mapper)
    else:
        folds = [Fold(whole, InformationCriterion(whole, criterion == "ebic"))]
        shares, total_squares = np.ones(1), np.full(whole.data.shape[0], np.nan)
    board = Scoreboard(whole, folds, space.lambdas_b, space.tol, mapper, report)
    allowed = Search(board, space).run()

    while True:
        curve, position = _choose(allowed, rule, shares)
        solver, path, failed = _whole_path(whole, curve, mapper)
        if position in path:
            break
        curve.fail(failed)

    level = float(curve.grid.levels[position])
    solver.resume(path[position])
    solution = solver.solve(level, space.tol, options.max_iter)
    path[position] = solution = solution._replace(n_iter=solution.n_iter + path[position].n_iter)
    curves = list(board.curves.values())
    before = sum(_tried(other).size for other in curves[: curves.index(curve)])
    unexplained = np.full_like(total_squares, np.nan)
    np.divide(curve.squared_error[position], total_squares, unexplained, where=total_squares > 0)
    return Selection(
        whole,
        curve.setting,
        level,
        float(curve.borrowing[position]),
        solution,
        curve.grid.levels[sorted(path)],
        [path[i] for i in sorted(path)],
        _results(curves, whole, shares),
        before + int((_tried(curve) < position).sum()),
        1 - unexplained,
    )


def _whole_path(
    whole: Training, curve: Curve, mapper: Mapper
) -> tuple[AnySolver, dict[int, Solution], list[int]]:
    """Fit a curve's levels on all the rows. Return a solver, the fits and the failed positions."""
    anchor = curve.grid.anchor
    down, up = range(anchor, curve.end), range(anchor, -1, -1)
    if curve.whole:
        walks = [curve.whole.visit(down).visit(up)]
    else:
        walks = list(mapper(partial(_walk, whole, curve), [down, up] if anchor else [down]))
    path = {i: fit for walk in walks for i, fit in walk.solutions.items()}
    return walks[0].solver, path, [i for walk in walks for i in walk.failed]


def _walk(whole: Training, curve: Curve, positions: range) -> Walk:
    return Walk(Fold(whole, None), curve.grid, whole.solver(curve.setting)).visit(positions)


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
    limit = curve.score + np.nan_to_num(_standard_errors(curve, shares)[curve.best])
    return curve, min(curve.best, int(np.argmax(curve.scores <= limit)))


def _held_out_folds(
    splits: Splits, whole: Training, robust: bool, mapper: Mapper
) -> tuple[list[Fold], Floats, Floats]:
    """Return the folds, each held-out part's share of the score, and the responses' spread."""
    q, p = whole.data.shape
    usable = [
        (train, [i for i in test if splits.parts[i].column_weight[p:].any()])
        for train, test in splits.folds
    ]
    usable = [(train, test) for train, test in usable if test]
    if not usable:
        raise InputError("No held-out row has an observed response, so nothing can be scored.")
    if not all(any(splits.parts[i].column_weight[p:].any() for i in train) for train, _ in usable):
        raise InputError("A training fold has no observed response. Use fewer folds, or others.")
    responses = [splits.parts[i].take(slice(p, None)) for _, test in usable for i in test]
    pooled = Sample.join(responses)
    counts = pooled.column_weight
    held_out = Standardized.of(pooled, 0)
    # Every response counts alike: its mean squared error over its variance.
    importance = (counts > 0) / (q * whole.data.scale[p:] ** 2 * np.where(counts > 0, counts, 1))
    shares = np.array(
        [(part.column_weight / np.where(counts > 0, counts, 1)).sum() for part in responses]
    )
    tasks = [partial(_fold, splits, whole, importance, robust, sides) for sides in usable]
    _, *folds = mapper(call, [whole.predictor_normal, *tasks])
    return folds, shares / shares.sum(), importance * counts * held_out.scale**2 * held_out.varies


def _fold(
    splits: Splits,
    whole: Training,
    importance: Floats,
    robust: bool,
    sides: tuple[list[int], list[int]],
) -> Fold:
    train, test = sides
    training = whole if train == splits.whole else Training(splits.pick(train), whole.options)
    return Fold(training, HeldOut(training, splits.pick(test), importance, robust))


def _standard_errors(curve: Curve, shares: Floats) -> Floats:
    """Return the standard error of each score, from its spread over the held-out parts."""
    errors = np.full(curve.scores.size, np.nan)
    scored = np.flatnonzero(curve.scores < np.inf)
    if shares.size > 1 and scored.size:
        deviations = (
            np.array([curve.losses[i] for i in scored.tolist()]) / shares
            - curve.scores[scored, None]
        )
        errors[scored] = np.sqrt(deviations**2 @ shares / (shares.size - 1))
    return errors


def _tried(curve: Curve) -> Ints:
    position = np.arange(curve.scores.size)
    return position[curve.failed | ((curve.first <= position) & (position < curve.end))]


def _results(curves: list[Curve], whole: Training, shares: Floats) -> pd.DataFrame:
    tables = []
    for curve in curves:
        setting, tried = curve.setting, _tried(curve)
        within, between, response = whole.weights(setting)
        same = {
            "moments": setting.moments,
            "penalty": setting.penalty,
            "reweighted": setting.rounds,
            "ridge": setting.ridge,
            "alpha1": np.mean(within),
            "alpha2": between,
            "alpha3": response,
            "lambda_c": setting.lambda_c,
        }
        varying = {
            "lambda_b": curve.grid.levels,
            "score": np.where(curve.scores < np.inf, curve.scores, np.nan),
            "std_error": _standard_errors(curve, shares),
            "n_nonzero": curve.sizes,
            "converged": ~curve.failed,
        }
        tables.append(
            {name: np.full(tried.size, value) for name, value in same.items()}
            | {name: values[tried] for name, values in varying.items()}
        )
    return pd.DataFrame({name: np.concatenate([t[name] for t in tables]) for name in tables[0]})
