"""A low-rank-plus-diagonal covariance of the columns, for data too wide for a full one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.conditional import diagonal_of
from multidiscom.moments.sample import Standardized

_MAX_FACTORS = 40
_MIN_UNIQUENESS = 0.05
_ITERATIONS = 6
_BATCH = 1000  # regressions solved at once
_MAX_DIRECT = 1500  # larger eigenproblems are solved by iteration


@kernel
def _sum_by_block(coef: Floats, right: Floats, block: Ints, n_blocks: int) -> Floats:
    """Return `coef` times `right`, over each block's predictors."""
    sums = np.zeros((n_blocks, len(coef), right.shape[1]))
    for j in range(block.size):
        own = np.uint64(block[j])
        for k in range(len(coef)):
            value = coef[k, j]
            if value != 0.0:
                for r in range(right.shape[1]):
                    sums[own, k, r] += value * right[j, r]
    return sums


@kernel
def _apply_by_block(left: Floats, right: Floats, block: Ints) -> Floats:
    """Return, as columns, each predictor's row of `right` times its block's matrix."""
    result = np.empty((left.shape[1], block.size))
    for j in range(block.size):
        own = np.uint64(block[j])
        for k in range(len(result)):
            total = 0.0
            for r in range(right.shape[1]):
                total += left[own, k, r] * right[j, r]
            result[k, j] = total
    return result


