"""Runs a case, and gives its rows of the tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from benchmarks.speed import accuracy
from benchmarks.speed.cases import Case, Peer, Recipe
from benchmarks.speed.running import FailureError, OvertimeError, Run, run_contender, version
from benchmarks.speed.timing import SECONDS, Contender, Data, timed

Row = dict[str, str]

_TOLERANCES = [10.0**-digits for digits in range(2, 10)]
_AS_ACCURATE = 1.02  # times a peer's distance from the true coefficients


def megabytes(run: Run) -> str:
    """Peak memory, as text."""
    return "" if run.peak is None else f"{run.peak / 1e6:.0f} MB"


def verdict(goal: str, met: bool) -> str:
    """A goal, marked if it was missed."""
    return goal if met else f"{goal}, **missed**"


def _errors(errors: dict[str, float]) -> str:
    return ", ".join(f"{k} {v:.2f}" if k == "error" else f"{k} {v:.0e}" for k, v in errors.items())


def _within(errors: dict[str, float], allowed: dict[str, float]) -> bool:
    return all(errors[name] <= bound for name, bound in allowed.items())


def _ratio(value: float) -> str:
    return f"{value:.0f}×" if value >= 100 else f"{value:.3g}×"


@dataclass
class Race:
    """The settings of one run of the benchmark."""

    clock: str
    seed: int
    limit: float
    ours_only: bool
    _peer_runs: dict[tuple[Contender | str, Recipe], Run] = field(default_factory=dict)

    def seconds(self, run: Run) -> float:
        """A run's time on the chosen clock."""
        return getattr(run, self.clock)

    def time(self, run: Run) -> str:
        """The same, as text."""
        seconds = self.seconds(run)
        return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"

    def rows(self, name: str, case: Case) -> Iterator[tuple[str, Row]]:
        """Yield each row of a case, with the title of its table."""
        data = case.data(self.seed)
        row = {"Case": f"`{name}`", "Job": case.job}
        try:
            default = run_contender(case.ours, data)
        except FailureError as failure:
            yield "Our defaults", {**row, "Time": f"**{failure}**"}
            return
        judge = (case.optimum or accuracy.truth)(data)
        row |= {"Time": self.time(default), "Accuracy": _errors(judge(default.answer))}
        row["Peak memory"] = megabytes(default)
        if case.memory_goal and default.peak:
            row["Goal"] = verdict(f"{case.memory_goal} GB", default.peak < case.memory_goal * 1e9)
        yield "Our defaults", row
        matcher = _Matcher(case.ours, data, judge) if case.optimum else None
        for peer in case.peers:
            if not self.ours_only or peer.package == "multidiscom":
                row = self._against(peer, case, data, default, judge, matcher)
                yield "Against peers", {"Case": f"`{name}`", **row}

    def _against(
        self,
        peer: Peer,
        case: Case,
        data: Data,
        default: Run,
        judge: accuracy.Judge,
        matcher: "_Matcher | None",
    ) -> Row:
        installed = version(peer.package, isinstance(peer.contender, str))
        if not installed:
            return {"Peer": peer.package, "Its time": "not installed"}
        row = {"Peer": f"{peer.package} {installed}{peer.detail}"}
        key = (peer.contender, peer.data or case.data)
        try:
            if key not in self._peer_runs:
                given = peer.data(self.seed) if peer.data else data
                self._peer_runs[key] = run_contender(peer.contender, given, self.limit)
        except OvertimeError as failure:
            least = _ratio(self.limit / self.seconds(default))
            return {**row, "Its time": str(failure), "At our defaults": f"about {least} or more"}
        except FailureError as failure:
            return {**row, "Its time": str(failure)}
        theirs = self._peer_runs[key]
        errors = judge(theirs.answer)
        tol = matcher.loosest(errors) if matcher else None
        mine = matcher.run(tol) if matcher and tol else default
        unmatched = matcher and not tol
        if tol and _within(judge(default.answer), errors) and default.wall < mine.wall:
            tol, mine = None, default
        ratio = self.seconds(theirs) / self.seconds(mine)
        # Where no tolerance is matched, a time means little beside a better estimate.
        allowed = {name: _AS_ACCURATE * error for name, error in errors.items()}
        worse = unmatched or not (matcher or _within(judge(mine.answer), allowed))
        return row | {
            "Its time": self.time(theirs),
            "Its accuracy": _errors(errors),
            "Its memory": megabytes(theirs),
            "Our tol": f"{tol:.0e}" if tol else "**less accurate**" if worse else "default",
            "Our time": self.time(mine),
            "Our accuracy": _errors(judge(mine.answer)),
            "Speed-up": "" if worse else _ratio(ratio),
            "At our defaults": ""
            if worse
            else _ratio(self.seconds(theirs) / self.seconds(default)),
            "Goal": verdict(_ratio(peer.goal), ratio >= peer.goal and not worse)
            if peer.goal
            else "",
        }


class _Matcher:
    """Finds our loosest tolerance that is at least as accurate as a peer."""

    def __init__(self, ours: Contender, data: Data, judge: accuracy.Judge) -> None:
        self.judge = judge
        self.timed = cache(lambda tol, seconds: Run(**timed(partial(ours, tol=tol), data, seconds)))

    def run(self, tol: float) -> Run:
        trial = self.timed(tol, 0)
        return trial if trial.wall > SECONDS else self.timed(tol, SECONDS)

    def loosest(self, allowed: dict[str, float]) -> float | None:
        for tol in _TOLERANCES:
            if _within(self.judge(self.timed(tol, 0).answer), allowed):
                return tol
        return None
