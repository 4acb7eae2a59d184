"""Which predictors' curves a regression must adjust for, and how rough they must be.

As in `controls.py`, leaving a bend out biases an effect only if it explains both the response and
the predictor in question. A fit's screen can miss it, since that predictor's line stands in for it.
"""

import numpy as np
from scipy.special import chdtri

from multidiscom._typing import Floats, Ints
from multidiscom.missingness.table import FALSE_ALARM, Table
from multidiscom.terms.basis import MIN_SUBJECTS, Basis

COMPONENTS = 4  # as many as a restricted cubic spline with the usual five knots has
# A squared correlation, below which a bend that the screen missed biases by under half an SE.
_MATERIAL = 0.02


def bases(table: Table, X: Floats, columns: Ints) -> dict[int, Basis]:
    """Return the splines of those of some columns that have values enough."""
    each = ((j, X[table.rows, j][table.observed[j]]) for j in columns.tolist())
    return {
        j: Basis.of(x, table.subjects[table.observed[j]])
        for j, x in each
        if table.counts[j] >= MIN_SUBJECTS and np.unique(x).size > 2
    }


def own_parts(table: Table) -> Floats:
    """Return what a ridge on the others leaves of each predictor, times the weights' roots."""
    weighted = table.values[: table.p] * np.sqrt(table.weight)
    left, sizes, right = np.linalg.svd(weighted, full_matrices=False)
    return left * (sizes / (sizes**2 + table.p)) @ right * table.observed[: table.p]


def needed(table: Table, j: int, components: Floats, parts: Floats) -> int:
    """Return the number of a predictor's components to keep, if any explains another's part."""
    rows = table.observed[j]
    root = np.sqrt(table.weight[rows, None])
    line, bends = root * np.c_[np.ones(len(root)), table.values[j, rows]], root * components
    bends -= line @ np.linalg.lstsq(line, bends)[0]
    parts = np.delete(parts, j, axis=0)[:, rows]
    squares, each = (parts @ bends) ** 2, parts**2
    noise = chdtri(1, FALSE_ALARM / table.p) * each @ (bends**2 / table.subjects[rows, None])
    material = _MATERIAL * np.outer(each.sum(axis=1), (bends**2).sum(axis=0))
    passed = np.flatnonzero((squares > np.maximum(noise, material)).any(axis=0))
    return int(passed[-1] + 1 + COMPONENTS) if passed.size else 0
