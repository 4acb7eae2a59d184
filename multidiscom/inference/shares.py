"""Which share of each row a regression keeps, and whether that leaves room for it."""

from dataclasses import dataclass, replace

import numpy as np

from multidiscom._guards import NEGLIGIBLE
from multidiscom._typing import Ints, Mask
from multidiscom.inference import reasons
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.reasons import NoEstimateError
from multidiscom.missingness.drivers import Missingness, Split
from multidiscom.missingness.table import MIN_ROWS

MAX_FILLED = 200  # columns: the cost of using incomplete rows grows as their fourth power
_MAX_CONTRASTS = 5  # with absent regressors, the cost grows as their fifth power


@dataclass(frozen=True)
class Shares:
    """Weighs the rows of regressions, given the predictors selected for each response."""

    missingness: Missingness
    explaining: dict[int, list[int] | None]

    def split(self, columns: Ints, drivers: list[int], least: float) -> Split:
        """Return the shares, if the rows are plenty or there are at `least` so many a column."""
        table = self.missingness.table
        complete, rows = table.having(columns), table.observed[columns[columns >= table.p]].any(0)
        if columns.size > MAX_FILLED:
            swayed = max(drivers, default=0) >= table.p and not complete[rows].all()
            if swayed or table.subjects @ complete <= columns.size:
                raise NoEstimateError(reasons.DENSE)
            rows = complete
        elif not table.having(columns[columns < table.p])[rows].all():
            rows = np.ones_like(rows)  # those with no response still inform the filling
        split = Split(rows.astype(float))
        self._require_room(columns, rows, rows, least)
        if drivers and not complete[rows].all():
            split = self.driven(columns, drivers)
            self._require_room(columns, split.kept > 0, rows, least)
        return split

    def _require_room(self, columns: Ints, kept: Mask, rows: Mask, least: float) -> None:
        table = self.missingness.table
        if (pair := table.rarest_pair(columns, kept)) < MIN_ROWS:
            raise NoEstimateError(reasons.APART)
        # Plenty is two rows a column with nothing missing, and up to five otherwise.
        if pair < min(5 - 3 * pair / float(table.subjects @ rows), least) * columns.size:
            raise NoEstimateError(reasons.DENSE)

    def driven(self, columns: Ints, drivers: list[int]) -> Split:
        """Return the shares for columns whose absence has drivers."""
        missingness, table = self.missingness, self.missingness.table
        driven = [c for c in columns.tolist() if missingness.drivers_of(c)]
        complete, predictors = table.having(driven + drivers), [c for c in drivers if c < table.p]
        swayed = predictors != drivers
        if swayed and (split := missingness.weighted(complete, drivers, predictors)):
            return split
        if swayed and table.coarse[[*columns, *drivers]].any():
            raise NoEstimateError(reasons.RULED_OUT)
        given = {c: [d for d in drivers if d != c] for c in driven}
        for k in columns[columns >= table.p].tolist():
            steady = [c for c in self.explaining[k] or () if not missingness.drivers_of(c)]
            given[k] = sorted({*given.get(k, predictors), *steady})
        if all(missingness.looks_normal(c, given[c]) for c in given if not table.coarse[c]):
            return Split(np.ones(complete.size))
        if swayed:
            raise NoEstimateError(reasons.NO_OVERLAP)
        # A choice of rows by their predictors leaves the regression as it was.
        return Split(complete.astype(float), "subset likelihood")

    def narrowed(
        self, split: Split, columns: Ints, responses: list[int], outcome: Outcome, events: float
    ) -> Split:
        """Return the shares for a response that is not continuous, and needs so many `events`.

        Its likelihood is right only if the absent regressors that matter are normal. So no share
        is blanked, and a row must have those that do not look it.
        """
        table = self.missingness.table
        regressors = columns[columns < table.p]
        required = [c for c in regressors.tolist() if not self._fillable(c, regressors, responses)]
        kept = split.kept * table.having(required)
        if split.blanked is None and (kept < split.kept).any():
            split = Split(kept, "subset likelihood")
        split, answered = replace(split, kept=kept, blanked=None), table.observed[responses[0]]
        pair, answered = table.rarest_pair(regressors, (kept > 0) & answered), (kept > 0) & answered
        if (found := outcome.events(table.weight * kept, table.subjects)) < MIN_ROWS - NEGLIGIBLE:
            raise NoEstimateError(reasons.FEW_EVENTS)
        if found * pair < events * (table.subjects @ answered):
            raise NoEstimateError(reasons.DENSE_EVENTS)
        return split

    def _fillable(self, column: int, regressors: Ints, responses: list[int]) -> bool:
        table, chosen = self.missingness.table, [self.explaining[k] for k in responses]
        seen = table.observed[column]
        if seen.all() or len(responses) > _MAX_CONTRASTS:
            return False
        if all(each is not None and column not in each for each in chosen):
            return True
        # It is filled from the regressors that are seen wherever it is, and elsewhere too.
        wider = (table.observed[regressors] >= seen).all(axis=1)
        wider &= table.kind[regressors] != table.kind[column]
        return self.missingness.looks_normal(column, np.sort(regressors[wider]).tolist())
