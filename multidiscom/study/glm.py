"""Rivals for labels and survival times: penalised logistic, multinomial and Cox regressions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import Bounds, minimize

from multidiscom._typing import Floats, Mask
from multidiscom.study.base import Baseline
from multidiscom.study.imputation import leading_components
from multidiscom.study.losses import Loss, loss_of
from multidiscom.study.problem import Linear, Problem, best_on_path, in_units

_STEP = 10 ** (-1 / 8)  # from each penalty to the next


@dataclass(kw_only=True, eq=False, repr=False)
class PenalisedGLM(Baseline):
    """Mean imputation, then glmnet's model for one response, with λ tuned on held-out likelihood.

    Minimises ``-loglik / Σw + λ (l1_ratio ‖b‖₁ + (1 - l1_ratio) ‖b‖² / 2)`` on standardised
    columns. scikit-learn cannot leave covariates unpenalised, and has no Cox model.
    """

    l1_ratio: float
    complete_rows: bool = False

    def _fit(self, problem: Problem) -> Linear:
        problem = (problem.answered().complete("It") if self.complete_rows else problem).learnable()
        X, scaler = self._imputed(problem).X, self.imputer_.scaler_
        own = problem.schema.is_covariate
        fit, _ = Folded(problem).elastic_net(scaler.transform(X), own, self.l1_ratio)
        return in_units(*fit, scaler)


class Folded:
    """One response's loss, with the rows' weights in the whole and in each training fold."""

    def __init__(self, problem: Problem) -> None:
        self.loss, self.width, self.unit = loss_of(*problem.outcomes[0])
        self.weight, rows = problem.weight, np.arange(len(problem.X))
        self.sides = [self.weight * np.isin(rows, train) for train, _ in problem.splits()]

    def best(
        self, path: Callable[[Floats], Iterator[Floats]], X: Floats
    ) -> tuple[Floats, float, Sequence[Floats]]:
        """`best_on_path`, for a path that takes the rows' weights."""

        def error(coef: Floats, side: int) -> float:
            # What a fold adds to the likelihood, which suits Cox's too (Verweij and van
            # Houwelingen, 1993).
            whole, own = (self.loss(X @ coef, w)[0] for w in (self.weight, self.sides[side]))
            return whole - own

        return best_on_path(path, self.weight, self.sides, error, patience=5)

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
        coef, _, fits = self.best(path, X)
        linear = Linear(np.empty((self.width, len(own))), coef[0])
        linear.coef[:, own] = coef[free][1:].T
        linear.coef[:, ~own] = (coef[~free] if span is None else span @ coef[~free]).T
        each = [(w == 0)[:, None] * X[:, 1:] @ b[1:] for w, b in zip(self.sides, fits, strict=True)]
        return linear, np.add.reduce(each)

    def _penalties(self, X: Floats, free: Mask, l1_ratio: float) -> Floats:
        """From one that leaves nothing, or a ridge's next to nothing, down to a tiny one."""
        Z, loss, weight = X[:, free], self.loss, self.weight
        (coef,) = elastic_net_path(Z, free[free], loss, self.width, np.zeros(1), 0, weight)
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
