"""What the figures of risks show, as plain tables, like those of `tables`."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Law, Record
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing
from multidiscom.plot.observed import aalen_johansen
from multidiscom.plot.tables import Content
from multidiscom.report.layout import check_limits

_PER_BIN = 20  # rows, below which an observed share is mostly noise
_AT_RISK = 5  # rows, below which an observed curve is not drawn


class Curves(NamedTuple):
    """As `Content`, with what the curves are the chance of, and what gave the observed ones."""

    rows: pd.DataFrame
    title: str
    label: str
    chance: str
    estimator: str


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
        cells, title = _held_out(source, response, method)
    elif X is None or Y is None:
        raise InputError("Pass a fitted model with X and Y, or the result of study.compare.")
    else:
        response = _response(source, response, lambda f: f.labels or f.timed, "levels or events")
        cells, title = _predicted(source, X, Y, response, time, cause, sample_weight), response
    cells = cells[cells["observed"].notna() & (cells["weight"] > 0)]
    if cells.empty:
        raise InputError(f"No row has a value of {title}.")
    levels = cells["level"].unique()
    rows = []
    for level in levels[1:] if len(levels) == 2 and "time" not in cells else levels:
        own = cells[cells["level"] == level]
        count = int(np.clip(own["group"].nunique() // _PER_BIN, 1, bins))
        for _, part in own.groupby(_bins(own["predicted"], own["weight"], count)):
            predicted = np.average(part["predicted"], weights=part["weight"])
            rows.append((level, part["group"].nunique(), predicted, *_observed(part)))
    table = pd.DataFrame(rows, columns=["level", "n", "predicted", "observed", "lower", "upper"])
    return Content(table, f"Calibration: {title}", "chance")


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

    def chances(law: Law, times: Floats) -> Floats:
        return family.curve(law, times) if which is None else family.incidence(law, times, which)

    title, curves = f"{'Survival' if which is None else 'Cumulative incidence'}: {response}", []
    if Y is None:
        (design, ids), times = model.schema_.encode(X), np.linspace(0, family.ends.max(), 101)
        law = _law(model, design, response, model.schema_.given(X))
        names = range(len(design)) if ids is None else ids
        for name, line in zip(names[:n_curves], chances(law, times), strict=False):
            curves.append((str(name), False, times, line))
        if len(design) > n_curves:
            title += f"\n(the first {n_curves} of {len(design):,} subjects)"
    else:
        _, y, weight, law = _aligned(model, X, Y, response, sample_weight)
        seen = y.seen & (weight > 0)
        if not seen.any():
            raise InputError(f"No row has a value of {response}.")
        times = np.linspace(0, min(y.value[seen].max(), family.ends.max()), 101)
        y, weight, lines = y.take(seen), weight[seen], chances(law, times)[seen]
        # Strata may be followed for different times, so the groups are of those that all reach.
        level = lines[:, ~np.isnan(lines).any(axis=0)].mean(axis=1)
        place = _bins(-level if which is None else level, weight, n_curves)
        for k in range(count := place.max() + 1):
            own = place == k
            name = f"{_risk_name(k, count)} (n = {own.sum():,})"
            curves.append((name, False, times, np.average(lines[own], 0, weight[own])))
            end = np.sort(y.value[own])[-_AT_RISK:][0]
            steps, risks, _ = aalen_johansen(y.take(own), weight[own], end, which)
            heights = np.r_[risks, risks[-1]]
            curves.append(
                (name, True, np.r_[steps, end], 1 - heights if which is None else heights)
            )
    columns = ["curve", "observed", "time", "survival"]
    tables = [pd.DataFrame(dict(zip(columns, curve, strict=True))) for curve in curves]
    rows = pd.concat(tables).dropna().reset_index(drop=True)
    if which is None:
        return Curves(rows, title, response, "chance of no event", "Kaplan-Meier")
    return Curves(rows, title, response, f"chance of {family.causes[which]}", "Aalen-Johansen")


def _cause(family: Family, cause: Any) -> int:
    causes = [*map(label, family.causes)]
    return causes.index(_one_of(label(cause), causes, "a cause"))


def _law(model: Any, design: Floats, response: str, given: Any) -> Law:
    return model.result_.laws(design, given)[model.schema_.response_names.index(response)]


def _risk_name(k: int, count: int) -> str:
    if count > 3:
        return f"risk group {k + 1}"
    return [["all"], ["lower risk", "higher risk"], ["low risk", "middle", "high risk"]][count - 1][
        k
    ]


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


def _aligned(
    model: Any, X: Any, Y: Any, response: str, weight: Any
) -> tuple[Any, Record, Floats, Law]:
    """The rows, and one response's record, weights and law, with the strata that Y has."""
    data = model.schema_.align(X, Y, weight)
    y = data.responses[model.schema_.response_names.index(response)][1]
    return data, y, data.weights, _law(model, data.X, response, None)._replace(marks=y.marks)


