"""A low-rank-plus-diagonal covariance of the columns, for data too wide for a full one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.sample import Standardized

_MAX_FACTORS = 40
_MIN_UNIQUENESS = 0.05
_ITERATIONS = 6
_MAX_DIRECT = 1500  # larger eigenproblems are solved by iteration


@dataclass(frozen=True)
class FactorSpread:
    """V_g = F_M' P_g F_M + diag(uniqueness_M), with P_g the factors' conditional covariance."""

    loadings: Floats  # (r, p)
    uniqueness: Floats
    missing: Floats  # (patterns, p), ones and zeros
    factor_covariance: Floats  # (patterns, r, r)

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from matrices D_g to the sum of D_g B'V_g."""
        active = np.flatnonzero(coef.any(axis=0))
        hidden = self.missing[:, None, active] * coef[:, active]
        n_patterns, q, _ = hidden.shape
        stacked = hidden.reshape(n_patterns * q, -1)
        loaded = (stacked @ self.loadings[:, active].T).reshape(n_patterns, q, -1)
        shared = loaded @ self.factor_covariance
        own = coef[:, active] * self.uniqueness[active]
        forms = shared @ loaded.transpose(0, 2, 1) + (stacked @ own.T).reshape(-1, q, q)

        def combine(matrices: Floats) -> Floats:
            total = np.zeros_like(coef)
            total[:, active] = matrices.reshape(-1, q).T @ stacked * self.uniqueness[active]
            for scores, missing in zip(matrices @ shared, self.missing, strict=True):
                total += scores @ self.loadings * missing
            return total

        return forms, combine

    def total(self, weight: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the weighted sum of the V_g, each P_g replaced by their mean.

        It only sets the length of a step, and the exact sum costs a product per pattern.
        """
        missing = self.missing
        together = (missing[:, rows].T * weight) @ missing[:, columns]
        share = weight * missing.mean(axis=1)
        typical = np.tensordot(share / max(share.sum(), 1e-300), self.factor_covariance, axes=1)
        block = self.loadings[:, rows].T @ typical @ self.loadings[:, columns]
        _, in_rows, in_columns = np.intersect1d(rows, columns, True, return_indices=True)
        block[in_rows, in_columns] += self.uniqueness[rows[in_rows]]
        return np.multiply(block, together, out=block)

    def on(self, index: Ints) -> "FactorSpread":
        """Restrict to some predictors."""
        return replace(
            self,
            loadings=self.loadings[:, index],
            uniqueness=self.uniqueness[index],
            missing=self.missing[:, index],
        )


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
        return FactorSpread(self.loadings, self.uniqueness, (~observed).astype(float), covariance)

    def factors(self, values: Floats, pattern: Ints, observed: Mask) -> tuple[Floats, Floats]:
        """Return the factors' conditional mean in each row, and covariance in each pattern."""
        weighted = self.loadings / self.uniqueness
        information = np.empty((len(observed), len(weighted), len(weighted)))
        current, previous = np.eye(len(weighted)), np.zeros(self.mean.size, bool)
        # Sorted patterns differ in few columns, so each is an update of the last.
        for g in sorted(range(len(observed)), key=lambda g: _coarse(observed[g])):
            changed = np.flatnonzero(observed[g] != previous)
            sign = np.where(observed[g, changed], 1.0, -1.0)
            current = current + weighted[:, changed] * sign @ self.loadings[:, changed].T
            information[g], previous = current, observed[g]
        covariance: Floats = np.linalg.inv(information).astype(float, copy=False)
        scores = np.einsum("irs,is->ir", covariance[pattern], values @ weighted.T)
        return scores, covariance


def _coarse(observed: Mask) -> bytes:
    """Return a key that ignores stray cells."""
    starts = np.arange(0, observed.size, 1 + observed.size // 64)
    return np.logical_or.reduceat(observed, starts).tobytes()


def fit_factors(data: Standardized) -> FactorNormal:
    """Fit a factor model to [X, Y] by EM, with the factors that stand clear of the noise."""
    model = _principal_components(data)
    if data.complete or not len(model.loadings):
        return model
    rank = len(model.loadings)
    seen, alike = unique_rows(data.observed.T)
    blocks = np.split(np.argsort(alike, kind="stable"), np.cumsum(np.bincount(alike))[:-1])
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
        for first in range(0, len(blocks), 1000):
            grams = np.tensordot(seen[first : first + 1000], products, axes=1) + ridge
            for gram, columns in zip(grams, blocks[first : first + 1000], strict=True):
                solved[:, columns] = np.linalg.solve(gram, targets[:, columns])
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
