"""Absent cells at their conditional means under a normal model, and what stays unknown."""

import numpy as np
from scipy.sparse import csr_array

from multidiscom._lazy import lazy
from multidiscom._typing import Floats
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.dense import DenseNormal


class Filling:
    """The centred `values` of cells with NaN, and each pattern's conditional covariance V."""

    def __init__(self, cells: Floats, model: DenseNormal) -> None:
        self.observed, self.pattern = unique_rows(~np.isnan(cells))
        self.model, self.values = model, np.where(np.isnan(cells), 0.0, cells - model.mean)
        self.spread = model.condition_each(self.values, self.pattern, self.observed)
        self.complete = bool(self.observed.all())

    @lazy
    def covariances(self) -> csr_array:
        """Each pattern's V, padded with zeros, one below another."""
        (blocks, missing, starts, _), (count, d) = self.spread.packed, self.observed.shape
        pattern = np.repeat(np.arange(count), np.diff(starts))
        width = np.diff(starts)[pattern]
        within = np.arange(blocks.size) - np.repeat(width.cumsum() - width - starts[pattern], width)
        cells = np.repeat(pattern * d + missing, width), missing[within]
        return csr_array((blocks, cells), (count * d, d))

    def pull(self, coef: Floats, weight: Floats) -> Floats:
        """Return Σ G Σ, less its last row, for each row of `coef`.

        G is the gradient in the model's moments of the weighted sum of `values` times that row.
        """
        n = len(weight)
        sums = csr_array((weight, (self.pattern, np.arange(n)))) @ np.c_[self.values, np.ones(n)]
        return np.tensordot(self.products(coef), sums, (0, 0))

    def products(self, coef: Floats) -> Floats:
        """Return each pattern's V times some rows of coefficients."""
        return np.reshape(self.covariances @ coef.T, (-1, *coef.T.shape)).swapaxes(1, 2)
