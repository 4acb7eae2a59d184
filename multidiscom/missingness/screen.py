"""A first look, from sums alone, at whether the responses differ by who is missing."""

import numpy as np
from scipy.special import chdtri

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Mask
from multidiscom.inputs.patterns import unique_rows
from multidiscom.missingness.table import FALSE_ALARM, MIN_ROWS
from multidiscom.moments.sample import Standardized


def swayed(data: Standardized, errors: Floats | None = None) -> Mask:
    """Return the columns whose absence goes with a response's mean or its spread.

    Given the responses' `errors`, stored as the rows are, it looks at their means only.
    """
    p, count = data.n_predictors, len(data.observed)
    missing, kind = unique_rows(~data.observed.T)
    weight = data.observed[:, p:] * data.weight[:, None]
    total = np.maximum(weight.sum(axis=0), TINY)
    lacking = missing @ weight
    variance = lacking * (1 - lacking / total)

    def scores(values: Floats) -> Floats:
        sums = np.column_stack([np.bincount(data.pattern, each, count) for each in values.T])
        return (missing @ sums - lacking * sums.sum(axis=0) / total) ** 2

    y = data.values[:, p:] if errors is None else errors
    found = scores(y * data.ones[:, None]) * total / np.maximum((y**2).sum(axis=0), TINY)
    if errors is None:
        # The square of a response with two even levels is constant, hence the normal's as a floor.
        found = np.maximum(found, scores(y**2) / np.maximum(data.concentration[p:] * total - 1, 2))
    tested = np.minimum(lacking, total - lacking) >= MIN_ROWS
    passed = found > variance * chdtri(1, FALSE_ALARM / max(2 * tested.sum(), 1))
    return (tested & passed).any(axis=1)[kind]
