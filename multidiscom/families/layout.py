"""The responses side by side: the map from each to its latent columns, and all their cells."""

from collections.abc import Sequence

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Mask
from multidiscom.families.base import Family
from multidiscom.families.copula import Tie
from multidiscom.families.parts import Cells, Law, Plan, Readings, Record

ERROR_VARIANCE = 0.5  # what the grids of penalties take a standardised response's to be


class Layout:
    """Where each response's latent columns and thresholds are.

    Attributes
    ----------
    families : list of Family
    columns : list of slice
        Each response's latent columns.
    owner : ndarray of shape (d,)
        Each latent column's response.
    has_unit, has_intercept, is_continuous : ndarray of shape (d,)
        Whether each latent column is in its response's units, has an intercept, and is measured.

    Records travel as one array: a column for each response, and then those of their marks.
    """

    def __init__(self, families: Sequence[Family]) -> None:
        self.families = list(families)
        widths = [len(family.latent_names("")) for family in families]
        ends = np.cumsum(widths).tolist()
        self.columns = [slice(end - width, end) for end, width in zip(ends, widths, strict=True)]
        self.owner = np.repeat(np.arange(len(widths)), widths)
        self.has_unit = np.array([family.has_unit for family in families])[self.owner]
        self.has_intercept = np.array([family.has_intercept for family in families])[self.owner]
        self.is_continuous = np.array([family.exact for family in families])[self.owner]
        self.spread = np.array([family.spread for family in families])[self.owner]
        self.stretches = np.array([family.stretches for family in families])[self.owner]

    @lazy
    def plans(self) -> list[Plan]:
        """What each response's thresholds are."""
        return [family.plan for family in self.families]

    @lazy
    def together(self) -> Mask:
        """Whether each two latent columns belong to one response."""
        return self.owner[:, None] == self.owner

    @lazy
    def correlation(self) -> Floats:
        """That of the errors within a response that has no unit.

        Causes are independent, and contrasts of independent errors have a correlation of a half.
        """
        contrasts = np.array([not family.places for family in self.families])[self.owner]
        return np.maximum(self.together * contrasts / 2, np.eye(contrasts.size)) * ~self.has_unit

    def split(self, records: Floats) -> list[tuple[Family, Record]]:
        """Return each response's family and record."""
        marks = iter(records.T[len(self.families) :])
        return [
            (family, Record(value, {role: next(marks) for role in family.columns}))
            for family, value in zip(self.families, records.T, strict=False)
        ]

    def seen(self, records: Floats) -> Mask:
        """Return whether each row has each response."""
        return ~np.isnan(records[:, : len(self.families)])

    def cells(self, records: Floats) -> Cells:
        """Return every response's cells."""
        each = [family.cells(y) for family, y in self.split(records)]
        lower, upper, rival = (np.hstack(part) for part in zip(*each, strict=True))
        first = np.array([part.start for part in self.columns])[self.owner]
        return Cells(lower, upper, np.where(rival < 0, -1, rival + first))

    def readings(self, records: Floats) -> list[tuple[int, Readings]]:
        """Return each linked latent column, with what its cells take from the thresholds."""
        pairs = zip(self.split(records), self.columns, strict=True)
        return [each for (f, y), part in pairs for each in enumerate(f.readings(y), part.start)]

    def ties(
        self, readings: Sequence[tuple[int, Readings]], thresholds: Sequence[Floats]
    ) -> list[Tie]:
        """Read some thresholds."""
        each = ((k, self.owner[k], own) for k, own in readings)
        return [Tie(k, self.families[r], own.at(thresholds[r]), own.fixed) for k, r, own in each]

    def error_unit(self, covariance: Floats) -> Floats:
        """Return what each latent column is divided by, so that its error has its `spread`."""
        shared = self.correlation > 0
        variance = shared @ covariance.diagonal() / np.maximum(shared.sum(axis=1), 1)
        variance = np.where(self.stretches, variance, ERROR_VARIANCE)
        return np.where(self.has_unit, 1.0, np.sqrt(variance) / self.spread)

    def stretch(self, unit: Floats, covariance: Floats) -> Floats:
        """Return what takes each column's thresholds from their `unit` to the link's scale."""
        return np.where(self.stretches, unit / np.sqrt(covariance.diagonal()), 1.0)

    def laws(
        self, mean: Floats, hidden: Floats, errors: Floats, thresholds: Sequence[Floats]
    ) -> list[Law]:
        """Split the rows' joint law by response."""
        return [
            Law(mean[:, part], hidden[:, part, part], errors[part, part], cuts)
            for part, cuts in zip(self.columns, thresholds, strict=True)
        ]

    def stand_ins(self, records: Floats, weight: Floats) -> Floats:
        """Return a number for each latent cell, or NaN."""
        values = np.hstack([family.stand_ins(y, weight) for family, y in self.split(records)])
        return np.where(self.seen(records)[:, self.owner], values, np.nan)

    def tally(self, records: Floats) -> list[dict[str, float]]:
        """Count each response's values and gaps, and what its family counts."""
        return [
            {"n": y.seen.sum(), "missing": (~y.seen).sum()} | family.tally(y.take(y.seen))
            for family, y in self.split(records)
        ]

    def measures(
        self, records: Floats, forecasts: Sequence[Floats], weight: Floats
    ) -> list[dict[str, float]]:
        """Measure each response's forecasts on the rows that have it, if two do."""
        counted = self.seen(records).T & (weight > 0)
        each = zip(self.split(records), forecasts, counted, strict=True)
        return [
            family.measures(y.take(rows), forecast[rows], weight[rows]) if rows.sum() > 1 else {}
            for (family, y), forecast, rows in each
        ]
