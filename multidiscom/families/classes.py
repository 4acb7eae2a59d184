"""Unordered levels: the multinomial probit, with a latent contrast for each but a reference."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from multidiscom._typing import Floats, Ints
from multidiscom.families.base import Cells, Law, Level
from multidiscom.families.intervals import log_probability
from multidiscom.families.measures import level_measures


@dataclass(frozen=True)
class Classes:
    """A subtype. The level is that of the largest contrast, or the reference if all are negative.

    Its values, and `reference`, are positions in `levels`.
    """

    levels: list[Level]
    reference: int

    name: ClassVar[str] = "classes"
    has_unit: ClassVar[bool] = False
    n_thresholds: ClassVar[int] = 0

    @property
    def contrasted(self) -> Ints:
        """The position of each latent column's level."""
        return np.delete(np.arange(len(self.levels)), self.reference)

    def latent_names(self, response: str) -> list[str]:
        reference = self.levels[self.reference]
        return [f"{response}[{self.levels[j]} vs {reference}]" for j in self.contrasted]

    def describe(self) -> str:
        return (
            f"in {len(self.levels)} classes, with multinomial probit coefficients for each "
            f"against {self.levels[self.reference]}"
        )

    def tally(self, y: Floats) -> dict[str, float]:
        return {}

    def cells(self, y: Floats) -> Cells:
        own = y[:, None] == self.contrasted
        beaten = ~own & ~np.isnan(y)[:, None]
        winner = np.where(own.any(axis=1), own.argmax(axis=1), -1)
        rival = np.where(beaten, winner[:, None], -1)
        return Cells(np.where(own, 0.0, -np.inf), np.where(beaten, 0.0, np.inf), rival)

    def forecast(self, law: Law) -> Floats:
        """Return the chance of each level."""
        every = (np.full(len(law.mean), float(j)) for j in range(len(self.levels)))
        logs = [log_probability(self.cells(y), law.mean, law.covariance) for y in every]
        return softmax(np.column_stack(logs), axis=1)

    def predict(self, law: Law) -> Floats:
        """Return the position of the likeliest level."""
        return self.forecast(law).argmax(axis=1).astype(float)

    def quantile(self, law: Law, share: float) -> Floats:
        return np.full(len(law.mean), np.nan)

    def measures(self, y: Floats, forecast: Floats, weight: Floats) -> dict[str, float]:
        accuracy = float(np.average(forecast.argmax(axis=1) == y, weights=weight))
        return level_measures(y, forecast, weight) | {"accuracy": accuracy}
