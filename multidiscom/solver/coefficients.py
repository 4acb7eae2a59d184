"""The coefficient step: B given C, one response at a time. C ⊗ Σ_XX is never formed."""

import numpy as np

from multidiscom._jit import kernel, subroutine
from multidiscom._typing import Floats, Ints
from multidiscom.solver.groups import assess_groups, group_lasso
from multidiscom.solver.lasso import lasso, violation
from multidiscom.solver.products import FIRST, add_inner


@subroutine
def _slope(k: int, cross: Floats, precision: Floats, slope: Floats) -> None:
    """Write row k of C G', over C_kk: minus half the gradient of the loss, in the same units."""
    for j in range(slope.size):
        slope[j] = cross[k, j]
    for other in range(cross.shape[0]):
        if other != k and precision[k, other] != 0.0:
            weight = precision[k, other] / precision[k, k]
            for j in range(slope.size):
                slope[j] += weight * cross[other, j]


@kernel
def coefficient_step(
    gram: Floats,
    coef: Floats,
    cross: Floats,
    precision: Floats,
    level: float,
    factor: Floats,
    ridge: Floats,
    tol: float,
    unit: Floats,
    reduction: float,
    passes: int,
    max_sweeps: int,
    groups: Ints | None,
) -> None:
    """Lower the objective in `coef`, in place, keeping `cross` in step with it."""
    q, size = coef.shape
    slope, threshold, curvature = np.empty(size), np.empty(size), np.empty(size)
    for _ in range(passes):
        settled = True
        for k in range(q):
            scale = 1.0 / precision[k, k]
            _slope(k, cross, precision, slope)
            for j in range(size):
                threshold[j] = 0.5 * scale * level * factor[k, j]
                curvature[j] = scale * ridge[k, j]
                cross[k, j] -= slope[j]
            goal = 0.5 * scale * tol * unit[k]
            own = coef[k]
            if groups is None:
                first = lasso(gram, own, slope, threshold, curvature, goal, reduction, max_sweeps)
            else:
                first = group_lasso(
                    gram, own, slope, threshold, curvature, groups, goal, reduction, max_sweeps
                )
            settled = settled and first <= goal
            for j in range(size):
                cross[k, j] += slope[j]
        if settled:
            return


@kernel
def moved_residual(
    residual: Floats, coef: Floats, cross: Floats, new_coef: Floats, new_cross: Floats
) -> Floats:
    """Return R at new coefficients, from the mean of the gradients at both ends."""
    q, size = coef.shape
    step, total, drop = np.empty((q, size)), np.empty((q, size)), np.zeros((q, q))
    for k in range(q):
        for j in range(size):
            step[k, j], total[k, j] = new_coef[k, j] - coef[k, j], new_cross[k, j] + cross[k, j]
    add_inner(step, total, drop, FIRST, size)
    for k in range(q):
        for j in range(k + 1):
            drop[k, j] = drop[j, k] = residual[k, j] - 0.5 * (drop[k, j] + drop[j, k])
    return drop


@kernel
def assess_coefficients(
    coef: Floats,
    cross: Floats,
    precision: Floats,
    level: float,
    factor: Floats,
    ridge: Floats,
    unit: Floats,
    groups: Ints | None,
) -> tuple[float, float]:
    """Return B's penalties, and its largest violation in each response's `unit`."""
    q, size = coef.shape
    slope = np.empty(size)
    penalty = worst = 0.0
    for k in range(q):
        _slope(k, cross, precision, slope)
        largest = 0.0
        if groups is None:
            for j in range(size):
                value, threshold = coef[k, j], level * factor[k, j]
                pull = precision[k, k] * slope[j] - ridge[k, j] * value
                off = violation(value, 2.0 * pull, threshold)
                largest = off if off > largest else largest
                penalty += threshold * abs(value) + ridge[k, j] * value * value
        else:
            halves = np.empty(size)
            for j in range(size):
                slope[j] *= precision[k, k]
                halves[j] = 0.5 * level * factor[k, j]
                penalty += ridge[k, j] * coef[k, j] ** 2
            norms, off = assess_groups(coef[k], slope, halves, ridge[k], groups)
            penalty, largest = penalty + 2.0 * norms, 2.0 * off
        if largest > worst * unit[k]:
            worst = largest / unit[k]
    return penalty, worst


@kernel
def residual_moments(gram: Floats, xy: Floats, yy: Floats, coef: Floats, cross: Floats) -> Floats:
    """Write (Σ_XY - Σ_XX B)' to `cross` and return R(B), skipping the zeros of B."""
    q, size = coef.shape
    both = np.empty((size, q))
    for k in range(q):
        for j in range(size):
            cross[k, j] = xy[k, j]
        for j in range(size):
            value = coef[k, j]
            if value != 0.0:
                for i in range(size):
                    cross[k, i] -= value * gram[j, i]
        for j in range(size):
            both[j, k] = xy[k, j] + cross[k, j]
    residual = np.zeros((q, q))
    for k in range(q):
        for j in range(size):
            value = coef[k, j]
            if value != 0.0:
                for other in range(q):
                    residual[k, other] += value * both[j, other]
        for other in range(k + 1):
            explained = 0.5 * (residual[k, other] + residual[other, k])
            residual[k, other] = residual[other, k] = yy[k, other] - explained
    return residual
