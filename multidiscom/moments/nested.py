"""Exact conditioning in two levels, for rows that lack whole blocks and stray cells as well.

Rows that lack the same blocks M share one inverse. Their stray cells are conditioned under the
model of the other columns O, and carried over to M by its regression A on O:

    V = V_M + [I, A]' V_stray [I, A].
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.packed import DenseSpread, condition, definite_inverse

_FEWEST_PATTERNS = 8
_OVERHEAD = 3e5  # of a group, in multiply-adds


class Group(NamedTuple):
    """Patterns that lack the same blocks."""

    members: Ints
    absent: Ints
    covariance: Floats  # V_M
    regression: Floats  # (absent, p), zero in the absent columns
    strays: DenseSpread


@dataclass(frozen=True)
class NestedSpread:
    """The V_g, group by group."""

    groups: list[Group]

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from matrices D_g to the sum of D_g B'V_g."""
        forms = np.empty((sum(group.members.size for group in self.groups), len(coef), len(coef)))
        parts = []
        for members, absent, covariance, regression, strays in self.groups:
            hidden = coef[:, absent]
            own, combine_strays = strays.through(coef + hidden @ regression)
            shared = hidden @ covariance
            forms[members] = own + shared @ hidden.T
            parts.append((members, absent, regression, shared, combine_strays))

        def combine(matrices: Floats) -> Floats:
            total = np.zeros_like(coef)
            for members, absent, regression, shared, combine_strays in parts:
                own = matrices[members]
                part = combine_strays(own)
                part[:, absent] = part @ regression.T + own.sum(axis=0) @ shared
                total += part
            return total

        return forms, combine

    def whole(self, weight: Floats) -> Floats:
        """Return the weighted sum of the V_g."""
        total = np.zeros((self.groups[0].strays.size,) * 2)
        for members, absent, covariance, regression, strays in self.groups:
            part = strays.whole(weight[members])
            carried = regression @ part
            part[:, absent] = carried.T
            carried[:, absent] = carried @ regression.T + weight[members].sum() * covariance
            part[absent] = carried
            total += part
        return total

    def total(self, weight: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the weighted sum of the V_g."""
        return self.whole(weight)[np.ix_(rows, columns)]

    def diagonal(self, weight: Floats) -> Floats:
        """Return the diagonal of the weighted sum of the V_g."""
        return self.whole(weight).diagonal()

    def on(self, index: Ints) -> "NestedSpread":
        """Return itself: problems with a full covariance are narrow, and keep every predictor."""
        return self


class Nesting:
    """Groups patterns by their absent blocks, where that saves work. No result depends on it."""

    def __init__(self, pattern: Ints, observed: Mask) -> None:
        self.pattern, self.observed = pattern, observed
        self.groups: list[tuple[Ints, Ints, Ints, Ints, Mask]] = []
        missing, p = ~observed, observed.shape[1]
        work = float((missing.sum(axis=1).astype(float) ** 3).sum())  # multiply-adds
        if len(observed) < _FEWEST_PATTERNS or work < 10 * _OVERHEAD:
            return
        # A block is a run of columns that are mostly missing together.
        left, right = missing[:, :-1], missing[:, 1:]
        starts = np.r_[True, 2 * (left & right).sum(axis=0) <= (left | right).sum(axis=0)]
        block = np.cumsum(starts) - 1
        lacks = np.logical_and.reduceat(missing, np.flatnonzero(starts), axis=1)
        kinds, kind = unique_rows(lacks & (np.bincount(block) > 2))
        counts, sizes = np.bincount(kind), (kinds @ np.bincount(block)).astype(float)
        pays = (counts >= _FEWEST_PATTERNS) & (counts * sizes**3 > sizes * p**2 + _OVERHEAD)
        if not pays.any():
            return
        kinds, merged = unique_rows(kinds & pays[:, None])
        kind = merged[kind]
        for k, absent in enumerate(kinds[:, block]):
            members, rows = np.flatnonzero(kind == k), np.flatnonzero(kind[pattern] == k)
            place = np.searchsorted(members, pattern[rows])
            self.groups.append(
                (members, np.flatnonzero(absent), rows, place, observed[members] | absent)
            )

    def condition(self, precision: Floats, values: Floats) -> DenseSpread | NestedSpread:
        """Write conditional means over the zeros of centred rows; return what stays unknown."""
        if not self.groups:
            return condition(precision, values, self.pattern, self.observed)
        groups = []
        for members, absent, rows, pattern, observed in self.groups:
            coupling = precision[absent]
            covariance = definite_inverse(np.ascontiguousarray(coupling[:, absent]))
            regression = -covariance @ coupling
            regression[:, absent] = 0.0
            own = values[rows]
            strays = condition(precision + coupling.T @ regression, own, pattern, observed)
            own[:, absent] = own @ regression.T
            values[rows] = own
            groups.append(Group(members, absent, covariance, regression, strays))
        return NestedSpread(groups)
