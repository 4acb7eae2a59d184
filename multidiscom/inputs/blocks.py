"""Inferring modalities from the columns that go missing together."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multidiscom._typing import Ints, Mask
from multidiscom.inputs.patterns import pack_rows, unique_rows

_MAX_ROWS = 4096
_MAX_BLOCKS = 50
# Shares of the rows. Two columns that differ in more than the first are not noisy copies of one
# pattern; a lone column that differs from a block in more than the second is a block itself.
_MAX_NOISE = 0.15
_MAX_STRAY = 0.1

Bits = NDArray[np.uint64]


def infer_modalities(observed: Mask, source: Ints, counts: Ints) -> tuple[list[str], Ints]:
    """The names of the blocks, and each input column's code.

    They come from an even sample of the rows, given as patterns of `observed` cells with `counts`.
    `source` is each design column's input column.
    """
    order, n = np.lexsort(pack_rows(observed).T), counts.sum()
    rows = np.linspace(0, n - 1, min(n, _MAX_ROWS)).round()
    chosen = order[np.searchsorted(np.cumsum(counts[order]), rows, side="right")]
    missing = ~observed[:, np.unique(source, return_index=True)[1]][chosen].T
    codes = np.zeros(len(missing), dtype=np.intp)
    # A column that is never observed says nothing of its block, and joins the first.
    if (seen := ~missing.all(axis=1)).any():
        patterns, inverse = unique_rows(missing[seen])
        codes[seen] = pd.factorize(_cluster(patterns, np.bincount(inverse))[inverse])[0]
    n_blocks = codes.max() + 1
    return ["all"] if n_blocks == 1 else [f"modality_{k + 1}" for k in range(n_blocks)], codes


def _cluster(patterns: Mask, counts: Ints) -> Ints:
    """Group column patterns around centres: the rows that most of a block's columns lack."""
    n = patterns.shape[1]
    bits = pack_rows(patterns)
    noise = _typical_noise(bits, counts, n)
    radius = noise + 3 * np.sqrt(noise) + 0.01 * n
    blocks: list[tuple[int, Bits]] = []
    waiting = np.lexsort((np.bitwise_count(bits).sum(axis=1), -counts))
    while waiting.size and len(blocks) < _MAX_BLOCKS:
        near = waiting[_distance(bits[waiting], bits[waiting[0]]) <= radius]
        voters = near[:64]
        majority = 2 * (counts[voters] @ patterns[voters]) > counts[voters].sum()
        centre = pack_rows(majority[None])[0]
        member = _distance(bits[waiting], centre) <= radius
        member[0] = True
        blocks.append((counts[waiting[member]].sum(), centre))
        waiting = waiting[~member]

    centres: list[Bits] = []
    for size, centre in sorted(blocks, key=lambda block: -block[0]):
        reach = radius if size > 1 else max(radius, _MAX_STRAY * n)
        if not centres or _distance(np.array(centres), centre).min() > reach:
            centres.append(centre)
    return np.argmin([_distance(bits, centre) for centre in centres], axis=0)


def _typical_noise(bits: Bits, counts: Ints, n: int) -> float:
    """The median distance from a column to its nearest neighbour, which stray cells cause."""
    columns = np.repeat(np.arange(len(bits)), counts)
    sample = columns[np.linspace(0, len(columns) - 1, min(len(columns), 15)).astype(np.intp)]
    nearest = [
        0 if counts[j] > 1 or len(bits) == 1 else np.partition(_distance(bits, bits[j]), 1)[1]
        for j in sample
    ]
    plausible = sorted(distance for distance in nearest if distance <= _MAX_NOISE * n)
    return float(plausible[len(plausible) // 2]) if plausible else 0.0


def _distance(bits: Bits, centre: Bits) -> Ints:
    return np.bitwise_count(bits ^ centre).sum(axis=1, dtype=np.intp)
