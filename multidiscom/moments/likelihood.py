"""Expected moments under the observed-data likelihood.

With x normal, a row whose predictors M are absent has

    y | observed x  ~  N(B' E[x], C⁻¹ + B_M' V B_M),

where V is the conditional covariance of x_M. The E-step conditions on y as well, a rank-q update
per pattern. It returns the expected covariance of the errors with the predictors and with
themselves, which is all the solver reads. The expected Σ_XX at B = 0 sets the length of a step,
so no p × p matrix is ever updated.
"""

from functools import partial

import numpy as np

from multidiscom._jit import kernel
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.conditional import Normal, Spread, diagonal_of
from multidiscom.moments.dense import DenseNormal, fit_dense
from multidiscom.moments.factor import fit_factors
from multidiscom.moments.nested import Nesting
from multidiscom.moments.sample import Rows, Standardized
from multidiscom.solver.inverse import invert_in_place
from multidiscom.solver.precision import SMALLEST_FLOOR
from multidiscom.solver.problem import Evaluator, Fit
from multidiscom.solver.wide import Root

_ALWAYS_DENSE = 600  # columns
_MAX_DENSE = 2000
_MAX_DENSE_WORK = 2e10  # multiply-adds in one pass over the patterns
_EM_STEPS = 50
_FEW = 4  # responses


def fit_normal(data: Standardized, rough: bool = False) -> Normal:
    """Model [X, Y] jointly: the responses keep the fit valid when they drive the missingness."""
    if suits_full_covariance(data):
        return fit_dense(data, rough)
    return fit_factors(data)


def suits_full_covariance(data: Standardized) -> bool:
    """Whether the columns are few enough for a full covariance, in time and in rows."""
    work = ((~data.observed).sum(axis=1).astype(float) ** 3).sum()
    most = max(_ALWAYS_DENSE, min(data.size / 2, _MAX_DENSE))
    return data.mean.size <= most and work <= _MAX_DENSE_WORK


class Conditioned:
    """Rows, centred at a model's mean, with the conditional law of their missing predictors."""

    def __init__(self, rows: Rows, normal: Normal, n_predictors: int) -> None:
        p = n_predictors
        self.x, self.y = (rows.shifted(normal.mean, part) for part in (slice(p), slice(p, None)))
        observed, self.x_pattern = unique_rows(rows.observed[:, :p])
        pattern, normal = self.x_pattern[rows.pattern], normal.leading(p)
        self.spread: Spread = (
            Nesting(pattern, observed).condition(normal.precision, self.x)
            if isinstance(normal, DenseNormal)
            else normal.condition(self.x, pattern, observed)
        )


def fitted(x: Floats, coef: Floats) -> Floats:
    """Return X B. `x` has a row per predictor."""
    if 4 * np.count_nonzero(coef) > coef.size:
        return x.T @ coef.T
    return _sparse_fitted(x, coef).T.copy()


@kernel
def _sparse_fitted(x: Floats, coef: Floats) -> Floats:
    result = np.zeros((len(coef), x.shape[1]))
    for j in range(coef.shape[1]):
        for k in range(len(coef)):
            value = coef[k, j]
            if value != 0.0:
                for i in range(x.shape[1]):
                    result[k, i] += value * x[j, i]
    return result


@kernel
def _few_products(x: Floats, errors: Floats) -> Floats:
    """Return `errors` times x'. For so few responses, BLAS takes longer to pack `x`."""
    result = np.empty((len(errors), len(x)))
    for j in range(len(x)):
        for k in range(len(errors)):
            total = 0.0
            for i in range(x.shape[1]):
                total += x[j, i] * errors[k, i]
            result[k, j] = total
    return result


@kernel
def _expectation(
    errors: Floats,
    order: Ints,
    pattern: Ints,
    seen: Mask,
    weight: Floats,
    x_pattern: Ints,
    forms: Floats,
    covariance: Floats,
    excess: Floats,
    total: Floats,
) -> float:
    """Turn each row's error r into u = Ω r in place, with Ω its pattern's precision.

    Returns the deviance, and adds u u' - Ω to `total` and, by pattern of X, to `excess`. `order`
    keeps each pattern's rows together, and patterns that differ only in Y.
    """
    q = covariance.shape[0]
    full, precision, row = np.empty((q, q)), np.empty((q, q)), np.empty(q)
    deviance = full_log_det = 0.0
    g = h = -1
    for i in order:
        if x_pattern[pattern[i]] != h:
            h = x_pattern[pattern[i]]
            for k in range(q):
                for j in range(k + 1):
                    full[k, j] = full[j, k] = covariance[k, j] + forms[h, k, j]
            full_log_det = invert_in_place(full)
        if pattern[i] != g:
            g = pattern[i]
            deviance += weight[g] * (full_log_det + _marginalise(full, seen, g, precision, row))
            for k in range(q):
                for j in range(q):
                    excess[h, k, j] -= weight[g] * precision[k, j]
        for k in range(q):
            value = 0.0
            for j in range(q):
                value += precision[k, j] * errors[i, j]
            row[k] = value
            deviance += value * errors[i, k]
        for k in range(q):
            value = errors[i, k] = row[k]
            for j in range(q):
                excess[h, k, j] += value * row[j]
    for h in range(len(excess)):
        for k in range(q):
            for j in range(q):
                total[k, j] += excess[h, k, j]
    return deviance


