"""Prediction intervals: what a fit keeps of its own errors, and the margins that they give."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erf, ndtri, stdtrit

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs.patterns import any_by_modality, unique_rows

MIN_ROWS = 10  # rarer patterns are pooled, so that no entry describes one subject
_PRIOR_ROWS = 10  # what a model is worth beside a pattern's, or a tail's, own rows
_MAX_LEVERAGE = 0.8
_NORMAL_WIDTHS = np.linspace(0.25, 3.25, 13)
_KNOTS = np.linspace(-1.6, 1.6, 5)  # in standard deviations of the predictions
_STEPS = np.geomspace(1e-10, 2, 1200)  # of the largest squared error
_STRIDE = 24  # steps: a factor of 1.6
_NEGLIGIBLE = -60.0  # a log weight, beside the largest
_FLOOR = 1e-9  # of a row's weight at a knot
_BATCH_CELLS = 2**15
_PLACES, _LEVELS = np.arange(_KNOTS.size), erf(_NORMAL_WIDTHS / np.sqrt(2))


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
        shares = counts / np.maximum(counts.sum(axis=0), 1e-300)
        pull, kept = (shares * leverage).sum(axis=0), 1 - np.minimum(leverage, _MAX_LEVERAGE)
        # Cross-validation measured the optimism of all the patterns together. Leverage divides it.
        optimism = np.maximum(held_out - (shares * errors).sum(axis=0), 0)
        measured = errors + optimism * leverage / np.maximum(pull, 1e-300)
        errors, freedom = np.where(np.isnan(held_out), errors / kept**2, measured), counts * kept
        base = _base_variance(errors, added, freedom)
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
        counted = (sizes > 0) & (weight > 0)[:, None]
        # The residuals of a fit that nearly interpolates do not have the errors' shape.
        shaped = np.flatnonzero((self.leverage < 0.25) & (counted.sum(axis=0) >= MIN_ROWS))
        for k in _batches(shaped, len(Y) * _KNOTS.size):
            rows = counted.T[k]
            size, fitted = np.where(rows, sizes.T[k], 0.0), np.where(rows, mean.T[k], 0.0)
            share = rows * weight
            share /= share.sum(axis=1, keepdims=True)
            centre = np.vecdot(share, fitted)
            fitted -= centre[:, None]
            spread = np.maximum(np.sqrt(np.vecdot(share, fitted**2)), 1e-6 * np.sqrt(self.base[k]))
            knots[:, k] = centre + np.outer(_KNOTS, spread)
            size /= np.sqrt(np.vecdot(share, size**2))[:, None]
            widths[:, :, k] = _local_widths(size, share, fitted / spread[:, None]).swapaxes(1, 2)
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


def _batches(responses: Ints, cells_each: int) -> list[Ints]:
    """Split responses, so that the arrays of a batch stay in the processor's cache."""
    size = max(_BATCH_CELLS // max(cells_each, 1), 1)
    return [responses[start : start + size] for start in range(0, responses.size, size)]


def _local_widths(sizes: Floats, share: Floats, fitted: Floats) -> Floats:
    """Return each knot's widths: its scale, times the quantiles of the errors over their scales.

    The arguments have a row per response, and `fitted` is standardised. A size of zero has no
    share. The result has the shape (knots, responses, levels).
    """
    place = (np.clip(fitted, _KNOTS[0], _KNOTS[-1]) - _KNOTS[0]) / (_KNOTS[1] - _KNOTS[0])
    # The last layer is for all the errors. A knot with no row near it takes them all too.
    near = np.empty((_KNOTS.size + 1, *sizes.shape))
    hats = np.abs(np.subtract(place, _PLACES[:, None, None], out=near[:-1]), out=near[:-1])
    np.clip(np.subtract(1 + _FLOOR, hats, out=hats), _FLOOR, 2, out=hats)
    near[-1] = 1.0
    totals = np.vecdot(near, share)
    counts = totals**2 / np.einsum("kri,kri,ri->kr", near, near, share**2)
    means = np.vecdot(near, share * sizes) / totals
    scale = ((means / means[-1]) ** (counts / (counts + 3 * _PRIOR_ROWS)))[:-1]
    blend = (scale.T[:, None] @ hats.swapaxes(0, 1))[:, 0] - _FLOOR * scale.sum(axis=0)[:, None]
    sizes = sizes / blend
    normal = np.outer(np.sqrt(np.vecdot(share, sizes**2)), _NORMAL_WIDTHS)
    near *= share
    found = _quantiles(sizes, near, totals)
    beyond = counts[..., None] * np.minimum(_LEVELS, 1 - _LEVELS)
    overall = _drawn_to(normal, found[-1], beyond[-1])
    return scale[..., None] * _drawn_to(overall, found[:-1], beyond[:-1])


def _quantiles(sizes: Floats, weights: Floats, totals: Floats) -> Floats:
    """Interpolate each row's positive sizes at `_LEVELS`, under each layer of weights.

    A size stands at the middle of its weight. One running sum serves all the layers and rows,
    and is written over `weights`.
    """
    layers, m, n = weights.shape
    start = n * np.arange(m)[:, None]
    order = (np.argsort(sizes, axis=1) + start).ravel()
    weights *= 1 / totals[..., None]
    reached, weights = weights.ravel(), weights.reshape(layers, -1).take(order, axis=1).ravel()
    weights.cumsum(out=reached)
    origin = np.r_[0, reached[n - 1 : -1 : n]].reshape(layers, m, 1)
    own = np.searchsorted(reached, origin + _LEVELS)
    past = origin + _LEVELS - reached[own] + weights[own] / 2
    step = np.where(past > 0, 1, -1)
    step *= (own % n + step < n) & (own % n + step >= (sizes == 0).sum(axis=1, keepdims=True))
    here, there = (sizes.take(order[each % order.size]) for each in (own, own + step))
    return here + (there - here) * 2 * np.abs(past) / (weights[own] + weights[own + step])


def _drawn_to(prior: Floats, quantiles: Floats, beyond: Floats) -> Floats:
    """Return quantiles, drawn to `prior` where few rows lie beyond them."""
    drawn = (beyond * quantiles + _PRIOR_ROWS * prior) / (beyond + _PRIOR_ROWS)
    return np.maximum.accumulate(drawn, axis=-1)


def _base_variance(errors: Floats, added: Floats, freedom: Floats) -> Floats:
    """Return the posterior mean, under a flat prior, of the variance that all patterns share.

    Unlike a difference of variances it stays positive when absent predictors dominate the error.
    """
    top = np.maximum(errors.max(axis=0), 1e-150)
    errors, added, freedom = (
        each[freedom.any(axis=1)].T for each in (errors / top, added / top, freedom)
    )

    def log_posterior(k: Ints, steps: Floats) -> Floats:
        total = steps + added[k, :, None]
        deviance = freedom[k, None] @ (np.log(total) + errors[k, :, None] / total)
        fit = np.log(steps) - 0.5 * deviance[:, 0]
        return np.maximum(fit - fit.max(axis=1, keepdims=True), _NEGLIGIBLE)

    # A first look, at a few of the steps, shows which of them have any weight.
    few, base = np.r_[0 : _STEPS.size : _STRIDE, _STEPS.size - 1], np.empty(top.size)
    for k in _batches(np.arange(top.size), freedom.shape[1] * 4 * few.size):
        likely = few[(log_posterior(k, _STEPS[few]) != _NEGLIGIBLE).any(axis=0)]
        steps = _STEPS[max(likely[0] - _STRIDE, 0) : likely[-1] + _STRIDE]
        weight = np.exp(log_posterior(k, steps))
        base[k] = weight @ steps / weight.sum(axis=1)
    return top * base
