"""A time to an event, right-censored: a latent response is a rising function h of the time.

The thresholds are h at some knots. Between them h is linear in log time, so no distribution is
assumed; past them it goes on straight, which gives a log-normal tail.
"""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.families.base import SIX_DIGITS, Cells, Cohort, Column, Event, Law, Record
from multidiscom.families.levels import Cut
from multidiscom.families.measures import concordance

_MAX_KNOTS = 16  # grouping a normal variable so finely loses about 2% of its information
_EVENTS_PER_KNOT = 5  # so that no knot is one subject's time
_MIN_EVENTS = 6  # three for each of two knots
_CHANCE, _MATERIAL = 1e-3, 0.05  # a p-value, and a difference between two shares
_LONGEST = np.log(np.finfo(float).max) / 2  # a log time whose square is still a number


@dataclass(frozen=True)
class Survival(Cut):
    """A time to an event, or to the end of follow-up.

    Parameters
    ----------
    event : str or int
        The column of Y, by name or position, that is 1 or True for an event and 0 or False for a
        censored time. It is not a response.
    knots : list of float, default=[]
        The times at which the transformation is estimated. A fit learns them.

    Examples
    --------
    >>> from multidiscom import MultiDISCOMCV, Survival
    >>> model = MultiDISCOMCV(families={"days": Survival(event="died")})
    """

    event: str | int
    knots: list[float] = field(default_factory=list)

    name = "survival"
    roles = ("event",)
    timed = True
    scale = "probit, positive for longer times"
    assumes = "Censoring was assumed to be uninformative."
    measure = "concordance"
    reported = ("concordance",)

    @property
    def places(self) -> list[float]:
        return self.knots

    def read(self, column: Column, **others: Column) -> Record:
        """A time that is censored at zero, or has no status, says nothing."""
        status = others["event"]
        time, event = column.numbers(), status.numbers()
        if (wrong := (time < 0) | np.isinf(time)).any():
            raise InputError(
                f"Response {column.name!r} has a negative or infinite time, {time[wrong][0]:g}, in "
                f"row {column.row(wrong)}. Correct it, or declare it with missing=."
            )
        if (wrong := ~(np.isin(event, (0, 1)) | np.isnan(event))).any():
            raise InputError(
                f"Column {status.name!r} marks the events of {column.name!r}, so it must be 1 for "
                f"an event and 0 for a censored time; row {column.row(wrong)} has "
                f"{event[wrong][0]:g}. Recode it."
            )
        _require_both(time, event, column.name, status.name)
        return Record(np.where(time + event > 0, time, np.nan), {"event": event})

    def settle(self, y: Record, cohort: Cohort, response: str) -> Self:
        """Put a knot at the mean of each equal share of the event times, or at a common one.

        A subject counts once at each of its times, however many rows say so.
        """
        time, copies, subject = y.value, cohort.copies, cohort.subject
        events = np.flatnonzero(_happened(y) & (copies > 0))
        if subject is not None:
            events = events[np.unique(np.c_[time, subject][events], axis=0, return_index=True)[1]]
        times, place = np.unique(time[events], return_inverse=True)
        mass = np.bincount(place, copies[events] if subject is None else None, times.size)
        if (count := events.size) < _MIN_EVENTS:
            raise InputError(
                f"Response {response!r} has {count or 'no'} event{'s' * (count != 1)} in "
                f"{self.event!r}, and a survival curve needs at least {_MIN_EVENTS}. Remove it."
            )
        size = int(np.clip(mass.sum() // _EVENTS_PER_KNOT, 2, _MAX_KNOTS))
        ends, passed = np.linspace(0, mass.sum(), size + 1), np.r_[0, np.cumsum(mass)]
        means = np.diff(np.interp(ends, passed, np.r_[0, np.cumsum(mass * times)])) / ends[1]
        middle = np.searchsorted(passed[1:], (ends[:-1] + ends[1:]) / 2 * (1 - ROUNDING))
        knots = np.where(mass[middle] >= _EVENTS_PER_KNOT, times[middle], means * (1 + ROUNDING))
        if subject is not None:
            # A share that one subject's several times fill would be that subject's alone.
            first, last = np.searchsorted(passed[1:], [ends[:-1] + 0.5, ends[1:] - 0.5])
            shares = ((a <= place) & (place <= b) for a, b in zip(first, last, strict=True))
            knots = knots[[np.ptp(subject[events[share]]) > 0 for share in shares]]
        # Each knot needs an event since the last, and the last needs someone who outlived it.
        outlived = np.where(_happened(y), time > knots[:, None], time >= knots[:, None])
        knots = knots[(knots > 0) & (outlived @ copies > 0)]
        knots = knots[np.unique(np.searchsorted(times, knots, "right"), return_index=True)[1]]
        if knots.size < 2:
            raise InputError(
                f"The events of response {response!r} fall at too few different times for a "
                "survival curve. Fit whether the event happened, as a binary response."
            )
        return replace(self, knots=knots.tolist())

    def sort_keys(self, y: Record) -> Floats:
        return np.where(_happened(y), y.value, -y.value)[:, None]

    def cells(self, y: Record) -> Cells:
        """An event lies between two knots. A censored time counts as the nearest knot, or zero."""
        knots, time, happened = np.array(self.knots), np.nan_to_num(y.value), _happened(y)
        before = np.searchsorted(knots, time)
        outlived = np.searchsorted((np.r_[0, knots[:-1]] + knots) / 2, time)
        lower = np.where(happened, before, outlived).astype(float)
        return Cells.between(lower, np.where(happened, before, knots.size) + 1.0)

    def strata(self, y: Record) -> Floats:
        return np.where(y.seen, y.marks["event"], np.nan)

    def predict(self, law: Law) -> Floats:
        """Return the median time."""
        return self.quantile(law, 0.5)

    def quantile(self, law: Law, share: float) -> Floats:
        logs = _extended(law.quantile(share), law.thresholds, np.log(self.knots))
        return np.exp(np.minimum(logs, _LONGEST))

    def curve(self, law: Law, times: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            latent = _extended(np.log(times), np.log(self.knots), law.thresholds)
        return ndtr((law.mean - latent) / law.deviation)

    def baseline(self, y: Record, weight: Floats) -> Floats:
        return np.ones(())  # only the order of times is scored

    def residuals(self, y: Record, law: Law) -> Floats:
        """Return the martingale residuals."""
        with np.errstate(divide="ignore"):
            return np.log(self.curve(law, y.value[:, None])[:, 0]) + y.marks["event"]

    def measures(self, y: Record, forecast: Floats, weight: Floats) -> dict[str, float]:
        found = concordance(y.value, _happened(y), forecast, weight)
        return {"score": 2 * found - 1, "concordance": found, "events": float(_happened(y).sum())}

    def tally(self, y: Record) -> dict[str, float]:
        events = int(_happened(y).sum())
        return {"events": events, "censored": len(y.value) - events, "follow_up": y.value.sum()}

    def describe(self) -> str:
        return (
            f"a right-censored time to {self.event}, normal after a monotone transformation "
            f"estimated at {len(self.knots)} times, with probit coefficients, positive for "
            "longer times"
        )

    def sides(self, y: Record) -> Mask:
        return _happened(y)[None]

    def events(self, y: Record, weight: Floats, horizon: Any, response: str) -> list[Event]:
        """Return the event by the horizon, or else by about the middle knot."""
        first, last = self.knots[0], self.knots[-1]
        if horizon is None:
            horizon = np.clip(float(f"{self.knots[len(self.knots) // 2]:.3g}"), first, last)
        time = float(horizon) if isinstance(horizon, Real) else np.nan
        if not first * (1 - SIX_DIGITS) <= time <= last * (1 + SIX_DIGITS):
            raise InputError(
                f"horizon must lie among the events of {response!r}, between {first:g} and "
                f"{last:g}; got {horizon!r}."
            )
        logs = np.log(self.knots)
        threshold = np.array([np.interp(np.log(time), logs, each) for each in np.eye(logs.size)])
        cells = Cells.between(np.full(1, -np.inf), np.zeros(1))
        return [Event(f"{self.event} by {time:g}", cells, threshold)]


def _happened(y: Record) -> Mask:
    return y.seen & (y.marks["event"] == 1)


def _require_both(time: Floats, event: Floats, name: str, marks: str) -> None:
    """A row with only a time or only a status is left out, which must not go with the status."""
    timed, sides = ~np.isnan(time), np.array([event == 1, event == 0])
    blank, total = (sides & ~timed).sum(axis=1), sides.sum(axis=1)
    # A few are censored at once, having never come back. If most are, zero stands for a blank.
    zeros = (sides[1] & (time == 0)).sum()
    blank[1] += zeros * (2 * zeros > total[1])
    if blank.any() and total.all() and np.ptp(blank / total) > _MATERIAL:
        from scipy.stats import fisher_exact  # slow to import

        if fisher_exact([blank, total - blank]).pvalue < _CHANCE:
            raise InputError(
                f"Response {name!r} has no time in {blank[0]:,} of the {total[0]:,} rows with an "
                f"event in {marks!r}, and in {blank[1]:,} of the {total[1]:,} without. Leaving "
                "those out would bias survival. Give a censored row the time when it was last "
                "followed. If a time really is unknown, make its status missing too."
            )
    unmarked = (timed & np.isnan(event)).sum()
    if total[0] and not total[1] and unmarked > _MATERIAL * timed.sum():
        raise InputError(
            f"Column {marks!r} is 1 or blank, so the {unmarked:,} rows that have a time in "
            f"{name!r} and no event would be left out. Write 0 for a censored time. If a status "
            "really is unknown, make its time missing too."
        )


def _extended(at: Floats, x: Floats, y: Floats) -> Floats:
    """Interpolate, and go on past each end along the chord of that half of the points."""
    half = len(x) // 2
    first = (y[half] - y[0]) / (x[half] - x[0])
    last = (y[-1] - y[-1 - half]) / (x[-1] - x[-1 - half])
    return np.interp(at, x, y) + first * np.minimum(at - x[0], 0) + last * np.maximum(at - x[-1], 0)
