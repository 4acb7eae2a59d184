"""A formula's terms, as plain data that turns raw tables into numeric columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial, reduce
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.inputs import expressions, splines
from multidiscom.inputs.columns import coded_levels, indicators, parsed_numbers
from multidiscom.inputs.messages import listing, show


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
    def variables(self) -> list[list[str]]:
        """The raw columns that each term reads."""
        return [variables_of(term) for term in self.predictors]

    def design(self, table: pd.DataFrame) -> pd.DataFrame:
        """The predictors' columns, without the terms whose variables the table lacks."""
        absent = {name for names in self.variables for name in names} - set(table.columns)
        unknown = table.columns.difference(self.columns, sort=False)
        if absent and len(unknown):
            raise InputError(
                f"X lacks the formula's columns {listing(sorted(absent))} and has unknown columns "
                f"{listing(unknown)}. Use the fitted names, with NaN for values that are missing."
            )
        columns = {name: values for _, name, values in self.expand(table)}
        if not columns:
            raise InputError(f"X lacks the formula's columns {listing(sorted(absent))}. Add them.")
        return pd.DataFrame(columns, index=table.index)

    def expand(self, table: pd.DataFrame) -> Iterator[tuple[int, str, Floats]]:
        """Each design column that the table allows: its term's position, name and values."""
        part = cache(partial(self._part, table))
        for t, (term, names) in enumerate(zip(self.predictors, self.variables, strict=True)):
            if all(name in table.columns for name in names):
                parts = [part(e, e in self._every_level[t]) for e in term]
                # As in R, the first expression varies fastest.
                for combination in product(*parts[::-1]):
                    titles, values = zip(*combination[::-1], strict=True)
                    yield t, ":".join(titles), reduce(np.multiply, values)

    def width(self) -> int:
        """The number of design columns."""
        return sum(
            prod(len(self._names(e, e in every_level)) for e in term)
            for term, every_level in zip(self.predictors, self._every_level, strict=True)
        )

    def outcomes(self, table: pd.DataFrame) -> pd.DataFrame:
        """The responses' columns."""
        if absent := [name for name in variables_of(self.responses) if name not in table.columns]:
            raise InputError(f"Y lacks the formula's columns {listing(absent)}. Add them.")
        # A plain column keeps its labels.
        named = {e: expressions.column_of(expressions.parse(e)) for e in self.responses}
        columns = {title(e): table[c].array if c else numbers(e, table) for e, c in named.items()}
        return pd.DataFrame(columns, table.index)

    @cached_property
    def _every_level(self) -> list[list[str]]:
        if self.uncontrasted is not None:
            return self.uncontrasted
        in_model = {frozenset(), *map(frozenset, self.predictors)}
        return [
            [e for e in term if e in self.levels and frozenset(term) - {e} not in in_model]
            for term in self.predictors
        ]

    def _coded(self, expression: str, every_level: bool) -> list[str]:
        return self.levels[expression] if every_level else coded_levels(self.levels[expression])

    def _names(self, expression: str, every_level: bool) -> list[str]:
        name = title(expression)
        if expression in self.levels:
            name, suffixes = variables_of([expression])[0], self._coded(expression, every_level)
        elif expression in self.bases:
            suffixes = [str(k + 1) for k in range(splines.width(self.bases[expression]))]
        else:
            suffixes = ["False", "True"] if every_level else []
        return [f"{name}[{suffix}]" for suffix in suffixes] or [name]

    def _part(
        self, table: pd.DataFrame, expression: str, every_level: bool
    ) -> list[tuple[str, Floats]]:
        if expression in self.levels:
            name, coded = variables_of([expression])[0], self._coded(expression, every_level)
            values = indicators(table[name], name, self.levels[expression], coded)
        elif expression in self.bases:
            values = splines.evaluate(self.bases[expression], numbers(expression, table))
        else:
            x = numbers(expression, table)
            values = np.column_stack([1 - x, x]) if every_level else x[:, None]
        return list(zip(self._names(expression, every_level), values.T, strict=True))


def variables_of(term: list[str]) -> list[str]:
    """The raw columns that some expressions read."""
    return list(dict.fromkeys(name for e in term for name in _columns_in(e)))


@lru_cache(maxsize=4096)
def _columns_in(expression: str) -> list[str]:
    return expressions.columns_in(expressions.parse(expression))


def title(expression: str) -> str:
    """An expression as it appears in results."""
    return expressions.column_of(expressions.parse(expression)) or expression.replace("`", "")


def numbers(expression: str, table: pd.DataFrame) -> Floats:
    """An expression's value in each row; for a curve, its operand's."""
    node = expressions.parse(expression)
    values = expressions.evaluate(
        curve.operand if (curve := expressions.curve_of(node)) else node,
        lambda name: parsed_numbers(table[name], name),
    )
    if (undefined := np.isinf(values)).any():
        raise InputError(
            f"{title(expression)} is infinite or undefined in row "
            f"{show(table.index[np.argmax(undefined)])}. Correct the value, make it NaN, or "
            "change the term."
        )
    return values
