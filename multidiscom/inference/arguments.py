"""Checks that the functions of this package share."""

from typing import Any

from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from multidiscom.estimators import parameters
from multidiscom.estimators.base import BaseDISCOM
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.inputs.variables import Design


def aligned(model: Any, X: Any, Y: Any, sample_weight: Any, groups: Any) -> Dataset:
    """Return the data in the columns of a fitted model."""
    if not isinstance(model, BaseDISCOM):
        raise InputError(
            f"model must be a fitted MultiDISCOM or MultiDISCOMCV, not {type(model).__name__}."
        )
    check_is_fitted(model)
    X, variables = X if isinstance(X, Design) else (X, [])
    data, census = model.schema_.align(X, Y, sample_weight, groups), model.result_.census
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
    return data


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
