"""Data as weighted rows grouped by missing pattern: the form every moment is computed from.

Only the cross-products of the rows of each pattern are ever used. So the rows of a large pattern
can be swapped for a square root of their cross-products, and samples add up by stacking. That is
how folds, chunks and partitions of any height take no more room than a few covariance matrices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.sparse import csr_array

from multidiscom._guards import ROUNDING, TINY
from multidiscom._jit import kernel
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows

_EPS = np.finfo(float).eps
_THIN_ROWS, _THIN_SHARE = 15, 0.04
_POWERS = 5  # from the zeroth to the fourth
_TILE = 256  # columns
MOST_NARROW = 1000  # predictors; with more, they are read a column at a time


@dataclass(frozen=True)
class Rows:
    """Rows of [X, Y] times the root of their weights, with zeros where a cell is missing."""

    values: Floats  # (m, p + q)
    ones: Floats  # (m,): the constant column, which carries the means
    pattern: Ints  # (m,)
    observed: Mask  # (patterns, p + q)

    @lazy
    def weight(self) -> Floats:
        """The total weight of each pattern."""
        return np.bincount(self.pattern, self.ones**2, len(self.observed)).astype(float)

    @lazy
    def column_weight(self) -> Floats:
        """The total weight of the rows that have each column."""
        return np.einsum("g,gj->j", self.weight, self.observed)

    def shifted(self, by: Floats, columns: slice = slice(None), by_column: bool = False) -> Floats:
        """Return some columns, with `by` taken from every observed cell."""
        first, end, _ = columns.indices(by.size)
        out = np.empty((self.ones.size, end - first), order="F" if by_column else "C")
        _shift(self.values, self.ones, self.pattern, self.observed, by, first, out)
        return out


@kernel
def _shift(
    values: Floats, ones: Floats, pattern: Ints, observed: Mask, by: Floats, first: int, out: Floats
) -> None:
    for tile in range(0, out.shape[1], _TILE):  # so that either order of the arrays stays in cache
        for i in range(ones.size):
            g, one = pattern[i], ones[i]
            for j in range(np.uint64(tile), np.uint64(min(tile + _TILE, out.shape[1]))):
                k = j + np.uint64(first)
                out[i, j] = values[i, k] - (one * by[k] if observed[g, k] else 0.0)


class Subjects(NamedTuple):
    """Rows in the data's units, which intervals do not let be summed."""

    X: Floats
    Y: Floats  # records, as a `Layout` takes them
    weight: Floats


