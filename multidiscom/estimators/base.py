"""What both estimators share: the course of a fit, views of its result, reports and saving."""

from copy import copy, deepcopy
from operator import attrgetter
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from multidiscom import persistence, streaming
from multidiscom._typing import Floats
from multidiscom.estimators import parameters
from multidiscom.estimators.misfit import with_misfits
from multidiscom.estimators.predicting import Predicting
from multidiscom.estimators.presence import with_presence
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.census import Census
from multidiscom.inputs.messages import listing
from multidiscom.inputs.responses import Request
from multidiscom.report.equation import Equation, equation
from multidiscom.report.methods import paragraph
from multidiscom.report.summary import Summary, summarize
from multidiscom.result import Result
from multidiscom.terms.expansion import SHAPES
from multidiscom.tuning.balance import Balanced, balanced
from multidiscom.tuning.shapes import require_linear
from multidiscom.tuning.splits import Splits, no_splits
from multidiscom.tuning.training import Options


def view(path: str) -> Any:
    """Return a read-only attribute that shows a part of the result."""
    return property(attrgetter(f"result_.{path}"))


def _used(name: str) -> Any:
    return property(lambda model: model.result_.fitted_params[name])


def as_fitted(model: Any) -> Any:
    """Return a fitted model with the parameters that it was fitted with, or else what was given."""
    if isinstance(model, BaseDISCOM) and hasattr(model, "result_"):
        return copy(model).set_params(**model._settings)
    return model


