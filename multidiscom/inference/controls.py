"""Which predictors explain a column, for when there are too many to adjust for them all.

Leaving a predictor out biases an effect only if it explains both the response and the predictor
in question. So both selections are joined: Belloni, Chernozhukov and Hansen's double selection.
"""

from itertools import count
from typing import Any

import numpy as np
from scipy.special import chdtri

from multidiscom._typing import Ints
from multidiscom.missingness.table import NEGLIGIBLE, Table

_MAX_CONTROLS = 80
_CELLS_PER_BATCH = 2**17


class Controls:
    """Forward selection among a table's usable predictors."""

    def __init__(self, table: Table) -> None:
        self.table, self.squares = table, table.values[: table.p] ** 2
        # About one irrelevant predictor gets in, which costs far less than missing a relevant one.
        self.threshold = chdtri(1, 1 / max(table.usable[: table.p].sum(), 10))

    def select(self, kept: dict[int, list[int]]) -> dict[int, list[int] | None]:
        """Add to each column's `kept` those that explain it, or give None if they are too many."""
        chosen, columns = {c: list(given) for c, given in kept.items()}, np.array([*kept], np.intp)
        room = np.minimum(self.table.counts[columns] / 3, _MAX_CONTROLS).astype(int)
        limit = room + [len(given) for given in kept.values()]
        size = max(_CELLS_PER_BATCH // sum(self.squares.shape), 1)
        for first in range(0, columns.size, size):
            self._extend(chosen, columns[first : first + size], limit[first : first + size])
        return {c: chosen[c] if len(chosen[c]) <= limit[i] else None for i, c in enumerate(kept)}

    def _extend(self, chosen: dict[int, list[int]], columns: Ints, limit: Ints) -> None:
        """Select for some columns in step, so that one product with the predictors serves all."""
        table, features = self.table, self.table.values[: self.table.p]
        kinds, kind = np.unique(table.kind[columns], return_inverse=True)
        weight = table.weight * table.masks[kinds]
        weight /= weight.sum(axis=1, keepdims=True)
        left = (weight @ self.squares.T - (weight @ features.T) ** 2)[kind]
        weight, size = weight[kind], 1 / (weight**2 @ (1 / table.subjects))[kind]
        left[:, ~table.usable[: table.p]] = left[columns[:, None] == np.arange(table.p)] = 0.0
        residual, basis = table.values[columns], np.ones((columns.size, 1, weight.shape[1]))
        cross = (weight * residual) @ features.T
        for step in count():
            gain = np.divide(cross**2, left, out=np.zeros_like(left), where=left > NEGLIGIBLE)
            # Rounding lets position, and not the order of the rows, settle a tie.
            best, error = gain.astype(np.float32).argmax(axis=1), (weight * residual**2).sum(axis=1)
            after = error - gain[np.arange(best.size), best]
            ratio = np.maximum(error, NEGLIGIBLE) / np.maximum(after, NEGLIGIBLE)
            lists = [chosen[c] for c in columns.tolist()]
            for i in np.flatnonzero((size - step - 2) * np.log(ratio) > self.threshold):
                if len(lists[i]) == step:
                    lists[i].append(int(best[i]))
            going = np.flatnonzero(np.minimum([len(each) for each in lists], limit) > step)
            if not going.size:
                return
            if going.size < columns.size:
                state: tuple[Any, ...] = (
                    columns,
                    limit,
                    size,
                    weight,
                    residual,
                    basis,
                    cross,
                    left,
                )
                columns, limit, size, weight, residual, basis, cross, left = (
                    each[going] for each in state
                )
            new = np.arange(going.size), [lists[i][step] for i in going]
            scale = np.where(left[new] > NEGLIGIBLE, left[new], np.inf)[:, None] ** -0.5
            direction = features[new[1]]
            direction -= ((weight * direction)[:, None] @ basis.swapaxes(1, 2) @ basis)[:, 0]
            direction *= scale
            loadings, slope = (weight * direction) @ features.T, cross[new][:, None] * scale
            residual -= slope * direction
            cross -= slope * loadings
            left -= loadings**2
            basis = np.concatenate((basis, direction[:, None]), axis=1)
