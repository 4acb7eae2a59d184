"""Matching the rows of several tables by subject id."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
from scipy import sparse

from multidiscom.exceptions import InputError
from multidiscom.inputs.ids import in_step, subject_ids
from multidiscom.inputs.messages import listing, require_distinct
from multidiscom.inputs.tables import (
    Table,
    as_columns,
    as_frame,
    as_native,
    as_table,
    column_names,
    is_default,
    row_index,
)


def is_dict_of_tables(data: Any) -> bool:
    """Whether `data` has a table per modality. SciPy's DOK matrices are dicts too."""
    return isinstance(data, Mapping) and not sparse.issparse(data)


def as_tables(X: Any) -> Any:
    """The predictors in NumPy or pandas: one table, or a dict of them."""
    return named_tables(X) if is_dict_of_tables(X) else as_table(X, "X")


def named_tables(tables: Mapping[Any, Any]) -> dict[str, pd.DataFrame]:
    """Each table of a dict as a frame with named columns. Absent tables are left out."""
    frames = {}
    for name, data in tables.items():
        if data is None or (data := as_native(data, f"Table {name!r}")).shape[:1] == (0,):
            continue
        frame = pd.DataFrame(as_columns(data, f"Table {name!r}"))
        if is_default(frame.columns):
            frame = frame.set_axis([f"{name}_{j}" for j in range(frame.shape[1])], axis=1)
        frames[str(name)] = frame
    if not frames:
        raise InputError("X holds no table with any rows. Pass at least one modality.")
    return frames


def id_column_of(X: Any, Y: Any, named: str | None) -> str | None:
    """The id column that was named, once found in every table; or else one that they share."""
    tables = {f"Table {k!r}": v for k, v in X.items()} if isinstance(X, dict) else {"X": X}
    if named is not None:
        for role, table in tables.items():
            frame = as_frame(table)
            if not isinstance(named, str) or named not in (*frame.columns, *frame.index.names):
                raise InputError(f"{role} has no id column {named!r}. Give the name of one column.")
        return named
    frames = list(tables.values())
    if len(frames) == 1 and isinstance(Y, pd.DataFrame) and isinstance(frames[0], pd.DataFrame):
        shared = frames[0].columns.intersection(Y.columns)
        if column_names(frames[0]) and len(shared) == 1 and min(frames[0].shape[1], Y.shape[1]) > 1:
            frames.append(as_table(Y, "Y"))
    return find_id_column(frames)


def find_id_column(frames: list[pd.DataFrame]) -> str | None:
    """The column that identifies subjects in tables without an index, such as polars'.

    It is the one column of text or whole numbers that every table has.
    """
    if len(frames) < 2 or not all(is_default(frame.index) for frame in frames):
        return None
    shared = set.intersection(*(set(frame.columns) for frame in frames))
    keys = [
        name
        for name in frames[0].columns
        if name in shared and all(_could_be_id(frame[name]) for frame in frames)
    ]
    distinct = [name for name in keys if all(frame[name].dropna().is_unique for frame in frames)]
    if len(keys) > 1 and len(distinct) != 1:
        raise InputError(
            f"The tables have no index, and any of {listing(keys)} could be the subject id. "
            "Make the id the index (set_index), or give the other columns distinct names."
        )
    if keys and not distinct:
        raise InputError(
            f"The tables share the column {keys[0]!r}, whose values repeat. If it holds subjects "
            "with several rows, pass it as id_column, and they become the groups. If not, such as "
            "a response left in X, keep it in one table."
        )
    return next(iter(distinct), None)


