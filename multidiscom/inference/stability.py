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
from multidiscom.inputs import Schema
from multidiscom.report.terms import used_predictors
from multidiscom.result import Result
from multidiscom.terms.expansion import column_inputs
from multidiscom.tuning.folds import balanced_folds


class Stability(NamedTuple):
    """Selection frequencies.

    Attributes
    ----------
    coefficients : DataFrame
        A row for each `predictor` and `response`, in input order, with its `frequency` and
        whether the model itself `selected` it. Under a curved shape, a predictor counts if any
        term uses it, and rows follow for each "curve(x)" and interaction "x:z" that any fit used.
        Classes have a row for each contrast.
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

    schema, network = data.schema, model.partial_correlations_
    used, bent = used_predictors(model.result_), _bent(model.result_, schema)
    coef_counts, edge_counts, failures = np.zeros(used.shape), np.zeros(network.shape), []
    bent_counts = {name: np.zeros(len(used)) for name in bent}
    with progress_bar(progress, "resampling", count) as bar:
        for result in run_all(partial(_support, Refitter.of(model, data)), halves, n_jobs, bar):
            if isinstance(result, str):
                failures.append(result)
            else:
                coef_counts += result[0]
                edge_counts += result[1]
                for name, selected in result[2].items():
                    bent_counts[name] = bent_counts.get(name, 0.0) + selected
    fitted = count - len(failures)
    if failures:
        message = f"{len(failures)} of {count} halves could not be fitted. {failures[0]}"
        if len(failures) > fitted:
            raise InputError(message)
        warnings.warn(f"{message} They are left out.", DataWarning, stacklevel=2)

    predictors = [*schema.feature_names, *bent_counts]
    responses, unused = np.array(schema.latent_names, object), np.zeros(len(used), bool)
    first, second = np.nonzero(np.triu(~schema.layout.together))
    coefficients = {
        "predictor": np.repeat(np.array(predictors, object), len(responses)),
        "response": np.tile(responses, len(predictors)),
        "frequency": np.vstack([coef_counts.T, *bent_counts.values()]).ravel() / fitted,
        "selected": np.vstack([used.T, *(bent.get(name, unused) for name in bent_counts)]).ravel(),
    }
    edges = {
        "response_1": responses[first],
        "response_2": responses[second],
        "frequency": edge_counts[first, second] / fitted,
        "selected": network[first, second] != 0,
    }
    return Stability(pd.DataFrame(coefficients), pd.DataFrame(edges), fitted)


def _support(refitter: Refitter, rows: Ints) -> tuple[Mask, Mask, dict[str, Mask]] | str:
    """Return what a half selects, or why it cannot be fitted."""
    try:
        fit = refitter.fit(rows, np.arange(refitter.data.X.shape[1]))
    except InputError as error:
        return str(error)
    bent = _bent(fit.result_, refitter.data.schema)
    return used_predictors(fit.result_), fit.partial_correlations_ != 0, bent


def _bent(result: Result, schema: Schema) -> dict[str, Mask]:
    """Return the responses that use each selected curve and interaction."""
    inputs, p = column_inputs(schema.source, result.predictor_model.expansion), schema.source.size
    found: dict[str, Mask] = {}
    for j in p + np.flatnonzero(result.coef[:, p:].any(axis=0)):
        name = ":".join(schema.input_labels[each] for each in inputs[j])
        name = name if len(inputs[j]) > 1 else f"curve({name})"
        found[name] = found.get(name, False) | (result.coef[:, j] != 0)
    return found
