"""Which regression gives each effect, or why none can."""

from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inference import reasons, sandwich
from multidiscom.inference.controls import Controls
from multidiscom.inference.equation import Equation
from multidiscom.inference.moves import Move
from multidiscom.inference.reasons import MIN_CARRIERS, MIN_ROWS, NoEstimateError
from multidiscom.inference.shares import split_rows
from multidiscom.missingness.drivers import Missingness, Split
from multidiscom.missingness.table import Table

_SPARSE = 20  # the most predictors that a response has if selection is to be preferred
_MAX_FILLED = 200  # columns: the cost of using incomplete rows grows as their fourth power
_CELLS_PER_BATCH = 2**22
_FINAL = (reasons.NO_OVERLAP, reasons.RULED_OUT, reasons.SEPARATED)  # selection would hide them
FEW_REGRESSORS = 10


class Room(NamedTuple):
    """What a regression needs: rows a column, if they are not plenty, and events a regressor."""

    rows: float
    events: float


PLENTY, DENSE, SELECTED = Room(inf, 10), Room(1.5, 4), Room(3, 1.5)


class Effects(NamedTuple):
    """The average differences that some moves make, per standard deviation of their hosts."""

    moves: list[Move]
    values: Floats
    errors: Floats
    freedom: Floats


class Estimates(NamedTuple):
    """Standardised slopes from one regression. Arrays end in (predictors, responses)."""

    predictors: Ints
    responses: Ints  # positions in Y
    method: str
    slopes: Floats
    freedom: Floats
    influence: Floats  # of each unit: its squares add up to the variance
    retained: Floats  # the mean of one less the units' leverage
    precision: Floats  # of all the regressors: one array for all of a regression's estimates
    places: Ints  # of the predictors in that
    used: Mask  # the rows that count
    columns: Ints  # the regressors, responses and drivers
    effects: Effects | None = None  # where they are asked for, and are not the slopes


