"""Each response's family, scale and held-out measures, for the summary and the Methods."""

from itertools import starmap

import numpy as np
import pandas as pd

from multidiscom.report.layout import Section
from multidiscom.result import Result

_WORDS = {"r2": "R2", "auc": "AUC", "brier": "Brier score", "log_loss": "log loss"}
_COUNTS = {
    "n": "{:,.0f} observed",
    "missing": "{:,.0f} missing or incomplete",
    "follow_up": "total follow-up {:,.1f}",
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
                f"{_WORDS.get(name, name)} {table.at[k, name]:.3f}" for name in family.reported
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
    return _COUNTS.get(name, f"{{:,.0f}} {name}").format(value)


def descriptions(result: Result, verb: str = "is") -> list[str]:
    """A sentence for each response that is not continuous."""
    families = result.schema.families or {}
    return [f"{name} {verb} {family.describe()}." for name, family in families.items()]


def scale_notes(result: Result) -> list[str]:
    """What a probit coefficient means, if the fit has any."""
    note = (
        "A probit coefficient is the shift of a latent normal response, in standard deviations of "
        "its error, per unit of the predictor. It is not a log odds or hazard ratio."
    )
    if (stretch := result.fitted_params["stretch"]) != 1:
        note += f" The penalised ones were multiplied by {stretch:.3g}, for calibration."
    return [] if result.schema.layout.has_unit.all() else [note]


def method_sentences(result: Result) -> list[str]:
    """How the responses that are not continuous were modelled."""
    if not result.schema.families:
        return []
    layout, stretch = result.schema.layout, result.fitted_params["stretch"]
    several = (~layout.is_continuous).sum() > 1
    return [
        *(f"The response {each}" for each in descriptions(result, "was modelled as")),
        f"{'Each' if len(result.schema.families) > 1 else 'It'} was taken as an interval for a "
        "latent normal response"
        + ", and the joint probability of a row's intervals was approximated by expectation "
        "propagation" * bool(several) + ".",
        f"For calibration, the penalised probit coefficients were multiplied by {stretch:.3g}."
        * (stretch != 1 and not layout.has_unit.all()),
        *dict.fromkeys(family.assumes for family in layout.families),
    ]
