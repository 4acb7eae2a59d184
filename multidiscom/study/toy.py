"""The supplement's toy example: two predictors, two responses and the adaptive penalty."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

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
    shared = (n_rows, predictor_correlation, lambda_b, seed)
    jobs = [(*job, *shared) for job in product(truths, rhos, range(replicates))]
    rows = [row for rows in run_all(_replicate, jobs, n_jobs, progress) for row in rows]
    return pd.DataFrame(rows, columns=["truth", "rho", "replicate", "method", "error"])


def _replicate(
    truth: list,
    rho: float,
    replicate: int,
    n_rows: int,
    correlation: float,
    lambda_b: float | None,
    seed: int,
) -> list[tuple]:
    X, noise = np.random.default_rng((seed, replicate)).standard_normal((2, n_rows, 2))
    X = _correlated(X, correlation)
    unit = 1 / np.sqrt(n_rows)
    Y = unit * X @ truth + _correlated(noise, rho)
    rows = []
    for method, precision in _PRECISIONS.items():
        settings: dict[str, Any] = LASSO | {"precision": precision}
        if lambda_b is None:
            model = MultiDISCOMCV(**settings | _SEARCH)
        elif precision == "joint":
            continue
        else:
            model = MultiDISCOM(unit * lambda_b, 0.0, **settings, standardize=False)
        coef = model.fit(X, Y).coef_ / unit
        rows.append((str(truth), rho, replicate, method, np.linalg.norm(coef.T - truth)))
    return rows


def _correlated(pair: Floats, correlation: float) -> Floats:
    return pair @ np.linalg.cholesky([[1, correlation], [correlation, 1]]).T
