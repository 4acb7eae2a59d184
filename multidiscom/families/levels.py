"""What the families share whose values are levels."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.families.base import Family
from multidiscom.families.measures import level_measures
from multidiscom.families.parts import Column, Law, Level, Record

_UNSEEN = 0.5  # rows, counted for a level that a training set lacks


@dataclass(frozen=True)
class Labelled(Family):
    """A response whose values are positions in `levels`."""

    levels: list[Level] = field(default_factory=list, kw_only=True, repr=False)

    has_unit = False
    ordered: ClassVar[bool] = False  # whether the order of the levels must be known
    most_levels: ClassVar[int | None] = None

    @property
    def declared(self) -> Any:
        return self.name

    @property
    def labels(self) -> list[Level]:
        return self.levels

    def learn(self, column: Column, **others: Column) -> Self:
        return replace(self, levels=column.levels(self.name, self.ordered, self.most_levels))

    def read(self, column: Column, **others: Column) -> Record:
        return Record(column.positions(self.levels))

    def balance(self, y: Record) -> Floats:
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

    def drawn(self, law: Law, shares: Floats, seen: Record) -> Record:
        return Record((self.forecast(law).cumsum(axis=1).T[:-1] < shares[0]).sum(0, dtype=float))


def share(these: np.ndarray, others: np.ndarray) -> Floats:
    """Return the share of some counts, which is never 0 or 1."""
    these, others = (np.where(counts > 0, counts, _UNSEEN) for counts in (these, others))
    return these / (these + others)
