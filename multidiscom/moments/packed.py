"""Conditioning under a full covariance: an inverse for each pattern, packed end to end."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.solver.inverse import PADDING, invert, mirror, negative_inverse

_LARGE_BLOCK = 256  # smaller ones can number thousands, and are inverted in one kernel
_BLAS_WORK = 1500  # multiply-adds, from which a call to BLAS pays


@kernel
def _condition(
    precision: Floats,
    values: Floats,
    pull: Floats,
    pattern: Ints,
    blocks: Floats,
    missing: Ints,
    starts: Ints,
    offsets: Ints,
) -> None:
    """Write each small V_g, the inverse of a block of the precision, and fill the rows."""
    room, work = np.empty(_LARGE_BLOCK**2), np.empty((12, _LARGE_BLOCK + 8))
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        if size == 1:
            blocks[offsets[g]] = 1.0 / precision[missing[first], missing[first]]
        elif 0 < size < _LARGE_BLOCK:
            width = (size + PADDING - 1) // PADDING * PADDING
            block, columns = room[: width * width].reshape(width, width), missing[first:]
            for a in range(width):
                for b in range(width):
                    block[a, b] = a == b
            for a in range(size):
                for b in range(a + 1):
                    block[a, b] = precision[np.uint64(columns[a]), np.uint64(columns[b])]
            negative_inverse(block, size, work)
            own = blocks[offsets[g] : offsets[g + 1]].reshape(size, size)
            for a in range(size):
                for b in range(a + 1):
                    own[a, b] = own[b, a] = -block[a, b]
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
    """Write every V_g B over the zeros of `products`, and return every B'V_g B.

    `coef` has a row per predictor, and `products` one per missing cell.
    """
    p, q = coef.shape
    forms, used = np.zeros((starts.size - 1, q, q)), np.zeros(p, np.int64)
    for column in range(p):
        for k in range(q):
            used[column] += coef[column, k] != 0.0
    for g in range(starts.size - 1):
        first, size, count = starts[g], starts[g + 1] - starts[g], 0
        for a in range(size):
            count += used[missing[first + a]]
        if 2 * count * (size + q) > _BLAS_WORK + size * size * q // 8:
            hidden, across = np.empty((size, q)), np.empty((q, size))
            for a in range(size):
                for k in range(q):
                    hidden[a, k] = across[k, a] = coef[missing[first + a], k]
            own = products[first : first + size]
            np.dot(blocks[offsets[g] : offsets[g + 1]].reshape(size, size), hidden, own)
            np.dot(across, own, forms[g])
        elif count:
            for a in range(size):
                j, row = np.uint64(missing[first + a]), offsets[g] + a * size
                for k in range(q if used[j] else 0):
                    if coef[j, k] != 0.0:
                        for b in range(size):
                            entry = coef[j, k] * blocks[np.uint64(row + b)]
                            products[np.uint64(first + b), k] += entry
            for a in range(size):
                j, cell = np.uint64(missing[first + a]), np.uint64(first + a)
                for k in range(q if used[j] else 0):
                    value = coef[j, k]
                    if value != 0.0:
                        for other in range(q):
                            forms[g, k, other] += value * products[cell, other]
    return forms


@kernel
def _combine(missing: Ints, starts: Ints, products: Floats, p: int, matrices: Floats) -> Floats:
    """Return the sum of V_g B D_g, for symmetric D_g."""
    q = products.shape[1]
    total = np.zeros((p, q))
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        if size * q * q > _BLAS_WORK:
            own = np.empty((size, q))
            np.dot(products[first : first + size], matrices[g], own)
            for a in range(size):
                j = np.uint64(missing[first + a])
                for k in range(q):
                    total[j, k] += own[a, k]
            continue
        for a in range(size):
            j, cell = np.uint64(missing[first + a]), np.uint64(first + a)
            for other in range(q):
                value = products[cell, other]
                if value != 0.0:
                    for k in range(q):
                        total[j, k] += value * matrices[g, other, k]
    return total


@kernel
def _total(
    blocks: Floats, missing: Ints, starts: Ints, offsets: Ints, weight: Floats, p: int
) -> Floats:
    total = np.zeros((p, p))
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for a in range(size):
            j, row = np.uint64(missing[first + a]), offsets[g] + a * size
            for b in range(a + 1):
                entry = weight[g] * blocks[np.uint64(row + b)]
                total[j, np.uint64(missing[np.uint64(first + b)])] += entry
    mirror(total)
    return total


@dataclass(frozen=True)
class DenseSpread:
    """The V_g, each a square block over its pattern's missing columns, packed end to end."""

    packed: tuple[Floats, Ints, Ints, Ints]
    size: int

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from matrices D_g to the sum of D_g B'V_g."""
        _, missing, starts, _ = self.packed
        products = np.zeros((missing.size, len(coef)))
        forms = _through(*self.packed, coef.T.copy(), products)

        def combine(matrices: Floats) -> Floats:
            return _combine(missing, starts, products, self.size, np.ascontiguousarray(matrices)).T

        return forms, combine

    def whole(self, weight: Floats) -> Floats:
        """Return the weighted sum of the V_g."""
        return _total(*self.packed, weight, self.size)

    def total(self, weight: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the weighted sum of the V_g."""
        return self.whole(weight)[np.ix_(rows, columns)]

    def diagonal(self, weight: Floats) -> Floats:
        """Return the diagonal of the weighted sum of the V_g."""
        return self.whole(weight).diagonal()

    def on(self, index: Ints) -> "DenseSpread":
        """Return itself: problems with a full covariance are narrow, and keep every predictor."""
        return self


def condition(precision: Floats, values: Floats, pattern: Ints, observed: Mask) -> DenseSpread:
    """Write conditional means over the zeros of centred rows; return what stays unknown."""
    counts = (~observed).sum(axis=1)
    layout = (
        np.flatnonzero(~observed) % observed.shape[1],
        np.concatenate(([0], np.cumsum(counts))),
        np.concatenate(([0], np.cumsum(counts**2))),
    )
    offsets = layout[2]
    blocks = np.empty(offsets[-1])
    for g in np.flatnonzero(counts >= _LARGE_BLOCK):
        block = precision.compress(~observed[g], 0).compress(~observed[g], 1)
        blocks[offsets[g] : offsets[g + 1]] = definite_inverse(block).ravel()
    if counts.any():
        _condition(precision, values, values @ precision, pattern, blocks, *layout)
    return DenseSpread((blocks, *layout), len(precision))


def definite_inverse(matrix: Floats) -> Floats:
    """Invert a covariance or a precision of the predictors."""
    inverse = invert(matrix)
    if inverse is None:
        raise np.linalg.LinAlgError("The predictors' covariance is not positive definite.")
    return inverse.covariance
