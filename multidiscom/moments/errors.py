"""The errors' covariance at fixed coefficients, free of the penalty on C."""

from collections.abc import Callable

import numpy as np

from multidiscom._typing import Floats
from multidiscom.moments.dense import EM_STEPS
from multidiscom.solver.precision import SMALLEST_FLOOR
from multidiscom.solver.problem import Evaluator

_TOL = 2e-4  # of a correlation


def error_covariance(
    evaluate: Evaluator,
    coef: Floats,
    start: Floats,
    allowed: Callable[[Floats, Floats], Floats] = lambda step, _: step,
    prior: float = 0.0,
) -> Floats:
    """Run EM from `start`, at which a share `prior` of the rows are taken to lie.

    `allowed` returns the part of a step that may be taken from a covariance.
    """
    covariance = start
    for _ in range(EM_STEPS):
        end = (1 - prior) * evaluate(coef, covariance).residual + prior * start
        step = allowed(end + SMALLEST_FLOOR * np.eye(len(end)) - covariance, covariance)
        covariance = covariance + 0.5 * (step + step.T)
        root = np.sqrt(covariance.diagonal())
        if np.abs(step / np.outer(root, root)).max() < _TOL:
            break
    return covariance
