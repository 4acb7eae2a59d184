"""Each response's family, and the columns of Y as a family reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.families import FAMILIES, Family
from multidiscom.families.parts import Level
from multidiscom.inputs.columns import (
    as_number,
    distinct_values,
    label,
    levels_of,
    parsed_numbers,
)
from multidiscom.inputs.messages import listing, show
from multidiscom.inputs.tables import Table, as_frame

_MAX_LEVELS = 100


def declared_families(given: Any, names: list[str]) -> dict[str, Family | None]:
    """Each response's family, or None for "auto". Columns that a family reads are left out."""
    if isinstance(given, Mapping):
        asked = {_column(key, names): value for key, value in given.items()}
    else:
        marks = {_column(key, names) for key in _marks(given)}
        asked = dict.fromkeys((name for name in names if name not in marks), given)
    declared = {name: _family(value, name, names) for name, value in asked.items()}
    marks = set(marking_columns(declared))
    if both := [name for name in names if name in marks and declared.get(name)]:
        raise InputError(f"{listing(both)} is read with a response, so it cannot have a family.")
    return {name: declared.get(name) for name in names if name not in marks}


def _family(value: Any, name: str, names: list[str]) -> Family | None:
    if isinstance(value, Family):
        return replace(value, **{role: _column(key, names) for role, key in value.columns.items()})
    try:
        return None if value == "auto" else FAMILIES[value]()
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"The family of {name!r} must be one of 'auto', 'continuous', 'binary', 'ordinal', "
            "'classes', 'count', or a Binary, Ordinal, Count, Censored or Survival(event); "
            f"got {value!r}."
        ) from None


def needs_rows(declared: Any) -> bool:
    """Whether a declaration alone shows that sums of the rows would not do."""
    family = FAMILIES.get(declared) if isinstance(declared, str) else declared
    return family is not None and not getattr(family, "exact", False)


def _marks(family: Any) -> list[Any]:
    return list(family.columns.values()) if isinstance(family, Family) else []


def marking_columns(families: Any) -> list[str]:
    """The named columns of Y that are no responses, but are read with one, as its events are."""
    each = families.values() if isinstance(families, Mapping) else [families]
    return [key for family in each for key in _marks(family) if isinstance(key, str)]


def given_columns(families: Sequence[Family]) -> list[str]:
    """Those that a prediction reads from the new rows, as it does an exposure."""
    keys = (key for each in families for role, key in each.columns.items() if role in each.given)
    return list(dict.fromkeys(keys))


def _column(key: Any, names: list[str]) -> str:
    if str(key) in names:
        return str(key)
    if isinstance(key, Integral) and 0 <= int(key) < len(names):
        return names[int(key)]
    raise InputError(f"families names {key!r}, but Y has the columns {listing(names)}.")


class Request(NamedTuple):
    """What an estimator's parameters ask of the responses."""

    families: Any
    numbers_are_continuous: bool  # as the published estimator has them
    frequencies: bool

    @classmethod
    def of(cls, estimator: Any) -> "Request":
        """Read an estimator's parameters."""
        moments, weights = str(estimator.moments), estimator.covariance_weights
        untouched = isinstance(weights, str) and weights == "auto"
        likelihood = moments == "likelihood" or (moments == "auto" and untouched)
        return cls(estimator.families, not likelihood, str(estimator.weight_type) == "frequency")

    def learn(
        self, table: Table, names: list[str], weight: Floats | None
    ) -> tuple[dict[str, Family | None], dict[str, Family]]:
        """Return what was declared of each response, and the families that are not continuous."""
        declared, families = declared_families(self.families, names), dict[str, Family]()
        if weight is None or not weight.any():
            weight = np.ones(len(table))
        else:
            table, weight = table[weight > 0], weight[weight > 0]
            weight = weight * (1 if self.frequencies else weight.sum() / (weight @ weight))
        frame = as_frame(table).set_axis(names, axis=1)
        for name, asked in declared.items():
            family = asked or FAMILIES[self._automatic(frame[name], name, weight)]()
            if not family.exact:
                others = {role: _Column(frame[key], key) for role, key in family.columns.items()}
                families[name] = family.learn(_Column(frame[name], name), **others)
        return declared, families

    def _automatic(self, column: pd.Series, name: str, weight: Floats) -> str:
        if column.dtype.kind in "fiu" and (
            self.numbers_are_continuous or np.unique(column.dropna()).size > 2
        ):
            return "continuous"
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        values = [value for value in distinct_values(column, name)[1] if label(value)]
        numbers = column.dtype.kind not in "OUT" or None not in map(as_number, values)
        if numbers and self.numbers_are_continuous:
            return "continuous"
        # Numbers with stray text among them are refused as numbers, which names the cell.
        if not (numbers or declared or levels_of(column, name)):
            return "continuous"
        count = len(set(map(label, values)))
        if numbers and not declared:
            if count > 2 and len(set(map(as_number, values))) == 2:
                raise InputError(
                    f"Response {name!r} has two numbers in several spellings ({listing(values)}). "
                    "Spell them alike or, if they are different levels, declare the column "
                    "categorical."
                )
            # Any two measurements are two values.
            return "binary" if count == 2 and weight @ column.notna() > 2 else "continuous"
        if count == 2:
            return "binary"
        return "ordinal" if declared and column.cat.ordered else "classes"


