"""Rivals that bend: boosted trees and a random forest, which take gaps as they are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import xlogy
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, prepare, warn_about
from multidiscom.study.base import Rival
from multidiscom.study.outcomes import Outcome, Task
from multidiscom.tuning.folds import balanced_folds

_DEPTHS = (2, 4, 8)
_FOLDS = 5
_SCORED_ROWS = 300  # folds are held out in turn until this many rows have been
_BATCH, _MAX_TREES = 50, 1000


@dataclass(kw_only=True, eq=False, repr=False)
class Trees(MultiOutputMixin, Rival):
    """An ensemble per response, fitted to the rows that have it."""

    random_state: int = 0

    def fit(self, X: Any, y: Any, groups: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Tune and fit.

        Parameters
        ----------
        X, y, groups, X_val, y_val
            As in `Baseline.fit`.
        """
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        data = prepare(X, y, groups=groups)
        warn_about(data)
        return self._fit_rows(data, None if X_val is None else data.schema.align(X_val, y_val))

    def _fit_rows(self, data: Dataset, tuning_set: Dataset | None = None) -> Self:
        self.schema_, self.n_features_in_ = data.schema, data.schema.n_inputs
        X, Y, folds = data.X, data.Y, balanced_folds(data, _FOLDS, self.random_state)
        if tuning_set is not None:
            X, Y = np.vstack((X, tuning_set.X)), np.vstack((Y, tuning_set.Y))
            folds = np.r_[0 * folds, np.full(len(tuning_set.X), -1)]
        self.ensembles_ = []
        for name, y in zip(data.schema.response_names, Y.T, strict=True):
            task = Task.of(X, Outcome(name, y), data.weight, folds, data.schema.is_covariate)
            if np.unique(task.folds).size < 2:
                raise InputError(f"{name} is observed in too few rows to tune trees on.")
            self.ensembles_.append(self._ensemble(task))
        return self

    def _classify(self, task: Task, new: Floats) -> Floats:
        """Fit a response with levels, and return the new rows' probabilities."""
        task.require_contrast()
        ensemble = self._ensemble(task)
        return task.outcome.by_level(ensemble.predict_proba(new), ensemble.classes_)

    def predict(self, X: Any) -> Floats:
        """Predict the responses. Rows may lack modalities.

        Parameters
        ----------
        X
            As in `fit`.
        """
        check_is_fitted(self)
        design = self.schema_.encode(X)[0]
        predicted = np.column_stack([each.predict(design) for each in self.ensembles_])
        return predicted[:, 0] if self.schema_.single_response else predicted

    def _ensemble(self, task: Task) -> Any:
        """Fit one response. The rows of a tuning set have the fold -1."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class BoostedTrees(Trees):
    """scikit-learn's histogram gradient boosting, for each response.

    The learning rate is 0.05. The depth, among 2, 4 and 8, and the number of trees, up to 1,000,
    are chosen on as many of five folds as hold 300 rows.

    Parameters
    ----------
    random_state : int
        Seed of the folds.
    """

    def _ensemble(self, task: Task) -> Any:
        names, counts = np.unique(task.folds, return_counts=True)
        needed = 1 if names[0] < 0 else 1 + np.searchsorted(np.cumsum(counts), _SCORED_ROWS)
        held = [task.folds == name for name in names[:needed]]
        errors = {depth: self._errors(task, held, depth) for depth in _DEPTHS}
        depth = min(_DEPTHS, key=lambda depth: errors[depth].min())
        booster = self._booster(depth, task).set_params(max_iter=1 + errors[depth].argmin())
        return _grow(booster, task.rows(task.folds >= 0))

    def _errors(self, task: Task, held: list[Mask], depth: int) -> Floats:
        """Return the held-out error after each tree. Growth stops a batch after the best."""
        boosters = [self._booster(depth, task).set_params(warm_start=True) for _ in held]
        count = 2 * _BATCH
        while True:
            errors = np.zeros(count)
            for booster, rows in zip(boosters, held, strict=True):
                _grow(booster.set_params(max_iter=count), task.rows(~rows))
                errors += _staged_losses(booster, task.rows(rows))
            if errors.argmin() < count - _BATCH or count == _MAX_TREES:
                return errors
            count = min(2 * count, _MAX_TREES)

    def _booster(self, depth: int, task: Task) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        labelled = bool(task.outcome.levels)
        return (HistGradientBoostingClassifier if labelled else HistGradientBoostingRegressor)(
            learning_rate=0.05,
            max_depth=depth,
            min_samples_leaf=int(np.clip(len(task.X) // 20, 2, 20)),
            early_stopping=False,
            random_state=self.random_state,
        )


class RandomForest(Trees):
    """scikit-learn's random forest, for each response, with the usual settings for regression.

    It has 200 trees, leaves of at least five rows, and a third of the predictors at each split.

    Parameters
    ----------
    random_state : int
        Seed of the trees.
    """

    def _ensemble(self, task: Task) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        forest = (RandomForestClassifier if task.outcome.levels else RandomForestRegressor)(
            200, min_samples_leaf=5, max_features=1 / 3, random_state=self.random_state
        )
        return _grow(forest, task.rows(task.folds >= 0))


def _grow(ensemble: Any, task: Task) -> Any:
    # A column that no row has becomes a constant, which boosting can bin and never splits on.
    X = np.where(np.isnan(task.X).all(axis=0), 0.0, task.X)
    return ensemble.fit(X, task.outcome.values, task.weight if np.ptp(task.weight) else None)


def _staged_losses(booster: Any, held: Task) -> list[float]:
    """The squared error, or the log loss of the levels that it knows, after each tree."""
    y = held.outcome.values
    if not held.outcome.levels:
        return [held.weight @ (y - f) ** 2 for f in booster.staged_predict(held.X)]
    own = held.weight[:, None] * (y[:, None] == booster.classes_)
    return [-xlogy(own, chances).sum() for chances in booster.staged_predict_proba(held.X)]
