"""Rivals for labels and survival times: penalised logistic, multinomial and Cox regressions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.study.base import Baseline
from multidiscom.study.imputation import leading_components, observed_scaler
from multidiscom.study.outcomes import Outcome
from multidiscom.study.problem import Linear, Problem, best_on_path

# Linear predictors (n, k) and weights (n,) to minus the log-likelihood, and its gradient (n, k).
Loss = Callable[[Floats, Floats], tuple[float, Floats]]
_STEP = 10 ** (-1 / 8)  # from each penalty to the next


@dataclass(kw_only=True, eq=False, repr=False)
class PenalisedGLM(Baseline):
    """Mean imputation, then glmnet's model for one response, with λ tuned on held-out likelihood.

    Minimises ``-loglik / Σw + λ (l1_ratio ‖b‖₁ + (1 - l1_ratio) ‖b‖² / 2)`` on standardised
    columns. scikit-learn cannot leave covariates unpenalised, and has no Cox model.
    """

    l1_ratio: float
    complete_rows: bool = False

    def _learn(self, problem: Problem) -> None:
        problem = (problem.answered().complete("It") if self.complete_rows else problem).learnable()
        self._scaler, self._outcome = (
            observed_scaler(problem.X),
            problem.outcomes[0].rows(np.arange(0)),
        )
        Z, own = np.nan_to_num(self._scaler.transform(problem.X)), problem.schema.is_covariate
        self._linear = Folded.of(problem).elastic_net(Z, own, self.l1_ratio)[0]

    def _predict(self, X: Floats) -> list[Floats]:
        return forecasts(
            self._outcome, self._linear.predict(np.nan_to_num(self._scaler.transform(X)))
        )


def forecasts(outcome: Outcome, linear: Floats) -> list[Floats]:
    """The rows' probabilities (m, levels), minus their log relative hazards, or their numbers."""
    if outcome.levels:
        return [np.exp(_log_chances(linear))]
    return list(linear.T if outcome.event is None else -linear.T)


class Folded(NamedTuple):
    """One response's loss, with the rows' weights in the whole and in each training fold."""

    loss: Loss
    width: int
    unit: float  # of the linear predictor
    weight: Floats
    sides: list[Floats]

    @classmethod
    def of(cls, problem: Problem) -> "Folded":
        """Take a problem's only response. A number is put in its standard deviations."""
        (outcome,), weight = problem.outcomes, problem.weight
        sides = [weight * np.isin(np.arange(weight.size), train) for train, _ in problem.splits()]
        if outcome.measure != "r2":
            return cls(*loss_of(outcome), 1.0, weight, sides)
        unit = float(outcome.values.std()) or 1.0
        return cls(partial(_squares, outcome.values[:, None] / unit), 1, unit, weight, sides)

    def best(
        self, path: Callable[[Floats], Iterator[Floats]], X: Floats
    ) -> tuple[Floats, list[Floats]]:
        """The fit to the whole at a path's best point, and the folds' fits there."""
        tried: list[tuple[float, Floats]] = []

        def error(coef: Floats, side: int) -> float:
            # What a fold adds to the likelihood, which suits Cox's too (Verweij and van
            # Houwelingen, 1993).
            whole, own = (self.loss(X @ coef, w)[0] for w in (self.weight, self.sides[side]))
            tried.append((whole - own, coef))
            return whole - own

        coef = best_on_path(path, self.weight, self.sides, error, patience=5)[0]
        points = [tried[i : i + len(self.sides)] for i in range(0, len(tried), len(self.sides))]
        return coef, [fit for _, fit in min(points, key=lambda point: sum(e for e, _ in point))]

    def elastic_net(self, Z: Floats, own: Mask, l1_ratio: float) -> tuple[Linear, Floats]:
        """Tune a fit that spares its `own` columns. Also return its held-out linear predictors.

        Those have no intercept, since a fold's falls as its held-out responses rise.
        """
        penalised, span = Z[:, ~own], None
        if not l1_ratio and penalised.shape[1] > len(Z):
            # A ridge's solution lies in the span of the rows.
            span = leading_components(penalised, 0)[1]
            penalised = penalised @ span
        X = np.column_stack([np.ones(len(Z)), Z[:, own], penalised])
        free = np.arange(X.shape[1]) <= own.sum()
        penalties = self._penalties(X, free, l1_ratio)
        path = partial(elastic_net_path, X, free, self.loss, self.width, penalties, l1_ratio)
        coef, fits = self.best(path, X)
        linear = Linear(np.empty((self.width, len(own))), coef[0])
        linear.coef[:, own] = coef[free][1:].T
        linear.coef[:, ~own] = (coef[~free] if span is None else span @ coef[~free]).T
        each = [(w == 0)[:, None] * X[:, 1:] @ b[1:] for w, b in zip(self.sides, fits, strict=True)]
        return linear, np.add.reduce(each)

    def _penalties(self, X: Floats, free: Mask, l1_ratio: float) -> Floats:
        """From one that leaves nothing, or a ridge's next to nothing, down to a tiny one."""
        Z, (loss, width, _, weight, _) = X[:, free], self
        (coef,) = elastic_net_path(Z, free[free], loss, width, np.zeros(1), 0, weight)
        top = np.abs(X.T @ loss(Z @ coef, weight / weight.sum())[1]).max()
        return top * _STEP ** np.arange(np.log(max(l1_ratio, 1e-3)) / np.log(1 / _STEP), 25)


