"""The observed information about a normal model of rows with missing cells, and its inverse.

It maps a symmetric Λ to F Σ Λ Σ less the sum over rows of V Λ U + U Λ V, where F is the degrees of
freedom, V a row's conditional covariance, z the filled row and U = w (z z' + V / 2). Many such
matrices are handled at once, stacked along a last axis.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs

from multidiscom._jit import kernel, subroutine
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.moments.packed import DenseSpread, definite_inverse
from multidiscom.moments.sample import Rows

_MAX_STEPS = 1000
_USUAL_STEPS = 8
_LITTLE_WORK = 1e9  # floating-point operations, below which the method does not matter
_WELL_CONDITIONED = 1e3  # the condition number of Σ up to which single precision is enough
_MAX_BYTES = 9e8  # of a formed matrix
_CELLS_PER_BATCH = 2**19
_PATTERNS_PER_PASS = 1024


@kernel
def _missing_part(
    forms: Floats,
    rows: Floats,
    firsts: Ints,
    weight: Floats,
    lacking: Ints,
    bounds: Ints,
    blocks: Floats,
    missing: Ints,
    starts: Ints,
    offsets: Ints,
) -> Floats:
    """Return the sum of V Λ U. Pattern g has the rows from `firsts[g]` on.

    The rows that lack column j are listed in `lacking`, from `bounds[j]` on.
    """
    d, _, count = forms.shape
    total, pulls = np.zeros_like(forms), np.empty((lacking.size, count), forms.dtype)
    tallest, widest = 0, 0
    for j in range(d):
        tallest = max(tallest, bounds[j + 1] - bounds[j])
    for g in range(weight.size):
        size = starts[g + 1] - starts[g]
        widest = max(widest, size * (size + firsts[g + 1] - firsts[g]))
    some, room = np.empty((tallest, d), forms.dtype), np.empty((2, widest * count), forms.dtype)
    for j in range(d):
        if bounds[j] < bounds[j + 1]:
            own = _gather(rows, lacking[bounds[j] : bounds[j + 1]], some)
            np.dot(own, forms[j], pulls[bounds[j] : bounds[j + 1]])

    given, found, cursor = room[0], room[1], bounds * count
    source, target, cells = forms.ravel(), total.ravel(), pulls.ravel()
    for g in range(weight.size):
        columns, run = missing[starts[g] : starts[g + 1]], (firsts[g + 1] - firsts[g]) * count
        size = columns.size
        if size == 0:
            continue
        spread, square = blocks[offsets[g] : offsets[g + 1]].reshape(size, size), size * count
        for a in range(size):
            for b in range(size):
                place = (columns[a] * d + columns[b]) * count
                _copy(source, place, given, a * square + b * count, count, 1.0)
        _times(spread, given, found, square)
        # Each row of `given` becomes one of w Λ V / 2, followed by one of Λ z for every z.
        width = square + run
        for a in range(size):
            for b in range(size):
                place = a * width + b * count
                _copy(found, b * square + a * count, given, place, count, weight[g] / 2)
            _copy(cells, cursor[columns[a]], given, a * width + square, run, 1.0)
        _times(spread, given, found, width)
        for a in range(size):
            for b in range(size):
                place, start = (columns[a] * d + columns[b]) * count, a * width + b * count
                for t in range(count):
                    target[np.uint64(place + t)] += found[np.uint64(start + t)]
            _copy(found, a * width + square, cells, cursor[columns[a]], run, 1.0)
            cursor[columns[a]] += run

    part = np.empty((d, count), forms.dtype)
    for j in range(d):
        if bounds[j] < bounds[j + 1]:
            own = _gather(rows, lacking[bounds[j] : bounds[j + 1]], some)
            np.dot(own.T, pulls[bounds[j] : bounds[j + 1]], part)
            for b in range(d):
                for t in range(count):
                    total[j, b, t] += part[b, t]
    return total


@subroutine
def _gather(rows: Floats, index: Ints, out: Floats) -> Floats:
    for i in range(index.size):
        for j in range(rows.shape[1]):
            out[i, j] = rows[np.uint64(index[i]), j]
    return out[: index.size]


@subroutine
def _copy(source: Floats, start: int, out: Floats, place: int, size: int, factor: float) -> None:
    scale = out.dtype.type(factor)
    for t in range(size):
        out[np.uint64(place + t)] = scale * source[np.uint64(start + t)]


@subroutine
def _times(matrix: Floats, given: Floats, out: Floats, width: int) -> None:
    size = len(matrix)
    np.dot(matrix, given[: size * width].reshape(size, -1), out[: size * width].reshape(size, -1))


@kernel
def _traces(forms: Floats, blocks: Floats, missing: Ints, starts: Ints, offsets: Ints) -> Floats:
    traces = np.zeros((starts.size - 1, forms.shape[2]))
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for a in range(size):
            for b in range(a + 1):
                entry = blocks[offsets[g] + a * size + b] * (1 + (a != b))
                j, k = np.uint64(missing[first + a]), np.uint64(missing[first + b])
                for t in range(forms.shape[2]):
                    traces[g, t] += entry * forms[j, k, t]
    return traces


def traces(forms: Floats, spread: DenseSpread) -> Floats:
    """Return the trace of V Λ for every pattern and symmetric Λ."""
    return _traces(forms, *spread.packed)


@kernel
def _products(coef: Floats, blocks: Floats, missing: Ints, starts: Ints, offsets: Ints) -> Floats:
    products = np.zeros((starts.size - 1, len(coef), coef.shape[1]))
    for g in range(starts.size - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for k in range(len(coef)):
            for a in range(size):
                entry = 0.0
                for b in range(size):
                    entry += blocks[offsets[g] + a * size + b] * coef[k, missing[first + b]]
                products[g, k, missing[first + a]] = entry
    return products


def products(coef: Floats, spread: DenseSpread) -> Floats:
    """Return each pattern's V times some rows of coefficients."""
    return _products(np.ascontiguousarray(coef), *spread.packed)


