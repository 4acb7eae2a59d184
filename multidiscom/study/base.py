"""What the rival methods share: inputs, prediction, and choosing a point on a path."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.exceptions import DataWarning, InputError
from multidiscom.families.measures import r_squared
from multidiscom.inputs import Dataset, prepare, warn_about
from multidiscom.study.imputation import SoftImputer
from multidiscom.tuning.folds import balanced_folds

T = TypeVar("T")
_PATIENCE = 10
MIN_COMPLETE_ROWS = 10


class Linear(NamedTuple):
    """Coefficients (q, p) and intercepts (q,)."""

    coef: Floats
    intercept: Floats

    def predict(self, X: Floats) -> Floats:
        return X @ self.coef.T + self.intercept


def stack(fits: list[Linear]) -> Linear:
    """Join fits of one response each."""
    return Linear(np.vstack([f.coef for f in fits]), np.hstack([f.intercept for f in fits]))


@dataclass(frozen=True)
class Problem:
    """Training rows with their folds, or with a tuning set that replaces the folds."""

    X: Floats
    Y: Floats
    modality: Ints
    folds: Ints
    X_val: Floats | None
    Y_val: Floats | None
    weight: Floats | None = None
    covariates: tuple[int, ...] = ()  # the columns to leave unpenalised

    def rows(self, kept: Mask | np.bool_) -> "Problem":
        weight = None if self.weight is None else self.weight[kept]
        return replace(self, X=self.X[kept], Y=self.Y[kept], folds=self.folds[kept], weight=weight)

    def weights(self, rows: Ints) -> Floats:
        """The weights of some rows, which are 1 if none were given."""
        return np.ones(len(rows)) if self.weight is None else self.weight[rows]

    def responses(self) -> Iterator["Problem"]:
        """The problem of each response alone, on all rows."""
        for k in range(self.Y.shape[1]):
            Y_val = None if self.Y_val is None else self.Y_val[:, [k]]
            yield replace(self, Y=self.Y[:, [k]], Y_val=Y_val)

    def answered(self) -> "Problem":
        """Without the rows that have no response."""
        return self.rows(~np.isnan(self.Y).all(axis=1))

    def complete(self, method: str) -> "Problem":
        """Without the rows that lack a predictor. ``method`` names who needs enough of them."""
        problem = self.rows(~np.isnan(self.X).any(axis=1))
        fewest = (~np.isnan(problem.Y)).sum(axis=0).min()
        if fewest < MIN_COMPLETE_ROWS:
            raise InputError(
                f"{method} needs {MIN_COMPLETE_ROWS} complete rows for each response, "
                f"and has {fewest}."
            )
        return problem

    def filled(self, fill: Callable[[Floats], Floats]) -> "Problem":
        return replace(self, X=fill(self.X), X_val=None if self.X_val is None else fill(self.X_val))

    def splits(self) -> list[tuple[Ints, Ints]]:
        """Training and held-out positions of each fold."""
        names = np.unique(self.folds)
        if len(names) < 2:
            raise InputError("The usable rows all fall in one fold. Give a tuning set instead.")
        return [(np.flatnonzero(self.folds != f), np.flatnonzero(self.folds == f)) for f in names]


def best_on_path(
    path: Callable[[Ints], Iterator[Linear]], problem: Problem, scored: Mask | None = None
) -> tuple[Linear, float]:
    """The fit on a path with the least held-out error, and that error.

    ``path(rows)`` yields fits from the most penalised to the least. The folds advance together,
    and stop once the error has long ceased to fall, which spares the slow dense fits.
    ``problem`` has no missing predictor. The folds' error is over the ``scored`` rows, or all.
    """
    everyone = np.arange(len(problem.X))
    if problem.X_val is None or problem.Y_val is None:
        target = problem.Y if scored is None else np.where(scored[:, None], problem.Y, np.nan)
        trials = [
            (train, problem.X[held], target[held], problem.weights(held)[:, None])
            for train, held in problem.splits()
        ]
    else:
        trials = [(everyone, problem.X_val, problem.Y_val, np.ones((1, 1)))]
    variance = np.nanvar(problem.Y, axis=0)
    weight = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)
    best, least = 0, np.inf
    for position, fits in enumerate(zip(*(path(rows) for rows, *_ in trials), strict=False)):
        error = sum(
            np.nansum(w * (Y - fit.predict(X)) ** 2, axis=0) @ weight
            for fit, (_, X, Y, w) in zip(fits, trials, strict=True)
        )
        if error < least:
            best, least, chosen = position, error, fits[0]
        elif error > least and position - best >= _PATIENCE:
            break
    if len(trials) > 1:
        *_, chosen = islice(path(everyone), best + 1)
    return chosen, least


def _imputer(problem: Problem, shrinkage: float, **options: Any) -> Any:
    return SoftImputer(shrinkage, **options).set_output(transform="default").fit(problem.X)


class Rival(RegressorMixin, BaseEstimator):
    """A regressor that `compare` can hand checked data, with its weights and covariates."""

    def _fit_rows(self, data: Dataset, tuning_set: Dataset | None = None) -> Self:
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class Baseline(Rival):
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
        Coefficients, in the data's units.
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
        warn_about(data)
        return self._fit_rows(data, None if X_val is None else data.schema.align(X_val, y_val))

    def _fit_rows(self, data: Dataset, tuning_set: Dataset | None = None) -> Self:
        if not isinstance(self.cv, int | np.integer):
            raise InputError(f"cv must be a number of folds, not {self.cv!r}.")
        schema = self.schema_ = data.schema
        self.n_features_in_ = schema.n_inputs
        X_val, Y_val = (None, None) if tuning_set is None else (tuning_set.X, tuning_set.Y)
        folds = balanced_folds(data, self.cv, self.random_state)
        covariates = tuple(np.flatnonzero(schema.is_covariate).tolist())
        problem = Problem(
            data.X, data.Y, schema.modality, folds, X_val, Y_val, data.weight, covariates
        )
        with warnings.catch_warnings():
            # The inner fits would repeat them, without the columns' names.
            warnings.simplefilter("ignore", DataWarning)
            fit = self._fit(problem)
        self.coef_ = fit.coef[0] if self._single else fit.coef
        self.intercept_ = fit.intercept[0] if self._single else fit.intercept
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the responses. Rows may lack modalities.

        Parameters
        ----------
        X
            As in `fit`.
        """
        check_is_fitted(self)
        predicted = self._predict(self.schema_.encode(X)[0])
        return predicted[:, 0] if self._single else predicted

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
        weight = np.ones(len(data.X)) if data.weight is None else data.weight
        columns = zip(data.Y.T, self._predict(data.X).T, ~np.isnan(data.Y.T), strict=True)
        scores = [r_squared(y[seen], f[seen], weight[seen]) for y, f, seen in columns if seen.any()]
        return float(np.nanmean(scores))

    @property
    def _single(self) -> bool:
        return self.schema_.single_response

    @property
    def _linear(self) -> Linear:
        return Linear(np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_))

    def _fit(self, problem: Problem) -> Linear:
        raise NotImplementedError

    def _mean_filled(self, problem: Problem) -> Problem:
        self.imputer_ = _imputer(problem, 1.0)
        return problem.filled(self.imputer_.transform)

    def _predict(self, X: Floats) -> Floats:
        return self._linear.predict(self.imputer_.transform(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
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
        imputers = [_imputer(problem, s, tol=self.imputer_tol) for s in self.shrinkages]
        trials = [tune(problem.filled(imputer.transform)) for imputer in imputers]
        best = int(np.argmin([error for _, error in trials]))
        self.imputer_ = imputers[best]
        return trials[best][0]
