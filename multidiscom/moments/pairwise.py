"""Pairwise moments: each product is averaged over the rows that have both columns."""

from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.conditional import set_diagonal
from multidiscom.moments.sample import MOST_NARROW, Standardized
from multidiscom.solver.coefficients import moved_residual, residual_moments
from multidiscom.solver.path import MAX_WORKING_SET
from multidiscom.solver.problem import Evaluator, Fit
from multidiscom.solver.products import inner, product
from multidiscom.solver.wide import Root

_MAX_BLOCKS = 64

Columns = Ints | slice


class Weights(NamedTuple):
    """The covariance weights α1, α2 and α3. α1 may have one value per modality."""

    within: float | tuple[float, ...] = 1.0
    between: float = 1.0
    response: float = 1.0

    def table(self, n_modalities: int) -> Floats:
        """Return the weight of an off-diagonal entry of Σ_XX, by its two modalities."""
        table = np.full((n_modalities, n_modalities), float(self.between))
        np.fill_diagonal(table, self.within)
        return table


class Block(NamedTuple):
    """Predictors of one modality that are observed in the same rows."""

    columns: Columns  # a slice where they are adjacent
    values: Floats  # with a row for each


class Pairwise:
    """The unweighted moments S of a standardised sample, by block."""

    def __init__(self, data: Standardized, modality: Ints) -> None:
        self.data, self.modality = data, modality
        self.n_modalities = int(modality.max()) + 1
        self.p = p = data.n_predictors
        self.narrow = p <= max(MOST_NARROW, min(data.size / 2, MAX_WORKING_SET))
        self.by_column = not data.values.flags.c_contiguous
        self.center = np.zeros(data.mean.size)
        self.eigenvalues: dict[bytes, float] = {}  # see `weights.lowest_eigenvalue`
        self._columns: dict[int, Floats] = {}

    def counts(self, rows: Columns, columns: Columns) -> Floats:
        """Return the weight of the rows that have both columns of each pair."""
        observed = self.data.observed
        return (observed[:, rows].T * self.data.weight) @ observed[:, columns]

    @lazy
    def low_counts(self) -> tuple[float, float, float]:
        """n_X, n_XX and n_XY as lower quartiles, so that one thin column does not set them all."""
        data, p = self.data, self.p
        live = np.flatnonzero(data.varies[:p])
        if data.complete or not live.size:
            return data.size, data.size, data.size
        live = live[:: 1 + live.size // 200]
        pairs = self.counts(live, live), self.counts(live, p + np.flatnonzero(~data.thin[p:]))
        n_x, n_xx, n_xy = (
            float(np.quantile(n[n > 0], 0.25)) if n.any() else data.size
            for n in (data.column_weight[live], *pairs)
        )
        return n_x, n_xx, n_xy

    def compute(self, rows: Columns, columns: Columns) -> Floats:
        """Return the mean products of two sets of columns of [X, Y]; zero where never paired."""
        values = self.data.values
        left, right = values.T[rows], values.T[columns]
        products = inner(left, right) if self.by_column else left @ right.T
        if self.data.complete:
            products /= self.data.size
            return products
        counts = self.counts(rows, columns)
        return np.divide(products, counts, out=products, where=counts > 0)

    @lazy
    def whole(self) -> Floats:
        """All of S_XX."""
        return self.compute(slice(self.p), slice(self.p))

    @lazy
    def with_responses(self) -> Floats:
        """[S_YX, S_YY]."""
        return self.compute(slice(self.p, None), slice(None))

    @lazy
    def diagonal(self) -> Floats:
        """The diagonal of S_XX, with ones for predictors that do not vary."""
        return np.ones(self.p)

    def weighted(self, table: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return a block of Σ_XX under a table of weights."""
        if not (self.narrow and rows.size == columns.size == self.p):
            return self._weigh(self.compute(rows, columns), table, rows, columns)
        if (table == 1).all() and self.data.varies.all():
            return self.whole
        return self._weigh(self.whole.copy(), table, rows, columns)

    def _weigh(self, block: Floats, table: Floats, rows: Ints, columns: Ints) -> Floats:
        if (table != 1).any():
            block *= table[self.modality[rows]].take(self.modality[columns], axis=1)
        set_diagonal(block, rows, columns, self.diagonal)
        return block

    @lazy
    def blocks(self) -> list[Block] | None:
        """The predictors by block, or None if stray cells leave too many."""
        alike = unique_rows(self.data.observed[:, : self.p].T)[1]
        labels, block = np.unique(alike * self.n_modalities + self.modality, return_inverse=True)
        if labels.size > _MAX_BLOCKS:
            return None
        blocks = []
        for b in range(labels.size):
            columns = np.flatnonzero(block == b)
            adjacent = columns[-1] - columns[0] + 1 == columns.size
            view = slice(columns[0], columns[-1] + 1) if adjacent else columns
            blocks.append(Block(view, np.ascontiguousarray(self.data.values.T[view])))
        return blocks

    def product(self, table: Floats, coef: Floats) -> Floats:
        """Return `coef` times Σ_XX, without forming Σ_XX."""
        if self.blocks is None:
            return self._product_by_column(table, coef)
        if self.by_column and (table == 1).all():
            x = self.data.values.T[: self.p]
            return inner(product(coef, x) / self.data.size, x)
        first, counts = self._block_counts
        fitted = [product(coef[:, columns].copy(), values) for columns, values in self.blocks]
        mixed = np.tensordot(table[first[:, None], first] / counts, fitted, 1)
        result = coef * (1 - table.diagonal()[self.modality] * self.data.varies[: self.p])
        for (columns, values), scores in zip(self.blocks, mixed, strict=True):
            result[:, columns] += inner(scores, values)
        return result

    @lazy
    def _block_counts(self) -> tuple[Ints, Floats]:
        """Each block's modality, and the weight of each pair's rows: infinite if it has none."""
        first = np.array([np.r_[block.columns][0] for block in self.blocks or ()])
        counts = self.counts(first, first)
        return self.modality[first], np.where(counts > 0, counts, np.inf)

    def _product_by_column(self, table: Floats, coef: Floats) -> Floats:
        active = np.flatnonzero(coef.any(axis=0))
        new = np.array([j for j in active if j not in self._columns], np.intp)
        self._columns.update(zip(new, self.compute(new, slice(self.p)), strict=True))
        block = np.reshape([self._columns[j] for j in active.tolist()], (-1, self.p))
        return coef[:, active] @ self._weigh(block, table, active, np.arange(self.p))


class WeightedMoments:
    """Σ_XX, Σ_XY and Σ_YY under the covariance weights, as the solver asks for them."""

    expected = False

    def __init__(self, pairwise: Pairwise, weights: Weights) -> None:
        self.pairwise = pairwise
        self.shape, self.narrow = pairwise.data.shape, pairwise.narrow
        self.table = weights.table(pairwise.n_modalities)
        self.xy = weights.response * pairwise.with_responses[:, : pairwise.p]
        yy = pairwise.with_responses[:, pairwise.p :]
        self.yy = 0.5 * (yy + yy.T)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self.pairwise.weighted(self.table, rows, columns)

    @property
    def n_rows(self) -> float:
        """The number of rows that are stored, or infinity unless Σ_XX is a plain cross-product."""
        pairwise = self.pairwise
        plain = type(pairwise) is Pairwise and pairwise.data.complete and (self.table == 1).all()
        return len(pairwise.data.ones) if plain else np.inf

    def on_rows(self, index: Ints) -> tuple[Evaluator, Root]:
        """Restrict to some predictors, with Σ_XX as a cross-product."""
        data = self.pairwise.data
        root = Root.of(data.values.T[index], data.size, np.zeros(index.size))
        return partial(_evaluate_root, root, self.xy.take(index, axis=1), self.yy), root

    def response(self, k: int) -> "WeightedMoments":
        own = copy(self)
        own.shape, own.xy, own.yy = (1, self.shape[1]), self.xy[[k]], self.yy[np.ix_([k], [k])]
        return own

    def evaluator(self, index: Ints, gram: Floats) -> Evaluator:
        return partial(_evaluate, gram, self.xy.take(index, axis=1), self.yy)

    def cross(self, coef: Floats, covariance: Floats) -> Floats:
        return self.xy - self.pairwise.product(self.table, coef)


def _evaluate_root(root: Root, xy: Floats, yy: Floats, coef: Floats, covariance: Floats) -> Fit:
    cross = xy - inner(product(coef / root.n, root.columns), root.columns) - coef * root.extra
    return Fit(cross, moved_residual(yy, coef, xy + cross))


def _evaluate(gram: Floats, xy: Floats, yy: Floats, coef: Floats, covariance: Floats) -> Fit:
    cross = xy.copy()
    return Fit(cross, residual_moments(gram, xy, yy, coef, cross))
