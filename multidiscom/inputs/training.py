"""Learning from the training data what its columns mean."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.families import Family
from multidiscom.families.parts import Cohort
from multidiscom.families.status import require_apart
from multidiscom.inputs import checks, joining
from multidiscom.inputs.blocks import infer_modalities
from multidiscom.inputs.codes import declared_codes, without_codes
from multidiscom.inputs.columns import (
    common_reference,
    design_columns,
    level_counts,
    levels_of,
    require_finite,
    to_floats,
)
from multidiscom.inputs.extremes import coarse_bounds, code_findings
from multidiscom.inputs.ids import id_findings
from multidiscom.inputs.messages import Finding, refuse, report
from multidiscom.inputs.modalities import declared_modalities, positions
from multidiscom.inputs.order import sorted_rows
from multidiscom.inputs.patterns import unique_rows
from multidiscom.inputs.response_checks import (
    as_written,
    coded_levels,
    reversed_events,
    undeclared_survival,
)
from multidiscom.inputs.responses import Request, declared_families
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.schema import (
    Dataset,
    Schema,
    native_responses,
    numbered,
    transformed_columns,
)
from multidiscom.inputs.summaries import ColumnSummary
from multidiscom.inputs.tables import Table, as_frame, as_native, as_table, column_names
from multidiscom.inputs.terms import Terms


def prepare(X: Any, Y: Any, *roles: Any, raw: Rows | None = None, **settings: Any) -> Dataset:
    """`learn` training data, and refuse what is certainly wrong. The rest is for `warn_about`.

    `raw` has the tables that a formula read, whose ids and transformed columns are checked too.
    """
    data, rows = learn(X, Y, *roles, **settings)
    data = checked(data, raw or rows)[0]
    refuse(data.findings)
    return data


def learn(
    X: Any,
    Y: Any,
    modalities: Any = None,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    missing: Any = None,
    id_column: str | None = None,
    terms: Terms | None = None,
    families: Request | None = None,
) -> tuple[Dataset, Rows]:
    """Convert training data to aligned arrays, but leave the checks of the whole sample.

    Parameters
    ----------
    X : array or data frame of shape (n, columns), or dict of tables
        Predictors, with NaN for missing values. A dict has one table per modality, joined by id.
    Y : array, series or data frame of shape (n,) or (n, q)
        Responses, with NaN for missing values.
    modalities : dict, sequence or None
        A dict of name to column names or positions, or one label per column. None takes the
        tables of a dict, or else the blocks of columns that go missing together.
    covariates : sequence or None
        Names or positions of the columns to leave unpenalised. They need no modality.
    sample_weight, groups : array or series of shape (n,), or None
        A series is aligned by id.
    missing : list, dict or None
        Codes that mean missing, for all columns or by column.
    id_column : str or None
        The column, or the index, that holds the subjects' ids.
    terms : Terms or None
        The formula that X and Y were computed by. `missing` is then about its raw columns, which
        the caller has passed through `without_codes`, and is only recorded for new data.
    families : Request or None
        What an estimator asks of the responses. None takes them all for numbers.

    Returns
    -------
    Dataset
    Rows
        The raw tables, with their rows in step.

    Raises
    ------
    InputError
        If the data cannot be used.
    """
    Y = native_responses(Y)
    rows, single = training_rows(X, Y, id_column), Y.ndim == 1
    assert rows.Y is not None
    input_names, given = column_names(rows.X), column_names(rows.Y)
    names = input_names or numbered("x", rows.X.shape[1])
    response_names = given or (["y"] if single else numbered("y", rows.Y.shape[1]))
    missing = declared_codes(missing, terms.columns if terms else [*names, *response_names])
    unapplied = None if terms else missing
    table = without_codes(rows.X, unapplied, names)
    levels = _levels(table, names)
    design = to_floats(table, names, levels)
    feature_names, source = design_columns(names, levels)
    require_finite(design, feature_names, table, "X")

    labels = names if input_names is None else as_frame(table).columns.tolist()
    unpenalised = np.unique(
        positions([] if covariates is None else covariates, labels, "covariates")
    )
    if modalities is None and not rows.members:
        observed, pattern = unique_rows(~np.isnan(design))
        modality_names, codes = infer_modalities(observed, source, np.bincount(pattern))
    else:
        members = rows.members if modalities is None else modalities
        modality_names, codes = declared_modalities(members, labels, unpenalised)
    if "n" in modality_names:
        raise InputError("A modality cannot be named 'n', the count in patterns_. Rename it.")

    declared, learnt = declared_families("continuous", response_names), dict[str, Family]()
    if families is not None:
        responses = without_codes(rows.Y, unapplied, response_names)
        declared, learnt = families.learn(responses, response_names, rows.weights(sample_weight))

    schema = Schema(
        input_names=input_names,
        levels=levels,
        modality_names=modality_names,
        input_modality=codes.tolist(),
        input_covariates=unpenalised.tolist(),
        response_names=list(declared),
        named_responses=given is not None,
        single_response=single,
        id_column=rows.id_column,
        terms=terms,
        missing=missing,
        families=learnt or None,
        response_inputs=response_names if len(declared) < len(response_names) else None,
    )
    data = Dataset.of(schema, rows, design, rows.Y, sample_weight, groups)
    data.findings.extend(undeclared_survival(data.Y, declared, learnt))
    data.findings.extend([*coded_levels(learnt, missing), *reversed_events(learnt)])
    return _settled(data, families.frequencies) if families and learnt else data, rows


def warn_about(data: Dataset) -> None:
    """Give a warning for each finding about the training data."""
    report(data.findings, stacklevel=5)


def training_rows(X: Any, Y: Any, id_column: str | None) -> Rows:
    """Find the ids, and put the raw tables' rows in step. Y may be None."""
    Y = None if Y is None else as_native(Y, "Y")
    X = joining.named_tables(X) if joining.is_dict_of_tables(X) else as_table(X, "X")
    return Rows.of(X, Y, _id_column(X, Y, id_column))


