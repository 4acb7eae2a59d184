"""Which regression gives each effect, or why none can."""

from collections.abc import Iterator
from itertools import product
from math import inf
from typing import Any

import numpy as np

from multidiscom._guards import CACHE_CELLS, NEGLIGIBLE
from multidiscom._lazy import lazy
from multidiscom._typing import Ints, Mask
from multidiscom.inference import reasons
from multidiscom.inference.arguments import unpenalised
from multidiscom.inference.controls import Controls
from multidiscom.inference.latent_equation import FEW_REGRESSORS
from multidiscom.inference.moves import sources
from multidiscom.inference.outcomes import outcomes
from multidiscom.inference.reasons import MIN_CARRIERS, NoEstimateError
from multidiscom.inference.regression import Estimates, Regression
from multidiscom.inference.shares import Shares
from multidiscom.inputs import Dataset
from multidiscom.missingness.drivers import Missingness, Split
from multidiscom.missingness.table import MIN_ROWS, Table
from multidiscom.result import Result
from multidiscom.tuning.latent import with_stand_ins

_SPARSE = 20  # the most predictors that a response has if selection is to be preferred
LEAST = 1.5  # rows a column, or events a regressor, where there is no other choice
_EVENTS = 4  # a regressor, to adjust for every predictor
_FINAL = (reasons.NO_OVERLAP, reasons.RULED_OUT, reasons.SEPARATED)  # selection would hide them

Batch = tuple[Regression, Ints, Estimates]  # with the slopes of some of its regressors


