"""Weights for a fit in which a response decides who has a predictor, as in a case-control study.

The likelihood allows for that only as far as the predictor is normal. Otherwise the rows are
split as `infer` splits them, which makes the absence completely random again.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import warn
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing
from multidiscom.inputs.patterns import modality_presence, unique_rows
from multidiscom.missingness.drivers import Missingness, Split
from multidiscom.missingness.screen import swayed
from multidiscom.missingness.table import Table
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.tuning.latent import with_stand_ins

_STRAY = 0.1  # of the rows that have a modality: a column that fewer lack goes with the rest


class Balanced(NamedTuple):
    """Rows to fit, the given row behind each if they were split, and the predictors why."""

    data: Dataset
    source: Ints | None = None
    predictors: tuple[str, ...] = ()


def balanced(data: Dataset, frequencies: bool) -> Balanced:
    """Split the rows, if a response sways who has a predictor that does not look normal."""
    if not np.isnan(data.X).any():
        return Balanced(data)
    numbers, p = with_stand_ins(data), data.X.shape[1]
    missing, present = np.isnan(data.X), modality_presence(data)[:, data.schema.modality]
    stray = missing & present
    stray &= stray.sum(axis=0) < _STRAY * present.sum(axis=0)
    kinds, kind = unique_rows((missing & ~stray).T)
    gaps = Sample.of(np.where(kinds.T, np.nan, 0.0), numbers.Y, data.weight)
    suspects = np.flatnonzero(swayed(Standardized.of(gaps, len(kinds), frequencies))[kind])
    if not suspects.size:
        return Balanced(data)

    mean = np.nansum(data.X, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    missingness = Missingness(Table(replace(numbers, X=np.where(stray, mean, data.X)), frequencies))
    usable = suspects[missingness.table.usable[suspects]].tolist()
    driven = [j for j in usable if max(missingness.drivers([j]), default=0) >= p]
    drivers = missingness.drivers(driven)
    if all(missingness.looks_normal(j, [d for d in drivers if d != j]) for j in driven):
        return Balanced(data)
    names = tuple(data.schema.feature_names[j] for j in driven)
    complete = missingness.table.having(driven + drivers)
    split = missingness.weighted(complete, drivers, [j for j in drivers if j < p])
    if split is None:
        warn(
            f"A response rules some subjects out of having {listing(names)}, which do not look "
            "normal. Only a normal model can speak for those subjects, so the fit may be biased. "
            "Transform skewed columns, or fit without these.",
        )
        return Balanced(data)
    blank = np.array([*driven, *(c for c in drivers if missingness.drivers_of(c))])
    return Balanced(*_split_rows(data, missingness.table, split, blank), names)


def _split_rows(data: Dataset, table: Table, split: Split, blank: Ints) -> tuple[Dataset, Ints]:
    """Return the kept shares, the rows that were not split, and the blanked shares."""
    assert split.blanked is not None
    p, layout = table.p, data.schema.layout
    weight = data.weights
    rows = np.flatnonzero(weight > 0)
    # The kept shares are far below one, yet tell as much as their effective number of subjects.
    kept = table.weight * split.kept
    kept = split.kept * kept.sum() / (kept**2 / table.subjects).sum()
    left = 1 - table.weight @ kept / (table.weight @ split.used)
    blanked = split.blanked * max(left, 0) * (table.weight @ split.used)
    shares: Floats = np.r_[kept + ~split.used, blanked / (table.weight @ split.blanked)]
    source, is_blank = np.tile(rows, 2)[shares > 0], np.flatnonzero(shares > 0) >= rows.size
    data = data.take(source)
    # Without those predictors, a response that is not continuous needs them to be normal.
    lost = layout.owner[~layout.is_continuous | np.isin(p + np.arange(layout.owner.size), blank)]
    data.X[np.ix_(is_blank, blank[blank < p])] = data.Y[np.ix_(is_blank, lost)] = np.nan
    return replace(data, weight=weight[source] * shares[shares > 0]), source
