"""A full covariance of the columns, by EM with a ridge that fades as the sample grows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from multidiscom._jit import kernel
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.moments.sample import Rows, Standardized
from multidiscom.solver.acceleration import Anderson
from multidiscom.solver.inverse import invert, invert_in_place

_MAX_STEPS = 50
_LARGE_BLOCK = 64  # smaller ones can number thousands, and are inverted in one kernel


@kernel
def _condition(
    precision: Floats,
    values: Floats,
    pull: Floats,
    pattern: Ints,
    blocks: Floats,
    missing: Ints,
    starts: Ints,
    offsets: Ints,
) -> None:
    """Write each small V_g, the inverse of a block of the precision, and fill the rows."""
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        if size >= _LARGE_BLOCK:
            continue
        block = np.empty((size, size))
        for a in range(size):
            for b in range(size):
                block[a, b] = precision[missing[first + a], missing[first + b]]
        invert_in_place(block)
        for a in range(size):
            for b in range(size):
                blocks[offsets[g] + a * size + b] = block[a, b]
    packed = np.empty(values.shape[1])
    for i in range(pattern.size):
        g = pattern[i]
        first, size = starts[g], starts[g + 1] - starts[g]
        for a in range(size):
            packed[a] = pull[i, missing[first + a]]
        for a in range(size):
            row = blocks[offsets[g] + a * size :]
            total = 0.0
            for b in range(size):
                total += row[b] * packed[b]
            values[i, missing[first + a]] = -total


@kernel
def _through(
    blocks: Floats, missing: Ints, starts: Ints, offsets: Ints, coef: Floats, products: Floats
) -> Floats:
    """Write every B'V_g over the zeros of `products`, and return every B'V_g B."""
    q, p = coef.shape
    forms = np.zeros((starts.size - 1, q, q))
    packed = np.empty(p)
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for k in range(q):
            for a in range(size):
                packed[a] = 0.0
            for a in range(size):
                value = coef[k, missing[first + a]]
                if value != 0.0:
                    row = blocks[offsets[g] + a * size :]
                    for b in range(size):
                        packed[b] += value * row[b]
            for a in range(size):
                products[g, k, missing[first + a]] = packed[a]
            for other in range(k + 1):
                total = 0.0
                for j in range(p):
                    total += products[g, k, j] * coef[other, j]
                forms[g, k, other] = forms[g, other, k] = total
    return forms


@kernel
def _total(
    blocks: Floats, missing: Ints, starts: Ints, offsets: Ints, weight: Floats, p: int
) -> Floats:
    total = np.zeros((p, p))
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for a in range(size):
            for b in range(size):
                entry = weight[g] * blocks[offsets[g] + a * size + b]
                total[missing[first + a], missing[first + b]] += entry
    return total


@kernel
def _missing_information(
    blocks: Floats,
    missing: Ints,
    starts: Ints,
    offsets: Ints,
    forms: Floats,
    filled: Floats,
    pattern: Ints,
    weight: Floats,
) -> Floats:
    """Return, for each Λ, the sum of V Λ z z' over rows and of w V Λ V / 2 over patterns."""
    result, pull = np.zeros_like(forms), np.empty(filled.shape[1])
    for t in range(len(forms)):
        form, total = forms[t], result[t]
        for i in range(pattern.size):
            g = pattern[i]
            first, size = starts[g], starts[g + 1] - starts[g]
            for a in range(size):
                entry, column = 0.0, missing[first + a]
                for j in range(pull.size):
                    entry += form[column, j] * filled[i, j]
                pull[a] = entry
            for a in range(size):
                entry, column, row = 0.0, missing[first + a], blocks[offsets[g] + a * size :]
                for b in range(size):
                    entry += row[b] * pull[b]
                for j in range(pull.size):
                    total[column, j] += entry * filled[i, j]
        for g in range(weight.size):
            first, size = starts[g], starts[g + 1] - starts[g]
            for c in range(size):
                for a in range(size):
                    entry, column, row = 0.0, missing[first + a], blocks[offsets[g] + c * size :]
                    for b in range(size):
                        entry += form[column, missing[first + b]] * row[b]
                    pull[a] = 0.5 * weight[g] * entry
                for a in range(size):
                    entry, row = 0.0, blocks[offsets[g] + a * size :]
                    for b in range(size):
                        entry += row[b] * pull[b]
                    total[missing[first + a], missing[first + c]] += entry
    return result


