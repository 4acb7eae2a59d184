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

from multidiscom._jit import kernel
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows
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
from multidiscom.solver.products import FIRST, add_inner, add_product

_LEAST_WORK = 1e6  # multiply-adds, for an inverse of every pattern's own
_MOST_GROUPS = 0.8  # for each pattern


class Links(NamedTuple):
    """Each group's links end to end, and its absent columns. Its block of A has a row per link."""

    columns: Ints
    starts: Ints
    offsets: Ints  # of the blocks
    absent: Ints
    absent_starts: Ints


@kernel
def _block(flat: Floats, links: Links, k: int) -> Floats:
    shape = (
        links.starts[k + 1] - links.starts[k],
        links.absent_starts[k + 1] - links.absent_starts[k],
    )
    return flat[links.offsets[k] : links.offsets[k + 1]].reshape(shape)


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
    blocks: Floats, strays: Packing, group: Ints, links: Links, slopes: Floats, couplings: Floats
) -> None:
    """Turn the stray cells' blocks of the precision into those of the model that lacks M."""
    for g in range(group.size):
        k, cells = group[g], strays.missing[strays.starts[g] : strays.starts[g + 1]]
        left, right = _block(slopes, links, k), _block(couplings, links, k)
        for a in range(cells.size):
            for b in range(a + 1):
                v, w, total = cells[a] - links.starts[k], cells[b] - links.starts[k], 0.0
                for j in range(left.shape[1]):
                    total += left[v, j] * right[w, j]
                blocks[strays.offsets[g] + a * cells.size + b] -= total


@kernel
def _carry_rows(
    source: Floats,
    pattern: Ints,
    strays: Packing,
    group: Ints,
    links: Links,
    slopes: Floats,
    to_strays: bool,
) -> None:
    """In each row, add A_S times its absent cells to its stray ones, or else the reverse."""
    packed = np.empty(source.shape[1])
    for i in range(pattern.size):
        g = pattern[i]
        k, cells = group[g], strays.missing[strays.starts[g] : strays.starts[g + 1]]
        own, columns = _block(slopes, links, k), links.absent[links.absent_starts[k] :]
        size = own.shape[1] if cells.size else 0
        for a in range(size):
            packed[a] = source[i, np.uint64(columns[a])]
        for link in cells:
            v, j = link - links.starts[k], links.columns[link]
            value = source[i, j]
            if to_strays:
                for a in range(size):
                    value += own[v, a] * packed[a]
                source[i, j] = value
            else:
                for a in range(size):
                    packed[a] += own[v, a] * value
        for a in range(size):
            source[i, np.uint64(columns[a])] = packed[a]


@kernel
def _carry(coef: Floats, links: Links, slopes: Floats) -> Floats:
    """Return each link's coefficients, with what it moves through the absent columns."""
    q = len(coef)
    carried = np.empty((q, links.columns.size))
    for k in range(links.starts.size - 1):
        own, columns = _block(slopes, links, k), links.absent[links.absent_starts[k] :]
        count, size = own.shape
        hidden, moved = np.empty((q, size)), np.zeros((q, count))
        for r in range(q):
            for a in range(size):
                hidden[r, a] = coef[r, np.uint64(columns[a])]
        add_inner(hidden, own, moved, FIRST, size)
        for r in range(q):
            for v in range(count):
                link = np.uint64(links.starts[k] + v)
                carried[r, link] = moved[r, v] + coef[r, np.uint64(links.columns[link])]
    return carried


@kernel
def _carry_back(by_link: Floats, links: Links, slopes: Floats, total: Floats) -> None:
    """Add the transpose of `_carry`, applied to `by_link`, to `total`."""
    q = len(total)
    for k in range(links.starts.size - 1):
        own, columns = _block(slopes, links, k), links.absent[links.absent_starts[k] :]
        count, size = own.shape
        part, moved = np.empty((q, count)), np.zeros((q, size))
        for r in range(q):
            for v in range(count):
                link = np.uint64(links.starts[k] + v)
                part[r, v] = by_link[r, link]
                total[r, np.uint64(links.columns[link])] += part[r, v]
        add_product(part, own, moved, FIRST, size)
        for r in range(q):
            for a in range(size):
                total[r, np.uint64(columns[a])] += moved[r, a]


