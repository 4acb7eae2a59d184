"""The regressions of a model in which some responses are not continuous."""

from dataclasses import replace
from typing import Any

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.inference import reasons, sandwich
from multidiscom.inference.equation import Equation
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.reasons import MIN_ROWS, NoEstimateError
from multidiscom.inference.regressions import FEW_REGRESSORS, SELECTED, Estimates, Regressions, Room
from multidiscom.inputs import Schema
from multidiscom.missingness.drivers import Split
from multidiscom.missingness.table import Table

_MAX_CONTRASTS = 5  # with absent regressors, the cost grows as their fifth power


class LatentRegressions(Regressions):
    """Fits each such response alone, by its own equation, and the continuous ones as ever.

    The table's responses are stand-ins. Risk differences are found only if `risks` is set.
    """

    def __init__(
        self,
        table: Table,
        wanted: Ints,
        unpenalised: Ints,
        schema: Schema,
        outcomes: list[Outcome],
        risks: bool,
    ) -> None:
        super().__init__(table, wanted, unpenalised, schema.source)
        layout, self.outcomes, self.risks = schema.layout, outcomes, risks
        self.reason, self._pending = (
            each[:, : layout.owner.size] for each in (self.reason, self._pending)
        )
        self._latent: dict[int, tuple[list[int], Outcome]] = {}  # by first column
        for outcome, part in zip(outcomes, layout.columns, strict=True):
            if outcome.family.name != "continuous":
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

    def _estimates(
        self, fit: Any, split: Split, columns: Ints, places: Ints, responses: list[int]
    ) -> Estimates:
        if not isinstance(fit, LatentEquation):
            return super()._estimates(fit, split, columns, places, responses)
        table, targets, q = self.table, columns[places], len(responses)
        source, risks = (
            self.source[columns[columns < table.p]],
            self.risks and not fit.likelihood.has_unit,
        )
        values, by_row = fit.effects(places, source, risks)
        by_row *= fit.weight.sum() / (table.weight @ split.kept)
        design: Floats = (
            np.c_[fit.filled, np.ones(len(by_row))] * np.sqrt(fit.working_weight)[:, None]
        )
        gram = design.T * (table.weight * split.kept) @ design
        gram += np.diag(np.r_[fit.diverged, 0] + 1e-9)
        influence, freedom, retained = sandwich.by_unit(
            table,
            split.kept,
            design,
            design @ np.linalg.inv(gram)[:, places],
            table.observed[responses[:1] * values.shape[1]].T,
            sandwich.by_subject(table, split, by_row),
            np.full(values.shape, 0.5 * (not fit.complete) if fit.plain else 1.0),
        )
        self._withhold(targets, responses, reasons.SEPARATED, fit.diverged[places, None])
        found = Estimates(
            targets,
            np.subtract(responses, table.p),
            split.method,
            values[:, :q],
            freedom[:, :q],
            influence[..., :q],
            retained[:, :q],
            fit.normal.contrasts,
            places,
        )
        if risks:
            errors = np.linalg.norm(influence[..., q:], axis=0)
            found = found._replace(risks=values[:, q:], risk_errors=errors)
        return self._noted(found, np.isnan(found.slopes))
