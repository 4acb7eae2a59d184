"""One unpenalised regression: its slopes, and the average effects that follow from them."""

from typing import NamedTuple

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inference import reasons
from multidiscom.inference.equation import Equation, NormalEquation
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.moves import Move
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.population import Population
from multidiscom.inference.risk import Risk
from multidiscom.inference.sandwich import Sandwich
from multidiscom.missingness.drivers import Missingness, Split
from multidiscom.missingness.table import MIN_ROWS

_GROUPED_POWER = 0.25  # CR2 falls short for a likelihood, and the jackknife goes too far


class Estimates(NamedTuple):
    """Standardised estimates. Arrays end in (estimates, responses)."""

    values: Floats
    influence: Floats  # of each unit: its squares add up to the variance
    freedom: Floats
    retained: Floats  # the mean of one less the units' leverage

    @property
    def errors(self) -> Floats:
        """The standard errors."""
        return np.sqrt(np.einsum("ijk,ijk->jk", self.influence, self.influence))

    @property
    def numbers(self) -> Floats:
        """The values, errors and degrees of freedom, stacked."""
        return np.stack((self.values, self.errors, self.freedom))


class Means(NamedTuple):
    """Average responses or risks, in the data's units. Arrays end in (settings, responses)."""

    values: Floats
    by_row: Floats  # the influence through the fit
    averaging: Floats  # and that through who is averaged over
    points: Floats  # the mean regressors, of shape (regressors, settings, 1)

    def logged(self) -> "Means":
        """Return their logarithms, which are NaN unless they are positive."""
        values = np.where(self.values > 0, self.values, np.nan)
        return Means(np.log(values), self.by_row / values, self.averaging / values, self.points)


