"""Columns of ids or remarks that were left among the predictors."""

import re

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError, warn
from multidiscom.inputs.messages import listing

_WHO = r"subj(ect)?|pat(ient)?|pt|participant|person|sample|record|case|study|family|row"
_ID_NAME = re.compile(
    rf"(?i:(.*[\W_])?id|({_WHO})[\W_]?(id|no|nr|num|number|code)|(f\.)?[efiprsu]id|usubjid"
    r"|subject|patient|participant|sample|barcode|identifier|seqn|mrn|index|unnamed: 0)"
    r"|.*[a-z](ID|Id)"
)
_REMARKS = re.compile(r"(.*[\W_])?(remarks?|comments?|notes?)", re.IGNORECASE)
_REMEDY = "Pass it as --id or --ignore; if it is a factor, as --categorical."
_MIN_ROWS = 20  # below which a count can be sorted or consecutive by chance


def remarks(table: pd.DataFrame, names: pd.Index) -> list[str]:
    """Those of these columns that hold words, under a name such as Notes or mri_comment."""
    named = table[list(filter(_REMARKS.fullmatch, names))]
    return list(named.select_dtypes(exclude=["number", "bool", "category"]))


def check_predictors(X: pd.DataFrame, has_ids: bool) -> None:
    """Refuse a column that its name and values show to be an id. Warn if only one of them does."""
    doubtful = _counters(X)
    for name in filter(_ID_NAME.fullmatch, X.columns):
        values = X[name].dropna()
        numeric = values.dtype.kind in "fiu"
        if numeric and (values % 1 != 0).any():
            continue
        # Beside the subjects' ids, words such as a site's id make a proper factor.
        few = len(values) / 2 if has_ids and not numeric else min(10, len(values) / 2)
        if values.nunique() > few:
            raise InputError(f"Column {name!r} holds ids, and would be a predictor. {_REMEDY}")
        if numeric and values.nunique() > 2:
            doubtful.append(name)
    if doubtful:
        message = f"Fitted as a measurement, but looks like an id: {listing(doubtful)}. {_REMEDY}"
        warn(message)


def _counters(X: pd.DataFrame) -> list[str]:
    """The columns of distinct whole numbers that are in order, or nearly consecutive."""
    numbers = X.select_dtypes("number")
    if len(X) < _MIN_ROWS:
        return []
    # A few rows clear nearly every column.
    head = np.sort(numbers.iloc[:_MIN_ROWS].to_numpy(float, na_value=np.nan), axis=0)
    suspect = (head == np.floor(head)).all(axis=0) & (head[1:] > head[:-1]).all(axis=0)
    found = []
    for name in numbers.columns[suspect]:
        values = numbers[name].dropna()
        consecutive = values.max() - values.min() < 1.25 * len(values)
        if values.is_unique and (consecutive or values.is_monotonic_increasing):
            found.append(name)
    return found
