"""Newton's method on the support of a lasso, for the collinear problems that sweeps crawl through.

With the signs held, the objective is quadratic. The step follows its minimiser, and pins at zero
each coefficient that would change sign on the way.
"""

import numpy as np

from multidiscom._jit import kernel, subroutine
from multidiscom._typing import Floats

_DAMPING = 1e-8  # of the diagonal, so that a singular support still has a step
_MAX_PINNED = 200


@subroutine
def _solve(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with (L L')⁻¹ times it, where L is the lower triangle of `factor`."""
    for a in range(vector.size):
        left = vector[a]
        for b in range(a):
            left -= factor[a, b] * vector[b]
        vector[a] = left / factor[a, a]
    for a in range(vector.size - 1, -1, -1):
        value = vector[a] = vector[a] / factor[a, a]
        for b in range(a):
            vector[b] -= value * factor[a, b]


@subroutine
def _follow(factor: Floats, values: Floats, step: Floats) -> None:
    """Move `values` by `step`, bending it so that those which reach zero stay there."""
    size = values.size
    pins = np.empty((min(size, _MAX_PINNED), size))  # the inverse, less their outer products
    for pinned in range(len(pins)):
        share, first = 1.0, -1
        for a in range(size):
            if values[a] * step[a] < 0.0 and abs(values[a]) < share * abs(step[a]):
                share, first = -values[a] / step[a], a
        column = pins[pinned]
        for a in range(size):
            values[a] += share * step[a] if values[a] != 0.0 else 0.0
            step[a] *= 1.0 - share
            column[a] = a == first
        if first < 0:
            return
        values[first] = 0.0
        _solve(factor, column)
        for earlier in range(pinned):
            weight = pins[earlier, first]
            for a in range(size):
                column[a] -= weight * pins[earlier, a]
        ratio, scale = step[first] / column[first], 1.0 / np.sqrt(column[first])
        for a in range(size):
            step[a] -= ratio * column[a]
            column[a] *= scale


@kernel
def newton_step(
    gram: Floats, beta: Floats, slope: Floats, threshold: Floats, ridge: Floats
) -> None:
    """Update `beta` and `slope` in place, if the step lowers the objective of `lasso`."""
    support = np.nonzero(beta)[0]
    size = support.size
    factor, values, step = np.empty((size, size)), np.empty(size), np.empty(size)
    for a, j in enumerate(support):
        values[a] = beta[j]
        step[a] = slope[j] - ridge[j] * beta[j] - np.copysign(threshold[j], beta[j])
        for b in range(a + 1):
            left = gram[j, support[b]]
            for c in range(b):
                left -= factor[a, c] * factor[b, c]
            if b < a:
                factor[a, b] = left / factor[b, b]
            else:
                factor[a, a] = np.sqrt(left + ridge[j] + _DAMPING * gram[j, j])
    _solve(factor, step)
    _follow(factor, values, step)

    shift, change = np.zeros(beta.size), 0.0
    for a, j in enumerate(support):
        move = values[a] - beta[j]
        for i in range(beta.size):
            shift[i] += move * gram[j, i]
    for a, j in enumerate(support):
        old, new = beta[j], values[a]
        change += (new - old) * (shift[j] - 2.0 * slope[j] + ridge[j] * (new + old))
        change += 2.0 * threshold[j] * (abs(new) - abs(old))
    if change < 0.0:  # NaN if the support's Gram matrix is indefinite
        for a in range(size):
            beta[support[a]] = values[a]
        for i in range(beta.size):
            slope[i] -= shift[i]
