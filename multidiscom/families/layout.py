"""The responses side by side: the map from each to its latent columns, and all their cells."""

from collections.abc import Sequence

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Mask
from multidiscom.families.base import Cells, Family, Law, Record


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

    @lazy
    def together(self) -> Mask:
        """Whether each two latent columns belong to one response."""
        return self.owner[:, None] == self.owner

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
        """Return every response's cells, with positions still standing for thresholds."""
        each = [family.cells(y) for family, y in self.split(records)]
        lower, upper, rival = (np.hstack(part) for part in zip(*each, strict=True))
        first = np.array([part.start for part in self.columns])[self.owner]
        return Cells(lower, upper, np.where(rival < 0, -1, rival + first))

    def intervals(self, cells: Cells, thresholds: Sequence[Floats]) -> Cells:
        """Put each response's thresholds in the place of their positions."""
        lower, upper = cells.lower.copy(), cells.upper.copy()
        for part, cuts in zip(self.columns, thresholds, strict=True):
            if cuts.size:
                edges = np.concatenate(([-np.inf], cuts, [np.inf]))
                for ends in (lower, upper):
                    ends[:, part] = edges[ends[:, part].astype(np.intp)]
        return Cells(lower, upper, cells.rival)

    def laws(self, mean: Floats, covariance: Floats, thresholds: Sequence[Floats]) -> list[Law]:
        """Split the rows' joint law by response."""
        return [
            Law(mean[:, part], covariance[:, part, part], cuts)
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
