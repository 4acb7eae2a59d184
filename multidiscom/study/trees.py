"""Rivals that bend: boosted trees and a random forest, which take gaps as they are."""

from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.base import clone

from multidiscom._typing import Floats
from multidiscom.study.base import Baseline
from multidiscom.study.problem import Problem

_DEPTHS = (2, 4, 8)
_SCORED_ROWS = 300  # folds are held out in turn until this many rows have been
_BATCH, _MAX_TREES = 50, 1000


def chances_by_level(classifier: Any, X: Any, n_levels: int) -> Floats:
    """Its probabilities, with a column for every level and not just those that it has seen."""
    return classifier.predict_proba(X) @ (classifier.classes_[:, None] == np.arange(n_levels))


class Trees(Baseline):
    """An ensemble per response, fitted to the rows that have it. For levels it is a classifier."""

    def _learn(self, problem: Problem) -> None:
        self._n_levels = len(problem.family.labels)
        self.ensembles_ = [self._ensemble(single.learnable()) for single in problem.responses()]

    def _predict(self, X: Floats) -> list[Floats]:
        if self._n_levels:
            return [chances_by_level(fit, X, self._n_levels) for fit in self.ensembles_]
        return [fit.predict(X) for fit in self.ensembles_]

    def _ensemble(self, problem: Problem) -> Any:
        raise NotImplementedError


class BoostedTrees(Trees):
    """scikit-learn's histogram gradient boosting, for each response.

    The learning rate is 0.05. The depth, among 2, 4 and 8, and the number of trees, up to 1,000,
    are chosen on as many of the folds as hold 300 rows.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    """

    def _ensemble(self, problem: Problem) -> Any:
        trials = [(train, held.answered()) for train, held in problem.trials()]
        needed = 1 + np.searchsorted(np.cumsum([len(held.X) for _, held in trials]), _SCORED_ROWS)
        booster = self._booster(problem)
        errors = [_errors(booster.set_params(max_depth=d), trials[:needed]) for d in _DEPTHS]
        depth, least = min(zip(_DEPTHS, errors, strict=True), key=lambda pair: pair[1].min())
        return _grow(booster.set_params(max_depth=depth, max_iter=1 + least.argmin()), problem)

    def _booster(self, problem: Problem) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        kind = HistGradientBoostingClassifier if self._n_levels else HistGradientBoostingRegressor
        return kind(
            learning_rate=0.05,
            min_samples_leaf=int(np.clip(len(problem.X) // 20, 2, 20)),
            early_stopping=False,
            random_state=self.random_state,
        )


class RandomForest(Trees):
    """scikit-learn's random forest, for each response, with the usual settings for regression.

    It has 200 trees, leaves of at least five rows, and a third of the predictors at each split.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`. The seed is also that of the trees.
    """

    def _ensemble(self, problem: Problem) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        kind = RandomForestClassifier if self._n_levels else RandomForestRegressor
        forest = kind(200, min_samples_leaf=5, max_features=1 / 3, random_state=self.random_state)
        return _grow(forest, problem)


def _grow(ensemble: Any, problem: Problem) -> Any:
    # A column that no row has becomes a constant, which boosting can bin and never splits on.
    X = np.where(np.isnan(problem.X).all(axis=0), 0.0, problem.X)
    return ensemble.fit(X, problem.Y[:, 0], problem.sample_weight)


def _errors(booster: Any, trials: list[tuple[Problem, Problem]]) -> Floats:
    """Return the held-out error after each tree. Growth stops a batch after the best."""
    boosters, count = [clone(booster).set_params(warm_start=True) for _ in trials], 2 * _BATCH
    while True:
        errors = np.zeros(count)
        for each, (train, held) in zip(boosters, trials, strict=True):
            errors += _staged_losses(_grow(each.set_params(max_iter=count), train), held)
        if errors.argmin() < count - _BATCH or count == _MAX_TREES:
            return errors
        count = min(2 * count, _MAX_TREES)


def _staged_losses(booster: Any, held: Problem) -> list[float]:
    """The squared error, or the log loss of the levels that it knows, after each tree."""
    if not held.family.labels:
        return [held.weight @ (held.Y[:, 0] - f) ** 2 for f in booster.staged_predict(held.X)]
    own = held.weight[:, None] * np.equal(held.Y, booster.classes_)
    return [-xlogy(own, chances).sum() for chances in booster.staged_predict_proba(held.X)]
