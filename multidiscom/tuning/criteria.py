"""How a fit is scored: by its error on held-out rows, or by an information criterion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from multidiscom._guards import TINY
from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.moments.likelihood import Conditioned
from multidiscom.moments.sample import Sample
from multidiscom.solver import Solution
from multidiscom.solver.inverse import invert_each
from multidiscom.solver.precision import SMALLEST_FLOOR
from multidiscom.solver.products import product
from multidiscom.tuning.training import Training


class Verdict(NamedTuple):
    """A fit's loss on each part of the held-out rows, and its plain error on each response."""

    losses: Floats
    squared_error: Floats


class HeldOut:
    """Squared error on held-out rows, each predicted from the predictors it has.

    Absent predictors add an error that no coefficients could remove, and its noise would drown
    the differences between fits. So a row's errors are weighted as in the likelihood of what was
    observed, by their inverse covariance, taken at a rough fit so that all meet one standard.
    """

    def __init__(
        self,
        training: Training,
        parts: Sequence[Sample],
        importance: Floats,
        moments: str,
        joint: bool,
    ) -> None:
        data = training.data
        q, p = data.shape
        rows = data.apply(Sample.join(parts))
        part = np.repeat(np.arange(len(parts)), [len(part.ones) for part in parts])
        # Every fold has its own scale, and `importance` is in the data's units.
        unit = rows.observed[rows.pattern, p:] * data.scale[p:] * np.sqrt(importance)
        missing = ~rows.observed[:, :p] & data.varies[:p]
        center = training.source(moments).center
        x, offset, self._discount = rows.values[:, :p], -center[:p], None
        if missing.any() or joint:
            normal, rough = training.likelihood.normal, training.rough_fit
            filled = Conditioned.of(rows, normal, p)
            x, offset = filled.x, offset + normal.mean[:p]
            noise = np.sqrt(np.maximum(rough.residual.diagonal(), SMALLEST_FLOOR))
            discount = filled.spread.through(rough.dense(p) / noise[:, None])[0][filled.x_pattern]
            if joint:
                # Who is seen depends on the other responses, so each error is judged given theirs.
                seen = rows.observed[:, p:]
                discount += rough.residual / np.outer(noise, noise)
                discount = np.where(seen[:, :, None] & seen[:, None], discount, np.eye(q))
                invert_each(discount, SMALLEST_FLOOR * np.eye(q))
                own = noise * data.scale[p:] * np.sqrt(importance + TINY)
                discount *= np.outer(own.mean() / own, own.mean() / own)
            else:
                invert_each(discount, np.eye(q))
            self._discount = discount, rows.pattern
        self._x = np.ascontiguousarray((x + np.outer(rows.ones, offset)).T)
        self._y = rows.values[:, p:] - np.outer(rows.ones, center[p:])
        self._unit, self._part, self._n_parts = unit, part, len(parts)

    def __call__(self, solution: Solution) -> Verdict:
        """Score a solution."""
        errors = (self._y - product(solution.coef, self._x.take(solution.index, 0)).T) * self._unit
        losses = _forms(errors, *self._discount) if self._discount else np.vecdot(errors, errors)
        return Verdict(
            np.bincount(self._part, losses, self._n_parts).astype(float), (errors**2).sum(axis=0)
        )


@kernel
def _forms(errors: Floats, matrices: Floats, pattern: Ints) -> Floats:
    """Return each row's quadratic form in its pattern's matrix."""
    forms = np.zeros(len(errors))
    for i in range(len(errors)):
        for k in range(errors.shape[1]):
            for j in range(errors.shape[1]):
                forms[i] += errors[i, k] * matrices[pattern[i], k, j] * errors[i, j]
    return forms


class InformationCriterion:
    """n * deviance + log(n) * df, plus log(p q) * (non-zero coefficients) for EBIC.

    The deviance is that of the observed responses given the observed predictors, whatever moments
    were fitted. So n is the number of rows with a response, and all settings are on one scale.
    """

    def __init__(self, training: Training, extended: bool) -> None:
        self.training, self.extended = training, extended

    def __call__(self, solution: Solution) -> Verdict:
        """Score a solution on the rows it was fitted to."""
        training = self.training
        n, (q, p) = training.data.labelled_size, training.data.shape
        counts = np.count_nonzero(solution.coef, axis=1)
        edges = (np.count_nonzero(solution.precision.matrix) - q) / 2
        value = n * training.deviance(solution) + np.log(n) * (counts.sum() + edges)
        if self.extended:
            value += np.log(p * q) * counts.sum()
        # Near interpolation the deviance falls without limit, and the criterion means nothing.
        saturated = counts.max() > n / 2
        return Verdict(np.array([np.inf if saturated else value]), np.full(q, np.nan))