@dataclass(frozen=True)
class Sample(Rows):
    """Rows in the data's units, less an `origin` near the data so that 1e9 + x keeps its digits."""

    origin: Floats
    squared_weight: float
    # (3, 5, p + q): sums of weight and weight² times each power of the cells, and the latter for
    # the groups' means, which is zero without groups
    powers: Floats
    compressed: bool = False
    subjects: tuple[Subjects, ...] = ()  # the labelled rows, if some response is not continuous

    @classmethod
    def of(
        cls, X: Floats, Y: Floats, weight: Floats | None = None, groups: np.ndarray | None = None
    ) -> "Sample":
        """Gather arrays that have NaN for missing cells."""
        values = np.hstack((X, Y))
        if weight is None:
            weight = np.ones(len(values))
        elif not weight.all():
            groups = None if groups is None else groups[weight > 0]
            values, weight = values[weight > 0], weight[weight > 0]
        missing = np.isnan(values)
        origin = _first_observed(values, missing)
        values -= origin
        if missing.any():
            values[missing] = 0.0
            absent, pattern = unique_rows(missing)
        else:
            absent, pattern = missing[:1].copy(), np.zeros(len(values), np.intp)
        powers = _power_sums(values, missing, weight)
        if groups is not None:
            powers[2] = _group_power_sums(values, missing, weight, groups)
        ones = np.sqrt(weight)
        values *= ones[:, None]
        return cls(values, ones, pattern, ~absent, origin, float(weight @ weight), powers)

    @classmethod
    def join(cls, parts: Sequence["Sample"]) -> "Sample":
        """Add up samples."""
        if len(parts) == 1:
            return parts[0]
        observed, place = unique_rows(np.vstack([part.observed for part in parts]))
        offsets = np.cumsum([0] + [len(part.observed) for part in parts])
        # Each column keeps the origin of the first part that has it.
        first = np.argmax([part.observed.any(axis=0) for part in parts], axis=0)
        origin = np.array([part.origin for part in parts])[first, np.arange(first.size)]
        return cls(
            np.vstack([part.shifted(origin - part.origin) for part in parts]),
            np.concatenate([part.ones for part in parts]),
            np.concatenate([place[part.pattern + offsets[i]] for i, part in enumerate(parts)]),
            observed,
            origin,
            sum(part.squared_weight for part in parts),
            np.sum([_recentred(part.powers, origin - part.origin) for part in parts], axis=0),
            any(part.compressed for part in parts),
            tuple(each for part in parts for each in part.subjects),
        )

    def take(self, columns: Ints | slice) -> "Sample":
        """Keep some columns."""
        fields = ("values", "observed", "origin", "powers")
        kept: dict[str, Any] = {
            name: np.ascontiguousarray(getattr(self, name)[..., columns]) for name in fields
        }
        return replace(self, **kept)

    def size(self, frequencies: bool) -> float:
        """Return the number of subjects, which is Kish's effective size under sampling weights."""
        total = float(self.weight.sum())
        return total if frequencies else total**2 / self.squared_weight

    def compress(self) -> "Sample":
        """Swap the rows of each tall pattern for a square root of their cross-products."""
        counts = np.bincount(self.pattern, minlength=len(self.observed))
        tall = counts > 1.5 * (self.observed.sum(axis=1) + 1)
        if not tall.any():
            return self
        kept = ~tall[self.pattern]
        pieces = [(self.values[kept], self.ones[kept], self.pattern[kept])]
        order, ends = np.argsort(self.pattern, kind="stable"), np.cumsum(counts)
        for g in np.flatnonzero(tall):
            rows = order[ends[g] - counts[g] : ends[g]] if len(counts) > 1 else slice(None)
            values, ones = _square_root(self.values[rows], self.ones[rows])
            pieces.append((values, ones, np.full(len(ones), g)))
        values, ones, pattern = (np.concatenate(piece) for piece in zip(*pieces, strict=True))
        return replace(self, values=values, ones=ones, pattern=pattern, compressed=True)


@kernel
def _power_sums(values: Floats, missing: Mask, weight: Floats) -> Floats:
    sums, term = np.zeros((3, _POWERS, values.shape[1])), np.empty(values.shape[1])
    for i in range(weight.size):
        for j in range(term.size):
            term[j] = 0.0 if missing[i, j] else weight[i]
        for power in range(_POWERS):
            for j in range(term.size):
                sums[0, power, j] += term[j]
                sums[1, power, j] += term[j] * weight[i]
                term[j] *= values[i, j]
    return sums


def _group_power_sums(values: Floats, missing: Mask, weight: Floats, groups: np.ndarray) -> Floats:
    members = csr_array(
        (weight, (pd.factorize(groups, use_na_sentinel=False)[0], np.arange(weight.size)))
    )
    totals = members @ ~missing
    means = members @ values / np.maximum(totals, TINY)
    return np.array([(totals**2 * means**power).sum(axis=0) for power in range(_POWERS)])


def _recentred(powers: Floats, by: Floats) -> Floats:
    """Return the sums of the powers of x - `by`, from those of x, by Horner's scheme."""
    powers = powers.copy()
    for lowest in range(_POWERS - 1):
        powers[:, lowest + 1 :] -= by * powers[:, lowest:-1]
    return powers


def are_thin(counts: Floats, n: float) -> Mask:
    """Whether columns are seen in so few of n rows that their moments are mostly noise."""
    return counts < min(_THIN_ROWS, _THIN_SHARE * n)


def _first_observed(values: Floats, missing: Mask) -> Floats:
    """Return a typical value of each column, which a constant column equals exactly."""
    if not len(values):
        return np.zeros(values.shape[1])
    origin = values[0].copy()
    late = np.flatnonzero(missing[0])
    origin[late] = values[missing[:, late].argmin(axis=0), late]
    return np.nan_to_num(origin)


def _square_root(values: Floats, ones: Floats) -> tuple[Floats, Floats]:
    """Return few rows with the same cross-products: one for the means, the rest about them."""
    norm = np.linalg.norm(ones)
    mean_row = ones @ values / norm
    centred = np.outer(ones / norm, mean_row)
    np.subtract(values, centred, out=centred)
    root = fewer_rows(centred)
    return np.concatenate((mean_row[None], root)), np.concatenate(([norm], np.zeros(len(root))))


