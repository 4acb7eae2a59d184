"""The checks of a time's status: what it marks, and whether leaving rows out would bias it."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError, warn
from multidiscom.families.parts import Record

_CHANCE, _MATERIAL = 1e-3, 0.05  # a p-value, and a difference between two shares


def require_both(time: Floats, event: Floats, name: str, marks: str) -> None:
    """A row with only a time or only a status is left out, which must not go with the status."""
    timed, sides = ~np.isnan(time), np.array([event > 0, event == 0])
    blank, total = (sides & ~timed).sum(axis=1), sides.sum(axis=1)
    # A few are censored at once, having never come back. If most are, zero stands for a blank.
    zeros = (sides[1] & (time == 0)).sum()
    blank[1] += zeros * (2 * zeros > total[1])
    if blank.any() and total.all() and np.ptp(blank / total) > _MATERIAL:
        from scipy.stats import fisher_exact  # slow to import

        if fisher_exact([blank, total - blank]).pvalue < _CHANCE:
            raise InputError(
                f"Response {name!r} has no time in {blank[0]:,} of the {total[0]:,} rows with an "
                f"event in {marks!r}, and in {blank[1]:,} of the {total[1]:,} without. Leaving "
                "those out would bias survival. Give a censored row the time when it was last "
                "followed. If a time really is unknown, make its status missing too."
            )
    unmarked = (timed & np.isnan(event)).sum()
    if total[0] and not total[1] and unmarked > _MATERIAL * timed.sum():
        raise InputError(
            f"Column {marks!r} is 1 or blank, so the {unmarked:,} rows that have a time in "
            f"{name!r} and no event would be left out. Write 0 for a censored time. If a status "
            "really is unknown, make its time missing too."
        )


def require_apart(timed: Sequence[tuple[str, Record]]) -> None:
    """Refuse two times of which one is censored by the other's event: the causes compete."""
    for (name, own), (other, rival) in permutations(timed, 2):
        exposed = (rival.marks["event"] > 0) & (own.value >= rival.value)
        cut = (exposed & (own.value == rival.value) & (own.marks["event"] == 0)).sum()
        # By chance some would go on, unless all the times end together.
        early = rival.value[exposed] < np.nanmax(rival.value, initial=0)
        if cut > 1 and (early.sum() > 1) and not (own.value > rival.value)[exposed].any():
            message = (
                f"In {cut:,} rows {name!r} is censored by the event of {other!r}, so the two are "
                f"competing risks, and a curve for {name!r} alone overstates its chance. Give one "
                "time with a status that names the first event, as in Survival(event='status', "
                "censored='none'), and use predict_incidence."
            )
            if cut > _MATERIAL * own.seen.sum():
                raise InputError(message)
            warn(message)
