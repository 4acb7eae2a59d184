"""The three kinds of moments, each of one sample.

A source gives its `moments` as the solver asks for them, under covariance `weights` that it learns
if they are a rule. It also has:

products : the mean products that those weights shrink, or None if there are no weights
center   : the means, of predictors then responses, that the moments are taken about
noise    : the largest covariance that chance gives a predictor with a unit error
exposure : the noise in each predictor's gradient, relative to one that every row has
rarity   : how much larger a predictor's scale is taken to be, because few rows carry it
"""

from copy import copy

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats
from multidiscom.moments.conditional import Normal
from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.likelihood import (
    Conditioned,
    LikelihoodMoments,
    fit_normal,
    suits_full_covariance,
)
from multidiscom.moments.pairwise import Pairwise, WeightedMoments, Weights
from multidiscom.moments.pooled import pooled_moments
from multidiscom.moments.weights import frobenius, rates, rule_weights, with_margin
from multidiscom.solver.precision import SMALLEST_FLOOR

_FEW_CARRIERS = 5


class Products:
    """Pairwise or Huber moments."""

    exposure = rarity = 1.0

    def __init__(self, products: Pairwise) -> None:
        self.products, self.center = products, products.center

    @lazy
    def noise(self) -> float:
        q, p = self.products.data.shape
        return rates(self.products)[2] * float(np.sqrt(2 * np.log(p + 1) / np.log(p * q + 1)))

    @lazy
    def _frobenius(self) -> Weights:
        plain = Pairwise(self.products.data, self.products.modality)
        return with_margin([self.products], frobenius(plain), 0.01)

    def weights(self, given: Weights | str) -> Weights:
        if isinstance(given, Weights):
            return given
        return self._frobenius if given == "frobenius" else rule_weights(self.products)

    def moments(self, given: Weights | str) -> WeightedMoments:
        return WeightedMoments(self.products, self.weights(given))


class Likelihood:
    """Expected moments, which are the plain ones when nothing is missing."""

    products = None
    tol = 0.0  # of the normal model, in standard errors, if it may be rough

    def __init__(self, plain: Pairwise) -> None:
        self.plain, self.data = plain, plain.data
        self.noise = float(np.sqrt(2 * np.log(plain.p + 1) / self.data.labelled_size))

    @lazy
    def normal(self) -> Normal:
        """The normal model of [X, Y]."""
        return fit_normal(self.data, self.tol)

    @property
    def center(self) -> Floats:
        return self.plain.center if self.data.complete else self.normal.mean

    def predictor_normal(self) -> Normal:
        """Return the normal model of X. Complete predictors have theirs in the moments already."""
        data, p = self.data, self.data.n_predictors
        if data.complete_predictors and self.plain.narrow and suits_full_covariance(data):
            return DenseNormal(np.zeros(p), self.plain.whole, data.size)
        return self.normal.leading(p)

    @lazy
    def expected(self) -> LikelihoodMoments:
        """The expected moments."""
        rows = Conditioned.of(self.data, self.normal, self.plain.p)
        return LikelihoodMoments(self.data, self.normal, rows)

    def pooled(self) -> "Likelihood":
        """Return a copy whose patterns are pooled."""
        other, rows = copy(self), Conditioned.of(self.data, self.normal, self.plain.p)
        filled = np.hstack(rows[:2])
        other.expected = pooled_moments(self.data, self.normal, filled, self.plain.modality)
        return other

    @lazy
    def exposure(self) -> Floats:
        # One threshold for all would drop an often absent predictor for any well-observed proxy.
        data, p = self.data, self.data.n_predictors
        weight = data.weight * data.observed[:, p:].any(axis=1)
        seen = np.einsum("g,gj->j", weight, data.observed[:, :p])
        return np.sqrt(np.maximum(seen, 1) / max(data.labelled_size, 1))

    @lazy
    def rarity(self) -> Floats:
        # Standardising magnifies such a column, and held-out rows cannot show what that costs.
        shared = np.maximum(1 - self.data.concentration[: self.data.n_predictors], SMALLEST_FLOOR)
        return np.maximum((1 - 1 / _FEW_CARRIERS) / shared, 1.0)

    def weights(self, given: Weights | str) -> Weights:
        return Weights()

    def moments(self, given: Weights | str) -> WeightedMoments | LikelihoodMoments:
        return WeightedMoments(self.plain, Weights()) if self.data.complete else self.expected


Source = Products | Likelihood
