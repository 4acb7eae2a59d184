"""A full covariance of the columns, by EM with a ridge that fades as the sample grows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from multidiscom._guards import ROUNDING
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.moments.nested import NestedSpread, Nesting
from multidiscom.moments.packed import DenseSpread, Packing, condition, definite_inverse
from multidiscom.moments.sample import Rows, Standardized
from multidiscom.solver.acceleration import Anderson
from multidiscom.solver.inverse import invert

EM_STEPS = 50
_TOL = 0.01  # the last move of any moment, in standard errors


@dataclass(frozen=True)
class DenseNormal:
    """A normal model with a full covariance.

    Complete data may never need it. So a raw correlation matrix can stand in, with its count of
    `raw_rows`, to be regularised on first use.
    """

    mean: Floats
    moments: Floats
    raw_rows: float = 0.0

    @lazy
    def covariance(self) -> Floats:
        """The regularised covariance."""
        if not self.raw_rows:
            return self.moments
        pseudo_rows = _pseudo_rows(np.linalg.eigvalsh(self.moments), self.raw_rows)
        return _shrink(self.moments, pseudo_rows / (self.raw_rows + pseudo_rows))

    @lazy
    def precision(self) -> Floats:
        """Its inverse."""
        return definite_inverse(self.covariance)

    @property
    def uniqueness(self) -> Floats:
        return 1 / self.precision.diagonal()

    def leading(self, size: int) -> "DenseNormal":
        block = np.ascontiguousarray(self.moments[:size, :size])
        return DenseNormal(self.mean[:size].copy(), block, self.raw_rows)

    def uncorrelated(self, columns: Mask) -> "DenseNormal":
        moments = self.moments * np.outer(~columns, ~columns)
        moments[columns, columns] = 1.0
        return DenseNormal(self.mean * ~columns, moments, self.raw_rows)

    def block(self, columns: Ints) -> Floats:
        return self.covariance[np.ix_(columns, columns)]

    def condition(
        self, values: Floats, pattern: Ints, observed: Mask
    ) -> DenseSpread | NestedSpread:
        if observed.all():
            return self.condition_each(values, pattern, observed)
        return Nesting(pattern, observed).condition(self.precision, values)

    def condition_each(self, values: Floats, pattern: Ints, observed: Mask) -> DenseSpread:
        """Condition with no work shared, for those who read each pattern's own covariance."""
        packing = Packing.of(~observed)
        if not packing.missing.size:  # which spares the precision
            return DenseSpread((np.empty(0), *packing), observed.shape[1])
        return condition(self.precision, values, pattern, packing)


def fit_dense(data: Standardized, tol: float = 0.0) -> DenseNormal:
    """Maximise the likelihood of [X, Y], with some pseudo-rows of uncorrelated noise added."""
    size = data.mean.size
    if data.complete:
        return DenseNormal(np.zeros(size), data.values.T @ data.values / data.size, data.size)
    scaled = data.values / np.sqrt(np.where(data.column_weight > 0, data.column_weight, 1.0))
    correlation, eigenvalues = scaled.T @ scaled, np.zeros(size)
    eigenvalues[: len(scaled)] = np.linalg.eigvalsh(
        scaled @ scaled.T if len(scaled) < size else correlation
    )
    typical = float(np.median(data.column_weight[data.varies]))
    pseudo_rows = _pseudo_rows(eigenvalues, typical)
    model = DenseNormal(np.zeros(size), _shrink(correlation, pseudo_rows / (typical + pseudo_rows)))
    share = pseudo_rows / (data.size + pseudo_rows)

    def converged(_: DenseNormal, step: Floats) -> bool:
        return np.abs(step).max() * np.sqrt(data.size) < max(tol, _TOL)

    return maximise(
        data,
        model,
        lambda covariance: _shrink(covariance, share),
        converged,
        0.5 * share,
        EM_STEPS,
    )[0]


def maximise(
    data: Rows,
    model: DenseNormal,
    regularise: Callable[[Floats], Floats],
    converged: Callable[[DenseNormal, Floats], bool],
    floor: float,
    max_steps: int,
) -> tuple[DenseNormal, bool]:
    """Run EM from a model, and return where it ends and whether it converged.

    `regularise` turns the expected covariance into the next one. `converged` sees a model and the
    step from it, the mean's above the covariance's. An extrapolated covariance is taken only if
    it is definite, and leaves each column more variance than `floor`, given the others.
    """
    anderson, nesting = Anderson(), Nesting(data.pattern, data.observed)
    start, precision = np.concatenate((model.mean[None], model.covariance)), model.precision
    for _ in range(max_steps):
        mean, covariance = _expected(data, model.mean, precision, nesting)
        end = np.concatenate((mean[None], regularise(covariance)))
        if converged(model, end - start):
            return DenseNormal(end[0], end[1:]), True
        proposal, inverse = anderson.propose([start], [end]), None
        if proposal is not None:
            start = proposal.reshape(end.shape)
            inverse = invert(start[1:])
            if inverse is None or floor * inverse.covariance.diagonal().max() > 1:
                inverse = None
                anderson.forget()
        start = start if inverse else end
        model = DenseNormal(start[0], start[1:])
        precision = inverse.covariance if inverse else model.precision
    return model, False


def _expected(
    data: Rows, mean: Floats, precision: Floats, nesting: Nesting
) -> tuple[Floats, Floats]:
    """Return the expected mean and covariance of the complete rows."""
    total, values = data.weight.sum(), data.shifted(mean)
    covariance = nesting.condition(precision, values).whole(data.weight)
    covariance += values.T @ values
    covariance /= total
    step = data.ones @ values / total
    covariance -= np.outer(step, step)
    return mean + step, covariance


def _shrink(covariance: Floats, share: float) -> Floats:
    shrunk = (1 - share) * covariance
    shrunk.flat[:: len(shrunk) + 1] += share
    return shrunk


def _pseudo_rows(eigenvalues: ArrayLike, n: float) -> float:
    """Choose the ridge by an approximate leave-one-out likelihood, which needs only eigenvalues."""
    spectrum = n * np.maximum(eigenvalues, 0)
    ridge = np.geomspace(0.1, 20 * max(n, len(spectrum)), 60)[:, None]
    leverage = np.minimum((spectrum / (spectrum + ridge)).sum(axis=1) / max(n - 1, 1), 1 - ROUNDING)
    log_det = np.log((spectrum + ridge) / (n + ridge)).sum(axis=1)
    return float(ridge[np.argmin(log_det + (n + ridge[:, 0]) * leverage / (1 - leverage)), 0])
