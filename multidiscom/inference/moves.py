"""What each effect changes: one variable, in every column that reads it."""

from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.inputs import Dataset
from multidiscom.inputs.variables import Settings
from multidiscom.missingness.table import Table

_JUMP = 0.01  # standard deviations of a column, for a millionth of one of its variable


class Ends(NamedTuple):
    """Some regressors before and after a move. With no `values`, it is the slope of one."""

    columns: Ints
    values: Floats  # (settings, rows, columns)
    span: float  # in units of the host's standard deviation


class Move(NamedTuple):
    """A row of results: a variable's move from one of its settings to another.

    It comes from the regression of a `host` column, which is its own if they have one name.
    """

    name: str
    host: int
    columns: Ints
    settings: Settings | None = None  # None if the variable is the host, and is gradual
    between: tuple[int, ...] = 0, 1
    shared: bool = False  # whether it may change other columns than the host

    def ends(self, table: Table, regressors: Ints, unknown: Ints) -> Ends | None:
        """Return the regressors' ends, unless a term jumps or an `unknown` column changes."""
        columns, used = self.columns, np.isin(self.columns, regressors)
        places = (columns[used, None] == regressors).argmax(axis=1)
        if not self.settings:
            return Ends(places, np.empty(0), 1.0)
        raw = np.array([self.settings.at(k)[table.rows] for k in self.between])
        values = (raw - table.mean[columns]) / table.scale[columns]
        change = np.where(table.observed[columns].T, np.ptp(values, axis=0), 0).max(axis=0)
        smooth = (change > 0) & (change < _JUMP) if self.settings.gradual else np.isfinite(change)
        if not smooth.all() or np.isin(columns[change > 0], unknown).any():
            return None
        return Ends(places, values[..., used], self.settings.span / table.scale[self.host])


def readers(data: Dataset) -> dict[int, tuple[str, ...]]:
    """Return the variables of each column that is not simply a variable itself."""
    found: dict[int, tuple[str, ...]] = {}
    for variable in data.variables:
        found |= {c: (*found.get(c, ()), variable.name) for c in variable.columns.tolist()}
    return found


def sources(data: Dataset) -> Ints:
    """Number the columns so that those of one factor, or of the same variables, are alike."""
    source, first = data.schema.source.copy(), dict[tuple[str, ...], int]()
    for column, names in readers(data).items():
        source[column] = first.setdefault(names, source[column])
    return source


def moves(data: Dataset, table: Table, wanted: Ints) -> dict[int, list[Move]]:
    """Return the moves that each of some columns hosts."""
    names, shared = data.schema.feature_names, readers(data)
    found = {j: [] if j in shared else [_lone(data, table, j)] for j in wanted.tolist()}
    for _, columns, settings_of in (v for v in data.variables if np.isin(v.columns, wanted).any()):
        settings, own = settings_of(), {names[j]: j for j in columns.tolist()}
        # The reference is a level with no column of its own, which in R need not be the first.
        order = sorted(range(len(settings.labels)), key=lambda k: settings.labels[k] in own)
        for k in order[1:]:
            host = own.get(label := settings.labels[k], int(columns[0]))
            found.get(host, []).append(Move(label, host, columns, settings, (order[0], k), True))
    return found


def _lone(data: Dataset, table: Table, host: int) -> Move:
    """Return the move of a column that is a variable, or one of a factor's levels."""
    name, source = data.schema.feature_names[host], data.schema.source
    seen = np.unique(data.X[table.rows[table.observed[host]], host])
    if seen.size != 2:
        return Move(name, host, np.array([host]))
    levels = np.flatnonzero(source == source[host])
    ends = np.broadcast_to(seen[:, None, None] * (levels == host), (2, len(data.X), levels.size))
    return Move(name, host, levels, Settings([name] * 2, ends.__getitem__, np.ptp(seen)))
