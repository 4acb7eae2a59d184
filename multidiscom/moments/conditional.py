"""What the observed cells of a row say about its missing ones, under a normal model."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from multidiscom._typing import Floats, Ints, Mask


def set_diagonal(block: Floats, rows: Ints, columns: Ints, diagonal: Floats) -> None:
    """Write the entries of a square matrix's diagonal that fall in a block of it."""
    place = np.full(diagonal.size, -1)
    place[columns] = np.arange(columns.size)
    in_rows = (place[rows] >= 0).nonzero()[0]
    block[in_rows, place[rows[in_rows]]] = diagonal[rows[in_rows]]


class Summed(NamedTuple):
    """A sum of the V_g. Only a full covariance gives more than its diagonal."""

    diagonal: Floats
    whole: Floats | float = 0.0  # read off the diagonal. It only sets the length of a step


class Spread(Protocol):
    """The conditional covariances V_g of each pattern's missing cells, zero where observed."""

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from symmetric D_g to the sum of D_g B'V_g."""

    def summed(self, weight: Floats) -> Summed:
        """Return the weighted sum of the V_g."""

    def on(self, index: Ints) -> "Spread":
        """Restrict to some predictors."""


class Normal(Protocol):
    """A normal model of standardised columns."""

    @property
    def mean(self) -> Floats:
        """The columns' means."""

    @property
    def uniqueness(self) -> Floats:
        """Each column's variance given all the others, or given the factors."""

    def leading(self, size: int) -> "Normal":
        """Return the model of the first columns."""

    def uncorrelated(self, columns: Mask) -> "Normal":
        """Return the model in which some columns are independent of all others."""

    def block(self, columns: Ints) -> Floats:
        """Return the covariance of some columns."""

    def condition(self, values: Floats, pattern: Ints, observed: Mask) -> Spread:
        """Write conditional means over the zeros of centred rows; return what stays unknown."""