def _held_out(comparison: Any, response: str | None, method: str | None) -> tuple[Any, str]:
    labelled = [name for name, own in comparison.measures.items() if own == "log_loss"]
    response = _one_of(response, labelled, "a response with levels")
    cells = comparison.predictions[comparison.predictions["response"] == response]
    method = _one_of(method, cells["method"].unique().tolist(), f"a method that took {response}")
    cells = cells[cells["method"] == method]
    group = cells.get("group", pd.factorize(cells.index)[0])
    cells = cells.assign(weight=cells.get("weight", 1.0), group=group)
    return cells.reset_index(drop=True), f"{response}, {method}, held out"


def _predicted(
    model: Any, X: Any, Y: Any, response: str, time: float | None, cause: Any, sample_weight: Any
) -> pd.DataFrame:
    """A row per subject and level or cause. A time has the status `observed` at its `end`."""
    data, y, weight, law = _aligned(model, X, Y, response, sample_weight)
    group = np.arange(len(data.Y)) if data.groups is None else data.groups
    rows, family = (
        pd.DataFrame({"weight": weight, "group": group}),
        model.schema_.families[response],
    )
    if family.timed:
        time = float(f"{np.median(family.places):.2g}") if time is None else time
        if not (isinstance(time, Real) and 0 <= time <= family.ends.max()):
            raise InputError(
                f"time must lie within the follow-up of {response!r}, from 0 to "
                f"{family.ends.max():g}; got {time!r}."
            )
        rows = rows.assign(end=y.value, entry=y.marks.get("entry", 0.0), time=time)
        causes = []
        for k in range(len(family.causes)) if cause is None else [_cause(family, cause)]:
            risk = family.incidence(law, np.array([time], float), k)[:, 0]
            name = family.causes[k] if len(family.causes) > 1 else "event"
            # A stratum whose follow-up ends sooner has no prediction to check.
            status = np.where(np.isnan(risk), np.nan, y.marks["event"])
            level = f"{name} by {time:g}"
            causes.append(rows.assign(level=level, cause=k, predicted=risk, observed=status))
        return pd.concat(causes, ignore_index=True)
    if time is not None or cause is not None:
        raise InputError(f"A time or cause is for a survival response, which {response!r} is not.")
    chances = family.forecast(law)
    levels = [
        rows.assign(level=str(level), predicted=chances[:, j], observed=family.observed(y)[:, j])
        for j, level in enumerate(family.labels)
    ]
    return pd.concat(levels, ignore_index=True)


def _bins(values: Any, weight: Any, count: int) -> Ints:
    """Number groups of about equal weight, by rising value. Equal values stay together."""
    place = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(place, weight)
    bins = (count * (np.cumsum(mass) - mass / 2) / mass.sum()).astype(int)
    return np.unique(bins, return_inverse=True)[1][place]


def _observed(cells: pd.DataFrame) -> tuple[float, float, float]:
    """The share with the level or the event, and Wilson's interval at the effective size."""
    y, weight = cells["observed"].to_numpy(), cells["weight"].to_numpy()
    n = weight.sum() ** 2 / (cells.groupby("group")["weight"].sum() ** 2).sum()
    if "time" not in cells:
        share = np.average(y, weights=weight)
    else:
        time, end = cells["time"].iloc[0], cells["end"].to_numpy()
        record = Record(end, {"event": y, "entry": cells["entry"].to_numpy()})
        _, risks, variance = aalen_johansen(
            record, weight / weight.sum(), time, cells["cause"].iloc[0]
        )
        share = risks[-1]
        if end.max() < time and (y[end == end.max()] == 0).any():
            return np.nan, np.nan, np.nan
        # Censoring leaves the precision of a smaller sample.
        if 0 < share < 1:
            n *= share * (1 - share) / variance
        elif share == 0:
            n *= np.average(end >= time, weights=weight)
    c = ndtri(0.975) ** 2 / n
    half = np.sqrt(c * share * (1 - share) + c**2 / 4)
    return share, (share + c / 2 - half) / (1 + c), (share + c / 2 + half) / (1 + c)
