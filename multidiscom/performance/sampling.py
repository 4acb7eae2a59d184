"""Who was sampled, and the intervals that follow: the infinitesimal jackknife, by group."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, stdtrit

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.families.measures import Estimate
from multidiscom.inputs import Dataset

# Each scale on which an interval is symmetric: its map, the map's slope, and its inverse.
_LOGIT = logit, lambda x: 1 / (x * (1 - x)), expit
_LOG = np.log, np.reciprocal, np.exp
_SCALES: dict[str, Any] = dict.fromkeys(("auc", "concordance", "brier"), _LOGIT) | {
    "r2": (lambda x: -np.log(1 - x), lambda x: 1 / (1 - x), lambda z: 1 - np.exp(-z)),
    **dict.fromkeys(("rmse", "log_loss", "observed_expected"), _LOG),
}


class Sample(NamedTuple):
    """Each row's weight, its group, and the independent subjects and rows that it stands for."""

    weight: Floats
    group: Ints
    copies: Floats
    repeats: Floats

    @classmethod
    def of(cls, data: Dataset, weight_type: str) -> "Sample":
        """Return that of a data set."""
        rows, alone = np.arange(len(data.X)), data.groups is None
        repeats = data.weights if weight_type == "frequency" else np.ones(rows.size)
        group = rows if alone else pd.factorize(data.groups)[0]
        return cls(data.weights, group, repeats if alone else np.ones(rows.size), repeats)

    def take(self, rows: Mask) -> "Sample":
        """Keep some rows."""
        group = pd.factorize(self.group[rows])[0]
        return Sample(self.weight[rows], group, self.copies[rows], self.repeats[rows])

    @property
    def size(self) -> float:
        """The number of independent subjects."""
        return float(self._counts.sum())

    @property
    def _counts(self) -> Floats:
        return np.bincount(self.group, self.copies) / np.bincount(self.group)

    def _squares(self, influence: Floats) -> Floats:
        return np.bincount(self.group, influence * self.weight / self.copies).astype(float) ** 2

    def variance(self, influence: Floats) -> float:
        """Return the sum of the subjects' squared influences."""
        return float(self._counts @ self._squares(influence))

    def interval(self, found: Estimate, level: float, measure: str = "") -> tuple[float, float]:
        """Return Student's, with Satterthwaite's degrees of freedom for that sum."""
        squares, counts, n = self._squares(found.influence), self._counts, self.size
        forward, slope, back = _SCALES.get(measure, (np.asarray, np.ones_like, np.asarray))
        with np.errstate(all="ignore"):
            total, value = counts @ squares, np.float64(found.value)
            df = min(2 / (counts @ (squares / total - 1 / n) ** 2), n - 1)
            half = stdtrit(df, (1 + level) / 2) * np.sqrt(total * n / (n - 1)) * slope(value)
            return float(back(forward(value) - half)), float(back(forward(value) + half))


def wilson(share: float, n: float, level: float) -> tuple[float, float]:
    """Return Wilson's interval for a share of n subjects."""
    c = ndtri((1 + level) / 2) ** 2 / n
    half = np.sqrt(c * share * (1 - share) + c**2 / 4)
    return (share + c / 2 - half) / (1 + c), (share + c / 2 + half) / (1 + c)
