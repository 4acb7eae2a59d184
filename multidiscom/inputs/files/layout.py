"""From rows of text cells, of a file or a worksheet, to a table.

pandas converts the cells. It would pad short rows, shift long ones and lose the rows' numbers, so
the header is found and the rows are checked first.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeAlias

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.files import summaries
from multidiscom.inputs.files.request import Request
from multidiscom.inputs.messages import require_distinct

Record: TypeAlias = tuple[int, list[str]]  # a row's number in a spreadsheet, and its cells

MISSING = ("", ".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
_DECIMAL = r"[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?"
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Before 3.1, pandas loses a double's last digits unless asked not to.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


def parse(
    records: Iterable[Record], request: Request, separator: str = "\t", row_names: bool = False
) -> pd.DataFrame:
    """The wanted columns, indexed by row number. `row_names` says that R may have written some."""
    filled = (record for record in records if record[0] > request.skip_rows and any(record[1]))
    (top, names), rows = _header(filled, request.id_column)
    head = list(islice(rows, 20))
    if not head:
        raise InputError(f"The table has a header (row {top}) but no data.")
    # R's write.table has no cell above its first column, of distinct labels.
    longer = {cells[0]: cells[-1] for _, cells in head if len(cells) == len(names) + 1}
    names = [""] * (row_names and len(longer) == len(head) and any(longer.values())) + names
    while not names[-1]:
        names.pop()
    rows = _fitting(chain(head, rows), names, top)
    rows = chain([next(rows)], rows)  # A first row that does not fit shows a wrong header.
    if request.transpose:
        first, *others = zip(names, *(cells for _, cells in rows), strict=False)
        rows = ((j, list(cells)) for j, cells in enumerate(others, 2) if cells[0])
        names = request.transposed_header(names[1:], first[1:])
    return _converted(rows, request.columns(names), request, separator)


def _header(rows: Iterator[Record], id_column: str | None) -> tuple[Record, Iterator[Record]]:
    """The first row but for titles, which have one filled cell, and comments; and those below."""
    above: list[Record] = []
    for record in rows:
        below = record[1]
        if any(below[1:]) and not below[0].startswith("#"):
            # The last comment may be the header, as PLINK's is.
            last = above[-1][1] if above and any(above[-1][1][1:]) else []
            numbers = any(re.fullmatch(rf"{_DECIMAL}|[-+]?\d+", cell) for cell in below)
            if id_column not in below and (
                id_column in last or (numbers and len(last) == len(below))
            ):
                return above[-1], chain([record], rows)
            return record, rows
        above.append(record)
    if not above:
        raise InputError("The table is empty.")
    start = next((k for k, (_, cells) in enumerate(above) if not cells[0].startswith("#")), 0)
    return above[start], iter(above[start + 1 :])


def _fitting(rows: Iterator[Record], names: list[str], top: int) -> Iterator[Record]:
    """The rows, each once it is known to fit the header."""
    advice = f" If row {top} is a title and not the header, pass --skip-rows {top}."
    require_distinct(filter(None, names), "Several columns are named {}. Rename them." + advice)
    unnamed = [j for j, name in enumerate(names) if j and not name]
    for row, cells in rows:
        if len(cells) < len(names) or any(cells[len(names) :]):
            hint = " If rows begin with R's row names, begin the header with a separator."
            raise InputError(
                f"Row {row} has {len(cells)} cells, but the header (row {top}) has {len(names)} "
                f"names. Correct the row, or remove it if it is a note.{advice}"
                + hint
                * (len(cells) == len(names) + 1)
            )
        if filled := [j + 1 for j in unnamed if cells[j]]:
            raise InputError(f"Column {filled[0]} has values but no name. Name it.{advice}")
        yield row, cells[: len(names)]
        advice = ""
    if len(names) > 2 and " " in cells[0] and not any(cells[1:]):
        raise InputError(f"Row {row} ({cells[0]!r}) is a note, not a subject. Remove it.")


def _converted(
    rows: Iterable[Record], columns: dict[int, str], request: Request, separator: str
) -> pd.DataFrame:
    as_text = {request.id_column, *request.text_columns}
    kept = [j for j, name in columns.items() if name in as_text or request.is_factor(name)]
    body, labels, texts = io.StringIO(), {}, []
    writer = csv.writer(body, delimiter="\t", lineterminator="\n")
    for row, cells in rows:
        writer.writerow(cells)
        labels[row] = next(filter(None, cells))
        texts.append([cells[j] for j in kept])
    summaries.refuse_by_label(labels)
    decimal = request.decimal or _decimal_mark(body.getvalue(), separator)
    body.seek(0)
    frame = pd.read_csv(
        body,
        sep="\t",
        header=None,
        usecols=list(columns),
        keep_default_na=False,
        na_values={j: [*MISSING, *request.missing(name)] for j, name in columns.items()},
        decimal=decimal,
        low_memory=False,
        **_EXACT,
    ).set_axis(pd.Index(list(labels), name="row"))
    for j in frame.select_dtypes(exclude=["number", "bool"]) if decimal == "," else ():
        if columns[j] not in as_text:
            frame[j] = _with_points(frame[j], columns[j])
    for j, written in pd.DataFrame(texts, frame.index, kept, dtype=object).items():
        # An id such as NA is no missing value.
        written = written.where(frame[j].notna() | (columns[j] == request.id_column))
        # Levels such as 250.0 and 250.00 are two, though they are one number.
        if columns[j] in as_text or (
            frame[j].dtype.kind in "fiu" and written.nunique() > frame[j].nunique()
        ):
            frame[j] = written
    # The copy gathers the columns into one block, which is much faster for a wide table.
    return frame.copy().set_axis(list(columns.values()), axis=1)


def _decimal_mark(body: str, separator: str) -> str:
    """The mark of the first number that leaves no doubt. `separator` is the one the file had."""
    if separator == "," or ("," not in body and separator != ";"):
        return "."
    doubtful = None
    for number in (found[0] for found in re.finditer(rf"(?<![^\t\n]){_DECIMAL}(?![^\t\n])", body)):
        if not _THOUSANDS.fullmatch(number):
            return "," if "," in number else "."
        if "," in number or separator == ";":
            doubtful = doubtful or number
    if doubtful:
        raise InputError(
            f"The mark in {doubtful!r} could be a decimal mark or separate thousands. Say which is "
            "the decimal mark, with --decimal , or --decimal . , and remove thousands separators."
        )
    return "."


def _with_points(cells: pd.Series, name: str) -> pd.Series:
    """Rewrite the decimal commas of a column that also holds something else."""
    texts = cells.astype(str)
    numbers = texts.str.fullmatch(_DECIMAL, na=False)
    if len(pointed := texts[numbers & texts.str.contains(".", regex=False)]):
        raise InputError(
            f"Column {name!r} has {pointed.iloc[0]!r} in row {pointed.index[0]}, but the table's "
            "decimal mark is a comma. Use one mark, and no thousands separators."
        )
    return cells.mask(numbers, texts.str.replace(",", "."))
