"""What a working set needs: which predictors should join it, and its growing Gram matrix."""

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints

_LEAD = 0.93  # predictors this near their threshold are admitted early, to save a round
_FIRST_ROOM, _SPARE_ROWS = 504, 200  # of a growing Gram matrix, which every fold holds


def joiners(
    pull: Floats, factor: Floats, level: float, unit: Floats, tol: float, inside: Ints, room: int
) -> Ints:
    """If any predictor outside the set violates `tol`, return the worst and the next, rising.

    `pull` is half the gradient, and `unit` its scale in each response.
    """
    excess = np.zeros(pull.shape[1])
    if not _write_excess(pull, factor, level, unit, tol, inside, excess):
        return inside[:0]
    near = (excess > 0).nonzero()[0]
    if near.size <= room:
        return near
    return np.sort(near[np.argsort(-excess[near], kind="stable")[:room]])


@kernel
def _write_excess(
    pull: Floats, factor: Floats, level: float, unit: Floats, tol: float, inside: Ints, out: Floats
) -> bool:
    outside, violations = np.ones(out.size), 0
    for j in inside:
        outside[j] = 0.0
    for k in range(unit.size):
        scale = 1.0 / unit[k]
        for j in range(out.size):
            slope, threshold = 2.0 * outside[j] * abs(pull[k, j]), level * factor[k, j]
            violations += not (slope - threshold) * scale <= tol
            excess = (slope - _LEAD * threshold) * scale
            out[j] = excess if excess > out[j] else out[j]
    return violations > 0


def grown(gram: Floats, block: Floats) -> Floats:
    """Add the rows in `block`, and the same columns, to the leading block of a Gram matrix."""
    new, size = block.shape
    if new == size:
        return block
    if size > len(gram):
        # Memory is slow only when it is first written, so room costs less than moving again.
        old, gram = gram, np.empty((max(size + _SPARE_ROWS, _FIRST_ROOM),) * 2)
        gram[: size - new, : size - new] = old[: size - new, : size - new]
    _append(gram, block)
    return gram


@kernel
def _append(gram: Floats, block: Floats) -> None:
    new, size = block.shape
    for a in range(new):
        for j in range(size):
            gram[size - new + a, j] = block[a, j]
    for j in range(size - new):
        for a in range(new):
            gram[j, np.uint64(size - new + a)] = block[a, j]


@kernel
def keep(gram: Floats, kept: Ints) -> None:
    """Move some rows and columns, given in rising order, to the leading block."""
    row = np.empty(kept.size)
    for a in range(kept.size):
        for b in range(kept.size):
            row[b] = gram[kept[a], np.uint64(kept[b])]
        for b in range(kept.size):
            gram[a, b] = row[b]
