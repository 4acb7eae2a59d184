"""The standardised columns of [X, Y] on which effects are estimated."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs import Dataset
from multidiscom.moments.sample import Sample, Standardized

COLLINEAR = 1e-9  # the unexplained share of a column's variance that counts as none


@dataclass(frozen=True)
class Units:
    """How rows add up to independent units: subjects, or groups of them."""

    weight: Floats  # of each row within its unit
    copies: Floats  # of each unit
    starts: Ints  # each unit's first row
    grouped: bool

    @classmethod
    def of(cls, weight: Floats, frequencies: bool, groups: Ints | None) -> "Units":
        """Describe rows that are sorted by group."""
        if groups is not None:
            starts = np.flatnonzero(np.diff(groups, prepend=-1))
            return cls(weight, np.ones(starts.size), starts, True)
        ones, starts = np.ones_like(weight), np.arange(weight.size)
        return cls(ones, weight, starts, False) if frequencies else cls(weight, ones, starts, False)

    def total(self, values: Floats, units: slice = slice(None)) -> Floats:
        """Add up, by unit, the values of the rows of some consecutive units."""
        values = values * self.weight[self.rows(units), None]
        starts = self.starts[units]
        return np.add.reduceat(values, starts - starts[0]) if self.grouped else values

    def rows(self, units: slice) -> slice:
        """Return the rows of some consecutive units."""
        first, end, _ = units.indices(self.starts.size)
        return slice(self.starts[first], self.starts[end] if end < self.starts.size else None)


@dataclass(frozen=True)
class Table:
    """Predictors, responses and last a constant, one to a row, with zeros for missing cells."""

    values: Floats  # (p + q + 1, n)
    observed: Mask
    weight: Floats  # sums to the number of subjects
    subjects: Floats  # that each row stands for
    units: Units
    scale: Floats
    varies: Mask
    n_predictors: int

    @classmethod
    def of(cls, data: Dataset, frequencies: bool = False) -> "Table":
        """Standardise the rows that have weight."""
        weight = np.ones(len(data.X)) if data.weight is None else data.weight
        useful = weight > 0
        if not np.isnan(data.X).any():  # then a row with no response says nothing of the slopes
            useful &= ~np.isnan(data.Y).all(axis=1)
        rows, groups = np.flatnonzero(useful), None
        if data.groups is not None:
            groups = pd.factorize(data.groups[rows])[0]
            rows, groups = rows[np.argsort(groups, kind="stable")], np.sort(groups)
        sample = Sample.of(data.X[rows], data.Y[rows], weight[rows])
        standard = Standardized.of(sample, data.X.shape[1], frequencies)
        weight = weight[rows] * (sample.size(frequencies) / weight[rows].sum())
        ones = np.ones(rows.size)
        return cls(
            np.vstack((standard.values.T / standard.ones, ones)).copy(order="C"),
            np.vstack((standard.observed[standard.pattern].T, ones > 0)).copy(order="C"),
            weight,
            weight if frequencies else ones,
            Units.of(weight, frequencies, groups),
            standard.scale,
            standard.varies,
            data.X.shape[1],
        )

    def on(self, rows: Mask) -> "Table":
        """Keep some rows, on the same scales."""
        values, weight = self.values[:, rows], self.weight[rows]
        units = self.units
        groups = np.searchsorted(units.starts, np.flatnonzero(rows), "right")
        return replace(
            self,
            values=values,
            observed=self.observed[:, rows],
            weight=weight,
            subjects=self.subjects[rows],
            units=Units.of(
                weight, bool((units.weight == 1).all()), groups if units.grouped else None
            ),
            varies=np.ptp(values[:-1], axis=1) > 0,
        )

    @property
    def constant(self) -> int:
        """The position of the constant column."""
        return len(self.values) - 1

    def pair_counts(self, columns: Ints) -> Floats:
        """Return the number of subjects that have each pair of some columns."""
        observed = self.observed[columns]
        return observed * self.subjects @ observed.T

    def dependencies(self, columns: Ints) -> dict[int, list[int]]:
        """Map each column that is a linear function of earlier ones to those it depends on."""
        values, observed = self.values[columns], self.observed[columns]
        shared = observed.all(axis=0)
        if shared.sum() > len(columns) + 2:
            values = values[:, shared]
        values = values - values.mean(axis=1, keepdims=True)
        gram = values @ values.T / values.shape[1]
        try:
            if np.linalg.cholesky(gram).diagonal().min() ** 2 > COLLINEAR:
                return {}
        except np.linalg.LinAlgError:
            pass
        found, basis, inverse = {}, np.zeros(len(gram), bool), np.zeros_like(gram)
        for c, column in enumerate(columns.tolist()):
            slopes = inverse @ gram[c]
            left = gram[c, c] - slopes @ gram[c]
            if left > COLLINEAR:
                slopes[c], basis[c] = -1.0, True
                inverse[: c + 1, : c + 1] += np.outer(slopes[: c + 1], slopes[: c + 1] / left)
                continue
            others = columns[basis & (np.abs(slopes) > 1e-5)]
            # A relation may hold only in the rows that have everything, as when a site has no scan.
            if others.size and self._is_function_of(column, others):
                found[column] = others.tolist()
        return found

    def _is_function_of(self, column: int, others: Ints) -> bool:
        rows = self.observed[np.r_[column, others]].all(axis=0)
        design, target = self.values[np.r_[self.constant, others]][:, rows].T, self.values[column]
        errors = target[rows] - design @ np.linalg.lstsq(design, target[rows])[0]
        return bool(errors @ errors <= 10 * COLLINEAR * rows.sum())
