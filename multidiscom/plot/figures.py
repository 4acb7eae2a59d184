"""The figures of a fit. `tables` chooses what each one shows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.plot import style, tables

ROW_INCHES = 0.19


def patterns(source: Any, *, max_patterns: int = 20, ax: style.Axes | None = None) -> style.Axes:
    """Draw which modalities each group of subjects has, the largest group first.

    Parameters
    ----------
    source : fitted model or Diagnosis
        A model, or the result of `diagnose`.
    max_patterns : int, default 20
        The most patterns shown.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    rows, title, _ = tables.patterns(source, max_patterns)
    counts = rows.groupby("pattern")["n"].first()
    present = rows["present"].to_numpy().reshape(len(counts), -1)
    width = float(np.clip(2 + 0.5 * present.shape[1], 5, 12))
    ax = style.prepare_axes(ax, title, width, 1.8 + 0.25 * len(counts))
    _cells(ax, present, [style.FAINT, style.PALETTE[0]], 0, 1)
    style.name_columns(ax, rows["modality"].iloc[: present.shape[1]])
    style.name_rows(ax, [f"{n:,}" for n in counts])
    ax.set(xlabel="blue: present, grey: absent", ylabel="subjects")
    return ax


def tuning(model: Any, *, ax: style.Axes | None = None) -> style.Axes:
    """Draw the tuning score against λ_B, with one curve per λ_C.

    Coloured curves have the chosen moments, penalty, ridge and covariance weights; grey curves
    are the other settings tried. The band is one standard error. Lower is better.

    Parameters
    ----------
    model : MultiDISCOMCV
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    rows, title, score_label = tables.tuning(model)
    ax = style.prepare_axes(ax, title)
    own = rows[rows["chosen_setting"]].sort_values(["lambda_c", "lambda_b"])
    curves = [curve for _, curve in own.groupby("curve", sort=False)]
    handles: dict[str, Any] = {}
    colours = style.shades("viridis", np.linspace(0, 0.85, len(curves)))
    for curve, colour in zip(curves, colours, strict=True):
        x, score, error = curve["lambda_b"], curve["score"], curve["std_error"]
        (line,) = ax.plot(x, score, ".-", color=colour, markersize=3, linewidth=1.2)
        if len(curves) <= 10 or curve is curves[0] or curve is curves[-1]:
            handles[rf"$\lambda_C$ = {curve['lambda_c'].iloc[0]:.3g}"] = line
        if curve["chosen"].any():
            ax.fill_between(x, score - error, score + error, color=colour, alpha=0.15, linewidth=0)
    # The view stays on the chosen setting, however badly another did.
    ax.set_ylim(ax.get_ylim())
    for _, curve in rows[~rows["chosen_setting"]].groupby("curve"):
        (handles["other settings"],) = ax.plot(
            curve["lambda_b"], curve["score"], color="0.8", linewidth=0.7, zorder=1
        )
    best = rows[rows["chosen"]]
    (handles["chosen"],) = ax.plot(
        best["lambda_b"], best["score"], "*", color=style.PALETTE[1], markersize=13
    )
    _penalty_axis(ax, rows["lambda_b"])
    ax.set_ylabel(score_label)
    style.legend(ax, handles, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def path(
    model: Any,
    response: str | int = 0,
    *,
    max_lines: int = 100,
    max_labels: int = 10,
    ax: style.Axes | None = None,
) -> style.Axes:
    """Draw one response's standardised coefficients as λ_B falls, coloured by modality.

    The dashed line is the chosen λ_B.

    Parameters
    ----------
    model : MultiDISCOMCV
        A fitted model.
    response : str or int, default 0
        The response's name or position.
    max_lines : int, default 100
        The most predictors drawn.
    max_labels : int, default 10
        How many of the strongest selected predictors are named.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    rows, title, units = tables.path(model, response, max_lines, max_labels)
    ax = style.prepare_axes(ax, title)
    if rows.empty:
        return style.say_empty(ax, "No predictor enters the path.")
    colours, ends = dict(zip(model.schema_.modality_names, cycle(style.PALETTE))), []
    for name, line in rows.groupby("predictor", sort=False):
        end = line.loc[line["lambda_b"].idxmin()]
        colour, named = colours[end["modality"]], end["labelled"]
        look = {"color": colour, "lw": 1.5 if named else 0.6, "alpha": 0.5 + named / 2}
        ax.plot(line["lambda_b"], line["standardized"], **look)
        if named:
            ends.append((name, end["lambda_b"], end["standardized"], 1, colour))
    ax.axvline(model.lambda_b_, color="0.3", linestyle="--", linewidth=0.9)
    _penalty_axis(ax, rows["lambda_b"])
    ax.margins(x=0)
    ax.set_ylabel(units)
    style.name_points(ax, ends)
    if len(colours) <= len(style.PALETTE):
        handles = {style.label(name): style.key(color=c) for name, c in colours.items()}
        style.legend(ax, handles, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=4)
    return ax


