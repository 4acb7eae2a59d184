"""All that the checks need to know of the columns. Summaries of chunks add up to the whole's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows

N_EXTREMES = 6


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """The last axis of each array but `weighted` and `counts` runs over the columns.

    It holds subjects' values, so a model never keeps it.
    """

    observed: Mask  # (patterns, d)
    nonzero: Mask  # (patterns, d): whether any row of the pattern has a value other than 0
    weighted: Mask  # (patterns,): whether these rows have a positive weight
    counts: Ints  # (patterns,)
    extremes: Floats  # (2, N_EXTREMES, d): the lowest distinct values of x and of -x; then inf
    ties: Ints  # likewise, the number of rows that have each
    extreme_rows: np.ndarray  # (2, d): the id of a row with the lowest and the highest value
    n_nonzero: Ints
    mean: Floats
    squares: Floats  # about the mean
    fingerprint: NDArray[np.uint64]  # equal for columns that are equal, with NaN as 0

    @classmethod
    def of(
        cls,
        blocks: Sequence[Floats],
        weight: Floats | None = None,
        index: pd.Index | None = None,
        seed: int = 0,
    ) -> "ColumnSummary":
        """Summarise arrays that stand side by side. Each chunk needs a `seed` of its own."""
        n = len(blocks[0])
        unweighted = np.zeros(n, dtype=bool) if weight is None else weight == 0
        absent, pattern = unique_rows(np.column_stack([*map(np.isnan, blocks), unweighted]))
        observed, counts = ~absent[:, :-1], np.bincount(pattern)
        salt = np.random.default_rng(seed).integers(2**64, size=n, dtype=np.uint64) | np.uint64(1)
        parts = [_scanned(block, pattern, len(counts), salt) for block in blocks]
        nonzero, extremes, ties, rows, n_nonzero, sums, fingerprint = (
            np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)
        )
        origin, first, second = sums
        with np.errstate(all="ignore"):
            shift = first / np.maximum(_column_counts(counts, observed), 1)
            mean, squares = origin + shift, second - first * shift
        ids = rows if index is None else index[rows.ravel()].to_numpy(object).reshape(rows.shape)
        patterns = observed, nonzero, ~absent[:, -1], counts
        return cls(*patterns, extremes, ties, ids, n_nonzero, mean, squares, fingerprint)

    @classmethod
    def join(cls, parts: Sequence["ColumnSummary"]) -> "ColumnSummary":
        """Add up the summaries of different rows."""

        def stacked(name: str) -> np.ndarray:
            return np.array([getattr(part, name) for part in parts])

        keys = np.vstack([np.column_stack((part.observed, part.weighted)) for part in parts])
        distinct, pattern = unique_rows(keys)
        counts = np.bincount(pattern, np.concatenate([part.counts for part in parts]))
        nonzero = np.zeros(distinct[:, :-1].shape, dtype=bool)
        ends = np.cumsum([len(part.counts) for part in parts])
        for part, places in zip(parts, np.split(pattern, ends[:-1]), strict=True):
            nonzero[places] |= part.nonzero

        extremes, ties = parts[0].extremes.copy(), parts[0].ties.copy()
        for part, (end, k) in product(parts[1:], np.ndindex(2, N_EXTREMES)):
            _insert(
                extremes[end], ties[end], part.extremes[end, k].copy(), part.ties[end, k].copy()
            )
        holder = stacked("extremes")[:, :, 0].argmin(axis=0)
        rows = np.take_along_axis(stacked("extreme_rows"), holder[None], axis=0)[0]

        n, means = stacked("n_observed"), stacked("mean")
        with np.errstate(all="ignore"):
            mean = (n * means).sum(axis=0) / np.maximum(n.sum(axis=0), 1)
            squares = (stacked("squares") + n * (means - mean) ** 2).sum(axis=0)
        patterns = distinct[:, :-1], nonzero, distinct[:, -1], counts.astype(np.intp)
        n_nonzero, fingerprint = (
            stacked(name).sum(axis=0) for name in ("n_nonzero", "fingerprint")
        )
        return cls(*patterns, extremes, ties, rows, n_nonzero, mean, squares, fingerprint)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.counts.sum())

    @cached_property
    def n_observed(self) -> Ints:
        """The number of values in each column."""
        return _column_counts(self.counts, self.observed)

    @property
    def lowest(self) -> Floats:
        """Each column's minimum; inf if it has no value."""
        return self.extremes[0, 0]

    @property
    def highest(self) -> Floats:
        """Each column's maximum; -inf if it has no value."""
        return -self.extremes[1, 0]

    def has_distinct(self, count: int) -> Mask:
        """Whether each column has at least `count` different values, up to N_EXTREMES."""
        return self.ties[0, count - 1] > 0


