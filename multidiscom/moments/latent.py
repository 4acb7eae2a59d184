"""Expected moments when some responses are known only to lie in intervals.

As in `likelihood.py`, a row's latent responses are N(a + B' E[x], C⁻¹ + B_M' V B_M), and the
solver reads only the gradient of the log-likelihood, as `Fit.cross` and `Fit.residual`.

A binary, ordinal, class or survival response has no unit, so the likelihood is flat in its scale.
The deviance gains log det Σ_k + tr(Σ_k⁻¹ T_k), which is least where the covariance Σ_k of its
errors is T_k.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial

import numpy as np

from multidiscom._guards import TINY
from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families import Cells, Layout
from multidiscom.families.intervals import Derivatives, condition
from multidiscom.moments.conditional import Normal, Spread
from multidiscom.moments.likelihood import Conditioned, LikelihoodMoments
from multidiscom.moments.sample import Sample, Standardized, Subjects
from multidiscom.moments.thresholds import Slopes, Thresholds, marginal_thresholds
from multidiscom.solver import Solution
from multidiscom.solver.inverse import invert_in_place
from multidiscom.solver.problem import Evaluator, Fit

ERROR_VARIANCE = 0.5  # what the grids of penalties take a standardised response's to be
_LEAST_INFORMATION = 0.01


class LatentRows:
    """Labelled rows on a training set's scales, in the order that `condition` is quickest in."""

    def __init__(
        self, parts: Sequence[Subjects], layout: Layout, data: Standardized, normal: Normal
    ) -> None:
        X, Y, weight = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        p, measured = data.n_predictors, layout.has_unit
        cells = layout.cells(Y)
        for ends in cells[:2]:
            ends[:, measured] = ((ends - data.mean[p:]) / data.scale[p:])[:, measured]
            # As a constant in every row, a measurement that does not vary holds up no other.
            ends[:, measured & ~data.varies[p:]] = 0.0
        rows = data.apply(Sample.of(X, np.zeros(cells.lower.shape)))
        filled = Conditioned.of(rows, normal, p)
        law = filled.x_pattern[rows.pattern]
        self.order = order = np.lexsort((*(cells.lower == cells.upper).T, law))
        self.layout, self.cells, self.spread = layout, cells.take(order), filled.spread
        self.x, self.law = np.ascontiguousarray(filled.x[order].T), law[order]
        self.Y, self.weight = Y[order], weight[order]
        self.part = np.repeat(np.arange(len(parts)), [len(each.X) for each in parts])[order]
        self.share = self.weight / self.weight.sum()
        self.law_share = np.bincount(self.law, self.share, filled.x_pattern.max() + 1)
        # All the thresholds' derivatives are summed in one array, whose first place is for none.
        counts = np.array([len(family.places) for family in layout.families])
        first = np.cumsum(counts) - counts
        self.places = [slice(1 + a, 1 + a + n) for a, n in zip(first, counts, strict=True)]
        position = np.stack(self.cells[:2], axis=2)
        inner = (position >= 1) & (position <= counts[layout.owner, None])
        self.edge = np.where(inner, position + first[layout.owner, None], 0).astype(np.intp)

    def derivatives(
        self,
        intervals: Cells,
        mean: Floats,
        covariance: Floats,
        unit: Floats,
        sites: Floats,
        tol: float,
    ) -> Derivatives:
        """Return the rows' log-likelihoods, and the derivatives of their mean."""
        found = Derivatives.zeros(len(mean), unit.size, len(covariance), self.places[-1].stop)
        given = self.law, *intervals, self.edge, unit, self.share
        condition(mean, covariance, *given, sites, tol, *found)
        return found


class LatentFit(Fit):
    """A `Fit` that also keeps what the thresholds need."""

    unit: Floats  # of the thresholds
    found: Derivatives
    plain_deviance: float  # without the terms that fix the scales


