"""Columns of any type as float64: numbers as they are, factors as treatment indicators."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from unicodedata import normalize

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing, show
from multidiscom.inputs.tables import Table, as_frame

# A number, bare or dressed up: 1,5  <0.01  12%  $1 200  (3.5)
_NUMBER_LIKE = re.compile(r"[-+−<>=≤≥~$€£('\s]*[\d.,'’\s]*\d\.?([eE][-+]?\d+)?[-%$€£)\s]*")
_BEYOND_LIMIT = re.compile(r"[<>≤≥].*|(below|under) .*|.*\b(l?lo[dq]|uloq|b[dq]l|blq)", re.I)
_MAX_TEXT_LEVELS = 100
_RARE = 10  # rows
_STRAY = (
    "Correct it or, if it means missing, declare it with missing=; if the column is a predictor "
    "with levels, declare it categorical."
)
_CENSORED = (
    "That is a value beyond a detection limit: it is known to be extreme, so leaving it out "
    "would bias the fit. For a predictor, write the limit in its place, and add a 0/1 column "
    "that marks those rows. For a response, the limit in its place is sound only if few rows "
    "are beyond it; otherwise use a censored regression."
)


class _CellTypeError(InputError, TypeError):
    """scikit-learn expects a TypeError for a cell that is neither a number nor text."""


def levels_of(column: pd.Series, name: str) -> list[str]:
    """The declared levels, or the sorted words; none if it holds numbers, even with stray words."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        used = column.cat.remove_unused_categories().cat.categories
        return list(dict.fromkeys(filter(None, map(label, used))))
    values = distinct_values(column, name)[1]
    if not all(isinstance(value, str) for value in values):
        return []
    levels = sorted(set(filter(None, map(label, values))))
    if any(len(level) < 40 and _NUMBER_LIKE.fullmatch(level) for level in levels):
        return []
    if len(levels) > min(_MAX_TEXT_LEVELS, max(10, column.count() // 2)):
        raise InputError(
            f"Column {name!r} holds {len(levels)} different texts ({listing(levels, 3)}), too "
            "many for a factor. If it is an id, make it the index; if it holds numbers, remove "
            "the text; if it is a factor, declare it categorical."
        )
    spellings: dict[str, str] = {}
    for level in levels:
        plain = normalize("NFKC", level).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, level)) != level:
            raise InputError(
                f"Column {name!r} has both {other!r} and {level!r}. Spell them alike or, if they "
                "are different levels, declare the column categorical."
            )
    return levels


def label(value: object) -> str:
    """A level as text: the same for 2 and 2.0, and for texts that look alike. Blank is missing."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return " ".join(normalize("NFC", str(value)).split())


def distinct_values(column: pd.Series, name: str) -> tuple[Ints, list[object]]:
    """Each row's position among the distinct values (-1 if missing), and those values."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise _CellTypeError(
            f"Column {name!r}: each argument must be a string or a number ({error})."
        ) from None
    return codes, list(values)


def coded_levels(levels: list[str]) -> list[str]:
    """The levels that get an indicator. A lone level keeps its own, so no column vanishes."""
    return levels[1:] or levels


def common_reference(counts: Mapping[str, int]) -> list[str]:
    """The levels, with the commonest first if the first is rare: every contrast rests on it."""
    first, commonest = next(iter(counts)), max(counts, key=counts.__getitem__)
    if counts[first] >= _RARE or counts[commonest] < max(_RARE, 4 * counts[first]):
        return list(counts)
    return sorted(counts, key=lambda level: level != commonest)


def factor_levels(column: pd.Series, name: str) -> list[str]:
    """A predictor's levels, reference first; none if it holds numbers."""
    if column.dtype.kind not in "OUT" or not (levels := levels_of(column, name)):
        return []
    counts = Counter[str]()
    for value, count in column.value_counts(sort=False).items():
        counts[label(value)] += count
    return common_reference({level: counts[level] for level in levels})


