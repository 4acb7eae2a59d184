"""Prediction for rows that lack some predictors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.conditional import Normal, Spread
from multidiscom.moments.dense import DenseNormal
from multidiscom.terms.expansion import Expansion

_CELLS_PER_BATCH = 2**24


@dataclass(frozen=True)
class PredictorModel:
    """A normal model of the predictors, which says what the observed ones imply for the rest.

    Attributes
    ----------
    mean, scale : ndarray of shape (p,)
        The training means and standard deviations.
    normal : DenseNormal or FactorNormal
        The mean and covariance of the standardised predictors.
    borrowing : float
        The share of a conditional mean's distance from the mean that is used.
    expansion : Expansion or None
        The columns that curves and interactions add. The other fields and the coefficients then
        cover those too, while the methods take the design without them.
    """

    mean: Floats
    scale: Floats
    normal: Normal
    borrowing: float
    expansion: Expansion | None = None

    def predict(self, X: Floats, coef: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance of (x - mean) B given each row's observed cells.

        Parameters
        ----------
        X : ndarray of shape (m, p)
            Predictors, with NaN for missing values.
        coef : ndarray of shape (q, p)

        Returns
        -------
        mean, variance : ndarray of shape (m, q)
            The variance is zero for a row that has every predictor with a coefficient.
        """
        used = np.flatnonzero(coef.any(axis=0))
        mean = (self.columns(X)[:, used] - self.mean[used]) @ coef[:, used].T
        variance = np.zeros_like(mean)
        lacking = np.flatnonzero(np.isnan(mean).any(axis=1))
        for rows, expected, forms, pattern in self.moments(X[lacking], coef):
            mean[lacking[rows]] = expected
            variance[lacking[rows]] = np.einsum("gkk->gk", forms)[pattern]
        return mean, variance

    def moments(self, X: Floats, coef: Floats) -> Iterator[tuple[Ints, Floats, Floats, Ints]]:
        """Yield batches: rows, their means of (x - mean) B, its covariances, and each row's."""
        coef = coef * self.scale
        for rows, values, spread, pattern in self.expected(X, coef.size):
            yield rows, values @ coef.T, spread.through(coef)[0], pattern

    def columns(self, X: Floats) -> Floats:
        """Return the design with any added columns."""
        return self.expansion(X) if self.expansion else X

    def expected(self, X: Floats, cost: int = 0) -> Iterator[tuple[Ints, Floats, Spread, Ints]]:
        """Yield batches: rows, their standardised columns' means, the spreads, and each row's.

        `cost` is the cells that the caller needs for each pattern.
        """
        if not len(X):
            return
        X = self.columns(X)
        observed, pattern = unique_rows(~np.isnan(X))
        order = np.argsort(pattern, kind="stable")
        # Each new pattern costs a conditional covariance, and each row its own cells.
        first = np.diff(pattern[order], prepend=-1) > 0
        per_pattern = np.minimum((~observed).sum(axis=1), 2000) ** 2 + cost
        batch = np.cumsum(X.shape[1] + first * per_pattern[pattern[order]]) // _CELLS_PER_BATCH
        for rows in np.split(order, np.flatnonzero(np.diff(batch)) + 1):
            values = (X[rows] - self.mean) / self.scale - self.normal.mean
            missing = np.isnan(values)
            values[missing] = 0.0
            observed, pattern = unique_rows(~missing)
            spread = self.normal.condition(values, pattern, observed)
            values[missing] *= self.borrowing
            yield rows, values + self.normal.mean, spread, pattern

    def distance(self, X: Floats, coef: Floats) -> Floats:
        """Return how unusual each row is in each response's predictors. The average is one."""
        X, distance = self.columns(X), np.ones((len(X), len(coef)))
        supports, kind = unique_rows(coef != 0)
        for k, used in enumerate(map(np.flatnonzero, supports)):
            if used.size:
                values = (X[:, used] - self.mean[used]) / self.scale[used] - self.normal.mean[used]
                seen, normal = (
                    ~np.isnan(values),
                    DenseNormal(np.zeros(used.size), self.normal.block(used)),
                )
                values = np.ascontiguousarray(np.where(seen, values, 0.0))
                # At their conditional means, absent predictors add nothing to the distance.
                normal.condition(values, *unique_rows(seen)[::-1])
                squares = (values @ normal.precision * values).sum(axis=1)
                distance[:, kind == k] = ((1 + squares) / (1 + seen.sum(axis=1)))[:, None]
        return distance
