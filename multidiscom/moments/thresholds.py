"""The intercepts and thresholds of latent responses: where they start, and how they improve.

Those of a response with no unit are held in units of its latent total standard deviation. There
they are close to the normal quantiles of its marginal distribution, whatever the coefficients.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats, Mask
from multidiscom.families import Cells, Layout


class Thresholds(NamedTuple):
    """An intercept for each latent column, and each response's thresholds."""

    intercept: Floats
    cuts: list[Floats]
    unit: Floats | None = None  # of each latent column, once they go with a solution

    def in_latent_units(self, layout: Layout) -> tuple[Floats, list[Floats]]:
        """Return the intercepts and thresholds on the scale of the solution's coefficients."""
        assert self.unit is not None
        cuts = [
            own * self.unit[part.start] for own, part in zip(self.cuts, layout.columns, strict=True)
        ]
        return self.intercept * self.unit, cuts

    def moved(self, step: "Thresholds", length: float) -> "Thresholds":
        """Go some way along a step."""
        cuts = [cut + length * change for cut, change in zip(self.cuts, step.cuts, strict=True)]
        return Thresholds(self.intercept + length * step.intercept, cuts)

    @property
    def flat(self) -> Floats:
        """All of them as one vector."""
        return np.concatenate((self.intercept, *self.cuts))

    def like(self, flat: Floats) -> "Thresholds":
        """Return the thresholds, of these sizes, that a vector holds."""
        ends = np.cumsum([part.size for part in (self.intercept, *self.cuts[:-1])])
        intercept, *cuts = np.split(flat, ends)
        return Thresholds(intercept, cuts)

    @property
    def rising(self) -> bool:
        """Whether every response's thresholds are in order."""
        return all((cuts[1:] > cuts[:-1]).all() for cuts in self.cuts)


def marginal_thresholds(layout: Layout, cells: Cells, weight: Floats) -> tuple[Thresholds, Mask]:
    """Return those that suit no predictors, and whether each latent column's can be estimated.

    They cannot if a level has no rows, as may happen in a fold.
    """
    intercept, cuts, free = np.zeros(layout.owner.size), [], np.ones(layout.owner.size, bool)
    for family, part in zip(layout.families, layout.columns, strict=True):
        start = family.start(
            Cells(cells.lower[:, part], cells.upper[:, part], cells.rival[:, part]), weight
        )
        intercept[part], free[part] = start.intercept, start.free
        cuts.append(start.cuts)
    return Thresholds(intercept, cuts), free


class Slopes(NamedTuple):
    """The mean log-likelihood's derivatives in the `Thresholds`."""

    intercept: Floats
    information: Floats
    cuts: list[Floats]  # for each response: the gradient, and the information's two diagonals

    def violation(self, free: Mask, layout: Layout) -> float:
        """Return the largest gradient, over the root of its information."""
        pairs = [(self.intercept[free], self.information.diagonal()[free])]
        pairs += [
            (cuts[0], cuts[1])
            for cuts, part in zip(self.cuts, layout.columns, strict=True)
            if free[part.start]
        ]
        slope, curvature = np.hstack(pairs)
        return float(np.sqrt(np.max(slope**2 / np.maximum(curvature, ROUNDING), initial=0.0)))

    def newton(self, free: Mask, layout: Layout) -> Thresholds:
        """Return a step: of the intercepts together, and of each response's gaps."""
        shift, steps = np.zeros(free.size), []
        information = self.information[np.ix_(free, free)]
        shift[free] = np.linalg.solve(
            information + ROUNDING * np.eye(free.sum()), self.intercept[free]
        )
        for (slope, own, beside), part in zip(self.cuts, layout.columns, strict=True):
            steps.append(np.zeros(slope.size))
            if slope.size > 1 and free[part.start]:
                bands = np.array([np.roll(beside, 1), own + ROUNDING, beside])
                common = slope.sum() / max(own.sum() + 2 * beside[:-1].sum(), ROUNDING)
                steps[-1] = solve_banded((1, 1), bands, slope, check_finite=False) - common
        return Thresholds(shift, steps)
