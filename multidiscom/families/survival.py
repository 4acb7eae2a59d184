"""A time to an event: proportional hazards, or a probit, with a baseline of no set shape.

Each cause has a latent column, and each cause and stratum a baseline, whose thresholds lie at the
knots of a `Clock`. Under proportional hazards a threshold is minus the log of a cumulative hazard.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import chain, pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.exceptions import InputError, warn
from multidiscom.families import incidence
from multidiscom.families.base import SIX_DIGITS
from multidiscom.families.baseline import Baseline
from multidiscom.families.clock import (
    MIN_EVENTS,
    Clock,
    baselines_of,
    competing,
    spaced_times,
    subjects,
)
from multidiscom.families.hazards import estimable, hazard_ends, spans
from multidiscom.families.linked import Linked
from multidiscom.families.measures import timed_agreement
from multidiscom.families.parts import (
    Cohort,
    Column,
    Event,
    Law,
    Level,
    Plan,
    Readings,
    Record,
    Start,
)
from multidiscom.families.status import require_both

_RISK_STEPS = 8  # of the integral of a cumulative incidence, in `infer`


@dataclass(frozen=True)
class Survival(Linked):
    """A time to an event, or to the end of follow-up. A positive coefficient raises the hazard.

    `event`, `entry` and `strata` are columns of Y, by name or position. They are not responses.

    Parameters
    ----------
    event : str or int
        The status: 1 or True for an event and 0 or False for a censored time, unless `censored`
        says otherwise.
    censored : a value, a list of values or None, default=None
        The statuses that mean no event. Every other is a cause, and several causes compete.
    entry : str, int or None, default=None
        The time at which each subject came under observation, if that was after time zero.
    strata : str, int or None, default=None
        Groups that each have their own baseline. A prediction reads this column of the new rows.
    link : "cloglog" or "probit", default="cloglog"
        "cloglog" is proportional hazards. A probit's coefficients are positive for longer times,
        and it takes neither `entry` nor several causes.

    Examples
    --------
    >>> from multidiscom import MultiDISCOMCV, Survival
    >>> model = MultiDISCOMCV(families={"days": Survival(event="status", censored="alive")})
    """

    event: str | int
    _: KW_ONLY
    censored: Any = None
    entry: str | int | None = None
    strata: str | int | None = None
    link: str = "cloglog"
    # What a fit learns. The clocks are by cause and then by baseline.
    endings: list[Level] = field(default_factory=list, repr=False)
    stratum_levels: list[Level] = field(default_factory=list, repr=False)
    stratum_shares: list[float] = field(default_factory=list, repr=False)
    baseline_of: list[int] = field(default_factory=list, repr=False)  # each stratum
    clocks: list[list[Clock]] = field(default_factory=list, repr=False, compare=False)

    name = "survival"
    roles, given, links = ("event", "entry", "strata"), ("strata",), ("cloglog", "probit")
    timed = True
    assumes = "Censoring was assumed to be uninformative."
    measure = "concordance"
    reported = ("concordance",)

    @property
    def declared(self) -> "Survival":
        return Survival(**self.columns, censored=self.censored, link=self.link)

    @property
    def causes(self) -> list[Level]:
        return self.endings or [self.event]

    @property
    def flag(self) -> str:
        return str(self.event) * (self.censored is None)

    @property
    def ratio(self) -> str:
        return "hazard ratio" * (self.link == "cloglog")

    @property
    def scale(self) -> str:
        return "log hazard ratio" if self.ratio else "probit, positive for longer times"

    @property
    def knots(self) -> list[float]:
        """The time of each threshold."""
        return [time for own in self.clocks for clock in own for time in clock.knots.tolist()]

    places = knots

    @property
    def plan(self) -> Plan:
        sizes = [clock.heights.size for clock in chain(*self.clocks)]
        run = np.arange(len(sizes)).repeat(sizes)
        return Plan(run // len(self.clocks[0]), run)

    @property
    def ends(self) -> Floats:
        """The end of follow-up, by baseline."""
        return np.array([clock.times[-1] for clock in self.clocks[0]])

    @property
    def _sign(self) -> int:
        """1 if the thresholds rise with time."""
        return -1 if self.ratio else 1

    # Reading

    def learn(self, column: Column, **others: Column) -> Self:
        status, causes = others["event"], []
        if self.censored is not None:
            values = status.values()
            none = status.among(values, self._censored)
            if self._censored and not none and len(values) > 1:
                raise InputError(
                    f"Response {column.name!r} has censored={self.censored!r}, but {status.name!r} "
                    f"holds only {values[:10]}. If no time is censored, pass censored=[]."
                )
            causes = [value for value in values if value not in none]
        if len(causes) > incidence.MAX_CAUSES:
            raise InputError(
                f"Response {column.name!r} has {len(causes)} causes in {status.name!r}, and the "
                f"limit is {incidence.MAX_CAUSES}. Merge them."
            )
        if not self.ratio and (len(causes) > 1 or "entry" in others):
            raise InputError(f"Response {column.name!r}: a probit has no entry or competing risks.")
        levels = others["strata"].values() if "strata" in others else []
        return replace(self, endings=causes, stratum_levels=levels)

    @property
    def _censored(self) -> list[Any]:
        return [self.censored] if np.isscalar(self.censored) else list(self.censored)

    def read_given(self, response: str, **others: Column) -> dict[str, Floats]:
        if "strata" in others:
            return {"strata": others["strata"].positions(self.stratum_levels, response)}
        if self.strata is not None:
            warn(f"X has no column {self.strata!r}, so {response!r} is averaged over its strata.")
        return {}

    def read(self, column: Column, **others: Column) -> Record:
        """The mark `event` counts causes from 1. A row that was never at risk says nothing."""
        name, status, time = column.name, others["event"], column.numbers()
        column.refuse(name, (time < 0) | np.isinf(time), "a negative or infinite time")
        if self.censored is None:
            event = status.positions([0, 1], name, hint=_HINT)
        else:
            event = status.positions([*self.endings, *self._censored], name) + 1
            event[event > len(self.endings)] = 0
        require_both(time, event, name, status.name)
        marks = {"event": event} | self.read_given(name, **others)
        known = (time + event > 0) & ~np.isnan(marks.get("strata", time))
        if "entry" in others:
            entry = marks["entry"] = others["entry"].numbers()
            what = f"an entry in {others['entry'].name!r} that is blank, negative or after its exit"
            others["entry"].refuse(name, known & ~((entry >= 0) & (entry <= time)), what)
            if (instant := known & (entry == time) & (entry > 0)).any():
                warn(
                    f"{instant.sum():,} rows of {name!r} exit as they enter, so they are left out."
                )
                known &= ~instant
        return Record(np.where(known, time, np.nan), marks)

    def settle(self, y: Record, cohort: Cohort, response: str) -> Self:
        """Give each stratum a baseline, or one to share if it has too few events for its own."""
        rows = y.seen & (cohort.copies > 0)
        y, cohort, size = y.take(rows), cohort.take(rows), len(self.stratum_levels) or 1
        stratum, ended = self._stratum(y), self.sides(y)
        counts = np.array(
            [np.bincount(stratum, subjects(cohort, y.value, own), size) for own in ended]
        )
        for cause, count in zip(self.causes, counts.sum(axis=1).round(), strict=True):
            if count < MIN_EVENTS:
                kind = f" of the cause {cause!r}" * (len(self.causes) > 1)
                raise InputError(
                    f"Response {response!r} has {int(count) or 'no'} event{'s' * int(count != 1)}"
                    f"{kind} in {self.event!r}, and a curve needs at least {MIN_EVENTS}. "
                    + ("Merge it with another." if kind else "Remove it.")
                )
        own = baselines_of(counts, np.bincount(stratum, y.value, size).astype(float))
        entry, groups = y.marks.get("entry", 0 * y.value), own[stratum] == np.unique(own)[:, None]
        clocks = [
            [Clock.of(y.value[g], entry[g], event[g], cohort.take(g)) for g in groups]
            for event in ended
        ]
        if min(clock.heights.size for clock in chain(*clocks)) < 2:
            raise InputError(
                f"The events of response {response!r} fall at too few different times for a "
                f"survival curve{' in every stratum and cause' * (len(ended) * len(groups) > 1)}. "
                "Fit whether the event happened, as a binary response."
            )
        shares = np.bincount(stratum, cohort.weight, size) / cohort.weight.sum()
        return replace(
            self, baseline_of=own.tolist(), stratum_shares=shares.tolist(), clocks=clocks
        )

    def public(self) -> Self:
        return replace(self, clocks=[[each.public or each for each in own] for own in self.clocks])

    def cautions(self, response: str) -> list[str]:
        pairs = zip(self.stratum_levels, self.baseline_of, strict=False)
        shared = [repr(level) for level, own in pairs if self.baseline_of.count(own) > 1]
        return [
            f"The strata {', '.join(shared)} of {response!r} share one baseline, since a stratum "
            f"needs {MIN_EVENTS} events of each cause for its own."
        ] * bool(shared)

    def _stratum(self, y: Record) -> Ints:
        """Return each row's stratum, or the commonest where there is none."""
        commonest = np.argmax(self.stratum_shares or [1])
        found = y.marks.get("strata", np.zeros(y.value.size))
        return np.where(np.isnan(found), commonest, found).astype(np.intp)

    def sort_keys(self, y: Record) -> Floats:
        return np.where(y.marks["event"] > 0, y.value, -y.value)[:, None]

    # Fitting

    def latent_names(self, response: str) -> list[str]:
        several = len(self.causes) > 1
        return [f"{response}[{cause}]" for cause in self.causes] if several else [response]

    def readings(self, y: Record) -> list[Readings]:
        """Each row reads the baseline at its `spans`. A probit takes the whole of a span."""
        own, run, found = np.take(self.baseline_of, self._stratum(y)), self.plan.run, []
        n, size = y.value.size, 2 + ("entry" in y.marks)
        # The spans of a risk are those that predictions use.
        read = competing if "since" in y.marks else list
        clocks = [read(list(each)) for each in zip(*self.clocks, strict=True)]
        for cause, ended in enumerate(self.sides(y)):
            hazard, parts = np.tile([0, np.inf, 0], (n, 1)), np.tile([0, np.inf], (n, 1))
            index, weight = np.zeros((n, size, 2), np.intp), np.zeros((n, size, 2))
            for b, clock in enumerate(each[cause] for each in clocks):
                rows = y.seen & (own == b)
                hazard[rows], parts[rows] = spans(clock, y.take(rows), ended[rows])
                index[rows], weight[rows] = clock.basis(hazard[rows, :size])
                index[rows] += run.searchsorted(cause * len(self.ends) + b)
            offset = np.select([hazard == 0, hazard == np.inf], [-np.inf, np.inf])[:, :size]
            found.append(Readings(self._sign * offset, index, weight, parts))
        return found

    def scores(self, mean: Floats, hidden: Floats, local: Floats, fixed: Floats) -> Floats:
        if not self.ratio:
            return super().scores(mean, hidden, local, fixed)
        ends, slopes = np.empty(fixed.shape), np.zeros((*fixed.shape, local.shape[1]))
        hazard_ends(np.ascontiguousarray(local), fixed, ends, slopes)
        found = super().scores(mean, hidden, ends, fixed)
        return np.concatenate((found[..., :3], -found[..., 1:2] * slopes), axis=2)

    def start(self, y: Record, weight: Floats) -> Start:
        logs = np.concatenate([clock.heights for clock in chain(*self.clocks)])
        cuts = -logs if self.ratio else ndtri(-np.expm1(-np.exp(logs)))
        each = self.readings(y), self.sides(y), weight > 0
        return Start(0.0, cuts, *estimable(self.plan.run, *each, whole=not self.ratio))

    def balance(self, y: Record) -> Floats:
        return np.where(y.seen, y.marks["event"] * len(self.baseline_of) + self._stratum(y), np.nan)

    # Predicting

    def predict(self, law: Law) -> Floats:
        """Return the median time to any event."""
        return self.quantile(law, 0.5)

    def quantile(self, law: Law, share: float) -> Floats:
        """Bisect the curve. What is not reached in the follow-up is infinite, as a bound may be."""
        end = np.where(self._shares(law) > 0, self.ends, np.inf).min(axis=1, keepdims=True)
        low, high = np.zeros(end.shape, np.int64), end.view(np.int64)  # which rise with the floats
        for _ in range(np.iinfo(np.int64).bits):
            passed = self.curve(law, (middle := low + (high - low) // 2).view(float)) <= 1 - share
            low, high = np.where(passed, low, middle), np.where(passed, middle, high)
        unknown = end if share < 0.5 else np.inf
        return np.where(self.curve(law, end) <= 1 - share, high.view(float), unknown)[:, 0]

    def curve(self, law: Law, times: Floats) -> Floats:
        """`times` may have a row for each subject."""
        return self._by_stratum(law, times, Baseline.curve)

    def incidence(self, law: Law, times: Floats, cause: int) -> Floats:
        if len(self.causes) == 1:
            return super().incidence(law, times, cause)
        return self._by_stratum(law, times, lambda own, part, _: own.incidence(part, times, cause))

    def baselines(self, law: Law) -> list[Baseline]:
        """Return each baseline, at a law's thresholds."""
        cuts = np.split(law.thresholds, np.flatnonzero(np.diff(self.plan.run)) + 1)
        return [
            Baseline(list(own), cuts[b :: self.ends.size], self.link, self._sign)
            for b, own in enumerate(zip(*self.clocks, strict=True))
        ]

    def _shares(self, law: Law) -> Floats:
        """Return each row's chance of each baseline. Without a stratum, it is the sample's."""
        stratum = law.marks.get("strata", np.full(len(law.mean), np.nan))[:, None]
        own = np.where(
            np.isnan(stratum), self.stratum_shares, stratum == range(len(self.baseline_of))
        )
        return own @ np.eye(self.ends.size)[self.baseline_of]

    def _by_stratum(
        self, law: Law, times: Floats, chances: Callable[[Baseline, Law, Floats], Floats]
    ) -> Floats:
        """Past the end of follow-up nothing is known."""
        times = np.broadcast_to(times, (len(law.mean), times.shape[-1]))
        found = np.zeros(times.shape)
        each = zip(self.baselines(law), self._shares(law).T, self.ends, strict=True)
        for baseline, share, end in each:
            own = chances(baseline, law.take(rows := share > 0), times[rows])
            found[rows] += share[rows, None] * np.where(times[rows] > end, np.nan, own)
        return found

    # Judging

    def forecast(self, law: Law) -> Floats:
        """Return a score for each cause, which is higher for later events."""
        return self._sign * law.mean

    def baseline(self, y: Record, weight: Floats) -> Floats:
        return np.zeros(len(self.causes))

    def residuals(self, y: Record, law: Law) -> Floats:
        """Return the martingale residuals, of any event."""
        law, entry = law._replace(marks=y.marks), y.marks.get("entry", 0 * y.value)
        end = self.ends[np.take(self.baseline_of, self._stratum(y))]
        exit, start = self.curve(law, np.minimum([y.value, entry], end).T).T
        with np.errstate(divide="ignore"):
            return np.log(exit / np.where(entry > 0, start, 1)) + np.sign(y.marks["event"])

    def measures(self, y: Record, forecast: Floats, weight: Floats) -> dict[str, float]:
        """Pairs are within a stratum, at risk together, and judged by the score of their cause."""
        found = timed_agreement(y.value, y.marks, self.sides(y), forecast.T, weight).value
        return {"score": 2 * found - 1, "concordance": found, "events": float(self.sides(y).sum())}

    def tally(self, y: Record) -> dict[str, float]:
        events = self.sides(y).sum(axis=1).tolist()
        each = {f"ended by {cause}": n for cause, n in zip(self.causes, events, strict=True)}
        return (
            {"events": sum(events)}
            | (each if len(each) > 1 else {})
            | {"censored": len(y.value) - sum(events)}
            | {"follow_up": np.sum(y.value - y.marks.get("entry", 0))}
        )

    def describe(self) -> str:
        causes, several = " or ".join(map(str, self.causes)), len(self.causes) > 1
        model = f"proportional {'cause-specific ' * several}hazards and log hazard ratios"
        model = model if self.ratio else "probit slopes, positive for longer times,"
        return (
            f"a right-censored time to {causes}"
            + f", with delayed entry at {self.entry}" * (self.entry is not None)
            + f", with {model} as coefficients, and a baseline of no set shape"
            + f" for each {self.strata}" * (self.strata is not None)
        )

    # Inferring

    def sides(self, y: Record) -> Mask:
        return y.seen & (y.marks["event"] == 1 + np.arange(len(self.causes))[:, None])

    def counted(self, y: Record) -> Floats:
        return self.sides(y).astype(float)

    def events(self, y: Record, weight: Floats, horizon: Any, response: str) -> list[Event]:
        """Return each cause as the first event, by the horizon or about the median event time."""
        ended, last = self.sides(y).any(axis=0), self.ends.min()
        first = y.value[ended].min(initial=last)
        if horizon is None:
            times, shares = np.r_[y.value[ended], last], np.r_[weight[ended], TINY]
            middle = np.quantile(times, 0.5, weights=shares, method="inverted_cdf")
            horizon = np.clip(float(f"{middle:.3g}"), first, last)
        time = float(horizon) if isinstance(horizon, Real) else np.nan
        if not first * (1 - SIX_DIGITS) <= time <= last * (1 + SIX_DIGITS):
            raise InputError(
                f"horizon must lie within the follow-up of {response!r}, from its first event at "
                f"{first:g} to {last:g}; got {horizon!r}."
            )
        inner = spaced_times([own[0] for own in self.clocks], _RISK_STEPS, time)[:-1]
        grid = np.r_[-1, inner if self.causes[1:] else [], time]
        ones, marks = np.ones(weight.size), {"strata": self._stratum(y).astype(float)}
        return [
            Event(
                f"risk of {cause} by {time:g}",
                [
                    Record(end * ones, marks | {"event": k * ones, "since": start * ones})
                    for start, end in pairwise(grid)
                ],
            )
            for k, cause in enumerate(self.causes, 1)
        ]

    def restricted(
        self, y: Record, cohort: Cohort, events: list[Event]
    ) -> tuple[Self, Record, list[Event]]:
        """The rows make their own clocks. A risk needs a follow-up that reaches its horizon."""
        family = self.settle(y, cohort, "")
        known = events[0].parts[-1].value[0] <= family.ends.min() * (1 + SIX_DIGITS)
        return family, y, events * int(known)

    def drawn(self, law: Law, shares: Floats, seen: Record) -> Record:
        """The first cause wins, unless a censoring time comes before it, as the others' would."""
        from scipy.stats import CensoredData, ecdf  # slow to import

        ended = seen.marks["event"] > 0
        followed = ecdf(CensoredData.right_censored(seen.value, ended)).cdf
        lost = np.r_[followed.quantiles, np.inf][followed.probabilities.searchsorted(shares[-1])]
        errors = -np.log(-np.log(shares[:-1])) if self.ratio else ndtri(shares[:-1])
        own = np.take(self.baseline_of, self._stratum(Record(lost, law.marks)))
        times = np.vstack((errors, np.minimum(lost, self.ends[own])))
        for b, baseline in enumerate(self.baselines(law)):
            times[:-1, own == b] = baseline.first_passages((law.mean.T + errors)[:, own == b])
        marks = {"event": (times.argmin(axis=0) + 1.0) % len(times), "entry": 0 * times[-1]}
        return Record(times.min(axis=0), {k: marks.get(k, v) for k, v in law.marks.items()})

    def drift(self, local: Floats) -> Floats | None:
        """The log hazard ratio follows the survival curve, as in Grambsch and Therneau's test."""
        return np.exp(-np.exp(-local)) if self.ratio else None


_HINT = "Name the statuses that mean no event, as in Survival(event, censored='alive')."
