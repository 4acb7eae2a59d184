"""Covariance weights that keep Σ_XX definite: checked, chosen by rule, or Frobenius-optimal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lstsq
from scipy.sparse.linalg import LinearOperator, eigsh

from multidiscom._guards import BATCH_CELLS, NEGLIGIBLE, TINY
from multidiscom._typing import Floats
from multidiscom.exceptions import IndefiniteError, InputError
from multidiscom.moments.pairwise import Pairwise, WeightedMoments, Weights

_MAX_DIRECT = 2000  # predictors; a larger dense eigenproblem is slow, and deaf to Ctrl-C
_DIGITS = 10  # of a weight, so that those equal but for rounding share their work


def read_weights(given: Any, modality_names: list[str]) -> Weights:
    """Validate (α1, α2, α3), where α1 may be a sequence or dict with one value per modality."""
    try:
        within, between, response = given
        if isinstance(within, Mapping):
            within = [within[name] for name in modality_names]
        within = np.array(within, float)
        values = np.r_[within.ravel(), float(between), float(response)]
        valid = (
            within.shape in ((), (len(modality_names),)) and ((values >= 0) & (values <= 1)).all()
        )
    except (KeyError, TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError(
            f"covariance_weights={given!r} is not 'auto', 'frobenius' or three numbers in [0, 1]. "
            f"The first may instead have one value for each of the modalities {modality_names}."
        )
    return Weights(tuple(within.tolist()) if within.ndim else float(within), *values[-2:].tolist())


def is_cross_product(moments: Pairwise) -> bool:
    """Whether S_XX is a plain cross-product of complete columns, and so needs no weights."""
    return type(moments) is Pairwise and moments.data.complete_predictors


def lowest_eigenvalue(moments: Pairwise, weights: Weights) -> float:
    """Return the smallest eigenvalue of Σ_XX, scaled to a unit diagonal."""
    table = weights.table(moments.n_modalities)
    size = table.max()
    if size == 0 or moments.p == 1:
        return 1.0
    # It is linear along a ray of weights, so one solve serves the whole ray.
    key = np.round(table / size, _DIGITS).tobytes()
    if key not in moments.eigenvalues:
        moments.eigenvalues[key] = _lowest(moments, table / size)
    return 1 + size * (moments.eigenvalues[key] - 1)


def _lowest(moments: Pairwise, table: Floats) -> float:
    p = moments.p
    if (not moments.narrow or p > _MAX_DIRECT) and moments.blocks is not None:
        # The shift makes ARPACK's relative tolerance meaningful near zero.
        shifted = LinearOperator((p, p), lambda v: moments.product(table, v.reshape(1, p)) - v.T)
        start = np.cos(np.arange(p))
        return 1 + 1.002 * float(eigsh(shifted, 1, which="SA", tol=1e-3, v0=start, ncv=40)[0][0])
    index = np.arange(p)
    if not moments.narrow:
        strength = np.abs(moments.with_responses[:, :p]).max(axis=0)
        index = np.sort(np.argsort(-strength)[:_MAX_DIRECT])
    root = np.sqrt(moments.diagonal[index])
    matrix = moments.weighted(table, index, index) / np.outer(root, root)
    return float(np.linalg.eigvalsh(matrix)[0])  # SciPy's would hold up the other threads


def with_margin(samples: Sequence[Pairwise], direction: Weights, margin: float) -> Weights:
    """Shrink α1 and α2 together until no sample's Σ_XX has an eigenvalue below `margin`."""
    lowest = min(lowest_eigenvalue(moments, direction) for moments in samples)
    return shrunk(direction, lowest, margin)


def shrunk(direction: Weights, lowest: float, margin: float) -> Weights:
    """Shrink α1 and α2 together, to raise Σ_XX's `lowest` eigenvalue to `margin`."""
    if lowest >= margin:
        return direction
    shrink = (1 - margin) / (1 - lowest)
    within = np.multiply(direction.within, shrink).round(_DIGITS).tolist()
    return direction._replace(
        within=tuple(within) if isinstance(within, list) else within,
        between=round(float(direction.between * shrink), _DIGITS),
    )


