"""The responses' families, as ``--family`` declares them."""

import argparse
from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd

from multidiscom.cli import options
from multidiscom.exceptions import InputError
from multidiscom.families import Censored, Survival
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing
from multidiscom.inputs.responses import marking_columns

KINDS = (
    "continuous, binary[:NO,YES], ordinal[:LOW,...,HIGH], classes, censored:lower=X,upper=Y "
    "(or one limit) or survival:EVENT_COLUMN"
)


class Declared(NamedTuple):
    """One ``--family``: its list of columns, their family, and any order of their levels."""

    columns: str
    family: Any
    levels: list[str]


def declared(text: str) -> Declared:
    """Parse COLUMNS=KIND."""
    columns, _, rest = text.partition("=")
    kind, _, detail = (part.strip() for part in rest.partition(":"))
    items = [label(item) for item in detail.split(",") if detail]
    try:
        if kind in ("continuous", "classes") and not detail:
            return Declared(columns, kind, [])
        if kind in ("binary", "ordinal") and all(items) and len(set(items)) == len(items):
            return Declared(columns, kind, items)
        if kind == "survival" and detail:
            return Declared(columns, Survival(event=detail.removeprefix("event=")), [])
        if kind == "censored":
            limits = {end.strip(): float(x) for end, x in (item.split("=") for item in items)}
            return Declared(columns, Censored(**limits), [])
    except (TypeError, ValueError):
        pass
    raise argparse.ArgumentTypeError(f"must be COLUMNS=KIND with KIND {KINDS}; got {text!r}")


def event_columns(given: list[Declared]) -> list[str]:
    """The columns that mark events. They are read with the responses."""
    return [name for each in given for name in marking_columns(each.family)]


def labelled_columns(given: list[Declared]) -> list[str]:
    """The lists of responses whose value labels are their levels. Only codes give an order."""
    return [each.columns for each in given if each.levels or each.family in ("binary", "classes")]


def by_response(given: list[Declared], responses: Collection[str]) -> dict[str, Declared]:
    """Each response's declaration. A later one replaces an earlier."""
    return {
        name: each
        for each in given
        for name in options.matching([each.columns], responses, "--family, among --responses")
    }


def in_order(column: pd.Series, levels: list[str]) -> pd.Series:
    """A response as an ordered factor."""
    labels = column.astype(object).map(label, na_action="ignore")
    if unknown := sorted(set(labels.dropna()) - set(levels)):
        raise InputError(
            f"--family: {column.name!r} has {listing(unknown)}, which its order of levels lacks."
        )
    return labels.astype(pd.CategoricalDtype(levels, ordered=True))
