"""The model as an equation, for subjects who have some of the modalities."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._guards import BATCH_CELLS, ROUNDING
from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.families.recipes import recipe
from multidiscom.inputs.messages import listing
from multidiscom.inputs.patterns import absent_columns, modality_parts
from multidiscom.inputs.splines import pieces
from multidiscom.inputs.terms import Terms
from multidiscom.report.layout import Page, Section
from multidiscom.result import Result

DIGITS = 12  # of a printed number: all that survive the rounding in a prediction


class Equation(pd.DataFrame):
    """An `intercept` and a row per predictor, with a column for each score. Print it for the rest.

    Attributes
    ----------
    words : dict
        By response, how its score becomes a prediction, in a spreadsheet's functions.
    tables : dict
        By response, the data frames that its words name, such as a `baseline`.
    splines : DataFrame
        A formula's spline and polynomial columns, as polynomials on each stretch of their values.
    """

    _metadata = ["modalities", "words", "tables", "splines"]  # noqa: RUF012

    def page(self) -> Page:
        """Return it as it prints."""
        return _Printed(pd.DataFrame(self), self.words, self.tables, self.modalities, self.splines)

    def __repr__(self) -> str:
        return self.page().as_text()

    def _repr_html_(self) -> str:
        return self.page().as_html()


@dataclass(repr=False)
class _Printed(Page):
    coefficients: pd.DataFrame
    words: dict[str, str]
    tables: dict[str, dict[str, pd.DataFrame]]
    modalities: list[str]
    splines: pd.DataFrame

    def _sections(self) -> Iterator[Section]:
        table = self.coefficients
        used = table[table.any(axis=1) | (np.arange(len(table)) == 0)]
        note = (
            "A score is its intercept, plus each slope times its predictor. A level such as "
            "site[b] is 1 or 0. Predictors with no slope are not listed."
        )
        title = f"Equation for subjects with {', '.join(self.modalities) or 'no predictor'}"
        shown = used.reset_index(names="predictor", allow_duplicates=True)
        yield Section(textwrap.shorten(title, 200), _in_full(shown), (note,))
        if len(self.splines):
            note = (
                "For a column, take its last row whose from is at most the value x inside the "
                "brackets. The column is c0 + c1 * t + c2 * t^2 and so on, where t = x - origin."
            )
            yield Section("Spline and polynomial columns", _in_full(self.splines), (note,))
        for name, words in self.words.items():
            yield Section(f"From score to prediction: {name}", notes=(words,))
            for kind, own in self.tables[name].items():
                yield Section(f"{kind.capitalize()} of {name}", _in_full(own))


def _in_full(table: pd.DataFrame) -> pd.DataFrame:
    return table.map(lambda cell: cell if isinstance(cell, str) else f"{cell + 0.0:.{DIGITS}g}")


def equation(result: Result, modalities: Any = None, times: Any = None) -> Equation:
    """Read the equation off the result's own predictions, which are linear within a pattern."""
    schema, model = result.schema, result.predictor_model
    known = [
        name
        for name, parts in zip(schema.modality_names, modality_parts(schema), strict=True)
        if len(parts) == 1
    ]
    given = known if modalities is None else [*map(str, np.atleast_1d(modalities))]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"modalities must be among {listing(known)}; got {listing(unknown)}.")
    if "intercept" in schema.feature_names:
        raise InputError("A predictor is named 'intercept', as the first row is. Rename it.")
    absent = absent_columns(schema, set(known) - set(given))
    centre, scale = np.where(absent, np.nan, result.slopes(model.mean)), result.slopes(model.scale)
    present, mean = np.flatnonzero(~absent), result.latent(centre[None])[0]
    slopes = result.slopes(result.coef).T[present]
    if result.coef[:, : absent.size][:, absent].any():
        for rows in np.array_split(np.arange(present.size), 1 + absent.size**2 // BATCH_CELLS):
            moved, own = np.tile(centre, (rows.size, 1)), present[rows]
            moved[np.arange(rows.size), own] += scale[own]
            steps = moved[np.arange(rows.size), own] - centre[own]
            slopes[rows] = (result.latent(moved)[0] - mean) / steps[:, None]
    lines, words, tables = np.r_[mean - centre[present] @ slopes, slopes], {}, {}
    layout, laws = schema.layout, result.laws(centre[None])
    times = _times(times, layout.families)
    for name, family, law, part in zip(
        schema.response_names, layout.families, laws, layout.columns, strict=True
    ):
        words[name], tables[name], factor, offset = recipe(family, law, name, times)
        lines[:, part] *= factor
        lines[0, part] += offset
    lines[0, np.abs(lines[0]) < ROUNDING * np.abs(centre[present]) @ np.abs(lines[1:])] = 0.0
    names = ["intercept", *np.array(schema.feature_names)[present].tolist()]
    found = Equation(lines, names, schema.latent_names)
    found.modalities, found.words, found.tables = [n for n in known if n in given], words, tables
    found.splines = _splines(schema.terms, names)
    return found


def _splines(terms: Terms | None, shown: list[str]) -> pd.DataFrame:
    parts = {p.expression: p for term in terms.each for p in term.parts} if terms else {}
    rows = [
        {"column": name, "from": start, "origin": origin}
        | {f"c{a}": c for a, c in enumerate(own[:, k])}
        for part in parts.values()
        if part.basis
        for k, name in enumerate(part.names)
        if any(name in predictor for predictor in shown)
        for start, origin, own in pieces(part.basis)
    ]
    return pd.DataFrame(rows).fillna(0.0)


def _times(times: Any, families: list[Any]) -> Floats | None:
    if times is None:
        return None
    last, given = max((f.ends.max() for f in families if f.timed), default=0), np.atleast_1d(times)
    if not last:
        raise InputError("times is for a model with a survival response.")
    if given.dtype.kind not in "fiu" or not (given.size and ((given > 0) & (given <= last)).all()):
        raise InputError(f"times must lie within the follow-up, up to {last:g}; got {times!r}.")
    return given.astype(float)
