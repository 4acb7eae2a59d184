"""Which curves and interactions are offered to the penalised fit. docs/curves.md has the formulas.

A first look, at powers and products of bounded scores, names the candidates. Forward selection
among their spline columns then says which are offered, and how rough each may be.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.terms.basis import KNOT_SUBJECTS, LONG_TAILS, MIN_SUBJECTS, Basis
from multidiscom.terms.expansion import Expansion, added_columns
from multidiscom.terms.forward import Forward, normalised, weighted_powers

_CURVES, _PAIRS = 20, 40  # the most candidates
_LEADING = 40  # the most predictors that can have a lone trend, or a place in a pair
_CURVE_ORDERS, _PAIR_ORDERS = (4, 12), (2, 4)  # of a doubtful candidate, and of a clear one
_STEP = 2.0  # a z², as in AIC
_CLEAR = 9.0  # a z²: three standard errors
_ALIKE = 0.5  # a correlation, below which a proxy explains under 1/16 of a square
_FREE_PAIRS = 24  # the product of two places in importance below which a pair needs no evidence

Splines = Callable[[int], tuple[Basis, Floats]]  # a design column's basis, and its components


class _Column(NamedTuple):
    term: tuple[int, ...]  # its input columns
    parents: tuple[int, int]
    orders: tuple[int, int]
    hurdle: float


class _Term(NamedTuple):
    columns: list[_Column]
    excess: float  # of its z² over chance and its hurdles
    margin: float = 0.0  # the most by which a column's evidence passed its hurdle


def screen(
    X: Floats,
    Y: Floats,
    subjects: Floats,
    source: Ints,
    modality: Ints,
    allowed: Mask,
    splines: Splines,
    pairs: bool,
) -> Expansion:
    """Choose the added columns on training rows, each of which counts as some `subjects`.

    `source` is the input column behind each design column, and `allowed` says which may be used.
    """
    forward = Forward(Y, subjects)
    found = _Screen(X, forward, source, allowed, splines)
    terms = found.select(list(found.curve_candidates()))
    trends = found.trends({term.columns[0].parents[0] for term in terms})
    terms += trends
    if pairs:
        terms += found.select(list(found.pair_candidates()))
    if not trends and all(term.margin < 3 * _STEP for term in terms):
        terms = []
    terms += found.proxies(terms, modality)
    columns = [column for term in terms for column in term.columns]
    parents = np.array([column.parents for column in columns], np.intp).reshape(-1, 2)
    orders = np.array([column.orders for column in columns], np.intp).reshape(-1, 2)
    owner = np.repeat(np.arange(len(terms)), np.array([len(t.columns) for t in terms], np.intp))
    bases = {
        j: splines(j)[0].leading(orders[parents == j].max() + 1)
        for j in np.unique(parents[parents >= 0]).tolist()
    }
    signal = np.array([term.excess for term in terms])[owner] / forward.freedom
    return Expansion(bases, parents, orders, owner, signal, owner[:0]).holding()


class _Screen:
    def __init__(
        self, X: Floats, forward: Forward, source: Ints, allowed: Mask, splines: Splines
    ) -> None:
        self.forward, self.source, self.splines = forward, source, splines
        X = np.ascontiguousarray(X.T)
        p, self.counts = len(X), ~np.isnan(X) @ forward.subjects
        self.lines = forward.unit(X) * allowed[:, None]
        self.usable = self.lines.any(axis=1) & (self.counts >= MIN_SUBJECTS)
        self.marginal = ((self.lines @ forward.residuals.T) ** 2).sum(axis=1)
        self.importance = np.zeros(p)
        hurdle = _STEP * (1 + np.log(1 + 5 * p / forward.n))
        for j, squares in forward.take(self.lines, np.full(p, hurdle), np.arange(p), 0).items():
            self.importance[j] = squares
        z = self.lines * np.sqrt(self.counts)[:, None] / forward.root
        self.scores = z / np.sqrt(2 + z * z) + 0 * X  # absent where X is

    def curve_candidates(self) -> Iterator[_Column]:
        """Yield the columns of the curves whose first look is the most promising."""
        errors, variance = self.forward.whitened()
        earlier, power = [self.lines], self.scores
        squares, evidence = np.zeros((2, len(power)))
        for count in range(1, 5):
            column = self.forward.unit(power)
            for other in earlier:
                column -= other * np.vecdot(other, column)[:, None]
            earlier.append(normalised(column, 1e-5))
            spread = np.maximum(weighted_powers(column, variance, False), 1)
            squares += ((column @ errors.T) ** 2).sum(axis=1) / spread
            evidence = np.maximum(evidence, self.forward.evidence(squares, count))
            power = power * self.scores
        hurdles = self._costs()
        merit = (evidence - hurdles) * self.usable
        for j in np.sort(_best(merit, _CURVES)).tolist():
            most = _CURVE_ORDERS[int(merit[j] > _CLEAR)]
            for order in range(min(len(self.splines(j)[1]), most)):
                yield _Column((self.source[j],), (j, -1), (order, 0), _STEP + hurdles[j])

    def trends(self, curved: set[int]) -> list[_Term]:
        """Return a trend for each leading predictor that has long tails and no curve."""
        kurtosis = self.counts * self.forward.concentration(self.lines)
        return [
            _Term([_Column((self.source[j],), (j, -1), (0, 0), 0.0)], 0.0)
            for j in np.sort(self._leading()).tolist()
            if j not in curved
            and kurtosis[j] > LONG_TAILS
            and len(self.splines(j)[1]) > 1
            and self.forward.concentration(self.forward.unit(self.splines(j)[1][:1]))[0]
            < 2 / KNOT_SUBJECTS
        ]

    def pair_candidates(self) -> Iterator[_Column]:
        """Yield the columns of the most promising pairs of leading predictors."""
        errors, variance = self.forward.whitened()
        top = self._leading()
        bent = top[: _LEADING // 4]
        owner = np.r_[top, bent]
        features = self.forward.unit(np.r_[self.scores[top], self.scores[bent] ** 2])
        plain = features / self.forward.root
        squares = np.sum([((features * each) @ plain.T) ** 2 for each in errors], axis=0)
        squares /= (features**2 * (0.5 + 0.5 * variance)) @ plain.T**2 + 1e-300
        costs, inputs = self._costs()[owner], self.source[owner]
        hurdles = costs[:, None] + costs - _STEP * np.log(_FREE_PAIRS + 0.5)
        squared = _STEP * (np.arange(owner.size) >= top.size)
        merit = self.forward.evidence(squares) - hurdles - squared - squared[:, None]
        merit[inputs[:, None] >= inputs] = 0.0
        terms: dict[tuple[int, int], tuple[float, float]] = {}
        for i in _best(merit.ravel(), merit.size):
            a, b = divmod(i, owner.size)
            terms.setdefault((inputs[a], inputs[b]), (merit[a, b], hurdles[a, b]))
            if len(terms) == _PAIRS:
                break
        for term, (margin, hurdle) in sorted(terms.items()):
            sides = [np.flatnonzero((self.source == each) & self.usable).tolist() for each in term]
            for j, k in product(*sides):
                for a, b in product(*(range(len(self.splines(each)[1])) for each in (j, k))):
                    if a + b < _PAIR_ORDERS[int(margin > _CLEAR)]:
                        yield _Column(term, (j, k), (a, b), max(hurdle, 0) if a + b else hurdle)

    def select(self, candidates: list[_Column]) -> list[_Term]:
        """Return the terms that forward selection opens, each as rough as the roughest it took."""
        forward = self.forward
        places = [(c.parents, c.orders) for c in candidates]
        values = added_columns(lambda j: self.splines(j)[1], places, forward.root.size)
        values = forward.unit(values, overwrite=True)
        # A column that few subjects carry could fit any of their errors.
        concentration = forward.concentration(values)
        carried = (concentration > 0) & (concentration < 2 / KNOT_SUBJECTS)
        values[~carried] = 0.0
        labels = {term: i for i, term in enumerate(dict.fromkeys(c.term for c in candidates))}
        term = np.array([labels[c.term] for c in candidates], np.intp)
        order = np.array([sum(c.orders) for c in candidates], np.intp)
        hurdles = np.array([c.hurdle for c in candidates]) + _STEP * np.log(1 + order)
        highest, (excess, margin) = np.full(len(labels), -1), np.zeros((2, len(labels)))
        for i, squares in forward.take(values, hurdles, term, 2 * _STEP).items():
            curve = candidates[i].parents[1] < 0
            highest[term[i]] = max(highest[term[i]], order[i] + curve)
            hurdle = max(hurdles[i], 0)
            excess[term[i]] += max(squares - forward.freedom - hurdle, 0)
            margin[term[i]] = max(margin[term[i]], forward.evidence(np.array(squares)) - hurdle)
            self.importance[candidates[i].parents[0]] += squares * curve
        kept = carried & (order <= highest[term])
        return [
            _Term([candidates[i] for i in np.flatnonzero(kept & (term == t))], excess[t], margin[t])
            for t in np.flatnonzero(highest >= 0)
        ]

    def proxies(self, terms: list[_Term], modality: Ints) -> list[_Term]:
        """Restate each clear term in the predictor of another modality that is most like a parent.

        The normal model predicts absent columns by a line, so only these let an absent curve's
        expected value bend with what was observed.
        """
        offered, added = {term.columns[0].term for term in terms}, []
        seen = (~np.isnan(self.scores)).astype(float)

        @cache
        def closest(j: int) -> tuple[int, float]:
            both = np.maximum(seen @ (seen[j] * self.forward.subjects), MIN_SUBJECTS)
            likeness = np.abs(self.lines @ self.lines[j]) / both
            likeness *= np.sqrt(self.counts * self.counts[j])
            likeness *= self.usable & (modality != modality[j])
            return int(np.argmax(likeness)), likeness.max()

        for columns, _, margin in terms:
            parents = columns[0].parents
            for side in range(1 + (parents[1] >= 0)) if margin > _CLEAR else ():
                (twin, likeness), other = closest(parents[side]), parents[1 - side]
                pair = (twin, other) if other < 0 or twin < other else (other, twin)
                term = tuple(self.source[each] for each in pair if each >= 0)
                if likeness < _ALIKE or term in offered or len(set(term)) < len(term):
                    continue
                count = 1 if other >= 0 else min(len(self.splines(twin)[1]), _CURVE_ORDERS[0])
                if other >= 0 or count > 1:
                    offered.add(term)
                    added.append(_Term([_Column(term, pair, (a, 0), 0) for a in range(count)], 0))
        return added

    def _leading(self) -> Ints:
        """Return the predictors that matter most: alone, if forward selection passed them over."""
        return _best((self.importance + 1e-6 * (1 + self.marginal)) * self.usable, _LEADING)

    def _costs(self) -> Floats:
        """Return 2 log of each predictor's place in importance. The doubtful all come last."""
        clear = self.importance * (self.forward.evidence(self.importance) > _STEP**2)
        return _STEP * np.log(np.searchsorted(np.sort(-clear), -clear, side="right"))


def _best(merit: Floats, count: int) -> Ints:
    """Return the places of the largest positive merits, from the largest down."""
    top = np.argsort(-merit, kind="stable")[:count]
    return top[merit[top] > 0]
