"""Predictions that are particular to a family, as labelled tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError, warn
from multidiscom.families import Family, Law
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing
from multidiscom.result import Result


def probabilities(result: Result, X: Any, response: Any) -> pd.DataFrame:
    """Return each subject's chance of each level."""
    kind = "binary or ordinal or classes"
    family, law, ids = _one(result, X, response, lambda family: family.labels, kind)
    return pd.DataFrame(family.forecast(law), ids, family.labels)


def survival(result: Result, X: Any, times: Any, response: Any) -> pd.DataFrame:
    """Return each subject's chance of no event by each time."""
    return _over_time(result, X, times, response, lambda family, *given: family.curve(*given))


def incidence(result: Result, X: Any, times: Any, response: Any, cause: Any) -> pd.DataFrame:
    """Return each subject's chance of a first event of one cause by each time."""

    def chances(family: Family, law: Law, times: Floats) -> Floats:
        causes = [*map(label, family.causes)]
        wanted = causes[0] if cause is None and len(causes) == 1 else label(cause)
        if wanted not in causes:
            raise InputError(f"cause must be one of {listing(family.causes)}; got {cause!r}.")
        return family.incidence(law, times, causes.index(wanted))

    return _over_time(result, X, times, response, chances)


def _over_time(
    result: Result, X: Any, times: Any, response: Any, chances: Callable[..., Floats]
) -> pd.DataFrame:
    family, law, ids = _one(result, X, response, lambda family: family.timed, "survival")
    given = np.atleast_1d(times)
    if given.ndim != 1 or given.dtype.kind not in "fiu" or not (given >= 0).all():
        raise InputError(
            f"times must be numbers, zero or more, in the response's unit; got {times!r}."
        )
    found = chances(family, law, given.astype(float))
    if (late := np.isnan(found).any(axis=0)).any():
        warn(f"The follow-up ends before {given[late].min():g}, so chances from then on are NaN.")
    return pd.DataFrame(found, ids, given)


def frame(result: Result, X: Any, level: float | None) -> pd.DataFrame:
    """Return every prediction, with levels by their labels."""
    schema = result.schema
    design, ids = schema.encode(X)
    given = schema.given(X)
    ends = () if level is None else result.interval(design, level, given)
    bounds = dict(zip(("_lower", "_upper"), ends, strict=False))
    # Continuous responses need no laws, which cost the square of their number.
    fits: Any = result.laws(design, given) if schema.families else result.predict(design).T
    columns: list[tuple[str, Any]] = []
    for k, (family, fit) in enumerate(zip(schema.layout.families, fits, strict=True)):
        own = {suffix: end[:, k] for suffix, end in bounds.items() if family.has_interval}
        own = family.frame(fit, own) if schema.families else {"": fit} | own
        columns += [(schema.response_names[k] + suffix, values) for suffix, values in own.items()]
    names, values = zip(*columns, strict=True)
    return pd.DataFrame(dict(enumerate(values)), ids).set_axis(names, axis=1)


def _one(
    result: Result, X: Any, response: Any, suits: Callable[[Family], Any], kind: str
) -> tuple[Family, Law, pd.Index | None]:
    """Find a response that suits, by name or position or as the only one, and its law in X."""
    names, families = result.schema.response_names, result.schema.layout.families
    able = [name for name, family in zip(names, families, strict=True) if suits(family)]
    if not able:
        raise InputError(f"The model has no {kind} response. Declare one with families=.")
    if isinstance(response, int | np.integer) and str(response) not in names:
        response = dict(enumerate(names)).get(int(response), response)
    name = able[0] if response is None and len(able) == 1 else str(response)
    if name not in able:
        raise InputError(f"response must be {kind}, so one of {listing(able)}; got {response!r}.")
    (design, ids), family = result.schema.encode(X), families[names.index(name)]
    laws = result.laws(design, result.schema.given(X) if family.given else None)
    return family, laws[names.index(name)], ids
