"""The things that a response's predictions are judged on, and the measures of each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logit

from multidiscom._guards import ROUNDING, TINY
from multidiscom._typing import Floats, Mask
from multidiscom.families import Family, Law, Record
from multidiscom.families import measures as m
from multidiscom.families.measures import Estimate
from multidiscom.performance.censoring import Followed
from multidiscom.performance.sampling import Sample, wilson


@dataclass(frozen=True, eq=False)
class Target:
    """An amount, observed and predicted in some rows. `words` say what it is."""

    name: str
    words: str
    sample: Sample
    observed: Floats
    predicted: Floats

    kind: ClassVar[str] = "mean"  # of its calibration curve, if it has one

    def take(self, rows: Mask) -> Self:
        """Keep some rows."""
        parts = {k: v.take(rows) for k, v in vars(self).items() if isinstance(v, Sample | Record)}
        arrays: Any = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays | parts)

    @property
    def weight(self) -> Floats:
        """What each row counts for in a measure."""
        return self.sample.weight

    @property
    def events(self) -> float:
        """The number of events, if it has any such thing."""
        return np.nan

    @property
    def evidence(self) -> float:
        """The number of subjects, or of those with its rarer outcome."""
        return self.sample.size

    def skill(self) -> dict[str, Estimate]:
        """Return the measures that a better predictor would improve."""
        squares = m.mean((self.observed - self.predicted) ** 2, self.weight)
        root = np.sqrt(squares.value)
        rmse = Estimate(root, squares.influence / (2 * root + TINY))
        return {"r2": m.explained(self.observed, self.predicted, self.weight), "rmse": rmse}

    def calibration(self) -> dict[str, Estimate]:
        """Return the measures that are 1 if predictions can be taken at their word."""
        ratio = self.actual().over(self.expected())
        # A ratio of means says nothing of a scale that has negative values.
        ratio = ratio._replace(value=np.nan) if (self.observed < 0).any() else ratio
        return {"calibration_slope": self.slope(), "observed_expected": ratio}

    def slope(self) -> Estimate:
        """Return that of what was observed on what was predicted."""
        return m.slope(self.observed, self.predicted, self.weight, "identity")

    def actual(self) -> Estimate:
        """Return the observed mean."""
        return m.mean(self.observed, self.weight)

    def expected(self) -> Estimate:
        """Return the predicted mean."""
        return m.mean(self.predicted, self.sample.weight)

    def bounds(self, level: float) -> tuple[float, float]:
        """Return an interval for the observed mean."""
        return self.sample.interval(self.actual(), level)


@dataclass(frozen=True, eq=False)
class Tally(Target):
    """A count, whose mean is in proportion to an `exposure`."""

    exposure: Floats

    @property
    def events(self) -> float:
        return float(self.sample.repeats @ self.observed)

    @property
    def evidence(self) -> float:
        return self.sample.take(self.observed > 0).size

    def skill(self) -> dict[str, Estimate]:
        """The R² is against one rate for all, as in the summary."""
        rate = self.actual().over(m.mean(self.exposure, self.weight))
        left = self.observed - rate.value * self.exposure
        spread = m.mean(left**2, self.weight)
        moved = 2 * m.mean(left * self.exposure, self.weight).value * rate.influence
        spread = Estimate(spread.value, spread.influence - moved)
        error = m.mean((self.observed - self.predicted) ** 2, self.weight)
        return super().skill() | {"r2": spread.less(error).over(spread)}

    def slope(self) -> Estimate:
        rates = np.log(self.predicted / self.exposure + TINY)
        return m.slope(self.observed, rates, self.weight, "log", np.log(self.exposure))


@dataclass(frozen=True, eq=False)
class Levels(Target):
    """More than two levels as a whole. `observed` and `predicted` have a column for each."""

    ordered: bool

    kind = ""

    def skill(self) -> dict[str, Estimate]:
        found, places = {}, np.arange(self.observed.shape[1])
        if self.ordered:
            y, expected = self.observed @ places, self.predicted @ places
            found["concordance"] = m.agreement(y, y >= 0, expected, self.weight)
        return found | m.losses(self.observed, self.predicted, self.weight)

    def calibration(self) -> dict[str, Estimate]:
        return {}


@dataclass(frozen=True, eq=False)
class Risk(Target):
    """An event, and its chance."""

    kind = "chance"

    @property
    def events(self) -> float:
        return float(self.sample.repeats @ self.observed)

    @property
    def evidence(self) -> float:
        sides = ((self.observed == side) & (self.weight > 0) for side in (0, 1))
        return min(self.sample.take(rows).size for rows in sides)

    def skill(self) -> dict[str, Estimate]:
        y, risk = self.observed, self.predicted
        auc = m.agreement(y, y >= 0, risk, self.weight)
        return {"auc": auc} | m.losses(np.c_[y, 1 - y], np.c_[risk, 1 - risk], self.weight)

    def slope(self) -> Estimate:
        odds = logit(np.clip(self.predicted, ROUNDING, 1 - ROUNDING))
        return m.slope(self.observed, odds, self.weight, "logit")

    def bounds(self, level: float) -> tuple[float, float]:
        """Return Wilson's, for the simple sample that would be as precise."""
        (share, influence), known = self.actual(), self.sample.take(self.weight > 0)
        if np.isnan(share):
            return np.nan, np.nan
        if ROUNDING < share < 1 - ROUNDING:
            return wilson(share, share * (1 - share) / self.sample.variance(influence), level)
        effective = known.weight.sum() ** 2 / known.variance(np.ones(known.weight.size))
        return wilson(round(share), effective, level)


