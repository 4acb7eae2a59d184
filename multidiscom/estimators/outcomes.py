"""Predictions that are particular to a family, as labelled tables."""

from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.families import Classes, Ordinal, Survival
from multidiscom.inputs import Schema
from multidiscom.inputs.messages import listing
from multidiscom.result import Result


def probabilities(result: Result, X: Any, response: Any) -> pd.DataFrame:
    """Return each subject's chance of each level."""
    k = _position(result.schema, response, ("binary", "ordinal", "classes"))
    design, ids = result.schema.encode(X)
    family = result.schema.layout.families[k]
    assert isinstance(family, Ordinal | Classes)
    return pd.DataFrame(family.forecast(result.laws(design)[k]), ids, family.levels)


def survival(result: Result, X: Any, times: Any, response: Any) -> pd.DataFrame:
    """Return each subject's chance of no event by each time."""
    k = _position(result.schema, response, ("survival",))
    given = np.atleast_1d(times)
    if given.ndim != 1 or given.dtype.kind not in "fiu" or not (given >= 0).all():
        raise InputError(
            f"times must be numbers, zero or more, in the response's unit; got {times!r}."
        )
    design, ids = result.schema.encode(X)
    family = result.schema.layout.families[k]
    assert isinstance(family, Survival)
    return pd.DataFrame(family.curve(result.laws(design)[k], given.astype(float)), ids, given)


def frame(result: Result, X: Any, level: float | None) -> pd.DataFrame:
    """Return every prediction, with levels by their labels."""
    schema = result.schema
    design, ids = schema.encode(X)
    parts = {"": result.predict(design)}
    if level is not None:
        parts["_lower"], parts["_upper"] = result.interval(design, level)
    laws = result.laws(design) if schema.families else []
    columns: list[tuple[str, Any]] = []
    for k, family in enumerate(schema.layout.families):
        name, own = schema.response_names[k], {end: part[:, k] for end, part in parts.items()}
        if isinstance(family, Ordinal | Classes):
            if family.name == "ordinal":
                own[""] = family.quantile(laws[k], 0.5)
            else:
                own = {"": own[""]}
            if family.name != "binary":
                own = {end: _labelled(values, family) for end, values in own.items()}
            chances = zip(family.levels, family.forecast(laws[k]).T, strict=True)
            own |= {f"[{label}]": chance for label, chance in chances}
        columns += [(name + end, values) for end, values in own.items()]
    names, values = zip(*columns, strict=True)
    return pd.DataFrame(dict(enumerate(values)), ids).set_axis(names, axis=1)


def _labelled(positions: Floats, family: Ordinal | Classes) -> Any:
    return pd.Index(family.levels).to_numpy()[positions.astype(np.intp)]


def _position(schema: Schema, response: Any, kinds: tuple[str, ...]) -> int:
    """Find a response of some families, by name or position, or as the only one."""
    names, families = schema.response_names, schema.layout.families
    able = [name for name, family in zip(names, families, strict=True) if family.name in kinds]
    if isinstance(response, int | np.integer) and str(response) not in names:
        response = names[response] if 0 <= response < len(names) else response
    name = able[0] if response is None and len(able) == 1 else str(response)
    if name in able:
        return names.index(name)
    wanted = " or ".join(kinds)
    if not able:
        raise InputError(f"The model has no {wanted} response. Declare one with families=.")
    raise InputError(f"response must be {wanted}, so one of {listing(able)}; got {response!r}.")
