"""Which predictors explain a column, for when there are too many to adjust for them all.

Leaving a predictor out biases an effect only if it explains both the response and the predictor
in question. So both selections are joined: Belloni, Chernozhukov and Hansen's double selection.
"""

import numpy as np
from scipy.special import chdtri

from multidiscom._guards import NEGLIGIBLE
from multidiscom.missingness.table import Table
from multidiscom.terms.forward import Forward

_MAX_CONTROLS = 80


class Controls:
    """Forward selection among a table's usable predictors."""

    def __init__(self, table: Table) -> None:
        self.table, self._offered = table, dict[int, Forward]()
        # About one irrelevant predictor gets in, which costs far less than missing a relevant one.
        self.threshold = chdtri(1, 1 / max(table.usable[: table.p].sum(), 10))

    def select(self, column: int, kept: list[int]) -> list[int] | None:
        """Add to the `kept` predictors those that explain a column, unless they are too many."""
        table, chosen = self.table, list(kept)
        weight = table.weight * table.observed[column]
        weight /= weight.sum()
        size = 1 / (weight**2 @ (1 / table.subjects))
        allowed = table.usable[: table.p] & (np.arange(table.p) != column)
        if (kind := table.kind[column]) not in self._offered:  # neighbours mostly share their rows
            self._offered = {kind: Forward(table.values[[column]], weight)}
            self._offered[kind].offer(table.values[: table.p])
        forward = self._offered[kind].retargeted(table.values[column])
        for j in chosen:
            if allowed[j] and forward.effects()[j].any():
                forward.take(j)
        for _ in range(int(min(table.counts[column] / 3, _MAX_CONTROLS)) + 1):
            gains = allowed * forward.effects().ravel() ** 2
            error = weight @ forward.residuals[0] ** 2
            # Rounding lets position, and not the order of the rows, settle a tie.
            best = int(gains.astype(np.float32).argmax())
            ratio = max(error, NEGLIGIBLE) / max(error - gains[best], NEGLIGIBLE)
            if (size - len(chosen) - 2) * np.log(ratio) <= self.threshold:
                return chosen
            forward.take(best)
            chosen.append(best)
        return None