def _could_be_id(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def indexed_by(data: Any, id_column: str | None) -> Any:
    """Move the id column, if `data` has it, to the index."""
    if id_column not in getattr(data, "columns", ()):
        return data
    is_index = id_column in data.index.names
    return data.drop(columns=id_column) if is_index else data.set_index(id_column)


def qualify(
    frames: dict[str, pd.DataFrame], known: Collection[str] | None = None
) -> dict[str, pd.DataFrame]:
    """Rename a column that several tables have to ``table.column``.

    For new data, `known` holds the names that the fit gave.
    """
    columns = {table: [str(name) for name in frame.columns] for table, frame in frames.items()}
    if known is None:
        counts = Counter(name for names in columns.values() for name in names)
        known = {
            f"{t}.{name}" for t, names in columns.items() for name in names if counts[name] > 1
        }
    return {
        table: frames[table].set_axis(
            [f"{table}.{name}" if f"{table}.{name}" in known else name for name in names], axis=1
        )
        for table, names in columns.items()
    }


def ids_by_table(frames: dict[str, pd.DataFrame], responses: Table | None) -> dict[str, pd.Index]:
    """Each table's ids, and Y's unless its rows go by position."""
    indexes = {f"table {name!r}": frame.index for name, frame in frames.items()}
    first, alike = next(iter(indexes.values())), in_step(indexes.values())
    if isinstance(responses, pd.DataFrame) and not (
        alike and is_default(responses.index) and len(responses) == len(first)
    ):
        indexes["Y"] = responses.index
    elif responses is not None and not alike:
        raise InputError(
            "The tables of X list different subjects, so Y needs ids too. "
            "Pass Y as a data frame or series indexed by subject id."
        )
    return indexes


def side_by_side(frames: dict[str, pd.DataFrame], ids: dict[str, pd.Index]) -> pd.DataFrame:
    """A row for every id of any table, in order of first appearance.

    If some tables are indexed by subject and visit, the others' rows are repeated for each visit.
    """
    per_visit = {role: index for role, index in ids.items() if index.nlevels > 1}
    if per_visit and "Y" in ids.keys() - per_visit.keys():
        raise InputError(
            f"Y has a row per subject, and {next(iter(per_visit))} a row per visit. Give that "
            "table a row per subject too, or index Y by subject and visit."
        )
    rows = _all_subjects(per_visit or ids)
    parts = [_padded(frame, rows, f"table {name!r}") for name, frame in frames.items()]
    return pd.concat(parts, axis=1)


def _padded(frame: pd.DataFrame, rows: pd.Index, role: str) -> pd.DataFrame:
    """The table with these rows. One that has a row per subject is repeated for each visit."""
    if frame.index.equals(rows):
        return frame.set_axis(rows)
    _require_ids(frame.index, role)
    if frame.index.nlevels == rows.nlevels:
        return frame.reindex(rows)
    if frame.index.nlevels > 1 or is_default(frame.index):
        raise InputError(
            f"The rows are indexed by {listing(rows.names)}, so {role} must be too, or else by "
            "the subject's id alone."
        )
    return frame.reindex(subject_ids(rows, frame.index.name)).set_axis(rows)  # type: ignore[arg-type]


def _all_subjects(indexes: dict[str, pd.Index]) -> pd.Index:
    (first, *others), alike = indexes.values(), in_step(indexes.values())
    for role, index in indexes.items():
        # Tables that list the same ids in the same order pair their rows off, repeated or not.
        _require_ids(index, role, repeats=alike)
    if alike:
        return first
    for role, index in indexes.items():
        if index.nlevels != first.nlevels or (
            index.names != first.names and set(index.names) == set(first.names)
        ):
            raise InputError(
                f"The index of {role} has the levels {listing(index.names)}, and that of "
                f"{next(iter(indexes))} {listing(first.names)}. Index both the same way."
            )
    unlabelled = [role for role, index in indexes.items() if is_default(index)]
    # Row numbers are ids only when the other tables were cut from the one that has them.
    whole = max(indexes.values(), key=len)
    if unlabelled and not all(
        len(index) == len(whole) if role in unlabelled else _is_subset(index, whole)
        for role, index in indexes.items()
    ):
        sizes = ", ".join(f"{role} has {len(index)} rows" for role, index in indexes.items())
        raise InputError(
            f"There are no subject ids in {unlabelled[0]}, so its rows cannot be matched "
            f"({sizes}). Make the id each table's index (set_index); in polars, give every "
            "table the same id column."
        )
    if len({isinstance(index[0], str) for index in indexes.values()}) > 1:
        samples = ", ".join(f"{listing(index[:1])} in {role}" for role, index in indexes.items())
        raise InputError(f"Some ids are text and some are not: {samples}. Give them one type.")
    subjects = indexes[unlabelled[0]] if unlabelled else first.append(others).unique()
    if "Y" in indexes and not any(
        indexes["Y"].isin(index).any() for role, index in indexes.items() if role != "Y"
    ):
        raise InputError(
            f"X and Y have no id in common: X has {listing(first, 3)}, and Y has "
            f"{listing(indexes['Y'], 3)}. Write the ids the same way in every table."
        )
    return subjects


def _is_subset(index: pd.Index, whole: pd.Index) -> bool:
    return index.name is None and len(index) < len(whole) and bool(index.isin(whole).all())


def _require_ids(index: pd.Index, role: str, repeats: bool = False) -> None:
    """Refuse ids that cannot identify a row."""
    if index.nlevels == 1 and index.hasnans:
        row = index.isna().argmax()
        raise InputError(f"Row {row} of {role} has no id. Fill it in or remove the row.")
    if not repeats:
        remedy = "Keep one row per subject, or index the rows by subject and visit."
        require_distinct(index, f"Duplicate ids in {role}: {{}}. {remedy}")


def match_rows(table: Table, role: str, X: Table, *, joined: bool) -> Table:
    """Put the rows of `table` in the order of X's: by id if both have ids, else by position.

    If X was `joined` from several tables, subjects that `table` lacks get missing values.
    """
    ids, subjects = row_index(table), row_index(X)
    if ids is not None and subjects is not None and not ids.equals(subjects):
        assert isinstance(table, pd.DataFrame)
        labelled = not is_default(ids) and not is_default(subjects)
        if labelled or (joined and _is_subset(ids, subjects)):
            _require_ids(subjects, "X")
            if not joined and (unmatched := sorted({*subjects} ^ {*ids}, key=str)):
                raise InputError(
                    f"X has {len(subjects)} rows and {role} has {len(ids)}, and these ids are in "
                    f"only one: {listing(unmatched)}. Give both the same index, or pass X as a "
                    "dict of tables to join them by id."
                )
            return _padded(table, subjects, role)
        if len(ids) == len(subjects) and set(ids) == set(subjects):
            raise InputError(
                f"X and {role} have the same row numbers in different orders, so they could be "
                f"matched by number or by position. Pass {role}.loc[X.index] for the first, or "
                f"{role}.to_numpy() for the second."
            )
    if len(table) != len(X):
        raise InputError(
            f"X has {len(X)} rows but {role} has {len(table)}. Give each a row per subject, "
            "with NaN for missing values."
        )
    return table
