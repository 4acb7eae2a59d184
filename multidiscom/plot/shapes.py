"""The figure of a fit's curves and interactions, and its content as a plain table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from multidiscom._typing import Floats
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError
from multidiscom.plot import style
from multidiscom.plot.tables import Content
from multidiscom.report.layout import check_limits
from multidiscom.report.terms import Term, response_position, selected_terms, term_table
from multidiscom.result import Result

COLUMNS = [
    *("panel", "heading", "response", "term", "kind", "share", "predictor"),
    *("x", "level", "given", "estimate", "lower", "upper"),
]
_STEPS = 8  # points from one knot to the next
_PANELS_ACROSS = 4


def curve_table(
    model: Any, response: str | int | None = None, max_terms: int = 12, level: float = 0.95
) -> Content:
    """One row per point: its `panel` (from 0), `heading`, `response`, `term`, `kind`, `share`, the
    `predictor` along the axis, its value `x`, the `level` if it is discrete, the other predictor's
    value that an interaction's line is `given`, the `estimate`, and the band's
    `lower` and `upper`, or NaN."""
    check_is_fitted(model)
    check_limits(max_terms=max_terms)
    width, result = ndtri((1 + parameters.level(level)) / 2), model.result_
    if not result.shaped:
        raise InputError("The curves figure needs a fit with shape='additive' or 'interactions'.")
    names, shares = result.schema.latent_names, term_table(result)
    if response is not None:
        shares = shares[shares["response"] == names[response_position(response, names)]]
    straight = shares["kind"].isin(["linear", "factor"])
    shown = shares.assign(straight=straight).sort_values(
        ["straight", "share"], ascending=[True, False]
    )
    terms, panels = {term.name: term for term in selected_terms(result)}, []
    for panel, row in enumerate(shown.head(max_terms).sort_index().to_dict("records")):
        points = _points(result, terms[row["term"]], names.index(row["response"]), width)
        heading = f"{row['response']}: {row['share']:.0%} of what is explained"
        panels.append(points.assign(panel=panel, heading=heading, **row)[COLUMNS])
    title = f"Terms, with {100 * level:g}% pointwise bands"
    if len(panels) < len(shares):
        title += f"\n({len(panels)} of {len(shares):,}: the strongest, those that bend first)"
    rows = pd.concat(panels, ignore_index=True) if panels else pd.DataFrame(columns=COLUMNS)
    scale = "latent response" if result.schema.families else "prediction"
    return Content(rows, title, f"change in the {scale}")


def _points(result: Result, term: Term, k: int, width: float) -> pd.DataFrame:
    schema, model = result.schema, result.predictor_model
    grids = {j: _grid(result, j) for j in term.inputs}
    along, *others = sorted(term.inputs, key=lambda j: -len(grids[j][0]))
    x, levels, cells = grids[along]
    design = np.tile(model.mean[: schema.source.size], (len(x), 1))
    design[:, schema.source == along] = cells
    lines = {"": design}
    for other in others:
        values, labels, cells = grids[other]
        lines = {}
        # Three lines stand for a continuous predictor: near its 15th, 50th and 85th percentiles.
        for i in range(len(values)) if labels[0] else (len(values) - 1) * np.arange(1, 4) // 4:
            given = f"{schema.input_labels[other]} = {labels[i] or format(values[i], '.3g')}"
            lines[given] = design.copy()
            lines[given][:, schema.source == other] = cells[i]
    centred = (model.columns(np.vstack(list(lines.values()))) - model.mean)[:, term.columns]
    estimate, variance, bias, noise = centred @ result.coef[k, term.columns], np.nan, 0.0, 0.0
    if not others and along in (covariances := result.term_covariances or {}):
        variance = (centred @ covariances[along][k] * centred).sum(axis=1)
    if not others and along in (misfits := result.misfits or {}):
        places, *windows = misfits[along][..., k]
        bias, noise = (np.interp(x, places, each) for each in windows)
    # The band holds the curve's own interval, and that of the curve corrected for its bias.
    own, corrected = width * np.sqrt(variance), width * np.sqrt(variance + noise)
    return pd.DataFrame(
        {
            "predictor": schema.input_labels[along],
            "x": np.tile(x, len(lines)),
            "level": levels * len(lines),
            "given": np.repeat(list(lines), len(x)).tolist(),
            "estimate": estimate,
            "lower": estimate + np.minimum(-own, bias - corrected),
            "upper": estimate + np.maximum(own, bias + corrected),
        }
    )


def _grid(result: Result, j: int) -> tuple[Floats, list[str], Floats]:
    """Return some values of an input, their labels if it is discrete, and their design columns."""
    schema, model = result.schema, result.predictor_model
    name, column = schema.input_labels[j], int(np.argmax(schema.source == j))
    if levels := schema.levels.get(name):
        return np.arange(len(levels), dtype=float), levels, np.eye(len(levels))[:, 1:]
    mean, scale = model.mean[column], model.scale[column]
    if abs(mean * (1 - mean) - scale**2) < 1e-9 * scale**2:  # zeros and ones
        return np.array([0.0, 1.0]), ["0", "1"], np.array([[0.0], [1.0]])
    if model.expansion and column in model.expansion.bases:
        knots = model.expansion.bases[column].knots
    else:
        bounds = (schema.bounds or {}).get(name, (-np.inf, np.inf))
        knots = np.clip(mean + scale * np.array([-2.0, 0.0, 2.0]), *bounds)
    x = np.interp(np.arange(_STEPS * (knots.size - 1) + 1) / _STEPS, np.arange(knots.size), knots)
    return x, [""] * x.size, x[:, None]


def curves(
    model: Any,
    response: str | int | None = None,
    *,
    max_terms: int = 12,
    level: float = 0.95,
    axes: Sequence[style.Axes] | None = None,
) -> list[style.Axes]:
    """Draw each selected curve with its band, and the strongest interactions. Return their axes.

    A panel shows how far a term moves the prediction from the term's mean. An interaction has a
    line for each of a few values of its other predictor, and comes on top of the two main effects.
    The bands allow for what a curve smooths away. They are pointwise, so they are no test.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A model fitted with `shape="additive"` or `"interactions"`.
    response : str, int or None, default None
        A response's name or position. By default, all of them.
    max_terms : int, default 12
        The most panels. Curves and interactions are taken before straight lines.
    level : float, default 0.95
        The bands' probability.
    axes : sequence of matplotlib.axes.Axes, optional
        Where to draw, one for each panel. By default, a new figure.
    """
    limit = max_terms if axes is None else min(max_terms, np.array(axes, dtype=object).size)
    return draw_panels(curve_table(model, response, limit, level), axes, "No term was selected.")


def draw_panels(
    content: Content, axes: Sequence[style.Axes] | None, empty: str
) -> list[style.Axes]:
    """Draw lines with their bands, from rows like those of `curve_table`."""
    rows, title, label = content
    count = max(rows["panel"].nunique(), 1)
    if axes is None:
        import matplotlib.pyplot as plt

        across = min(count, _PANELS_ACROSS)
        down = -(-count // across)
        figure = plt.figure(figsize=(max(3 * across, 6), 0.6 + 2.4 * down), layout="constrained")
        figure.suptitle(style.literal(title), fontsize="medium")
        figure.supylabel(label, fontsize="medium")
        axes = [figure.add_subplot(down, across, i + 1) for i in range(count)]
    given = list(np.ravel(np.array(axes, dtype=object)))
    if len(given) < count:
        raise InputError(f"This figure has {count} panels, so it needs as many axes.")
    if rows.empty:
        style.say_empty(given[0], empty)
    for ax, (_, panel) in zip(given, rows.groupby("panel"), strict=False):
        _draw(ax, panel)
    return given[:count]


def _draw(ax: style.Axes, panel: pd.DataFrame) -> None:
    first, handles = panel.iloc[0], {}
    style.prepare_axes(ax, first["heading"])
    ax.title.set_fontsize(9)
    ax.axhline(0, color=style.FAINT, linewidth=0.8)
    for i, (given, line) in enumerate(panel.groupby("given", sort=False)):
        x, colour = line["x"], style.PALETTE[i % len(style.PALETTE)]
        look = "o" if first["level"] else "-"
        # Points side by side, so that their intervals do not hide each other.
        x = x + bool(first["level"]) * 0.1 * (i - (panel["given"].nunique() - 1) / 2)
        (handles[style.label(given)],) = ax.plot(x, line["estimate"], look, color=colour)
        if first["level"]:
            ax.vlines(x, line["lower"], line["upper"], color=colour)
            ax.set_xticks(line["x"], [style.label(name) for name in line["level"]])
            ax.margins(x=0.2)
        else:
            ax.fill_between(x, line["lower"], line["upper"], color=colour, alpha=0.2, linewidth=0)
    ax.set_xlabel(style.label(first["predictor"]), fontsize=9)
    ax.tick_params(labelsize=8)
    if first["given"]:
        style.legend(ax, handles)
