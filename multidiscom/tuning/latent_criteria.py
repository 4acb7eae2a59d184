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
from multidiscom.tuning.rank import adjusted
from multidiscom.tuning.training import Training

_TOL = 0.01  # of expectation propagation, which only classes need here
_STRETCH = 0.15  # its prior standard deviation about one


class HeldOutLikelihood:
    """The deviance of each held-out cell given its row's predictors, averaged over the cells.

    A continuous response's variance is that of a rough fit, so that all fits meet one standard and
    its deviance is a weighted squared error.
    """

    def __init__(
        self, training: Training, parts: Sequence[Sample], per_cell: float, joint: bool
    ) -> None:
        data, layout, p = training.data, training.options.layout, training.data.n_predictors
        subjects = [each for part in parts for each in part.subjects]
        self.training, self.n_parts = training, len(parts)
        self.rows = rows = LatentRows(subjects, layout, data, training.likelihood.normal)
        self.weight = per_cell * rows.weight
        rough = training.rough_fit
        noise = np.maximum(rough.residual.diagonal(), SMALLEST_FLOOR)
        total = noise + np.einsum("gkk->gk", rows.spread.through(rough.dense(p))[0])
        total[:, ~data.varies[p:]] = 1.0
        self.own = layout.together & ~layout.is_continuous
        self.standard = (total * ~self.own.diagonal())[:, :, None] * np.eye(noise.size)
        self.links: Floats | None = None
        if joint:
            # Who is seen depends on the other responses, so a row's cells are judged together.
            # The links are the rough fit's too, or a fit could pass its signal off as error.
            errors = rough.residual + SMALLEST_FLOOR * np.eye(noise.size)
            inverse = np.linalg.inv(np.linalg.cholesky(errors * layout.together))
            self.links, self.noise = inverse @ errors @ inverse.T, np.diag(noise) * ~self.own
            total[:] = 1 / np.linalg.inv(errors).diagonal()
        points = rows.cells.lower == rows.cells.upper
        self.constant = (points * np.log(2 * np.pi * total[rows.law])).sum(axis=1)

    def __call__(self, solution: Solution) -> Verdict:
        """Score a solution."""
        rows, (mean, hidden, cuts) = self.rows, self._law(solution)
        sites = np.zeros((*mean.shape, 2))  # anew, so that no score depends on those before it
        laws = (hidden + solution.covariance) * self.own + self.standard
        if self.links is not None:
            root = np.linalg.cholesky(solution.covariance * self.own + self.noise)
            laws = hidden + root @ self.links @ root.T
        ties = rows.layout.ties(rows.readings, cuts)
        found = rows.joint(ties, mean, laws, solution.covariance, sites, _TOL).found
        terms = self.weight * (-2 * found.log_likelihood - self.constant)
        return Verdict(
            np.bincount(rows.part, terms, self.n_parts).astype(float), terms.sum(keepdims=True)
        )

    def laws(self, solution: Solution) -> list[Law]:
        """Return each response's law in the held-out rows, in the data's units."""
        training, layout = self.training, self.rows.layout
        mean, hidden, cuts = self._law(solution)
        origin = training.data.mean[training.data.n_predictors :] * layout.has_unit
        unit = training.y_scale / layout.error_unit(solution.covariance)
        hidden, errors = (each * np.outer(unit, unit) for each in (hidden, solution.covariance))
        return layout.laws(origin + mean * unit, hidden[self.rows.law], errors, cuts)

    def _law(self, solution: Solution) -> tuple[Floats, Floats, list[Floats]]:
        """Return the rows' means, what absent predictors add by pattern, and the thresholds."""
        rows, coef = self.rows, solution.dense(self.training.data.n_predictors)
        used = np.flatnonzero(coef.any(axis=0))
        intercept, cuts = solution.thresholds.of_solution(rows.layout, solution.covariance)
        mean = rows.x[used].T @ coef[:, used].T + intercept
        return mean, rows.spread.through(coef)[0], cuts


def calibrated(
    folds: Sequence[Fold], point: Point, fits: Sequence[Solution], stretches: bool
) -> tuple[float, pd.DataFrame]:
    """Return the stretch that suits the held-out rows, and each response's measures there.

    `fits` are the folds' fits at the point.
    """
    judges = [fold.judge for fold in folds if isinstance(fold.judge, HeldOutLikelihood)]
    options, rank = judges[0].training.options, point.setting.rank
    pairs = list(zip(judges, fits, strict=True))

    def loss(factor: float) -> float:
        verdicts = (judge(adjusted(judge.training, fit, rank, factor)) for judge, fit in pairs)
        return sum(verdict.losses.sum() for verdict in verdicts)

    stretch = 1.0
    if stretches:
        # The posterior mode, with the deviance taken as a parabola.
        less, same, more = (loss(1 + step * _STRETCH) for step in (-1, 0, 1))
        weight = np.concatenate([judge.rows.weight for judge in judges])
        size = weight.sum() if options.frequencies else weight.sum() ** 2 / (weight @ weight)
        seen = np.concatenate(
            [judge.rows.layout.seen(judge.rows.Y).sum(axis=1) for judge in judges]
        )
        cells = size * np.average(seen, weights=weight)
        steps = cells * (less - more) / 2 / (cells * max(less + more - 2 * same, 0) + 2)
        stretch += _STRETCH * float(np.clip(steps, -3, 3))
    laws = [j.laws(adjusted(j.training, fit, rank, stretch)) for j, fit in pairs]
    return stretch, _pooled_measures(judges, laws)


def _pooled_measures(judges: list[HeldOutLikelihood], laws: list[list[Law]]) -> pd.DataFrame:
    layout = judges[0].rows.layout
    forecasts = [
        np.concatenate([family.forecast(law) for law in by_fold])
        for family, *by_fold in zip(layout.families, *laws, strict=True)
    ]
    Y = np.concatenate([judge.rows.Y for judge in judges])
    weight = np.concatenate([judge.rows.weight for judge in judges])
    table = pd.DataFrame(layout.measures(Y, forecasts, weight))
    return table.reindex(columns=table.columns.union(["score", "r2"], sort=False))
