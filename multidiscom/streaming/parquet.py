"""A Parquet file or folder, a few rows at a time."""

from collections.abc import Iterator, Sequence

import pandas as pd

from multidiscom.inputs.files.opening import optional_module
from multidiscom.inputs.files.parquet import ParquetFiles

_CELLS_PER_CHUNK = 3_000_000


class Parquet(ParquetFiles):
    """Parquet files that are never held whole."""

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield frames, indexed by a named stored index or else by row number from 0."""
        names = list(self.columns if columns is None else columns)
        ids = [name for name in self.id_names if name not in names]
        # Reading ahead, as pyarrow does by default, would hold whole files in memory.
        frames = self.frames(
            [*ids, *names],
            batch_size=max(_CELLS_PER_CHUNK // max(len(names), 1), 1000),
            batch_readahead=0,
            use_threads=False,
            fragment_scan_options=optional_module("pyarrow.dataset").ParquetFragmentScanOptions(
                pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 16
            ),
        )
        for frame in frames:
            yield (
                frame.set_index(ids) if ids and frame[ids].notna().all(axis=None) else frame[names]
            )
