"""What the figures of risks show, as plain tables, like those of `tables`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Law, Record
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing
from multidiscom.performance.censoring import Followed
from multidiscom.performance.cohort import Cohort
from multidiscom.performance.curves import calibration_curve, equal_bins
from multidiscom.performance.sampling import Sample
from multidiscom.performance.targets import Risk, Target
from multidiscom.plot.tables import Content
from multidiscom.report.layout import check_limits

_AT_RISK = 5  # rows, below which an observed curve is not drawn
_MAX_PATTERNS = 4  # curves in a figure of a validation, which more would clutter


class Curves(NamedTuple):
    """As `Content`, with what the curves are the chance of, and what gave the observed ones.

    For groups by risk, `at_risk` has each `curve`'s number `n` at some round values of `time`.
    """

    rows: pd.DataFrame
    title: str
    label: str
    chance: str
    estimator: str
    at_risk: pd.DataFrame


def calibration(
    source: Any,
    X: Any = None,
    Y: Any = None,
    response: str | None = None,
    time: float | None = None,
    method: str | None = None,
    bins: int = 10,
    sample_weight: Any = None,
    cause: Any = None,
) -> Content:
    """One row per bin of each curve: `level`, `n`, the mean `predicted` chance, the `observed`
    share, and its 95% interval from `lower` to `upper`."""
    check_limits(bins=bins)
    if hasattr(source, "predictions"):
        if not all(each is None for each in (X, Y, time, sample_weight, cause)):
            raise InputError("A comparison has its own rows. Pass only response, method and bins.")
        targets, title = _held_out(source, response, method)
    elif X is None or Y is None:
        raise InputError("Pass a fitted model with X and Y, or the result of study.compare.")
    else:
        response = _response(source, response, lambda f: f.labels or f.timed, "levels or events")
        targets, title = _predicted(source, X, Y, response, time, cause, sample_weight), response
    table = pd.concat([calibration_curve(each, bins) for each in targets], ignore_index=True)
    return Content(table, f"Calibration: {title}", "chance")


def validation(
    calibration: pd.DataFrame, decisions: pd.DataFrame, kind: str, response: str | None = None
) -> Content:
    """One response's rows of a validation's curves, with each pattern as a `level`."""
    kind = _one_of(kind, ["calibration", "decision"], "a kind")
    rows = decisions if kind == "decision" else calibration
    response = _one_of(response, rows["response"].unique().tolist(), f"a response with a {kind}")
    rows = rows[rows["response"] == response]
    title = ", ".join(dict.fromkeys((response, rows["level"].iloc[0])))
    patterns = rows["pattern"].unique()
    rows = rows[rows["pattern"].isin(patterns[: 1 if len(patterns) == 2 else _MAX_PATTERNS])]
    rows = rows.assign(level=rows["pattern"]).reset_index(drop=True)
    if kind == "decision":
        return Content(rows, f"Decision curve: {title}", "net benefit")
    what = "chance" if (decisions["response"] == response).any() else "mean"
    return Content(rows, f"Calibration: {title}", what)


def survival(
    model: Any,
    X: Any,
    Y: Any = None,
    response: str | None = None,
    n_curves: int | None = None,
    sample_weight: Any = None,
    cause: Any = None,
) -> Curves:
    """One row per point: its `curve`, whether it is `observed` (a step) or predicted, the `time`,
    and in `survival` the chance of no event by then or, given a `cause`, of that first event."""
    response = _response(model, response, lambda family: family.timed, "events")
    family = model.schema_.families[response]
    n_curves = (7 if Y is None else 3) if n_curves is None else n_curves
    check_limits(n_curves=n_curves)
    which = None if cause is None else _cause(family, cause)
    position = model.schema_.response_names.index(response)

    def risks(law: Law, times: Floats) -> Floats:
        if which is None:
            return 1 - family.curve(law, times)
        return family.incidence(law, times, which)

    curves, counts, name = [], [], response
    if Y is None:
        (design, ids), times = model.schema_.encode(X), np.linspace(0, family.ends.max(), 101)
        lines = risks(model.result_.laws(design, model.schema_.given(X))[position], times)
        names = range(len(design)) if ids is None else ids
        curves = [(str(names[i]), False, times, line) for i, line in enumerate(lines[:n_curves])]
        if len(design) > n_curves:
            name += f"\n(the first {n_curves} of {len(design):,} subjects)"
    else:
        cohort = _cohort(model, X, Y, response, None, sample_weight)
        seen = cohort.rows[response]
        y, weight = cohort.responses[response][1].take(seen), cohort.data.weights[seen]
        law = model.result_.laws(cohort.data.X[seen])[position]._replace(marks=y.marks)
        times = np.linspace(0, min(y.value.max(), family.ends.max()), 101)
        lines, entry = risks(law, times), y.marks.get("entry", 0 * y.value)
        ended = y.marks["event"] > 0 if which is None else y.marks["event"] == which + 1
        # Strata may be followed for different times, so the groups are of those that all reach.
        place = equal_bins(lines[:, ~np.isnan(lines).any(axis=0)].mean(axis=1), weight, n_curves)
        for k, words in enumerate(_risk_names(place.max() + 1)):
            own = place == k
            group = f"{words} (n = {own.sum():,})"
            curves.append((group, False, times, np.average(lines[own], 0, weight[own])))
            curves.append((group, True, *_observed(y.take(own), weight[own], ended[own])))
            for t in _round_times(times[-1]):
                present = own & (y.value >= t) & ((entry < t) | (entry == 0))
                counts.append((group, t, present.sum()))
    columns = ["curve", "observed", "time", "survival"]
    tables = [pd.DataFrame(dict(zip(columns, curve, strict=True))) for curve in curves]
    rows = pd.concat(tables).dropna().reset_index(drop=True)
    at_risk = pd.DataFrame(counts, columns=["curve", "time", "n"])
    if which is None:
        rows["survival"] = 1 - rows["survival"]
        title, chance, estimator = "Survival", "no event", "Kaplan-Meier"
    else:
        title, chance, estimator = "Cumulative incidence", family.causes[which], "Aalen-Johansen"
    return Curves(rows, f"{title}: {name}", response, f"chance of {chance}", estimator, at_risk)


def _observed(y: Record, weight: Floats, ended: Mask) -> tuple[Floats, Floats]:
    """The times and heights of the steps by which the share that has `ended` grows."""
    end = np.sort(y.value)[-_AT_RISK:][0]
    followed = Followed(y, weight, end)
    heights = np.r_[0, followed.curve(ended.astype(float))]
    return np.r_[0, followed.times, end], np.r_[heights, heights[-1]]


def _round_times(end: float) -> Floats:
    """Multiples of 1, 2 or 5 times a power of ten, at most seven of them."""
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(end / 7))
    step = steps[steps > end / 7][0]
    return step * np.arange(end // step + 1)


def _cause(family: Family, cause: Any) -> int:
    causes = [*map(label, family.causes)]
    return causes.index(_one_of(label(cause), causes, "a cause"))


def _risk_names(count: int) -> list[str]:
    few = {1: ["all"], 2: ["lower risk", "higher risk"], 3: ["low risk", "middle", "high risk"]}
    return few[count] if count <= 3 else [f"risk group {k + 1}" for k in range(count)]


def _response(model: Any, response: str | None, suits: Callable[[Family], Any], having: str) -> str:
    if not hasattr(model, "schema_"):
        raise InputError("Pass a fitted model.")
    names = [name for name, own in (model.schema_.families or {}).items() if suits(own)]
    return _one_of(response, names, f"a response with {having}")


def _one_of(given: str | None, names: list[str], what: str) -> str:
    if not names or given not in (None, *names):
        known = f"Choose from {listing(names)}" if names else "There is none"
        raise InputError(f"This figure needs {what}. {known}.")
    return names[0] if given is None else given


def _cohort(model: Any, X: Any, Y: Any, response: str, time: Any, weight: Any) -> Cohort:
    cohort = Cohort(model.result_, model.schema_.align(X, Y, weight, partial=True), time, "time")
    if response not in cohort.rows:
        raise InputError(f"No row has a value of {response!r}.")
    return cohort


def _held_out(comparison: Any, response: str | None, method: str | None) -> tuple[Any, str]:
    labelled = [name for name, own in comparison.measures.items() if own == "log_loss"]
    response = _one_of(response, labelled, "a response with levels")
    cells = comparison.predictions[comparison.predictions["response"] == response]
    method = _one_of(method, cells["method"].unique().tolist(), f"a method that took {response}")
    cells = cells[cells["method"] == method]
    cells = cells[cells["observed"].notna() & (cells.get("weight", 1.0) > 0)]
    targets = []
    for level, own in cells.groupby("level", sort=False):
        ones, group = np.ones(len(own)), pd.factorize(own.get("group", own.index))[0]
        sample = Sample(np.asarray(own.get("weight", ones), float), group, ones, ones)
        values = own[["observed", "predicted"]].to_numpy(float).T
        targets.append(Risk(response, level, sample, *values))
    return targets[len(targets) == 2 :], f"{response}, {method}, held out"


def _predicted(
    model: Any, X: Any, Y: Any, response: str, time: float | None, cause: Any, sample_weight: Any
) -> list[Target]:
    """A target for each level, or for each cause that is asked for."""
    family = model.schema_.families[response]
    if not family.timed and (time is not None or cause is not None):
        raise InputError(f"A time or cause is for a survival response, which {response!r} is not.")
    found = _cohort(model, X, Y, response, time, sample_weight).targets([response])[response]
    if (whole := found[0]).kind:
        return found if cause is None else [found[_cause(family, cause)]]
    each = zip(family.labels, whole.observed.T, whole.predicted.T, strict=True)
    return [Risk(response, str(level), whole.sample, *values) for level, *values in each]
