"""The likelihood of points and intervals under a normal law, with its derivatives.

The points of a row are conditioned on exactly. So is one interval. Several are handled by
expectation propagation.
"""

import math
from typing import NamedTuple

import numpy as np

from multidiscom._jit import kernel, subroutine
from multidiscom._typing import Floats, Ints
from multidiscom.families.propagation import propagate
from multidiscom.families.truncation import LANES, LOG_ROOT, NO_END, SITE, TINY, write_end_slopes
from multidiscom.solver.inverse import sweep


class Derivatives(NamedTuple):
    """What `condition` writes. Sums are weighted, and ℓ is a row's log-likelihood."""

    log_likelihood: Floats  # (n,)
    score: Floats  # (n, q): ∂ℓ/∂mean
    excess: Floats  # (laws, q, q): the sum of 2 ∂ℓ/∂covariance
    information: Floats  # (q, q): the sum of -∂²ℓ/∂mean²
    ends: Floats  # (n, q, 5): ∂ℓ/∂lower, ∂ℓ/∂upper, and minus the three second derivatives

    @classmethod
    def zeros(cls, n: int, q: int, n_laws: int) -> "Derivatives":
        """Make room for n rows of q latent responses."""
        sums = np.zeros((n_laws, q, q)), np.zeros((q, q))
        return cls(np.empty(n), np.empty((n, q)), *sums, np.zeros((n, q, 5)))


@subroutine
def _on_points(matrix: Floats, points: Ints) -> float:
    """Sweep a covariance on its points, in place, and return the log det of 2π times theirs.

    It then holds minus the points' precision, the others' slopes on them, and the others'
    covariance given them.
    """
    log_det = 0.0
    for point in points:
        log_det += sweep(matrix, point) + 2.0 * LOG_ROOT
    return log_det


@subroutine
def _carry(information: Floats, swept: Floats, order: Ints, m: int, weight: float) -> None:
    """Extend the intervals' information to the points, the first m in `order`, and add theirs."""
    for j in order[:m]:
        for k in order[m:]:
            entry = 0.0
            for b in order[m:]:
                entry -= information[k, b] * swept[b, j]
            information[k, j] = information[j, k] = entry
        for k in order[:m]:
            entry = -weight * swept[k, j]
            for b in order[m:]:
                entry -= swept[k, b] * information[b, j]
            information[k, j] = entry


