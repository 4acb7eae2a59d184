"""From each row's influence to each independent unit's, with degrees of freedom."""

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtri

from multidiscom._guards import NEGLIGIBLE, TINY
from multidiscom._typing import Floats, Mask
from multidiscom.missingness.table import Table

_EXACT_FIT = 1e-4  # of a unit's error, that is left to be seen
_HIDDEN = 0.01  # of an estimate's variance, that such units may hold
_LEVEL = 0.05  # over all the predictors, at which a skewness must not matter


class Sandwich:
    """The leverage of a `design`, of whose rows a share is `kept`, and some have each response."""

    def __init__(self, table: Table, kept: Floats, design: Floats, answered: Mask) -> None:
        self.table, self.answered, self.kept = table, answered, kept * answered.any(axis=1)
        gram = design.T * (table.weight * self.kept) @ design + NEGLIGIBLE * np.eye(design.shape[1])
        self._root = lapack.dtrtri(np.linalg.cholesky(gram).T)[0]
        self._whitened = design @ self._root
        self._leverage = self.kept * np.einsum("ij,ij->i", self._whitened, self._whitened)

    def by_unit(
        self, combinations: Floats, influence: Floats, power: float
    ) -> tuple[Floats, Floats, Floats]:
        """Return each unit's influence on combinations of slopes, their freedom, and the mean of ρ.

        An influence is divided by a `power` of ρ, which is one less the leverage. The degrees of
        freedom are NaN where a unit that matters is fitted exactly, so that its error is not seen.
        """
        table, copies = self.table, self.table.copies[:, None, None]
        unexplained = self._unexplained(combinations)
        if table.grouped:
            retained = np.transpose([self._retained(u) for u in unexplained.T])[..., None]
        else:
            retained = 1 - table.total(self._leverage)[:, None, None]
        # A unit that is fitted exactly has no error to inflate, though it may help to fill cells.
        exact = retained < _EXACT_FIT
        retained = np.where(exact, 1.0, np.minimum(retained, 1))
        squares = (self.kept**2 * table.weight / table.subjects)[:, None] * unexplained**2
        shares = table.total(squares[..., None] * self.answered[:, None])
        size = (copies * shares).sum(axis=0)
        freedom = size**2 / (copies * shares**2).sum(axis=0) - 1
        hidden = (shares * exact).sum(axis=0) > _HIDDEN * size
        influence = table.total(influence)
        if table.strata:  # as in survey software, which makes no allowance for leverage
            influence = table.strata.centred(influence)
            freedom = np.minimum(freedom, table.strata.freedom)
        else:
            influence = influence * (np.sqrt(copies) / retained**power)
        freedom = np.where(hidden, np.nan, np.maximum(freedom, 1))
        return influence, freedom, (copies * shares * retained).sum(axis=0) / size

    def skew_factor(self, combinations: Floats, residuals: Floats) -> Floats:
        """Return what lifts a skewed estimate's standard error to that of equal variances.

        If the few rows behind an estimate happen to miss a long tail, it is far off and their
        residuals are small, both at once. A skewness γ makes a t beyond z likelier by exp(γz³/3).
        """
        table = self.table
        each, count = table.weight / table.subjects, self.answered.T * table.subjects
        count, left = count * (self.kept > 0), np.maximum(1 - each * self._leverage, _EXACT_FIT)
        pull, errors = self._unexplained(combinations).T * (each * self.kept), residuals.T
        squares, total = count * errors**2 / left, count.sum(axis=1)
        plain = pull**2 @ count.T * squares.sum(axis=1) / total
        third = (pull**2 * pull) @ count.T * (squares * errors).sum(axis=1) / total
        skewed = np.abs(third) * ndtri(_LEVEL / 2 / table.p) ** 3 < -3 * plain**1.5
        return np.sqrt(np.maximum(skewed * plain / (pull**2 @ squares.T + TINY), 1))

    def _unexplained(self, combinations: Floats) -> Floats:
        return self._whitened @ (combinations @ self._root[:-1]).T

    def _retained(self, unexplained: Floats) -> Floats:
        """Return the share of the variance of each group's score that survives the fit.

        As in CR2 this is under a working model: errors have a part of their own, and an equal one
        that their group shares.
        """
        members, whitened = self.table.members * self.kept, self._whitened
        scores, sums = members @ (whitened * unexplained[:, None]), members @ whitened
        own, shared = members @ unexplained**2, members @ unexplained
        lost = ((scores + 2 * shared[:, None] * sums - scores @ (sums.T @ sums)) * scores).sum(1)
        return 1 - np.divide(lost, own + shared**2, out=np.zeros_like(lost), where=own > 0)
