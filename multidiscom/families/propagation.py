"""Expectation propagation for a normal law that intervals truncate.

A normal factor exp(ν w - τ w² / 2), a "site", stands in for each cell. Each in turn is matched to
the cell's own step on the law that the others leave.
"""

import math

import numpy as np

from multidiscom._jit import subroutine
from multidiscom._typing import Floats
from multidiscom.families.truncation import LANES, LEAST_KEPT, truncate

_MAX_SWEEPS = 60


@subroutine
def _absorb(sites: np.ndarray, spread: Floats, d: int, a: int, growth: Floats) -> None:
    """Carry the change of site `a` into the law."""
    site = sites[a]
    for b in range(d):
        other, row, column = sites[b], max(a, b), min(a, b)
        for i in range(LANES):
            other.column[i] = spread[row, column, i]
    for i in range(LANES):
        factor = 1.0 + site.more_tau[i] * site.column[i]
        growth[i] *= factor
        site.more_nu[i] = (site.more_nu[i] - site.more_tau[i] * site.shift[i]) / factor
        site.more_tau[i], site.fall[i] = site.more_tau[i] / factor, 1.0 / factor
    for b in range(d):
        other = sites[b]
        for i in range(LANES):
            other.shift[i] += site.more_nu[i] * other.column[i]
        for c in range(b + 1):
            third = sites[c]
            for i in range(LANES):
                spread[b, c, i] -= site.more_tau[i] * other.column[i] * third.column[i]
    # A narrow interval leaves so little of its own row that the subtraction would lose it.
    for b in range(d):
        other, row, column = sites[b], max(a, b), min(a, b)
        for i in range(LANES):
            spread[row, column, i] = other.column[i] * site.fall[i]


@subroutine
def propagate(sites: np.ndarray, spread: Floats, d: int, tol: float, growth: Floats) -> None:
    """Update the first d sites in turn, until none moves a lane's mean by `tol` of its SD.

    `spread` (d, d, LANES) is the law's covariance, whose lower triangle is kept up. The sites come
    with their ends and a guess at τ and ν. `growth` gets the factor by which they divide its
    determinant.
    """
    moving, largest = np.ones(LANES, np.bool_), np.empty(LANES)
    for i in range(LANES):
        growth[i] = 1.0
    for a in range(d):
        site = sites[a]
        for i in range(LANES):
            site.shift[i] = 0.0
            # The first guess would be replaced at once.
            site.more_tau[i] = site.tau[i] = site.tau[i] if a else 0.0
            site.more_nu[i] = site.nu[i] = site.nu[i] if a else 0.0
    for a in range(1, d):
        _absorb(sites, spread, d, a, growth)
    for _ in range(_MAX_SWEEPS):
        for a in range(d):
            site = sites[a]
            for i in range(LANES):
                variance = spread[a, a, i]
                widening = 1.0 / max(1.0 - site.tau[i] * variance, LEAST_KEPT)
                middle = (site.shift[i] - site.nu[i] * variance) * widening
                # A lane that has settled keeps its cavities, and so owes nothing to the others.
                site.middle[i] = middle if moving[i] else site.middle[i]
                site.per[i] = 1.0 / math.sqrt(variance * widening) if moving[i] else site.per[i]
                site.more_tau[i] = 1.0 / widening
            truncate(site)
            for i in range(LANES):
                per, pull = site.per[i], site.pull[i]
                target = site.middle[i] + pull / per
                tau = (1.0 / site.kept[i] - 1.0) * per * per
                nu = tau * target + pull * per
                change = abs(target - site.shift[i]) * per + abs(site.kept[i] - site.more_tau[i])
                largest[i] = max(largest[i], change) if a else 0.0
                site.more_tau[i], site.more_nu[i] = tau - site.tau[i], nu - site.nu[i]
                site.tau[i], site.nu[i] = tau, nu
            _absorb(sites, spread, d, a, growth)
        left = 0
        for i in range(LANES):
            moving[i] &= d > 1 and largest[i] > tol
            left += moving[i]
        if not left:
            break
