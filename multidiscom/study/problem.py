"""What a rival is fitted to, and how it chooses a point on a path."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.preprocessing import StandardScaler

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Record
from multidiscom.inputs import Dataset, Schema

Rows = TypeVar("Rows")
Fit = TypeVar("Fit")
_MIN_COMPLETE_ROWS = 10


class Linear(NamedTuple):
    """Coefficients (q, p) and intercepts (q,)."""

    coef: Floats
    intercept: Floats

    def predict(self, X: Floats) -> Floats:
        return X @ self.coef.T + self.intercept


def in_units(standard: Floats, intercept: Floats, scaler: StandardScaler) -> Linear:
    """Turn a fit to a scaler's output into one to its input."""
    coef = standard / scaler.scale_
    return Linear(coef, intercept - coef @ scaler.mean_)


def stack(fits: list[Linear]) -> Linear:
    """Join fits of one response each."""
    return Linear(np.vstack([f.coef for f in fits]), np.hstack([f.intercept for f in fits]))


@dataclass(frozen=True, eq=False)
class Problem:
    """Training rows with their folds, or with a tuning set that replaces the folds."""

    X: Floats
    outcomes: list[tuple[Family, Record]]
    weight: Floats
    folds: Ints
    schema: Schema
    tuning_set: "Problem | None" = None

    @classmethod
    def of(cls, data: Dataset, folds: Ints) -> "Problem":
        """Give the weights a mean of 1."""
        weight = data.weights / data.weights.mean()
        return cls(data.X, data.responses, weight, folds, data.schema)

    @property
    def Y(self) -> Floats:
        """Numbers as they would be recorded, positions among levels, or times."""
        return np.column_stack([np.clip(y.value, *family.limits) for family, y in self.outcomes])

    @property
    def family(self) -> Family:
        """That of the first response. Only numbers are fitted together."""
        return self.outcomes[0][0]

    @property
    def sample_weight(self) -> Floats | None:
        """The weights, unless they are all equal."""
        return self.weight if np.unique(self.weight).size > 1 else None

    def rows(self, kept: Any) -> "Problem":
        outcomes = [(family, y.take(kept)) for family, y in self.outcomes]
        X, weight, folds = self.X[kept], self.weight[kept], self.folds[kept]
        return replace(self, X=X, outcomes=outcomes, weight=weight, folds=folds)

    def only(self, responses: list[int]) -> "Problem":
        tuning_set = self.tuning_set and self.tuning_set.only(responses)
        return replace(self, outcomes=[self.outcomes[k] for k in responses], tuning_set=tuning_set)

    def responses(self) -> list["Problem"]:
        """The problem of each response alone, on all rows."""
        return [self.only([k]) for k in range(len(self.outcomes))]

    def answered(self) -> "Problem":
        """Without the rows that have no response, or no weight."""
        return self.rows(~np.isnan(self.Y).all(axis=1) & (self.weight > 0))

    def learnable(self) -> "Problem":
        """The answered rows of one response, unless its labels or events can teach nothing."""
        problem = self.answered()
        ((family, y),) = problem.outcomes
        if family.timed and not y.marks["event"].any():
            raise InputError("Its training rows have no event.")
        if family.labels and len(np.unique(y.value)) < 2:
            raise InputError("Its training rows all have one level.")
        return problem

    def complete(self, method: str) -> "Problem":
        """Without the rows that lack a predictor. ``method`` names who needs enough of them."""
        problem = self.rows(~np.isnan(self.X).any(axis=1))
        fewest = (~np.isnan(problem.Y)).sum(axis=0).min()
        if fewest < _MIN_COMPLETE_ROWS:
            raise InputError(
                f"{method} needs {_MIN_COMPLETE_ROWS} complete rows for each response, "
                f"and has {fewest}."
            )
        return problem

    def filled(self, fill: Callable[[Floats], Floats]) -> "Problem":
        tuning_set = self.tuning_set and self.tuning_set.filled(fill)
        return replace(self, X=fill(self.X), tuning_set=tuning_set)

    def splits(self) -> list[tuple[Ints, Ints]]:
        """Training and held-out positions of each fold."""
        names = np.unique(self.folds)
        if len(names) < 2:
            raise InputError("The usable rows all fall in one fold. Give a tuning set instead.")
        return [(np.flatnonzero(self.folds != f), np.flatnonzero(self.folds == f)) for f in names]

    def trials(self) -> list[tuple["Problem", "Problem"]]:
        """The rows to train on and to score: for each fold, or for the tuning set."""
        if self.tuning_set:
            return [(self, self.tuning_set)]
        return [(self.rows(train), self.rows(held)) for train, held in self.splits()]


def best_on_path(
    path: Callable[[Rows], Iterator[Fit]],
    whole: Rows,
    sides: Sequence[Rows],
    error: Callable[[Fit, int], float],
    patience: int,
) -> tuple[Fit, float, Sequence[Fit]]:
    """The fit to ``whole`` where the fits to ``sides`` err least, that error, and those fits.

    A path yields fits from the most penalised to the least. The sides advance together, and stop
    once the error has not fallen for ``patience`` points, which spares the slow dense fits.
    """
    best, least = 0, np.inf
    for position, fits in enumerate(zip(*map(path, sides), strict=False)):
        total = sum(error(fit, side) for side, fit in enumerate(fits))
        if total < least:
            best, least, chosen = position, total, fits
        elif position - best >= patience and total > least * (1 + 1e-6):
            break
    if sides[0] is whole:
        return chosen[0], least, chosen
    *_, refit = islice(path(whole), best + 1)
    return refit, least, chosen


def least_squared_error(
    path: Callable[[Problem], Iterator[Linear]], problem: Problem, scored: Problem
) -> tuple[Linear, float]:
    """`best_on_path` by the standardised error of ``scored``: the same rows, with no gap in X."""
    variance, held = np.nanvar(problem.Y, axis=0), [rows for _, rows in scored.trials()]
    scale = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)

    def error(fit: Linear, side: int) -> float:
        rows = held[side]
        return rows.weight @ np.nan_to_num(rows.Y - fit.predict(rows.X)) ** 2 @ scale

    sides = [rows for rows, _ in problem.trials()]
    return best_on_path(path, problem, sides, error, patience=10)[:2]
