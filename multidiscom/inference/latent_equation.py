"""The estimating equation of a response that is not continuous, and each row's influence.

The regressors' normal model comes from `Equation`. Given that, the response's likelihood is
maximised by Newton's method, and its first-order bias is taken off.
"""

import numpy as np
from scipy.special import ndtri

from multidiscom._typing import Floats, Mask
from multidiscom.families import Cells
from multidiscom.inference import reasons
from multidiscom.inference.equation import Equation
from multidiscom.inference.information import products
from multidiscom.inference.likelihood import STEP, Filling, Likelihood
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.population import Population
from multidiscom.inference.risk import Risk
from multidiscom.missingness.table import Table
from multidiscom.moments.dense import DenseNormal

_MAX_STEPS = 100
_RIDGE = 1e-5  # keeps a separated fit finite, so that it can be recognised
_DIVERGED = 100.0  # a variance, of a slope or of the latent mean, in units of the error's
_PRIOR_EVENTS = 50  # at which the model's variance and the sandwich's count equally
_NUDGE = 0.01  # of a central difference, in standard deviations


class LatentEquation:
    """The solution for r regressors, whose `cells` and any others `normal` was fitted to.

    `weight` must sum to the effective number of subjects. `unit` is the mean and scale that
    standardise a censored response.
    """

    def __init__(
        self,
        outcome: Outcome,
        normal: Equation,
        cells: Floats,
        weight: Floats,
        table: Table,
        unit: tuple[float, float],
        debias: bool,
    ) -> None:
        r, has_unit = cells.shape[1], outcome.family.has_unit
        self.outcome, self.normal, self.weight = outcome, normal, weight
        model = DenseNormal(normal.model.mean[:r], normal.model.covariance[:r, :r].copy())
        filling = Filling(np.where(weight[:, None] > 0, cells, model.mean), model)
        self.filled, self.complete = filling.values, filling.complete
        ends, edges, self._threshold = outcome.intervals(weight)
        if has_unit:
            ends = Cells(
                (ends.lower - unit[0]) / unit[1], (ends.upper - unit[0]) / unit[1], ends.rival
            )
        if edges.shape[1] and not edges.shape[2]:
            raise reasons.NoEstimateError(reasons.FEW_EVENTS)
        design = self.filled if edges.size else np.c_[self.filled, np.ones(len(cells))]
        self.likelihood = Likelihood(filling, design, ends, edges, has_unit)
        # The model's variance holds for independent rows of equal weight.
        self.plain = not table.grouped and np.ptp((weight / table.subjects)[weight > 0]) < 1e-9
        events = outcome.events(weight, table.subjects)
        self._trust = (self.plain and not has_unit) * _PRIOR_EVENTS / (_PRIOR_EVENTS + events)
        self._maximise(debias)
        self.diverged = self._separation()
        # Holding a slope that has run off leaves the others as they would be without its rows.
        self._held = np.zeros(self.theta.size)
        self._held[self.likelihood.slopes[:, self.diverged]] = 1.0
        self._inverse = self._inverted()
        if debias:
            self._debias(table)

    def _start(self) -> Floats:
        """Return no effects, and thresholds at about the shares of rows below them."""
        likelihood = self.likelihood
        theta = np.zeros(likelihood.q * likelihood.design.shape[1] + likelihood.has_unit)
        below = self.weight @ likelihood.edges.sum(axis=1)
        return np.r_[theta, ndtri((below.cumsum() - below / 2) / (below.sum() or 1))]

    def _move(self, theta: Floats, floor: float = -np.inf) -> bool:
        """Go to some parameters, if they are in order and the objective there passes `floor`."""
        likelihood, weight = self.likelihood, self.weight
        if (np.diff(theta[theta.size - likelihood.edges.shape[2] :]) < 10 * STEP).any():
            return False
        local = likelihood.local(theta)
        logs, gradient = likelihood.evaluate(local.values)
        if not (objective := float(weight @ logs - _RIDGE * theta @ theta / 2)) > floor:
            return False
        self.theta, self._objective, self._local, self._gradient = theta, objective, local, gradient
        self._hessians = likelihood.hessians(local.values, gradient)
        self._information = likelihood.information(theta, local, weight, gradient, self._hessians)
        self._information += _RIDGE * np.eye(theta.size)
        return bool(np.isfinite(self._information).all())

    def _maximise(self, debias: bool) -> None:
        if not self._move(self._start()):
            raise reasons.NoEstimateError(reasons.UNSTABLE)
        likelihood = self.likelihood
        for taken in range(_MAX_STEPS):
            score = self._local.total(self.weight, self._gradient) - _RIDGE * self.theta
            # Absent regressors can make the likelihood convex in places.
            spectrum, axes = np.linalg.eigh(self._information)
            step = axes @ (score @ axes / np.maximum(np.abs(spectrum), _RIDGE))
            if score @ step < 1e-10:
                return
            if debias and score @ step < 1e-6 and np.abs(step).max() < 1e-4:
                self.theta = self.theta + step  # the derivatives are taken again after the bias
                return
            if not (taken or likelihood.has_unit):
                # The first step's slopes are in units of the whole latent spread, not the error's.
                slopes = step[likelihood.slopes]
                signal = (slopes @ likelihood.filling.model.covariance * slopes).sum(axis=1).max()
                stretched = (self.theta + step) / np.sqrt(1 - min(signal, 0.75))
                if self._move(stretched, self._objective):
                    continue
            step /= max(1.0, np.abs(step).max() / (1 + np.abs(self.theta).max()))
            start, floor = self.theta, self._objective - 1e-11 * abs(self._objective)
            if not any(self._move(start + step / 2**halved, floor) for halved in range(20)):
                break
        raise reasons.NoEstimateError(reasons.UNSTABLE)

    def _separation(self) -> Mask:
        """Return the two-valued regressors that decide the response. Any other ends the fit."""
        likelihood, model = self.likelihood, self.likelihood.filling.model
        variance = np.abs(np.linalg.inv(self._information).diagonal())[likelihood.slopes]
        diverged = (variance > _DIVERGED * model.precision.diagonal()).any(axis=0)
        slopes = self.theta[likelihood.slopes] * ~diverged
        signal = (slopes @ model.covariance * slopes).sum(axis=1).max()
        levels = (likelihood.filling.levels(j, self.weight) for j in np.flatnonzero(diverged))
        if signal > _DIVERGED or any(each.size > 2 for each in levels):
            raise reasons.NoEstimateError(reasons.SEPARATED)
        return diverged

    def _inverted(self) -> Floats:
        information = self._information + np.diag(self._held)
        if np.linalg.eigvalsh(information)[0] <= 0:
            raise reasons.NoEstimateError(reasons.UNSTABLE)
        return np.asarray(np.linalg.inv(information), float)

    def _debias(self, table: Table) -> None:
        """Take off the bias of order 1/n, which grows with the number of regressors."""
        likelihood, local, gradient = self.likelihood, self._local, self._gradient
        shifts = table.total(self._scores * (self.weight / table.weight)[:, None]) @ self._inverse
        variance = shifts.T @ shifts if table.grouped else self._inverse
        spread = (local.jacobian.reshape(-1, len(variance)) @ variance).reshape(
            local.jacobian.shape
        )
        noise = spread @ local.jacobian.swapaxes(1, 2)
        jitter = 1e-12 * (1 + np.einsum("ikk->i", noise))[:, None, None] * np.eye(noise.shape[1])
        axes = _NUDGE * np.linalg.cholesky(noise + jitter).transpose(2, 0, 1)
        third = sum(likelihood.evaluate(local.values + s * axes)[1] - gradient for s in (1, -1))
        own = np.einsum("ilp,ip->il", local.jacobian, shifts[table.unit])
        own += likelihood.drift(self.theta, local, variance)
        pull = np.einsum("ikj,ij->ik", self._hessians, own) + np.sum(third, 0) / (2 * _NUDGE**2)
        bias = self._inverse @ local.total(self.weight, pull)
        # It is mostly a stretch of the slopes, which is undone by dividing and cannot overshoot.
        slopes = self.theta[likelihood.slopes] * ~self.diverged
        along = slopes @ likelihood.filling.model.covariance
        stretch = np.vdot(along, bias[likelihood.slopes]) / (np.vdot(along, slopes) + 1e-300)
        if not self._move(self.theta - bias / (1 + np.clip(stretch, 0, 1))):
            raise reasons.NoEstimateError(reasons.UNSTABLE)
        self._inverse = self._inverted()

    @property
    def slopes(self) -> Floats:
        """Of shape (regressors, latent columns)."""
        return self.theta[self.likelihood.slopes.T]

    @property
    def working_weight(self) -> Floats:
        """What each row tells about its latent means."""
        q = self.likelihood.q
        return np.maximum(-np.einsum("ikk->i", self._hessians[:, :q, :q]) / q, 0.0)

    def plan(self, targets: int) -> int:
        """Prepare for some number of regressors' effects, and return the cells that each takes."""
        count, (n, r) = 2 * self.likelihood.q, self.filled.shape
        self.normal.plan(count * targets)
        return count * (n if self.complete else self._gradient.size + r * r)

    def influence(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Return some combinations of each latent column's slopes, and each row's influence."""
        q, slopes = self.likelihood.q, self.likelihood.slopes
        gradients = np.zeros((len(combinations), q, self.theta.size))
        gradients[:, np.arange(q)[:, None], slopes] = combinations[:, None]
        return self.influence_on(gradients @ self.theta, gradients, 0.0)

    def influence_on(
        self, values: Floats, gradients: Floats, direct: Floats | float
    ) -> tuple[Floats, Floats]:
        """Return some values, NaN if the rows do not decide them, and each row's influence.

        They have `gradients` in the parameters, and `direct` ones in the regressors' model.
        """
        likelihood, (n, r), shape = self.likelihood, self.filled.shape, values.shape
        gradients = gradients.reshape(values.size, -1)
        directions = gradients @ self._inverse
        own = self._scores @ directions.T
        # With few events the scores' squares are too small and too noisy to go by alone.
        expected = np.maximum((directions * gradients).sum(axis=1), 1e-300)
        influence = own * (expected / (self.weight @ own**2 + 1e-300)) ** (self._trust / 2)
        if self.complete:
            return values, influence.reshape(n, *shape)
        # How each effect follows the regressors' normal model, and that in turn each row.
        jacobian, unknown = self._local.jacobian.reshape(-1, self.theta.size), self._local.unknown
        changes = self._hessians @ (jacobian @ directions.T).reshape(n, -1, values.size)
        direct = (direct + np.zeros((*shape, r, r + 1))).reshape(-1, r, r + 1)
        sums = likelihood.by_pattern(self.weight, self._gradient)
        for t, direction in enumerate(directions):
            moved = products(direction[likelihood.slopes], likelihood.filling.spread)
            direct[t] += likelihood.sensitivity(sums, moved, unknown)
            change = likelihood.by_pattern(self.weight, changes[..., t])
            direct[t] += likelihood.sensitivity(change, unknown)
        added, decided = self.normal.influence_through_regressors(direct)
        values[~decided.reshape(shape)] = np.nan
        return values, (influence + added).reshape(n, *shape)

    @property
    def _scores(self) -> Floats:
        return np.einsum("il,ilp->ip", self._gradient, self._local.jacobian)

    def risks(self, population: Population) -> list[Risk]:
        """Return the risk of each latent column, or none if nobody was followed long enough."""
        filling, rows, found = population.filling, population.rows, []
        design = np.c_[filling.values, np.ones(rows.size)][:, : self.likelihood.design.shape[1]]
        for k in range(self.likelihood.q):
            if event := self.outcome.event(k, self._threshold):
                likelihood = Likelihood(filling, design, event[0].take(rows), event[1][rows], False)
                found.append(Risk(likelihood, self.theta, population.weight, not self.complete))
        return found
