"""Exact conditioning in two levels, for rows that lack whole blocks and stray cells as well.

Rows that lack the same blocks M are a group, and share one inverse V_M. Their stray cells S are
conditioned under the model of the other columns, and carried over to M by its regression A on them:

    V = V_M + [I, A_S]' V_S [I, A_S].

A column that is stray somewhere in a group is a link, and only the links need a row of A.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multidiscom._jit import kernel, subroutine
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import absent_blocks
from multidiscom.moments.packed import (
    DenseSpread,
    FullSpread,
    Packing,
    add_blocks,
    condition,
    fill,
    gather,
    invert_blocks,
)
from multidiscom.moments.runs import Runs
from multidiscom.solver.inverse import mirror
from multidiscom.solver.products import FIRST, add_product

_LEAST_WORK = 1e6  # multiply-adds, for an inverse of every pattern's own


class Links(NamedTuple):
    """Each group's links end to end, and its absent columns. A has a row for each link."""

    columns: Ints
    rows: Ints  # where each link's row starts, and the last one ends
    starts: Ints
    absent: Ints
    absent_starts: Ints


@subroutine
def _block(flat: Floats, links: Links, k: int) -> Floats:
    """Return group k's rows of an array that is laid out as A."""
    first, last = links.starts[k], links.starts[k + 1]
    shape = last - first, links.absent_starts[k + 1] - links.absent_starts[k]
    return flat[links.rows[first] : links.rows[last]].reshape(shape)


@kernel
def _regress(
    precision: Floats, absent: Floats, offsets: Ints, links: Links, couplings: Floats
) -> Floats:
    """Return A, and write minus the same entries of the precision to `couplings`."""
    slopes = np.zeros(couplings.size)
    for k in range(offsets.size - 1):
        own, columns = _block(couplings, links, k), links.absent[links.absent_starts[k] :]
        count, size = own.shape
        for v in range(count):
            j = links.columns[links.starts[k] + v]
            for a in range(size):
                own[v, a] = -precision[j, np.uint64(columns[a])]
        covariance = absent[offsets[k] : offsets[k + 1]].reshape(size, size)
        add_product(own, covariance, _block(slopes, links, k), FIRST, size)
    return slopes


@kernel
def _marginalise(
    blocks: Floats, strays: Packing, rows: Ints, slopes: Floats, couplings: Floats
) -> None:
    """Turn the stray cells' blocks of the precision into those of the model that lacks M."""
    cells, starts, offsets = strays
    for g in range(starts.size - 1):
        first, count = starts[g], starts[g + 1] - starts[g]
        for a in range(count):
            v, size = rows[cells[first + a]], rows[cells[first + a] + 1] - rows[cells[first + a]]
            for b in range(a + 1):
                w, total = rows[cells[first + b]], 0.0
                for j in range(size):
                    total += slopes[np.uint64(v + j)] * couplings[np.uint64(w + j)]
                blocks[offsets[g] + a * count + b] -= total


@kernel
def _carry_rows(
    table: Floats,
    pattern: Ints,
    strays: Packing,
    group: Ints,
    links: Links,
    slopes: Floats,
    to_strays: bool,
) -> None:
    """In each row, add A_S times its absent cells to its stray ones, or else the reverse."""
    (cells, starts, _), (columns, rows, _, absent, absent_starts) = strays, links
    packed = np.empty(table.shape[1])
    for i in range(pattern.size):
        g = pattern[i]
        first = absent_starts[group[g]]
        size = absent_starts[group[g] + 1] - first if starts[g + 1] > starts[g] else 0
        for a in range(size):
            packed[a] = table[i, np.uint64(absent[np.uint64(first + a)])]
        for c in range(starts[g], starts[g + 1]):
            row, j = rows[cells[c]], columns[cells[c]]
            value = table[i, j]
            if to_strays:
                for a in range(size):
                    value += slopes[np.uint64(row + a)] * packed[a]
                table[i, j] = value
            else:
                for a in range(size):
                    packed[a] += slopes[np.uint64(row + a)] * value
        for a in range(0 if to_strays else size):
            table[i, np.uint64(absent[np.uint64(first + a)])] = packed[a]


@kernel
def _carry(coef: Floats, links: Links, slopes: Floats) -> Floats:
    """Return each link's coefficients, with what it moves through the absent columns."""
    (columns, rows, starts, absent, absent_starts), q = links, len(coef)
    carried, hidden = np.empty((q, columns.size)), np.empty(coef.shape)
    for k in range(starts.size - 1):
        first, size = absent_starts[k], absent_starts[k + 1] - absent_starts[k]
        for r in range(q if starts[k + 1] > starts[k] else 0):
            for a in range(size):
                hidden[r, a] = coef[r, np.uint64(absent[np.uint64(first + a)])]
        for link in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            for r in range(q):
                value, row = coef[r, np.uint64(columns[link])], rows[link]
                for a in range(size):
                    value += slopes[np.uint64(row + a)] * hidden[r, a]
                carried[r, link] = value
    return carried


@kernel
def _carry_back(by_link: Floats, links: Links, slopes: Floats, total: Floats) -> None:
    """Add the transpose of `_carry`, applied to `by_link`, to `total`."""
    (columns, rows, starts, absent, absent_starts), q = links, len(total)
    moved = np.zeros(total.shape)
    for k in range(starts.size - 1):
        first, size = absent_starts[k], absent_starts[k + 1] - absent_starts[k]
        for link in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            for r in range(q):
                value, row = by_link[r, link], rows[link]
                total[r, np.uint64(columns[link])] += value
                for a in range(size):
                    moved[r, a] += slopes[np.uint64(row + a)] * value
        for r in range(q if starts[k + 1] > starts[k] else 0):
            for a in range(size):
                total[r, np.uint64(absent[np.uint64(first + a)])] += moved[r, a]
                moved[r, a] = 0.0


