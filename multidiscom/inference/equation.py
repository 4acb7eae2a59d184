"""The estimating equation of continuous responses, and each row's influence on its slopes.

The columns' covariance solves (N - b) Σ = sum of w T(Σ), where T is a row's expected square about
the mean under the normal model, N the total weight, and b the degrees of freedom that filling
cells uses up. The slopes are those of Σ. With nothing missing this is least squares.
"""

from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy.linalg import block_diag

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Mask
from multidiscom.inference import reasons
from multidiscom.inference.filling import Filling
from multidiscom.inference.information import MAX_STEPS, TOLERANCE, Information, quadratics
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.dense import DenseNormal, maximise
from multidiscom.moments.sample import Rows, fewer_rows


class Equation(Protocol):
    """The solution of an estimating equation, for r regressors and q latent columns."""

    slopes: Floats  # (r, q)
    regressors: DenseNormal
    design: Floats  # the filled regressors and a constant, scaled by what each row tells
    diverged: Mask  # the regressors whose slopes have run off

    def influence(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Return m combinations of the slopes, and the rows' influences, of shape (rows, m, q).

        They are NaN where the rows do not decide them.
        """

    def means(self, points: Floats, direct: Floats) -> tuple[Floats, Floats]:
        """The same for the latent means at m `points`, which are centred regressors.

        `direct` (m, q, r, r + 1) is how the points follow the regressors' model, as `Filling.pull`.
        """


class NormalEquation:
    """The `Equation` of cells with NaN, whose columns are r regressors, q responses, and others.

    `row_weight` is the mean weight of a subject, which is what a degree of freedom costs.
    """

    def __init__(self, cells: Floats, weight: Floats, r: int, q: int, row_weight: float) -> None:
        cells, self._weight = np.where(weight[:, None] > 0, cells, 0.0), weight
        seen, self._freedom = ~np.isnan(cells), weight.sum()
        mean = weight @ np.where(seen, cells, 0.0) / (weight @ seen)
        scaled = np.where(seen, cells - mean, 0.0) * np.sqrt(weight[:, None] / (weight @ seen))
        model = DenseNormal(mean, scaled.T @ scaled)
        model = model if seen.all() else self._maximise(cells, model, row_weight)
        self.filling, self.regressors = Filling(cells, model), model.leading(r)
        self.design, self.diverged = (
            np.c_[self.filling.values[:, :r], np.ones(len(cells))],
            np.zeros(r, bool),
        )
        # As rows of coefficients: what each regressor adds to the rest, and each response's error.
        self._contrasts, self._residuals = np.zeros((r, mean.size)), np.eye(q, mean.size, r)
        self._contrasts[:, :r] = self.regressors.precision
        self.slopes = self._contrasts @ model.covariance[:, r : r + q]
        self._residuals[:, :r] = -self.slopes.T
        self.residuals = self.filling.values @ self._residuals.T

    def _maximise(self, cells: Floats, start: DenseNormal, row_weight: float) -> DenseNormal:
        self._rows = rows = _compressed(cells, self._weight)
        # As in REML, b is the number of coefficients that fill a cell.
        total, incomplete = self._freedom, rows.weight * ~rows.observed.all(axis=1)
        self._freedom -= row_weight * (1 + (incomplete @ rows.observed).sum() / incomplete.sum())
        tolerance = 3 * TOLERANCE * row_weight  # the lighter the rows, the slower EM moves
        model, converged = maximise(
            rows,
            start,
            lambda covariance: covariance * (total / self._freedom),
            lambda model, step: _length(model, step) < tolerance,
            0.0,
            MAX_STEPS,
        )
        if not converged:
            raise reasons.NoEstimateError(reasons.UNSTABLE)
        return model

    def influence(self, combinations: Floats) -> tuple[Floats, Floats]:
        """As in `Equation`."""
        return self._at(combinations, 0.0)

    def means(self, points: Floats, direct: Floats) -> tuple[Floats, Floats]:
        """As in `Equation`."""
        return self._at(points, 1.0, direct)

    def _at(
        self, points: Floats, one: float, direct: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return combinations of the slopes, plus `one` times the responses' means."""
        (r, q), contrasts = self.slopes.shape, points @ self._contrasts
        values = points @ self.slopes + one * self.filling.model.mean[r : r + q]
        if self.filling.complete:
            unexplained, errors = self.filling.values @ contrasts.T, self.residuals
            return values, (unexplained[..., None] + one) * (errors[:, None] / self._freedom)
        left, right = (self._moments[:, :-1] @ each.T for each in (contrasts, self._residuals))
        left[-1] = one
        gradients = np.einsum("aj,bk->ajkb", left, right)
        if direct is not None:  # the other columns follow the regressors
            lift = block_diag(self._moments[:-1, :r] @ self.regressors.precision, 1.0)
            gradients += (lift[:, :r] @ direct @ lift.T).transpose(2, 0, 1, 3)
        influence = self.influence_on(gradients.reshape(len(left), -1, len(left)))
        influence = influence.reshape(-1, *values.shape)
        # The sum of the influences is a Newton step, which finishes what EM left.
        return values + np.tensordot(self._weight, influence, 1), influence

    def influence_on(self, gradients: Floats) -> Floats:
        """Return each row's influence on some functions of the model, from their Σ G Σ.

        G is a function's gradient in `_moments`, and only its symmetric part counts.
        """
        forms, filling = self._information.solve(gradients), self.filling
        (n, d), moments = filling.values.shape, self._moments
        flat = forms[:d, :, :d].swapaxes(1, 2).reshape(d * d, -1)
        expected = filling.covariances.reshape(-1, d * d) @ flat
        expected -= np.einsum("ab,atb->t", moments, forms) / moments[-1, -1]
        columns = np.vstack((filling.values.T, np.ones(n))).astype(forms.dtype, "C")
        return np.asarray(quadratics(forms, columns).T + expected[filling.pattern], float)

    @lazy
    def _moments(self) -> Floats:
        """Σ, with a last, constant column that carries the uncertainty of the means."""
        return block_diag(self.filling.model.covariance, self._weight.sum() / self._freedom)

    @lazy
    def _information(self) -> Information:
        rows, model = self._rows, self.filling.model
        spread = model.condition_each(
            values := rows.shifted(model.mean), rows.pattern, rows.observed
        )
        filled = replace(rows, values=np.column_stack((values, rows.ones)))
        return Information(self._moments, self._freedom, filled, spread)


def _compressed(cells: Floats, weight: Floats) -> Rows:
    """Return weighted rows in order of pattern, with a square root for each tall one's."""
    (observed, pattern), values = unique_rows(~np.isnan(cells)), np.nan_to_num(cells)
    order, counts = np.argsort(pattern, kind="stable"), np.bincount(pattern)
    rows = np.column_stack((values, np.ones(len(values))))[order] * np.sqrt(weight[order, None])
    kept, ends = weight[order] > 0, counts.cumsum()
    for g in np.flatnonzero(counts > 2 * rows.shape[1]):
        own = slice(ends[g] - counts[g], ends[g])
        root = fewer_rows(rows[own])
        rows[own][: len(root)], kept[own] = root, np.arange(counts[g]) < len(root)
    return Rows(rows[kept, :-1], rows[kept, -1], pattern[order[kept]], observed)


def _length(model: DenseNormal, step: Floats) -> float:
    """Return the length of a step in the mean and covariance, in units that make Σ the identity."""
    scaled = step @ model.precision
    return float(np.sqrt(abs(scaled[0] @ step[0] + np.vdot(scaled[1:], scaled[1:].T))))
