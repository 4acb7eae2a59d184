"""Newton's method on the dual of the precision step.

    maximise over W:   log det W - sum(diag(W) / floor)
    subject to:        |W - R| <= penalty off the diagonal, and W >= R + penalty on it

When the bound on C holds, W is nearly singular, and updates of one column at a time crawl.
"""

import numpy as np
from scipy.linalg import lapack

from multidiscom._typing import Floats, Mask
from multidiscom.solver.inverse import invert

_MOST_ENTRIES = 600  # past this many, the system costs too much, and only the diagonal moves


def dual_newton_step(dual: Floats, free: Mask, low: Floats, high: Floats, floor: Floats) -> float:
    """Move the `free` entries of W in place, within their limits. Return the squared decrement."""
    i, j = np.nonzero(np.triu(free))
    if len(i) > _MOST_ENTRIES:
        i = j = np.flatnonzero(free.diagonal())
    current = invert(dual)
    if current is None or not len(i):
        return 0.0
    C, bound = current.covariance, 1 / floor
    gradient = (C - np.diag(bound))[i, j]
    hessian = C[np.ix_(i, i)] * C[np.ix_(j, j)] + C[np.ix_(i, j)] * C[np.ix_(j, i)]
    _, solution, failed = lapack.dposv(hessian, gradient)
    if failed:
        return 0.0
    step = np.zeros_like(dual)
    step[i, j] = solution
    step += step.T
    for size in 0.5 ** np.arange(30):
        trial = invert(np.clip(dual + size * step, low, high))
        if trial and trial.log_det - current.log_det >= (trial.matrix - dual).diagonal() @ bound:
            dual[:] = trial.matrix
            return float(gradient @ solution)
    return 0.0
