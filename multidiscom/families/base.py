"""The protocol of a family, and the two things that pass through it."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from multidiscom._typing import Floats, Ints

Level = str | float | int | bool


class Cells(NamedTuple):
    """What each row says of d latent responses z: lower <= z_k - z_rival <= upper.

    A measured cell is a point, and a missing one the whole line. Only classes have rivals; the
    others have -1. A family with thresholds gives positions in (-∞, its thresholds, ∞).
    """

    lower: Floats  # (n, d)
    upper: Floats
    rival: Ints

    @classmethod
    def between(cls, lower: Floats, upper: Floats) -> "Cells":
        """Return the cells of one latent response."""
        return cls(lower[:, None], upper[:, None], np.full((len(lower), 1), -1, np.intp))

    def take(self, rows: Ints | slice) -> "Cells":
        """Keep some rows."""
        return Cells(self.lower[rows], self.upper[rows], self.rival[rows])


class Law(NamedTuple):
    """The normal law of a response's latent columns in each row, and its thresholds."""

    mean: Floats  # (m, d)
    covariance: Floats  # (m, d, d)
    thresholds: Floats

    @classmethod
    def join(cls, laws: Sequence["Law"]) -> "Law":
        """Stack the rows of laws that share their thresholds."""
        means, covariances, thresholds = zip(*laws, strict=True)
        return cls(np.concatenate(means), np.concatenate(covariances), thresholds[0])

    @property
    def deviation(self) -> Floats:
        """The standard deviations, of shape (m, d)."""
        return np.sqrt(np.einsum("ikk->ik", self.covariance))


class Family(Protocol):
    """One kind of response. Its values `y` are one column of numbers, with NaN for a gap."""

    name: ClassVar[str]
    has_unit: ClassVar[bool]  # if not, the latent error's standard deviation is the unit

    @property
    def n_thresholds(self) -> int:
        """The number of thresholds that cut the latent response."""

    def latent_names(self, response: str) -> list[str]:
        """Return the names of the latent columns, which are the rows of `coef_`."""

    def describe(self) -> str:
        """Return the model, and the scale of the coefficients, in words."""

    def tally(self, y: Floats) -> dict[str, float]:
        """Return what a summary counts of the observed values, besides their number."""

    def cells(self, y: Floats) -> Cells:
        """Return the interval that each value gives each latent column."""

    def predict(self, law: Law) -> Floats:
        """Return one number for each row."""

    def quantile(self, law: Law, share: float) -> Floats:
        """Return a quantile of a new response in each row, or NaN if the values have no order."""

    def forecast(self, law: Law) -> Floats:
        """Return, with a row per subject, all that `measures` needs. Folds can pool theirs."""

    def measures(self, y: Floats, forecast: Floats, weight: Floats) -> dict[str, float]:
        """Measure forecasts of observed values. "score" is 0 for no skill and 1 for no error."""
