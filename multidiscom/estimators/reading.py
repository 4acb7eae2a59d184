"""How an estimator's parameters turn the arguments of `fit` into checked data."""

from typing import Any

from multidiscom import limits
from multidiscom.inputs import Dataset, prepare, warn_about


def read_training(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
    """Return the training data, after every check of it."""
    limits.require_room_to_read(X)
    if estimator.formula is not None:
        from multidiscom.inputs.formulas import read_formula  # formulaic is slow to import

        data = read_formula(estimator, X, y, sample_weight, groups)
    else:
        data = prepare(
            X,
            y,
            estimator.modalities,
            estimator.covariates,
            sample_weight,
            groups,
            missing=estimator.missing,
            id_column=estimator.id_column,
        )
    limits.require_room_to_fit(estimator, data)
    warn_about(data)
    return data
