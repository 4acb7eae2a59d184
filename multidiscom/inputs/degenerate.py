"""Columns that carry no information of their own, or whose gaps mislead."""

import numpy as np

from multidiscom._typing import Ints, Mask
from multidiscom.inputs.patterns import any_by_modality, unique_rows
from multidiscom.inputs.summaries import ColumnSummary

_BLOCK_CELLS = 2**22
_FEWEST_ABSENT = 5  # rows


def degenerate_columns(summary: ColumnSummary) -> tuple[Ints, Ints, list[list[int]]]:
    """The all-missing columns, the constant ones, and the sets of identical ones among the rest."""
    empty = summary.n_observed == 0
    low, high = summary.lowest, summary.highest
    with np.errstate(over="ignore"):
        varies = high - low > 4 * np.finfo(np.float64).eps * np.abs(high)
    _, kind, sizes = np.unique(summary.fingerprint, return_inverse=True, return_counts=True)
    copies: dict[tuple[int, bytes], list[int]] = {}
    for j in np.flatnonzero(varies & (sizes[kind] > 1)).tolist():
        copies.setdefault((kind[j], summary.observed[:, j].tobytes()), []).append(j)
    sets = [columns for columns in copies.values() if len(columns) > 1]
    return np.flatnonzero(empty), np.flatnonzero(~varies & ~empty), sets


def never_together(observed: Mask) -> list[tuple[int, int]]:
    """Pairs of columns that are each observed, but never in the same row.

    Of columns that are observed in the same rows, the first stands for all.
    """
    seen = np.asarray(observed.any(axis=0))
    # Columns of the fullest row are together there, so every pair has one from outside it.
    outside = seen & ~observed[observed.sum(axis=1).argmax()]
    if not outside.any():
        return []
    sets, inverse = unique_rows(observed.T[seen])
    first = np.flatnonzero(seen)[np.unique(inverse, return_index=True)[1]]
    indicator, suspects = sets.astype(np.float32), np.flatnonzero(outside[first])
    pairs: set[tuple[int, int]] = set()
    for block in np.array_split(suspects, 1 + suspects.size * len(sets) // _BLOCK_CELLS):
        apart = indicator[block] @ indicator.T == 0
        # Stray gaps can part millions of pairs, so each column's first few have to do.
        for a, partners in zip(first[block].tolist(), apart, strict=True):
            pairs.update((min(a, b), max(a, b)) for b in first[partners][:50].tolist())
    return sorted(pairs)


def unpaired_modalities(summary: ColumnSummary, modality: Ints) -> list[tuple[int, int]]:
    """The pairs of modalities that are each observed, but never in the same row."""
    present = any_by_modality(summary.observed, modality)[summary.weighted].astype(np.float32)
    together = present.T @ present > 0
    seen = together.diagonal()
    return [(a, b) for a, b in np.argwhere(~together & seen & seen[:, None]).tolist() if a < b]


def zero_when_absent(summary: ColumnSummary, modality: Ints) -> list[int]:
    """Columns that are 0 wherever the rest of their modality is absent, beyond chance.

    Exports of forms write an unticked box as 0 even if the form was never filled in.
    """
    hollow = any_by_modality(summary.observed, modality)
    hollow &= ~any_by_modality(summary.nonzero, modality)
    found = []
    for k in np.flatnonzero(summary.counts @ hollow >= _FEWEST_ABSENT):
        columns = np.flatnonzero((modality == k) & (summary.n_observed[: modality.size] > 0))
        observed = summary.observed[:, columns]
        counts = summary.counts * (hollow[:, k] & ~observed.all(axis=1))
        filled = 2 * (counts @ observed) > counts.sum()
        if filled.all():
            continue
        absent, boxes = ~observed[:, ~filled].any(axis=1), columns[filled]
        zeros = (summary.counts * absent) @ observed[:, filled]
        ticked = summary.n_nonzero[boxes] / np.maximum(summary.n_observed[boxes] - zeros, 1)
        always = ~summary.nonzero[:, boxes][absent].any(axis=0) & (zeros >= _FEWEST_ABSENT)
        chance = np.clip(1 - ticked, 0, 1) ** zeros
        found += boxes[always & (chance * boxes.size < 0.01)].tolist()
    return sorted(found)
