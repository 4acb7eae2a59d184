"""What passes through a family: a column, its record, its cells, and their law."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from multidiscom._guards import NEGLIGIBLE, TINY
from multidiscom._typing import Floats, Ints, Mask

Level = str | float | int | bool


class Column(Protocol):
    """A column of the user's Y, whatever its type. Each method refuses what it cannot read."""

    name: str

    def numbers(self) -> Floats:
        """Return its cells as numbers, with NaN for a gap."""

    def values(self, ordered: bool = False) -> list[Level]:
        """Return its distinct values, in their order."""

    def levels(self, family: str, ordered: bool, most: int | None) -> list[Level]:
        """Return those, of which there must be at least two."""

    def among(self, levels: Sequence[Level], wanted: Sequence[Any]) -> list[Level]:
        """Return the levels that some values stand for, as 1.0 does for 1."""

    def positions(self, levels: Sequence[Level], response: str = "", hint: str = "") -> Floats:
        """Return each cell's position among some levels. It may be read for another `response`."""

    def refuse(self, response: str, rows: Mask, what: str) -> None:
        """Raise an error if there are such rows, which says that the response has `what`."""


@dataclass(frozen=True, eq=False)
class Record:
    """One response in some rows: its value, and by role what other columns of Y say of it.

    A value is a number, or a level's position. A gap is NaN.
    """

    value: Floats
    marks: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def seen(self) -> Mask:
        """The rows that have it."""
        return ~np.isnan(self.value)

    def take(self, rows: Ints | Mask) -> "Record":
        """Keep some rows."""
        return Record(self.value[rows], {role: each[rows] for role, each in self.marks.items()})


class Cohort(NamedTuple):
    """Who the training rows are."""

    weight: Floats
    copies: Floats  # the subjects that each row stands for
    subject: Ints | None  # each row's, if some have several rows
    complete: bool  # whether they have every predictor
    order: Ints | None = None  # of the rows, by their values alone

    def take(self, rows: Mask) -> "Cohort":
        """Keep some rows, without their order."""
        subject = None if self.subject is None else self.subject[rows]
        return Cohort(self.weight[rows], self.copies[rows], subject, self.complete)


class Cells(NamedTuple):
    """What each row says of d latent responses z: lower <= z_k - z_rival <= upper.

    A measured cell is a point, and a missing one the whole line. Only classes have rivals; the
    others have -1.
    """

    lower: Floats  # (n, d)
    upper: Floats
    rival: Ints

    @classmethod
    def between(cls, lower: Floats, upper: Floats) -> "Cells":
        """Return the cells of one latent response. An end that is NaN is open."""
        lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)
        return cls(lower[:, None], upper[:, None], np.full((len(lower), 1), -1, np.intp))

    def take(self, rows: Ints | slice) -> "Cells":
        """Keep some rows."""
        return Cells(self.lower[rows], self.upper[rows], self.rival[rows])


class Readings(NamedTuple):
    """The L numbers that each cell of a latent column takes from its response's thresholds.

    Each is an offset, which is infinite for an open end, plus a weighted sum of a few thresholds.
    """

    offset: Floats  # (n, L)
    index: Ints  # type: ignore[assignment]  # (n, L, few)
    weight: Floats
    fixed: Floats  # (n, any): what else `scores` needs of each row

    def varying(self, thresholds: Floats) -> Floats:
        """Return the weighted sums."""
        return (thresholds[self.index] * self.weight).sum(axis=2)

    def at(self, thresholds: Floats) -> Floats:
        """Return the numbers."""
        return self.offset + self.varying(thresholds)


class Plan(NamedTuple):
    """Each threshold's latent column, and its run, within which they keep their order.

    Those of run -1 are no places on the latent scale, but other parameters, of at least `least`.
    """

    column: Ints
    run: Ints
    least: float = -np.inf

    @property
    def lowest(self) -> Floats:
        """The bound on each."""
        return np.where(self.run < 0, self.least, -np.inf)

    def bound(self, cuts: Floats, slope: Floats, information: Floats) -> None:
        """Change the last derivatives so that Newton's step stops at a bound on its way."""
        for k in np.flatnonzero(self.run < 0) - cuts.size:
            if cuts[k] + slope[k] / (abs(information[k, k]) + TINY) <= self.least:
                information[k] = information[:, k] = 0.0
                slope[k], information[k, k] = (self.least - cuts[k]) / NEGLIGIBLE, 1 / NEGLIGIBLE

    def keeps_order(self, cuts: Floats, start: Floats, gap: float = 0.0) -> bool:
        """Whether some thresholds are in the order of those at the start."""
        apart = (cuts[1:] - cuts[:-1]) * np.sign(start[1:] - start[:-1]) > gap
        return bool((apart | (self.run[1:] != self.run[:-1])).all())


class Law(NamedTuple):
    """The law of a response's latent columns in each row, and its thresholds."""

    mean: Floats  # (m, d)
    hidden: Floats  # (m, d, d): the covariance that absent predictors add
    errors: Floats  # (d, d)
    thresholds: Floats
    marks: Mapping[str, Floats] = MappingProxyType({})  # of the `given` roles that the rows have

    @classmethod
    def join(cls, laws: Sequence["Law"]) -> "Law":
        """Stack the rows of laws that share their thresholds, and have no marks."""
        means, hidden, *_ = zip(*laws, strict=True)
        return laws[0]._replace(mean=np.concatenate(means), hidden=np.concatenate(hidden))

    def take(self, rows: Ints | Mask) -> "Law":
        """Keep some rows, without their marks."""
        return Law(self.mean[rows], self.hidden[rows], self.errors, self.thresholds)

    @property
    def covariance(self) -> Floats:
        """The whole covariance."""
        return self.hidden + self.errors

    @property
    def deviation(self) -> Floats:
        """The standard deviations, of shape (m, d)."""
        return np.sqrt(np.einsum("ikk->ik", self.covariance))

    def quantile(self, share: Floats | float) -> Floats:
        """Return a quantile of the first latent column."""
        return self.mean[:, 0] + ndtri(share) * self.deviation[:, 0]


class Start(NamedTuple):
    """What suits no predictors, and whether the rows can tell it: a fold may lack a level."""

    intercept: Floats | float
    cuts: Floats
    free: bool
    empty: Ints | tuple[()] = ()  # the thresholds whose gap to the next has no event, and is held


class Event(NamedTuple):
    """What `infer` reports the risk of, for one latent column."""

    words: str
    parts: list[Record]  # for every row: records whose probabilities add up to it
