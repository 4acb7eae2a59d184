"""Whether ids repeat across chunks, in bounded memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

from multidiscom._typing import Ints

_KEPT = 2**16


class Subjects(NamedTuple):
    """The ids with the lowest hashes, which are a random sample, with their rows and chunks."""

    hashes: NDArray[np.uint64]
    counts: Ints
    chunks: Ints

    @classmethod
    def of(cls, labels: np.ndarray | pd.Index | None) -> "Subjects":
        """Count a chunk's labels, of which 7 and 7.0 are one."""
        values = np.asarray(() if labels is None else labels)
        values = values[~pd.isna(values)]
        if values.dtype.kind == "f" and (values % 1 == 0).all():
            values = values.astype(np.int64)
        values = values.astype({"i": np.int64, "U": object}.get(values.dtype.kind, values.dtype))
        hashes, counts = np.unique(hash_array(values), return_counts=True)
        return cls.join([cls(hashes, counts, np.ones_like(counts))])

    @classmethod
    def join(cls, parts: Sequence["Subjects"]) -> "Subjects":
        """Add up the counts of several chunks."""
        hashes, *counts = map(np.concatenate, zip(*parts, strict=True))
        distinct, inverse = np.unique(hashes, return_inverse=True)
        sums = (np.bincount(inverse, each)[:_KEPT].astype(np.intp) for each in counts)
        return cls(distinct[:_KEPT].copy(), *sums)

    @property
    def repeat(self) -> bool:
        """Whether any of the sample has several rows."""
        return bool((self.counts > 1).any())

    @property
    def number(self) -> int | None:
        """The number of different ids, unless there were too many to keep."""
        return len(self.hashes) if len(self.hashes) < _KEPT else None
