"""The figures of `contrast` and `sensitivity`, and their content as `curve_table` lays it out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.plot.shapes import draw_panels
from multidiscom.plot.tables import Content

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = ["panel", "heading", "predictor", "x", "level", "given", "estimate", "lower", "upper"]
_EMPTY = "The data supports no interval."


def _known(table: Any, column: str, source: str) -> pd.DataFrame:
    """Return the rows that have a number."""
    if not isinstance(table, pd.DataFrame) or not {column, "p_value"} <= set(table):
        raise InputError(f"Pass the data frame that multidiscom.{source} returns.")
    return table.dropna(subset="p_value")


def _content(rows: pd.DataFrame, title: str, label: str) -> Content:
    rows = rows.assign(panel=pd.factorize(rows["heading"])[0], line=pd.factorize(rows["given"])[0])
    rows = rows.sort_values(["panel", "line", "x"], kind="stable", ignore_index=True)
    return Content(rows[_POINTS], title, label)


def dose_response_table(contrasts: pd.DataFrame) -> Content:
    """One row per point, with the reference at zero."""
    rows = _known(contrasts, "difference", "contrast").rename(
        columns={"variable": "predictor", "difference": "estimate"}
        | {f"difference_{end}": end for end in ("lower", "upper")}
    )
    rows = rows.assign(
        heading=rows["response"].astype(str) + ": " + rows["measure"].astype(str),
        given=rows.get("subgroup", ""),
    )
    first = rows.drop_duplicates(["heading", "given"])
    rows = pd.concat([first.assign(value=first["reference"], estimate=0, lower=0, upper=0), rows])
    if pd.api.types.is_numeric_dtype(rows["value"]):
        rows = rows.assign(x=rows["value"], level="")
    else:
        rows = rows.assign(x=pd.factorize(rows["value"])[0], level=rows["value"].astype(str))
    return _content(rows, "With everyone set to each value", "difference from the reference")


def dose_response(contrasts: pd.DataFrame, *, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw the differences of `contrast` against the values, with their pointwise intervals.

    Parameters
    ----------
    contrasts : DataFrame
        The result of `contrast`, or some of its rows. A response is a panel, and a subgroup a line.
    axes : sequence of matplotlib.axes.Axes, optional
        Where to draw, one for each panel. By default, a new figure.
    """
    return draw_panels(dose_response_table(contrasts), axes, _EMPTY)


def sensitivity_table(effects: pd.DataFrame) -> Content:
    """One row per shift of each effect that a shift moves."""
    rows = _known(effects, "tipping_shift", "sensitivity")
    moves = rows.groupby(["predictor", "response"])["estimate"].transform("nunique") > 1
    rows = rows[moves] if moves.any() else rows
    tips = ["" if pd.isna(shift) else f"\ntips at {shift:.3g}" for shift in rows["tipping_shift"]]
    rows = rows.assign(
        heading=rows["response"].astype(str) + " on " + rows["predictor"].astype(str) + tips,
        predictor="shift of " + rows["shifted"].astype(str),
        x=rows["shift"],
        level="",
        given="",
    )
    return _content(rows, "If the missing values lie above what is expected", "estimate")


def sensitivity(effects: pd.DataFrame, *, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw each estimate and its interval against the shift of the missing values.

    Parameters
    ----------
    effects : DataFrame
        The result of `sensitivity`, or some of its rows. Each effect that moves is a panel.
    axes : sequence of matplotlib.axes.Axes, optional
        Where to draw, one for each panel. By default, a new figure.
    """
    return draw_panels(sensitivity_table(effects), axes, _EMPTY)
