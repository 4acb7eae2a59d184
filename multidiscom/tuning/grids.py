"""The penalties that a search tries."""

from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from multidiscom._guards import NEGLIGIBLE, ROUNDING
from multidiscom._typing import Floats
from multidiscom.solver import AnySolver, Solver
from multidiscom.tuning.problems import solver_for
from multidiscom.tuning.training import Setting, Training

_SPAN = 1e-3  # of a path of λ_B, as in scikit-learn
_FEW_EDGES, _NO_EDGES = 0.3, 1.5  # values of λ_C on standardised responses


class Grid(NamedTuple):
    """Levels of λ_B from the largest down, and the position that fitting spreads out from."""

    levels: Floats
    anchor: int
    tolerances: Floats
    automatic: bool


def lambda_b_grid(whole: Training, given: int | Floats, tol: float, setting: Setting) -> Grid:
    """Return a setting's grid. Each has its own, because λ_B's scale moves with C.

    A joint fit spreads out from the level that suits its starting point. Coming down from B = 0
    instead, it would stay in that local minimum, then jump past the sparse fits.
    """
    options = whole.options
    joint = options.estimates("joint")
    solver = solver_for(whole, setting) if joint or isinstance(given, int) else None
    natural = screening_level(whole, setting, solver) if joint else np.inf
    if solver and isinstance(given, int):
        top = max(solver.top_level(options.tol, options.max_iter), ROUNDING) * (1 + NEGLIGIBLE)
        levels = top * min(_SPAN, natural / 30 / top) ** (np.arange(given) / max(given - 1, 1))
    else:
        levels = np.asarray(given, float)
    # A fit that is only scored needs no more than a small share of its penalty in accuracy.
    curvature = 1.0 if joint else whole.typical_variance
    pull = levels * whole.typical_factor / curvature
    tolerances = np.minimum(np.maximum(0.01 * pull, tol), options.tol)
    anchor = max(int((levels >= natural).sum()) - 1, 0)
    return Grid(levels, anchor, tolerances, isinstance(given, int))


def screening_level(
    whole: Training, setting: Setting, solver: AnySolver | None = None, times: float = 1
) -> float:
    """Return the λ_B that lets in few enough predictors by chance for the rows to bear.

    Or, for a first fit, some `times` as many.
    """
    data, solver = whole.data, solver or solver_for(whole, setting)
    if isinstance(solver, Solver) and whole.options.estimates("joint"):
        precision, residual = solver.start.precision.matrix, solver.start.fit.residual
    else:
        precision = whole.held_precision()
        residual = whole.separate_lassos(setting).residual
    # The standard deviation of each response's gradient, at a predictor with no effect.
    spread = np.sqrt(np.abs(np.einsum("kj,kj->k", precision @ residual, precision)))
    p = data.n_predictors
    z = -ndtri(times * min(0.035, data.labelled_size / (50 * p))) / np.sqrt(2 * np.log(p + 1))
    level = 2 * z * whole.source(setting.moments).noise * median(spread.tolist())
    if setting.penalty != "l1":  # which spares the clear effects, so it can be stricter
        level *= 1.5
    return max(float(level / whole.typical_factor), ROUNDING)


def lambda_c_grid(
    whole: Training, given: int | Floats, moments: str, definite: bool
) -> list[float]:
    """Return λ_C from the smallest, which hardly binds, to one that empties the network.

    Unless R(B) is `definite`, only a narrow range gives edges and yet outweighs its noise, so the
    values go there.
    """
    if not whole.options.estimates("joint", "two_step"):
        return [0.0]
    most = most_lambda_c(whole, moments)
    if not isinstance(given, int):
        return np.unique(np.minimum(given, most)).tolist()
    if most < np.inf:
        return [most]
    data = whole.data
    q, p = data.shape
    low = _lightest_lambda_c(whole, moments, definite)
    if given == 1:
        values = np.array([10 * low])
    elif definite:
        values = np.geomspace(low, _NO_EDGES, given)
    else:
        unshared = max(1 / min(whole.pairwise.products.low_counts) - 1 / data.size, 0)
        low = min(max(low, 0.2 * np.sqrt(np.log(p * q) * unshared)), _FEW_EDGES / 2)
        values = np.r_[np.geomspace(_FEW_EDGES, low, given - 1)[::-1], _NO_EDGES]
    return (whole.typical_variance * values).tolist()


def most_lambda_c(whole: Training, moments: str) -> float:
    """Return the largest λ_C allowed. It is the errors' correlation that corrects dropout."""
    if moments == "likelihood" and whole.has_dropout:
        return whole.typical_variance * _lightest_lambda_c(whole, moments, True)
    return np.inf


def pilot_lambda_c(whole: Training, setting: Setting) -> float:
    """Return a first fit's λ_C. It only sets weights, so dropout does not cap it."""
    capped = most_lambda_c(whole, setting.moments) <= setting.lambda_c
    return whole.typical_variance * _FEW_EDGES if capped else setting.lambda_c


def _lightest_lambda_c(whole: Training, moments: str, definite: bool) -> float:
    (q, _), n = whole.data.shape, whole.data.labelled_size
    left = 0.5  # the share of a response's variance that the predictors leave
    if definite:
        residual = whole.separate_lassos(Setting(moments)).residual
        left = float(np.clip(np.median(residual.diagonal()), 1e-5, left))
    # With many responses for the rows, a lightly penalised C overfits, and is slow to find.
    return left * min(0.12 * max(1, 30 * q / n) / np.sqrt(n), 1)


def default_penalties(training: Training, moments: str) -> tuple[float, float]:
    """Return λ_B and λ_C at the theory's rates, for a fit that is not tuned."""
    noise, options = training.source(moments).noise, training.options
    x_unit, y_unit = np.median(training.x_unit), np.median(training.y_unit)
    definite = training.source(moments).products is None or training.data.complete
    lambda_c = noise**2 if definite else 1.5 * noise
    curvature = float(np.median(training.held_precision().diagonal()))
    if options.estimates("joint", "two_step"):
        curvature = 1 / (0.5 + lambda_c) * (y_unit**2 if options.estimates("two_step") else 1)
    return float(0.75 * noise * curvature * x_unit / y_unit), float(lambda_c * y_unit**2)
