"""A formula's terms, as plain data that turns raw tables into numeric columns."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import splines
from multidiscom.inputs.columns import coded_levels, indicators, parsed_numbers, to_floats
from multidiscom.inputs.expressions import evaluate, parse
from multidiscom.inputs.messages import listing, show
from multidiscom.inputs.tables import Table, as_frame, column_names
from multidiscom.inputs.variables import Settings, Variable


class Part(NamedTuple):
    """One of the expressions that a term multiplies, with what was learnt of it."""

    expression: str
    levels: list[str]
    basis: splines.Basis | None
    every_level: bool  # whether a factor or truth value has a column for its reference too

    @property
    def names(self) -> list[str]:
        """The names of its columns."""
        name = title(self.expression)
        if self.levels:
            name = parse(self.expression).variables[0]
            suffixes = self.levels if self.every_level else coded_levels(self.levels)
        elif self.basis:
            suffixes = [str(k + 1) for k in range(splines.width(self.basis))]
        else:
            suffixes = ["False", "True"] if self.every_level else []
        return [f"{name}[{suffix}]" for suffix in suffixes] or [name]

    def values(self, table: pd.DataFrame) -> Floats:
        """A column for each level or basis function, or else the one number."""
        if self.levels:
            name = parse(self.expression).variables[0]
            return indicators(table[name], name, self.levels, self.levels)
        x = numbers(self.expression, table)
        return splines.evaluate(self.basis, x) if self.basis else x[:, None]

    def coded(self, values: Floats) -> Floats:
        """Its columns, from its `values`."""
        if self.every_level and not self.levels:
            return np.hstack((1 - values, values))
        return values[:, -len(self.names) :]


class Term(NamedTuple):
    """Some columns of the design, as a function of named variables."""

    parts: list[Part]

    @property
    def title(self) -> str:
        """Its name in results."""
        return ":".join(title(part.expression) for part in self.parts)

    @property
    def variables(self) -> list[str]:
        """The raw columns that it reads."""
        return variables_of([part.expression for part in self.parts])

    @property
    def width(self) -> int:
        """The number of its columns."""
        return prod(len(part.names) for part in self.parts)

    @property
    def names(self) -> list[str]:
        """The names of its columns. As in R, the first part varies fastest."""
        return [":".join(each[::-1]) for each in product(*(p.names for p in self.parts[::-1]))]

    def columns(self, table: pd.DataFrame, known: dict[str, Floats]) -> Floats:
        """Its columns in a table. `known` holds, and gains, the values of expressions."""
        for part in self.parts:
            if part.expression not in known:
                known[part.expression] = part.values(table)
        return reduce(
            lambda fast, slow: np.hstack([fast * column[:, None] for column in slow.T]),
            (part.coded(known[part.expression]) for part in self.parts),
        )


@dataclass
class Terms:
    """The expanded formula.

    Attributes
    ----------
    formula : str
        The formula as the user wrote it.
    responses : list of str
        An expression for each response.
    predictors : list of list of str
        For each term, the expressions that it multiplies.
    levels : dict of str to list of str
        The levels of each expression that is a factor, reference first.
    columns : list of str
        Every raw column of the training data, used or not.
    uncontrasted : list of list of str, or None
        For each term, the factors and truth values that get a column for every level. None, in
        files of the first release, means the factors whose term's rest is not itself a term.
    bases : dict of str to dict
        The knots or coefficients of each expression that is a spline or a polynomial.
    """

    formula: str
    responses: list[str]
    predictors: list[list[str]]
    levels: dict[str, list[str]]
    columns: list[str]
    uncontrasted: list[list[str]] | None = None
    bases: dict[str, splines.Basis] = field(default_factory=dict)

    @cached_property
    def each(self) -> list[Term]:
        """The predictors' terms."""
        return [
            Term([Part(e, self.levels.get(e, []), self.bases.get(e), e in whole) for e in term])
            for term, whole in zip(self.predictors, self._every_level, strict=True)
        ]

    @cached_property
    def variables(self) -> list[list[str]]:
        """The raw columns that each term reads."""
        return [term.variables for term in self.each]

    def design(self, table: pd.DataFrame) -> pd.DataFrame:
        """The predictors' columns, without the terms whose variables the table lacks."""
        absent = {name for names in self.variables for name in names} - set(table.columns)
        unknown = table.columns.difference(self.columns, sort=False)
        if absent and len(unknown):
            raise InputError(
                f"X lacks the formula's columns {listing(sorted(absent))} and has unknown columns "
                f"{listing(unknown)}. Use the fitted names, with NaN for values that are missing."
            )
        allowed = [term for term in self.each if absent.isdisjoint(term.variables)]
        if not allowed:
            raise InputError(f"X lacks the formula's columns {listing(sorted(absent))}. Add them.")
        known: dict[str, Floats] = {}
        values = np.hstack([term.columns(table, known) for term in allowed])
        names = [name for term in allowed for name in term.names]
        return pd.DataFrame(values, table.index, names, copy=False)

    @cached_property
    def places(self) -> list[Ints]:
        """The positions of each term's columns in the design."""
        ends = np.cumsum([term.width for term in self.each])
        return np.split(np.arange(ends[-1]), ends[:-1])

    def named_columns(self) -> dict[str, Ints]:
        """The design columns behind each raw column's name, or else each term's."""
        reading = defaultdict(list)
        for term, places in zip(self.each, self.places, strict=True):
            for name in term.variables:
                reading[name].append(places)
        titled = {term.title: places for term, places in zip(self.each, self.places, strict=True)}
        return {name: np.concatenate(each) for name, each in reading.items()} | titled

    def spread_variables(self, table: pd.DataFrame) -> list[Variable]:
        """The variables of a raw table that are not simply one column of the design.

        An expression such as ``log(bmi)`` is itself a variable, unless it is a factor or a curve,
        or shares a raw column with another expression.
        """
        distinct = dict.fromkeys(e for term in self.predictors for e in term)
        uses = Counter(name for e in distinct for name in variables_of([e]))
        reading: dict[tuple[str, bool], dict[int, None]] = defaultdict(dict)
        for t, term in enumerate(self.each):
            for part in term.parts:
                raw = variables_of([part.expression])
                whole = not (part.levels or part.basis) and all(uses[name] == 1 for name in raw)
                for name in [part.expression] if whole else raw:
                    reading[name, whole][t] = None
        return [
            Variable(
                title(name) if whole else name,
                np.concatenate([self.places[t] for t in terms]),
                partial(_settings, name, whole, [self.each[t] for t in terms], table),
            )
            for (name, whole), terms in reading.items()
            if not whole or sum(len(self.predictors[t]) for t in terms) > 1
        ]

    def outcomes(self, table: pd.DataFrame) -> pd.DataFrame:
        """The responses' columns, from raw ones unless the table holds just those."""
        titled = {title(e): e for e in self.responses}
        if set(table.columns) == set(titled):
            return table[list(titled)]
        require_columns(variables_of(self.responses), table)
        # A plain column keeps its labels.
        columns = {
            name: table[name].array if parse(e).kind == "column" else numbers(e, table)
            for name, e in titled.items()
        }
        return pd.DataFrame(columns, table.index)

    def raw_numbers(self, table: pd.DataFrame, but: Collection[str]) -> tuple[Floats, list[str]]:
        """The numeric columns of a raw table that the formula reads, and their names."""
        read = {name for names in (*self.variables, variables_of(self.responses)) for name in names}
        read -= {*but, *variables_of(list(self.levels))}
        names = [str(c) for c, dtype in table.dtypes.items() if c in read and dtype.kind in "fiu"]
        return to_floats(table[names], names, {}), names

    @property
    def _every_level(self) -> list[list[str]]:
        if self.uncontrasted is not None:
            return self.uncontrasted
        in_model = {frozenset(), *map(frozenset, self.predictors)}
        return [
            [e for e in term if e in self.levels and frozenset(term) - {e} not in in_model]
            for term in self.predictors
        ]


