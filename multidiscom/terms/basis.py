"""One predictor's spline basis, as components from the smoothest to the roughest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh

from multidiscom._typing import Floats

_KNOT_SUBJECTS = 10  # a knot is the mean of so many, and so is no subject's value
MIN_SUBJECTS = 3 * _KNOT_SUBJECTS
_DEGREE = 3
_BOUND = 2.5  # standard deviations
_INTERVALS = 10  # between knots
_LONG_TAILS = 4.5  # a kurtosis; the normal's is 3
_RESOLUTION = 1e-3  # closer knots would let a curve jump, and make its roughness singular


@dataclass(frozen=True, eq=False)
class Basis:
    """Cubic splines of one predictor, uncorrelated and of unit variance in the training data.

    Attributes
    ----------
    knots : ndarray
        Rising. The first and last enclose the training values, and the splines are flat beyond.
    components : ndarray of shape (knots + 2, m)
        Each component's B-spline coefficients. The first is a trend, and the second has one bend.
    """

    knots: Floats
    components: Floats

    def __call__(self, x: Floats) -> Floats:
        """Return the components at some values, with NaN for a missing one."""
        return _spline(self.knots, self.components)(np.clip(x, self.knots[0], self.knots[-1]))

    def leading(self, count: int) -> "Basis":
        """Keep the smoothest components."""
        return Basis(self.knots, self.components[:, :count].copy())

    @classmethod
    def of(cls, x: Floats, subjects: Floats) -> "Basis":
        """Learn from values that are not all equal, each of which counts as some subjects."""
        order = np.argsort(x)
        x, share, n = x[order], subjects[order] / subjects.sum(), subjects.sum()
        mean = share @ x
        scale = np.sqrt(share @ (x - mean) ** 2)
        z = (x - mean) / scale
        knots = _knots(z, share, n)
        size = knots.size + _DEGREE - 1
        splines = _spline(knots, np.eye(size))
        values = splines(np.clip(z, knots[0], knots[-1]))
        centre = share @ values
        covariance = (values.T * share) @ values - np.outer(centre, centre)
        # Roughness is measured along x, or from knot to knot, as in ranks, if x has long tails.
        steps = (splines.t[_DEGREE + 1 : -1] - splines.t[1 : -_DEGREE - 1]) / _DEGREE
        if has_long_tails(z, share):
            steps = np.ones(size - 1)
        steps = np.maximum(steps / steps.sum(), _RESOLUTION)
        slopes = np.diff(np.eye(size), axis=0) / steps[:, None]
        bends = np.diff(slopes, axis=0) / np.sqrt(steps[1:] + steps[:-1])[:, None]
        # The last two terms only make it definite: they give a line and a constant a small cost.
        roughness = bends.T @ bends + 0.01 * (slopes.T * steps) @ slopes + 1.0
        variance, vectors = eigh(covariance, roughness, check_finite=False)
        rank = int((variance > 1e-11 * variance[-1]).sum())
        count = min(size - 1, int(np.count_nonzero(np.diff(x))), rank)
        vectors = vectors[:, : -count - 1 : -1] / np.sqrt(variance[: -count - 1 : -1])
        vectors -= centre @ vectors  # B-splines sum to one
        return cls(mean + scale * knots, vectors * np.where(vectors[-1] < 0, -1.0, 1.0))


def has_long_tails(z: Floats, weight: Floats) -> bool:
    """Whether standardised values are too spread out for a line in them to be a safe trend."""
    return bool(np.average((z * z) ** 2, weights=weight) > _LONG_TAILS)


def bounded(components: Floats) -> Floats:
    """Return components as they enter a product, which must not magnify two extremes at once."""
    return np.clip(components, -_BOUND, _BOUND)


def _spline(knots: Floats, coefficients: Floats) -> Any:
    from scipy.interpolate import BSpline

    padded = np.concatenate(([knots[0]] * _DEGREE, knots, [knots[-1]] * _DEGREE))
    return BSpline.construct_fast(padded, np.ascontiguousarray(coefficients), _DEGREE)


def _knots(z: Floats, share: Floats, n: float) -> Floats:
    """Place knots among sorted, standardised values, closer in rank toward the ends."""
    width = min(_KNOT_SUBJECTS / n, 0.5)
    starts = (1 - width) * (1 - np.cos(np.linspace(0, np.pi, _INTERVALS + 1))) / 2
    cumulative = np.cumsum(np.r_[0, share]), np.cumsum(np.r_[0, share * z])
    knots = (np.interp(starts + width, *cumulative) - np.interp(starts, *cumulative)) / width
    # The ends move out by a power of two, which encloses the data and hides its extremes.
    for end, sign in ((0, -1), (-1, 1)):
        if (beyond := sign * (z[end] - knots[end])) > 0:
            knots[end] += sign * 2 ** np.ceil(np.log2(beyond))
    apart = (np.diff(knots[:-1]) > _RESOLUTION) & (knots[-1] - knots[1:-1] > _RESOLUTION)
    return knots[np.r_[True, apart, True]]
