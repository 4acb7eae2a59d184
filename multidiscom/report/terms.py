"""A fit term by term: what each explains, and what each adds to a subject's prediction."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing
from multidiscom.report.layout import Section
from multidiscom.result import Result
from multidiscom.terms.expansion import column_inputs

BASELINE, ABSENCE = "(baseline)", "(absence)"


class Term(NamedTuple):
    """One predictor's line and curve, or the interaction of two."""

    name: str
    modality: str
    inputs: tuple[int, ...]
    columns: Ints  # of the design, and then of the added columns

    def kind(self, result: Result, k: int) -> str:
        """Say what the term is in one response: "linear", "curve", "factor" or "interaction"."""
        if len(self.inputs) > 1:
            return "interaction"
        if self.name in result.schema.levels:
            return "factor"
        return "curve" if result.coef[k, self.columns[1:]].any() else "linear"


def selected_terms(result: Result) -> list[Term]:
    """Return the terms that any response uses: the predictors in order, and then the pairs."""
    schema, expansion = result.schema, result.predictor_model.expansion
    members: dict[tuple[int, ...], list[int]] = {}
    for column, inputs in enumerate(column_inputs(schema.source, expansion)):
        members.setdefault(inputs, []).append(column)
    used = np.asarray(result.coef.any(axis=0))
    return [
        Term(
            ":".join(schema.input_labels[j] for j in inputs),
            ":".join(
                schema.modality_names[m] for m in sorted({schema.input_modality[j] for j in inputs})
            ),
            inputs,
            np.array(columns),
        )
        for inputs, columns in members.items()
        if used[columns].any()
    ]


def used_predictors(result: Result) -> Mask:
    """Return whether each response uses each column of the design, in any term."""
    p, expansion = len(result.schema.feature_names), result.predictor_model.expansion
    used = result.coef[:, :p] != 0
    if expansion:
        responses, columns = np.nonzero(result.coef[:, p:])
        for parents in (expansion.parents[:, 0], expansion.parents.max(axis=1)):
            used[responses, parents[columns]] = True
    return used


def term_table(result: Result) -> pd.DataFrame:
    """Return a row per response and term that it uses, the largest share first.

    A share is the term's covariance with the whole prediction, over that prediction's variance.
    """
    model, terms = result.predictor_model, selected_terms(result)
    used = np.flatnonzero(result.coef.any(axis=0))
    coef = result.coef * model.scale
    parts = np.zeros(coef.shape)
    parts[:, used] = coef[:, used] * (coef[:, used] @ model.normal.block(used))
    rows = [
        (response, term.name, term.modality, term.kind(result, k), share / parts[k].sum())
        for k, response in enumerate(result.schema.latent_names)
        for share, term in sorted(
            ((parts[k, term.columns].sum(), term) for term in terms), key=lambda pair: -abs(pair[0])
        )
        if coef[k, term.columns].any()
    ]
    return pd.DataFrame(rows, columns=["response", "term", "modality", "kind", "share"])


def term_sections(table: pd.DataFrame | None, max_rows: int) -> list[Section]:
    """Lay out the largest shares of each response, if there are any."""
    if table is None or table.empty:
        return []
    shown = table.groupby("response", sort=False).head(
        max(max_rows // table["response"].nunique(), 1)
    )
    notes = (
        f"The largest {len(shown):,} of {len(table):,}. "
        * (len(shown) < len(table))
        + "A response's shares add up to one, and a term that offsets others has a negative one. "
        "multidiscom.plot.curves draws the terms.",
    )
    return [Section("Terms, by their share of the explained variance", shown, notes, max_rows)]


def contributions(
    result: Result, X: Floats, ids: pd.Index | None, response: str | int, by: str
) -> pd.DataFrame:
    """Split one response's predictions by "term" or by "modality"."""
    k, model = response_position(response, result.schema.latent_names), result.predictor_model
    coef = result.coef[k] * model.scale
    terms = [term for term in selected_terms(result) if coef[term.columns].any()]
    labels = [term.name if by == "term" else term.modality for term in terms]
    place = {label: i for i, label in enumerate(dict.fromkeys(labels), start=1)}
    parts = np.zeros((len(X), 1 + len(place)))
    parts[:, 0] = result.prediction_at_mean[k]
    for rows, values, _, _ in model.expected(X):
        for term, label in zip(terms, labels, strict=True):
            parts[rows, place[label]] += values[:, term.columns] @ coef[term.columns]
    frame = pd.DataFrame(parts, index=ids, columns=[BASELINE, *place])
    if result.absence is not None and result.absence[k].any():
        frame[ABSENCE] = result.levels(X)[:, k] - parts[:, 0]
    return frame


def response_position(response: str | int, names: list[str]) -> int:
    """Return the position of a response, given that or its name."""
    if isinstance(response, int | np.integer) and 0 <= response < len(names):
        return int(response)
    if response not in names:
        raise InputError(
            f"There is no response called {listing([response])}. Choose from {listing(names)}."
        )
    return names.index(str(response))
