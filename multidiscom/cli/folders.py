"""A Parquet folder named on the command line, which is fitted without being held in memory."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.cli import options
from multidiscom.cli.codes import Codes
from multidiscom.cli.columns import choose
from multidiscom.cli.reading import table_paths
from multidiscom.exceptions import InputError
from multidiscom.inputs.files.request import as_missing, no_id_column, with_types
from multidiscom.streaming.parquet import Parquet


def lone_folder(args: argparse.Namespace) -> Parquet | None:
    """The folder, if it is the only table and has its subjects in rows."""
    first, *others = table_paths(args.tables).values()
    return Parquet(first) if first.is_dir() and not others and not args.transpose else None


def fit_folder(model: Any, folder: Parquet, args: argparse.Namespace) -> None:
    """Stream the columns that are used. Ids and numbered factors take a pass of their own."""
    id_column = next(iter(folder.id_names), None) if args.id is None else args.id
    if id_column is not None and id_column not in (*folder.columns, *folder.id_names):
        raise no_id_column(id_column, folder.columns)
    ignored = options.matching(args.ignore, folder.columns, "--ignore")
    names = folder.columns.drop([id_column, *ignored], errors="ignore").tolist()
    names += [name for name in folder.id_names if name == args.groups != id_column]
    head = next(folder.frames(names, batch_size=1000, batch_readahead=0), None)
    if head is None:
        raise InputError(f"{folder.path} has no rows.")
    choice, codes = choose(args, head, id_column, {}, {}), Codes(args.missing)
    ids = [] if id_column is None else [id_column]

    def chunks(columns: list[str]) -> Iterator[pd.DataFrame]:
        for chunk in folder.chunks(columns):
            yield as_missing(chunk, lambda name: () if name in ids else codes.of(name))

    values: dict[str, set[Any]] = {name: set() for name in choice.factors}
    for chunk in chunks(choice.factors) if choice.factors else ():
        for name, column in chunk.items():
            values[name].update(column.dropna().unique())
    dtypes = {name: pd.CategoricalDtype(sorted(found)) for name, found in values.items()}
    per_row = dict(choice.per_row)
    if ids and "groups" not in per_row and _repeats(folder, ids[0]):
        per_row["groups"] = ids[0]
    used = [*ids, *choice.predictors, *choice.responses, *choice.per_row.values()]
    model.set_params(**choice.parameters)
    model.fit_chunks((with_types(c, dtypes) for c in chunks(used)), choice.responses, **per_row)


def _repeats(folder: Parquet, id_column: str) -> bool:
    """Whether some id has several rows, which may lie in different files."""
    hashes = [pd.util.hash_array(c[id_column].to_numpy()) for c in folder.frames([id_column])]
    ordered = np.sort(np.concatenate(hashes))
    return bool((ordered[1:] == ordered[:-1]).any())