class Regressions:
    """Yields the estimates of some predictors, and notes in `reason` those that have none."""

    def __init__(self, table: Table, wanted: Ints, unpenalised: Ints, source: Ints) -> None:
        self.table, self.source, p = table, source, table.p
        self.missingness, self.predictors = Missingness(table), np.flatnonzero(table.usable[:p])
        self.wanted = wanted[table.usable[wanted]]
        self.unpenalised = unpenalised[table.usable[unpenalised]].tolist()
        masks, kind, counted = table.masks, table.kind, table.masks * table.subjects
        others = counted[np.unique(kind[self.predictors])].T
        parts = np.array_split(masks, 1 + len(masks) ** 2 // _CELLS_PER_BATCH)
        apart = np.concatenate([(part @ others < MIN_ROWS).any(axis=1) for part in parts])
        constant = ~table.varies & (table.counts >= MIN_ROWS)
        few = (masks @ counted[kind[p:]].T)[kind[:p]] < MIN_ROWS
        rare = np.zeros((p, 1), bool)
        rare[self.wanted, 0] = table.carriers(self.wanted) < MIN_CARRIERS
        self.reason = np.select(
            [constant[:p, None] | constant[p:], few, apart[kind[:p], None], rare],
            [reasons.CONSTANT, reasons.FEW_ROWS, reasons.APART, reasons.FEW_CARRIERS],
            "",
        ).astype(object)
        self._pending, self._selecting = self.reason == "", False

    @lazy
    def _controls(self) -> Controls:
        return Controls(self.table)

    @lazy
    def _explaining(self) -> dict[int, list[int] | None]:
        """The predictors selected for each response."""
        responses = self.table.p + np.flatnonzero(self.table.usable[self.table.p :])
        return self._controls.select(dict.fromkeys(responses.tolist(), self.unpenalised))

    @lazy
    def _responses(self) -> list[int]:
        """The usable columns that have effects."""
        return [k for k in self._explaining if k < self.table.p + self.reason.shape[1]]

    def __iter__(self) -> Iterator[Estimates]:
        """Adjust for every predictor where the rows allow it, and else for selected ones."""
        self._require_overlap()
        for responses, alone in self._attempts(self._responses):
            chosen = [self._explaining[k] for k in responses]
            dense = all(c is None or len(c) > _SPARSE + len(self.unpenalised) for c in chosen)
            try:
                if self._open(self.wanted, responses).any():
                    every, room = self.predictors.tolist(), DENSE if dense else PLENTY
                    yield from self._fit(every, self.wanted, responses, room)
            except NoEstimateError as error:
                if alone and (None in chosen or str(error) in _FINAL):
                    self._withhold(self.wanted, responses, str(error))
        self._selecting = True
        left = self.wanted[self._open(self.wanted, self._responses).any(axis=1)]
        inputs: dict[int, list[int]] = {source: [] for source in self.source[left].tolist()}
        for j in self.predictors[np.isin(self.source[self.predictors], list(inputs))].tolist():
            inputs[self.source[j]].append(j)
        own = self._controls.select(
            {j: sorted({*each, *self.unpenalised} - {j}) for each in inputs.values() for j in each}
        )
        wanted = set(self.wanted.tolist())
        for levels in inputs.values():
            targets = np.array([j for j in levels if j in wanted])
            yield from self._with_selected(targets, [levels, *(own[j] for j in levels)])

    def _attempts(self, responses: list[int]) -> list[tuple[list[int], bool]]:
        """List the responses together, which helps to place missing predictors, and then alone."""
        # One whose absence has drivers would cost the others rows.
        together = [k for k in responses if not self.missingness.drivers_of(k)]
        return [(together, len(together) == 1), *(([k], True) for k in responses)]

    def _with_selected(self, targets: Ints, own: list[list[int] | None]) -> Iterator[Estimates]:
        """Estimate the effects of one input column, adjusted for the predictors chosen for it."""
        left = np.compress(self._open(targets, self._responses).any(axis=0), self._responses)
        for responses, alone in self._attempts(left.tolist()):
            if not self._open(targets, responses).any():
                continue
            chosen = [*own, *(self._explaining[k] for k in responses)]
            try:
                if None in chosen:
                    raise NoEstimateError(reasons.DENSE)
                columns = sorted(set(self.unpenalised).union(*filter(None, chosen)))
                for found in self._fit(columns, targets, responses, SELECTED if alone else PLENTY):
                    # The predictor that got in by chance took this much of the residuals with it.
                    rows = self.table.rarest_pair(columns + responses)
                    optimism = (1 + self._controls.threshold / rows) ** 0.5
                    found.influence[:] *= optimism
                    if found.effects:
                        found.effects.errors[:] *= optimism
                    yield found
            except NoEstimateError as error:
                self._withhold(targets, responses, str(error), alone)

    def _require_overlap(self) -> None:
        """Withhold a response's effects if any predictor's part in it cannot be known.

        Selection could overlook that predictor, since the rows that would show its effect lack it.
        """
        table, missingness = self.table, self.missingness
        for column in self.predictors.tolist():
            if max(drivers := missingness.drivers([column]), default=0) >= table.p:
                for k in self._responses:
                    try:
                        split_rows(missingness, np.r_[column, k], drivers, self._explaining)
                    except NoEstimateError as error:
                        self._withhold(self.wanted, [k], str(error))

    def _open(self, targets: Ints, responses: list[int]) -> Mask:
        return self._pending[targets].take([k - self.table.p for k in responses], 1)

    def _withhold(self, targets: Ints, responses: list[int], why: str, where: Any = True) -> None:
        j, k = (self._open(targets, responses) & where).nonzero()
        if j.size:
            cells = targets[j], np.array(responses)[k] - self.table.p
            self.reason[cells], self._pending[cells] = why, False

    def _fit(
        self, regressors: list[int], targets: Ints, responses: list[int], room: Room
    ) -> Iterator[Estimates]:
        """Fit one regression, and yield the effects that it still has to give."""
        table, drivers = self.table, self.missingness.drivers(regressors + responses)
        regressors = sorted({*regressors, *(c for c in drivers if c < table.p)})
        # Of collinear columns, the most often observed are kept.
        regressors.sort(key=table.counts.item, reverse=True)
        others = [c for c in drivers if c >= table.p and c not in responses]
        columns = np.array(regressors + responses + others)
        split = self._split(columns, drivers, room)
        dependent, confounded = table.dependencies(columns, split.used)
        if not dependent.keys().isdisjoint(responses):
            raise NoEstimateError(reasons.EXACT)
        columns = np.array([c for c in columns.tolist() if c not in dependent])
        try:
            fit = self._solve(columns, responses, split)
        except np.linalg.LinAlgError:
            raise NoEstimateError(reasons.UNSTABLE) from None
        tangled = [c for j, of in dependent.items() if j < table.p and of.size for c in (j, *of)]
        for why, lost in (
            (reasons.COLLINEAR, tangled),
            (reasons.CONFOUNDED, [*confounded, *dependent]),
        ):
            if lost:
                self._withhold(targets, responses, why, np.isin(targets, lost)[:, None])
        left = targets[self._open(targets, responses).any(axis=1)]
        places = (columns[:, None] == left).any(axis=1).nonzero()[0]
        step = max(1, _CELLS_PER_BATCH // fit.plan(places.size))
        unknown = np.r_[np.flatnonzero(~table.usable), tangled, [*confounded, *dependent]]
        batches = np.split(places, range(step, places.size, step)) if places.size else []
        yield from self._batches(fit, split, columns, batches, responses, unknown)

    def _batches(
        self,
        fit: Any,
        split: Split,
        columns: Ints,
        batches: list[Ints],
        responses: list[int],
        unknown: Ints,
    ) -> Iterator[Estimates]:
        """Yield a regression's estimates, for each batch of places among its columns."""
        for places in batches:
            combinations = np.equal.outer(places, np.arange((columns < self.table.p).sum())) * 1.0
            slopes, by_row, lost = self._influence(fit, split, combinations)
            by_unit = self._by_unit(fit, split, responses, combinations, by_row, lost)
            normal = fit if isinstance(fit, Equation) else fit.normal
            found = Estimates(
                columns[places],
                np.subtract(responses, self.table.p),
                "least squares" if fit is normal and fit.complete else split.method,
                slopes,
                by_unit[1],
                by_unit[0],
                by_unit[2],
                normal.contrasts,
                places,
                split.used,
                columns,
            )
            yield self._noted(found, np.isnan(lost + slopes))

    def _split(self, columns: Ints, drivers: list[int], room: Room) -> Split:
        """Weigh the rows, if they leave room for the regression."""
        table, complete = self.table, self.table.having(columns)
        rows = table.observed[columns[columns >= table.p]].any(axis=0)
        if columns.size > _MAX_FILLED and max(drivers, default=0) < table.p:
            rows = complete
        elif not table.having(columns[columns < table.p])[rows].all():
            rows = np.ones_like(rows)  # those with no response still inform the filling
        if columns.size > _MAX_FILLED and (
            table.subjects @ complete <= columns.size or not complete[rows].all()
        ):
            raise NoEstimateError(reasons.DENSE)
        split = Split(rows.astype(float))
        self._require_room(split, columns, rows, room)
        if drivers and not complete[rows].all():
            split = split_rows(self.missingness, columns, drivers, self._explaining)
            self._require_room(split, columns, rows, room)
        return split

    def _require_room(self, split: Split, columns: Ints, rows: Mask, room: Room) -> None:
        table, kept = self.table, split.kept > 0
        if (pair := table.rarest_pair(columns, kept)) < MIN_ROWS:
            raise NoEstimateError(reasons.APART)
        weight = table.weight * split.kept
        unevenness = (weight @ split.kept) * (table.weight @ kept) / weight.sum() ** 2
        # Plenty is two effective rows a column with nothing missing, and up to five otherwise.
        plenty = (5 - 3 * pair / (table.subjects @ rows)) * unevenness
        if pair < min(plenty, room.rows) * columns.size:
            raise NoEstimateError(reasons.DENSE)

    def _solve(self, columns: Ints, responses: list[int], split: Split) -> Equation:
        table, weight = self.table, self.table.weight * split.kept
        row_weight = weight.sum() / (table.subjects @ (weight > 0))
        cells = np.where(table.observed[columns], table.values[columns], np.nan).T
        if split.blanked is not None:
            driven = [bool(self.missingness.drivers_of(c)) for c in columns.tolist()]
            cells = np.vstack((cells, np.where(driven, np.nan, cells)))
            weight = np.r_[weight, table.weight * split.blanked]
        return Equation(cells, weight, int((columns < table.p).sum()), len(responses), row_weight)

    def _influence(
        self, fit: Equation, split: Split, combinations: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return combinations of slopes, each subject's influence, and the information lost."""
        values, by_row, lost = fit.influence(combinations)
        return values, sandwich.by_subject(self.table, split, by_row), lost

    def _by_unit(
        self,
        fit: Equation,
        split: Split,
        responses: list[int],
        combinations: Floats,
        influence: Floats,
        lost: Floats,
    ) -> tuple[Floats, Floats, Floats]:
        filled = fit.filled[: split.kept.size]
        design = filled[:, : len(fit.contrasts) + 1].copy()
        design[:, -1] = 1.0
        unexplained = filled @ (combinations @ fit.contrasts).T
        answered = self.table.observed[responses].T
        return sandwich.by_unit(
            self.table, split.kept, design, unexplained, answered, influence, lost
        )

    def _noted(self, found: Estimates, unstable: Mask) -> Estimates:
        """Mark some effects as done, with the reason for any that has no number."""
        targets, responses = found.predictors, (found.responses + self.table.p).tolist()
        if (unknown := np.isnan(found.freedom) | unstable).any():
            self._withhold(targets, responses, reasons.UNSTABLE, unstable)
            self._withhold(targets, responses, reasons.FEW_CARRIERS, unknown)
        self._pending[targets[:, None], found.responses] = False
        return found
