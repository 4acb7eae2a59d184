"""The alternation between B and C, on one working set. The objective is written here, once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from multidiscom._typing import Floats
from multidiscom.solver.acceleration import Anderson, with_signs
from multidiscom.solver.coefficients import assess_coefficients, coefficient_step, moved_residual
from multidiscom.solver.inverse import Precision, invert
from multidiscom.solver.precision import (
    SMALLEST_FLOOR,
    assess_precision,
    precision_step,
    rounding,
    touches_bound,
)
from multidiscom.solver.problem import Evaluator, Fit, Penalty
from multidiscom.solver.wide import Root, wide_step

# "free": C is estimated. "fixed": C is the errors' precision, given.
# "weights": C only weighs the responses, and says nothing of the errors.
Role = Literal["free", "fixed", "weights"]


class Point(NamedTuple):
    """B and C, with the objective and the largest violation of the optimality conditions."""

    coef: Floats
    precision: Precision
    fit: Fit
    objective: float
    violation: float


@dataclass
class Descent:
    """Lowers the objective at one level of the lasso penalty."""

    evaluate: Evaluator
    gram: Floats | Root
    penalty: Penalty
    level: float
    role: Role
    expected: bool
    metric: Precision | None = None  # the curvature among responses, if it is less than C

    def __post_init__(self) -> None:
        self.free = self.role == "free"
        # Expected moments need an error covariance, which weights do not give. It then follows
        # R(B), and the fit is a fixed point with no objective behind it.
        self.follows_residual = self.expected and self.role == "weights"
        self.stiffness = np.zeros(
            len(self.penalty.floor)
        )  # the variances' curvature, with a metric
        self._ones = np.ones(len(self.penalty.floor))

    def point(self, coef: Floats, precision: Precision, fit: Fit | None = None) -> Point:
        """Assess B and C at the current level."""
        penalty = self.penalty
        if fit is None:
            fit = self.evaluate(coef, precision.covariance)
        cost, worst = assess_coefficients(
            coef,
            fit.cross,
            precision.matrix,
            self.level,
            penalty.factor,
            penalty.ridge,
            self.unit(precision),
            penalty.groups,
        )
        trace, precision_cost, precision_worst = assess_precision(
            precision.matrix, precision.covariance, fit.residual, penalty.precision, penalty.floor
        )
        if self.free:
            cost, worst = cost + precision_cost, max(worst, precision_worst)
        if self.follows_residual:
            worst = max(worst, np.abs(_definite(fit.residual) - precision.covariance).max())
        objective = cost + (trace - precision.log_det if fit.deviance is None else fit.deviance)
        return Point(coef, precision, fit, objective, worst if abs(objective) < np.inf else np.inf)

    def unit(self, precision: Precision) -> Floats:
        """Return the scale of each response's gradient: a given C may be in any units."""
        return self._ones if self.free else precision.matrix.diagonal().copy()

    def iterates(self, point: Point, tol: float, patient: bool) -> Iterator[Point]:
        """Yield ever lower points, until one meets `tol` or no step helps."""
        anderson = Anderson()
        self._failures = 0  # precision steps in a row that found no lower C
        while tol < point.violation < np.inf:
            coef, precision, fit = self._step(point, tol, patient)
            if self._failures > (20 if patient else 2):
                return
            if self.follows_residual:
                point = self.point(coef, precision)
            elif lower := (
                self._extrapolate(anderson, point, coef, precision)
                or self._backtrack(point, coef, precision, fit)
            ):
                point = lower
            else:
                return
            yield point

    def lower_of(self, point: Point, coef: Floats, matrix: Floats) -> Point | None:
        """Return the point at a guessed B and C, if it improves on `point`."""
        precision: Precision | None = point.precision
        if self.free:
            if touches_bound(matrix, self.penalty.floor):
                np.fill_diagonal(matrix, np.minimum(matrix.diagonal(), 1 / self.penalty.floor))
            precision = invert(matrix)
        if precision is None:
            return None
        guess = self.point(coef, precision)
        slack = rounding(point.objective, matrix)
        if guess.violation >= point.violation:
            slack = -slack
        return guess if guess.objective <= point.objective + slack else None

    def _step(
        self, point: Point, tol: float, patient: bool
    ) -> tuple[Floats, Precision, Fit | None]:
        """Take a coefficient step, then a precision step."""
        penalty, precision = self.penalty, point.precision
        q = len(precision.matrix)
        alone = not (self.free or self.expected)
        separate = alone and np.count_nonzero(precision.matrix) == q
        goal = 0.5 * tol if separate else max(0.5 * tol, 0.1 * point.violation)
        coef, cross, metric = point.coef.copy(), point.fit.cross.copy(), precision.matrix
        if self.metric is not None:
            metric = self.metric.matrix
            cross = self.metric.covariance.dot(precision.matrix).dot(cross)
        state = coef, cross, metric, self.level, penalty.factor, penalty.ridge
        accuracy = goal, self.unit(precision), 0.0 if separate else 0.3
        if isinstance(self.gram, Root):
            wide_step(self.gram, *state, *accuracy)
        else:
            passes = 1 if separate else 3
            coefficient_step(self.gram, *state, *accuracy, passes, penalty.groups)
        residual = point.fit.residual  # a step longer than EM's would outrun its model of R(B)
        if self.metric is None:
            residual = moved_residual(residual, coef - point.coef, cross + point.fit.cross)
        else:
            residual = self._stiffened(residual, precision.covariance)
            goal /= 1 + (precision.covariance**2 @ self.stiffness).max()  # as the step was damped
        if self.free and abs(sum(residual.diagonal().tolist())) < 1e50:
            problem = residual, penalty.precision, penalty.floor
            precision = precision_step(*problem, precision, goal, patient)
            same = precision is point.precision
            failed = same and assess_precision(*precision[:2], *problem)[2] > goal
            self._failures = failed * (self._failures + 1)
        elif self.follows_residual:
            precision = precision._replace(covariance=_definite(point.fit.residual))
        return coef, precision, None if self.expected else Fit(cross, residual)

    def _stiffened(self, residual: Floats, covariance: Floats) -> Floats:
        """Allow for the `stiffness`, or the step overshoots by the number of linked responses."""
        change = (residual + self.penalty.precision - covariance).diagonal()
        damped = np.linalg.solve(np.eye(change.size) + covariance**2 * self.stiffness, change)
        return residual - covariance * (self.stiffness * damped) @ covariance

    def _extrapolate(
        self, anderson: Anderson, point: Point, coef: Floats, precision: Precision
    ) -> Point | None:
        proposal = anderson.propose((point.coef, point.precision.matrix), (coef, precision.matrix))
        if proposal is None:
            return None
        guesses = proposal[: coef.size], proposal[coef.size :]
        lower = self.lower_of(point, *map(with_signs, guesses, (coef, precision.matrix)))
        if lower is None:
            anderson.forget()
        return lower

    def _backtrack(
        self, point: Point, coef: Floats, precision: Precision, fit: Fit | None
    ) -> Point | None:
        """Take the plain step. Expected moments are only a local model, so it may need halving."""
        ceiling = point.objective + rounding(point.objective, precision.matrix)
        for _ in range(20):
            trial = self.point(coef, precision, fit)
            if trial.objective <= ceiling:
                return trial
            coef, fit = 0.5 * (coef + point.coef), None
            precision = invert(0.5 * (precision.matrix + point.precision.matrix)) or point.precision
        return None


def _definite(residual: Floats) -> Floats:
    return 0.5 * (residual + residual.T) + SMALLEST_FLOOR * np.eye(len(residual))
