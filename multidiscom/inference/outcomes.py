"""What `infer` needs of each family: its record, and the effect to report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from multidiscom._guards import TINY
from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Record
from multidiscom.families.parts import Cohort, Event
from multidiscom.inference import reasons
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing
from multidiscom.missingness.table import Table


@dataclass(frozen=True)
class Outcome:
    """One response, with the event of each latent column if its effects are on risks."""

    family: Family
    y: Record
    risks: list[Event]

    @property
    def averaged(self) -> list[str]:
        """The words for what each latent column's contrasts compare."""
        limited = np.isfinite(self.family.limits).any()
        return [each.words for each in self.risks] or ["mean" + " before censoring" * int(limited)]

    @property
    def measures(self) -> list[str]:
        """The words for each latent column's effects."""
        return [f"difference in {each.words}" for each in self.risks] or ["difference in mean"]

    def events(self, weight: Floats, subjects: Floats) -> float:
        """Return the effective number of subjects on the rarer side of what the response tells."""
        rows = self.family.sides(self.y)
        return float(((rows @ weight) ** 2 / (rows @ (weight**2 / subjects) + TINY)).min())

    def among(self, weight: Floats, table: Table, complete: bool) -> "Outcome":
        """Return it as the rows with weight show it. It has no `risks` if they cannot tell them."""
        y = replace(self.y, value=np.where(weight > 0, self.y.value, np.nan))
        cohort = Cohort(weight, table.subjects, table.unit if table.grouped else None, complete)
        try:
            return Outcome(*self.family.restricted(y, cohort, self.risks))
        except InputError:
            raise reasons.NoEstimateError(reasons.FEW_EVENTS) from None


def outcomes(data: Dataset, horizon: Any) -> list[Outcome]:
    """Describe each response, on the rows that have weight."""
    if horizon is not None and not any(family.timed for family in data.schema.layout.families):
        raise InputError("horizon is a time for a survival response, and the model has none.")
    weight, names = data.weights, data.schema.response_names
    times = horizon if isinstance(horizon, dict) else dict.fromkeys(names, horizon)
    if unknown := [name for name in times if name not in names]:
        raise InputError(f"horizon names {listing(unknown)}, which is not a response.")
    each = data.schema.layout.split(data.records[weight > 0])
    return [
        Outcome(family, y, family.events(y, weight[weight > 0], times.get(name), name))
        for name, (family, y) in zip(names, each, strict=True)
    ]
