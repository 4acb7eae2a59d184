"""Values far from the rest of their column: undeclared codes, other spikes, and lone slips."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Mask
from multidiscom.inputs.codes import USUAL_CODES, Missing, code_text, has_no_codes, is_unmistakable
from multidiscom.inputs.messages import Finding, listing
from multidiscom.inputs.summaries import N_EXTREMES, ColumnSummary

_Cases = dict[tuple[int, int], tuple[Floats, int]]  # by end and column: the values, and their rows
_FEWEST_TO_BOUND = 15  # values; the bounds of fewer would say too much of those subjects
_FEWEST_TO_DOMINATE = 32  # values; among fewer, chance alone can give one most of the variance


def code_findings(
    summary: ColumnSummary, names: Sequence[str], missing: Missing
) -> Iterator[Finding]:
    """Name the values that are codes for a missing value, and then those that may be."""
    spikes = {(end, j): [summary.extremes[end, 0, j]] for end, j in np.argwhere(_spikes(summary))}
    certain: _Cases = {}
    doubtful: _Cases = {}
    for end, j in np.argwhere(np.isin([summary.lowest, summary.highest], USUAL_CODES)):
        if codes := _far_codes(summary, end, j):
            spikes[end, j] = codes
    for (end, j), found in sorted(spikes.items(), key=lambda item: item[0][::-1]):
        if has_no_codes(missing, names[j]):
            continue
        values, ties = np.array(found) * (-1 if end else 1), summary.ties[end, : len(found), j]
        sure = (np.isin(values, USUAL_CODES) & is_unmistakable(values) & (ties > 1)).any()
        (certain if sure else doubtful)[end, j] = values, int(ties.sum())
    for cases, fatal in ((certain, True), (doubtful, False)):
        if cases:
            yield Finding(_spike_message(cases, names, fatal), fatal)


def slip_findings(summary: ColumnSummary, names: Sequence[str]) -> Iterator[Finding]:
    """Name the rows with over nine tenths of the squares of a column that is not mostly tied."""
    n = summary.n_observed
    varied = (n >= _FEWEST_TO_DOMINATE) & (2 * summary.ties.max(axis=(0, 1)) < n)
    with np.errstate(all="ignore"):
        squares = (np.array([summary.lowest, summary.highest]) - summary.mean) ** 2
        dominant = varied & (squares > 0.9 * summary.squares)
    strays = [
        f"{names[j]} in row {summary.extreme_rows[end, j]}" for j, end in np.argwhere(dominant.T)
    ]
    if strays:
        yield Finding(
            f"One value holds nearly all the variance of its column: {listing(strays)}. If it is a "
            "code for a missing value or a slip, it will distort the fit: set it to NaN."
        )


def coarse_bounds(summary: ColumnSummary, names: Sequence[str]) -> dict[str, list[float]]:
    """For each column, 0 or a signed power of two on either side of its values.

    They are all that a model keeps of the extremes, and give away no subject's value.
    """
    reach = np.clip(-summary.extremes[:, 0], 0, 2.0**30)
    # A response may share a predictor's name.
    place, distinct = pd.factorize(np.array(names, dtype=object))
    widest = np.zeros((len(distinct), 2))
    np.maximum.at(widest, place, reach.T)
    powers = 2 ** np.ceil(np.log2(np.maximum(widest, 1))) * (widest > 0)
    kept = np.unique(place[summary.n_observed >= _FEWEST_TO_BOUND])
    return dict(zip(distinct[kept], (powers[kept] * [-1, 1] + 0.0).tolist(), strict=True))


def _far_codes(summary: ColumnSummary, end: int, j: int) -> list[float]:
    """The outermost values at one end, if they are usual codes and a wide gap sets them apart."""
    values, ties = summary.extremes[end, :, j], summary.ties[end, :, j]
    sign = -1 if end else 1
    is_code = np.isin(sign * values, USUAL_CODES) & (values < 0)
    # The other end may have codes too.
    others = summary.extremes[1 - end, :, j]
    real = ~(np.isin(-sign * others, USUAL_CODES) & (others < 0))
    opposite = -others[real.argmax()]
    for k in range(int(np.cumprod(is_code[:-1]).sum()), 0, -1):
        code, nearest, count = values[k - 1], values[k], ties[:k].max()
        gap, width = nearest - code, opposite - nearest
        if not np.isfinite(nearest) or gap < -code / 2:
            continue
        wrong_sign = end == 0 and nearest >= 0
        if is_unmistakable(sign * code):
            far = wrong_sign or gap > (width if count > 1 else 10 * width)
        elif count == 1 or width <= 0:
            far = False
        elif end and -code < 10:
            # Sparse counts reach 9 by chance, but seldom five times with nothing between.
            far = count >= 5 and gap > 2 * width
        else:
            far = gap > width or (wrong_sign and code < -1)
        if far:
            return values[:k].tolist()
    return []


def _spikes(summary: ColumnSummary) -> Mask:
    """Where a repeated value other than 0 is over three times the rest's range away from it."""
    outermost, following = summary.extremes[:, 0], summary.extremes[:, 1]
    with np.errstate(all="ignore"):
        far = following - outermost > 3 * (-outermost[::-1] - following)
    return far & (summary.ties[:, 0] > 1) & (outermost != 0) & summary.has_distinct(N_EXTREMES)


def _spike_message(cases: _Cases, names: Sequence[str], certain: bool) -> str:
    places = [
        f"{' and '.join(map(code_text, values))} in {names[j]!r} ({count:,} of its rows)"
        for (_, j), (values, count) in cases.items()
    ]
    found = ", ".join(places[:8]) + (f" and {len(places) - 8} more" if len(places) > 8 else "")
    (_, j), (values, _) = next(iter(cases.items()))
    declared = f"missing={{{names[j]!r}: [{', '.join(map(code_text, values))}]}}"
    verdict = "are codes for a missing value" if certain else "may be codes for a missing value"
    return (
        f"These values lie far from all others in their column, and {verdict}: {found}. Declare "
        f"them, as in {declared}; or, if they are real, pass missing={{{names[j]!r}: []}}."
    )
