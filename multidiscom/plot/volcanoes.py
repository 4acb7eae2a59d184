"""The figure of a screen, and its content as a plain table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multidiscom._guards import TINY
from multidiscom.exceptions import InputError
from multidiscom.plot import style
from multidiscom.plot.tables import Content, check_effects
from multidiscom.report.terms import response_position

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        deviations = pd.Series(model.x_scale_, model.schema_.feature_names)
        if not rows["predictor"].isin(deviations.index).all():
            raise InputError("These effects are of other predictors than the model's.")
        rows = rows[~rows["predictor"].isin(deviations.index[model.schema_.is_covariate])]
        rows = rows.assign(estimate=rows["estimate"] * rows["predictor"].map(deviations))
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
    ax: Axes | None = None,
) -> Axes:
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

    Returns
    -------
    matplotlib.axes.Axes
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
    if len(named := rows[rows["labelled"]]):
        low, high = ax.get_ylim()
        gap = (high - low) * min(0.04, 1 / len(named))
        places = style.spread(named["height"].to_numpy(), gap, low, high)
        for (name, x, y, *_), place in zip(named.to_numpy(), places, strict=True):
            beside = x + np.sign(x) * np.ptp(ax.get_xlim()) / 30, place
            line = {"arrowstyle": "-", "color": "0.6", "lw": 0.5, "relpos": (float(x < 0), 0.5)}
            look: Any = {"ha": "right" if x < 0 else "left", "va": "center", "fontsize": 8}
            ax.annotate(style.label(name), (x, y), beside, arrowprops=line, **look)
    ax.set(xlabel=style.literal(label), ylabel=r"$-\log_{10}\,p$")
    return ax
