"""What decides who is missing, and the weights that undo it.

The normal likelihood estimates second moments consistently, whatever the distribution, if cells
are missing completely at random. Where a column's absence has drivers, each row that has such
columns is split: a share is kept, and the rest is treated as if it lacked them. Shares inverse to
the chance of having them make the absence completely random again.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Mask
from multidiscom.missingness.table import FALSE_ALARM, NEGLIGIBLE, Table

_MAX_DRIVERS = 10
_NO_CHANCE = 0.01
# Runs of incomplete subjects that rule out a chance of 0.1: past a sharp edge, or past any.
_SHORT_RUN, _LONG_RUN = 25, 66
_LEAST_CHANCE = 0.05  # as a share of the mean chance: it caps the weights


@dataclass(frozen=True)
class Split:
    """The share of each row that is `kept` whole, and the share that is `blanked`."""

    kept: Floats
    method: str = "likelihood"
    blanked: Floats | None = None
    logistic: tuple[tuple[Floats, Mask, Floats], ...] = ()  # features, outcome and chance

    @property
    def used(self) -> Mask:
        """The rows that count at all."""
        return self.kept > 0 if self.blanked is None else self.kept + self.blanked > 0


class Missingness:
    """The drivers of each column's absence, found when first asked for."""

    def __init__(self, table: Table) -> None:
        self.table, q = table, len(table.values) - table.p
        self._level = FALSE_ALARM / np.repeat([table.p, q], [table.p, q])
        self._drivers: dict[int, list[int]] = {}  # by kind of column
        self._kind, self._threshold = table.kind.tolist(), chdtri(1, self._level / 3)
        self._chances: dict[tuple[bytes, ...], tuple[Floats, Floats]] = {}
        self._normal: dict[tuple[int, ...], bool] = {}

    @lazy
    def _shapes(self) -> Floats:
        """Three centred Legendre polynomials of each column's ranks, zero where it is missing."""
        table = self.table
        shapes = np.zeros((table.weight.size, len(table.values), 3))
        observed = table.observed & table.usable[:, None]
        ranks, square, cube = np.moveaxis(shapes, 2, 0)
        for column in np.flatnonzero(table.usable):
            rows = observed[column]
            place = np.unique(table.values[column, rows], return_inverse=True)[1]
            mass = np.bincount(place, table.weight[rows])
            ranks[rows, column] = ((2 * mass.cumsum() - mass) / mass.sum() - 1)[place]
        square[:] = 1.5 * ranks**2
        cube[:] = (5 / 3 * square - 1.5) * ranks
        means = np.tensordot(table.weight, shapes, 1) / (observed @ table.weight + 1e-300)[:, None]
        return np.subtract(shapes, means, out=shapes, where=observed.T[..., None])

    @lazy
    def _variances(self) -> Floats:
        """The variance of each shape's score with no driver in, over that of being observed."""
        squares = self.table.weight**2 / self.table.subjects
        shapes = self._shapes.reshape(squares.size, -1)
        total = np.einsum("nf,nf,n->f", shapes, shapes, squares)
        return total - (squares @ shapes) ** 2 / squares.sum()

    def _logistic(self, outcome: Mask, rows: Mask, drivers: list[int]) -> tuple[Floats, Floats]:
        """Return features, which are zero outside `rows`, and each row's fitted chance."""
        key = (outcome.tobytes(), rows.tobytes(), np.array(drivers).tobytes())
        if key not in self._chances:
            weight = self.table.weight * rows
            features = np.column_stack(
                (np.ones(rows.size), *self._shapes[:, drivers].swapaxes(0, 1))
            )
            chance = np.full(rows.size, weight @ outcome / max(weight.sum(), 1e-300))
            if drivers and outcome[rows].any() and not outcome[rows].all():
                from sklearn.linear_model import LogisticRegression

                # The weights lighten the default ridge, whose parameter scikit-learn has renamed.
                fit = LogisticRegression(solver="newton-cholesky", tol=1e-8)
                chance = fit.fit(features, outcome, 100 * weight).predict_proba(features)[:, 1]
            if len(self._chances) > 64:
                self._chances.clear()
            self._chances[key] = features * rows[:, None], chance
        return self._chances[key]

    def drivers_of(self, column: int) -> list[int]:
        """Return the columns that predict whether one is observed, by forward score tests."""
        if (kind := self._kind[column]) in self._drivers:
            return self._drivers[kind]
        table, seen, threshold = self.table, self.table.observed[column], self._threshold
        drivers = self._drivers[kind] = []
        if table.subjects @ ~seen < max(5, 0.02 * table.subjects.sum()):
            return drivers
        shapes = self._shapes.reshape(seen.size, -1)
        share = table.weight @ seen / table.weight.sum()
        # Most columns have no driver, which the few rows that lack them are enough to show.
        first = (table.weight[~seen] @ shapes[~seen]) ** 2
        if (first / (share * (1 - share) * self._variances + 1) < threshold.repeat(3)).all():
            return drivers
        while len(drivers) < _MAX_DRIVERS:
            rows = table.having(drivers)
            features, chance = self._logistic(seen, rows, drivers)
            residual = (seen - chance) * rows
            spread = chance * (1 - chance) * rows * table.weight**2 / table.subjects
            cross = shapes.T @ (features * spread[:, None])
            inverse = np.linalg.pinv(features.T * spread @ features, 1e-10, hermitian=True)
            variance = np.einsum("nf,nf,n->f", shapes, shapes, spread)
            variance -= (cross @ inverse * cross).sum(axis=1)
            if table.grouped:
                totals = (table.members * residual) @ shapes
                variance = np.maximum(variance, len(totals) * totals.var(axis=0))
            # The one keeps a few rows, as in a rare level, from passing for evidence.
            statistic = (table.weight * residual @ shapes) ** 2 / (variance + 1)
            sides = np.array([rows & seen, rows & ~seen]).T * table.subjects[:, None]
            allowed = (table.observed @ sides >= 0.5 * sides.sum(axis=0)).all(axis=1)
            allowed[drivers] = False
            statistic = statistic.reshape(-1, 3).max(axis=1)
            statistic *= allowed & (statistic > threshold)
            if not statistic.any():
                break
            drivers.append(int(statistic.astype(np.float32).argmax()))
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
        eligible &= self._logistic(complete, eligible, predictors)[1] > none
        # Drivers that are themselves driven are observed first, and then the other columns.
        known = eligible & table.having(drivers)
        stages, chance = [], np.ones(complete.size)
        for outcome, rows, given in ((known, eligible, steady), (complete, known, drivers)):
            features, stage = self._logistic(outcome, rows, given)
            stages.append((features, outcome, stage))
            chance = chance * stage
        kept, excluded = complete & eligible, table.subjects * (known & (chance < none))
        edge = table.subjects @ (known & (chance < 0.5)) - excluded.sum()
        many = excluded.sum() >= np.clip(3 * edge, _SHORT_RUN, _LONG_RUN)
        if not kept.any() or (many and excluded @ kept <= 2 * none * excluded.sum()):
            return None
        chance = np.maximum(chance, _LEAST_CHANCE * np.average(kept, weights=table.weight))
        share = kept * chance[kept].min() / chance
        return Split(share, "weighted likelihood", eligible - share, tuple(stages))

    def chance(self, kept: Mask, drivers: list[int]) -> Floats:
        """Return each row's chance of being among some, with the floor that caps weights."""
        chance = self._logistic(kept, np.ones_like(kept), drivers)[1]
        return np.maximum(chance, _LEAST_CHANCE * np.average(kept, weights=self.table.weight))

    def looks_normal(self, column: int, given: list[int]) -> bool:
        """Test a column's residuals for skew, tails, curvature and changing spread."""
        table, key = self.table, (column, *given)
        if key not in self._normal:
            rows = np.flatnonzero(table.having(list(key)))
            weight = table.weight[rows] / table.weight[rows].sum()
            cells = (rows[:, None] * len(table.values) + np.array(given, np.intp)).ravel()
            shapes = self._shapes.reshape(-1, 3).take(cells, 0).reshape(rows.size, -1)
            design = np.vstack((np.ones(rows.size), table.values[given].take(rows, 1)))
            both = np.column_stack((table.values[column, rows], shapes))
            gram = design * weight @ design.T + 1e-12 * np.eye(len(design))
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
