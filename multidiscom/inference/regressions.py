"""Which regression gives each effect, or why none can."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inference import reasons, sandwich
from multidiscom.inference.controls import Controls
from multidiscom.inference.equation import Equation
from multidiscom.inference.missingness import Missingness, Split
from multidiscom.inference.reasons import MIN_CARRIERS, MIN_ROWS, NoEstimateError
from multidiscom.inference.table import Table
from multidiscom.inputs.patterns import unique_rows

_SPARSE = 20  # the most predictors that a response has if selection is to be preferred
_MAX_FILLED = 200  # columns: the cost of using incomplete rows grows as their fourth power
_CELLS_PER_BATCH = 2**22


@dataclass(frozen=True)
class Estimates:
    """Standardised slopes from one regression. Arrays end in (predictors, responses)."""

    predictors: Ints
    responses: Ints  # positions in Y
    method: str
    slopes: Floats
    freedom: Floats
    influence: Floats  # of each unit: its squares add up to the variance
    working: tuple[Floats, Floats]  # Kronecker factors of the covariance under constant spread


class Regressions:
    """Yields the estimates of some predictors, and notes in `reason` those that have none."""

    def __init__(self, table: Table, wanted: Ints, unpenalised: Ints, source: Ints) -> None:
        self.table, self.source, p = table, source, table.p
        self.missingness, self.predictors = Missingness(table), np.flatnonzero(table.usable[:p])
        self.wanted = wanted[table.usable[wanted]]
        self.unpenalised = unpenalised[table.usable[unpenalised]].tolist()
        masks, kind = unique_rows(table.observed)
        counted = masks * table.subjects
        others = counted[np.unique(kind[self.predictors])]
        apart = np.array([(others @ mask < MIN_ROWS).any() for mask in masks])
        constant = ~table.varies & (table.counts >= MIN_ROWS)
        few = (masks @ counted[kind[p:]].T)[kind[:p]] < MIN_ROWS
        rare = np.array([[j in self.wanted and self._carriers(j) < MIN_CARRIERS] for j in range(p)])
        self.reason = np.select(
            [constant[:p, None] | constant[p:], few, apart[kind[:p], None], rare],
            [reasons.CONSTANT, reasons.FEW_ROWS, reasons.APART, reasons.FEW_CARRIERS],
            "",
        ).astype(object)

    def _carriers(self, column: int) -> float:
        """Return the number of units that differ from a column's median."""
        table, rows = self.table, self.table.observed[column]
        differs = rows & (table.values[column] != np.median(table.values[column, rows]))
        return float(table.copies @ (np.bincount(table.unit, differs) > 0))

    @lazy
    def _controls(self) -> Controls:
        return Controls(self.table)

    @lazy
    def _explaining(self) -> dict[int, list[int] | None]:
        """The predictors selected for each response."""
        responses = self.table.p + np.flatnonzero(self.table.usable[self.table.p :])
        return {k: self._controls.select(k, self.unpenalised) for k in responses.tolist()}

    def __iter__(self) -> Iterator[Estimates]:
        """Adjust for every predictor where the rows allow it, and else for selected ones."""
        left, self._done = [], np.zeros(self.reason.shape, bool)
        alone = [k for k in self._explaining if self.missingness.drivers_of(k)]
        together = [k for k in self._explaining if k not in alone]
        for responses in (together, *([k] for k in self._explaining)):
            chosen = [self._explaining[k] for k in responses]
            dense = all(c is None or len(c) > _SPARSE + len(self.unpenalised) for c in chosen)
            try:
                yield from self._fit(self.predictors, self.wanted, responses, 1.5 if dense else 0)
            except NoEstimateError:
                left += responses if len(responses) == 1 else []
        together = [k for k in together if k in left and self._explaining[k] is not None]
        for source in np.unique(self.source[self.wanted]) if left else ():
            levels = self.predictors[self.source[self.predictors] == source]
            kept, targets = (
                {*levels.tolist(), *self.unpenalised},
                np.intersect1d(levels, self.wanted),
            )
            own = [self._controls.select(j, sorted(kept - {j})) for j in levels.tolist()]
            # Together is quicker, and each response then helps to place the missing predictors.
            for responses in (together, *([k] for k in sorted(set(left)))):
                chosen = [*own, *(self._explaining[k] for k in responses)]
                try:
                    if None in chosen:
                        raise NoEstimateError(reasons.DENSE)
                    columns = np.array(sorted(kept.union(*filter(None, chosen))))
                    yield from self._fit(columns, targets, responses, 3 * (len(responses) == 1))
                except NoEstimateError as error:
                    if len(responses) == 1:
                        self._withhold(targets, np.array(responses), str(error))

    def _open(self, targets: Ints, responses: Ints) -> Mask:
        cells = np.ix_(targets, responses - self.table.p)
        return (self.reason[cells] == "") & ~self._done[cells]

    def _withhold(
        self, targets: Ints, responses: Ints, why: str, where: Mask | bool = True
    ) -> None:
        j, k = np.nonzero(self._open(targets, responses) & where)
        self.reason[targets[j], responses[k] - self.table.p] = why

    def _fit(
        self, regressors: Ints, targets: Ints, given: list[int], rows_each: float
    ) -> Iterator[Estimates]:
        """Fit one regression, if it has effects still to give."""
        table, responses = self.table, np.array(given, np.intp)
        if not self._open(targets, responses).any():
            return
        if regressors.size > table.counts[responses].min():
            raise NoEstimateError(reasons.DENSE)
        drivers = self.missingness.drivers([*regressors.tolist(), *given])
        regressors = np.union1d(regressors, [c for c in drivers if c < table.p]).astype(np.intp)
        # Of collinear columns, the most often observed are kept.
        regressors = regressors[np.argsort(-table.counts[regressors], kind="stable")]
        outcomes = given + [c for c in drivers if c >= table.p and c not in given]
        columns = np.r_[regressors, outcomes]
        split = self._split(regressors, outcomes, drivers, rows_each)

        dependent, confounded = table.dependencies(columns, split.used)
        if not dependent.keys().isdisjoint(given):
            raise NoEstimateError(reasons.EXACT)
        tangled = [c for j, of in dependent.items() if j < table.p and of.size for c in (j, *of)]
        lacking = [*confounded, *dependent]
        columns = columns[~np.isin(columns, list(dependent))]
        r, kept = int((columns < table.p).sum()), table.weight * split.kept
        cells = np.where(table.observed[columns], table.values[columns], np.nan).T
        weight, answered = kept, table.observed[responses].T
        if split.blanked is not None:
            driven = [bool(self.missingness.drivers_of(c)) for c in columns.tolist()]
            cells = np.vstack((cells, np.where(driven, np.nan, cells)))
            weight = np.r_[kept, table.weight * split.blanked]
        try:
            fit = Equation(cells, weight, r, len(given), np.average(split.kept, weights=kept))
        except np.linalg.LinAlgError:
            raise NoEstimateError(reasons.UNSTABLE) from None
        self._withhold(targets, responses, reasons.COLLINEAR, np.isin(targets, tangled)[:, None])
        self._withhold(targets, responses, reasons.CONFOUNDED, np.isin(targets, lacking)[:, None])
        method = "likelihood" if split.blanked is None else "weighted likelihood"
        places = np.flatnonzero(np.isin(columns, targets[self._open(targets, responses).any(1)]))
        width = len(given) * (weight.size + (0 if fit.complete else 4 * columns.size**2))
        step, filled = max(1, _CELLS_PER_BATCH // width), fit.filled[: kept.size]
        for batch in (places[first : first + step] for first in range(0, places.size, step)):
            slopes, influence, lost = fit.influence(batch)
            influence, freedom = sandwich.by_unit(
                table,
                split.kept,
                filled[:, :r],
                filled @ fit.contrasts[batch].T,
                answered,
                sandwich.by_subject(table, split, influence),
                lost,
            )
            some, errors = columns[batch], fit.residuals @ fit.model.covariance @ fit.residuals.T
            self._withhold(some, responses, reasons.UNSTABLE, np.isnan(lost))
            self._withhold(some, responses, reasons.FEW_CARRIERS, np.isnan(freedom))
            self._done[np.ix_(some, responses - table.p)] = True
            yield Estimates(
                some,
                responses - table.p,
                "least squares" if fit.complete else method,
                slopes,
                freedom,
                influence,
                (fit.contrasts[np.ix_(batch, batch)], errors),
            )

    def _split(
        self, regressors: Ints, outcomes: list[int], drivers: list[int], rows_each: float
    ) -> Split:
        """Weigh the rows, if there are `rows_each` for every column. Zero asks for plenty."""
        table, columns = self.table, np.r_[regressors, outcomes]
        rows, complete = np.logical_or.reduce(table.observed[outcomes]), table.having(columns)
        if columns.size > _MAX_FILLED and max(drivers, default=0) < table.p:
            rows = complete
        elif not table.having(regressors)[rows].all():
            rows = np.ones_like(rows)  # those with no response still inform the filling
        if columns.size > _MAX_FILLED and not complete[rows].all():
            raise NoEstimateError(reasons.DENSE)

        def require(rows: Mask) -> None:
            pair = table.rarest_pair(columns, rows)
            plenty = 5 - 3 * pair / max(float(table.subjects @ rows), 1)
            if pair < max(MIN_ROWS, (rows_each or plenty) * columns.size):
                raise NoEstimateError(reasons.APART if pair < MIN_ROWS else reasons.DENSE)

        require(rows)
        if not drivers or complete[rows].all():
            return Split(rows.astype(float))
        explaining = {k: self._explaining[k] or [] for k in outcomes}
        split = self.missingness.split(columns, drivers, explaining)
        require(split.kept > 0)
        return split
