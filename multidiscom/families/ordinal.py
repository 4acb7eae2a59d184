"""Ordered levels, between the thresholds of one latent response: the ordered probit."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from multidiscom._typing import Floats
from multidiscom.families.base import Cells, Law, Level
from multidiscom.families.measures import concordance, level_measures, r_squared


@dataclass(frozen=True)
class Ordinal:
    """A grade. Its values are positions in `levels`."""

    levels: list[Level]

    name: ClassVar[str] = "ordinal"
    has_unit: ClassVar[bool] = False

    @property
    def n_thresholds(self) -> int:
        return len(self.levels) - 1

    def latent_names(self, response: str) -> list[str]:
        return [response]

    def describe(self) -> str:
        order = " < ".join(map(str, self.levels))
        return f"ordinal ({order}), with ordered probit coefficients, positive for higher levels"

    def tally(self, y: Floats) -> dict[str, float]:
        return {}

    def cells(self, y: Floats) -> Cells:
        return Cells.between(np.nan_to_num(y), np.nan_to_num(y, nan=self.n_thresholds) + 1)

    def forecast(self, law: Law) -> Floats:
        """Return the chance of each level."""
        edges = (np.r_[-np.inf, law.thresholds, np.inf] - law.mean) / law.deviation
        # Differences of the nearer tail keep their digits.
        return np.where(edges[:, :-1] > 0, -np.diff(ndtr(-edges)), np.diff(ndtr(edges)))

    def predict(self, law: Law) -> Floats:
        """Return the expected position of the level."""
        return ndtr((law.mean - law.thresholds) / law.deviation).sum(axis=1)

    def quantile(self, law: Law, share: float) -> Floats:
        latent = law.mean + ndtri(share) * law.deviation
        return np.searchsorted(law.thresholds, latent[:, 0]).astype(float)

    def measures(self, y: Floats, forecast: Floats, weight: Floats) -> dict[str, float]:
        expected = forecast @ np.arange(len(self.levels))
        return (
            level_measures(y, forecast, weight)
            | dict.fromkeys(("score", "r2"), r_squared(y, expected, weight))
            | {"concordance": concordance(y, np.ones(len(y), bool), expected, weight)}
        )
