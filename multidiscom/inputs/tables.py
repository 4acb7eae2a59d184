"""One array or data frame, of any supported library, as NumPy or pandas."""

from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import require_distinct

Table: TypeAlias = np.ndarray | pd.DataFrame


def as_table(data: Any, role: str) -> Table:
    """Return a non-empty two-dimensional array or frame, without converting its values."""
    data = as_native(data, role)
    if data.ndim != 2 or 0 in data.shape:
        try:
            check_array(data, dtype=None, ensure_all_finite=False, input_name=role)
        except ValueError as error:
            raise InputError(f"{role} must be a table with a row per subject. {error}") from None
    if isinstance(data, pd.DataFrame):
        require_distinct(data.columns, f"{role} has several columns named {{}}. Rename them.")
    return data


def as_columns(data: Any, role: str) -> Table:
    """Like `as_table`, but a vector is one column."""
    data = as_native(data, role)
    if isinstance(data, pd.Series):
        return as_table(data.to_frame(), role)
    return as_table(data[:, None] if data.ndim == 1 else data, role)


def as_native(data: Any, role: str) -> np.ndarray | pd.DataFrame | pd.Series:
    """Return `data` as a NumPy or pandas object of the same shape."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if type(data) is np.ndarray or isinstance(data, pd.DataFrame | pd.Series):
        return data
    if sparse.issparse(data):
        raise InputError(
            f"{role} is a sparse matrix, whose empty cells could mean zero or missing. "
            f"Pass {role}.toarray(), with NaN for missing values."
        )
    if (labelled := _from_other_library(data, role)) is not None:
        return labelled
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(
            f"The rows of {role} differ in length. Write NaN for a missing value."
        ) from None
    if array.ndim == 0:
        raise InputError(f"{role} must be an array or a data frame, not {type(data).__name__}.")
    # NumPy turns every cell of a list into text when one is.
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def _from_other_library(data: Any, role: str) -> pd.DataFrame | pd.Series | None:
    """Whatever has named columns keeps their names, so that it is never matched by position."""
    try:
        table = nw.from_native(data, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"{role} has several columns of one name. Rename them. {error}") from None
    if isinstance(table, nw.Series):
        return pd.Series(_values(table), name=table.name or None)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    elif table is data and hasattr(data, "__arrow_c_stream__"):
        table = nw.from_arrow(data, backend="pyarrow")
    if not isinstance(table, nw.DataFrame):
        return None
    if not table.implementation.is_polars():
        return table.to_pandas()
    # Polars' own to_pandas needs pyarrow.
    if table.columns and set(table.schema.values()) == {nw.Float64()}:
        return pd.DataFrame(table.to_numpy(), columns=table.columns)
    return pd.DataFrame({column.name: _values(column) for column in table.iter_columns()})


def _values(column: nw.Series) -> Any:
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(column.to_list(), list(column.dtype.categories), ordered=True)
    if column.dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    return column.to_numpy()


def as_frame(table: Table) -> pd.DataFrame:
    """A view of an array, or a frame itself: even a shallow copy of a wide one is slow."""
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, copy=False)


def is_default(index: pd.Index) -> bool:
    """Whether `index` is the 0, 1, 2, ... that pandas gives a table with no labels."""
    return (
        index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))
    )


def column_names(table: Table) -> list[str] | None:
    """The columns' names as text, or None if they have none."""
    if isinstance(table, np.ndarray) or is_default(table.columns):
        return None
    names = [str(name) for name in table.columns.tolist()]
    require_distinct(names, "Some column names differ only in type, like 1 and '1'. Rename them.")
    return names


def named_frame(table: Table) -> pd.DataFrame:
    """The table as a formula reads it, with texts for its columns' names."""
    if (names := column_names(table)) is None:
        raise InputError("A formula needs named columns. Pass data as a data frame.")
    return as_frame(table).set_axis(names, axis=1)


def row_index(table: Table | pd.Series) -> pd.Index | None:
    """The rows' labels, or None for an array."""
    return None if isinstance(table, np.ndarray) else table.index
