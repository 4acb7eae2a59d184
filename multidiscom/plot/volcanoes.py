"""The figure of a screen, and its content as a plain table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from multidiscom._guards import TINY
from multidiscom.plot import style
from multidiscom.plot.tables import Content, check_effects, positions
from multidiscom.report.terms import response_position


def volcano_table(
    inference: pd.DataFrame,
    model: Any = None,
    response: str | int = 0,
    fdr: float = 0.05,
    max_labels: int = 10,
) -> Content:
    """One row per point, the highest first: `predictor`, `estimate`, `height`, and whether it is
    `significant` at the false discovery rate `fdr`, and `labelled`."""
    check_effects(inference, fdr)
    names = inference["response"].unique().tolist()
    name = names[response_position(response, names)]
    own = inference[inference["response"] == name]
    rows = own.dropna(subset="p_value").sort_values("p_value", kind="stable")
    scale = own["scale"].iloc[0] if "scale" in own else "own units"
    if model is not None:
        j = positions(rows["predictor"], model.schema_.feature_names, "predictor")
        rows = rows.assign(estimate=rows["estimate"] * model.x_scale_[j])
        rows = rows[~model.schema_.is_covariate[j]]
    found = rows["q_value"].to_numpy() <= fdr
    points = rows[["predictor", "estimate"]].assign(
        height=-np.log10(rows["p_value"].clip(lower=TINY)),
        significant=found,
        labelled=found & (np.arange(len(rows)) < max_labels),
    )
    title = f"{name}: {found.sum():,} of {len(rows):,} predictors have q <= {fdr:g}"
    if lost := own["p_value"].isna().sum():
        title += f"\n({lost:,} more have no estimate)"
    unit = "difference" if scale == "own units" else scale
    label = f"{unit} per {'unit' if model is None else 'SD'} of predictor"
    return Content(points.reset_index(drop=True), title, label)


def volcano(
    inference: pd.DataFrame,
    model: Any = None,
    *,
    response: str | int = 0,
    fdr: float = 0.05,
    max_labels: int = 10,
    ax: style.Axes | None = None,
) -> style.Axes:
    """Draw each predictor's p-value against its estimate, for one response.

    Parameters
    ----------
    inference : DataFrame
        The result of `infer`, usually with `adjust="covariates"`.
    model : MultiDISCOM or MultiDISCOMCV, optional
        With it, estimates are per standard deviation, and the covariates are left out.
    response : str or int, default 0
        The response's name, or its position among those in the table.
    fdr : float, default 0.05
        A point is coloured where `q_value` is at most this.
    max_labels : int, default 10
        The most of those that are named.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    rows, title, label = volcano_table(inference, model, response, fdr, max_labels)
    ax = style.prepare_axes(ax, title)
    if rows.empty:
        return style.say_empty(ax, "The data supports no estimate.")
    signs = np.where(rows["estimate"] > 0, style.POSITIVE, style.NEGATIVE)
    ax.axvline(0, color=style.FAINT, linewidth=0.8, zorder=0)
    colours = np.where(rows["significant"], signs, "#999999")
    ax.scatter(rows["estimate"], rows["height"], s=12, c=colours, linewidths=0)
    ax.margins(x=0.2)
    named = rows.loc[rows["labelled"], ["predictor", "estimate", "height"]].to_numpy()
    style.name_points(ax, [(name, x, y, np.sign(x), "black") for name, x, y in named])
    ax.set(xlabel=style.literal(label), ylabel=r"$-\log_{10}\,p$")
    return ax
