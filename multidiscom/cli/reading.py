"""The tables named on the command line."""

import argparse
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from multidiscom.cli import options
from multidiscom.exceptions import InputError
from multidiscom.inputs.files import read_table
from multidiscom.inputs.files.opening import COMPRESSED
from multidiscom.inputs.messages import listing

_EVERY_TABLE = "*"


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    """The tables, and the options for reading them."""
    parser.add_argument(
        "tables",
        nargs="+",
        metavar="TABLE",
        help="a text, Excel, Parquet, Stata, SPSS or SAS file; with several, each is a modality, "
        "named after its file or given as NAME=FILE",
    )
    add = parser.add_argument_group("reading tables").add_argument
    add("--id", metavar="COLUMN", help="the subject ids, which join the tables and may repeat")
    add("--visit", metavar="COLUMN", help="joins tables that each have several rows per subject")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="[COLUMNS=]CODE",
        help="a text or number that means missing, as in --missing=-999 or --missing age=99; "
        "COLUMNS= alone says that they have no code; repeatable",
    )
    add(
        "--transpose",
        action="append",
        nargs="?",
        const=_EVERY_TABLE,
        default=[],
        metavar="NAME",
        help="a table whose subjects are in columns; repeatable (with no name: every table)",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    add("--skip-rows", type=options.rows, default=0, metavar="N", help="rows above the header")
    add("--sheet", metavar="NAME", help="the sheet of an Excel workbook")
    add("--encoding", help="of the text (default: UTF-8, or what the file declares)")


def table_paths(arguments: list[str]) -> dict[str, Path]:
    """Each table's file, by the table's name."""
    paths: dict[str, Path] = {}
    for argument in arguments:
        name, _, file = argument.partition("=")
        if not file or Path(argument).exists():
            path, file = Path(argument), argument
            name = Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem
        if name in paths:
            raise InputError(f"Two tables are named {name!r}. Name them apart, as NAME=FILE.")
        paths[name] = Path(file)
    return paths


def read_tables(
    args: argparse.Namespace,
    id_column: str | None,
    missing: Callable[..., Collection[str]],
    is_factor: Callable[..., bool | None],
    **choice: Any,
) -> dict[str, pd.DataFrame]:
    """Read every table, by name. `choice` has more arguments of `read_table`.

    `missing` and `is_factor` are given both of a column's names, such as mri.size and size.
    """
    paths = table_paths(args.tables)
    if id_column is None and (len(paths) > 1 or args.visit is not None):
        raise InputError("Tables are joined by subject. Name the id column with --id.")
    transposed = _transposed(args.transpose, paths)

    def in_table(table: str, rule: Callable[..., Any], name: str) -> Any:
        return rule(f"{table}.{name}", name)

    tables = {
        name: read_table(
            path,
            id_column,
            missing=partial(in_table, name, missing),
            is_factor=partial(in_table, name, is_factor),
            transpose=name in transposed,
            decimal=args.decimal,
            skip_rows=args.skip_rows,
            sheet=args.sheet,
            encoding=args.encoding,
            **choice,
        )
        for name, path in paths.items()
    }
    if len(tables) > 1:
        _require_subjects_in_rows(tables)
        _require_same_spelling(tables)
    return tables


def _transposed(given: list[str], paths: dict[str, Path]) -> set[str]:
    """The tables that --transpose gives by name or by file."""
    names = set()
    for text in given:
        found = {n for n, path in paths.items() if text in (n, _EVERY_TABLE) or Path(text) == path}
        if not found:
            raise InputError(f"--transpose: no table is {text!r}. Choose from {listing(paths)}.")
        names |= found
    return names


def _require_subjects_in_rows(tables: dict[str, pd.DataFrame]) -> None:
    # An assay is usually named after the clinical table, so the later one is the suspect.
    for name, table in reversed(tables.items()):
        for other, rows in tables.items():
            if other != name and 2 * table.columns.isin(rows.index).sum() > max(table.shape[1], 2):
                raise InputError(
                    f"The columns of table {name!r} are the ids of table {other!r}. If its "
                    f"subjects are in columns, pass --transpose {name}."
                )


def _require_same_spelling(tables: dict[str, pd.DataFrame]) -> None:
    """Spreadsheets turn 007 into 7, which would split one subject into two."""
    seen: dict[str, tuple[str, str]] = {}
    for name, table in tables.items():
        for subject in table.index:
            plain = re.sub(r"^0+|\.0+$", "", subject).casefold()
            other, where = seen.setdefault(plain, (subject, name))
            if other != subject and not any(
                subject in each.index and other in each.index for each in tables.values()
            ):
                raise InputError(
                    f"The id {other!r} in table {where!r} is written {subject!r} in table "
                    f"{name!r}. Write ids the same way in every table."
                )
