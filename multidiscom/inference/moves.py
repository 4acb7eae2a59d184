"""What each effect changes: one variable, in every column that reads it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.inputs import Dataset
from multidiscom.inputs.variables import Settings
from multidiscom.missingness.table import Table

_JUMP = 0.01  # standard deviations of a column, for a millionth of one of its variable


class Ends(NamedTuple):
    """Some standardised columns before and after a move, of shape (2, rows, columns)."""

    columns: Ints
    values: Floats
    span: float  # in units of the host's standard deviation


class Move(NamedTuple):
    """A variable's move from its first setting to another, by the regression of a `host` column."""

    name: str
    host: int
    columns: Ints
    settings: Settings | None = None  # None if the variable is the host, and is gradual
    setting: int = 1
    shared: bool = False  # whether it may change other columns than the host

    def ends(self, table: Table, regressors: Ints, unknown: Ints) -> Ends | None:
        """Return the regressors' ends, unless a term jumps or an `unknown` column changes."""
        assert self.settings
        columns, seen = self.columns, table.observed[self.columns].T
        raw = np.array([self.settings.at(k)[table.rows] for k in (0, self.setting)])
        values = (raw - table.mean[columns]) / table.scale[columns]
        change = np.abs(np.where(seen, values[1] - values[0], 0.0)).max(axis=0)
        smooth = (change > 0) & (change < _JUMP) if self.settings.gradual else np.isfinite(change)
        if not smooth.all() or np.isin(columns[change > 0], unknown).any():
            return None
        used = np.isin(columns, regressors)
        places = (columns[used, None] == regressors).argmax(axis=1)
        return Ends(places, values[..., used], self.settings.span / table.scale[self.host])


def readers(data: Dataset) -> dict[int, tuple[str, ...]]:
    """Return the variables of each column that is not simply a variable itself."""
    found: dict[int, tuple[str, ...]] = defaultdict(tuple)
    for variable in data.variables:
        for column in variable.columns.tolist():
            found[column] += (variable.name,)
    return dict(found)


def sources(data: Dataset) -> Ints:
    """Number the columns so that those of one factor, or of the same variables, are alike."""
    source, first = data.schema.source.copy(), dict[tuple[str, ...], int]()
    for column, names in readers(data).items():
        source[column] = first.setdefault(names, source[column])
    return source


def moves(data: Dataset, table: Table, wanted: Ints) -> list[Move]:
    """Return the moves that some columns host."""
    names, source, shared = data.schema.feature_names, data.schema.source, readers(data)
    found = [
        _lone(names[j], j, np.flatnonzero(source == source[j]), data.X[:, j], table)
        for j in wanted.tolist()
        if j not in shared
    ]
    for variable in data.variables:
        if np.isin(variable.columns, wanted).any():
            places = {names[j]: j for j in variable.columns.tolist()}
            found += _shared(variable.settings(), variable.columns, places)
    hosts = set(wanted.tolist())
    return [move for move in found if move.host in hosts]


def _lone(name: str, host: int, levels: Ints, x: Floats, table: Table) -> Move:
    """Return the move of a column that is a variable, or one of a factor's `levels`."""
    seen = np.unique(x[table.rows][table.observed[host]])
    if seen.size != 2:
        return Move(name, host, levels)

    def at(k: int) -> Floats:
        return np.broadcast_to(seen[k] * (levels == host), (x.size, levels.size))

    return Move(name, host, levels, Settings([name] * 2, at, np.ptp(seen)))


def _shared(settings: Settings, columns: Ints, places: dict[str, int]) -> Iterator[Move]:
    # The reference is a level with no column of its own, which in R need not be the first.
    first = int(np.argmin([label in places for label in settings.labels] or [False]))
    order = [first, *(k for k in range(len(settings.labels)) if k != first)]
    ordered = settings._replace(at=lambda k: settings.at(order[k]))
    for setting, k in enumerate(order[1:], 1):
        label = settings.labels[k]
        yield Move(label, places.get(label, int(columns[0])), columns, ordered, setting, True)
