"""Which curves and interactions are worth offering to the penalised fit.

The screen is forward selection on the training rows, with absent cells at their means. It is
lenient, and only spares the fit from terms that have no chance: the penalty does the selecting.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.terms.basis import KNOT_SUBJECTS, MIN_SUBJECTS, Basis
from multidiscom.terms.expansion import Expansion

_CURVES, _PAIRS = 20, 40  # the most that get a close look
_PARENTS = 40  # the most predictors whose pairs are looked at
_CURVE_ORDERS, _PAIR_ORDERS = 12, 4
_MAX_COLUMNS = 60  # taken by one forward selection
_HURDLE = 3.0
_ROWS_PER_COLUMN = 5


class _Column(NamedTuple):
    term: tuple[int, ...]  # its input columns
    parents: tuple[int, int]
    orders: tuple[int, int]


def screen(
    X: Floats, Y: Floats, subjects: Floats, source: Ints, allowed: Mask, pairs: bool
) -> Expansion:
    """Learn the added columns from training rows, each of which counts as some `subjects`.

    `source` is the input column behind each design column, and `allowed` says which may be used.
    """
    rows = (subjects > 0) & ~np.isnan(Y).all(axis=1)
    found = _Screen(X[rows], Y[rows], subjects[rows], source, allowed)
    columns = found.select(list(found.curve_candidates()))
    if pairs:
        columns += found.select(list(found.pair_candidates()))
    terms = np.array([a.term != b.term for a, b in pairwise(columns)], bool)
    return (
        Expansion(
            found.bases,
            np.array([column.parents for column in columns], np.intp).reshape(-1, 2),
            np.array([column.orders for column in columns], np.intp).reshape(-1, 2),
            np.cumsum(np.r_[0, terms], dtype=np.intp)[: len(columns)],
            np.empty(0, np.intp),
        )
        .trimmed()
        .holding()
    )


class _Screen:
    """Columns are held as rows, times the root of the subjects, centred and of unit length."""

    def __init__(self, X: Floats, Y: Floats, subjects: Floats, source: Ints, allowed: Mask) -> None:
        self.X, self.subjects, self.source = np.ascontiguousarray(X.T), subjects, source
        self.root, self.n = np.sqrt(subjects), subjects.sum()
        self.seen, self.answered = ~np.isnan(self.X), ~np.isnan(Y.T)
        self.counts = self.seen @ subjects
        self.lines = self._unit(self.X) * allowed[:, None]
        self.usable = self.lines.any(axis=1) & (self.counts >= MIN_SUBJECTS)
        self.bases: dict[int, Basis] = {}
        self.components: dict[int, Floats] = {-1: np.ones((1, len(X)))}
        self.residuals, self.taken = self._unit(Y.T), np.empty((0, len(X)))
        self.importance = np.zeros(len(self.X))
        p = len(self.X)
        hurdles = np.full(p, _HURDLE + 2 * np.log(1 + _ROWS_PER_COLUMN * p / self.n))
        for j, evidence in self._forward(self.lines, hurdles, np.arange(p)).items():
            self.importance[j] = evidence
        # A bounded stand-in for each predictor, so that a first look needs no basis.
        z = self.lines * np.sqrt(self.counts)[:, None] / self.root
        self.squashed = z / np.sqrt(2 + z * z)

    def curve_candidates(self) -> Iterator[_Column]:
        """Yield the columns of the curves whose first look is the most promising."""
        earlier, evidence = [self.lines], np.zeros(len(self.X))
        for power in range(1, 5):
            column = self._unit(self.squashed**power, self.seen)
            for other in earlier:
                column -= other * np.einsum("ji,ji->j", other, column)[:, None]
            length = np.sqrt(np.einsum("ji,ji->j", column, column))
            column *= np.divide(1, length, out=0 * length, where=length > 1e-5)[:, None]
            earlier.append(column)
            evidence += _evidence(column @ self._scaled().T)
        merit = (evidence - self._chance(1.0)) * (self.usable & earlier[1].any(axis=1))
        for j in sorted(_best(merit, _CURVES)):
            for order in range(min(len(self._components(j)), _CURVE_ORDERS)):
                yield _Column((self.source[j],), (j, -1), (order, 0))

    def pair_candidates(self) -> Iterator[_Column]:
        """Yield the columns of the most promising pairs, among the predictors that matter most."""
        marginal = ((self.lines @ self.residuals.T) ** 2).sum(axis=1)
        top = np.sort(_best((self.importance + marginal + 1e-9) * self.usable, _PARENTS))
        bent = top[_best(self.importance[top], _PARENTS // 4)]
        owner = np.r_[top, bent]
        features = self._unit(np.r_[self.squashed[top], self.squashed[bent] ** 2], self.seen[owner])
        plain = features / self.root
        lengths = np.sqrt(features**2 @ plain.T**2 + 1e-300)
        scores = np.stack([(features * r) @ plain.T / lengths for r in self._scaled()], axis=-1)
        chance = self._chance(0.5)[owner]
        merit = _evidence(scores) - chance - chance[:, None]
        inputs = self.source[owner]
        merit[inputs[:, None] >= inputs] = 0.0
        ranked = (
            inputs[list(np.unravel_index(i, merit.shape))] for i in _best(merit.ravel(), 4 * _PAIRS)
        )
        for term in sorted(list(dict.fromkeys(map(tuple, ranked)))[:_PAIRS]):
            sides = [np.flatnonzero((self.source == each) & self.usable) for each in term]
            for j, k in product(*(side.tolist() for side in sides)):
                sizes = (range(len(self._components(each))) for each in (j, k))
                for a, b in product(*sizes):
                    if a + b < _PAIR_ORDERS:
                        yield _Column(term, (j, k), (a, b))

    def select(self, candidates: list[_Column]) -> list[_Column]:
        """Keep the terms that forward selection opens, each as rough as the roughest it took."""
        if not candidates:
            return []
        values = np.empty((len(candidates), self.root.size))
        for row, (_, (j, k), (a, b)) in zip(values, candidates, strict=True):
            np.multiply(self.components[j][a], self.components[k][b], out=row)
        values = self._unit(values)
        # 1 / Σ u⁴ counts the subjects that carry a column. A few could fit any of their errors.
        carried = (values * values) ** 2 @ (1 / self.subjects) < 2 / KNOT_SUBJECTS
        values[~carried] = 0.0
        labels = {term: i for i, term in enumerate(dict.fromkeys(c.term for c in candidates))}
        term = np.array([labels[c.term] for c in candidates])
        order = np.array([sum(c.orders) for c in candidates])
        chance = self._chance(0.5)
        hurdles = np.array(
            [
                chance[list(c.parents)].sum() if c.parents[1] >= 0 else 2 * chance[c.parents[0]]
                for c in candidates
            ]
        )
        highest = np.full(len(labels), -1)
        for i, evidence in self._forward(
            values, _HURDLE + hurdles + 2 * np.log(np.maximum(order, 1)), term
        ).items():
            curve = candidates[i].parents[1] < 0
            highest[term[i]] = max(highest[term[i]], order[i] + curve, 2 * curve)
            self.importance[candidates[i].parents[0]] += evidence * curve
        return [
            candidates[i] for i in np.flatnonzero((order <= highest[term]) & values.any(axis=1))
        ]

    def _chance(self, share: float) -> Floats:
        """Return what a predictor's place in order of importance adds to a hurdle."""
        place = np.searchsorted(np.sort(-self.importance), -self.importance, side="right")
        return 2.0 * share * np.log(place)

    def _forward(self, columns: Floats, hurdles: Floats, term: Ints) -> dict[int, float]:
        """Take the column that most exceeds its hurdle, while any does. Return their evidence."""
        most = int(min(_MAX_COLUMNS, self.n / _ROWS_PER_COLUMN, len(columns)))
        before = len(self.taken)
        links = np.empty((before + most, len(columns)))  # with each direction taken
        links[:before] = self.taken @ columns.T
        left = np.einsum("ji,ji->j", columns, columns) - (links[:before] ** 2).sum(axis=0)
        taken = np.concatenate((self.taken, np.empty((most, self.root.size))))
        gram = columns @ columns.T if len(columns) < min(self.root.size, 500) else None
        self.residuals -= self.residuals @ self.taken.T @ self.taken
        products, chosen = columns @ self.residuals.T, {}
        for step in range(before, before + most):
            scores = products * self._precision() / np.sqrt(np.maximum(left, 1e-300))[:, None]
            evidence = _evidence(np.where(left[:, None] > 1e-4, scores, 0.0))
            j = int(np.argmax(evidence - hurdles))
            if evidence[j] <= hurdles[j]:
                break
            chosen[j], length = float(evidence[j]), np.sqrt(left[j])
            hurdles = np.where(term == term[j], np.minimum(hurdles, _HURDLE + 1), hurdles)
            taken[step] = (columns[j] - links[:step, j] @ taken[:step]) / length
            own = columns @ columns[j] if gram is None else gram[j]
            links[step] = (own - links[:step, j] @ links[:step]) / length
            effect = products[j] / length
            self.residuals -= np.outer(effect, taken[step])
            products -= np.outer(links[step], effect)
            left -= links[step] ** 2
        self.taken = taken[: before + len(chosen)]
        self.residuals *= self.answered
        return chosen

    def _precision(self) -> Floats:
        """Return one over the standard deviation of each response's residuals."""
        squares = np.einsum("ki,ki->k", self.residuals, self.residuals)
        return np.sqrt(self.n / np.maximum(squares, 1e-8))

    def _scaled(self) -> Floats:
        return self.residuals * self._precision()[:, None]

    def _components(self, j: int) -> Floats:
        if j not in self.components:
            self.bases[int(j)] = Basis.of(self.X[j, self.seen[j]], self.subjects[self.seen[j]])
            self.components[j] = np.ascontiguousarray(self.bases[j](self.X[j]).T)
        return self.components[j]

    def _unit(self, values: Floats, seen: Mask | None = None) -> Floats:
        """Centre each row on its observed cells, with zeros for the others, and scale it."""
        seen = ~np.isnan(values) if seen is None else seen
        values = np.where(seen, values, 0.0)
        mean = values @ self.subjects / np.maximum(seen @ self.subjects, 1e-300)
        values -= mean[:, None]
        values *= seen
        values *= self.root
        length = np.sqrt(np.einsum("ji,ji->j", values, values))
        varies = length > 1e-12 * np.abs(mean) * np.sqrt(self.n)
        values *= np.divide(1, length, out=0 * length, where=varies)[:, None]
        return values


def _evidence(scores: Floats) -> Floats:
    """Sum over the responses how far each z² exceeds 2, less what chance gives: 0.258 each."""
    return (np.maximum(scores**2 - 2, 0) - 0.258).sum(axis=-1)


def _best(merit: Floats, count: int) -> Ints:
    """Return the places of the largest positive merits, from the largest down."""
    top = np.argsort(-merit, kind="stable")[:count]
    return top[merit[top] > 0]
