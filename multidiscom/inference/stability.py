"""How often each coefficient and network edge is selected in halves of the data."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from multidiscom._typing import Ints, Mask
from multidiscom.estimators import parameters
from multidiscom.exceptions import DataWarning, InputError
from multidiscom.inference.arguments import aligned, progress_bar
from multidiscom.inference.refits import Refitter, run_all
from multidiscom.tuning.folds import balanced_folds


class Stability(NamedTuple):
    """Selection frequencies.

    Attributes
    ----------
    coefficients : DataFrame
        A row for each `predictor` and `response`, in input order, with its `frequency` and
        whether the model itself `selected` it.
    edges : DataFrame
        The same for each pair of responses, `response_1` and `response_2`.
    n_resamples : int
        The number of fits behind the frequencies.
    """

    coefficients: pd.DataFrame
    edges: pd.DataFrame
    n_resamples: int


def stability_selection(
    model: Any,
    X: Any,
    Y: Any,
    n_resamples: int = 100,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool | str = "auto",
) -> Stability:
    """Refit on random halves of the rows, and count how often each term is selected.

    Each split halves every missing pattern, and both of its halves are fitted. The model's tuning
    is kept, with the penalties raised to suit half as many rows.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model.
    X, Y, sample_weight
        The data, as in `fit`.
    n_resamples : int, default=100
        The number of halves to fit.
    groups : array of shape (n,) or None, default=None
        Labels of rows that must stay in one half.
    n_jobs : int or None, default=None
        Parallel fits, on the joblib backend in force. The result does not depend on it.
    random_state : int, generator or None, default=0
        Seeds the splits.
    progress : "auto" or bool, default="auto"
        Whether to show a progress bar. "auto" shows one on a terminal, after two seconds.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets, stability_selection
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> stability_selection(model, data.X, data.Y, n_resamples=4).edges.shape
    (6, 4)
    """
    data = aligned(model, X, Y, sample_weight, groups)
    count = parameters.count("n_resamples", n_resamples)
    if data.groups is not None and pd.unique(data.groups).size < 4:
        raise InputError("Stability selection needs at least 4 groups to draw halves from.")
    generator = isinstance(random_state, np.random.Generator)
    rng = random_state if generator else check_random_state(random_state)
    splits = (balanced_folds(data, 2, rng) for _ in range(-(-count // 2)))
    halves = (np.flatnonzero(split == side) for split in splits for side in (0, 1))

    coef, network = np.atleast_2d(model.coef_), model.partial_correlations_
    coef_counts, edge_counts, failures = np.zeros(coef.shape), np.zeros(network.shape), []
    with progress_bar(progress, "resampling", count) as bar:
        for result in run_all(partial(_support, Refitter.of(model, data)), halves, n_jobs, bar):
            if isinstance(result, str):
                failures.append(result)
            else:
                coef_counts += result[0]
                edge_counts += result[1]
    fitted = count - len(failures)
    if failures:
        message = f"{len(failures)} of {count} halves could not be fitted. {failures[0]}"
        if len(failures) > fitted:
            raise InputError(message)
        warnings.warn(f"{message} They are left out.", DataWarning, stacklevel=2)

    predictors, responses = data.schema.feature_names, np.array(data.schema.response_names, object)
    first, second = np.triu_indices(len(responses), 1)
    coefficients = {
        "predictor": np.repeat(np.array(predictors, object), len(responses)),
        "response": np.tile(responses, len(predictors)),
        "frequency": coef_counts.T.ravel() / fitted,
        "selected": coef.T.ravel() != 0,
    }
    edges = {
        "response_1": responses[first],
        "response_2": responses[second],
        "frequency": edge_counts[first, second] / fitted,
        "selected": network[first, second] != 0,
    }
    return Stability(pd.DataFrame(coefficients), pd.DataFrame(edges), fitted)


def _support(refitter: Refitter, rows: Ints) -> tuple[Mask, Mask] | str:
    """Return what a half selects, or why it cannot be fitted."""
    try:
        fit = refitter.fit(rows, np.arange(refitter.data.X.shape[1]))
    except InputError as error:
        return str(error)
    return fit.coef_ != 0, fit.partial_correlations_ != 0
