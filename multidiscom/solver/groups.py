"""The group lasso on a Gram matrix.

    minimise over b:   b' gram b - 2 b' linear + sum(ridge * b²) + 2 Σ_g ‖threshold_g * b_g‖₂

A group is a run of columns with one label in `groups`, so a run of one pays the lasso penalty.
A longer run's thresholds are all positive or all zero. `slope` is as in `lasso`.
"""

import numpy as np

from multidiscom._jit import subroutine
from multidiscom._typing import Floats, Ints
from multidiscom.solver.inverse import invert_in_place
from multidiscom.solver.lasso import lasso, violation

_ROUNDS = 10  # in one call; the alternation goes on from there
_NEWTON_STEPS = 30


@subroutine
def _run_end(groups: Ints, threshold: Floats, start: int) -> int:
    end = start + 1
    while end < groups.size and groups[end] == groups[start] and threshold[start] > 0.0:
        end += 1
    return end


@subroutine
def _norm(beta: Floats, threshold: Floats, start: int, end: int) -> float:
    total = 0.0
    for j in range(start, end):
        total += (threshold[j] * beta[j]) ** 2
    return np.sqrt(total)


@subroutine
def assess_groups(
    beta: Floats, slope: Floats, threshold: Floats, ridge: Floats, groups: Ints
) -> tuple[float, float]:
    """Return the sum of the groups' norms, and the largest distance from the subdifferential."""
    total = worst = 0.0
    start = 0
    while start < beta.size:
        end = _run_end(groups, threshold, start)
        norm = _norm(beta, threshold, start, end)
        total += norm
        if end == start + 1:
            pull = slope[start] - ridge[start] * beta[start]
            worst = max(worst, violation(beta[start], pull, threshold[start]))
        elif norm > 0.0:
            for j in range(start, end):
                worst = max(worst, abs(slope[j] - (ridge[j] + threshold[j] ** 2 / norm) * beta[j]))
        else:
            squares = largest = 0.0
            for j in range(start, end):
                squares += (slope[j] / threshold[j]) ** 2
                largest = max(largest, abs(slope[j]))
            if squares > 1.0:
                worst = max(worst, largest * (1.0 - 1.0 / np.sqrt(squares)))
        start = end
    return total, worst


@subroutine
def _block_step(
    gram: Floats,
    beta: Floats,
    slope: Floats,
    threshold: Floats,
    ridge: Floats,
    start: int,
    end: int,
) -> None:
    """Minimise over one group exactly.

    With T its thresholds, A = T⁻¹ (gram + ridge) T⁻¹ and c = T⁻¹ (slope + gram b), the answer is
    zero if ‖c‖ <= 1. Otherwise T b = s u, where u = (s A + I)⁻¹ c and Newton's method finds the s
    that makes 1 / ‖u‖ one. That function is concave, so the steps converge from any start.
    """
    size = end - start
    target, unit, matrix = np.empty(size), np.zeros(size), np.empty((size, size))
    squares = 0.0
    for a in range(size):
        value = slope[start + a]
        for b in range(size):
            value += gram[start + a, start + b] * beta[start + b]
        target[a] = value / threshold[start + a]
        squares += target[a] ** 2
    length = _norm(beta, threshold, start, end) if squares > 1.0 else 0.0
    for _ in range(_NEWTON_STEPS if squares > 1.0 else 0):
        for a in range(size):
            for b in range(size):
                entry = gram[start + a, start + b] + (ridge[start + a] if a == b else 0.0)
                matrix[a, b] = length * entry / (threshold[start + a] * threshold[start + b])
            matrix[a, a] += 1.0
        invert_in_place(matrix)
        squares = rate = 0.0
        for a in range(size):
            unit[a] = 0.0
            for b in range(size):
                unit[a] += matrix[a, b] * target[b]
            squares += unit[a] ** 2
        if abs(squares - 1.0) < 1e-12:
            break
        for a in range(size):
            left, right = 0.0, ridge[start + a] * unit[a] / threshold[start + a]
            for b in range(size):
                left += matrix[a, b] * unit[b]
                right += gram[start + a, start + b] * unit[b] / threshold[start + b]
            rate += left * right / threshold[start + a]
        length = max(length + squares * (np.sqrt(squares) - 1.0) / rate, 0.0)
    for a in range(size):
        new = length * unit[a] / threshold[start + a]
        step, beta[start + a] = new - beta[start + a], new
        if step != 0.0:
            for i in range(beta.size):
                slope[i] -= step * gram[start + a, i]


@subroutine
def group_lasso(
    gram: Floats,
    beta: Floats,
    slope: Floats,
    threshold: Floats,
    ridge: Floats,
    groups: Ints,
    tol: float,
    reduction: float,
    max_sweeps: int,
) -> float:
    """Update `beta` and `slope` in place, as `lasso` does, and return the first violation.

    Block steps decide which groups are zero. The others' norms lie below a quadratic that touches
    them there, so `lasso` can then move all the coefficients together, with that as a ridge.
    """
    first = worst = assess_groups(beta, slope, threshold, ridge, groups)[1]
    goal = max(tol, reduction * first)
    single, curvature = threshold.copy(), ridge.copy()
    for _ in range(_ROUNDS):
        if worst <= goal:
            break
        start = 0
        while start < beta.size:
            end = _run_end(groups, threshold, start)
            if end > start + 1:
                _block_step(gram, beta, slope, threshold, ridge, start, end)
                norm = _norm(beta, threshold, start, end)
                for j in range(start, end):
                    single[j] = 0.0 if norm > 0.0 else 1e300
                    curvature[j] = ridge[j] + (threshold[j] ** 2 / norm if norm > 0.0 else 0.0)
            start = end
        lasso(gram, beta, slope, single, curvature, 0.5 * goal, 0.3, max_sweeps)
        worst = assess_groups(beta, slope, threshold, ridge, groups)[1]
    return first


def group_norms(values: Floats, groups: Ints) -> Floats:
    """Give each column of `values` the norm of its group, row by row."""
    starts = np.diff(groups, prepend=-1) != 0
    squares = np.add.reduceat(values**2, np.flatnonzero(starts), axis=-1)
    return np.sqrt(squares)[..., np.cumsum(starts) - 1]


def group_slopes(slope: Floats, factor: Floats, groups: Ints) -> Floats:
    """Restate the gradient so that each column reaches its threshold just as its group does."""
    ratio = np.divide(slope, factor, out=np.zeros_like(slope), where=factor > 0)
    return np.where(factor > 0, factor * group_norms(ratio, groups), slope)
