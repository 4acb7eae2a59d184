"""Inverses and log-determinants of definite matrices."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from multidiscom._jit import kernel, subroutine
from multidiscom._typing import Floats

LAPACK_SIZE = 600  # a smaller matrix is inverted sooner by a kernel
_BLOCKED_SIZE = 12
_LANES, _FEWEST_LANES, _MOST_IN_LANES = 64, 8, 40  # matrices at a time, and their size


@subroutine
def sweep(matrix: Floats, pivot: int) -> float:
    """Sweep a symmetric matrix on one entry, in place, and return the log of that entry."""
    entry = matrix[pivot, pivot]
    for k in range(len(matrix)):
        if k != pivot:
            slope = matrix[k, pivot] / entry
            for j in range(len(matrix)):
                matrix[k, j] -= slope * matrix[pivot, j]
            matrix[k, pivot] = slope
    for j in range(len(matrix)):
        matrix[pivot, j] = matrix[j, pivot]
    matrix[pivot, pivot] = -1.0 / entry
    return np.log(entry)


class Precision(NamedTuple):
    """A definite matrix with its inverse."""

    matrix: Floats
    covariance: Floats
    log_det: float


def invert(matrix: Floats) -> Precision | None:
    """Pair a precision matrix with its inverse, or return None if it is not definite."""
    if len(matrix) < LAPACK_SIZE:
        inverse = matrix.copy()
        log_det = invert_lower(inverse)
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


@subroutine
def _invert_small(matrix: Floats) -> float:
    log_det = 0.0
    for k in range(len(matrix)):
        log_det += sweep(matrix, k)
    for k in range(len(matrix)):
        for j in range(k + 1):
            matrix[k, j] = matrix[j, k] = -matrix[k, j]
    return log_det


@kernel
def invert_lower(matrix: Floats) -> float:
    """Invert in place, from the lower triangle. The log-determinant is finite if it is definite.

    This is the sweep operator, four pivots at a time, on a copy padded with an identity.
    """
    n = len(matrix)
    if n < _BLOCKED_SIZE:
        mirror(matrix)
        return _invert_small(matrix)
    size = (n + 3) // 4 * 4
    lower, pivot = np.zeros((size, size)), np.empty((4, 4))
    old, new = np.empty((4, size)), np.empty((4, size))
    for i in range(size):
        lower[i, i] = 1.0
        for j in range(i + 1 if i < n else 0):
            lower[i, j] = matrix[i, j]
    log_det = 0.0
    for k in range(0, size, 4):
        below = range(np.uint64(k + 4), np.uint64(size))
        for t in range(4):
            for j in range(k):
                old[t, j] = lower[k + t, j]
            for s in range(4):
                old[t, k + s], pivot[t, s] = 0.0, lower[k + max(s, t), k + min(s, t)]
        for j in below:
            for t in range(4):
                old[t, j] = lower[j, np.uint64(k + t)]
        log_det += _invert_small(pivot)
        for t in range(4):
            a, b, c, d = pivot[t, 0], pivot[t, 1], pivot[t, 2], pivot[t, 3]
            for j in range(size):
                new[t, j] = a * old[0, j] + b * old[1, j] + c * old[2, j] + d * old[3, j]
        for i in range(0, size, 2):
            a, b, c, d = old[0, i], old[1, i], old[2, i], old[3, i]
            e, f, g, h = old[0, i + 1], old[1, i + 1], old[2, i + 1], old[3, i + 1]
            for j in range(min((i // 8 + 1) * 8, size)):  # whole vectors, past the diagonal
                w, x, y, z = new[0, j], new[1, j], new[2, j], new[3, j]
                lower[i, j] -= a * w + b * x + c * y + d * z
                lower[i + 1, j] -= e * w + f * x + g * y + h * z
        for t in range(4):
            for j in range(k):
                lower[k + t, j] = new[t, j]
            for s in range(4):
                lower[k + t, k + s] = -pivot[t, s]
        for j in below:
            for t in range(4):
                lower[j, np.uint64(k + t)] = new[t, j]
    for i in range(n):
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = -lower[i, j]
    return log_det


def invert_each(stack: Floats, added: Floats) -> Floats:
    """Overwrite each matrix with the inverse of it plus `added`. Return the log-determinants."""
    count, size, _ = stack.shape
    if size < _BLOCKED_SIZE or (count >= _FEWEST_LANES and size <= _MOST_IN_LANES):
        return _invert_abreast(stack, added)
    stack += added
    return np.array([invert_lower(matrix) for matrix in stack])


@kernel
def _invert_abreast(stack: Floats, added: Floats) -> Floats:
    """Sweep many small matrices in step: loops over them vectorise, as those within one cannot."""
    count, size, _ = stack.shape
    lower = np.empty((size * (size + 1) // 2, min(count, _LANES)))
    old, new = np.empty((size, lower.shape[1])), np.empty((size, lower.shape[1]))
    log_dets, product = np.zeros(count), np.empty(lower.shape[1])
    for first in range(0, count, _LANES):
        lanes = min(_LANES, count - first)
        for g in range(lanes):
            product[g], place = 1.0, np.uint64(0)
            for i in range(size):
                for j in range(i + 1):
                    lower[place, g] = stack[first + g, i, j] + added[i, j]
                    place += np.uint64(1)
        for k in range(size):
            corner = k * (k + 3) // 2
            for g in range(lanes):
                product[g] *= lower[corner, g]
                if k == size - 1 or not 1e-100 < product[g] < 1e100:
                    log_dets[first + g] += np.log(product[g])
                    product[g] = 1.0
                new[k, g] = -1.0 / lower[corner, g]
            for j in range(size):
                entry = max(j, k) * (max(j, k) + 1) // 2 + min(j, k)
                for g in range(lanes if j != k else 0):
                    old[j, g] = lower[entry, g]
                    new[j, g] = -old[j, g] * new[k, g]
            for i in range(size):
                for j in range(i + 1):
                    entry = i * (i + 1) // 2 + j
                    if i == k or j == k:
                        for g in range(lanes):
                            lower[entry, g] = new[i + j - k, g]
                    else:
                        for g in range(lanes):
                            lower[entry, g] -= old[i, g] * new[j, g]
        for g in range(lanes):
            place = np.uint64(0)
            for i in range(size):
                for j in range(i + 1):
                    stack[first + g, i, j] = stack[first + g, j, i] = -lower[place, g]
                    place += np.uint64(1)
    return log_dets