@kernel
def _traces(blocks: Floats, missing: Ints, starts: Ints, offsets: Ints, forms: Floats) -> Floats:
    traces = np.zeros((starts.size - 1, len(forms)))
    for t in range(len(forms)):
        for g in range(starts.size - 1):
            first, size = starts[g], starts[g + 1] - starts[g]
            for a in range(size):
                for b in range(size):
                    entry = forms[t, missing[first + a], missing[first + b]]
                    traces[g, t] += entry * blocks[offsets[g] + a * size + b]
    return traces


@dataclass(frozen=True)
class DenseSpread:
    """The V_g, each a square block over its pattern's missing columns, packed end to end."""

    packed: tuple[Floats, Ints, Ints, Ints]
    size: int

    def through(self, coef: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return every B'V_g B, and the map from matrices D_g to the sum of D_g B'V_g."""
        products = np.zeros((self.packed[2].size - 1, *coef.shape))
        forms = _through(*self.packed, coef, products)
        stacked = products.reshape(-1, self.size)
        return forms, lambda matrices: matrices.reshape(len(stacked), -1).T @ stacked

    def whole(self, weight: Floats) -> Floats:
        """Return the weighted sum of the V_g."""
        return _total(*self.packed, weight, self.size)

    def total(self, weight: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return a block of the weighted sum of the V_g."""
        return self.whole(weight)[np.ix_(rows, columns)]

    def traces(self, forms: Floats) -> Floats:
        """Return the trace of V_g Λ for every pattern and symmetric matrix Λ."""
        return _traces(*self.packed, forms)

    def missing_information(self, forms: Floats, filled: Rows) -> Floats:
        """Return the change in the rows' expected cross-products as Σ moves by each Σ Λ Σ."""
        half = _missing_information(
            *self.packed, forms, filled.values, filled.pattern, filled.weight
        )
        return half + half.transpose(0, 2, 1)

    def on(self, index: Ints) -> "DenseSpread":
        """Return itself: problems with a full covariance are narrow, and keep every predictor."""
        return self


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
        pseudo_rows = _pseudo_rows(self.moments, self.raw_rows)
        return _shrink(self.moments, pseudo_rows / (self.raw_rows + pseudo_rows))

    @lazy
    def precision(self) -> Floats:
        """Its inverse."""
        return _inverse(self.covariance)

    def leading(self, size: int) -> "DenseNormal":
        """Return the model of the first columns."""
        block = np.ascontiguousarray(self.moments[:size, :size])
        return DenseNormal(self.mean[:size].copy(), block, self.raw_rows)

    def uncorrelated(self, columns: Mask) -> "DenseNormal":
        """Return the model in which some columns are independent of all others."""
        moments = self.moments * np.outer(~columns, ~columns)
        moments[columns, columns] = 1.0
        return DenseNormal(self.mean * ~columns, moments, self.raw_rows)

    def block(self, columns: Ints) -> Floats:
        """Return the covariance of some columns."""
        return self.covariance[np.ix_(columns, columns)]

    def condition(self, values: Floats, pattern: Ints, observed: Mask) -> DenseSpread:
        """Write conditional means over the zeros of centred rows; return what stays unknown."""
        counts = (~observed).sum(axis=1)
        layout = (
            np.ascontiguousarray(np.nonzero(~observed)[1]),
            np.concatenate(([0], np.cumsum(counts))),
            np.concatenate(([0], np.cumsum(counts**2))),
        )
        offsets = layout[2]
        blocks = np.empty(offsets[-1])
        for g in np.flatnonzero(counts >= _LARGE_BLOCK):
            block = self.precision.compress(~observed[g], 0).compress(~observed[g], 1)
            blocks[offsets[g] : offsets[g + 1]] = _inverse(block).ravel()
        if counts.any():
            _condition(self.precision, values, values @ self.precision, pattern, blocks, *layout)
        return DenseSpread((blocks, *layout), self.mean.size)


def fit_dense(data: Standardized) -> DenseNormal:
    """Maximise the likelihood of [X, Y], with some pseudo-rows of uncorrelated noise added."""
    size = data.mean.size
    root = np.sqrt(np.where(data.column_weight > 0, data.column_weight, 1.0))
    correlation = data.values.T @ data.values
    if data.complete:
        return DenseNormal(np.zeros(size), correlation / data.size, data.size)
    correlation /= np.outer(root, root)
    typical = float(np.median(data.column_weight[data.varies]))
    pseudo_rows = _pseudo_rows(correlation, typical)
    model = DenseNormal(np.zeros(size), _shrink(correlation, pseudo_rows / (typical + pseudo_rows)))
    share = pseudo_rows / (data.size + pseudo_rows)
    return maximise(
        data,
        model,
        lambda covariance: _shrink(covariance, share),
        lambda _, step: np.abs(step).max() < 0.01 / np.sqrt(data.size),
        0.5 * share,
        _MAX_STEPS,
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
    its eigenvalues exceed `floor`.
    """
    size = model.mean.size
    anderson, least = Anderson(size * (size + 1)), floor * np.eye(size)
    for _ in range(max_steps):
        mean, covariance = _expected(data, model)
        start = np.concatenate((model.mean[None], model.covariance))
        end = np.concatenate((mean[None], regularise(covariance)))
        if converged(model, end - start):
            return DenseNormal(end[0], end[1:]), True
        proposal = anderson.propose(start.ravel(), end.ravel())
        if proposal is not None:
            guess = proposal.reshape(end.shape)
            if invert(guess[1:] - least) is None:
                anderson.forget()
            else:
                end = guess
        model = DenseNormal(end[0], end[1:])
    return model, False


def _expected(data: Rows, model: DenseNormal) -> tuple[Floats, Floats]:
    """Return the expected mean and covariance of the complete rows."""
    total = data.weight.sum()
    values = data.shifted(model.mean)
    unknown = model.condition(values, data.pattern, data.observed).whole(data.weight)
    step = data.ones @ values / total
    covariance = (values.T @ values + 0.5 * (unknown + unknown.T)) / total - np.outer(step, step)
    return model.mean + step, covariance


def _inverse(matrix: Floats) -> Floats:
    inverse = invert(matrix)
    if inverse is None:
        raise np.linalg.LinAlgError("The predictors' covariance is not positive definite.")
    return inverse.covariance


def _shrink(covariance: Floats, share: float) -> Floats:
    shrunk = (1 - share) * covariance
    shrunk.flat[:: len(shrunk) + 1] += share
    return shrunk


def _pseudo_rows(correlation: Floats, n: float) -> float:
    """Choose the ridge by an approximate leave-one-out likelihood, which needs only eigenvalues."""
    spectrum = n * np.maximum(np.linalg.eigvalsh(correlation), 0)
    ridge = np.geomspace(0.1, 20 * max(n, len(spectrum)), 60)[:, None]
    leverage = np.minimum((spectrum / (spectrum + ridge)).sum(axis=1) / max(n - 1, 1), 1 - 1e-9)
    log_det = np.log((spectrum + ridge) / (n + ridge)).sum(axis=1)
    return float(ridge[np.argmin(log_det + (n + ridge[:, 0]) * leverage / (1 - leverage)), 0])