def is_feasible(moments: Pairwise, weights: Weights) -> bool:
    """Whether the objective is bounded in B under these weights."""
    if is_cross_product(moments) and weights.between <= np.min(weights.within):
        return True
    lowest = lowest_eigenvalue(moments, weights)
    if abs(lowest) > NEGLIGIBLE or not moments.narrow:
        return lowest > NEGLIGIBLE
    # Singular, as with duplicated columns: harmless if Σ_XY has no part in the null space.
    weighted, index = WeightedMoments(moments, weights), np.arange(moments.p)
    xx = weighted.block(index, index)
    explained = xx @ lstsq(xx, weighted.xy.T, cond=NEGLIGIBLE)[0]
    return bool(np.abs(explained - weighted.xy.T).max() < 1e-7)


def require_feasible(samples: Sequence[Pairwise], weights: Weights) -> None:
    """Refuse weights that leave Σ_XX indefinite, and name the nearest that do not."""
    if all(is_feasible(moments, weights) for moments in samples):
        return
    options = [
        with_margin(samples, weights._replace(between=share * weights.between), 0.02)
        for share in np.linspace(1, 0, 11)
    ]
    within, between, response = min(
        options,
        key=lambda option: np.hypot(
            np.abs(np.subtract(option.within, weights.within)).max(),
            option.between - weights.between,
        ),
    )
    lowest = min(lowest_eigenvalue(moments, weights) for moments in samples)
    nearest = (np.round(within, 3).tolist(), round(float(between), 3), response)
    raise IndefiniteError(
        f"covariance_weights={tuple(weights)} leave the predictors' covariance not positive "
        f"definite (smallest eigenvalue {lowest:.3g}), so the fit has no minimum. The nearest "
        f"feasible weights are {nearest}; or use covariance_weights='auto'."
    )


def rates(moments: Pairwise) -> tuple[float, float, float]:
    """Return m1, m2 and m3, the rates at which the three weights approach one."""
    q, p = moments.data.shape
    logs = np.log([p + 1, p + 1, p * q + 1])
    m1, m2, m3 = np.sqrt(logs / np.array(moments.low_counts)).tolist()
    return m1, m2, m3


def rule_weights(moments: Pairwise) -> Weights:
    """Return feasible weights, untuned: ones for complete data, else at the theory's rates."""
    if is_cross_product(moments):
        return Weights()
    m1, m2, _ = rates(moments)
    direction = Weights(1.0, max(1 - 1.5 * m2, 0.2), 1.0)
    return with_margin([moments], direction, min(m1, 0.5))


def frobenius(moments: Pairwise) -> Weights:
    """Estimate Proposition 2.1's weights: signal / (signal + noise) for each kind of entry."""
    data, p = moments.data, moments.p
    if data.compressed:
        raise InputError(
            "Frobenius weights need the rows themselves, and chunks are kept only as sums. "
            "Fit in memory, or use covariance_weights='auto'."
        )
    squares = data.values**2 / data.ones[:, None]
    label = np.r_[moments.modality, np.full(data.shape[0], -1)]
    energy, noise = np.zeros(3), np.zeros(3)
    for rows in np.array_split(np.arange(p), 1 + p * label.size // BATCH_CELLS):
        means, counts = moments.compute(rows, slice(None)), moments.counts(rows, slice(None))
        spread = squares[:, rows].T @ squares / np.maximum(counts, TINY) - means**2
        variance = np.where(counts > 1, spread / np.maximum(counts - 1, 1), means**2)
        kind = np.where(label < 0, 2, label != label[rows, None])
        own = np.arange(rows.size), rows
        means[own] = variance[own] = 0.0  # the diagonal takes no weight
        energy += np.bincount(kind.ravel(), means.ravel() ** 2, 3)
        noise += np.bincount(kind.ravel(), variance.ravel(), 3)
    # A squared estimate is on average signal + noise.
    share = 1 - np.divide(noise, energy, out=np.zeros(3), where=energy > 0)
    return Weights(*np.clip(share, 0, 1).tolist())
