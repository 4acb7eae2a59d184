"""The design of a curved fit, as unpenalised columns."""

from collections.abc import Callable

import numpy as np

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Ints
from multidiscom.inference.arguments import unpenalised
from multidiscom.inference.design import widened
from multidiscom.inference.moves import readers
from multidiscom.inputs import Dataset
from multidiscom.result import Result
from multidiscom.terms.basis import MIN_SUBJECTS, Basis

_COMPONENTS = 4  # as many as a restricted cubic spline with the usual five knots has
_NEW = 0.01  # of a column's variance, that the earlier ones of its term must leave

_Columns = Callable[[Floats], Floats]


def with_curves(
    data: Dataset,
    result: Result,
    asked: Ints | tuple[()] = (),
    unpaired: Ints | tuple[()] = (),
    covariates_only: bool = False,
) -> Dataset:
    """Add the curves and pairs that a fit's screen offered, less their parents' straight lines.

    A question must not hang on what the responses chose. So the columns that are `asked` about
    have a fixed curve instead, and no pair with those that are `unpaired`.
    """
    if result.fitted_params["shape"] == "linear":
        return data
    p, terms = data.X.shape[1], dict[tuple[int, ...], _Columns]()
    if expansion := result.predictor_model.expansion:
        for j, k in dict.fromkeys(map(tuple, expansion.parents.tolist())):
            own = p + np.flatnonzero((expansion.parents == (j, k)).all(axis=1))
            key = (j, k)[: 1 + (k >= 0)]
            barred = (j in asked and k in unpaired) or (k in asked and j in unpaired)
            if not barred and (not covariates_only or np.isin(key, unpenalised(result)).all()):
                terms[key] = lambda X, own=own: expansion(X)[:, own]  # type: ignore[misc]
    for j in sorted(set(np.ravel(asked).tolist()) - set(readers(data))):
        rows = ~np.isnan(data.X[:, j]) & (data.weights > 0)
        if rows.sum() >= MIN_SUBJECTS and np.unique(data.X[rows, j]).size > 2:
            basis = Basis.of(data.X[rows, j], np.ones(rows.sum())).leading(_COMPONENTS)
            terms[j,] = lambda X, j=j, basis=basis: basis(X[:, j])  # type: ignore[misc]
    bends, names, parents = list[_Columns](), list[str](), list[Ints]()
    for key, columns in terms.items():
        bends.append(_beyond_lines(data, list(key), columns))
        title = ":".join(data.schema.feature_names[j] for j in key)
        names += [f"curve({title})[{a + 1}]" for a in range(bends[-1](data.X[:1]).shape[1])]
        parents += [np.array(key)] * (len(names) - len(parents))
    if not names:
        return data
    return widened(data, lambda X: np.hstack([bend(X) for bend in bends]), names, parents)


def _beyond_lines(data: Dataset, parents: list[int], columns: _Columns) -> _Columns:
    """Take the parents' lines out of a term, so that their slopes are the trends through it."""

    def lines(X: Floats) -> Floats:
        return np.c_[np.ones(len(X)), X[:, parents]]

    rows = ~np.isnan(data.X[:, parents]).any(axis=1)
    root = np.sqrt(data.weights[rows, None])
    given, own = (root * each(data.X[rows]) for each in (lines, columns))
    coef, kept = np.linalg.lstsq(given, own)[0], list[int]()
    left = own - given @ coef
    for c, column in enumerate(left.T):
        new = column - left[:, kept] @ np.linalg.lstsq(left[:, kept], column)[0]
        kept += [c] * bool(new @ new > _NEW * (own[:, c] @ own[:, c]) + TINY)
    return lambda X: (columns(X) - lines(X) @ coef)[:, kept]


def own_columns(data: Dataset, columns: Ints, p: int) -> Ints:
    """Return some of the design's first p columns, and the added ones that move with them."""
    added = [v.columns[v.columns >= p] for v in data.variables if np.isin(v.columns, columns).any()]
    return np.unique(np.concatenate([columns, *added]))
