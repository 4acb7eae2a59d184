"""The estimating equation of continuous responses, and each row's influence on its slopes.

The columns' covariance solves (N - b) Σ = sum of w T(Σ), where T is a row's expected square about
the mean under the normal model, N the total weight, and b the degrees of freedom that filling
cells uses up. The slopes are those of Σ. With nothing missing this is least squares.
"""

from collections.abc import Callable

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inference import reasons
from multidiscom.inference.information import Information, quadratics, traces
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.dense import DenseNormal, maximise
from multidiscom.moments.packed import definite_inverse
from multidiscom.moments.sample import Rows, fewer_rows

_MAX_STEPS = 1000
_TOLERANCE = 1e-4
_TALL = 40  # rows that a pattern must shed for it to pay


class Equation:
    """The solution for cells with NaN, whose columns are r regressors, q responses, and others.

    `row_weight` is the mean weight of a subject, which is what a degree of freedom costs.
    """

    def __init__(self, cells: Floats, weight: Floats, r: int, q: int, row_weight: float) -> None:
        size, total, absent = cells.shape[1], weight.sum(), np.isnan(cells)
        self._weight, self._freedom, self._planned = weight, total, 0
        self._information: Information | None = None
        values, gaps = np.where(absent, 0.0, cells), absent.any()
        observed, self._pattern = ~absent[:1], np.zeros(len(cells), np.intp)
        if gaps:
            observed, self._pattern = unique_rows(~absent)
        self._rows = rows = _compressed(values, weight, self._pattern, observed)
        mean = rows.ones @ rows.values / rows.column_weight
        centred = rows.shifted(mean) / np.sqrt(rows.column_weight)
        self.model = DenseNormal(mean, centred.T @ centred)
        incomplete = rows.weight * ~observed.all(axis=1)
        self.complete = not incomplete.any()
        if not self.complete:
            rarest = (observed.T * rows.weight @ observed).min()
            self._freedom -= row_weight * _degrees_used(observed, incomplete, total, rarest)
            tolerance = 3 * _TOLERANCE * row_weight  # the lighter the rows, the slower EM moves
            self.model, converged = maximise(
                rows,
                DenseNormal(mean, self.model.moments + 0.01 * np.eye(size)),
                lambda covariance: covariance * (total / self._freedom),
                lambda model, step: _length(model, step) < tolerance,
                0.0,
                _MAX_STEPS,
            )
            if not converged:
                raise reasons.NoEstimateError(reasons.UNSTABLE)
            # An error in Λ is spread over all its entries, but can hide in a pair seldom seen.
            self._tolerance = _TOLERANCE * max(2 * size * (rarest - size * row_weight) / total, 1)
        self.filled = np.where(absent, 0.0, values - self.model.mean)
        if gaps:
            self._spread = self.model.condition(self.filled, self._pattern, observed)
        # As rows of coefficients: what each regressor adds to the rest, and each response's error.
        covariance = self.model.covariance
        self.contrasts, self.residuals = np.zeros((r, size)), np.eye(q, size, r)
        self.contrasts[:, :r] = definite_inverse(covariance[:r, :r].copy())
        self.slopes = self.contrasts @ covariance[:, r : r + q]
        self.residuals[:, :r] = -self.slopes.T

    def plan(self, targets: int) -> int:
        """Prepare for this many regressors' influences, and return the cells that each takes."""
        self._planned = targets * max(len(self.residuals), 1)
        return len(self.residuals) * len(self.filled)

    def influence(self, combinations: Floats) -> tuple[Floats, Floats, Floats]:
        """Return some combinations of the slopes, each row's influence, and the information lost.

        The shapes are (m, q), (rows, m, q) and (m, q), for m of them. The last is the share
        that the missing cells would have given, and NaN where the rows do not decide a slope.
        """
        slopes, contrasts = combinations @ self.slopes, combinations @ self.contrasts
        if self.complete:
            unexplained, errors = self.filled @ contrasts.T, self.filled @ self.residuals.T
            return slopes, unexplained[..., None] * (errors[:, None] / self._freedom), 0 * slopes
        moments, (j, k) = self._moments(), np.divmod(np.arange(slopes.size), slopes.shape[1])
        left, right = moments[:, :-1] @ contrasts.T, moments[:, :-1] @ self.residuals.T
        influence, lost = self._influence(
            moments, lambda some: left[:, None].take(j[some], 2) * right.take(k[some], 1), j.size
        )
        # The sum of the influences is a Newton step, which finishes what EM left.
        slopes = slopes + (self._weight @ influence).reshape(slopes.shape)
        return slopes, influence.reshape(-1, *slopes.shape), lost.reshape(slopes.shape)

    def influence_through_regressors(self, sensitivities: Floats) -> tuple[Floats, Mask]:
        """Return each row's influence on functions of the regressors' model, and if it is known.

        A function with gradients G in their covariance Σ and g in their mean is [Σ G Σ, Σ g].
        """
        moments = self._moments()
        left = moments[:, :-1] @ self.contrasts.T
        halves = left @ sensitivities @ np.column_stack((left, np.eye(len(left))[-1])).T
        influence, known = np.zeros((len(self.filled), len(halves))), np.ones(len(halves), bool)
        if (moved := np.flatnonzero(halves.any(axis=(1, 2)))).size:
            influence[:, moved], lost = self._influence(
                moments, lambda some: halves[moved[some]].transpose(1, 2, 0), moved.size
            )
            known[moved] = ~np.isnan(lost)
        return influence, known

    def _moments(self) -> Floats:
        """Return Σ, with a last, constant column that carries the uncertainty of the means."""
        moments = np.zeros((self.model.mean.size + 1,) * 2)
        moments[:-1, :-1] = self.model.covariance
        moments[-1, -1] = self._weight.sum() / self._freedom
        return moments

    def _influence(
        self, moments: Floats, halves: Callable[[slice], Floats], count: int
    ) -> tuple[Floats, Floats]:
        """Return the influences and the information lost, for the symmetric parts of `halves`."""
        if self._information is None:
            rows, values = self._rows, self._rows.shifted(self.model.mean)
            spread = self.model.condition(values, rows.pattern, rows.observed)
            rows = Rows(
                np.column_stack((values, rows.ones)), rows.ones, rows.pattern, rows.observed
            )
            self._information = Information(
                moments, self._freedom, rows, spread, max(count, self._planned)
            )
        information, n = self._information, len(self.filled)
        columns = np.ones((len(moments), n), information.dtype)
        columns[:-1] = self.filled.T
        influence, lost = np.empty((n, count)), np.empty(count)
        for first in range(0, count, information.batch):
            some = slice(first, first + information.batch)
            half = halves(some).astype(information.dtype, copy=False) / 2
            forms, lost[some] = information.solve(half + half.swapaxes(0, 1), self._tolerance)
            expected = traces(forms, self._spread)
            expected -= moments.ravel() @ forms.reshape(moments.size, -1) / moments[-1, -1]
            influence[:, some] = quadratics(forms, columns).T + expected[self._pattern]
        return influence, lost


