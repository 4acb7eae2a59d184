"""The predictors as one table, and what each of its rows has beside: responses, weight, group."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.inputs import joining
from multidiscom.inputs.columns import to_floats
from multidiscom.inputs.ids import in_step
from multidiscom.inputs.messages import listing
from multidiscom.inputs.tables import Table, as_columns, as_frame, as_table, row_index


@dataclass(frozen=True, eq=False)
class Rows:
    """The raw predictors and responses, with their rows in step.

    Attributes
    ----------
    X, Y : array or data frame
        Indexed by id, if there are ids. Y is None if it was not given.
    id_column : str or None
    labels : pandas.Index or None
        The index that X had before the id column took its place.
    members : dict of str to list of str
        The columns that each table of a dict gave. Empty if X was one table.
    ids : dict of str to pandas.Index
        The ids that each table of a dict had, and Y's.
    """

    X: Table
    Y: Table | None
    id_column: str | None
    labels: pd.Index | None
    members: dict[str, list[str]] = field(default_factory=dict)
    ids: dict[str, pd.Index] = field(default_factory=dict)

    @classmethod
    def of(
        cls, X: Any, Y: Any, id_column: str | None, known: Collection[str] | None = None
    ) -> "Rows":
        """Join a dict of tables, and match Y to it. For new data, `known` has the fitted names."""
        joined = joining.is_dict_of_tables(X)
        given: dict[str, Any] = joining.named_tables(X) if joined else {"X": as_table(X, "X")}
        tables = {name: joining.indexed_by(table, id_column) for name, table in given.items()}
        first, labels = next(iter(tables.values())), None
        if isinstance(first, pd.DataFrame) and all(
            in_step([table.index for table in each.values()]) for each in (given, tables)
        ):
            labels = next(iter(given.values())).index
        if joining.is_dict_of_tables(Y):
            Y = cls.of(Y, None, id_column, known).X
        if Y is not None:
            Y = _with_ids(Y, "Y", id_column, labels, row_index(first))
        table, members, ids = first, {}, {}
        if joined:
            tables = joining.qualify(tables, known)
            ids = joining.ids_by_table(tables, Y)
            table = joining.side_by_side(tables, ids)
            members = {name: frame.columns.tolist() for name, frame in tables.items()}
        table = as_table(table, "X")
        if Y is not None:
            Y = joining.match_rows(Y, "Y", table, joined=joined)
        return cls(table, Y, id_column, labels if len(table) == len(first) else None, members, ids)

    def weights(self, sample_weight: Any) -> Floats | None:
        """One finite, non-negative weight for each row."""
        if sample_weight is None:
            return None
        if np.isscalar(sample_weight):
            sample_weight = np.full(len(self.X), sample_weight)
        column = self._column(sample_weight, "sample_weight")
        weight = to_floats(column, ["sample_weight"], {})[:, 0]
        self._refuse(
            ~(np.isfinite(weight) & (weight >= 0)),
            "sample_weight is negative, missing or infinite in rows {}. Give every row a finite "
            "weight; zero leaves it out.",
        )
        return weight

    def groups(self, groups: Any, role: str = "groups") -> np.ndarray | None:
        """One group label for each row."""
        if groups is None:
            return None
        labels = np.asarray(self._column(groups, role))[:, 0]
        self._refuse(pd.isna(labels), role + " has no label for rows {}. Give every row one.")
        return labels

    def _column(self, values: Any, role: str) -> Table:
        table = _with_ids(values, role, self.id_column, self.labels, row_index(self.X))
        if table.shape[1] != 1:
            raise InputError(f"{role} must have one value per row; got shape {table.shape}.")
        return joining.match_rows(table, role, self.X, joined=bool(self.members))

    def _refuse(self, faulty: np.ndarray, message: str) -> None:
        if faulty.any():
            raise InputError(message.format(listing(as_frame(self.X).index[faulty])))


def _with_ids(
    values: Any, role: str, id_column: str | None, labels: pd.Index | None, ids: pd.Index | None
) -> Table:
    """Values that go with X's rows, by their own id column or, if cut from X's table, by X's."""
    table = as_columns(values, role)
    if isinstance(table, np.ndarray) or id_column is None:
        return table
    if id_column in table.columns and table.shape[1] > 1:
        return joining.indexed_by(table, id_column)
    if labels is not None and table.index.names == labels.names and table.index.equals(labels):
        return table.set_axis(ids)
    return table
