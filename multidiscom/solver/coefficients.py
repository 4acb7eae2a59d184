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
                first = lasso(gram, own, slope, threshold, curvature, goal, reduction)
            else:
                first = group_lasso(gram, own, slope, threshold, curvature, groups, goal, reduction)
            settled = settled and first <= goal
            for j in range(size):
                cross[k, j] += slope[j]
        if settled:
            return


@kernel
def moved_residual(residual: Floats, step: Floats, crosses: Floats) -> Floats:
    """Return R after a `step` of the coefficients, given the sum of `cross` at both its ends."""
    drop = np.zeros(residual.shape)
    add_inner(step, crosses, drop, FIRST, step.shape[1])
    for k in range(len(drop)):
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
    """Turn `cross`, a copy of `xy`, into (Σ_XY - Σ_XX B)', and return R(B). Zeros are skipped."""
    q, size = coef.shape
    for k in range(q):
        for j in range(size):
            value = coef[k, j]
            if value != 0.0:
                for i in range(size):
                    cross[k, i] -= value * gram[j, i]
    return moved_residual(yy, coef, xy + cross)
