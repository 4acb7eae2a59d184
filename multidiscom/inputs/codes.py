"""Codes that stand for a missing value, such as -999."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from multidiscom._typing import Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs.columns import as_number, label
from multidiscom.inputs.messages import listing
from multidiscom.inputs.tables import Table, as_frame

Codes: TypeAlias = list[float | str]
Missing: TypeAlias = Codes | dict[str, Codes] | None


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
    if not all(isinstance(code, str | Real) and not isinstance(code, bool) for code in items):
        raise InputError(
            "missing must be a list of numbers or texts, such as [-999, 'refused'], or a dict of "
            f"such lists by column; got {codes!r}."
        )
    return [str(c) if isinstance(c, str) else float(c) for c in items if not pd.isna(c)]


def without_codes(table: Any, missing: Any, names: Sequence[str] | None = None) -> Any:
    """Return a frame or array with its coded cells missing. The table itself is not changed.

    `missing` is as the estimators take it. Columns that it names and the table lacks are passed
    over. `names` stands in for the table's own column names.
    """
    if missing is None:
        return table
    frame = as_frame(table)
    if isinstance(missing, Mapping):
        by_name = {str(name): codes for name, codes in missing.items()}
        coded = np.zeros(frame.shape, dtype=bool)
        for j, name in enumerate(names or map(str, frame.columns)):
            if name in by_name:
                coded[:, [j]] = _is_code(frame.iloc[:, [j]], _plain(by_name[name]))
    else:
        coded = _is_code(frame, _plain(missing))
    return _masked(table, coded) if coded.any() else table


def _masked(table: Table, coded: Mask) -> Table:
    frame = as_frame(table).mask(coded)
    return frame.to_numpy() if isinstance(table, np.ndarray) else frame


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
        rows, values = pd.factorize(frame.iloc[:, j])
        found = [label(value) in texts or as_number(value) in numbers for value in values]
        coded[:, j] = np.array([*found, False])[rows]
    return coded
