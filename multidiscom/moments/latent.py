"""Expected moments when some responses are known only to lie in intervals.

As in `likelihood.py`, a row's latent responses are N(a + B' E[x], C⁻¹ + B_M' V B_M), and the
solver reads only the gradient of the log-likelihood, as `Fit.cross` and `Fit.residual`.

A response such as a binary one has no unit, so the likelihood is flat in its scale.
The deviance gains log det Σ_k + tr(Σ_k⁻¹ T_k), which is least where the covariance Σ_k of its
errors is T_k.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families import Layout
from multidiscom.families.copula import Joint, Tie, joint
from multidiscom.families.layout import ERROR_VARIANCE
from multidiscom.moments.conditional import Normal, Spread
from multidiscom.moments.likelihood import Conditioned, ExpectedMoments, LikelihoodMoments
from multidiscom.moments.sample import Sample, Standardized, Subjects
from multidiscom.moments.thresholds import Slopes, Thresholds, add_slopes, marginal_thresholds
from multidiscom.solver import Solution
from multidiscom.solver.inverse import invert_lower
from multidiscom.solver.problem import Evaluator, Fit
from multidiscom.solver.wide import Root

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
        self.readings = layout.readings(self.Y)

    def joint(
        self, ties: list[Tie], mean: Floats, laws: Floats, errors: Floats, sites: Floats, tol: float
    ) -> Joint:
        """Return the rows' log-likelihoods, and the derivatives of their mean."""
        given = errors.diagonal(), self.share, sites, tol, self.layout.error_unit(errors)
        return joint(self.cells, ties, (mean, laws, self.law), *given)


class LatentFit(Fit):
    """A `Fit` that also keeps what the thresholds need."""

    unit: Floats  # of the thresholds
    joint: Joint
    ratio: Floats  # of the thresholds on the link's scale to those that are held
    plain_deviance: float  # without the terms that fix the scales


class LatentMoments(ExpectedMoments[LatentFit]):
    """The expected moments at some thresholds."""

    def __init__(self, rows: LatentRows, stand_in: LikelihoodMoments, size: float) -> None:
        self.rows, self.size, layout = rows, size, rows.layout
        self.x, self.spread = rows.x, rows.spread
        self.shape, self.narrow = stand_in.shape, stand_in.narrow
        self._stand_in, self.block, self.n_rows = stand_in, stand_in.block, stand_in.n_rows
        self.unitless = ~layout.has_unit
        self._floating = self.unitless & layout.stretches
        self.held: Mask = layout.together & self.unitless
        self.target = ERROR_VARIANCE * layout.correlation
        self.apart = self.held & (self.target == 0)  # causes, whose errors the rows may not link
        self.marginal, self.directions = marginal_thresholds(layout, rows.Y, size * rows.share)
        self._identity = np.eye(len(self.held))
        self.tol = 1e-6  # of expectation propagation
        self._sites = np.zeros((*rows.cells.lower.shape, 2))
        self.hold(self.marginal)

    def on_rows(self, index: Ints) -> tuple[Evaluator, Root]:
        """Restrict to some predictors. As for `block`, the stand-ins' Σ_XX sets a step's length."""
        root = self._stand_in.on_rows(index)[1]
        return self.evaluator(index, root.columns), root

    def fresh(self) -> "LatentMoments":
        """Return a copy that can take other thresholds."""
        other = copy(self)
        other._sites = self._sites.copy()
        return other

    def hold(self, thresholds: Thresholds) -> None:
        """Take other thresholds."""
        self.thresholds = thresholds
        cuts, owner = thresholds.cuts, self.rows.layout.owner
        self._varying = [own.varying(cuts[owner[k]]) for k, own in self.rows.readings]

    def at(self, solution: Solution) -> LatentFit:
        """Take the E-step at a solution, with its own thresholds."""
        moments = self.fresh()
        moments.hold(solution.thresholds)
        return moments.evaluate(solution.dense(self.shape[1]), solution.covariance)

    def slopes(self, fit: LatentFit) -> Slopes:
        """Return the derivatives in the thresholds, at a fit."""
        rows, layout, unit, (found, _, *parts) = self.rows, self.rows.layout, fit.unit, fit.joint
        cuts = self.thresholds.cuts
        slopes = [np.zeros(own.size) for own in cuts]
        informations = [np.zeros((own.size, own.size)) for own in cuts]
        for (k, own), scores, local in zip(rows.readings, *parts, strict=True):
            if cuts[r := layout.owner[k]].size > 1:  # or else the intercept does its work
                given = own.index, own.weight * fit.ratio[k], rows.share, local, scores
                add_slopes(*given, found.ends[:, k], slopes[r], informations[r])
        for own, plan, *each in zip(cuts, layout.plans, slopes, informations, strict=True):
            plan.bound(own, *each)
        slopes.insert(0, unit * (rows.share @ found.score))
        informations.insert(0, found.information * np.outer(unit, unit))
        return Slopes(slopes, informations, self.directions)

    def information(self) -> Floats:
        """Return what a cell of each latent column tells, as a share of what its value would."""
        rows, covariance = self.rows, self.target + np.diag(1.0 * ~self.unitless)
        found = self.evaluate(np.zeros(self.shape), covariance).joint.found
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
        laws = forms + covariance * ~self.apart
        variance = (fitted * fitted).dot(rows.share) + rows.law_share @ laws.diagonal(0, 1, 2)
        unit = np.where(self._floating, np.sqrt(variance), 1.0)
        mean = np.ascontiguousarray(fitted.T + intercept * unit)
        layout, errors = rows.layout, covariance.diagonal()
        ratio = layout.stretch(unit, covariance)
        ties = [
            Tie(k, layout.families[layout.owner[k]], own.offset + ratio[k] * varying, own.fixed)
            for (k, own), varying in zip(rows.readings, self._varying, strict=True)
        ]
        found, own, _, gradients = whole = rows.joint(
            ties, mean, laws, covariance, self._sites, self.tol
        )
        # The thresholds and intercepts stretch with the total variance, and so with B and C.
        of_cuts = np.zeros(unit.size)
        for (k, *_), varying, gradient in zip(ties, self._varying, gradients, strict=True):
            of_cuts[k] = rows.share.dot(gradient * varying).sum()
        of_cuts *= layout.stretches * ratio / unit
        stretch = self._floating * (rows.share.dot(found.score) * intercept + of_cuts) / unit
        scores = rows.share * (found.score.T + stretch[:, None] * fitted)
        excess = found.excess + np.multiply.outer(rows.law_share, np.diag(stretch))
        cost, slope = self._hold_scales(covariance)
        slope += excess.sum(axis=0) * ~self.apart + np.diag(own - of_cuts * unit / errors)
        deviance = -2 * float(rows.share @ found.log_likelihood)
        if not abs(deviance) < np.inf:  # a wild trial step, whose sites must not start the next
            self._sites[:] = 0.0
        fit = LatentFit(
            covariance.dot(scores.dot(x.T) + combine(excess)),
            covariance + covariance.dot(slope).dot(covariance),
            deviance + cost,
        )
        fit.unit, fit.ratio, fit.joint, fit.plain_deviance = unit, ratio, whole, deviance
        return fit

    def _hold_scales(self, covariance: Floats) -> tuple[float, Floats]:
        """Return the cost that fixes the scales, and minus its slope in Σ."""
        inverse = np.where(self.held, covariance, self._identity)
        log_det = invert_lower(inverse)
        inverse *= self.held
        slope = inverse.dot(self.target).dot(inverse) * self.held - inverse
        return log_det + np.vdot(inverse, self.target), slope
