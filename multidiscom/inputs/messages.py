"""Wording shared by the input errors, and findings that become errors or warnings."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError, warn


class Finding(NamedTuple):
    """Something about the data. It is fatal if it is certainly a mistake."""

    text: str
    fatal: bool = False


def refuse(findings: Iterable[Finding]) -> None:
    """Raise one error with all the fatal findings, if there are any."""
    if fatal := [finding.text for finding in findings if finding.fatal]:
        raise InputError(" ".join(fatal))


def report(findings: Iterable[Finding]) -> None:
    """Refuse the fatal findings, or else warn of each of the others."""
    refuse(findings := list(findings))
    for finding in findings:
        warn(finding.text)


def show(item: object) -> str:
    """Quote a name, id or value as the user would type it."""
    return repr(item.item() if isinstance(item, np.generic) else item)


def listing(items: Iterable[object], limit: int = 8, show: Callable[[Any], str] = show) -> str:
    """Quote the first few items and count the rest."""
    items = list(items)
    shown = ", ".join(show(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def require_distinct(items: Iterable[Any], message: str) -> None:
    """Refuse items that repeat, with a message in which {} stands for them."""
    index = items if isinstance(items, pd.Index) else pd.Index(list(items))
    if not index.is_unique:
        raise InputError(message.replace("{}", listing(index[index.duplicated()].unique())))
