"""Factors whose levels are known only once every chunk has been read.

Until then each level met so far has an indicator, the reference too. A level that a chunk lacks
is a column of zeros there, so it can be added to that chunk's sums afterwards.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Ints, Mask
from multidiscom.inputs import Schema
from multidiscom.inputs.columns import coded_levels, common_reference, find_levels


@dataclass(frozen=True)
class Levels:
    """The levels met so far, by factor."""

    met: dict[str, list[str]]
    declared: frozenset[str]  # the categorical columns, whose levels keep their order

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Levels":
        """Find the levels in a chunk's predictors."""
        met: dict[str, list[str]] = {}
        declared = set()
        for name, dtype in frame.dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype):
                met |= find_levels(frame[[name]], [name], keep_unused=True)
                declared.add(name)
            elif dtype.kind in "OUT":
                met |= _text_levels(name, frame[name])
        return cls(met, frozenset(declared))

    def __or__(self, other: "Levels") -> "Levels":
        declared, met = self.declared | other.declared, dict(self.met)
        for name, levels in other.met.items():
            if levels != met.setdefault(name, levels):
                met[name] = list(dict.fromkeys(met[name] + levels))
                if name not in declared:
                    met |= _text_levels(name, pd.Series(met[name]))
        return Levels(met, declared)

    def schema(self, template: Schema) -> Schema:
        """Return the schema that codes every level: its reference is the blank, which is none."""
        return replace(template, levels={name: ["", *met] for name, met in self.met.items()})


def _text_levels(name: str, column: pd.Series) -> dict[str, list[str]]:
    # Texts that do not repeat look like ids, which a short chunk is no evidence of.
    return find_levels(pd.concat([column, column]).to_frame(), [name])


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


def _columns(schema: Schema) -> list[tuple[str, str | None]]:
    return [
        (name, level)
        for name in schema.input_labels
        for level in (coded_levels(schema.levels[name]) if name in schema.levels else [None])
    ]


def settled(schema: Schema, n_nonzero: Ints) -> Schema:
    """Drop the levels whose indicators are never one, and choose each factor's reference."""
    counts: dict[str, dict[str, int]] = {}
    for (name, level), count in zip(_columns(schema), n_nonzero.tolist(), strict=False):
        if level is not None and count:
            counts.setdefault(name, {})[level] = count
    levels = {name: common_reference([*met], [*met.values()]) for name, met in counts.items()}
    return replace(schema, levels=levels)
