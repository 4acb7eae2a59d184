"""Each response's family, and its cells as one column of numbers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.families import Binary, Censored, Classes, Family, Ordinal, Survival
from multidiscom.families.base import Level
from multidiscom.inputs.codes import Missing, has_no_codes, is_unmistakable, is_usual
from multidiscom.inputs.columns import (
    as_number,
    distinct_values,
    find_levels,
    label,
    parsed_numbers,
    to_floats,
)
from multidiscom.inputs.messages import Finding, listing, show
from multidiscom.inputs.tables import Table, as_frame

_WORDS = ("auto", "continuous", "binary", "ordinal", "classes")
_MAX_LEVELS = 100
_FIRST_ROWS = 50  # which rule out most responses quickly
_TIME = re.compile(
    r"time|(^|[^a-z])(days?|weeks?|months?|years?|t|os|pfs|dfs|fu)($|[^a-z])|surv|dur"
)
_STATUS = re.compile(r"status|event|died|dead|death|cens|relapse|recur|convert|delta")
_NO_EVENT = re.compile(r"censored|censorship|cnsr|alive|living|surviv(ed|or)|(^|[^a-z])free")
# Labels that can only mean a gap, and then labels that usually do.
_GAP = re.compile(r"#?n/?a|<na>|nan|null|missing|[.?]|\.[a-z]", re.I)
_NO_ANSWER = re.compile(
    r"-+|unk(nown)?|refused|declined|pending|(do not|don.?t) know|no (data|answer)"
    r"|\[?not (available|applicable|assessed|evaluated|reported|recorded|known|done|asked)\]?",
    re.I,
)
_CHANCE, _MATERIAL = 1e-3, 0.05  # a p-value, and a difference between two shares


def declared_families(given: Any, names: list[str]) -> dict[str, Any]:
    """What `families` says of each response, by name. Columns of events are left out."""
    if not isinstance(given, Mapping):
        event = _column(given.event, names) if isinstance(given, Survival) else None
        declared = dict.fromkeys((name for name in names if name != event), given)
    else:
        declared = {_column(key, names): value for key, value in given.items()}
    for name, value in declared.items():
        if isinstance(value, Survival):
            declared[name] = replace(value, event=_column(value.event, names))
        elif not (isinstance(value, Censored) or (isinstance(value, str) and value in _WORDS)):
            raise InputError(
                f"The family of {name!r} must be one of {listing(_WORDS)}, Censored(lower, upper) "
                f"or Survival(event); got {value!r}."
            )
    events = event_columns(declared)
    if both := [name for name in events if declared.get(name, "auto") != "auto"]:
        raise InputError(f"{listing(both)} marks events, so it cannot have a family of its own.")
    return {name: declared.get(name, "auto") for name in names if name not in events}


def event_columns(families: Any) -> list[str]:
    """The named columns that mark the events of survival responses."""
    each = families.values() if isinstance(families, Mapping) else [families]
    return [f.event for f in each if isinstance(f, Survival) and isinstance(f.event, str)]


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
    ) -> tuple[dict[str, Any], dict[str, Family]]:
        """Return what was declared of each response, and the families that are not continuous."""
        declared, families = declared_families(self.families, names), dict[str, Family]()
        if weight is None or not weight.any():
            weight = np.ones(len(table))
        else:
            table, weight = table[weight > 0], weight[weight > 0]
            weight = weight * (1 if self.frequencies else weight.sum() / (weight @ weight))
        plain = set(compress(names, self._plainly_continuous(table)))
        others = [
            name
            for name, given in declared.items()
            if given != "continuous" and not (given == "auto" and name in plain)
        ]
        if not others:
            return declared, families
        frame = as_frame(table).set_axis(names, axis=1)
        for name in others:
            column, given = frame[name], declared[name]
            if given == "auto":
                given = _automatic(column, name, weight, self.numbers_are_continuous)
            if isinstance(given, Survival):
                families[name] = given
            elif isinstance(given, Censored):
                families[name] = _with_measurements(given, parsed_numbers(column, name), name)
            elif given != "continuous":
                families[name] = _with_levels(given, column, name)
        return declared, families

    def _plainly_continuous(self, table: Table) -> Mask:
        """Judge all the columns at once by their first rows, since there may be thousands."""
        dtypes = [table.dtype] * table.shape[1] if isinstance(table, np.ndarray) else table.dtypes
        plain = np.array([dtype.kind in "fiu" for dtype in dtypes])
        if plain.any() and not self.numbers_are_continuous:
            cells = table if isinstance(table, np.ndarray) else table.iloc
            values = np.sort(to_floats(cells[:_FIRST_ROWS, plain], [], {}), axis=0)
            plain[plain] = (values[1:] > values[:-1]).sum(axis=0) > 1
        return plain


def _automatic(column: pd.Series, name: str, weight: Floats, numbers_are_continuous: bool) -> str:
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if column.dtype.kind not in "OUT":
        values, numbers = list(column.dropna().unique()), True
    else:
        values = [value for value in distinct_values(column, name)[1] if label(value)]
        numbers = all(as_number(value) is not None for value in values)
    if numbers and numbers_are_continuous:
        return "continuous"
    # Numbers with stray text among them are refused as numbers, which names the cell.
    if not (numbers or declared or find_levels(column.to_frame(), [name])):
        return "continuous"
    count = len(values) if len(values) > 20 else len(set(map(label, values)))
    if numbers and not declared:
        if 2 < count <= 20 and len(set(map(as_number, values))) == 2:
            raise InputError(
                f"Response {name!r} has two numbers in several spellings ({listing(values)}). "
                "Spell them alike or, if they are different levels, declare the column categorical."
            )
        # Any two measurements are two values.
        return "binary" if count == 2 and weight @ column.notna() > 2 else "continuous"
    return "binary" if count == 2 else "ordinal" if declared and column.cat.ordered else "classes"


def _plain(value: Any) -> Level:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float) else label(value)


def _numbers(levels: list[Level]) -> Floats:
    """Each level as a number, or NaN."""
    return np.array([*map(as_number, levels)], float)


def _with_levels(kind: str, column: pd.Series, name: str) -> Family:
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if declared:
        values = list(column.cat.remove_unused_categories().cat.categories)
    else:
        values = distinct_values(column, name)[1]
        find_levels(column.to_frame(), [name])  # words get the checks of any other column's
    levels = list({label(value): _plain(value) for value in values if label(value)}.values())
    # Labels such as 1.1 and 1.10 are not numbers.
    numbers = np.isfinite(np.unique(_numbers(levels))).sum() == len(levels)
    ordered = declared and column.cat.ordered
    if not (ordered or (declared and not (numbers and kind == "ordinal"))):
        levels.sort(key=(lambda level: as_number(level) or 0.0) if numbers else label)
    if len(levels) < 2:
        held = f"only the level {levels[0]!r}" if levels else "no values"
        raise InputError(f"Response {name!r} has {held}. With one class there is nothing to fit.")
    if len(levels) > (2 if kind == "binary" else _MAX_LEVELS):
        raise InputError(
            f"Response {name!r} has {len(levels)} levels ({listing(levels)}), too many for the "
            f"family {kind!r}. Merge them, declare codes with missing=, or choose another family."
        )
    if kind == "ordinal" and not (ordered or numbers):
        raise InputError(
            f"Response {name!r} is ordinal, but its labels ({listing(levels)}) have no order. "
            "Make it an ordered categorical, and declare any label for a gap with missing=."
        )
    if kind != "classes":
        return Binary(levels) if kind == "binary" else Ordinal(levels)
    return Classes(levels, 0)


def _with_measurements(family: Censored, y: Floats, name: str) -> Censored:
    (floor, ceiling), y = family.limits, family.at_limits(y)
    if np.unique(y[(y > floor) & (y < ceiling)]).size < 2:
        raise InputError(
            f"Response {name!r} has fewer than two different values between its limits, "
            f"{floor:g} and {ceiling:g}. Correct the limits, or fit it as binary or ordinal."
        )
    return family


def response_values(
    table: Table, columns: list[str], names: list[str], families: Mapping[str, Family]
) -> Floats:
    """A column of numbers for each response: its value, its level's position, or a signed time."""
    frame = as_frame(table).set_axis(columns, axis=1)
    values = np.empty((len(frame), len(names)))
    for k, name in enumerate(names):
        family = families.get(name)
        if isinstance(family, Survival):
            values[:, k] = _signed_times(frame, name, family)
        elif isinstance(family, Ordinal | Classes):
            values[:, k] = _positions(frame[name], name, family.levels)
        elif isinstance(family, Censored):
            values[:, k] = family.at_limits(parsed_numbers(frame[name], name))
        else:
            values[:, k] = parsed_numbers(frame[name], name)
    return values


