"""Expectation propagation for a normal law that intervals truncate.

A normal factor exp(ν w - τ w² / 2), a "site", stands in for each interval. One site's update is a
long chain of dependent steps, so `LANES` rows take each step together, in loops that vectorise.
"""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx

from multidiscom._jit import subroutine
from multidiscom._typing import Floats

LANES = 32
NO_END = 1e100  # stands for an infinite end, whose density times itself must be zero
LOG_ROOT = 0.5 * math.log(2 * math.pi)
_MAX_SWEEPS = 60
_UNDERFLOW = -500.0  # exp is slow below this, and is taken as zero

# One interval of each lane. As fields of a record, the arrays are seen not to overlap.
SITE = np.dtype(
    [
        (name, np.float64, LANES)
        for names in (
            "lower upper",  # the ends, from the mean that the law has without any site
            "tau nu",
            "shift",  # of the mean, with every site
            "middle per",  # the mean and 1 / SD of the cavity: the law without this site
            "low high",  # the ends in the cavity's standard units
            "mass exponent",  # the cavity gives the interval the probability mass × exp(exponent)
            "at_low at_high",  # the densities at the ends, over that probability
            "kept",  # the share of the cavity's variance that truncation leaves
            "more_tau more_nu",  # the site's last change
            "column total fall",  # room to work in
        )
        for name in names.split()
    ]
)

# Mills' ratio (1 - Φ(x)) / φ(x) is a polynomial in (x - 5) / (x + 5), over x + 5, to 2e-14.
_CENTRE, _DEGREE = 5.0, 20
_NODES = np.cos(np.pi * (np.arange(64) + 0.5) / 64)
_SHIFTED = 2 * _CENTRE / (1 - _NODES)
_RATIOS = np.sqrt(np.pi / 2) * erfcx((_SHIFTED - _CENTRE) / np.sqrt(2))
_MILLS = np.polyfit(_NODES, _SHIFTED * _RATIOS, _DEGREE)


@subroutine
def _mills(site: Any) -> None:
    """Replace the `column`, of values that are zero or more, by their Mills' ratios."""
    for i in range(LANES):
        site.column[i], site.total[i] = 1.0 / (site.column[i] + _CENTRE), 0.0
    for coefficient in _MILLS:
        for i in range(LANES):
            site.total[i] = site.total[i] * (1.0 - 2 * _CENTRE * site.column[i]) + coefficient
    for i in range(LANES):
        site.column[i] *= site.total[i]


@subroutine
def _truncate(site: Any) -> None:
    """Find the probability between `low` and `high`, and the densities there."""
    # The end nearer to zero is a, and the interval is mirrored so that the other, b, is above it.
    two_ends = 0
    for i in range(LANES):
        a, b = max(site.low[i], -site.high[i]), max(site.high[i], -site.low[i])
        site.column[i], site.exponent[i] = abs(a), -0.5 * a * a - LOG_ROOT
        site.at_high[i], site.fall[i] = 0.5 * (a - b) * (a + b), 0.0
        two_ends += b < 1e-50 * NO_END
    _mills(site)
    for i in range(LANES):
        site.mass[i], site.column[i] = site.column[i], max(site.high[i], -site.low[i])
    for i in range(LANES):
        site.at_low[i] = math.exp(max(site.exponent[i], _UNDERFLOW))
    if two_ends:
        _mills(site)
        for i in range(LANES):
            site.fall[i] = math.exp(max(site.at_high[i], _UNDERFLOW))
    for i in range(LANES):
        fall = site.fall[i] if site.at_high[i] > _UNDERFLOW else 0.0  # φ(b) / φ(a)
        density = site.at_low[i] if site.exponent[i] > _UNDERFLOW else 0.0
        # In a tail all is counted in units of φ(a), which may underflow.
        tail = max(site.low[i], -site.high[i]) > 0.0
        beyond = fall * site.column[i]
        mass = site.mass[i] - beyond if tail else 1.0 - density * (site.mass[i] + beyond)
        site.mass[i], site.exponent[i] = max(mass, 1e-300), site.exponent[i] if tail else 0.0
        near = (1.0 if tail else density) / site.mass[i]
        mirrored = site.low[i] < -site.high[i]
        site.at_low[i] = near * fall if mirrored else near
        site.at_high[i] = near if mirrored else near * fall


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
        site.more_tau[i] /= factor
    for b in range(d):
        other = sites[b]
        for i in range(LANES):
            other.shift[i] += site.more_nu[i] * other.column[i]
        for c in range(b + 1):
            third = sites[c]
            for i in range(LANES):
                spread[b, c, i] -= site.more_tau[i] * other.column[i] * third.column[i]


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
                widening = 1.0 / max(1.0 - site.tau[i] * variance, 1e-14)
                middle = (site.shift[i] - site.nu[i] * variance) * widening
                # A lane that has settled keeps its cavities, and so owes nothing to the others.
                site.middle[i] = middle if moving[i] else site.middle[i]
                site.per[i] = 1.0 / math.sqrt(variance * widening) if moving[i] else site.per[i]
                site.low[i] = (site.lower[i] - site.middle[i]) * site.per[i]
                site.high[i] = (site.upper[i] - site.middle[i]) * site.per[i]
                site.more_tau[i] = 1.0 / widening
            _truncate(site)
            for i in range(LANES):
                per, pull = site.per[i], site.at_low[i] - site.at_high[i]
                bend = site.low[i] * site.at_low[i] - site.high[i] * site.at_high[i]
                site.kept[i] = min(max(1.0 + bend - pull * pull, 1e-10), 1.0)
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
