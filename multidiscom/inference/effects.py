"""Debiased estimates of the coefficients, with intervals and tests."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError, warn
from multidiscom.inference import reasons
from multidiscom.inference.arguments import aligned, positions, progress_bar
from multidiscom.inference.curved import with_curves
from multidiscom.inference.markers import Markers
from multidiscom.inference.moves import Move, moves, readers
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.regression import Regression
from multidiscom.inference.regressions import Batch, Regressions
from multidiscom.inference.wald import intervals, p_values
from multidiscom.inference.wording import describe
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.messages import listing
from multidiscom.missingness.table import MIN_ROWS
from multidiscom.tuning.workers import one_blas_thread

_RATIOS = ["events", "ratio", "ratio_lower", "ratio_upper", "ph_p_value"]


def infer(
    model: Any,
    X: Any,
    Y: Any,
    level: float = 0.95,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
    predictors: Any = None,
    adjust: str = "all",
    horizon: Any = None,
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
        A fitted model. It gives the columns, the covariates and `weight_type`, and its coefficients
        play no part. With a curved `shape`, effects are adjusted for its curves and pairs, and the
        estimate of a predictor that bends is the straight trend through its curve.
    X, Y
        The data, as in `fit`.
    level : float, default=0.95
        The confidence level.
    sample_weight : array of shape (n,) or None, default=None
        Sampling weights or counts of repeated rows, as the model's `weight_type` says.
    groups : array of shape (n,) or None, default=None
        Labels of rows that are not independent, such as a subject's visits.
    strata : array of shape (n,) or None, default=None
        Labels of a survey's strata. `groups` are then its sampling units, and the same label in
        two strata is two units.
    predictors : sequence or None, default=None
        Names or positions of the only columns of X to report, or names of modalities or of a
        formula's terms or variables. Their intervals are the same as in the whole table; `q_value`
        is over those reported.
    adjust : "all" or "covariates", default="all"
        "covariates" is a screen: each predictor has its own regression, on itself and the model's
        covariates, in the rows that have them. It gives no `effect` or `measure`.
    horizon : float, dict or None, default=None
        The time by which a survival response's risk is read, or one for each by name. None is
        about its median event time.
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
        If not all responses are continuous, classes and causes have a row each, and more columns
        follow: the `scale` of the estimate, and the `measure` that `effect`, `effect_lower` and
        `effect_upper` give, which is the average difference in a risk or a mean per unit, over
        all the subjects. A formula's variable moves in all its terms. A product or basis column
        has no `effect`, and a variable with no column of its own gets a row with only an `effect`.
        Last come the `events` among the `n`; the odds, hazard or rate `ratio`, with `ratio_lower`
        and `ratio_upper`; and `ph_p_value`, which is small if a hazard ratio changes over time.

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
    data = aligned(model, X, Y, sample_weight, groups, strata)
    wanted = positions(predictors, data.schema)
    screen = parameters.choice("adjust", adjust, ("all", "covariates")) == "covariates"
    if screen and horizon is not None:
        raise InputError("horizon is for differences in risk, which a screen does not give.")
    data = with_curves(data, model.result_, covariates_only=screen)
    fits = (Markers if screen else Regressions)(model.result_, data, wanted, horizon)
    frame = tabulate(fits, fits, wanted, level, not screen, progress)
    rate = f"Benjamini-Hochberg q-values were over {frame['p_value'].count():,} tests"
    describe(frame, fits, level, rate)
    frame.attrs["adjust"] = adjust
    if message := caution(frame, fits):
        warn(message)
    return frame


def tabulate(
    fits: Regressions,
    batches: Iterable[Batch],
    wanted: Ints,
    level: float,
    averages: bool = False,
    progress: bool | str = False,
) -> pd.DataFrame:
    """Lay out the `batches` of some regressions, with any average effects that follow."""
    data, schema, shape = fits.data, fits.data.schema, fits.reason.shape
    hosted = moves(data, fits.table, wanted) if averages and schema.families else {}
    slopes, (method, left_out), n = _blank(shape), np.full((2, *shape), "", object), np.zeros(shape)
    effects, names = dict[str, Floats](), [*schema.feature_names, *schema.latent_names]
    events, constancy = np.full((2, *shape), np.nan)
    # The matrices are small, and threads would only wait on each other.
    with one_blas_thread(), progress_bar(progress, "effects", n[wanted].size) as bar:
        for fit, some, found in batches:
            j, k = some[:, None], fit.responses
            slopes[:, j, k], method[j, k] = found.numbers, fit.method
            n[j, k], left_out[j, k] = zip(*_who(fit, names), strict=True)
            events[j, k], constancy[j, k] = _events(fit, fits.outcomes, schema), fit.constancy(some)
            for move, numbers in fit.effects([m for host in some for m in hosted.get(host, ())]):
                effects.setdefault(move.name, _blank(shape[1:]))[:, k] = numbers
            bar.update(found.values.size)
    refused = fits.reason != ""
    slopes[:, refused], n[refused], method[refused], left_out[refused] = np.nan, 0, "", ""
    events[refused] = constancy[refused] = np.nan
    estimate, std_error, lower, upper = intervals(slopes, fits.table.units, level)
    p_value = p_values(slopes)
    q_value, printed = p_value.copy(), ~np.isnan(p_value)
    q_value[printed] = false_discovery_control(p_value[printed])
    columns = {
        "predictor": np.array(schema.feature_names, object)[:, None],
        "response": np.array(schema.latent_names, object),
        "estimate": estimate,
        "std_error": std_error,
        "lower": lower,
        "upper": upper,
        "p_value": p_value,
        "q_value": q_value,
        "reason": fits.reason,
        "method": method,
        "n": n.round().astype(int),
        "left_out": left_out,
    }
    families = np.take(np.array(schema.layout.families), schema.layout.owner)
    if schema.families:
        with np.errstate(over="ignore"):
            ratios = np.exp(
                np.where([bool(f.ratio) for f in families], [estimate, lower, upper], np.nan)
            )
        columns |= dict(zip(_RATIOS, (events, *ratios, constancy), strict=True))
    frame = pd.DataFrame({k: np.broadcast_to(v, shape)[wanted].ravel() for k, v in columns.items()})
    if not schema.families:
        return frame
    if not averages:
        frame.insert(
            frame.shape[1] - len(_RATIOS), "scale", [f.scale for f in families] * wanted.size
        )
        return frame
    for move in (move for own in hosted.values() for move in own):
        plain = refused[move.host] | (schema.layout.has_unit & (not move.shared))
        effects.setdefault(move.name, _blank(shape[1:]))[:, plain] = slopes[:, move.host, plain]
    return _with_effects(frame, data, fits, hosted, effects, level)


def _blank(shape: tuple[int, ...]) -> Floats:
    return np.full((3, *shape), np.nan)


def _who(fit: Regression, names: list[str]) -> Iterator[tuple[float, str]]:
    """Count the rows behind each response's estimates, and describe the others."""
    table, used = fit.table, fit.split.used
    columns = fit.columns[np.argsort(table.counts[fit.columns], kind="stable")]
    for answered in table.observed[table.p + fit.responses]:
        notes = []
        if (unused := answered & ~used).any():
            seen = table.observed[columns]
            lacking = columns[
                seen[:, used].all(1) & ~seen[:, unused].all(1) & (columns < len(names))
            ]
            lacks = "one of " * (lacking.size > 1) + listing((names[c] for c in lacking), 3)
            drivers = [c for first in lacking[:1] for c in fit.missingness.drivers_of(first)]
            named = listing((names[c] for c in drivers if c < len(names)), 3)
            why = named and f" (which goes with {named})"
            notes.append(f"{table.subjects @ unused:,.0f} without {lacks}{why}")
        if not answered.all():
            notes.append(f"{table.subjects @ ~answered:,.0f} without the response")
        yield table.subjects @ (answered & used), "; ".join(notes)


