"""A cheaper likelihood for fits that are only scored, when nearly every row has its own pattern.

Absent predictors keep their exact conditional means, and only their covariance V is simplified.
A stray cell, one missing from a modality that the row has, shares its variance among all the rows
that have the modality, so that rows merge by modality again. Where those patterns are many too,
each absent modality adds the covariance that it would if it alone were absent.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import any_by_modality, unique_rows
from multidiscom.moments.conditional import Normal, Spread, diagonal_of
from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.likelihood import LikelihoodMoments
from multidiscom.moments.sample import Sample, Standardized

_MANY_PATTERNS = 100  # of cells, with up to four responses and 100 predictors
_MANY_COMBINATIONS, _MANY_ENTRIES = 16, 10_000  # of modalities, and of their covariances
_MOST_BIAS, _MOST_ERROR = 0.1, 0.5  # of pooling, relative to the variance of a row's errors


@dataclass(frozen=True)
class PooledSpread:
    """The V_g of absent modalities, plus the stray cells' `variance` on the rest's diagonal."""

    blocks: Spread  # by pattern, or else by modality
    additive: bool  # whether it is by modality
    present: Floats  # (patterns, modalities), ones and zeros
    variance: Floats
    modality: Ints

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from symmetric D_g to the sum of D_g B'V_g."""
        forms, combine = self.blocks.through(coef)
        (q, p), n_modalities = coef.shape, self.present.shape[1]
        scaled = (self._variances * coef).reshape(n_modalities * q, p)
        pooled = self.present @ (scaled @ coef.T).reshape(-1, q * q)
        forms = forms.reshape(-1, q * q)
        pooled += self._absent @ forms if self.additive else forms

        def combined(matrices: Floats) -> Floats:
            flat = matrices.reshape(-1, q * q)
            own = (self._absent.T @ flat).reshape(-1, q, q) if self.additive else matrices
            return combine(own) + (self.present.T @ flat).reshape(-1, q).T @ scaled

        return pooled.reshape(-1, q, q), combined

    @lazy
    def _absent(self) -> Floats:
        return 1 - self.present

    @lazy
    def _variances(self) -> Floats:
        members = self.modality == np.arange(self.present.shape[1])[:, None, None]
        return members * self.variance

    def _weights(self, weight: Floats) -> tuple[Floats, Floats]:
        """Return the weights of `blocks`, and what stray cells add to the diagonal."""
        added = (weight @ self.present)[self.modality] * self.variance
        return weight @ self._absent if self.additive else weight, added

    def total(self, weight: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the weighted sum of the V_g."""
        weight, added = self._weights(weight)
        block = self.blocks.total(weight, rows, columns)
        in_rows, in_columns = diagonal_of(rows, columns)
        block[in_rows, in_columns] += added[rows[in_rows]]
        return block

    def diagonal(self, weight: Floats) -> Floats:
        """Return the diagonal of the weighted sum of the V_g."""
        weight, added = self._weights(weight)
        return self.blocks.diagonal(weight) + added

    def on(self, index: Ints) -> "PooledSpread":
        """Restrict to some predictors."""
        blocks, variance = self.blocks.on(index), self.variance[index]
        return replace(self, blocks=blocks, variance=variance, modality=self.modality[index])


def _without_strays(data: Standardized, modality: Ints) -> Mask:
    present = any_by_modality(data.observed, modality)[:, modality]
    return np.hstack((present, data.observed[:, modality.size :]))


def _has_many_combinations(present: Mask, normal: Normal, modality: Ints) -> bool:
    if not isinstance(normal, DenseNormal):
        return False
    sizes = ~unique_rows(present)[0] @ np.bincount(modality)
    return len(sizes) > _MANY_COMBINATIONS and bool(sizes @ sizes > _MANY_ENTRIES)


def is_costly(data: Standardized, normal: Normal, modality: Ints) -> bool:
    """Whether the patterns are many, and pooling would save work on them."""
    q, p = data.shape
    if len(data.observed) * max(q / 4, p / 100, 1) <= _MANY_PATTERNS:
        return False
    merged = len(unique_rows(_without_strays(data, modality))[0])
    merges = len(data.observed) > min((1 if p > 100 else 4) * merged, merged + 3 * _MANY_PATTERNS)
    present = any_by_modality(data.observed, modality)
    return merges or _has_many_combinations(present, normal, modality)


def pooled_moments(exact: LikelihoodMoments, normal: Normal, modality: Ints) -> LikelihoodMoments:
    """Return the expected moments under the pooled covariances."""
    data, filled = exact.data, exact.rows
    p, coarse = data.n_predictors, _without_strays(data, modality)
    observed, place = unique_rows(coarse)
    values, unused = np.hstack((filled.x, filled.y)), np.empty(0)
    few = Sample(values, data.ones, place[data.pattern], observed, unused, 0.0, unused).compress()
    rows = copy(filled)
    rows.x, rows.y = few.values[:, :p], few.values[:, p:].copy()
    present, rows.x_pattern = unique_rows(any_by_modality(observed, modality))

    law, additive = normal.leading(p), _has_many_combinations(present, normal, modality)
    has = ~np.eye(present.shape[1], dtype=bool) if additive else present
    blocks = law.condition(np.empty((0, p)), np.empty(0, np.intp), has.take(modality, axis=1))
    weight = data.weight * data.observed[:, p:].any(axis=1)
    had, seen = (np.einsum("g,gj->j", weight, each[:, :p]) for each in (coarse, data.observed))
    variance = np.maximum(had - seen, 0) / np.maximum(had, 1e-300) * law.uniqueness
    rows.spread = PooledSpread(blocks, additive, present.astype(float), variance, modality)
    merged = replace(data, values=few.values, ones=few.ones, pattern=few.pattern, observed=observed)
    return LikelihoodMoments(merged, normal, rows)


def are_close(
    exact: LikelihoodMoments, pooled: LikelihoodMoments, modality: Ints, coef: Floats, noise: Floats
) -> bool:
    """Whether pooling hardly changes the variance of the rows' errors, of which `noise` is part."""
    hidden, instead = (
        np.einsum("gkk->gk", each.spread.through(coef)[0])[each.x_pattern]
        for each in (exact, pooled)
    )
    instead = instead[unique_rows(_without_strays(exact.data, modality))[1]]
    change = (hidden - instead) / (noise + instead)
    shares = exact.data.weight / exact.data.size
    bias, error = np.abs(shares @ change).max(), np.sqrt(shares @ change**2).max()
    return bool(bias <= _MOST_BIAS and error <= _MOST_ERROR)