class LatentMoments:
    """The expected moments at some thresholds, as the solver asks for them."""

    expected = True

    def __init__(self, rows: LatentRows, stand_in: LikelihoodMoments, size: float) -> None:
        self.rows, self.size, layout = rows, size, rows.layout
        self.shape, self.center, self.narrow = stand_in.shape, stand_in.center, stand_in.narrow
        self.block: Callable[[Ints, Ints], Floats] = stand_in.block
        self.unitless = ~layout.has_unit
        self.held: Mask = layout.together & self.unitless
        # Contrasts of independent errors have a correlation of a half.
        self.target = ERROR_VARIANCE * self.held * (1 + np.eye(self.unitless.size)) / 2
        self.marginal, self.free = marginal_thresholds(layout, rows.cells, size * rows.share)
        self.tol = 1e-6  # of expectation propagation
        self._sites = np.zeros((*rows.cells.lower.shape, 2))
        self.hold(self.marginal)

    def fresh(self) -> "LatentMoments":
        """Return a copy that can take other thresholds."""
        other = copy(self)
        other._sites = self._sites.copy()
        return other

    def hold(self, thresholds: Thresholds) -> None:
        """Take other thresholds."""
        self.thresholds = thresholds
        rows = self.rows
        self._intervals = rows.layout.intervals(rows.cells, thresholds.cuts)
        self._cuts = np.zeros((self.unitless.size, rows.places[-1].stop))
        for place, part, own in zip(rows.places, rows.layout.columns, thresholds.cuts, strict=True):
            self._cuts[part, place] = own

    def evaluator(self, index: Ints, gram: Floats) -> Evaluator:
        """Restrict to the predictors in `index`."""
        if self.narrow:
            return self.evaluate
        return partial(self._expect, self.rows.x[index], self.rows.spread.on(index))

    def evaluate(self, coef: Floats, covariance: Floats) -> LatentFit:
        """Take the E-step at coefficients for every predictor."""
        return self._expect(self.rows.x, self.rows.spread, coef, covariance)

    def cross(self, index: Ints, coef: Floats, covariance: Floats) -> Floats:
        """Return the expected covariance of the errors with every predictor."""
        full = np.zeros(self.shape)
        full[:, index] = coef
        return self.evaluate(full, covariance).cross

    def at(self, solution: Solution) -> LatentFit:
        """Take the E-step at a solution, with its own thresholds."""
        moments = self.fresh()
        moments.hold(solution.thresholds)
        return moments.evaluate(solution.dense(self.shape[1]), solution.covariance)

    def slopes(self, fit: LatentFit) -> Slopes:
        """Return the derivatives in the thresholds, at a fit."""
        rows, unit, found = self.rows, fit.unit, fit.found
        cuts = [
            found.edges[:, place] * unit[part.start] ** np.array([[1], [2], [2]])
            for place, part in zip(rows.places, rows.layout.columns, strict=True)
        ]
        information = found.information * np.outer(unit, unit)
        return Slopes(unit * (rows.share @ found.score), information, cuts)

    def information(self) -> Floats:
        """Return what a cell of each latent column tells, as a share of what its value would."""
        rows, covariance = self.rows, self.target + np.diag(1.0 * ~self.unitless)
        found = self.evaluate(np.zeros(self.shape), covariance).found
        seen = (rows.share @ rows.layout.seen(rows.Y))[rows.layout.owner]
        whole = np.maximum(seen, TINY) * np.linalg.inv(covariance).diagonal()
        return np.clip(found.information.diagonal() / whole, _LEAST_INFORMATION, 1.0)

    def free_step(self, step: Floats, covariance: Floats) -> Floats:
        """Return the nearest step of the errors' covariance, in EM's metric, that is allowed.

        Only a continuous response's variance may move: the others' go with their coefficients.
        """
        layout = self.rows.layout
        k, j = np.nonzero(layout.together & ~layout.is_continuous)
        metric = covariance[np.ix_(k, k)] * covariance[np.ix_(j, j)]
        step = step - covariance[:, k] * np.linalg.solve(metric, step[k, j]) @ covariance[j]
        while np.linalg.eigvalsh(covariance + step + step.T)[0] < 0:
            step /= 2
        return step

    def _expect(self, x: Floats, spread: Spread, coef: Floats, covariance: Floats) -> LatentFit:
        rows, intercept = self.rows, self.thresholds.intercept
        fitted = coef @ x
        forms, combine = spread.through(coef)
        laws, mean = forms + covariance, np.empty(fitted.shape[::-1])
        unit = _place(fitted, laws, rows.share, rows.law_share, self.unitless, intercept, mean)
        found = rows.derivatives(self._intervals, mean, laws, unit, self._sites, self.tol)
        # The thresholds stretch with the total variance, and so with B and C.
        stretch = self._cuts @ found.edges[0]
        excess, slope = found.excess.copy(), np.empty(covariance.shape)
        given = found.score, rows.share, rows.law_share, self.unitless, intercept, unit
        _stretch(*given, stretch, fitted, excess)
        cost = _hold_scales(covariance, self.held, self.target, excess, slope)
        deviance = -2 * float(rows.share @ found.log_likelihood)
        if not abs(deviance) < np.inf:  # a wild trial step, whose sites must not start the next
            self._sites[:] = 0.0
        fit = LatentFit(
            covariance @ (fitted @ x.T + combine(excess)),
            covariance + covariance @ slope @ covariance,
            deviance + cost,
        )
        fit.unit, fit.found, fit.plain_deviance = unit, found, deviance
        return fit


