"""Prediction for rows that lack some predictors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from multidiscom._guards import BATCH_CELLS
from multidiscom._typing import Floats, Ints
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.conditional import Normal, Spread
from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.factor import FactorNormal
from multidiscom.terms.expansion import Expansion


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
        X, normal = self.columns(X), self.normal
        observed, pattern = unique_rows(~np.isnan(X))
        order = np.argsort(pattern, kind="stable")
        # Each new pattern costs a conditional covariance, and each row its own cells.
        first, unknown = np.diff(pattern[order], prepend=-1) > 0, (~observed).sum(axis=1)
        if isinstance(normal, FactorNormal):
            unknown[:] = len(normal.loadings)
        cells = X.shape[1] + first * (unknown**2 + cost)[pattern[order]]
        for rows in np.split(order, np.flatnonzero(np.diff(cells.cumsum() // BATCH_CELLS)) + 1):
            values, own = X[rows], pattern[rows] - pattern[rows[0]]
            values -= self.mean
            values /= self.scale
            values -= normal.mean
            missing, seen = np.isnan(values), observed[pattern[rows[0]] : pattern[rows[-1]] + 1]
            np.copyto(values, 0.0, where=missing)
            spread = normal.condition(values, own, seen)
            np.multiply(values, self.borrowing, out=values, where=missing)
            values += normal.mean
            yield rows, values, spread, own

    def distance(self, X: Floats, coef: Floats) -> Floats:
        """Return how unusual each row is in each response's predictors. The average is one."""
        X, distance = self.columns(X), np.ones((len(X), len(coef)))
        supports, kind = unique_rows(coef != 0)
        for k, used in enumerate(map(np.flatnonzero, supports)):
            if used.size:
                normal, part, squares = _marginal(self.normal, used), X[:, used], np.empty(len(X))
                model = PredictorModel(self.mean[used], self.scale[used], normal, 1.0)
                # At their conditional means, absent predictors add nothing to the distance.
                for rows, values, _, _ in model.expected(part):
                    squares[rows] = _squared_length(normal, values - normal.mean)
                distance[:, kind == k] = ((1 + squares) / (1 + (~np.isnan(part)).sum(axis=1)))[
                    :, None
                ]
        return distance


def _marginal(normal: Normal, columns: Ints) -> DenseNormal | FactorNormal:
    """Return the model of some columns, in factors if those are far fewer."""
    mean = normal.mean[columns]
    if isinstance(normal, FactorNormal) and columns.size > 2 * len(normal.loadings):
        return FactorNormal(mean, normal.loadings.take(columns, 1), normal.uniqueness[columns])
    return DenseNormal(mean, normal.block(columns))


def _squared_length(normal: DenseNormal | FactorNormal, values: Floats) -> Floats:
    """Return the squared Mahalanobis length of whole, centred rows."""
    if isinstance(normal, DenseNormal):
        return np.vecdot(values @ normal.precision, values)
    weighted = normal.weighted
    scores, inner = values @ weighted.T, np.eye(len(weighted)) + weighted @ normal.loadings.T
    return values**2 @ (1 / normal.uniqueness) - np.vecdot(scores @ np.linalg.inv(inner), scores)
