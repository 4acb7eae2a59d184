"""Forward selection for several responses at once, with absent cells at their means.

Columns are held as rows: centred, times the root of each row's subjects, and of unit length.
"""

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints

_MAX_COLUMNS = 60  # taken in one pass
_ROWS_PER_COLUMN = 5
_COLLINEAR = 1e-4  # of a column's variance, left by those taken


@kernel
def _unit(values: Floats, root: Floats) -> None:
    for j in range(len(values)):
        total = count = squares = 0.0
        for i in range(root.size):
            seen = values[j, i] == values[j, i]
            total += root[i] ** 2 * values[j, i] if seen else 0.0
            count += root[i] ** 2 if seen else 0.0
        mean = total / max(count, 1e-300)
        for i in range(root.size):
            value = root[i] * (values[j, i] - mean)
            values[j, i] = value if value == value else 0.0
            squares += values[j, i] ** 2
        scale = 1.0 / np.sqrt(squares) if squares > 1e-24 * mean**2 * count else 0.0
        for i in range(root.size):
            values[j, i] *= scale


@kernel
def weighted_powers(columns: Floats, weight: Floats, fourth: bool) -> Floats:
    """Return each column's weighted sum of squares, or of fourth powers, with no copy of them."""
    sums = np.empty(len(columns))
    for j in range(len(columns)):
        total = 0.0
        for i in range(weight.size):
            square = columns[j, i] * columns[j, i]
            total += weight[i] * (square * square if fourth else square)
        sums[j] = total
    return sums


class Forward:
    """The responses' residuals, after the columns taken so far."""

    def __init__(self, Y: Floats, subjects: Floats) -> None:
        self.subjects, self.root, self.n = subjects, np.sqrt(subjects), subjects.sum()
        self.answered = ~np.isnan(Y.T)
        self.residuals, self.taken = self.unit(Y.T), np.empty((0, len(Y)))
        self.freedom = max(int(self.residuals.any(axis=1).sum()), 1)

    def unit(self, values: Floats, overwrite: bool = False) -> Floats:
        """Centre each row on its observed cells, with zeros for the others, and scale it."""
        values = np.array(values, order="C", copy=None if overwrite else True)
        _unit(values, self.root)
        return values

    def concentration(self, columns: Floats) -> Floats:
        """Return Σ u⁴, whose inverse counts the subjects that carry a column."""
        return weighted_powers(columns, 1 / self.subjects, True)

    def whitened(self) -> tuple[Floats, Floats]:
        """Return uncorrelated residuals of unit variance, and each row's share of that variance."""
        errors = self._whitening() @ self.residuals
        return errors, (errors * errors).sum(axis=0) / (self.freedom * self.subjects)

    def evidence(self, squares: Floats, columns: int = 1) -> Floats:
        """Turn sums of z² over the responses and some columns into one z², or zero if below chance.

        This is Wilson and Hilferty's approximation.
        """
        freedom = self.freedom * columns
        z = (np.cbrt(squares / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
        return np.maximum(z, 0) ** 2

    def take(self, columns: Floats, hurdles: Floats, term: Ints, opened: float) -> dict[int, float]:
        """Take the column whose evidence most exceeds its hurdle, while any does.

        The hurdles of its `term` then fall to `opened`. Returns each one's sum of z².
        """
        most = int(min(_MAX_COLUMNS, self.n / _ROWS_PER_COLUMN, len(columns)))
        before = len(self.taken)
        links = np.empty((before + most, len(columns)))  # with each direction taken
        links[:before] = self.taken @ columns.T
        left = np.vecdot(columns, columns) - (links[:before] ** 2).sum(axis=0)
        taken = np.concatenate((self.taken, np.empty((most, self.root.size))))
        # A column that is large where the errors are has a larger z by chance.
        spread = np.maximum(weighted_powers(columns, self.whitened()[1], False), 1.0)
        self.residuals -= self.residuals @ self.taken.T @ self.taken
        products, chosen = columns @ self.residuals.T, {}
        for step in range(before, before + most):
            scores = ((products @ self._whitening().T) ** 2).sum(axis=1)
            scores /= spread * np.where(left > _COLLINEAR, left, np.inf)
            margins = self.evidence(scores) - hurdles
            j = int(np.argmax(np.where(left > _COLLINEAR, margins, 0.0)))
            if margins[j] <= 0 or left[j] <= _COLLINEAR:
                break
            chosen[j], length = float(scores[j]), np.sqrt(left[j])
            hurdles = np.where(term == term[j], np.minimum(hurdles, opened), hurdles)
            taken[step] = (columns[j] - links[:step, j] @ taken[:step]) / length
            links[step] = columns @ taken[step]
            effect = products[j] / length
            self.residuals -= np.outer(effect, taken[step])
            products -= np.outer(links[step], effect)
            left -= links[step] ** 2
        self.taken = taken[: before + len(chosen)]
        self.residuals *= self.answered
        return chosen

    def _whitening(self) -> Floats:
        """The residuals' correlations are shrunk, as if there were one more row per response."""
        covariance = self.residuals @ self.residuals.T / self.n
        share = len(covariance) / (len(covariance) + self.n)
        covariance += np.diag(share * covariance.diagonal() + 1e-10 / self.n)
        return np.linalg.inv(np.linalg.cholesky(covariance / (1 + share)))


def normalised(values: Floats, least: float) -> Floats:
    """Scale each row to unit length in place, or to zero if it is no longer than `least`."""
    length = np.sqrt(np.vecdot(values, values))
    values *= np.divide(1, length, out=0 * length, where=length > least)[:, None]
    return values
