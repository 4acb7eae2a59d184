"""What the solver is given.

It minimises, over B and positive definite C with C_kk <= 1 / floor_k,

    tr[C R(B)] - log det C + sum(level * factor * |B| + ridge * B²) + sum(precision * |C|).

With `groups`, the columns of a group pay level * ‖factor * B‖₂ together, in each response.

Coefficients are held transposed, as (responses, predictors), so that a response is contiguous.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from multidiscom._typing import Floats, Ints


class Fit(NamedTuple):
    """The moments' view of one B."""

    cross: Floats  # (Σ_XY - Σ_XX B)', the covariance of residuals with predictors
    residual: Floats  # R(B)
    deviance: float | None = None  # replaces tr[C R] - log det C when the moments are expected


Evaluator = Callable[[Floats, Floats], Fit]  # of coefficients and the error covariance


class Moments(Protocol):
    """A source of standardised moments."""

    shape: tuple[int, int]  # responses, predictors
    narrow: bool  # Σ_XX is small enough to take whole
    expected: bool  # the moments move with B and C

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Return a block of Σ_XX."""

    def evaluator(self, index: Ints, gram: Floats) -> Evaluator:
        """Restrict to the predictors in `index`, whose block of Σ_XX starts `gram`."""

    def cross(self, coef: Floats, covariance: Floats) -> Floats:
        """Return `Fit.cross` at coefficients for every predictor."""


class FixedMoments(Moments, Protocol):
    """Moments that do not move, so that the responses can be taken apart."""

    xy: Floats  # (q, p)
    yy: Floats

    def response(self, k: int) -> Moments:
        """Restrict to one response."""


class Penalty(NamedTuple):
    """Everything in the objective but the moments and the level of the lasso penalty."""

    factor: Floats  # (q, p)
    ridge: Floats  # (q, p)
    precision: Floats  # (q, q)
    floor: Floats  # (q,)
    groups: Ints | None = None  # (p,): a group's columns are adjacent, and share a label

    def on(self, index: Ints) -> "Penalty":
        """Restrict to some predictors."""
        factor, ridge = self.factor.take(index, 1), self.ridge.take(index, 1)
        groups = None if self.groups is None else self.groups[index]
        return self._replace(factor=factor, ridge=ridge, groups=groups)

    def whole_groups(self, index: Ints) -> Ints:
        """Add to some predictors, in rising order, the rest of their groups."""
        groups = self.groups
        return index if groups is None else np.flatnonzero(np.isin(groups, groups[index]))

    def response(self, k: int) -> "Penalty":
        """Restrict to one response."""
        own = slice(k, k + 1)
        precision = self.precision[own, own].copy()
        return Penalty(self.factor[own], self.ridge[own], precision, self.floor[own], self.groups)
