"""Joining tables in which a subject may have several rows."""

from collections.abc import Collection

import pandas as pd

from multidiscom.cli import say
from multidiscom.exceptions import InputError
from multidiscom.inputs.columns import label
from multidiscom.inputs.joining import ids_by_table, qualify, side_by_side
from multidiscom.inputs.messages import listing, require_distinct

Tables = dict[str, pd.DataFrame]
Ids = dict[str, pd.Index]


def by_visit(tables: Tables, visit: str | None) -> list[str]:
    """The names of the tables that have a row per visit."""
    if visit is not None and not any(visit in table.columns for table in tables.values()):
        raise InputError(f"--visit: no table has the column {visit!r}.")
    return [name for name, t in tables.items() if not t.index.is_unique or visit in t.columns]


def qualified(tables: Tables, visit: str | None, known: Collection[str] | None = None) -> Tables:
    """The tables' own columns, under the names that they have once joined, or that a fit gave."""
    return qualify({n: t.drop(columns=[visit], errors="ignore") for n, t in tables.items()}, known)


def joined(tables: Tables, named: Tables, visit: str | None) -> tuple[pd.DataFrame, Ids]:
    """The `qualified` tables as one, indexed by id, with the visits' column last; and their ids.

    A table with a row per subject is repeated for each of the subject's visits.
    """
    long = by_visit(tables, visit)
    if len(long) > 1 and any(visit not in tables[name].columns for name in long):
        raise InputError(
            f"Ids repeat in the tables {listing(long)}. Name a column that tells a subject's rows "
            "apart in each of them, with --visit."
        )
    keys = {name: _keys(tables[name], visit, name) for name in long}
    keyed = {name: named[name].set_axis(index) for name, index in keys.items()}
    ids = ids_by_table(named | keyed, None)
    frame = side_by_side(named | keyed, ids)
    if not long:
        return frame, ids
    if visit is not None:
        values = pd.concat([tables[name][visit].set_axis(index) for name, index in keys.items()])
        frame = pd.concat([frame, values[~values.index.duplicated()].reindex(frame.index)], axis=1)
    frame = frame.droplevel(1)
    for name, table in tables.items():
        if len(unseen := table.index.difference(frame.index, sort=False)):
            say("note", f"in {name!r} but with no visit, so left out: {listing(unseen, 3)}")
    return frame, ids


def _keys(table: pd.DataFrame, visit: str | None, name: str) -> pd.MultiIndex:
    """Each row's id and visit. In the only table that has visits, the row itself will do."""
    if visit is None:
        visits = list(map(str, range(len(table))))
    elif (blank := table[visit].isna().to_numpy()).any():
        raise InputError(f"Table {name!r} has no {visit!r} for {listing(table.index[blank])}.")
    else:
        visits = [label(value) for value in table[visit]]
    keys = pd.MultiIndex.from_arrays([table.index, visits], names=[table.index.name, "(visit)"])
    require_distinct(keys, f"Table {name!r} has several rows for the visits {{}}.")
    return keys
