"""Saving and loading fitted models: a zip of one JSON manifest and plain NumPy arrays."""

import dataclasses
import io
import json
import math
import os
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.families import FAMILIES
from multidiscom.migrations import fields_of_today, from_version_1, from_version_2
from multidiscom.result import Result

FORMAT_VERSION = 3
_MANIFEST = "model.json"
# With the families, the only classes that a file can name. It holds the keys, so they may move.
_ESTIMATORS = {
    "MultiDISCOM": "multidiscom:MultiDISCOM",
    "MultiDISCOMCV": "multidiscom:MultiDISCOMCV",
}
_RECORDS = {
    "Schema": "multidiscom.inputs.schema:Schema",
    "Terms": "multidiscom.inputs.terms:Terms",
    "PredictorModel": "multidiscom.prediction:PredictorModel",
    "Expansion": "multidiscom.terms.expansion:Expansion",
    "Basis": "multidiscom.terms.basis:Basis",
    "Result": "multidiscom.result:Result",
    "Tuning": "multidiscom.result:Tuning",
    "Clock": "multidiscom.families.clock:Clock",
    "PlainClock": "multidiscom.migrations:PlainClock",
    "Census": "multidiscom.inputs.census:Census",
    "ErrorModel": "multidiscom.calibration:ErrorModel",
    "ErrorRecord": "builtins:dict",  # of version 1, for its migration
    "DenseNormal": "multidiscom.moments.dense:DenseNormal",
    "FactorNormal": "multidiscom.moments.factor:FactorNormal",
}
_MAX_RANGE = 10**6  # entries that a file may declare without storing them
# Reading a member whole verifies its checksum. It is then dropped, so it cannot be named again.
_Unread = dict[str, Callable[[], bytes]]


