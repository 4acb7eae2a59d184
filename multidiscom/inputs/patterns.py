"""Missing patterns."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multidiscom._typing import Ints, Mask
from multidiscom.inputs.schema import Dataset


def pack_rows(mask: Mask) -> NDArray[np.uint64]:
    """Each row of a mask as 64-bit words."""
    n, d = mask.shape
    packed = np.zeros((n, 8 * max(1, -(-d // 64))), dtype=np.uint8)
    packed[:, : -(-d // 8)] = np.packbits(np.ascontiguousarray(mask), axis=1)
    return packed.view(np.uint64)


def unique_rows(mask: Mask) -> tuple[Mask, Ints]:
    """The distinct rows of a mask in order of first appearance, and each row's place among them.

    Returns
    -------
    patterns : ndarray of shape (G, d)
    inverse : ndarray of shape (n,)
        ``patterns[inverse]`` equals `mask`.
    """
    words = pack_rows(mask)
    # Hashing is linear in the rows; np.unique would sort them.
    if words.shape[1] == 1:
        keys = words[:, 0]
    else:
        keys = words.view(f"V{8 * words.shape[1]}")[:, 0].astype(object)
    inverse, distinct = pd.factorize(keys)
    example = np.empty(len(distinct), dtype=np.intp)
    example[inverse] = np.arange(len(mask))
    return mask[example], inverse


def modality_presence(data: Dataset, rows: slice = slice(None)) -> Mask:
    """An (n, K) mask of the modalities of which each row has any cell."""
    modality = data.schema.modality
    n_modalities = len(data.schema.modality_names)
    missing = np.isnan(data.X[rows])
    present = np.ones((len(missing), n_modalities), dtype=bool)
    if missing.any():
        for k in range(n_modalities):
            columns = np.flatnonzero(modality == k)
            first, last = columns[0], columns[-1]
            adjacent = last - first + 1 == len(columns)
            block = missing[:, first : last + 1] if adjacent else missing.take(columns, axis=1)
            present[:, k] = ~block.all(axis=1)
    return present


def pattern_table(data: Dataset) -> pd.DataFrame:
    """A row per pattern, commonest first: whether each modality is present, and the count `n`."""
    patterns, inverse = unique_rows(modality_presence(data))
    counts = np.bincount(inverse)
    order = np.lexsort((*~patterns.T[::-1], -counts))
    columns = dict(zip(data.schema.modality_names, patterns[order].T, strict=True))
    return pd.DataFrame({**columns, "n": counts[order]})
