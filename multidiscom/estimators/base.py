"""What both estimators share: fitted attributes in the data's units, prediction and saving."""

import warnings
from itertools import compress
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from multidiscom import streaming
from multidiscom._typing import Floats
from multidiscom.calibration import record_errors
from multidiscom.estimators import parameters
from multidiscom.exceptions import (
    BoundWarning,
    ConvergenceWarning,
    DataWarning,
    InputError,
    SizeError,
)
from multidiscom.inputs import Schema
from multidiscom.inputs.census import Census
from multidiscom.inputs.messages import listing
from multidiscom.moments.pairwise import Weights
from multidiscom.moments.weights import read_weights
from multidiscom.network import partial_correlations, refitted_network
from multidiscom.prediction import PredictorModel
from multidiscom.solver import Solution
from multidiscom.solver.path import MAX_WORKING_SET
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Options, Setting, Training

if TYPE_CHECKING:
    from multidiscom.report.summary import Summary

_SHARED_PARAMETERS = (
    "modalities",
    "covariates",
    "formula",
    "id_column",
    "missing",
    "weight_type",
    "precision",
    "network",
    "penalty_factor",
    "penalize_diagonal",
    "standardize",
    "tol",
    "max_iter",
)


class BaseDISCOM(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A fitted Multi-DISCOM model, however its penalties were chosen."""

    modalities: Any
    covariates: Any
    weight_type: str
    covariance_weights: Any
    precision: Any
    network: str
    penalty_factor: Any
    penalize_diagonal: bool
    standardize: bool
    tol: float
    max_iter: int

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

        Returns
        -------
        self
        """
        roles = streaming.Roles(responses, predictors, sample_weight, groups, folds)
        self._fit_splits(*streaming.read_chunks(self, source, roles))
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the responses. Absent predictors count at their means given the observed ones.

        Parameters
        ----------
        X : array, data frame or dict of tables
            With the fitted columns, and NaN for missing values.

        Returns
        -------
        ndarray of shape (m, q), or (m,) after a fit to a one-dimensional Y
        """
        check_is_fitted(self)
        return self._as_given(self._predict(self.schema_.encode(X)[0])[0], axis=1)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Return intervals for new responses, which are wider where modalities are absent.

        They allow for noise, estimation error and absent predictors. They cover at `level` on
        average over the subjects with each missing pattern, if the errors are roughly normal.

        Parameters
        ----------
        X : array, data frame or dict of tables
            As in `predict`.
        level : float, default=0.9
            The share of responses that the intervals should hold.

        Returns
        -------
        lower, upper : ndarray
            Each with the shape of `predict`.
        """
        from multidiscom.inference.intervals import prediction_interval

        check_is_fitted(self)
        lower, upper = prediction_interval(self, self.schema_.encode(X)[0], level)
        return self._as_given(lower, axis=1), self._as_given(upper, axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the responses, each on the rows where it is observed.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        from sklearn.metrics import r2_score

        check_is_fitted(self)
        data = self.schema_.align(X, y, sample_weight)
        weight = np.ones(len(data.Y)) if data.weight is None else data.weight
        scores = [
            r2_score(actual[seen], predicted[seen], sample_weight=weight[seen])
            for actual, predicted in zip(data.Y.T, self._predict(data.X)[0].T, strict=True)
            if (seen := ~np.isnan(actual) & (weight > 0)).sum() > 1
        ]
        if not scores:
            raise InputError("R² needs a response that is observed in at least two rows.")
        return float(np.mean(scores))

    def summary(self) -> "Summary":
        """Return the missing patterns, tuning, coefficients, residual network and held-out R²."""
        from multidiscom.report.summary import summarize

        check_is_fitted(self)
        return summarize(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file that `multidiscom.load` and the R package read.

        Parameters
        ----------
        path : str or path
        """
        from multidiscom.persistence import save

        save(self, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _predict(self, X: Floats) -> tuple[Floats, Floats]:
        """Return predictions, and the variance that absent predictors add to their errors."""
        mean, variance = self.predictor_model_.predict(X, np.atleast_2d(self.coef_))
        return mean + self.prediction_at_mean_, variance

    def _options(self, schema: Schema) -> Options:
        parameters.choice("network", self.network, ("precision", "refit"))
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
        )

    @staticmethod
    def _weights(given: Any, moments: str, schema: Schema, words: tuple[str, ...]) -> Weights | str:
        weights: Weights | str
        if isinstance(given, str):
            weights = parameters.choice("covariance_weights", given, words)
        else:
            weights = read_weights(given, schema.modality_names)
        if moments == "likelihood" and weights not in ("auto", Weights()):
            raise InputError("moments='likelihood' takes no covariance_weights. Leave them 'auto'.")
        return weights

    def _as_given(self, values: Floats, axis: int = 0) -> Any:
        """Drop the axis of responses if Y had none."""
        return values.take(0, axis) if self.schema_.single_response else values

    def _fit_splits(self, schema: Schema, splits: Splits, census: Census) -> None:
        raise NotImplementedError

    def _adopt(
        self,
        schema: Schema,
        training: Training,
        setting: Setting,
        level: float,
        borrowing: float,
        solution: Solution,
    ) -> None:
        """Set the fitted attributes. This is the one place where results return to data units."""
        self._check(solution)
        data, p = training.data, training.data.n_predictors
        pairwise = setting.moments != "likelihood"
        thin = np.r_[data.thin[:p], training.pairwise.thin_responses & pairwise]
        if thin.any():
            names = listing(compress((*schema.feature_names, *schema.response_names), thin))
            message = f"These columns have too few values to use, and get no coefficients: {names}."
            warnings.warn(message, DataWarning, stacklevel=4)
        self.schema_ = schema
        self.n_features_in_ = schema.n_inputs
        self.__dict__.pop("feature_names_in_", None)
        if schema.input_names is not None:
            self.feature_names_in_ = np.array(schema.input_names, dtype=object)
        self.x_scale_, self.y_scale_ = data.scale[:p], data.scale[p:]
        self.n_effective_ = data.labelled_size
        coef = self._coefficients(training, solution)
        center = training.moments(setting).center * data.scale
        self.predictor_model_ = PredictorModel(
            data.mean[:p], data.scale[:p], training.predictor_normal(), borrowing
        )
        self.prediction_at_mean_ = data.mean[p:] + center[p:] - coef @ center[:p]
        self.intercept_ = self._as_given(self.prediction_at_mean_ - coef @ data.mean[:p])
        self.coef_ = self._as_given(coef)
        units = np.outer(self.y_scale_, self.y_scale_)
        self.precision_ = solution.precision.matrix / units
        self.covariance_ = np.linalg.inv(solution.precision.matrix) * units
        self.residual_covariance_ = solution.residual * units
        if self.network == "refit":
            network = refitted_network(training.likelihood, solution.dense(p))
        else:
            network = partial_correlations(solution.precision.matrix)
        self.partial_correlations_ = network
        self.covariance_weights_ = tuple(training.weights(setting))
        self.lambda_b_, self.lambda_c_, self.ridge_ = level, setting.lambda_c, setting.ridge
        self.moments_, self.penalty_, self.borrowing_ = setting.moments, setting.penalty, borrowing
        self.converged_ = bool(solution.violation <= self.tol)
        self.optimality_, self.n_iter_ = float(solution.violation), max(solution.n_iter, 1)
        self.at_bound_ = solution.at_bound
        self.error_record_ = record_errors(self, training)
        # The likelihood counts a response only in the rows that have it.
        seen = data.column_weight[p:] / data.labelled_size if setting.moments == "likelihood" else 1
        self.objective_ = float(solution.objective + 2 * (seen * np.log(training.y_unit)).sum())
        self.fitted_params_ = {
            **{name: getattr(self, name) for name in _SHARED_PARAMETERS},
            **_as_parameters(training, setting, level),
            "borrowing": borrowing,
        }

    @staticmethod
    def _coefficients(training: Training, solution: Solution) -> Floats:
        data, p = training.data, training.data.n_predictors
        unit = data.scale * data.varies
        return solution.dense(p) * np.outer(unit[p:], data.varies[:p] / data.scale[:p])

    def _check(self, solution: Solution) -> None:
        if solution.too_dense:
            raise SizeError(
                f"More than {MAX_WORKING_SET} predictors would have coefficients, which is past "
                "the limit. Raise lambda_b."
            )
        if not np.isfinite(solution.violation):
            raise InputError(
                "The fit diverged, because the predictors' covariance is not positive definite. "
                "Use smaller covariance_weights, or moments='likelihood'."
            )
        if solution.violation > self.tol:
            warnings.warn(
                f"After {solution.n_iter} iterations the optimality conditions are violated by "
                f"{solution.violation:.2g}, above tol={self.tol:.2g}. Raise max_iter or the "
                "penalties.",
                ConvergenceWarning,
                stacklevel=5,
            )
        if solution.at_bound:
            warnings.warn(
                "The residual covariance is singular or indefinite at these penalties, so the "
                "precision is held by its bound and the fit is unreliable. Raise lambda_c or "
                "lambda_b, or let MultiDISCOMCV choose them.",
                BoundWarning,
                stacklevel=5,
            )


def _as_parameters(training: Training, setting: Setting, level: float) -> dict[str, Any]:
    """Return the arguments of `MultiDISCOM` that stand for a setting."""
    return {
        "lambda_b": level,
        "lambda_c": setting.lambda_c,
        "moments": setting.moments,
        "covariance_weights": tuple(training.weights(setting)),
        "penalty": setting.penalty,
        "ridge": setting.ridge,
        "pilot": setting.pilot and _as_parameters(training, *setting.pilot),
    }
