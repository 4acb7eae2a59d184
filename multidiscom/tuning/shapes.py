"""Curved fits: every training set learns its own terms, and the linear fit stays a candidate."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from multidiscom._guards import INFINITE
from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.terms.basis import Basis
from multidiscom.terms.expansion import Expansion
from multidiscom.terms.screening import Screen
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
    """Return the same splits, each with the columns that its training rows ask for.

    If the whole sample asks for none, the folds are left out.
    """
    if not splits.rows:
        require_linear(shape)
    screener = _Screener(as_numbers(splits.rows[0].data), options, shape)
    parts: list[Part] = []
    expansions: dict[int, Expansion] = {}
    learnt: dict[tuple[int, ...], int] = {}

    def side(train: list[int], test: list[int]) -> tuple[list[int], list[int]]:
        if tuple(train) not in learnt:
            part = Part.join([splits.rows[i] for i in train])
            learnt[tuple(train)], expansions[len(parts)] = len(parts), screener(part)
            parts.append(_expand(part, expansions[len(parts)]))
        own, start = learnt[tuple(train)], len(parts)
        parts.extend(_expand(splits.rows[i], expansions[own]) for i in test)
        return [own], list(range(start, len(parts)))

    whole = side(splits.whole, [])[0]
    folds = [side(*fold) for fold in splits.folds if expansions[0].term.size]
    return Splits([part.sample() for part in parts], whole, folds, (), expansions)


class _Screener:
    """Screens parts of a data set. They share each predictor's splines, which see no response."""

    def __init__(self, data: Dataset, options: Options, shape: str) -> None:
        self.data, self.options, self.shape = data, options, shape
        subjects = data.weights
        if not options.frequencies:
            subjects = subjects * (subjects.sum() / (subjects @ subjects))
        self.subjects = subjects * ~np.isnan(data.Y).all(axis=1)
        self.splines = cache(self._splines)

    def __call__(self, part: Part) -> Expansion:
        data, options = self.data, self.options
        rows = np.arange(len(data.X))[part.rows]
        rows = rows[self.subjects[rows] > 0]
        return Screen(
            data.X[rows],
            data.Y[rows],
            self.subjects[rows],
            options.source,
            options.factor.min(axis=0) < INFINITE,
            cache(lambda j: (self.splines(j)[0], self.splines(j)[1].take(rows, axis=1))),
        ).expansion(options.modality, self.shape == "interactions")

    def _splines(self, j: int) -> tuple[Basis, Floats]:
        x = self.data.X[:, j]
        seen = ~np.isnan(x) & (self.subjects > 0)
        subjects = self.subjects[seen]
        if self.data.groups is not None:  # a value that a subject repeats counts once
            rows = pd.Series(subjects).groupby([self.data.groups[seen], x[seen]])
            subjects = subjects / rows.transform("size").to_numpy()
        basis = Basis.of(x[seen], subjects)
        return basis, np.ascontiguousarray(basis(x).T)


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
    """Return the better of the linear fit and the curved one, and the score of each.

    The curved one's is NaN if the screen found nothing to offer.
    """
    wider = None if shape == "linear" else expanded(splits, options, shape)
    linear = select(splits, options, space)
    scores = {shape: np.nan, "linear": _score(linear)}
    if not (wider and wider.expansions and wider.expansions[0].term.size):
        return "linear", linear, scores
    n = linear.training.data.labelled_size
    curved = select(wider, options, space)
    scores[shape] = _score(curved)
    bends = curved.solution.dense(curved.training.data.n_predictors)[:, options.source.size :].any()
    # As in AIC, the larger model must gain what chance gives one more coefficient, twice over.
    margin = 2 / n * scores["linear"] if wider.folds else 0.0
    if bends and scores[shape] < scores["linear"] - margin:
        return shape, curved, scores
    return "linear", linear, scores


def _score(found: Selection) -> float:
    """Return the share left unexplained in held-out rows, or else the information criterion.

    The searches' own scores cannot be compared, since each is scaled by its own rough fit.
    """
    if found.measures is not None:
        return float(1 - np.nan_to_num(found.measures["score"].astype(float).mean()))
    error = found.point.squared_error.sum()
    return float(found.point.losses.sum() if np.isnan(error) else error)
