"""One pass over the rows, which leaves all that a fit needs."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from tqdm import tqdm

from multidiscom.exceptions import InputError
from multidiscom.inputs.files.parquet import ParquetFiles
from multidiscom.streaming.chunks import Chunk, Roles, in_chunk
from multidiscom.streaming.reader import Reader, Reading
from multidiscom.streaming.tally import Tally
from multidiscom.tuning.folds import are_labels

_SMALL = 2000  # rows of tallies, below which they are left to pile up


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask collection, without importing Dask."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def read_chunks(estimator: Any, source: Any, roles: Roles) -> Reading:
    """Read, for an estimator, tables whose columns play `roles`."""
    roles, n_rows = replace(roles, id_column=estimator.id_column), None
    if is_dask(source):
        from multidiscom.streaming.partitions import Partitions

        return Partitions(source, roles.split).read(estimator)
    if isinstance(source, str | PathLike):
        files = ParquetFiles(source)
        source, n_rows = files.chunks(roles.names_among(files.columns)), files.n_rows
    if not isinstance(source, Iterable) or hasattr(source, "shape") or isinstance(source, Mapping):
        raise InputError(
            "fit_chunks takes an iterable of chunks, a Parquet path or a Dask collection; got "
            f"{type(source).__name__}. For data that is all in memory, use fit."
        )
    split = ((k, in_chunk(k, roles.split, given)) for k, given in enumerate(source))
    chunks = (pair for pair in split if pair[1])
    number, chunk = next(chunks, (0, None))
    reader = Reader.of(estimator, lambda describe: in_chunk(number, describe, chunk))
    tallies: list[Tally] = []
    wanted, start = getattr(estimator, "progress", "auto"), 0
    shown: Any = {"delay": 2, "disable": None} if wanted == "auto" else {"disable": not wanted}
    with tqdm(
        desc="multidiscom: reading",
        total=n_rows,
        unit=" rows",
        unit_scale=True,
        leave=False,
        **shown,
    ) as bar:
        while chunk:
            tallies.append(in_chunk(number, reader.tally, chunk, number, start))
            start += tallies[-1].summary.n_rows
            bar.update(tallies[-1].summary.n_rows)
            # Adding up only once the total has doubled keeps the work linear in the rows.
            total, *new = (tally.kept_rows + len(tally.summary.counts) for tally in tallies)
            if sum(new) > max(total, _SMALL):
                tallies = [reader.join(tallies)]
            number, chunk = next(chunks, (0, None))
    return reader.finish(reader.join(tallies), estimator)


def read_dask(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None, validation: tuple = ()
) -> Reading:
    """Read the arguments of an estimator's `fit`, where X is a Dask collection."""
    from multidiscom.streaming.partitions import Partitions

    if any(part is not None for part in validation):
        raise InputError("A Dask collection is tuned by folds or a criterion, not on X_val.")
    cv = getattr(estimator, "cv", None)
    cv = cv if is_dask(cv) or are_labels(cv) else None
    beside = {"y": y, "sample_weight": sample_weight, "groups": groups, "cv": cv}
    return Partitions(X, _unless_empty, **beside).read(estimator)


def _unless_empty(*fields: Any) -> Chunk | None:
    chunk = Chunk(*fields)
    return chunk if len(chunk.X) or (chunk.Y is not None and len(chunk.Y)) else None