@kernel
def _marginalise(full: Floats, seen: Mask, g: int, precision: Floats, row: Floats) -> float:
    """Write the precision of pattern g's responses, and return the change in log-determinant."""
    q = len(full)
    for k in range(q):
        for j in range(q):
            precision[k, j] = full[k, j]
    change = 0.0
    for lost in range(q):
        if not seen[g, lost]:
            pivot = precision[lost, lost]
            change += np.log(pivot)
            for j in range(q):
                row[j] = precision[lost, j]
            for k in range(q):
                ratio = row[k] / pivot
                for j in range(q):
                    precision[k, j] -= ratio * row[j]
            for j in range(q):
                precision[lost, j] = precision[j, lost] = 0.0
    return change


class LikelihoodMoments:
    """The expected moments, as the solver asks for them."""

    expected = True

    def __init__(self, data: Standardized, normal: Normal, rows: Conditioned | None = None) -> None:
        p = data.n_predictors
        self.data, self.shape, self.center = data, data.shape, normal.mean
        self.narrow = isinstance(normal, DenseNormal)
        self.rows = rows = rows or Conditioned(data, normal, p)
        self.seen = np.ascontiguousarray(data.observed[:, p:])
        labelled = np.asarray(self.seen.any(axis=1))
        rows.x[~labelled[data.pattern]] = 0.0
        self._x, self._y = np.ascontiguousarray(rows.x.T), rows.y
        rows.x = self._x.T
        self.spread, self.x_pattern = rows.spread, rows.x_pattern
        self._x_weight = np.bincount(self.x_pattern, data.weight * labelled).astype(float)
        order = np.lexsort((data.pattern, self.x_pattern[data.pattern]))
        self._layout = order, data.pattern, self.seen, data.weight, self.x_pattern
        self._whole: Floats | None = None

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the expected Σ_XX at B = 0."""
        if self._whole is not None:
            return self._whole
        block = self._x[rows] @ self._x[columns].T
        block += self.spread.total(self._x_weight, rows, columns)
        block /= self.data.labelled_size
        # A predictor that is constant among the labelled rows has no slope to divide.
        in_rows, in_columns = diagonal_of(rows, columns)
        flat = block[in_rows, in_columns] < 1e-12
        block[in_rows[flat], in_columns[flat]] = 1.0
        if self.narrow:
            self._whole = block
        return block

    @property
    def n_rows(self) -> float:
        """The number of rows that are stored."""
        return self._x.shape[1]

    def on_rows(self, index: Ints) -> tuple[Evaluator, Root]:
        """Restrict to some predictors. Of the V_g, the root has only the diagonal."""
        x, n = self._x[index], self.data.labelled_size
        root = Root.of(x / np.sqrt(n), self._hidden[index] / n)
        return partial(self._expect, x, self.spread.on(index)), root

    @lazy
    def _hidden(self) -> Floats:
        return self.spread.diagonal(self._x_weight)

    def evaluator(self, index: Ints, gram: Floats) -> Evaluator:
        """Restrict to the predictors in `index`."""
        if self.narrow:
            return self.evaluate
        return partial(self._expect, self._x[index], self.spread.on(index))

    def evaluate(self, coef: Floats, covariance: Floats) -> Fit:
        """Take the E-step at coefficients for every predictor."""
        return self._expect(self._x, self.spread, coef, covariance)

    def cross(self, index: Ints, coef: Floats, covariance: Floats) -> Floats:
        """Return the expected covariance of the errors with every predictor."""
        full = np.zeros(self.shape)
        full[:, index] = coef
        return self.evaluate(full, covariance).cross

    def error_covariance(self, coef: Floats) -> Floats:
        """Return the errors' covariance about their own mean, by EM at fixed coefficients."""
        ones, n, q = self.data.ones, self.data.labelled_size, len(coef)
        errors, forms = self._y - fitted(self._x, coef), self.spread.through(coef)[0]
        mean, covariance = np.zeros(q), np.eye(q)
        for _ in range(1 if self.data.complete else _EM_STEPS):
            scores = errors - np.outer(ones, mean)
            total = self._condition(scores, forms, covariance)[2]
            shift = covariance @ (ones @ scores) / n
            change = covariance @ total @ covariance / n - np.outer(shift, shift)
            mean, covariance = mean + shift, covariance + 0.5 * (change + change.T)
            covariance += SMALLEST_FLOOR * np.eye(q)
            if np.abs(change).max() < 1e-3 * covariance.trace() / q:
                break
        return covariance

    def _condition(
        self, errors: Floats, forms: Floats, covariance: Floats
    ) -> tuple[float, Floats, Floats]:
        excess, total = np.zeros(forms.shape), np.zeros(covariance.shape)
        return _expectation(errors, *self._layout, forms, covariance, excess, total), excess, total

    def _expect(self, x: Floats, spread: Spread, coef: Floats, covariance: Floats) -> Fit:
        errors = self._y - fitted(x, coef)
        n = self.data.labelled_size
        forms, combine = spread.through(coef)
        deviance, excess, total = self._condition(errors, forms, covariance)
        share = covariance / n
        products = _few_products(x, errors.T.copy()) if len(coef) <= _FEW else (x @ errors).T
        cross = share @ (products + combine(excess))
        return Fit(cross, covariance + share @ total @ covariance, deviance / n)