def checked(data: Dataset, rows: Rows) -> tuple[Dataset, ColumnSummary]:
    """Add what the checks find, fatal or not, and the bounds that new data is checked against."""
    schema = data.schema
    Y = as_written(data.Y, schema.layout.families)
    summary = ColumnSummary.of((data.X, Y), data.weight, data.index)
    schema, found = checks.check(summary, schema, checks.namesake_differences(data.X, Y, schema))
    findings = [*data.findings, *id_findings(rows.ids, training=True), *found]
    bounds = dict(schema.bounds or {})
    for table in (rows.X, rows.Y) if schema.terms else ():
        values, names = transformed_columns(table, schema, exclude=bounds)
        if names:
            unseen = ColumnSummary.of([values], index=data.index)
            # A transformation can tame a lone high value, but cannot give a code a meaning.
            findings += code_findings(unseen, names, schema.missing)
            bounds |= coarse_bounds(unseen, names)
    return replace(data, schema=replace(schema, bounds=bounds), findings=findings), summary


def _settled(data: Dataset, frequencies: bool) -> Dataset:
    """Let each family learn what takes the whole sample, such as knots or a reference class."""
    schema, weight = data.schema, data.weights if data.weights.any() else np.ones(len(data.Y))
    subject = None if data.groups is None else pd.factorize(data.groups)[0]
    copies, gaps = weight if frequencies else np.sign(weight), np.isnan(data.X[weight > 0]).any()
    cohort = Cohort(weight, copies, subject, not gaps, sorted_rows(data))
    families = {
        name: family.settle(y, cohort, name)
        for name, (family, y) in zip(schema.response_names, data.responses, strict=True)
        if not family.exact
    }
    pairs = zip(schema.response_names, data.responses, strict=True)
    require_apart([(name, y) for name, (family, y) in pairs if family.timed])
    data.findings.extend(Finding(each) for name, f in families.items() for each in f.cautions(name))
    return replace(data, schema=replace(data.schema, families=families))


def _levels(table: Table, names: list[str]) -> dict[str, list[str]]:
    """The levels of each factor, reference first, by column name."""
    frame = as_frame(table)
    texts = {names[j]: frame.iloc[:, j] for j, d in enumerate(frame.dtypes) if d.kind in "OUT"}
    return {
        name: common_reference(levels, level_counts(column, levels))
        for name, column in texts.items()
        if (levels := levels_of(column, name))
    }


def _id_column(X: Any, Y: Any, named: str | None) -> str | None:
    """The id column that was named, once found in every table; or else one that they share."""
    tables = {f"Table {k!r}": v for k, v in X.items()} if isinstance(X, dict) else {"X": X}
    if named is not None:
        for role, table in tables.items():
            frame = as_frame(table)
            if not isinstance(named, str) or named not in (*frame.columns, *frame.index.names):
                raise InputError(f"{role} has no id column {named!r}. Give the name of one column.")
        return named
    frames = list(tables.values())
    if len(frames) == 1 and isinstance(Y, pd.DataFrame) and isinstance(frames[0], pd.DataFrame):
        shared = frames[0].columns.intersection(Y.columns)
        if column_names(frames[0]) and len(shared) == 1 and min(frames[0].shape[1], Y.shape[1]) > 1:
            frames.append(as_table(Y, "Y"))
    return joining.find_id_column(frames)
