"""The printed account of a fitted model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.inputs.messages import listing
from multidiscom.inputs.terms import title
from multidiscom.report import fitted, outcomes, terms
from multidiscom.report.layout import Page, Section, check_limits, pattern_section, split_patterns
from multidiscom.result import Result

# With more responses a predictor-by-response table is wider than a terminal.
MAX_RESPONSE_COLUMNS = 6
MAX_SHORT_ROWS = 10
_SHRINKAGE = ("Shrinkage runs from 0, a modality fitted in full, to 1, a modality left out.",)
_ABSENCE = (
    "Its presence says something that its values do not. The shifts, on the coefficients' scale, "
    "hold only where it is measured for the same reasons as here. presence=False leaves them out.",
)


class Summary(Page):
    """A fitted model's summary. Print it, or let a notebook show it.

    The printed form is cut to a readable length. The data frames are whole.

    Attributes
    ----------
    settings : dict
        The estimator's settings and the tuning values it used, as text.
    patterns : DataFrame
        One boolean column per modality, and `n` subjects with that pattern.
    modalities : DataFrame
        Per modality: its `subjects`, its `predictors`, and how many were `selected`. `shrinkage`
        is about the share of their degrees of freedom that the penalties took: at 1 it is unused.
    absence : DataFrame
        Each `shift` of a `response` for those who lack a `modality`.
    coefficients : DataFrame
        Each non-zero coefficient: `modality`, `predictor`, `response`, `estimate` in data units,
        and `standardized`, in SDs of the response per SD of the predictor. A fit that has
        curves or interactions has no rows here. Any odds, hazard or rate `ratio` comes last.
    terms : DataFrame or None
        Unless only `shape="linear"` was asked for, each `response`'s selected terms: `term`,
        `modality`, `kind`, and `share` of the explained variance.
    network : DataFrame
        Each residual edge: `response_1`, `response_2`, `partial_correlation`.
    responses : DataFrame
        Per response: its `intercept`, its `selected` predictors and, after tuning, `heldout_r2`.
        With curves, the `baseline` of `predict_terms` stands in place of the intercept.
    outcomes : DataFrame or None
        Unless all are continuous, each `response`'s `family` and, after tuning, its own held-out
        measures among `r2`, `auc`, `brier`, `log_loss`, `accuracy` and `concordance`. Then
        its rows `n` and `missing`, and any `events`, `censored` cells and total `follow_up`.
    tables : list of statsmodels.iolib.table.SimpleTable
        The tables as printed.
    """

    def __init__(self, model: Any, max_rows: int, effects: pd.DataFrame | None = None) -> None:
        self.coefficients = fitted.nonzero_coefficients(model)
        result = model.result_
        if any((ratios := outcomes.ratios(result)).values()):
            own = self.coefficients["response"].map(ratios) != ""
            self.coefficients["ratio"] = _exp(self.coefficients["estimate"].where(own))
        self.terms = terms.term_table(result) if result.shaped else None
        self.network = fitted.residual_edges(model)
        self.patterns = model.patterns_.copy()
        self.settings = _settings(model)
        self.modalities = _modalities(model)
        self.absence = fitted.absences(result)
        self.responses = _responses(result)
        self.outcomes = outcomes.outcome_table(result)
        if self.outcomes is not None and result.census.responses is not None:
            self.outcomes = self.outcomes.join(result.census.responses, on="response")
        short = min(max_rows, MAX_SHORT_ROWS)
        shrunk = _SHRINKAGE * ("shrinkage" in self.modalities)
        shifted = _ABSENCE * (len(self.absence) > 0)
        self._layout = [
            *_no_signal_sections(model),
            _fit_section(model, self.settings),
            pattern_section(self.patterns, short),
            Section("Modalities", self.modalities, shrunk, max_rows),
            Section("Lacking a modality shifts the prediction", self.absence, shifted, max_rows),
            *([] if result.curved else [_coefficient_section(model, self.coefficients, max_rows)]),
            *([] if effects is None else outcomes.ratio_sections(effects, max_rows)),
            *terms.term_sections(self.terms, max_rows),
            _reference_section(model, max_rows),
            *_network_sections(model, self.network, short),
            _response_section(self.responses, max_rows),
            *outcomes.outcome_sections(result, max_rows),
        ]

    @property
    def tables(self) -> list[Any]:
        return [section.simple_table() for section in self._layout if len(section.table)]

    def _sections(self) -> Iterator[Section]:
        return iter(self._layout)


def summarize(model: Any, max_rows: int = 40, effects: pd.DataFrame | None = None) -> Summary:
    """Summarise a fit: its settings, missing patterns, coefficients, network and held-out R².

    Parameters
    ----------
    model : MultiDISCOM or MultiDISCOMCV
        A fitted model.
    max_rows : int, default 40
        The most rows printed in one table.
    effects : DataFrame, optional
        The result of `infer`. Its ratios are then printed, with their intervals and the check of
        proportional hazards.

    Returns
    -------
    Summary
        Prints as text, and holds the whole tables as data frames.
    """
    check_limits(max_rows=max_rows)
    return Summary(model, max_rows, effects)


def _settings(model: Any) -> dict[str, str]:
    tuning, census = model.result_.tuning, model.result_.census

    def source(parameter: str) -> str:
        return " (chosen from the data)" if tuning and parameter in tuning.chosen else ""

    who = f"{census.n_rows:,} {'rows' if census.grouped else 'subjects'}"
    if census.grouped and census.n_groups:
        who += f" of {census.n_groups:,} subjects or groups"
    q, p = len(model.schema_.response_names), len(model.schema_.feature_names)
    weights = ", ".join(f"{weight:.3g}" for weight in np.hstack(model.covariance_weights_))
    settings = {
        "data": f"{who}, {p:,} predictors, {q:,} response{'s' * (q > 1)}",
        "moments": model.moments_ + source("moments"),
        "penalty": model.penalty_ + source("penalty"),
        "ridge": f"{model.ridge_:.4g}" + source("ridge"),
        "precision": fitted.precision_mode(model.result_),
        "lambda_b": f"{model.lambda_b_:.4g}",
        "lambda_c": f"{model.lambda_c_:.4g}",
    }
    if model.ridge_ and model.fitted_params_["pilot"]:
        settings["ridge"] += ", reweighted by a first fit"
    if model.fitted_params_.get("variances"):
        settings["ridge"] += ", times each modality's own"
    if average := fitted.average(model.result_):
        settings["average of"] = ", ".join(average) + "; the penalties are the first's"
    if model.result_.shaped:
        others = [s for s in (tuning and tuning.shape_scores) or () if s != model.shape_]
        settings["shape"] = model.shape_ + "".join(f" (chosen over {each})" for each in others)
    if model.rank_:
        settings["rank"] = str(model.rank_)
    if census.weighted:
        kind = model.fitted_params_["weight_type"]
        settings["weights"] = f"{kind}, worth {model.n_effective_:,.0f} subjects with a response"
    if model.borrowing_ != 1:
        settings["borrowing"] = f"{model.borrowing_:.2f}"
    if model.moments_ != "likelihood":
        settings["covariance weights"] = weights
    if tuning:
        held_out = "held-out " + ("likelihood" if model.schema_.families else "error")
        criterion = held_out if tuning.criterion == "cv" else tuning.criterion.upper()
        rule = "minimum" if tuning.rule == "min" else "one-standard-error rule"
        settings["tuned by"] = f"{criterion}, {rule}, {len(model.cv_results_):,} points tried"
    settings["converged"] = (
        f"{'yes' if model.converged_ else 'NO'} (optimality {model.optimality_:.1e})"
    )
    return settings


def _no_signal_sections(model: Any) -> list[Section]:
    beats = np.bincount(model.schema_.layout.owner, fitted.beats_the_mean(model.result_)) > 0
    if beats.all():
        return []
    names = listing(np.array(model.schema_.response_names, dtype=object)[~beats])
    heading = "Nothing here beats predicting the mean" + f" of {names}" * bool(beats.any())
    note = "No predictor was selected, or the held-out R2 is no more than a search finds in noise."
    if model.schema_.families:
        note = note.replace("R2", "skill")
    return [Section(heading, notes=(note,), warnings=(f"{heading}.",))]


def _fit_section(model: Any, settings: dict[str, str]) -> Section:
    departures = fitted.departures(model.result_)
    notes = [
        f"This is not the published estimator. It differs by: {', '.join(departures)}."
        if departures
        else "This is the published estimator (Wang, Li and Liu, 2024)."
    ]
    if not model.converged_:
        notes.append("The solver did not converge. Raise max_iter before you use these numbers.")
    if model.at_bound_:
        notes.append("The precision is held by its bound: the fit is unreliable. Raise lambda_c.")
    table = pd.DataFrame({"setting": list(settings), "value": list(settings.values())})
    return Section("Multi-DISCOM regression", table, tuple(notes), warnings=tuple(notes[1:]))


def _modalities(model: Any) -> pd.DataFrame:
    schema = model.schema_
    present, counts = split_patterns(model.patterns_)
    selected = terms.used_predictors(model.result_).any(axis=0)
    size = len(schema.modality_names)
    table = pd.DataFrame(
        {
            "modality": schema.modality_names,
            "subjects": counts.to_numpy() @ present.to_numpy(),
            "predictors": np.bincount(schema.modality, minlength=size),
            "selected": np.bincount(schema.modality[selected], minlength=size),
        }
    )
    shrinkage = model.result_.shrinkage
    return table if shrinkage is None else table.assign(shrinkage=shrinkage.round(3))


def _responses(result: Result) -> pd.DataFrame:
    table = pd.DataFrame({"response": result.schema.latent_names})
    if result.curved:
        table["baseline"] = result.prediction_at_mean
    else:
        table["intercept"] = result.intercept
    table["selected"] = terms.used_predictors(result).sum(axis=1)
    if result.tuning and np.isfinite(result.tuning.heldout_r2).any() and not result.schema.families:
        table["heldout_r2"] = result.tuning.heldout_r2
    return table


def _coefficient_section(model: Any, nonzero: pd.DataFrame, max_rows: int) -> Section:
    if nonzero.empty:
        return Section("Coefficients", notes=("No predictor was selected.",))
    caution = "The penalty shrinks these estimates. multidiscom.infer gives intervals."
    coef, schema = fitted.coefficient_matrix(model), model.schema_
    if len(coef) > MAX_RESPONSE_COLUMNS:
        return Section("Coefficients, largest standardised first", nonzero, (caution,), max_rows)
    shown = fitted.strongest_predictors(model, max_rows)
    table = pd.DataFrame(coef.T[shown], columns=schema.latent_names)
    for name, kind in outcomes.ratios(model.result_).items():
        if kind:
            table[name] = [f"{b:.3g} ({_exp(b):.3g})" if b else "." for b in table[name]]
    table = pd.concat([fitted.coefficient_rows(model, 0 * shown, shown).iloc[:, :2], table], axis=1)
    n_selected = np.count_nonzero(coef.any(axis=0))
    kinds = outcomes.ratio_words(model.result_)
    notes = [*[f"In brackets: the {kinds}."] * bool(kinds), caution]
    if n_selected > len(shown):
        notes.insert(0, f"The {len(shown)} strongest of {n_selected:,} selected predictors.")
    scale = (
        "in the data's units" if schema.layout.has_unit.all() else "on the scales under Outcomes"
    )
    return Section(f"Coefficients, {scale} (a dot is zero)", table, tuple(notes))


def _exp(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(values)


def _reference_section(model: Any, max_rows: int) -> Section:
    schema = model.schema_
    levels = schema.terms.levels if schema.terms else schema.levels
    rows = [(title(name) if schema.terms else name, each[0]) for name, each in levels.items()]
    table = pd.DataFrame(rows, columns=["factor", "reference level"])
    return Section("Factors", table, max_rows=max_rows)


def _network_sections(model: Any, edges: pd.DataFrame, max_rows: int) -> list[Section]:
    if len(model.schema_.response_names) == 1:
        return []
    precision = fitted.precision_mode(model.result_)
    if model.fitted_params_["network"] == "refit":
        note = "The pairs that stand out from chance, largest first. Weaker links may exist."
    elif precision == "identity":
        note = "Not estimated: the responses were fitted separately."
    elif precision == "fixed":
        note = "From the precision matrix that was given, not estimated."
    elif edges.empty:
        note = "All are zero at this lambda_c. That does not show that the residuals are unrelated."
    else:
        note = "The non-zero pairs, largest first. lambda_c shrinks them toward zero."
    return [Section("Residual partial correlations", edges, (note,), max_rows)]


def _response_section(responses: pd.DataFrame, max_rows: int) -> Section:
    notes = []
    if "heldout_r2" in responses:
        if len(responses) > max_rows:
            responses = responses.sort_values("heldout_r2", ascending=False, kind="stable")
            r2 = responses["heldout_r2"]
            notes.append(f"Best first. Over all: mean R2 {r2.mean():.3f}, lowest {r2.min():.3f}.")
        notes.append("The same held-out rows chose the tuning, so this R2 is somewhat optimistic.")
    return Section("Responses", responses, tuple(notes), max_rows)
