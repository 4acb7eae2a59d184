"""The columns that a curved fit adds to the design, and the terms that they belong to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.terms.basis import Basis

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
    held : ndarray
        The design columns with a curve, whose straight parts stop at the outer knots too.
    """

    bases: dict[int, Basis]
    parents: Ints
    orders: Ints
    term: Ints
    held: Ints

    def __call__(self, X: Floats) -> Floats:
        """Return the design and then the added columns, which are missing where a parent is."""
        p = X.shape[1]
        columns = np.empty((len(X), p + self.term.size))
        columns[:, :p] = X
        components = {-1: np.ones((len(X), 1))}
        for j, basis in self.bases.items():
            components[j] = basis(X[:, j])
        for j in self.held:
            columns[:, j] = np.clip(X[:, j], *self.bases[j].knots[[0, -1]])
        for i, ((j, k), (a, b)) in enumerate(zip(self.parents, self.orders, strict=True)):
            np.multiply(components[j][:, a], components[k][:, b], out=columns[:, p + i])
        return columns

    def holding(self, used: Mask | bool = True) -> "Expansion":
        """Hold the predictors whose curves have any of the `used` columns."""
        return replace(self, held=np.unique(self.parents[used & (self.parents[:, 1] < 0), 0]))

    @cached_property
    def roughness(self) -> Floats:
        """How many bends each added column has, and at least one."""
        return np.maximum(self.orders.sum(axis=1) + (self.parents[:, 1] >= 0), 1.0)

    def trimmed(self) -> "Expansion":
        """Drop the bases and components that no column takes."""
        bases = {
            j: replace(basis, components=basis.components[:, : self.orders[used].max() + 1])
            for j, basis in self.bases.items()
            if (used := self.parents == j).any()
        }
        return replace(self, bases=bases)


def column_inputs(source: Ints, expansion: Expansion | None) -> list[tuple[int, ...]]:
    """Return the one or two input columns behind each column of the design, and each added one."""
    parents = [[j] for j in range(source.size)] + (expansion.parents.tolist() if expansion else [])
    return [tuple(int(source[j]) for j in each if j >= 0) for each in parents]
