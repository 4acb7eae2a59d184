"""How good forecasts are. A measure that the values cannot show is NaN.

The summary, `compare` and `validate` all take their measures from here.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from multidiscom._guards import NEGLIGIBLE
from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints, Mask

_MAX_STEPS = 50  # of Newton's method, which takes under ten unless the slope is infinite


class Estimate(NamedTuple):
    """A number, and its derivative in each row's weight, from which its variance follows."""

    value: float
    influence: Floats

    def over(self, other: "Estimate") -> "Estimate":
        """Divide it by another, which must be positive."""
        bottom = other.value if other.value > 0 else np.nan
        ratio = self.value / bottom
        return Estimate(ratio, (self.influence - ratio * other.influence) / bottom)

    def less(self, other: "Estimate") -> "Estimate":
        """Subtract another."""
        return Estimate(self.value - other.value, self.influence - other.influence)


def mean(values: Floats, weight: Floats) -> Estimate:
    """Return a weighted mean."""
    total = weight.sum() or np.nan
    value = float(weight @ values / total)
    return Estimate(value, (values - value) / total)


def explained(y: Floats, predicted: Floats, weight: Floats) -> Estimate:
    """Return one minus the squared error over that of the mean, each summed over any columns."""
    if (y == y[0]).all():
        return Estimate(np.nan, np.nan * weight)
    error, spread = (
        mean(((y - each) ** 2).reshape(len(y), -1).sum(axis=1), weight)
        for each in (predicted, np.average(y, axis=0, weights=weight))
    )
    return spread.less(error).over(spread)


def r_squared(y: Floats, predicted: Floats, weight: Floats) -> float:
    """Return the value of `explained`."""
    return explained(y, predicted, weight).value


def losses(actual: Floats, chances: Floats, weight: Floats) -> dict[str, Estimate]:
    """Return the Brier score and the log loss, given an indicator and a chance for each level."""
    given = np.maximum((actual * chances).sum(axis=1), np.finfo(float).tiny)
    # Halved, the sum over two levels is the usual score of one.
    squares = ((actual - chances) ** 2).sum(axis=1) / 2
    return {"brier": mean(squares, weight), "log_loss": mean(-np.log(given), weight)}


def level_measures(y: Floats, chances: Floats, weight: Floats) -> dict[str, float]:
    """Return the `losses`, and the share of the Brier score that is saved."""
    actual = (y[:, None] == np.arange(chances.shape[1])).astype(float)
    found = {name: each.value for name, each in losses(actual, chances, weight).items()}
    return dict.fromkeys(("score", "r2"), r_squared(actual, chances, weight)) | found


def slope(y: Floats, x: Floats, weight: Floats, link: str, offset: Floats | float = 0) -> Estimate:
    """Return that of y on x, with an intercept. `link` is "identity", "logit" or "log"."""
    used = weight > 0
    if used.any() and np.ptp(x[used]) > NEGLIGIBLE * np.abs(x[used]).max():
        centre = mean(x, weight).value
        unit = np.sqrt(mean((x - centre) ** 2, weight).value)
        design = np.c_[np.ones(x.size), (x - centre) / unit]
        coef = np.zeros(2)
        if link == "log" and weight @ y > 0:
            coef[0] = np.log(weight @ y / np.sum(weight * np.exp(offset)))
        for _ in range(_MAX_STEPS):
            fitted = design @ coef + offset
            fitted = {"logit": expit, "log": np.exp}.get(link, np.asarray)(fitted)
            variance = {"logit": fitted * (1 - fitted), "log": fitted}.get(link, 1.0)
            information = design.T * (weight * variance) @ design
            if not np.linalg.cond(information) < 1 / NEGLIGIBLE:
                break
            pulls = np.linalg.inv(information) @ design.T * (y - fitted)
            step = pulls @ weight
            if abs(step).max() <= NEGLIGIBLE * abs(coef).max(initial=link != "identity"):
                return Estimate(coef[1] / unit, pulls[1] / unit)
            coef += step / abs(step).max(initial=1) ** (link != "identity")
    return Estimate(np.nan, np.nan * weight)


def concordance(y: Floats, exact: Mask, predicted: Floats, weight: Floats) -> float:
    """Return the value of `agreement`."""
    return agreement(y, exact, predicted, weight).value


def agreement(y: Floats, exact: Mask, predicted: Floats, weight: Floats) -> Estimate:
    """Return Harrell's C: the share of the pairs of known order that the predictions agree with.

    A value that is not `exact` is a lower bound. Tied predictions count half.
    """
    return _share(_pairs(y, exact, predicted, weight), weight)


def timed_agreement(
    time: Floats, marks: Mapping[str, Floats], ended: Mask, scores: Floats, weight: Floats
) -> Estimate:
    """Return it over pairs within a stratum and at risk together, each by the score of its cause.

    `ended` and `scores` have a row for each cause.
    """
    entry, stratum = (marks.get(role, 0 * time) for role in ("entry", "strata"))
    totals = np.zeros((2, time.size))
    for own in (np.flatnonzero(stratum == each) for each in np.unique(stratum)):
        # A copy of negative weight takes a subject out of the pairs before its entry.
        late = own[entry[own] > 0]
        times, signed = np.r_[time[own], entry[late]], np.r_[weight[own], -weight[late]]
        for exact, score in zip(ended, scores, strict=True):
            found = _pairs(times, np.r_[exact[own], late < 0], score[np.r_[own, late]], signed)
            totals[:, own] += found[:, : own.size]
            totals[:, late] -= found[:, own.size :]
    return _share(totals, weight)


def _share(pairs: Floats, weight: Floats) -> Estimate:
    agreed, every = (Estimate(float(each @ weight) / 2, each) for each in pairs)
    return agreed.over(every)


def _pairs(y: Floats, exact: Mask, predicted: Floats, weight: Floats) -> Floats:
    """Return the weight of each row's partners that agree, and of all: of shape (2, n)."""
    step = 2 * np.unique(y, return_inverse=True)[1] + ~exact
    rank, weight = np.unique(predicted, return_inverse=True)[1], weight.astype(float)
    order = np.argsort(step)
    later = _ahead(order[::-1].copy(), step, rank, weight)
    return exact * later + _ahead(order, -step, rank.max(initial=0) - rank, weight * exact)


@kernel
def _ahead(order: Ints, step: Ints, rank: Ints, weight: Floats) -> Floats:
    """Compare each row with those of higher steps, which are held in a Fenwick tree."""
    tree, tied, found = np.zeros(rank.size + 1), np.zeros(rank.size), np.zeros((2, rank.size))
    total, added = 0.0, 0
    for i in order:
        while step[order[added]] > step[i]:
            j = order[added]
            total += weight[j]
            tied[rank[j]] += weight[j]
            node = rank[j] + 1
            while node < tree.size:
                tree[node] += weight[j]
                node += node & -node
            added += 1
        lower, node = 0.0, rank[i]
        while node > 0:
            lower += tree[node]
            node -= node & -node
        found[0, i], found[1, i] = total - lower - 0.5 * tied[rank[i]], total
    return found
