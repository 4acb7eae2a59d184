"""The cells of a time to an event: where each row lies on a clock, and under a baseline."""

import math

import numpy as np

from multidiscom._guards import ROUNDING, TINY
from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families.clock import Clock
from multidiscom.families.parts import Readings, Record
from multidiscom.families.truncation import NARROW


def spans(clock: Clock, y: Record, ended: Mask) -> tuple[Floats, Floats]:
    """Return the clock at the ends of each row's span and at its entry, and the part that it takes.

    A censored row lies past its time. An event spans its time's jump, or at least a narrow
    interval, and takes a narrow part of that about any average moment. With the mark `since` it
    takes all from then on, and the other causes are outlived for half of that.
    """
    entry = y.marks.get("entry", 0 * y.value)
    start, (before, moment, now) = clock(entry) * (entry > 0), clock.place(y.value, ended)
    if "since" in y.marks:
        before, parts = clock(y.marks["since"]), np.tile([0.0, 1.0], (now.size, 1))
        first, flat = np.where(ended, before, (before + now) / 2), ended & (now <= before)
        first[flat], now[flat] = 0, ROUNDING**2  # all but impossible, and yet an interval
    else:
        whole = np.isnan(moment)
        moment = np.maximum(
            np.where(whole, (before + now) / 2, moment), start * (1 + ROUNDING) + ROUNDING
        )
        around = np.minimum(before, moment * (1 - NARROW / 2)), moment * (1 + NARROW / 2)
        first = np.where(ended, np.maximum(around[0], start), now)
        now = np.where(now - before < NARROW * moment, around[1], now)
        taken = start[:, None] + np.outer(moment - start, [1 - NARROW / 2, 1 + NARROW / 2])
        parts = (taken - first[:, None]) / np.maximum(now - first, TINY)[:, None]
        parts[whole] = 0, 1
    parts[~ended], idle = (0, np.inf), ~ended & (first <= start)
    first[idle] = start[idle] = 0  # nobody failed while they were at risk
    return np.c_[first, np.where(ended, now, np.inf), start], parts


def estimable(
    run: Ints, readings: list[Readings], ends: Mask, rows: Mask, whole: bool
) -> tuple[bool, Ints]:
    """Return whether every baseline has an event in some rows, and the gaps that they cannot tell.

    A fold may lack the events that keep two thresholds apart, or the first or last one finite.
    `whole` says that every event takes the whole of its span.
    """
    inner = np.r_[False, run[1:] == run[:-1], False]
    told, seen = np.zeros((2, run.size), bool)
    reached, outlived = inner[:-1].copy(), inner[1:].copy()
    for own, ended in zip(readings, ends & rows, strict=True):
        (left, right), (at_left, at_right) = own.index.T, own.weight.T >= 1 - ROUNDING
        reached[left[1, ended & at_left[1]]] = True
        outlived[right[0, rows & at_right[0]]] = True
        endless = at_right[1] & ~outlived[right[1]] & ((own.fixed[:, 1] == 1) | whole)
        seen[right[1, ended]] = True
        told[right[1, ended & ~endless & (right[0] + at_right[0] == right[1])]] = True
    empty = np.flatnonzero(inner[1:-1] & ~(told[1:] & reached[:-1]))
    return bool(np.isin(run, run[seen]).all()), empty


@kernel
def hazard_ends(local: Floats, parts: Floats, ends: Floats, slopes: Floats) -> None:
    """Write minus the log hazard since entry at each end of the cells, the later first.

    `local` has minus the log baseline at the `spans`. `slopes` (n, 2, L) gets the derivatives.
    """
    for i in range(len(local)):
        first, last = math.exp(-local[i, 0]), math.exp(-local[i, 1])
        start = math.exp(-local[i, 2]) if local.shape[1] > 2 else 0.0
        for end in range(2):
            part = parts[i, 1 - end]
            later = part * last if 0 < abs(part) < np.inf else 0.0
            hazard = (1 - part) * first + later - start
            if part == np.inf or hazard <= ROUNDING * first:
                ends[i, end] = -np.inf if part == np.inf else np.inf
                continue
            ends[i, end] = -math.log(hazard)
            slopes[i, end, 0], slopes[i, end, 1] = (1 - part) * first / hazard, later / hazard
            slopes[i, end, 2:] = -start / hazard
