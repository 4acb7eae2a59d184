"""A response that is measured: its latent response is itself."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from multidiscom._typing import Floats
from multidiscom.families.base import Cells, Law
from multidiscom.families.measures import r_squared


@dataclass(frozen=True)
class Continuous:
    """A measurement."""

    name: ClassVar[str] = "continuous"
    has_unit: ClassVar[bool] = True
    n_thresholds: ClassVar[int] = 0

    def latent_names(self, response: str) -> list[str]:
        return [response]

    def describe(self) -> str:
        return "continuous, with coefficients in its own units"

    def tally(self, y: Floats) -> dict[str, float]:
        return {}

    def cells(self, y: Floats) -> Cells:
        return Cells.between(np.where(np.isnan(y), -np.inf, y), np.where(np.isnan(y), np.inf, y))

    def predict(self, law: Law) -> Floats:
        return law.mean[:, 0]

    def quantile(self, law: Law, share: float) -> Floats:
        return (law.mean + ndtri(share) * law.deviation)[:, 0]

    def forecast(self, law: Law) -> Floats:
        return self.predict(law)

    def measures(self, y: Floats, forecast: Floats, weight: Floats) -> dict[str, float]:
        return dict.fromkeys(("score", "r2"), r_squared(y, forecast, weight))
