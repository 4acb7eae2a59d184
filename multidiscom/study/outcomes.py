"""A response as the rivals and the scores see it: numbers, labels, or times to an event."""

from dataclasses import dataclass, field, replace

import numpy as np

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families import Family, Record
from multidiscom.inputs import Dataset


@dataclass(frozen=True, eq=False)
class Outcome:
    """One response. `values` are numbers, positions among `levels`, or times; NaN is missing."""

    name: str
    values: Floats
    levels: list[str] = field(default_factory=list)
    event: Mask | None = None
    limits: tuple[float, float] = (-np.inf, np.inf)  # of a censored response
    marked: tuple[Family, Record] | None = None  # if other columns of Y are read with it

    @property
    def beyond_rivals(self) -> str:
        """Why a method that sees only values and events would answer another question, if so."""
        if self.marked is None:
            return ""
        family = self.marked[0]
        needs = [role for role in family.columns if role in (*family.given, "entry")]
        needs += ["competing causes"] * (len(family.causes) > 1)
        return f"It takes no {' or '.join(needs)}." if needs else ""

    @property
    def measure(self) -> str:
        """The score that suits it."""
        if self.event is not None:
            return "concordance"
        return "log_loss" if self.levels else "r2"

    @property
    def seen(self) -> Mask:
        """The rows that have it."""
        return ~np.isnan(self.values)

    @property
    def indicators(self) -> Floats:
        """A 0/1 column for each level."""
        return (self.values[:, None] == np.arange(len(self.levels))).astype(float)

    def by_level(self, chances: Floats, classes: Floats) -> Floats:
        """A classifier's probabilities, with a column for every level and not just its own."""
        return chances @ (classes[:, None] == np.arange(len(self.levels)))

    def rows(self, kept: Ints | Mask) -> "Outcome":
        """Some of its rows."""
        event = None if self.event is None else self.event[kept]
        marked = self.marked and (self.marked[0], self.marked[1].take(kept))
        return replace(self, values=self.values[kept], event=event, marked=marked)


def outcomes_of(data: Dataset) -> list[Outcome]:
    """Each response. One with limits is the number that would be recorded."""
    return [
        Outcome(
            name,
            np.clip(y.value, *family.limits),
            [str(level) for level in family.labels],
            y.marks["event"] > 0 if family.timed else None,
            family.limits,
            (family, y) if family.columns else None,
        )
        for name, (family, y) in zip(data.schema.response_names, data.responses, strict=True)
    ]