def _settings(
    name: str, whole: bool, terms: list[Term], table: pd.DataFrame, values: Any = None
) -> Settings:
    """The settings of a raw column, or of a `whole` expression, that some terms read."""
    table = table.reindex(columns=list({v: None for term in terms for v in term.variables}))

    def at(value: str | Floats) -> Floats:
        known = {name: np.c_[value]} if whole else {}
        moved = table if whole else table.assign(**{name: value})
        try:
            return np.hstack([term.columns(moved, known) for term in terms])
        except InputError:  # as for the root of a little less than zero
            return np.full((len(table), sum(term.width for term in terms)), np.nan)

    for part in (part for term in terms for part in term.parts):
        if part.levels and variables_of([part.expression]) == [name]:
            return Settings.of_levels(name, part.levels, at, values)
    x = numbers(name, table) if whole else parsed_numbers(table[name], name)
    return Settings.of_number(title(name) if whole else name, x, at, values)


def variables_of(term: list[str]) -> list[str]:
    """The raw columns that some expressions read."""
    return list(dict.fromkeys(name for e in term for name in parse(e).variables))


def named_y(y: Table, responses: list[str]) -> pd.DataFrame:
    """The table that holds some responses. Without names, it could be raw or already computed."""
    titles, names = [title(e) for e in responses], column_names(y)
    if names is None and (titles != variables_of(responses) or y.shape[1] != len(titles)):
        raise InputError(
            f"y has no column names, so it cannot be matched to {listing(titles)}. Pass the raw "
            "table as y."
        )
    return as_frame(y).set_axis(names or titles, axis=1)


def require_columns(names: list[str], table: pd.DataFrame, or_index: bool = False) -> None:
    """Refuse names that are not those of a table's columns."""
    known = {*table.columns, *(table.index.names if or_index else ())}
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"data has no column {listing(unknown)}; it has {listing(table.columns)}. Check the "
            "spelling, and put backticks around a name with spaces or signs."
        )


def title(expression: str) -> str:
    """An expression as it appears in results."""
    parsed = parse(expression)
    return parsed.variables[0] if parsed.kind == "column" else expression.replace("`", "")


def numbers(expression: str, table: pd.DataFrame) -> Floats:
    """An expression's value in each row; for a curve, its operand's."""
    values = evaluate(parse(expression).operand, lambda name: parsed_numbers(table[name], name))
    if (undefined := np.isinf(values)).any():
        raise InputError(
            f"{title(expression)} is infinite or undefined in row "
            f"{show(table.index[np.argmax(undefined)])}. Correct the value, make it NaN, or "
            "change the term."
        )
    return values
