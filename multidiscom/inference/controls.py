"""Which predictors explain a column, for when there are too many to adjust for them all.

Leaving a predictor out biases an effect only if it explains both the response and the predictor
in question. So both selections are joined: Belloni, Chernozhukov and Hansen's double selection.
"""

import numpy as np
from scipy.special import chdtri

from multidiscom.inference.table import NEGLIGIBLE, Table

_MAX_CONTROLS = 80


class Controls:
    """Forward selection among a table's usable predictors."""

    def __init__(self, table: Table) -> None:
        self.table, self.squares = table, table.values[: table.p] ** 2
        # About one irrelevant predictor gets in, which costs far less than missing a relevant one.
        self.threshold = chdtri(1, 1 / max(table.usable[: table.p].sum(), 10))

    def select(self, column: int, kept: list[int]) -> list[int] | None:
        """Return `kept` and the predictors that explain a column, or None if they are too many."""
        table, features = self.table, self.table.values[: self.table.p]
        weight = table.weight * table.observed[column]
        weight /= weight.sum()
        size = 1 / (weight**2 / table.subjects).sum()
        allowed = table.usable[: table.p] & (np.arange(table.p) != column)
        chosen, basis = list(kept), np.ones((1, weight.size))
        residual = table.values[column].copy()
        cross = features @ (weight * residual)
        left = self.squares @ weight - (features @ weight) ** 2
        for step in range(len(kept) + int(min(table.counts[column] / 3, _MAX_CONTROLS)) + 1):
            if step == len(chosen):
                gain = cross**2 / np.where(allowed & (left > NEGLIGIBLE), left, np.inf)
                # Rounding lets position, and not the order of the rows, settle a tie.
                best, error = int(gain.astype(np.float32).argmax()), weight @ residual**2
                ratio = max(error, NEGLIGIBLE) / max(error - gain[best], NEGLIGIBLE)
                if (size - step - 2) * np.log(ratio) <= self.threshold:
                    return chosen
                chosen.append(best)
            if left[new := chosen[step]] > NEGLIGIBLE:
                direction = features[new] - basis @ (weight * features[new]) @ basis
                direction /= np.sqrt(left[new])
                loadings, slope = features @ (weight * direction), cross[new] / np.sqrt(left[new])
                residual -= slope * direction
                cross -= slope * loadings
                left -= loadings**2
                basis = np.vstack((basis, direction))
        return None
