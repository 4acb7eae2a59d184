"""One unpenalised regression: its slopes, and the average effects that follow from them."""

from typing import NamedTuple

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.inference.equation import Equation, NormalEquation
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.moves import Move
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.population import Population
from multidiscom.inference.risk import Risk
from multidiscom.inference.sandwich import Sandwich
from multidiscom.missingness.drivers import Missingness, Split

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


class Regression:
    """The fit to some `columns`: regressors, `responses`, and any that only drive absence.

    `outcome` is None for continuous responses. The columns that are `unknown` have no estimate, and
    variances are multiplied by `optimism`.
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
    ) -> None:
        self.table = table = missingness.table
        self.missingness, self.split, self.columns = missingness, split, columns
        self.responses = np.subtract(responses, table.p)
        self.regressors = columns[columns < table.p]
        cells = np.where(table.observed[columns], table.values[columns], np.nan).T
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
            self.method = "least squares" if normal.filling.complete else split.method
        self._linear = not outcome or outcome.family.has_unit
        self._unknown = np.r_[unknown, self.regressors[self.equation.diverged]]
        design, answered = self.equation.design[: split.kept.size], table.observed[responses].T
        self._sandwich = Sandwich(table, split.kept, design, answered)

    def slopes(self, predictors: Ints) -> Estimates:
        """Return the slopes of some regressors."""
        combinations = np.equal.outer(predictors, self.regressors) * 1.0
        return self._by_unit(combinations, *self.equation.influence(combinations))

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
        return list(zip(moves, np.stack((values, found.errors, found.freedom), 1), strict=True))

    def _by_unit(
        self, combinations: Floats, values: Floats, by_row: Floats, more: Floats | float = 0.0
    ) -> Estimates:
        """Join the kept and the blanked share of each row, and then the rows of each unit."""
        shares = [each for each in (self.split.kept, self.split.blanked) if each is not None]
        joined = np.einsum("si,sijk->ijk", shares, by_row.reshape(len(shares), -1, *values.shape))
        influence, *rest = self._sandwich.by_unit(combinations, joined + more, self._power)
        return Estimates(values, influence * self._optimism**0.5, *rest)

    @lazy
    def _population(self) -> Population:
        split, stands_for = self.split, self.split.kept
        if split.method != "weighted likelihood":
            drivers = self.missingness.drivers(self.columns.tolist())
            stands_for = split.kept / self.missingness.chance(split.used, drivers)
        return Population(self.table, self.regressors, self.equation.regressors, stands_for)

    @lazy
    def _risk(self) -> Risk:
        assert isinstance(self.equation, LatentEquation)
        return Risk(self.equation, self._population)
