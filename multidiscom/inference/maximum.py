"""The maximum of a weighted likelihood, by Newton's method."""

import numpy as np

from multidiscom._guards import STEP
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.inference import reasons
from multidiscom.inference.information import MAX_STEPS
from multidiscom.inference.likelihood import TOLERANCE, Likelihood

_RIDGE = 1e-5  # keeps a separated fit finite, so that it can be recognised
_HALVINGS = 20


class Point:
    """A weighted likelihood's derivatives at `theta`. Those of the rows are in local values."""

    def __init__(self, likelihood: Likelihood, weight: Floats, theta: Floats) -> None:
        self.likelihood, self.weight, self.theta = likelihood, weight, theta
        self.local = likelihood.local(theta)
        self.logs, self.gradient = likelihood.evaluate(self.local.values)
        self.objective = float(weight @ self.logs - _RIDGE * theta @ theta / 2)

    @lazy
    def hessians(self) -> Floats:
        """Each row's second derivatives."""
        return self.likelihood.hessians(self.local.values, self.gradient)

    @lazy
    def scores(self) -> Floats:
        """Each row's gradient in the parameters."""
        return np.einsum("il,ilp->ip", self.gradient, self.local.jacobian)

    @lazy
    def newton(self) -> tuple[Floats, Floats]:
        """The objective's gradient and its observed information, within any bounds."""
        theta, plan = self.theta, self.likelihood.family.plan
        given = theta, self.local, self.weight, self.gradient, self.hessians
        information = self.likelihood.information(*given) + _RIDGE * np.eye(theta.size)
        score = self.local.total(self.weight, self.gradient) - _RIDGE * theta
        plan.bound(theta[theta.size - plan.run.size :], score, information)
        return score, information

    def inverse(self, held: Ints) -> Floats:
        """Invert the information.

        Holding the slopes that have run off leaves the others as they would be without their rows.
        """
        information = self.newton[1] + np.diag(np.isin(np.arange(self.theta.size), held))
        root = np.linalg.inv(np.linalg.cholesky(information))
        return root.T @ root

    def moved(self, step: Floats, floor: float = -np.inf) -> "Point | None":
        """Take a step, if it keeps the thresholds in order and the objective passes `floor`."""
        plan, theta = self.likelihood.family.plan, self.theta + step
        cuts = slice(theta.size - plan.run.size, None)
        if not plan.keeps_order(theta[cuts], self.theta[cuts], 2 * STEP):
            return None
        theta[cuts] = np.maximum(theta[cuts], plan.lowest)
        point = Point(self.likelihood, self.weight, theta)
        return point if point.objective > floor and np.isfinite(point.newton[1]).all() else None

    def maximum(self) -> "Point":
        """Climb from here."""
        point = self.moved(0 * self.theta)
        for _ in range(MAX_STEPS):
            if not point:
                break
            score, information = point.newton
            # Absent regressors can make the likelihood convex in places.
            spectrum, axes = np.linalg.eigh(information)
            step = axes @ (score @ axes / np.maximum(np.abs(spectrum), _RIDGE))
            if score @ step < TOLERANCE:
                return point
            step /= max(1.0, np.abs(step).max() / (1 + np.abs(point.theta).max()))
            floor = point.objective - TOLERANCE * abs(point.objective)
            tries = (point.moved(step / 2**k, floor) for k in range(_HALVINGS))
            point = next(filter(None, tries), None)
        raise reasons.NoEstimateError(reasons.UNSTABLE)
