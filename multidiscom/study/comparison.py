"""Held-out comparison of methods on a user's data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils.validation import has_fit_parameter

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, prepare, warn_about
from multidiscom.study.methods import Methods, attempt, printed_name, resolve, run_all
from multidiscom.study.metrics import r2_by_response
from multidiscom.tuning.folds import balanced_folds

Split = tuple[Ints, Ints]


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Printing it shows R² by method and response.

    Attributes
    ----------
    scores : DataFrame
        A row per method, split and response: held-out ``r2`` and ``mse``, and the CPU ``seconds``
        of the fit.
    failures : dict
        For each method that could not run on some split, the reason. It has no scores, since a
        mean over other splits than its rivals' would not be comparable.
    test_share : float
        Held-out rows per training row.
    """

    scores: pd.DataFrame
    failures: dict[str, str]
    test_share: float

    def summary(self, by_response: bool = True) -> pd.DataFrame:
        """Mean held-out R² and its standard error.

        Training sets overlap, so the variance over J splits is multiplied by
        ``1/J + test_share`` and not by ``1/J`` (Nadeau and Bengio, 2003).

        Parameters
        ----------
        by_response : bool
            False averages R² over the responses first.
        """
        keys = ["method", "response"] if by_response else ["method"]
        per_split = self.scores.groupby([*keys, "split"], sort=False)["r2"].mean()
        r2 = per_split.groupby(keys, sort=False)
        error = r2.std() * np.sqrt(1 / r2.count() + self.test_share)
        return pd.DataFrame({"r2": r2.mean(), "std_error": error})

    def __repr__(self) -> str:
        lines = [f"{printed_name(m)} could not run: {why}" for m, why in self.failures.items()]
        if len(self.scores):
            table = _cells(self.summary()).unstack(sort=False).rename_axis(index=None, columns=None)
            table.insert(table.shape[1], "mean", _cells(self.summary(False)), allow_duplicates=True)
            title = f"Held-out R² (standard error) over {self.scores['split'].nunique()} splits"
            lines = [title, table.rename(index=printed_name).to_string(), *lines]
        return "\n".join(lines)


def compare(
    X: Any,
    Y: Any,
    modalities: Any = None,
    *,
    methods: Methods = None,
    cv: Any = 5,
    n_repeats: int = 2,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: bool | str = "auto",
) -> Comparison:
    """Score methods on the same outer splits of your data.

    Each method is tuned inside each training set. Held-out rows keep their gaps, and are
    predicted from what they have.

    Parameters
    ----------
    X, Y, modalities
        As in `MultiDISCOMCV`.
    methods : sequence of str, or dict, optional
        Names in `METHODS`, or a dict of label to such a name or to any scikit-learn regressor.
        Defaults to the methods of the study.
    cv : int, splitter or iterable of (train, test) positions
        The outer splits. A number gives folds balanced over the missing patterns.
    n_repeats : int
        How often to redraw the folds, when ``cv`` is a number.
    groups : array of shape (n,), optional
        Rows with the same label stay together, in the outer folds and in the tuning.
    n_jobs : int, optional
        joblib workers. The scores do not depend on it.
    random_state : int
        Seed of the outer folds.
    progress : bool or "auto"
        Show a progress bar; ``"auto"`` does so on a terminal.

    Returns
    -------
    Comparison
    """
    estimators = resolve(methods)
    data = prepare(X, Y, modalities, groups=groups)
    warn_about(data)
    splits = _splits(data, cv, n_repeats, random_state)
    keys = [(name, split) for split in range(len(splits)) for name in estimators]
    jobs = [(estimators[name], data, splits[split]) for name, split in keys]
    outcomes = dict(zip(keys, run_all(_score_split, jobs, n_jobs, progress), strict=True))
    failures = {name: out["failure"] for (name, _), out in outcomes.items() if out["failure"]}
    rows = [
        (name, split, response, out["r2"][k], out["mse"][k], out["seconds"])
        for (name, split), out in outcomes.items()
        if name not in failures
        for k, response in enumerate(data.schema.response_names)
    ]
    scores = pd.DataFrame(rows, columns=["method", "split", "response", "r2", "mse", "seconds"])
    test_share = np.mean([len(test) / len(train) for train, test in splits])
    return Comparison(scores, failures, float(test_share))


def _splits(data: Dataset, cv: Any, n_repeats: int, random_state: int) -> list[Split]:
    if isinstance(cv, int | np.integer):
        rng = np.random.default_rng(random_state)
        repeats = [balanced_folds(data, int(cv), rng) for _ in range(n_repeats)]
        cv = [(folds != fold, folds == fold) for folds in repeats for fold in np.unique(folds)]
    rows = np.arange(len(data.X))
    splits = [(rows[a], rows[b]) for a, b in check_cv(cv).split(data.X, data.Y, data.groups)]
    if not splits or any(not len(a) or not len(b) or np.isin(b, a).any() for a, b in splits):
        raise InputError(
            "cv and n_repeats must give at least one split, each with training rows and "
            "separate held-out rows."
        )
    return splits


def _score_split(method: Any, data: Dataset, split: Split) -> dict[str, Any]:
    (train, test), schema = split, data.schema
    X = pd.DataFrame(data.X, columns=schema.feature_names)
    Y = pd.DataFrame(data.Y, columns=schema.response_names)

    def use(model: Any) -> dict[str, Any]:
        extra = {}
        if data.groups is not None and has_fit_parameter(model, "groups"):
            extra["groups"] = data.groups[train]
        model.fit(X.iloc[train], Y.iloc[train], **extra)
        predicted = np.reshape(model.predict(X.iloc[test]), data.Y[test].shape)
        mse = ((Y.iloc[test] - predicted) ** 2).mean().to_numpy()
        return {"r2": r2_by_response(data.Y[test], predicted), "mse": mse}

    return attempt(method, [schema.modality_names[k] for k in schema.modality], use)


def _cells(summary: pd.DataFrame) -> pd.Series:
    return summary["r2"].map("{:.3f}".format) + summary["std_error"].map(" ({:.3f})".format)
