"""The group lasso on a Gram matrix.

    minimise over b:   b' gram b - 2 b' linear + sum(ridge * b²) + 2 Σ_g ‖threshold_g * b_g‖₂

A group is a run of columns with one label in `groups`, so a run of one pays the lasso penalty.
A longer run's thresholds are all positive or all zero. `slope` is as in `lasso`.
"""

from collections.abc import Iterator

import numpy as np

from multidiscom._jit import subroutine
from multidiscom._typing import Floats, Ints
from multidiscom.solver.lasso import lasso

_ROUNDS = 10  # in one call; the alternation goes on from there


@subroutine
def _runs(groups: Ints, threshold: Floats) -> Iterator[range]:
    """Yield the columns of each group. Unpenalised ones stand alone."""
    start = 0
    for end in range(1, groups.size + 1):
        if end == groups.size or groups[end] != groups[start] or threshold[start] == 0.0:
            yield range(start, end)
            start = end


@subroutine
def _norm(beta: Floats, threshold: Floats, run: range) -> float:
    total = 0.0
    for j in run:
        total += (threshold[j] * beta[j]) ** 2
    return np.sqrt(total)


@subroutine
def assess_groups(
    beta: Floats, slope: Floats, threshold: Floats, ridge: Floats, groups: Ints
) -> tuple[float, float]:
    """Return the sum of the groups' norms, and the largest distance from the subdifferential."""
    total = worst = 0.0
    for run in _runs(groups, threshold):
        norm = _norm(beta, threshold, run)
        total += norm
        if norm > 0.0:
            for j in run:
                worst = max(worst, abs(slope[j] - (ridge[j] + threshold[j] ** 2 / norm) * beta[j]))
        else:  # zero, or else unpenalised, which makes `squares` infinite
            squares = largest = 0.0
            for j in run:
                pull = slope[j] - ridge[j] * beta[j]
                squares, largest = squares + (pull / threshold[j]) ** 2, max(largest, abs(pull))
            if squares > 1.0:
                worst = max(worst, largest * (1.0 - 1.0 / np.sqrt(squares)))
    return total, worst


@subroutine
def _move(gram: Floats, beta: Floats, slope: Floats, j: int, new: float) -> None:
    """Set a coefficient, keeping `slope` in step with it."""
    step, beta[j] = new - beta[j], new
    if step != 0.0:
        for i in range(beta.size):
            slope[i] -= step * gram[j, i]


@subroutine
def _rescale(
    gram: Floats, beta: Floats, slope: Floats, threshold: Floats, ridge: Floats, run: range
) -> None:
    """Give a group its best length, which may be zero. From zero, it leaves by the steepest way."""
    way, empty = np.empty(beta.size), _norm(beta, threshold, run) == 0.0
    for j in run:
        way[j] = slope[j] / threshold[j] ** 2 if empty else beta[j]
        _move(gram, beta, slope, j, 0.0)
    gain, curvature = -_norm(way, threshold, run), 0.0
    for j in run:
        gain += way[j] * slope[j]
        curvature += ridge[j] * way[j] ** 2
        for i in run:
            curvature += way[j] * gram[j, i] * way[i]
    if gain > 0.0:
        for j in run:
            _move(gram, beta, slope, j, gain / curvature * way[j])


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
) -> float:
    """Update `beta` and `slope` in place, as `lasso` does, and return the first violation.

    Rescaling decides which groups are zero. The others' norms lie below a quadratic that touches
    them there, so `lasso` can then move all the coefficients together, with that as a ridge.
    """
    first = worst = assess_groups(beta, slope, threshold, ridge, groups)[1]
    goal = max(tol, reduction * first)
    single, curvature = threshold.copy(), ridge.copy()
    for _ in range(_ROUNDS):
        if worst <= goal:
            break
        for run in _runs(groups, threshold):
            if len(run) > 1:
                _rescale(gram, beta, slope, threshold, ridge, run)
                norm = _norm(beta, threshold, run)
                for j in run:
                    single[j] = 0.0 if norm > 0.0 else 1e300
                    curvature[j] = ridge[j] + (threshold[j] ** 2 / norm if norm > 0.0 else 0.0)
        lasso(gram, beta, slope, single, curvature, 0.5 * goal, 0.3)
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