def _compressed(values: Floats, weight: Floats, pattern: Ints, observed: Mask) -> Rows:
    """Return weighted rows in order of pattern, with a square root for each tall one's."""
    order, counts = np.argsort(pattern, kind="stable"), np.bincount(pattern)
    rows = np.column_stack((values, np.ones(len(values))))[order] * np.sqrt(weight[order, None])
    kept, ends = weight[order] > 0, counts.cumsum()
    for g in np.flatnonzero(counts > _TALL + 1.5 * observed.sum(axis=1)) if len(counts) > 1 else ():
        own = slice(ends[g] - counts[g], ends[g])
        root = fewer_rows(rows[own])
        rows[own][: len(root)], kept[own] = root, np.arange(counts[g]) < len(root)
    return Rows(rows[kept, :-1], rows[kept, -1], pattern[order[kept]], observed)


def _degrees_used(observed: Mask, incomplete: Floats, total: float, rarest: float) -> float:
    """Return b, from the weights of the incomplete patterns, of all rows, and of the rarest pair.

    With one incomplete pattern it is the number of coefficients that fill a cell, which makes the
    spread of filled cells unbiased. Overlapping patterns each pay it, so it falls toward a half.
    """
    cells, nested = (
        (incomplete @ observed).sum() / incomplete.sum(),
        (total - incomplete.sum()) / rarest,
    )
    return float((1 + cells) * (1 + nested) / 2)


def _length(model: DenseNormal, step: Floats) -> float:
    """Return the length of a step in the mean and covariance, in units that make Σ the identity."""
    scaled = step @ model.precision
    return float(np.sqrt(abs(scaled[0] @ step[0] + np.vdot(scaled[1:], scaled[1:].T))))