@dataclass(frozen=True, eq=False)
class TimedRisk(Risk):
    """A first event of one cause by a horizon. `score` is higher for later events of that cause."""

    y: Record
    cause: int
    horizon: float
    score: Floats

    @cached_property
    def followed(self) -> Followed:
        """The weights that allow for censoring."""
        return Followed(self.y, self.sample.weight, self.horizon)

    @property
    def weight(self) -> Floats:
        return self.followed.mass

    def skill(self) -> dict[str, Estimate]:
        found, (time, marks) = super().skill(), (self.y.value, self.y.marks)
        ended = marks["event"][None] == self.cause + 1
        pairs = m.timed_agreement(time, marks, ended, self.score[None], self.sample.weight)
        return {"concordance": pairs} | {k: self.followed.through(v) for k, v in found.items()}

    def slope(self) -> Estimate:
        return self.followed.through(super().slope())

    def actual(self) -> Estimate:
        return self.followed.through(super().actual())

    def expected(self) -> Estimate:
        """Late entrants are survivors, so they too must be weighted back to time zero."""
        if np.any(self.y.marks.get("entry", 0)):
            return self.followed.through(m.mean(self.predicted, self.weight))
        return super().expected()


def targets(
    name: str, family: Family, y: Record, law: Law, sample: Sample, horizon: float
) -> list[Target]:
    """Return those of one response, in rows that all have it."""
    law = law._replace(marks=y.marks)
    if family.timed:
        found: list[Target] = []
        for k, own in enumerate(family.latent_names(name)):
            cause = family.causes[k] if len(family.causes) > 1 else "event"
            ended = 1.0 * ((y.marks["event"] == k + 1) & (y.value <= horizon))
            risk = family.incidence(law, np.array([horizon]), k)[:, 0]
            rest = y, k, horizon, family.forecast(law)[:, k]
            found.append(TimedRisk(own, f"{cause} by {horizon:g}", sample, ended, risk, *rest))
        return found
    if not family.labels:
        both = name, name, sample, family.observed(y), family.predict(law)
        # Of the amounts, only one with a log link has ratios.
        exposure = y.marks.get("exposure", np.ones(y.value.size))
        return [Tally(*both, exposure) if family.ratio else Target(*both)]
    actual, chances, labels = family.observed(y), family.forecast(law), family.labels
    if len(labels) == 2:
        return [Risk(name, str(labels[1]), sample, actual[:, 1], chances[:, 1])]
    ordered = getattr(family, "ordered", False)
    whole = Levels(name, name, sample, actual, chances, ordered)
    sets = np.triu(np.ones((len(labels),) * 2)) if ordered else np.eye(len(labels))
    words = [">=" * ordered + str(level) for level in labels]
    each = zip(words[ordered:], sets[ordered:], strict=True)
    return [whole, *(Risk(f"{name}[{w}]", w, sample, actual @ s, chances @ s) for w, s in each)]
