"""The regressions of a model in which some responses are not continuous."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.inference import reasons, sandwich
from multidiscom.inference.equation import Equation
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.moves import Ends, Move
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.population import Population
from multidiscom.inference.reasons import MIN_ROWS, NoEstimateError
from multidiscom.inference.regressions import (
    FEW_REGRESSORS,
    SELECTED,
    Effects,
    Estimates,
    Regressions,
    Room,
)
from multidiscom.inference.risk import Risk
from multidiscom.inputs import Schema
from multidiscom.missingness.drivers import Split
from multidiscom.missingness.table import Table
from multidiscom.moments.dense import DenseNormal

_MAX_CONTRASTS = 5  # with absent regressors, the cost grows as their fifth power


class LatentRegressions(Regressions):
    """Fits each such response alone, by its own equation, and the continuous ones as ever.

    The table's responses are stand-ins. The effects of `moves` are found too.
    """

    def __init__(
        self,
        table: Table,
        wanted: Ints,
        unpenalised: Ints,
        schema: Schema,
        outcomes: list[Outcome],
        source: Ints,
        moves: list[Move],
    ) -> None:
        super().__init__(table, wanted, unpenalised, source)
        layout, self.outcomes, self.moves = schema.layout, outcomes, moves
        self._hosted = defaultdict(list)
        for move in moves:
            self._hosted[move.host].append(move)
        self.reason, self._pending = (
            each[:, : layout.owner.size] for each in (self.reason, self._pending)
        )
        self._latent: dict[int, tuple[list[int], Outcome]] = {}  # by first column
        for outcome, part in zip(outcomes, layout.columns, strict=True):
            if not outcome.family.exact:
                columns = list(range(table.p + part.start, table.p + part.stop))
                if outcome.events(table.weight, table.subjects) < MIN_ROWS - 1e-9:
                    self._withhold(np.arange(table.p), columns, reasons.FEW_EVENTS)
                else:
                    self._latent[columns[0]] = columns, outcome

    def _attempts(self, responses: list[int]) -> list[tuple[list[int], bool]]:
        continuous = super()._attempts([k for k in responses if not self.table.coarse[k]])
        others = (columns for columns, _ in self._latent.values())
        return continuous + [(each, True) for each in others if set(each) & set(responses)]

    def _split(self, columns: Ints, drivers: list[int], room: Room) -> Split:
        table, regressors = self.table, columns[columns < self.table.p]
        if (first := int(columns[regressors.size])) not in self._latent:
            return super()._split(columns, drivers, room)
        responses, outcome = self._latent[first]
        needed = regressors.size * (room if regressors.size > FEW_REGRESSORS else SELECTED).events
        if outcome.events(table.weight, table.subjects) < needed:
            raise NoEstimateError(reasons.DENSE_EVENTS)
        # Only the normal model could speak for a blanked share, and here it must be right to do so.
        split = replace(super()._split(columns, drivers, room), blanked=None)
        whole = table.having(self._required(regressors, responses))
        if (split.used & ~whole).any():
            method = split.method if split.logistic else "subset likelihood"
            split = replace(split, kept=split.kept * whole, method=method)
            self._require_room(split, columns, split.used, room)
        answered = split.used & table.observed[first]
        events = outcome.events(table.weight * split.kept, table.subjects)
        if events < MIN_ROWS - 1e-9:
            raise NoEstimateError(reasons.FEW_EVENTS)
        if events * table.rarest_pair(regressors, answered) < needed * (table.subjects @ answered):
            raise NoEstimateError(reasons.DENSE_EVENTS)
        return split

    def _required(self, regressors: Ints, responses: list[int]) -> list[int]:
        """Return the regressors that a row must have: those that matter and do not look normal."""
        table, chosen = self.table, [self._explaining[k] for k in responses]
        if len(responses) > _MAX_CONTRASTS:
            return regressors.tolist()
        required = []
        for c in regressors[~table.observed[regressors].all(axis=1)].tolist():
            if any(each is None or c in each for each in chosen):
                # It is filled from the regressors that are seen where it is not.
                seen = table.observed[regressors] @ (table.subjects * ~table.observed[c]) > 0
                given, rows = [c], table.subjects * table.observed[c]
                for other in np.sort(regressors[seen]).tolist():
                    if (fewer := rows * table.observed[other]).sum() >= MIN_ROWS + 3 * len(given):
                        given, rows = [*given, other], fewer
                if not self.missingness.looks_normal(c, given[1:]):
                    required.append(c)
        return required

    def _solve(self, columns: Ints, responses: list[int], split: Split) -> Any:
        if responses[0] not in self._latent:
            return super()._solve(columns, responses, split)
        table, outcome = self.table, self._latent[responses[0]][1]
        regressors, weight = columns[columns < table.p], table.weight * split.kept
        weight *= weight.sum() / (weight**2 / table.subjects).sum()
        complete, r = table.having(regressors)[split.used].all(), regressors.size
        # Stand-ins help to place missing cells, but bias them if predictors decide who is missing.
        driven = not split.logistic and self.missingness.drivers(columns.tolist())
        modelled = regressors if complete or driven else np.r_[regressors, responses]
        cells = np.where(table.observed[modelled], table.values[modelled], np.nan).T
        normal = Equation(cells, weight, r, 0, weight.sum() / (table.subjects @ split.used))
        few = r <= FEW_REGRESSORS or r**2 <= outcome.events(weight, table.subjects)
        unit = table.mean[responses[0]], table.scale[responses[0]]
        debias = not (few and complete and not self._selecting)
        return LatentEquation(outcome, normal, cells[:, :r], weight, table, unit, debias)

    def _batches(
        self,
        fit: Any,
        split: Split,
        columns: Ints,
        batches: list[Ints],
        responses: list[int],
        unknown: Ints,
    ) -> Iterator[Estimates]:
        table, regressors, latent = (
            self.table,
            columns[columns < self.table.p],
            responses[0] in self._latent,
        )
        if latent:
            unknown = np.r_[unknown, regressors[fit.diverged]]
            for places in batches:
                diverged = fit.diverged[places, None]
                self._withhold(regressors[places], responses, reasons.SEPARATED, diverged)
        linear = not latent or fit.likelihood.has_unit
        population, risks = None, list[Risk]()
        for found in super()._batches(fit, split, columns, batches, responses, unknown):
            hosted = [m for j in found.predictors.tolist() for m in self._hosted[j]]
            ends = [
                (move, move.settings and move.ends(table, regressors, unknown))
                for move in hosted
                if move.shared or not linear
            ]
            ends = [(move, own) for move, own in ends if own or not move.settings]
            if ends and not population:
                population = self._population(fit.normal if latent else fit, split, columns)
                risks = [] if linear else fit.risks(population)
            if ends and population:
                found = found._replace(
                    effects=self._effects(fit, split, found, population, risks, ends, linear)
                )
            yield found

    def _population(self, normal: Equation, split: Split, columns: Ints) -> Population:
        table, regressors = self.table, columns[columns < self.table.p]
        r, stands_for = regressors.size, split.kept
        if not split.logistic:
            drivers = [c for c in self.missingness.drivers(columns.tolist()) if c < table.p]
            stands_for = split.kept / self.missingness.chance(split.used, drivers)
        model = DenseNormal(normal.model.mean[:r], normal.model.covariance[:r, :r].copy())
        return Population(table, regressors, model, stands_for)

    def _effects(
        self,
        fit: Any,
        split: Split,
        found: Estimates,
        population: Population,
        risks: list[Risk],
        ends: list[tuple[Move, Ends | None]],
        linear: bool,
    ) -> Effects:
        """Return the average differences in the mean, if that is `linear`, or else in the risks."""
        moves, responses = [move for move, _ in ends], (found.responses + self.table.p).tolist()
        regressors = found.columns[found.columns < self.table.p]
        combinations = np.equal.outer([move.host for move in moves], regressors) * 1.0
        if not (linear or risks):
            return Effects(moves, *np.full((3, len(moves), len(responses)), np.nan))
        each, parts = [], []
        for t, (_, own) in enumerate(ends):
            if own is None:
                parts.append([risk.slope(int(combinations[t].argmax())) for risk in risks])
                continue
            settings = population.settings(own)
            change = (settings[1].values - settings[0].values) / own.span
            combinations[t] = population.weight @ change
            each.append(change @ fit.slopes)
            parts.append([risk.difference(own.columns, settings, own.span) for risk in risks])
        if linear:
            values, by_row, lost = self._influence(fit, split, combinations)
            differences = np.stack(each, axis=1)
        else:
            by_copy, gradients, direct = (
                np.array([[p[i] for p in m] for m in parts]) for i in range(3)
            )
            differences = by_copy.transpose(2, 0, 1)
            solved = fit.influence_on(by_copy @ population.weight, gradients, direct)
            values, by_row, lost = self._by_subject(fit, split, *solved)
        by_row += population.influence(differences.reshape(len(differences), -1)).reshape(
            by_row.shape
        )
        influence, freedom, _ = self._by_unit(fit, split, responses, combinations, by_row, lost)
        return Effects(moves, values, np.linalg.norm(influence, axis=0), freedom)

    def _influence(
        self, fit: Any, split: Split, combinations: Floats
    ) -> tuple[Floats, Floats, Floats]:
        if isinstance(fit, LatentEquation):
            return self._by_subject(fit, split, *fit.influence(combinations))
        return super()._influence(fit, split, combinations)

    def _by_subject(
        self, fit: LatentEquation, split: Split, values: Floats, by_row: Floats
    ) -> tuple[Floats, Floats, Floats]:
        by_row *= fit.weight.sum() / (self.table.weight @ split.kept)
        lost = np.full(values.shape, 0.5 * (not fit.complete) if fit.plain else 1.0)
        return values, sandwich.by_subject(self.table, split, by_row), lost

    def _by_unit(
        self,
        fit: Any,
        split: Split,
        responses: list[int],
        combinations: Floats,
        influence: Floats,
        lost: Floats,
    ) -> tuple[Floats, Floats, Floats]:
        if not isinstance(fit, LatentEquation):
            return super()._by_unit(fit, split, responses, combinations, influence, lost)
        table = self.table
        design = np.c_[fit.filled, np.ones(len(influence))] * np.sqrt(fit.working_weight)[:, None]
        gram = design.T * (table.weight * split.kept) @ design
        gram += np.diag(np.r_[fit.diverged, 0] + 1e-9)
        unexplained = design @ (np.linalg.inv(gram)[:, :-1] @ combinations.T)
        answered = table.observed[responses[:1] * len(responses)].T
        return sandwich.by_unit(table, split.kept, design, unexplained, answered, influence, lost)
