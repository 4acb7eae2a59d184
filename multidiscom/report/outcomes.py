"""Each response's family, scale and held-out measures, for the summary and the Methods."""

from collections.abc import Iterator
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.report.layout import Section
from multidiscom.result import Result

WORDS = {"r2": "R2", "rmse": "RMSE", "auc": "AUC", "brier": "Brier score", "log_loss": "log loss"}
WORDS |= {"calibration_slope": "calibration slope", "observed_expected": "observed/expected"}
_COUNTS = {
    "n": "{:,.0f} observed",
    "missing": "{:,.0f} missing or incomplete",
    "follow_up": "total follow-up {:,.1f}",
    "counted": "{:,.0f} events",
    "exposure": "total exposure {:,.1f}",
}
OPTIMISM = "The same held-out rows chose the tuning, so these measures are somewhat optimistic."


def outcome_table(result: Result) -> pd.DataFrame | None:
    """A row per response: its family and, after tuning, its own held-out measures."""
    schema = result.schema
    if not schema.families:
        return None
    families = schema.layout.families
    table = pd.DataFrame({"response": schema.response_names, "family": [f.name for f in families]})
    if result.tuning and result.tuning.measures is not None:
        for name in dict.fromkeys(name for family in families for name in family.reported):
            values = result.tuning.measures.get(name, np.nan)
            table[name] = np.where([name in f.reported for f in families], values, np.nan)
    return table


def outcome_sections(result: Result, max_rows: int) -> list[Section]:
    """The table as printed, with the scale of each response's coefficients below it."""
    if (table := outcome_table(result)) is None:
        return []
    notes = [*descriptions(result)[:max_rows], *counts(result)[:max_rows], *scale_notes(result)]
    shown = table[["response", "family"]].copy()
    if table.shape[1] > 2:
        shown["held out"] = [
            ", ".join(
                f"{WORDS.get(name, name)} {table.at[k, name]:.3f}" for name in family.reported
            )
            for k, family in enumerate(result.schema.layout.families)
        ]
        notes.append(OPTIMISM)
    return [Section("Outcomes", shown, tuple(notes), max_rows)]


def counts(result: Result) -> list[str]:
    """A line of counts for each response. Earlier model files have none."""
    table = result.census.responses
    return [
        f"{name}: {', '.join(starmap(_count, row.dropna().items()))}."
        for name, row in (() if table is None else table.iterrows())
    ]


def _count(name: str, value: float) -> str:
    return _COUNTS[name].format(value) if name in _COUNTS else f"{value:,.0f} {name}"


def descriptions(result: Result, verb: str = "is") -> list[str]:
    """A sentence for each response that is not continuous."""
    families = result.schema.families or {}
    return [f"{name} {verb} {family.describe()}." for name, family in families.items()]


def ratios(result: Result) -> dict[str, str]:
    """For each row of the coefficients, what their exponentials are, if anything."""
    layout = result.schema.layout
    pairs = zip(result.schema.latent_names, layout.owner, strict=True)
    return {name: layout.families[k].ratio for name, k in pairs}


def ratio_words(result: Result) -> str:
    """The kinds of ratio that a fit has, as in "odds or hazard ratio"."""
    kinds = " or ".join(dict.fromkeys(filter(None, ratios(result).values())))
    return kinds.replace(" ratio or", " or")


def threshold_table(result: Result) -> pd.DataFrame:
    """Each threshold's `response`, any `cause` and `stratum`, and the place that it is `up_to`.

    A parameter that is no place, such as a dispersion, has its name in the `parameter` column.
    """
    rows, schema = [], result.schema
    each = zip(schema.response_names, schema.layout.families, result.cuts, strict=True)
    for name, family, cuts in each:
        for place, column, run, cut in zip(family.places, *family.plan[:2], cuts, strict=True):
            row = {"response": name, "up_to": str(place), "threshold": cut}
            row |= {"up_to": None, "parameter": place} if run < 0 else {}
            row |= {"cause": str(family.causes[column])} if len(family.causes) > 1 else {}
            rows.append(
                row | ({"stratum": _strata(family, run)} if "strata" in family.columns else {})
            )
    return pd.DataFrame(rows)


