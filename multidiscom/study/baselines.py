"""The paper's baselines that are special cases of the package's own solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multidiscom._typing import Floats
from multidiscom.estimators import MultiDISCOMCV
from multidiscom.study.base import Baseline, ImputingBaseline
from multidiscom.study.problem import Linear, Problem, stack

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
        return _lassos(self._imputed(problem), self.lambdas_b)[0]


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
        settings = {"lambdas_b": self.lambdas_b, "covariance_weights": self.covariance_weights}
        self.models_ = [_tuned(single, **settings) for single in problem.responses()]
        return _join(self.models_)

    def _predict(self, X: Floats) -> list[Floats]:
        return [model.predict(X)[:, 0] for model in self.models_]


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
        settings = {k: getattr(self, k) for k in ("lambdas_b", "lambdas_c", "penalize_diagonal")}

        def tune(filled: Problem) -> tuple[MultiDISCOMCV, float]:
            model = _tuned(filled.answered(), precision="joint", **settings)
            return model, _score(model)

        model = self._best_imputation(problem, tune)
        self.precision_ = model.precision_
        return _join([model])


def _tuned(problem: Problem, **changes: Any) -> MultiDISCOMCV:
    """The package's estimator as a lasso, but for some settings."""
    covariates, rows = np.flatnonzero(problem.schema.is_covariate), problem.tuning_set
    model = MultiDISCOMCV(
        modalities=problem.schema.modality, covariates=covariates, progress=False, **LASSO | changes
    )
    if rows:
        return model.fit(problem.X, problem.Y, X_val=rows.X, y_val=rows.Y)
    return model.set_params(cv=problem.splits()).fit(problem.X, problem.Y, problem.sample_weight)


def _lassos(problem: Problem, lambdas_b: Any) -> tuple[Linear, float]:
    models = [_tuned(y.answered(), lambdas_b=lambdas_b, tol=1e-8) for y in problem.responses()]
    return _join(models), sum(map(_score, models))


def _score(model: MultiDISCOMCV) -> float:
    return model.cv_results_["score"].iloc[model.best_index_]


def _join(models: list[MultiDISCOMCV]) -> Linear:
    return stack([Linear(model.coef_, model.intercept_) for model in models])
