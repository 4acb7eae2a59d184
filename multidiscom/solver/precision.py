"""The precision step: C given B, a graphical lasso that stays bounded on an indefinite R.

The bound C_kk <= 1 / floor_k says that no response is left with less variance than floor_k,
given the others. In the dual it only lets the diagonal of W = C⁻¹ rise.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh, lapack

from multidiscom._jit import kernel
from multidiscom._typing import Floats
from multidiscom.exceptions import ConvergenceWarning, InputError
from multidiscom.solver.dual_newton import dual_newton_step
from multidiscom.solver.inverse import Precision, invert
from multidiscom.solver.lasso import MAX_SWEEPS, lasso, violation

SMALLEST_FLOOR = 1e-6  # of a response's variance
AT_BOUND = 0.999  # of C_kk * floor_k


@kernel
def assess_precision(
    matrix: Floats, covariance: Floats, residual: Floats, penalty: Floats, floor: Floats
) -> tuple[float, float, float]:
    """Return tr[C R], C's penalty (infinite past the bound), and C's largest violation.

    Where the errors are small beside the responses, a violation is measured against them.
    """
    trace = cost = worst = 0.0
    strict = np.empty(floor.size)
    for k in range(matrix.shape[0]):
        strict[k] = 1.0 / np.sqrt(covariance[k, k]) if covariance[k, k] < 1.0 else 1.0
        for j in range(k):
            trace += 2.0 * matrix[k, j] * residual[k, j]
            cost += 2.0 * penalty[k, j] * abs(matrix[k, j])
            off = violation(matrix[k, j], covariance[k, j] - residual[k, j], penalty[k, j])
            off *= strict[k] * strict[j]
            worst = off if off > worst else worst
        trace += matrix[k, k] * residual[k, k]
        cost += penalty[k, k] * matrix[k, k]
        multiplier = covariance[k, k] - residual[k, k] - penalty[k, k]
        slack = 1.0 / matrix[k, k] - floor[k]
        if slack < -1e-9 * floor[k]:
            cost = np.inf
        multiplier, slack = multiplier * strict[k] ** 2, slack / floor[k]
        off = abs(multiplier if multiplier < slack else slack)
        worst = off if off > worst else worst
    return trace, cost, worst


@kernel
def _dual_start(
    matrix: Floats,
    covariance: Floats,
    residual: Floats,
    penalty: Floats,
    floor: Floats,
    betas: Floats,
) -> Floats:
    """Return the feasible W nearest the old one, and write each column's regression to `betas`."""
    q = matrix.shape[0]
    dual = np.empty((q, q))
    for k in range(q):
        for j in range(q):
            gap = covariance[k, j] - residual[k, j]
            if matrix[k, j] > 0.0 or (matrix[k, j] == 0.0 and gap > penalty[k, j]):
                gap = penalty[k, j]
            elif matrix[k, j] < 0.0 or gap < -penalty[k, j]:
                gap = -penalty[k, j]
            dual[k, j] = residual[k, j] + gap
            betas[k, j] = -matrix[k, j] / matrix[k, k]
        betas[k, k] = 0.0
        if matrix[k, k] * floor[k] > AT_BOUND and covariance[k, k] > dual[k, k]:
            dual[k, k] = covariance[k, k]
    return dual


@kernel
def _sweep_columns(
    dual: Floats,
    betas: Floats,
    diagonal: Floats,
    residual: Floats,
    penalty: Floats,
    floor: Floats,
    tol: float,
) -> float:
    """Update each column of W, with its regression and C_kk, and return the largest move in W."""
    q = dual.shape[0]
    slope, threshold, no_ridge = np.empty(q), np.empty(q), np.zeros(q)
    moved = 0.0
    for k in range(q):
        beta = betas[k]
        for j in range(q):
            slope[j], threshold[j] = residual[k, j], penalty[k, j]
        threshold[k] = np.inf
        for j in range(q):
            value = beta[j]
            if value != 0.0:
                for i in range(q):
                    slope[i] -= value * dual[j, i]
        # A loose column could leave W indefinite, the more so the nearer it is to singular.
        clearance = 1.0 / (diagonal[k] * dual[k, k])
        lasso(dual, beta, slope, threshold, no_ridge, 0.5 * tol, 0.5 * clearance)
        explained = 0.0
        for j in range(q):
            slope[j] = residual[k, j] - slope[j]
            explained += slope[j] * beta[j]
        left = max(residual[k, k] + penalty[k, k] - explained, floor[k])
        slope[k], diagonal[k] = explained + left, 1.0 / left
        for j in range(q):
            moved = max(abs(slope[j] - dual[k, j]), moved)
            dual[k, j] = dual[j, k] = slope[j]
    return moved


