"""An Excel worksheet as tab-separated text, so that one set of rules reads both."""

import csv
import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs.files.opening import DAMAGED, bounded_zip, optional_module
from multidiscom.inputs.messages import listing

# A sheet may span this many cells, or a hundred times as many as it fills.
ALWAYS_SPANNED = 10_000_000
_LAST_ROW = 1_048_576


@dataclass
class _Sheet:
    """What a worksheet stores. Rows and columns count from 1."""

    rows: dict[int, dict[int, Any]]
    merged: list[Any]
    uncalculated: list[tuple[int, int]]

    @property
    def is_table(self) -> bool:
        """Whether it is more than lines of notes."""
        return sum(len(cells) > 1 for cells in self.rows.values()) > 1


def sheet_as_text(path: Path, name: str | None) -> str:
    """The named sheet, or the only one that holds a table, with a line for each row."""
    sheet = _chosen(path, name)
    if sheet.uncalculated:
        raise InputError(
            f"Cell {_address(*sheet.uncalculated[0])} has a formula whose value is not stored. "
            "Open the workbook in a spreadsheet program and save it."
        )
    _require_compact(sheet)
    rows = {
        row: filled
        for row, cells in sheet.rows.items()
        if (filled := {j: value for j, value in cells.items() if str(value).strip()})
    }
    width = max(map(max, rows.values()), default=0)
    _fill_merged(rows, sheet.merged, width)
    text, written = io.StringIO(), 0
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in sorted(rows):
        text.write("\n" * (row - written - 1))
        writer.writerow(map(rows[row].get, range(1, width + 1)))
        written = row
    return text.getvalue()


def _chosen(path: Path, name: str | None) -> _Sheet:
    openpyxl = optional_module("openpyxl")
    with path.open("rb") as file, warnings.catch_warnings():
        # They are about styles and extensions, which would be lost only on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            bounded_zip(file)
            book = openpyxl.load_workbook(file, read_only=True, keep_links=False)
            sheets = [_stored(page) for page in book.worksheets if name in (None, page.title)]
        except InputError:
            raise
        except (*DAMAGED, LookupError, ValueError, TypeError, SyntaxError) as error:
            raise InputError(f"This is not a readable Excel workbook ({error}).") from None
    filled = [s for s in sheets if s.is_table] or [s for s in sheets if s.rows] or sheets[:1]
    if len(filled) != 1:
        raise InputError(f"Choose one of the sheets {listing(book.sheetnames)} with --sheet.")
    return filled[0]


def _stored(page: Any) -> _Sheet:
    """Read only the cells that are stored.

    openpyxl's worksheets either make every cell of a range or do not say which are merged, and
    neither kind tells a formula with no value from a blank. The parser that they share does.
    """
    parsing, book = optional_module("openpyxl.worksheet._reader"), page.parent
    sheet = _Sheet({}, [], [])

    class Parser(parsing.WorkSheetParser):  # type: ignore[name-defined]
        def parse_cell(self, element: Any) -> Any:
            cell = super().parse_cell(element)
            if cell["value"] is not None:
                sheet.rows.setdefault(cell["row"], {})[cell["column"]] = cell["value"]
            # A formula that gave empty text has the type "str".
            elif element.get("t") != "str" and element.find(parsing.FORMULA_TAG) is not None:
                sheet.uncalculated.append((cell["row"], cell["column"]))
            return cell

    with page._get_source() as source:
        formats = book.epoch, book._date_formats, book._timedelta_formats
        parser = Parser(source, page._shared_strings, True, *formats)
        for _ in parser.parse():
            pass
    sheet.merged = list(parser.merged_cells.mergeCell) if parser.merged_cells else []
    return sheet


def _require_compact(sheet: _Sheet) -> None:
    """Refuse a sheet that a stray cell, or a vast merged range, stretches far past its table."""
    if not sheet.rows:
        return
    allowed = max(ALWAYS_SPANNED, 100 * sum(map(len, sheet.rows.values())))
    lowest = max(sheet.rows)
    widest = max(sheet.rows, key=lambda row: (max(sheet.rows[row]), row))
    width = max(sheet.rows[widest])
    if lowest * width > allowed or lowest > _LAST_ROW:
        ends = dict.fromkeys([_address(lowest, max(sheet.rows[lowest])), _address(widest, width)])
        raise SizeError(
            f"The sheet reaches {' and '.join(ends)}, but is nearly empty. Delete the rows and "
            "columns beyond the table: a cell that holds only a space counts."
        )
    areas = [block.size["rows"] * block.size["columns"] for block in sheet.merged]
    if sum(areas) > allowed:
        largest = sheet.merged[areas.index(max(areas))]
        raise SizeError(f"The merged cells, such as {largest.coord}, are too many. Unmerge them.")


def _fill_merged(rows: dict[int, dict[int, Any]], merged: list[Any], width: int) -> None:
    """Give each merged cell the value that it shows. A title, alone in its row, stays one cell."""
    for block in merged:
        top = rows.get(block.min_row, {})
        if block.min_col in top and len(top) > 1:
            columns = range(block.min_col, min(block.max_col, width) + 1)
            shown = dict.fromkeys(columns, top[block.min_col])
            for row in range(block.min_row, block.max_row + 1):
                if row in rows:
                    rows[row].update(shown)


def _address(row: int, column: int) -> str:
    return f"{optional_module('openpyxl.utils').get_column_letter(column)}{row}"
