"""The estimating equation of a response that is not continuous, and each row's influence.

The regressors' normal model comes from `Equation`. Given that, the response's likelihood is
maximised by Newton's method, and its first-order bias is taken off.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from multidiscom._typing import Floats, Mask
from multidiscom.families import Cells
from multidiscom.inference import reasons
from multidiscom.inference.equation import Equation
from multidiscom.inference.likelihood import STEP, Filling, Likelihood
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.table import Table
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
        self.likelihood = Likelihood(filling, design, ends, edges, has_unit, np.ones(r, bool))
        # The model's variance holds for independent rows of equal weight.
        self.plain = not table.grouped and np.ptp((weight / table.subjects)[weight > 0]) < 1e-9
        events = outcome.events(weight, table.subjects)
        self._trust = (self.plain and not has_unit) * _PRIOR_EVENTS / (_PRIOR_EVENTS + events)
        self._maximise()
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

    def _maximise(self) -> None:
        if not self._move(self._start()):
            raise reasons.NoEstimateError(reasons.UNSTABLE)
        for _ in range(_MAX_STEPS):
            score = self._local.total(self.weight, self._gradient) - _RIDGE * self.theta
            # Absent regressors can make the likelihood convex in places.
            spectrum, axes = np.linalg.eigh(self._information)
            step = axes @ (score @ axes / np.maximum(np.abs(spectrum), _RIDGE))
            if score @ step < 1e-10:
                return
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
        if signal > _DIVERGED or any(self._values(j).size > 2 for j in np.flatnonzero(diverged)):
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
        scores = np.einsum("il,ilp->ip", gradient, local.jacobian)
        shifts = (table.members * (self.weight / table.weight)) @ scores @ self._inverse
        variance = shifts.T @ shifts if table.grouped else self._inverse
        noise = local.jacobian @ variance @ local.jacobian.swapaxes(1, 2)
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

    def _values(self, regressor: int | np.integer) -> Floats:
        """Return the values that a regressor is seen to take."""
        filling = self.likelihood.filling
        rows = filling.observed[filling.pattern, regressor] & (self.weight > 0)
        return np.unique(self.filled[rows, regressor])

    @property
    def working_weight(self) -> Floats:
        """What each row tells about its latent means."""
        q = self.likelihood.q
        return np.maximum(-np.einsum("ikk->i", self._hessians[:, :q, :q]) / q, 0.0)

    def effects(self, target: int, siblings: Mask, risks: bool) -> tuple[Floats, Floats]:
        """Return a regressor's slopes and then any risk differences, with each row's influence.

        `siblings` marks the levels of its factor. A value is NaN if the rows do not decide it.
        """
        likelihood, q = self.likelihood, self.likelihood.q
        places, r = likelihood.slopes[:, target], self.filled.shape[1]
        values = np.r_[self.theta[places], np.full(q * risks, np.nan)]
        gradients = np.zeros((values.size, self.theta.size))
        gradients[np.arange(q), places] = 1.0
        influence, direct = (
            np.zeros((len(self.filled), values.size)),
            np.zeros((values.size, r, r + 1)),
        )
        for k in range(q * risks):
            if event := self.outcome.event(k, self._threshold):
                found = self._risk_difference(target, siblings, *event)
                values[q + k], influence[:, q + k], gradients[q + k], direct[q + k] = found
        directions = gradients @ self._inverse
        moves = self._local.jacobian @ directions.T
        own = np.einsum("il,ilt->it", self._gradient, moves)
        # With few events the scores' squares are too small and too noisy to go by alone.
        expected = np.maximum((directions * gradients).sum(axis=1), 1e-300)
        influence += own * (expected / (self.weight @ own**2 + 1e-300)) ** (self._trust / 2)
        if self.complete:
            return values, influence
        # How each effect follows the regressors' normal model, and that in turn each row.
        changes = self._hessians @ moves
        for t, direction in enumerate(directions):
            unknown = likelihood.filling.times(direction[likelihood.slopes])
            for nudge in (STEP, -STEP):
                gradient = self._gradient + nudge * changes[..., t]
                moved = self._local.unknown + nudge * unknown
                direct[t] += likelihood.sensitivity(moved, self.weight, gradient) / (2 * nudge)
        added, decided = self.normal.influence_through_regressors(direct)
        return np.where(decided, values, np.nan), influence + added

    def _risk_difference(
        self, target: int, siblings: Mask, cells: Cells, edges: Floats
    ) -> tuple[float, Floats, Floats, Floats]:
        """Return it, the rows' own influences, and its gradients in the parameters and (μ, Σ)."""
        base, levels = self.likelihood, self._values(target)
        low, high, share = base.design.copy(), base.design.copy(), self.weight / self.weight.sum()
        if levels.size == 2:
            for j in np.flatnonzero(siblings):
                low[:, j] = high[:, j] = self._values(j)[0]
            high[:, target], gap, uncertain = levels[1], levels[1] - levels[0], ~siblings
        else:
            gap, uncertain = _NUDGE / 10, base.uncertain
            low[:, target] -= gap / 2
            high[:, target] += gap / 2
        parts = []
        for design in (high, low):
            changed = replace(base, design=design, cells=cells, edges=edges, uncertain=uncertain)
            local = changed.local(self.theta)
            logs, gradient = changed.evaluate(local.values)
            risk = np.exp(logs)
            sensitivity = changed.sensitivity(local.unknown, share * risk, gradient)
            parts.append((risk, local.total(share * risk, gradient), sensitivity))
        each, slope, direct = ((a - b) / gap for a, b in zip(*parts, strict=True))
        return share @ each, (each - share @ each) / self.weight.sum(), slope, direct
