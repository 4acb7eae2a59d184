"""Folds that balance the missing patterns, and go by the rows' values alone."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.inputs.order import sorted_rows
from multidiscom.inputs.patterns import modality_presence, unique_rows


def fold_count(cv: Any) -> int | None:
    """The number of folds that `cv` asks for, unless it gives the folds themselves."""
    cv = 5 if cv is None else cv
    if not isinstance(cv, int | np.integer):
        return None
    if cv < 2:
        raise InputError(f"Cross-validation needs at least 2 folds; got cv={cv}.")
    return int(cv)


def are_labels(cv: Any) -> bool:
    """Whether `cv` has a fold's label for each row."""
    return hasattr(cv, "__len__") and not isinstance(cv, str) and np.isscalar(next(iter(cv), None))


def generator(random_state: Any) -> Any:
    """NumPy's generator as it is, or else as scikit-learn reads a seed."""
    is_new = isinstance(random_state, np.random.Generator)
    return random_state if is_new else check_random_state(random_state)


def balanced_folds(data: Dataset, n_folds: int, random_state: Any) -> Ints:
    """Each row's fold. Every pattern is spread evenly over the folds, and groups stay whole."""
    n, rng = len(data.X), generator(random_state)
    fold_count(n_folds)  # which refuses too few
    scored = ~np.asarray(np.isnan(data.Y).all(axis=1))
    if data.weight is not None:
        scored &= data.weight > 0
    rows = sorted_rows(data)
    stratum = unique_rows(np.column_stack([modality_presence(data), scored])[rows])[1]
    # Rows that can be scored are dealt first, so that every fold gets its share of them.
    stratum = np.where(scored[rows], stratum, stratum + n)
    if data.schema.families:
        # Outcomes come before patterns, since a fold with no events can score nothing.
        stratum += 2 * n * (_outcome_strata(data, rows) + n * ~scored[rows])
    folds = np.empty(n, dtype=np.intp)
    if data.groups is not None:
        folds[rows] = _grouped_folds(pd.factorize(data.groups[rows])[0], stratum, n_folds, rng)
    elif n < n_folds:
        raise InputError(f"Cannot make {n_folds} folds from n_samples={n} rows. Lower cv.")
    else:
        order = rng.permutation(n)
        folds[rows[order[np.argsort(stratum[order], kind="stable")]]] = np.arange(n) % n_folds
    return folds


def _outcome_strata(data: Dataset, rows: Ints) -> Ints:
    """The rarest level or event of each of `rows`, among those of all the responses."""
    rarest = np.full(len(rows), np.inf)
    for family, y in data.responses:
        kind = np.nan_to_num(family.balance(y)[rows], nan=-1)
        _, first, level, counts = np.unique_all(kind)
        # Their first rows tell equally rare levels apart.
        rarity = (counts + first / len(rows))[level]
        rarest = np.minimum(rarest, np.where(kind < 0, np.inf, rarity))
    return np.unique(rarest, return_inverse=True)[1]


def _grouped_folds(group: Ints, stratum: Ints, n_folds: int, rng: Any) -> Ints:
    """Largest group first, each goes to the fold with least of its pattern, then fewest rows."""
    sizes = np.bincount(group)
    if len(sizes) < n_folds:
        raise InputError(f"Cannot make {n_folds} folds from {len(sizes)} groups. Lower cv.")
    stratum = pd.factorize(stratum)[0]
    contents: list[list[int]] = [[] for _ in sizes]
    for g, s in zip(group.tolist(), stratum.tolist(), strict=True):
        contents[g].append(s)
    loads = [[0] * (stratum.max() + 1) for _ in range(n_folds)]
    totals = [0] * n_folds
    fold_of_group = np.empty(len(sizes), dtype=np.intp)
    order = rng.permutation(len(sizes))
    for g in order[np.argsort(-sizes[order], kind="stable")].tolist():
        *_, fold = min(
            (sum(load[s] for s in contents[g]), totals[k], k) for k, load in enumerate(loads)
        )
        for s in contents[g]:
            loads[fold][s] += 1
        totals[fold] += len(contents[g])
        fold_of_group[g] = fold
    return fold_of_group[group]
