"""How a fit is scored: by its error on held-out rows, or by an information criterion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.moments.likelihood import Conditioned, fitted
from multidiscom.moments.sample import Sample
from multidiscom.solver import Solution
from multidiscom.solver.precision import SMALLEST_FLOOR
from multidiscom.tuning.training import Training


class Verdict(NamedTuple):
    """A fit's loss on each part of the held-out rows, and its plain error on each response.

    Each has three rows: the coefficients of 1, s and s², where s is one minus the borrowing.
    """

    losses: Floats
    squared_error: Floats


def best_borrowing(squared_error: Floats) -> tuple[float, Floats]:
    """Return the borrowing with the least total error, and its powers of s."""
    _, slope, curvature = squared_error.sum(axis=1)
    s = min(max(-0.5 * slope / curvature, 0.0), 1.0) if curvature > 1e-12 else 0.0
    return 1 - s, np.array([1.0, s, s * s])


@kernel
def _verdict(
    errors: Floats,
    effect: Floats,
    discount: Floats,
    pattern: Ints,
    part: Ints,
    losses: Floats,
    squares: Floats,
) -> None:
    """Sum the terms of |errors + s effect|², plain by response and discounted by part.

    A complete row has the pattern -1, and no discount.
    """
    q = errors.shape[1]
    for i in range(part.size):
        g = pattern[i]
        for k in range(q):
            error, change = errors[i, k], effect[i, k]
            squares[0, k] += error * error
            squares[1, k] += 2.0 * error * change
            squares[2, k] += change * change
            kept_error, kept_change = error, change
            if g >= 0:
                kept_error = kept_change = 0.0
                for j in range(q):
                    kept_error += discount[g, k, j] * errors[i, j]
                    kept_change += discount[g, k, j] * effect[i, j]
            losses[0, part[i]] += error * kept_error
            losses[1, part[i]] += 2.0 * error * kept_change
            losses[2, part[i]] += change * kept_change


class HeldOut:
    """Squared error on held-out rows, each predicted from the predictors it has.

    Absent predictors add an error that no coefficients could remove, and its noise would drown
    the differences between fits. So a row's errors are weighted as in the likelihood of what was
    observed, by their inverse covariance, taken at a rough fit so that all meet one standard.
    """

    def __init__(self, training: Training, parts: Sequence[Sample], importance: Floats) -> None:
        data = training.data
        q, p = data.shape
        rows = data.apply(Sample.join(parts))
        self.part = np.repeat(np.arange(len(parts)), [len(part.ones) for part in parts])
        self.x, self.y, self.ones = rows.values[:, :p], rows.values[:, p:].copy(), rows.ones
        # Every fold has its own scale, and `importance` is in the data's units.
        self.y_unit = rows.observed[rows.pattern, p:] * data.scale[p:] * np.sqrt(importance)
        missing = ~rows.observed[:, :p] & data.varies[:p]
        self.x_mean = np.zeros(p)
        self.discount, self.pattern = np.empty((0, q, q)), np.full(self.part.size, -1)
        if missing.any():
            normal, rough = training.likelihood.normal, training.rough_fit
            filled = Conditioned(rows, normal, p)
            noise = np.sqrt(np.maximum(rough.residual.diagonal(), SMALLEST_FLOOR))
            added = filled.spread.through(rough.dense(p) / noise[:, None])[0]
            self.x, self.x_mean = filled.x, normal.mean[:p]
            self.discount = np.linalg.inv(np.eye(q) + added).astype(float, copy=False)
            self.pattern = np.where(missing.any(axis=1), filled.x_pattern, -1)[rows.pattern]
            self.x = np.vstack((self.x, self.x * missing[rows.pattern]))  # and its absent part
        self.x = np.ascontiguousarray(self.x.T)

    def __call__(self, solution: Solution, center: Floats) -> Verdict:
        """Score a solution whose moments were taken about `center`."""
        p, n = self.x_mean.size, self.part.size
        coef = solution.coef if solution.whole else solution.dense(p)
        intercept = center[p:] + coef @ (self.x_mean - center[:p])
        predicted = fitted(self.x, coef)
        errors = (self.y - predicted[:n] - self.ones[:, None] * intercept) * self.y_unit
        effect = predicted[n:] * self.y_unit if self.discount.size else np.zeros(errors.shape)
        verdict = Verdict(np.zeros((3, self.part[-1] + 1)), np.zeros((3, errors.shape[1])))
        _verdict(errors, effect, self.discount, self.pattern, self.part, *verdict)
        return verdict


class InformationCriterion:
    """n * deviance + log(n) * df, plus log(p q) * (non-zero coefficients) for EBIC.

    The deviance is that of the observed responses given the observed predictors, whatever moments
    were fitted. So n is the number of rows with a response, and all settings are on one scale.
    """

    def __init__(self, training: Training, extended: bool) -> None:
        self.training, self.extended = training, extended

    def __call__(self, solution: Solution, center: Floats) -> Verdict:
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
        return Verdict(
            np.array([[np.inf if saturated else value], [0], [0]]), np.full((3, q), np.nan)
        )
