"""Which modality each input column belongs to, as the user declares it."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing, show


def positions(columns: Any, labels: Sequence[Any], role: str) -> Ints:
    """The positions of columns given by name, position, slice or boolean mask; or of none."""
    n, columns = len(labels), [] if columns is None else columns
    if isinstance(columns, slice):
        return np.arange(n)[columns]
    single = isinstance(columns, str) or not isinstance(columns, Iterable)
    items = [columns] if single else list(columns)
    if len(items) == n and all(isinstance(item, bool | np.bool_) for item in items):
        return np.flatnonzero(items)
    lookup: dict[Any, int] = dict(zip(labels, range(n), strict=True))
    # A frame's own integer labels take the place of positions, so the two are never mixed.
    by_position = int not in map(type, labels)
    found = [
        item if by_position and _is_position(item, n) else lookup.get(item, -1) for item in items
    ]
    if -1 in found:
        unknown = [item for item, j in zip(items, found, strict=True) if j == -1]
        raise InputError(
            f"{role} lists columns that X does not have: {listing(unknown)}. Use the names "
            f"({listing(labels, 4)}) or the positions 0 to {n - 1}."
        )
    return np.array(found, dtype=np.intp)


def _is_position(item: Any, n: int) -> bool:
    return (type(item) is int or isinstance(item, np.integer)) and 0 <= int(item) < n


def declared_modalities(
    modalities: Any, labels: Sequence[Any], covariates: Ints
) -> tuple[list[str], Ints]:
    """The modalities' names and each column's code. Unlisted covariates form a modality."""
    if isinstance(modalities, Mapping):
        names, codes = _from_members(modalities, labels)
    else:
        names, codes = _from_labels(modalities, labels)
    unlisted = covariates[codes[covariates] < 0]
    if unlisted.size:
        if "covariates" not in names:
            names.append("covariates")
        codes[unlisted] = names.index("covariates")
    if orphans := [labels[j] for j in np.flatnonzero(codes < 0).tolist()]:
        raise InputError(
            f"These columns are in no modality: {listing(orphans)}. Add each to a modality or to "
            "the covariates, or remove it from X."
        )
    return names, codes


def _from_members(modalities: Mapping[Any, Any], labels: Sequence[Any]) -> tuple[list[str], Ints]:
    names = [str(name) for name in modalities]
    codes = np.full(len(labels), -1, dtype=np.intp)
    for code, (name, columns) in enumerate(zip(names, modalities.values(), strict=True)):
        members = positions(columns, labels, f"Modality {name!r}")
        if not members.size:
            raise InputError(f"Modality {name!r} has no columns. Give it some or remove it.")
        taken = members[codes[members] >= 0]
        if taken.size:
            raise InputError(
                f"Column {show(labels[taken[0]])} is in two modalities, "
                f"{names[codes[taken[0]]]!r} and {name!r}. Keep it in one."
            )
        codes[members] = code
    return names, codes


def _from_labels(modalities: Any, labels: Sequence[Any]) -> tuple[list[str], Ints]:
    if isinstance(modalities, pd.Series) and set(modalities.index) == set(labels):
        modalities = modalities.loc[list(labels)]
    is_list = isinstance(modalities, Iterable) and not isinstance(modalities, str)
    given = list(modalities) if is_list else []
    if len(given) != len(labels) or not all(
        issubclass(kind, NoneType | str | float | Integral) for kind in set(map(type, given))
    ):
        raise InputError(
            "modalities must be a dict of name to columns, None, or one label for each of the "
            f"{len(labels)} columns of X; got {listing(given or [modalities], 4)}."
        )
    codes, names = pd.factorize(np.array(given, dtype=object))
    return [str(name) for name in names], codes
