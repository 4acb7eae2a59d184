"""Two levels, on either side of one threshold: the probit."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from multidiscom._typing import Floats
from multidiscom.families.base import Law
from multidiscom.families.ordinal import Ordinal


@dataclass(frozen=True)
class Binary(Ordinal):
    """A diagnosis. The expected position of its level is the chance of the second."""

    name: ClassVar[str] = "binary"

    def describe(self) -> str:
        return f"binary, with probit coefficients for {self.levels[1]} against {self.levels[0]}"

    def quantile(self, law: Law, share: float) -> Floats:
        """Return NaN: bounds of 0 and 1 would be taken for an interval of the chance."""
        return np.full(len(law.mean), np.nan)

    def measures(self, y: Floats, forecast: Floats, weight: Floats) -> dict[str, float]:
        found = super().measures(y, forecast, weight)
        found["auc"] = found.pop("concordance")
        return found
