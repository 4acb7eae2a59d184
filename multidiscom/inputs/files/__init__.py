"""Reading a table from a file: delimited text, Excel, Parquet, Stata, SPSS or SAS."""

from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.files import delimited, labelled, layout, summaries, workbook
from multidiscom.inputs.files.opening import COMPRESSED, read_text
from multidiscom.inputs.files.parquet import ParquetFiles
from multidiscom.inputs.files.request import Request, index_by_id

PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".xlsb", ".ods", ".rds", ".rda", ".rdata", ".tar", ".tgz", ".7z", ".zst")
BINARY = (*PARQUET, *EXCEL, *labelled.READERS, *COMPRESSED, *_UNREAD)


def read_table(
    path: str | PathLike[str],
    id_column: str | None = None,
    *,
    wanted: Callable[[str], bool] | None = None,
    text_columns: Collection[str] = (),
    missing: Collection[str] | Callable[[str], Collection[str]] = (),
    is_factor: Callable[[str], bool | None] | None = None,
    expected: Collection[str] = (),
    transpose: bool = False,
    decimal: str | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table with a row per subject or visit, refusing what could be misread.

    Parameters
    ----------
    path : path
        Parquet (``.parquet``, ``.pq`` or a folder), Excel (``.xlsx``, ``.xlsm``), Stata
        (``.dta``), SPSS (``.sav``, ``.zsav``, ``.por``), SAS (``.sas7bdat``, ``.xpt``), or else
        delimited text, which may be compressed (``.gz``, ``.bz2``, ``.xz``, ``.zip``).
    id_column : str, optional
        The column of subject ids. They stay text, and become the index.
    wanted : callable, optional
        Given a column's name, whether to read it. By default every named column is read.
    text_columns : collection of str
        Columns of a text or Excel file to keep as they are written.
    missing : collection of str, or callable
        More spellings of a missing value, such as ``"-999"``, or a function that gives those of a
        column.
    is_factor : callable, optional
        Given the name of a column with value labels, whether it is a factor. By default, or for
        None, it is one if every value has a label.
    expected : collection of str
        Names to give to the columns that differ from them only in case.
    transpose : bool
        Whether the subjects are in columns, under their ids, and the first column has the names.
    decimal : {".", ","}, optional
        The decimal mark of a text file. By default the numbers show it.
    skip_rows : int
        The number of rows above the header.
    sheet : str, optional
        The sheet of a workbook that has several tables.
    encoding : str, optional
        By default UTF-8 for text, and what a Stata, SPSS or SAS file declares.

    Returns
    -------
    DataFrame
        Indexed by id. Without `id_column`, by the ids that a transposed table or a Parquet index
        holds, or else by row number in the file.

    Raises
    ------
    InputError
        If the file is damaged, ambiguous or too large. The message names the file and the cause.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    request = Request(
        "id" if transpose and id_column is None else id_column,
        wanted or (lambda _: True),
        text_columns,
        missing if callable(missing) else lambda _: missing,
        is_factor or (lambda _: None),
        expected,
        transpose,
        "." if suffix in EXCEL else decimal,
        skip_rows,
    )
    path.stat()
    try:
        if suffix in PARQUET or path.is_dir():
            frame, request = ParquetFiles(path).read(request)
        elif suffix in labelled.READERS:
            frame = labelled.read(path, request, encoding)
        elif suffix in EXCEL:
            frame = layout.parse(workbook.records(path, sheet), request)
        elif suffix in _UNREAD or (
            suffix in COMPRESSED and Path(path.stem).suffix.lower() in BINARY
        ):
            raise InputError(
                f"{''.join(path.suffixes[-2:])} files are not read. Unpack it, or save it as .csv, "
                ".xlsx or .parquet."
            )
        else:
            frame = delimited.read(read_text(path, encoding), request)
        if request.id_column is not None:
            frame = index_by_id(frame, request.id_column)
            summaries.refuse_by_id(frame.index)
        summaries.refuse_by_value(frame)
    except (InputError, pd.errors.ParserError) as error:
        kind = type(error) if isinstance(error, InputError) else InputError
        raise kind(f"{path}: {str(error).strip()}") from None
    return frame
