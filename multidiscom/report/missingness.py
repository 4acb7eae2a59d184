"""Exact tests of whether missingness depends on observed values.

Each test splits the subjects at a value of one variable and counts how many on each side lack a
modality or a response. Under missingness completely at random that count is hypergeometric,
whatever the variable's ties, tails or rarity, and however small the groups. One Bonferroni
correction covers every split that was looked at.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs import Dataset
from multidiscom.inputs.patterns import modality_presence

QUANTILES = np.arange(1, 10) / 10
BLOCK_CELLS = 2**20


def missingness_evidence(data: Dataset, alpha: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `dependence` and `gaps` tables of a diagnosis. If values are missing completely at
    random, the chance that either has a row is at most `alpha`."""
    from scipy.stats import hypergeom

    schema = data.schema
    absent = np.vstack([~modality_presence(data).T, np.isnan(data.Y).T])
    targets = np.flatnonzero(absent.any(axis=1) & ~absent.all(axis=1))
    absent, modalities = absent[targets], int(np.sum(targets < len(schema.modality_names)))
    names = np.array([*schema.modality_names, *schema.response_names], dtype=object)[targets]
    variables = np.array(schema.column_names, dtype=object)
    # Each decile is tested in both directions, and each modality's gap at both ends.
    n_tests = max(2 * len(variables) * (len(QUANTILES) * len(targets) + modalities), 1)
    log_factorial = gammaln(np.arange(len(data.X) + 1) + 1)

    def choose(n: Ints, k: Ints) -> Floats:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    def significant(side: str, start: int, *split: Any) -> pd.DataFrame:
        """Of the `n` subjects with a variable, `lacking` lack a target: `k` of the `inner` ones."""
        threshold, n, lacking, inner, k = split = np.broadcast_arrays(*split)
        # A tail is at least as likely as its first term, which is cheap and rules out most splits.
        first = choose(lacking, k) + choose(n - lacking, inner - k) - choose(n, inner)
        target, column = at = np.nonzero(first <= np.log(alpha / n_tests))
        threshold, n, lacking, inner, k = (each[at] for each in split)
        # A shortage of absences on the inner side is an excess on the outer.
        excess = k / inner > lacking / n
        k, inner = np.where(excess, k, lacking - k), np.where(excess, inner, n - inner)
        table = {
            "missing": names[target],
            "variable": variables[start + column],
            "side": np.where(excess, side, "<").astype(object),
            "threshold": threshold,
            "n": inner,
            "share": k / inner,
            "share_elsewhere": (lacking - k) / (n - inner),
            "p_value": n_tests * hypergeom.sf(k - 1, n, lacking, inner),
        }
        return pd.DataFrame(table, [first[at], target, start + column])[table["p_value"] <= alpha]

    trends, gaps, indicator = [], [], absent.astype(float)
    for start, values in _column_blocks(data, len(targets)):
        n, lacking = _count(indicator, ~np.isnan(values))
        for decile in _deciles(values).T:
            above = _count(indicator, values >= decile[:, None])
            trends.append(significant(">=", start, decile, n, lacking, *above))
        for sign, side in [(1, ">="), (-1, "<=")]:
            edge, k = _beyond_observed(sign * values, absent[:modalities])
            gaps.append(significant(side, start, sign * edge, n, lacking[:modalities], k, k))
    trend, gap = (pd.concat(parts).sort_index(kind="stable") for parts in (trends, gaps))
    trend = trend[~trend.index.droplevel(0).duplicated()]
    return trend.reset_index(drop=True), gap.drop(columns="share").reset_index(drop=True)


def _column_blocks(data: Dataset, n_targets: int) -> Iterator[tuple[int, Floats]]:
    """The columns of X and then Y in blocks, transposed, each with its first column's position."""
    width = max(1, BLOCK_CELLS // max(len(data.X), n_targets))
    for offset, matrix in [(0, data.X), (data.X.shape[1], data.Y)]:
        for start in range(0, matrix.shape[1], width):
            block = matrix[:, start : start + width].T.copy()
            # R's NA is a signalling NaN, which fmin and fmax do not skip.
            block[np.isnan(block)] = np.nan
            yield offset + start, block


def _count(absent: Floats, subjects: Mask) -> tuple[Ints, Ints]:
    """Per variable, the number of these subjects; and per target too, how many lack it."""
    return subjects.sum(axis=1), (absent @ subjects.T.astype(float)).astype(np.intp)


def _deciles(values: Floats) -> Floats:
    ordered = np.sort(values, axis=1)
    ranks = np.outer((~np.isnan(values)).sum(axis=1), QUANTILES).astype(np.intp)
    # Splitting at the minimum splits nothing, so a mostly zero variable is split just above it.
    second = np.fmin.reduce(np.where(ordered > ordered[:, :1], ordered, np.nan), axis=1)
    return np.maximum(np.take_along_axis(ordered, ranks, axis=1), second[:, None])


def _beyond_observed(values: Floats, absent: Mask) -> tuple[Floats, Ints]:
    """Per target and variable, the lowest and the number of those above all who have the target."""
    lowest, count = np.empty((2, len(absent), len(values)))
    for target, rows in enumerate(absent):
        others = values[:, rows]
        beyond = others > np.fmax.reduce(values[:, ~rows], axis=1)[:, None]
        lowest[target] = others.min(axis=1, where=beyond, initial=np.inf)
        count[target] = beyond.sum(axis=1)
    return lowest, count.astype(np.intp)
