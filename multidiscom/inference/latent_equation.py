"""The estimating equation of a response that is not continuous, and each row's influence.

The regressors' normal model comes from `NormalEquation`. Given that, the response's likelihood is
maximised by Newton's method, and its first-order bias is taken off.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from multidiscom._guards import NEGLIGIBLE, NUDGE, TINY
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families import Law, Record
from multidiscom.inference import reasons
from multidiscom.inference.equation import NormalEquation
from multidiscom.inference.filling import Filling
from multidiscom.inference.likelihood import BOTH, Likelihood, gaps
from multidiscom.inference.maximum import Point
from multidiscom.inference.outcomes import Outcome
from multidiscom.missingness.table import Table

FEW_REGRESSORS = 10  # up to which complete rows get plain maximum likelihood, as in other software
_DIVERGED = 100.0  # a variance, of a slope or of the latent mean, in units of the error's


class LatentEquation:
    """The `Equation` of the regressors' `cells`, and the response in a `column` of the table."""

    def __init__(
        self, outcome: Outcome, cells: Floats, weight: Floats, table: Table, column: int
    ) -> None:
        n, r = cells.shape
        self.outcome = outcome.among(weight, table, not np.isnan(cells[weight > 0]).any())
        family, y = self.outcome.family, self.outcome.y
        own = float(table.mean[column]), float(table.scale[column])
        self.origin, self.scale = own if family.has_unit else (0.0, 1.0)  # of the latent columns
        # The bias and the ridge are those of the effective number of subjects.
        self.unit = weight.sum() / (weight**2 / table.subjects).sum()
        self.weight = weight = weight * self.unit
        row_weight = weight.sum() / (table.subjects @ (weight > 0))
        self.normal = NormalEquation(cells, weight, r, 0, row_weight)
        self.regressors, filling = self.normal.regressors, self.normal.filling
        self.likelihood = likelihood = self.likelihood_of(filling, y)
        # The start has no effects, and the marginal thresholds.
        q, cuts = likelihood.q, family.start(y, weight).cuts
        start = np.r_[np.zeros(q * likelihood.design.shape[1] + family.has_unit), cuts]
        self.point = Point(likelihood, weight, start).maximum()
        self.diverged = self._separation(cells[weight > 0])
        self.held = likelihood.slopes[:, self.diverged]
        if r > FEW_REGRESSORS or not filling.complete:
            self.point = self._debiased(table)
        self.theta, self._inverse = self.point.theta, self.point.inverse(self.held)
        self.slopes = self.theta[likelihood.slopes.T]
        told = np.maximum(-np.einsum("ikk->i", self.point.hessians[:, :q, :q]), 0.0)
        self.design = np.c_[filling.values, np.ones(n)] * np.sqrt(told)[:, None]

    def likelihood_of(self, filling: Filling, y: Record) -> Likelihood:
        """Return that of any rows, in this equation's units."""
        found = Likelihood.of(filling, self.outcome.family, y)
        lower, upper = (np.array(found.cells[:2]) - self.origin) / self.scale
        return replace(found, cells=found.cells._replace(lower=lower, upper=upper))

    def law(self, values: Floats, offset: Floats) -> Law:
        """Return the response's, given complete regressors and an `offset` to the latent means."""
        likelihood, q = self.likelihood, self.likelihood.q
        coef, rest = np.split(self.theta, [q * likelihood.design.shape[1]])
        design = replace(likelihood, values=values).design
        mean = self.origin + self.scale * (design @ coef.reshape(q, -1).T + offset)
        errors = likelihood.errors * (self.scale * np.exp(rest[: likelihood.has_unit].sum())) ** 2
        return Law(mean, np.zeros((len(mean), q, q)), errors, rest[likelihood.has_unit :])

    def _separation(self, cells: Floats) -> Mask:
        """Return the two-valued regressors that decide the response. Any other ends the fit."""
        places, model = self.likelihood.slopes, self.regressors
        most = _DIVERGED * max(self.likelihood.family.spread, 1) ** 2
        variance = np.abs(np.linalg.inv(self.point.newton[1]).diagonal())[places]
        diverged = (variance > most * model.precision.diagonal()).any(axis=0)
        slopes = self.point.theta[places] * ~diverged
        signal = (slopes @ model.covariance * slopes).sum(axis=1).max()
        if signal > most or any(np.unique(x[x == x]).size > 2 for x in cells.T[diverged]):
            raise reasons.NoEstimateError(reasons.SEPARATED)
        return diverged

    def _debiased(self, table: Table) -> Point:
        """Take off the bias of order 1/n, which grows with the number of regressors."""
        likelihood, point = self.likelihood, self.point
        local, inverse = point.local, point.inverse(self.held)
        shifts = table.total(point.scores * (self.weight / table.weight)[:, None]) @ inverse
        spread = np.tensordot(local.jacobian, shifts.T * table.copies @ shifts, 1)
        noise = spread @ local.jacobian.swapaxes(1, 2)
        floor = NEGLIGIBLE * (1 + np.einsum("ikk->i", noise))
        noise += floor[:, None, None] * np.eye(len(noise[0]))
        axes = NUDGE * np.linalg.cholesky(noise).transpose(2, 0, 1)
        third = likelihood.evaluate(local.values + np.r_[axes, -axes])[1] - point.gradient
        own = np.einsum("ilp,ip->il", local.jacobian, shifts[table.unit])
        pull = np.einsum("ikj,ij->ik", point.hessians, own) + np.sum(third, 0) / (2 * NUDGE**2)
        bias = inverse @ local.total(self.weight, pull)
        # It is mostly a stretch of the slopes, which is undone by dividing and cannot overshoot.
        slopes = point.theta[likelihood.slopes] * ~self.diverged
        along = slopes @ self.regressors.covariance
        stretch = np.vdot(along, bias[likelihood.slopes]) / (np.vdot(along, slopes) or 1)
        if not (moved := point.moved(-bias / (1 + np.clip(stretch, 0, 1)))):
            raise reasons.NoEstimateError(reasons.UNSTABLE)
        return moved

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
        likelihood, local = self.likelihood, self.point.local
        influence = self.point.scores @ directions.T
        if not likelihood.filling.complete:
            # How each score follows the regressors' normal model, and that in turn each row.
            found = np.zeros((len(directions), *(len(self.slopes) + 1,) * 2))
            sums = likelihood.sensitivity(self.weight, self.point.gradient, 2 * local.unknown)
            for each, direction in zip(found[:, :-1], directions, strict=True):
                moved = likelihood.filling.products(direction[likelihood.slopes])
                change = np.einsum("ikl,il->ik", self.point.hessians, local.jacobian @ direction)
                more = likelihood.sensitivity(self.weight, change, local.unknown)
                each += np.tensordot(moved, sums, BOTH) + np.tensordot(local.unknown, more, BOTH)
            found[:, :-1] += direct
            influence += self.normal.influence_on(found.swapaxes(0, 1))
        return self.unit * influence.reshape(-1, *gradients.shape[:-1])

    def constancy(self, places: Ints, table: Table) -> Floats:
        """Return the p-value of a robust score test that each of some slopes does not drift."""
        likelihood, local, q = self.likelihood, self.point.local, self.likelihood.q
        first, found = -likelihood.edges.shape[1], np.full((places.size, q), np.nan)
        x = likelihood.values[:, places]
        for k, readings in enumerate(likelihood.readings(local.values)):
            if (drift := likelihood.family.drift(readings)) is None:
                break
            drift, own = gaps(drift), first + k * drift.shape[1] + np.arange(drift.shape[1])
            scores = x * np.vecdot(self.point.gradient[:, own], drift)[:, None]
            bent = np.einsum("il,ilm->im", drift, self.point.hessians[:, own])
            shared = np.einsum("im,imp->ip", bent, local.jacobian).T * self.weight @ x
            scores += self.point.scores @ (self._inverse @ shared)
            units = table.total(scores * (self.weight / table.weight)[:, None])
            found[:, k] = (table.copies @ units) ** 2 / (table.copies @ units**2 + TINY)
        return chdtrc(1, found)
