"""The estimating equation of continuous responses, and each row's influence on its slopes.

The columns' covariance solves (N - b) Σ = sum of w T(Σ), where T is a row's expected square about
the mean under the normal model, N the total weight, and b the degrees of freedom that filling
cells uses up. The slopes are those of Σ. With nothing missing this is least squares.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inference import reasons
from multidiscom.inference.information import missing_information, traces
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.dense import DenseNormal, maximise
from multidiscom.moments.sample import Sample

_MAX_STEPS = 1000
_TOLERANCE = 1e-4


class Equation:
    """The solution for cells with NaN, whose columns are r regressors, q responses, and others.

    `row_weight` is the mean weight of a subject, which is what a degree of freedom costs.
    """

    def __init__(self, cells: Floats, weight: Floats, r: int, q: int, row_weight: float) -> None:
        size, total = cells.shape[1], weight.sum()
        observed, self._pattern = unique_rows(~np.isnan(cells))
        used = row_weight * _degrees_used(
            observed, np.bincount(self._pattern, weight).astype(float)
        )
        self.complete, self._freedom, self._weight = not used, total - used, weight
        self._rows = rows = Sample.of(cells, cells[:, :0], weight, np.zeros(size)).compress()
        mean = rows.ones @ rows.values / rows.column_weight
        centred = rows.shifted(mean) / np.sqrt(rows.column_weight)
        model = DenseNormal(mean, centred.T @ centred)
        if not self.complete:
            tolerance = 3 * _TOLERANCE * row_weight  # the lighter the rows, the slower EM moves
            model, converged = maximise(
                rows,
                DenseNormal(mean, model.moments + 0.01 * np.eye(size)),
                lambda covariance: covariance * (total / self._freedom),
                lambda model, step: _length(model, step) < tolerance,
                0.0,
                _MAX_STEPS,
            )
            if not converged:
                raise reasons.NoEstimateError(reasons.UNSTABLE)
        self.model, self.filled = model, np.nan_to_num(cells - model.mean)
        self._spread = model.condition(self.filled, self._pattern, observed)
        # As rows of coefficients: what each regressor adds to the rest, and each response's error.
        self.contrasts, self.residuals = np.zeros((r, size)), np.eye(size)[r : r + q]
        self.contrasts[:, :r] = np.linalg.inv(model.covariance[:r, :r])
        self._slopes = self.contrasts @ model.covariance[:, r : r + q]
        self.residuals[:, :r] = -self._slopes.T

    def influence(self, targets: Ints) -> tuple[Floats, Floats, Floats]:
        """Return some regressors' slopes, each row's influence, and the information lost.

        The shapes are (targets, q), (rows, targets, q) and (targets, q). The last is the share
        that the missing cells would have given, and NaN where the rows do not decide the slope.
        """
        slopes, contrasts = self._slopes[targets], self.contrasts[targets]
        if self.complete:
            unexplained, errors = self.filled @ contrasts.T, self.filled @ self.residuals.T
            return slopes, unexplained[..., None] * errors[:, None] / self._freedom, 0 * slopes
        moments = self._moments()
        half = np.einsum("ta,kb->tkab", contrasts @ moments[:-1], self.residuals @ moments[:-1])
        influence, lost = self._influence(moments, half.reshape(-1, *moments.shape))
        influence = influence.reshape(-1, *slopes.shape)
        # The sum of the influences is a Newton step, which finishes what EM left.
        slopes = slopes + np.tensordot(self._weight, influence, 1)
        return slopes, influence, lost.reshape(slopes.shape)

    def influence_through_regressors(self, sensitivities: Floats) -> tuple[Floats, Mask]:
        """Return each row's influence on functions of the regressors' model, and if it is known.

        A function with gradients G in their covariance Σ and g in their mean is [Σ G Σ, Σ g].
        """
        moments = self._moments()
        left = moments[:, :-1] @ self.contrasts.T
        halves = left @ sensitivities @ np.c_[left, np.eye(len(left))[-1]].T
        influence, known = np.zeros((len(self.filled), len(halves))), np.ones(len(halves), bool)
        if (moved := halves.any(axis=(1, 2))).any():
            influence[:, moved], lost = self._influence(moments, halves[moved])
            known[moved] = ~np.isnan(lost)
        return influence, known

    def _moments(self) -> Floats:
        """Return Σ, with a last, constant column that carries the uncertainty of the means."""
        return block_diag(self.model.covariance, self._weight.sum() / self._freedom)

    def _influence(self, moments: Floats, halves: Floats) -> tuple[Floats, Floats]:
        forms, lost = self._solve(moments, (halves + halves.swapaxes(1, 2)) / 2)
        filled = np.c_[self.filled, np.ones(len(self.filled))]
        influence = traces(self._spread, forms)[self._pattern]
        influence += np.transpose([np.einsum("ij,ij->i", filled @ form, filled) for form in forms])
        influence -= (forms * moments).sum(axis=(1, 2)) * self._freedom / self._weight.sum()
        return influence, lost

    def _solve(self, moments: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        """Divide by the observed information, by conjugate gradients on that of complete rows."""
        rows, values = self._rows, self._rows.shifted(self.model.mean)
        spread = self.model.condition(values, rows.pattern, rows.observed)
        filled, precision = replace(rows, values=np.c_[values, rows.ones]), np.linalg.inv(moments)
        forms, left = np.zeros_like(gradients), gradients.copy()
        direction = precision @ left @ precision / self._freedom
        first = _inner(direction, left)
        length, active = first.copy(), np.ones(len(forms), bool)
        for _ in range(_MAX_STEPS):
            image = self._freedom * moments @ direction @ moments
            image -= missing_information(spread, direction, filled)
            curvature = _inner(direction, image)
            step = (active * length / np.where(curvature > 0, curvature, np.nan))[:, None, None]
            forms += np.where(active[:, None, None], step * direction, 0)
            left -= step * (image + image.swapaxes(1, 2)) / 2  # any asymmetry would grow
            guess = precision @ left @ precision / self._freedom
            guess = (guess + guess.swapaxes(1, 2)) / 2
            previous, length = length, _inner(guess, left)
            active &= length > _TOLERANCE**2 * first
            if not active.any():
                break
            direction = guess + (length / previous)[:, None, None] * direction
        return forms, np.where(active, np.nan, 1 - first / _inner(forms, gradients))


def _degrees_used(observed: Mask, weight: Floats) -> float:
    """Return b, from each pattern's weight.

    With one incomplete pattern it is the number of coefficients that fill a cell, which makes the
    spread of filled cells unbiased. Overlapping patterns each pay it, so it falls toward a half.
    """
    incomplete = weight * ~observed.all(axis=1)
    if not incomplete.any():
        return 0.0
    nested = (weight - incomplete).sum() / (observed.T * weight @ observed).min()
    return float(np.average(observed.sum(axis=1) + 1, weights=incomplete) * (1 + nested) / 2)


def _length(model: DenseNormal, step: Floats) -> float:
    """Return the length of a step in the mean and covariance, in units that make Σ the identity."""
    scaled = step @ model.precision
    return float(np.sqrt(abs(scaled[0] @ step[0] + np.vdot(scaled[1:], scaled[1:].T))))


def _inner(left: Floats, right: Floats) -> Floats:
    return np.einsum("tab,tab->t", left, right)
