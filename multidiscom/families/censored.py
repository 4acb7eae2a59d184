"""A measurement with a floor, a ceiling or both: the tobit model."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.families.base import Cells, Law
from multidiscom.families.continuous import Continuous

_SINGLE = 1e-6  # a few roundings in single precision, of the values or of the limit


@dataclass(frozen=True)
class Censored(Continuous):
    """A response with a floor or a ceiling. A value at or past a limit says only that it is there.

    Parameters
    ----------
    lower, upper : float or None, default=None
        The limits, of which at least one is needed.

    Examples
    --------
    >>> from multidiscom import Censored, MultiDISCOMCV
    >>> model = MultiDISCOMCV(families={"mmse": Censored(upper=30)})
    """

    lower: float | None = None
    upper: float | None = None

    name: ClassVar[str] = "censored"

    def __post_init__(self) -> None:
        given = [limit for limit in (self.lower, self.upper) if limit is not None]
        numbers = all(isinstance(limit, Real) for limit in given)
        if not (numbers and np.isfinite(self.limits).any() and self.limits[0] < self.limits[1]):
            raise InputError(
                f"Censored needs a number as lower, as upper, or as both with lower < upper; got "
                f"lower={self.lower!r}, upper={self.upper!r}."
            )

    @property
    def limits(self) -> tuple[float, float]:
        """The floor and the ceiling, infinite where there is none."""
        return (
            -np.inf if self.lower is None else float(self.lower),
            np.inf if self.upper is None else float(self.upper),
        )

    def describe(self) -> str:
        ends = zip(("below", "above"), self.limits, strict=True)
        where = " and ".join(f"{side} at {end:g}" for side, end in ends if np.isfinite(end))
        return f"censored {where} (tobit), with coefficients in its own units before censoring"

    def at_limits(self, y: Floats) -> Floats:
        """Move the value nearest to a limit onto it, if only rounding sets it apart."""
        floor, ceiling = self.limits
        inside = y[(y > floor) & (y < ceiling)]
        nearest = inside.min(initial=np.inf), inside.max(initial=-np.inf)
        for value, limit in zip(nearest, self.limits, strict=True):
            y = np.where((y == value) & np.isclose(value, limit, _SINGLE, 0), limit, y)
        return y

    def tally(self, y: Floats) -> dict[str, float]:
        return {"censored": int(((y <= self.limits[0]) | (y >= self.limits[1])).sum())}

    def cells(self, y: Floats) -> Cells:
        floor, ceiling = self.limits
        return Cells.between(
            np.where(y > floor, np.minimum(y, ceiling), -np.inf),
            np.where(y < ceiling, np.maximum(y, floor), np.inf),
        )

    def predict(self, law: Law) -> Floats:
        """Return the mean of the value as it would be recorded."""
        mean, deviation = law.mean[:, 0], law.deviation[:, 0]
        recorded = mean.copy()
        for sign, limit in zip((1, -1), self.limits, strict=True):
            if np.isfinite(limit):
                past = sign * (limit - mean) / deviation
                density = np.exp(-0.5 * past**2) / np.sqrt(2 * np.pi)
                recorded += sign * deviation * (past * ndtr(past) + density)
        return np.clip(recorded, *self.limits)

    def quantile(self, law: Law, share: float) -> Floats:
        return np.clip(super().quantile(law, share), *self.limits)

    def measures(self, y: Floats, forecast: Floats, weight: Floats) -> dict[str, float]:
        return super().measures(np.clip(y, *self.limits), forecast, weight)
