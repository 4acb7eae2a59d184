"""Minus the log-likelihood of the rivals' linear, logistic, multinomial and Cox models."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import log_softmax

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Ints
from multidiscom.families import Family, Record

# Linear predictors (n, k) and weights (n,) to the loss, and its gradient (n, k).
Loss = Callable[[Floats, Floats], tuple[float, Floats]]


def loss_of(family: Family, y: Record) -> tuple[Loss, int, float]:
    """A response's loss, its number of linear predictors, and their unit."""
    if family.timed:
        return partial(_cox, np.unique(y.value, return_inverse=True)[1], y.marks["event"]), 1, 1.0
    observed = family.observed(y)
    if n_levels := len(family.labels):
        return partial(_multinomial, observed), 1 if n_levels == 2 else n_levels, 1.0
    unit = float(observed.std()) or 1.0
    return partial(_squares, observed[:, None] / unit), 1, unit


def log_chances(linear: Floats) -> Floats:
    """Those of each level. Two levels have one linear predictor."""
    if linear.shape[1] == 1:
        return -np.logaddexp(0, linear * [1, -1])
    return log_softmax(linear, axis=1)


def _squares(y: Floats, linear: Floats, weight: Floats) -> tuple[float, Floats]:
    return float(weight @ (linear - y)[:, 0] ** 2 / 2), weight[:, None] * (linear - y)


def _multinomial(observed: Floats, linear: Floats, weight: Floats) -> tuple[float, Floats]:
    logs = log_chances(linear)
    slope = weight[:, None] * (np.exp(logs) - observed)
    return -weight @ (observed * logs).sum(axis=1), slope[:, -linear.shape[1] :]


def _cox(rank: Ints, event: Floats, linear: Floats, weight: Floats) -> tuple[float, Floats]:
    """Breslow's partial likelihood. `rank` is each time's place among the distinct ones."""
    log_risk = linear[:, 0] - linear.max()
    risk, died = weight * np.exp(log_risk), weight * event
    deaths = np.bincount(rank, died)
    at_risk = np.maximum(np.bincount(rank, risk)[::-1].cumsum()[::-1], TINY)
    hazard = np.cumsum(deaths / at_risk)[rank]
    return deaths @ np.log(at_risk) - died @ log_risk, (risk * hazard - died)[:, None]