@kernel
def quadratics(forms: Floats, columns: Floats) -> Floats:
    """Return z'Λz for every symmetric Λ and column z, from the lower triangles alone."""
    count, n = forms.shape[2], columns.shape[1]
    total, part = np.zeros((count, n), forms.dtype), np.zeros((count, n), forms.dtype)
    for a in range(len(forms)):
        if a:
            np.dot(forms[a, :a].T, columns[:a], part)
        for t in range(count):
            own = forms[a, a, t]
            for i in range(n):
                total[t, i] += columns[a, i] * (part[t, i] + part[t, i] + own * columns[a, i])
    return total


@kernel
def _add_terms(matrix: Floats, a: int, products: Floats, pair: Ints) -> None:
    """Add to the information what comes from `products[pair[b, e], c]`, the sum of V_ac U_be.

    `matrix` is a lower triangle in LAPACK's rectangular full packed format.
    """
    size, d = products.shape
    even, half = 1 - size % 2, (size + 1) // 2
    for b in range(d):
        j, share = pair[a, b], -0.5 * (1 + (a == b))
        start, stride = j * (size + even) + even, 1
        if j >= half:
            start, stride = (1 - even - half) * (size + even) + j - half, size + even
        for c in range(max(a, b), d):
            first, across = pair[c, 0], products[pair[b, c]]
            for e in range(max(j - first, 0), c + 1):
                entry = products[np.uint64(pair[b, e]), c] + across[e]
                matrix[np.uint64(start + (first + e) * stride)] += share * entry


