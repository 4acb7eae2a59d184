"""Competing causes: the chance of each first event, averaged over what absent predictors may be."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multidiscom._guards import CACHE_CELLS, TINY
from multidiscom._typing import Floats, Ints
from multidiscom.families.base import SIX_DIGITS
from multidiscom.families.links import normal_rule
from multidiscom.families.parts import Law

MAX_CAUSES = 8
_MAX_NODES = 400  # of a product Gauss-Hermite rule, about


def event_free(law: Law, hazards: Floats) -> Floats:
    """Return the chance of no event, given cumulative baseline hazards (rows, times, causes)."""
    found = np.empty(hazards.shape[:2])
    for rows, risks, weights in _scenarios(law, hazards.shape[1]):
        found[rows] = np.exp(-hazards[rows] @ risks.swapaxes(1, 2)) @ weights
    return found


def incidence(law: Law, grid: Floats, hazards: Floats, step: Ints, cause: int) -> Floats:
    """Return the chance of a first event of one cause, at baseline hazards (times, causes).

    The causes' hazards are proportional within each step of a `grid` of them, which starts at zero.
    Each time lies just after its `step`.
    """
    grid = grid[: step.max(initial=0) + 1]
    ends, before = np.r_[grid, hazards], np.r_[: len(grid) - 1, step]
    rises, found = np.maximum(ends[1:] - ends[before], 0), np.empty((len(law.mean), step.size))
    for rows, risks, weights in _scenarios(law, len(ends)):
        alive = np.exp(risks @ -ends.T)
        gains = np.maximum(alive[..., before] - alive[..., 1:], 0) / (risks @ rises.T + TINY)
        gains = ((weights * risks[..., cause])[:, None] @ gains)[:, 0] * rises[:, cause]
        whole, last = np.split(gains, [len(grid) - 1], axis=1)
        found[rows] = np.pad(whole, ((0, 0), (1, 0))).cumsum(axis=1)[:, step] + last
    return found


def _scenarios(law: Law, cost: int) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield batches: rows, their relative hazards (rows, nodes, causes), and the nodes' weights."""
    variances, axes = np.linalg.eigh(law.hidden)
    spreads = np.sqrt(np.maximum(variances, 0))
    # So many nodes along an axis give a risk to five decimals, if there is room for them.
    wanted = np.log(np.ceil((1 + 3 * np.minimum(spreads, 3)) ** 2 - SIX_DIGITS))
    room = np.log(_MAX_NODES) / np.maximum(wanted.sum(axis=1, keepdims=True), np.log(_MAX_NODES))
    counts = np.exp(wanted * room).round().astype(np.intp)
    for rows in pd.DataFrame(counts).groupby([*range(counts.shape[1])]).indices.values():
        nodes, weights = normal_rule(counts[rows[0]])
        for some in np.array_split(rows, 1 + rows.size * weights.size * cost // CACHE_CELLS):
            shifts = axes[some] * spreads[some, None] @ nodes.T
            yield some, np.exp(law.mean[some, None] + shifts.swapaxes(1, 2)), weights
