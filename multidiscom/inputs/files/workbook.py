"""An Excel worksheet as rows of text, as a delimited file has, so that one set of rules reads both.

openpyxl streams the values. It does not say which streamed cells are merged, or which values were
never calculated, so those are looked up in the workbook's XML.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs.files.layout import Record
from multidiscom.inputs.files.opening import DAMAGED, bounded_zip, optional_module
from multidiscom.inputs.messages import listing

# A sheet may span this many cells, or a hundred times as many as it fills.
ALWAYS_SPANNED = 10_000_000
_LAST_ROW = 1_048_576

Rows: TypeAlias = dict[int, dict[int, Any]]  # the filled cells, by row and column from 1


def records(path: Path, name: str | None) -> Iterator[Record]:
    """The rows of the named sheet, or of the only one that holds a table."""
    excel = optional_module("openpyxl.reader.excel")
    with path.open("rb") as file, warnings.catch_warnings():
        # They are about styles and extensions, which would be lost only on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            bounded_zip(file)
            reader = excel.ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            reader.read()
            name, rows = _chosen(reader.wb, name)
            merged = _merged_if_calculated(reader, name)
        except InputError:
            raise
        except (*DAMAGED, LookupError, ValueError, TypeError, SyntaxError, StopIteration) as error:
            raise InputError(f"This is not a readable Excel workbook ({error}).") from None
    width = max(map(max, rows.values()), default=0)
    _require_compact(rows, merged, width)
    _fill_merged(rows, merged, width)
    for row, cells in rows.items():
        yield row, [str(cells.get(j, "")).strip() for j in range(1, width + 1)]


def _chosen(book: Any, name: str | None) -> tuple[str, Rows]:
    sheets = {page.title: _filled(page) for page in book.worksheets if name in (None, page.title)}
    # Lines of notes have one cell each.
    tables = [n for n, rows in sheets.items() if sum(len(row) > 1 for row in rows.values()) > 1]
    found = tables or [n for n, rows in sheets.items() if rows] or list(sheets)[:1]
    if len(found) != 1:
        raise InputError(f"Choose one of the sheets {listing(book.sheetnames)} with --sheet.")
    return found[0], sheets[found[0]]


def _filled(page: Any) -> Rows:
    page.reset_dimensions()  # which writers often misstate
    rows = {}
    for row, values in enumerate(page.values, 1):
        if row > _LAST_ROW:
            raise ValueError("a sheet goes past the last row")
        if cells := {j: v for j, v in enumerate(values, 1) if v is not None and str(v).strip()}:
            rows[row] = cells
    return rows


def _merged_if_calculated(reader: Any, name: str) -> list[Any]:
    """A sheet's merged ranges, once its formulas are known to have values."""
    book = ElementTree.fromstring(reader.archive.read(reader.parser.workbook_part_name))
    # XlsxWriter stores 0 for every formula, and leaves the work to whatever opens the file.
    deferred = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == name)
    cell_range, merged = optional_module("openpyxl.worksheet.cell_range").CellRange, []
    for _, element in ElementTree.iterparse(reader.archive.open(part)):
        namespace, _, tag = element.tag.rpartition("}")
        if tag == "mergeCell":
            merged.append(cell_range(element.get("ref")))
        elif tag == "c" and element.find(namespace + "}f") is not None:
            value = element.findtext(namespace + "}v") or ""
            # A formula that gave empty text has the type "str".
            if (deferred and value == "0") or (not value and element.get("t") != "str"):
                raise InputError(
                    f"Cell {element.get('r')} has a formula whose value is not stored. Open the "
                    "workbook in a spreadsheet program, recalculate it and save it."
                )
        elif tag == "row":
            element.clear()
    return merged


def _require_compact(rows: Rows, merged: list[Any], width: int) -> None:
    """Refuse a sheet that a stray cell, or a vast merged range, stretches far past its table."""
    allowed = max(ALWAYS_SPANNED, 100 * sum(map(len, rows.values())))
    if max(rows, default=0) * width > allowed:
        corner = f"{optional_module('openpyxl.utils').get_column_letter(width)}{max(rows)}"
        raise SizeError(
            f"The sheet reaches {corner}, but is nearly empty. Delete the rows and columns beyond "
            "the table."
        )
    areas = [block.size["rows"] * block.size["columns"] for block in merged]
    if sum(areas) > allowed:
        largest = merged[areas.index(max(areas))]
        raise SizeError(f"The merged cells, such as {largest.coord}, are too many. Unmerge them.")


def _fill_merged(rows: Rows, merged: list[Any], width: int) -> None:
    """Give each merged cell the value that it shows. A title, alone in its row, stays one cell."""
    for block in merged:
        top = rows.get(block.min_row, {})
        if block.min_col in top and len(top) > 1:
            columns = range(block.min_col, min(block.max_col, width) + 1)
            shown = dict.fromkeys(columns, top[block.min_col])
            for row in filter(rows.__contains__, range(block.min_row, block.max_row + 1)):
                rows[row].update(shown)
