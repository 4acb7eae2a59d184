"""What `infer` needs of each family: its intervals, its events, and the effect to report."""

from dataclasses import dataclass

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError
from multidiscom.families import Cells, Censored, Classes, Family, Ordinal, Survival
from multidiscom.inputs import Dataset

_SCALES = {
    "continuous": "own units",
    "censored": "own units, before censoring",
    "binary": "probit",
    "ordinal": "ordered probit",
    "classes": "multinomial probit",
    "survival": "probit, positive for longer times",
}


@dataclass(frozen=True)
class Outcome:
    """One response, with the words for each of its latent columns' effects."""

    family: Family
    y: Floats
    measures: list[str]
    threshold: Floats  # the combination of the family's thresholds at which its risk is read

    @property
    def scale(self) -> str:
        """The scale of its coefficients."""
        return _SCALES[self.family.name]

    def events(self, weight: Floats, subjects: Floats) -> float:
        """Return the effective number of subjects on the rarer side of what the response tells."""
        family, y = self.family, self.y
        if isinstance(family, Censored):
            sides = [(y > family.limits[0]) & (y < family.limits[1])]
        elif isinstance(family, Ordinal | Classes):
            sides = [y == level for level in range(len(family.levels))]
            if isinstance(family, Ordinal):
                sides = [~side & ~np.isnan(y) for side in sides]
        else:
            sides = [y >= 0]
        rows = np.array(sides)
        return float(((rows @ weight) ** 2 / (rows @ (weight**2 / subjects) + 1e-300)).min())

    def intervals(self, weight: Floats) -> tuple[Cells, Floats, Floats | None]:
        """Return the cells of the rows with weight, their edges, and the threshold of the risk.

        Thresholds that these rows cannot tell apart are merged, as in Turnbull's estimator.
        """
        cells = self.family.cells(np.where(weight > 0, self.y, np.nan))
        if not self.family.n_thresholds:
            return cells, np.zeros((weight.size, 0, 0)), None
        ends = np.hstack(cells[:2])
        tops = np.unique(ends[:, 1])
        tops = tops[np.unique(np.searchsorted(tops, ends[:, 0], "right"))]

        def merged(positions: Floats | Ints) -> Floats:
            return np.eye(tops.size + 1)[np.searchsorted(tops, positions, "right"), 1:-1]

        edges, read = merged(ends), 1 + np.flatnonzero(self.threshold)
        lower, upper = np.where(edges.any(axis=2), 0.0, [-np.inf, np.inf]).T
        known = tops[0] <= read[0] and read[-1] <= ends[:, 0].max()
        threshold = self.threshold[read - 1] @ merged(read) if known else None
        return Cells.between(lower, upper), edges, threshold

    def event(self, column: int, threshold: Floats | None) -> tuple[Cells, Floats] | None:
        """Return the cells and edges of a latent column's risk in every row, if it has one."""
        n, family = self.y.size, self.family
        if isinstance(family, Classes):
            return family.cells(np.full(n, family.contrasted[column], float)), np.zeros((n, 0, 0))
        if threshold is None:
            return None
        ends = np.tile([-np.inf, 0] if isinstance(family, Survival) else [0, np.inf], (n, 1))
        return Cells.between(*ends.T), (ends == 0)[..., None] * threshold


def outcomes(data: Dataset, horizon: float | None) -> list[Outcome]:
    """Describe each response, on the rows that have weight."""
    weight = np.ones(len(data.Y)) if data.weight is None else data.weight
    found, schema = [], data.schema
    for name, family, y in zip(
        schema.response_names, schema.layout.families, data.Y[weight > 0].T, strict=True
    ):
        risks, threshold = [], np.zeros(family.n_thresholds)
        if isinstance(family, Classes):
            risks = [f"of {family.levels[j]}" for j in family.contrasted]
        elif isinstance(family, Ordinal):
            # The split into two that is the most even.
            below = (y <= np.arange(threshold.size)[:, None]) @ weight[weight > 0]
            gap = np.abs(below / (~np.isnan(y) @ weight[weight > 0] + 1e-300) - 0.5)
            threshold[cut := int(gap.round(9).argmin())] = 1
            risks = [f"of {family.levels[cut + 1]}" + " or above" * (cut + 1 < threshold.size)]
        elif isinstance(family, Survival):
            time = _horizon(horizon, family.knots, name)
            logs = np.log([time, *family.knots])
            threshold = np.array([np.interp(logs[0], logs[1:], e) for e in np.eye(threshold.size)])
            risks = [f"of {family.event} by {time:g}"]
        measures = [f"difference in risk {risk}" for risk in risks] or ["difference in mean"]
        found.append(Outcome(family, y, measures, threshold))
    return found


def _horizon(given: float | None, knots: list[float], name: str) -> float:
    if given is None:
        return float(np.clip(float(f"{knots[len(knots) // 2]:.3g}"), knots[0], knots[-1]))
    if (
        not knots[0] * (1 - 1e-5)
        <= parameters.non_negative("horizon", given)
        <= knots[-1] * (1 + 1e-5)
    ):
        raise InputError(
            f"horizon must lie among the events of {name!r}, between {knots[0]:g} and "
            f"{knots[-1]:g}; got {given!r}."
        )
    return float(given)
