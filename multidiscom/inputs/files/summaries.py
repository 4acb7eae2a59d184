"""Rows of totals, means and the like, which must not be taken for subjects."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError

_PLAIN = (
    r"((grand|overall|column) )?((sub)?totals?|sum|means?|average|avg|median|count|variance"
    r"|m(in|ax)imum|st(d|andard)?\.? ?(dev(iation)?|err(or)?)|std)"
)
# These could also be initials, a state or a name.
_SHORT = r"n|s\.?[de]|sem|var|min|max|iqr|range|cv|q[13]|\d\d%"
_END = r"[.:]?( ?[(±].*)?"
_PLAIN_LABEL = re.compile(_PLAIN + _END, re.IGNORECASE)
_ANY_LABEL = re.compile(f"({_PLAIN}|{_SHORT}){_END}", re.IGNORECASE)
_CLOSING_ROWS = 10


def _refusal(row: str) -> InputError:
    return InputError(f"Row {row} is a summary, not a subject. Remove it, and any like it.")


def refuse_by_label(labels: Sequence[str], rows: Sequence[int]) -> None:
    """Refuse closing rows whose first filled cells, the `labels`, name statistics."""
    start = len(labels)
    while start and _ANY_LABEL.fullmatch(labels[start - 1]):
        start -= 1
    closing = labels[start:]
    # A label that other rows have too is the level of a factor.
    if not start or not closing or any(labels.count(text) > 1 for text in closing):
        return
    only_word = not re.search(r"\d", closing[0]) and not any(map(str.isalpha, labels[:start]))
    if len(closing) > 1 or _PLAIN_LABEL.fullmatch(closing[0]) or only_word:
        raise _refusal(f"{rows[start]} ({closing[0]!r})")


def refuse_by_id(ids: Iterable[str]) -> None:
    """Refuse an id that names a statistic, wherever its row is."""
    if found := next(filter(_PLAIN_LABEL.fullmatch, ids), None):
        raise _refusal(repr(found))


def refuse_by_value(frame: pd.DataFrame) -> None:
    """Refuse a closing row that holds the means or totals of the rows above, whatever its label.

    It must do so in four columns and in 80% of them, to within rounding: a fiftieth of a standard
    deviation, or 0.5% of a total.
    """
    numbers = frame.select_dtypes("number")
    first = max(len(frame) - _CLOSING_ROWS, _CLOSING_ROWS)
    if len(frame) <= first or numbers.shape[1] < 4:
        return
    # Some columns are evidence enough, and spare a wide table a copy.
    values = numbers.iloc[:, :: numbers.shape[1] // 100 + 1].to_numpy(float, na_value=np.nan)
    seen = np.isfinite(values[:first])
    above = np.where(seen, values[:first], 0.0)
    closing = np.where(np.isfinite(values[first:]), values[first:], np.nan)
    with np.errstate(all="ignore"):
        total, count = above.sum(axis=0), seen.sum(axis=0)
        above -= total / count
        above *= seen
        tolerance = np.sqrt(np.einsum("ij,ij->j", above, above) / (count - 1)) / 50
        for start in range(len(closing)):
            rows = closing[start:]
            # Zeros say nothing: they are near the mean of any column that is mostly zero.
            telling = np.isfinite(rows) & (rows != 0) & (tolerance > 0)
            near = {
                "means": np.abs(rows - total / count) <= tolerance,
                "totals": np.abs(rows - total) <= np.maximum(tolerance, np.abs(total) / 200),
            }
            for name, cells in near.items():
                agree = (telling & cells).sum(axis=1)
                if (found := agree >= np.maximum(4, 0.8 * telling.sum(axis=1))).any():
                    row = frame.index.tolist()[first + start + found.argmax()]
                    raise _refusal(f"{row!r}, which holds the {name} of the rows above,")
            total, count = total + np.nan_to_num(rows[0]), count + np.isfinite(rows[0])
