"""What the terms pay: which columns form a group, and a ridge on their bends."""

from typing import NamedTuple

import numpy as np

from multidiscom._guards import INFINITE
from multidiscom._typing import Floats, Ints
from multidiscom.solver.problem import Penalty
from multidiscom.terms.expansion import Expansion


class Grouping(NamedTuple):
    """Each column's group, and its ridge in units of the errors' precision."""

    groups: Ints
    ridge: Floats

    @classmethod
    def of(cls, expansion: Expansion, source: Ints, factor: Floats) -> "Grouping":
        """Group each added term, and each factor whose levels are all penalised."""
        p = source.size
        unpenalised = (factor[:, :p] <= 0) | (factor[:, :p] >= INFINITE)
        apart = np.isin(source, source[np.nonzero(unpenalised)[1]])
        starts = (np.diff(source, prepend=-1) != 0) | apart, np.diff(expansion.term, prepend=-1)
        bends = expansion.orders.sum(axis=1) + (expansion.parents[:, 1] >= 0)
        # A curve's trend has no bend, and stands on a level with the straight line.
        ridge = bends**2 / (1 + expansion.signal)
        return cls(np.cumsum(np.concatenate(starts)) - 1, np.r_[np.zeros(p), ridge])

    def apply(self, penalty: Penalty, precision: Floats) -> Penalty:
        """Group a penalty, given about how large the diagonal of C will be."""
        ridge = penalty.ridge + np.outer(precision, self.ridge)
        return penalty._replace(ridge=ridge, groups=self.groups)


def added_factors(expansion: Expansion, factor: Floats) -> Floats:
    """Return the added columns' penalty factors: their parents' largest, with one for a zero."""
    positive, parents = np.where(factor > 0, factor, 1.0), expansion.parents
    return np.maximum(positive[:, parents[:, 0]], positive[:, parents.max(axis=1)])