@dataclass(frozen=True)
class FactorSpread:
    """V_g = F_M' P_g F_M + diag(uniqueness_M), with P_g the factors' conditional covariance."""

    loadings: Floats  # (r, p)
    uniqueness: Floats
    missing: Floats  # (patterns, blocks), ones and zeros
    block: Ints  # of each predictor: those of a block are missing together
    factor_covariance: Floats  # (patterns, r, r)

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from symmetric D_g to the sum of D_g B'V_g."""
        q, r = len(coef), len(self.loadings)
        right = np.concatenate((self.loadings, coef * self.uniqueness)).T.copy()
        sums = _sum_by_block(coef, right, self.block, self.missing.shape[1])
        hidden = self.missing @ sums.reshape(len(sums), q * (r + q))
        hidden = hidden.reshape(-1, q, r + q)
        loaded, own = hidden[:, :, :r], hidden[:, :, r:]
        shared = loaded @ self.factor_covariance

        def combine(matrices: Floats) -> Floats:
            left = np.concatenate((matrices @ shared, matrices), axis=2).reshape(len(shared), -1)
            return _apply_by_block((self.missing.T @ left).reshape(sums.shape), right, self.block)

        return shared @ loaded.transpose(0, 2, 1) + own, combine

    def total(self, weight: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the weighted sum of the V_g, each P_g replaced by their mean.

        It only sets the length of a step, and the exact sum costs a product per pattern.
        """
        missing = self.missing
        together = (missing[:, self.block[rows]].T * weight) @ missing[:, self.block[columns]]
        block = self.loadings[:, rows].T @ self._typical(weight) @ self.loadings[:, columns]
        in_rows, in_columns = diagonal_of(rows, columns)
        block[in_rows, in_columns] += self.uniqueness[rows[in_rows]]
        return np.multiply(block, together, out=block)

    def diagonal(self, weight: Floats) -> Floats:
        """Return the diagonal of `total`."""
        shared = np.einsum("rj,rj->j", self._typical(weight) @ self.loadings, self.loadings)
        return (weight @ self.missing)[self.block] * (shared + self.uniqueness)

    def _typical(self, weight: Floats) -> Floats:
        share = weight * (self.missing @ np.bincount(self.block))
        return np.tensordot(share / max(share.sum(), 1e-300), self.factor_covariance, axes=1)

    def on(self, index: Ints) -> "FactorSpread":
        """Restrict to some predictors."""
        kept, block = np.unique(self.block[index], return_inverse=True)
        parts = self.loadings[:, index], self.uniqueness[index], self.missing[:, kept]
        return FactorSpread(*parts, block, self.factor_covariance)


@dataclass(frozen=True)
class FactorNormal:
    """A normal model with covariance F'F + diag(uniqueness)."""

    mean: Floats
    loadings: Floats
    uniqueness: Floats

    def leading(self, size: int) -> "FactorNormal":
        """Return the model of the first columns."""
        return FactorNormal(
            self.mean[:size].copy(), self.loadings[:, :size].copy(), self.uniqueness[:size].copy()
        )

    def uncorrelated(self, columns: Mask) -> "FactorNormal":
        """Return the model in which some columns are independent of all others."""
        uniqueness = np.where(columns, 1.0, self.uniqueness)
        return FactorNormal(self.mean * ~columns, self.loadings * ~columns, uniqueness)

    def block(self, columns: Ints) -> Floats:
        """Return the covariance of some columns."""
        loadings = self.loadings[:, columns]
        return loadings.T @ loadings + np.diag(self.uniqueness[columns])

    def condition(self, values: Floats, pattern: Ints, observed: Mask) -> FactorSpread:
        """Write conditional means over the zeros of centred rows; return what stays unknown."""
        scores, covariance = self.factors(values, pattern, observed)
        if len(self.loadings):
            np.copyto(values, scores @ self.loadings, where=~observed[pattern])
        seen, block = unique_rows(observed.T)
        missing = (~seen.T).astype(float)
        return FactorSpread(self.loadings, self.uniqueness, missing, block, covariance)

    def factors(self, values: Floats, pattern: Ints, observed: Mask) -> tuple[Floats, Floats]:
        """Return the factors' conditional mean in each row, and covariance in each pattern."""
        weighted = self.loadings / self.uniqueness
        seen, block = unique_rows(observed.T)
        sums = _sum_by_block(weighted, self.loadings.T.copy(), block, len(seen))
        information = np.eye(len(weighted)) + np.tensordot(seen.T, sums, axes=1)
        covariance: Floats = np.linalg.inv(information).astype(float, copy=False)
        scores = np.einsum("irs,is->ir", covariance[pattern], values @ weighted.T)
        return scores, covariance


def fit_factors(data: Standardized) -> FactorNormal:
    """Fit a factor model to [X, Y] by EM, with the factors that stand clear of the noise."""
    model = _principal_components(data)
    if data.complete or not len(model.loadings):
        return model
    rank = len(model.loadings)
    seen, alike = unique_rows(data.observed.T)
    squares = np.einsum("ij,ij->j", data.values, data.values)
    for _ in range(_ITERATIONS):
        scores, covariance = model.factors(data.shifted(model.mean), data.pattern, data.observed)
        design = np.column_stack((data.ones, scores))
        products = np.zeros((len(data.observed), rank + 1, rank + 1))
        np.add.at(products, data.pattern, design[:, :, None] * design[:, None, :])
        products[:, 1:, 1:] += data.weight[:, None, None] * covariance
        targets = design.T @ data.values
        solved = np.empty_like(targets)
        # A ridge worth the factors' count in rows keeps rarely seen columns from overfitting.
        ridge = np.diag(np.r_[1e-9, np.full(rank, float(rank))])
        for first in range(0, len(seen), _BATCH):
            grams = np.tensordot(seen[first : first + _BATCH], products, axes=1) + ridge
            columns = np.flatnonzero(alike // _BATCH == first // _BATCH)
            right, inverses = targets.T[columns], np.linalg.inv(grams)
            solved[:, columns] = _apply_by_block(inverses, right, alike[columns] - first)
        left = (squares - np.einsum("rj,rj->j", solved, targets)) / data.column_weight.clip(1e-9)
        model = FactorNormal(solved[0], solved[1:], np.maximum(left, _MIN_UNIQUENESS))
    return model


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
        rank = int((spectrum[:most] > 1.25 * edge + 1e-9).sum())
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
    if size <= _MAX_DIRECT:
        values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
    else:
        values, vectors = eigsh(matrix, count, which="LA", tol=1e-6, v0=np.cos(np.arange(size)))
    return values[::-1], vectors[:, ::-1]
