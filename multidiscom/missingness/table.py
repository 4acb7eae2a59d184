"""The standardised columns of [X, Y] on which absence is modelled and effects are estimated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from multidiscom._guards import NEGLIGIBLE
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs import Dataset
from multidiscom.inputs.patterns import unique_rows
from multidiscom.missingness.strata import Strata
from multidiscom.solver.inverse import invert

MIN_ROWS = 10
FALSE_ALARM = 0.005  # of each search for what decides who is missing
_MISFIT = 10 * NEGLIGIBLE  # the same, outside the rows in which a relation was found


class Table:
    """Predictors and then responses, one to a row of `values`, with zeros for missing cells.

    A unit is what is independent of the rest: a subject, or a group. `members` adds up weighted
    rows by unit, and under frequency weights a unit stands for several `copies`.
    """

    def __init__(self, data: Dataset, frequencies: bool) -> None:
        weight = data.weights
        self.rows = rows = np.flatnonzero(weight > 0)
        cells, weight = np.hstack((data.X, data.Y))[rows].T.copy(), weight[rows]
        if not frequencies:  # so that the weights sum to Kish's effective number of subjects
            weight = weight / weight.max()
            weight *= weight.sum() / (weight @ weight)
        self.p, self.weight, self.observed = data.X.shape[1], weight, ~np.isnan(cells)
        self.subjects = weight if frequencies else np.ones(rows.size)

        total = np.where(self.observed.any(axis=1), self.observed @ weight, 1.0)
        mean = np.nan_to_num(cells) @ weight / total
        values = np.nan_to_num(cells - mean[:, None])
        spread = np.sqrt(values**2 @ weight / total)
        self.varies = np.fmax.reduce(cells, 1) - np.fmin.reduce(cells, 1) > 1e-14 * np.abs(mean)
        self.scale = np.where(self.varies, spread, 1.0)
        self.values = values * (self.varies / self.scale)[:, None]
        layout, self.mean = data.schema.layout, mean
        responses = slice(self.p, self.p + layout.owner.size)  # any after them only drive absence
        self.coarse = np.arange(len(cells)) >= self.p  # the stand-ins, for what is not continuous
        self.coarse[responses] = ~layout.is_continuous
        y_scale = np.where(layout.has_unit, self.scale[responses], 1.0)
        self.units = np.outer(1 / self.scale[: self.p], y_scale)  # of the slopes
        self.counts = self.observed @ self.subjects
        self.masks, self.kind = unique_rows(self.observed)  # columns of a kind share their gaps
        self.usable = self.varies & (self.counts >= MIN_ROWS)

        self.grouped, order = data.groups is not None, np.arange(rows.size)
        self.unit = order if data.groups is None else pd.factorize(data.groups[rows])[0]
        self.copies = np.ones(self.unit.max() + 1) if self.grouped else self.subjects
        self.members = csr_array((weight / self.copies[self.unit], (self.unit, order)))
        self.strata = None if data.strata is None else Strata(data, rows, self.unit)

    def total(self, values: Floats) -> Floats:
        """Add up weighted rows by unit."""
        return np.reshape(self.members @ values.reshape(len(values), -1), (-1, *values.shape[1:]))

    def having(self, columns: Ints | list[int]) -> Mask:
        """Return the rows that have all of some columns."""
        return np.logical_and.reduce(self.observed[columns])

    def rarest_pair(self, columns: Ints | list[int], rows: Mask | bool = True) -> float:
        """Return the fewest subjects, among some rows, that have any two of some columns."""
        observed = self.masks[list({*self.kind[columns].tolist()})].astype(float)
        return float((observed * (self.subjects * rows) @ observed.T).min())

    def carriers(self, columns: Ints) -> Floats:
        """Return the number of units that differ from each of some columns' medians."""
        values, observed = self.values[columns], self.observed[columns]
        middles = (observed.sum(axis=1, keepdims=True) - [1, 0]) // 2
        medians = np.take_along_axis(np.sort(np.where(observed, values, np.inf)), middles, 1)
        differs = observed & (values != medians.mean(axis=1, keepdims=True))
        return self.copies @ (self.members @ differs.T > 0)

    def dependencies(self, columns: Ints, rows: Mask) -> tuple[dict[int, Ints], set[int]]:
        """Find the columns that are linear functions of earlier ones, in some rows.

        Returns a map from each to those it depends on, and the columns in relations that hold
        only where another column is observed, as when a site has no scans.
        """
        values, observed = (a[columns].compress(rows, 1) for a in (self.values, self.observed))
        shared, found, confounded = observed.all(axis=0), dict[int, Ints](), set[int]()
        for among in [shared] if shared.sum() > len(columns) + 2 else unique_rows(observed)[0]:
            whole = np.flatnonzero((observed >= among).all(axis=1))
            part = values[whole].compress(among, 1)
            mean = part.sum(axis=1, keepdims=True) / part.shape[1]
            part -= mean
            for relation in _relations(part @ part.T / part.shape[1]):
                involved = whole[relation**2 > NEGLIGIBLE]
                misfit = (relation @ (values[whole] - mean)) ** 2 * observed[involved].all(axis=0)
                if misfit.mean() <= _MISFIT:
                    found[int(columns[involved[-1]])] = columns[involved[:-1]]
                elif (observed @ misfit).min() <= _MISFIT * misfit.size:
                    confounded.update(columns[involved].tolist())
        return found, confounded


def _relations(gram: Floats) -> Iterator[Floats]:
    """Yield, for each column that depends on earlier ones, a combination that is zero."""
    if invert(gram - NEGLIGIBLE * np.eye(len(gram))):
        return
    inverse = np.zeros_like(gram)
    for c, products in enumerate(gram):
        relation = -inverse @ products
        relation[c] = 1.0
        if (left := relation @ products) > NEGLIGIBLE:
            inverse += np.outer(relation, relation / left)
        else:
            yield relation
