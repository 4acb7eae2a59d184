"""Checks of the estimators' parameters, each with a message that says what is allowed."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._guards import INFINITE, ROUNDING
from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.inputs import Schema
from multidiscom.inputs.messages import listing
from multidiscom.moments.pairwise import Weights
from multidiscom.moments.weights import read_weights

MOMENTS = ("pairwise", "huber", "likelihood")
PENALTIES = ("l1", "adaptive", "adaptive_rows")


def store(estimator: Any, arguments: dict[str, Any]) -> None:
    """Keep the `locals()` of a constructor as attributes, unchecked, as scikit-learn requires."""
    vars(estimator).update({name: value for name, value in arguments.items() if name != "self"})


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    """Return one of the allowed words."""
    if not (isinstance(value, str) and value in allowed):
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}.")
    return value


def non_negative(name: str, value: Any) -> float:
    """Return a finite number that is at least zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} must be a finite number, zero or more; got {value!r}.")
    return float(value)


def count(name: str, value: Any) -> int:
    """Return a whole number that is at least one."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, one or more; got {value!r}.")
    return int(value)


def level(value: Any) -> float:
    """Return a probability strictly between zero and one."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """Return True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def grid(name: str, value: Any) -> int | Floats:
    """Return a count of penalties, or the given ones from the largest down."""
    if isinstance(value, Integral):
        return count(name, value)
    values = [non_negative(f"Each of {name}", entry) for entry in np.ravel(value).tolist()]
    if not values:
        raise InputError(f"{name} is empty. Give a count, or at least one penalty.")
    return np.unique(values)[::-1]


def precision(value: Any, schema: Schema) -> str | Floats:
    """Return the name of a method, or a symmetric matrix in the order of the responses."""
    if isinstance(value, str):
        return choice("precision", value, ("joint", "identity", "two_step"))
    names = schema.latent_names
    if isinstance(value, pd.DataFrame) and set(value.index) == set(value.columns) == set(names):
        value = value.loc[names, names]
    matrix = _numbers("precision", value)
    square = matrix.shape == (len(names),) * 2 and np.isfinite(matrix).all()
    if not square or np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise InputError(
            f"A fixed precision must be a finite symmetric {len(names)} x {len(names)} matrix; "
            f"this one has shape {matrix.shape}."
        )
    return np.ascontiguousarray(0.5 * (matrix + matrix.T))


def covariance_weights(
    given: Any, moments: str, schema: Schema, words: tuple[str, ...]
) -> Weights | str:
    """Return the weights, or one of the words for a rule that finds them."""
    if schema.families and moments != "likelihood":
        raise InputError(
            f"{listing(schema.families)} is not continuous, so it needs moments='likelihood', "
            f"with no covariance_weights; got moments={moments!r}."
        )
    if isinstance(given, str):
        weights: Weights | str = choice("covariance_weights", given, words)
    else:
        weights = read_weights(given, schema.modality_names)
    if moments == "likelihood" and weights not in ("auto", Weights()):
        raise InputError("moments='likelihood' takes no covariance_weights. Leave them 'auto'.")
    return weights


def variances(value: Any, schema: Schema) -> tuple[float, ...] | None:
    """Return a positive number for each modality, if any are given."""
    if value is None:
        return None
    names = schema.modality_names
    named = isinstance(value, Mapping) and set(value) == set(names)
    values = _numbers("variances", [value[name] for name in names] if named else value).ravel()
    if values.size != len(names) or not ((values > 0) & (values < np.inf)).all():
        raise InputError(
            f"variances needs a positive number for each of {listing(names)}; got {value!r}."
        )
    return tuple(values.tolist())


def blend(value: Any) -> tuple[list[float], list[dict[str, Any]]]:
    """Return the weights of the leading fit and the others, and how the others differ."""
    others = [] if value is None else value
    if not isinstance(others, list | tuple) or not all(isinstance(o, Mapping) for o in others):
        raise InputError(f"blend must be a list of dicts, each with a weight; got {value!r}.")
    weights = [non_negative("Each weight in blend", other.get("weight")) for other in others]
    if sum(weights) > 1 + ROUNDING:
        raise InputError(f"The weights in blend must add up to one at most; got {weights}.")
    changes = [{k: v for k, v in other.items() if k != "weight"} for other in others]
    return [max(1 - sum(weights), 0.0), *weights], changes


def need_rows(given: Any) -> bool:
    """Whether some parameters, or their other fits, ask for what sums cannot give."""
    if not isinstance(given, Mapping):
        return False
    words = [value for value in given.values() if isinstance(value, str)]
    others = given.get("pilot"), *blend(given.get("blend"))[1]
    return "huber" in words or "frobenius" in words or any(map(need_rows, others))


def penalty_factors(value: Any, schema: Schema) -> Floats:
    """Return one factor per response and design column, with zero for covariates."""
    q, p = len(schema.latent_names), schema.modality.size
    factors = np.ones((q, p))
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        value = value.to_dict()
    if isinstance(value, Mapping):
        factors *= _named_factors(value, schema)
    elif value is not None:
        factors *= _positional_factors(value, schema)
    if not (factors >= 0).all():
        raise InputError("Every penalty_factor must be zero or more.")
    factors[:, schema.is_covariate] = 0.0
    return np.minimum(factors, INFINITE, out=factors)


def _named_factors(given: Mapping[Any, Any], schema: Schema) -> Floats:
    """Factors by modality or column name. A column's overrides its modality's."""
    factors = np.ones(schema.modality.size)
    tables = (
        (schema.modality_names, schema.modality),
        (schema.input_labels, schema.source),
        (schema.feature_names, np.arange(factors.size)),
    )
    unknown = set(given).difference(*(names for names, _ in tables))
    if unknown:
        raise InputError(
            f"penalty_factor names no modality or column: {sorted(map(str, unknown))}."
        )
    for names, codes in tables:
        values = _numbers("penalty_factor", [given.get(name, 1.0) for name in names])
        named = np.array([name in given for name in names])[codes]
        factors[named] = values[codes[named]]
    return factors


def _positional_factors(given: Any, schema: Schema) -> Floats:
    q, p = len(schema.latent_names), schema.modality.size
    if isinstance(given, pd.DataFrame):
        for frame in (given, given.T):
            if (set(frame.index), set(frame.columns)) == (
                set(schema.latent_names),
                set(schema.feature_names),
            ):
                given = frame.loc[schema.latent_names, schema.feature_names]
    values = _numbers("penalty_factor", given)
    if values.shape in ((p,), (q, p)):
        return values
    if values.shape == (p, q):
        return values.T
    if values.shape == (schema.n_inputs,):
        return values[schema.source]
    if values.shape == (len(schema.modality_names),):
        return values[schema.modality]
    raise InputError(
        f"penalty_factor has shape {values.shape}. Give one value per predictor ({p}), per "
        f"modality ({len(schema.modality_names)}), or per entry of coef_ ({q}, {p})."
    )


def _numbers(name: str, value: Any) -> Floats:
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}") from None
