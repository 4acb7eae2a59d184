"""Missing patterns."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multidiscom._typing import Ints, Mask
from multidiscom.inputs.schema import Dataset, Schema


def pack_rows(mask: Mask) -> NDArray[np.uint64]:
    """Each row of a mask as 64-bit words."""
    n, d = mask.shape
    packed = np.zeros((n, 8 * max(1, -(-d // 64))), dtype=np.uint8)
    packed[:, : -(-d // 8)] = np.packbits(np.ascontiguousarray(mask), axis=1)
    return packed.view(np.uint64)


def unique_rows(mask: Mask) -> tuple[Mask, Ints]:
    """The distinct rows of a mask in order of first appearance, and each row's place in them."""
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


def any_by_modality(cells: Mask, modality: Ints) -> Mask:
    """Whether each row has a true cell in each modality. Columns past the predictors are unread."""
    counts, cells = np.bincount(modality), cells.take(np.argsort(modality), axis=1)
    found, starts = np.zeros((len(cells), counts.size), bool), counts.cumsum() - counts
    found[:, counts > 0] = np.logical_or.reduceat(cells, starts[counts > 0], axis=1)
    return found


def absent_blocks(missing: Mask) -> tuple[Mask, Ints]:
    """The distinct sets of blocks that rows wholly lack, by column, and each row's among them.

    A block is a run of two or more columns that are mostly missing together.
    """
    by_column = pack_rows(missing.T)
    left, right = by_column[:-1], by_column[1:]
    both, either = (np.bitwise_count(bits).sum(axis=1) for bits in (left & right, left | right))
    starts = np.concatenate(([True], 2 * both <= either))
    block = np.cumsum(starts) - 1
    lacks = np.bitwise_and.reduceat(by_column, np.flatnonzero(starts))
    lacks[np.bincount(block) < 2] = 0
    kinds, kind = unique_rows(np.unpackbits(lacks.view(np.uint8), 1, len(missing)).T.view(bool))
    return kinds[:, block], kind


def modality_presence(data: Dataset) -> Mask:
    """An (n, K) mask of the modalities of which each row has any cell."""
    return any_by_modality(~np.isnan(data.X), data.schema.modality)


def modality_parts(schema: Schema) -> list[list[str]]:
    """What each modality needs: itself or, for a formula's products ``a:b``, those it spans."""
    names = schema.modality_names
    return [own if set(own := name.split(":")) <= set(names) else [name] for name in names]


def absent_columns(schema: Schema, modalities: Collection[str]) -> Mask:
    """The columns that a subject lacks without some modalities."""
    pairs = zip(schema.modality_names, modality_parts(schema), strict=True)
    lost = [any(each in modalities for each in (name, *parts)) for name, parts in pairs]
    return np.array(lost)[schema.modality]


def pattern_table(observed: Mask, schema: Schema, n_rows: Ints | None = None) -> pd.DataFrame:
    """A row per pattern, commonest first: whether each modality is present, and the count `n`.

    Each row of `observed` cells stands for one row of the data, or for `n_rows`.
    """
    patterns, inverse = unique_rows(any_by_modality(observed, schema.modality))
    counts = np.bincount(inverse, n_rows).astype(np.intp)
    order = np.lexsort((*~patterns.T[::-1], -counts))
    columns = dict(zip(schema.modality_names, patterns[order].T, strict=True))
    return pd.DataFrame({**columns, "n": counts[order]})
