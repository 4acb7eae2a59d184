"""Delimited text as people save it: any common separator, decimal mark, title and blank rows.

pandas converts the cells. It would pad short rows, shift long ones and lose the rows' numbers, so
the layout is found and checked first.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs.files import summaries
from multidiscom.inputs.files.request import Request
from multidiscom.inputs.messages import listing

MISSING = ("", ".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
MAX_COLUMNS = 2_000_000  # twice a methylation array
_SEPARATORS = "\t;,|"
_DECIMAL = r"[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?"
_COMMENTS = re.compile(r'(\s*(?P<last>"?#.*\n))+')
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Before 3.1, pandas loses a double's last digits unless asked not to.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


class _Record(NamedTuple):
    row: int  # as a spreadsheet would number it
    cells: list[str]
    source: str


class _Layout(NamedTuple):
    """A table whose rows all fit its header."""

    header: list[str]
    rows: list[int]
    sources: list[str]
    labels: list[str]  # each row's first filled cell


def parse(
    text: str, request: Request, decimal: str | None, skip_rows: int, separator: str | None = None
) -> pd.DataFrame:
    """The wanted columns, indexed by the row numbers that a spreadsheet would show."""
    text = text if skip_rows else _without_comments(text, separator, request.id_column)
    separator = separator or _separator(text, skip_rows)
    layout = _layout(text, separator, skip_rows)
    if request.transpose:
        layout = _transposed(layout, separator, request)
    summaries.refuse_by_label(layout.labels, layout.rows)
    columns, body = request.columns(layout.header), "\n".join(layout.sources)
    decimal = decimal or _decimal_mark(body, separator)
    as_text = {
        j
        for j, name in columns.items()
        if name == request.id_column or name in request.text_columns
    }
    tokens = {j: [*MISSING, *request.missing(name)] for j, name in columns.items()}
    # One list for all columns is much faster for a wide table.
    shared = next(iter(tokens.values()))
    alike = all(each == shared for each in tokens.values())
    read = partial(pd.read_csv, sep=separator, header=None, skipinitialspace=True)
    frame = read(
        io.StringIO(body),
        usecols=list(columns),
        # The newline, which `_tidy` strips, keeps an id such as NA from being a missing value.
        converters=dict.fromkeys(as_text, "\n".__add__),
        keep_default_na=False,
        na_values=shared if alike else tokens,
        decimal=decimal,
        low_memory=False,
        **_EXACT,
    )
    # Levels such as 250.0 and 250.00 are two, though they are one number.
    coded = [j for j in frame.select_dtypes("number") if request.is_factor(columns[j])]
    for j, texts in read(io.StringIO(body), usecols=coded, dtype=str).items() if coded else ():
        if (texts := texts.str.strip().where(frame[j].notna())).nunique() > frame[j].nunique():
            frame[j] = texts
            as_text.add(j)
    frame.index = pd.Index(layout.rows, name="row")
    for j, dtype in frame.dtypes.items():
        if dtype.kind not in "fiub":
            cells = _tidy(frame[j], [""] if columns[j] == request.id_column else tokens[j])
            frame[j] = cells if j in as_text else _with_points(cells, columns[j], decimal)
    # The copy gathers the columns into one block, which is much faster for a wide table.
    return frame.copy().set_axis(list(columns.values()), axis=1)


def _without_comments(text: str, separator: str | None, id_column: str | None) -> str:
    """Blank the opening lines that begin with #, as cBioPortal writes them.

    The last may be the header, as PLINK's is: it alone names the ids, or it lies above numbers.
    """
    if not (found := _COMMENTS.match(text)) or not (table := text[found.end() :]).strip():
        return text
    separator = separator or _separator(table, 0)
    last, below = (
        [cell.strip() for cell in next(_records(part, separator, 0), _Record(0, [], "")).cells]
        for part in (found["last"], table)
    )
    numbers = any(re.fullmatch(rf"{_DECIMAL}|[-+]?\d+", cell) for cell in below)
    is_header = id_column not in below and (
        id_column in last or (numbers and len(last) == len(below) and any(last[1:]))
    )
    start = found.start("last") if is_header else found.end()
    return "\n" * text.count("\n", 0, start) + text[start:]


def _records(text: str, separator: str, skip_rows: int) -> Iterator[_Record]:
    """The rows that are not blank."""
    source: list[str] = []

    def lines() -> Iterator[str]:
        for match in re.finditer(r"\n+|.*\n|.+", text):
            if len(line := match[0]) > MAX_COLUMNS and line.count(separator) > MAX_COLUMNS:
                raise SizeError(f"A row has more than {MAX_COLUMNS:,} cells. Keep fewer columns.")
            source.append(line)
            yield line

    row = 0
    try:
        for cells in _cells(lines(), separator):
            # A run of empty lines comes as one.
            row += 1 if cells else len(source[0])
            if row > skip_rows and any(map(str.strip, cells)):
                yield _Record(row, cells, "".join(source).removesuffix("\n"))
            source.clear()
    except csv.Error as error:
        raise InputError(f"Row {row + 1} cannot be read ({error}). Check its quotes.") from None


def _cells(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(text: str, skip_rows: int) -> str:
    """The separator that cuts most of the first rows into the same number of cells."""

    def first_rows(separator: str) -> list[_Record]:
        try:
            return list(islice(_records(text, separator, skip_rows), 20))
        except SizeError:
            raise
        except InputError:
            return []

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(record.cells) for record in first_rows(separator))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    # Spaces, as R's write.table uses, separate only if they cut the header and every row alike.
    if len(spaced := first_rows(" ")) > 1:
        header, *widths = (len(list(filter(None, record.cells))) for record in spaced)
        unquoted = re.sub(r'"[^"]*"', "", spaced[0].source)
        alike = header > 1 and set(widths) in ({header}, {header + 1})
        if alike and set(unquoted).isdisjoint(_SEPARATORS):
            return " "
    scores = {separator: regularity(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else ","


def _header(text: str, separator: str, skip_rows: int) -> _Record:
    """The first row but for titles, which have one filled cell and lie above wider rows."""
    first = None
    for record in _records(text, separator, skip_rows):
        if any(map(str.strip, record.cells[1:])):
            return record
        first = first or record
    if first is None:
        raise InputError("The table is empty.")
    return first


def _has_row_names(header: _Record, records: Iterator[_Record], separator: str) -> bool:
    """Whether the header has no cell above a first column of labels, as R's write.table writes."""
    names, last_filled = set(), False
    for _, cells, source in records:
        # Without R's quotes, the extra comma could as well be a decimal mark.
        doubtful = separator == "," and not (source[0] == header.source[0] == '"')
        if len(cells) != len(header.cells) + 1 or cells[0] in names or doubtful:
            return False
        names.add(cells[0])
        last_filled |= bool(cells[-1].strip())
    return last_filled


