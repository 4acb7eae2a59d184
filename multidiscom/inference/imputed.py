"""The same change as in `shifts.py`, for a response that is not continuous: by imputation.

Each incomplete row becomes several complete copies, drawn from the fitted model and weighted by
the chance of the row's response (Kim's fractional imputation). They are fitted with each shift.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.families import Record
from multidiscom.inference.filling import Filling
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.maximum import Point
from multidiscom.inference.reasons import NoEstimateError
from multidiscom.inference.regression import Regression

# Of copies: of one subject, and of all, to bound the memory. The standard errors count their noise.
_MAX_PAIRS, _ALL_PAIRS = 10, 50_000
_MAX_SUBJECTS = _MAX_PAIRS * _ALL_PAIRS


class Imputed:
    """A regression with a `column` of the table as a regressor, or as its response's first."""

    def __init__(self, fit: Regression, column: int, order: Ints) -> None:
        assert fit.outcome
        table, self.regressors = fit.table, fit.regressors
        cells, response = fit.cells[:, : fit.regressors.size], table.p + fit.responses[0]
        self.equation = equation = LatentEquation(fit.outcome, cells, table.weight, table, response)
        y, model, r = equation.outcome.y, equation.regressors, cells.shape[1]
        # The draws go by an `order` that does not depend on how the rows are arranged.
        whole = (table.having(fit.regressors) & y.seen)[order]
        subjects, rng = table.subjects[order[~whole]], np.random.default_rng(0)
        if subjects.sum() > _MAX_SUBJECTS:
            raise NoEstimateError(f"over {_MAX_SUBJECTS:,} incomplete subjects would be imputed")
        pairs = np.clip(_ALL_PAIRS / subjects.sum(), 2, _MAX_PAIRS) * subjects
        half = order[~whole].repeat(np.ceil(pairs).astype(np.intp))
        self.rows = rows = np.r_[half, half, order[whole]]

        # What a draw has beyond its own conditional mean has the conditional covariance.
        draws = rng.multivariate_normal(np.zeros(r), model.covariance, half.size)
        draws -= Filling(np.where(np.isnan(cells[half]), np.nan, model.mean + draws), model).values
        self.values = equation.normal.filling.values[rows]
        self.values[: 2 * half.size] += np.r_[draws, -draws]
        # The shares of a row's n copies fall once in each n-th of the unit interval.
        self._drawn = np.flatnonzero(~y.seen[rows])
        keys, within = rng.random((2, self._drawn.size, fit.responses.size + 1))
        places = pd.DataFrame(keys).groupby(own := rows[self._drawn]).rank().to_numpy()
        self._shares = (places - within).T / np.bincount(rows)[own]

        absent = ~table.observed[column, rows]
        self._direction = np.outer(absent, fit.regressors == column) / table.scale[column]
        self._offset = absent[:, None] * (column == response) / equation.scale
        self._filling = Filling(model.mean + self.values, model)
        self._solved = {0.0: equation.theta}

    def at(self, predictors: Ints, shift: float) -> tuple[Floats, Floats]:
        """Return the slopes of the shifted copies, and each row's influence on them."""
        equation, rows, theta = self.equation, self.rows, self.equation.theta
        likelihood = equation.likelihood_of(self._filling, self._responses(shift))
        local, answered = likelihood.local(theta), equation.outcome.y.seen[rows]
        local.values[:, : likelihood.q] += shift * self._offset
        logs, gradient = likelihood.evaluate(local.values)
        chance = np.exp(answered * (logs - equation.point.logs[rows]))
        share = chance / self._by_row(chance)[rows]

        shifted = replace(likelihood, values=self.values + shift * self._direction)
        start = self._solved[min(self._solved, key=lambda near: abs(near - shift))]
        point = Point(shifted, equation.weight[rows] * share, start).maximum()
        self._solved[shift] = point.theta
        places = likelihood.slopes.T[np.equal.outer(predictors, self.regressors).argmax(axis=1)]
        own = point.scores @ point.inverse(equation.held)[:, places.ravel()]
        direct = self._by_row(share[:, None] * own)
        # A change in the model that imputes moves weight among a row's copies, by their scores.
        pull = (own - direct[rows]).T * point.weight
        gradients = np.array([local.total(each, gradient) for each in pull])
        right = np.c_[self.values / 2, np.ones(rows.size)]
        moments = np.array([self.values.T * each @ right for each in pull])
        influence = equation.unit * direct + equation.influence_on(gradients, moments)
        return point.theta[places], influence.reshape(-1, *places.shape)

    def _by_row(self, values: Floats) -> Floats:
        total = np.zeros((self.equation.weight.size, *values.shape[1:]))
        np.add.at(total, self.rows, values)
        return total

    def _responses(self, shift: float) -> Record:
        """Return the copies' responses. A missing one is drawn at the shifted latent mean."""
        equation, drawn = self.equation, self._drawn
        family, y = equation.outcome.family, equation.outcome.y
        if not drawn.size:
            return y.take(self.rows)
        seen, y = y.take(y.seen), y.take(self.rows)
        law = equation.law(self.values[drawn], shift * self._offset[drawn])
        # A row that lacks its exposure or its stratum too has a middling one.
        marks = {
            role: np.nan_to_num(y.marks[role][drawn], nan=np.quantile(each, 0.5, method="lower"))
            for role, each in seen.marks.items()
        }
        found = family.drawn(law._replace(marks=marks), self._shares, seen)
        y.value[drawn] = found.value
        for role, each in found.marks.items():
            y.marks[role][drawn] = each
        return y
