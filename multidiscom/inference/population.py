"""Averages over all the subjects, from a regression that keeps only some.

Every subject counts with the columns that the regression required of its rows left blank. The kept
rows then add the difference that those columns make, weighted by the inverse of their chance of
being kept. So the average is right if that chance is, or else the normal model that fills blanks.
"""

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.inference.filling import Filling
from multidiscom.inference.moves import Ends
from multidiscom.missingness.table import Table
from multidiscom.moments.dense import DenseNormal


class Population:
    """Copies of the table's `rows`, whose signed weights add up to one.

    `stands_for` is the number of subjects that each row speaks for, and zero if it is not kept.
    The average is over some subjects. `among` has the number that each row speaks for if its
    subgroup is known, and again if it is also kept.
    """

    def __init__(
        self, table: Table, regressors: Ints, model: DenseNormal, stands_for: Floats, among: Floats
    ) -> None:
        observed, kept = table.observed[regressors].T, stands_for > 0
        cells = np.where(observed, table.values[regressors].T, np.nan)
        blank = observed[kept].all(axis=0) & ~observed[among[0] > 0].all(axis=0)
        even, extra = among[0], among[1] * stands_for
        self._even = even / (table.weight @ even)
        self._extra = blank.any() * extra / (table.weight @ extra)
        self._table, whole = table, np.flatnonzero(self._extra)
        self.rows = np.r_[: kept.size, whole]
        self.weight = np.r_[self._even - self._extra, self._extra[whole]] * table.weight[self.rows]
        self.filling = Filling(np.vstack((np.where(blank, np.nan, cells), cells[whole])), model)

    def influence(self, values: Floats) -> Floats:
        """Return each subject's influence on the average of some values of the copies."""
        n, weight = self._even.size, self._table.weight
        blanked, gain = values[:n], np.zeros_like(values[:n])
        gain[self.rows[n:]] = values[n:] - blanked[self.rows[n:]]
        parts = ((blanked, self._even), (gain, self._extra))
        return np.sum([(v.T - (v.T @ (weight * s))[..., None]) * s for v, s in parts], axis=0).T

    def change(self, ends: Ends) -> Floats:
        """Return the change in the regressors, per unit of a move."""
        (before, _), (after, _) = self.settings(ends)
        return (after - before) / ends.span

    def settings(self, ends: Ends) -> list[tuple[Floats, Floats]]:
        """Return the regressors at each end of a move, and the set columns' loadings on them.

        Where a set column is absent, it is its regression on the filled ones. That is exact for a
        product whose other part is a regressor too.
        """
        filling, found = self.filling, []
        seen = filling.observed[:, ends.columns][filling.pattern]
        for end in ends.values[:, self.rows] - filling.model.mean[ends.columns]:
            values = filling.values.copy()
            loadings = np.zeros((ends.columns.size, values.shape[1]))
            for c in np.flatnonzero(~seen.all(axis=0) & (np.ptp(end, 0) != 0)):
                design, rows = np.c_[filling.values, np.ones(len(end))], seen[:, c]
                coef = np.linalg.lstsq(design[rows], end[rows, c])[0]
                end[~rows, c], loadings[c] = design[~rows] @ coef, coef[:-1]
            values[:, ends.columns] = end
            found.append((values, loadings))
        return found
