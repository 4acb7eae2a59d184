"""One fitted baseline of a time to an event, and the curves that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from multidiscom._typing import Floats
from multidiscom.families import incidence
from multidiscom.families.clock import Clock, competing, spaced_times
from multidiscom.families.links import normal_scores
from multidiscom.families.parts import Law

_STEPS = 64  # of the integral of a cumulative incidence


@dataclass(frozen=True)
class Baseline:
    """Each cause's clock and thresholds. They rise with time if `sign` is 1."""

    clocks: list[Clock]
    thresholds: list[Floats]
    link: str
    sign: int

    def cuts(self, times: Floats) -> Floats:
        """Return each cause's threshold at some times, on a last axis."""
        pairs = zip(competing(self.clocks), self.thresholds, strict=True)
        return np.stack([clock.baseline(times, own, self.sign) for clock, own in pairs], axis=-1)

    def hazards(self, times: Floats) -> Floats:
        """The same for the cumulative hazards, if they are proportional."""
        return np.exp(-self.cuts(times))

    def grid(self, end: float = np.inf) -> Floats:
        """Return the times up to `end` over which an incidence is summed."""
        return spaced_times(self.clocks, _STEPS, end)

    def curve(self, law: Law, times: Floats) -> Floats:
        """Return the chance of no event, by the `times` in each subject's row."""
        if len(self.clocks) > 1:
            return incidence.event_free(law, self.hazards(times))
        mean, hidden = (each.repeat(times.shape[1]) for each in (law.mean, law.hidden))
        scores = normal_scores(self.link, mean, hidden, self.cuts(times).reshape(-1, 1))[:, 0, 0]
        return ndtr(-self.sign * scores).reshape(times.shape)

    def incidence(self, law: Law, times: Floats, cause: int) -> Floats:
        """Return the chance of a first event of one of several causes, by each time."""
        grid = np.r_[-1, self.grid()]
        before = grid.searchsorted(times, "right") - 1
        return incidence.incidence(law, self.hazards(grid), self.hazards(times), before, cause)

    def first_passages(self, scores: Floats) -> Floats:
        """Return the event times at which each cause's threshold passes its row of `scores`."""
        times = np.unique(np.hstack([clock.ties for clock in self.clocks]))
        pairs = zip(self.sign * self.cuts(times).T, self.sign * scores, strict=True)
        return np.r_[times, np.inf][np.array([cuts.searchsorted(own) for cuts, own in pairs])]
