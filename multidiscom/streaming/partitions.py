"""Dask collections: each partition is tallied where it lives, and only tallies travel."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import dask
import numpy as np

from multidiscom.exceptions import InputError
from multidiscom.inputs.tables import as_native
from multidiscom.streaming.chunks import Chunk, in_chunk
from multidiscom.streaming.reader import Reader, Reading
from multidiscom.streaming.tally import Tally

_FAN_IN = 4


class Partitions:
    """A Dask data frame or array, by whole rows, and what makes a `Chunk` of each partition."""

    def __init__(self, table: Any, make: Callable[..., Chunk | None], **beside: Any) -> None:
        if getattr(table, "ndim", None) != 2:
            raise InputError("A Dask collection must be a data frame or a two-dimensional array.")
        self.table, self.parts = table, _parts(table)
        columns = [self._cut_alike(values, role) for role, values in beside.items()]
        self.chunks = [
            dask.delayed(in_chunk)(number, make, *pieces)
            for number, pieces in enumerate(zip(self.parts, *columns, strict=True))
        ]

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        """The number of rows in each partition. A data frame takes a pass to find them."""
        if _known_chunks(self.table):
            return self.table.chunks[0]
        return dask.compute(*map(dask.delayed(len), self.parts))

    def read(self, estimator: Any) -> Reading:
        """Reduce in a fixed order. Tasks are pure, so those of a lost worker are just rerun."""
        apply, chunks = dask.delayed(in_chunk), list(enumerate(self.chunks))

        def on_first(describe: Callable[[Chunk], Any]) -> Any:
            return next(filter(None, (apply(k, describe, c).compute() for k, c in chunks)), None)

        reader = Reader.of(estimator, on_first)
        # An array's rows have no ids, so messages name them by position.
        numbered = reader.by_position or _known_chunks(self.table)
        starts = np.cumsum((0, *self.lengths)).tolist() if numbered else [0] * len(chunks)
        tallies = [apply(k, reader.tally, chunk, k, starts[k]) for k, chunk in chunks]
        while len(tallies) > 1:
            tallies = [
                dask.delayed(_join)(reader.join, *tallies[i : i + _FAN_IN])
                for i in range(0, len(tallies), _FAN_IN)
            ]
        return reader.finish(reader.join([tallies[0].compute()]), estimator)

    def _cut_alike(self, values: Any, role: str) -> list[Any]:
        """Cut what has a row for each of the table's into the same partitions."""
        if values is None or np.isscalar(values):
            return [values] * len(self.parts)
        lazy = dask.is_dask_collection(values)
        if lazy and not _known_chunks(values):
            parts = _parts(values)
            if len(parts) != len(self.parts):
                raise InputError(
                    f"X has {len(self.parts)} partitions and {role} has {len(parts)}. Take both "
                    "from one collection, or repartition them alike."
                )
            return parts
        values = values if lazy else as_native(values, role)
        if len(values) != sum(self.lengths):
            raise InputError(f"X has {sum(self.lengths)} rows, but {role} has {len(values)}.")
        if lazy:
            return _parts(values.rechunk({0: self.lengths}))
        rows = getattr(values, "iloc", values)
        return [rows[a:b] for a, b in pairwise(np.cumsum((0, *self.lengths)))]


def _known_chunks(collection: Any) -> bool:
    return hasattr(collection, "rechunk") and not np.isnan(collection.shape[0])


def _parts(collection: Any) -> list[Any]:
    if not hasattr(collection, "rechunk"):
        return collection.to_delayed()
    whole_rows = collection.rechunk({1: -1}) if collection.ndim > 1 else collection
    return list(whole_rows.to_delayed().ravel())


def _join(join: Callable[[list[Tally]], Tally], *tallies: Tally | None) -> Tally | None:
    found = [tally for tally in tallies if tally is not None]
    return join(found) if found else None
