"""Checks that the functions of this package share."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from multidiscom._typing import Ints
from multidiscom.estimators import parameters
from multidiscom.estimators.base import BaseDISCOM
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.messages import listing
from multidiscom.inputs.variables import Design
from multidiscom.result import Result


def aligned(
    model: Any, X: Any, Y: Any, sample_weight: Any, groups: Any, strata: Any = None
) -> Dataset:
    """Return the data in the columns of a fitted model."""
    if not isinstance(model, BaseDISCOM):
        raise InputError(
            f"model must be a fitted MultiDISCOM or MultiDISCOMCV, not {type(model).__name__}."
        )
    check_is_fitted(model)
    X, variables = X if isinstance(X, Design) else (X, [])
    data, census = model.schema_.align(X, Y, sample_weight, groups, strata), model.result_.census
    data.variables.extend(variables)
    # Without them, the standard errors and folds would be silently wrong.
    if census.weighted and data.weight is None:
        raise InputError(
            "The model was fitted with sample_weight, so pass the weights again. To do without "
            "them, pass weights of one."
        )
    if census.grouped and data.groups is None:
        raise InputError(
            "The model was fitted with groups, so pass the groups again. To treat the rows as "
            "independent, give each a group of its own."
        )
    counted = data.weight is not None and model.result_.fitted_params["weight_type"] == "frequency"
    if counted and data.strata is not None:
        raise InputError("strata go with sampling weights, and this model's count repeated rows.")
    return data


def unpenalised(result: Result) -> Ints:
    """Return the design columns that every regression has, such as the covariates."""
    factors = parameters.penalty_factors(result.fitted_params["penalty_factor"], result.schema)
    return np.flatnonzero(~factors.all(axis=0))


def positions(predictors: Any, schema: Schema) -> Ints:
    """Return the design columns behind some names or positions of columns, or of modalities."""
    every = np.arange(schema.source.size)
    named = {name: every[schema.modality == k] for k, name in enumerate(schema.modality_names)}
    named |= schema.terms.named_columns() if schema.terms else {}
    inputs = np.split(every, np.flatnonzero(np.diff(schema.source)) + 1)
    for names, columns in ((schema.input_labels, inputs), (schema.feature_names, every[:, None])):
        named.update(zip(names, columns, strict=True))
    return looked_up(
        predictors,
        {**dict(enumerate(inputs)), **named},
        "predictors must list names or positions of columns of X, or names of modalities or of a "
        "formula's terms",
    )


def looked_up(keys: Any, lookup: dict[Any, Any], rule: str) -> Ints:
    """Return the distinct positions under one or more keys, or under all of them for None."""
    given = [keys] if np.isscalar(keys) else list(lookup if keys is None else keys)
    unknown = [key for key in given if isinstance(key, bool | np.bool_) or key not in lookup]
    if unknown or not given:
        raise InputError(f"{rule}; got {listing(unknown) or 'none'}.")
    return np.unique(np.hstack([lookup[key] for key in given]))


def progress_bar(progress: Any, task: str, total: int) -> tqdm:
    """Return a bar that, if `progress` is "auto", shows only on a terminal after two seconds."""
    automatic = isinstance(progress, str) and progress == "auto"
    return tqdm(
        desc=f"multidiscom: {task}",
        total=total,
        delay=2 if automatic else 0,
        disable=None if automatic else not parameters.flag("progress", progress),
        leave=False,
    )
