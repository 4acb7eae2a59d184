"""Predictions of each type that R's ``predict`` has, as matrices with named columns."""

from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError
from multidiscom.families import Binary, Censored, Classes, Family, Law, Ordinal, Survival
from multidiscom.inputs.messages import listing
from r_bridge.wire import level_labels

_LABELLED = ("binary", "ordinal", "classes")
_NEEDED = {"class": _LABELLED, "probabilities": _LABELLED, "survival": ("survival",)}


def tables(model: Any, X: Any, Y: Floats | None, request: dict[str, Any]) -> dict[str, Any]:
    """Return ``fit`` and, for the type "response", any ``lwr``, ``upr`` and ``residuals``."""
    kind, level = request["type"], request.get("level")
    names = _responses(model, kind, request.get("response"))
    if kind == "response":
        return _on_response_scale(model, X, Y, names, level)
    if kind == "link":
        schema = model.schema_
        means = [law.mean for law in model.result_.laws(schema.encode(X)[0])]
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
    else:
        table = model.predict_terms(X, names[0], request["by"])
    return {"fit": _matrix(table)}


def _time_label(time: float) -> str:
    return f"{time:.15g}"


def _matrix(table: pd.DataFrame) -> dict[str, Any]:
    return {"values": table.to_numpy(), "names": list(table.columns)}


def _responses(model: Any, kind: str, chosen: list[str] | None) -> list[str]:
    """The chosen responses, or all that have this type of prediction."""
    able = [name for name, own in model.families_.items() if own in _NEEDED.get(kind, [own])]
    if kind == "terms":
        able = model.schema_.latent_names
    if not able:
        raise InputError(f"type = {kind!r} is for the families {listing(_NEEDED[kind])}.")
    if set(chosen or ()) - set(able):
        raise InputError(f"For type = {kind!r}, response must be among {listing(able)}.")
    return [name for name in able if chosen is None or name in chosen]


def _classes(model: Any, X: Any, names: list[str]) -> pd.DataFrame:
    schema = model.schema_
    laws = dict(zip(schema.response_names, model.result_.laws(schema.encode(X)[0]), strict=True))
    labels = {}
    for name in names:
        family, law = schema.families[name], laws[name]
        is_graded = family.name == "ordinal"
        places = family.quantile(law, 0.5) if is_graded else family.forecast(law).argmax(axis=1)
        labels[name] = np.array(level_labels(family), dtype=object)[places.astype(int)]
    return pd.DataFrame(labels)


def _by_level(family: Family) -> bool:
    """Whether R gets a chance for each level, where Python's ``predict`` has a position."""
    return isinstance(family, Ordinal | Classes) and not isinstance(family, Binary)


def _on_response_scale(
    model: Any, X: Any, Y: Floats | None, names: list[str], level: float | None
) -> dict[str, Any]:
    schema, result = model.schema_, model.result_
    design = schema.encode(X)[0]
    whole = {"fit": result.predict(design)}
    if level is not None:
        if all(model.families_[name] in _LABELLED for name in names):
            raise InputError("A response with levels has no interval. Use type = 'probabilities'.")
        whole["lwr"], whole["upr"] = result.interval(design, parameters.level(level))
    laws: list[Any] = result.laws(design) if schema.families else [None] * len(whole["fit"].T)
    columns: list[str] = []
    parts: list[dict[str, Floats]] = []
    for k, (name, family) in enumerate(
        zip(schema.response_names, schema.layout.families, strict=True)
    ):
        if name not in names:
            continue
        own = {part: values[:, [k]] for part, values in whole.items()}
        if _by_level(family):
            chances = family.forecast(laws[k])
            own = dict.fromkeys(own, np.full(chances.shape, np.nan)) | {"fit": chances}
        if Y is not None:
            own["residuals"] = _residuals(family, Y[:, [k]], own["fit"], laws[k])
        parts.append(own)
        columns += [f"{name}[{j}]" for j in level_labels(family)] if _by_level(family) else [name]
    return {
        part: {"values": np.hstack([own[part] for own in parts]), "names": columns}
        for part in parts[0]
    }


def _residuals(family: Family, y: Floats, fitted: Floats, law: Law) -> Floats:
    """Observed less expected: of the value, of each level's indicator, or of the events' count."""
    if isinstance(family, Survival):
        with np.errstate(divide="ignore"):
            return (y >= 0).astype(float) + np.log(family.curve(law, np.abs(y)))
    if _by_level(family):
        return np.where(np.isnan(y), np.nan, y == np.arange(fitted.shape[1])) - fitted
    return (np.clip(y, *family.limits) if isinstance(family, Censored) else y) - fitted
