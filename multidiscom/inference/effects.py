"""Debiased estimates of the coefficients, with intervals and tests."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from threadpoolctl import threadpool_limits

from multidiscom._typing import Ints
from multidiscom.estimators import parameters
from multidiscom.exceptions import DataWarning, InputError, SizeError
from multidiscom.inference.arguments import aligned, confidence_level, progress_bar
from multidiscom.inference.plans import MIN_CARRIERS, MIN_ROWS, Planner, Reason
from multidiscom.inference.table import Table
from multidiscom.inputs import Schema
from multidiscom.inputs.messages import listing

_MAX_SECONDS = 1800
_REASONS = {
    Reason.NONE: "",
    Reason.FEW_ROWS: f"fewer than {MIN_ROWS} rows have both the predictor and the response",
    Reason.CONSTANT: "the predictor or the response is constant",
    Reason.COLLINEAR: "collinear with other predictors",
    Reason.APART: f"columns to adjust for are seen together in fewer than {MIN_ROWS} rows",
    Reason.DENSE: "too many predictors to adjust for with these rows",
    Reason.FEW_CARRIERS: f"it rests on fewer than {MIN_CARRIERS} subjects or groups",
    Reason.UNIDENTIFIED: "confounded with a missing pattern",
    Reason.EXACT: "the response is an exact function of the predictors",
    Reason.UNSTABLE: "the likelihood has no stable maximum",
}


def infer(
    model: Any,
    X: Any,
    Y: Any,
    level: float = 0.95,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    predictors: Any = None,
    progress: bool | str = "auto",
) -> pd.DataFrame:
    """Estimate every coefficient without shrinkage, with a confidence interval and a test.

    Each estimate comes from an unpenalised regression, fitted by maximum likelihood to all the
    rows, complete or not. It adjusts for every predictor if there are rows enough. Otherwise it
    adjusts for those that predict the response, the predictor, or who is missing. Standard errors
    are robust to unequal variances. Missingness may depend on observed predictors and responses.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model. It gives the columns, the covariates, and the start of the selection.
    X, Y
        The data, as in `fit`.
    level : float, default=0.95
        The confidence level.
    sample_weight : array of shape (n,) or None, default=None
        Small whole numbers count as repeated rows, as in `fit`, unless `groups` is given. Other
        weights are sampling weights.
    groups : array of shape (n,) or None, default=None
        Labels of rows that are not independent, such as a subject's visits.
    predictors : sequence or None, default=None
        Names or positions of the only columns of X to report, or names of modalities. Their
        intervals are the same as in the whole table; `q_value` is over those reported.
    progress : "auto" or bool, default="auto"
        Whether to show a progress bar. "auto" shows one on a terminal, after two seconds.

    Returns
    -------
    DataFrame
        A row for each predictor and response, in input order: `predictor`, `response`,
        `estimate`, `std_error`, `lower`, `upper`, `p_value`, the Benjamini-Hochberg `q_value`,
        and `reason`. Where the data cannot support a number, they are NaN and `reason` says why.

    Warns
    -----
    DataWarning
        Once, if any row has a `reason`, or if missingness depends strongly on a response.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets, infer
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> infer(model, data.X, data.Y).shape
    (124, 9)
    """
    level = confidence_level(level)
    data = aligned(model, X, Y, sample_weight, groups)
    schema = data.schema
    wanted, table = _positions(predictors, schema), Table.of(data, model.weight_type == "frequency")
    factors = parameters.penalty_factors(model.fitted_params_["penalty_factor"], schema)
    planner = Planner(
        table,
        np.atleast_2d(model.coef_) * model.x_scale_,
        np.flatnonzero(~factors.all(axis=0)),
        schema.source,
    )
    responses = planner.all_at_once()
    if responses.size:
        _require_feasible(wanted.size, planner.seconds_each(wanted, responses))
        # The matrices are small, and threads would only wait on each other.
        with threadpool_limits(1, "blas"), progress_bar(progress, "effects", wanted.size) as bar:
            for predictor in wanted.tolist():
                planner.one(predictor, responses)
                bar.update()
    frame = _frame(planner, schema, wanted, level)
    if message := _caution(frame, planner, schema):
        warnings.warn(message, DataWarning, stacklevel=2)
    return frame


def _positions(predictors: Any, schema: Schema) -> Ints:
    every = np.arange(schema.source.size)
    if predictors is None:
        return every
    named = {name: every[schema.modality == k] for k, name in enumerate(schema.modality_names)}
    inputs = np.split(every, np.flatnonzero(np.diff(schema.source)) + 1)
    for names, columns in ((schema.input_labels, inputs), (schema.feature_names, every[:, None])):
        named.update(zip(names, columns, strict=True))
    lookup: dict[Any, Ints] = {**dict(enumerate(inputs)), **named}
    given = [predictors] if np.isscalar(predictors) else list(predictors)
    unknown = [key for key in given if isinstance(key, bool | np.bool_) or key not in lookup]
    if unknown or not given:
        raise InputError(
            "predictors must list names or positions of columns of X, or names of modalities; "
            f"got {listing(unknown) or 'none'}."
        )
    return np.unique(np.concatenate([lookup[key] for key in given]))


def _require_feasible(count: int, seconds_each: float) -> None:
    most = max(1, int(_MAX_SECONDS / seconds_each))
    if count > most:
        raise SizeError(
            f"Effects of {count:,} predictors would take about {count * seconds_each / 60:.0f} "
            f"minutes. Pass at most {most:,} at a time, as predictors=[...]."
        )


def _frame(planner: Planner, schema: Schema, wanted: Ints, level: float) -> pd.DataFrame:
    from statsmodels.stats.multitest import fdrcorrection

    effects, scale, p = planner.effects, planner.table.scale, planner.p
    reason = effects.reason[wanted].ravel()
    unit = np.where(reason > 0, np.nan, np.outer(1 / scale[wanted], scale[p:]).ravel())
    estimate, variance, carriers = effects.numbers[:, wanted].reshape(3, -1)
    estimate, std_error, freedom = estimate * unit, np.sqrt(variance) * unit, carriers - 1
    margin = stdtrit(freedom, (1 + level) / 2) * std_error
    p_value = 2 * stdtr(freedom, -np.abs(estimate / std_error))
    q_value = p_value.copy()
    q_value[reason == 0] = fdrcorrection(p_value[reason == 0])[1]
    return pd.DataFrame(
        {
            "predictor": np.repeat(np.array(schema.feature_names, object)[wanted], scale.size - p),
            "response": schema.response_names * wanted.size,
            "estimate": estimate,
            "std_error": std_error,
            "lower": estimate - margin,
            "upper": estimate + margin,
            "p_value": p_value,
            "q_value": q_value,
            "reason": [_REASONS[Reason(code)] for code in reason.tolist()],
        }
    )


def _caution(frame: pd.DataFrame, planner: Planner, schema: Schema) -> str:
    refused = frame[frame["reason"] != ""]
    notes = []
    if len(refused):
        causes = refused.groupby("reason", sort=False)["predictor"].unique()
        notes.append(
            f"{len(refused):,} of {len(frame):,} effects have no estimate: "
            + "; ".join(f"{reason} ({listing(names, 4)})" for reason, names in causes.items())
            + "."
        )
    rare = np.flatnonzero((planner.table.varies & ~planner.usable)[: planner.p])
    if rare.size:
        names = listing(schema.feature_names[j] for j in rare)
        notes.append(f"No effect is adjusted for {names}, observed in fewer than {MIN_ROWS} rows.")
    if planner.driving_responses:
        names = listing(schema.response_names[k] for k in sorted(planner.driving_responses))
        notes.append(
            f"Who is missing depends on {names}. The estimates allow for that through a normal "
            "model, and can be biased if columns are far from normal: transform skewed ones."
        )
    return " ".join(notes)
