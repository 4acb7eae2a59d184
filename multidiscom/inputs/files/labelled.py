"""Stata, SPSS and SAS files, whose columns may declare missing codes and label their values."""

import re
from collections import Counter
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import pandas as pd

from multidiscom.exceptions import InputError, warn
from multidiscom.inputs.columns import label
from multidiscom.inputs.files.opening import optional_module, require_room_for_cells
from multidiscom.inputs.files.request import Request

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_ROWS_HEADER = re.compile(rb"HEADER RECORD\*{7}OBS.{5}HEADER RECORD!{7}(.{15}).{17}", re.DOTALL)
_NO_ANSWER = re.compile(
    r"\b(missing|unknown|refus(ed|al)|(don.?t|do not) know|no answer|prefer not to"
    r"|not (answered|asked|assessed|done|known|measured|recorded))\b",
    re.IGNORECASE,
)


def read(path: Path, request: Request, encoding: str | None) -> pd.DataFrame:
    """The wanted columns. Declared missing codes are missing, and labelled columns are factors."""
    readstat = optional_module("pyreadstat")
    reader = getattr(readstat, READERS[path.suffix.lower()])
    # A portable file's reader takes no encoding.
    options = {"encoding": encoding} if encoding and reader is not readstat.read_por else {}
    try:
        declared = reader(str(path), metadataonly=True, **options)[1]
        require_room_for_cells(declared.number_rows or 0, declared.number_columns)
        frame, declared = reader(str(path), **options)
    except (readstat.ReadstatError, readstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(f"This is not a readable {path.suffix} file ({error}).") from None
    if reader is readstat.read_xport and _is_cut_short(path, declared, len(frame)):
        raise InputError("This is not a readable .xpt file: it is cut short. Copy it again.")
    frame = request.select(frame.infer_objects())
    written = [] if request.transpose else declared.column_names
    for name, given in zip(written, request.spelt(written), strict=True):
        labels = declared.variable_value_labels.get(name)
        if labels and given in frame.columns and given != request.id_column:
            frame[given] = with_labels(frame[given], labels, request.is_factor(given))
    return frame


def _is_cut_short(path: Path, declared: Any, n_rows: int) -> bool:
    """Whether a transport file ends within a row or an 80-byte record, or lacks rows it states.

    Only version 8 states them. In version 5, a cut that ends both a row and a record cannot show.
    """
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        if len(content) % 80 or not (header := _ROWS_HEADER.search(content)):
            return True
        rest = (len(content) - header.end()) % sum(declared.variable_storage_width.values())
        padding = content[len(content) - rest :]
        return bool(padding.strip()) or n_rows < int(re.sub(rb"\D", b"", header[1]) or 0)


def with_labels(column: pd.Series, labels: dict[Any, str], is_factor: bool | None) -> pd.Series:
    """A factor whose levels are the labels, in the order of their codes; or else the numbers."""
    values = sorted(value for value in column.dropna().unique() if value != "")
    names = {value: label(labels.get(value, "")) for value in values}
    unlabelled = [value for value in values if not names[value]]
    if is_factor or (is_factor is None and not unlabelled):
        counts = Counter(labels.values())
        levels = {
            value: f"{name} ({label(value)})" if counts[name] > 1 else name or label(value)
            for value, name in names.items()
        }
        return column.map(levels).astype(pd.CategoricalDtype(list(dict.fromkeys(levels.values()))))
    for value, name in names.items():
        if _NO_ANSWER.search(name):
            raise InputError(
                f"Column {column.name!r} holds {label(value)}, which is labelled {name!r} but not "
                f"declared missing. Pass --missing {column.name}={label(value)}."
            )
    if is_factor is None and 2 * len(unlabelled) < len(values) and column.dtype.kind in "fi":
        warn(
            f"Column {column.name!r} is read as numbers, since {label(unlabelled[0])} has no value "
            "label. If it is a factor, pass --categorical; if not, --numeric."
        )
    return column
