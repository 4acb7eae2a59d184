"""A model's predictions for a cohort, as targets. A modality may be hidden from it."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.families import Law
from multidiscom.families.base import SIX_DIGITS
from multidiscom.inputs import Dataset
from multidiscom.inputs.patterns import absent_columns, pattern_table
from multidiscom.performance.sampling import Sample
from multidiscom.performance.targets import Target, targets
from multidiscom.result import Result


class Cohort:
    """Rows on which a model is judged. `rows` and `horizons` are by response, of those it has."""

    def __init__(self, result: Result, data: Dataset, horizon: Any, role: str = "horizon") -> None:
        self.result, self.data = result, data
        self.sample = Sample.of(data, result.fitted_params["weight_type"])
        self.responses = dict(zip(data.schema.response_names, data.responses, strict=True))
        seen = {name: y.seen & (data.weights > 0) for name, (_, y) in self.responses.items()}
        self.rows = {name: rows for name, rows in seen.items() if rows.any()}
        self._horizon, self._role = horizon, role

    def horizon(self, name: str) -> float:
        """Return the time at which any risks are judged: by default, about the median event's."""
        family: Any = self.responses[name][0]
        if not family.timed:
            return np.nan
        y, given = self.responses[name][1].take(self.rows[name]), self._horizon
        given = given.get(name) if isinstance(given, dict) else given
        strata = y.marks.get("strata", np.zeros(1)).astype(int)
        last = min(family.ends[np.take(family.baseline_of, strata)].min(), y.value.max())
        if given is None:
            ended = y.value[y.marks["event"] > 0]
            return min(float(f"{np.median(ended if ended.size else y.value):.2g}"), last)
        if isinstance(given, bool) or not (isinstance(given, Real) and 0 < float(given) <= last):
            raise InputError(
                f"{self._role} must lie within the follow-up of {name!r}, above 0 and up to "
                f"{last:g}, in both these rows and the model's own; got {given!r}."
            )
        return float(given)

    def targets(
        self, names: Collection[str], among: Mask | bool = True, hidden: Collection[str] = ()
    ) -> dict[str, list[Target]]:
        """Return some responses' targets among some rows, without any `hidden` modality."""
        used, found = np.flatnonzero(among & (self.data.weights > 0)), {}
        laws = dict(zip(self.responses, self._laws(self.data.X[used], hidden), strict=True))
        for name in names:
            if (rows := self.rows[name] & among).any():
                (family, y), law = self.responses[name], laws[name].take(rows[used])
                rest = self.sample.take(rows), self.horizon(name)
                found[name] = targets(name, family, y.take(rows), law, *rest)
        return found

    def _laws(self, X: Floats, hidden: Collection[str]) -> list[Law]:
        result = self.result
        shown = np.where(absent_columns(result.schema, hidden), np.nan, X) if hidden else X
        # These subjects did have the modality, so they do not get the shift for its absence.
        shift = result.levels(X) - result.levels(shown)
        pairs = zip(result.laws(shown), result.schema.layout.columns, strict=True)
        return [law._replace(mean=law.mean + shift[:, own]) for law, own in pairs]

    def is_training(self) -> bool:
        """Whether it has the training rows' patterns and, where they can be checked, means."""
        census, model, data = self.result.census, self.result.predictor_model, self.data
        seen, p = ~np.isnan(data.X), data.X.shape[1]
        if not np.array_equal(pattern_table(seen, data.schema), census.patterns):
            return False
        gaps = data.weights @ np.nan_to_num((data.X - model.mean[:p]) / model.scale[:p])
        unknown = census.reweighted or census.weighted != (data.weight is not None)
        return bool(unknown or np.median(np.abs(gaps)) < SIX_DIGITS * data.weights.sum())