def _layout(text: str, separator: str, skip_rows: int) -> _Layout:
    header = _header(text, separator, skip_rows)
    top, names = header.row, [cell.strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    if _has_row_names(header, _records(text, separator, top), separator):
        names.insert(0, "")
    unnamed = [j for j, name in enumerate(names) if not name and j > 0]
    advice = f"If row {top} is a title and not the header, pass --skip-rows {top}."

    layout, last = _Layout(names, [], [], []), [""]
    for row, last, source in _records(text, separator, top):
        if len(last) < len(names) or any(map(str.strip, last[len(names) :])):
            if layout.rows:
                advice = ""
            elif len(last) == len(names) + 1:
                advice += f" If rows begin with R's row names, begin the header with {separator!r}."
            raise InputError(
                f"Row {row} has {len(last)} cells, but the header (row {top}) has {len(names)} "
                f"names. Correct the row, or remove it if it is a note. {advice}"
            )
        if filled := [j + 1 for j in unnamed if last[j].strip()]:
            raise InputError(f"Column {filled[0]} has values but no name. Name it. {advice}")
        layout.rows.append(row)
        layout.sources.append(source)
        layout.labels.append(next(filter(None, map(str.strip, last))))
    if not layout.rows:
        raise InputError(f"The table has a header (row {top}) but no data.")
    if repeated := [name for name, n in Counter(filter(None, names)).items() if n > 1]:
        raise InputError(f"Several columns are named {listing(repeated)}. Rename them. {advice}")
    if len(names) > 2 and " " in (note := layout.labels[-1]) and not any(map(str.strip, last[1:])):
        raise InputError(f"Row {layout.rows[-1]} ({note!r}) is a note, not a subject. Remove it.")
    return layout


def _transposed(layout: _Layout, separator: str, request: Request) -> _Layout:
    """A row for each named column but the first. Its number is that of the column."""
    columns = list(zip(layout.header, *_cells(iter(layout.sources), separator), strict=False))
    numbers = [j + 1 for j, column in enumerate(columns) if j and column[0]]
    subjects = [layout.header[number - 1] for number in numbers]
    if not subjects:
        raise InputError("The table has one column, so it cannot be transposed.")
    header = request.transposed_header(subjects, [cell.strip() for cell in columns[0][1:]])
    body = io.StringIO()
    writer = csv.writer(body, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(columns[number - 1] for number in numbers)
    return _Layout(header, numbers, [body.getvalue()], subjects)


def _decimal_mark(body: str, separator: str) -> str:
    """The mark of the first number that leaves no doubt."""
    if separator == "," or ("," not in body and separator != ";"):
        return "."
    edge = re.escape(separator) + r"\n"
    doubtful = None
    for match in re.finditer(rf'(?<![^{edge}])[ "]*({_DECIMAL})[ "]*(?![^{edge}])', body):
        number = match[1]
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


def _tidy(cells: pd.Series, missing: Collection[str]) -> pd.Series:
    cells = cells.astype(object).map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    return cells.mask(cells.isin(missing), np.nan)


def _with_points(cells: pd.Series, name: str, decimal: str) -> pd.Series:
    """Rewrite the decimal commas of a column that also holds something else."""
    if decimal == ".":
        return cells
    converted = cells.to_numpy(dtype=object, copy=True)
    for i, cell in enumerate(converted):
        if isinstance(cell, str) and re.fullmatch(_DECIMAL, cell):
            if "." in cell:
                raise InputError(
                    f"Column {name!r} has {cell!r} in row {cells.index[i]}, but the table's "
                    "decimal mark is a comma. Use one mark, and no thousands separators."
                )
            converted[i] = cell.replace(",", ".")
    return pd.Series(converted, index=cells.index)
