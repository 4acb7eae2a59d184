"""The figures of ``multidiscom fit --figures``."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from multidiscom import plot
from multidiscom.cli.columns import Data

_MAX_RESPONSES = 10


def write_figures(
    model: Any, data: Data | None, found: dict[str, pd.DataFrame], folder: Path, suffix: str
) -> None:
    """Save each figure that the fit allows."""
    matplotlib.use("agg")  # No window, even on a desktop.
    import matplotlib.pyplot as plt

    for name, ax in chain(_figures(model, found), _risk_figures(model, data) if data else ()):
        ax.figure.savefig(folder / f"{name}.{suffix}", dpi=200)
        plt.close(ax.figure)


def _figures(model: Any, found: dict[str, pd.DataFrame]) -> Iterator[tuple[str, Any]]:
    n_responses = len(model.schema_.latent_names)
    yield "patterns", plot.patterns(model)
    if curved := model.result_.curved:
        yield "curves", plot.curves(model)[0]
    else:
        yield "coefficients", plot.coefficients(model)
    if n_responses > 1:
        yield "network", plot.network(model)
    if hasattr(model, "cv_results_"):
        yield "tuning", plot.tuning(model)
        for k in range(0 if curved else min(n_responses, _MAX_RESPONSES)):
            yield f"path-{k + 1}", plot.path(model, k)
    if "contrasts" in found:
        yield "contrasts", plot.dose_response(found["contrasts"])[0]
    if "sensitivity" in found:
        yield "sensitivity", plot.sensitivity(found["sensitivity"])[0]
    if (effects := found.get("effects")) is not None:
        screen = effects.attrs["adjust"] == "covariates"
        yield "forest", plot.forest(effects, model)
        for k in range(min(n_responses, _MAX_RESPONSES) * screen):
            yield f"volcano-{k + 1}", plot.volcano(effects, model, response=k)


def _risk_figures(model: Any, data: Data) -> Iterator[tuple[str, Any]]:
    families, weight = model.schema_.families or {}, data.per_row.get("sample_weight")
    risks = [(name, family) for name, family in families.items() if family.labels or family.timed]
    for response, family in risks[:_MAX_RESPONSES]:
        k = model.schema_.response_names.index(response) + 1
        causes = family.causes * (len(family.causes) > 1)
        figures: list[tuple[str, Any, Any]] = [(f"calibration-{k}", plot.calibration, None)]
        figures += [(f"survival-{k}", plot.survival, None)] * family.timed
        figures += [(f"incidence-{k}-{j}", plot.survival, c) for j, c in enumerate(causes, 1)]
        for name, draw, cause in figures:
            ax = draw(model, data.X, data.Y, response, cause=cause, sample_weight=weight)
            ax.title.set_text(f"{ax.get_title()}\n(in the training rows, which flatter the fit)")
            yield name, ax
