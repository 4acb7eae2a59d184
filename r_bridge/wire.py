"""Python's half of every conversion. R's half is rpkg/R/wire.R.

Only text, numbers, bytes, float arrays, lists and dicts cross, because reticulate and rpy2 agree
on those. Anything richer travels as a dict that says what it is.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.families import FAMILIES
from multidiscom.inputs.columns import to_floats
from multidiscom.inputs.variables import Design, Settings, Variable
from multidiscom.persistence import from_bytes, to_bytes
from multidiscom.report import fitted, outcomes, terms
from multidiscom.report.layout import Page
from r_bridge.wording import report_in_r

_MODES = {"b": "logical", "i": "integer", "u": "integer", "f": "double"}
# These stay inside the model's bytes.
_NOT_FOR_R = {
    "coef_",
    "coef_path_",
    "families_",
    "feature_names_in_",
    "fitted_params_",
    "intercept_",
    "predictor_model_",
    "result_",
    "schema_",
}


def decode(value: Any) -> Any:
    """Turn what R sent into the library's own types."""
    if isinstance(value, np.ndarray):
        # One pass copies R's memory into C order and quiets R's NA, which is a signalling NaN.
        with np.errstate(invalid="ignore"):
            return np.multiply(value, 1.0, order="C")
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    match value.get("__kind__"):
        case "model":
            return from_bytes(bytes(value["bytes"]))
        case kind if kind in FAMILIES:
            return FAMILIES[kind](**{k: v for k, v in value.items() if k != "__kind__"})
        case "table":
            return _decode_table(value)
        case "design":
            return _decode_design(value)
        case "column":
            return pd.Series(_decode_column(value), index=_index(value, len(value["values"])))
    return {name: decode(item) for name, item in value.items()}


def _index(node: dict[str, Any], n_rows: int) -> pd.Index:
    """Rows without ids count from 1, so that messages name them as R does."""
    ids = node["index"]
    return pd.Index(ids, name=node["id"]) if ids else pd.RangeIndex(1, n_rows + 1)


def _decode_column(column: dict[str, Any]) -> Any:
    values = decode(column["values"])
    if column["levels"] is None:
        return values
    codes = np.nan_to_num(values).astype(int) - 1
    labels = pd.Categorical.from_codes(codes, column["levels"], ordered=column["ordered"])
    return labels if column["factor"] else labels.astype(object)


def _decode_table(table: dict[str, Any]) -> pd.DataFrame:
    numbers = decode(table["numbers"])
    frame = pd.DataFrame(numbers, index=_index(table, len(numbers)), copy=False)
    for position, column in zip(table["text_positions"], table["text"], strict=True):
        frame.isetitem(position - 1, _decode_column(column))
    for position in table["logical_positions"]:
        frame.isetitem(position - 1, frame.iloc[:, position - 1].astype("boolean"))
    frame.columns = table["names"]
    if "methods" in table:
        frame.attrs["methods"] = table["methods"]
    return frame


def _decode_design(design: dict[str, Any]) -> Design:
    """R sends the columns that read each variable, as they are under each of its settings."""
    schema, X = decode(design["model"]).schema_, decode(design["X"])

    def variable(node: dict[str, Any]) -> Variable:
        names = node["columns"]
        inputs = [schema.input_labels.index(name) for name in names]
        columns = np.flatnonzero(np.isin(schema.source, inputs))

        def at(k: int) -> np.ndarray:
            if not node["tables"]:
                return np.full((len(X), columns.size), np.nan)
            return to_floats(decode(node["tables"][k]), names, schema.levels)

        settings = Settings(node["labels"] or [], at, node["span"], node["gradual"])
        settings = settings._replace(values=node["values"] or (), seen=node["seen"] or ())
        # R has already put any values that were asked for among the settings.
        return Variable(node["name"], columns, lambda _=None: settings)

    return Design(X, [variable(node) for node in design["variables"]])


