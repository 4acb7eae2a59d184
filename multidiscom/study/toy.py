"""The supplement's toy example: two predictors, two responses and the adaptive penalty."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from multidiscom._typing import Floats
from multidiscom.estimators import MultiDISCOM, MultiDISCOMCV
from multidiscom.exceptions import InputError
from multidiscom.study.baselines import LASSO
from multidiscom.study.methods import run_all

# A row per predictor, as the paper writes B.
TRUTHS = ([[0, 0], [2, 3.5]], [[0, 0], [-2, 3.5]])
_SEARCH: dict[str, Any] = {
    "penalty": "adaptive",
    "lambdas_b": 15,
    "lambdas_c": 3,
    "cv": 3,
    "progress": False,
}
_PRECISIONS = {"Separate": "identity", "Two-step": "two_step", "Joint": "joint"}


def toy_example(
    n_rows: int = 50,
    replicates: int = 30,
    rhos: Sequence[float] = (-0.9, -0.6, 0.0, 0.6, 0.9),
    *,
    predictor_correlation: float = 0.0,
    truths: Sequence[Any] = TRUTHS,
    lambda_b: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> pd.DataFrame:
    """Coefficient errors of separate, two-step and joint cross-validated adaptive lassos.

    Parameters
    ----------
    n_rows : int
        Complete rows of two standard normal predictors. The supplement states
        neither their number nor their distribution.
    replicates : int
        Draws of each setting.
    rhos : sequence of float
        Correlations of the two unit-variance errors.
    predictor_correlation : float
        Correlation of the two predictors.
    truths : sequence of 2 by 2 lists
        The true coefficients, with a row per predictor. By default, the supplement's two. They
        and the errors are in standard errors, 1 / √n_rows, as they would be if X'X = I.
    lambda_b : float, optional
        Fit plain lassos at this penalty, in the same units, with λ_C = 0 and no scaling.
        The joint fit is then left out: its λ_B has another scale, which moves with C.
    seed, n_jobs, progress
        As in `run_designs`.

    Returns
    -------
    DataFrame
        Columns ``truth``, ``rho``, ``replicate``, ``method`` and ``error`` (Frobenius).
    """
    if not all(abs(value) < 1 for value in (predictor_correlation, *rhos)):
        raise InputError("rhos and predictor_correlation must lie strictly between -1 and 1.")
    unit = 1 / np.sqrt(n_rows)
    settings: dict[str, Any] = {m: LASSO | {"precision": c} for m, c in _PRECISIONS.items()}
    models: dict[str, Any] = {m: MultiDISCOMCV(**own | _SEARCH) for m, own in settings.items()}
    if lambda_b is not None:
        fixed = partial(MultiDISCOM, unit * lambda_b, 0.0, standardize=False)
        models = {method: fixed(**settings[method]) for method in ("Separate", "Two-step")}

    def errors(truth: list, rho: float, replicate: int) -> list[tuple]:
        X, noise = np.random.default_rng((seed, replicate)).standard_normal((2, n_rows, 2))
        X = _correlated(X, predictor_correlation)
        Y = unit * X @ truth + _correlated(noise, rho)
        misses = {m: clone(model).fit(X, Y).coef_.T / unit - truth for m, model in models.items()}
        return [(str(truth), rho, replicate, m, np.linalg.norm(miss)) for m, miss in misses.items()]

    found = run_all(errors, list(product(truths, rhos, range(replicates))), n_jobs, progress)
    return pd.DataFrame(chain(*found), columns=["truth", "rho", "replicate", "method", "error"])


def _correlated(pair: Floats, correlation: float) -> Floats:
    return pair @ np.linalg.cholesky([[1, correlation], [correlation, 1]]).T