@kernel
def _weigh_slopes(
    blocks: Floats, strays: Packing, weight: Floats, rows: Ints, slopes: Floats
) -> Floats:
    """Return the weighted sum of V_S A_S, laid out as A."""
    (cells, starts, offsets), weighted = strays, np.zeros(slopes.size)
    for g in range(weight.size):
        first, count = starts[g], starts[g + 1] - starts[g]
        for a in range(count):
            v, size = rows[cells[first + a]], rows[cells[first + a] + 1] - rows[cells[first + a]]
            for b in range(count):
                w, entry = rows[cells[first + b]], weight[g] * blocks[offsets[g] + a * count + b]
                for j in range(size):
                    weighted[np.uint64(v + j)] += entry * slopes[np.uint64(w + j)]
    return weighted


@kernel
def _add_carried(total: Floats, weighted: Floats, links: Links, slopes: Floats) -> None:
    """Add what stray cells carry to the absent columns, to the lower triangle of `total`."""
    for k in range(links.starts.size - 1):
        own, columns = _block(weighted, links, k), links.absent[links.absent_starts[k] :]
        count, size = own.shape
        across, square = np.empty((size, count)), np.zeros((size, size))
        for v in range(count):
            j = links.columns[links.starts[k] + v]
            for a in range(size):
                across[a, v] = own[v, a]
                total[np.uint64(max(j, columns[a])), np.uint64(min(j, columns[a]))] += own[v, a]
        add_product(across, _block(slopes, links, k), square, FIRST, size)
        for a in range(size if count else 0):
            for b in range(a + 1):
                total[np.uint64(columns[a]), np.uint64(columns[b])] += square[a, b]


@dataclass(frozen=True)
class NestedSpread(FullSpread):
    """The V_M by group, and the V_S by pattern, whose columns are links."""

    absent: DenseSpread
    strays: DenseSpread
    slopes: Floats
    group: Ints  # of each pattern
    links: Links

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        coef = np.ascontiguousarray(coef)
        shared, combine_absent = self.absent.through(coef)
        forms, combine_strays = self.strays.through(_carry(coef, self.links, self.slopes))
        self._groups.add_sums(shared, forms)

        def combine(matrices: Floats) -> Floats:
            total = combine_absent(self._groups.shared(matrices))
            _carry_back(combine_strays(matrices), self.links, self.slopes, total)
            return total

        return forms, combine

    @lazy
    def _groups(self) -> Runs:
        return Runs.single(self.group, self.links.starts.size - 1)

    def whole(self, weight: Floats) -> Floats:
        (blocks, *packing), links = self.strays.packed, self.links
        total = np.zeros((self.absent.size,) * 2)
        add_blocks(total, np.bincount(self.group, weight), *self.absent.packed)
        add_blocks(total, weight, blocks, links.columns[packing[0]], *packing[1:])
        weighted = _weigh_slopes(blocks, Packing(*packing), weight, links.rows, self.slopes)
        _add_carried(total, weighted, links, self.slopes)
        mirror(total)
        return total


class Nesting:
    """Groups patterns by their absent blocks, where that saves work. No result depends on it."""

    def __init__(self, pattern: Ints, observed: Mask) -> None:
        self.pattern, missing = pattern, ~observed
        self.cells, self.links = Packing.of(missing), None
        if (np.diff(self.cells.starts) ** 3.0).sum() < _LEAST_WORK:
            return
        absent, self.group = absent_blocks(missing)
        if 2 * len(absent) > len(missing) or not absent.any():
            return
        self.absent, self.packing = Packing.of(absent), Packing.of(missing & ~absent[self.group])
        cell_group = np.repeat(self.group, np.diff(self.packing.starts))
        linked = np.zeros_like(absent)
        linked[cell_group, self.packing.missing] = True
        columns, starts, _ = Packing.of(linked)
        rows = np.r_[0, np.cumsum(np.repeat(np.diff(self.absent.starts), np.diff(starts)))]
        self.links = Links(columns, rows, starts, *self.absent[:2])
        place = np.cumsum(linked).reshape(linked.shape) - 1
        self.strays = self.packing._replace(missing=place[cell_group, self.packing.missing])

    def condition(self, precision: Floats, values: Floats) -> DenseSpread | NestedSpread:
        """Do as `Normal.condition`, under a precision."""
        if (links := self.links) is None:
            return condition(precision, values, self.pattern, self.cells)
        absent, couplings = DenseSpread.of(precision, self.absent), np.empty(links.rows[-1])
        slopes = _regress(precision, absent.packed[0], self.absent.offsets, links, couplings)
        blocks, nest = np.empty(self.packing.offsets[-1]), (self.strays, self.group, links, slopes)
        gather(precision, blocks, *self.packing)
        _marginalise(blocks, self.strays, links.rows, slopes, couplings)
        invert_blocks(blocks, *self.packing[1:])

        pull = values @ precision
        _carry_rows(pull, self.pattern, *nest, True)
        fill(values, pull, self.pattern, blocks, *self.packing)
        fill(values, pull, self.group[self.pattern], *absent.packed)
        _carry_rows(values, self.pattern, *nest, False)
        strays = DenseSpread((blocks, *self.strays), links.columns.size)
        return NestedSpread(absent, strays, slopes, self.group, links)
