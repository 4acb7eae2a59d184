"""How a fit is scored when its responses are not all continuous: by held-out likelihood."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.families import Law
from multidiscom.moments.latent import LatentRows
from multidiscom.moments.sample import Sample
from multidiscom.solver import Solution
from multidiscom.solver.precision import SMALLEST_FLOOR
from multidiscom.tuning.criteria import Verdict
from multidiscom.tuning.curves import Fold, Point
from multidiscom.tuning.latent import LatentTraining, subjects_of
from multidiscom.tuning.rank import reduced

_TOL = 0.01  # of expectation propagation, which only classes need here


class HeldOutLikelihood:
    """The deviance of each held-out cell given its row's predictors, averaged over the cells.

    A continuous response's variance is that of a rough fit, so that all fits meet one standard and
    its deviance is a weighted squared error.
    """

    def __init__(self, training: LatentTraining, parts: Sequence[Sample], per_cell: float) -> None:
        data, layout, p = training.data, training.layout, training.data.n_predictors
        subjects, part = subjects_of(parts)
        self.training, self.n_parts = training, len(parts)
        self.rows = rows = LatentRows(subjects, layout, data, training.likelihood.normal)
        self.part, self.weight = part[rows.order], per_cell * rows.weight
        self.absent = rows.x * np.isnan(subjects.X[rows.order]).T
        self.lacking = bool(self.absent.any())
        rough = training.rough_fit
        noise = np.maximum(rough.residual.diagonal(), SMALLEST_FLOOR)
        total = noise + np.einsum("gkk->gk", rows.spread.through(rough.dense(p))[0])
        total[:, ~data.varies[p:]] = 1.0
        self.own = layout.together & ~layout.is_continuous
        self.standard = (total * layout.is_continuous)[:, :, None] * np.eye(noise.size)
        points = rows.cells.lower == rows.cells.upper
        self.constant = (points * np.log(2 * np.pi * total[rows.law])).sum(axis=1)
        self._sites = np.zeros((*points.shape, 2))

    def __call__(self, solution: Solution, center: Floats) -> Verdict:
        """Score a solution, as a parabola in one minus the borrowing."""
        rows = self.rows
        mean, effect, covariance, cuts = self._law(solution)
        intervals = rows.layout.intervals(rows.cells, cuts)
        given = covariance * self.own + self.standard, np.ones(mean.shape[1]), self._sites, _TOL
        full = rows.derivatives(intervals, mean, *given)
        terms = np.zeros((3, len(mean)))
        terms[0] = -2 * full.log_likelihood - self.constant
        if self.lacking:
            none = rows.derivatives(intervals, mean - effect, *given)
            terms[1] = 2 * np.einsum("ik,ik->i", full.score, effect)
            terms[2] = 2 * (full.log_likelihood - none.log_likelihood) - terms[1]
        losses = np.array(
            [np.bincount(self.part, t, self.n_parts) for t in terms * self.weight], float
        )
        return Verdict(losses, losses.sum(axis=1, keepdims=True))

    def laws(self, solution: Solution, borrowing: float) -> list[Law]:
        """Return each response's law in the held-out rows, in the data's units."""
        training, layout = self.training, self.rows.layout
        mean, effect, covariance, cuts = self._law(solution)
        origin = training.data.mean[training.data.n_predictors :] * layout.has_unit
        mean = origin + (mean - (1 - borrowing) * effect) * training.y_scale
        units = np.outer(training.y_scale, training.y_scale)
        return layout.laws(mean, (covariance * units)[self.rows.law], cuts)

    def _law(self, solution: Solution) -> tuple[Floats, Floats, Floats, list[Floats]]:
        """Return the means, the absent predictors' part in them, the covariances and the cuts."""
        rows, coef = self.rows, solution.dense(self.training.data.n_predictors)
        used = np.flatnonzero(coef.any(axis=0))
        intercept, cuts = solution.thresholds.in_latent_units(rows.layout)
        mean = rows.x[used].T @ coef[:, used].T + intercept
        effect = self.absent[used].T @ coef[:, used].T
        return mean, effect, rows.spread.through(coef)[0] + solution.covariance, cuts


def pooled_measures(
    folds: Sequence[Fold], point: Point, fits: Sequence[Solution] | None
) -> pd.DataFrame:
    """Return a row of measures for each response, from the forecasts of all the folds.

    `fits` are the folds' fits at the point, if they were kept.
    """
    judges = [fold.judge for fold in folds if isinstance(fold.judge, HeldOutLikelihood)]
    layout, setting, laws = judges[0].rows.layout, point.setting, []
    for i, judge in enumerate(judges):
        training, options = judge.training, judge.training.options
        fit = (
            fits[i]
            if fits
            else training.solver(setting).solve(point.level, options.tol, options.max_iter)
        )
        laws.append(judge.laws(next(reduced(training, fit, [setting.rank])), point.borrowing))
    forecasts = [
        np.concatenate([family.forecast(law) for law in by_fold])
        for family, *by_fold in zip(layout.families, *laws, strict=True)
    ]
    Y = np.concatenate([judge.rows.Y for judge in judges])
    weight = np.concatenate([judge.rows.weight for judge in judges])
    table = pd.DataFrame(layout.measures(Y, forecasts, weight))
    return table.reindex(columns=table.columns.union(["score", "r2"], sort=False))
