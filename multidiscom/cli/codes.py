"""The ``--missing`` option: codes for every column, or for some."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from multidiscom.cli import options
from multidiscom.inputs.codes import Missing
from multidiscom.inputs.columns import as_number

# A code such as <=0.01 has no column on its left.
_BY_COLUMN = re.compile(r"([^=]*[\w*?][^=]*)=(.*)", re.DOTALL)


class Codes:
    """``CODE`` is for all columns, ``COLUMNS=CODE`` adds one for some, ``COLUMNS=`` clears them."""

    def __init__(self, given: Sequence[str]) -> None:
        rules = [_BY_COLUMN.fullmatch(text) for text in given]
        self.everywhere = [text for text, rule in zip(given, rules, strict=True) if not rule]
        self.by_column = [(rule[1], rule[2]) for rule in rules if rule]

    @property
    def column_lists(self) -> list[str]:
        """The names and patterns that must each match a column."""
        return [columns for columns, _ in self.by_column]

    def of(self, *names: str) -> list[str]:
        """The codes of the column that goes by these names."""
        own = [code for columns, code in self.by_column if options.selects([columns], *names)]
        return [] if "" in own else [*self.everywhere, *own]

    def parameter(self, columns: Collection[str], short_names: Mapping[str, str]) -> Missing:
        """The estimator's `missing`. A column such as mri.size also has a short name, size."""
        if not self.by_column:
            return [*map(_plain, self.everywhere)] or None
        both = [(name, short_names.get(name, name)) for name in columns]
        return {
            names[0]: [*map(_plain, self.of(*names))]
            for names in both
            if self.everywhere or options.selects(self.column_lists, *names)
        }


def _plain(code: str) -> float | str:
    number = as_number(code)
    return number if number is not None and math.isfinite(number) else code
