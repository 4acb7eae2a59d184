"""Training data from a formula and raw tables."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from multidiscom import limits
from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs import joining, splines, training, wilkinson
from multidiscom.inputs.codes import declared_codes, without_codes
from multidiscom.inputs.columns import factor_levels, label, levels_of
from multidiscom.inputs.expressions import parse, quoted, unbound
from multidiscom.inputs.extremes import coarse_bounds, code_findings
from multidiscom.inputs.messages import listing, refuse
from multidiscom.inputs.modalities import declared_modalities, positions
from multidiscom.inputs.responses import Request, marking_columns
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.schema import Dataset
from multidiscom.inputs.summaries import ColumnSummary
from multidiscom.inputs.tables import named_frame
from multidiscom.inputs.terms import Terms, named_y, numbers, require_columns, title, variables_of

_MAX_NEW_COLUMNS = 50_000


def read_formula(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
    """The design of ``estimator.formula``, with a schema that builds it again from new tables.

    X is a raw table or a dict of them. The responses come from y or, if that is None, from X.
    `sample_weight` and `groups` may name columns of X.
    """
    left, right = wilkinson.split(estimator.formula)
    responses = _responses(left)
    # A column of events goes with its times, and so is never a predictor.
    marks = dict.fromkeys(marking_columns(estimator.families))
    responses += [quoted(name) for name in marks if name not in map(title, responses)]
    X = joining.as_tables(X)
    # Y may be the raw table itself, so the columns that it shares with X say nothing of ids.
    rows = Rows.of(X, y, joining.id_column_of(X, None, estimator.id_column))
    table = named_frame(rows.X)
    reserved = [value for value in (sample_weight, groups) if isinstance(value, str)]
    require_columns(reserved, table, or_index=True)
    weight = rows.weights(_per_row(sample_weight, table))
    labels = rows.groups(_per_row(groups, table))
    missing = declared_codes(estimator.missing, [*table.columns, *variables_of(responses)])
    table = without_codes(table, missing)
    given = table if rows.Y is None else without_codes(named_y(rows.Y, responses), missing)

    left_out = {*variables_of(responses), *reserved}
    predictors, mentioned = wilkinson.expand(right, [c for c in table if c not in left_out])
    # A misspelt "- name" would leave the column in the model.
    require_columns([c for c in variables_of(mentioned) if c not in left_out], table, True)
    _require_room(len(predictors), table)
    terms = _learn_terms(estimator.formula, responses, predictors, table)
    _require_room(sum(term.width for term in terms.each), table)
    Y = terms.outcomes(given).set_axis(table.index).squeeze(axis=1)

    design = terms.design(table)
    term_of = [t for t, term in enumerate(terms.each) for _ in range(term.width)]
    adjusted = _covariate_terms(estimator.covariates, terms)
    covariates = [t in adjusted for t in term_of]
    modalities = (rows.members or None) if estimator.modalities is None else estimator.modalities
    if modalities is not None:
        of_term = _term_modalities(modalities, terms, adjusted, table.columns.tolist())
        modalities = [of_term[t] for t in term_of]
    roles, request = (modalities, covariates, weight, labels), Request.of(estimator)
    data = training.learn(design, Y, *roles, id_column=rows.id_column, families=request)[0]
    data = replace(data, schema=replace(data.schema, terms=terms, missing=missing))
    return _checked(data, rows, terms, (table, given))


def _checked(data: Dataset, rows: Rows, terms: Terms, tables: tuple[pd.DataFrame, ...]) -> Dataset:
    """Refuse what is certainly wrong with the design, or with the raw columns behind it."""
    data = training.checked(data, rows)[0]
    bounds = dict(data.schema.bounds or {})
    for table in tables:
        values, names = terms.raw_numbers(table, but=[*bounds, *data.schema.column_names])
        if names:
            summary = ColumnSummary.of([values])
            # A transformation can tame a lone high value, but cannot give a code a meaning.
            data.findings.extend(code_findings(summary, names, data.schema.missing))
            bounds |= coarse_bounds(summary, names)
    refuse(data.findings)
    return replace(data, schema=replace(data.schema, bounds=bounds))


def _per_row(values: Any, table: pd.DataFrame) -> Any:
    if not isinstance(values, str):
        return values
    return (table[values] if values in table else table.index.get_level_values(values)).to_numpy()


def _responses(tree: Any) -> list[str]:
    terms = wilkinson.expand(tree, []).terms
    if not terms or any(len(term) != 1 for term in terms):
        raise InputError("The formula's left side must be responses joined by +, as in y1 + y2.")
    responses = [response for term in terms for response in unbound(term[0])]
    if wide := [title(e) for e in responses if parse(e).is_curve or parse(e).kind == "factor"]:
        raise InputError(f"{listing(wide)} makes several columns, so it cannot be a response.")
    return responses


def _learn_terms(
    formula: str, responses: list[str], predictors: list[list[str]], table: pd.DataFrame
) -> Terms:
    if not predictors:
        raise InputError("The formula has no predictors. Name some after the ~.")
    distinct = list(dict.fromkeys(expression for term in predictors for expression in term))
    if constant := [e for e in [*responses, *distinct] if not parse(e).variables]:
        raise InputError(f"The formula's term {constant[0]!r} uses no column. Remove it.")
    used = variables_of(distinct)
    if leaked := [title(e) for e in responses if set(parse(e).variables) <= set(used)]:
        raise InputError(f"{listing(leaked)} is on both sides of the formula. Keep it on one.")
    require_columns(used, table)
    logical = {e for e in distinct if _is_logical(e, table)}
    levels = {e: found for e in distinct if e not in logical and (found := _levels(e, table))}
    bases = {e: _basis(e, table) for e in distinct if parse(e).is_curve}
    uncontrasted = _uncontrasted(predictors, logical | set(levels))
    columns = list(dict.fromkeys([*table.columns, *variables_of(responses)]))
    return Terms(formula, responses, predictors, levels, columns, uncontrasted, bases)


def _uncontrasted(predictors: list[list[str]], factors: set[str]) -> list[list[str]]:
    """R's rule: a factor keeps every level unless an earlier term holds the rest of its term."""
    holding: dict[str, set[int]] = defaultdict(set)

    def is_held(rest: list[str]) -> bool:
        return not rest or bool(set.intersection(*(holding[e] for e in rest)))

    found = []
    for t, term in enumerate(predictors):
        found.append([f for f in term if f in factors and not is_held([e for e in term if e != f])])
        for expression in term:
            holding[expression].add(t)
    return found


