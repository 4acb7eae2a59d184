"""The columns that a curved fit adds to the design, and the terms that they belong to."""

from dataclasses import dataclass, replace

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.terms.basis import Basis, bounded

SHAPES = ("linear", "additive", "interactions")


@dataclass(frozen=True, eq=False)
class Expansion:
    """Added columns, each a component of one design column or the product of two.

    Attributes
    ----------
    bases : dict of int to Basis
        By design column. An indicator's only component is itself, standardised.
    parents : ndarray of shape (m, 2)
        Each added column's design columns. The second is -1 in a curve.
    orders : ndarray of shape (m, 2)
        Which component of each it takes, from 0.
    term : ndarray of shape (m,)
        Each added column's term, counted from 0. A term's columns are adjacent.
    signal : ndarray of shape (m,)
        How far the statistics of each one's term passed their hurdles in the screen, per response.
    held : ndarray
        The design columns with a curve, whose straight parts stop at the outer knots too.
    """

    bases: dict[int, Basis]
    parents: Ints
    orders: Ints
    term: Ints
    signal: Floats
    held: Ints

    def __call__(self, X: Floats) -> Floats:
        """Return the design and then the added columns, which are missing where a parent is."""
        p = X.shape[1]
        columns = np.empty((len(X), p + self.term.size))
        columns[:, :p] = X
        components = {j: basis(X[:, j]).T for j, basis in self.bases.items()}
        for j in self.held:
            columns[:, j] = np.clip(X[:, j], *self.bases[j].knots[[0, -1]])
        for i, ((j, k), (a, b)) in enumerate(zip(self.parents, self.orders, strict=True), p):
            first = components[j][a]
            columns[:, i] = first if k < 0 else bounded(first) * bounded(components[k][b])
        return columns

    def holding(self, used: Mask | bool = True) -> "Expansion":
        """Hold the predictors whose curves have any of the `used` columns."""
        return replace(self, held=np.unique(self.parents[used & (self.parents[:, 1] < 0), 0]))


def column_inputs(source: Ints, expansion: Expansion | None) -> list[tuple[int, ...]]:
    """Return the one or two input columns behind each column of the design, and each added one."""
    parents = [[j] for j in range(source.size)] + (expansion.parents.tolist() if expansion else [])
    return [tuple(int(source[j]) for j in each if j >= 0) for each in parents]
