"""The coefficient step when a ridge lets far more predictors in than there are rows.

With Σ_XX = Z Z' / n + diag(d), a coefficient's update costs two passes over its column of the data.
On the Gram matrix it would cost one over every predictor.
"""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.solver.lasso import shuffle_into, soft_threshold
from multidiscom.solver.problem import Evaluator, Moments, Penalty
from multidiscom.solver.products import inner, product

_MAX_SWEEPS = 30
_PER_ROW, _FEWEST = 2, 200  # predictors, up to which the Gram matrix is quicker
_CLEAR_RIDGE = 0.1  # of a predictor's variance; with less, sweeps alone would crawl


class Root(NamedTuple):
    """Σ_XX, or a stand-in that sets the length of a step, as Z Z' / n + diag(d)."""

    columns: Floats  # Z, with a row per predictor
    n: float
    extra: Floats  # d
    diagonal: Floats

    @classmethod
    def of(cls, columns: Floats, n: float, extra: Floats) -> "Root":
        """Give a predictor that does not vary a unit diagonal: it has no slope to divide."""
        diagonal = np.einsum("ji,ji->j", columns, columns) / n + extra
        flat = diagonal < 1e-12
        return cls(columns, n, extra + flat, diagonal + flat)

    def on(self, index: Ints) -> "Root":
        """Restrict to some predictors."""
        return Root(self.columns[index], self.n, self.extra[index], self.diagonal[index])


@runtime_checkable
class RowMoments(Protocol):
    """Moments that can give Σ_XX through their rows."""

    @property
    def n_rows(self) -> float:
        """The number of rows that are stored, or infinity if they will not do."""

    def on_rows(self, index: Ints) -> tuple[Evaluator, Root]:
        """Restrict to some predictors."""


def most_in_gram(moments: Moments, penalty: Penalty, precision: Floats) -> float:
    """Return the size of working set beyond which to solve on the rows."""
    if moments.shape[1] <= _FEWEST or penalty.groups is not None or not penalty.ridge.any():
        return np.inf
    clear = np.count_nonzero(penalty.ridge > _CLEAR_RIDGE * precision.diagonal()[:, None])
    if 2 * clear > penalty.ridge.size and isinstance(moments, RowMoments):
        return max(_PER_ROW * moments.n_rows, _FEWEST)
    return np.inf


@kernel
def _descend(
    columns: Floats,
    n: float,
    extra: Floats,
    diagonal: Floats,
    beta: Floats,
    slope: Floats,
    threshold: Floats,
    ridge: Floats,
    fitted: Floats,
    tol: float,
    reduction: float,
) -> None:
    """Lower the objective of `lasso` in `beta`, adding Z' times its change, over n, to `fitted`.

    The true slope is `slope` less Z times `fitted`.
    """
    change = np.zeros(beta.size)
    order, count = np.empty(beta.size, np.uint64), 0
    for j in range(beta.size):
        order[count] = j
        count += (beta[j] != 0.0) | (abs(slope[j]) > 0.9 * threshold[j])
    seed = 1
    for sweep in range(_MAX_SWEEPS):
        largest = 0.0
        for a in range(count):
            seed = shuffle_into(order, a, count, seed)
            j = order[a]
            seen = 0.0
            for i in range(fitted.size):
                seen += columns[j, i] * fitted[i]
            target = slope[j] - seen - extra[j] * change[j] + diagonal[j] * beta[j]
            curvature = diagonal[j] + ridge[j]
            new = soft_threshold(target, threshold[j]) / curvature
            step = new - beta[j]
            if step != 0.0:
                beta[j] = new
                change[j] += step
                largest = max(abs(step) * curvature, largest)
                step /= n
                for i in range(fitted.size):
                    fitted[i] += step * columns[j, i]
        if largest <= tol:
            break
        if sweep == 0 and reduction * largest > tol:
            tol = reduction * largest


def wide_step(
    root: Root,
    coef: Floats,
    cross: Floats,
    precision: Floats,
    level: float,
    factor: Floats,
    ridge: Floats,
    tol: float,
    unit: Floats,
    reduction: float,
) -> None:
    """Lower the objective in `coef`, a response at a time, keeping `cross` in step with it."""
    scales, before = 1 / precision.diagonal(), coef.copy()
    coupling, moves = precision * scales[:, None], np.zeros((len(coef), root.columns.shape[1]))
    slopes, thresholds = product(coupling, cross), (0.5 * level * scales)[:, None] * factor
    goals, diagonal_part = 0.5 * tol * scales * unit, np.zeros(coef.shape)
    for k, beta in enumerate(coef):
        others, slope = coupling[k].dot(moves), slopes[k] - coupling[k].dot(diagonal_part)
        moves[k] = others
        accuracy = goals[k], reduction
        _descend(*root, beta, slope, thresholds[k], scales[k] * ridge[k], moves[k], *accuracy)
        moves[k] -= others
        diagonal_part[k] = root.extra * (beta - before[k])
    cross -= inner(moves, root.columns) + diagonal_part
