"""What a working set needs: which predictors should join it, and its growing Gram matrix."""

import numpy as np

from multidiscom._typing import Floats, Ints

_LEAD = 0.93  # predictors this near their threshold are admitted early, to save a round
_FIRST_ROOM, _SPARE_ROWS = 504, 200  # of a growing Gram matrix, which every fold holds


def joiners(
    pull: Floats, factor: Floats, level: float, unit: Floats, tol: float, inside: Ints, room: int
) -> Ints:
    """If any predictor outside the set violates `tol`, return the worst and the next, rising.

    `pull` is half the gradient, and `unit` its scale in each response.
    """
    slope, threshold, unit = 2 * np.abs(pull), level * factor, unit[:, None]
    slope[:, inside] = 0.0
    if (slope - threshold <= tol * unit).all():
        return inside[:0]
    excess = ((slope - _LEAD * threshold) / unit).max(axis=0)
    near = np.flatnonzero(excess > 0)
    return np.sort(near[np.argsort(-excess[near], kind="stable")[:room]])


def grown(gram: Floats, block: Floats) -> Floats:
    """Add the rows in `block`, and the same columns, to the leading block of a Gram matrix."""
    new, size = block.shape
    if new == size:
        return block
    if size > len(gram):
        # Memory is slow only when it is first written, so room costs less than moving again.
        old, gram = gram, np.empty((max(size + _SPARE_ROWS, _FIRST_ROOM),) * 2)
        gram[: size - new, : size - new] = old[: size - new, : size - new]
    gram[size - new : size, :size] = block
    gram[: size - new, size - new : size] = block[:, : size - new].T
    return gram