def _column_counts(counts: Ints, observed: Mask) -> Ints:
    return np.einsum("g,gj->j", counts, observed)


def _scanned(
    values: Floats, pattern: Ints, n_patterns: int, salt: NDArray[np.uint64]
) -> tuple[np.ndarray, ...]:
    d = values.shape[1]
    results = (
        np.zeros((n_patterns, d), dtype=bool),
        np.full((2, N_EXTREMES, d), np.inf),
        np.zeros((2, N_EXTREMES, d), dtype=np.intp),
        np.zeros((2, d), dtype=np.intp),
        np.zeros(d, dtype=np.intp),
        np.zeros((3, d)),
        np.zeros(d, dtype=np.uint64),
    )
    # The caller's array may be read-only, and one kind of array means one compilation.
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    _scan(values, values.view(np.uint64), pattern, salt, *results)
    return results


@kernel
def _scan(
    values: Floats,
    bits: NDArray[np.uint64],
    pattern: Ints,
    salt: NDArray[np.uint64],
    nonzero: Mask,
    extremes: Floats,
    ties: Ints,
    rows: Ints,
    n_nonzero: Ints,
    sums: Floats,
    fingerprint: NDArray[np.uint64],
) -> None:
    """One pass over the cells. `sums` gets each column's first value, and two powers about it."""
    n, d = values.shape
    signed, ones = np.empty(d), np.empty(d, np.intp)
    for j in range(d):
        sums[0, j] = np.nan
    # The loops over a row have no branches and touch few arrays, so that they vectorise.
    for i in range(n):
        place, factor, low, high = pattern[i], salt[i], 0, 0
        for j in range(d):
            x = values[i, j]
            origin = x if np.isnan(sums[0, j]) else sums[0, j]
            shifted = 0.0 if np.isnan(x) else x - origin
            sums[0, j] = origin
            sums[1, j] += shifted
            sums[2, j] += shifted * shifted
        for j in range(d):
            x = values[i, j]
            counts = abs(x) > 0
            nonzero[place, j] |= counts
            n_nonzero[j] += counts
            # A small integer has only high bits set, which multiplying would push out.
            mixed = bits[i, j] ^ (bits[i, j] >> np.uint64(44))
            fingerprint[j] += mixed * factor * np.uint64(counts)
            low += x <= extremes[0, N_EXTREMES - 1, j]
            high += -x <= extremes[1, N_EXTREMES - 1, j]
        for end in range(2):
            if high if end else low:
                for j in range(d):
                    signed[j], ones[j] = (1 - 2 * end) * values[i, j], 1
                    rows[end, j] = i if signed[j] < extremes[end, 0, j] else rows[end, j]
                _insert(extremes[end], ties[end], signed, ones)
    for j in range(d):
        sums[0, j] = 0.0 if np.isnan(sums[0, j]) else sums[0, j]


@kernel
def _insert(extremes: Floats, ties: Ints, values: Floats, counts: Ints) -> None:
    """Count a value, or NaN, in each column's lowest. What it displaces is carried in its place."""
    for k in range(N_EXTREMES):
        for j in range(values.size):
            kept, tied, value, count = extremes[k, j], ties[k, j], values[j], counts[j]
            lower, same = value < kept, value == kept
            extremes[k, j] = value if lower else kept
            ties[k, j] = count if lower else tied + count * same
            values[j] = kept if lower else np.nan if same else value
            counts[j] = tied if lower else count
