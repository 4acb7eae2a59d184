"""The figures of ``multidiscom fit --figures``."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from multidiscom import plot

_MAX_PATHS = 10


def write_figures(model: Any, effects: pd.DataFrame | None, folder: Path, suffix: str) -> None:
    """Save each figure that the fit allows."""
    matplotlib.use("agg")  # No window, even on a desktop.
    import matplotlib.pyplot as plt

    for name, ax in _figures(model, effects):
        ax.figure.savefig(folder / f"{name}.{suffix}", dpi=200)
        plt.close(ax.figure)


def _figures(model: Any, effects: pd.DataFrame | None) -> Iterator[tuple[str, Any]]:
    n_responses = len(model.schema_.response_names)
    yield "patterns", plot.patterns(model)
    yield "coefficients", plot.coefficients(model)
    if n_responses > 1:
        yield "network", plot.network(model)
    if hasattr(model, "cv_results_"):
        yield "tuning", plot.tuning(model)
        for k in range(min(n_responses, _MAX_PATHS)):
            yield f"path-{k + 1}", plot.path(model, k)
    if effects is not None:
        yield "forest", plot.forest(effects, model)
