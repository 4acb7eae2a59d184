"""Simulated block-missing data with a known truth."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError

Seed = int | np.random.SeedSequence | tuple[int, ...]

_FRACTIONS = (
    "missing_responses",
    "missing_cells",
    "leverage_rows",
    "contaminated_cells",
    "dropout_fraction",
)


@dataclass(frozen=True)
class Design:
    """A recipe for ``Y = X B + E``. The defaults are the paper's Example 1 at ρ = -0.4.

    Parameters
    ----------
    modality_sizes : tuple of int
        Number of predictors in each modality.
    patterns : tuple of tuple of int
        For each training group, the positions of the modalities it observes.
    group_sizes : int or tuple of int
        Rows in every training group, or in each.
    n_responses, n_val, n_test : int
        Responses, and rows of the complete tuning and test sets.
    covariance : {"ar", "exchangeable", "factor"}
        Predictors have variance 1. ``"ar"`` correlates columns j and t by
        ``correlation ** |j - t|`` and ``"exchangeable"`` by ``correlation``. With ``"factor"``,
        ``n_factors`` factors common to all modalities give that share of each variance.
    correlation : float
        See ``covariance``.
    n_factors : int
        See ``covariance``.
    coefficients : {"shared", "separate", "weak"}
        ``"shared"``: the first ``n_active`` predictors of each modality act on every response.
        ``"separate"``: each response draws its own ``n_active`` predictors, with random signs.
        ``"weak"``: as ``"separate"``, with normal effects whose squares sum, on average, to those
        of three full effects.
    n_active : int, optional
        Defaults to 1 for ``"shared"``, 5 for ``"separate"`` and half of all for ``"weak"``.
    effects : tuple of float
        Size of the effects, recycled over the responses.
    noise : float
        Variance of each error (the paper's α).
    rho : float
        Correlation of the errors.
    error_covariance : {"pairs", "ar"}
        ``rho`` within consecutive pairs of responses, or ``rho ** |k - l|``.
    error_df : float, optional
        Degrees of freedom (above 2) of multivariate t errors, scaled to keep their covariance.
    missing_responses, missing_cells : float
        Share of the training cells of Y, and of X, missing at random.
    leverage_rows : float
        Share of training rows whose predictors are multiplied by ``outlier_scale``. They still
        follow the model.
    contaminated_cells : float
        Share of training cells of X recorded as noise of standard deviation ``outlier_scale``.
        The responses follow the true values.
    outlier_scale : float
        See the two above.
    dropout_modality : int, optional
        A modality removed from the training rows whose observed first response is highest.
    dropout_fraction : float
        Share of the rows that lose it.
    """

    modality_sizes: tuple[int, ...] = (30, 30, 30)
    patterns: tuple[tuple[int, ...], ...] = ((0, 1, 2), (2,), (0, 2), (0,))
    group_sizes: int | tuple[int, ...] = 100
    n_responses: int = 4
    n_val: int = 75
    n_test: int = 300
    covariance: Literal["ar", "exchangeable", "factor"] = "ar"
    correlation: float = 0.6
    n_factors: int = 5
    coefficients: Literal["shared", "separate", "weak"] = "shared"
    n_active: int | None = None
    effects: tuple[float, ...] = (1.0, 1.5)
    noise: float = 3.0
    rho: float = -0.4
    error_covariance: Literal["pairs", "ar"] = "pairs"
    error_df: float | None = None
    missing_responses: float = 0.01
    missing_cells: float = 0.0
    leverage_rows: float = 0.0
    contaminated_cells: float = 0.0
    outlier_scale: float = 5.0
    dropout_modality: int | None = None
    dropout_fraction: float = 0.5

    def __post_init__(self) -> None:
        for name in ("covariance", "coefficients", "error_covariance"):
            choices = get_args(Design.__annotations__[name])
            _require(getattr(self, name) in choices, f"{name} must be one of {choices}.")
        for name in _FRACTIONS:
            _require(0 <= getattr(self, name) <= 1, f"{name} must be between 0 and 1.")
        _require(
            min(*self.modality_sizes, self.n_responses) >= 1,
            "modality_sizes and n_responses must be at least 1.",
        )
        named = {position for pattern in self.patterns for position in pattern}
        _require(
            named | {self.dropout_modality or 0} <= set(range(len(self.modality_sizes))),
            "patterns and dropout_modality must name modalities from 0 to "
            f"{len(self.modality_sizes) - 1}. Set patterns together with modality_sizes.",
        )
        _require(
            np.shape(self.group_sizes) in ((), (len(self.patterns),)),
            f"group_sizes must be one number, or one for each of {len(self.patterns)} patterns.",
        )
        _require(abs(self.rho) < 1 and self.noise > 0, "Choose |rho| < 1 and noise > 0.")
        _require(
            abs(self.correlation) < 1 and (self.covariance == "ar" or self.correlation >= 0),
            "correlation must be in [0, 1), or in (-1, 1) with covariance='ar'.",
        )
        _require(
            self.error_df is None or self.error_df > 2,
            "error_df must be above 2, or the errors have no covariance.",
        )
        shared = self.coefficients == "shared"
        room = min(self.modality_sizes) if shared else sum(self.modality_sizes)
        _require(0 <= _n_active(self) <= room, f"n_active must be between 0 and {room}.")


@dataclass(frozen=True)
class Simulation:
    """One draw from a `Design`.

    Attributes
    ----------
    X, Y : ndarray of shape (n, p) and (n, q)
        Training rows, group by group. NaN is missing.
    X_val, Y_val, X_test, Y_test : ndarray
        Complete tuning and test rows, with no outlying predictor.
    coef : ndarray of shape (q, p)
        True coefficients. The intercepts are zero.
    precision : ndarray of shape (q, q)
        True inverse covariance of the errors.
    modalities : ndarray of shape (p,)
        Position of each column's modality.
    design : Design
        The recipe.
    loadings : ndarray
        The predictors' factor loadings, behind `predictor_covariance`.
    """

    X: Floats
    Y: Floats
    X_val: Floats
    Y_val: Floats
    X_test: Floats
    Y_test: Floats
    coef: Floats
    precision: Floats
    modalities: Ints
    design: Design
    loadings: Floats

    def predictor_covariance(self) -> Floats:
        """The true p×p covariance of the predictors, outliers aside."""
        r, p = self.design.correlation, len(self.modalities)
        if self.design.covariance == "ar":
            return toeplitz(r ** np.arange(p))
        return r * self.loadings.T @ self.loadings + (1 - r) * np.eye(p)


def simulate(design: Design | None = None, seed: Seed = 0) -> Simulation:
    """Draw a `Simulation`. Time and memory are linear in the size of X.

    Parameters
    ----------
    design : Design, optional
        Defaults to the paper's Example 1 at ρ = -0.4.
    seed : int, tuple of int or SeedSequence
        The same seed gives the same data.
    """
    design = design or Design()
    truth_rng, train_rng, val_rng, test_rng, gaps_rng = np.random.default_rng(seed).spawn(5)
    modalities = np.repeat(np.arange(len(design.modality_sizes)), design.modality_sizes)
    coef = _coefficients(design, truth_rng)
    loadings = _loadings(design, truth_rng)
    error_covariance = _error_covariance(design)

    def draw(n: int, rng: np.random.Generator, leverage: float = 0.0) -> tuple[Floats, Floats]:
        X = _predictors(design, loadings, n, rng)
        errors = rng.standard_normal((n, len(coef))) @ np.linalg.cholesky(error_covariance).T
        X[rng.random(n) < leverage] *= design.outlier_scale
        if design.error_df is not None:
            errors *= np.sqrt((design.error_df - 2) / rng.chisquare(design.error_df, (n, 1)))
        return X, X @ coef.T + errors

    group = np.repeat(np.arange(len(design.patterns)), design.group_sizes)
    X, Y = draw(len(group), train_rng, design.leverage_rows)
    _spoil(X, Y, design, group, modalities, gaps_rng)
    X_val, Y_val = draw(design.n_val, val_rng)
    X_test, Y_test = draw(design.n_test, test_rng)
    precision = np.linalg.inv(error_covariance).astype(float)
    return Simulation(
        X, Y, X_val, Y_val, X_test, Y_test, coef, precision, modalities, design, loadings
    )


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def _n_active(design: Design) -> int:
    defaults = {"shared": 1, "separate": 5, "weak": sum(design.modality_sizes) // 2}
    return defaults[design.coefficients] if design.n_active is None else design.n_active


def _coefficients(design: Design, rng: np.random.Generator) -> Floats:
    p, k = sum(design.modality_sizes), _n_active(design)
    coef = np.zeros((design.n_responses, p))
    for row in coef:
        if design.coefficients == "shared":
            starts = np.cumsum((0, *design.modality_sizes[:-1]))
            row[starts[:, None] + np.arange(k)] = 1.0
        elif design.coefficients == "separate":
            row[rng.choice(p, k, replace=False)] = rng.choice([-1.0, 1.0], k)
        else:
            row[rng.choice(p, k, replace=False)] = rng.standard_normal(k) * np.sqrt(3 / max(k, 1))
    return coef * np.resize(design.effects, design.n_responses)[:, None]


def _loadings(design: Design, rng: np.random.Generator) -> Floats:
    """Unit-length loadings of each predictor; an exchangeable covariance has one flat factor."""
    p = sum(design.modality_sizes)
    if design.covariance != "factor":
        return np.ones((1, p))
    loadings: Floats = rng.standard_normal((design.n_factors, p))
    return loadings / np.linalg.norm(loadings, axis=0)


def _predictors(design: Design, loadings: Floats, n: int, rng: np.random.Generator) -> Floats:
    X = rng.standard_normal((n, loadings.shape[1]))
    r = design.correlation
    if design.covariance == "ar":
        X[:, 1:] *= np.sqrt(1 - r**2)
        return np.ascontiguousarray(lfilter([1.0], [1.0, -r], X, axis=1)) if n else X
    X *= np.sqrt(1 - r)
    X += np.sqrt(r) * rng.standard_normal((n, len(loadings))) @ loadings
    return X


def _error_covariance(design: Design) -> Floats:
    q, rho = design.n_responses, design.rho
    if design.error_covariance == "ar":
        return design.noise * toeplitz(rho ** np.arange(q))
    return design.noise * np.kron(np.eye((q + 1) // 2), [[1, rho], [rho, 1]])[:q, :q]


def _spoil(
    X: Floats, Y: Floats, design: Design, group: Ints, modalities: Ints, rng: np.random.Generator
) -> None:
    """Contaminate and remove training cells, in place."""
    Y[rng.random(Y.shape) < design.missing_responses] = np.nan
    if design.contaminated_cells:
        spoilt = rng.random(X.shape) < design.contaminated_cells
        X[spoilt] = design.outlier_scale * rng.standard_normal(spoilt.sum())
    if design.missing_cells:
        X[rng.random(X.shape) < design.missing_cells] = np.nan
    absent = np.array([~np.isin(modalities, pattern) for pattern in design.patterns])[group]
    if design.dropout_modality is not None:
        high = Y[:, 0] > np.nanquantile(Y[:, 0], 1 - design.dropout_fraction)
        absent |= np.outer(high, modalities == design.dropout_modality)
    X[absent] = np.nan
