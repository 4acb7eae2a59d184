"""Factors whose levels are known only once every chunk has been read.

Until then each level met so far has an indicator, the reference too. A level that a chunk lacks
is a column of zeros there, so it can be added to that chunk's sums afterwards.
"""

from collections.abc import Collection, Iterable
from dataclasses import fields, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from multidiscom._typing import Ints, Mask
from multidiscom.inputs import Schema
from multidiscom.inputs.columns import common_reference, levels_of
from multidiscom.inputs.summaries import ColumnSummary
from multidiscom.moments.sample import Sample

Levels: TypeAlias = dict[str, list[str]]  # each factor's reference is the blank, which is none


def met_levels(frame: pd.DataFrame) -> tuple[Levels, frozenset[str]]:
    """The levels in a chunk's predictors, and the categorical columns, which keep their order."""
    declared = frozenset(frame.select_dtypes("category"))
    met = {
        name: column.cat.categories if name in declared else column
        for name, column in frame.select_dtypes(exclude=["number", "bool"]).items()
    }
    return _found(met, declared), declared


def all_levels(parts: Iterable[Levels], declared: Collection[str]) -> Levels:
    """The levels that any part has."""
    met: Levels = {}
    for levels in parts:
        met |= {name: [*met.get(name, []), *own[1:]] for name, own in levels.items()}
    return _found(met, declared)


def _found(met: dict[str, Any], declared: Collection[str]) -> Levels:
    levels: Levels = {}
    for name, values in met.items():
        # Texts that do not repeat look like ids, which a short chunk is no evidence of.
        column = pd.Series(np.tile(distinct := pd.Series(values).unique(), 2))
        column = column.astype(pd.CategoricalDtype(distinct)) if name in declared else column
        levels[name] = levels_of(column, name)
    return {name: ["", *found] for name, found in levels.items() if found}


class Recoding(NamedTuple):
    """For each column of [X, Y] in a new schema, the old column that it comes from."""

    source: Ints
    new: Mask  # a level not met before: zero, and missing where its source is

    @classmethod
    def between(cls, old: Schema, new: Schema) -> "Recoding":
        """Match columns by input column and level."""
        known = {column: j for j, column in enumerate(_columns(old))}
        first = np.searchsorted(old.source, new.source)
        found = np.array([known.get(column, -1) for column in _columns(new)])
        responses = len(known) + np.arange(len(old.response_names))
        return cls(
            np.r_[np.where(found < 0, first, found), responses],
            np.r_[found < 0, np.zeros(responses.size, bool)],
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Recode the last axis of an array of values."""
        values = values.take(self.source, axis=-1)
        values[..., self.new] = 0
        return values

    def sample(self, old: Sample) -> Sample:
        """Recode a fold's sums."""
        powers, observed = self(old.powers), old.observed.take(self.source, axis=1)
        powers[:, 0] = old.powers[:, 0, self.source]  # a zero still counts as a value
        values, origin = self(old.values), self(old.origin)
        return replace(old, values=values, origin=origin, powers=powers, observed=observed)

    def summary(self, old: ColumnSummary) -> ColumnSummary:
        """Recode what the checks know of the columns."""
        names = {field.name for field in fields(old)} - {"observed", "weighted", "counts"}
        arrays: dict[str, Any] = {name: self(getattr(old, name)) for name in names}
        new = replace(old, observed=old.observed[:, self.source], **arrays)
        new.ties[:, 0, self.new] = new.n_observed[self.new]
        new.extremes[new.ties == 0] = np.inf
        return new


def _columns(schema: Schema) -> list[tuple[int, str]]:
    return list(zip(schema.source.tolist(), schema.feature_names, strict=True))


def settled(schema: Schema, n_nonzero: Ints) -> Schema:
    """Drop the levels whose indicators are never one, and choose each factor's reference."""
    levels = {}
    for j, name in enumerate(schema.input_labels):
        own = n_nonzero[np.searchsorted(schema.source, j) :]
        counts = zip(schema.levels.get(name, [])[1:], own, strict=False)
        if met := {level: count for level, count in counts if count}:
            levels[name] = common_reference(met)
    return replace(schema, levels=levels)