def fewer_rows(values: Floats) -> Floats:
    """Return no more rows than there are columns, with the same cross-products."""
    products = values.T @ values
    spread = np.sqrt(products.diagonal())
    divisor = np.where(spread > 0, spread, 1.0)
    # Pivoting copes with the duplicated, constant and absent columns that make it singular.
    factor, pivots, rank, _ = lapack.dpstrf(products / divisor / divisor[:, None])
    return np.triu(factor[:rank]).take(pivots.argsort(), axis=1) * spread


@dataclass(frozen=True)
class Standardized(Rows):
    """Rows with each column centred and scaled by its own observed values.

    The weights sum to the number of subjects. Columns that do not vary are zero, and so are
    `thin` ones, whose few rows would swamp the moments of the rest with noise.
    """

    n_predictors: int
    mean: Floats
    scale: Floats
    varies: Mask
    thin: Mask
    concentration: Floats  # the sum of the subjects' squared shares of a column's variance
    compressed: bool

    @classmethod
    def of(cls, sample: Sample, n_predictors: int, frequencies: bool = False) -> "Standardized":
        """Learn the means and scales of a sample, and apply them."""
        weight = np.where(sample.column_weight > 0, sample.column_weight, 1.0)
        offset = sample.ones @ sample.values / weight
        wide = n_predictors > max(MOST_NARROW, len(sample.ones))
        values = sample.shifted(offset, by_column=wide and bool(sample.observed.all()))
        scale = np.sqrt(np.einsum("ij,ij->j", values, values) / weight)
        mean = sample.origin + offset
        varies = scale > 8 * _EPS * np.abs(mean) + ROUNDING * np.abs(offset)
        scale[~varies] = 1.0
        size = sample.size(frequencies)
        root = np.sqrt(size / sample.weight.sum())
        p, counts = n_predictors, root**2 * sample.column_weight
        labelled = sample.observed[:, p:].any(axis=1)
        n_labelled = root**2 * sample.weight @ labelled
        thin = np.r_[varies[:p] & are_thin(counts[:p], size), are_thin(counts[p:], n_labelled)]
        powers = _recentred(sample.powers, offset)
        if powers[2, 0].any():  # a subject's visits count once
            subjects = sample.column_weight**2 / np.maximum(powers[2, 0], TINY)
            thin |= varies & are_thin(subjects, subjects.max())
        thin[p:] |= ~varies[p:] & (counts[p:] < min(2, n_labelled / 2))  # seen once
        # As a constant in every labelled row, a thin response holds up no other.
        observed = sample.observed.copy()
        observed[:, p + np.flatnonzero(thin[p:])] = np.reshape(labelled, (-1, 1))
        fourth = np.maximum(powers[0 if frequencies else 1, -1], powers[2, -1])
        concentration = fourth / (weight * scale**2) ** 2
        varies &= ~thin
        values *= root * varies / scale
        return cls(
            values,
            root * sample.ones,
            sample.pattern,
            observed,
            n_predictors,
            mean,
            scale,
            varies,
            thin,
            concentration,
            sample.compressed,
        )

    def apply(self, sample: Sample) -> Rows:
        """Put held-out rows on this sample's means and scales."""
        values = sample.shifted(self.mean - sample.origin)
        values /= self.scale
        values[:, : self.n_predictors] *= self.varies[: self.n_predictors]
        return Rows(values, sample.ones, sample.pattern, sample.observed)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of responses and predictors."""
        return self.mean.size - self.n_predictors, self.n_predictors

    @lazy
    def size(self) -> float:
        """The number of subjects."""
        return float(self.weight.sum())

    @lazy
    def labelled_size(self) -> float:
        """The number of subjects with at least one response."""
        return float(self.weight @ self.observed[:, self.n_predictors :].any(axis=1))

    @lazy
    def complete(self) -> bool:
        """Whether no cell that carries information is missing."""
        return bool(self.observed[:, self.varies].all())

    @lazy
    def complete_predictors(self) -> bool:
        """Whether no cell of a predictor that varies is missing."""
        p = self.n_predictors
        return bool(self.observed[:, :p][:, self.varies[:p]].all())
