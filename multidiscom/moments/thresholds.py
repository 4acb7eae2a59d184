"""The intercepts and thresholds of latent responses: where they start, and how they improve.

Those of a response with no unit are held in proportion to its latent total standard deviation.
There they are close to those of its marginal distribution, whatever the coefficients.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multidiscom._guards import ROUNDING
from multidiscom._jit import kernel
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.families import Layout


class Thresholds(NamedTuple):
    """An intercept for each latent column, and each response's thresholds."""

    intercept: Floats
    cuts: list[Floats]
    unit: Floats | None = None  # of each latent column, once they go with a solution

    def of_solution(self, layout: Layout, covariance: Floats) -> tuple[Floats, list[Floats]]:
        """Return the intercepts on the coefficients' scale, and the thresholds on the link's."""
        assert self.unit is not None
        ratio = layout.stretch(self.unit, covariance)
        each = zip(self.cuts, layout.plans, layout.columns, strict=True)
        return self.intercept * self.unit, [cuts * ratio[k][plan.column] for cuts, plan, k in each]

    @property
    def flat(self) -> Floats:
        """All of them as one vector."""
        return np.concatenate((self.intercept, *self.cuts))

    def like(self, flat: Floats, layout: Layout) -> "Thresholds | None":
        """Return the thresholds that a vector holds, within their bounds, if they keep order."""
        ends = np.cumsum([part.size for part in (self.intercept, *self.cuts[:-1])])
        intercept, *cuts = np.split(flat, ends)
        each = list(zip(layout.plans, cuts, self.cuts, strict=True))
        if not all(plan.keeps_order(new, old) for plan, new, old in each if new.size > 1):
            return None
        return Thresholds(intercept, [np.maximum(new, plan.lowest) for plan, new, _ in each])


def marginal_thresholds(
    layout: Layout, records: Floats, weight: Floats
) -> tuple[Thresholds, list[Floats]]:
    """Return those that suit no predictors, and the directions in which they can be estimated.

    Those are for the intercepts, and then for each response. A fold may lack a level, which leaves
    none, or the events between two thresholds, which then move together.
    """
    intercept, free = np.zeros(layout.owner.size), np.ones(layout.owner.size, bool)
    cuts, directions = [], []
    for (family, y), part in zip(layout.split(records), layout.columns, strict=True):
        intercept[part], own, free[part], empty = family.start(y, weight)
        group = np.cumsum(~np.isin(np.arange(own.size) - 1, empty))
        cuts.append(own)
        directions.append(1.0 * (group[:, None] == np.unique(group)[: own.size * free[part][0]]))
    return Thresholds(intercept, cuts), [np.eye(free.size)[:, free], *directions]


@dataclass
class Slopes:
    """The mean log-likelihood's derivatives in the intercepts, and then in the thresholds."""

    gradients: list[Floats]
    informations: list[Floats]
    directions: list[Floats]

    @lazy
    def _along(self) -> list[tuple[Floats, Floats]]:
        each = zip(self.gradients, self.informations, self.directions, strict=True)
        return [(g @ d, d.T @ h @ d + ROUNDING * np.eye(d.shape[1])) for g, h, d in each]

    @property
    def violation(self) -> float:
        """The largest gradient, over the root of its information."""
        ratios = [slope / np.sqrt(information.diagonal()) for slope, information in self._along]
        return float(np.abs(np.concatenate(ratios)).max(initial=0))

    def newton(self, layout: Layout) -> Floats:
        """Return a flat step: of the intercepts together, and of each response's gaps."""
        each = zip(self.directions, self._along, strict=True)
        steps = [d @ np.linalg.solve(h, g) if g.any() else 0 * d.sum(axis=1) for d, (g, h) in each]
        for plan, step, slope, information in zip(
            layout.plans, steps[1:], self.gradients[1:], self.informations[1:], strict=True
        ):
            # A shift of all a column's thresholds is its intercept's work.
            for column in range(plan.column[-1] + 1 if step.any() else 0):
                own = 1.0 * ((plan.column == column) & (plan.run >= 0))
                step -= own * (own @ slope) / (own @ information @ own)
        return np.concatenate(steps)


@kernel
def add_slopes(
    index: Ints,
    weight: Floats,
    share: Floats,
    local: Floats,
    scores: Floats,
    ends: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """Add a column's part, from the `local` gradients. The scores are taken to be straight."""
    n, size, few = index.shape
    for i in range(n):
        for a in range(size):
            low, high = scores[i, 0, 3 + a], scores[i, 1, 3 + a]
            low, high = ends[i, 2] * low + ends[i, 3] * high, ends[i, 3] * low + ends[i, 4] * high
            for u in range(few):
                gradient[index[i, a, u]] += share[i] * weight[i, a, u] * local[i, a]
            for b in range(size):
                entry = share[i] * (low * scores[i, 0, 3 + b] + high * scores[i, 1, 3 + b])
                for u in range(few):
                    for v in range(few):
                        both = weight[i, a, u] * weight[i, b, v]
                        information[index[i, a, u], index[i, b, v]] += entry * both
