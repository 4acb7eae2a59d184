"""Predictions of each type that R's ``predict`` has, as matrices with named columns."""

from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError
from multidiscom.families import Family
from multidiscom.inputs.messages import listing
from r_bridge.wire import level_labels

_LABELLED = "labels", "'binary', 'ordinal', 'classes'"
# What a family must have for a type, and those that do.
_NEEDED = dict.fromkeys(("class", "probabilities"), _LABELLED) | dict.fromkeys(
    ("survival", "incidence"), ("timed", "'survival'")
)


def tables(model: Any, X: Any, Y: Floats | None, request: dict[str, Any]) -> dict[str, Any]:
    """Return ``fit`` and, for the type "response", any ``lwr``, ``upr`` and ``residuals``."""
    kind, level = request["type"], request.get("level")
    names = _responses(model, kind, request.get("response"))
    if kind == "response":
        return _on_response_scale(model, X, Y, names, level)
    if kind == "link":
        schema = model.schema_
        # As in glm, a count's link has its offset. No link depends on the stratum.
        exposed = any("exposure" in family.columns for family in schema.layout.families)
        laws = model.result_.laws(schema.encode(X)[0], schema.given(X) if exposed else None)
        means = [law.mean + np.log(np.c_[law.marks.get("exposure", 1.0)]) for law in laws]
        latent = pd.DataFrame(np.hstack(means), columns=schema.latent_names)
        table = latent.loc[:, np.isin(np.array(schema.response_names)[schema.layout.owner], names)]
    elif kind == "class":
        table = _classes(model, X, names)
    elif len(names) > 1:
        raise InputError(f"type = {kind!r} is for one response. Choose from {listing(names)}.")
    elif kind == "probabilities":
        labels = level_labels(model.schema_.families[names[0]])
        table = model.predict_probabilities(X, names[0]).set_axis(labels, axis=1)
    elif kind == "survival":
        table = model.predict_survival(X, request["times"], names[0]).rename(columns=_time_label)
    elif kind == "incidence":
        table = model.predict_incidence(X, request["times"], names[0], request["cause"])
        table = table.rename(columns=_time_label)
    else:
        table = model.predict_terms(X, names[0], request["by"])
    return {"fit": _matrix(table)}


def _time_label(time: float) -> str:
    return f"{time:.15g}"


def _matrix(table: pd.DataFrame) -> dict[str, Any]:
    return {"values": table.to_numpy(), "names": list(table.columns)}


def _responses(model: Any, kind: str, chosen: list[str] | None) -> list[str]:
    """The chosen responses, or all that have this type of prediction."""
    trait, having = _NEEDED.get(kind, ("name", ""))
    pairs = zip(model.schema_.response_names, model.schema_.layout.families, strict=True)
    able = [name for name, family in pairs if getattr(family, trait)]
    if kind == "terms":
        able = model.schema_.latent_names
    if not able:
        raise InputError(f"type = {kind!r} is for the families {having}.")
    if set(chosen or ()) - set(able):
        raise InputError(f"For type = {kind!r}, response must be among {listing(able)}.")
    return [name for name in able if chosen is None or name in chosen]


def _classes(model: Any, X: Any, names: list[str]) -> pd.DataFrame:
    schema = model.schema_
    laws = dict(zip(schema.response_names, model.result_.laws(schema.encode(X)[0]), strict=True))
    labels = {}
    for name in names:
        family, law = schema.families[name], laws[name]
        places = family.likeliest(law).astype(int)
        labels[name] = np.array(level_labels(family), dtype=object)[places]
    return pd.DataFrame(labels)


def _by_level(family: Family) -> bool:
    """Whether R gets a chance for each level, where Python's ``predict`` has a position."""
    return bool(family.labels) and family.name != "binary"


def _on_response_scale(
    model: Any, X: Any, Y: Floats | None, names: list[str], level: float | None
) -> dict[str, Any]:
    schema, result = model.schema_, model.result_
    design, given = schema.encode(X)[0], schema.given(X)
    whole = {"fit": result.predict(design, given)}
    if level is not None:
        if set(names) <= {name for name, f in (schema.families or {}).items() if f.labels}:
            raise InputError("A response with levels has no interval. Use type = 'probabilities'.")
        whole["lwr"], whole["upr"] = result.interval(design, parameters.level(level), given)
    laws = result.laws(design)
    columns: list[str] = []
    parts: list[dict[str, Floats]] = []
    records = [] if Y is None else schema.layout.split(Y)
    for k, (name, family) in enumerate(
        zip(schema.response_names, schema.layout.families, strict=True)
    ):
        if name not in names:
            continue
        own = {part: values[:, [k]] for part, values in whole.items()}
        if family.timed:
            # As in survfit, a time that the follow-up does not reach is NA.
            own = {part: np.where(np.isinf(times), np.nan, times) for part, times in own.items()}
        if _by_level(family):
            chances = family.forecast(laws[k])
            own = dict.fromkeys(own, np.full(chances.shape, np.nan)) | {"fit": chances}
        if Y is not None:
            y = records[k][1]
            left = y.value - whole["fit"][:, k] if family.exact else family.residuals(y, laws[k])
            # Of a binary response's two levels, R gets the second.
            own["residuals"] = left.reshape(len(left), -1)[:, -own["fit"].shape[1] :]
        parts.append(own)
        columns += [f"{name}[{j}]" for j in level_labels(family)] if _by_level(family) else [name]
    return {
        part: {"values": np.hstack([own[part] for own in parts]), "names": columns}
        for part in parts[0]
    }
