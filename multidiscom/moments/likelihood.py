"""Expected moments under the observed-data likelihood.

With x normal, a row whose predictors M are absent has

    y | observed x  ~  N(B' E[x], C⁻¹ + B_M' V B_M),

where V is the conditional covariance of x_M. The E-step conditions on y as well, a rank-q update
per pattern. It returns the expected covariance of the errors with the predictors and with
themselves, which is all the solver reads. The expected Σ_XX at B = 0 sets the length of a step,
so no p × p matrix is ever updated.
"""

from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from multidiscom._jit import kernel
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import absent_blocks, unique_rows
from multidiscom.moments.conditional import Normal, Spread, Summed, set_diagonal
from multidiscom.moments.dense import DenseNormal, fit_dense
from multidiscom.moments.factor import fit_factors
from multidiscom.moments.sample import Rows, Standardized
from multidiscom.solver.inverse import invert_each, sweep
from multidiscom.solver.problem import Evaluator, Fit
from multidiscom.solver.products import add_inner, add_product, inner
from multidiscom.solver.wide import Root

_ALWAYS_DENSE = 600  # columns
_MAX_DENSE = 2000
_MAX_DENSE_WORK, _SMALL_WORK = 2e10, 1e8  # multiply-adds in one pass over the patterns
_FEW_ROWS = 4  # of a pattern, which are not worth taking together

F = TypeVar("F", bound=Fit)


def fit_normal(data: Standardized, tol: float = 0.0) -> Normal:
    """Model [X, Y] jointly: the responses keep the fit valid when they drive the missingness."""
    return fit_dense(data, tol) if suits_full_covariance(data) else fit_factors(data)


def suits_full_covariance(data: Standardized) -> bool:
    """Whether the columns are few enough for a full covariance, in time and in rows."""
    size, missing = data.mean.size, ~data.observed
    if size > max(_ALWAYS_DENSE, min(data.size / 2, _MAX_DENSE)):
        return False
    # With more columns than rows, a full covariance is mostly its ridge, and worth less.
    most = _MAX_DENSE_WORK if size <= data.size else max(size**3, _SMALL_WORK)
    if len(missing) * size**3 <= most:
        return True
    absent, group = absent_blocks(missing)
    blocks = absent.sum(axis=1)
    return (np.r_[blocks, missing.sum(axis=1) - blocks[group]] ** 3.0).sum() <= most


class Conditioned(NamedTuple):
    """Rows, centred at a model's mean, with the conditional law of their missing predictors."""

    x: Floats
    y: Floats
    x_pattern: Ints  # of each pattern
    spread: Spread

    @classmethod
    def of(cls, rows: Rows, normal: Normal, n_predictors: int) -> "Conditioned":
        """Condition some rows on their own predictors."""
        p = n_predictors
        x, y = (rows.shifted(normal.mean, part) for part in (slice(p), slice(p, None)))
        observed, x_pattern = unique_rows(rows.observed[:, :p])
        spread = normal.leading(p).condition(x, x_pattern[rows.pattern], observed)
        return cls(x, y, x_pattern, spread)


@kernel
def _expectation(
    errors: Floats,
    starts: Ints,
    seen: Mask,
    weight: Floats,
    x_pattern: Ints,
    stack: Floats,
    log_dets: Floats,
    scores: Floats,
    total: Floats,
) -> float:
    """Write u = Ω r for each row's error r, with Ω its pattern's precision. Return the deviance.

    `stack` has the Ω of each pattern of X, and gets its sum of u u' - Ω in place of that. `total`
    gets the sum of those. Rows are columns here, in order of pattern, as patterns are in that of X.
    """
    q, n = errors.shape
    full, marginal, row, own = np.empty((q, q)), np.empty((q, q)), np.empty(q), np.empty(q)
    flat, flat_total = stack.reshape(len(stack), q * q), total.reshape(q * q)
    flat_full, flat_marginal = full.reshape(q * q), marginal.reshape(q * q)
    deviance = 0.0
    for g in range(weight.size):
        h, start, end, known = x_pattern[g], starts[g], starts[g + 1], 0
        if g == 0 or h != x_pattern[g - 1]:
            for j in range(q * q):
                flat_full[j], flat[h, j] = flat[h, j], 0.0
        for k in range(q):
            known += seen[g, k]
        deviance += weight[g] * log_dets[h]
        precision, flat_precision = full, flat_full
        if known < q:
            precision, flat_precision = marginal, flat_marginal
            for j in range(q * q):
                flat_marginal[j] = flat_full[j]
            for k in range(q):
                if not seen[g, k]:
                    deviance += weight[g] * sweep(marginal, k)
                    for j in range(q):
                        marginal[k, j] = marginal[j, k] = 0.0
        for j in range(q * q):
            flat[h, j] -= weight[g] * flat_precision[j]
        if end - start >= _FEW_ROWS:
            add_product(precision, errors, scores, start, end)
            add_inner(scores, scores, stack[h], start, end)
            start = end
        for i in range(np.uint64(start), np.uint64(end)):
            for k in range(q):
                row[k] = errors[k, i]
            for k in range(q):
                value = 0.0
                for j in range(q):
                    value += precision[k, j] * row[j]
                scores[k, i] = own[k] = value
            for k in range(q):
                for j in range(q):
                    stack[h, k, j] += own[k] * own[j]
        if g == weight.size - 1 or h != x_pattern[g + 1]:
            for j in range(q * q):
                flat_total[j] += flat[h, j]
    for k in range(q):
        for i in range(n):
            deviance += scores[k, i] * errors[k, i]
    return deviance


