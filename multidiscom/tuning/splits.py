"""The training and held-out samples of a search."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.moments.sample import Sample, Subjects
from multidiscom.terms.expansion import Expansion
from multidiscom.tuning.balance import Balanced
from multidiscom.tuning.folds import are_labels, balanced_folds, fold_count
from multidiscom.tuning.latent import as_numbers
from multidiscom.tuning.training import Options, Training

_VALIDATION_PARTS = 10  # a validation set is scored in parts, to give its error a standard error


class Part(NamedTuple):
    """Some rows of a data set, and whether their sample must keep them uncompressed."""

    data: Dataset
    rows: Ints | slice
    keep_rows: bool

    @classmethod
    def of(cls, fitted: Balanced, rows: Ints | slice, keep_rows: bool) -> "Part":
        """Take some of the given rows, each with all the shares that it was split into."""
        data, source, _ = fitted
        if source is not None:
            given = np.arange(source.max() + 1)[rows] if isinstance(rows, slice) else rows
            rows = np.flatnonzero(np.isin(source, given))
        return cls(data, rows, keep_rows)

    @classmethod
    def join(cls, parts: Sequence["Part"]) -> "Part":
        """Add up parts of one data set."""
        every = np.arange(len(parts[0].data.X))
        return parts[0]._replace(rows=np.sort(np.concatenate([every[p.rows] for p in parts])))

    def taken(self) -> Dataset:
        """Return the rows' values and weights."""
        return self.data.take(self.rows)

    def sample(self) -> Sample:
        """Gather the rows."""
        data = self.taken()
        Y = as_numbers(self.data).Y[self.rows]
        sample = Sample.of(data.X, Y, data.weight, groups=data.groups)
        if data.schema.families:
            weight = data.weights
            kept = (weight > 0) & ~np.isnan(Y).all(axis=1)
            sample = replace(
                sample, subjects=(Subjects(data.X[kept], data.records[kept], weight[kept]),)
            )
        return sample if self.keep_rows else sample.compress()


class Splits(NamedTuple):
    """Samples, and which of them make up the whole and each fold's two sides."""

    parts: list[Sample]
    whole: list[int]
    folds: list[tuple[list[int], list[int]]]
    rows: Sequence[Part] = ()  # behind each sample, if they are in memory
    expansions: dict[int, Expansion] | None = None  # the added columns of each training sample

    @classmethod
    def leave_one_out(cls, parts: list[Sample]) -> "Splits":
        """Hold out each part in turn."""
        every = list(range(len(parts)))
        return cls(parts, every, [([j for j in every if j != i], [i]) for i in every])

    def pick(self, members: Iterable[int]) -> list[Sample]:
        """Return some of the parts."""
        return [self.parts[i] for i in members]

    def training(self, members: list[int], options: Options) -> Training:
        """Return the training set made of some parts."""
        if self.expansions:
            options = options.with_terms(self.expansions[members[0]])
        return Training(self.pick(members), options)


def _beside_whole(rows: list[Part], folds: list[tuple[list[int], list[int]]]) -> Splits:
    """Take the first part as the whole."""
    return Splits([part.sample() for part in rows], [0], folds, rows)


def no_splits(data: Balanced, keep_rows: bool) -> Splits:
    """Keep the sample whole."""
    return _beside_whole([Part.of(data, slice(None), keep_rows)], [])


def validation_splits(data: Balanced, held_out: Balanced, keep_rows: bool) -> Splits:
    """Train on one data set and score on another."""
    count = min(_VALIDATION_PARTS, len(held_out.data.X))
    parts = [Part.of(held_out, slice(i, None, count), False) for i in range(count)]
    whole = Part.of(data, slice(None), keep_rows)
    return _beside_whole([whole, *parts], [([0], list(range(1, count + 1)))])


def cross_validation_splits(
    data: Dataset, fitted: Balanced, cv: Any, random_state: Any, keep_rows: bool
) -> Splits:
    """Split by a count of folds, one fold label per row, or anything scikit-learn takes."""
    n = len(data.X)
    if count := fold_count(cv):
        cv = balanced_folds(data, count, random_state)
    if are_labels(cv):
        labels = np.unique(cv, return_inverse=True)[1]
        if labels.size != n or labels.max() < 1:
            raise InputError(f"cv must give each of the {n} rows one of at least two fold labels.")
        parts = [Part.of(fitted, np.flatnonzero(labels == k), keep_rows) for k in np.unique(labels)]
        return Splits.leave_one_out([part.sample() for part in parts])._replace(rows=parts)
    every = np.arange(n)
    pairs = [(every[a], every[b]) for a, b in check_cv(cv).split(data.X, data.Y, data.groups)]
    if not pairs:
        raise InputError("cv gave no splits. A generator can be used only once: pass a list.")
    sides = [Part.of(fitted, rows, keep_rows) for pair in pairs for rows in pair]
    whole = Part.of(fitted, slice(None), keep_rows)
    return _beside_whole([whole, *sides], [([i], [i + 1]) for i in range(1, len(sides), 2)])
