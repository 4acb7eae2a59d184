"""Rows of totals, means and the like, which must not be taken for subjects."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import show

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


def refuse_by_label(first_cells: Mapping[int, str]) -> None:
    """Refuse closing rows whose first filled cells, given by row, name statistics."""
    rows, labels = list(first_cells), list(first_cells.values())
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
    # Some columns are evidence enough, and spare a wide table a copy.
    values = numbers.iloc[:, :: numbers.shape[1] // 100 + 1].to_numpy(float, na_value=np.nan)
    values = np.ma.masked_invalid(values)
    first = max(len(frame) - _CLOSING_ROWS, _CLOSING_ROWS)
    total, count = values[:first].sum(axis=0), values[:first].count(axis=0)
    tolerance = values[:first].std(axis=0, ddof=1) / 50
    # The summaries may start at any of the closing rows.
    for start in range(first, len(frame)):
        rows = values[start:]
        # Zeros say nothing: they are near the mean of any column that is mostly zero.
        telling = ((rows != 0) & (tolerance > 0)).filled(False)
        near = {
            "means": abs(rows - total / count) <= tolerance,
            "totals": abs(rows - total) <= np.maximum(tolerance, abs(total) / 200),
        }
        for name, cells in near.items():
            agree = (telling & cells.filled(False)).sum(axis=1)
            if (found := agree >= np.maximum(4, 0.8 * telling.sum(axis=1))).any():
                row = show(frame.index[start + found.argmax()])
                raise _refusal(f"{row}, which holds the {name} of the rows above,")
        total, count = total + rows[0].filled(0), count + rows[:1].count(axis=0)
