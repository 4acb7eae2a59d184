"""An order of the rows that follows from their values alone.

It is the same however the rows and columns are arranged, whatever the levels are called, and in
any units. So whatever has to break a tie or deal the rows can go by it.
"""

from collections.abc import Sequence

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.inputs.schema import Dataset

_ROUNDING = 1e-9  # scores this close are taken for one


def sorted_rows(data: Dataset) -> Ints:
    """Return the order of a data set's rows. Labels count as an indicator for every level."""
    schema = data.schema
    blocks = [data.X, *([] if data.weight is None else [data.weight[:, None]])]
    for j in np.flatnonzero(np.bincount(schema.source) > 1):
        blocks.append(data.X[:, np.flatnonzero(schema.source == j)].sum(axis=1, keepdims=True))
    keys = np.hstack([family.sort_keys(y) for family, y in data.responses])
    return canonical_order([*blocks, keys])


def canonical_order(blocks: Sequence[Floats]) -> Ints:
    """Rank the rows of arrays that stand side by side, and then the ties, until none will part.

    The first round reads the first array alone, and nothing of its indicators. So where that has
    measurements, the order owes nothing to the responses, or to how a factor is coded.
    """
    n = len(blocks[0])
    rank, along, count = np.zeros(n, np.intp), np.zeros(n), 0
    while True:
        score = np.zeros(n)
        for block in blocks if count else blocks[:1]:
            values = np.ascontiguousarray(block).view()
            values.flags.writeable = False  # one kind of array means one compilation
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            half = np.where(high > low, high / 2 - low / 2, np.inf)
            _add_scores(values, low / 2 + high / 2, 1 / half, along, score)
        order = np.lexsort((score, rank))
        parted = (np.diff(rank[order]) > 0) | (np.diff(score[order]) > _ROUNDING)
        rank[order] = np.r_[0, np.cumsum(parted)]
        if parted.sum() + 1 in (count, n):
            return np.argsort(rank, kind="stable")
        count = parted.sum() + 1
        along = (rank + 1) / (count * n)


@kernel
def _add_scores(values: Floats, middle: Floats, per: Floats, along: Floats, score: Floats) -> None:
    """Add Σ_j z_ij² + z_ij (z_j · along) to each row's score, for z in [-1, 1]. A gap has its own.

    A sum over the columns ignores their order, and each term is the same if its column is reversed.
    """
    n, d = values.shape
    slope, gap = np.zeros(d), np.ones(d)
    for i in range(n):
        for j in range(d):
            z = (values[i, j] - middle[j]) * per[j]
            slope[j] += 0.0 if np.isnan(z) else z * along[i]
            gap[j] += along[i] if np.isnan(z) else 0.0
    for i in range(n):
        total = 0.0
        for j in range(d):
            z = (values[i, j] - middle[j]) * per[j]
            total += np.pi * gap[j] if np.isnan(z) else z * (z + slope[j])
        score[i] += total
