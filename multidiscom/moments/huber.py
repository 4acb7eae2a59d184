"""Robust moments: each mean product is Huber's M-estimate, as in DISCOM."""

import numpy as np

from multidiscom._guards import BATCH_CELLS, NEGLIGIBLE
from multidiscom._jit import kernel
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.moments.pairwise import Columns, Pairwise
from multidiscom.moments.sample import Standardized

_NORMAL_MAD = 0.6745


@kernel
def _huber_means(
    left: Floats,
    left_weight: Floats,
    right: Floats,
    right_seen: Floats,
    left_spread: Floats,
    right_spread: Floats,
) -> Floats:
    """Solve sum(weight * clip(product - mean, ±limit)) = 0 for every pair of rows."""
    n = left.shape[1]
    means = np.zeros((left.shape[0], right.shape[0]))
    product, weight = np.empty(n), np.empty(n)
    for a in range(left.shape[0]):
        for b in range(right.shape[0]):
            count = total = 0.0
            for i in range(n):
                product[i] = left[a, i] * right[b, i]
                weight[i] = left_weight[a, i] * right_seen[b, i]
                count += weight[i]
                total += weight[i] * product[i]
            if count == 0.0:
                continue
            mean, limit = total / count, left_spread[a] * right_spread[b] * np.sqrt(count)
            low, high = product.min(), product.max()
            for _ in range(200):
                score = inside = 0.0
                for i in range(n):
                    gap = product[i] - mean
                    clipped = limit if gap > limit else (-limit if gap < -limit else gap)
                    score += weight[i] * clipped
                    inside += weight[i] if clipped == gap else 0.0
                if abs(score) <= 1e-13 * count:
                    break
                if score > 0.0:
                    low = mean
                else:
                    high = mean
                # Newton's step on a piecewise linear score, kept inside the bracket.
                mean = mean + score / inside if inside > 0.0 else high
                if not low < mean < high:
                    mean = 0.5 * (low + high)
            means[a, b] = mean
    return means


class Huber(Pairwise):
    """Products beyond s_j s_k sqrt(n_jk / log d) of their mean count as that far, and no more.

    s is the median absolute deviation. Columns where it is zero, such as indicators, have no
    outliers to resist, and their products are left whole.
    """

    def __init__(self, data: Standardized, modality: Ints) -> None:
        if data.compressed:
            raise InputError(
                "Huber moments need the rows themselves, and chunks are kept only as sums. "
                "Fit in memory, or choose other moments."
            )
        super().__init__(data, modality)
        seen = np.ascontiguousarray(data.observed[data.pattern].T)
        values = np.ascontiguousarray(data.values.T / data.ones)
        self._seen = seen.astype(float)
        self._weight = self._seen * data.ones**2
        rate = np.log(max(len(values), 3)) ** -0.25
        deviation = np.abs(values - self._median(values))
        self._spread = rate * self._median(deviation)[:, 0] / _NORMAL_MAD
        self._spread[self._spread == 0] = np.inf
        constant = np.ones((1, values.shape[1]))
        self.center = _huber_means(
            values, self._weight, constant, constant, self._spread, np.array([rate])
        )[:, 0]
        self._values = (values - self.center[:, None]) * seen

    def _median(self, values: Floats) -> Floats:
        weight = np.where(self._weight.any(axis=1, keepdims=True), self._weight, 1.0)
        order = np.argsort(values, axis=1)
        below = np.take_along_axis(weight, order, axis=1).cumsum(axis=1)
        middle = (below >= (0.5 - NEGLIGIBLE) * below[:, -1:]).argmax(axis=1, keepdims=True)
        return np.take_along_axis(values, np.take_along_axis(order, middle, axis=1), axis=1)

    def compute(self, rows: Columns, columns: Columns) -> Floats:
        """Return the robust mean products of two sets of columns of [X, Y]."""
        left = np.arange(len(self._values))[rows]
        right, seen = self._values[columns], self._seen[columns]
        # Each call is short, so that Ctrl-C is seen.
        parts = np.array_split(left, 1 + left.size * right.size // BATCH_CELLS)
        values, weight, spread = self._values, self._weight, self._spread
        return np.vstack(
            [
                _huber_means(values[j], weight[j], right, seen, spread[j], spread[columns])
                for j in parts
            ]
        )

    @lazy
    def diagonal(self) -> Floats:
        squares = [self.compute(slice(j, j + 1), slice(j, j + 1))[0, 0] for j in range(self.p)]
        return np.where(self.data.varies[: self.p], squares, 1.0)

    @lazy
    def blocks(self) -> None:
        """Robust means are not sums, so Σ_XX has no shortcut."""
        return None
