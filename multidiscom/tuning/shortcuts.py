"""The shortcuts of fits that are only scored. The final fit takes none."""

from collections.abc import Callable
from functools import partial

import numpy as np

from multidiscom.moments.pooled import are_close, is_costly, pooled_moments
from multidiscom.tuning.latent import LatentTraining
from multidiscom.tuning.search import Space
from multidiscom.tuning.training import Setting, Training

Shortcut = Callable[[Training], Training]


def shortcuts(whole: Training, space: Space, n_folds: int) -> tuple[Training, Shortcut]:
    """Return the training set that lays out the grids, and what makes a fold's cheaper."""
    # With no measured response the loss can be nearly flat, and a loose fit far from its optimum.
    flat = isinstance(whole, LatentTraining) and not whole.layout.is_continuous.any()
    if n_folds < 2 or not isinstance(space.lambdas_b, int) or flat:
        return whole, lambda training: training
    sums = space.moments == "likelihood" and type(whole) is Training  # intervals need their rows
    guide = _pooled(whole) if sums else None
    return guide or whole, partial(Training.for_scoring, pooled=guide is not None)


def _pooled(whole: Training) -> Training | None:
    """Pool the whole sample's patterns, if that saves much and changes little."""
    data, modality, exact = whole.data, whole.options.modality, whole.likelihood
    if data.complete_predictors or whole.options.expansion:
        return None
    if not is_costly(data, exact.normal, modality):
        return None
    guide = whole.for_scoring(pooled=True)
    guide.likelihood.expected = pooled = pooled_moments(
        data, exact.normal, exact.expected.filled(), modality
    )
    first = whole.first_fit(Setting("likelihood"))
    # What the other responses leave of each one's errors. The ridge lets any R be inverted.
    ridge = np.diag(0.05 * first.residual.diagonal() + 1e-12)
    noise = 1 / np.linalg.inv(first.residual + ridge).diagonal()
    coef = first.dense(data.n_predictors)
    close = are_close(exact.expected, pooled, modality, coef, noise)
    return guide if close else None
