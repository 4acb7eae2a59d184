"""A quadratic loss with the SCAD penalty (Fan and Li, 2001), by coordinate descent."""

from collections.abc import Iterator

import numpy as np

from multidiscom._jit import kernel, subroutine
from multidiscom._typing import Floats

CONCAVITY = 3.7
_FRACTIONS = np.geomspace(1, 0.005, 40)


def scad_path(gram: Floats, target: Floats, max_nonzero: int) -> Iterator[Floats]:
    """Local minimisers of ``½ b'Gb - target'b + Σ SCAD(b_j)``, from the largest penalty down.

    The loss is first scaled to unit mean curvature, the scale for which SCAD is defined. The path
    ends before it passes ``max_nonzero`` coefficients.
    """
    curvature = gram.diagonal().mean() or 1.0
    gram, residual = gram / curvature, target / curvature
    coef = np.zeros(len(target))
    top = np.abs(residual).max()
    for penalty in top * _FRACTIONS:
        descend(gram, residual, coef, penalty, 1e-5 * top)
        if np.count_nonzero(coef) > max_nonzero:
            return
        yield coef.copy()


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
