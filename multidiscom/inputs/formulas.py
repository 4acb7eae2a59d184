"""Training data from a formula and raw tables."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from multidiscom import limits
from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs import expressions, joining, splines, wilkinson
from multidiscom.inputs.codes import without_codes
from multidiscom.inputs.columns import common_reference, label, level_counts, levels_of
from multidiscom.inputs.messages import listing
from multidiscom.inputs.modalities import declared_modalities, positions
from multidiscom.inputs.responses import Request, marking_columns
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.schema import Dataset
from multidiscom.inputs.splines import Basis
from multidiscom.inputs.tables import Table, as_frame, column_names, named_frame
from multidiscom.inputs.terms import Terms, design_of, numbers, title, variables_of
from multidiscom.inputs.training import prepare, training_rows

_MAX_NEW_COLUMNS = 50_000


def read_formula(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
    """The design of ``estimator.formula``, with a schema that builds it again from new tables.

    X is a raw table or a dict of them. The responses come from y or, if that is None, from X.
    `sample_weight` and `groups` may name columns of X.
    """
    left, right = wilkinson.split(estimator.formula)
    responses = _responses(left)
    # A column of events goes with its times, and so is never a predictor.
    for event in marking_columns(estimator.families):
        if event not in map(title, responses):
            responses += _responses(wilkinson.split(f"`{event}` ~ .")[0])
    rows = _raw_rows(X, y, estimator.id_column)
    table = named_frame(rows.X)
    reserved = [value for value in (sample_weight, groups) if isinstance(value, str)]
    _require_columns(reserved, table, or_index=True)
    weight = rows.weights(_per_row(sample_weight, table))
    labels = rows.groups(_per_row(groups, table))
    table = without_codes(table, estimator.missing)

    left_out = {*variables_of(responses), *reserved}
    predictors, mentioned = wilkinson.expand(right, [c for c in table if c not in left_out])
    # A misspelt "- name" would leave the column in the model.
    _require_columns([c for c in variables_of(mentioned) if c not in left_out], table, True)
    _require_room(len(predictors), table)
    terms = _learn_terms(estimator.formula, responses, predictors, table)
    _require_room(sum(term.width for term in terms.each), table)
    if rows.Y is None:
        _require_columns(variables_of(responses), table)
    Y = _outcomes(terms, table if rows.Y is None else rows.Y, estimator.missing)

    design = design_of(terms.each, table)
    term_of = [t for t, term in enumerate(terms.each) for _ in range(term.width)]
    adjusted = _covariate_terms(estimator.covariates, terms)
    covariates = [name for t, name in zip(term_of, design, strict=True) if t in adjusted]
    modalities = (rows.members or None) if estimator.modalities is None else estimator.modalities
    if modalities is not None:
        of_term = _term_modalities(modalities, terms, adjusted, table.columns.tolist())
        modalities = [of_term[t] for t in term_of]
    return prepare(
        design,
        Y.set_axis(table.index),
        modalities,
        covariates,
        weight,
        labels,
        missing=estimator.missing,
        id_column=rows.id_column,
        terms=terms,
        raw=rows,
        families=Request.of(estimator),
    )


def _raw_rows(X: Any, y: Any, id_column: str | None) -> Rows:
    # Y may be the raw table itself, so the columns that it shares with X say nothing of ids.
    rows = training_rows(X, None, id_column)
    if joining.is_dict_of_tables(y):
        y = Rows.of(y, None, rows.id_column).X
    return rows if y is None else Rows.of(X, y, rows.id_column)


def _per_row(values: Any, table: pd.DataFrame) -> Any:
    if not isinstance(values, str):
        return values
    return (table[values] if values in table else table.index.get_level_values(values)).to_numpy()


def _require_columns(names: list[str], table: pd.DataFrame, or_index: bool = False) -> None:
    known = {*table.columns, *(table.index.names if or_index else ())}
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"data has no column {listing(unknown)}; it has {listing(table.columns)}. Check the "
            "spelling, and put backticks around a name with spaces or signs."
        )


def _responses(tree: Any) -> list[str]:
    terms = wilkinson.expand(tree, []).terms
    if not terms or any(len(term) != 1 for term in terms):
        raise InputError("The formula's left side must be responses joined by +, as in y1 + y2.")
    responses = [response for term in terms for response in expressions.unbound(term[0])]
    if curves := [title(e) for e in responses if expressions.curve_of(expressions.parse(e))]:
        raise InputError(f"{listing(curves)} makes several columns, so it cannot be a response.")
    return responses


def _outcomes(terms: Terms, given: Table, missing: Any) -> pd.DataFrame | pd.Series:
    """The responses, from raw columns or as they are given."""
    titles, names = [title(e) for e in terms.responses], column_names(given)
    # Without names, y could as well be a column as its logarithm.
    if names is None and (titles != variables_of(terms.responses) or given.shape[1] != len(titles)):
        raise InputError(
            f"y has no column names, so it cannot be matched to {listing(titles)}. Pass the raw "
            "table as y, or None to take the responses from X."
        )
    table = without_codes(as_frame(given).set_axis(names or titles, axis=1), missing)
    if table.columns.tolist() != titles:
        table = terms.outcomes(table)
    return table.iloc[:, 0] if len(titles) == 1 else table


def _learn_terms(
    formula: str, responses: list[str], predictors: list[list[str]], table: pd.DataFrame
) -> Terms:
    if not predictors:
        raise InputError("The formula has no predictors. Name some after the ~.")
    distinct = list(dict.fromkeys(expression for term in predictors for expression in term))
    if constant := [e for e in [*responses, *distinct] if not variables_of([e])]:
        raise InputError(f"The formula's term {constant[0]!r} uses no column. Remove it.")
    used = variables_of(distinct)
    if leaked := [title(e) for e in responses if set(variables_of([e])) <= set(used)]:
        raise InputError(f"{listing(leaked)} is on both sides of the formula. Keep it on one.")
    _require_columns(used, table)
    logical = {e for e in distinct if _is_logical(e, table)}
    levels = {e: found for e in distinct if e not in logical and (found := _levels(e, table))}
    bases = {e: basis for e in distinct if (basis := _basis(e, table))}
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
    node = expressions.parse(expression)
    if (name := expressions.column_of(node)) is None:
        return expressions.is_comparison(node)
    return pd.api.types.infer_dtype(table[name], skipna=True) == "boolean"


def _levels(expression: str, table: pd.DataFrame) -> list[str]:
    """The levels if the expression is a factor, reference first."""
    node = expressions.parse(expression)
    declared = expressions.factor_of(node)
    name, reference = declared or (expressions.column_of(node), None)
    if name is None or (not declared and table[name].dtype.kind in "fiub"):
        return []
    column = table[name].astype("category") if declared else table[name]
    levels = levels_of(column, name)
    if declared and not levels:
        raise InputError(f"Column {name!r} has no values to make levels of. Remove its term.")
    if reference is not None and label(reference) not in levels:
        raise InputError(f"{name!r} has no level {reference!r}. Choose from {listing(levels)}.")
    if reference is None and levels:
        return common_reference(levels, level_counts(column, levels))
    return sorted(levels, key=lambda level: level != label(reference))


def _basis(expression: str, table: pd.DataFrame) -> Basis | None:
    if not (curve := expressions.curve_of(expressions.parse(expression))):
        return None
    x = numbers(expression, table)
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
    if covariates is None:
        return set()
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
