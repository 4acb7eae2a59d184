"""Which share of each row a regression keeps."""

import numpy as np

from multidiscom._typing import Ints
from multidiscom.inference import reasons
from multidiscom.missingness.drivers import Missingness, Split


def split_rows(
    missingness: Missingness,
    columns: Ints,
    drivers: list[int],
    explaining: dict[int, list[int] | None],
) -> Split:
    """Weigh the rows for a regression, given each response's selected predictors."""
    table = missingness.table
    driven = [c for c in columns.tolist() if missingness.drivers_of(c)]
    complete, predictors = table.having(driven + drivers), [c for c in drivers if c < table.p]
    if predictors != drivers and (split := missingness.weighted(complete, drivers, predictors)):
        return split
    if predictors != drivers and table.coarse[[*columns, *drivers]].any():
        raise reasons.NoEstimateError(reasons.RULED_OUT)
    given = {c: [d for d in drivers if d != c] for c in driven}
    for k in columns[columns >= table.p].tolist() if driven else ():
        steady = [c for c in explaining[k] or () if not missingness.drivers_of(c)]
        given[k] = sorted({*given.get(k, predictors), *steady})
    if all(missingness.looks_normal(*item) for item in given.items() if not table.coarse[item[0]]):
        return Split(np.ones(complete.size))
    if predictors != drivers:
        raise reasons.NoEstimateError(reasons.NO_OVERLAP)
    # A choice of rows by their predictors leaves the regression as it was.
    return Split(complete.astype(float), "subset likelihood")
