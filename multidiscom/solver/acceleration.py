"""Extrapolation: Anderson's of a fixed-point iteration, and a straight line's along a path."""

from collections.abc import Sequence

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats

_MEMORY = 6


@kernel
def _mix(steps: Floats, ends: Floats, count: int) -> Floats:
    """Mix the first `count` ends by the weights, summing to one, whose mix of steps is shortest.

    Every entry is summed alike, which keeps C exactly symmetric. BLAS would not.
    """
    system = np.empty((count, count))
    weights = np.empty(count)
    for a in range(count):
        weights[a] = 1.0
        for b in range(a + 1):
            total = 0.0
            for j in range(steps.shape[1]):
                total += steps[a, j] * steps[b, j]
            system[a, b] = system[b, a] = total
        system[a, a] = system[a, a] * (1.0 + 1e-6) + 1e-300
    for a in range(count):
        for b in range(count):
            if b != a:
                ratio = system[b, a] / system[a, a]
                for c in range(a, count):
                    system[b, c] -= ratio * system[a, c]
                weights[b] -= ratio * weights[a]
    total = 0.0
    for a in range(count):
        weights[a] /= system[a, a]
        total += weights[a]
    mixed = np.zeros(ends.shape[1])
    for a in range(count):
        weight = weights[a] / total
        for j in range(mixed.size):
            mixed[j] += weight * ends[a, j]
    return mixed


@kernel
def beyond(older: Floats, newer: Floats, ratio: float) -> Floats:
    """Go on by a share of the step between two matrices, stopping each entry at zero."""
    guess = np.empty(newer.shape)
    for k in range(len(newer)):
        for j in range(newer.shape[1]):
            value = newer[k, j] + ratio * (newer[k, j] - older[k, j])
            guess[k, j] = value if value * newer[k, j] > 0.0 else 0.0
    return guess


@kernel
def with_signs(guess: Floats, signs: Floats) -> Floats:
    """Return a guessed vector as a matrix like `signs`, zeroing what has left those signs."""
    matrix = np.empty(signs.shape)
    for k in range(len(signs)):
        for j in range(signs.shape[1]):
            value = guess[np.uint64(k * signs.shape[1] + j)]
            matrix[k, j] = value if value * signs[k, j] > 0.0 else 0.0
    return matrix


class Anderson:
    """Proposes a better iterate from the last few steps. An iterate is some arrays."""

    def __init__(self) -> None:
        self.count = 0

    def propose(self, start: Sequence[Floats], end: Sequence[Floats]) -> Floats | None:
        """Record a step. Return the extrapolated iterate as one vector, or None after a first."""
        self.count += 1
        if self.count == 1:  # often the last too, so nothing is copied yet
            self._first = start, end
            return None
        if self.count == 2:
            self._steps, self._ends = np.empty((2, _MEMORY, sum([part.size for part in end])))
            self._record(0, *self._first)
        self._record((self.count - 1) % _MEMORY, start, end)
        return _mix(self._steps, self._ends, min(self.count, _MEMORY))

    def forget(self) -> None:
        """Drop the history, after a proposal that failed."""
        self.count = 0

    def _record(self, slot: int, start: Sequence[Floats], end: Sequence[Floats]) -> None:
        place = 0
        for before, after in zip(start, end, strict=True):
            place = _write(before.ravel(), after.ravel(), self._steps, self._ends, slot, place)


@kernel
def _write(start: Floats, end: Floats, steps: Floats, ends: Floats, slot: int, place: int) -> int:
    for j in range(end.size):
        ends[slot, np.uint64(place + j)] = end[j]
        steps[slot, np.uint64(place + j)] = end[j] - start[j]
    return place + end.size
