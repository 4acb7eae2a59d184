"""Held-out comparison of methods on a user's data."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import check_cv

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import MultiDISCOMCV
from multidiscom.estimators.base import BaseDISCOM, as_fitted
from multidiscom.exceptions import InputError
from multidiscom.families import Family, Record
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing
from multidiscom.study.heldout import Cohort, Part, Split, beyond_rivals, parts
from multidiscom.study.methods import Methods, attempt, resolve, run_all
from multidiscom.study.metrics import SCORES, held_out_scores, measure_of
from multidiscom.study.scores import Comparison
from multidiscom.tuning.folds import balanced_folds, sorted_rows

MODEL = "Model"
USUAL_RIVALS = ("Lasso", "Mean-Lasso", "Mean-Ridge", "Late-Fusion", "Boosted-Trees")
_RESAMPLES = 100  # which give a standard error to within 7%
_UNSUITED = "It does not take that kind of response."


def compare(
    X: Any,
    Y: Any = None,
    modalities: Any = None,
    *,
    model: Any = None,
    methods: Methods = None,
    sample_weight: Any = None,
    covariates: Any = None,
    families: Any = None,
    missing: Any = None,
    id_column: str | None = None,
    cv: Any = 5,
    n_repeats: int = 2,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: bool | str = "auto",
) -> Comparison:
    """Score your model and its rivals on the same outer splits of your data, as a `Comparison`.

    Each method is tuned inside each training set. Held-out rows keep their gaps, and are
    predicted from what they have.

    Parameters
    ----------
    X, Y, modalities
        As in `MultiDISCOMCV`. A model with a formula may take its responses from X.
    model : MultiDISCOMCV or MultiDISCOM, optional
        Fitted or not. A copy with all its parameters is fitted to each training set, under the
        label ``"Model"``. What it says about the data, such as its covariates or formula, holds
        for the rivals too.
    methods : sequence of str, or dict, optional
        Names in `METHODS`, or a dict of label to such a name or to any scikit-learn estimator.
        The default is Lasso, Mean-Lasso, Mean-Ridge, Late-Fusion and Boosted-Trees, beside the
        model or else Default. With no model and only continuous responses, it is the methods of
        the study.
    sample_weight : array of shape (n,), optional
        Weights of the rows, in the fits and in the scores.
    covariates, families, missing, id_column
        As in `MultiDISCOMCV`. Like `modalities`, they replace the model's if they are given. With
        neither a model nor families, a response of two numbers is scored as a number.
    cv : int, splitter or iterable of (train, test) positions
        The outer splits. A number gives folds balanced over the missing patterns.
    n_repeats : int
        How often to redraw the folds, when ``cv`` is a number.
    groups : array of shape (n,), optional
        Rows with the same label stay together, in the outer folds and in the tuning.
    n_jobs : int, optional
        joblib workers. The scores do not depend on it.
    random_state : int
        Seed of the outer folds, and of the bootstrap behind the standard errors.
    progress : bool or "auto"
        Show a progress bar; ``"auto"`` does so on a terminal.
    """
    if model is not None and not isinstance(model, BaseDISCOM):
        raise InputError(
            "model must be a MultiDISCOMCV or a MultiDISCOM. Pass any other estimator as "
            "methods={'label': estimator}."
        )
    given = {
        "modalities": modalities,
        "covariates": covariates,
        "families": families,
        "missing": missing,
        "id_column": id_column,
    }
    # With pairwise moments, a response of two numbers is read as a number.
    reader = MultiDISCOMCV(moments="pairwise" if families is None else "auto")
    described = reader if model is None else clone(as_fitted(model))
    described.set_params(**{name: value for name, value in given.items() if value is not None})
    cohort = Cohort.read(described, X, Y, sample_weight, groups)
    if methods is None and model is not None:
        methods = USUAL_RIVALS
    elif methods is None and cohort.data.schema.families:
        methods = ("Default", *USUAL_RIVALS)
    estimators = resolve(methods)
    if model is not None:
        if MODEL in estimators:
            raise InputError(f"The label {MODEL!r} is the model's. Give that method another.")
        estimators = {MODEL: described} | estimators
    splits = _splits(cohort.data, cv, n_repeats, random_state)
    fits = [
        (name, part)
        for name, method in estimators.items()
        for part in parts(method, cohort, method is described)
    ]
    jobs = [(part, cohort, split) for _, part in fits for split in splits]
    done = iter(run_all(_run, jobs, n_jobs, progress))
    runs = [(name, part, [next(done) for _ in splits]) for name, part in fits]
    weights = _weightings(cohort.data, random_state)
    comparison = _gather(list(estimators), runs, cohort.data, splits, weights)
    if model is None and families is None:
        comparison.notes.extend(
            f"{name!r} has two values. To score it as binary, pass families='auto'."
            for name, y in zip(comparison.measures, cohort.data.Y.T, strict=True)
            if comparison.measures[name] == "r2" and pd.Series(y).nunique() == 2
        )
    return comparison


def _splits(data: Dataset, cv: Any, n_repeats: int, random_state: int) -> list[Split]:
    if isinstance(cv, int | np.integer):
        rng = np.random.default_rng(random_state)
        repeats = [balanced_folds(data, int(cv), rng) for _ in range(n_repeats)]
        cv = [(folds != fold, folds == fold) for folds in repeats for fold in np.unique(folds)]
    rows = np.arange(len(data.X))
    pairs = check_cv(cv).split(data.X, data.Y, data.groups)
    splits = [Split(rows[a], rows[b]) for a, b in pairs]
    if not splits or any(not len(a) or not len(b) or np.isin(b, a).any() for a, b in splits):
        raise InputError(
            "cv and n_repeats must give at least one split, each with training rows and "
            "separate held-out rows."
        )
    return splits


def _weightings(data: Dataset, random_state: int) -> Floats:
    """The rows' weights, and then their Bayesian bootstraps (Rubin, 1981), by whole groups."""
    subject = np.argsort(sorted_rows(data))
    if data.groups is not None:
        subject = pd.Series(subject).groupby(data.groups).transform("min").to_numpy()
    draws = np.random.default_rng(random_state).exponential(size=(1 + _RESAMPLES, len(subject)))
    draws[0] = 1
    return draws[:, subject] * data.weights


