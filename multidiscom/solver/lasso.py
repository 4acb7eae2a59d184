"""The lasso on a Gram matrix, which both the coefficient and the precision step reduce to.

    minimise over b:   b' gram b - 2 b' linear + sum(ridge * b²) + 2 sum(threshold * |b|)

`slope` holds linear - gram b. `gram` may be larger than b; only its leading block is read.
"""

import numpy as np
from numpy.typing import NDArray

from multidiscom._jit import subroutine
from multidiscom._typing import Floats
from multidiscom.solver.newton import newton_step

MAX_SWEEPS = 100  # keeps one call short, so that Ctrl-C is seen
_FEW = 24  # coefficients, whose order matters little
_MANY = 200  # coefficients, which are shuffled from the start
_TRIAL = 6  # sweeps between looks at the rate of convergence

Positions = NDArray[np.uint64]  # unsigned, so that indexing skips the wraparound


@subroutine
def violation(value: float, slope: float, threshold: float) -> float:
    """Return the distance of `slope` from the subdifferential of threshold * |value|."""
    # Written without branches, so that loops over it vectorise.
    signed = threshold if value > 0.0 else (-threshold if value < 0.0 else 0.0)
    return abs(slope - signed) - (threshold if value == 0.0 else 0.0)


@subroutine
def _worst(beta: Floats, slope: Floats, threshold: Floats, ridge: Floats) -> float:
    """Return the largest violation. Positive floats order as their bits do, which vectorise."""
    worst = np.int64(0)
    for j in range(beta.size):
        off = violation(beta[j], slope[j] - ridge[j] * beta[j], threshold[j])
        worst = max(worst, np.float64(off).view(np.int64))
    return np.int64(worst).view(np.float64)


@subroutine
def shuffle_into(order: Positions, a: int, count: int, seed: int) -> int:
    """Take step `a` of Fisher and Yates's shuffle, and return the generator's next state."""
    seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
    b = a + (seed * (count - a) >> 31)
    order[a], order[b] = order[b], order[a]
    return seed


@subroutine
def soft_threshold(value: float, threshold: float) -> float:
    """Return `value` moved toward zero by `threshold`, and no further."""
    excess = abs(value) - threshold
    return np.copysign(excess, value) if excess > 0.0 else 0.0


@subroutine
def _sweep(
    gram: Floats,
    beta: Floats,
    slope: Floats,
    threshold: Floats,
    ridge: Floats,
    order: Positions,
    seed: int,
) -> None:
    """Update each coefficient that can move. Unless `seed` is zero, many are taken in a new order.

    When the predictors share common factors, as in omics, a fixed order is many times slower.
    """
    found = np.uint64(0)
    for place in range(beta.size):  # apart from the next loop, so that it vectorises
        order[place] = (beta[place] != 0.0) | (abs(slope[place]) > threshold[place])
    for place in range(beta.size):
        movable = order[place]
        order[found] = place
        found += movable
    count = np.int64(found)
    # Steps reach `slope` in pairs, which halves the passes over it.
    held, held_step = np.uint64(0), 0.0
    for a in range(count + 1):
        j, step = held, 0.0
        if a < count:
            if seed != 0 and count > _FEW:
                seed = shuffle_into(order, a, count, seed)
            j = order[a]
            old = beta[j]
            target = slope[j] - held_step * gram[held, j] + gram[j, j] * old
            new = soft_threshold(target, threshold[j]) / (gram[j, j] + ridge[j])
            beta[j], step = new, new - old
        if held_step == 0.0:
            held, held_step = j, step
        elif step != 0.0 or a == count:
            for i in range(beta.size):
                slope[i] -= held_step * gram[held, i] + step * gram[j, i]
            held_step = 0.0


@subroutine
def _converge(
    gram: Floats, beta: Floats, slope: Floats, threshold: Floats, ridge: Floats, tol: float
) -> None:
    """Sweep to `tol`. When that goes slowly, try the other order, and then Newton's method."""
    order, shuffle = np.empty(beta.size, np.uint64), beta.size > _MANY
    before, patience = _worst(beta, slope, threshold, ridge), max(2 * _TRIAL, beta.size // 16)
    newton_due = patience
    for sweep in range(1, MAX_SWEEPS + 1):
        _sweep(gram, beta, slope, threshold, ridge, order, shuffle * (sweep + 2))
        worst = _worst(beta, slope, threshold, ridge)
        if worst <= tol:
            return
        if sweep % _TRIAL == 0:
            # A Newton step costs about as much as one sweep for every four coefficients.
            slow = _TRIAL * np.log(worst / tol) > 0.25 * beta.size * np.log(before / worst)
            shuffle ^= slow or worst > 0.5 * before
            if slow and sweep >= newton_due:
                newton_step(gram, beta, slope, threshold, ridge)
                worst, newton_due = _worst(beta, slope, threshold, ridge), sweep + patience
            before = worst


@subroutine
def lasso(
    gram: Floats,
    beta: Floats,
    slope: Floats,
    threshold: Floats,
    ridge: Floats,
    tol: float,
    reduction: float,
) -> float:
    """Update `beta` and `slope` in place, and return the violation they started with.

    Stops at a violation of `tol`, or of `reduction` times the first one.
    """
    first = _worst(beta, slope, threshold, ridge)
    if first <= tol:
        return first
    goal = tol if tol > reduction * first else reduction * first
    # A sweep or two in place often does, and costs less than packing the active block.
    active = np.empty(beta.size, np.uint64)
    for seed in range(1, 3):
        _sweep(gram, beta, slope, threshold, ridge, active, seed)
        if _worst(beta, slope, threshold, ridge) <= goal:
            return first
    for _ in range(4):
        size = 0
        for j in range(beta.size):
            if beta[j] != 0.0 or abs(slope[j]) > 0.97 * threshold[j]:
                active[size] = j
                size += 1
        block, packed = np.empty((size, size)), np.empty((4, size))
        for a in range(size):
            row = active[a]
            packed[0, a], packed[1, a] = beta[row], slope[row]
            packed[2, a], packed[3, a] = threshold[row], ridge[row]
            for b in range(size):
                block[a, b] = gram[row, active[b]]
        _converge(block, packed[0], packed[1], packed[2], packed[3], goal)
        for a in range(size):
            row = active[a]
            step, beta[row] = packed[0, a] - beta[row], packed[0, a]
            if step != 0.0:
                for i in range(beta.size):
                    slope[i] -= step * gram[row, i]
        if _worst(beta, slope, threshold, ridge) <= goal:
            break
    return first
