"""Weights that let the subjects whose fate is known at a horizon stand for everyone."""

import numpy as np

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats, Ints
from multidiscom.families import Record
from multidiscom.families.measures import Estimate


class Followed:
    """The Kaplan-Meier curve of any event up to a horizon, as a `mass` on each row.

    Rows that end at t share its drop there, and those that reach the horizon share what is left.
    These are the inverse probability of censoring weights, and they allow for delayed entry too.
    If the curve is not known as far as the horizon, every mass is NaN.
    """

    def __init__(self, y: Record, weight: Floats, horizon: float) -> None:
        entry, early = y.marks.get("entry", 0 * y.value), y.marks["event"] > 0
        early &= y.value <= horizon
        self.times = np.unique(y.value[early])
        reached = ~early & (y.value >= horizon) & (entry < horizon)
        # A row is at risk from its step `start` to its step `last`. The horizon is one more step.
        self.start = self.times.searchsorted(entry, "right") * (entry > 0)
        self.last = self.times.searchsorted(y.value, "right") - 1 + reached
        self.known, self.weight = early | reached, weight
        self.at_risk = (self._sum(self.start, weight) - self._sum(self.last + 1, weight)).cumsum()
        self.ended = self._sum(self.last[self.known], weight[self.known])
        self.left = self.at_risk - self.ended
        self.left[self.left < ROUNDING * weight.sum()] = 0
        before = np.r_[1, _ratio(self.left, self.at_risk).cumprod()[:-1]]
        self.share = _ratio(before, self.at_risk)[self.last] * self.known
        # The follow-up may stop short, or a risk set may die out before others enter.
        self.whole = abs(self.share @ weight - 1) < ROUNDING**0.5 and self.share[self.known].all()
        self.mass = self.share * weight * (1 if self.whole else np.nan)

    def _sum(self, steps: Ints, values: Floats) -> Floats:
        return np.bincount(steps, values, self.times.size + 2)[:-1].astype(float)

    def through(self, estimate: Estimate) -> Estimate:
        """Turn a derivative in the masses into one in the rows' weights, by the chain rule."""
        known, last = self.known, self.last
        own = self._sum(last[known], (estimate.influence * self.mass)[known])
        later = _ratio(own.sum() - own.cumsum(), self.left)
        exposed = np.r_[0, _ratio(later * self.ended - own, self.at_risk).cumsum()]
        direct = estimate.influence * self.share - known * later[last]
        return Estimate(estimate.value, direct + exposed[last + 1] - exposed[self.start])

    def curve(self, rows: Floats) -> Floats:
        """Return the share that has ended among some rows by each of `times`: Aalen-Johansen's."""
        drops = (self.share * self.weight * rows)[self.known]
        return self._sum(self.last[self.known], drops)[:-1].cumsum()


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)
