"""Ordered levels, between the thresholds of one latent response: the ordered probit."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats, Mask
from multidiscom.families.base import Cells, Event, Law, Level, Record
from multidiscom.families.levels import Cut, Labelled
from multidiscom.families.measures import concordance, r_squared


@dataclass(frozen=True)
class Ordinal(Labelled, Cut):
    """A grade."""

    name = "ordinal"
    ordered = True
    scale = "ordered probit"
    measure = "concordance"
    reported: ClassVar[tuple[str, ...]] = ("concordance", "log_loss")

    @property
    def places(self) -> list[Level]:
        return self.levels[:-1]

    def cells(self, y: Record) -> Cells:
        top = len(self.places)
        return Cells.between(np.nan_to_num(y.value), np.nan_to_num(y.value, nan=top) + 1)

    def predict(self, law: Law) -> Floats:
        """Return the expected position of the level."""
        return ndtr((law.mean - law.thresholds) / law.deviation).sum(axis=1)

    def quantile(self, law: Law, share: float) -> Floats:
        return np.searchsorted(law.thresholds, law.quantile(share)).astype(float)

    def forecast(self, law: Law) -> Floats:
        edges = (np.r_[-np.inf, law.thresholds, np.inf] - law.mean) / law.deviation
        # Differences of the nearer tail keep their digits.
        return np.where(edges[:, :-1] > 0, -np.diff(ndtr(-edges)), np.diff(ndtr(edges)))

    def likeliest(self, law: Law) -> Floats:
        """Return the median."""
        return self.quantile(law, 0.5)

    def measures(self, y: Record, forecast: Floats, weight: Floats) -> dict[str, float]:
        expected = forecast @ np.arange(len(self.levels))
        return (
            super().measures(y, forecast, weight)
            | dict.fromkeys(("score", "r2"), r_squared(y.value, expected, weight))
            | {self.measure: concordance(y.value, y.seen, expected, weight)}
        )

    def describe(self) -> str:
        order = " < ".join(map(str, self.levels))
        return f"ordinal ({order}), with ordered probit coefficients, positive for higher levels"

    def sides(self, y: Record) -> Mask:
        return self.observed(y).T == 0

    def events(self, y: Record, weight: Floats, horizon: Any, response: str) -> list[Event]:
        """Return the upper side of the split into two that is the most even."""
        size, total = len(self.places), y.seen @ weight
        gap = np.abs((y.value <= np.arange(size)[:, None]) @ weight - total / 2)
        cut = int(np.argmax(gap <= gap.min() + ROUNDING * total))
        words = f"{self.levels[cut + 1]}" + " or above" * (cut + 1 < size)
        return [Event(words, Cells.between(np.zeros(1), np.full(1, np.inf)), np.eye(size)[cut])]
