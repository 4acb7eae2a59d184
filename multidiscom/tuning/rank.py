"""What is done to a fit's coefficients afterwards: a lower rank, and a stretch."""

from collections.abc import Iterable, Iterator

import numpy as np

from multidiscom.solver import Solution
from multidiscom.tuning.training import Training


def reduced(training: Training, fit: Solution, ranks: Iterable[int | None]) -> Iterator[Solution]:
    """Yield the fit with its penalised coefficients projected to each rank; None keeps it whole.

    The directions are the leading ones of the fitted values, measured against the errors. The
    unpenalised coefficients take up what they can of the change, and zeros stay zero.
    """
    used = np.flatnonzero(fit.coef.any(axis=0))
    coef, columns = fit.coef[:, used], fit.index[used]
    free = ~training.options.factor[:, columns].all(axis=0)
    directions = None
    for rank in ranks:
        if rank is None or rank >= min(len(coef), (~free).sum()):
            yield fit
            continue
        if directions is None:
            x = training.data.values[:, columns]
            slopes = np.linalg.lstsq(x[:, free], x[:, ~free])[0]
            root = np.linalg.cholesky(fit.precision.matrix)
            whitened = root.T @ coef[:, ~free]
            fitted = x[:, ~free] @ whitened.T - x[:, free] @ (slopes @ whitened.T)
            directions = np.linalg.eigh(fitted.T @ fitted)[1][:, ::-1]
            back, scores = np.linalg.solve(root.T, directions), directions.T @ whitened
        kept = coef.copy()
        kept[:, ~free] = back[:, :rank] @ scores[:rank] * (coef[:, ~free] != 0)
        kept[:, free] += (coef - kept)[:, ~free] @ slopes.T * (coef[:, free] != 0)
        projected = np.zeros_like(fit.coef)
        projected[:, used] = kept
        yield fit._replace(coef=projected)


def adjusted(training: Training, fit: Solution, rank: int | None, stretch: float) -> Solution:
    """Lower the rank, and stretch the penalised coefficients of the responses that have no unit."""
    fit = next(reduced(training, fit, [rank]))
    if not training.latent:
        return fit
    chosen = (training.options.factor[:, fit.index] > 0) & training.latent.unitless[:, None]
    fit = fit._replace(coef=np.where(chosen, stretch * fit.coef, fit.coef))
    return fit._replace(thresholds=fit.thresholds._replace(unit=training.latent.at(fit).unit))
