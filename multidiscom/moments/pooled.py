"""A cheaper likelihood for fits that are only scored, when nearly every row has its own pattern.

Absent predictors keep their exact conditional means, and only their covariance V is simplified.
A stray cell, one missing from a modality that the row has, shares its variance among all the rows
that have the modality, so that rows merge by modality again. Where those patterns are many too,
each absent modality adds the covariance that it would if it alone were absent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import any_by_modality, unique_rows
from multidiscom.moments.conditional import Normal, Spread, Summed
from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.factor import FactorSpread
from multidiscom.moments.likelihood import Conditioned, LikelihoodMoments
from multidiscom.moments.runs import Cover, Runs
from multidiscom.moments.sample import Sample, Standardized

_MANY_PATTERNS, _MANY_COMBINATIONS = 50, 16  # of cells, and of modalities
_MOST_BIAS, _MOST_ERROR = 0.1, 0.5  # of pooling, relative to the variance of a row's errors


@dataclass(frozen=True)
class PooledSpread:
    """The V_g of absent modalities, plus the stray cells' variance on the rest's diagonal."""

    blocks: Spread  # one for each pattern, or else for each modality
    absent: Runs  # the blocks that each pattern adds up
    strays: FactorSpread  # with no factors

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        forms, combine_strays = self.strays.through(coef)
        own, combine_blocks = self.blocks.through(coef)
        self.absent.add_sums(own, forms)
        return forms, lambda each: combine_blocks(self.absent.shared(each)) + combine_strays(each)

    def summed(self, weight: Floats) -> Summed:
        blocks = self.blocks.summed(self.absent.shared(weight.reshape(-1, 1, 1)).ravel())
        return Summed(blocks.diagonal + self.strays.summed(weight).diagonal, blocks.whole)

    def on(self, index: Ints) -> "PooledSpread":
        return PooledSpread(self.blocks.on(index), self.absent, self.strays.on(index))


def _without_strays(data: Standardized, modality: Ints) -> Mask:
    present = any_by_modality(data.observed, modality)[:, modality]
    return np.hstack((present, data.observed[:, modality.size :]))


def _has_many_combinations(present: Mask, normal: Normal) -> bool:
    return isinstance(normal, DenseNormal) and len(unique_rows(present)[0]) > _MANY_COMBINATIONS


def is_costly(data: Standardized, normal: Normal, modality: Ints) -> bool:
    """Whether the patterns are many, and pooling would save work on them."""
    merges = len(data.observed) > 2 * len(unique_rows(_without_strays(data, modality))[0])
    present = any_by_modality(data.observed, modality)
    return len(data.observed) > _MANY_PATTERNS and (
        merges or _has_many_combinations(present, normal)
    )


def pooled_moments(
    data: Standardized, normal: Normal, filled: Floats, modality: Ints
) -> LikelihoodMoments:
    """Return the expected moments under the pooled covariances, given the rows of `Conditioned`."""
    p, coarse = data.n_predictors, _without_strays(data, modality)
    (observed, place), unused = unique_rows(coarse), np.empty(0)
    few = Sample(filled, data.ones, place[data.pattern], observed, unused, 0.0, unused).compress()
    present, x_pattern = unique_rows(any_by_modality(observed, modality))

    law, has, absent = normal.leading(p), present, Runs.of(np.eye(len(present), dtype=bool))
    if _has_many_combinations(present, normal):
        has, absent = ~np.eye(present.shape[1], dtype=bool), Runs.of(~present)
    blocks = law.condition(np.empty((0, p)), np.empty(0, np.intp), has.take(modality, axis=1))
    weight = data.weight * data.observed[:, p:].any(axis=1)
    had, seen = (np.einsum("g,gj->j", weight, each[:, :p]) for each in (coarse, data.observed))
    variance = np.maximum(had - seen, 0) / np.maximum(had, TINY) * law.uniqueness
    no_factors = np.empty((len(present), 0, 0))
    strays = FactorSpread(np.empty((0, p)), variance, Cover.by_block(present, modality), no_factors)
    spread = PooledSpread(blocks, absent, strays)
    x, y = few.values[:, :p], few.values[:, p:]
    rows = Conditioned(x, y, x_pattern, strays if present.all() else spread)
    merged = replace(data, values=few.values, ones=few.ones, pattern=few.pattern, observed=observed)
    return LikelihoodMoments(merged, normal, rows)


def are_close(
    exact: LikelihoodMoments, pooled: LikelihoodMoments, modality: Ints, coef: Floats, noise: Floats
) -> bool:
    """Whether pooling hardly changes the variance of the rows' errors, of which `noise` is part."""
    hidden, instead = exact.hidden_variance(coef), pooled.hidden_variance(coef)
    instead = instead[unique_rows(_without_strays(exact.data, modality))[1]]
    change = (hidden - instead) / (noise + instead)
    shares = exact.data.weight / exact.data.size
    bias, error = np.abs(shares @ change).max(), np.sqrt(shares @ change**2).max()
    return bool(bias <= _MOST_BIAS and error <= _MOST_ERROR)
