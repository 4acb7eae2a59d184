"""Writing result tables that are safe to open in a spreadsheet."""

import re
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.files import BINARY, EXCEL, PARQUET
from multidiscom.inputs.files.opening import optional_module
from multidiscom.persistence import atomic_write

_FORMULA = re.compile(r"(?![-+][\d.]+\Z)\s*[=+\-@]")
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384


def require_new(paths: Iterable[Path | None], force: bool) -> None:
    """Refuse to replace a file unless the user asked to."""
    for path in filter(None, paths):
        if path.exists() and not force:
            raise InputError(f"{path} already exists. Choose another --out, or pass --force.")


def require_writable(path: Path | None, force: bool) -> None:
    """Refuse that too, and an extension that promises a format which is not written."""
    require_new([path], force)
    if path and (suffix := path.suffix.lower()) in BINARY and suffix not in (*PARQUET, *EXCEL):
        raise InputError(f"{suffix} files are not written. Use .csv, .tsv, .parquet or .xlsx.")


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Write in the format of the file's extension, or as CSV to standard output."""
    if path is None:
        _quoted(table).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    suffix = path.suffix.lower()
    with atomic_write(path) as file:
        if suffix in PARQUET:
            optional_module("pyarrow")
            table.to_parquet(file, index=False)
        elif suffix in EXCEL:
            _write_workbook(table, file)
        else:
            _quoted(table).to_csv(file, index=False, sep="\t" if suffix == ".tsv" else ",")


def _write_workbook(table: pd.DataFrame, file: IO[bytes]) -> None:
    illegal = optional_module("openpyxl.cell.cell").ILLEGAL_CHARACTERS_RE
    if len(table) >= _EXCEL_ROWS or table.shape[1] > _EXCEL_COLUMNS:
        raise InputError("The table is too large for Excel. Write .csv or .parquet.")
    for text in chain(table.columns, table.select_dtypes(exclude="number").to_numpy().flat):
        if isinstance(text, str) and illegal.search(text):
            raise InputError(
                f"Excel cannot hold the control character in {text!r}. Remove it, or write .csv."
            )
    with pd.ExcelWriter(file, engine="openpyxl") as writer:
        table.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"


def _quoted(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def quote(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    table = table.rename(columns=quote)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind not in "fiub":
            table.isetitem(j, table.iloc[:, j].map(quote))
    return table
