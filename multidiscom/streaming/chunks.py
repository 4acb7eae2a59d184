"""From one chunk, as the user gives it, to its tally."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.codes import without_codes
from multidiscom.inputs.columns import label
from multidiscom.inputs.ids import are_surely_ids, subject_ids
from multidiscom.inputs.messages import listing
from multidiscom.inputs.modalities import positions
from multidiscom.inputs.tables import Table, as_frame, as_native, as_table, column_names
from multidiscom.limits import Job, require_memory
from multidiscom.streaming.folds import Dealer
from multidiscom.streaming.levels import Levels
from multidiscom.streaming.tally import Tally

_MAX_FOLDS = 100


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
        if isinstance(table, pd.DataFrame) and isinstance(self.groups, str):
            table = _with_level(table, self.groups)
        labels = as_frame(table).columns.tolist()
        where = {
            role: _find(columns, labels, role)
            for role, columns in vars(self).items()
            if columns is not None and role != "id_column"
        }
        predictors = where.pop("predictors", None)
        others = [j for found in where.values() for j in np.ravel(found)]
        if predictors is None:
            predictors = np.setdiff1d(np.arange(len(labels)), others)
        elif shared := [labels[j] for j in np.intersect1d(predictors, others).astype(int)]:
            raise InputError(f"{listing(shared)} cannot be predictors and play another part too.")
        if self.id_column in labels and labels.index(self.id_column) not in np.ravel(predictors):
            predictors = np.r_[predictors, labels.index(self.id_column)]
        taken = {role: _take(table, found) for role, found in where.items()}
        Y = given[1] if paired else taken.pop("responses")
        return Chunk(_take(table, np.atleast_1d(predictors)), Y, **taken)


def _with_level(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Copy a level of the index to a column, if `name` is one."""
    if name in frame.columns or name not in frame.index.names:
        return frame
    return frame.assign(**{name: frame.index.get_level_values(name)})


def _find(columns: Any, labels: list[Any], role: str) -> Ints | int:
    """One name gives one position, as in pandas, so that a lone response is one-dimensional."""
    single = np.isscalar(columns)
    if not single and role not in ("responses", "predictors"):
        raise InputError(f"With chunks, {role} is the name of a column, and not its values.")
    found = positions(columns, labels, role)
    return int(found[0]) if single else found


def _take(table: Table, columns: Ints | int) -> Any:
    return table[:, columns] if isinstance(table, np.ndarray) else table.iloc[:, columns]


@contextmanager
def naming(number: int) -> Iterator[None]:
    """Say which chunk an error is in."""
    try:
        yield
    except SizeError:
        raise
    except InputError as error:
        raise InputError(f"Chunk {number}: {error}") from None


@dataclass(frozen=True)
class Reader:
    """Tallies chunks that have the columns of `template`, and adds tallies up."""

    template: Schema
    dealer: Dealer | None  # None if the folds are given, or there are none
    job: Job
    by_id: bool  # whether the ids are the groups

    def tally(self, chunk: Chunk, number: int, start: int) -> Tally:
        """Tally a chunk, which has `start` rows before it."""
        levels = Levels.of(without_codes(self._predictors(chunk.X), self.template.missing))
        schema = levels.schema(self.template)
        # Given folds make groups needless, and are checked and aligned just as groups are.
        given = self.dealer is None and self.job.n_folds > 0
        if given and pd.isna(np.asarray(chunk.folds)).any():
            raise InputError("folds has no label for some rows. Give every row one.")
        data = schema.align(
            chunk.X, chunk.Y, chunk.sample_weight, chunk.folds if given else chunk.groups
        )
        ids = self._ids(data)
        if given:
            labels = data.groups
        elif chunk.groups is not None:
            labels = ids = data.groups
        else:
            labels = ids if self.by_id else None
        if self.by_id and (ids is None or pd.isna(ids).any()):
            raise InputError("Some rows have no id. Fill it in, or remove them.")
        if data.index is None:
            data = replace(data, index=pd.RangeIndex(start, start + len(data.X)))
        folds = self._folds(labels, start, len(data.X))
        return Tally.of(data, levels, folds, None if ids is None else np.asarray(ids), number)

    def join(self, tallies: Sequence[Tally]) -> Tally:
        """Add up tallies, and stop as soon as the sum is too large to fit."""
        total = Tally.join(tallies)
        _require_few(len(total.samples))
        needs = self.job.needs(total.kept_rows, total.n_patterns)
        require_memory(f"A fit to just the {total.n_rows:,} rows read so far", needs)
        return total

    def _predictors(self, X: Any) -> pd.DataFrame:
        table, template = as_table(X, "X"), self.template
        names = column_names(table) if template.input_names else None
        if names is None:
            frame = as_frame(table).iloc[:, : template.n_inputs]
            return frame.set_axis(template.input_labels[: frame.shape[1]], axis=1)
        known = {*template.input_labels, template.id_column}
        if late := [name for name in names if name not in known]:
            raise InputError(
                f"The first chunk lacks the columns {listing(late)}. Give it every column, with "
                "NaN for an absent modality."
            )
        frame = as_frame(table).set_axis(names, axis=1)
        return frame.drop(columns=template.id_column) if template.id_column in names else frame

    def _ids(self, data: Dataset) -> np.ndarray | None:
        if data.index is None:
            return None
        ids = subject_ids(data.index, self.template.id_column)
        return np.asarray(ids) if self.by_id or are_surely_ids(ids) else None

    def _folds(self, labels: Any, start: int, n_rows: int) -> dict[str, Ints | slice]:
        if not self.job.n_folds:
            return {"": slice(None)}
        if self.dealer is None:
            folds = labels
        elif labels is None:
            folds = self.dealer.by_position(start, n_rows)
        else:
            folds = self.dealer.by_group(labels)
        codes, names = pd.factorize(folds)
        _require_few(len(names))
        return {label(name): np.flatnonzero(codes == k) for k, name in enumerate(names)}


def _require_few(n_folds: int) -> None:
    if n_folds > _MAX_FOLDS:
        raise SizeError(
            f"There are at least {n_folds} folds, and data read in chunks may have {_MAX_FOLDS}. "
            "Lower cv or, if the column holds families or sites, pass it as groups."
        )
