"""A low-rank-plus-diagonal covariance of the columns, for data too wide for a full one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from multidiscom._guards import ROUNDING, TINY
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import absent_blocks, unique_rows
from multidiscom.moments.conditional import Summed
from multidiscom.moments.runs import Cover, Runs
from multidiscom.moments.sample import MOST_NARROW, Standardized
from multidiscom.solver.inverse import invert_each
from multidiscom.solver.products import inner, product

_MAX_FACTORS = 40
_MIN_UNIQUENESS = 0.05
_ITERATIONS = 6
_MOST_FILLED = 0.15  # of a column's cells; with more, filling them would slow EM


@dataclass(frozen=True)
class FactorSpread:
    """V_g = F_M' P_g F_M + diag(uniqueness_M), with P_g the factors' conditional covariance."""

    loadings: Floats  # (r, p)
    uniqueness: Floats
    missing: Cover
    factor_covariance: Floats  # (patterns, r, r)

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        missing, coef = self.missing, np.ascontiguousarray(coef)
        (count, r, _), q = self.factor_covariance.shape, len(coef)
        scaled, forms = coef * self.uniqueness, np.zeros((count, q, q))
        if r:
            loaded = missing.add_inner(coef, self.loadings, np.zeros((count, q, r)))
            shared = loaded @ self.factor_covariance
            np.matmul(shared, loaded.transpose(0, 2, 1), out=forms)

        def combine(matrices: Floats) -> Floats:
            total = missing.add_product(missing.runs.shared(matrices), scaled, np.zeros(coef.shape))
            if r:
                missing.add_product(missing.runs.shared(matrices @ shared), self.loadings, total)
            return total

        return missing.add_inner(coef, scaled, forms), combine

    def summed(self, weight: Floats) -> Summed:
        """Return the diagonal of the weighted sum of the V_g, each P_g replaced by their mean."""
        mask, block, loadings = self.missing.mask, self.missing.block, self.loadings
        share = weight * (mask @ np.bincount(block, minlength=mask.shape[1]))
        typical = np.einsum("g,grs->rs", share / max(share.sum(), TINY), self.factor_covariance)
        variance = np.einsum("rj,rj->j", typical @ loadings, loadings) + self.uniqueness
        return Summed((weight @ mask)[block] * variance)

    def on(self, index: Ints) -> "FactorSpread":
        parts = self.loadings.take(index, axis=1), self.uniqueness[index], self.missing.on(index)
        return FactorSpread(*parts, self.factor_covariance)


@dataclass(frozen=True)
class FactorNormal:
    """A normal model with covariance F'F + diag(uniqueness)."""

    mean: Floats
    loadings: Floats
    uniqueness: Floats

    def leading(self, size: int) -> "FactorNormal":
        return FactorNormal(
            self.mean[:size].copy(), self.loadings[:, :size].copy(), self.uniqueness[:size].copy()
        )

    def uncorrelated(self, columns: Mask) -> "FactorNormal":
        uniqueness = np.where(columns, 1.0, self.uniqueness)
        return FactorNormal(self.mean * ~columns, self.loadings * ~columns, uniqueness)

    def block(self, columns: Ints) -> Floats:
        loadings = self.loadings[:, columns]
        return loadings.T @ loadings + np.diag(self.uniqueness[columns])

    def condition(self, values: Floats, pattern: Ints, observed: Mask) -> FactorSpread:
        missing, loadings = Cover.of(~observed), np.ascontiguousarray(self.loadings)
        covariance = self.factor_covariance(Cover.by_block(~missing.mask, missing.block))
        scores = np.einsum("irs,is->ir", covariance[pattern], values @ self.weighted.T)
        np.copyto(values, scores @ loadings, where=~observed[pattern])
        return FactorSpread(loadings, self.uniqueness, missing, covariance)

    @lazy
    def weighted(self) -> Floats:
        """The loadings over the uniquenesses."""
        return np.ascontiguousarray(self.loadings / self.uniqueness)

    def factor_covariance(self, seen: Cover) -> Floats:
        """Return the factors' conditional covariance in each pattern."""
        rank = len(self.loadings)
        covariance = np.zeros((len(seen.mask), rank, rank))
        seen.add_inner(self.weighted, np.ascontiguousarray(self.loadings), covariance)
        invert_each(covariance, np.eye(rank))
        return covariance


