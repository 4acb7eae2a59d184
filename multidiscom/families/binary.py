"""Two levels, on either side of one threshold: the probit."""

from dataclasses import dataclass
from typing import Any

from multidiscom._typing import Floats
from multidiscom.families.base import Law
from multidiscom.families.ordinal import Ordinal


@dataclass(frozen=True)
class Binary(Ordinal):
    """A diagnosis. The expected position of its level is the chance of the second."""

    name = "binary"
    ordered, most_levels = False, 2
    has_intercept = True
    has_interval = False  # bounds of 0 and 1 would be taken for an interval of the chance
    scale = "probit"
    measure = "auc"
    reported = ("auc", "brier", "log_loss")

    def frame(self, law: Law, bounds: dict[str, Floats]) -> dict[str, Any]:
        return super().frame(law, bounds) | {"": self.predict(law)}

    def describe(self) -> str:
        return f"binary, with probit coefficients for {self.levels[1]} against {self.levels[0]}"
