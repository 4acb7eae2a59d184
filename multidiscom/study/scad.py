"""Weighted equations with the SCAD penalty (Fan and Li, 2001), by coordinate descent."""

from collections.abc import Callable, Iterator

import numpy as np

from multidiscom._jit import kernel, subroutine
from multidiscom._typing import Floats

CONCAVITY = 3.7
_FRACTIONS = np.geomspace(1, 0.001, 15)  # of the largest penalty, as in BlockMissingData's example
_TOL = 0.01  # a step that moves no coefficient by this share of the penalty's top ends a descent


def scad_path(system: Callable[[Floats], Floats], start: Floats, rows: int) -> Iterator[Floats]:
    """Descend ``|a - A b|² / 2h + Σ SCAD(b_j)`` from ``start``, for each penalty from the top down.

    ``system(b)`` gives ``[A, a]``, which may move with b. Each step minimises with the system held
    still, and is shortened until it also lowers the objective at its own system. h is the mean
    curvature at the start, since SCAD is defined for a curvature of 1. The path ends before it has
    more coefficients than half the ``rows`` behind the system.
    """
    first = system(start)
    h = np.mean(np.sum(first[:, :-1] ** 2, axis=0)) or 1.0
    top = np.abs(first[:, -1] @ first[:, :-1]).max() / h

    def objective(equations: Floats, coef: Floats, penalty: float) -> float:
        size = np.minimum(np.abs(coef), CONCAVITY * penalty)
        scad = penalty * size - np.maximum(size - penalty, 0) ** 2 / (2 * (CONCAVITY - 1))
        return np.sum((equations @ np.append(-coef, 1)) ** 2) / (2 * h) + scad.sum()

    for penalty in top * _FRACTIONS:
        coef, equations, damping = start, first, 1.0
        while True:
            A, trial = equations[:, :-1], coef.copy()
            pull = equations @ np.append(-coef, 1) @ A / h
            descend(damping / h * (A.T @ A), pull, trial, penalty, 1e-5 * top)
            if np.abs(trial - coef).max() <= _TOL * top:
                break
            moved = system(trial)
            if objective(moved, trial, penalty) < objective(equations, coef, penalty):
                coef, equations = trial, moved
            else:
                damping *= 4
        if np.count_nonzero(trial) > rows / 2 and penalty < top:
            return
        yield trial


@kernel
def descend(gram: Floats, residual: Floats, coef: Floats, penalty: float, tol: float) -> None:
    """Update ``coef`` and ``residual`` (target - gram @ coef) in place."""
    for _ in range(1000):
        largest = 0.0
        for j in range(len(coef)):
            h = gram[j, j]
            if h <= 0:
                continue
            pull = residual[j] + h * coef[j]
            step = np.sign(pull) * _threshold(abs(pull), h, penalty) - coef[j]
            if step != 0:
                coef[j] += step
                for k in range(len(coef)):
                    residual[k] -= step * gram[j, k]
                largest = max(largest, abs(step) * h)
        if largest <= tol:
            return


@subroutine
def _threshold(pull: float, h: float, penalty: float) -> float:
    """The local minimiser of ``½ h b² - pull b + SCAD(b)`` nearest to zero, for pull ≥ 0."""
    if pull <= penalty * (1 + h):
        return max(pull - penalty, 0.0) / h
    if pull < CONCAVITY * penalty * h:
        return ((CONCAVITY - 1) * pull - CONCAVITY * penalty) / ((CONCAVITY - 1) * h - 1)
    return pull / h
