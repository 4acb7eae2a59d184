"""A Parquet folder named on the command line, which is fitted without being held in memory."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.cli import options
from multidiscom.cli.codes import Codes
from multidiscom.cli.columns import choose
from multidiscom.cli.reading import table_paths
from multidiscom.exceptions import InputError
from multidiscom.inputs.codes import without_codes
from multidiscom.inputs.files.parquet import ParquetFiles
from multidiscom.inputs.files.request import no_id_column, with_types


def lone_folder(args: argparse.Namespace) -> ParquetFiles | None:
    """The folder, if it is the only table and has its subjects in rows."""
    first, *others = table_paths(args.tables).values()
    return ParquetFiles(first) if first.is_dir() and not others and not args.transpose else None


def fit_folder(model: Any, folder: ParquetFiles, args: argparse.Namespace) -> None:
    """Stream the columns that are used."""
    id_column = next(iter(folder.id_names), None) if args.id is None else args.id
    if id_column is not None and id_column not in (*folder.columns, *folder.id_names):
        raise no_id_column(id_column, folder.columns)
    ignored = options.matching(args.ignore, folder.columns, "--ignore")
    names = folder.columns.drop([id_column, *ignored], errors="ignore").tolist()
    names += [name for name in folder.id_names if name == args.groups != id_column]
    head = next(folder.frames(names, batch_size=1000, batch_readahead=0), None)
    if head is None:
        raise InputError(f"{folder.path} has no rows.")
    choice = choose(args, head, id_column, {})
    codes = {name: Codes(args.missing).of(name) for name in names}
    ids, per_row = [] if id_column is None else [id_column], dict(choice.per_row)
    # One more pass finds the factors' levels, and ids that repeat only from file to file.
    values: dict[str, set[Any]] = {name: set() for name in choice.factors}
    hashes = [np.empty(0, np.uint64)]
    for chunk in folder.chunks([*ids, *values]) if ids or values else ():
        hashes += [pd.util.hash_array(chunk[name].to_numpy()) for name in ids]
        for name, column in without_codes(chunk[choice.factors], codes).items():
            values[name].update(column.dropna().unique())
    if (np.diff(np.sort(np.concatenate(hashes))) == 0).any():
        per_row.setdefault("groups", ids[0])
    dtypes = {name: pd.CategoricalDtype(sorted(found)) for name, found in values.items()}
    chunks = folder.chunks([*ids, *choice.predictors, *choice.responses, *choice.per_row.values()])
    typed = (with_types(without_codes(chunk, codes), dtypes) for chunk in chunks)
    model.set_params(**choice.parameters).fit_chunks(typed, choice.responses, **per_row)
