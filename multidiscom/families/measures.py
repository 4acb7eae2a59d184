"""How good forecasts are. A measure that the values cannot show is NaN."""

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask


def r_squared(y: Floats, predicted: Floats, weight: Floats) -> float:
    """Return one minus the squared error over that of the mean, each summed over any columns."""
    if (y == y[0]).all():
        return np.nan
    spread = weight @ (y - np.average(y, axis=0, weights=weight)) ** 2
    return float(1 - np.sum(weight @ (y - predicted) ** 2) / np.sum(spread))


def level_measures(y: Floats, chances: Floats, weight: Floats) -> dict[str, float]:
    """Return the log loss, the Brier score, and the share of the Brier score that is saved."""
    actual = (y[:, None] == np.arange(chances.shape[1])).astype(float)
    given = np.maximum((actual * chances).sum(axis=1), np.finfo(float).tiny)
    # Halved, the sum over two levels is the usual score of one.
    brier = np.average(((actual - chances) ** 2).sum(axis=1), weights=weight) / 2
    return dict.fromkeys(("score", "r2"), r_squared(actual, chances, weight)) | {
        "log_loss": float(-np.average(np.log(given), weights=weight)),
        "brier": float(brier),
    }


def concordance(y: Floats, exact: Mask, predicted: Floats, weight: Floats) -> float:
    """Return Harrell's C: the share of the pairs of known order that the predictions agree with."""
    agreed, pairs = ordered_pairs(y, exact, predicted, weight)
    return agreed / pairs if pairs else np.nan


def ordered_pairs(y: Floats, exact: Mask, predicted: Floats, weight: Floats) -> tuple[float, float]:
    """Return the weight of the pairs that agree, and of all. Tied predictions count half.

    A value that is not `exact` is a lower bound.
    """
    step = 2 * np.unique(y, return_inverse=True)[1] + ~exact
    order = np.argsort(-step, kind="stable")
    rank = np.unique(predicted, return_inverse=True)[1]
    return _ordered_pairs(step[order], rank[order], weight[order].astype(float))


@kernel
def _ordered_pairs(step: Ints, rank: Ints, weight: Floats) -> tuple[float, float]:
    """Compare each row of an even step with those of higher steps, held in a Fenwick tree."""
    tree, tied = np.zeros(rank.size + 1), np.zeros(rank.size)
    agreed = pairs = total = 0.0
    added = 0
    for i in range(step.size):
        while step[added] > step[i]:
            total += weight[added]
            tied[rank[added]] += weight[added]
            node = rank[added] + 1
            while node < tree.size:
                tree[node] += weight[added]
                node += node & -node
            added += 1
        if step[i] % 2 == 0:
            lower, node = 0.0, rank[i]
            while node > 0:
                lower += tree[node]
                node -= node & -node
            agreed += weight[i] * (total - lower - 0.5 * tied[rank[i]])
            pairs += weight[i] * total
    return agreed, pairs
