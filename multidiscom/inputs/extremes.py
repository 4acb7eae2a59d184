"""Values far from the rest of their column: undeclared codes, other spikes, and lone slips."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.codes import Missing, code_text, codes_of, is_unmistakable, is_usual
from multidiscom.inputs.messages import Finding, listing
from multidiscom.inputs.summaries import N_EXTREMES, ColumnSummary

_FEWEST_TO_BOUND = 15  # values; the bounds of fewer would say too much of those subjects
_FEWEST_TO_DOMINATE = 32  # values; among fewer, chance alone can give one most of the variance


class _Spike(NamedTuple):
    """The far values at one end of a column."""

    values: Floats
    n_rows: int
    certain: bool


def code_findings(
    summary: ColumnSummary, names: Sequence[str], missing: Missing
) -> Iterator[Finding]:
    """Name the values that are codes for a missing value, and then those that may be."""
    values = summary.extremes * np.reshape([1, -1], (2, 1, 1))
    # Only a value beyond 0, as seen from the column's other values, counts as a usual code.
    is_code = is_usual(values) & (summary.extremes < 0)
    spikes = {}
    for j, end in np.argwhere(_far_and_repeated(summary).T).tolist():
        value = values[end, :1, j]
        certain = bool(is_usual(value) & is_unmistakable(value))
        spikes[j, end] = _Spike(value, summary.ties[end, 0, j], certain)
    suspects = is_code[:, 0] | (is_code & (summary.ties > 1)).any(axis=1)
    for j, end in np.argwhere(suspects.T).tolist():
        if spike := _far_codes(
            summary.extremes[..., j], summary.ties[..., j], is_code[..., j], end
        ):
            spikes[j, end] = spike
    found = [(names[j], spikes[j, end]) for j, end in sorted(spikes)]
    found = [(name, spike) for name, spike in found if codes_of(missing, name) != []]
    for certain in (True, False):
        if cases := [(name, spike) for name, spike in found if spike.certain == certain]:
            yield Finding(_spike_message(cases, certain), fatal=certain)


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
    bounds = 2 ** np.ceil(np.log2(np.maximum(widest, 1))) * (widest > 0) * [-1, 1] + 0.0
    kept = np.unique(place[summary.n_observed >= _FEWEST_TO_BOUND])
    return dict(zip(distinct[kept], bounds[kept].tolist(), strict=True))


def _far_codes(extremes: Floats, ties: Ints, is_code: Mask, end: int) -> _Spike | None:
    """The usual codes at one end of a column, if a wide gap sets them apart from the rest."""
    opposite = -extremes[1 - end, is_code[1 - end].argmin()]  # that end may have codes too
    values, counts, codes = extremes[end], ties[end], is_code[end]
    sign = -1 if end else 1
    # A lone slip further out does not hide them.
    reach = int(np.cumprod((codes | (counts == 1))[:-1]).sum())
    for k in np.flatnonzero(codes[:reach] & np.isfinite(values[1 : reach + 1]))[::-1]:
        outer = np.flatnonzero(codes[: k + 1])
        code, nearest, repeats = values[k], values[k + 1], counts[outer].max()
        gap, width = nearest - code, opposite - nearest
        wrong_sign = end == 0 and nearest >= 0
        apart = gap >= -code / 2 and (gap > width or (wrong_sign and code < -1))
        if not is_unmistakable(sign * code):
            # Sparse counts reach 9 by chance, but seldom five times with nothing between.
            enough = repeats >= 5 and gap > 2 * width if end and -code < 10 else repeats > 1
            far = apart and enough and width > 0
        elif repeats > 1:
            # A skewed column may be top-coded at 999, but none is cut off at -999.
            far = apart or (end == 0 and gap > width / 4)
        else:
            far = apart and (wrong_sign or gap > 10 * width)
        if far:
            found = sign * values[outer]
            certain = apart and (is_unmistakable(found) & (counts[outer] > 1)).any()
            return _Spike(found, counts[outer].sum(), bool(certain))
    return None


def _far_and_repeated(summary: ColumnSummary) -> Mask:
    """Where a repeated value other than 0 is over three times the rest's range away from it."""
    outermost, following = summary.extremes[:, 0], summary.extremes[:, 1]
    with np.errstate(all="ignore"):
        far = following - outermost > 3 * (-outermost[::-1] - following)
    return far & (summary.ties[:, 0] > 1) & (outermost != 0) & summary.has_distinct(N_EXTREMES)


def _spike_message(cases: list[tuple[str, _Spike]], certain: bool) -> str:
    places = [
        f"{' and '.join(map(code_text, spike.values))} in {name!r} ({spike.n_rows:,} of its rows)"
        for name, spike in cases
    ]
    name, spike = cases[0]
    return (
        "These values lie far from all others in their column, and "
        f"{'are' if certain else 'may be'} codes for a missing value: "
        f"{listing(places, show=str)}. Declare them, as in missing={{{name!r}: "
        f"[{', '.join(map(code_text, spike.values))}]}}; or, if they are real, "
        f"pass missing={{{name!r}: []}}."
    )
