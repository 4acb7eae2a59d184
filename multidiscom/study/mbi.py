"""MBI: penalised GMM on block-wise imputations (Xue and Qu, 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError, SizeError
from multidiscom.study.base import Baseline
from multidiscom.study.block_imputation import MIN_ROWS, BlockImputer
from multidiscom.study.imputation import leading_components
from multidiscom.study.problem import Linear, Problem, in_units, least_squared_error, stack
from multidiscom.study.scad import scad_path

MAX_PREDICTORS = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class MBI(Baseline):
    """Multiple block-wise imputation with SCAD (Xue and Qu, 2021).

    Responses are fitted one at a time.

    Each pattern's absent block is imputed once for every donor: a pattern that observes the block
    and shares a modality with it. An imputation X̂ gives the estimating equations
    ``g = mean(z (y - X̂ b))``, where z holds the shared columns. The estimate minimises
    ``Σ_patterns g' W⁻¹ g + Σ SCAD(b_j)``, with W the covariance of a pattern's stacked equations,
    reduced to its principal components.

    W depends on b, and is computed again at every step. The descent starts from SCAD-penalised
    least squares on the complete rows or, with none, on all the imputations. Patterns with no
    donor, or fewer than six rows, are left out. At most 2,000 predictors are accepted.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    criterion : {"cv", "bic"}
        Choose the penalty by held-out error (folds or a tuning set), or by the authors' BIC.
    sparse_imputation : bool
        Impute by lasso throughout. The authors do so only when least squares has too few rows.
    """

    criterion: str = "cv"
    sparse_imputation: bool = False

    def _fit(self, problem: Problem) -> Linear:
        if self.criterion not in ("cv", "bic"):
            raise InputError(f"criterion must be 'cv' or 'bic', not {self.criterion!r}.")
        if problem.sample_weight is not None or problem.schema.is_covariate.any():
            raise InputError("MBI takes neither sample weights nor unpenalised covariates.")
        if problem.X.shape[1] > MAX_PREDICTORS:
            raise SizeError(
                f"MBI takes at most {MAX_PREDICTORS} predictors, and X has {problem.X.shape[1]}. "
                "Screen the predictors first."
            )
        self.imputer_ = BlockImputer(problem.X, problem.schema.modality, self.sparse_imputation)
        return stack([self._fit_response(single.answered()) for single in problem.responses()])

    def _fit_response(self, problem: Problem) -> Linear:
        if self.criterion == "bic":
            return next(self._path(problem))
        return least_squared_error(self._path, problem, problem.filled(self.imputer_.transform))[0]

    def _path(self, problem: Problem) -> Iterator[Linear]:
        y = problem.Y[:, 0]
        groups = stack_groups(self.imputer_, problem.X, y - y.mean())
        plain = [each for each in groups if each.shared[0].all()] or groups
        pooled = np.vstack([each.least_squares() for each in plain])
        pilots = scad_path(lambda _: pooled, np.zeros(problem.X.shape[1]), _count(plain))
        start = _least_bic(pilots, plain)
        coefs = scad_path(
            lambda b: np.vstack([each.whitened(b) for each in groups]), start, _count(groups)
        )
        for standard in [_least_bic(coefs, groups)] if self.criterion == "bic" else coefs:
            yield in_units(standard[None], y.mean(), self.imputer_.scaler)


@dataclass(frozen=True)
class Group:
    """The rows of one pattern: for each imputation, ``[X̂, y]`` and the columns it shares."""

    tables: Floats
    shared: list[Mask]

    def least_squares(self) -> Floats:
        """``[A, a]`` such that ``|a - A b|²`` is the residual sum, averaged over imputations."""
        return np.concatenate(self.tables) / np.sqrt(len(self.tables))

    def whitened(self, coef: Floats) -> Floats:
        """``[A, a]`` such that ``|a - A b|²`` is ``g(b)' W(coef)⁻¹ g(b)``.

        The widest imputation's equations are reduced first. The others add the principal
        components of what those leave unexplained, up to n - 1 components in all.
        """
        n = self.tables.shape[1]
        scores, means = [], []
        for table, shared in zip(self.tables, self.shared, strict=True):
            z = table[:, :-1][:, shared]
            scores.append(z * (table @ np.append(-coef, 1))[:, None] / np.sqrt(n))
            means.append(z.T @ table / n)
        whiten = _whitener(scores[0], n - 1, 0.0)
        main = whiten.T @ means[0]
        if len(scores) == 1:
            return main
        basis, rest = scores[0] @ whiten, np.hstack(scores[1:])
        explained = basis.T @ rest
        rounding = 1e-5 * float(np.linalg.norm(rest))
        whiten = _whitener(rest - basis @ explained, n - 1 - len(main), rounding)
        return np.vstack([main, whiten.T @ (np.vstack(means[1:]) - explained.T @ main)])


def stack_groups(imputer: BlockImputer, X: Floats, y: Floats) -> list[Group]:
    """Impute every usable pattern, given a centred response."""
    Z, present = imputer.standardize(X)
    groups = [
        Group(
            np.array([np.column_stack([each.fill(Z[rows]), y[rows]]) for each in imputations]),
            [each.shared for each in imputations],
        )
        for rows, imputations in imputer.groups(present)
        if len(rows) >= MIN_ROWS
    ]
    if not groups:
        raise InputError(
            f"MBI needs a pattern of at least {MIN_ROWS} rows that is complete, or whose absent "
            "modalities are all observed in another pattern that overlaps it. There is none."
        )
    return groups


def _whitener(scores: Floats, max_rank: int, floor: float) -> Floats:
    """Principal directions of the equations, scaled to unit variance, cut by the authors' rule."""
    cut = np.sum(scores**2) * np.log(scores.size) / scores.size
    values, vectors = leading_components(scores, max(np.sqrt(cut), floor))
    return (vectors / values)[:, :max_rank]


def _count(groups: list[Group]) -> int:
    return sum(group.tables.shape[1] for group in groups)


def _least_bic(coefs: Iterator[Floats], groups: list[Group]) -> Floats:
    n = _count(groups)
    pooled = np.vstack([group.least_squares() for group in groups])
    # exp(BIC / n), which stays defined for a perfect fit.
    return min(
        coefs,
        key=lambda b: np.sum((pooled @ np.append(-b, 1)) ** 2) * n ** (np.count_nonzero(b) / n),
    )