def elastic_net_path(
    X: Floats,
    free: Mask,
    loss: Loss,
    width: int,
    penalties: Floats,
    l1_ratio: float,
    weight: Floats,
    tol: float = 1e-4,
) -> Iterator[Floats]:
    """The coefficients (p, width) at each penalty. The `free` columns have none."""
    weight, coef = weight / weight.sum(), np.zeros((X.shape[1], width))

    def objective(parts: Floats, A: Floats, l1: Floats, l2: Floats) -> tuple[float, Floats]:
        # As a difference of non-negative parts, the coefficients have a smooth penalty.
        plus, minus = parts.reshape(2, -1, width)
        b = plus - minus
        value, slope = loss(A @ b, weight)
        slope = A.T @ slope + l2 * b
        value += (l1 * (plus + minus) + l2 * b**2 / 2).sum()
        return value, np.ravel([l1 + slope, l1 - slope])

    for penalty in penalties:
        l1, l2 = (penalty * share * ~free[:, None] for share in (l1_ratio, 1 - l1_ratio))
        active, solved = free | coef.any(axis=1), False
        while True:
            entering = ~active & (np.abs(X.T @ loss(X @ coef, weight)[1]) > l1).any(axis=1)
            if solved and not entering.any():
                break
            active |= entering
            start = np.ravel(np.maximum([coef[active], -coef[active]], 0))
            found = minimize(
                objective, start, (X[:, active], l1[active], l2[active]), "L-BFGS-B", jac=True,
                bounds=Bounds(0, np.inf), options={"gtol": tol, "ftol": 0},
            )  # fmt: skip
            coef[active], solved = np.subtract(*found.x.reshape(2, -1, width)), True
        yield coef.copy()


def loss_of(outcome: Outcome) -> tuple[Loss, int]:
    """A response's loss, and its number of linear predictors."""
    if outcome.event is not None:
        return partial(_cox, np.unique(outcome.values, return_inverse=True)[1], outcome.event), 1
    n_levels = len(outcome.levels)
    return partial(_multinomial, outcome.indicators), 1 if n_levels == 2 else n_levels


def _log_chances(linear: Floats) -> Floats:
    if linear.shape[1] == 1:
        return -np.logaddexp(0, linear * [1, -1])
    return log_softmax(linear, axis=1)


def _squares(y: Floats, linear: Floats, weight: Floats) -> tuple[float, Floats]:
    return float(weight @ (linear - y)[:, 0] ** 2 / 2), weight[:, None] * (linear - y)


def _multinomial(observed: Floats, linear: Floats, weight: Floats) -> tuple[float, Floats]:
    logs = _log_chances(linear)
    slope = weight[:, None] * (np.exp(logs) - observed)
    return -weight @ (observed * logs).sum(axis=1), slope[:, -linear.shape[1] :]


def _cox(rank: Ints, event: Mask, linear: Floats, weight: Floats) -> tuple[float, Floats]:
    """Breslow's partial likelihood. `rank` is each time's place among the distinct ones."""
    log_risk = linear[:, 0] - linear.max()
    risk, died = weight * np.exp(log_risk), weight * event
    deaths = np.bincount(rank, died)
    at_risk = np.maximum(np.bincount(rank, risk)[::-1].cumsum()[::-1], 1e-300)
    hazard = np.cumsum(deaths / at_risk)[rank]
    return deaths @ np.log(at_risk) - died @ log_risk, (risk * hazard - died)[:, None]
