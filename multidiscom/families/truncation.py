"""A cell's own step: what its interval does to a normal law, the "cavity".

`propagation.py` and `intervals.py` join the cells of a row, and know a cell only by this step.
It is a long chain of dependent sums, so `LANES` rows take it together, in loops that vectorise.
"""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr

from multidiscom._jit import subroutine
from multidiscom._typing import Floats

LANES = 32
NO_END = 1e100  # stands for an infinite end, whose density times itself must be zero
LEAST_KEPT = 1e-10  # of a variance, below which rounding decides it
NARROW = 0.02  # an interval that stands for a point, to about its square over 24
LOG_ROOT = 0.5 * math.log(2 * math.pi)
TINY = math.sqrt(np.finfo(float).tiny)  # a product of two such numbers does not underflow
_UNDERFLOW = math.log(TINY)  # exp is taken as zero below this

# One cell of each lane. As fields of a record, the arrays are seen not to overlap.
SITE = np.dtype(
    [
        (name, np.float64, LANES)
        for names in (
            "lower upper",  # the ends, from the mean that the law has without any site
            "tau nu",
            "shift",  # of the mean, with every site
            "middle per",  # the mean and 1 / SD of the cavity: the law without this site
            "mass exponent",  # the cavity gives the interval the probability mass × exp(exponent)
            "pull kept",  # how far its mean then moves, in SDs, and its variance's share left
            "more_tau more_nu",  # the site's last change
            "low high",  # the ends in the cavity's standard units
            "at_low at_high",  # the densities there, over the interval's probability
            "column total fall",  # room to work in
        )
        for name in names.split()
    ]
)

# Mills' ratio (1 - Φ(x)) / φ(x) is a polynomial in (x - 5) / (x + 5), over x + 5, to 2e-14.
_CENTRE, _DEGREE = 5.0, 20
_NODES = np.cos(np.pi * (np.arange(_DEGREE + 1) + 0.5) / (_DEGREE + 1))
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
def truncate(site: Any) -> None:
    """Given the cavity's `middle` and `per`, find `mass`, `exponent`, `pull` and `kept`."""
    for i in range(LANES):
        site.low[i] = (site.lower[i] - site.middle[i]) * site.per[i]
        site.high[i] = (site.upper[i] - site.middle[i]) * site.per[i]
    # The end nearer to zero is a, and the interval is mirrored so that the other, b, is above it.
    two_ends = 0
    for i in range(LANES):
        a, b = max(site.low[i], -site.high[i]), max(site.high[i], -site.low[i])
        site.column[i], site.exponent[i] = abs(a), -0.5 * a * a - LOG_ROOT
        site.at_high[i], site.fall[i] = 0.5 * (a - b) * (a + b), 0.0
        two_ends += b < math.sqrt(NO_END)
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
        site.mass[i], site.exponent[i] = max(mass, TINY), site.exponent[i] if tail else 0.0
        near = (1.0 if tail else density) / site.mass[i]
        mirrored = site.low[i] < -site.high[i]
        site.at_low[i] = near * fall if mirrored else near
        site.at_high[i] = near if mirrored else near * fall
        site.pull[i] = site.at_low[i] - site.at_high[i]
        bend = site.low[i] * site.at_low[i] - site.high[i] * site.at_high[i]
        site.kept[i] = min(max(1.0 + bend - site.pull[i] ** 2, LEAST_KEPT), 1.0)


@subroutine
def write_end_slopes(site: Any, lane: int, ends: Floats) -> None:
    """Write a cell's derivatives in its two ends, as `Derivatives.ends` has them."""
    per, at_low, at_high = site.per[lane], site.at_low[lane], site.at_high[lane]
    ends[0], ends[1] = -per * at_low, per * at_high
    ends[2] = per * per * at_low * (at_low - site.low[lane])
    ends[3] = -per * per * at_low * at_high
    ends[4] = per * per * at_high * (at_high + site.high[lane])


def log_mass(lower: Floats, upper: Floats) -> Floats:
    """Return the log probability of intervals under a standard normal, outside a kernel."""
    near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    return near + np.log(np.maximum(-np.expm1(far - near), TINY))
