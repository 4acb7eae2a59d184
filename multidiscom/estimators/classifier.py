"""A scikit-learn classifier over one binary or class response."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from multidiscom._typing import Floats
from multidiscom.estimators import parameters
from multidiscom.estimators.base import BaseDISCOM
from multidiscom.estimators.tuned import MultiDISCOMCV
from multidiscom.exceptions import InputError, warn
from multidiscom.inputs.messages import listing, show
from multidiscom.inputs.response_checks import is_code
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.schema import native_responses


def _of_model(name: str) -> Any:
    return property(lambda classifier: getattr(classifier.model_, name))


def _labels(y: Any) -> np.ndarray:
    labels = column_or_1d(y, warn=True)
    if pd.isna(labels).any():
        raise InputError("y contains NaN. Drop those rows, or use MultiDISCOMCV, which takes gaps.")
    check_classification_targets(labels)
    return labels


def _with_ids_of(y: Any, values: np.ndarray) -> Any:
    if isinstance(y, np.ndarray):
        return values
    return pd.Series(values, y.index, name=getattr(y, "name", None))


class MultiDISCOMClassifier(ClassifierMixin, BaseEstimator):
    """`MultiDISCOMCV` for one response of labels, as a scikit-learn classifier.

    Parameters
    ----------
    modalities, covariates, id_column, weight_type, shape, lambdas_b, penalty, ridge
        As in `MultiDISCOMCV`.
    penalty_factor, cv, rule, n_jobs, random_state, progress
        Likewise.
    tol, max_iter
        Likewise, but stricter, so that chances near zero keep their digits.
    missing : list, dict or None, default=None
        Codes that mean missing in X.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    model_ : MultiDISCOMCV
        The fit, whose levels "class 0", "class 1", ... stand for `classes_`.
    coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
        Those of `model_`.

    Examples
    --------
    >>> from multidiscom import MultiDISCOMClassifier, datasets
    >>> data = datasets.load_nhanes()
    >>> seen = data.Y["hba1c"].notna()
    >>> model = MultiDISCOMClassifier().fit(data.X[seen], data.Y["hba1c"][seen] >= 6.5)
    >>> model.predict_proba(data.X[:3]).shape
    (3, 2)
    """

    coef_ = _of_model("coef_")
    intercept_ = _of_model("intercept_")
    n_iter_ = _of_model("n_iter_")
    n_features_in_ = _of_model("n_features_in_")
    feature_names_in_ = _of_model("feature_names_in_")

    def __init__(
        self,
        *,
        modalities: Any = None,
        covariates: Any = None,
        id_column: str | None = None,
        missing: Any = None,
        weight_type: str = "sampling",
        shape: str = "linear",
        lambdas_b: Any = 30,
        penalty: str = "auto",
        ridge: float | str = "auto",
        penalty_factor: Any = None,
        cv: Any = 5,
        rule: str = "min",
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: bool | str = "auto",
        tol: float = 1e-10,
        max_iter: int = 3000,
    ) -> None:
        parameters.store(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune, then fit.

        Parameters
        ----------
        X, sample_weight, groups
            As in `MultiDISCOMCV.fit`.
        y : array or series of shape (n,)
            A label for every row. For gaps in the labels, use `MultiDISCOMCV`.
        """
        y = native_responses(y)
        classes, positions = np.unique(_labels(y), return_inverse=True)
        if len(classes) == 1:
            raise InputError(
                f"y has only one class, {show(classes[0])}, so there is nothing to fit."
            )
        if codes := [each for each in classes if is_code(each)]:
            warn(f"y has the class {listing(codes)}. If that means missing, drop those rows.")
        # Labelled apart from any code for missing.
        response = _with_ids_of(y, np.char.add("class ", positions.astype(str)).astype(object))
        family = "binary" if len(classes) == 2 else "classes"
        self.model_ = MultiDISCOMCV(families=family, **self.get_params()).fit(
            X, response, sample_weight, groups
        )
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's chance of each of `classes_`, given the predictors that it has."""
        check_is_fitted(self)
        chances = self.model_.predict_probabilities(X)
        return chances.reindex(columns=self._levels, fill_value=0.0).to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest label."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labels that are predicted. Rows are matched as in `fit`."""
        check_is_fitted(self)
        y, schema = native_responses(y), self.model_.schema_
        positions = _with_ids_of(y, pd.Index(self.classes_).get_indexer(_labels(y)))
        rows = Rows.of(X, positions, schema.id_column, schema.input_labels)
        actual, weight = np.asarray(rows.Y, float)[:, 0], rows.weights(sample_weight)
        right, seen = self.predict_proba(rows.X).argmax(axis=1) == actual, ~np.isnan(actual)
        return float(np.average(right[seen], weights=None if weight is None else weight[seen]))

    @property
    def _levels(self) -> list[str]:
        return [f"class {j}" for j in range(len(self.classes_))]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def underlying(model: Any) -> Any:
    """Return a classifier's `model_` with its own labels as the levels, or a regressor as it is."""
    if isinstance(model, BaseDISCOM):
        return model
    if not isinstance(model, MultiDISCOMClassifier):
        raise InputError(f"model must be one of multidiscom's, not {type(model).__name__}.")
    check_is_fitted(model)
    found, schema = copy(model.model_), model.model_.schema_
    ((name, family),) = schema.families.items()
    labels = dict(zip(model._levels, model.classes_.tolist(), strict=True))
    families = {name: replace(family, levels=[labels[level] for level in family.levels])}
    # The codes for missing are those of X. A label may look like one.
    codes = schema.missing
    if isinstance(codes, list):
        codes = dict.fromkeys(schema.input_labels, codes)
    found.result_ = replace(found.result_, schema=replace(schema, families=families, missing=codes))
    return found
