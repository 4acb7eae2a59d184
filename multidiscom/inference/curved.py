"""The design of a curved fit, as unpenalised columns."""

from collections.abc import Callable
from functools import partial

import numpy as np

from multidiscom._guards import TINY
from multidiscom._typing import Floats, Ints
from multidiscom.inference.arguments import unpenalised
from multidiscom.inference.bends import COMPONENTS, bases, needed, own_parts
from multidiscom.inference.design import widened
from multidiscom.inference.moves import readers
from multidiscom.inputs import Dataset
from multidiscom.missingness.table import Table
from multidiscom.result import Result
from multidiscom.terms.basis import Basis
from multidiscom.tuning.latent import with_stand_ins

_NEW = 0.01  # of a column's variance, that the earlier ones of its term must leave

_Columns = Callable[[Floats], Floats]


def with_curves(
    data: Dataset,
    result: Result,
    asked: Ints | tuple[()] = (),
    unpaired: Ints | tuple[()] = (),
    covariates_only: bool = False,
) -> Dataset:
    """Add curves, and the pairs that a fit's screen offered, less their parents' straight lines.

    A question must not hang on what the responses chose. So the columns that are `asked` about
    have a fixed curve, and no pair with those that are `unpaired`.
    """
    if not result.shaped:
        return data
    p, covariates, terms = data.X.shape[1], unpenalised(result), dict[tuple[int, ...], _Columns]()
    columns = covariates if covariates_only else np.arange(p)
    least = COMPONENTS * np.isin(np.arange(p), np.setdiff1d(covariates, [*readers(data)]))
    if expansion := result.predictor_model.expansion:
        lone = expansion.parents[:, 1] < 0
        np.maximum.at(least, expansion.parents[lone, 0], 1 + expansion.orders[lone, 0])
        for j, k in dict.fromkeys(map(tuple, expansion.parents[~lone].tolist())):
            own = p + np.flatnonzero((expansion.parents == (j, k)).all(axis=1))
            barred = (j in asked and k in unpaired) or (k in asked and j in unpaired)
            if not barred and j in columns and k in columns:
                terms[j, k] = lambda X, own=own: expansion(X)[:, own]  # type: ignore[misc]
    table = Table(with_stand_ins(data), result.fitted_params["weight_type"] == "frequency")
    parts, shared = None if covariates_only else own_parts(table), readers(data)
    # A formula's own terms are as the user meant them, unless the screen found more.
    columns = columns[(least[columns] > 0) | ~np.isin(columns, [*shared])]
    for j, basis in bases(table, data.X, columns).items():
        count = least[j]
        if j in asked and j not in shared:
            count = COMPONENTS
        elif parts is not None:
            own = basis(data.X[table.rows[table.observed[j]], j])
            count = max(count, needed(table, j, own, parts))
        if count:
            terms[j,] = partial(_curve, basis.leading(count), j)
    bends, names, parents = list[_Columns](), list[str](), list[Ints]()
    for key, term in terms.items():
        bends.append(_beyond_lines(data, list(key), term))
        title = ":".join(data.schema.feature_names[j] for j in key)
        names += [f"curve({title})[{a + 1}]" for a in range(bends[-1](data.X[:1]).shape[1])]
        parents += [np.array(key)] * (len(names) - len(parents))
    if not names:
        return data
    return widened(data, lambda X: np.hstack([bend(X) for bend in bends]), names, parents)


def _curve(basis: Basis, column: int, X: Floats) -> Floats:
    return basis(X[:, column])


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
