"""The training and held-out samples of a search."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.moments.sample import Sample
from multidiscom.tuning.folds import balanced_folds

_VALIDATION_PARTS = 10  # a validation set is scored in parts, to give its error a standard error


class Splits(NamedTuple):
    """Samples, and which of them make up the whole and each fold's two sides."""

    parts: list[Sample]
    whole: list[int]
    folds: list[tuple[list[int], list[int]]]

    @classmethod
    def leave_one_out(cls, parts: list[Sample]) -> "Splits":
        """Hold out each part in turn."""
        every = list(range(len(parts)))
        return cls(parts, every, [([j for j in every if j != i], [i]) for i in every])

    def pick(self, members: Iterable[int]) -> list[Sample]:
        """Return some of the parts."""
        return [self.parts[i] for i in members]


def sample_of(data: Dataset, rows: Ints | slice, keep_rows: bool, origin: Floats | None) -> Sample:
    """Gather some rows of a data set."""
    weight = None if data.weight is None else data.weight[rows]
    sample = Sample.of(data.X[rows], data.Y[rows], weight, origin)
    return sample if keep_rows else sample.compress()


def no_splits(data: Dataset, keep_rows: bool) -> Splits:
    """Keep the sample whole."""
    return Splits([sample_of(data, slice(None), keep_rows, None)], [0], [])


def validation_splits(data: Dataset, held_out: Dataset, keep_rows: bool) -> Splits:
    """Train on one data set and score on another."""
    count = min(_VALIDATION_PARTS, len(held_out.X))
    whole = sample_of(data, slice(None), keep_rows, None)
    parts = [sample_of(held_out, slice(i, None, count), False, whole.origin) for i in range(count)]
    return Splits([whole, *parts], [0], [([0], list(range(1, count + 1)))])


def cross_validation_splits(data: Dataset, cv: Any, random_state: Any, keep_rows: bool) -> Splits:
    """Split by a count of folds, one fold label per row, or anything scikit-learn takes."""
    n = len(data.X)
    cv = 5 if cv is None else cv
    if isinstance(cv, int | np.integer):
        cv = balanced_folds(data, int(cv), random_state)
    if _is_labels(cv):
        labels = np.unique(cv, return_inverse=True)[1]
        if labels.size != n or labels.max() < 1:
            raise InputError(f"cv must give each of the {n} rows one of at least two fold labels.")
        return _partition(
            data, [np.flatnonzero(labels == k) for k in range(labels.max() + 1)], keep_rows
        )
    every = np.arange(n)
    pairs = [(every[a], every[b]) for a, b in check_cv(cv).split(data.X, data.Y, data.groups)]
    if not pairs:
        raise InputError("cv gave no splits. A generator can be used only once: pass a list.")
    tests = [test for _, test in pairs]
    if _covers(tests, n) and all(_covers(pair, n) for pair in pairs):
        return _partition(data, tests, keep_rows)
    whole = sample_of(data, slice(None), keep_rows, None)
    sides = [sample_of(data, rows, keep_rows, whole.origin) for pair in pairs for rows in pair]
    return Splits([whole, *sides], [0], [([i], [i + 1]) for i in range(1, len(sides), 2)])


def _is_labels(cv: Any) -> bool:
    return hasattr(cv, "__len__") and not isinstance(cv, str) and np.isscalar(next(iter(cv), None))


def _covers(pieces: Iterable[Ints], n: int) -> bool:
    return bool((np.bincount(np.concatenate(list(pieces)), minlength=n) == 1).all())


def _partition(data: Dataset, members: list[Ints], keep_rows: bool) -> Splits:
    return Splits.leave_one_out([sample_of(data, rows, keep_rows, None) for rows in members])
