"""Calibration and decision curves, as tables that hold no one subject's values."""

from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Ints
from multidiscom.performance.targets import Target

PER_BIN = 20  # subjects, below which an observed share is mostly noise
_THRESHOLDS = np.arange(1, 100) / 100


def equal_bins(values: Any, weight: Any, count: int) -> Ints:
    """Number groups of about equal weight, by rising value. Equal values stay together."""
    place = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(place, weight)
    bins = (count * (np.cumsum(mass) - mass / 2) / mass.sum()).astype(int)
    return np.unique(bins, return_inverse=True)[1][place]


def calibration_curve(target: Target, bins: int = 10, level: float = 0.95) -> pd.DataFrame:
    """A row per bin: its `level` in words, `n`, `predicted`, `observed`, and its bounds."""
    count = int(np.clip(target.sample.size // PER_BIN, 1, bins))
    # By subjects, since a share of the weight might be one subject's.
    place = equal_bins(target.predicted, target.sample.copies, count)
    rows = [
        (t.words, round(t.sample.size), t.expected().value, t.actual().value, *t.bounds(level))
        for t in (target.take(place == k) for k in range(place.max() + 1))
    ]
    return pd.DataFrame(rows, columns=["level", "n", "predicted", "observed", "lower", "upper"])


def decision_curve(target: Target) -> pd.DataFrame:
    """The net benefit of treating those whose risk reaches each `threshold`, and of treating all.

    It is the true positives less the false ones times the threshold's odds, for each subject.
    """
    place, share = _THRESHOLDS.searchsorted(target.predicted, "right"), target.weight
    true, false = (
        np.bincount(place, side * share / share.sum(), _THRESHOLDS.size + 1)[::-1].cumsum()[::-1]
        for side in (target.observed, 1 - target.observed)
    )
    odds = _THRESHOLDS / (1 - _THRESHOLDS)
    benefits = {"model": true[1:] - odds * false[1:], "treat_all": true[0] - odds * false[0]}
    return pd.DataFrame({"level": target.words, "threshold": _THRESHOLDS} | benefits)
