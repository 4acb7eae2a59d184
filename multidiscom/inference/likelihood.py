"""The likelihood of one response's intervals, given the regressors that each row has.

A row sees the parameters only through its *local* values: the latent means, their covariances and
its readings of the thresholds. So the rows' derivatives are taken in those few values, and carried
to the parameters by the chain rule.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from multidiscom._guards import NUDGE, STEP
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.families import Cells, Family, Layout, Record
from multidiscom.families.copula import Tie, joint
from multidiscom.inference.filling import Filling

TOLERANCE = 1e-10  # of a log-likelihood
BOTH = (0, 1), (0, 1)  # a sum over patterns and latent columns


def gaps(readings: Floats) -> Floats:
    """Return a column's first reading, and the others less it: they may be too close to part."""
    return np.hstack((readings[:, :1], readings[:, 1:] - readings[:, :1]))


class Local(NamedTuple):
    """Each row's local values, their derivatives in the parameters, and V times the slopes."""

    values: Floats  # (n, local)
    jacobian: Floats  # (n, local, parameters)
    unknown: Floats  # (patterns, q, regressors)

    def total(self, weight: Floats, gradient: Floats) -> Floats:
        """Return the weighted sum of local gradients, as a gradient in the parameters."""
        return (weight[:, None] * gradient).ravel() @ self.jacobian.reshape(gradient.size, -1)


