"""The look that the figures share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
POSITIVE, NEGATIVE, FAINT = "#B2182B", "#2166AC", "0.85"
LAMBDA_B = r"$\lambda_B$"
MAX_NAME = 32


def prepare_axes(ax: Axes | None, title: str, width: float = 7.0, height: float = 4.5) -> Axes:
    """The user's axes, or new ones of this size in inches, with the title set."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.set_title(literal(title), fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def stacked(ax: Axes, heights: list[int]) -> list[Axes]:
    """Divide the place of some axes among panels, of which they become the first."""
    if len(heights) == 1:
        return [ax]
    if (place := ax.get_subplotspec()) is None:
        raise InputError("These effects need several panels. Pass a subplot, or one response.")
    grid = place.subgridspec(len(heights), 1, height_ratios=heights)
    ax.set_subplotspec(grid[0])
    return [ax, *(prepare_axes(ax.figure.add_subplot(grid[k]), "") for k in range(1, grid.nrows))]


def shades(colormap: str, positions: Floats) -> list[Any]:
    """The colours at some positions, from 0 to 1, along one of matplotlib's maps."""
    from matplotlib import colormaps

    return list(colormaps[colormap](positions))


def literal(text: Any) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def label(name: Any) -> str:
    """A user's name as a label. A long one keeps both ends, where names tend to differ."""
    text = str(name)
    if len(text) > MAX_NAME:
        text = f"{text[: MAX_NAME // 2]}…{text[1 - MAX_NAME // 2 :]}"
    return literal(text)


def font_size(ax: Axes, n_labels: int, vertical: bool = True) -> float:
    """The size in points, at most 9, at which this many labels fit along one side."""
    inches = (ax.bbox.height if vertical else ax.bbox.width) / ax.figure.dpi
    return float(np.clip(0.9 * 72 * inches / max(n_labels, 1), 4, 9))


def name_rows(ax: Axes, names: Any) -> None:
    """Label rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), [label(name) for name in names])
    ax.tick_params(axis="y", length=0, labelsize=font_size(ax, len(names)))
    ax.set_ylim(len(names) - 0.5, -0.5)


def name_columns(ax: Axes, names: Any) -> None:
    """Label columns 0, 1, ... from the left."""
    labels = [label(name) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    ax.tick_params(axis="x", length=0, labelsize=font_size(ax, len(names), vertical=False))


def name_groups(ax: Axes, groups: Any) -> None:
    """Rule off each run of rows in one group, and name it on the right."""
    groups = np.asarray(groups, dtype=object)
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    for start in starts[1:]:
        ax.axhline(start - 0.5, color="0.4", linewidth=0.7)
    middles = (starts + np.append(starts[1:], len(groups)) - 1) / 2
    side = ax.secondary_yaxis("right")
    side.set_yticks(middles, list(map(label, groups[starts])), fontsize=font_size(ax, len(groups)))
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)


def key(**look: Any) -> Any:
    """A line that is drawn only in the legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], **look)


def legend(ax: Axes, handles: dict[str, Any], **options: Any) -> None:
    # Labels are set afterwards, because matplotlib drops those that begin with an underscore.
    box = ax.legend(handles.values(), [" "] * len(handles), fontsize=8, frameon=False, **options)
    for text, name in zip(box.get_texts(), handles, strict=True):
        text.set_text(name)


def say_empty(ax: Axes, message: str) -> Axes:
    ax.text(0.5, 0.5, message, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def name_points(ax: Axes, points: list[tuple[Any, float, float, int, str]]) -> None:
    """Tie each (name, x, y, side, colour) to its point, from the left (-1) or the right (1).

    The names get the nearest heights at which they do not overlap.
    """
    from scipy.optimize import isotonic_regression

    if not points:
        return
    (low, high), points = ax.get_ylim(), sorted(points, key=lambda point: point[2])
    steps = (high - low) * min(0.045, 1 / len(points)) * np.arange(len(points))
    lowest = isotonic_regression([point[2] for point in points] - steps).x
    places = np.clip(lowest, low, high - steps[-1]) + steps
    for (name, x, y, side, colour), place in zip(points, places, strict=True):
        line = {"arrowstyle": "-", "color": "0.6", "lw": 0.5, "relpos": (float(side < 0), 0.5)}
        beside: Any = {"xytext": (16 * side, place), "textcoords": ("offset points", "data")}
        text = ax.annotate(label(name), (x, y), arrowprops=line, annotation_clip=False, **beside)
        text.set(ha="right" if side < 0 else "left", va="center", fontsize=8, color=colour)
