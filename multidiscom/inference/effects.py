"""Debiased estimates of the coefficients, with intervals and tests."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control

from multidiscom._typing import Ints
from multidiscom.estimators import parameters
from multidiscom.exceptions import DataWarning, InputError
from multidiscom.inference.arguments import aligned, progress_bar
from multidiscom.inference.latent_regressions import LatentRegressions
from multidiscom.inference.outcomes import outcomes, with_stand_ins
from multidiscom.inference.reasons import MIN_ROWS
from multidiscom.inference.regressions import Regressions
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.messages import listing
from multidiscom.missingness.table import Table
from multidiscom.tuning.workers import one_blas_thread


def infer(
    model: Any,
    X: Any,
    Y: Any,
    level: float = 0.95,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    predictors: Any = None,
    horizon: float | None = None,
    progress: bool | str = "auto",
) -> pd.DataFrame:
    """Estimate every coefficient without shrinkage, with a confidence interval and a test.

    Each estimate comes from an unpenalised regression that uses incomplete rows too. It adjusts
    for every predictor if there are rows enough. Otherwise it adjusts for those that predict the
    response, the predictor, or who is missing. Standard errors are robust to unequal variances.
    Missingness may depend on observed predictors and responses.

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model. It gives the columns, the covariates and `weight_type`. Its tuning and
        coefficients play no part.
    X, Y
        The data, as in `fit`.
    level : float, default=0.95
        The confidence level.
    sample_weight : array of shape (n,) or None, default=None
        Sampling weights or counts of repeated rows, as the model's `weight_type` says.
    groups : array of shape (n,) or None, default=None
        Labels of rows that are not independent, such as a subject's visits.
    predictors : sequence or None, default=None
        Names or positions of the only columns of X to report, or names of modalities. Their
        intervals are the same as in the whole table; `q_value` is over those reported.
    horizon : float or None, default=None
        The time by which a survival response's risk is read. None is about its median event time.
    progress : "auto" or bool, default="auto"
        Whether to show a progress bar. "auto" shows one on a terminal, after two seconds.

    Returns
    -------
    DataFrame
        A row for each predictor and response, in input order: `predictor`, `response`,
        `estimate`, `std_error`, `lower`, `upper`, `p_value`, the Benjamini-Hochberg `q_value`,
        `reason`, and `method`: "least squares", "likelihood", "weighted likelihood" or "subset
        likelihood". Where the data cannot support a number, they are NaN and `reason` says why.
        If not all responses are continuous, classes have a row for each contrast, and five columns
        follow: the `scale` of the estimate, and the `measure` that `effect`, `effect_lower` and
        `effect_upper` give, which is the average difference in a risk or a mean per unit.

    Warns
    -----
    DataWarning
        Once, if any row has a `reason`.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets, infer
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> infer(model, data.X, data.Y).shape
    (124, 10)
    """
    level = parameters.level(level)
    data = aligned(model, X, Y, sample_weight, groups)
    schema, wanted = data.schema, positions(predictors, data.schema)
    kinds = [family.name for family in schema.layout.families]
    if horizon is not None and "survival" not in kinds:
        raise InputError("horizon is a time for a survival response, and the model has none.")
    fits = regressions(model, data, wanted, horizon, risks=True)
    numbers, method = np.full((5, *fits.reason.shape), np.nan), np.full_like(fits.reason, "")
    # The matrices are small, and threads would only wait on each other.
    with (
        one_blas_thread(),
        progress_bar(progress, "effects", numbers[0, wanted].size) as bar,
    ):
        for found in fits:
            j, k = found.predictors[:, None], found.responses
            variance = np.einsum("ijk,ijk->jk", found.influence, found.influence)
            numbers[:3, j, k] = found.slopes, np.sqrt(variance), found.freedom
            numbers[3, j, k], numbers[4, j, k] = found.risks, found.risk_errors
            method[j, k] = found.method
            bar.update(found.slopes.size)
    numbers[3:, :, schema.layout.has_unit] = numbers[:2, :, schema.layout.has_unit]
    numbers[[0, 1, 3, 4]] *= fits.table.units
    numbers[:, fits.reason != ""], method[fits.reason != ""] = np.nan, ""
    estimate, std_error, freedom, effect, effect_error = numbers[:, wanted].reshape(5, -1)
    margin, effect_margin = stdtrit(freedom, (1 + level) / 2) * [std_error, effect_error]
    p_value = 2 * stdtr(freedom, -np.abs(estimate / std_error))
    q_value, printed = p_value.copy(), ~np.isnan(p_value)
    q_value[printed] = false_discovery_control(p_value[printed])
    frame = pd.DataFrame(
        {
            "predictor": np.repeat(np.array(schema.feature_names, object)[wanted], method.shape[1]),
            "response": schema.latent_names * wanted.size,
            "estimate": estimate,
            "std_error": std_error,
            "lower": estimate - margin,
            "upper": estimate + margin,
            "p_value": p_value,
            "q_value": q_value,
            "reason": fits.reason[wanted].ravel().tolist(),
            "method": method[wanted].ravel().tolist(),
        }
    )
    if isinstance(fits, LatentRegressions):
        words = [(each.scale, measure) for each in fits.outcomes for measure in each.measures]
        frame["scale"], frame["measure"] = map(list, zip(*words * wanted.size, strict=True))
        frame["effect"] = effect
        frame["effect_lower"], frame["effect_upper"] = (
            effect - effect_margin,
            effect + effect_margin,
        )
    if message := _caution(frame, fits.table, schema):
        warnings.warn(message, DataWarning, stacklevel=2)
    return frame


def regressions(
    model: Any, data: Dataset, wanted: Ints, horizon: float | None = None, risks: bool = False
) -> Regressions:
    """Set up the regressions of some predictors, from the little that they need of a model."""
    if model.result_.curved:
        raise InputError(
            "This fit has curves or interactions, chosen from the data, and these intervals and "
            "tests are for straight lines. Fit shape='linear', with any splines or interactions "
            "written in a formula."
        )
    factors = parameters.penalty_factors(model.fitted_params_["penalty_factor"], data.schema)
    unpenalised, frequencies = (
        np.flatnonzero(~factors.all(axis=0)),
        model.fitted_params_["weight_type"] == "frequency",
    )
    if not data.schema.families:
        return Regressions(Table(data, frequencies), wanted, unpenalised, data.schema.source)
    table, described = Table(with_stand_ins(data), frequencies), outcomes(data, horizon)
    return LatentRegressions(table, wanted, unpenalised, data.schema, described, risks)


def positions(predictors: Any, schema: Schema) -> Ints:
    """Return the design columns behind some names or positions of columns, or of modalities."""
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


def _caution(frame: pd.DataFrame, table: Table, schema: Schema) -> str:
    refused = frame[frame["reason"] != ""]
    notes = []
    if len(refused):
        # A response that has no estimate at all is the one at fault, if another has some.
        barren = ~refused["response"].isin(frame["response"][frame["reason"] == ""])
        at_fault = refused["predictor"].mask(
            barren & (len(refused) < len(frame)), refused["response"]
        )
        causes = at_fault.groupby(refused["reason"], sort=False).unique()
        notes.append(
            f"{len(refused):,} of {len(frame):,} effects have no estimate: "
            + "; ".join(f"{reason} ({listing(names, 4)})" for reason, names in causes.items())
            + "."
        )
    rare = np.flatnonzero((table.varies & ~table.usable)[: table.p])
    if rare.size:
        names = listing(schema.feature_names[j] for j in rare)
        notes.append(f"No effect is adjusted for {names}, observed in fewer than {MIN_ROWS} rows.")
    return " ".join(notes)
