"""How a regression's slopes change if one column's missing values are higher than expected.

With m marking those values, the column is z + δm. So the shifted columns' covariance follows from
that of z and m together, in which z is filled under the normal model of all the rows.
"""

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.inference.equation import NormalEquation
from multidiscom.inference.regression import Regression


class Shifted:
    """A regression of continuous responses, with a `column` of the table among its own."""

    def __init__(self, fit: Regression, column: int) -> None:
        table, columns, self.fit = fit.table, fit.columns, fit
        self._total = total = table.weight.sum()
        shape = fit.regressors.size, fit.responses.size
        self._normal = NormalEquation(fit.cells, table.weight, *shape, total / table.subjects.sum())
        self._direction = (columns == column) / table.scale[column]
        absent, filling = ~table.observed[column], self._normal.filling
        self._absent = absent - table.weight @ absent / total
        self._products = np.c_[filling.values, self._absent] * self._absent[:, None]
        shared = table.weight @ self._products / total
        self._products -= shared
        self._joint = np.vstack((np.c_[filling.model.covariance, shared[:-1]], shared))

    def at(self, predictors: Ints, shift: float) -> tuple[Floats, Floats]:
        """Return the slopes of the shifted columns, and each row's influence on them."""
        fit, d = self.fit, self._direction.size
        r, q = fit.regressors.size, fit.responses.size
        turn = np.c_[np.eye(d), shift * self._direction][: r + q]
        covariance = turn @ self._joint @ turn.T
        inverse = np.linalg.inv(covariance[:r, :r])
        slopes, own = inverse @ covariance[:r, r:], np.equal.outer(predictors, fit.regressors)
        # A slope changes by a' dS e, where S is the covariance of z and m.
        a, e = own @ inverse @ turn[:r], np.c_[-slopes.T, np.eye(q)] @ turn
        mixed = (a[:, None] * e[:, -1:] + e * a[:, None, -1:]).reshape(-1, d + 1)
        mixed[:, -1] /= 2
        left, right = (self._joint[:d, :d] @ each[:, :d].T for each in (a, e))
        weight, gradients = fit.table.weight * self._absent, np.zeros((d + 1, len(mixed), d + 1))
        gradients[:d] = self._normal.filling.pull(mixed[:, :d], weight / self._total).swapaxes(0, 1)
        gradients[:d, :, :d] += np.einsum("aj,bk->ajkb", left, right).reshape(d, -1, d)
        influence = self._normal.influence_on(gradients) + self._products @ mixed.T / self._total
        return own @ slopes, influence.reshape(-1, len(predictors), q)