class _NewerFileError(InputError):
    """An intact file that this version cannot load."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that holds no pickle, and no subject's row or id.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model. A `cv` that is not a count is saved as its number of folds.
    path : path
        The file, by convention ``.npz``. One that exists is replaced whole or not at all.
    """
    with atomic_write(Path(path)) as file:
        file.write(to_bytes(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that Python or R saved. Loading never runs code from the file.

    Parameters
    ----------
    path : path
        The file.

    Returns
    -------
    MultiDISCOM or MultiDISCOMCV
        The fitted model, which predicts exactly as the saved one did.

    Raises
    ------
    InputError
        If the file is damaged, is not a model, or is from a newer version.
    """
    with open(path, "rb") as file:
        return _read(file, os.fspath(path))


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The model that `to_bytes` was given."""
    return _read(io.BytesIO(data), "The stored model")


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is completely written."""
    target = path.resolve()
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        with draft.open("xb") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def to_bytes(model: Any) -> bytes:
    """The contents of the file that `save` writes."""
    name = type(model).__name__
    if name not in _ESTIMATORS:
        raise InputError(f"Only MultiDISCOM and MultiDISCOMCV can be saved, not {name}.")
    result = model.result_
    arrays: list[np.ndarray] = []
    manifest = {
        "format": "multidiscom",
        "version": FORMAT_VERSION,
        "estimator": name,
        "params": _encode_fields(_without_rows(model._settings, result), arrays),
        "result": _encode(result, arrays),
    }
    # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for k, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{k}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return file.getvalue()


def _without_rows(params: dict[str, Any], result: Result) -> dict[str, Any]:
    """Fold labels, splitters and index lists describe the subjects, and generators are not data."""
    params = dict(params)
    if result.tuning and not isinstance(params["cv"], Integral | None):
        n_folds = result.tuning.n_folds or 0
        params["cv"] = n_folds if n_folds > 1 else None
    if isinstance(params.get("random_state"), np.random.RandomState | np.random.Generator):
        params["random_state"] = None
    return params


def _encode_fields(fields: Mapping[str, Any], arrays: list[np.ndarray]) -> dict[str, Any]:
    return {name: _encode(value, arrays) for name, value in fields.items()}


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON data, in which an object has one key that tells its type. Arrays are set aside."""

    def each(items: Any) -> list[Any]:
        return [_encode(v, arrays) for v in items]

    match value:
        case np.generic():
            return _encode(value.item(), arrays)
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else {"float": str(value)}
        case np.ndarray() if value.dtype.hasobject:
            return {"objects": [list(value.shape), each(value.flat)]}
        case np.ndarray():
            arrays.append(value)
            return {"array": f"{len(arrays) - 1}.npy"}
        case pd.DataFrame():
            columns = each(column.to_numpy() for _, column in value.items())
            return {"frame": [each(value.columns), _encode(value.index, arrays), columns]}
        case pd.Series():
            return {"series": each([value.to_numpy(), value.index, value.name])}
        case pd.RangeIndex():
            return {"range": [value.start, value.stop, value.step]}
        case list() | range() | pd.Index() | set() | frozenset():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case slice():
            return {"slice": each([value.start, value.stop, value.step])}
        case Mapping():
            return {"dict": [each(value), each(value.values())]}
    if value is pd.NA:
        return None
    if type(value).__name__ in _RECORDS or type(value) in FAMILIES.values():
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"record": [type(value).__name__, _encode_fields(fields, arrays)]}
    raise InputError(
        f"The model holds a {type(value).__name__}, which cannot be saved. Give its parameters as "
        "numbers, text, lists, dicts or arrays."
    )


def _read(file: IO[bytes], source: str) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:
            # A model is never compressed, so reading it takes memory in proportion to the file.
            if sum(member.file_size for member in archive.infolist()) > file.seek(0, os.SEEK_END):
                raise ValueError("its parts claim more bytes than it has")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != "multidiscom":
                raise ValueError("unknown format")
            if manifest["version"] > FORMAT_VERSION:
                raise _NewerFileError(
                    f"{source} has format version {manifest['version']}, and this multidiscom "
                    f"reads up to {FORMAT_VERSION}. Upgrade multidiscom."
                )
            arrays: _Unread = {name: partial(archive.read, name) for name in archive.namelist()}
            estimator = resolve_name(_ESTIMATORS[manifest["estimator"]])
            params = _decode_fields(manifest["params"], arrays)
            # The first release took every response for a number.
            model = estimator(**{"families": "continuous"} | params)
            if manifest["version"] == 1:
                fitted = _decode_fields(manifest["fitted"], arrays)
                model.result_ = from_version_1(params, fitted)
            else:
                model.result_ = _decode(manifest["result"], arrays)
            if not isinstance(model.result_, Result):
                raise ValueError("it holds no result")
            if manifest["version"] == 2:
                from_version_2(model)
            return model
    except (_NewerFileError, MemoryError):
        raise
    except Exception as error:  # damage can surface as almost any kind
        raise InputError(
            f"{source} is damaged, or is not a multidiscom model ({type(error).__name__}: "
            f"{error}). Copy it again from its source, or fit again."
        ) from None


def _read_array(member: bytes, name: str) -> np.ndarray:
    content = io.BytesIO(member)
    if np.lib.format.read_magic(content) != (1, 0):
        raise ValueError(f"{name} has an unknown header")
    shape, _, dtype = np.lib.format.read_array_header_1_0(content)
    claimed = math.prod(shape) * max(dtype.itemsize, 1)
    if claimed > content.getbuffer().nbytes or (not claimed and max(shape) > _MAX_RANGE):
        raise ValueError(f"{name} claims more cells than it has")
    content.seek(0)
    return np.lib.format.read_array(content, allow_pickle=False)


def _record(name: str) -> Any:
    if name in _RECORDS:
        return resolve_name(_RECORDS[name])
    for family in FAMILIES.values():
        if family.__name__ == name:
            return family
    raise LookupError(f"it needs the class {name!r}; if that is a family of your own, import it")


def _decode_fields(fields: dict[str, Any], arrays: _Unread) -> dict[str, Any]:
    return {name: _decode(value, arrays) for name, value in fields.items()}


def _decode(value: Any, arrays: _Unread) -> Any:
    if isinstance(value, list):
        return [_decode(v, arrays) for v in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "record":
        name, fields = content[0], _decode_fields(content[1], arrays)
        return _record(name)(**fields_of_today(name, fields))
    match kind, _decode(content, arrays):
        case "float", str(text):
            return float(text)
        case "array", str(name):
            return _read_array(arrays.pop(name)(), name)
        case "objects", [shape, items]:
            return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)
        case "frame", [names, index, columns]:
            return pd.DataFrame(dict(zip(names, columns, strict=True)), index=index)
        case "series", [values, index, name]:
            return pd.Series(values, index=index, name=name)
        case "range", [start, stop, step] if len(range(start, stop, step)) <= _MAX_RANGE:
            return pd.RangeIndex(start, stop, step)
        case "tuple", items:
            return tuple(items)
        case "slice", bounds:
            return slice(*bounds)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
    raise ValueError(f"unknown or oversized entry {kind!r}")
