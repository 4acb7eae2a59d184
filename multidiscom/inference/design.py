"""The variables of a design, and columns that are added to it as functions of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing
from multidiscom.inputs.variables import Settings, Variable


def variable_named(data: Dataset, name: Any, role: str) -> Variable:
    """Return a formula's variable, or else a column of X, which may be given by position."""
    schema = data.schema
    shared = {int(j) for variable in data.variables for j in schema.source[variable.columns]}
    plain = {label: j for j, label in enumerate(schema.input_labels) if j not in shared}
    if type(name) is int and 0 <= name < schema.n_inputs:
        name = schema.input_labels[name]
    for variable in data.variables:
        if variable.name == name:
            return variable
    if not isinstance(name, str) or name not in plain:
        choices = listing([*(variable.name for variable in data.variables), *plain])
        raise InputError(f"{role} must name one predictor, from {choices}; got {name!r}.")
    return _plain(data, plain[name])


def _plain(data: Dataset, j: int) -> Variable:
    """Return the variable that is one column of X."""
    name, columns = data.schema.input_labels[j], np.flatnonzero(data.schema.source == j)
    if not (levels := data.schema.levels.get(name)):
        x = data.X[:, columns[0]]
        return Variable(name, columns, partial(Settings.of_number, name, x, lambda v: v[:, None]))

    def at(level: str) -> Floats:
        return np.tile(np.eye(len(levels))[levels.index(level), -columns.size :], (len(data.X), 1))

    return Variable(name, columns, partial(Settings.of_levels, name, levels, at))


def widened(
    data: Dataset, grow: Callable[[Floats], Floats], names: list[str], parents: list[Ints]
) -> Dataset:
    """Add the columns that `grow` makes of the design. Each moves with its `parents`."""
    schema, p = data.schema, data.X.shape[1]
    read = {int(j) for variable in data.variables for j in schema.source[variable.columns]}
    plain = sorted({int(j) for each in parents for j in schema.source[each]} - read)

    def longer(variable: Variable) -> Variable:
        own = np.flatnonzero([np.isin(each, variable.columns).any() for each in parents])

        def settings(values: Any = None) -> Settings:
            def at(k: int) -> Floats:
                X = data.X.copy()
                X[:, variable.columns] = inner.at(k)
                return np.hstack((X[:, variable.columns], grow(X)[:, own]))

            inner = variable.settings(values)
            return inner._replace(at=at)

        return Variable(variable.name, np.r_[variable.columns, p + own], settings)

    wider = replace(
        schema,
        input_names=[*schema.input_labels, *names],
        input_modality=[*schema.input_modality, *(schema.modality.item(c[0]) for c in parents)],
    )
    variables = [*map(longer, [*data.variables, *(_plain(data, j) for j in plain)])]
    return replace(data, X=np.hstack((data.X, grow(data.X))), schema=wider, variables=variables)