@kernel
def _primal(betas: Floats, diagonal: Floats) -> Floats:
    """Return C. Each entry has two estimates: average them, and keep the zeros of both."""
    matrix = np.empty(betas.shape)
    for k in range(diagonal.size):
        for j in range(k):
            one, other = betas[k, j] * diagonal[k], betas[j, k] * diagonal[j]
            matrix[k, j] = matrix[j, k] = -0.5 * (one + other) if one * other != 0.0 else 0.0
        matrix[k, k] = diagonal[k]
    return matrix


def precision_step(
    residual: Floats,
    penalty: Floats,
    floor: Floats,
    start: Precision,
    tol: float,
    patient: bool = True,
    final: bool = False,
) -> Precision:
    """Minimise tr[C R] - log det C + sum(penalty * |C|) to `tol`, never ending above `start`.

    A nearly singular problem is slow. Unless `patient`, it is given up early. A `final` one,
    whose R will not change, is finished by Newton's method. Within the alternation that would
    only hurry C towards the bound, before B has had its turn.
    """
    trace, cost, worst = assess_precision(start.matrix, start.covariance, residual, penalty, floor)
    if worst <= tol:
        return start
    if _links_none(residual, penalty):
        return diagonal_start(residual, penalty, floor)
    best, lowest = start, trace + cost - start.log_det
    betas = np.empty(residual.shape)
    dual = _dual_start(start.matrix, start.covariance, residual, penalty, floor, betas)
    if lapack.dpotrf(dual.T)[1]:
        lift = 0.1 * np.abs(dual.diagonal()).mean() + floor.max() - eigvalsh(dual)[0]
        dual += lift * np.eye(len(dual))
    diagonal = start.matrix.diagonal().copy()
    step = tol * min(*dual.diagonal().tolist(), 1.0)
    sweep = partial(_sweep_columns, dual, betas, diagonal, residual, penalty, floor)
    for attempt in range(6):
        # A second attempt is ordinary. At the bound, a third means that the sweeps crawl.
        if attempt == 2 and final and touches_bound(np.diag(diagonal), floor):
            _tighten_bound(dual, betas, diagonal, residual, penalty, floor)
        settled = _settle(sweep, step)
        step *= 0.1
        found = invert(_primal(betas, diagonal))
        if found is not None:
            trace, cost, worst = assess_precision(*found[:2], residual, penalty, floor)
            value = trace + cost - found.log_det
            if value <= lowest + rounding(lowest, found.matrix):
                best, lowest = found, value
        if not (settled or patient) or (best is found and worst <= tol):
            break
    return best


def _tighten_bound(
    dual: Floats, betas: Floats, diagonal: Floats, residual: Floats, penalty: Floats, floor: Floats
) -> None:
    """Solve as the floor falls from 1 to its value, so that Newton's method always starts near.

    The sweeps find the entries of W that are free to move, and Newton's method moves them.
    """
    eye = np.eye(len(dual), dtype=bool)
    low = np.where(eye, residual + penalty, residual - penalty)
    high = np.where(eye, np.inf, residual + penalty)
    dual += eye
    for level in np.geomspace(1, floor.min(), 2 + int(abs(np.log(floor.min())))):
        eased = np.maximum(floor, level)
        sweep = partial(_sweep_columns, dual, betas, diagonal, residual, penalty, eased)
        # The squared Newton decrement to stop at: rough on the way, and rounding error at the end.
        enough = 1e-2 if level > floor.min() else 1e-16
        for _ in range(MAX_SWEEPS):
            moved = sweep(1e-14)
            free = np.where(eye, diagonal * eased > AT_BOUND, (betas == 0) & (betas.T == 0))
            decrement = dual_newton_step(dual, free, low, high, eased)
            if max(decrement, (moved / level) ** 2) < enough:
                break


