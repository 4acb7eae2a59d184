"""The estimator at given penalties."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from inspect import signature
from math import inf
from typing import Any, Self

from multidiscom import streaming
from multidiscom.estimators import parameters
from multidiscom.estimators.assembly import assemble
from multidiscom.estimators.base import BaseDISCOM
from multidiscom.estimators.reading import read_training
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.census import Census
from multidiscom.moments.pairwise import Weights
from multidiscom.moments.weights import require_feasible
from multidiscom.result import Result
from multidiscom.tuning.blend import blended
from multidiscom.tuning.grids import default_penalties, most_lambda_c
from multidiscom.tuning.problems import solver_for
from multidiscom.tuning.rank import adjusted
from multidiscom.tuning.shapes import expanded
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Chosen, Member, Setting, Training

_PENALTIES = ("lambda_b", "lambda_c", "penalty", "ridge", "variances", "pilot")
_SETTING = (*_PENALTIES, "moments", "covariance_weights")


class MultiDISCOM(BaseDISCOM):
    """Sparse regression of several responses on block-missing predictors, at given penalties.

    Minimises, over coefficients B (p × q) and a definite precision C (q × q) with bounded diagonal,

        tr[C R(B)] - log det C + lambda_b ‖B‖₁ + lambda_c ‖C‖₁ + ridge ‖B‖²,

    where R(B) = Σ_YY - B'Σ_XY - Σ_XY'B + B'Σ_XX B and ‖·‖₁ sums absolute entries. With its
    defaults it is the published Multi-DISCOM estimator.

    Parameters
    ----------
    lambda_b, lambda_c : float or None, default=None
        The penalties on B and C. None takes the theory's rate for the data's size, untuned.
    modalities : dict, sequence or None, default=None
        A dict of name to column names or positions, or one label per column. None takes the tables
        of a dict X, or else the blocks of columns that go missing together.
    covariates : sequence or None, default=None
        Names or positions of the columns to adjust for, which are not penalised.
    formula : str or None, default=None
        The responses and terms, as in `from_formula`. X and y are then raw tables.
    id_column : str or None, default=None
        The column of subject ids, in tables that do not have them as their index. None takes the
        one column of text or whole numbers that several tables share.
    missing : list, dict or None, default=None
        Codes that mean missing, such as -999: a list for all columns, or a dict by column, where
        an empty list says that a column has none.
    weight_type : "sampling" or "frequency", default="sampling"
        Whether only the ratios of `sample_weight` matter, or the weights count repeated rows.
    families : "auto", a family or dict, default="auto"
        A family is "continuous", "binary", "ordinal", "classes" or "count"; or a `Binary`,
        `Ordinal`, `Count`, `Censored` or `Survival`. A dict gives one to each response that it
        names, and "auto" to the rest. "auto" makes two values binary, an ordered categorical
        ordinal, and other labels classes; under pairwise or Huber moments it keeps numbers
        continuous. If any response is not continuous, likelihood moments take the place of
        pairwise ones.
    shape : "linear", "additive" or "interactions", default="linear"
        Straight lines; or smooth curves too; or curves and pairwise interactions too. A fit that
        bends has no `coef_`: read it by `summary`, `predict_terms` and `multidiscom.plot.curves`.
    covariance_weights : "auto", "frobenius" or tuple, default="auto"
        (α1, α2, α3) multiply the pairwise moments within modalities, between them, and with the
        responses. α1 may be a dict or sequence with one value per modality. "auto" is a feasible
        choice by rule, and ones for complete data. "frobenius" is Proposition 2.1's. Likelihood
        moments take no weights.
    precision : "joint", "identity", "two_step" or array of shape (q, q), default="joint"
        Estimate C with B; fit the responses separately; estimate C once, from the separate fits;
        or hold C at a matrix in the data's units.
    network : "precision" or "refit", default="precision"
        Where `partial_correlations_` come from: C itself, or a graphical lasso on the final
        residuals, with a penalty set to keep out edges due to chance.
    moments : "pairwise", "huber" or "likelihood", default="pairwise"
        Mean products over the rows that have both columns; their robust version; or expected
        products under the observed-data likelihood.
    penalty : "l1", "adaptive" or "adaptive_rows", default="l1"
        The adaptive penalties lighten each term of ‖B‖₁ by the size, in a first fit, of that entry
        or of that predictor's whole row.
    ridge : float, default=0
        The weight of the sum of squared penalised coefficients. After a first fit, it too is
        lighter on the predictors that mattered there.
    variances : dict, sequence or None, default=None
        For each modality, the variance of its standardised effects over that of the errors.
        `ridge` then multiplies the ridge that this normal prior implies.
    pilot : dict or None, default=None
        How the first fit differs from this one: any of `lambda_b`, `lambda_c`, `moments`,
        `covariance_weights`, `penalty` (default "l1"), `ridge`, `variances` and `pilot`. With
        `penalty="l1"` and no `pilot`, there is no first fit.
    blend : list of dict or None, default=None
        Other fits, whose coefficients are averaged with this one's. Each has a `weight`, and says
        how it differs as `pilot` does. This fit has the rest of the weight, and gives C.
    rank : int or None, default=None
        After the fit, the penalised coefficients are projected onto this many directions among
        the responses. Zeros stay zero.
    stretch : float, default=1
        Then the penalised coefficients of responses that have no unit are
        multiplied by this. `MultiDISCOMCV` sets it so that held-out chances are calibrated.
    borrowing : float, default=1
        In `predict`, how far an absent predictor moves from its mean toward its mean given the
        observed ones.
    penalty_factor : array, dict or None, default=None
        Multiplies the terms of ‖B‖₁: one value per predictor, modality or entry of `coef_`, or a
        dict by column or modality name. Zero leaves a term unpenalised. It is not rescaled.
    penalize_diagonal : bool, default=True
        Whether ‖C‖₁ includes the diagonal.
    standardize : bool, default=True
        Whether the penalties apply to X and Y scaled to unit variance. Results are in the data's
        units either way.
    presence : bool or "auto", default=False
        Whether lacking a modality shifts a prediction, where the rows clearly show that it should.
        "auto" needs likelihood moments and rows in memory. It leaves out a shift so large that
        the response seems to have decided who was measured.
    tol : float, default=1e-6
        The largest violation of the optimality conditions, on standardised columns.
    max_iter : int, default=1000
        The most alternations of the coefficient and precision steps.

    Attributes
    ----------
    coef_ : ndarray of shape (q, p), or (p,) for a one-dimensional Y
        A response with K classes has K - 1 rows. `schema_.latent_names` names the rows.
    families_ : dict
        The name of each response's family.
    thresholds_ : dict
        Those of each binary, ordinal or survival response, on the scale of its coefficients. A
        count has 0, and then any estimated dispersion.
    intercept_ : ndarray of shape (q,), or float
    absence_ : DataFrame of shape (q, modalities)
        What lacking each modality adds, on the scale of `coef_`. See `presence`.
    precision_, covariance_ : ndarray of shape (q, q)
        C and its inverse. A penalised diagonal inflates the variances by `lambda_c`.
    partial_correlations_ : ndarray of shape (q, q)
        The residual network.
    residual_covariance_ : ndarray of shape (q, q)
        R(B).
    shape_, lambda_b_, lambda_c_, ridge_, rank_, moments_, penalty_, covariance_weights_, borrowing_
        The values used.
    result_ : Result
        The frozen result, of which the other attributes are read-only views.
    fitted_params_ : dict
        The arguments of the `MultiDISCOM` that gives this fit.
    converged_, optimality_, n_iter_, objective_
        Whether `tol` was met, the largest violation, the alternations taken, and the objective.
    at_bound_ : bool
        Whether C is held by its bound, a sign that the penalties are too small.
    patterns_ : DataFrame
        The modalities present in each missing pattern, and its count `n`.
    n_samples_, n_effective_ : int, float
        The number of rows, and the (weighted) number that have a response.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(0.05, 0.05, modalities=data.modalities).fit(data.X, data.Y)
    >>> model.coef_.shape
    (4, 31)
    """

    def __init__(
        self,
        lambda_b: float | None = None,
        lambda_c: float | None = None,
        *,
        modalities: Any = None,
        covariates: Any = None,
        formula: str | None = None,
        id_column: str | None = None,
        missing: Any = None,
        weight_type: str = "sampling",
        families: Any = "auto",
        shape: str = "linear",
        covariance_weights: Any = "auto",
        precision: Any = "joint",
        network: str = "precision",
        moments: str = "pairwise",
        penalty: str = "l1",
        ridge: float = 0.0,
        variances: Any = None,
        pilot: Mapping[str, Any] | None = None,
        blend: Sequence[Mapping[str, Any]] | None = None,
        rank: int | None = None,
        stretch: float = 1.0,
        borrowing: float = 1.0,
        penalty_factor: Any = None,
        penalize_diagonal: bool = True,
        standardize: bool = True,
        presence: bool | str = False,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> None:
        parameters.store(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or data frame of shape (n, p), or dict of tables
            Predictors, with NaN for missing values. A dict has a table per modality, joined by id.
        y : array or data frame of shape (n, q) or (n,)
            Responses, with NaN for missing values.
        sample_weight : array of shape (n,) or None, default=None
            Read as `weight_type` says.
        """
        if streaming.is_dask(X):
            self.result_ = self._fit_splits(*streaming.read_dask(self, X, y, sample_weight))
        else:
            self.result_ = self._fit_rows(read_training(self, X, y, sample_weight, None))
        return self

    def _fit_splits(
        self, schema: Schema, splits: Splits, census: Census, rows: Dataset | None = None
    ) -> Result:
        borrowing = parameters.non_negative("borrowing", self.borrowing)
        stretch = parameters.non_negative("stretch", self.stretch)
        rank = None if self.rank is None else parameters.count("rank", self.rank)
        options = replace(self._options(schema), penalised=self.lambda_b != 0)
        if self.shape != "linear":
            splits = expanded(splits, options, self.shape)
        training = splits.training(splits.whole, options)
        given = {name: getattr(self, name) for name in _SETTING}
        setting, level = self._setting(given, schema, training)
        # A penalty the user left open is raised until the problem is well posed.
        for retries in range(10 if self.lambda_c is None and self.penalize_diagonal else 0, -1, -1):
            solution = solver_for(training, setting).solve(
                level, self.tol, self.max_iter, retries > 0
            )
            if not (solution.at_bound and retries):
                break
            setting = setting._replace(lambda_c=2 * setting.lambda_c)
        weights, changes = parameters.blend(self.blend)
        members = [Member(weights[0], setting._replace(rank=rank), level, solution)]
        for weight, own in zip(weights[1:], changes, strict=True):
            setting, level = self._changed(given, "blend", own, schema, training)
            solution = solver_for(training, setting).solve(level, self.tol, self.max_iter)
            members.append(Member(weight, setting, level, solution))
        solution = blended(training, [member.solution for member in members], weights)
        chosen = Chosen(training, members, borrowing, adjusted(training, solution, rank, stretch))
        return assemble(arguments(self) | {"stretch": stretch}, schema, census, rows, chosen, None)

    def _setting(
        self, given: dict[str, Any], schema: Schema, training: Training
    ) -> tuple[Setting, float]:
        moments = parameters.choice("moments", given["moments"], parameters.MOMENTS)
        if schema.families and moments == "pairwise":
            moments = "likelihood"
        penalty = parameters.choice("penalty", given["penalty"], parameters.PENALTIES)
        weights = parameters.covariance_weights(
            given["covariance_weights"], moments, schema, ("auto", "frobenius")
        )
        if isinstance(weights, Weights) and (products := training.source(moments).products):
            require_feasible([products], weights)
        pilot = None
        if penalty != "l1" or given["pilot"] is not None:
            pilot = self._changed(given, "pilot", given["pilot"] or {}, schema, training)
        lambda_b, lambda_c = given["lambda_b"], given["lambda_c"]
        if lambda_b is None or lambda_c is None:
            default_b, default_c = default_penalties(training, moments)
            lambda_b = default_b if lambda_b is None else lambda_b
            lambda_c = default_c if lambda_c is None else lambda_c
        ridge = parameters.non_negative("ridge", given["ridge"])
        most = inf if given.get("is_pilot") else most_lambda_c(training, moments)
        lambda_c = min(parameters.non_negative("lambda_c", lambda_c), most)
        variances = parameters.variances(given["variances"], schema)
        setting = Setting(moments, weights, penalty, ridge, lambda_c, pilot, None, variances)
        return setting, parameters.non_negative("lambda_b", lambda_b)

    def _changed(
        self, given: dict[str, Any], name: str, changes: Any, schema: Schema, training: Training
    ) -> tuple[Setting, float]:
        """Return the setting of another fit, which says how it differs from a plain one."""
        if not isinstance(changes, Mapping) or not set(changes) <= set(_SETTING):
            raise InputError(f"{name} must be a dict with keys among {_SETTING}; got {changes!r}.")
        plain = {"penalty": "l1", "pilot": None, "is_pilot": name == "pilot"}
        return self._setting({**given, **plain, **changes}, schema, training)


def arguments(model: BaseDISCOM) -> dict[str, Any]:
    """Return copies of those of an estimator's parameters that `MultiDISCOM` takes."""
    names = signature(MultiDISCOM).parameters
    return {name: deepcopy(value) for name, value in vars(model).items() if name in names}


def fit_at(params: Mapping[str, Any], data: Dataset) -> Result:
    """Fit rows that have been read already, at some `fitted_params_`.

    Their schema says what the columns are, so the parameters that name columns are not read, but
    for `penalty_factor`. Weights that do not suit these rows raise `IndefiniteError`.
    """
    return MultiDISCOM(**params)._fit_rows(data)
