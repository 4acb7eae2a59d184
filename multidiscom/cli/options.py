"""Options' values: numbers within their range, and lists of columns."""

import argparse
import math
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any

from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing


def _number(kind: type, allowed: Callable[[Any], bool], what: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if allowed(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {what}, not {text!r}")

    return parse


seed = _number(int, lambda n: 0 <= n < 2**32, "a whole number from 0 to 4294967295")
jobs = _number(int, lambda n: 0 < abs(n) <= 4096, "from 1 to 4096, or -1 for one per core")
folds = _number(int, lambda n: 2 <= n < 2**31, "a whole number, 2 or more")
repeats = _number(int, lambda n: 1 <= n <= 1000, "a whole number from 1 to 1000")
draws = _number(int, lambda n: n >= 1, "a whole number, 1 or more")
rows = _number(int, lambda n: n >= 0, "a whole number, 0 or more")
penalty = _number(float, lambda x: 0 <= x < math.inf, "a number, 0 or more")
level = _number(float, lambda x: 0 < x < 1, "between 0 and 1, such as 0.9")
time = _number(float, lambda x: 0 <= x < math.inf, "a time, 0 or more")


def times(text: str) -> list[float]:
    """A comma-separated list of times."""
    return list(dict.fromkeys(map(time, text.split(","))))


def patterns(lists: Sequence[str], columns: Collection[str]) -> list[str]:
    """The items of comma-separated lists. A column's whole name may have commas."""
    return [
        item.strip() for text in lists for item in ([text] if text in columns else text.split(","))
    ]


def selects(lists: Sequence[str], *names: str) -> bool:
    """Whether lists of names and patterns select the column that goes by these names."""
    items = patterns(lists, names)
    return any(name == item or fnmatchcase(name, item) for item in items for name in names)


def matching(lists: Sequence[str], columns: Collection[str], option: str) -> list[str]:
    """The columns that lists of names and patterns select, in the lists' order."""
    found = []
    for item in patterns(lists, columns):
        matches = [item] if item in columns else [c for c in columns if fnmatchcase(c, item)]
        if not matches:
            similar = [c for c in columns if item.casefold() in c.casefold()]
            choices = f" Choose from {listing(similar or columns)}." if len(columns) else ""
            raise InputError(f"{option}: no available column matches {item!r}.{choices}")
        found += matches
    return list(dict.fromkeys(found))


def one_column(name: str, columns: Collection[str], option: str) -> str:
    """The only column that a name or pattern selects."""
    matches = matching([name], columns, option)
    if len(matches) > 1:
        raise InputError(f"{option} takes one column, not {listing(matches)}.")
    return matches[0]