def _settle(sweep: Callable[[float], float], tol: float) -> bool:
    """Sweep until the next move, at twice the last rate of contraction, would be within `tol`."""
    previous = 0.0
    for _ in range(MAX_SWEEPS):
        moved = sweep(tol)
        if moved <= tol or 2 * moved**2 <= tol * previous:
            return True
        previous = moved
    return False


@kernel
def touches_bound(precision: Floats, floor: Floats) -> bool:
    """Whether C is held by its bound."""
    touches = False
    for k in range(floor.size):
        touches |= precision[k, k] * floor[k] > AT_BOUND
    return touches


@kernel
def _links_none(residual: Floats, penalty: Floats) -> bool:
    """Whether the penalty outweighs every covariance, so that the best C is diagonal."""
    none = True
    for k in range(len(residual)):
        for j in range(k):
            none &= abs(residual[k, j]) <= penalty[k, j]
    return none


def rounding(objective: float, precision: Floats) -> float:
    """Return the rounding error in an objective, within which a rise means nothing.

    Inverting a nearly singular covariance loses digits: with no noise, up to 1e-12 of tr C.
    """
    return 1e-14 * abs(objective) + 1e-11 * sum(precision.diagonal().tolist())


def diagonal_start(residual: Floats, penalty: Floats, floor: Floats) -> Precision:
    """Return the best diagonal C."""
    matrix, covariance = np.zeros(residual.shape), np.zeros(residual.shape)
    return Precision(matrix, covariance, _diagonal(residual, penalty, floor, matrix, covariance))


@kernel
def _diagonal(
    residual: Floats, penalty: Floats, floor: Floats, matrix: Floats, covariance: Floats
) -> float:
    log_det = 0.0
    for k in range(floor.size):
        covariance[k, k] = max(residual[k, k] + penalty[k, k], floor[k])
        matrix[k, k] = 1.0 / covariance[k, k]
        log_det -= np.log(covariance[k, k])
    return log_det


def precision_penalty(
    level: float, scale: Floats, penalize_diagonal: bool
) -> tuple[Floats, Floats]:
    """Return the penalty on C and the floor, for responses that were divided by `scale`.

    With the diagonal penalised and R semidefinite, the optimum has ‖C‖₁ <= q / level, so a bound
    of twice that on its diagonal changes nothing.
    """
    penalty = level / np.outer(scale, scale)
    if not penalize_diagonal:
        np.fill_diagonal(penalty, 0.0)
    return penalty, np.maximum(penalty.diagonal() / (2 * scale.size), SMALLEST_FLOOR)


def graphical_lasso(
    S: ArrayLike, penalty: float, penalize_diagonal: bool = True, tol: float = 1e-6
) -> Floats:
    """Minimise tr(S C) - log det C + penalty * ‖C‖₁ over definite C with a bounded diagonal.

    Parameters
    ----------
    S : array of shape (q, q)
        A symmetric matrix. It need not be definite.
    penalty : float
        The weight of the sum of absolute entries.
    penalize_diagonal : bool, default=True
        Whether that sum includes the diagonal.
    tol : float, default=1e-6
        The largest violation of the optimality conditions, with S scaled to a unit diagonal.

    Returns
    -------
    array of shape (q, q)
        The precision matrix C.
    """
    S = np.asarray_chkfinite(S, dtype=float, order="C")
    if S.ndim != 2 or S.shape != S.T.shape or np.abs(S - S.T).max() > 1e-8 * np.abs(S).max():
        raise InputError(f"S must be a square, symmetric matrix; this one has shape {S.shape}.")
    scale = np.sqrt(np.where(S.diagonal() > 0, S.diagonal(), 1.0))
    units = np.outer(scale, scale)
    residual = S / units
    weights, floor = precision_penalty(penalty, scale, penalize_diagonal)
    found = diagonal_start(residual, weights, floor)
    for _ in range(100):
        found = precision_step(residual, weights, floor, found, tol, final=True)
        worst = assess_precision(found.matrix, found.covariance, residual, weights, floor)[2]
        if worst <= tol:
            break
    else:
        warnings.warn(
            f"The graphical lasso stopped at a violation of {worst:.2g}, above tol={tol:.2g}. "
            "Raise the penalty or tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return found.matrix / units
