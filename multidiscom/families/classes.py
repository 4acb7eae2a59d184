"""Unordered levels: the multinomial probit, with a latent contrast for each but a reference."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri, softmax

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families.copula import log_probability
from multidiscom.families.levels import Labelled, share
from multidiscom.families.parts import Cells, Cohort, Event, Law, Record, Start


@dataclass(frozen=True)
class Classes(Labelled):
    """A subtype. The level is that of the largest contrast, or the reference if all are negative.

    `reference` is a position in `levels`.
    """

    reference: int = 0

    name = "classes"
    has_interval = False
    measure = "log_loss"
    reported = ("accuracy", "brier", "log_loss")

    @property
    def scale(self) -> str:
        return "multinomial probit"

    @property
    def contrasted(self) -> Ints:
        """The position of each latent column's level."""
        return np.delete(np.arange(len(self.levels)), self.reference)

    def settle(self, y: Record, cohort: Cohort, response: str) -> Self:
        """Take the commonest for the reference. A tie goes by the rows, which know no names."""
        sizes, met = self.sides(y) @ cohort.weight, y.value[cohort.order]
        commonest = np.flatnonzero(sizes >= sizes.max() * (1 - ROUNDING))
        return replace(self, reference=int(met[np.isin(met, commonest)][-1]))

    def sort_keys(self, y: Record) -> Floats:
        return self.sides(y).T.astype(float)

    def latent_names(self, response: str) -> list[str]:
        reference = self.levels[self.reference]
        return [f"{response}[{self.levels[j]} vs {reference}]" for j in self.contrasted]

    def cells(self, y: Record) -> Cells:
        own = y.value[:, None] == self.contrasted
        beaten = ~own & y.seen[:, None]
        winner = np.where(own.any(axis=1), own.argmax(axis=1), -1)
        rival = np.where(beaten, winner[:, None], -1)
        return Cells(np.where(own, 0.0, -np.inf), np.where(beaten, 0.0, np.inf), rival)

    def start(self, y: Record, weight: Floats) -> Start:
        cells = self.cells(y)
        won, reference = weight @ (cells.lower == 0), weight @ (cells.upper == 0).all(axis=1)
        return Start(ndtri(share(won, reference)), np.empty(0), bool(won.all() and reference > 0))

    def stand_ins(self, y: Record, weight: Floats) -> Floats:
        """Return 1 at a contrast's level, -1 at the reference and 0 elsewhere."""
        indicators = self.observed(y)
        return indicators[:, self.contrasted] - indicators[:, [self.reference]]

    def predict(self, law: Law) -> Floats:
        return self.likeliest(law)

    def forecast(self, law: Law) -> Floats:
        every = (Record(np.full(len(law.mean), float(j))) for j in range(len(self.levels)))
        logs = [log_probability(self.cells(y), law.mean, law.hidden, law.errors) for y in every]
        return softmax(np.column_stack(logs), axis=1)

    def measures(self, y: Record, forecast: Floats, weight: Floats) -> dict[str, float]:
        accuracy = float(np.average(forecast.argmax(axis=1) == y.value, weights=weight))
        return super().measures(y, forecast, weight) | {"accuracy": accuracy}

    def describe(self) -> str:
        return (
            f"in {len(self.levels)} classes, with multinomial probit coefficients for each "
            f"against {self.levels[self.reference]}"
        )

    def sides(self, y: Record) -> Mask:
        return self.observed(y).T == 1

    def counted(self, y: Record) -> Floats:
        return self.sides(y)[self.contrasted].astype(float)

    def events(self, y: Record, weight: Floats, horizon: Any, response: str) -> list[Event]:
        return [
            Event(f"risk of {self.levels[j]}", [Record(np.full(weight.size, float(j)))])
            for j in self.contrasted
        ]
