"""The likelihood of points and intervals under a normal law, with its derivatives.

The points of a row are conditioned on exactly. So is one interval. Several are handled by
expectation propagation, which stands a normal
factor exp(ν w - τ w² / 2), a "site", in for each.
"""

import math
from typing import NamedTuple

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.families.base import Cells

_MAX_SWEEPS = 60
_FAR = 25.0  # standard deviations, past which a tail is taken from its series
_LOG_ROOT = 0.5 * math.log(2 * math.pi)


class Derivatives(NamedTuple):
    """What `condition` writes. Sums are weighted, and ℓ is a row's log-likelihood."""

    log_likelihood: Floats  # (n,)
    score: Floats  # (n, q): ∂ℓ/∂mean
    excess: Floats  # (laws, q, q): the sum of 2 ∂ℓ/∂covariance
    information: Floats  # (q, q): the sum of -∂²ℓ/∂mean²
    edges: Floats  # (3, edges): the sums of ∂ℓ/∂edge, -∂²ℓ/∂edge², and -∂²ℓ/∂edge ∂(the next)

    @classmethod
    def zeros(cls, n: int, q: int, n_laws: int, n_edges: int) -> "Derivatives":
        """Make room for n rows of q latent responses."""
        sums = np.zeros((n_laws, q, q)), np.zeros((q, q)), np.zeros((3, n_edges))
        return cls(np.empty(n), np.empty((n, q)), *sums)


def log_probability(cells: Cells, mean: Floats, covariance: Floats) -> Floats:
    """Return each row's log-likelihood, given its own mean and covariance."""
    n, q = mean.shape
    found = Derivatives.zeros(n, q, n, 1)
    condition(
        np.ascontiguousarray(mean),
        np.ascontiguousarray(covariance),
        np.arange(n),
        *(np.ascontiguousarray(part) for part in cells),
        np.zeros((n, q, 2), np.intp),
        np.ones(q),
        np.ones(n),
        np.zeros((n, q, 2)),
        1e-7,
        *found,
    )
    return found.log_likelihood


@kernel
def _mills(a: float) -> float:
    inverse = 1.0 / (a * a)
    return (1.0 - inverse * (1.0 - 3.0 * inverse * (1.0 - 5.0 * inverse))) / a


@kernel
def _truncated(a: float, b: float) -> tuple[float, float, float]:
    """Return log Z, φ(a) / Z and φ(b) / Z, where Z = Φ(b) - Φ(a)."""
    flipped = a + b < 0.0
    if flipped:
        a, b = -b, -a
    if a > _FAR:
        fall = math.exp(0.5 * (a - b) * (a + b))
        mass = max(_mills(a) - fall * _mills(b), 1e-300)
        log_mass, near, far = math.log(mass) - 0.5 * a * a - _LOG_ROOT, 1.0 / mass, fall / mass
    else:
        mass, far = 0.5 * math.erfc(a * math.sqrt(0.5)), 0.0
        if b < np.inf:
            mass = max(mass - 0.5 * math.erfc(b * math.sqrt(0.5)), 1e-300)
            far = math.exp(-0.5 * b * b - _LOG_ROOT) / mass
        log_mass, near = math.log(mass), math.exp(-0.5 * a * a - _LOG_ROOT) / mass
    return (log_mass, far, near) if flipped else (log_mass, near, far)


@kernel
def _on_points(
    covariance: Floats, lower: Floats, upper: Floats, precision: Floats, rest: Floats, carry: Floats
) -> float:
    """Write the points' precision P, the covariance S - S P S, and I - S P; return log det 2πS."""
    q = lower.size
    for k in range(q):
        for j in range(q):
            precision[k, j], rest[k, j], carry[k, j] = 0.0, covariance[k, j], 1.0 * (k == j)
    log_det = 0.0
    for point in range(q):
        if lower[point] == upper[point]:
            variance = rest[point, point]
            log_det += math.log(variance) + 2.0 * _LOG_ROOT
            for k in range(q):
                for j in range(q):
                    precision[k, j] += carry[point, k] * carry[point, j] / variance
            for k in range(q):
                if k != point:
                    slope = rest[k, point] / variance
                    for j in range(q):
                        rest[k, j] -= slope * rest[point, j]
                        carry[k, j] -= slope * carry[point, j]
            for j in range(q):
                rest[point, j] = carry[point, j] = 0.0
    return log_det


