"""The estimating equation of a response that is not continuous, and each row's influence.

The regressors' normal model comes from `NormalEquation`. Given that, the response's likelihood is
maximised by Newton's method, and its first-order bias is taken off.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from multidiscom._guards import NEGLIGIBLE, TINY
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inference import reasons
from multidiscom.inference.equation import NormalEquation
from multidiscom.inference.information import MAX_STEPS
from multidiscom.inference.likelihood import BOTH, NUDGE, STEP, TOLERANCE, Likelihood, gaps
from multidiscom.inference.outcomes import Outcome
from multidiscom.missingness.table import Table

FEW_REGRESSORS = 10  # up to which complete rows get plain maximum likelihood, as in other software
_RIDGE = 1e-5  # keeps a separated fit finite, so that it can be recognised
_DIVERGED = 100.0  # a variance, of a slope or of the latent mean, in units of the error's
_HALVINGS = 20


class LatentEquation:
    """The `Equation` of the regressors' `cells`, and the response in a `column` of the table."""

    def __init__(
        self, outcome: Outcome, cells: Floats, weight: Floats, table: Table, column: int
    ) -> None:
        (n, r), self.outcome = (
            cells.shape,
            outcome.among(weight, table, not np.isnan(cells[weight > 0]).any()),
        )
        # The bias and the ridge are those of the effective number of subjects.
        self._unit = weight.sum() / (weight**2 / table.subjects).sum()
        self.weight = weight = weight * self._unit
        row_weight = weight.sum() / (table.subjects @ (weight > 0))
        self.normal = NormalEquation(cells, weight, r, 0, row_weight)
        self.regressors, filling = self.normal.regressors, self.normal.filling
        likelihood = Likelihood.of(filling, self.outcome.family, self.outcome.y)
        if likelihood.has_unit:
            ends = likelihood.cells
            lower, upper = (np.array(ends[:2]) - table.mean[column]) / table.scale[column]
            likelihood = replace(likelihood, cells=ends._replace(lower=lower, upper=upper))
        self.likelihood, self._cuts = (
            likelihood,
            likelihood.family.start(self.outcome.y, weight).cuts,
        )
        self._maximise()
        self.diverged = self._separation(cells[weight > 0])
        self._invert()
        if r > FEW_REGRESSORS or not filling.complete:
            self._debias(table)
        self.slopes, q = self.theta[self.likelihood.slopes.T], self.likelihood.q
        told = np.maximum(-np.einsum("ikk->i", self._hessians[:, :q, :q]), 0.0)
        self.design = np.c_[filling.values, np.ones(n)] * np.sqrt(told)[:, None]

    def _move(self, theta: Floats, floor: float = -np.inf) -> bool:
        """Go to some parameters, if they are in order and the objective there passes `floor`."""
        likelihood, weight = self.likelihood, self.weight
        plan, first = likelihood.family.plan, theta.size - self._cuts.size
        if not plan.keeps_order(theta[first:], self._cuts, 2 * STEP):
            return False
        theta = np.r_[theta[:first], np.maximum(theta[first:], plan.lowest)]
        local = likelihood.local(theta)
        logs, gradient = likelihood.evaluate(local.values)
        if not (objective := float(weight @ logs - _RIDGE * theta @ theta / 2)) > floor:
            return False
        self.theta, self._objective, self._local, self._gradient = theta, objective, local, gradient
        self._hessians = likelihood.hessians(local.values, gradient)
        self._information = likelihood.information(theta, local, weight, gradient, self._hessians)
        self._score = local.total(weight, gradient) - _RIDGE * theta
        self._information += _RIDGE * np.eye(theta.size)
        plan.bound(theta[first:], self._score, self._information)
        return bool(np.isfinite(self._information).all())

    def _maximise(self) -> None:
        """Start from no effects, and the marginal thresholds."""
        likelihood = self.likelihood
        start = np.zeros(likelihood.q * likelihood.design.shape[1] + likelihood.has_unit)
        moved = self._move(np.r_[start, self._cuts])
        for _ in range(MAX_STEPS):
            if not moved:
                break
            score = self._score
            # Absent regressors can make the likelihood convex in places.
            spectrum, axes = np.linalg.eigh(self._information)
            step = axes @ (score @ axes / np.maximum(np.abs(spectrum), _RIDGE))
            if score @ step < TOLERANCE:
                return
            step /= max(1.0, np.abs(step).max() / (1 + np.abs(self.theta).max()))
            start, floor = self.theta, self._objective - TOLERANCE * abs(self._objective)
            moved = any(self._move(start + step / 2**k, floor) for k in range(_HALVINGS))
        raise reasons.NoEstimateError(reasons.UNSTABLE)

    def _separation(self, cells: Floats) -> Mask:
        """Return the two-valued regressors that decide the response. Any other ends the fit."""
        places, model = self.likelihood.slopes, self.regressors
        most = _DIVERGED * max(self.likelihood.family.spread, 1) ** 2
        variance = np.abs(np.linalg.inv(self._information).diagonal())[places]
        diverged = (variance > most * model.precision.diagonal()).any(axis=0)
        slopes = self.theta[places] * ~diverged
        signal = (slopes @ model.covariance * slopes).sum(axis=1).max()
        if signal > most or any(np.unique(x[x == x]).size > 2 for x in cells.T[diverged]):
            raise reasons.NoEstimateError(reasons.SEPARATED)
        return diverged

    def _invert(self) -> None:
        # Holding a slope that has run off leaves the others as they would be without its rows.
        held = np.isin(np.arange(self.theta.size), self.likelihood.slopes[:, self.diverged])
        root = np.linalg.inv(np.linalg.cholesky(self._information + np.diag(held)))
        self._inverse = root.T @ root
        self._scores = np.einsum("il,ilp->ip", self._gradient, self._local.jacobian)

    def _debias(self, table: Table) -> None:
        """Take off the bias of order 1/n, which grows with the number of regressors."""
        likelihood, local, gradient = self.likelihood, self._local, self._gradient
        shifts = table.total(self._scores * (self.weight / table.weight)[:, None]) @ self._inverse
        spread = np.tensordot(local.jacobian, shifts.T * table.copies @ shifts, 1)
        noise = spread @ local.jacobian.swapaxes(1, 2)
        noise += (NEGLIGIBLE * (1 + np.einsum("ikk->i", noise)))[:, None, None] * np.eye(
            len(noise[0])
        )
        axes = NUDGE * np.linalg.cholesky(noise).transpose(2, 0, 1)
        third = sum(likelihood.evaluate(local.values + s * axes)[1] - gradient for s in (1, -1))
        own = np.einsum("ilp,ip->il", local.jacobian, shifts[table.unit])
        pull = np.einsum("ikj,ij->ik", self._hessians, own) + np.sum(third, 0) / (2 * NUDGE**2)
        bias = self._inverse @ local.total(self.weight, pull)
        # It is mostly a stretch of the slopes, which is undone by dividing and cannot overshoot.
        slopes = self.theta[likelihood.slopes] * ~self.diverged
        along = slopes @ self.regressors.covariance
        stretch = np.vdot(along, bias[likelihood.slopes]) / (np.vdot(along, slopes) or 1)
        if not self._move(self.theta - bias / (1 + np.clip(stretch, 0, 1))):
            raise reasons.NoEstimateError(reasons.UNSTABLE)
        self._invert()

    def influence(self, combinations: Floats) -> tuple[Floats, Floats]:
        """As in `Equation`."""
        q, places = self.likelihood.q, self.likelihood.slopes
        gradients = np.zeros((len(combinations), q, self.theta.size))
        gradients[:, np.arange(q)[:, None], places] = combinations[:, None]
        return combinations @ self.slopes, self.influence_on(gradients)

    def means(self, points: Floats, direct: Floats) -> tuple[Floats, Floats]:
        """As in `Equation`, for a response with a unit: one latent column, with an intercept."""
        gradients = np.zeros((len(points), 1, self.theta.size))
        gradients[:, 0, : points.shape[1] + 1] = np.c_[points, np.ones(len(points))]
        return gradients @ self.theta, self.influence_on(gradients, direct[:, 0])

    def influence_on(self, gradients: Floats, direct: Floats | float = 0.0) -> Floats:
        """Return each row's influence on some functions, from their gradients in θ.

        Any `direct` gradients G in the regressors' moments come as Σ G Σ, less its last row.
        """
        directions = gradients.reshape(-1, self.theta.size) @ self._inverse
        influence, likelihood, local = self._scores @ directions.T, self.likelihood, self._local
        if not likelihood.filling.complete:
            # How each score follows the regressors' normal model, and that in turn each row.
            found = np.zeros((len(directions), *(len(self.slopes) + 1,) * 2))
            sums = likelihood.sensitivity(self.weight, self._gradient, 2 * local.unknown)
            for each, direction in zip(found[:, :-1], directions, strict=True):
                moved = likelihood.filling.products(direction[likelihood.slopes])
                change = np.einsum("ikl,il->ik", self._hessians, local.jacobian @ direction)
                more = likelihood.sensitivity(self.weight, change, local.unknown)
                each += np.tensordot(moved, sums, BOTH) + np.tensordot(local.unknown, more, BOTH)
            found[:, :-1] += direct
            influence += self.normal.influence_on(found.swapaxes(0, 1))
        return self._unit * influence.reshape(-1, *gradients.shape[:-1])

    def constancy(self, places: Ints, table: Table) -> Floats:
        """Return the p-value of a robust score test that each of some slopes does not drift."""
        likelihood, local, q = self.likelihood, self._local, self.likelihood.q
        first, found = -likelihood.edges.shape[1], np.full((places.size, q), np.nan)
        x = likelihood.values[:, places]
        for k, readings in enumerate(likelihood.readings(local.values)):
            if (drift := likelihood.family.drift(readings)) is None:
                break
            drift, own = gaps(drift), first + k * drift.shape[1] + np.arange(drift.shape[1])
            scores = x * np.vecdot(self._gradient[:, own], drift)[:, None]
            bent = np.einsum("il,ilm->im", drift, self._hessians[:, own])
            shared = np.einsum("im,imp->ip", bent, local.jacobian).T * self.weight @ x
            scores += self._scores @ (self._inverse @ shared)
            units = table.total(scores * (self.weight / table.weight)[:, None])
            found[:, k] = (table.copies @ units) ** 2 / (table.copies @ units**2 + TINY)
        return chdtrc(1, found)