@kernel
def condition(
    mean: Floats,
    covariance: Floats,
    law: Ints,
    lower: Floats,
    upper: Floats,
    rival: Ints,
    weight: Floats,
    sites: Floats,
    tol: float,
    log_likelihood: Floats,
    score: Floats,
    excess: Floats,
    information: Floats,
    ends: Floats,
) -> None:
    """Write the `Derivatives` of rows whose latent responses are N(mean[i], covariance[law[i]]).

    `sites` holds each cell's τ and ν from call to call, and they are updated until no mean moves
    by `tol` standard deviations. It is quickest if rows of one law and one set of points are
    together.
    """
    n, q = mean.shape
    found, spread, growth = np.empty(q, SITE), np.empty((q, q, LANES)), np.empty(LANES)
    start, place = np.empty((LANES, q)), np.empty((LANES, q), np.uintp)
    counts, ends_run = np.empty(LANES, np.intp), np.empty(LANES, np.bool_)
    # Rows in a run share their law and their points. These hold the runs that the lanes reach.
    swept, order = np.empty((LANES + 1, q, q)), np.empty((LANES + 1, q), np.uintp)
    n_points, runs = np.empty(LANES + 1, np.intp), np.empty(LANES, np.uintp)
    pending, centre = np.zeros((q, q)), np.empty(q)
    run, m, log_det, run_weight, fresh = 0, 0, 0.0, 0.0, True
    for first in range(0, n, LANES):
        size, most = min(LANES, n - first), 0
        for lane in range(size):
            i = np.uintp(first + lane)
            g = np.uintp(law[i])
            if fresh:
                run, m = (run + 1) % (LANES + 1), 0
                for k in range(q):
                    point = lower[i, k] == upper[i, k]
                    order[run, m if point else q - 1 - k + m] = k
                    m += point
                    for j in range(q):
                        swept[run, k, j] = covariance[g, k, j]
                n_points[run], log_det = m, _on_points(swept[run], order[run, :m]) if m else 0.0
            fresh = first + lane + 1 == n or law[first + lane + 1] != law[i]
            total, d = -0.5 * log_det, 0
            for k in range(q):
                moved, point = 0.0, lower[i, k] == upper[i, k]
                for c in range(m):
                    j = order[run, c]
                    moved += swept[run, k, j] * (lower[i, j] - mean[i, j])
                score[i, k], centre[k] = -moved if point else 0.0, mean[i, k] + moved
                total += 0.5 * moved * (lower[i, k] - mean[i, k]) if point else 0.0
                place[lane, d] = k
                d += (not point) & ((lower[i, k] > -np.inf) | (upper[i, k] < np.inf))
                fresh = fresh or point != (lower[first + lane + 1, k] == upper[first + lane + 1, k])
            log_likelihood[i], counts[lane], runs[lane], ends_run[lane] = total, d, run, fresh
            most = max(most, d)

            # The law, given the points, of what the intervals bound.
            for a in range(d):
                site, k = found[a], place[lane, a]
                r = rival[i, k]
                origin = start[lane, a] = centre[k] - (centre[r] if r >= 0 else 0.0)
                site.lower[lane] = max(lower[i, k] - origin, -NO_END)
                site.upper[lane] = min(upper[i, k] - origin, NO_END)
                site.tau[lane] = sites[i, k, 0]
                site.nu[lane] = sites[i, k, 1] - sites[i, k, 0] * origin
                for b in range(a + 1):
                    j = place[lane, b]
                    s = rival[i, j]
                    entry = swept[run, k, j] - (swept[run, k, s] if s >= 0 else 0.0)
                    if r >= 0:
                        entry -= swept[run, r, j] - (swept[run, r, s] if s >= 0 else 0.0)
                    spread[a, b, lane] = entry

        # A lane with fewer intervals gets whole lines, which change nothing.
        for lane in range(LANES):
            for a in range(counts[lane] if lane < size else 0, most):
                site = found[a]
                site.lower[lane], site.upper[lane] = -NO_END, NO_END
                site.tau[lane] = site.nu[lane] = 0.0
                for b in range(a + 1):
                    spread[a, b, lane] = 1.0 * (a == b)
        propagate(found, spread, most, tol, growth)

        for lane in range(size):
            i, own = np.uintp(first + lane), runs[lane]
            g, w, total, product = np.uintp(law[i]), weight[i], 0.0, 1.0 / math.sqrt(growth[lane])
            for a in range(counts[lane]):
                site, k = found[a], place[lane, a]
                r, tau, nu, per = rival[i, k], site.tau[lane], site.nu[lane], site.per[lane]
                pull, kept = site.pull[lane], site.kept[lane]
                middle, shift = site.middle[lane] * per, site.shift[lane]
                total += 0.5 * (middle**2 - (middle + pull) ** 2 / kept + nu * shift)
                total += site.exponent[lane]
                # Logarithms are slow, so the masses are multiplied while they cannot underflow.
                if min(product, site.mass[lane]) < TINY:
                    total, product = total + math.log(product), 1.0
                product *= site.mass[lane] / math.sqrt(kept)
                sites[i, k, 0], sites[i, k, 1] = tau, nu + tau * start[lane, a]
                score[i, k] += nu - tau * shift
                if r >= 0:
                    score[i, r] -= nu - tau * shift
                # Half of a symmetric matrix, which its transpose completes.
                for b in range(a + 1):
                    j = place[lane, b]
                    s = rival[i, j]
                    entry = -w * tau * spread[a, b, lane] * found[b].tau[lane]
                    entry = 0.5 * w * (1.0 - kept) * per * per if a == b else entry
                    pending[k, j] += entry
                    if r >= 0:
                        pending[r, j] -= entry
                    if s >= 0:
                        pending[k, s] -= entry
                    if r >= 0 and s >= 0:
                        pending[r, s] += entry
                write_end_slopes(site, lane, ends[i, k])
            log_likelihood[i] += total + math.log(product)
            for c in range(n_points[own]):
                j = order[own, c]
                for b in range(n_points[own], q):
                    score[i, j] -= swept[own, order[own, b], j] * score[i, order[own, b]]
            for k in range(q):
                for j in range(q):
                    excess[g, k, j] += w * score[i, k] * score[i, j]
            run_weight += w
            if ends_run[lane]:
                for k in range(q):
                    for j in range(k + 1):
                        pending[k, j] = pending[j, k] = pending[k, j] + pending[j, k]
                if n_points[own]:
                    _carry(pending, swept[own], order[own], n_points[own], run_weight)
                for k in range(q):
                    for j in range(q):
                        information[k, j] += pending[k, j]
                        excess[g, k, j] -= pending[k, j]
                        pending[k, j] = 0.0
                run_weight = 0.0
