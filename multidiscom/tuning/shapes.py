"""Curved fits: every training set learns its own terms, and the linear fit stays a candidate."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from multidiscom.exceptions import InputError
from multidiscom.terms.expansion import Expansion
from multidiscom.terms.screening import screen
from multidiscom.tuning.latent import as_numbers
from multidiscom.tuning.search import Space
from multidiscom.tuning.selection import Selection
from multidiscom.tuning.splits import Part, Splits
from multidiscom.tuning.training import Options


def require_linear(shape: str) -> None:
    """Refuse curves for data that come in chunks."""
    if shape != "linear":
        raise InputError(
            f"shape={shape!r} needs all the rows in memory, to place knots and screen terms. Use "
            "fit on an array or a table, or shape='linear'."
        )


def expanded(splits: Splits, options: Options, shape: str) -> Splits:
    """Return the same splits, each with the columns that its training rows ask for."""
    if not splits.rows:
        require_linear(shape)
    parts: list[Part] = []
    expansions: dict[int, Expansion] = {}
    learnt: dict[tuple[int, ...], int] = {}

    def side(train: list[int], test: list[int]) -> tuple[list[int], list[int]]:
        if tuple(train) not in learnt:
            part = Part.join([splits.rows[i] for i in train])
            learnt[tuple(train)], expansions[len(parts)] = len(parts), _screen(part, options, shape)
            parts.append(_expand(part, expansions[len(parts)]))
        own, start = learnt[tuple(train)], len(parts)
        parts.extend(_expand(splits.rows[i], expansions[own]) for i in test)
        return [own], list(range(start, len(parts)))

    whole = side(splits.whole, [])[0]
    folds = [side(*fold) for fold in splits.folds]
    return Splits([part.sample() for part in parts], whole, folds, (), expansions)


def _screen(part: Part, options: Options, shape: str) -> Expansion:
    data = as_numbers(part.taken())
    subjects = np.ones(len(data.X)) if data.weight is None else data.weight
    if not options.frequencies:
        subjects = subjects * (subjects.sum() / (subjects @ subjects))
    allowed = options.factor.min(axis=0) < 1e30
    return screen(data.X, data.Y, subjects, options.source, allowed, shape == "interactions")


def _expand(part: Part, expansion: Expansion) -> Part:
    data = part.taken()
    return part._replace(data=replace(data, X=expansion(data.X)), rows=slice(None))


def best_shape(
    splits: Splits,
    options: Options,
    space: Space,
    shape: str,
    select: Callable[[Splits, Options, Space], Selection],
) -> tuple[str, Selection, dict[str, float]]:
    """Return the better of the linear fit and the curved one, and the score of each."""
    if shape == "linear":
        found = select(splits, options, space)
        return shape, found, {shape: _score(found)}
    curved = select(expanded(splits, options, shape), options, space)
    linear = select(splits, options, space)
    scores = {"linear": _score(linear), shape: _score(curved)}
    data = curved.training.data
    bends = curved.solution.dense(data.n_predictors)[:, options.source.size :].any()
    # As in AIC, the larger model must gain what chance gives one more coefficient, twice over.
    margin = 2 * linear.point.squared_error.sum() / data.labelled_size
    if bends and scores[shape] < scores["linear"] - np.nan_to_num(margin):
        return shape, curved, scores
    return "linear", linear, scores


def _score(found: Selection) -> float:
    """Return the plain held-out error, since each search discounts rows by its own rough fit."""
    error = found.point.squared_error.sum()
    return float(found.point.losses.sum() if np.isnan(error) else error)
