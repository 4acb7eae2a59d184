"""Folds that balance the missing patterns, and do not depend on the order of the rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.inputs.patterns import modality_presence, unique_rows


def sorted_rows(data: Dataset) -> Ints:
    """Return the rows in order of their values: by Y's columns, then X's, then the weight."""
    columns = [*data.Y.T, *data.X.T, *([] if data.weight is None else [data.weight])]
    order, tied = np.arange(len(data.X)), np.arange(len(data.X))
    run, start = np.zeros(order.size, np.intp), 0
    # Only ties need the later columns, which are taken in ever larger batches.
    while tied.size and start < len(columns):
        keys = np.array([run, *(column[order[tied]] for column in columns[start : 2 * start + 1])])
        keys[np.isnan(keys)] = np.inf
        within = np.lexsort(keys[::-1])
        order[tied], keys = order[tied][within], keys[:, within]
        run = np.r_[0, np.cumsum((keys[:, 1:] != keys[:, :-1]).any(axis=0))]
        still = np.bincount(run)[run] > 1
        tied, run, start = tied[still], run[still], 2 * start + 1
    return order


def balanced_folds(data: Dataset, n_folds: int, random_state: Any) -> Ints:
    """Each row's fold. Every pattern is spread evenly over the folds, and groups stay whole."""
    n = len(data.X)
    if isinstance(random_state, np.random.Generator):
        rng: Any = random_state
    else:
        rng = check_random_state(random_state)
    scored = ~np.asarray(np.isnan(data.Y).all(axis=1))
    if data.weight is not None:
        scored &= data.weight > 0
    if n_folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds; got cv={n_folds}.")
    rows = sorted_rows(data)
    stratum = unique_rows(np.column_stack([modality_presence(data), scored])[rows])[1]
    # Rows that can be scored are dealt first, so that every fold gets its share of them.
    stratum = np.where(scored[rows], stratum, stratum + n)
    if data.schema.families:
        # Outcomes come before patterns, since a fold with no events can score nothing.
        stratum += 2 * n * (_outcome_strata(data)[rows] + n * ~scored[rows])
    folds = np.empty(n, dtype=np.intp)
    if data.groups is not None:
        folds[rows] = _grouped_folds(pd.factorize(data.groups[rows])[0], stratum, n_folds, rng)
    elif n < n_folds:
        raise InputError(f"Cannot make {n_folds} folds from n_samples={n} rows. Lower cv.")
    else:
        order = rng.permutation(n)
        folds[rows[order[np.argsort(stratum[order], kind="stable")]]] = np.arange(n) % n_folds
    return folds


def _outcome_strata(data: Dataset) -> Ints:
    """Each row's rarest level or event, among those of all the responses."""
    shares: list[np.ndarray] = []
    for family, y in zip(data.schema.layout.families, data.Y.T, strict=True):
        if not family.has_unit:
            kind = np.where(np.isnan(y), -1, y >= 0 if family.name == "survival" else y)
            _, level, counts = np.unique(kind, return_inverse=True, return_counts=True)
            # The fraction tells equally rare levels apart.
            tie = (len(shares) + level / len(counts)) / data.Y.shape[1]
            shares.append(np.where(kind < 0, np.inf, counts[level] + tie))
    return np.unique(np.min([np.full(len(data.Y), np.inf), *shares], axis=0), return_inverse=True)[
        1
    ]


def _grouped_folds(group: Ints, stratum: Ints, n_folds: int, rng: Any) -> Ints:
    """Largest group first, each goes to the fold with least of its pattern, then fewest rows."""
    sizes = np.bincount(group)
    if len(sizes) < n_folds:
        raise InputError(f"Cannot make {n_folds} folds from {len(sizes)} groups. Lower cv.")
    stratum = pd.factorize(stratum)[0]
    n_strata = int(stratum.max()) + 1
    pairs, counts = np.unique(group * n_strata + stratum, return_counts=True)
    contents: list[list[tuple[int, int]]] = [[] for _ in sizes]
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        contents[pair // n_strata].append((pair % n_strata, count))

    loads = [[0] * n_strata for _ in range(n_folds)]
    totals = [0] * n_folds
    fold_of_group = np.empty(len(sizes), dtype=np.intp)
    order = rng.permutation(len(sizes))
    for g in order[np.argsort(-sizes[order], kind="stable")].tolist():
        *_, fold = min(
            (sum(load[s] * count for s, count in contents[g]), totals[k], k)
            for k, load in enumerate(loads)
        )
        for s, count in contents[g]:
            loads[fold][s] += count
            totals[fold] += count
        fold_of_group[g] = fold
    return fold_of_group[group]
