"""What the terms pay: which columns form a group, and each one's weight in its group's norm."""

from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.solver.groups import group_norms
from multidiscom.solver.problem import Penalty
from multidiscom.terms.expansion import Expansion

_EXCLUDED = 1e30


class Grouping(NamedTuple):
    """Each column's group, roughness and weight, and whether the expansion added it."""

    groups: Ints
    roughness: Floats
    weight: Floats
    added: Mask

    @classmethod
    def of(cls, expansion: Expansion, source: Ints, factor: Floats) -> "Grouping":
        """Group each added term, and each factor whose levels are all penalised."""
        p = source.size
        factor = factor[:, :p]
        apart = np.isin(source, source[np.nonzero((factor <= 0) | (factor > _EXCLUDED))[1]])
        starts = np.r_[
            (np.diff(source, prepend=-1) != 0) | apart, np.diff(expansion.term, prepend=-1) != 0
        ]
        groups, roughness = np.cumsum(starts) - 1, np.r_[np.ones(p), expansion.roughness]
        added = np.arange(groups.size) >= p
        return cls(groups, roughness, np.sqrt(group_norms(1 / roughness, groups)), added)

    def pooled(self, pilot: Floats) -> Floats:
        """Give each coefficient of a first fit the size of its group."""
        return group_norms(pilot, self.groups)

    def apply(self, penalty: Penalty, reweighting: Floats | float) -> Penalty:
        """Group a penalty, whose factors a first fit has multiplied by `reweighting`.

        A curve takes only the root of that, since its penalty is also what keeps it smooth.
        """
        smoothing = np.where(self.added, reweighting**-0.5, 1.0)
        return penalty._replace(
            factor=penalty.factor * smoothing * self.weight * self.roughness,
            ridge=penalty.ridge * self.roughness**2,
            groups=self.groups,
        )


def added_factors(expansion: Expansion, factor: Floats) -> Floats:
    """Return the added columns' penalty factors: their parents' largest, with one for a zero."""
    first, second = expansion.parents.T
    positive = np.where(factor > 0, factor, 1.0)
    return np.maximum(positive[:, first], positive[:, np.where(second < 0, first, second)])
