"""Joining tables in which a subject may have several rows."""

from collections.abc import Collection

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.columns import label
from multidiscom.inputs.joining import join, qualify
from multidiscom.inputs.messages import listing

Tables = dict[str, pd.DataFrame]


def joined(
    tables: Tables, visit: str | None, known: Collection[str] | None = None
) -> tuple[pd.DataFrame, Tables]:
    """One table indexed by id, and each table under the names that its columns have there.

    A table with a row per subject is repeated for each of the subject's visits. `known` holds the
    names that a fit gave.
    """
    long = [
        name
        for name, table in tables.items()
        if not table.index.is_unique or visit in table.columns
    ]
    if visit is not None and not any(visit in table.columns for table in tables.values()):
        raise InputError(f"--visit: no table has the column {visit!r}.")
    named = qualify({n: t.drop(columns=[visit], errors="ignore") for n, t in tables.items()}, known)
    if not long:
        return join(named), named
    visits = _visits({name: tables[name] for name in long}, named, visit)
    subjects = join({name: table[~table.index.duplicated()] for name, table in named.items()})
    unvisited = subjects.index.difference(visits.index, sort=False)
    visits = pd.concat([visits, visits.iloc[:0].reindex(unvisited)]) if len(unvisited) else visits
    once = subjects.drop(columns=visits.columns, errors="ignore").reindex(visits.index)
    order = [*subjects.columns, *([] if visit is None else [visit])]
    return pd.concat([visits, once], axis=1)[order], named


def _visits(long: Tables, named: Tables, visit: str | None) -> pd.DataFrame:
    """The tables that have a row per visit, side by side."""
    if len(long) == 1:
        ((name, table),) = long.items()
        return named[name] if visit is None else pd.concat([named[name], table[visit]], axis=1)
    if visit is None or any(visit not in table.columns for table in long.values()):
        raise InputError(
            f"Ids repeat in the tables {listing(long)}. Name a column that tells a subject's rows "
            "apart in each of them, with --visit."
        )
    keys = {name: _keys(table, visit, name) for name, table in long.items()}
    frame = join({name: named[name].set_axis(keys[name]) for name in long})
    values = pd.concat([table[visit].set_axis(keys[name]) for name, table in long.items()])
    frame[visit] = values[~values.index.duplicated()]
    return frame.droplevel(1)


def _keys(table: pd.DataFrame, visit: str, name: str) -> pd.MultiIndex:
    if (blank := table[visit].isna().to_numpy()).any():
        raise InputError(f"Table {name!r} has no {visit!r} for {listing(table.index[blank])}.")
    keys = pd.MultiIndex.from_arrays([table.index, [label(value) for value in table[visit]]])
    if not keys.is_unique:
        repeated = keys[keys.duplicated()].unique()
        raise InputError(f"Table {name!r} has several rows for the visits {listing(repeated)}.")
    return keys
