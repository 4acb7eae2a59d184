"""The figures of risks. `risks` chooses what each one shows."""

from __future__ import annotations

from itertools import cycle
from typing import Any

import numpy as np

from multidiscom.plot import risks, style
from multidiscom.plot.tables import Content


def calibration(
    source: Any,
    X: Any = None,
    Y: Any = None,
    response: str | None = None,
    *,
    time: float | None = None,
    cause: Any = None,
    method: str | None = None,
    bins: int = 10,
    sample_weight: Any = None,
    ax: style.Axes | None = None,
) -> style.Axes:
    """Draw how often each level or event occurred against its predicted chance.

    Subjects are put in equal bins by their chance. Each bar is a 95% interval.

    Parameters
    ----------
    source : fitted model or Comparison
        A model, or the result of `study.compare`, whose held-out predictions need no X and Y.
    X, Y : optional
        As in `fit`. The rows that trained the model flatter it.
    response : str, optional
        A binary, ordinal, class or (given a model) survival response. By default, the first.
    time : float, optional
        For a survival response, the chance is that of an event by this time. By default, about
        the median time of these rows' events.
    cause : optional
        The only one of competing causes to show. By default, each has a curve.
    method : str, optional
        A method of the comparison. By default, the first.
    bins : int, default 10
        The most bins. There are fewer if they would have under 20 subjects.
    sample_weight : array of shape (n,), optional
        Weights of the rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    content = risks.calibration(source, X, Y, response, time, method, bins, sample_weight, cause)
    return draw_calibration(content, ax)


def draw_calibration(content: Content, ax: style.Axes | None) -> style.Axes:
    """Draw the bins of each `level`, which are of a chance or of a mean."""
    rows, title, what = content
    ax = style.prepare_axes(ax, title, 5, 5)
    handles: dict[str, Any] = {}
    for (level, curve), colour in zip(rows.groupby("level", sort=False), cycle(style.PALETTE)):
        x = curve["predicted"]
        ax.vlines(x, curve["lower"], curve["upper"], color=colour, linewidth=1, alpha=0.6)
        (handles[style.label(level)],) = ax.plot(x, curve["observed"], "o-", color=colour, ms=4)
    ends = rows[["predicted", "lower", "upper"]].stack().agg(["min", "max"]).tolist()
    ends = [0, min(1.0, 1.1 * ends[1])] if what == "chance" else ends
    (handles["perfect calibration"],) = ax.plot(ends, ends, ":", color="0.4", zorder=1)
    observed = "share" if what == "chance" else what
    ax.set(xlabel=f"predicted {what}", ylabel=f"observed {observed}, with its interval")
    style.legend(ax, handles, loc="upper left")
    return ax


def draw_decisions(content: Content, ax: style.Axes | None) -> style.Axes:
    """Draw each `level`'s net benefit, beside that of treating all of it and none."""
    rows, title, what = content
    ax = style.prepare_axes(ax, title, 5, 5)
    handles: dict[str, Any] = {}
    for (level, curve), colour in zip(rows.groupby("level", sort=False), cycle(style.PALETTE)):
        (handles[style.label(level)],) = ax.plot(curve["threshold"], curve["model"], color=colour)
        ax.plot(curve["threshold"], curve["treat_all"], "--", color=colour, linewidth=0.8)
    handles["treat all"] = style.key(color="0.4", linestyle="--", linewidth=0.8)
    handles["treat none"] = ax.axhline(0, color="0.4", linestyle=":")
    top = 1.1 * max(0.01, rows["model"].max())
    ax.set(xlabel="risk at which one would treat", ylabel=what, xlim=(0, 1), ylim=(-top / 5, top))
    style.legend(ax, handles, loc="upper right")
    return ax


def survival(
    model: Any,
    X: Any,
    Y: Any = None,
    response: str | None = None,
    *,
    cause: Any = None,
    n_curves: int | None = None,
    sample_weight: Any = None,
    ax: style.Axes | None = None,
) -> style.Axes:
    """Draw predicted survival curves: of each subject or, given Y, of groups by risk.

    Each group's mean predicted curve is drawn beside its Kaplan-Meier curve, which ends when
    fewer than five subjects remain. No prediction is drawn past the follow-up. Below the axis are
    the numbers at risk, which count rows whatever their weights.

    Parameters
    ----------
    model : fitted model
        With a survival response.
    X, Y
        As in `fit`. Y is optional. The rows that trained the model flatter it.
    response : str, optional
        By default, the first survival response.
    cause : optional
        Draw the cumulative incidence of this cause, beside its Aalen-Johansen curve.
    n_curves : int, optional
        The number of equal groups, 3 by default; or without Y the most subjects, 7 by default.
    sample_weight : array of shape (n,), optional
        Weights of the rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    rows, title, units, chance, estimator, at_risk = risks.survival(
        model, X, Y, response, n_curves, sample_weight, cause
    )
    ax = style.prepare_axes(ax, title)
    handles: dict[str, Any] = {}
    steps: dict[str, Any] = {"drawstyle": "steps-post", "linestyle": "--", "linewidth": 1}
    curves = rows.groupby("curve", sort=False)
    # Groups go from dark blue to orange, ever lighter, so that the order survives printing in grey.
    ordered = style.shades("plasma", np.linspace(0, 0.75, curves.ngroups))
    palette = style.PALETTE if Y is None else ordered
    for (name, curve), colour in zip(curves, cycle(palette)):
        seen, smooth = curve[curve["observed"]], curve[~curve["observed"]]
        (handles[style.label(name)],) = ax.plot(smooth["time"], smooth["survival"], color=colour)
        ax.plot(seen["time"], seen["survival"], color=colour, **steps)
    if Y is not None:
        _number_at_risk(ax, at_risk, palette)
        handles["mean prediction"] = style.key(color="0.4")
        handles[estimator] = style.key(color="0.4", **steps)
    ax.set(xlabel=style.label(units), ylabel=style.literal(chance), xlim=0, ylim=(0, 1.02))
    style.legend(ax, handles, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _number_at_risk(ax: style.Axes, at_risk: Any, palette: list[Any]) -> None:
    """A line of numbers for each group, under the ticks of the time axis."""

    def write(text: str, time: float, line: int, across: int = 0, **look: Any) -> None:
        place: Any = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
        ax.annotate(text, (time, 0), (across, -44 - 12 * line), fontsize=8, **place, **look)

    ax.set_xticks(at_risk["time"].unique())
    write("number at risk", 0, 0, -20, ha="right")
    for line, (name, own) in enumerate(at_risk.groupby("curve", sort=False), 1):
        write(name.partition(" (")[0], 0, line, -20, ha="right", color=palette[line - 1])
        for time, n in zip(own["time"], own["n"], strict=True):
            write(f"{n:,}", time, line, ha="center", color=palette[line - 1])
