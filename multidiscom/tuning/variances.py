"""How large each modality's effects are: a normal prior, learnt from the marginal likelihood."""

from collections.abc import Callable

import numpy as np

from multidiscom._guards import INFINITE, NEGLIGIBLE, ROUNDING, TINY
from multidiscom._typing import Floats, Ints
from multidiscom.moments.packed import definite_inverse
from multidiscom.tuning.training import Training

_SIGNAL = 0.5  # what the modalities explain before the data speak, in equal shares, over the noise
_PRIOR_EFFECTS = 10  # what that guess is worth
_STEPS = 6
_LARGEST = 3000  # rows or predictors, whichever are fewer; a step costs their cube


def spreads(training: Training) -> Floats:
    """Return each coefficient's prior variance, relative to that of its modality.

    One wild value in a new row would ruin a prediction that used every predictor in full. So
    those with heavier tails than the normal's have less.
    """
    data, p = training.data, training.data.n_predictors
    tails = np.maximum(data.concentration[:p] * data.column_weight[:p] / 3, 1)
    factor = training.options.factor * np.outer(training.y_unit, 1 / training.x_unit)
    factor = np.clip(factor / training.typical_factor, NEGLIGIBLE, 1 / NEGLIGIBLE)
    return 1 / (tails * (factor * training.likelihood.rarity) ** 2)


def modality_variances(training: Training) -> tuple[float, ...]:
    """Return the variance of each modality's standardised effects, over that of the errors.

    The steps are MacKay's (1992), on a ridge regression of the responses on the filled rows.
    """
    options, data = training.options, training.data
    x, y = filled_rows(training)
    free = (options.factor == 0).any(axis=0)
    used = ~free & data.varies[: free.size] & (options.factor < INFINITE).any(axis=0)
    count, modality = options.modality.max() + 1, options.modality[used]
    spread = spreads(training)[:, used].mean(axis=0)
    sizes = np.bincount(modality, spread, count)
    prior = _SIGNAL / max(np.unique(modality).size, 1) / np.where(sizes > 0, sizes, 1)
    x, y, covariates = x[:, used] * np.sqrt(spread), y[:, data.varies[free.size :]], x[:, free]
    if not (0 < min(x.shape) <= _LARGEST and y.size):
        return tuple(prior.tolist())
    if free.any():
        x, y = (v - covariates @ np.linalg.lstsq(covariates, v, NEGLIGIBLE)[0] for v in (x, y))
    ridge, variances = _ridge(x, y, modality, count), prior
    n, total = max(data.labelled_size - 1 - free.sum(), 1), np.vecdot(y.T, y.T)
    for _ in range(_STEPS):
        coef, freedom, left = ridge(variances)
        noise = np.maximum(left, ROUNDING * total + TINY) / n
        squares = np.bincount(modality, (coef**2 / noise).sum(axis=1), count)
        variances = (squares + _PRIOR_EFFECTS * prior) / (y.shape[1] * freedom + _PRIOR_EFFECTS)
    return tuple(variances.tolist())


def filled_rows(training: Training) -> tuple[Floats, Floats]:
    """Return X with absent cells at their conditional means, and Y with its own at zero."""
    data, p = training.data, training.data.n_predictors
    if data.complete:
        return data.values[:, :p], data.values[:, p:]
    seen, values = data.observed[data.pattern, p:], training.likelihood.expected.filled()
    return values[seen.any(axis=1), :p], (values[:, p:] * seen)[seen.any(axis=1)]


def _ridge(
    x: Floats, y: Floats, modality: Ints, count: int
) -> Callable[[Floats], tuple[Floats, Floats, Floats]]:
    """Return a ridge regression, by columns or by rows, whichever are fewer.

    It maps variances to the coefficients, each modality's degrees of freedom, and each response's
    penalised sum of squares.
    """
    if len(x) >= x.shape[1]:
        gram, cross = x.T @ x, x.T @ y

        def by_columns(variances: Floats) -> tuple[Floats, Floats, Floats]:
            ridge = 1 / variances[modality] + NEGLIGIBLE * gram.diagonal()
            inverse = definite_inverse(gram + np.diag(ridge))
            coef, freedom = inverse @ cross, 1 - ridge * inverse.diagonal()
            left = np.vecdot(y.T, y.T) - np.vecdot(coef.T, cross.T)
            return coef, np.bincount(modality, freedom, count).astype(float), left

        return by_columns
    kernels = np.array([own @ own.T for own in (x[:, modality == m] for m in range(count))])

    def by_rows(variances: Floats) -> tuple[Floats, Floats, Floats]:
        inverse = definite_inverse(np.eye(len(x)) + np.tensordot(variances, kernels, 1))
        dual, freedom = inverse @ y, variances * np.tensordot(kernels, inverse)
        return variances[modality, None] * (x.T @ dual), freedom, np.vecdot(y.T, dual.T)

    return by_rows
