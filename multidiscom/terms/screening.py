"""Which curves and interactions are offered to the penalised fit. docs/curves.md has the formulas.

Forward selection goes through lines, then curves, then pairs. Each column has a score test, at a
level that falls with its roughness and with its predictors' places in importance.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from scipy.special import chdtri

from multidiscom._guards import NEGLIGIBLE
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.terms.basis import MIN_SUBJECTS, Basis, bounded, has_long_tails
from multidiscom.terms.expansion import Expansion
from multidiscom.terms.forward import Forward

_LEVEL = 0.05
_LEADING = 40  # the most predictors that can bend, and the most columns taken in a pass
_PAIR_BENDS = 2  # the most in a product

Splines = Callable[[int], tuple[Basis, Floats]]  # a design column's basis, and its components


class Screen:
    """Training rows, each of which counts as some `subjects`, and the terms that they ask for.

    `source` is the input column behind each design column, and `allowed` says which may be used.
    """

    def __init__(
        self, X: Floats, Y: Floats, subjects: Floats, source: Ints, allowed: Mask, splines: Splines
    ) -> None:
        self.subjects, self.source, self.splines = subjects, source, splines
        self.seen, self.lines = ~np.isnan(X.T), _standardised(X, subjects) * allowed[:, None]
        self.usable = self.lines.any(axis=1) & (self.seen @ subjects >= MIN_SUBJECTS)
        self.forward = Forward(_standardised(Y, subjects), subjects)
        self.q = max(self.forward.residuals.any(axis=1).sum(), 1)
        # By its input columns, each term's most bends and its `Expansion.signal`.
        self.terms: dict[tuple[int, ...], tuple[int, float]] = {}
        self.importance, self.is_clear = np.zeros(source.size), False

    def expansion(self, modality: Ints, pairs: bool) -> Expansion:
        """Run the screen, and return the added columns."""
        self._take_lines()
        if self.usable.any():
            self._take_curves()
            if pairs:
                self._take_pairs()
        if not self.is_clear:
            self.terms.clear()
        self._add_proxies(modality)
        columns = [
            (t, *column) for t, term in enumerate(self.terms) for column in self._columns(term)
        ]
        term = np.array([each[0] for each in columns], np.intp)
        parents, orders = (
            np.array([each[k] for each in columns], np.intp).reshape(-1, 2) for k in (1, 2)
        )
        bases = {
            j: self.splines(j)[0].leading(orders[parents == j].max() + 1)
            for j in np.unique(parents[parents >= 0]).tolist()
        }
        signal = np.array([signal for _, signal in self.terms.values()])[term]
        return Expansion(bases, parents, orders, term, signal, term[:0]).holding()

    def _take_lines(self) -> None:
        p, own = self.source.size, np.arange(self.source.size)[:, None]
        self.forward.offer(self.lines)
        # At this level about one irrelevant line gets in.
        for j, _, statistic, _ in self._select(
            np.full((p, 1), 1 / (p + 1)), own, np.ones_like(own)
        ):
            self.importance[j] = statistic
        # Its square shows whether a predictor that has no slope is worth a basis.
        self.forward.offer(bounded(self.lines) ** 2)
        self.promise = self._statistics()[:, 0]

    def _take_curves(self) -> None:
        columns, orders, rows = self._components(self._leading(), lambda place, order: True)
        self.forward.offer(rows)
        # A trend is as good as the line unless tails are long. What little it adds to the line has
        # the shape of a rougher component, which it would hide.
        skewed = [
            j
            for j in np.unique(columns[orders > 0])
            if has_long_tails(self.lines[j], self.seen[j] * self.subjects)
        ]
        self.terms |= {(self.source[j],): (0, 0.0) for j in skewed}
        tested, roughness = ((orders > 0) | np.isin(columns, skewed))[:, None], 1 + orders[:, None]
        levels = tested * _LEVEL / (self._places()[columns, None] * roughness)
        terms = np.where(tested, columns[:, None], -1)
        for i, _, statistic, hurdle in self._select(levels, terms, roughness):
            # A symmetric curve skips every other component, so the next two come too.
            self._open([columns[i]], orders[i] + 2, statistic, hurdle, levels[i, 0])
            self.importance[columns[i]] += statistic

    def _take_pairs(self) -> None:
        columns, orders, rows = self._components(
            self._leading(), lambda place, a: a <= _PAIR_BENDS and place * (1 + a) <= _LEADING
        )
        self.forward.offer(bounded(rows), bounded(rows))
        inputs, places = self.source[columns], self._places()[columns]
        roughness, bends = np.outer(1 + orders, 1 + orders), orders[:, None] + orders
        tested = (inputs[:, None] < inputs) & (bends <= _PAIR_BENDS)
        levels = tested / (np.outer(places, places) * roughness)
        terms = np.where(tested, inputs[:, None] * self.source.size + inputs, -1)
        for a, b, statistic, hurdle in self._select(levels, terms, roughness):
            self._open([columns[a], columns[b]], bends[a, b], statistic, hurdle, levels[a, b])

    def _select(
        self, levels: Floats, terms: Ints, roughness: Ints
    ) -> Iterator[tuple[int, int, float, float]]:
        """Take the candidate that most exceeds its χ² hurdle, while any does. Yield both."""
        forward, hurdles = self.forward, chdtri(self.q, levels)
        # A column that is large where the errors are has a larger statistic by chance.
        variance = ((self._whitening() @ forward.residuals) ** 2).sum(axis=0) / self.q
        spread = forward.sums(self.subjects * variance, 2) / np.maximum(forward.squares, NEGLIGIBLE)
        for _ in range(_LEADING):
            statistics = self._statistics() / np.maximum(spread, 1)
            a, b = divmod(int(np.argmax(statistics - hurdles)), hurdles.shape[1])
            if statistics[a, b] <= hurdles[a, b]:
                return
            yield a, b, statistics[a, b], hurdles[a, b]
            forward.take(a, b)
            # Once a term is open, its place no longer counts against it.
            own = terms == terms[a, b]
            hurdles[own] = np.minimum(hurdles[own], chdtri(self.q, _LEVEL / roughness[own]))

    def _open(
        self, columns: list[int], bends: int, statistic: float, hurdle: float, level: float
    ) -> None:
        term = tuple(self.source[columns])
        most, signal = self.terms.get(term, (0, 0.0))
        self.terms[term] = max(most, bends), signal + (statistic - hurdle) / self.q
        self.is_clear |= statistic > chdtri(self.q, _LEVEL * level)

    def _add_proxies(self, modality: Ints) -> None:
        """Restate each term in the predictor of another modality that is most like a parent.

        The normal model predicts absent columns by a line, so only these let an absent curve's
        expected value bend with what was observed.
        """
        for term, (bends, _) in list(self.terms.items()):
            for j in np.flatnonzero(np.isin(self.source, term)):
                both = np.maximum(self.seen @ (self.seen[j] * self.subjects), MIN_SUBJECTS)
                likeness = np.abs(self.lines @ (self.lines[j] * self.subjects)) / both
                likeness *= self.usable & (modality != modality[j])
                twin = {*term, self.source[likeness.argmax()]} - {self.source[j]}
                # Below a correlation of ½, a proxy explains under 1/16 of a square.
                if likeness.max() > 0.5 and len(twin) == len(term):
                    self.terms.setdefault(tuple(sorted(twin)), (bends, 0.0))

    def _columns(self, term: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Yield the parents and orders of each column that has no more bends than its term."""
        sides = [np.flatnonzero((self.source == each) & self.usable).tolist() for each in term]
        for parents in product(*sides):
            for orders in product(*(range(len(self.splines(j)[1])) for j in parents)):
                if sum(orders) <= self.terms[term][0]:
                    yield (*parents, -1)[:2], (*orders, 0)[:2]

    def _statistics(self) -> Floats:
        return ((self.forward.effects() @ self._whitening().T) ** 2).sum(axis=-1)

    def _whitening(self) -> Floats:
        """The residuals' correlations are shrunk, as if there were one more row per response."""
        residuals = self.forward.residuals
        squares = residuals * self.subjects @ residuals.T
        n, q = self.subjects.sum(), len(residuals)
        covariance = (squares + np.diag(q / n * squares.diagonal() + NEGLIGIBLE)) / (n + q)
        return np.linalg.inv(np.linalg.cholesky(covariance))

    def _leading(self) -> list[int]:
        ranked = np.argsort(-self.importance - self.promise, kind="stable")
        return ranked[self.usable[ranked]][:_LEADING].tolist()

    def _places(self) -> Ints:
        """Return each predictor's place in importance. Those never taken all come last."""
        return np.searchsorted(np.sort(-self.importance), -self.importance, side="right")

    def _components(
        self, ranked: list[int], wanted: Callable[[int, int], bool]
    ) -> tuple[Ints, Ints, Floats]:
        """Return the columns, orders and values of those `wanted` by their places and orders."""
        found = [
            (j, order, row)
            for place, j in enumerate(ranked, 1)
            for order, row in enumerate(self.splines(j)[1])
            if wanted(place, order)
        ]
        columns, orders, rows = map(np.array, zip(*found, strict=True))
        return columns, orders, np.nan_to_num(rows)


def _standardised(table: Floats, subjects: Floats) -> Floats:
    """Return a table's columns as rows of unit variance, with zero for a missing value."""
    counts = np.maximum(subjects @ ~np.isnan(table), NEGLIGIBLE)
    centred = np.nan_to_num(table - subjects @ np.nan_to_num(table) / counts)
    varies = np.fmax.reduce(table) > np.fmin.reduce(table)
    variance = np.where(varies, subjects @ centred**2 / counts, np.inf)
    return np.ascontiguousarray((centred / np.sqrt(variance)).T)
