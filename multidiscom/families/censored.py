"""A measurement with a floor, a ceiling or both: the tobit model."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from scipy.special import ndtr

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.families.base import SIX_DIGITS, Family
from multidiscom.families.parts import Cells, Column, Law, Record


@dataclass(frozen=True)
class Censored(Family):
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

    name = "censored"

    def __post_init__(self) -> None:
        given = [limit for limit in (self.lower, self.upper) if limit is not None]
        numbers = all(isinstance(limit, Real) for limit in given)
        if not (numbers and np.isfinite(self.limits).any() and self.limits[0] < self.limits[1]):
            raise InputError(
                f"Censored needs a number as lower, as upper, or as both with lower < upper; got "
                f"lower={self.lower!r}, upper={self.upper!r}."
            )

    @property
    def scale(self) -> str:
        return "own units, before censoring"

    @property
    def limits(self) -> tuple[float, float]:
        return (
            -np.inf if self.lower is None else float(self.lower),
            np.inf if self.upper is None else float(self.upper),
        )

    def learn(self, column: Column, **others: Column) -> Self:
        y = self.read(column)
        if np.unique(y.value[self.sides(y)[0]]).size < 2:
            raise InputError(
                f"Response {column.name!r} has fewer than two different values between its limits, "
                f"{self.limits[0]:g} and {self.limits[1]:g}. Correct the limits, or fit it as "
                "binary or ordinal."
            )
        return self

    def read(self, column: Column, **others: Column) -> Record:
        """Move the value nearest to a limit onto it, if only rounding sets it apart."""
        y = column.numbers()
        inside = y[self.sides(Record(y))[0]]
        nearest = inside.min(initial=np.inf), inside.max(initial=-np.inf)
        for value, limit in zip(nearest, self.limits, strict=True):
            y = np.where((y == value) & np.isclose(value, limit, SIX_DIGITS, 0), limit, y)
        return Record(y)

    def cells(self, y: Record) -> Cells:
        (floor, ceiling), value = self.limits, self.observed(y)
        return Cells.between(
            np.where(value > floor, value, -np.inf), np.where(value < ceiling, value, np.inf)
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

    def tally(self, y: Record) -> dict[str, float]:
        return {"censored": int((~self.sides(y)).sum())}

    def describe(self) -> str:
        ends = zip(("below", "above"), self.limits, strict=True)
        where = " and ".join(f"{side} at {end:g}" for side, end in ends if np.isfinite(end))
        return f"censored {where} (tobit), with coefficients in its own units before censoring"
