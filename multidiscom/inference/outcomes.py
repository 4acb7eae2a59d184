"""What `infer` needs of each family: its intervals, its events, and the effect to report."""

from dataclasses import dataclass, replace

import numpy as np

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Ints
from multidiscom.families import Cells, Family, Record
from multidiscom.families.base import Event
from multidiscom.inputs import Dataset


@dataclass(frozen=True)
class Outcome:
    """One response, with the event of each latent column if its effects are on risks."""

    family: Family
    y: Record
    risks: list[Event]

    @property
    def measures(self) -> list[str]:
        """The words for each latent column's effects."""
        return [f"difference in risk of {each.words}" for each in self.risks] or [
            "difference in mean"
        ]

    def events(self, weight: Floats, subjects: Floats) -> float:
        """Return the effective number of subjects on the rarer side of what the response tells."""
        rows = self.family.sides(self.y)
        return float(((rows @ weight) ** 2 / (rows @ (weight**2 / subjects) + TINY)).min())

    def intervals(self, weight: Floats) -> tuple[Cells, Floats, Floats | None]:
        """Return the cells of the rows with weight, their edges, and the threshold of the risk.

        Thresholds that these rows cannot tell apart are merged, as in Turnbull's estimator.
        """
        cells = self.family.cells(replace(self.y, value=np.where(weight > 0, self.y.value, np.nan)))
        if not self.family.places:
            return cells, np.zeros((weight.size, 0, 0)), None
        ends = np.hstack(cells[:2])
        tops = np.unique(ends[:, 1])
        tops = tops[np.unique(np.searchsorted(tops, ends[:, 0], "right"))]

        def merged(positions: Floats | Ints) -> Floats:
            return np.eye(tops.size + 1)[np.searchsorted(tops, positions, "right"), 1:-1]

        combination = self.risks[0].threshold
        edges, read = merged(ends), 1 + np.flatnonzero(combination)
        lower, upper = np.where(edges.any(axis=2), 0.0, [-np.inf, np.inf]).T
        known = tops[0] <= read[0] and read[-1] <= ends[:, 0].max()
        threshold = combination[read - 1] @ merged(read) if known else None
        return Cells.between(lower, upper), edges, threshold

    def event(self, column: int, threshold: Floats | None) -> tuple[Cells, Floats] | None:
        """Return the cells and edges of a latent column's risk in every row, if it has one."""
        if not self.risks or (self.family.places and threshold is None):
            return None
        n = len(self.y.value)
        cells = self.risks[column].cells.take(np.zeros(n, np.intp))
        if threshold is None:
            return cells, np.zeros((n, 0, 0))
        return cells, (np.hstack(cells[:2]) == 0)[..., None] * threshold


def outcomes(data: Dataset, horizon: float | None) -> list[Outcome]:
    """Describe each response, on the rows that have weight."""
    weight = data.weights
    each = data.schema.layout.split(data.records[weight > 0])
    return [
        Outcome(family, y, family.events(y, weight[weight > 0], horizon, name))
        for name, (family, y) in zip(data.schema.response_names, each, strict=True)
    ]
