"""Soft-thresholded SVD imputation."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from multidiscom._typing import Floats
from multidiscom.exceptions import ConvergenceWarning, InputError, warn
from multidiscom.inputs.patterns import unique_rows


def leading_components(A: Floats, floor: float) -> tuple[Floats, Floats]:
    """Singular values of A above ``floor``, largest first, and their right vectors as columns."""
    tall = A.shape[0] >= A.shape[1]
    squares, vectors = np.linalg.eigh(A.T @ A if tall else A @ A.T)
    kept = np.flatnonzero(squares > max(floor**2, 1e-12 * squares[-1], 0))[::-1]
    values, vectors = np.sqrt(squares[kept]), vectors[:, kept]
    return values, vectors if tall else A.T @ vectors / values


def observed_scaler(X: Floats, weight: Floats | None = None) -> StandardScaler:
    """A scaler fitted to each column's observed values. A column with none is left as it is."""
    scaler = StandardScaler().set_output(transform="default")  # whatever the user's setting
    return scaler.fit(np.where(np.isnan(X).all(axis=0), 0.0, X), sample_weight=weight)


class SoftImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill missing cells from a low-rank fit (Mazumder, Hastie and Tibshirani, 2010).

    With Z the standardised data, M minimises ``½ Σ_observed (Z - M)² + λ ‖M‖_*``, the last term
    being the sum of M's singular values. A new row is filled from M's components alone, so its
    result does not depend on the rows that come with it.

    Parameters
    ----------
    shrinkage : float
        λ as a share of the smallest value that gives M = 0. At 1, cells get their column's mean.
    tol : float
        Stop when a step changes the filled matrix by less than this share of its norm.
    max_iter : int
        Most steps to take.

    Attributes
    ----------
    penalty_ : float
        λ.
    loadings_ : ndarray of shape (p, rank)
        M's right singular vectors, times the roots of its singular values.
    n_iter_ : int
        Steps taken.
    """

    def __init__(self, shrinkage: float = 0.3, *, tol: float = 1e-3, max_iter: int = 1000) -> None:
        self.shrinkage = shrinkage
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the low-rank fit.

        Parameters
        ----------
        X : array of shape (n, p)
            NaN is missing.
        y : ignored
        """
        if not 0 < self.shrinkage <= 1:
            raise InputError(f"shrinkage must be above 0 and at most 1, not {self.shrinkage}.")
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        self.scaler_ = observed_scaler(X)
        self.penalty_, self.loadings_, self.n_iter_ = 0.0, np.zeros((X.shape[1], 0)), 0
        if self.shrinkage < 1:
            self._descend(self.scaler_.transform(X))
        return self

    def _descend(self, Z: Floats) -> None:
        """Accelerated proximal gradient on the missing cells, restarted when it overshoots."""
        missing = np.flatnonzero(np.isnan(Z))
        Z = np.ascontiguousarray(np.nan_to_num(Z))
        cells, size = Z.reshape(-1), np.linalg.norm(Z)
        if size == 0:
            return
        self.penalty_ = self.shrinkage * leading_components(Z, 0)[0][0]
        previous, streak = cells[missing], 0
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            values, V = leading_components(Z, self.penalty_)
            self.loadings_ = V * np.sqrt(values - self.penalty_)
            current = ((Z @ (V * (1 - self.penalty_ / values))) @ V.T).reshape(-1)[missing]
            step = current - cells[missing]
            if np.linalg.norm(step) <= self.tol * size:
                return
            streak = streak + 1 if step @ (current - previous) > 0 else 0
            cells[missing] = current + streak / (streak + 3) * (current - previous)
            previous = current
        warn(
            f"Soft-impute did not reach tol={self.tol} in {self.max_iter} steps. Raise max_iter.",
            ConvergenceWarning,
        )

    def transform(self, X: Any) -> Floats:
        """Return X with its missing cells filled.

        Parameters
        ----------
        X : array of shape (m, p)
            NaN is missing.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        missing = np.isnan(X)
        Z = np.nan_to_num(self.scaler_.transform(X))
        A = self.loadings_
        scores, gram = Z @ A, A.T @ A + self.penalty_ * np.eye(A.shape[1])
        patterns, inverse = unique_rows(missing)
        for position, absent in enumerate(patterns):
            if absent.any() and A.size:
                rows = inverse == position
                scores[rows] = np.linalg.solve(gram - A[absent].T @ A[absent], scores[rows].T).T
        return np.where(missing, self.scaler_.inverse_transform(scores @ A.T), X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
