"""How often each coefficient and network edge is selected in halves of the data."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.utils import check_random_state

from multidiscom._guards import INFINITE, NEGLIGIBLE
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError, warn
from multidiscom.inference.arguments import aligned
from multidiscom.inference.refits import refit, run_all
from multidiscom.inputs import Dataset
from multidiscom.report.terms import selected_terms, used_predictors
from multidiscom.result import Result
from multidiscom.tuning.folds import balanced_folds

_Selected = tuple[Mask, dict[str, Mask], Mask, Floats]
_STABLE = 0.9  # the top of Meinshausen and Bühlmann's range, which lets a half name the most


class Stability(NamedTuple):
    """Selection frequencies.

    Attributes
    ----------
    coefficients : DataFrame
        A row for each `predictor` and `response`, in input order, with its `frequency` and
        whether the model itself `selected` it. Under a curved shape, a predictor counts if any
        term uses it, and rows follow for each "curve(x)" and interaction "x:z" that any fit used.
        Classes have a row for each contrast. `top_frequency` is how often a penalised predictor was
        among a half's few strongest, and it is `stable` if that is at least 0.9. `false_bound`
        bounds the expected number of the response's stable predictors that are noise.
    edges : DataFrame
        The same for each pair of responses, `response_1` and `response_2`.
    n_resamples : int
        The number of fits behind the frequencies.
    """

    coefficients: pd.DataFrame
    edges: pd.DataFrame
    n_resamples: int

    def __str__(self) -> str:
        return "\n".join(
            f"{response}: stable are {', '.join(own['predictor'][own['stable']]) or 'none'}. "
            f"At most {own['false_bound'].iloc[0]:.2g} are expected by chance."
            for response, own in self.coefficients.groupby("response", sort=False)
        )


def stability_selection(
    model: Any,
    X: Any,
    Y: Any,
    n_resamples: int = 100,
    *,
    max_false: float = 1.0,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool | str = "auto",
) -> Stability:
    """Refit on random halves of the rows, and count how often each term is selected.

    Each split halves every missing pattern, and both of its halves are fitted. The model's tuning
    is kept, with the penalties raised to suit half as many rows. Of an average, which uses every
    predictor, only the leading lasso is fitted, and `selected` is that lasso's.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model.
    X, Y, sample_weight
        The data, as in `fit`.
    n_resamples : int, default=100
        The number of halves to fit.
    max_false : float, default=1.0
        How many of a response's stable predictors may be noise, on average. Of p predictors, each
        half names its √(0.8 p `max_false`) strongest, and at least one.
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
    max_false = parameters.non_negative("max_false", max_false)
    if data.groups is not None and pd.unique(data.groups).size < 4:
        raise InputError("Stability selection needs at least 4 groups to draw halves from.")
    generator = isinstance(random_state, np.random.Generator)
    rng = random_state if generator else check_random_state(random_state)
    splits = (balanced_folds(data, 2, rng) for _ in range(-(-count // 2)))
    halves = (np.flatnonzero(split == side) for split in splits for side in (0, 1))

    params, whole = model.fitted_params_ | {"blend": None}, model.result_
    if model.fitted_params_.get("blend"):
        whole = refit(params, data, np.arange(len(data.X)))
    schema, (used, bent, *_) = data.schema, _selected(whole)
    network = model.partial_correlations_ != 0
    coef_counts, edge_counts, failures = np.zeros(used.shape), np.zeros(network.shape), []
    bent_counts = {name: np.zeros(len(used)) for name in bent}
    factors = parameters.penalty_factors(params["penalty_factor"], schema)
    offered = _offered(factors, data)
    size, top_counts = np.maximum(offered.sum(axis=1, keepdims=True), 1), np.zeros(used.shape)
    named = np.clip(np.floor(np.sqrt((2 * _STABLE - 1) * max_false * size)), 1, size)
    support = partial(_support, params, data)
    for found in run_all(support, halves, count, n_jobs, progress):
        if isinstance(found, str):
            failures.append(found)
            continue
        coef_counts, edge_counts = coef_counts + found[0], edge_counts + found[2]
        strength = found[3] * offered
        top_counts += (strength > 0) & (rankdata(-strength, "max", axis=1) <= named)
        bent_counts |= {name: bent_counts.get(name, 0.0) + own for name, own in found[1].items()}
    fitted = count - len(failures)
    if failures:
        message = f"{len(failures)} of {count} halves could not be fitted. {failures[0]}"
        if len(failures) > fitted:
            raise InputError(message)
        warn(f"{message} They are left out.")

    predictors = [*schema.feature_names, *bent_counts]
    responses, unused = np.array(schema.latent_names, object), np.zeros(len(used), bool)
    first, second = np.nonzero(np.triu(~schema.layout.together))
    top = np.full((len(predictors), len(responses)), np.nan)
    top[: used.shape[1]] = np.where(offered, top_counts / fitted, np.nan).T
    coefficients = {
        "predictor": np.repeat(np.array(predictors, object), len(responses)),
        "response": np.tile(responses, len(predictors)),
        "frequency": np.vstack([coef_counts.T, *bent_counts.values()]).ravel() / fitted,
        "selected": np.vstack([used.T, *(bent.get(name, unused) for name in bent_counts)]).ravel(),
        "top_frequency": top.ravel(),
        "stable": top.ravel() >= _STABLE,
        "false_bound": np.tile(
            [*map(_bound, factors, offered, top_counts, named)], len(predictors)
        ),
    }
    edges = {
        "response_1": responses[first],
        "response_2": responses[second],
        "frequency": edge_counts[first, second] / fitted,
        "selected": network[first, second],
    }
    table = pd.DataFrame(coefficients)
    table.attrs["methods"] = [
        f"In stability selection, {fitted} random halves each named up to {named.max():g} "
        f"predictors, and those named by {_STABLE:.0%} were stable, of which at most "
        f"{table['false_bound'].max():.2g} per response were expected by chance."
    ]
    return Stability(table, pd.DataFrame(edges), fitted)


def _offered(factors: Floats, data: Dataset) -> Mask:
    """Return the predictors among which each response's fits choose."""
    X = data.X[data.weights > 0]
    return (factors > 0) & (factors < INFINITE) & (np.fmax.reduce(X) > np.fmin.reduce(X))


def _bound(factors: Floats, offered: Mask, counts: Floats, named: Floats) -> float:
    """Add up the bound over the penalty factors, since only like predictors are equally likely."""
    kind = np.unique(factors[offered], return_inverse=True)[1]
    own = np.bincount(kind, counts[offered] + NEGLIGIBLE)
    return float(((named * own / own.sum()) ** 2 / np.bincount(kind)).sum() / (2 * _STABLE - 1))


def _support(params: dict[str, Any], data: Dataset, rows: Ints) -> _Selected | str:
    """Return what a half selects, or why it cannot be fitted."""
    try:
        return _selected(refit(params, data, rows))
    except InputError as error:
        return str(error)


def _selected(result: Result) -> _Selected:
    """Return the predictors, the curves and interactions by name, and the edges that a fit uses.

    Last is each predictor's sum of squared standardised coefficients, in all its terms.
    """
    bent, p = dict[str, Any](), result.schema.source.size
    for term in selected_terms(result) if result.curved else ():
        if (used := result.coef[:, term.columns[term.columns >= p]].any(axis=1)).any():
            bent[term.name if len(term.inputs) > 1 else f"curve({term.name})"] = used
    squares = (result.coef * result.predictor_model.scale) ** 2
    strength, expansion = squares[:, :p].copy(), result.predictor_model.expansion
    for column, parents in enumerate(expansion.parents if expansion else (), p):
        strength[:, parents[parents >= 0]] += squares[:, [column]]
    return used_predictors(result), bent, result.partial_correlations != 0, strength
