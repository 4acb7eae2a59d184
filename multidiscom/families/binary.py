"""Two levels, on either side of one threshold: logistic regression, or the probit."""

from dataclasses import dataclass
from typing import Any

from multidiscom._typing import Floats
from multidiscom.families.ordinal import Ordinal
from multidiscom.families.parts import Law


@dataclass(frozen=True)
class Binary(Ordinal):
    """A diagnosis. A positive coefficient goes with the second level, whose chance is predicted.

    Parameters
    ----------
    link : "logit" or "probit", default="logit"
        "logit" is logistic regression, as `"binary"` is.

    Examples
    --------
    >>> from multidiscom import Binary, MultiDISCOMCV
    >>> model = MultiDISCOMCV(families={"dementia": Binary(link="probit")})
    """

    name = "binary"
    ordered, most_levels = False, 2
    has_intercept = True
    has_interval = False  # bounds of 0 and 1 would be taken for an interval of the chance
    measure = "auc"
    reported = ("auc", "brier", "log_loss")

    def frame(self, law: Law, bounds: dict[str, Floats]) -> dict[str, Any]:
        return super().frame(law, bounds) | {"": self.predict(law)}

    def describe(self) -> str:
        model = "logistic coefficients (log odds ratios)" if self.ratio else "probit coefficients"
        return f"binary, with {model} for {self.levels[1]} against {self.levels[0]}"
