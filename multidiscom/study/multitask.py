"""Rivals from outside the paper: ridge or a multi-task penalty, on imputed or complete rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lstsq
from sklearn.linear_model import RidgeCV, enet_path

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import any_by_modality
from multidiscom.study.base import Baseline, ImputingBaseline
from multidiscom.study.imputation import leading_components, observed_scaler
from multidiscom.study.problem import Linear, Problem, in_units, least_squared_error, stack

# Standardised X and Y to a series of coefficients (q, p).
Solver = Callable[[Floats, Floats], Iterator[Floats]]
_MIN_SCORED_ROWS = 20


class MeanRidge(Baseline):
    """Mean imputation, then a ridge regression per response, each with its own penalty.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    """

    def _fit(self, problem: Problem) -> Linear:
        problem = self._imputed(problem)
        return stack([_tune(_ridge, single)[0] for single in problem.responses()])


class MeanElasticNet(Baseline):
    """Mean imputation, then a multi-task elastic net on the standardised responses.

    The penalty is tuned, and the lasso's share of it among 0.03, 0.1, 0.3, 0.6 and 1.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    """

    def _fit(self, problem: Problem) -> Linear:
        problem = self._imputed(problem)
        shares = (0.03, 0.1, 0.3, 0.6, 1.0)
        trials = [_tune(partial(_elastic_net, l1_ratio=share), problem) for share in shares]
        return min(trials, key=lambda trial: trial[1])[0]


class ImputedMultiTask(ImputingBaseline):
    """Soft-impute, then a multi-task lasso, then least squares on the predictors it selects.

    Cross-validation scores the held-out rows that have every modality, since imputed rows would
    reward stand-ins for the absent predictors. If there are fewer than 20, the rows that lack
    least join them.

    Parameters
    ----------
    modalities, cv, random_state, shrinkages, imputer_tol
        See `ImputingBaseline`.
    """

    def _fit(self, problem: Problem) -> Linear:
        scored = _most_complete(problem.answered())
        return self._best_imputation(problem, partial(_tune, _refitted_lasso, scored=scored))


class CompleteMultiTask(Baseline):
    """A multi-task lasso on the complete rows, then least squares on the predictors it selects.

    New rows' gaps get the columns' means.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    """

    def _fit(self, problem: Problem) -> Linear:
        problem = problem.complete("Complete-case multi-task lasso")
        return _tune(_refitted_lasso, self._imputed(problem))[0]


def _most_complete(problem: Problem) -> Mask:
    """The rows with the fewest predictors in absent modalities: enough to score on, and ties."""
    modality = problem.schema.modality
    absent = ~any_by_modality(~np.isnan(problem.X), modality) @ np.bincount(modality)
    return absent <= np.sort(absent)[:_MIN_SCORED_ROWS][-1]


def _tune(solver: Solver, problem: Problem, scored: Mask | bool = True) -> tuple[Linear, float]:
    problem, covariates = problem.answered(), np.flatnonzero(problem.schema.is_covariate)

    def path(rows: Problem) -> Iterator[Linear]:
        x = observed_scaler(rows.X, rows.weight)
        X = x.transform(rows.X)
        Y = _complete(rows.Y, X)
        y = observed_scaler(Y, rows.weight)
        root = np.sqrt(rows.weight / rows.weight.mean())[:, None]
        for standard in _adjusted(solver, root * X, root * y.transform(Y), covariates):
            yield in_units(y.scale_[:, None] * standard, y.mean_, x)

    return least_squared_error(path, problem, replace(problem, weight=problem.weight * scored))


def _adjusted(solver: Solver, X: Floats, Y: Floats, covariates: Ints) -> Iterator[Floats]:
    """The path with unpenalised covariates, which are regressed out of both sides first."""
    Z = X[:, covariates]
    on_x, on_y = (np.linalg.lstsq(Z, side, 1e-8)[0] for side in (X, Y))
    rest = X - Z @ on_x
    # What rounding leaves of the covariates, and of their copies, must not be fitted.
    rest[:, np.abs(rest).max(axis=0) < 1e-8] = 0
    for coef in solver(rest, Y - Z @ on_y):
        whole = coef.copy()
        whole[:, covariates] += on_y.T - coef @ on_x.T
        yield whole


def _complete(Y: Floats, X: Floats) -> Floats:
    """Fill missing responses by ridge: multi-task solvers need all, and means would shrink B."""
    for y, gaps in zip(Y.T, np.isnan(Y).T, strict=True):
        if (~gaps).sum() < 2:
            y[gaps] = np.nansum(y)
        elif gaps.any():
            ridge = RidgeCV(alphas=len(X) * np.geomspace(1e-3, 1e2, 6))
            y[gaps] = ridge.fit(X[~gaps], y[~gaps]).predict(X[gaps])
    return Y


def _ridge(X: Floats, Y: Floats) -> Iterator[Floats]:
    values, V = leading_components(X, 0)
    rotated = Y.T @ X @ V
    for penalty in len(X) * np.geomspace(1e4, 1e-5, 73):
        yield rotated / (values**2 + penalty) @ V.T


def _elastic_net(X: Floats, Y: Floats, l1_ratio: float) -> Iterator[Floats]:
    n, p = X.shape
    top = np.linalg.norm(X.T @ Y, axis=1).max() / (n * l1_ratio) or 1.0
    if n > p:
        # p rotated rows carry the same loss, up to a constant, and make each sweep cheaper.
        rotated = np.linalg.qr(np.hstack([X, Y]), mode="r")
        X, Y = np.hsplit(rotated * np.sqrt(len(rotated) / n), [p])
    X, Y = np.asfortranarray(X), np.asfortranarray(Y)
    coef = np.zeros((Y.shape[1], p))
    for alpha in top * np.geomspace(1, 1e-4, 61):
        coef = enet_path(
            X, Y, l1_ratio=l1_ratio, alphas=[alpha], coef_init=coef.copy(order="F"),
            precompute=False, copy_X=False, check_input=False, max_iter=10_000,
        )[1][:, :, 0]  # fmt: skip
        yield coef


def _refitted_lasso(X: Floats, Y: Floats) -> Iterator[Floats]:
    for lasso in _elastic_net(X, Y, 1.0):
        support = lasso.any(axis=0)
        if support.sum() >= len(X):
            return
        coef = np.zeros_like(lasso)
        coef[:, support] = lstsq(X[:, support], Y, cond=1e-8, lapack_driver="gelsy")[0].T
        yield coef
