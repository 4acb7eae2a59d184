"""Ordered levels, between the thresholds of one latent response: proportional odds, or probit."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logit, ndtr, ndtri

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.families.levels import Labelled, share
from multidiscom.families.linked import Linked
from multidiscom.families.links import normal_scores
from multidiscom.families.measures import concordance, r_squared
from multidiscom.families.parts import Cohort, Event, Law, Level, Readings, Record, Start


@dataclass(frozen=True)
class Ordinal(Labelled, Linked):
    """A grade. A positive coefficient goes with higher levels.

    Parameters
    ----------
    link : "logit" or "probit", default="logit"
        "logit" is the proportional-odds model, as `"ordinal"` is.

    Examples
    --------
    >>> from multidiscom import MultiDISCOMCV, Ordinal
    >>> model = MultiDISCOMCV(families={"cdr": Ordinal(link="probit")})
    """

    link: str = "logit"

    name = "ordinal"
    links = ("logit", "probit")
    ordered = True
    measure = "concordance"
    reported: ClassVar[tuple[str, ...]] = ("concordance", "log_loss")

    @property
    def declared(self) -> Any:
        return self.name if self.ratio else replace(self, levels=[])

    @property
    def ratio(self) -> str:
        return "odds ratio" * (self.link == "logit")

    @property
    def scale(self) -> str:
        return "log odds ratio" if self.ratio else "ordered " * self.ordered + "probit"

    @property
    def places(self) -> list[Level]:
        return self.levels[:-1]

    def readings(self, y: Record) -> list[Readings]:
        """The mark `open` stands for that level or any above."""
        top = len(self.places)
        above = np.where(y.seen & ("open" not in y.marks), y.value, top)
        index = np.c_[np.nan_to_num(y.value) - 1, above].astype(np.intp)
        inner = (index >= 0) & (index < top)
        offset = np.where(inner, 0.0, [-np.inf, np.inf])
        return [Readings(offset, (index * inner)[..., None], 1.0 * inner[..., None], offset[:, :0])]

    def start(self, y: Record, weight: Floats) -> Start:
        counts = np.bincount(y.value[y.seen].astype(np.intp), weight[y.seen], len(self.levels))
        beyond = share(counts[::-1].cumsum()[-2::-1], counts[:-1]).cumprod()
        return Start(0.0, -(logit if self.ratio else ndtri)(beyond), bool(counts.all()))

    def _edges(self, law: Law) -> Floats:
        """Return the normal score of the chance of each level or a lower one."""
        given = self.link, law.mean[:, 0], law.hidden[:, 0, 0]
        each = (normal_scores(*given, np.full((len(law.mean), 1), cut)) for cut in law.thresholds)
        return np.column_stack([scores[:, 0, 0] for scores in each])

    def predict(self, law: Law) -> Floats:
        """Return the expected position of the level."""
        return ndtr(-self._edges(law)).sum(axis=1)

    def quantile(self, law: Law, share: float) -> Floats:
        return (self._edges(law) < ndtri(share)).sum(axis=1).astype(float)

    def forecast(self, law: Law) -> Floats:
        edges = np.pad(self._edges(law), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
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
        model = "proportional odds and log odds ratios" if self.ratio else "ordered probit"
        return f"ordinal ({order}), with {model} as coefficients, positive for higher levels"

    def sides(self, y: Record) -> Mask:
        return self.observed(y).T == 0

    def counted(self, y: Record) -> Floats:
        """Count those above the lowest level."""
        return (y.value > 0)[None].astype(float)

    def events(self, y: Record, weight: Floats, horizon: Any, response: str) -> list[Event]:
        """Return the upper side of the split into two that is the most even."""
        size, total = len(self.places), y.seen @ weight
        gap = np.abs((y.value <= np.arange(size)[:, None]) @ weight - total / 2)
        level = 1 + int(np.argmax(gap <= gap.min() + ROUNDING * total))
        words, ones = f"{self.levels[level]}" + " or above" * (level < size), np.ones(weight.size)
        return [Event(f"risk of {words}", [Record(level * ones, {"open": ones})])]

    def restricted(
        self, y: Record, cohort: Cohort, events: list[Event]
    ) -> tuple[Self, Record, list[Event]]:
        """Drop the levels that these rows lack."""
        if (present := np.unique(y.value[y.seen])).size < 2:
            raise InputError("These rows have one level.")

        def recoded(each: Record) -> Record:
            return replace(
                each, value=np.where(each.seen, present.searchsorted(each.value), np.nan)
            )

        known = [e for e in events if present[0] < e.parts[0].value[0] <= present[-1]]
        family = replace(self, levels=[self.levels[int(j)] for j in present])
        return family, recoded(y), [Event(e.words, [*map(recoded, e.parts)]) for e in known]
