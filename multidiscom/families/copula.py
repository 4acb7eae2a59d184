"""The likelihood of a row's cells, when each response keeps its own regression.

A linked column's ends become normal scores. The normal law of `intervals.py` then joins it to the
others as a copula, and its derivatives are carried back through the scores.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from multidiscom._guards import NEGLIGIBLE, NUDGE, TINY
from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.families.base import Family
from multidiscom.families.intervals import Derivatives, condition
from multidiscom.families.parts import Cells, Law, Record


class Tie(NamedTuple):
    """A linked latent column, with what each row reads of its thresholds, in the link's units."""

    column: int
    family: Family
    local: Floats  # (n, L)
    fixed: Floats


class Joint(NamedTuple):
    """`Derivatives`, whose `excess` is in the covariance that absent predictors add, and more."""

    found: Derivatives
    own: Floats  # (q,): what to add to that, for the error's variance
    scores: list[Floats]  # of each tie
    gradients: list[Floats]  # (n, L): ∂ℓ/∂local


def joint(
    cells: Cells,
    ties: Sequence[Tie],
    laws: tuple[Floats, Floats, Ints],
    errors: Floats,
    weight: Floats,
    sites: Floats,
    tol: float,
    unit: Floats | None = None,
) -> Joint:
    """Return the rows' log-likelihoods and derivatives, with `laws` as `condition` takes them.

    `errors` are the errors' variances, and `unit` is `Layout.error_unit`, if that is not one.
    """
    (mean, covariance, law), (n, q) = laws, laws[0].shape
    found, own = Derivatives.zeros(n, q, len(covariance)), np.zeros(q)
    lower, upper, scores, gains = cells.lower.copy(), cells.upper.copy(), [], []
    for k, family, *readings in ties:
        gains.append(gain := 1.0 if unit is None else 1 / unit[k])
        hidden = (covariance[:, k, k] - errors[k]) * gain**2
        scores.append(family.scores(gain * mean[:, k], hidden[law], *readings))
        _place(k, scores[-1], *laws, lower, upper)
    condition(*laws, lower, upper, cells.rival, weight, sites, tol, *found)
    gradients = [np.empty(tie.local.shape) for tie in ties]
    for (k, family, *_), gain, *each in zip(ties, gains, scores, gradients, strict=True):
        own[k] = _carry_back(k, gain, errors[k], family.stretches, *each, *laws, weight, *found)
    return Joint(found, own, scores, gradients)


def log_probability(
    cells: Cells, mean: Floats, hidden: Floats, errors: Floats, ties: Sequence[Tie] = ()
) -> Floats:
    """Return each row's log-likelihood, given the parts of its own `Law` in the data's units."""
    (n, q), covariance = mean.shape, hidden + errors
    laws = np.ascontiguousarray(mean), np.ascontiguousarray(covariance), np.arange(n)
    given = errors.diagonal(), np.ones(n), np.zeros((n, q, 2)), 1e-7
    return joint(cells.take(np.arange(n)), ties, laws, *given).found.log_likelihood


def mean_slopes(family: Family, y: Record, law: Law, column: int) -> tuple[Floats, Floats]:
    """Return each row's score and information about one latent mean, from this response alone."""
    cells, errors = family.cells(y), np.abs(law.errors)  # pairwise moments can leave one negative
    each = enumerate(family.readings(y))
    ties = [Tie(k, family, own.at(law.thresholds), own.fixed) for k, own in each]
    nudge = NUDGE * np.sqrt(errors[column, column])
    means = law.mean + np.outer([-nudge, 0, nudge], np.eye(len(errors))[column])[:, None]
    less, same, more = (log_probability(cells, mean, law.hidden, errors, ties) for mean in means)
    return (more - less) / (2 * nudge), (2 * same - less - more) / nudge**2


@kernel
def _place(
    k: int,
    scores: Floats,
    mean: Floats,
    covariance: Floats,
    law: Ints,
    lower: Floats,
    upper: Floats,
) -> None:
    for i in range(len(mean)):
        root = math.sqrt(covariance[law[i], k, k])
        lower[i, k] = mean[i, k] + root * scores[i, 0, 0]
        upper[i, k] = max(mean[i, k] + root * scores[i, 1, 0], lower[i, k] + NEGLIGIBLE)


@kernel
def _carry_back(
    k: int,
    gain: float,
    error: float,
    stretches: bool,
    scores: Floats,
    gradient: Floats,
    mean: Floats,
    covariance: Floats,
    law: Ints,
    weight: Floats,
    log_likelihood: Floats,
    score: Floats,
    excess: Floats,
    information: Floats,
    ends: Floats,
) -> float:
    """Apply the chain rule to column k, leave `ends` in its scores, and return `Joint.own`."""
    own, before, after = 0.0, TINY, TINY
    for i in range(len(mean)):
        g, w = law[i], weight[i]
        variance = covariance[g, k, k]
        root, scaling = math.sqrt(variance), 0.0
        for end in range(2):
            ends[i, k, end] *= root
            scaling += ends[i, k, end] * scores[i, end, 0] if ends[i, k, end] else 0.0
        for entry in range(2, 5):
            ends[i, k, entry] *= variance
        of_mean = of_hidden = 0.0
        gradient[i] = 0.0
        for part in range(scores.shape[1]):
            slope = ends[i, k, part] if part < 2 else 1.0
            log_likelihood[i] += 0.0 if part < 2 else scores[i, part, 0]
            of_mean += slope * scores[i, part, 1] * gain
            of_hidden += slope * scores[i, part, 2] * 2 * gain**2
            for local in range(gradient.shape[1]):
                gradient[i, local] += slope * scores[i, part, 3 + local]
        low, high, bends = gain * scores[i, 0, 1], gain * scores[i, 1, 1], ends[i, k, 2:]
        before += w * (bends[0] + 2 * bends[1] + bends[2]) / variance
        after += w * (bends[0] * low * low + 2 * bends[1] * low * high + bends[2] * high * high)
        score[i, k] = of_mean
        excess[g, k, k] += w * (scaling / variance + of_hidden)
        own -= w * (
            (of_mean * mean[i, k] + of_hidden * variance) / error if stretches else of_hidden
        )
    # The information only sets the length of a step, so the scores are taken to be straight.
    information[k] *= math.sqrt(abs(after / before))
    information[:, k] *= math.sqrt(abs(after / before))
    return own