def _run(part: Part, cohort: Cohort, split: Split) -> dict[str, Any]:
    def use(model: Any) -> dict[str, Any]:
        values, note = part.run(model, cohort, split, part.responses)
        if not all(np.isfinite(each).all() for each in values):
            raise InputError("Some of its predictions are missing or infinite.")
        return {"values": values, "note": note}

    return attempt(part.estimator, use)


def _gather(
    methods: list[str],
    runs: list[tuple[str, Part, list[dict[str, Any]]]],
    data: Dataset,
    splits: list[Split],
    weights: Floats,
) -> Comparison:
    """Score each part that ran on every split, and say why the others have no scores."""
    names, families = data.schema.response_names, data.schema.layout.families
    scores, predictions, notes, failures = [], [], [], {}
    # Why each method has no score for each response, or None once it has.
    unable = [beyond_rivals(family) or _UNSUITED for family in families]
    reasons = {method: pd.Series(unable, names, dtype=object) for method in methods}
    for method, part, results in runs:
        failure = next(filter(None, (result["failure"] for result in results)), None)
        reasons[method].iloc[part.responses] = failure
        if failure:
            continue
        notes += [f"{method} {result['note']}." for result in results if result["note"]]
        for number, (split, result) in enumerate(zip(splits, results, strict=True)):
            for k, values in zip(part.responses, result["values"], strict=True):
                family, y = data.responses[k]
                predicted = np.clip(values, *family.limits)
                keys = {"method": method, "split": number, "response": names[k]}
                found = held_out_scores(family, y, predicted, weights, *split)
                scores.append(found.assign(**keys, seconds=result["seconds"]))
                predictions.append(_rows(keys, family, y.take(split.test), predicted, split.test))
    for method, why in reasons.items():
        if why.notna().all():
            failures[method] = " ".join(why.unique())
        else:
            same = why.groupby(why, sort=False)
            notes += [f"{method} has no score for {listing(own.index)}: {t}" for t, own in same]
    measures = dict(zip(names, map(measure_of, families), strict=True))
    columns = [name for own, group in SCORES.items() if own in measures.values() for name in group]
    table = pd.concat(scores or [pd.DataFrame()]).rename_axis("draw")
    table = table.reindex(columns=["method", "split", "response", *columns, "seconds"])
    draws = table[table.index > 0].groupby(["method", "response", "draw"], sort=False)
    return Comparison(
        table[table.index == 0].reset_index(drop=True),
        failures,
        float(np.mean([len(test) / len(train) for train, test in splits])),
        _by_subject(predictions, data),
        measures,
        list(dict.fromkeys(notes)),
        draws[columns].mean().reset_index(),
    )


def _rows(
    keys: dict[str, Any], family: Family, y: Record, values: Floats, at: Ints
) -> pd.DataFrame:
    """One response's held-out predictions, indexed by position, with a row per level or cause."""
    width = values.size // len(at)
    columns: dict[str, Any] = {"observed": family.observed(y).ravel(), "predicted": values.ravel()}
    if family.labels:
        columns["level"] = [*map(str, family.labels)] * len(at)
    if family.timed:
        columns["observed"] = y.value.repeat(width)
        columns["event"] = np.where(y.seen, family.sides(y), np.nan).T.ravel()
    if len(family.causes) > 1:
        columns["cause"] = np.tile(family.causes, len(at))
    return pd.DataFrame(keys | columns, at.repeat(width))


def _by_subject(tables: list[pd.DataFrame], data: Dataset) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=["method", "split", "response", "observed", "predicted"])
    table = pd.concat(tables)
    rows = table.index.to_numpy()
    for name, values in (("weight", data.weight), ("group", data.groups)):
        if values is not None:
            table[name] = values[rows]
    return table.rename_axis("row") if data.index is None else table.set_axis(data.index[rows])