def _positions(column: pd.Series, name: str, levels: list[Level]) -> Floats:
    codes, values = distinct_values(column, name)
    places = [_place(value, levels) for value in values]
    if unseen := [_plain(v) for v, place in zip(values, places, strict=True) if place is None]:
        raise InputError(
            f"Response {name!r} has levels that the fit never saw: {listing(unseen)}. "
            f"Use one of {listing(levels)}, or a missing value."
        )
    return np.array([*places, np.nan], float)[codes]


def _place(value: object, levels: list[Level]) -> float | None:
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


def is_code(level: object) -> bool:
    """Whether a level reads as a code for a missing value."""
    text, number = label(level), as_number(level) or 0.0
    words = _GAP.fullmatch(text) or _NO_ANSWER.fullmatch(text)
    return bool(words or (is_usual(number) and is_unmistakable(number)))


def coded_levels(families: Mapping[str, Family], missing: Missing) -> Iterator[Finding]:
    """Name the levels that are words for a gap. Numbers are checked with the other columns."""
    for name, family in families.items():
        if isinstance(family, Ordinal | Classes) and not has_no_codes(missing, name):
            words = list(compress(family.levels, ~np.isfinite(_numbers(family.levels))))
            if codes := [word for word in words if is_code(word)]:
                # As in any column, text among numbers is stray.
                stray = len(words) == len(codes) < len(family.levels) - 1
                certain = stray or any(_GAP.fullmatch(str(code)) for code in codes)
                yield Finding(
                    f"Response {name!r} has the level {listing(codes)}, which "
                    f"{'is' if certain else 'may be'} a code for a missing value. Declare it, as "
                    f"in missing={{{name!r}: {codes!r}}}; or, if it is a real level, pass "
                    f"missing={{{name!r}: []}}.",
                    certain,
                )


