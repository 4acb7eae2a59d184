"""The estimator that tunes itself."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from multidiscom import streaming
from multidiscom._typing import Floats
from multidiscom.estimators import parameters
from multidiscom.estimators.assembly import assemble, coefficients
from multidiscom.estimators.base import BaseDISCOM, view
from multidiscom.estimators.fixed import arguments
from multidiscom.estimators.reading import read_training
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.census import Census
from multidiscom.inputs.responses import Request
from multidiscom.result import Result, Tuning
from multidiscom.tuning.balance import Balanced
from multidiscom.tuning.search import Space
from multidiscom.tuning.selection import select
from multidiscom.tuning.shapes import best_shape
from multidiscom.tuning.splits import Splits, cross_validation_splits, no_splits, validation_splits
from multidiscom.tuning.training import Chosen
from multidiscom.tuning.workers import workers


class MultiDISCOMCV(BaseDISCOM):
    """`MultiDISCOM`, with its penalties chosen from the data.

    It fits a reweighted lasso, an elastic net and a ridge, the last two with a variance for each
    modality. Held-out rows weigh the three, and the first stands alone where it is as good. They
    are predicted from the modalities they have, so no row need be complete.

    ``moments="pairwise", penalty="l1", ridge=0`` is the published estimator.

    Parameters
    ----------
    modalities, covariates, formula, id_column, missing, weight_type, families
        As in `MultiDISCOM`.
    precision, penalty_factor, penalize_diagonal, standardize, presence, tol, max_iter
        Likewise, but `presence` is "auto" by default.
    shape : "linear", "additive" or "interactions", default="linear"
        As in `MultiDISCOM`. The linear fit stays a candidate, and `shape_` says which was kept.
    lambdas_b : int or sequence, default=30
        The number of values of λ_B on each path, which is left once its error has turned upward,
        or the values themselves, all of which are tried.
    lambdas_c : int or sequence, default=5
        The same for λ_C. Of an automatic grid, the ridge takes the largest, the plain fit
        the next, and the reweighted ones the smallest; with `penalty="l1"`, all are tried.
    covariance_weights : "auto", "per_modality", "frobenius" or tuple, default="auto"
        "auto" tunes (α1, α2, α3) among the feasible ones; "per_modality" then tunes α1 for each
        modality. The others are as in `MultiDISCOM`.
    network : "refit" or "precision", default="refit"
        As in `MultiDISCOM`. Held-out error says little of C, hence the other default.
    moments : "auto", "pairwise", "huber" or "likelihood", default="auto"
        "auto" is the likelihood, or pairwise moments if `covariance_weights` are given.
    penalty : "auto", "l1", "adaptive" or "adaptive_rows", default="auto"
    ridge : "auto" or float, default="auto"
        An "auto" penalty is both a plain and a reweighted lasso. An "auto" ridge learns each
        modality's `variances` for the plain one, and adds a ridge with no lasso: so `ridge=0` keeps
        the fit sparse. The fits are averaged, or under another `criterion` or `rule` the best
        lasso is kept. With the default `penalty`, `precision` and `criterion`, the rank and
        `stretch` are chosen too.
    cv : int, fold labels, splitter or iterable, default=5
        A count makes folds that balance the missing patterns and keep `groups` whole. Also one
        label per row, or anything scikit-learn takes.
    criterion : "cv", "bic" or "ebic", default="cv"
        "cv" is each response's held-out mean squared error over its variance, averaged, with rows
        discounted for their absent predictors; if some response is not continuous, it is the
        held-out cells' mean deviance. The others use no folds, and take `n_effective_` as the
        sample size.
    rule : "min" or "1se", default="min"
        "1se" takes the largest λ_B within a standard error of the best, on the best path.
    n_jobs : int or None, default=None
        Threads for the folds, as in joblib, whose backend in force is honoured. A small problem
        stays on one thread, where it is faster.
    random_state : int, generator or None, default=0
        Seeds the folds, which do not depend on the order of the rows.
    progress : "auto" or bool, default="auto"
        Whether to show a progress bar. "auto" shows one on a terminal, after two seconds.
    search_tol : float, default=1e-3
        `tol` for the fits that are only scored. It is tightened to 1% of a small λ_B.

    Attributes
    ----------
    cv_results_ : DataFrame
        A row per point tried, with its setting, `score` (lower is better), `std_error`, mean
        `n_nonzero`, and `converged`. Points that failed have no score, and are never chosen.
        A `blended` row scores the average, under the setting of its leading fit.
    best_index_ : int
        The chosen row of `cv_results_`.
    heldout_r2_ : ndarray of shape (q,)
        R² on the held-out rows at the chosen point. Having been maximised, it is a little high.
        `summary().outcomes` has the measures of responses that are not continuous.
    lambda_path_, coef_path_ : ndarray of shape (L,) and (L, q, p)
        The leading fit's path on all the data, without the others in `fitted_params_["blend"]`.

    It has every attribute of `MultiDISCOM` too.

    Examples
    --------
    >>> from multidiscom import MultiDISCOMCV, datasets
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOMCV(modalities=data.modalities).fit(data.X, data.Y)
    >>> model.predict(data.X[:3]).shape
    (3, 4)
    """

    cv_results_ = view("tuning.cv_results")
    best_index_ = view("tuning.best_index")
    heldout_r2_ = view("tuning.heldout_r2")
    lambda_path_ = view("tuning.lambda_path")

    @property
    def coef_path_(self) -> Floats:
        return self.result_.slopes(self.result_.tuning.coef_path)  # type: ignore[union-attr]

    def __init__(
        self,
        *,
        modalities: Any = None,
        covariates: Any = None,
        formula: str | None = None,
        id_column: str | None = None,
        missing: Any = None,
        weight_type: str = "sampling",
        families: Any = "auto",
        shape: str = "linear",
        lambdas_b: Any = 30,
        lambdas_c: Any = 5,
        covariance_weights: Any = "auto",
        precision: Any = "joint",
        network: str = "refit",
        moments: str = "auto",
        penalty: str = "auto",
        ridge: float | str = "auto",
        penalty_factor: Any = None,
        penalize_diagonal: bool = True,
        standardize: bool = True,
        presence: bool | str = "auto",
        cv: Any = 5,
        criterion: str = "cv",
        rule: str = "min",
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: bool | str = "auto",
        tol: float = 1e-6,
        search_tol: float = 1e-3,
        max_iter: int = 1000,
    ) -> None:
        parameters.store(self, locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Tune, then fit on all of X and y.

        Parameters
        ----------
        X, y, sample_weight
            As in `MultiDISCOM.fit`.
        groups : array of shape (n,) or None, default=None
            Labels of rows that must stay in one fold, such as families or sites.
        X_val, y_val : optional
            A validation set, which replaces the folds. It may have missing values too.
        """
        if streaming.is_dask(X):
            read = streaming.read_dask(self, X, y, sample_weight, groups, (X_val, y_val))
            self.result_ = self._fit_splits(*read)
        else:
            data = read_training(self, X, y, sample_weight, groups)
            self.result_ = self._fit_rows(data, X_val, y_val)
        return self

    def _split(
        self, data: Dataset, fitted: Balanced, keep_rows: bool, X_val: Any = None, y_val: Any = None
    ) -> Splits:
        if (X_val is None) != (y_val is None):
            raise InputError("A validation set needs both X_val and y_val.")
        if X_val is not None:
            if self.criterion != "cv":
                raise InputError(f"criterion={self.criterion!r} uses no validation set. Drop one.")
            held_out = self._balanced(data.schema.align(X_val, y_val))
            return validation_splits(fitted, held_out, keep_rows)
        if self.criterion == "cv":
            return cross_validation_splits(data, fitted, self.cv, self.random_state, keep_rows)
        return no_splits(fitted, keep_rows)

    def _fit_splits(
        self, schema: Schema, splits: Splits, census: Census, rows: Dataset | None = None
    ) -> Result:
        criterion = parameters.choice("criterion", self.criterion, ("cv", "bic", "ebic"))
        rule = parameters.choice("rule", self.rule, ("min", "1se"))
        if rule == "1se" and criterion != "cv":
            raise InputError("rule='1se' needs criterion='cv': the others have no standard error.")
        options, space = self._options(schema), self._space(schema)
        loose = max(parameters.non_negative("search_tol", self.search_tol), options.tol)
        automatic = self.progress == "auto"
        bar = tqdm(
            desc="multidiscom: tuning",
            unit=" fits",
            delay=2 if automatic else 0,
            disable=None if automatic else not parameters.flag("progress", self.progress),
            leave=False,
        )
        work = len(options.factor) * sum(part.values.size for part in splits.pick(splits.whole))
        with bar, workers(self.n_jobs, work) as mapper:
            loosely = replace(options, tol=loose, penalised=bool(np.any(space.lambdas_b)))
            run = partial(select, criterion=criterion, rule=rule, mapper=mapper, report=bar.update)
            shape, found, scores = best_shape(splits, loosely, space, self.shape, run)
            training = found.training
            given = {"penalty": space.penalty, "ridge": space.ridge}
            tuning = Tuning(
                found.results,
                found.best_index,
                found.heldout_r2,
                np.array(list(found.path)),
                np.array([coefficients(training, fit) for fit in found.path.values()]),
                criterion,
                rule,
                len(splits.folds),
                [name for name, value in given.items() if value == "auto"],
                scores,
                found.measures,
            )
            chosen = Chosen(training, found.members, 1.0, found.solution)
            shared = arguments(self) | {"shape": shape, "stretch": found.stretch}
            return assemble(shared, schema, census, rows, chosen, tuning)

    def _space(self, schema: Schema) -> Space:
        automatic = isinstance(self.ridge, str) and self.ridge == "auto"
        moments = parameters.choice("moments", self.moments, ("auto", *parameters.MOMENTS))
        if moments == "auto":
            moments = "pairwise" if Request.of(self).numbers_are_continuous else "likelihood"
        rules = ("auto", "per_modality", "frobenius")
        weights = parameters.covariance_weights(self.covariance_weights, moments, schema, rules)
        penalty = parameters.choice("penalty", self.penalty, ("auto", *parameters.PENALTIES))
        joint = isinstance(self.precision, str) and self.precision == "joint"
        return Space(
            moments,
            weights,
            penalty,
            "auto" if automatic else parameters.non_negative("ridge", self.ridge),
            (self.criterion, self.rule) == ("cv", "min")
            and (penalty == "auto" or (penalty == "l1" and automatic)),
            joint and (penalty, self.criterion) == ("auto", "cv"),
            parameters.grid("lambdas_b", self.lambdas_b),
            parameters.grid("lambdas_c", self.lambdas_c),
            self.tol,
        )
