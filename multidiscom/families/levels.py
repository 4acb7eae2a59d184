"""What the families share whose values are levels, and those that thresholds cut."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from multidiscom._typing import Floats
from multidiscom.families.base import Cells, Column, Family, Law, Level, Record, Start
from multidiscom.families.measures import level_measures

_UNSEEN = 0.5  # rows, counted for a level that a training set lacks


@dataclass(frozen=True)
class Labelled(Family):
    """A response whose values are positions in `levels`."""

    levels: list[Level] = field(default_factory=list)

    has_unit = False
    ordered: ClassVar[bool] = False  # whether the order of the levels must be known
    most_levels: ClassVar[int | None] = None

    @property
    def declared(self) -> str:
        return self.name

    @property
    def labels(self) -> list[Level]:
        return self.levels

    def learn(self, column: Column) -> Self:
        return replace(self, levels=column.levels(self.name, self.ordered, self.most_levels))

    def read(self, column: Column, **others: Column) -> Record:
        return Record(column.positions(self.levels))

    def strata(self, y: Record) -> Floats:
        return y.value

    def frame(self, law: Law, bounds: dict[str, Floats]) -> dict[str, Any]:
        levels, places = pd.Index(self.levels).to_numpy(), {"": self.likeliest(law)} | bounds
        chances = zip(self.levels, self.forecast(law).T, strict=True)
        labels = {suffix: levels[each.astype(np.intp)] for suffix, each in places.items()}
        return labels | {f"[{level}]": chance for level, chance in chances}

    def observed(self, y: Record) -> Floats:
        """Return an indicator for each level."""
        return np.where(y.seen[:, None], y.value[:, None] == np.arange(len(self.levels)), np.nan)

    def measures(self, y: Record, forecast: Floats, weight: Floats) -> dict[str, float]:
        return level_measures(y.value, forecast, weight)


class Cut(Family):
    """A response with one latent column, which its cells place among thresholds.

    It needs `places`, and an event in `events`.
    """

    has_unit = has_intercept = False

    def start(self, cells: Cells, weight: Floats) -> Start:
        """Go by Kaplan-Meier, which gives the plain shares when nothing is censored."""
        level, size = cells.lower[:, 0].astype(np.intp), len(self.places) + 1
        ended = np.bincount(level, weight * (cells.upper - cells.lower == 1)[:, 0], size)[:-1]
        went_on = np.cumsum(np.bincount(level, weight, size)[::-1])[-2::-1]
        cuts = -ndtri(share(went_on, ended).cumprod())
        return Start(0.0, cuts, bool(ended.all() and went_on.all()))

    def stand_ins(self, y: Record, weight: Floats) -> Floats:
        """Return the mean of a standard normal in each cell's marginal interval."""
        cells = self.cells(y)
        ends = np.r_[-np.inf, self.start(cells, weight).cuts, np.inf][np.array(cells[:2], np.intp)]
        density = np.exp(-0.5 * ends**2) / np.sqrt(2 * np.pi)
        return (density[0] - density[1]) / (ndtr(ends[1]) - ndtr(ends[0]))


def share(these: np.ndarray, others: np.ndarray) -> Floats:
    """Return the share of some counts, which is never 0 or 1."""
    these, others = (np.where(counts > 0, counts, _UNSEEN) for counts in (these, others))
    return these / (these + others)