@kernel
def _place(
    fitted: Floats,
    laws: Floats,
    share: Floats,
    law_share: Floats,
    unitless: Mask,
    intercept: Floats,
    mean: Floats,
) -> Floats:
    """Write the rows' means, and return the unit of each latent column's thresholds."""
    unit = np.ones(len(fitted))
    for k in range(len(fitted)):
        if unitless[k]:
            variance = 0.0
            for i in range(share.size):
                variance += share[i] * fitted[k, i] * fitted[k, i]
            for g in range(law_share.size):
                variance += law_share[g] * laws[g, k, k]
            unit[k] = np.sqrt(variance)
        for i in range(share.size):
            mean[i, k] = fitted[k, i] + intercept[k] * unit[k]
    return unit


@kernel
def _stretch(
    score: Floats,
    share: Floats,
    law_share: Floats,
    unitless: Mask,
    intercept: Floats,
    unit: Floats,
    of_cuts: Floats,
    fitted: Floats,
    excess: Floats,
) -> None:
    """Turn `fitted` into the weighted scores, with the units' part added to them and `excess`."""
    for k in range(len(fitted)):
        stretch = 0.0
        if unitless[k]:
            for i in range(share.size):
                stretch += share[i] * score[i, k]
            stretch = (stretch * intercept[k] + of_cuts[k]) / unit[k]
        for i in range(share.size):
            fitted[k, i] = share[i] * (score[i, k] + stretch * fitted[k, i])
        for g in range(law_share.size):
            excess[g, k, k] += law_share[g] * stretch


@kernel
def _hold_scales(
    covariance: Floats, held: Mask, target: Floats, excess: Floats, slope: Floats
) -> float:
    """Return the cost that fixes the scales, and write minus the whole deviance's slope in Σ."""
    q = len(held)
    inverse, product = np.empty((q, q)), np.zeros((q, q))
    for k in range(q):
        for j in range(q):
            inverse[k, j] = covariance[k, j] if held[k, j] else 1.0 * (k == j)
    cost = invert_in_place(inverse)
    for k in range(q):
        for j in range(q):
            for m in range(q if held[k, j] else 0):
                product[k, j] += inverse[k, m] * target[m, j]
        cost += product[k, k]
        for j in range(q):
            slope[k, j] = -inverse[k, j] if held[k, j] else 0.0
            for g in range(len(excess)):
                slope[k, j] += excess[g, k, j]
        for j in range(q):
            for m in range(q if held[k, j] else 0):
                slope[k, j] += product[k, m] * inverse[m, j]
    return cost