@kernel
def condition(
    mean: Floats,
    covariance: Floats,
    law: Ints,
    lower: Floats,
    upper: Floats,
    rival: Ints,
    edge: Ints,
    unit: Floats,
    weight: Floats,
    sites: Floats,
    tol: float,
    log_likelihood: Floats,
    score: Floats,
    excess: Floats,
    information: Floats,
    edges: Floats,
) -> None:
    """Write the `Derivatives` of rows whose latent responses are N(mean[i], covariance[law[i]]).

    The ends of an interval are multiplied by `unit`, and `edge` says where their derivatives are
    summed. `sites` holds each cell's τ and ν from call to call, and they are updated until no mean
    moves by `tol` standard deviations. It is quickest if rows of one law and one set of points
    are together.
    """
    n, q = mean.shape
    precision, rest, carry = np.empty((q, q)), np.empty((q, q)), np.empty((q, q))
    pending, spread, work = np.zeros((q, q)), np.empty((q, q)), np.empty((q, q))
    ends, place = np.empty((q, 4)), np.empty(q, np.intp)
    errors, start, shift, column = np.empty(q), np.empty(q), np.empty(q), np.empty(q)
    taus, nus, constants = np.empty(q), np.empty(q), np.empty(q)
    log_det, run_weight, fresh = 0.0, 0.0, True
    for i in range(n):
        g, w = law[i], weight[i]
        if fresh:
            log_det = _on_points(covariance[g], lower[i], upper[i], precision, rest, carry)
        d = 0
        for k in range(q):
            errors[k] = lower[i, k] - mean[i, k] if lower[i, k] == upper[i, k] else 0.0
            if lower[i, k] < upper[i, k] and (lower[i, k] > -np.inf or upper[i, k] < np.inf):
                place[d] = k
                d += 1
        total = -0.5 * log_det
        for k in range(q):
            pull, moved = 0.0, 0.0
            for j in range(q):
                pull += precision[k, j] * errors[j]
                moved += carry[k, j] * errors[j]
            score[i, k], column[k] = pull, mean[i, k] - moved
            total -= 0.5 * pull * errors[k]

        # The law, given the points, of what the intervals bound. `shift` is from `start`.
        for a in range(d):
            k, r = place[a], rival[i, place[a]]
            start[a] = column[k] - (column[r] if r >= 0 else 0.0)
            shift[a] = taus[a] = nus[a] = 0.0
            for b in range(d):
                j, s = place[b], rival[i, place[b]]
                entry = rest[k, j] - (rest[k, s] if s >= 0 else 0.0)
                if r >= 0:
                    entry -= rest[r, j] - (rest[r, s] if s >= 0 else 0.0)
                spread[a, b] = entry

        # Sweep -1 puts back the last call's sites, but for the first, which is replaced at once.
        growth = 1.0
        for sweep in range(-1, _MAX_SWEEPS):
            largest = 0.0
            for a in range(1 if sweep < 0 else 0, d):
                k, variance, centre = place[a], spread[a, a], shift[a]
                if sweep < 0:
                    tau = sites[i, k, 0]
                    nu = sites[i, k, 1] - tau * start[a]
                else:
                    # The cavity: the law without this site.
                    widening = 1.0 / max(1.0 - taus[a] * variance, 1e-14)
                    middle = (centre - nus[a] * variance) * widening
                    deviation = math.sqrt(variance * widening)
                    per = 1.0 / deviation
                    low = (lower[i, k] * unit[k] - start[a] - middle) * per
                    high = (upper[i, k] * unit[k] - start[a] - middle) * per
                    log_mass, at_low, at_high = _truncated(low, high)
                    bend_low = low * at_low if at_low > 0.0 else 0.0
                    bend_high = high * at_high if at_high > 0.0 else 0.0
                    pull = at_low - at_high
                    kept = min(max(1.0 + bend_low - bend_high - pull * pull, 1e-10), 1.0)
                    ratio, target = 1.0 / kept, middle + deviation * pull
                    tau = (ratio - 1.0) * per * per
                    nu = tau * target + pull * per
                    constants[a] = log_mass - 0.5 * (
                        (target * target * ratio - middle * middle) * per * per
                    )
                    work[0, a] = ratio
                    ends[a, 0], ends[a, 1] = -at_low * per, at_high * per
                    ends[a, 2] = (at_low * at_low - bend_low) * per * per
                    ends[a, 3] = (at_high * at_high + bend_high) * per * per
                    if a:
                        change = abs(target - centre) * per + abs(kept - 1.0 / widening)
                        largest = max(largest, change)
                more_tau, more_nu = tau - taus[a], nu - nus[a]
                taus[a], nus[a] = tau, nu
                factor = 1.0 + more_tau * variance
                step, shrink = (more_nu - more_tau * centre) / factor, more_tau / factor
                growth *= factor
                for b in range(d):
                    column[b] = spread[a, b]
                for b in range(d):
                    shift[b] += step * column[b]
                    for c in range(d):
                        spread[b, c] -= shrink * column[b] * column[c]
            if sweep >= 0 and largest <= tol:
                break

        for a in range(d):
            k, r = place[a], rival[i, place[a]]
            growth /= work[0, a]
            total += constants[a] + 0.5 * nus[a] * shift[a]
            sites[i, k, 0], sites[i, k, 1] = taus[a], nus[a] + taus[a] * start[a]
            pull = nus[a] - taus[a] * shift[a]
            for j in range(q):
                score[i, j] += pull * (carry[k, j] - (carry[r, j] if r >= 0 else 0.0))
            for b in range(d):
                j, s = place[b], rival[i, place[b]]
                entry = w * taus[a] * (1.0 * (a == b) - spread[a, b] * taus[b])
                pending[k, j] += entry
                if r >= 0:
                    pending[r, j] -= entry
                if s >= 0:
                    pending[k, s] -= entry
                if r >= 0 and s >= 0:
                    pending[r, s] += entry
            for side in range(2):
                edges[0, edge[i, k, side]] += w * ends[a, side]
                edges[1, edge[i, k, side]] += w * ends[a, 2 + side]
            edges[2, edge[i, k, 0]] += w * ends[a, 0] * ends[a, 1]
        log_likelihood[i] = total - 0.5 * math.log(growth)
        for k in range(q):
            for j in range(q):
                excess[g, k, j] += w * score[i, k] * score[i, j]
        run_weight += w

        fresh = i + 1 == n or law[i + 1] != g
        for k in range(0 if fresh else q):
            if (lower[i, k] == upper[i, k]) != (lower[i + 1, k] == upper[i + 1, k]):
                fresh = True
        if fresh:
            for k in range(q):
                for j in range(q):
                    entry = 0.0
                    for b in range(q):
                        entry += pending[k, b] * carry[b, j]
                    work[k, j] = entry
            for k in range(q):
                for j in range(q):
                    entry = run_weight * precision[k, j]
                    for b in range(q):
                        entry += carry[b, k] * work[b, j]
                    information[k, j] += entry
                    excess[g, k, j] -= entry
                    pending[k, j] = 0.0
            run_weight = 0.0
