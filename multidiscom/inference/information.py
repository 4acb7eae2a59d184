"""The observed information about a normal model of rows with missing cells, and its inverse.

It maps a symmetric Λ to F Σ Λ Σ less the sum over rows of V Λ U + U Λ V, where F is the degrees of
freedom, V a row's conditional covariance, z the filled row and U = w (z z' + V / 2). Many such
matrices are handled at once, stacked along a middle axis.
"""

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.moments.packed import DenseSpread, definite_inverse
from multidiscom.moments.sample import Rows

MAX_STEPS = 1000
TOLERANCE = 1e-4
_MANY_COLUMNS = 40  # from which single precision is worth its rounding


@kernel
def _missing_part(
    forms: Floats,
    rows: Floats,
    firsts: Ints,
    weight: Floats,
    blocks: Floats,
    missing: Ints,
    starts: Ints,
    offsets: Ints,
) -> Floats:
    """Return the sum of V Λ U. Pattern g has the rows from `firsts[g]` on."""
    total, d = np.zeros_like(forms), len(forms)
    for g in np.flatnonzero(np.diff(starts)):
        columns, own = missing[starts[g] : starts[g + 1]], rows[firsts[g] : firsts[g + 1]]
        m = columns.size
        spread = blocks[offsets[g] : offsets[g + 1]].reshape(m, m)
        # U = left' right, which has few rows unless the pattern is common.
        left = np.zeros((len(own) + m, d), forms.dtype)
        right = np.zeros_like(left)
        left[m:] = right[m:] = own
        for a in range(m):
            left[a, columns[a]] = weight[g] / 2
            right[:m, columns[a]] = spread[a]
        part = (spread @ forms[columns].reshape(m, -1)).reshape(-1, d)
        part = part @ (left.T @ right) if 2 * len(left) > d else part @ left.T @ right
        for a in range(m):
            cells, found = total[columns[a]].ravel(), part.reshape(m, -1)
            for i in range(cells.size):
                cells[i] += found[a, i]
    return total


@kernel
def quadratics(forms: Floats, columns: Floats) -> Floats:
    """Return z'Λz for every symmetric Λ and column z, from the lower triangles alone."""
    count, n = forms.shape[1], columns.shape[1]
    total, part = np.zeros((count, n), forms.dtype), np.empty((count, n), forms.dtype)
    for a in range(len(forms)):
        row = forms[a, :, : a + 1] + forms[a, :, : a + 1]
        row[:, a] /= 2
        np.dot(row, columns[: a + 1], part)
        for t in range(count):
            for i in range(n):
                total[t, i] += columns[a, i] * part[t, i]
    return total


class Information:
    """That of `filled` rows, in order of pattern. Conjugate gradients divide by it."""

    def __init__(self, moments: Floats, freedom: float, filled: Rows, spread: DenseSpread) -> None:
        single = len(moments) >= _MANY_COLUMNS and np.linalg.cond(moments) < 1 / TOLERANCE
        self.dtype, (blocks, *layout) = np.float32 if single else float, spread.packed
        self._root = (definite_inverse(moments) / np.sqrt(freedom)).astype(self.dtype)
        firsts = filled.pattern.searchsorted(np.arange(len(filled.observed) + 1))
        rows, blocks = filled.values.astype(self.dtype), blocks.astype(self.dtype)
        self._rows = rows, firsts, filled.weight, blocks, *layout

    def solve(self, gradients: Floats) -> Floats:
        """Return the Λ that give some matrices' symmetric parts, or NaN if it is indefinite."""
        left = ((gradients + gradients.T) / 2).astype(self.dtype, order="C")
        forms, direction = np.zeros_like(left), self._guess(left)
        complete = left.copy()  # F Σ direction Σ
        length = _inner(direction, left)
        active, enough = length > 0, TOLERANCE**2 * length
        for _ in range(MAX_STEPS):
            half = _missing_part(direction, *self._rows)
            image = complete - half - half.T
            curvature = _inner(direction, image)
            step = np.where(active, length / np.where(curvature > 0, curvature, np.nan), 0)
            forms += step * direction
            left -= step * image
            guess = self._guess(left)
            previous, length = length, _inner(guess, left)
            active &= length > enough
            if not active.any():
                break
            ratio = np.divide(length, previous, out=np.zeros_like(length), where=active)
            direction, complete = guess + ratio * direction, left + ratio * complete
        return np.where(active, np.nan, forms + guess)  # one more step, which costs nothing

    def _guess(self, gradients: Floats) -> Floats:
        """Divide by the information that complete rows would have."""
        d = len(gradients)
        half = (self._root @ gradients.reshape(d, -1)).reshape(-1, d)
        whole = (half @ (self._root / 2)).reshape(gradients.shape)
        return whole + whole.T  # any asymmetry would grow


def _inner(left: Floats, right: Floats) -> Floats:
    return np.einsum("atb,atb->t", left, right)[:, None]
