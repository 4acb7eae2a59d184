"""Conditioning under a full covariance: an inverse for each pattern, packed end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.moments.conditional import Summed
from multidiscom.solver.inverse import invert, invert_lower, mirror
from multidiscom.solver.products import FIRST, add_inner, add_product


class Packing(NamedTuple):
    """Each pattern's missing columns end to end, where they start, and where its block starts."""

    missing: Ints
    starts: Ints
    offsets: Ints

    @classmethod
    def of(cls, missing: Mask) -> "Packing":
        """Lay out the true cells of a mask that has a row per pattern."""
        cells, width = missing.ravel().nonzero()[0], missing.shape[1]
        starts = cells.searchsorted(np.arange(0, missing.size + 1, width))
        offsets = np.zeros(starts.size, np.intp)
        ((starts[1:] - starts[:-1]) ** 2).cumsum(out=offsets[1:])
        return cls(cells % width, starts, offsets)


@kernel
def gather(precision: Floats, blocks: Floats, missing: Ints, starts: Ints, offsets: Ints) -> None:
    """Write the lower triangle of each pattern's block of the precision."""
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for a in range(size):
            j, row = np.uint64(missing[first + a]), offsets[g] + a * size
            for b in range(a + 1):
                column = np.uint64(missing[np.uint64(first + b)])
                blocks[np.uint64(row + b)] = precision[j, column]


@kernel
def invert_blocks(blocks: Floats, starts: Ints, offsets: Ints) -> None:
    """Overwrite each block with its inverse, given its lower triangle."""
    for g in range(starts.size - 1):
        size = starts[g + 1] - starts[g]
        if size == 1:
            blocks[offsets[g]] = 1.0 / blocks[offsets[g]]
        elif size:
            invert_lower(blocks[offsets[g] : offsets[g + 1]].reshape(size, size))


@kernel
def fill(
    values: Floats,
    pull: Floats,
    pattern: Ints,
    blocks: Floats,
    missing: Ints,
    starts: Ints,
    offsets: Ints,
) -> None:
    """Write each row's conditional means. `pull` is the rows times the precision."""
    packed = np.empty(values.shape[1])
    for i in range(pattern.size):
        g = pattern[i]
        first, size = starts[g], starts[g + 1] - starts[g]
        for a in range(size):
            packed[a] = pull[i, missing[first + a]]
        for a in range(size):
            row, total = offsets[g] + a * size, 0.0
            for b in range(size):
                total += blocks[np.uint64(row + b)] * packed[b]
            values[i, missing[first + a]] = -total


@kernel
def _through(
    blocks: Floats, missing: Ints, starts: Ints, offsets: Ints, coef: Floats, products: Floats
) -> Floats:
    """Return every B'V_g B, and write every B'V_g over the zeros of `products`."""
    q, p = coef.shape
    forms, room = np.zeros((starts.size - 1, q, q)), np.empty(q * min(p, missing.size))
    for g in range(starts.size - 1):
        first, size, total = starts[g], starts[g + 1] - starts[g], 0.0
        hidden = room[: q * size].reshape(q, size)
        for k in range(q):
            for a in range(size):
                hidden[k, a] = coef[k, np.uint64(missing[np.uint64(first + a)])]
                total += abs(hidden[k, a])
        if total != 0.0:
            own = products[q * first : q * (first + size)].reshape(q, size)
            block = blocks[offsets[g] : offsets[g + 1]].reshape(size, size)
            add_product(hidden, block, own, FIRST, size)
            add_inner(hidden, own, forms[g], FIRST, size)
    return forms


@kernel
def _combine(missing: Ints, starts: Ints, products: Floats, p: int, matrices: Floats) -> Floats:
    """Return the sum of D_g B'V_g."""
    q = matrices.shape[1]
    total, room = np.zeros((q, p)), np.empty(q * min(p, missing.size))
    for g in range(starts.size - 1):
        first, size, length = starts[g], starts[g + 1] - starts[g], 0.0
        own = products[q * first : q * (first + size)]
        for a in range(own.size):
            length, room[a] = length + abs(own[a]), 0.0
        if length != 0.0:
            out = room[: own.size].reshape(q, size)
            add_product(matrices[g], own.reshape(q, size), out, FIRST, size)
            for k in range(q):
                for a in range(size):
                    total[k, np.uint64(missing[np.uint64(first + a)])] += out[k, a]
    return total


@kernel
def add_blocks(
    total: Floats, weight: Floats, blocks: Floats, missing: Ints, starts: Ints, offsets: Ints
) -> None:
    """Add the weighted blocks to the lower triangle of `total`."""
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for a in range(size):
            j, row = np.uint64(missing[first + a]), offsets[g] + a * size
            for b in range(a + 1):
                entry = weight[g] * blocks[np.uint64(row + b)]
                total[j, np.uint64(missing[np.uint64(first + b)])] += entry


class FullSpread:
    """What follows from the whole sum of the V_g, when the covariance is a full one."""

    def whole(self, weight: Floats) -> Floats:
        """Return the weighted sum of the V_g."""
        raise NotImplementedError

    def summed(self, weight: Floats) -> Summed:
        whole = self.whole(weight)
        return Summed(whole.diagonal().copy(), whole)

    def on(self, index: Ints) -> Self:
        """Return itself: such problems are narrow, so `index` is every predictor, in order."""
        return self


@dataclass(frozen=True)
class DenseSpread(FullSpread):
    """The V_g, each a square block over its pattern's missing columns, packed end to end."""

    packed: tuple[Floats, Ints, Ints, Ints]
    size: int

    @classmethod
    def of(cls, precision: Floats, packing: Packing) -> "DenseSpread":
        """Invert each pattern's block of a precision."""
        blocks = np.empty(packing.offsets[-1])
        gather(precision, blocks, *packing)
        invert_blocks(blocks, *packing[1:])
        return cls((blocks, *packing), len(precision))

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        blocks, missing, starts, offsets = self.packed
        products = np.zeros(missing.size * len(coef))
        forms = _through(blocks, missing, starts, offsets, np.ascontiguousarray(coef), products)
        return forms, partial(_combine, missing, starts, products, self.size)

    def whole(self, weight: Floats) -> Floats:
        total = np.zeros((self.size, self.size))
        add_blocks(total, weight, *self.packed)
        mirror(total)
        return total


def condition(precision: Floats, values: Floats, pattern: Ints, packing: Packing) -> DenseSpread:
    """Write conditional means over the zeros of centred rows; return what stays unknown."""
    spread = DenseSpread.of(precision, packing)
    fill(values, values @ precision, pattern, *spread.packed)
    return spread


def definite_inverse(matrix: Floats) -> Floats:
    """Invert a covariance or a precision of the predictors, given its lower triangle."""
    inverse = invert(matrix)
    if inverse is None:
        raise np.linalg.LinAlgError("The predictors' covariance is not positive definite.")
    return inverse.covariance
