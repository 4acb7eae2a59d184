"""Prediction intervals: what a fit keeps of its own errors, and the margins that they give."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erf, ndtri, softmax, stdtrit

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs.patterns import any_by_modality, unique_rows

MIN_ROWS = 10  # rarer patterns are pooled, so that no entry describes one subject
_PRIOR_ROWS = 10  # what a model is worth beside a pattern's, a knot's or a tail's own rows
_MAX_LEVERAGE = 0.8
_NORMAL_WIDTHS = np.arange(1, 14) / 4
_KNOTS = 0.8 * np.arange(-2, 3)  # in standard deviations of the predictions
_STEPS = np.geomspace(1e-10, 2, 1200)  # of the largest squared error
_LEVELS = erf(_NORMAL_WIDTHS / np.sqrt(2))
_TINY = 1e-150


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The size of a new subject's errors, in the data's units.

    Attributes
    ----------
    modality : ndarray of shape (p,)
    patterns : ndarray of shape (G, K)
        The modalities present in the common patterns.
    base : ndarray of shape (q,)
        The variance of noise and estimation error, or NaN if the fit cannot tell. It is
        infinite for a response with too few values.
    leverage : ndarray of shape (q,)
        The share of `base` that is estimation error.
    ratio, freedom : ndarray of shape (G + 1, q)
        Each pattern's variance over the modelled one, and its degrees of freedom. The last row is
        for all other patterns.
    knots : ndarray of shape (5, q)
        Rising predictions.
    widths : ndarray of shape (5, 13, q)
        At each knot, the half-widths in standard deviations that hold as much of the errors as
        0.25, 0.5, ..., 3.25 do of a normal distribution.
    """

    modality: Ints
    patterns: Mask
    base: Floats
    leverage: Floats
    ratio: Floats
    freedom: Floats
    knots: Floats
    widths: Floats

    @classmethod
    def of(
        cls,
        modality: Ints,
        patterns: Mask,
        counts: Floats,
        errors: Floats,
        added: Floats,
        leverage: Floats,
        held_out: Floats,
    ) -> "ErrorModel":
        """Model normal errors, from the training rows' means by pattern, the rare ones' last.

        The means are of the squared error, the variance that absent predictors add, and a row's
        pull on its own prediction. `held_out` is the cross-validated squared error, or NaN.
        """
        shares = counts / np.maximum(counts.sum(axis=0), _TINY)
        pull, kept = (shares * leverage).sum(axis=0), 1 - np.minimum(leverage, _MAX_LEVERAGE)
        # Cross-validation measured the optimism of all the patterns together. Leverage divides it.
        optimism = np.maximum(held_out - (shares * errors).sum(axis=0), 0)
        measured = errors + optimism * leverage / np.maximum(pull, _TINY)
        errors, freedom = np.where(np.isnan(held_out), errors / kept**2, measured), counts * kept
        base = np.array([*map(_base_variance, errors.T, added.T, freedom.T)])
        ratio = (freedom * errors / (base + added) + _PRIOR_ROWS) / (freedom + _PRIOR_ROWS)
        total = freedom.sum(axis=0)
        freedom = freedom + np.clip(total - freedom, 0, _PRIOR_ROWS)
        ratio[-1], freedom[-1] = 1.0, np.minimum(total, 3 * _PRIOR_ROWS)
        base[np.isnan(held_out) & (pull > _MAX_LEVERAGE)] = np.nan
        ones = np.ones(base.size)
        widths = np.tile(np.outer(_NORMAL_WIDTHS, ones), (_KNOTS.size, 1, 1))
        fields = np.minimum(pull, _MAX_LEVERAGE), ratio, np.maximum(freedom, 1)
        return cls(modality, patterns, base, *fields, np.outer(_KNOTS, ones), widths)

    def with_residuals(
        self, observed: Mask, Y: Floats, mean: Floats, added: Floats, weight: Floats
    ) -> "ErrorModel":
        """Take the errors' shape, and how their spread follows the prediction, from some rows."""
        knots, widths = self.knots.copy(), self.widths.copy()
        sizes = np.abs(Y - mean) / np.sqrt(self.ratio[self._place(observed)] * (self.base + added))
        for k in range(self.base.size):
            rows = (sizes[:, k] > 0) & (weight > 0)
            if rows.sum() >= MIN_ROWS:
                knots[:, k], widths[:, :, k] = _shape(sizes[rows, k], mean[rows, k], weight[rows])
        return replace(self, knots=knots, widths=widths)

    def margin(
        self, observed: Mask, mean: Floats, added: Floats, distance: Floats, level: float
    ) -> Floats:
        """Return half the length of each interval. A typical subject's `distance` is one."""
        if np.isnan(self.base).any():
            raise InputError(
                "The fit has nearly as many coefficients as rows, so its own errors say nothing of "
                "new ones. Raise lambda_b, or fit MultiDISCOMCV, which has held-out errors."
            )
        tail = (1 + level) / 2
        normal = np.clip(ndtri(tail), _NORMAL_WIDTHS[0], _NORMAL_WIDTHS[-1])
        shape = np.empty_like(mean)
        for k, widths in enumerate(self.widths.transpose(2, 0, 1)):
            at_knots = [np.interp(normal, _NORMAL_WIDTHS, row) / normal for row in widths]
            shape[:, k] = np.interp(mean[:, k], self.knots[:, k], at_knots)
        variance = self.base * (1 + self.leverage * (distance - 1)) + added
        factor = np.sqrt(self.ratio) * stdtrit(self.freedom, tail)
        return factor[self._place(observed)] * np.sqrt(variance) * shape

    def _place(self, observed: Mask) -> Ints:
        patterns, pattern = unique_rows(any_by_modality(observed, self.modality))
        known = {row.tobytes(): g for g, row in enumerate(self.patterns)}
        return np.array([known.get(row.tobytes(), -1) for row in patterns], np.intp)[pattern]


def _shape(sizes: Floats, fitted: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return one response's knots, and at each its scale times the scaled residuals' quantiles."""
    share = weight / weight.sum()
    centre = share @ fitted
    knots = centre + _KNOTS * np.sqrt(share @ (fitted - centre) ** 2)
    near = np.array([np.interp(fitted, knots, hat) for hat in np.eye(knots.size)])
    sizes, prior = sizes / np.sqrt(share @ sizes**2), _PRIOR_ROWS * share @ share
    scale = (near @ (share * sizes) / (share @ sizes) + prior) / (near @ share + prior)
    sizes /= scale @ near
    own = np.quantile(sizes, _LEVELS, weights=share, method="inverted_cdf")
    # A quantile with few rows beyond it is drawn to the normal's.
    normal, beyond = np.sqrt(share @ sizes**2) * _NORMAL_WIDTHS, np.minimum(_LEVELS, 1 - _LEVELS)
    drawn = (beyond * own + prior * normal) / (beyond + prior)
    return knots, np.outer(scale, np.maximum.accumulate(drawn))


def _base_variance(errors: Floats, added: Floats, freedom: Floats) -> float:
    """Return the posterior mean, under a flat prior, of the variance that all patterns share.

    Unlike a difference of variances it stays positive when absent predictors dominate the error.
    """
    steps = max(errors.max(), _TINY) * _STEPS
    total = steps + added[:, None]
    deviance = freedom @ (np.log(total) + errors[:, None] / total)
    return float(softmax(np.log(steps) - deviance / 2) @ steps)
