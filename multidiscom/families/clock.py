"""The time scale of a baseline: the log of a sample's own cumulative hazard.

On it a baseline is all but a straight line, whatever the hazard's shape, so a few knots follow it.
A fit reads it at every event. A model keeps it only at times that five subjects share, and at the
means of five or more.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import digamma

from multidiscom._guards import ROUNDING, TINY
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families.parts import Cohort
from multidiscom.families.truncation import NARROW

MIN_EVENTS = 6  # three for each of two knots
_CROWD = 5  # subjects, so that no time that is kept is one subject's
_MAX_NODES, _MAX_KNOTS = 500, 16


@dataclass(frozen=True, eq=False)
class Clock:
    """A cumulative hazard: a part that is linear between `times`, and a jump at each of `ties`.

    The last of `times` is the end of follow-up.
    """

    times: Floats
    smooth: Floats
    ties: Floats
    jumps: Floats
    exposed: Floats  # the hazard of its own jump that an event was at risk for, on average, or NaN
    heights: Floats  # the log hazards at which the baseline is estimated
    public: "Clock | None" = None  # what a model may keep, if this has subjects' own times

    @classmethod
    def of(cls, time: Floats, entry: Floats, event: Mask, cohort: Cohort) -> "Clock":
        """Return that of rows which all have weight. It may have too few knots to use."""
        weight, times = cohort.weight, np.unique(time)
        place, started = times.searchsorted(time), times.searchsorted(entry, "right") * (entry > 0)
        passing = np.bincount(place + 1, weight) - np.bincount(started, weight, times.size + 1)
        at_risk, ended = -passing.cumsum()[:-1], np.bincount(place, weight * event)
        # Efron's rule: tied events leave the risk set one by one, in an unknown order.
        count = np.maximum(np.bincount(place, cohort.copies * event), 1)
        left = np.maximum(at_risk - ended, 0) * count / np.maximum(ended, ROUNDING * at_risk)
        steps = (digamma(left + count + 1) - digamma(left + 1)) * (ended > 0)
        # That would understate what absent predictors add, so then a tie's moment is left open.
        exposed = np.where(cohort.complete | (count < 2), 1 - left * steps / count, np.nan)

        mass, every = np.bincount(place, subjects(cohort, time, event)), ended > 0
        tied = (mass >= _CROWD - ROUNDING) | ((times == 0) & every)
        nodes, smooth = _smoothed(time, event & ~tied[place], cohort, steps * ~tied, times[tied])
        heights = _heights(np.log(steps.cumsum()[every]), mass.cumsum()[every])
        public = cls(nodes, smooth, times[tied], steps[tied], exposed[tied], heights)
        return cls(nodes, 0 * smooth, times[every], steps[every], exposed[every], heights, public)

    @property
    def knots(self) -> Floats:
        """The times at which the `heights` are reached, as far as a model may know them."""
        clock = self.public or self
        times = np.union1d(clock.times, clock.ties)
        return np.interp(np.exp(self.heights), clock(times), times)

    def __call__(self, time: Floats, before: bool = False) -> Floats:
        """Return the hazard up to each time, or up to just before it."""
        ties = self.ties.searchsorted(time, "left" if before else "right")
        return np.interp(time, self.times, self.smooth) + np.r_[0, self.jumps.cumsum()][ties]

    def place(self, time: Floats, ended: Mask) -> tuple[Floats, Floats, Floats]:
        """Return the hazards just before an event, at its average moment, and at its time."""
        before, now = self(time, before=True), self(time)
        return (
            before,
            np.minimum(before + np.r_[self.exposed, 0][self.ties.searchsorted(time)], now),
            now,
        )

    def basis(self, hazard: Floats) -> tuple[Ints, Floats]:
        """Return the two knots that give the baseline at each hazard, and their weights.

        Past each end it follows the chord of that half of the knots. 0 and ∞ have no weights.
        """
        knots, finite = self.heights, (hazard > 0) & (hazard < np.inf)
        last, half, logs = knots.size - 1, knots.size // 2, np.log(np.where(finite, hazard, 1))
        right = np.clip(knots.searchsorted(logs), 1, last)
        left = np.where(logs > knots[-1], last - half, right - 1)
        right = np.where(logs < knots[0], half, right)
        share = (logs - knots[left]) / (knots[right] - knots[left])
        return np.stack((left, right), -1), np.stack((1 - share, share), -1) * finite[..., None]

    def baseline(self, time: Floats, thresholds: Floats, sign: int) -> Floats:
        """Return the threshold at each time. They rise with it if `sign` is 1."""
        index, weight = self.basis(hazard := self(time))
        return np.where(hazard > 0, (thresholds[index] * weight).sum(axis=-1), -sign * np.inf)


def competing(clocks: list[Clock]) -> list[Clock]:
    """Enlarge the causes' jumps where they tie, so that a sample has Aalen and Johansen's shares.

    Cox's fit of one cause keeps those who had another at risk to the end of the tie.
    """
    if len(clocks) == 1:
        return clocks
    ties = np.unique(np.hstack([clock.ties for clock in clocks]))
    shares = -np.expm1([clock(ties, before=True) - clock(ties) for clock in clocks])
    total = np.clip(shares.sum(axis=0), TINY, 1 - ROUNDING)
    pairs = zip(clocks, -np.log1p(-total) / total * shares, strict=True)
    return [replace(clock, ties=ties, jumps=own, exposed=own / 2) for clock, own in pairs]


def spaced_times(clocks: list[Clock], size: int, end: float) -> Floats:
    """Return some times up to `end`, at about equal steps among the causes' events."""
    times = np.unique(np.hstack([np.r_[clock.times, clock.ties] for clock in clocks]))
    times = np.r_[times[(times > 0) & (times < end)], min(end, times[-1])]
    return np.unique(times[np.linspace(times.size - 1, 0, size, endpoint=False).astype(np.intp)])


