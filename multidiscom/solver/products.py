"""Products of matrices that have few rows, such as the coefficients or the errors.

BLAS would spend longer packing the other matrix than multiplying by it, and skips no zeros. Both
kernels take four rows of `right` and two of `left` at a time, over the columns `start` to `end`.
"""

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats

FIRST = np.int64(0)  # given a plain 0 by another kernel, numba would compile these once more
_MANY_ROWS = 64


@kernel
def add_product(left: Floats, right: Floats, out: Floats, start: int, end: int) -> None:
    """Add `left` times some columns of `right` to those columns of `out`."""
    q, p = left.shape
    columns = range(np.uint64(start), np.uint64(end))  # unsigned, so that the loops vectorise
    for j in range(0, p, 4):
        # Past the last row, that row is repeated with no weight.
        j1, j2, j3 = min(j + 1, p - 1), min(j + 2, p - 1), min(j + 3, p - 1)
        w1, w2, w3 = j1 > j, j2 > j1, j3 > j2
        for k in range(0, q, 2):
            a, b, c, d = left[k, j], left[k, j1] * w1, left[k, j2] * w2, left[k, j3] * w3
            size = abs(a) + abs(b) + abs(c) + abs(d)
            if k + 1 < q:
                m = k + 1
                e, f, g, h = left[m, j], left[m, j1] * w1, left[m, j2] * w2, left[m, j3] * w3
                if size + abs(e) + abs(f) + abs(g) + abs(h) != 0.0:
                    for i in columns:
                        s, t, u, v = right[j, i], right[j1, i], right[j2, i], right[j3, i]
                        out[k, i] += a * s + b * t + c * u + d * v
                        out[m, i] += e * s + f * t + g * u + h * v
            elif size != 0.0:
                for i in columns:
                    s, t, u, v = right[j, i], right[j1, i], right[j2, i], right[j3, i]
                    out[k, i] += a * s + b * t + c * u + d * v


@kernel
def add_inner(left: Floats, right: Floats, out: Floats, start: int, end: int) -> None:
    """Add to `out` the inner products of the rows of `left` and `right`, over some columns."""
    q, p = out.shape
    columns = range(np.uint64(start), np.uint64(end))
    for j in range(0, p, 4):
        j1, j2, j3 = min(j + 1, p - 1), min(j + 2, p - 1), min(j + 3, p - 1)
        w1, w2, w3 = j1 > j, j2 > j1, j3 > j2
        for k in range(0, q, 2):
            m = min(k + 1, q - 1)
            a = b = c = d = e = f = g = h = 0.0
            for i in columns:
                s, t, u, v = right[j, i], right[j1, i], right[j2, i], right[j3, i]
                x, y = left[k, i], left[m, i]
                a, b, c, d = a + x * s, b + x * t, c + x * u, d + x * v
                e, f, g, h = e + y * s, f + y * t, g + y * u, h + y * v
            out[k, j] += a
            out[k, j1] += b * w1
            out[k, j2] += c * w2
            out[k, j3] += d * w3
            if m > k:
                out[m, j] += e
                out[m, j1] += f * w1
                out[m, j2] += g * w2
                out[m, j3] += h * w3


def product(left: Floats, right: Floats) -> Floats:
    """Return `left @ right`."""
    out = np.zeros((len(left), right.shape[1]))
    add_product(left, right, out, 0, right.shape[1])
    return out


def inner(left: Floats, right: Floats) -> Floats:
    """Return `left @ right.T`."""
    if len(left) >= _MANY_ROWS:
        return left @ right.T
    out = np.zeros((len(left), len(right)))
    add_inner(left, right, out, 0, right.shape[1])
    return out