class Regression:
    """The fit to some `columns`: regressors, `responses`, and any that only drive absence.

    `outcome` is None for continuous responses. The columns that are `unknown` have no estimate, and
    variances are multiplied by `optimism`. `lifts` is whether they allow for a skewed estimate.
    """

    def __init__(
        self,
        missingness: Missingness,
        split: Split,
        columns: Ints,
        responses: list[int],
        outcome: Outcome | None,
        unknown: Ints,
        optimism: float,
        lifts: bool,
    ) -> None:
        self.table = table = missingness.table
        self.missingness, self.split, self.columns = missingness, split, columns
        self.outcome, self._lifts = outcome, lifts
        self.responses = np.subtract(responses, table.p)
        self.regressors = columns[columns < table.p]
        self.cells = cells = np.where(table.observed[columns], table.values[columns], np.nan).T
        r, weight = self.regressors.size, table.weight * split.kept
        self.method, self._power, self._optimism = split.method, 0.5, optimism
        self.equation: Equation
        if outcome:
            self.equation = LatentEquation(outcome, cells[:, :r], weight, table, responses[0])
            self._power += table.grouped * _GROUPED_POWER
        else:
            row_weight = weight.sum() / (table.subjects @ (weight > 0))
            if split.blanked is not None:
                driven = [bool(missingness.drivers_of(c)) for c in columns.tolist()]
                cells = np.vstack((cells, np.where(driven, np.nan, cells)))
                weight = np.r_[weight, table.weight * split.blanked]
            self.equation = normal = NormalEquation(cells, weight, r, len(responses), row_weight)
            plain = normal.filling.complete and split.method != "weighted likelihood"
            self.method = "least squares" if plain else split.method
        self._linear = not outcome or outcome.family.has_unit
        self._unknown = np.r_[unknown, self.regressors[self.equation.diverged]]
        design, answered = self.equation.design[: split.kept.size], table.observed[responses].T
        self._sandwich = Sandwich(table, split.kept, design, answered)

    def slopes(
        self, predictors: Ints, change: Floats | float = 0.0, more: Floats | float = 0.0
    ) -> Estimates:
        """Return the slopes of some regressors, plus any `change`, with its rows' influences."""
        combinations = np.equal.outer(predictors, self.regressors) * 1.0
        values, by_row = self.equation.influence(combinations)
        return self._by_unit(combinations, values + change, by_row, more)

    def constancy(self, predictors: Ints) -> Floats | float:
        """Return the p-values of the check of proportional hazards, if there is one."""
        if not isinstance(self.equation, LatentEquation):
            return np.nan
        places = np.equal.outer(predictors, self.regressors).argmax(axis=1)
        return self.equation.constancy(places, self.table)

    def effects(self, moves: list[Move]) -> list[tuple[Move, Floats]]:
        """Return the moves that have an effect, each with its values, errors and freedom.

        That is the average difference in a mean or a risk, per standard deviation of the host. It
        is left out if it is simply the host's slope.
        """
        moves = [move for move in moves if move.shared or not self._linear]
        ends = {m.name: m.ends(self.table, self.regressors, self._unknown) for m in moves}
        moves = [move for move in moves if ends[move.name]]
        if not moves or not (self._linear or self._risk.defined):
            return []
        population, given = self._population, list(filter(None, ends.values()))
        combinations = np.equal.outer([move.host for move in moves], self.regressors) * 1.0
        each = np.empty((len(moves), population.rows.size, self.responses.size))
        for t in np.flatnonzero([move.shared for move in moves]):
            change = population.change(given[t])
            each[t], combinations[t] = change @ self.equation.slopes, population.weight @ change
        if self._linear:
            values, influence = self.equation.influence(combinations)
        else:
            each, values, influence = self._risk.differences(given)
        averaging = population.influence(each.swapaxes(0, 1))
        found = self._by_unit(combinations, values, influence, averaging)
        return list(zip(moves, found.numbers.swapaxes(0, 1), strict=True))

    def means(self, move: Move, among: Mask, known: Mask) -> Means:
        """Return some subjects' average, if everyone were at each of a move's settings."""
        table, why = self.table, ""
        if not (ends := move.ends(table, self.regressors, self._unknown)):
            why = reasons.UNKNOWN_TERM
        elif table.subjects @ (among & (self.split.kept > 0)) < MIN_ROWS:
            why = reasons.FEW_IN_SUBGROUP
        elif not (self._linear or self._risk.defined):
            why = reasons.NO_RISK
        if why or not ends:
            raise reasons.NoEstimateError(why)
        population, slopes = self._among(among, known), self.equation.slopes
        settings = population.settings(ends)
        points = np.array([population.weight @ values for values, _ in settings])
        origin, unit = 0.0, 1.0
        if self._linear:
            direct = []
            for _, loadings in settings:  # an absent cell reaches a set column by its loadings
                coef = slopes.T + slopes[ends.columns].T @ loadings
                coef[:, ends.columns] -= slopes[ends.columns].T
                direct.append(population.filling.pull(coef, population.weight))
            each = np.array([values @ slopes for values, _ in settings])
            values, by_row = self.equation.means(points, np.array(direct))
            origin, unit = (a[table.p + self.responses] for a in (table.mean, table.scale))
        else:
            each, values, by_row = Risk(self._risk.equation, population).means(ends)
        averaging = population.influence(each.swapaxes(0, 1))
        return Means(origin + unit * values, unit * by_row, unit * averaging, points.T[..., None])

    def compared(self, means: Means, weights: Floats) -> Estimates:
        """Return some combinations of means, each of whose `weights` add up to zero."""
        values, by_row, averaging, points = (weights @ each for each in means)
        return self._by_unit(points[..., 0].T, values, by_row, averaging)

    def _by_unit(
        self, combinations: Floats, values: Floats, by_row: Floats, more: Floats | float = 0.0
    ) -> Estimates:
        """Join the kept and the blanked share of each row, and then the rows of each unit."""
        shares = [each for each in (self.split.kept, self.split.blanked) if each is not None]
        joined = np.einsum("si,sijk->ijk", shares, by_row.reshape(len(shares), -1, *values.shape))
        influence, *rest = self._sandwich.by_unit(combinations, joined + more, self._power)
        if self._lifts and isinstance(self.equation, NormalEquation):
            residuals = self.equation.residuals[: len(joined)]
            influence = influence * self._sandwich.skew_factor(combinations, residuals)
        return Estimates(values, influence * self._optimism**0.5, *rest)

    @lazy
    def _population(self) -> Population:
        everyone = np.ones(self.table.rows.size, bool)
        return self._among(everyone, everyone)

    def _among(self, subjects: Mask, known: Mask) -> Population:
        """Those whose subgroup is `known` also speak for those whose is not."""
        split, stands_for, chance = self.split, self.split.kept, self.missingness.chance
        drivers, everyone = self.missingness.drivers(self.columns.tolist()), known | True
        if split.method != "weighted likelihood":
            stands_for = split.kept / chance(split.used, drivers, everyone)
        among = subjects / np.array([chance(known, drivers, r) for r in (everyone, split.kept > 0)])
        return Population(self.table, self.regressors, self.equation.regressors, stands_for, among)

    @lazy
    def _risk(self) -> Risk:
        assert isinstance(self.equation, LatentEquation)
        return Risk(self.equation, self._population)