class Regressions:
    """Yields the slopes of some predictors, and notes in `reason` those that have none.

    The table has stand-ins for the responses that are not continuous. Every regression has the
    `kept` columns, as it has the covariates.
    """

    marginal = False  # whether each predictor is adjusted for the covariates alone

    def __init__(
        self,
        result: Result,
        data: Dataset,
        wanted: Ints,
        horizon: Any = None,
        kept: Ints | tuple[()] = (),
    ) -> None:
        params, layout = result.fitted_params, data.schema.layout
        self.data, self.curved = data, result.shaped
        self.methods, self.selected = set[str](), False  # what the regressions so far have needed
        self.table = table = Table(with_stand_ins(data), params["weight_type"] == "frequency")
        self.source, self.outcomes, p = sources(data), outcomes(data, horizon), table.p
        # A survey's errors stay those of survey software, but a screen's tails are too far out.
        self.lifts = self.marginal or not table.strata
        self.wanted, self.predictors = (
            wanted[table.usable[wanted]],
            np.flatnonzero(table.usable[:p]),
        )
        always = np.union1d(unpenalised(result), kept).astype(np.intp)
        # A covariate's curve goes wherever the covariate does.
        for _, own, _ in data.variables:
            if np.isin(own[own < result.schema.source.size], always).all():
                always = np.union1d(always, own)
        self.unpenalised = always[table.usable[always]].tolist()
        self.also: list[int] = []  # to add to any selection, though they need not matter
        self.reason = self._first_reasons()[:, : layout.owner.size]
        self._pending, self._controls = self.reason == "", Controls(table)
        usable = (p + np.flatnonzero(table.usable[p:])).tolist()
        self._responses = [k for k in usable if k < p + layout.owner.size]
        self._latent = {}  # the columns and outcome of each such response, by its first column
        for outcome, part in zip(self.outcomes, layout.columns, strict=True):
            if table.coarse[(columns := list(range(p + part.start, p + part.stop)))[0]]:
                self._latent[columns[0]] = columns, outcome
                few = outcome.events(table.weight, table.subjects) < MIN_ROWS - NEGLIGIBLE
                self._withhold(np.arange(p), columns, reasons.FEW_EVENTS, few)

    @lazy
    def _explaining(self) -> dict[int, list[int] | None]:
        usable = self.table.p + np.flatnonzero(self.table.usable[self.table.p :])
        return {k: self._controls.select(k, self.unpenalised) for k in usable.tolist()}

    @lazy
    def _shares(self) -> Shares:
        return Shares(Missingness(self.table), self._explaining)

    @property
    def _adjusted_for(self) -> Ints:
        return self.predictors

    def _first_reasons(self) -> Any:
        """Return the reasons that need no regression."""
        table, p = self.table, self.table.p
        masks, kind, counted = table.masks, table.kind, table.masks * table.subjects
        others = counted[np.unique(kind[self._adjusted_for])].T
        parts = np.array_split(masks, 1 + len(masks) ** 2 // CACHE_CELLS)
        apart = np.concatenate([(part @ others < MIN_ROWS).any(axis=1) for part in parts])
        constant = ~table.varies & (table.counts >= MIN_ROWS)
        few = (masks @ counted[kind[p:]].T)[kind[:p]] < MIN_ROWS
        rare = np.zeros((p, 1), bool)
        rare[self.wanted, 0] = table.carriers(self.wanted) < MIN_CARRIERS
        return np.select(
            [constant[:p, None] | constant[p:], few, apart[kind[:p], None], rare],
            [reasons.CONSTANT, reasons.FEW_ROWS, reasons.APART, reasons.FEW_CARRIERS],
            "",
        ).astype(object)

    def __iter__(self) -> Iterator[Batch]:
        """Adjust for every predictor where the rows allow it, and else for selected ones."""
        self._require_overlap()
        for responses, alone in self._attempts(self.wanted):
            chosen = [self._explaining[k] for k in responses]
            dense = all(c is None or len(c) > _SPARSE + len(self.unpenalised) for c in chosen)
            every, least = self.predictors.tolist(), LEAST if dense else inf
            try:
                yield from self._fit(every, self.wanted, responses, least, selected=False)
            except NoEstimateError as error:
                final = alone and (None in chosen or str(error) in _FINAL)
                self._withhold(self.wanted, responses, str(error), final)
        left = self.wanted[self._open(self.wanted, self._responses).any(axis=1)]
        for source in np.unique(self.source[left]):
            levels = self.predictors[self.source[self.predictors] == source].tolist()
            yield from self._with_selected(left[self.source[left] == source], levels)

    def _require_overlap(self) -> None:
        """Withhold a response's effects if any predictor's part in it cannot be known.

        Selection could overlook that predictor, since the rows that would show its effect lack it.
        """
        for column, k in product(self.predictors.tolist(), self._responses):
            if (
                max(drivers := self._shares.missingness.drivers([column]), default=0)
                >= self.table.p
            ):
                try:
                    self._shares.driven(np.array([column, k]), drivers)
                except NoEstimateError as error:
                    self._withhold(self.wanted, [k], str(error))

    def _with_selected(self, targets: Ints, levels: list[int]) -> Iterator[Batch]:
        """Estimate one input's slopes, adjusted for the predictors chosen for it."""
        given = {*levels, *self.unpenalised}
        own = [self._controls.select(j, sorted(given - {j})) for j in levels]
        for responses, alone in self._attempts(targets):
            chosen = [*own, *(self._explaining[k] for k in responses)]
            try:
                if None in chosen:
                    raise NoEstimateError(reasons.DENSE)
                columns = sorted(given.union(self.also, *filter(None, chosen)))
                yield from self._fit(columns, targets, responses, 3 if alone else inf, True)
            except NoEstimateError as error:
                self._withhold(targets, responses, str(error), alone)

    def _attempts(self, targets: Ints) -> Iterator[tuple[list[int], bool]]:
        """Yield the responses that are still open, and whether it is their last chance.

        The continuous ones come together, which helps to place missing predictors, and then alone.
        """
        left = np.compress(self._open(targets, self._responses).any(axis=0), self._responses)
        continuous = left[~self.table.coarse[left]].tolist() if left.size else []
        # One whose absence has drivers would cost the others rows.
        together = [k for k in continuous if not self._shares.missingness.drivers_of(k)]
        alone = [*([k] for k in continuous), *(columns for columns, _ in self._latent.values())]
        for responses, last in [(together, len(together) == 1), *((k, True) for k in alone)]:
            if self._open(targets, responses).any():
                yield responses, last

    def _open(self, targets: Ints, responses: list[int]) -> Mask:
        return self._pending[targets].take([k - self.table.p for k in responses], 1)

    def _withhold(self, targets: Ints, responses: list[int], why: str, where: Any = True) -> None:
        """Close some effects, with the reason that they have no number, if any."""
        j, k = (self._open(targets, responses) & where).nonzero()
        cells = targets[j], np.array(responses)[k] - self.table.p
        self.reason[cells], self._pending[cells] = why, False

    def _fit(
        self,
        regressors: list[int],
        targets: Ints,
        responses: list[int],
        least: float,
        selected: bool,
    ) -> Iterator[Batch]:
        """Fit one regression, and yield the slopes that it still has to give."""
        table, missingness = self.table, self._shares.missingness
        drivers = missingness.drivers(regressors + responses)
        regressors = sorted({*regressors, *(c for c in drivers if c < table.p)})
        # Of collinear columns, the most often observed are kept.
        regressors.sort(key=table.counts.item, reverse=True)
        others = [c for c in drivers if c >= table.p and c not in responses]
        columns, r = np.array(regressors + responses + others), len(regressors)
        split = self._shares.split(columns, drivers, least)
        if outcome := self._latent.get(responses[0], (None, None))[1]:
            events = r * (LEAST if selected or r <= FEW_REGRESSORS else _EVENTS)
            split = self._shares.narrowed(split, columns, responses, outcome, events)
        yield from self._solve(missingness, split, columns, targets, responses, selected)

    def _solve(
        self,
        missingness: Missingness,
        split: Split,
        columns: Ints,
        targets: Ints,
        responses: list[int],
        selected: bool = False,
    ) -> Iterator[Batch]:
        """The same, once its rows and columns are settled."""
        table, outcome = self.table, self._latent.get(responses[0], (None, None))[1]
        dependent, confounded = table.dependencies(columns, split.used)
        if not dependent.keys().isdisjoint(responses):
            raise NoEstimateError(reasons.EXACT)
        columns = columns[~np.isin(columns, list(dependent))]
        tangled = [c for j, of in dependent.items() if j < table.p and of.size for c in (j, *of)]
        lost = {reasons.COLLINEAR: tangled, reasons.CONFOUNDED: [*confounded, *dependent]}
        unknown = np.hstack([np.flatnonzero(~table.usable), *lost.values()])
        # The predictor that got in by chance took this much of the residuals with it.
        optimism = 1 + (selected and self._controls.threshold / table.rarest_pair(columns))
        given = missingness, split, columns, responses, outcome, unknown
        try:
            fit = Regression(*given, optimism, self.lifts)
        except np.linalg.LinAlgError:
            raise NoEstimateError(reasons.UNSTABLE) from None
        self.selected |= selected
        if fit.method != "likelihood" or not table.having(columns)[split.used].all():
            self.methods.add(fit.method)
        lost[reasons.SEPARATED] = fit.regressors[fit.equation.diverged].tolist()
        for why, among in (each for each in lost.items() if each[1]):
            self._withhold(
                targets, responses, why, (targets[:, None] == among).any(1, keepdims=True)
            )
        left = targets[self._open(targets, responses).any(axis=1)]
        step = 1 + CACHE_CELLS // (len(responses) * max(table.weight.size, columns.size**2))
        for first in range(0, left.size, step):
            slopes = fit.slopes(some := left[first : first + step])
            if np.isnan(slopes.errors).all():  # a regression on fewer columns may do
                raise NoEstimateError(reasons.UNSTABLE)
            self._withhold(some, responses, reasons.UNSTABLE, np.isnan(slopes.errors))
            self._withhold(some, responses, reasons.FEW_CARRIERS, np.isnan(slopes.freedom))
            self._withhold(some, responses, "")
            yield fit, some, slopes
