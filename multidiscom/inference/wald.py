"""Intervals and tests, from `numbers` that stack values, standard errors and degrees of freedom."""

import numpy as np
from scipy.special import stdtr, stdtrit

from multidiscom._typing import Floats


def intervals(numbers: Floats, units: Floats | float, level: float) -> tuple[Floats, ...]:
    """Return the values and their errors in other units, and their bounds."""
    value, error = numbers[:2] * units
    margin = stdtrit(numbers[2], (1 + level) / 2) * error
    return value, error, value - margin, value + margin


def p_values(numbers: Floats) -> Floats:
    """Return the two-sided p-values of zero."""
    return 2 * stdtr(numbers[2], -np.abs(numbers[0] / numbers[1]))