def encode(value: Any) -> dict[str, Any]:
    """Turn a result into nested dicts from which R builds its own types."""
    if value is None:
        return {"kind": "null"}
    if isinstance(value, bytes):
        return {"kind": "raw", "values": bytearray(value)}
    if isinstance(value, pd.DataFrame):
        return _encode_table(value)
    if isinstance(value, pd.Series):
        return _encode_array(value) | {"names": _labels(value.index)}
    if (parts := _parts(value)) is not None:
        return {"kind": "list", "items": [*map(encode, parts.values())], "names": _labels(parts)}
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return {"kind": "list", "items": [*map(encode, value)]}
    # An empty list is most often one of names or messages.
    return _encode_array(
        np.atleast_1d(np.array([], str) if isinstance(value, list) and not value else value)
    )


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """The named parts of whatever becomes a named list in R."""
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "schema_"):
        return _model_parts(value)
    if isinstance(value, Page):
        public = {name: part for name, part in vars(value).items() if not name.startswith("_")}
        return public | {
            "text": report_in_r(str(value)),
            "warnings": getattr(value, "warnings", None),
        }
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value._asdict() if hasattr(value, "_asdict") else None


def _model_parts(model: Any) -> dict[str, Any]:
    """The fitted attributes, laid out as R expects: a row per predictor, positions from 1."""
    schema, result = model.schema_, model.result_
    names = (name for name in dir(model) if name.endswith("_") and not name.startswith("_"))
    parts = {
        name[:-1]: getattr(model, name)
        for name in names
        if name not in _NOT_FOR_R and hasattr(model, name)
    }
    parts["absence"] = parts["absence"].T
    if "best_index" in parts:
        parts["best_index"] += 1
    if result.curved:
        parts["term_shares"] = terms.term_table(result)
    else:
        parts["coefficients"] = np.vstack([result.intercept, result.slopes(result.coef).T])
    if families := schema.families:
        parts["outcomes"] = outcomes.outcome_table(result)
        notes = outcomes.descriptions, outcomes.counts, outcomes.scale_notes
        parts["scales"] = [line for each in notes for line in each(result)]
        parts["levels"] = {k: level_labels(f) for k, f in families.items() if f.labels}
        events = {k: f.event for k, f in families.items() if f.timed}
        parts["events"] = pd.Series(events, dtype=object)
        parts["marks"] = {k: pd.Series(f.columns) for k, f in families.items() if f.columns}
        parts["ratios"] = pd.Series(outcomes.ratios(result))
    return parts | {
        "families": pd.Series(model.families_),
        "average": fitted.average(result),
        "latent": schema.latent_names,
        "n_selected": terms.used_predictors(result).sum(axis=1),
        "y_columns": schema.y_columns,
        "predictors": schema.feature_names,
        "responses": schema.response_names,
        "modality": np.array(schema.modality_names)[schema.modality],
        "inputs": schema.input_labels,
        "named": {"x": schema.input_names is not None, "y": schema.named_responses},
        "id": schema.id_column,
        "rule": result.tuning and result.tuning.rule,
        "model": to_bytes(model),
    }


def level_labels(family: Any) -> list[str]:
    """A response's levels as R writes them."""
    return [
        str(level).upper() if isinstance(level, bool) else str(level) for level in family.labels
    ]


def _labels(labels: Any) -> list[str]:
    return [str(label) for label in labels]


def _encode_array(array: Any) -> dict[str, Any]:
    mode, dim = _MODES.get(array.dtype.kind), np.array(array.shape, dtype=float)
    if mode is None:
        codes, levels = pd.factorize(np.asarray(array, dtype=object).ravel(order="F"))
        values = np.where(codes < 0, np.nan, codes + 1)
        return {"kind": "character", "values": values, "levels": _labels(levels), "dim": dim}
    values = np.asarray(array, dtype=float).flatten(order="F")
    if mode == "integer" and np.any(np.abs(values) > np.iinfo(np.int32).max):
        mode = "double"
    return {"kind": mode, "values": values, "dim": dim}


def _encode_table(table: pd.DataFrame) -> dict[str, Any]:
    if isinstance(table.index, pd.MultiIndex):
        table = table.reset_index()
    node = {
        "kind": "table",
        "items": [_encode_array(column) for _, column in table.items()],
        "names": _labels(table.columns),
        "methods": table.attrs.get("methods", []),
    }
    # An unnamed integer index holds Python's positions, which mean nothing in R.
    if table.index.name is not None or table.index.dtype.kind not in "iu":
        node["rows"] = _labels(table.index)
    return node