def fit_factors(data: Standardized) -> FactorNormal:
    """Fit a factor model to [X, Y] by EM, with the factors that stand clear of the noise."""
    model = _principal_components(data)
    if data.complete or not len(model.loadings):
        return model
    observed, pattern, rows, columns = _merge_strays(data)
    rank, count, values = len(model.loadings), len(observed), data.values.copy()
    seen, members = Cover.of(observed), Runs.single(pattern, count)
    weight = np.bincount(pattern, data.ones**2, count)
    # A ridge worth the factors' count in rows keeps rarely seen columns from overfitting.
    ridge = np.diag(np.r_[ROUNDING, np.full(rank, float(rank))])
    for _ in range(_ITERATIONS):
        covariance = model.factor_covariance(seen)
        at_mean = seen.add_inner(model.mean[None], model.weighted, np.zeros((count, 1, rank)))
        pull = inner(model.weighted, values).T - data.ones[:, None] * at_mean[pattern, 0]
        scores = np.einsum("irs,is->ir", covariance[pattern], pull)
        filled = np.einsum("cr,cr->c", scores[rows], model.loadings.T[columns])
        values[rows, columns] = filled + data.ones[rows] * model.mean[columns]
        design = np.column_stack((data.ones, scores))
        products = members.shared(design[:, :, None] * design[:, None, :])
        products[:, 1:, 1:] += weight[:, None, None] * covariance
        targets, grams = product(design.T.copy(), values), seen.runs.shared(products)
        invert_each(grams, ridge)
        solved = seen.add_product(grams, targets, np.zeros(targets.shape))
        left = np.einsum("ij,ij->j", values, values) - np.einsum("rj,rj->j", solved, targets)
        left /= data.column_weight.clip(ROUNDING)
        # EM alone hardly moves the factors' scale, which missing cells shrink at the start.
        spread = np.linalg.cholesky(products[:, 1:, 1:].sum(axis=0) / data.size)
        model = FactorNormal(solved[0], spread.T @ solved[1:], np.maximum(left, _MIN_UNIQUENESS))
    return model


def _merge_strays(data: Standardized) -> tuple[Mask, Ints, Ints, Ints]:
    """Return the patterns and each row's, with stray cells taken as seen, and where those are."""
    absent, group = absent_blocks(~data.observed)
    stray = ~(data.observed | absent[group])
    stray &= np.einsum("g,gj->j", data.weight, stray) <= _MOST_FILLED * data.column_weight
    observed, place = unique_rows(data.observed | stray)
    rows, columns = np.nonzero(stray[data.pattern])
    return observed, place[data.pattern], rows, columns


def _principal_components(data: Standardized) -> FactorNormal:
    values, size = data.values, data.mean.size
    # Rows with fewer cells are shorter, which would pass for structure.
    lengthen = np.sqrt(size / np.maximum(data.observed.sum(axis=1), size / 10))[data.pattern]
    by_rows = len(values) < size
    if by_rows:
        products = values @ values.T * np.outer(lengthen, lengthen)
    else:
        longer = values * lengthen[:, None]
        products = longer.T @ longer
    bulk = min(data.size, size)
    most = max(int(min(_MAX_FACTORS, bulk / 4, len(products) - 1)), 1)
    products /= data.size
    spectrum, vectors = _leading_eigenpairs(products, most)
    rank, noise = most, 0.0
    for _ in range(10):
        noise = max(products.trace() - spectrum[:rank].sum(), 0.0) / max(bulk - rank, 1)
        edge = noise * (1 + np.sqrt(bulk / max(data.size, size))) ** 2
        rank = int((spectrum[:most] > 1.25 * edge + ROUNDING).sum())
    kept = np.sqrt(1 - noise / spectrum[:rank])[:, None] * vectors[:, :rank].T
    if by_rows:
        loadings = kept * lengthen @ values / np.sqrt(data.size)
    else:
        loadings = kept * np.sqrt(spectrum[:rank, None])
    uniqueness = np.maximum(1 - np.einsum("rj,rj->j", loadings, loadings), _MIN_UNIQUENESS)
    return FactorNormal(np.zeros(size), loadings, uniqueness)


def _leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues, falling, and their vectors."""
    size = len(matrix)
    if size <= MOST_NARROW:
        values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
    else:
        values, vectors = eigsh(matrix, count, which="LA", tol=1e-6, v0=np.cos(np.arange(size)))
    return values[::-1], vectors[:, ::-1]