def _is_logical(expression: str, table: pd.DataFrame) -> bool:
    if (kind := parse(expression).kind) != "column":
        return kind == "comparison"
    return pd.api.types.infer_dtype(table[title(expression)], skipna=True) == "boolean"


def _levels(expression: str, table: pd.DataFrame) -> list[str]:
    """The levels if the expression is a factor, reference first."""
    parsed = parse(expression)
    name, reference = parsed.variables[0], parsed.options.get("ref")
    if parsed.kind != "factor":
        return factor_levels(table[name], name) if parsed.kind == "column" else []
    column = table[name].astype("category")
    if not (levels := levels_of(column, name)):
        raise InputError(f"Column {name!r} has no values to make levels of. Remove its term.")
    if reference is None:
        return factor_levels(column, name)
    if label(reference) not in levels:
        raise InputError(f"{name!r} has no level {reference!r}. Choose from {listing(levels)}.")
    return sorted(levels, key=lambda level: level != label(reference))


def _basis(expression: str, table: pd.DataFrame) -> splines.Basis:
    curve, x = parse(expression), numbers(expression, table)
    if np.isnan(x).all():
        raise InputError(f"{title(expression)} is missing in every row. Remove the term.")
    try:
        return splines.learn(curve.kind, x[~np.isnan(x)], curve.options)
    except InputError as error:
        raise InputError(f"{title(expression)} {error}") from None


def _require_room(width: int, table: pd.DataFrame) -> None:
    n_rows, n_raw = table.shape
    if width > n_raw + _MAX_NEW_COLUMNS:
        raise SizeError(
            f"The formula makes at least {width:,} columns, over {_MAX_NEW_COLUMNS:,} more than "
            "the data has. Cross fewer columns, or factors with fewer levels."
        )
    limits.require_memory(
        f"The formula's design of {n_rows:,} rows and {width:,} columns",
        {"Use fewer terms.": 2 * 8 * n_rows * width},
    )


def _covariate_terms(covariates: Any, terms: Terms) -> set[int]:
    """The terms that are named, or that are made of named columns alone."""
    titles = [term.title for term in terms.each]
    labels = list(dict.fromkeys([*terms.columns, *titles]))
    # Results order an interaction's parts as R does, which may not be as they were written.
    spelling = {_parts(name): name for name in labels}
    if isinstance(covariates, str | list | tuple):
        given = [covariates] if isinstance(covariates, str) else covariates
        covariates = [
            spelling.get(_parts(c), c) if isinstance(c, str) and c not in labels else c
            for c in given
        ]
    named = {labels[j] for j in positions(covariates, labels, "covariates")}
    return {
        t
        for t, variables in enumerate(terms.variables)
        if titles[t] in named or named.issuperset(variables)
    }


def _parts(name: str) -> frozenset[str]:
    return frozenset(name.replace(" ", "").split(":"))


def _term_modalities(
    modalities: Any, terms: Terms, adjusted: set[int], columns: list[str]
) -> list[str]:
    """Each term's modality. One that spans several is observed only when all are: ``a:b``."""
    penalised = {v for t, names in enumerate(terms.variables) if t not in adjusted for v in names}
    exempt = {v for t in adjusted for v in terms.variables[t]}
    optional = [name not in penalised or name in exempt for name in columns]
    names, codes = declared_modalities(
        modalities, columns, positions(optional, columns, "covariates")
    )
    code = dict(zip(columns, codes.tolist(), strict=True))
    return [
        ":".join(names[k] for k in sorted({code[name] for name in variables}))
        for variables in terms.variables
    ]
