"""A chunk as the user gives it, divided into its predictors, responses and the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing
from multidiscom.inputs.modalities import positions
from multidiscom.inputs.tables import as_frame, as_native, as_table


class Chunk(NamedTuple):
    """Some rows. Beside X, each field has one row for each of its, or is None."""

    X: Any
    Y: Any
    sample_weight: Any = None
    groups: Any = None
    folds: Any = None


@dataclass(frozen=True)
class Roles:
    """Which columns of a table play which part, by name or position."""

    responses: Any
    predictors: Any
    sample_weight: Any
    groups: Any
    folds: Any
    id_column: str | None = None

    def names_among(self, columns: pd.Index) -> list[str] | None:
        """Return the columns worth reading, if each is given by name; or else None, for all."""
        given = [
            name for role in vars(self).values() if role is not None for name in np.ravel(role)
        ]
        if self.predictors is None or not all(name in columns for name in given):
            return None
        return columns[columns.isin(given)].tolist()

    def split(self, given: Any) -> Chunk | None:
        """Divide a table, or a pair (X, Y). There is nothing to divide if it has no rows."""
        paired = isinstance(given, tuple)
        if paired == (self.responses is not None) or (paired and len(given) != 2):
            raise InputError(
                "Give either tables, with responses= naming their response columns, or pairs "
                "(X, Y), without it."
            )
        table = as_native(given[0] if paired else given, "Each chunk")
        if table.ndim and not len(table):
            return None
        table = as_table(table, "Each chunk")
        frame = as_frame(table)
        if isinstance(self.groups, str) and self.groups in {*frame.index.names} - {*frame.columns}:
            table = frame = frame.assign(**{self.groups: frame.index.get_level_values(self.groups)})
        labels, where = frame.columns.tolist(), {}
        for role in ("responses", "sample_weight", "groups", "folds"):
            # One name gives one position, as in pandas, so that a lone response is a vector.
            if np.isscalar(columns := getattr(self, role)):
                where[role] = positions(columns, labels, role)[0]
            elif columns is not None and role != "responses":
                raise InputError(
                    f"With chunks, {role} is the name of a column, and not its values."
                )
            elif columns is not None:
                where[role] = positions(columns, labels, role)
        others = np.isin(range(len(labels)), np.hstack([[], *where.values()]))
        named = ~others if self.predictors is None else self.predictors
        predictors = positions(named, labels, "predictors").tolist()
        if shared := [labels[j] for j in predictors if others[j]]:
            raise InputError(f"{listing(shared)} cannot be predictors and play another part too.")
        if self.id_column in labels and labels.index(self.id_column) not in predictors:
            predictors.append(labels.index(self.id_column))
        cells = getattr(table, "iloc", table)
        taken = {role: cells[:, found] for role, found in where.items()}
        return Chunk(cells[:, predictors], given[1] if paired else taken.pop("responses"), **taken)


def in_chunk(number: int, function: Callable[..., Any], chunk: Any, *others: Any) -> Any:
    """Apply a function to a chunk, if there is one, and say which chunk an error is in."""
    try:
        return None if chunk is None else function(chunk, *others)
    except InputError as error:
        raise type(error)(f"Chunk {number}: {error}") from None
