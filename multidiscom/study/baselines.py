"""The paper's baselines that are special cases of the package's own solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multidiscom._typing import Floats
from multidiscom.estimators import MultiDISCOMCV
from multidiscom.study.base import Baseline, ImputingBaseline, Linear, Problem, stack

PUBLISHED: dict[str, Any] = {"moments": "pairwise", "penalty": "l1", "ridge": 0}
LASSO: dict[str, Any] = PUBLISHED | {"precision": "identity", "covariance_weights": (1, 1, 1)}


@dataclass(kw_only=True, eq=False, repr=False)
class Lasso(Baseline):
    """A lasso per response on the complete rows. New rows' gaps get the columns' means.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    lambdas_b : int or sequence of float
        As in `MultiDISCOMCV`. Each response gets its own penalty.
    """

    lambdas_b: Any = 50

    def _fit(self, problem: Problem) -> Linear:
        problem = problem.complete("Complete-case lasso")
        return _lassos(self._mean_filled(problem), self.lambdas_b)[0]


@dataclass(kw_only=True, eq=False, repr=False)
class ImputedLasso(ImputingBaseline):
    """Soft-impute, then a lasso per response.

    Parameters
    ----------
    modalities, cv, random_state, shrinkages, imputer_tol
        See `ImputingBaseline`.
    lambdas_b : int or sequence of float
        As in `MultiDISCOMCV`. Each response gets its own penalty.
    """

    lambdas_b: Any = 50

    def _fit(self, problem: Problem) -> Linear:
        return self._best_imputation(problem, lambda filled: _lassos(filled, self.lambdas_b))


@dataclass(kw_only=True, eq=False, repr=False)
class DISCOM(Baseline):
    """A lasso on weighted pairwise moments (Yu, Li, Shen and Liu, 2020), one response at a time.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    lambdas_b, covariance_weights
        As in `MultiDISCOMCV`. Each response gets its own penalty and weights.
    """

    lambdas_b: Any = 50
    covariance_weights: Any = "auto"

    def _fit(self, problem: Problem) -> Linear:
        settings = LASSO | {
            "lambdas_b": self.lambdas_b,
            "covariance_weights": self.covariance_weights,
        }
        self.models_ = [_tuned(single, settings) for single in problem.responses()]
        return _join(self.models_)

    def _predict(self, X: Floats) -> Floats:
        return np.hstack([model.predict(X) for model in self.models_])


@dataclass(kw_only=True, eq=False, repr=False)
class ImputedMRCE(ImputingBaseline):
    """Soft-impute, then the joint estimate of B and C (Rothman, Levina and Zhu, 2010).

    Parameters
    ----------
    modalities, cv, random_state, shrinkages, imputer_tol
        See `ImputingBaseline`.
    lambdas_b, lambdas_c, penalize_diagonal
        As in `MultiDISCOMCV`.

    Attributes
    ----------
    precision_ : ndarray of shape (q, q)
        Precision matrix of the errors.
    """

    lambdas_b: Any = 30
    lambdas_c: Any = 5
    penalize_diagonal: bool = True

    def _fit(self, problem: Problem) -> Linear:
        settings = LASSO | {
            "precision": "joint",
            "lambdas_b": self.lambdas_b,
            "lambdas_c": self.lambdas_c,
            "penalize_diagonal": self.penalize_diagonal,
        }

        def tune(filled: Problem) -> tuple[MultiDISCOMCV, float]:
            model = _tuned(filled.answered(), settings)
            return model, _score(model)

        model = self._best_imputation(problem, tune)
        self.precision_ = model.precision_
        return _join([model])


def _tuned(problem: Problem, settings: dict[str, Any]) -> MultiDISCOMCV:
    folds: dict[str, Any] = {"cv": problem.splits()} if problem.X_val is None else {}
    columns: dict[str, Any] = {"modalities": problem.modality, "covariates": problem.covariates}
    model = MultiDISCOMCV(progress=False, **columns, **folds, **settings)
    return model.fit(problem.X, problem.Y, problem.weight, X_val=problem.X_val, y_val=problem.Y_val)


def _lassos(problem: Problem, lambdas_b: Any) -> tuple[Linear, float]:
    settings = LASSO | {"lambdas_b": lambdas_b, "tol": 1e-8}
    models = [_tuned(single.answered(), settings) for single in problem.responses()]
    return _join(models), sum(map(_score, models))


def _score(model: MultiDISCOMCV) -> float:
    return model.cv_results_["score"].iloc[model.best_index_]


def _join(models: list[MultiDISCOMCV]) -> Linear:
    return stack([Linear(model.coef_, model.intercept_) for model in models])