class ExpectedMoments(Generic[F]):
    """Moments that an E-step gives, from rows whose absent predictors are at their means."""

    expected = True
    narrow: bool
    x: Floats  # with a row per predictor
    spread: Spread

    def _expect(self, x: Floats, spread: Spread, coef: Floats, covariance: Floats) -> F:
        raise NotImplementedError

    def evaluate(self, coef: Floats, covariance: Floats) -> F:
        """Take the E-step at coefficients for every predictor."""
        return self._expect(self.x, self.spread, coef, covariance)

    def evaluator(self, index: Ints, gram: Floats) -> Evaluator:
        if self.narrow:
            return self.evaluate
        return partial(self._expect, self.x[index], self.spread.on(index))

    def cross(self, coef: Floats, covariance: Floats) -> Floats:
        return self.evaluate(coef, covariance).cross


class LikelihoodMoments(ExpectedMoments[Fit]):
    """The expected moments of continuous responses."""

    def __init__(self, data: Standardized, normal: Normal, rows: Conditioned) -> None:
        self.data, self.shape, self.center = data, data.shape, normal.mean
        self.narrow = isinstance(normal, DenseNormal)
        self.seen = np.ascontiguousarray(data.observed[:, data.n_predictors :])
        labelled = np.asarray(self.seen.any(axis=1))
        # Rows with no response tell nothing here. The others are kept by pattern, as columns.
        patterns = np.argsort(rows.x_pattern, kind="stable")
        place = np.argsort(patterns)[data.pattern]
        order = np.argsort(place, kind="stable")
        self._order = order = order[labelled[data.pattern[order]]]
        self.x, self._y = (np.ascontiguousarray(each[order].T) for each in (rows.x, rows.y))
        self.spread, self.x_pattern = rows.spread, rows.x_pattern
        self._x_weight = np.bincount(self.x_pattern, data.weight * labelled).astype(float)
        starts = np.searchsorted(place[order], np.arange(patterns.size + 1))
        parts = self.seen, data.weight * labelled, self.x_pattern
        self._layout = starts, *(part[patterns] for part in parts)
        self._whole: Floats | None = None

    def filled(self) -> Floats:
        """Return [X, Y] about `center`, with absent predictors at their conditional means.

        A row that has no response is zero.
        """
        values = np.zeros(self.data.values.shape)
        values[self._order] = np.concatenate((self.x, self._y)).T
        return values

    def hidden_variance(self, coef: Floats) -> Floats:
        """Return the variance that absent predictors add to each response, by pattern."""
        return np.einsum("gkk->gk", self.spread.through(coef)[0])[self.x_pattern]

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the expected Σ_XX at B = 0."""
        if self._whole is not None:
            return self._whole
        block = self.x @ self.x.T if self.narrow else inner(self.x[rows], self.x[columns])
        block += self._hidden.whole
        block /= self.data.labelled_size
        set_diagonal(block, rows, columns, self._root.diagonal)
        if self.narrow:
            self._whole = block
        return block

    @property
    def n_rows(self) -> float:
        return self.x.shape[1]

    def on_rows(self, index: Ints) -> tuple[Evaluator, Root]:
        """Restrict to some predictors. Of the V_g, the root has only the diagonal."""
        root = self._root if self.narrow else self._root.on(index)
        return partial(self._expect, root.columns, self.spread.on(index)), root

    @lazy
    def _hidden(self) -> Summed:
        return self.spread.summed(self._x_weight)

    @lazy
    def _root(self) -> Root:
        n = self.data.labelled_size
        return Root.of(self.x, n, self._hidden.diagonal / n)

    def about_own_mean(self) -> Evaluator:
        """Return `evaluate` for errors that have a mean, which takes an EM step at each call."""
        ones, y = self.data.ones[self._order], self._y.copy()

        def evaluate(coef: Floats, covariance: Floats) -> Fit:
            fit, scores = self._scored(y, self.x, self.spread, coef, covariance)
            shift = covariance @ (scores @ ones) / self.data.labelled_size
            y[:] -= np.outer(shift, ones)
            return Fit(fit.cross, fit.residual - np.outer(shift, shift))

        return evaluate

    def _expect(self, x: Floats, spread: Spread, coef: Floats, covariance: Floats) -> Fit:
        return self._scored(self._y, x, spread, coef, covariance)[0]

    def _scored(
        self, y: Floats, x: Floats, spread: Spread, coef: Floats, covariance: Floats
    ) -> tuple[Fit, Floats]:
        errors, n = y.copy(), self.data.labelled_size
        add_product(-coef, x, errors, 0, x.shape[1])
        forms, combine = spread.through(coef)
        log_dets = invert_each(forms, covariance)
        scores, total = np.zeros(errors.shape), np.zeros(covariance.shape)
        deviance = _expectation(errors, *self._layout, forms, log_dets, scores, total)
        slope, share = combine(forms), covariance / n
        add_inner(scores, x, slope, 0, x.shape[1])
        residual = covariance + share.dot(total).dot(covariance)
        return Fit(share.dot(slope), residual, deviance / n), scores
