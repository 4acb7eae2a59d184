"""A time to an event, right-censored: a latent response is a rising function h of the time.

The thresholds are h at some knots. Between them h is linear in log time, so no distribution is
assumed; past them it goes on straight, which gives a log-normal tail.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.families.base import Cells, Law
from multidiscom.families.measures import concordance

_MAX_KNOTS = 16  # grouping a normal variable so finely loses about 2% of its information
_EVENTS_PER_KNOT = 5  # so that no knot is one subject's time
_MIN_EVENTS = 6


@dataclass(frozen=True)
class Survival:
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

    # As one column of numbers, a censored time is negative.
    event: str | int
    knots: list[float] = field(default_factory=list)

    name: ClassVar[str] = "survival"
    has_unit: ClassVar[bool] = False

    @property
    def n_thresholds(self) -> int:
        return len(self.knots)

    def with_knots(
        self, y: Floats, copies: Floats, subject: Ints | None, response: str
    ) -> "Survival":
        """Put a knot at the mean of each equal share of the event times, or at a common one.

        A row stands for `copies` subjects, unless `subject` tells them apart. Then each counts
        once at each of its times, however many rows say so.
        """
        events = np.flatnonzero((y >= 0) & (copies > 0))
        if subject is not None:
            events = events[np.unique(np.c_[y, subject][events], axis=0, return_index=True)[1]]
        times, place = np.unique(y[events], return_inverse=True)
        mass = np.bincount(place, copies[events] if subject is None else None, times.size)
        if (count := events.size) < _MIN_EVENTS:
            raise InputError(
                f"Response {response!r} has {count or 'no'} event{'s' * (count != 1)} in "
                f"{self.event!r}, and a survival curve needs at least {_MIN_EVENTS}. Remove it."
            )
        size = int(np.clip(mass.sum() // _EVENTS_PER_KNOT, 2, _MAX_KNOTS))
        ends, passed = np.linspace(0, mass.sum(), size + 1), np.r_[0, np.cumsum(mass)]
        means = np.diff(np.interp(ends, passed, np.r_[0, np.cumsum(mass * times)])) / ends[1]
        middle = np.searchsorted(passed[1:], (ends[:-1] + ends[1:]) / 2 * (1 - 1e-9))
        knots = np.where(mass[middle] >= _EVENTS_PER_KNOT, times[middle], means * (1 + 1e-12))
        if subject is not None:
            # A share that one subject's several times fill would be that subject's alone.
            first, last = np.searchsorted(passed[1:], [ends[:-1] + 0.5, ends[1:] - 0.5])
            shares = ((a <= place) & (place <= b) for a, b in zip(first, last, strict=True))
            knots = knots[[np.ptp(subject[events[share]]) > 0 for share in shares]]
        # Each knot needs an event since the last, and the last needs someone who outlived it.
        longest = np.abs(y[~np.isnan(y) & (copies > 0)]).max()
        knots = knots[(knots > 0) & ((knots < longest) | ((y <= -knots[:, None]) @ copies > 0))]
        knots = knots[np.unique(np.searchsorted(times, knots, "right"), return_index=True)[1]]
        if knots.size < 2:
            raise InputError(
                f"The events of response {response!r} fall at too few different times for a "
                "survival curve. Fit whether the event happened, as a binary response."
            )
        return replace(self, knots=knots.tolist())

    def latent_names(self, response: str) -> list[str]:
        return [response]

    def describe(self) -> str:
        return (
            f"a right-censored time to {self.event}, normal after a monotone transformation "
            f"estimated at {len(self.knots)} times, with probit coefficients, positive for "
            "longer times"
        )

    def tally(self, y: Floats) -> dict[str, float]:
        events, follow_up = int((y >= 0).sum()), float(np.abs(y).sum())
        return {"events": events, "censored": len(y) - events, "follow_up": follow_up}

    def cells(self, y: Floats) -> Cells:
        """An event lies between two knots. A censored time counts as the nearest knot, or zero."""
        knots = np.array(self.knots)
        before = np.searchsorted(knots, np.nan_to_num(y))
        outlived = np.searchsorted((np.r_[0, knots[:-1]] + knots) / 2, -np.nan_to_num(y))
        lower = np.where(y >= 0, before, outlived).astype(float)
        return Cells.between(lower, np.where(y >= 0, before, knots.size) + 1.0)

    def curve(self, law: Law, times: Floats) -> Floats:
        """Return each row's chance of no event by each time."""
        with np.errstate(divide="ignore"):
            latent = _extended(np.log(times), np.log(self.knots), law.thresholds)
        return ndtr((law.mean - latent) / law.deviation)

    def quantile(self, law: Law, share: float) -> Floats:
        latent = (law.mean + ndtri(share) * law.deviation)[:, 0]
        return np.exp(np.minimum(_extended(latent, law.thresholds, np.log(self.knots)), 700))

    def predict(self, law: Law) -> Floats:
        """Return the median time."""
        return self.quantile(law, 0.5)

    def forecast(self, law: Law) -> Floats:
        return self.predict(law)

    def measures(self, y: Floats, forecast: Floats, weight: Floats) -> dict[str, float]:
        found = concordance(np.abs(y), y >= 0, forecast, weight)
        return {"score": 2 * found - 1, "concordance": found, "events": float((y >= 0).sum())}


def _extended(at: Floats, x: Floats, y: Floats) -> Floats:
    """Interpolate, and go on past each end along the chord of that half of the points."""
    half = len(x) // 2
    first = (y[half] - y[0]) / (x[half] - x[0])
    last = (y[-1] - y[-1 - half]) / (x[-1] - x[-1 - half])
    return np.interp(at, x, y) + first * np.minimum(at - x[0], 0) + last * np.maximum(at - x[-1], 0)
