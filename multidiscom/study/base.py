"""What the rival methods share: inputs, imputation and prediction."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from multidiscom._typing import Floats
from multidiscom.exceptions import DataWarning, InputError
from multidiscom.families.measures import r_squared
from multidiscom.inputs import Dataset, prepare
from multidiscom.inputs.messages import report
from multidiscom.study.imputation import SoftImputer
from multidiscom.study.losses import log_chances
from multidiscom.study.problem import Linear, Problem
from multidiscom.tuning.folds import balanced_folds

T = TypeVar("T")


@dataclass(kw_only=True, eq=False, repr=False)
class Baseline(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A rival method that tunes itself, and takes the same data as `MultiDISCOMCV`.

    Parameters
    ----------
    modalities : dict, sequence or None
        As in `MultiDISCOMCV`.
    cv : int
        Number of folds, balanced over the missing patterns.
    random_state : int
        Seed of the folds.

    Attributes
    ----------
    coef_ : ndarray of shape (q, p)
        Coefficients, in the data's units. The trees have none.
    intercept_ : ndarray of shape (q,)
        Intercepts.
    """

    modalities: Any = None
    cv: int = 5
    random_state: int = 0

    def fit(self, X: Any, y: Any, groups: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Tune and fit.

        Parameters
        ----------
        X, y : array, data frame, or (X only) dict of frames
            Predictors and responses. NaN is missing.
        groups : array of shape (n,), optional
            Rows with the same label stay in one fold.
        X_val, y_val : optional
            A tuning set, which replaces the folds.

        Raises
        ------
        InputError
            If the method cannot run on these data.
        """
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        data = prepare(X, y, self.modalities, groups=groups)
        report(data.findings)
        problem, self.n_features_in_ = self._problem(data), data.schema.n_inputs
        if X_val is not None:
            rows = data.schema.align(X_val, y_val)
            problem = replace(problem, tuning_set=Problem.of(rows, np.zeros(len(rows.X), int)))
        self.schema_ = data.schema
        # The inner fits would repeat the warnings, without the columns' names.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            self._learn(problem)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the responses. Rows may lack modalities.

        Parameters
        ----------
        X
            As in `fit`.
        """
        check_is_fitted(self)
        predicted = np.column_stack(self._predict(self.schema_.encode(X)[0]))
        return predicted[:, 0] if self.schema_.single_response else predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Mean R² of the responses, over their observed entries.

        Parameters
        ----------
        X, y
            As in `fit`.
        sample_weight : array of shape (n,), optional
            Weights of the rows.
        """
        check_is_fitted(self)
        data = self.schema_.align(X, y, sample_weight)
        weight = data.weights
        columns = zip(data.Y.T, self._predict(data.X), ~np.isnan(data.Y.T), strict=True)
        scores = [r_squared(y[seen], f[seen], weight[seen]) for y, f, seen in columns if seen.any()]
        return float(np.nanmean(scores))

    def _problem(self, data: Dataset) -> Problem:
        if not isinstance(self.cv, int | np.integer):
            raise InputError(f"cv must be a number of folds, not {self.cv!r}.")
        return Problem.of(data, balanced_folds(data, self.cv, self.random_state))

    def _learn(self, problem: Problem) -> None:
        self._linear, self._family = self._fit(problem), problem.family
        shown = 0 if problem.schema.single_response else slice(None)
        self.coef_, self.intercept_ = (part[shown] for part in self._linear)

    def _fit(self, problem: Problem) -> Linear:
        raise NotImplementedError

    def _imputed(self, problem: Problem, shrinkage: float = 1.0, **options: Any) -> Problem:
        """Learn the imputer, by default of means, and fill the problem's gaps."""
        self.imputer_: Any = SoftImputer(shrinkage, **options).set_output(transform="default")
        return problem.filled(self.imputer_.fit(problem.X).transform)

    def _predict(self, X: Floats) -> list[Floats]:
        """For each response: numbers, chances (m, levels), or minus the log relative hazards."""
        linear = self._linear.predict(self.imputer_.transform(X))
        if self._family.labels:
            return [np.exp(log_chances(linear))]
        return list(-linear.T if self._family.timed else linear.T)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class ImputingBaseline(Baseline):
    """A rival that starts with soft-impute, whose shrinkage it tunes too.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    shrinkages : sequence of float
        The `SoftImputer` settings to try; one is chosen for all responses. 1 is mean imputation.
    imputer_tol : float
        The `SoftImputer`'s tolerance.
    """

    shrinkages: Sequence[float] = (1.0, 0.6, 0.3, 0.1)
    imputer_tol: float = 1e-3

    def _best_imputation(self, problem: Problem, tune: Callable[[Problem], tuple[T, float]]) -> T:
        """Keep the imputer after which ``tune`` finds the least error, and return that fit."""
        if np.ndim(self.shrinkages) != 1 or not len(self.shrinkages):
            raise InputError("shrinkages must list at least one value, such as [0.3].")
        trials = [
            (*tune(self._imputed(problem, shrinkage, tol=self.imputer_tol)), self.imputer_)
            for shrinkage in self.shrinkages
        ]
        fit, _, self.imputer_ = min(trials, key=lambda trial: trial[1])
        return fit