def baselines_of(events: np.ndarray, follow_up: Floats) -> Ints:
    """Number the strata's baselines, given their events by cause. Those with too few share one."""
    fewest, strata = events.min(axis=0), np.arange(follow_up.size)
    order = np.lexsort((follow_up, fewest))
    enough = (events[:, order].cumsum(axis=1) >= MIN_EVENTS - ROUNDING).all(axis=0)
    shared = order[: max(enough.argmax() + 1, (fewest < MIN_EVENTS).sum())]
    own = np.where(np.isin(strata, shared), shared.min(), strata)
    return np.unique(own, return_inverse=True)[1]


def subjects(cohort: Cohort, time: Floats, rows: Mask) -> Floats:
    """Return what each of some rows counts for. A subject counts once at each of its times."""
    if cohort.subject is None:
        return cohort.copies * rows
    return 1.0 * rows * ~pd.DataFrame(np.c_[time, cohort.subject, rows]).duplicated().to_numpy()


def _smoothed(time: Floats, loose: Mask, cohort: Cohort, steps: Floats, ties: Floats) -> Floats:
    """Return the times and hazards that stand for the `steps` of the events that few share.

    They are the means of equal shares, the first and last of the ties, and the end of follow-up.
    """
    (times, place), counted = np.unique(time, return_inverse=True), subjects(cohort, time, loose)
    mass, last, subject = np.bincount(place, counted).astype(float), cohort.copies, cohort.subject
    size = int(np.clip(mass.sum() // _CROWD, 2, _MAX_NODES))
    ends = np.linspace(0, mass.sum(), 1 + size * (mass.sum() >= MIN_EVENTS))
    nodes = np.array([_means(each, mass, ends) for each in (times, steps.cumsum() - steps / 2)])
    if subject is not None:
        # One subject's several times may fill neither a share nor the end of follow-up.
        order = subject[counted > 0][np.argsort(time[counted > 0], kind="stable")]
        shares = zip(np.ceil(ends[:-1]).astype(int), ends[1:].astype(int), strict=True)
        nodes = nodes[:, [np.ptp(order[a:b]) > 0 for a, b in shares]]
        longest = pd.Series(time).groupby(subject).transform("max").to_numpy()
        last = subjects(cohort, time, time == longest)
    followed = np.bincount(place, last)[::-1].astype(float)
    end = _means(times[::-1], followed, np.array([0, min(_CROWD, last.sum())])) * (1 + ROUNDING)
    anchors = np.r_[ties[:1], ties[-1:], end]
    nodes = np.c_[
        [0, 0], nodes, [anchors, steps.cumsum()[times.searchsorted(anchors, "right") - 1]]
    ]
    return np.maximum.accumulate(nodes[:, np.argsort(nodes[0], kind="stable")], axis=1)


def _heights(logs: Floats, passed: Floats) -> Floats:
    """Choose knots among the events' log hazards, which tell nobody's time.

    They are closer at the ends, where few events pin the curve, but wider than an event's span.
    """
    gaps = max(round(2 * np.ptp(passed) / MIN_EVENTS), 1)
    shares = np.round(gaps * np.sin(np.linspace(0, np.pi / 2, _MAX_KNOTS)) ** 2) / gaps
    wanted = passed[0] + np.ptp(passed) * shares
    heights = logs[np.unique(np.abs(passed - wanted[:, None]).argmin(axis=1))]
    for k in range(heights.size - 2, 0, -1):
        if min(heights[k + 1] - heights[k], heights[k] - heights[0]) < 4 * NARROW:
            heights = np.delete(heights, k)
    return heights


def _means(values: Floats, mass: Floats, ends: Floats) -> Floats:
    """Return the mean of the values between each two ends of their cumulative mass."""
    totals = np.interp(ends, np.r_[0, mass.cumsum()], np.r_[0, (mass * values).cumsum()])
    return np.diff(totals) / np.diff(ends)
