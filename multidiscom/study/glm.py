"""Rivals for labels and survival times: penalised logistic, multinomial and Cox regressions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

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
        (outcome,), weight, own = problem.outcomes, problem.weight, problem.schema.is_covariate
        self._scaler, self._labelled = observed_scaler(problem.X), bool(outcome.levels)
        Z = np.nan_to_num(self._scaler.transform(problem.X))
        penalised, span = Z[:, ~own], None
        if not self.l1_ratio and penalised.shape[1] > len(Z):
            # A ridge's solution lies in the span of the rows.
            span = leading_components(penalised, 0)[1]
            penalised = penalised @ span
        X = np.column_stack([np.ones(len(Z)), Z[:, own], penalised])
        free, (loss, width) = np.arange(X.shape[1]) <= own.sum(), loss_of(outcome)
        sides = [weight * np.isin(np.arange(len(X)), train) for train, _ in problem.splits()]
        penalties = self._penalties(X, free, loss, width, weight)
        path = partial(elastic_net_path, X, free, loss, width, penalties, self.l1_ratio)

        def error(coef: Floats, side: int) -> float:
            # What a fold adds to the likelihood, which suits Cox's too (Verweij and van
            # Houwelingen, 1993).
            return loss(X @ coef, weight)[0] - loss(X @ coef, sides[side])[0]

        coef = best_on_path(path, weight, sides, error, patience=5)[0]
        self._linear = Linear(np.empty((width, len(own))), coef[0])
        self._linear.coef[:, own] = coef[free][1:].T
        self._linear.coef[:, ~own] = (coef[~free] if span is None else span @ coef[~free]).T

    def _predict(self, X: Floats) -> list[Floats]:
        """The rows' probabilities (m, levels), or minus their log relative hazards (m,)."""
        linear = self._linear.predict(np.nan_to_num(self._scaler.transform(X)))
        return [np.exp(_log_chances(linear)) if self._labelled else -linear[:, 0]]

    def _penalties(self, X: Floats, free: Mask, loss: Loss, width: int, weight: Floats) -> Floats:
        """From one that leaves nothing, or a ridge's next to nothing, down to a tiny one."""
        Z = X[:, free]
        (coef,) = elastic_net_path(Z, free[free], loss, width, np.zeros(1), 0, weight)
        top = np.abs(X.T @ loss(Z @ coef, weight / weight.sum())[1]).max()
        return top * _STEP ** np.arange(np.log(max(self.l1_ratio, 1e-3)) / np.log(1 / _STEP), 25)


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