def design_columns(names: Sequence[str], levels: Mapping[str, list[str]]) -> tuple[list[str], Ints]:
    """The design columns' names, and the position of the input column behind each."""
    parts = [
        [f"{name}[{level}]" for level in coded_levels(levels[name])] if name in levels else [name]
        for name in names
    ]
    source = np.repeat(np.arange(len(names)), [len(part) for part in parts])
    return [feature for part in parts for feature in part], source


def to_floats(table: Table, names: Sequence[str], levels: Mapping[str, list[str]]) -> Floats:
    """The table as a C-ordered array with NaN for missing values. No copy if it is one."""
    dtypes = {table.dtype} if isinstance(table, np.ndarray) else set(table.dtypes)
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InputError("Complex data not supported. Pass real numbers.")
    if not levels and all(dtype.kind in "fiub" for dtype in dtypes):
        plain = table if isinstance(table, np.ndarray) else table.to_numpy(float, na_value=np.nan)
        return np.ascontiguousarray(plain, float)

    frame, source = as_frame(table), design_columns(names, levels)[1]
    kinds = zip(frame.dtypes, names, strict=True)
    plain = np.array([dtype.kind in "fiub" and name not in levels for dtype, name in kinds])
    values = np.empty((len(frame), source.size))
    values[:, plain[source]] = frame.iloc[:, plain].to_numpy(float, na_value=np.nan)
    for j in np.flatnonzero(~plain).tolist():
        column, name = frame.iloc[:, j], names[j]
        values[:, source == j] = (
            indicators(column, name, levels[name], coded_levels(levels[name]))
            if name in levels
            else parsed_numbers(column, name)[:, None]
        )
    return values


def parsed_numbers(column: pd.Series, name: str) -> Floats:
    """A column of any type as numbers, or an error that names the first cell that is not one."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, values = distinct_values(column, name)
    numbers = [as_number(value) for value in values]
    if None in numbers:
        strays = [k for k, number in enumerate(numbers) if number is None]
        limits = [k for k in strays if _BEYOND_LIMIT.fullmatch(str(values[k]).strip())]
        # With no plain number beside them, "<50" and ">65" are more likely bands.
        censored = bool(limits) and len(strays) < len(values)
        stray = limits[0] if censored else strays[0]
        row = column.index[np.argmax(codes == stray)]
        remedy = _CENSORED if censored else _STRAY
        raise InputError(
            f"Column {name!r} should hold numbers, but row {show(row)} has {show(values[stray])}. "
            + remedy
        )
    return np.array([*numbers, np.nan])[codes]


def as_number(value: object) -> float | None:
    """A cell as a number, or None if it is not one. A blank is NaN."""
    if isinstance(value, str) and "_" not in value:
        try:
            return float(value.strip().replace("−", "-") or "nan")
        except ValueError:
            return None
    if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
        return float(value)
    return None


def indicators(column: pd.Series, name: str, levels: list[str], coded: list[str]) -> Floats:
    """A 0/1 column for each of the `coded` levels, all NaN where the value is missing."""
    codes, values = distinct_values(column, name)
    labels = np.array([*map(label, values), ""], dtype=object)
    if unseen := sorted(set(labels) - {"", *levels}):
        raise InputError(
            f"Column {name!r} has levels that the fit never saw: {listing(unseen)}. "
            f"Use one of {listing(levels)}, or a missing value."
        )
    rows = (labels[:, None] == np.array(coded, dtype=object)).astype(np.float64)
    rows[labels == ""] = np.nan
    return rows[codes]


def require_finite(values: Floats, names: Sequence[str], table: Table, role: str) -> None:
    """Refuse infinity, naming its first cell."""
    infinite = np.isinf(values)
    if infinite.any():
        i, j = divmod(int(np.argmax(infinite)), values.shape[1])
        raise InputError(
            f"{role} contains infinity in column {names[j]!r}, row "
            f"{show(as_frame(table).index[i])}. Correct it, or write NaN if it is missing."
        )