class Information:
    """That of `filled` rows, in order of pattern, by which about `count` gradients are divided.

    Conjugate gradients never form it. But each of their steps visits every pattern, so it is
    formed and factored where that takes fewer operations.
    """

    def __init__(
        self, moments: Floats, freedom: float, filled: Rows, spread: DenseSpread, count: int
    ) -> None:
        d, counts = len(moments), np.bincount(filled.pattern, minlength=len(filled.observed))
        blocks, *layout = spread.packed
        lacks, size = np.diff(layout[1]).astype(float), d * (d + 1) // 2
        # Products of small blocks run at about a third of the speed of large ones.
        step = 4 * d**3 + lacks @ (4 * counts * d + 12 * lacks**2)
        iterating = _USUAL_STEPS * count * step
        forming = size * (size**2 / 3 + 2 * size * count + 4 * d * lacks.sum())
        single = iterating > _LITTLE_WORK and np.linalg.cond(moments) < _WELL_CONDITIONED
        self.dtype = dtype = np.dtype(np.float32 if single else float)
        columns, lacking = np.nonzero(~filled.observed.T[:, filled.pattern])
        self._moments, self._freedom = moments, freedom
        self._root = (definite_inverse(moments) / np.sqrt(freedom)).astype(dtype)
        self._rows = (
            filled.values.astype(dtype, copy=False),
            np.concatenate(([0], counts.cumsum())),
            filled.weight,
        )
        self._cells = np.ascontiguousarray(lacking), columns.searchsorted(np.arange(d + 1))
        self._spread = blocks.astype(dtype, copy=False), *layout
        pays = iterating > max(forming, _LITTLE_WORK) and size**2 / 2 * dtype.itemsize < _MAX_BYTES
        self._factor = self._factorise() if pays else None
        cells = max(d * d, lacking.size // 8)
        self.batch = 8 * max(_CELLS_PER_BATCH // (8 * cells), 1) if self._factor is None else 256

    def solve(self, gradients: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """Return the Λ that give some symmetric matrices, and each one's share of lost information.

        The share is NaN if there is no solution at which the information is positive.
        """
        gradients = np.ascontiguousarray(gradients, self.dtype)
        guess = self._guess(gradients)
        first = _inner(guess, gradients)
        if self._factor is not None:
            forms, failed = self._divide(gradients), np.zeros(first.size, bool)
        else:
            forms, failed = self._iterate(gradients.copy(), guess, first, tolerance)
        return forms, np.where(failed, np.nan, 1 - first / _inner(forms, gradients))

    def _guess(self, gradients: Floats) -> Floats:
        """Divide by the information that complete rows would have."""
        shape, d = gradients.shape, len(gradients)
        half = (self._root @ gradients.reshape(d, -1)).reshape(shape).swapaxes(0, 1)
        whole = (self._root @ half.reshape(d, -1)).reshape(shape)
        whole += whole.swapaxes(0, 1).copy()  # any asymmetry would grow
        whole /= 2
        return whole

    def _iterate(
        self, left: Floats, direction: Floats, first: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        forms, complete = np.zeros_like(left), left.copy()  # `complete` is F Σ direction Σ
        length, active, enough = first, np.ones(first.size, bool), tolerance**2 * first
        for _ in range(_MAX_STEPS):
            half = _missing_part(direction, *self._rows, *self._cells, *self._spread)
            image = half + half.swapaxes(0, 1)
            np.subtract(complete, image, out=image)
            curvature = _inner(direction, image)
            step = np.where(active, length / np.where(curvature > 0, curvature, np.nan), 0)
            forms += np.multiply(step, direction, out=half)
            left -= np.multiply(step, image, out=image)
            guess = self._guess(left)
            previous, length = length, _inner(guess, left)
            active &= length > enough
            if not active.any():
                break
            ratio = np.divide(length, previous, out=np.zeros_like(length), where=active)
            for old, new in ((direction, guess), (complete, left)):
                old *= ratio
                old += new
        forms += guess  # one more step, which costs nothing
        return forms, active

    @lazy
    def _pairs(self) -> tuple[tuple[Ints, ...], Ints]:
        """The cells of a lower triangle, and the position among them of every cell."""
        cells, pair = np.tril_indices(len(self._root)), np.empty(self._root.shape, np.intp)
        pair[cells] = pair.T[cells] = np.arange(cells[0].size)
        return cells, pair

    def _factorise(self) -> Floats | None:
        """Return its Cholesky factor, over Λ's lower triangle, or None if it is not definite."""
        (rows, firsts, weight), (blocks, missing, starts, offsets) = self._rows, self._spread
        (cells, pair), d = self._pairs, len(self._root)
        size, patterns = cells[0].size, np.flatnonzero(np.diff(starts))
        matrix = np.zeros(size * (size + 1) // 2, self.dtype)
        for some in np.array_split(patterns, -(-patterns.size // _PATTERNS_PER_PASS)):
            # F Σ Λ Σ has the form of one more pattern, whose V is Σ.
            spreads = np.zeros((some.size + 1, d, d), self.dtype)
            squares = np.empty((some.size + 1, size), self.dtype)
            spreads[-1] = self._moments * (some.size / patterns.size)
            squares[-1] = -self._freedom / 2 * self._moments[cells]
            for g, spread, square in zip(some, spreads, squares, strict=False):
                own, columns = rows[firsts[g] : firsts[g + 1]], missing[starts[g] : starts[g + 1]]
                block = blocks[offsets[g] : offsets[g + 1]].reshape(columns.size, -1)
                spread[columns[:, None], columns] = block
                square[:] = (own.T.copy() @ own + float(weight[g]) / 2 * spread)[cells]
            for a in range(d):
                lacking = np.flatnonzero(spreads[:, a, a])
                _add_terms(matrix, a, squares[lacking].T @ spreads[lacking, a], pair)
        factor, failed = get_lapack_funcs("pftrf", [matrix])(size, matrix, uplo="L", overwrite_a=1)
        return None if failed else factor

    def _divide(self, gradients: Floats) -> Floats:
        (cells, pair), divide = self._pairs, get_lapack_funcs("pftrs", [gradients])
        solved = divide(cells[0].size, self._factor, gradients[cells], uplo="L")[0]
        solved[cells[0] != cells[1]] /= 2
        return np.ascontiguousarray(solved)[pair]


def _inner(left: Floats, right: Floats) -> Floats:
    return np.einsum("abt,abt->t", left, right)
