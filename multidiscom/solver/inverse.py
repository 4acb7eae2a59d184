"""Inverses and log-determinants of definite matrices."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from multidiscom._jit import kernel
from multidiscom._typing import Floats

PADDING = 16
_LAPACK_SIZE = 48  # for a smaller matrix, a call to LAPACK costs more than the arithmetic


class Precision(NamedTuple):
    """A definite matrix with its inverse."""

    matrix: Floats
    covariance: Floats
    log_det: float


def invert(matrix: Floats) -> Precision | None:
    """Pair a precision matrix with its inverse, or return None if it is not definite."""
    if len(matrix) < _LAPACK_SIZE:
        inverse = matrix.copy()
        log_det = invert_in_place(inverse)
    else:
        factor, failed = lapack.dpotrf(matrix.T)
        if failed:
            return None
        inverse = lapack.dpotri(factor)[0].T
        mirror(inverse)
        log_det = 2 * np.log(factor.diagonal()).sum()
    return Precision(matrix, inverse, log_det) if abs(log_det) < np.inf else None


@kernel
def mirror(lower: Floats) -> None:
    """Copy the lower triangle to the upper."""
    for k in range(lower.shape[0]):
        for j in range(k):
            lower[j, k] = lower[k, j]


@kernel
def invert_in_place(matrix: Floats) -> float:
    """Invert a small matrix, and return its log-determinant: not finite unless it is definite."""
    size = matrix.shape[0]
    log_det, product = 0.0, 1.0
    for k in range(size):
        product *= matrix[k, k]
        if not 1e-100 < product < 1e100:  # a logarithm costs more than a small step
            log_det, product = log_det + np.log(product), 1.0
        scale, matrix[k, k] = 1.0 / matrix[k, k], 1.0
        for j in range(size):
            matrix[k, j] *= scale
        for i in range(size):
            if i != k:
                ratio, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= ratio * matrix[k, j]
    mirror(matrix)
    return log_det + np.log(product)


@kernel
def negative_inverse(matrix: Floats, size: int, work: Floats) -> None:
    """Overwrite the lower triangle of a definite matrix with that of minus its inverse.

    This is the sweep operator, four pivots at a time. So that loops need no remainder, the matrix
    is padded with an identity to a multiple of `PADDING`. `work` has twelve rows.
    """
    width = (size + PADDING - 1) // PADDING * PADDING
    for k in range(0, size, 4):
        for t in range(4):
            for j in range(width):
                work[t, j] = matrix[k + t, j] if j <= k + t else matrix[j, k + t]
        for t in range(4):
            scale = 1.0 / work[t, k + t]
            for j in range(width):
                work[4 + t, j] = work[t, j]
            for j in range(width):
                work[t, j] *= scale
            for j in range(width):
                work[8 + t, j] = work[t, j]
            for s in range(4):
                if s != t:
                    ratio = work[s, k + t]
                    for j in range(width):
                        work[s, j] -= ratio * work[t, j]
                    work[s, k + t] = ratio * scale
            work[t, k + t] = -scale
        for i in range(size):
            a, b, c, d = work[4, i], work[5, i], work[6, i], work[7, i]
            for j in range((i // PADDING + 1) * PADDING):
                matrix[i, j] -= a * work[8, j] + b * work[9, j] + c * work[10, j] + d * work[11, j]
        for t in range(4):
            for j in range(size):
                matrix[k + t, j] = matrix[j, k + t] = work[t, j]