def coefficients(
    model: Any, *, max_predictors: int = 40, max_responses: int = 30, ax: style.Axes | None = None
) -> style.Axes:
    """Draw the selected predictors' standardised coefficients as a heatmap, by modality.

    A white cell is exactly zero. The smallest effect has a tint.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model.
    max_predictors : int, default 40
        The most predictors shown. The strongest are kept.
    max_responses : int, default 30
        The most responses shown. The strongest are kept.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    rows, title, units = tables.coefficients(model, max_predictors, max_responses)
    predictors, responses = rows.drop_duplicates("predictor"), rows["response"].unique()
    height = max(3.5, 1.8 + ROW_INCHES * len(predictors))
    ax = style.prepare_axes(ax, title, 5 + 0.2 * len(responses), height)
    if rows.empty:
        return style.say_empty(ax, "No predictor was selected.")
    effects = rows["standardized"].to_numpy().reshape(len(predictors), -1)
    # Blue to red without the pale middle, so that no effect is as light as a masked zero.
    colours = style.shades("RdBu_r", np.r_[np.linspace(0, 0.42, 128), np.linspace(0.58, 1, 128)])
    top = np.abs(effects).max()
    mesh = _cells(ax, np.ma.masked_equal(effects, 0), colours, -top, top)
    mesh.set_edgecolor("0.92")
    style.name_columns(ax, responses)
    style.name_rows(ax, predictors["predictor"])
    style.name_groups(ax, predictors["modality"])
    ax.figure.colorbar(mesh, ax=ax, shrink=min(1, 3.5 / height), label=f"{units}\n(white: zero)")
    return ax


def network(
    model: Any, *, max_responses: int = 40, max_edges: int = 100, ax: style.Axes | None = None
) -> style.Axes:
    """Draw the partial correlations between the responses that the predictors leave unexplained.

    Red is positive and blue negative. Width grows with size.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model.
    max_responses : int, default 40
        The most responses shown. Those with the strongest edges are kept.
    max_edges : int, default 100
        The most edges shown. The strongest are kept.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    nodes, edges, title = tables.network(model, max_responses, max_edges)
    few = len(nodes) <= 12
    ax = style.prepare_axes(ax, title, *((5.5, 4.5) if few else (7, 8)))
    values = edges["partial_correlation"]

    def look(value: float) -> dict[str, Any]:
        colour = style.POSITIVE if value > 0 else style.NEGATIVE
        width = 0.4 + (4 if few else 2) * abs(value) / values.abs().max()
        return {"color": colour, "linewidth": width}

    for value, x1, y1, x2, y2 in edges[[values.name, "x1", "y1", "x2", "y2"]].to_numpy()[::-1]:
        # Among many nodes, straight edges between neighbours would pile up along the rim.
        bend = 1 if few else max(0.0, 0.85 - 0.6 * np.hypot(x2 - x1, y2 - y1))
        control = bend * np.array([x1 + x2, y1 + y2]) / 2
        t = np.linspace(0, 1, 25)[:, None]
        curve = (1 - t) ** 2 * [x1, y1] + 2 * t * (1 - t) * control + t**2 * [x2, y2]
        ax.plot(*curve.T, **look(value))
        if few and len(edges) <= 10:
            # Off centre, because diameters all cross there.
            at = (0.62 * x1 + 0.38 * x2, 0.62 * y1 + 0.38 * y2)
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            ax.text(*at, f"{value:.2g}", ha="center", va="center", fontsize=8, bbox=box)
    ax.scatter(nodes["x"], nodes["y"], s=90 if few else 25, color="0.25", zorder=3)
    for name, x, y in nodes.itertuples(index=False):
        turn = 0 if few else np.degrees(np.arctan2(y if x >= 0 else -y, abs(x)))
        text = ax.text(1.1 * x, 1.1 * y, style.label(name), rotation=turn, rotation_mode="anchor")
        text.set(ha="left" if x >= 0 else "right", va="center", fontsize=9 if few else 8)
    reach = 1.2 if few else 1.2 + 0.035 * max(len(style.label(name)) for name in nodes["response"])
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    if edges.empty:
        return style.say_empty(ax, "No edges were found.")
    extremes = {f"{v:+.2g}": style.key(**look(v)) for v in (values.max(), values.min())}
    style.legend(ax, extremes, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
    return ax


def forest(
    inference: pd.DataFrame,
    model: Any = None,
    *,
    responses: Sequence[str] | str | None = None,
    predictors: Sequence[str] | str | None = None,
    max_rows: int = 30,
    fdr: float = 0.05,
    ax: style.Axes | None = None,
) -> style.Axes:
    """Draw estimates with their confidence intervals, grouped by response.

    Each scale has its own panel. Odds, hazard and rate ratios are on a log axis with a line at 1,
    and a star marks a hazard ratio that changes over time.

    Parameters
    ----------
    inference : DataFrame
        The result of `infer`.
    model : MultiDISCOM or MultiDISCOMCV, optional
        The fitted model. With it, effects are standardised, so that predictors in different
        units can be compared, and its covariates come last. Without it, they are in the data's
        units.
    responses : str or list of str, optional
        Show only these responses.
    predictors : str or list of str, optional
        Show only these predictors. A factor's name, or a spline's, stands for all its columns.
    max_rows : int, default 30
        The most intervals shown. Those with the smallest p-values are kept.
    fdr : float, default 0.05
        A marker is filled where `q_value` is at most this.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on. If there are several panels, which share its place, it is the first.
    """
    rows, title, mark = tables.forest(inference, model, responses, predictors, max_rows, fdr)
    panels = [panel for _, panel in rows.groupby("axis", sort=False)]
    height = 1.2 + 0.6 * max(len(panels), 1) + ROW_INCHES * len(rows)
    ax = style.prepare_axes(ax, title, 7.5, height)
    if rows.empty:
        return style.say_empty(ax, "The data supports no interval.")
    for own, panel in zip(style.stacked(ax, [*map(len, panels)]), panels, strict=True):
        _intervals(own, panel)
    own.set_xlabel(f"{own.get_xlabel()}\n(filled: q ≤ {fdr:g}{mark})")
    return ax


def _intervals(ax: style.Axes, rows: pd.DataFrame) -> None:
    colour, at, is_ratio = style.PALETTE[0], np.arange(len(rows)), rows["is_ratio"].iloc[0]
    ax.axvline(float(is_ratio), color="0.4", linestyle="--", linewidth=0.8)
    ax.hlines(at, rows["lower"], rows["upper"], color=colour)
    fills = [colour if significant else "white" for significant in rows["significant"]]
    ax.scatter(rows["estimate"], at, s=22, c=fills, edgecolors=colour, zorder=3)
    if is_ratio:
        _log_axis(ax, max(rows["upper"].max(), 1) / min(rows["lower"].min(), 1))
    style.name_rows(ax, rows["label"])
    style.name_groups(ax, rows["response"])
    ax.set_xlabel(style.literal(rows["axis"].iloc[0]))


def _cells(ax: style.Axes, values: np.ndarray, colours: list[Any], low: float, high: float) -> Any:
    """A grid whose cell (i, j) is centred on x = j, y = i. A masked cell is white."""
    from matplotlib.colors import ListedColormap

    cmap = ListedColormap(colours).with_extremes(bad="white")
    y, x = (np.arange(size + 1) - 0.5 for size in values.shape)
    ax.spines[:].set_visible(False)
    return ax.pcolormesh(x, y, values, cmap=cmap, vmin=low, vmax=high, edgecolors="white", lw=0.6)


def _penalty_axis(ax: style.Axes, lambdas: pd.Series) -> None:
    """λ_B falls from left to right, so the model grows as one reads."""
    if lambdas.min() > 0:
        _log_axis(ax, lambdas.max() / lambdas.min())
    ax.set_xlabel(style.LAMBDA_B)
    ax.xaxis.set_inverted(True)


def _log_axis(ax: style.Axes, span: float) -> None:
    from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter

    ax.set_xscale("log")
    # On a short range matplotlib labels the minor ticks, and the labels collide.
    if span < 300:
        ax.xaxis.set_major_locator(AutoLocator() if span < 5 else LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