class BaseDISCOM(Predicting, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A fitted Multi-DISCOM model, however its penalties were chosen."""

    schema_ = view("schema")
    fitted_params_ = view("fitted_params")
    precision_ = view("precision")
    covariance_ = view("covariance")
    residual_covariance_ = view("residual_covariance")
    partial_correlations_ = view("partial_correlations")
    prediction_at_mean_ = view("prediction_at_mean")
    predictor_model_ = view("predictor_model")
    y_scale_ = view("y_scale")
    patterns_ = view("census.patterns")
    n_samples_ = view("census.n_rows")
    n_effective_ = view("n_effective")
    n_features_in_ = view("schema.n_inputs")
    objective_ = view("objective")
    optimality_ = view("optimality")
    n_iter_ = view("n_iter")
    converged_ = view("converged")
    at_bound_ = view("at_bound")
    lambda_b_ = _used("lambda_b")
    lambda_c_ = _used("lambda_c")
    shape_ = _used("shape")
    ridge_ = _used("ridge")
    rank_ = _used("rank")
    moments_ = _used("moments")
    penalty_ = _used("penalty")
    borrowing_ = _used("borrowing")
    covariance_weights_ = _used("covariance_weights")

    @property
    def result_(self) -> Result:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._result

    @result_.setter
    def result_(self, result: Result) -> None:
        self._result = result
        # The parameters are frozen with it, since `set_params` only prepares the next fit. The two
        # that may be generators are not copied.
        self._settings = {
            name: value if name in ("cv", "random_state") else deepcopy(value)
            for name, value in self.get_params(deep=False).items()
        }

    @property
    def coef_(self) -> Any:
        return self._as_given(self.result_.slopes(self.result_.coef))

    @property
    def intercept_(self) -> Any:
        return self._as_given(self.result_.intercept)

    @property
    def families_(self) -> dict[str, str]:
        pairs = zip(self.schema_.response_names, self.schema_.layout.families, strict=True)
        return {name: family.name for name, family in pairs}

    @property
    def thresholds_(self) -> dict[str, Floats]:
        pairs = zip(self.schema_.response_names, self.result_.cuts, strict=True)
        return {name: cuts.copy() for name, cuts in pairs if cuts.size}

    @property
    def absence_(self) -> pd.DataFrame:
        rows, columns = self.schema_.latent_names, self.schema_.modality_names
        shifts = self.result_.absence
        return pd.DataFrame(0.0 if shifts is None else shifts, rows, columns)

    @property
    def x_scale_(self) -> Floats:
        return self.predictor_model_.scale[: len(self.schema_.feature_names)]

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self.schema_.input_names is None:
            raise AttributeError("X had no column names, so there is no feature_names_in_.")
        return np.array(self.schema_.input_names, dtype=object)

    def fit_chunks(
        self,
        source: Any,
        responses: Any = None,
        *,
        predictors: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        folds: Any = None,
    ) -> Self:
        """Fit in one pass over data that need not fit in memory.

        Parameters
        ----------
        source : iterable, path or Dask collection
            Chunks of rows, each a table or a pair (X, Y); a Parquet file or folder; or a Dask data
            frame or array.
        responses : column or list of columns
            The responses, by name or position. Pairs need none.
        predictors : list of columns or None, default=None
            None takes every column that plays no other part.
        sample_weight, groups, folds : column or None, default=None
            The columns of weights, of labels that stay in one fold, and of fold labels. Without
            `folds`, the folds are those of `multidiscom.chunk_folds`.
        """
        require_linear(self.shape)
        roles = streaming.Roles(responses, predictors, sample_weight, groups, folds)
        self.result_ = self._fit_splits(*streaming.read_chunks(self, source, roles))
        return self

    def summary(self, effects: pd.DataFrame | None = None) -> Summary:
        """Return the missing patterns, tuning, coefficients, residual network and held-out R².

        Parameters
        ----------
        effects : DataFrame, optional
            The result of `infer`, whose odds, hazard and rate ratios are then printed too.
        """
        return summarize(self, effects=effects)

    def equation(self, modalities: Any = None, times: Any = None) -> Equation:
        """Return the intercepts and slopes for subjects who have just some modalities, each whole.

        Printed, it also says how a score becomes a prediction or a risk, for a spreadsheet.

        Parameters
        ----------
        modalities : list of str or None, default=None
            None takes them all.
        times : number, sequence or None, default=None
            Of a survival response's baseline. By default, about ten over the follow-up.

        Returns
        -------
        Equation
            A data frame: the row `intercept` and a row per predictor, by the rows of `coef_`.
        """
        return equation(self.result_, modalities, times)

    def methods(self, *results: Any) -> str:
        """Return a paragraph for a paper's Methods section, which describes this fit.

        Parameters
        ----------
        results : DataFrame or Stability
            What `infer`, `contrast`, `sensitivity` or `stability_selection` returned. The paragraph
            then describes those analyses too.
        """
        return paragraph(self.result_, results)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file that `multidiscom.load` and the R package read.

        Parameters
        ----------
        path : str or path
        """
        persistence.save(self, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def _options(self, schema: Schema) -> Options:
        parameters.choice("shape", self.shape, SHAPES)
        parameters.choice("network", self.network, ("precision", "refit"))
        if not isinstance(self.presence, bool | np.bool_):
            parameters.choice("presence, if not True or False,", self.presence, ("auto",))
        if schema.families and not (
            isinstance(self.precision, str) and self.precision in ("joint", "identity")
        ):
            raise InputError(
                f"{listing(schema.families)} is not continuous, so precision must be 'joint' or "
                "'identity'. To fit its values as numbers, pass families='continuous'."
            )
        return Options(
            schema.modality,
            parameters.penalty_factors(self.penalty_factor, schema),
            parameters.precision(self.precision, schema),
            parameters.flag("penalize_diagonal", self.penalize_diagonal),
            parameters.flag("standardize", self.standardize),
            parameters.non_negative("tol", self.tol),
            parameters.count("max_iter", self.max_iter),
            parameters.choice("weight_type", self.weight_type, ("sampling", "frequency"))
            == "frequency",
            schema.source,
            schema.layout,
        )

    def _fit_rows(self, data: Dataset, *validation: Any) -> Result:
        fitted = self._balanced(data)
        splits = self._split(data, fitted, parameters.need_rows(vars(self)), *validation)
        census = Census.of(data, fitted.predictors)
        result = self._fit_splits(data.schema, splits, census, fitted.data)
        return with_misfits(with_presence(result, data, self.presence), fitted.data)

    def _balanced(self, data: Dataset) -> Balanced:
        """Return the rows to fit. The published estimator's are those given."""
        request = Request.of(self)
        if request.numbers_are_continuous and not data.schema.families:
            return Balanced(data)
        return balanced(data, request.frequencies)

    def _split(self, data: Dataset, fitted: Balanced, keep_rows: bool) -> Splits:
        return no_splits(fitted, keep_rows)

    def _fit_splits(
        self, schema: Schema, splits: Splits, census: Census, rows: Dataset | None = None
    ) -> Result:
        raise NotImplementedError