@dataclass(frozen=True)
class Likelihood:
    """Its parameters are a row of coefficients for each latent column, and then the rest.

    The rest are the thresholds, or the log of a censored response's deviation, or nothing.
    """

    filling: Filling
    values: Floats  # the filled regressors
    family: Family
    cells: Cells
    offsets: Floats  # (n, readings): of each latent column in turn
    edges: Floats  # (n, readings, thresholds): their `gaps`, as combinations of the thresholds
    fixed: list[Floats]
    # Regressors that were set, and the loadings by which absent cells still reach them.
    set_to: tuple[Ints, Floats] | None = None

    @classmethod
    def of(cls, filling: Filling, family: Family, y: Record) -> "Likelihood":
        """Return that of a record, with the regressors as they were filled."""
        n, size, each = y.value.size, len(family.places), family.readings(y)
        offsets = np.hstack([np.empty((n, 0)), *(own.offset for own in each)])
        edges = [(own.index[..., None] == np.arange(size)) * own.weight[..., None] for own in each]
        whole = np.hstack([np.empty((n, 0, size)), *(gaps(own.sum(axis=2)) for own in edges)])
        fixed = [own.fixed for own in each]
        return cls(filling, filling.values, family, family.cells(y), offsets, whole, fixed)

    @property
    def has_unit(self) -> bool:
        """Whether the error's deviation is a parameter."""
        return self.family.has_unit

    @lazy
    def errors(self) -> Floats:
        """The errors' covariance, for a deviation of one if that is a parameter."""
        return Layout([self.family]).correlation * self.family.spread**2 + self.has_unit

    @property
    def q(self) -> int:
        """The number of latent columns."""
        return self.cells.lower.shape[1]

    @lazy
    def design(self) -> Floats:
        """The regressors, and a 1 unless there are thresholds."""
        return self.values if self.edges.size else np.c_[self.values, np.ones(len(self.values))]

    @lazy
    def slopes(self) -> Ints:
        """The slopes' positions among the parameters, of shape (q, regressors)."""
        every = np.arange(self.q * self.design.shape[1]).reshape(self.q, -1)
        return every[:, : self.values.shape[1]]

    @lazy
    def _pairs(self) -> list[tuple[int, int]]:
        """The covariances that are local values, from position q on."""
        varies = self.has_unit or not self.filling.complete
        return [(k, j) for k in range(self.q * varies) for j in range(k + 1)]

    def local(self, theta: Floats) -> Local:
        """Return the local values at some parameters."""
        q, (n, width), first = self.q, self.design.shape, self.q + len(self._pairs)
        coef, rest = theta[: q * width].reshape(q, width), theta[q * width :]
        values = np.empty((n, first + self.edges.shape[1]))
        jacobian = np.zeros((*values.shape, theta.size))
        values[:, :q] = self.design @ coef.T
        for k in range(q):
            jacobian[:, k, k * width : (k + 1) * width] = self.design
        slopes, r = theta[self.slopes], self.slopes.shape[1]
        columns, loadings = self.set_to or (np.empty(0, np.intp), np.empty((0, r)))
        through, slopes[:, columns] = slopes[:, columns] @ loadings, 0.0
        slopes += through
        unknown, pattern = self.filling.products(slopes), self.filling.pattern
        pulls = unknown.copy()
        pulls[..., columns] = unknown @ loadings.T
        variance = np.exp(2 * rest[0]) if self.has_unit else 1.0
        for place, (k, j) in enumerate(self._pairs, q):
            values[:, place] = variance * self.errors[k, j] + (unknown[:, k] @ slopes[j])[pattern]
            for one, other in ((k, j), (j, k)):
                jacobian[:, place, one * width : one * width + r] += pulls[pattern, other]
        if self.has_unit:
            jacobian[:, 1, -1] = 2 * variance
        elif rest.size:
            values[:, first:] = self.edges @ rest
            jacobian[:, first:, q * width :] = self.edges
        return Local(values, jacobian, unknown)

    def readings(self, values: Floats, rows: Ints | slice = slice(None)) -> list[Floats]:
        """Return each latent column's, from the local values of some rows."""
        if not self.edges.size:
            return []
        each = np.split(values[:, -self.edges.shape[1] :], self.q, axis=1)
        whole = np.hstack([np.c_[own[:, :1], own[:, 1:] + own[:, :1]] for own in each])
        return np.split(self.offsets[rows] + whole, self.q, axis=1)

    def evaluate(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the rows' log-likelihoods and local gradients, at one or more sets of values."""
        q, shape, flat = self.q, values.shape, values.reshape(-1, values.shape[-1])
        n, first = len(flat), q + len(self._pairs)
        rows, covariance = np.arange(n) % len(self.design), np.empty((n, q, q))
        covariance[:] = self.errors
        for place, (k, j) in enumerate(self._pairs, q):
            covariance[:, k, j] = covariance[:, j, k] = flat[:, place]
        each = self.readings(flat, rows)
        ties = [Tie(k, self.family, local, self.fixed[k][rows]) for k, local in enumerate(each)]
        rest = self.errors.diagonal(), np.ones(n), np.zeros((n, q, 2)), TOLERANCE
        laws = flat[:, :q].copy(), covariance, np.arange(n)
        found, _, _, slopes = joint(self.cells.take(rows), ties, laws, *rest)
        gradient = np.empty_like(flat)
        gradient[:, :q] = found.score
        for place, (k, j) in enumerate(self._pairs, q):
            gradient[:, place] = found.excess[:, k, j] / (1 + (k == j))
        gradient[:, first:] = np.hstack(
            [np.empty((n, 0)), *(np.c_[s.sum(1), s[:, 1:]] for s in slopes)]
        )
        return found.log_likelihood.reshape(shape[:-1]), gradient.reshape(shape)

    def hessians(self, values: Floats, gradient: Floats) -> Floats:
        """Return each row's second derivatives in its local values."""
        steps = np.full(values.shape, STEP)
        if self.has_unit:
            steps *= values[:, 1:] ** [0.5, 1]
        if self.edges.size:  # a gap moves in proportion to its size
            width, sizes = self.edges.shape[1], np.clip(np.abs(values) / NUDGE, STEP, 1)
            apart = np.flatnonzero(np.arange(width) % (width // self.q)) - width
            steps[:, apart] *= sizes[:, apart]
        moved = self.evaluate(values + np.eye(values.shape[1])[:, None] * steps)[1]
        found = (moved - gradient).transpose(1, 0, 2) / steps[..., None]
        return (found + found.swapaxes(1, 2)) / 2

    def information(
        self, theta: Floats, local: Local, weight: Floats, gradient: Floats, hessians: Floats
    ) -> Floats:
        """Return the observed information about the parameters."""
        jacobian, filling = local.jacobian, self.filling
        bent = (weight[:, None, None] * hessians) @ jacobian
        total = jacobian.reshape(-1, theta.size).T @ bent.reshape(-1, theta.size)
        for place, (k, j) in enumerate(self._pairs, self.q):
            pull = np.bincount(filling.pattern, weight * gradient[:, place]).astype(float)
            block = filling.spread.whole(pull)
            total[np.ix_(self.slopes[k], self.slopes[j])] += block
            total[np.ix_(self.slopes[j], self.slopes[k])] += block
        if self.has_unit:
            total[-1, -1] += 4 * np.exp(2 * theta[-1]) * (weight @ gradient[:, 1])
        return -total

    def sensitivity(self, weight: Floats, gradient: Floats, unknown: Floats) -> Floats:
        """Return, by pattern, what V times the slopes multiplies in the gradient of a weighted sum.

        That is Σ G Σ, for its gradient G in the regressors' moments. `unknown` is as in `Local`.
        """
        n, r, q = *self.values.shape, self.q
        members = csc_array((weight, self.filling.pattern, np.arange(n + 1)))
        filled = np.c_[self.filling.values, np.ones(n)]
        sums = members @ (gradient[:, :q, None] * filled[:, None]).reshape(n, -1)
        sums, totals = sums.reshape(-1, q, r + 1), members @ gradient
        for place, (k, j) in enumerate(self._pairs, q):
            sums[:, k, :r] += totals[:, [place]] * unknown[:, j] / 2
            sums[:, j, :r] += totals[:, [place]] * unknown[:, k] / 2
        return np.asarray(sums, float)
