"""How a fit is scored: by its error on held-out rows, or by an information criterion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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
    """A fit's loss on each part of the held-out rows, and its plain error on each response.

    Each has three rows: the coefficients of 1, s and s², where s is one minus the borrowing.
    """

    losses: Floats
    squared_error: Floats


def best_borrowing(squared_error: Floats) -> tuple[float, Floats]:
    """Return the borrowing with the least total error, and its powers of s."""
    _, slope, curvature = map(sum, squared_error.tolist())
    s = min(max(-0.5 * slope / curvature, 0.0), 1.0) if curvature > 1e-12 else 0.0
    return 1 - s, np.array([1.0, s, s * s])


@kernel
def _verdict(
    fitted: Floats,
    y: Floats,
    ones: Floats,
    unit: Floats,
    discount: Floats,
    pattern: Ints,
    part: Ints,
    losses: Floats,
    squares: Floats,
) -> None:
    """Sum the terms of |errors + s effect|², plain by response and discounted by part.

    `fitted` has a column per row, then one for each incomplete row's effect, then the intercept.
    A complete row has the pattern -1, and no discount.
    """
    n, q = y.shape
    error, change, place = np.empty(q), np.empty(q), n
    for i in range(n):
        g = pattern[i]
        for k in range(q):
            error[k] = (y[i, k] - fitted[k, i] - ones[i] * fitted[k, -1]) * unit[i, k]
            change[k] = fitted[k, place] * unit[i, k] if g >= 0 else 0.0
        place += g >= 0
        plain = cross = square = 0.0
        for k in range(q):
            squares[0, k] += error[k] * error[k]
            squares[1, k] += 2.0 * error[k] * change[k]
            squares[2, k] += change[k] * change[k]
            kept_error, kept_change = error[k], 0.0
            if g >= 0:
                kept_error = 0.0
                for j in range(q):
                    kept_error += discount[g, k, j] * error[j]
                    kept_change += discount[g, k, j] * change[j]
            plain += error[k] * kept_error
            cross += 2.0 * error[k] * kept_change
            square += change[k] * kept_change
        losses[0, part[i]] += plain
        losses[1, part[i]] += cross
        losses[2, part[i]] += square


class HeldOut:
    """Squared error on held-out rows, each predicted from the predictors it has.

    Absent predictors add an error that no coefficients could remove, and its noise would drown
    the differences between fits. So a row's errors are weighted as in the likelihood of what was
    observed, by their inverse covariance, taken at a rough fit so that all meet one standard.
    """

    def __init__(
        self, training: Training, parts: Sequence[Sample], importance: Floats, moments: str
    ) -> None:
        data = training.data
        q, p = data.shape
        rows = data.apply(Sample.join(parts))
        part = np.repeat(np.arange(len(parts)), [len(part.ones) for part in parts])
        # Every fold has its own scale, and `importance` is in the data's units.
        unit = rows.observed[rows.pattern, p:] * data.scale[p:] * np.sqrt(importance)
        missing = ~rows.observed[:, :p] & data.varies[:p]
        center = training.source(moments).center
        x, offset = [rows.values[:, :p]], -center[:p]
        discount, pattern = np.empty((0, q, q)), np.full(part.size, -1)
        joint = moments == "likelihood" and training.has_dropout
        if missing.any() or joint:
            normal, rough = training.likelihood.normal, training.rough_fit
            filled = Conditioned.of(rows, normal, p)
            noise = np.sqrt(np.maximum(rough.residual.diagonal(), SMALLEST_FLOOR))
            discount = filled.spread.through(rough.dense(p) / noise[:, None])[0]
            pattern = np.where(missing.any(axis=1), filled.x_pattern, -1)[rows.pattern]
            if joint:
                # Who is seen depends on the other responses, so each error is judged given theirs.
                seen, pattern = rows.observed[:, p:], rows.pattern
                discount = discount[filled.x_pattern] + rough.residual / np.outer(noise, noise)
                discount = np.where(seen[:, :, None] & seen[:, None], discount, np.eye(q))
                invert_each(discount, SMALLEST_FLOOR * np.eye(q))
                own = np.maximum(noise * data.scale[p:] * np.sqrt(importance), 1e-150)
                discount *= np.outer(own.mean() / own, own.mean() / own)
            else:
                invert_each(discount, np.eye(q))
            lacking = np.flatnonzero(pattern >= 0)
            x = [filled.x, filled.x[lacking] * missing[rows.pattern[lacking]]]
            offset = offset + normal.mean[:p]
        self._x = np.ascontiguousarray(np.vstack((*x, offset)).T)
        y = rows.values[:, p:] - np.outer(rows.ones, center[p:])
        self._rows, self._shapes = (y, rows.ones, unit, discount, pattern, part), (len(parts), q)

    def __call__(self, solution: Solution) -> Verdict:
        """Score a solution."""
        x = self._x if solution.whole else self._x[solution.index]
        verdict = Verdict(np.zeros((3, self._shapes[0])), np.zeros((3, self._shapes[1])))
        _verdict(product(solution.coef, x), *self._rows, *verdict)
        return verdict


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
        return Verdict(
            np.array([[np.inf if saturated else value], [0], [0]]), np.full((3, q), np.nan)
        )
