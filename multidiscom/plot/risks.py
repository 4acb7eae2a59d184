"""What the figures of risks show, as plain tables, like those of `tables`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Record
from multidiscom.inputs.messages import listing
from multidiscom.plot.tables import Content
from multidiscom.report.layout import check_limits

_PER_BIN = 20  # rows, below which an observed share is mostly noise
_AT_RISK = 5  # rows, below which a Kaplan-Meier curve is not drawn


def calibration(
    source: Any,
    X: Any = None,
    Y: Any = None,
    response: str | None = None,
    time: float | None = None,
    method: str | None = None,
    bins: int = 10,
    sample_weight: Any = None,
) -> Content:
    """One row per bin of each curve: `level`, `n`, the mean `predicted` chance, the `observed`
    share, and its 95% interval from `lower` to `upper`."""
    check_limits(bins=bins)
    if hasattr(source, "predictions"):
        if not all(each is None for each in (X, Y, time, sample_weight)):
            raise InputError("A comparison has its own rows. Pass only response, method and bins.")
        cells, title = _held_out(source, response, method)
    elif X is None or Y is None:
        raise InputError("Pass a fitted model with X and Y, or the result of study.compare.")
    else:
        response = _response(source, response, lambda f: f.labels or f.timed, "levels or events")
        cells, title = _predicted(source, X, Y, response, time, sample_weight), response
    cells = cells[cells["observed"].notna() & (cells["weight"] > 0)]
    if cells.empty:
        raise InputError(f"No row has a value of {title}.")
    levels = cells["level"].unique()
    rows = []
    for level in levels[1:] if len(levels) == 2 else levels:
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
) -> Content:
    """One row per point: its `curve`, whether it is `observed` (a Kaplan-Meier step) or predicted,
    the `time`, and the chance of no event by then, `survival`."""
    response = _response(model, response, lambda family: family.timed, "events")
    n_curves = (7 if Y is None else 3) if n_curves is None else n_curves
    check_limits(n_curves=n_curves)
    title, curves = f"Survival: {response}", []
    if Y is None:
        times = np.linspace(0, model.schema_.families[response].places[-1], 101)
        chances = model.predict_survival(X, times, response)
        for name, line in chances.iloc[:n_curves].iterrows():
            curves.append((str(name), False, times, line.to_numpy()))
        if len(chances) > n_curves:
            title += f"\n(the first {n_curves} of {len(chances):,} subjects)"
    else:
        _, y, weight = _aligned(model, X, Y, response, sample_weight)
        seen = y.seen & (weight > 0)
        if not seen.any():
            raise InputError(f"No row has a value of {response}.")
        time, event, weight = y.value[seen], y.marks["event"][seen], weight[seen]
        times = np.linspace(0, time.max(), 101)
        chances = model.predict_survival(X, times, response).to_numpy()[seen]
        place = _bins(-chances.mean(axis=1), weight, n_curves)
        for k in range(count := place.max() + 1):
            own = place == k
            name = f"{_risk_name(k, count)} (n = {own.sum():,})"
            curves.append((name, False, times, np.average(chances[own], 0, weight[own])))
            end = np.sort(time[own])[-_AT_RISK:][0]
            steps, heights, _ = _kaplan_meier(time[own], event[own], weight[own], end)
            curves.append((name, True, np.r_[steps, end], np.r_[heights, heights[-1]]))
    names = ["curve", "observed", "time", "survival"]
    tables = [pd.DataFrame(dict(zip(names, curve, strict=True))) for curve in curves]
    return Content(pd.concat(tables, ignore_index=True), title, response)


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


def _aligned(model: Any, X: Any, Y: Any, response: str, weight: Any) -> tuple[Any, Record, Floats]:
    data = model.schema_.align(X, Y, weight)
    y = data.responses[model.schema_.response_names.index(response)][1]
    return data, y, data.weights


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
    model: Any, X: Any, Y: Any, response: str, time: float | None, sample_weight: Any
) -> pd.DataFrame:
    """A row per subject and level. For a survival time, `observed` marks an event at its `end`."""
    data, y, weight = _aligned(model, X, Y, response, sample_weight)
    group = np.arange(len(data.Y)) if data.groups is None else data.groups
    rows, family = (
        pd.DataFrame({"weight": weight, "group": group}),
        model.schema_.families[response],
    )
    if family.timed:
        time = float(f"{np.median(family.places):.2g}") if time is None else time
        risk = 1 - model.predict_survival(X, [time], response).to_numpy()[:, 0]
        rows = rows.assign(end=y.value, observed=y.marks["event"])
        return rows.assign(level=f"event by {time:g}", time=time, predicted=risk)
    if time is not None:
        raise InputError(f"time is for a survival response, which {response!r} is not.")
    chances = model.predict_probabilities(X, response).to_numpy()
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
        _, heights, greenwood = _kaplan_meier(end, y, weight / weight.sum(), time)
        share = 1 - heights[-1]
        if share < 1 and end.max() < time:
            return np.nan, np.nan, np.nan
        # Censoring leaves the precision of a smaller sample.
        if 0 < share < 1:
            n *= share / (1 - share) / greenwood
        elif share == 0:
            n *= np.average(end >= time, weights=weight)
    c = ndtri(0.975) ** 2 / n
    half = np.sqrt(c * share * (1 - share) + c**2 / 4)
    return share, (share + c / 2 - half) / (1 + c), (share + c / 2 + half) / (1 + c)


def _kaplan_meier(
    time: Floats, event: Floats, weight: Floats, end: float
) -> tuple[Floats, Floats, float]:
    """The curve's steps and heights from time 0 to `end`, and Greenwood's sum there."""
    times, place = np.unique(time, return_inverse=True)
    deaths = np.bincount(place, weight * event)
    at_risk = np.bincount(place, weight)[::-1].cumsum()[::-1]
    steps = (deaths > 0) & (times <= end)
    hazard = deaths[steps] / at_risk[steps]
    with np.errstate(divide="ignore"):
        greenwood = (hazard / (at_risk - deaths)[steps]).sum()
    return np.r_[0, times[steps]], np.r_[1, np.cumprod(1 - hazard)], greenwood
