"""The law of a latent response's error, with the normal part that absent predictors add.

If G is that law, a threshold c has the normal score Φ⁻¹(G(c - mean)). That is a smooth function of
two numbers, so it is found once by quadrature, on a grid, and then read from a bicubic spline.
"""

import math
from collections.abc import Iterable
from functools import cache
from itertools import product

import numpy as np
from scipy.special import expit, ndtri

from multidiscom._jit import kernel
from multidiscom._typing import Floats

SPREADS = {"probit": 1.0, "logit": math.pi / math.sqrt(3), "cloglog": math.pi / math.sqrt(6)}

# Nodes in the threshold, shrunk as the spread grows, and in log(variance + `_ORIGIN`).
_REACH, _STEP, _ORIGIN, _LEVELS = 20.0, 0.125, 0.01, 43
_STEEP = -5.0  # the extreme value's lower tail is e⁻¹⁴⁸ here


def normal_scores(link: str, mean: Floats, hidden: Floats, ends: Floats) -> Floats:
    """Return the scores of some ends (n, L), as `Linked.scores` does. `hidden` is a variance."""
    found = np.zeros((*ends.shape, 3 + ends.shape[1]))
    given = (np.ascontiguousarray(each) for each in (mean, hidden, ends))
    _read(*_spline(link), SPREADS[link] ** 2, *given, found)
    return found


def normal_rule(counts: Iterable[int]) -> tuple[Floats, Floats]:
    """Return the nodes (m, axes) and weights of a Gauss-Hermite rule, with `counts` by axis."""
    rules = (np.transpose(np.polynomial.hermite_e.hermegauss(count)) for count in counts)
    nodes, weights = np.array(list(product(*rules))).transpose(2, 0, 1)
    return nodes, weights.prod(axis=1) / weights.prod(axis=1).sum()


@cache
def _spline(link: str) -> tuple[Floats, float]:
    """Return the coefficients of each cell of the grid, and the first node."""
    from scipy.interpolate import CubicSpline  # slow to import

    nodes = np.arange(_STEEP if link == "cloglog" else -_REACH, _REACH + _STEP, _STEP)
    variances = _ORIGIN * np.expm1(2 * _STEP * np.arange(_LEVELS))
    scores = np.array([nodes if link == "probit" else _exact(link, nodes, v) for v in variances])
    across = CubicSpline(np.arange(nodes.size), scores, axis=1).c
    both = CubicSpline(np.arange(_LEVELS), across, axis=2).c
    return np.ascontiguousarray(both.transpose(1, 3, 0, 2)), float(nodes[0])


def _exact(link: str, nodes: Floats, variance: float) -> Floats:
    """Integrate both tails by the trapezium rule, in steps of half the narrower law's scale."""
    normal = np.arange(-_REACH, _REACH, 0.5 / math.sqrt(1 + variance))
    weight = np.exp(-0.5 * normal**2)
    at = nodes[:, None] * math.sqrt(1 + variance / SPREADS[link] ** 2) - variance**0.5 * normal
    if link == "logit":
        tails = expit(at), expit(-at)
    else:
        hazard = np.exp(-at)
        tails = np.exp(-hazard), -np.expm1(-hazard)
    below, above = (tail @ weight / weight.sum() for tail in tails)
    return np.where(below < above, 1, -1) * ndtri(np.minimum(below, above))


@kernel
def _read(
    spline: Floats,
    first: float,
    own: float,
    mean: Floats,
    hidden: Floats,
    ends: Floats,
    found: Floats,
) -> None:
    """Past the grid the score goes on straight. `own` is the error's variance."""
    levels, nodes = spline.shape[:2]
    for i in range(len(ends)):
        variance = max(hidden[i], -_ORIGIN / 2)  # a numerical derivative may go below zero
        shrink = 1.0 / math.sqrt(1.0 + variance / own)
        level = math.log(1.0 + variance / _ORIGIN) / (2 * _STEP)
        row = int(min(level, levels - 1)) if level > 0 else 0
        y = min(level, levels) - row
        per_variance = (level < levels) / (2 * _STEP * (variance + _ORIGIN))
        for end in range(ends.shape[1]):
            at = (ends[i, end] - mean[i]) * shrink
            if not abs(at) < np.inf:
                found[i, end, 0] = at
                continue
            place = (at - first) / _STEP
            column = int(min(max(place, 0), nodes - 1))
            x = min(max(place, 0), nodes) - column
            past = place - column - x
            score = slope = rise = 0.0
            for power in range(4):
                c = spline[row, column, power]
                tangent = (3 * c[0] * x + 2 * c[1]) * x + c[2]
                rise = rise * y + score
                score = score * y + ((c[0] * x + c[1]) * x + c[2]) * x + c[3] + past * tangent
                slope = slope * y + tangent
            slope *= shrink / _STEP
            found[i, end, 0], found[i, end, 1], found[i, end, 3 + end] = score, -slope, slope
            found[i, end, 2] = rise * per_variance - slope * at * shrink / (2 * own)