def as_written(Y: Floats, families: list[Family]) -> Floats:
    """The responses as the checks of all columns read them: a numbered level is its number."""
    Y = Y.copy()
    for family, y in zip(families, Y.T, strict=True):
        if isinstance(family, Ordinal | Classes):
            numbers, seen = _numbers(family.levels), ~np.isnan(y)
            numbers = np.where(np.isfinite(numbers), numbers, np.arange(numbers.size))
            # Labels that spell one number stay apart.
            if np.unique(numbers).size > 1:
                y[seen] = numbers[y[seen].astype(np.intp)]
    return Y


def _signed_times(frame: pd.DataFrame, name: str, family: Survival) -> Floats:
    """Times, negative if censored. One censored at zero, or with no status, says nothing."""
    marks = str(family.event)
    time, event = parsed_numbers(frame[name], name), parsed_numbers(frame[marks], marks)
    if (wrong := (time < 0) | np.isinf(time)).any():
        raise InputError(
            f"Response {name!r} has a negative or infinite time, {time[wrong][0]:g}, in row "
            f"{show(frame.index[np.argmax(wrong)])}. Correct it, or declare it with missing=."
        )
    if (wrong := ~(np.isin(event, (0, 1)) | np.isnan(event))).any():
        raise InputError(
            f"Column {marks!r} marks the events of {name!r}, so it must be 1 for an event and 0 "
            f"for a censored time; row {show(frame.index[np.argmax(wrong)])} has "
            f"{event[wrong][0]:g}. Recode it."
        )
    _require_both(time, event, name, marks)
    return np.where(event == 1, time, np.where((event == 0) & (time > 0), -time, np.nan))


