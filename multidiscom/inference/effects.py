"""Debiased estimates of the coefficients, with intervals and tests."""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import parameters
from multidiscom.exceptions import DataWarning, InputError
from multidiscom.inference.arguments import aligned, progress_bar
from multidiscom.inference.latent_regressions import LatentRegressions
from multidiscom.inference.moves import Move, moves, readers, sources
from multidiscom.inference.outcomes import outcomes
from multidiscom.inference.reasons import MIN_ROWS
from multidiscom.inference.regressions import Estimates, Regressions
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.messages import listing
from multidiscom.missingness.table import Table
from multidiscom.tuning.latent import with_stand_ins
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
        Names or positions of the only columns of X to report, or names of modalities or of a
        formula's terms or variables. Their intervals are the same as in the whole table; `q_value`
        is over those reported.
    horizon : float or None, default=None
        The time by which a survival response's risk is read. None is about its median event time.
    progress : "auto" or bool, default="auto"
        Whether to show a progress bar. "auto" shows one on a terminal, after two seconds.

    Returns
    -------
    DataFrame
        A row for each predictor and response, in input order: `predictor`, `response`,
        `estimate`, `std_error`, `lower`, `upper`, `p_value`, the Benjamini-Hochberg `q_value`,
        `reason`, `method` ("least squares", "likelihood", "weighted likelihood" or "subset
        likelihood"), the `n` rows that it uses and that have the response, and who is `left_out`.
        Where the data cannot support a number, they are NaN and `reason` says why.
        If not all responses are continuous, classes have a row for each contrast, and five columns
        follow: the `scale` of the estimate, and the `measure` that `effect`, `effect_lower` and
        `effect_upper` give, which is the average difference in a risk or a mean per unit, over
        all the subjects. A formula's variable moves in all its terms. A product or basis column
        has no `effect`, and a variable with no column of its own gets a row with only an `effect`.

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
    (124, 12)
    """
    level = parameters.level(level)
    data = aligned(model, X, Y, sample_weight, groups)
    schema, wanted = data.schema, positions(predictors, data.schema)
    if horizon is not None and not any(family.timed for family in schema.layout.families):
        raise InputError("horizon is a time for a survival response, and the model has none.")
    fits = regressions(model, data, wanted, horizon, risks=True)
    numbers, counts = np.full((3, *fits.reason.shape), np.nan), np.zeros(fits.reason.shape)
    method, left_out = np.full((2, *fits.reason.shape), "", object)
    effects: dict[tuple[str, int], Floats] = {}
    # The matrices are small, and threads would only wait on each other.
    with (
        one_blas_thread(),
        progress_bar(progress, "effects", numbers[0, wanted].size) as bar,
    ):
        for found in fits:
            j, k = found.predictors[:, None], found.responses
            variance = np.einsum("ijk,ijk->jk", found.influence, found.influence)
            numbers[:, j, k] = found.slopes, np.sqrt(variance), found.freedom
            method[j, k] = found.method
            counts[j, k], left_out[j, k] = zip(*_who(fits, found, schema), strict=True)
            if found.effects:
                keys = product((move.name for move in found.effects.moves), k.tolist())
                effects.update(zip(keys, np.dstack(found.effects[1:]).reshape(-1, 3), strict=True))
            bar.update(found.slopes.size)
    numbers[:2] *= fits.table.units
    refused = fits.reason != ""
    numbers[:, refused], counts[refused], method[refused], left_out[refused] = np.nan, 0, "", ""
    estimate, std_error, freedom = numbers[:, wanted].reshape(3, -1)
    margin = stdtrit(freedom, (1 + level) / 2) * std_error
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
            "n": counts[wanted].ravel().round().astype(int),
            "left_out": left_out[wanted].ravel().tolist(),
        }
    )
    if message := _caution(frame, fits.table, schema):
        warnings.warn(message, DataWarning, stacklevel=2)
    if isinstance(fits, LatentRegressions):
        return _with_effects(frame, data, fits, wanted, effects, level)
    return frame


def _who(fits: Regressions, found: Estimates, schema: Schema) -> Iterator[tuple[float, str]]:
    """Count the rows behind each response's estimates, and describe the others."""
    table, names = fits.table, [*schema.feature_names, *schema.latent_names]
    columns = found.columns[found.columns < len(names)]
    for response in table.p + found.responses:
        answered, notes = table.observed[response], []
        if (unused := answered & ~found.used).any():
            seen = table.observed[columns]
            lacking = columns[seen[:, found.used].all(1) & ~seen[:, unused].all(1)]
            lacking = lacking[np.argsort(table.counts[lacking], kind="stable")]
            lacks = "one of " * (lacking.size > 1) + listing((names[c] for c in lacking), 3)
            notes.append(f"{table.subjects @ unused:,.0f} without {lacks}")
            drivers = [c for first in lacking[:1] for c in fits.missingness.drivers_of(first)]
            if named := [names[c] for c in drivers if c < len(names)]:
                notes[0] += f" (which goes with {listing(named, 3)})"
        if not answered.all():
            notes.append(f"{table.subjects @ ~answered:,.0f} without the response")
        yield table.subjects @ (answered & found.used), "; ".join(notes)


def _with_effects(
    frame: pd.DataFrame,
    data: Dataset,
    fits: LatentRegressions,
    wanted: Ints,
    effects: dict[tuple[str, int], Floats],
    level: float,
) -> pd.DataFrame:
    """Add each variable's effect to its own column's rows, or else to new ones."""
    names, has_unit, shared = data.schema.feature_names, data.schema.layout.has_unit, readers(data)
    words = [(each.scale, measure) for each in fits.outcomes for measure in each.measures]
    hosted: dict[int, dict[str, Move]] = {j: {} for j in wanted.tolist()}
    for move in fits.moves:
        hosted[move.host][move.name] = move
    own = frame[["estimate", "lower", "upper"]].to_numpy()
    records, places = [], []
    for t, (j, moved) in enumerate(hosted.items()):
        for name in [*(other for other in moved if other != names[j]), names[j]]:
            for k, (scale, measure) in enumerate(words):
                places.append(t * len(words) + k)
                interval = np.full(3, np.nan)
                if name not in moved:
                    measure = f"none: part of the effect of {' and '.join(shared[j])}"
                elif (has_unit[k] and not moved[name].shared) or fits.reason[j, k]:
                    interval = own[places[-1]]
                elif (name, k) in effects:
                    value, error, freedom = effects[name, k]
                    margin = stdtrit(freedom, (1 + level) / 2) * error
                    interval = (value + margin * np.array([0, -1, 1])) * fits.table.units[j, k]
                else:
                    measure = "none: a term of it jumps, or has no estimate"
                records.append((name, scale, measure, *interval))
    added = ["predictor", "scale", "measure", "effect", "effect_lower", "effect_upper"]
    frame, more = frame.iloc[places].reset_index(drop=True), pd.DataFrame(records, columns=added)
    frame.loc[frame["predictor"] != more["predictor"], "estimate":"q_value"] = np.nan
    return frame.assign(**more)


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
        return Regressions(Table(data, frequencies), wanted, unpenalised, sources(data))
    table, described = Table(with_stand_ins(data), frequencies), outcomes(data, horizon)
    moved = moves(data, table, wanted) if risks else []
    return LatentRegressions(
        table, wanted, unpenalised, data.schema, described, sources(data), moved
    )


def positions(predictors: Any, schema: Schema) -> Ints:
    """Return the design columns behind some names or positions of columns, or of modalities."""
    every = np.arange(schema.source.size)
    if predictors is None:
        return every
    named = {name: every[schema.modality == k] for k, name in enumerate(schema.modality_names)}
    named |= schema.terms.named_columns() if schema.terms else {}
    inputs = np.split(every, np.flatnonzero(np.diff(schema.source)) + 1)
    for names, columns in ((schema.input_labels, inputs), (schema.feature_names, every[:, None])):
        named.update(zip(names, columns, strict=True))
    lookup: dict[Any, Ints] = {**dict(enumerate(inputs)), **named}
    given = [predictors] if np.isscalar(predictors) else list(predictors)
    unknown = [key for key in given if isinstance(key, bool | np.bool_) or key not in lookup]
    if unknown or not given:
        raise InputError(
            "predictors must list names or positions of columns of X, or names of modalities or "
            f"of a formula's terms; got {listing(unknown) or 'none'}."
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