def _strata(family: Any, run: int) -> str:
    pairs = zip(family.stratum_levels, family.baseline_of, strict=True)
    return "; ".join(str(level) for level, own in pairs if own == run % len(family.ends))


def _estimates(result: Result) -> list[str]:
    """The parameters that are neither coefficients nor thresholds."""
    table = threshold_table(result).reindex(columns=["response", "parameter", "threshold"]).dropna()
    return [
        f"The {parameter} of {name} was estimated at {value:.3g}."
        for name, parameter, value in table.itertuples(index=False)
    ]


def _stretch(result: Result) -> list[str]:
    layout, stretch = result.schema.layout, result.fitted_params["stretch"]
    scales = " or ".join(dict.fromkeys(f.scale for f in layout.families if not f.has_unit))
    note = f"For calibration, the penalised coefficients ({scales}) were multiplied by"
    return [f"{note} {stretch:.3g}."] * bool(stretch != 1 and scales)


def scale_notes(result: Result) -> list[str]:
    """What the coefficients mean, where they are not in a response's units."""
    families = result.schema.layout.families
    kinds = ratio_words(result)
    ratio = f"The exponential of a coefficient is its {kinds} per unit of the predictor."
    probit = (
        "A probit coefficient is the shift of a latent normal response, in standard deviations of "
        "its error, per unit of the predictor. It is not a log odds or hazard ratio."
    )
    has_probit = any("probit" in family.scale for family in families)
    return [*_estimates(result), *[ratio] * bool(kinds), *[probit] * has_probit, *_stretch(result)]


def ratio_sections(effects: pd.DataFrame, max_rows: int) -> Iterator[Section]:
    """The ratios in a table from `infer`, with their intervals."""
    if not isinstance(effects, pd.DataFrame) or "p_value" not in effects:
        raise InputError("effects must be the data frame that multidiscom.infer returns.")
    rows = effects[effects["ratio"].notna()] if "ratio" in effects else effects.iloc[:0]
    for response, own in rows.groupby("response", sort=False):
        kind, notes = own["scale"].iloc[0].removeprefix("log "), []
        names = {"predictor": "predictor", "ratio": kind, "ratio_lower": "lower"}
        names |= {"ratio_upper": "upper", "p_value": "p", "n": "n", "events": "events"}
        if own["ph_p_value"].notna().any():
            names["ph_p_value"] = "PH p"
            notes.append("A small PH p says that the hazard ratio changes over time.")
        table = own[list(names)].rename(columns=names).round({"events": 0}).astype({"events": int})
        yield effect_section(f"{kind.capitalize()}s of {response}", table, "p", max_rows, *notes)


def effect_section(title: str, table: pd.DataFrame, p: str, max_rows: int, *notes: str) -> Section:
    """One response's effects. Of too many, those with the least in the column `p` are shown."""
    if len(table) > max_rows:
        table = table.sort_values(p, kind="stable")
        notes += ("The smallest p-values come first, which overstates their effects.",)
    notes = ("Not shrunken, and per unit of the predictor.", *notes)
    return Section(f"{title}, with confidence intervals", table, notes, max_rows)


def method_sentences(result: Result) -> list[str]:
    """How the responses that are not continuous were modelled."""
    if not result.schema.families:
        return []
    layout = result.schema.layout
    joined = (
        "Each response kept its own regression, and their errors were joined by a normal copula"
        + ", whose probabilities were approximated by expectation propagation"
        * bool((~layout.is_continuous).sum() > 1)
    )
    return [
        *(f"The response {each}" for each in descriptions(result, "was modelled as")),
        *_estimates(result),
        f"{joined}." * (len(layout.families) > 1),
        *_stretch(result),
        *dict.fromkeys(family.assumes for family in layout.families),
    ]