@kernel
def _weigh_slopes(
    blocks: Floats, strays: Packing, weight: Floats, group: Ints, links: Links, slopes: Floats
) -> Floats:
    """Return the weighted sum of V_S A_S, laid out as A."""
    weighted = np.zeros(slopes.size)
    for g in range(group.size):
        k, cells = group[g], strays.missing[strays.starts[g] : strays.starts[g + 1]]
        own, out = _block(slopes, links, k), _block(weighted, links, k)
        for a in range(cells.size):
            for b in range(cells.size):
                v, w = cells[a] - links.starts[k], cells[b] - links.starts[k]
                entry = weight[g] * blocks[strays.offsets[g] + a * cells.size + b]
                for j in range(own.shape[1]):
                    out[v, j] += entry * own[w, j]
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
                total[max(j, columns[a]), min(j, columns[a])] += own[v, a]
        add_product(across, _block(slopes, links, k), square, FIRST, size)
        for a in range(size):
            for b in range(a + 1):
                total[columns[a], np.uint64(columns[b])] += square[a, b]


@dataclass(frozen=True)
class NestedSpread(FullSpread):
    """The V_M by group, and the V_S by pattern, whose columns are links."""

    absent: DenseSpread
    strays: DenseSpread
    slopes: Floats
    group: Ints  # of each pattern
    links: Links

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from symmetric D_g to the sum of D_g B'V_g."""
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
        """Return the weighted sum of the V_g."""
        (blocks, *packing), links = self.strays.packed, self.links
        total = np.zeros((self.absent.size,) * 2)
        add_blocks(total, np.bincount(self.group, weight), *self.absent.packed)
        add_blocks(total, weight, blocks, links.columns[packing[0]], *packing[1:])
        weighted = _weigh_slopes(blocks, Packing(*packing), weight, self.group, links, self.slopes)
        _add_carried(total, weighted, links, self.slopes)
        mirror(total)
        return total


class Nesting:
    """Groups patterns by their absent blocks, where that saves work. No result depends on it."""

    def __init__(self, pattern: Ints, observed: Mask) -> None:
        self.pattern, missing = pattern, ~observed
        self.packing, self.links = Packing.of(missing), None
        if (np.diff(self.packing.starts) ** 3.0).sum() < _LEAST_WORK:
            return
        absent, self.group = _absent_blocks(missing)
        if len(absent) > _MOST_GROUPS * len(missing) or not absent.any():
            return
        self.absent, self.packing = Packing.of(absent), Packing.of(missing & ~absent[self.group])
        cell_group = np.repeat(self.group, np.diff(self.packing.starts))
        linked = np.zeros_like(absent)
        linked[cell_group, self.packing.missing] = True
        columns, starts, _ = Packing.of(linked)
        offsets = np.r_[0, np.cumsum(np.diff(starts) * np.diff(self.absent.starts))]
        self.links = Links(columns, starts, offsets, *self.absent[:2])
        place = np.cumsum(linked).reshape(linked.shape) - 1
        self.strays = self.packing._replace(missing=place[cell_group, self.packing.missing])

    def condition(self, precision: Floats, values: Floats) -> DenseSpread | NestedSpread:
        """Write conditional means over the zeros of centred rows; return what stays unknown."""
        if (links := self.links) is None:
            return condition(precision, values, self.pattern, self.packing)
        absent, couplings = DenseSpread.of(precision, self.absent), np.empty(links.offsets[-1])
        slopes = _regress(precision, absent.packed[0], self.absent.offsets, links, couplings)
        blocks, nest = np.empty(self.packing.offsets[-1]), (self.strays, self.group, links, slopes)
        gather(precision, blocks, *self.packing)
        _marginalise(blocks, *nest, couplings)
        invert_blocks(blocks, *self.packing[1:])

        pull = values @ precision
        _carry_rows(pull, self.pattern, *nest, True)
        fill(values, pull, self.pattern, blocks, *self.packing)
        fill(values, pull, self.group[self.pattern], *absent.packed)
        _carry_rows(values, self.pattern, *nest, False)
        strays = DenseSpread((blocks, *self.strays), links.columns.size)
        return NestedSpread(absent, strays, slopes, self.group, links)


def _absent_blocks(missing: Mask) -> tuple[Mask, Ints]:
    """Return the groups' absent columns, and each pattern's group."""
    # A block is a run of columns that are mostly missing together.
    left, right = missing[:, :-1], missing[:, 1:]
    starts = np.r_[True, 2 * (left & right).sum(axis=0) <= (left | right).sum(axis=0)]
    block = np.cumsum(starts) - 1
    lacks = np.logical_and.reduceat(missing, np.flatnonzero(starts), axis=1)
    kinds, group = unique_rows(lacks & (np.bincount(block) > 1))
    return kinds[:, block], group
