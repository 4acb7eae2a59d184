"""The responses' families, as ``--family`` declares them."""

import argparse
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd

from multidiscom.cli import options
from multidiscom.exceptions import InputError
from multidiscom.families import Binary, Censored, Count, Ordinal, Survival
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing
from multidiscom.inputs.responses import marking_columns

KINDS = (
    "continuous, binary[:NO,YES], ordinal[:LOW,...,HIGH], classes, censored:lower=X,upper=Y "
    "(or one limit), count[:exposure=COLUMN,dispersion=X], poisson[:exposure=COLUMN] or "
    "survival:STATUS_COLUMN[,censored=VALUE,entry=COLUMN,strata=COLUMN]. Add link=probit to "
    "binary, ordinal or survival for a probit"
)
_SETTING = re.compile(r"(?:^|,)\s*(link|event|censored|entry|strata|exposure|dispersion)\s*=")


class Declared(NamedTuple):
    """One ``--family``: its list of columns, their family, and any order of their levels."""

    columns: str
    family: Any
    levels: list[str]


def declared(text: str) -> Declared:
    """Parse COLUMNS=KIND."""
    columns, _, rest = text.partition("=")
    kind, _, detail = (part.strip() for part in rest.partition(":"))
    bare, *named = (part.strip() for part in _SETTING.split(detail))
    pairs = list(zip(named[::2], named[1::2], strict=True))
    settings: dict[str, Any] = dict(pairs)
    items = [label(item) for item in bare.split(",") if bare]
    try:
        if kind in ("continuous", "classes") and not detail:
            return Declared(columns, kind, [])
        if kind in ("binary", "ordinal") and all(items) and len(set(items)) == len(items):
            linked = (Binary if kind == "binary" else Ordinal)(**settings)
            return Declared(columns, linked if settings else kind, items)
        if kind in ("count", "poisson") and not bare:
            if "dispersion" in settings:
                settings["dispersion"] = float(settings["dispersion"])
            fixed: dict[str, Any] = {"dispersion": 0.0} if kind == "poisson" else {}
            return Declared(columns, Count(**settings, **fixed), [])
        if kind == "survival":
            if "censored" in settings:
                settings["censored"] = [value for key, value in pairs if key == "censored"]
            return Declared(columns, Survival(*[bare] * bool(bare), **settings), [])
        if kind == "censored" and not settings:
            limits = {end.strip(): float(x) for end, x in (item.split("=") for item in items)}
            return Declared(columns, Censored(**limits), [])
    except (TypeError, ValueError):
        pass
    raise argparse.ArgumentTypeError(f"must be COLUMNS=KIND with KIND {KINDS}; got {text!r}")


def event_columns(given: list[Declared]) -> list[str]:
    """The columns that are read with the responses, such as a status or an exposure."""
    return [name for each in given for name in marking_columns(each.family)]


def labelled_columns(given: list[Declared]) -> list[str]:
    """The lists of responses whose value labels are their levels. Only codes give an order."""
    kinds = (getattr(each.family, "name", each.family) for each in given)
    pairs = zip(given, kinds, strict=True)
    return [each.columns for each, kind in pairs if each.levels or kind in ("binary", "classes")]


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
