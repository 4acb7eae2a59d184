"""A Parquet file or folder as one table, whether pandas, polars, Dask or Spark wrote it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.files.opening import optional_module, require_room_for_cells
from multidiscom.inputs.files.request import Request, with_types

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_CELLS_PER_CHUNK = 3_000_000
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetFiles:
    """The rows of every file, in the order of their names. A column that one lacks is missing.

    Each file is read by its own types, since writers let them differ from file to file.

    Attributes
    ----------
    columns : Index
        The names of the columns, but for a stored index.
    index_names : list of str
        The names under which an index is stored.
    n_rows : int
        The number of rows, which the files state.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.path.stat()
        if (self.path / "_delta_log").exists():
            raise InputError("A Delta table keeps deleted rows. Export it as plain Parquet.")
        with self._reading():
            dataset = optional_module("pyarrow.dataset").dataset(self.path, format="parquet")
            self._files = sorted(dataset.get_fragments(), key=_file_order)
            schemas = [file.physical_schema for file in self._files]
            self.n_rows = sum(file.metadata.num_rows for file in self._files)
            indexes = [(s.pandas_metadata or {}).get("index_columns", []) for s in schemas]
        if not self._files:
            raise InputError(f"The folder {self.path.name!r} has no Parquet files.")
        # pandas stores an index that counts as just its start and step.
        self._ranges = [
            {str(i["name"]): i for i in index if isinstance(i, dict) and i["name"] is not None}
            for index in indexes
        ]
        stored = [level for index in indexes for level in index if isinstance(level, str)]
        self.index_names = list(dict.fromkeys([*stored, *(n for r in self._ranges for n in r)]))
        self._partitions = pd.DataFrame(map(self._keys, self._files)).apply(_as_factor)
        names = [*(name for schema in schemas for name in schema.names), *self._partitions]
        self.columns = pd.Index(names).unique().drop(self.index_names, errors="ignore")

    @property
    def id_names(self) -> list[str]:
        """The levels of the stored index that their writer named."""
        return [name for name in self.index_names if not _UNNAMED_INDEX.fullmatch(name)]

    def frames(self, names: Sequence[str], **options: Any) -> Iterator[pd.DataFrame]:
        """Yield these columns or levels of the index, in pyarrow's batches, with rows numbered."""
        start = 0
        with self._reading():
            for k, file in enumerate(self._files):
                first, held = start, set(file.physical_schema.names)
                for batch in file.to_batches(columns=[n for n in names if n in held], **options):
                    rows = pd.RangeIndex(start, start := start + batch.num_rows)
                    frame = batch.to_pandas(use_threads=False, ignore_metadata=True)
                    frame = frame.set_axis(rows) if batch.num_columns else pd.DataFrame(index=rows)
                    implied = self._implied(k, rows.to_numpy() - first)
                    frame = frame.assign(**{n: v for n, v in implied.items() if n not in held})
                    yield frame.reindex(columns=names)

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield frames, indexed by a named stored index or else by row number from 0."""
        names = list(self.columns if columns is None else columns)
        ids = [name for name in self.id_names if name not in names]
        # Reading ahead, as pyarrow does by default, would hold whole files in memory.
        for frame in self.frames(
            [*ids, *names],
            batch_size=max(_CELLS_PER_CHUNK // max(len(names), 1), 1000),
            batch_readahead=0,
            use_threads=False,
            fragment_scan_options=optional_module("pyarrow.dataset").ParquetFragmentScanOptions(
                pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 16
            ),
        ):
            has_ids = ids and frame[ids].notna().all(axis=None)
            yield frame.set_index(ids) if has_ids else frame[names]

    def read(self, request: Request) -> tuple[pd.DataFrame, Request]:
        """The table, and the request with a named index as its ids, if it had none.

        Any other stored index is read only if it is asked for by name, or by '' if it has none.
        """
        if request.id_column is None and self.id_names:
            request = replace(request, id_column=self.id_names[0])
        asked = {name.lower() for name in request.named}
        index = {n: n if n in self.id_names else "" for n in self.index_names}
        index = {n: name for n, name in index.items() if request.transpose or name.lower() in asked}
        names = [*index, *self.columns]
        require_room_for_cells(self.n_rows, len(names))
        parts = list(self.frames(names))
        if not self.n_rows:
            raise InputError("The table is empty.")
        frame = with_types(pd.concat(parts).infer_objects(), _factors(parts)).rename(columns=index)
        if request.transpose and "" in frame.columns and frame[""].dtype.kind == "i":
            frame = frame.drop(columns="")
        return request.select(frame), request

    def _implied(self, k: int, positions: np.ndarray) -> dict[str, Any]:
        """The columns of file `k` that its folders' names and its counting index stand for."""
        columns = {
            str(name): levels.array.take(np.full(len(positions), k))
            for name, levels in self._partitions.items()
        }
        for name, index in self._ranges[k].items():
            counted = range(index["start"], index["stop"], index["step"])
            # Partitioning leaves each file with the range of the whole table.
            if len(counted) == self._files[k].metadata.num_rows:
                columns[name] = counted.start + counted.step * positions
        return columns

    def _keys(self, file: Any) -> dict[str, str | None]:
        """The values in the names of the folders above a file, such as site=01."""
        folders = Path(file.path).absolute().parent.parts[len(self.path.absolute().parts) :]
        pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
        return {unquote(k): None if v == _NO_PARTITION else unquote(v) for k, v in pairs}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        arrow = optional_module("pyarrow")
        try:
            yield
        except (arrow.ArrowException, OSError) as error:
            raise InputError(
                f"This is not a readable Parquet file, or folder of only such files ({error})."
            ) from None


def _file_order(file: Any) -> tuple[tuple[str, ...], str]:
    """By name, but with Dask's part.10 after its part.9."""
    path = Path(file.path)
    return path.parent.parts, re.sub(r"\b\d+\b", lambda number: number[0].zfill(20), path.name)


def _as_factor(values: pd.Series) -> pd.Series:
    """Folders' names stay as written, unless all are whole numbers that read back the same."""
    given = values.dropna()
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in given)
    return (given.astype(np.int64) if whole else given).astype("category").reindex(values.index)


def _factors(parts: list[pd.DataFrame]) -> dict[str, pd.CategoricalDtype]:
    """The columns that are categorical wherever they have values, with all their levels."""
    names = {name for part in parts for name in part.select_dtypes("category")}
    factors = {}
    for name in names:
        filled = [part[name].dtype for part in parts if part[name].notna().any()]
        if filled and all(isinstance(dtype, pd.CategoricalDtype) for dtype in filled):
            levels = dict.fromkeys(level for dtype in filled for level in dtype.categories)
            factors[name] = pd.CategoricalDtype(list(levels), filled[0].ordered)
    return factors