def _events(fit: Regression, outcomes: list[Outcome], schema: Schema) -> Floats | float:
    """Count each latent column's events, in the rows behind its estimates."""
    own = outcomes[schema.layout.owner[fit.responses[0]]]
    return own.family.counted(own.y) @ (fit.table.subjects * fit.split.used)


def _with_effects(
    frame: pd.DataFrame,
    data: Dataset,
    fits: Regressions,
    hosted: dict[int, list[Move]],
    effects: dict[str, Floats],
    level: float,
) -> pd.DataFrame:
    """Add each variable's effect to its own column's rows, or else to new ones."""
    names, shared, q = data.schema.feature_names, readers(data), fits.reason.shape[1]
    words = [(each.family.scale, measure) for each in fits.outcomes for measure in each.measures]
    records, places = [], []
    for t, (j, own) in enumerate(hosted.items()):
        for name in [*(move.name for move in own if move.name != names[j]), names[j]]:
            numbers = effects.get(name, _blank((q,)))
            value, _, lower, upper = intervals(numbers, fits.table.units[j], level)
            for k, (scale, measure) in enumerate(words):
                if name not in effects:
                    measure = f"none: part of the effect of {' and '.join(shared[j])}"
                elif j in shared and np.isnan(value[k]):
                    measure = "none: a term of it jumps, or the data cannot tell"
                records.append((name, scale, measure, value[k], lower[k], upper[k]))
                places.append(t * q + k)
    added = ["predictor", "scale", "measure", "effect", "effect_lower", "effect_upper"]
    frame, more = frame.iloc[places].reset_index(drop=True), pd.DataFrame(records, columns=added)
    slopes = [*frame.loc[:, "estimate":"q_value"], *_RATIOS[1:]]
    frame.loc[frame["predictor"] != more["predictor"], slopes] = np.nan
    frame = frame.assign(**more)
    return frame[[*frame.columns.drop(_RATIOS), *_RATIOS]]


def caution(frame: pd.DataFrame, fits: Regressions) -> str:
    """Say which rows have no number, and why."""
    refused, table, schema = frame[frame["reason"] != ""], fits.table, fits.data.schema
    screen = fits.marginal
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
        if not screen and {reasons.DENSE, reasons.DENSE_EVENTS, reasons.APART} & set(causes.index):
            notes.append("To test one predictor at a time, pass adjust='covariates'.")
    rare = np.flatnonzero((table.varies & ~table.usable)[: table.p])
    rare = rare[schema.is_covariate[rare]] if screen else rare
    if rare.size:
        names = listing(schema.feature_names[j] for j in rare)
        notes.append(f"No effect is adjusted for {names}, observed in fewer than {MIN_ROWS} rows.")
    return " ".join(notes)
