"""One predictor at a time, adjusted for the covariates, in the rows that have them all."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from multidiscom._guards import NEGLIGIBLE
from multidiscom._typing import Ints
from multidiscom.inference import reasons
from multidiscom.inference.reasons import NoEstimateError
from multidiscom.inference.regressions import LEAST, Batch, Regressions
from multidiscom.missingness.drivers import Missingness, Split
from multidiscom.missingness.table import MIN_ROWS


class Markers(Regressions):
    """The `Regressions` of a screen, in which no marker's row depends on another marker."""

    marginal = True

    @property
    def _adjusted_for(self) -> Ints:
        return np.array(self.unpenalised, np.intp)

    def __iter__(self) -> Iterator[Batch]:
        table = self.table
        missingness = Missingness(table, np.r_[self._adjusted_for, table.p : len(table.values)])
        alike: dict[int, list[int]] = {}  # continuous responses with the same rows share a fit
        for k in self._responses:
            if not table.coarse[k]:
                alike.setdefault(table.kind[k], []).append(k)
        each = [*alike.values(), *(columns for columns, _ in self._latent.values())]
        for source in np.unique(self.source[self.wanted]):
            targets = self.wanted[self.source[self.wanted] == source]
            regressors = list(dict.fromkeys([*self.unpenalised, *self._with_terms(source)]))
            for responses in (k for k in each if self._open(targets, k).any()):
                try:
                    split = self._split(missingness, regressors, responses)
                    columns = np.array(regressors + responses)
                    yield from self._solve(missingness, split, columns, targets, responses)
                except NoEstimateError as error:
                    self._withhold(targets, responses, str(error))

    def _with_terms(self, source: int) -> list[int]:
        """Return an input's columns, and those of every variable that shares a term with it."""
        own, size = self.source == source, 0
        while size < (size := int(own.sum())):
            for _, columns, _ in self.data.variables:
                if own[columns].any() and not np.isin(columns, self.unpenalised).any():
                    own[columns] = True
        return self.predictors[own[self.predictors]].tolist()

    def _split(
        self, missingness: Missingness, regressors: list[int], responses: list[int]
    ) -> Split:
        """Keep the complete rows, and weight them if a response sways who is complete."""
        table, columns = self.table, regressors + responses
        complete, drivers = table.having(columns), missingness.drivers(columns)
        split = Split(complete.astype(float), "likelihood")
        if (predictors := [c for c in drivers if c < table.p]) != drivers:
            if not (weighted := missingness.weighted(complete, drivers, predictors)):
                raise NoEstimateError(reasons.RULED_OUT)
            split = replace(weighted, blanked=None)
        if table.subjects @ split.used < max(MIN_ROWS, LEAST * len(columns)):
            raise NoEstimateError(reasons.FEW_COMPLETE)
        if outcome := self._latent.get(responses[0], (None, None))[1]:
            events = outcome.events(table.weight * split.kept, table.subjects) + NEGLIGIBLE
            if events < MIN_ROWS:
                raise NoEstimateError(reasons.FEW_EVENTS)
            if events < LEAST * len(regressors):
                raise NoEstimateError(reasons.DENSE_EVENTS)
        return split
