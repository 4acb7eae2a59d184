"""Codes that stand for a missing value, such as -999."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs.columns import as_number, distinct_values, label
from multidiscom.inputs.messages import Finding, listing
from multidiscom.inputs.tables import as_frame

Codes: TypeAlias = list[float | str]
Missing: TypeAlias = Codes | dict[str, Codes] | None

# Runs of 7, 8 or 9, and runs of 9 that end in 6, 7 or 8, as surveys write "refused" or "not asked".
_POSITIVE = [
    *(int(digit * k) for digit in "789" for k in range(1, 10)),
    *(10**k - last for k in range(2, 10) for last in (2, 3, 4)),
    *(float(f"{digit * k}.{digit * m}") for digit in "89" for k in (2, 3, 4) for m in (1, 2)),
]
_CODES = [-1, -4, *_POSITIVE, *(-code for code in _POSITIVE)]
_USUAL = np.unique(np.r_[_CODES, np.array(_CODES, dtype=np.float32)])


def is_usual(values: Any) -> Any:
    """Whether each value is one of the usual codes."""
    return _USUAL.take(np.searchsorted(_USUAL, values), mode="clip") == values


def is_unmistakable(codes: Any) -> Any:
    """Whether usual codes are too odd to be a ceiling or a count, as 99 and -1 are not."""
    return (codes > 100) | (codes < -10)


def codes_of(missing: Missing, name: str) -> Codes | None:
    """A column's declared codes. An empty list says that all its values are real."""
    return missing.get(name) if isinstance(missing, dict) else missing


def code_text(value: float) -> str:
    """A number as it would be typed in `missing`."""
    return f"{value:.6g}" if is_usual(value) and value % 1 else label(float(value))


def codes_in_new_data(
    values: Floats, names: Sequence[str], bounds: Mapping[str, list[float]], missing: Missing
) -> Iterator[Finding]:
    """Name the usual codes that lie well outside the `bounds` of the training data."""
    lowest, highest = (end.reduce(values, axis=0, initial=0) for end in (np.fmin, np.fmax))
    places: dict[bool, list[str]] = {True: [], False: []}
    for j, end in np.argwhere(is_usual(ends := np.c_[lowest, highest])).tolist():
        name, code = names[j], ends[j, end]
        if name not in bounds or codes_of(missing, name) == [] or -2 < code < 10:
            continue
        bound, long = abs(bounds[name][end]), bool(is_unmistakable(code))
        typical = code < 0 or set(code_text(code)) <= set("9.")
        # A skewed column can pass its bound, and land on a code once by chance.
        evident = (values[:, j] == code).sum() > 1 or (typical and abs(code) > 8 * bound)
        if abs(code) > 2 * bound and (evident or (long and typical)):
            places[bool(evident and long)].append(f"{code_text(code)} in {name!r}")
    for certain, found in places.items():
        if found:
            yield Finding(
                "These values lie far outside the training data, and "
                f"{'are' if certain else 'may be'} codes for a missing value: "
                f"{listing(found, show=str)}. Write NaN in their place, or declare them with "
                "missing= when fitting; there, [] says that a column has no codes.",
                certain,
            )


def declared_codes(missing: Any, columns: Sequence[str]) -> Missing:
    """The `missing` parameter as plain data, once checked against the columns' names."""
    if not isinstance(missing, Mapping):
        return None if missing is None else _plain(missing)
    declared = {str(name): _plain(codes) for name, codes in missing.items()}
    if unknown := sorted(declared.keys() - set(columns)):
        raise InputError(
            f"missing names columns that the data lacks: {listing(unknown)}. Use the names "
            f"({listing(columns, 4)})."
        )
    return declared


def _plain(codes: Any) -> Codes:
    several = isinstance(codes, Iterable) and not isinstance(codes, str)
    items = list(codes) if several else [codes]
    plain = all(isinstance(code, str | Real) and not isinstance(code, bool) for code in items)
    # A series could be meant as a list or as a dict.
    if not plain or isinstance(codes, pd.Series):
        raise InputError(
            "missing must be a list of numbers or texts, such as [-999, 'refused'], or a dict of "
            f"such lists by column; got {codes!r}."
        )
    return [str(c) if isinstance(c, str) else float(c) for c in items if not pd.isna(c)]


def without_codes(table: Any, missing: Any, names: Sequence[str] | None = None) -> Any:
    """Return a frame or array with its coded cells missing. The table itself is not changed.

    `missing` is as `declared_codes` gives it. `names` stands in for the table's own column names.
    """
    if missing is None:
        return table
    frame = as_frame(table)
    # Columns that share their codes are done together, which is much faster for a wide table.
    sharing: dict[tuple[float | str, ...], list[int]] = {}
    for j, name in enumerate(names or map(str, frame.columns)):
        if codes := codes_of(missing, name):
            sharing.setdefault(tuple(codes), []).append(j)
    coded = np.zeros(frame.shape, dtype=bool)
    for shared, columns in sharing.items():
        coded[:, columns] = _is_code(frame.iloc[:, columns], list(shared))
    if not coded.any():
        return table
    return frame.mask(coded).to_numpy() if isinstance(table, np.ndarray) else frame.mask(coded)


def _is_code(frame: pd.DataFrame, codes: Codes) -> Mask:
    """A code is the same whether it is held as an integer, in single precision or as text."""
    texts = set(map(label, codes))
    numbers = [number for number in map(as_number, codes) if number is not None]
    with np.errstate(over="ignore"):
        numbers += np.array(numbers, dtype=np.float32).tolist()
    kinds = np.array([dtype.kind for dtype in frame.dtypes])
    numeric = np.isin(kinds, [*"fiu"])
    coded = np.zeros(frame.shape, dtype=bool)
    coded[:, numeric] = np.isin(frame.iloc[:, numeric].to_numpy(float, na_value=np.nan), numbers)
    for j in np.flatnonzero(np.isin(kinds, [*"OUT"])).tolist():
        rows, values = distinct_values(frame.iloc[:, j], str(frame.columns[j]))
        found = [label(value) in texts or as_number(value) in numbers for value in values]
        coded[:, j] = np.array([*found, False])[rows]
    return coded