def _require_both(time: Floats, event: Floats, name: str, marks: str) -> None:
    """A row with only a time or only a status is left out, which must not go with the status."""
    timed, sides = ~np.isnan(time), np.array([event == 1, event == 0])
    blank, total = (sides & ~timed).sum(axis=1), sides.sum(axis=1)
    # A few are censored at once, having never come back. If most are, zero stands for a blank.
    zeros = (sides[1] & (time == 0)).sum()
    blank[1] += zeros * (2 * zeros > total[1])
    if blank.any() and total.all() and np.ptp(blank / total) > _MATERIAL:
        from scipy.stats import fisher_exact  # slow to import

        if fisher_exact([blank, total - blank]).pvalue < _CHANCE:
            raise InputError(
                f"Response {name!r} has no time in {blank[0]:,} of the {total[0]:,} rows with an "
                f"event in {marks!r}, and in {blank[1]:,} of the {total[1]:,} without. Leaving "
                "those out would bias survival. Give a censored row the time when it was last "
                "followed. If a time really is unknown, make its status missing too."
            )
    unmarked = (timed & np.isnan(event)).sum()
    if total[0] and not total[1] and unmarked > _MATERIAL * timed.sum():
        raise InputError(
            f"Column {marks!r} is 1 or blank, so the {unmarked:,} rows that have a time in "
            f"{name!r} and no event would be left out. Write 0 for a censored time. If a status "
            "really is unknown, make its time missing too."
        )


def reversed_events(families: Mapping[str, Family]) -> Iterator[Finding]:
    """Name the columns that are declared to mark events, and are named for the opposite."""
    for event in event_columns(families):
        if _NO_EVENT.search(event.lower()):
            yield Finding(
                f"Column {event!r} is taken to be 1 for an event, though its name suggests that 1 "
                "means no event. If so, reverse it. If not, rename it."
            )


def undeclared_survival(
    Y: Floats, declared: dict[str, Any], families: Mapping[str, Family]
) -> Iterator[Finding]:
    """Name a pair of responses, left to "auto", that looks like a time and its status."""
    names = list(declared)
    head = Y[:_FIRST_ROWS]
    if not ((head == 0) | (head == 1) | np.isnan(head)).all(axis=0).any():
        return
    automatic = [k for k, name in enumerate(names) if declared[name] == "auto"]
    left = {names[k]: Y[~np.isnan(Y[:, k]), k] for k in automatic}
    marks = [name for name, y in left.items() if np.array_equal(np.unique(y), (0, 1))]
    times = [name for name, y in left.items() if y.size and y.min() >= 0 and name not in marks]
    for status in marks:
        flag = _NO_EVENT.search(status.lower())
        for time in (name for name in times if name not in families):
            said = bool(_TIME.search(time.lower())), bool(_STATUS.search(status.lower()) or flag)
            beside = names.index(status) - names.index(time) == 1
            # Without telling names, times still start near zero and spread widely.
            y = left[time]
            shaped = beside and y.size >= 20 and np.quantile(y, 0.05) < 0.2 * y.mean()
            if all(said) or (beside and any(said)) or (shaped and len(names) == 2):
                # Cohorts differ on whether a column called "cens" is 1 for the censored.
                levels = getattr(families.get(status), "levels", [0, 1])
                plain = [*map(as_number, levels)] == [0, 1] and not flag
                plain &= "cens" not in status.lower()
                recode = (
                    f"replace {status!r} by a column 'event' that is 1 for an event and 0 for a "
                    "censored time (the reverse of a censoring flag), and "
                )
                yield Finding(
                    f"Responses {time!r} and {status!r} look like a time and its status. If they "
                    f"are, {'' if plain else recode}pass families={{{time!r}: "
                    f"Survival(event={status if plain else 'event'!r})}}"
                    f"{', where 1 is an event' * plain}. If not, declare the family of either, as "
                    f"in families={{{time!r}: 'continuous'}}.",
                    fatal=all(said) and status in families,
                )
                return
