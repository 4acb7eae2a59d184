"""The curve that times and statuses show by themselves, to hold predictions against."""

import numpy as np

from multidiscom._typing import Floats
from multidiscom.families import Record


def aalen_johansen(
    y: Record, weight: Floats, end: float, cause: int | None
) -> tuple[Floats, Floats, float]:
    """The steps and heights of a cause's incidence from time 0 to `end`, and its variance there.

    For any cause, which is None, they are one minus Kaplan and Meier's, and Greenwood's variance.
    """
    status, entry = y.marks["event"], y.marks.get("entry", 0 * y.value)
    times = np.unique(y.value[(status > 0) & (y.value <= end)])

    def from_then_on(values: Floats, weight: Floats) -> Floats:
        passed = np.bincount(times.searchsorted(values, "right"), weight, times.size + 1)
        return passed[::-1].cumsum()[::-1][1:]

    at_risk = from_then_on(y.value, weight) - from_then_on(entry, weight * (entry > 0))
    wanted = status > 0 if cause is None else status == cause + 1
    ended = weight * (y.value <= end) * np.array([status > 0, wanted])
    place = times.searchsorted(y.value)
    every, own = (np.bincount(place, each, times.size + 1)[:-1] / at_risk for each in ended)
    before = np.r_[1, np.cumprod(np.maximum(1 - every, 0))][:-1]
    risks = np.r_[0, np.cumsum(before * own)]
    # The delta method, over each step's multinomial shares.
    later = np.divide(risks[-1] - risks[1:], 1 - every, out=0 * own, where=every < 1)
    terms = before**2 * own * (1 - own) + (later * every - 2 * before * own) * later * (1 - every)
    return np.r_[0, times], risks, float((terms / at_risk).sum())