def _plain(value: Any) -> Level:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float) else label(value)


def as_numbers(levels: Sequence[Level]) -> Floats:
    """Each level as a number, or NaN."""
    return np.array([*map(as_number, levels)], float)


@dataclass
class _Column:
    """A `families.parts.Column`."""

    cells: pd.Series
    name: str

    def numbers(self) -> Floats:
        return parsed_numbers(self.cells, self.name)

    def refuse(self, response: str, rows: Mask, what: str) -> None:
        if rows.any():
            first = int(np.argmax(rows))
            raise InputError(
                f"Response {response!r} has {what}, {label(self.cells.iloc[first])}, in row "
                f"{show(self.cells.index[first])}. Correct it, or declare it with missing=."
            )

    def values(self, ordered: bool = False) -> list[Level]:
        column, name = self.cells, self.name
        if declared := isinstance(column.dtype, pd.CategoricalDtype):
            values = list(column.cat.remove_unused_categories().cat.categories)
        else:
            values = distinct_values(column, name)[1]
            levels_of(column, name)  # words get the checks of any other column's
        levels = list({label(value): _plain(value) for value in values if label(value)}.values())
        if declared and (column.cat.ordered or not ordered):
            return levels
        # Labels such as 1.1 and 1.10 are not numbers.
        if np.isfinite(np.unique(numbers := as_numbers(levels))).sum() == len(levels):
            return [levels[j] for j in np.argsort(numbers)]
        if ordered and len(levels) > 1:
            raise InputError(
                f"Response {name!r} is ordinal, but its labels ({listing(levels)}) have no order. "
                "Make it an ordered categorical, and declare any label for a gap with missing=."
            )
        return sorted(levels, key=label)

    def levels(self, family: str, ordered: bool, most: int | None) -> list[Level]:
        if len(levels := self.values(ordered)) < 2:
            held = f"only the level {levels[0]!r}" if levels else "no values"
            raise InputError(
                f"Response {self.name!r} has {held}. With one class there is nothing to fit."
            )
        if len(levels) > (most or _MAX_LEVELS):
            raise InputError(
                f"Response {self.name!r} has {len(levels)} levels ({listing(levels)}), too many "
                f"for the family {family!r}. Merge them, declare codes with missing=, or choose "
                "another family."
            )
        return levels

    def among(self, levels: Sequence[Level], wanted: Sequence[Any]) -> list[Level]:
        return [level for level in levels if _place(level, wanted) is not None]

    def positions(self, levels: Sequence[Level], response: str = "", hint: str = "") -> Floats:
        codes, values = distinct_values(self.cells, self.name)
        places = [_place(value, levels) for value in values]
        if unseen := [_plain(v) for v, place in zip(values, places, strict=True) if place is None]:
            whose = f"Column {self.name!r} of response" if response else "Response"
            what = (
                f"values other than {listing(levels)}" if hint else "levels that the fit never saw"
            )
            hint = hint or f"Use one of {listing(levels)}, or a missing value."
            raise InputError(
                f"{whose} {response or self.name!r} has {what}: {listing(unseen)}. {hint}"
            )
        return np.array([*places, np.nan], float)[codes]


def _place(value: object, levels: Sequence[Level]) -> float | None:
    """A value's position. 1, 1.0, "1" and True are one level, but two texts are two."""
    text, number = label(value), as_number(value)
    same = [j for j, level in enumerate(levels) if label(level) == text] or [
        j
        for j, level in enumerate(levels)
        if not (isinstance(value, str) and isinstance(level, str))
        and number is not None
        and as_number(level) == number
    ]
    return same[0] if len(same) == 1 else None if text else np.nan


def read_records(
    table: Table, columns: list[str], names: list[str], families: Sequence[Family]
) -> Floats:
    """A column of numbers for each response, and then for each of their marks."""
    frame, values, marks = as_frame(table).set_axis(columns, axis=1), [], []
    for name, family in zip(names, families, strict=True):
        others = {role: _Column(frame[key], key) for role, key in family.columns.items()}
        y = family.read(_Column(frame[name], name), **others)
        values.append(y.value)
        marks += [np.where(y.seen | (r in family.given), y.marks[r], np.nan) for r in others]
    return np.column_stack((*values, *marks))


def read_given(table: pd.DataFrame, response: str, family: Family) -> dict[str, Floats]:
    """What new rows say of a response besides its value, such as an exposure."""
    keys = {role: key for role, key in family.columns.items() if role in family.given}
    others = {role: _Column(table[key], key) for role, key in keys.items() if key in table}
    return family.read_given(response, **others)
