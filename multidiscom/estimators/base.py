"""What both estimators share: views of the result, prediction, reports and saving."""

from copy import copy, deepcopy
from operator import attrgetter
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from multidiscom import streaming
from multidiscom._typing import Floats
from multidiscom.estimators import outcomes, parameters
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.census import Census
from multidiscom.inputs.messages import listing
from multidiscom.result import Result
from multidiscom.terms.expansion import SHAPES
from multidiscom.tuning.balance import Balanced, balanced
from multidiscom.tuning.shapes import require_linear
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Options

if TYPE_CHECKING:
    from multidiscom.report.summary import Summary

_SHARED_PARAMETERS = (
    "modalities",
    "covariates",
    "formula",
    "id_column",
    "missing",
    "weight_type",
    "families",
    "shape",
    "precision",
    "network",
    "penalty_factor",
    "penalize_diagonal",
    "standardize",
    "presence",
    "tol",
    "max_iter",
)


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


class BaseDISCOM(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A fitted Multi-DISCOM model, however its penalties were chosen."""

    modalities: Any
    covariates: Any
    weight_type: str
    families: Any
    shape: str
    moments: str
    covariance_weights: Any
    precision: Any
    network: str
    penalty_factor: Any
    penalize_diagonal: bool
    standardize: bool
    presence: bool | str
    tol: float
    max_iter: int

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
        return self._result

    @result_.setter
    def result_(self, result: Result) -> None:
        # The parameters are frozen with it, since `set_params` only prepares the next fit.
        self._result = result
        self._settings = self.get_params(deep=False) | self._shared_parameters()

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
        pairs = zip(self.schema_.response_names, self.result_.thresholds or (), strict=False)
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

        Returns
        -------
        self
        """
        require_linear(self.shape)
        roles = streaming.Roles(responses, predictors, sample_weight, groups, folds)
        self.result_ = self._fit_splits(*streaming.read_chunks(self, source, roles))
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the responses. Absent predictors count at their means given the observed ones.

        The prediction is the mean (continuous, censored, count), the chance of the second level
        (binary), the expected position of the level (ordinal), the position of the likeliest level
        (classes), or the median time (survival), which is infinite if the follow-up does not reach
        it. Positions count from zero. X may hold a count's exposure and a time's strata.

        Parameters
        ----------
        X : array, data frame or dict of tables
            With the fitted columns, and NaN for missing values.

        Returns
        -------
        ndarray of shape (m, q), or (m,) after a fit to a one-dimensional Y
        """
        check_is_fitted(self)
        found = self.result_.predict(self.schema_.encode(X)[0], self.schema_.given(X))
        return self._as_given(found, axis=1)

    def predict_probabilities(self, X: Any, response: str | int | None = None) -> pd.DataFrame:
        """Return the chance of each level, averaged over what absent predictors may be.

        Parameters
        ----------
        X : array, data frame or dict of tables
            As in `predict`.
        response : str, int or None, default=None
            A binary, ordinal or class response, by name or position. None takes the only one.

        Returns
        -------
        DataFrame
            A row per subject, and a column per level, in order.
        """
        check_is_fitted(self)
        return outcomes.probabilities(self.result_, X, response)

    def predict_survival(
        self, X: Any, times: Any, response: str | int | None = None
    ) -> pd.DataFrame:
        """Return the chance of no event by each time, averaged over what absent predictors may be.

        Parameters
        ----------
        X : array, data frame or dict of tables
            As in `predict`.
        times : number or sequence
            Past the end of the training data's follow-up, a chance is NaN.
        response : str, int or None, default=None
            A survival response, by name or position. None takes the only one.

        Returns
        -------
        DataFrame
            A row per subject, and a column per time.
        """
        check_is_fitted(self)
        return outcomes.survival(self.result_, X, times, response)

    def predict_incidence(
        self, X: Any, times: Any, response: str | int | None = None, cause: Any = None
    ) -> pd.DataFrame:
        """Return the chance that the first event comes by each time, and is of one cause.

        Parameters
        ----------
        X, times, response
            As in `predict_survival`.
        cause : a status or None, default=None
            None takes the only one.

        Returns
        -------
        DataFrame
            A row per subject, and a column per time.
        """
        check_is_fitted(self)
        return outcomes.incidence(self.result_, X, times, response, cause)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Return intervals for new responses, which are wider where modalities are absent.

        They allow for noise, estimation error and absent predictors. They follow the errors'
        spread along the predictions, and widen for a subject whose values are unusual. For a
        censored, ordinal, count or survival response they are quantiles of the fitted
        distribution. A binary or class response has none, and gets NaN.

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
        check_is_fitted(self)
        if not any(family.has_interval for family in self.schema_.layout.families):
            raise InputError(
                "A binary or class response has no interval. Use predict_probabilities."
            )
        design, level = self.schema_.encode(X)[0], parameters.level(level)
        lower, upper = self.result_.interval(design, level, self.schema_.given(X))
        return self._as_given(lower, axis=1), self._as_given(upper, axis=1)

    def predict_frame(self, X: Any, level: float | None = None) -> pd.DataFrame:
        """Return predictions with the subjects' ids and the responses' names.

        An ordinal response is given by the label of its median level, and classes by that of the
        likeliest. Each level of those, or of a binary response, has its chance in NAME[level].

        Parameters
        ----------
        X : array, data frame or dict of tables
            As in `predict`.
        level : float or None, default=None
            If given, each response NAME is followed by NAME_lower and NAME_upper, as in
            `predict_interval`.

        Returns
        -------
        DataFrame
        """
        check_is_fitted(self)
        return outcomes.frame(self.result_, X, None if level is None else parameters.level(level))

    def predict_terms(self, X: Any, response: str | int = 0, by: str = "term") -> pd.DataFrame:
        """Split each subject's prediction of one response into parts that add up to it.

        If the response is not continuous, they add up to the mean of its latent response.

        Parameters
        ----------
        X : array, data frame or dict of tables
            As in `predict`. A term with an absent predictor counts at its expected value.
        response : str or int, default=0
            The response's name or position.
        by : "term" or "modality", default="term"
            An interaction across two modalities is a part of its own.

        Returns
        -------
        DataFrame
            A row per subject. The column "(baseline)" is the prediction with every term at its
            training mean, and the others are the selected terms' departures from that. "(absence)"
            is any shift for the modalities that the subject lacks.
        """
        from multidiscom.report.terms import contributions

        check_is_fitted(self)
        by = parameters.choice("by", by, ("term", "modality"))
        design, ids = self.schema_.encode(X)
        return contributions(self.result_, design, ids, response, by)

    def log_likelihood(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the log-likelihood of the observed responses, given the observed predictors.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. Each row's term is multiplied by its weight.

        Returns
        -------
        float
        """
        check_is_fitted(self)
        data = self.schema_.align(X, y, sample_weight)
        terms = self.result_.log_likelihood(data.X, data.records)
        return float(terms.sum() if data.weight is None else data.weight @ terms)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the responses, each on the rows where it is observed.

        For classes it is the share of the Brier score that is saved, as it is for a binary
        response. For survival, twice the concordance less one stands in for it.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        check_is_fitted(self)
        data = self.schema_.align(X, y, sample_weight)
        weight = data.weights
        found = self.schema_.layout.measures(data.records, self.result_.forecasts(data.X), weight)
        scores = [measures.get("score", np.nan) for measures in found]
        if np.isnan(scores).all():
            raise InputError(
                "A score needs a response that is observed in at least two rows, with two "
                "different values."
            )
        return float(np.nanmean(scores))

    def summary(self, effects: pd.DataFrame | None = None) -> "Summary":
        """Return the missing patterns, tuning, coefficients, residual network and held-out R².

        Parameters
        ----------
        effects : DataFrame, optional
            The result of `infer`, whose odds, hazard and rate ratios are then printed too.
        """
        from multidiscom.report.summary import summarize

        check_is_fitted(self)
        return summarize(self, effects=effects)

    def equation(self, modalities: Any = None, times: Any = None) -> pd.DataFrame:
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
        from multidiscom.report.equation import equation

        check_is_fitted(self)
        return equation(self.result_, modalities, times)

    def methods(self, *results: Any) -> str:
        """Return a paragraph for a paper's Methods section, which describes this fit.

        Parameters
        ----------
        results : DataFrame or Stability
            What `infer`, `contrast`, `sensitivity` or `stability_selection` returned. The paragraph
            then describes those analyses too.
        """
        from multidiscom.report.methods import paragraph

        check_is_fitted(self)
        return paragraph(self.result_, results)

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
        return hasattr(self, "result_")

    def _shared_parameters(self) -> dict[str, Any]:
        return {name: deepcopy(getattr(self, name)) for name in _SHARED_PARAMETERS}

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

    def _balanced(self, data: Dataset) -> Balanced:
        """Return the rows to fit. The published estimator's are those given."""
        if not self._uses_likelihood(data.schema):
            return Balanced(data)
        return balanced(data, self.weight_type == "frequency")

    def _uses_likelihood(self, schema: Schema) -> bool:
        words = [w if isinstance(w, str) else "" for w in (self.moments, self.covariance_weights)]
        return bool(schema.families) or words[0] == "likelihood" or words == ["auto", "auto"]

    def _as_given(self, values: Floats, axis: int = 0) -> Any:
        """Drop the axis of responses if Y had none."""
        single = self.schema_.single_response and values.shape[axis] == 1
        return np.moveaxis(values, axis, 0)[0] if single else values

    def _fit_splits(
        self, schema: Schema, splits: Splits, census: Census, rows: Dataset | None = None
    ) -> Result:
        raise NotImplementedError
