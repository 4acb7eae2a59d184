"""What decides who is missing, and the weights that undo it.

The normal likelihood estimates second moments consistently, whatever the distribution, if cells
are missing completely at random. Where a column's absence has drivers, each row that has such
columns is split: a share is kept, and the rest is treated as if it lacked them. Shares inverse to
the chance of having them make the absence completely random again.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtri

from multidiscom._guards import NEGLIGIBLE
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.missingness.table import FALSE_ALARM, Table

_MAX_DRIVERS = 10
_STRAY = 0.02  # of the subjects: gaps in fewer are not looked into
_NO_CHANCE = 0.01
_LEAST_CHANCE = 0.05  # as a share of the mean chance: it caps the weights
_RUN = 25  # of incomplete subjects, past an edge, that rules out a chance of 0.1
_PRIOR_VARIANCE = 100  # of a logistic coefficient


@dataclass(frozen=True)
class Split:
    """The share of each row that is `kept` whole, and the share that is `blanked`."""

    kept: Floats
    method: str = "likelihood"
    blanked: Floats | None = None

    @property
    def used(self) -> Mask:
        """The rows that count at all."""
        return self.kept > 0 if self.blanked is None else self.kept + self.blanked > 0


class Missingness:
    """The drivers of each column's absence, found when first asked for, `among` some or all."""

    def __init__(self, table: Table, among: Ints | slice = slice(None)) -> None:
        self.table, q, self._among = table, len(table.values) - table.p, among
        self._candidates = np.arange(len(table.values))[among]
        self._level = FALSE_ALARM / np.repeat([table.p, q], [table.p, q])
        self._threshold = chdtri(1, self._level / 3)
        self._drivers: dict[int, list[int]] = {}  # by kind of column
        self._chances: dict[tuple[bytes, ...], Floats] = {}
        self._normal: dict[tuple[int, ...], bool] = {}

    @lazy
    def _shapes(self) -> Floats:
        """Three centred Legendre polynomials of each column's ranks, zero where it is missing."""
        table = self.table
        shapes = np.zeros((table.weight.size, len(table.values), 3))
        for column in self._candidates[table.usable[self._among]]:
            rows = table.observed[column]
            place = np.unique(table.values[column, rows], return_inverse=True)[1]
            mass = np.bincount(place, table.weight[rows])
            own = legvander((2 * mass.cumsum() - mass) / mass.sum() - 1, 3)[:, 1:]
            shapes[rows, column] = (own - mass @ own / mass.sum())[place]
        return shapes

    def _features(self, drivers: list[int]) -> Floats:
        return np.c_[np.ones(len(self._shapes)), *self._shapes[:, drivers].swapaxes(0, 1)]

    def _logistic(self, outcome: Mask, rows: Mask, drivers: list[int]) -> Floats:
        """Return each row's chance of an outcome, as fitted to some `rows`."""
        weight = self.table.weight * rows
        if not (drivers and outcome[rows].any() and not outcome[rows].all()):
            return np.full(rows.size, weight @ outcome / (weight.sum() or 1))
        key = (outcome.tobytes(), rows.tobytes(), np.array(drivers).tobytes())
        if key not in self._chances:
            from sklearn.linear_model import LogisticRegression

            # The weights lighten the default ridge, whose parameter scikit-learn has renamed.
            fit, features = (
                LogisticRegression(solver="newton-cholesky", tol=1e-8),
                self._features(drivers),
            )
            fit.fit(features, outcome, _PRIOR_VARIANCE * weight)
            self._chances[key] = fit.predict_proba(features)[:, 1]
        return self._chances[key]

    def drivers_of(self, column: int) -> list[int]:
        """Return the columns that predict whether one is observed, by forward score tests."""
        table, seen = self.table, self.table.observed[column]
        if (kind := table.kind.item(column)) in self._drivers:
            return self._drivers[kind]
        drivers = self._drivers[kind] = []
        while len(drivers) < _MAX_DRIVERS and np.average(~seen, weights=table.subjects) >= _STRAY:
            rows, shapes = (
                table.having(drivers),
                self._shapes[:, self._among].reshape(seen.size, -1),
            )
            features, chance = self._features(drivers), self._logistic(seen, rows, drivers)
            residual = (seen - chance) * rows
            spread = chance * (1 - chance) * rows * table.weight**2 / table.subjects
            cross = shapes.T @ (features * spread[:, None])
            inverse = np.linalg.pinv(features.T * spread @ features, NEGLIGIBLE, hermitian=True)
            variance = np.einsum("nf,nf,n->f", shapes, shapes, spread)
            variance -= (cross @ inverse * cross).sum(axis=1)
            if table.grouped:
                totals = (table.members * residual) @ shapes
                variance = np.maximum(variance, len(totals) * totals.var(axis=0))
            # The one keeps a few rows, as in a rare level, from passing for evidence.
            scores = (table.weight * residual @ shapes) ** 2 / (variance + 1)
            statistic = np.zeros(len(table.values))
            statistic[self._among] = scores.reshape(-1, 3).max(1)
            statistic[drivers] = 0
            sides = np.array([rows & seen, rows & ~seen]).T * table.subjects[:, None]
            passed = np.flatnonzero(statistic > self._threshold)
            passed = passed[(table.observed[passed] @ sides >= sides.sum(axis=0) / 2).all(axis=1)]
            if not passed.size:
                break
            drivers.append(int(passed[statistic[passed].astype(np.float32).argmax()]))
        return drivers

    def drivers(self, columns: list[int]) -> list[int]:
        """Return the drivers of some columns, and theirs in turn."""
        found = {driver for column in columns for driver in self.drivers_of(column)}
        return sorted(found) if found <= set(columns) else self.drivers([*{*columns, *found}])

    def weighted(self, complete: Mask, drivers: list[int], predictors: list[int]) -> Split | None:
        """Return shares inverse to the chance of being complete, unless some have no chance."""
        table = self.table
        steady = [c for c in drivers if not self.drivers_of(c)]
        eligible = table.having(steady)
        # Where few are complete, as in a case-control study of a rare disease, less is a chance.
        none = min(_NO_CHANCE, _LEAST_CHANCE * np.average(complete, weights=table.weight))
        eligible &= self._logistic(complete, eligible, predictors) > none
        # Drivers that are themselves driven are observed first, and then the other columns.
        known = eligible & table.having(drivers)
        chance = self._logistic(known, eligible, steady) * self._logistic(complete, known, drivers)
        kept, excluded = complete & eligible, table.subjects * (known & (chance < none))
        ruled_out = excluded.sum() >= _RUN and excluded @ kept <= 2 * none * excluded.sum()
        if ruled_out or not kept.any():
            return None
        chance = np.maximum(chance, _LEAST_CHANCE * np.average(kept, weights=table.weight))
        share = kept * chance[kept].min() / chance
        return Split(share, "weighted likelihood", eligible - share)

    def chance(self, kept: Mask, drivers: list[int], rows: Mask) -> Floats:
        """Return the chance that one of some `rows` is kept, with the floor that caps weights."""
        chance = self._logistic(kept, rows, drivers)
        return np.maximum(chance, _LEAST_CHANCE * np.average(kept, weights=self.table.weight))

    def looks_normal(self, column: int, given: list[int]) -> bool:
        """Test a column's residuals for skew, tails, curvature and changing spread."""
        table, key = self.table, (column, *given)
        if key not in self._normal:
            rows = np.flatnonzero(table.having(list(key)))
            weight = table.weight[rows] / table.weight[rows].sum()
            shapes = self._features(given)[rows, 1:]
            design = np.vstack((np.ones(rows.size), table.values[given].take(rows, 1)))
            both = np.column_stack((table.values[column, rows], shapes))
            gram = design * weight @ design.T + NEGLIGIBLE * np.eye(len(design))
            both -= design.T @ np.linalg.solve(gram, design * weight @ both)
            r = both[:, :1] / np.sqrt(weight @ both[:, 0] ** 2 + NEGLIGIBLE)
            shapes = shapes - weight @ shapes
            terms = (np.sin(r), np.cos(r) - np.exp(-0.5), r * both[:, 1:], np.abs(r) * shapes)
            squares = weight**2 / table.subjects[rows]
            variances = np.r_[
                squares.sum() * (np.sinh(1) - 1) / np.e,
                squares.sum() * (np.cosh(1) - 1.5) / np.e,
                squares @ both[:, 1:] ** 2,
                squares @ shapes**2 * (1 - 2 / np.pi),
            ]
            statistics = (weight @ np.hstack(terms)) ** 2 / (variances + NEGLIGIBLE**2)
            level = self._level[column] / statistics.size
            self._normal[key] = bool(statistics.max() <= chdtri(1, level))
        return self._normal[key]
