"""Competing causes: the chance of each first event, averaged over what absent predictors may be."""

from collections.abc import Iterator

import numpy as np

from multidiscom._guards import BATCH_CELLS, ROUNDING, TINY
from multidiscom._typing import Floats, Ints
from multidiscom.families.parts import Law

MAX_CAUSES = 8
_MAX_NODES, _MAX_EACH = 400, 14  # of a product Gauss-Hermite rule, and of one cause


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
    starts = np.r_[grid[:-1], grid[step]]
    rises, found = np.r_[grid[1:], hazards] - starts, np.empty((len(law.mean), step.size))
    for rows, risks, weights in _scenarios(law, len(starts)):
        total = risks @ rises.T + TINY
        gains = np.exp(-risks @ starts.T) * -np.expm1(-total) / total * risks[..., [cause]]
        whole, last = np.split(weights @ gains * rises[:, cause], [len(grid) - 1], axis=1)
        found[rows] = np.pad(whole, ((0, 0), (1, 0))).cumsum(axis=1)[:, step] + last
    return found


def shortfall(jumps: Floats) -> Floats:
    """Return how much larger the hazards at tied times (ties, causes) are than their `jumps`.

    Cox's fit of one cause keeps those who had another at risk to the end of the tie. This factor,
    less one, gives the sample as a whole the shares of Aalen and Johansen.
    """
    shares = -np.expm1(-jumps)
    total = np.clip(shares.sum(axis=1, keepdims=True), TINY, 1 - ROUNDING)
    return -np.log1p(-total) / total * (shares + TINY) / (jumps + TINY) - 1


def _scenarios(law: Law, cost: int) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield batches: rows, their relative hazards (rows, nodes, causes), and the nodes' weights."""
    size, unsure = law.mean.shape[1], law.hidden.max(axis=(1, 2)) > TINY
    for kind, count in ((False, 1), (True, min(int(_MAX_NODES ** (1 / size)), _MAX_EACH))):
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        index = np.indices([count] * size).reshape(size, -1)
        weights, rows = (
            (weights / weights.sum())[index].prod(axis=0),
            np.flatnonzero(unsure == kind),
        )
        for some in np.array_split(rows, 1 + rows.size * weights.size * cost // BATCH_CELLS):
            spectrum, axes = np.linalg.eigh(law.hidden[some])
            shifts = axes * np.sqrt(np.maximum(spectrum, 0))[:, None] @ nodes[index]
            yield some, np.exp(law.mean[some, None] + shifts.swapaxes(1, 2)), weights
