"""Learning from the training data what its columns mean."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.families.parts import Cohort
from multidiscom.families.status import require_apart
from multidiscom.inputs import checks, joining
from multidiscom.inputs.blocks import infer_modalities
from multidiscom.inputs.codes import declared_codes, without_codes
from multidiscom.inputs.columns import design_columns, factor_levels, require_finite, to_floats
from multidiscom.inputs.ids import id_findings
from multidiscom.inputs.messages import Finding, refuse
from multidiscom.inputs.modalities import declared_modalities, positions
from multidiscom.inputs.order import sorted_rows
from multidiscom.inputs.patterns import unique_rows
from multidiscom.inputs.response_checks import (
    as_written,
    coded_levels,
    reversed_events,
    undeclared_survival,
)
from multidiscom.inputs.responses import Request
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.schema import Dataset, Schema, native_responses, numbered
from multidiscom.inputs.summaries import ColumnSummary
from multidiscom.inputs.tables import as_frame, column_names

_ALL_NUMBERS = Request("continuous", numbers_are_continuous=True, frequencies=False)


def prepare(X: Any, Y: Any, *roles: Any, **settings: Any) -> Dataset:
    """`learn` training data, and refuse what is certainly wrong. The rest are its `findings`."""
    data = checked(*learn(X, Y, *roles, **settings))[0]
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
    families: Request = _ALL_NUMBERS,
) -> tuple[Dataset, Rows]:
    """Convert training data to aligned arrays, but leave the checks of the whole sample.

    The arguments are those of an estimator and its `fit`. The raw tables are returned too.
    """
    Y, X = native_responses(Y), joining.as_tables(X)
    rows, single = Rows.of(X, Y, joining.id_column_of(X, Y, id_column)), Y.ndim == 1
    assert rows.Y is not None
    input_names, given = column_names(rows.X), column_names(rows.Y)
    names = input_names or numbered("x", rows.X.shape[1])
    response_names = given or (["y"] if single else numbered("y", rows.Y.shape[1]))
    missing = declared_codes(missing, [*names, *response_names])
    table = without_codes(rows.X, missing, names)
    levels = _levels(as_frame(table), names)
    design = to_floats(table, names, levels)
    feature_names, source = design_columns(names, levels)
    require_finite(design, feature_names, table, "X")

    labels = names if input_names is None else as_frame(table).columns.tolist()
    unpenalised = np.unique(positions(covariates, labels, "covariates"))
    if modalities is None and not rows.members:
        observed, pattern = unique_rows(~np.isnan(design))
        modality_names, codes = infer_modalities(observed, source, np.bincount(pattern))
    else:
        members = rows.members if modalities is None else modalities
        modality_names, codes = declared_modalities(members, labels, unpenalised)
    if "n" in modality_names:
        raise InputError("A modality cannot be named 'n', the count in patterns_. Rename it.")

    responses = without_codes(rows.Y, missing, response_names)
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
        missing=missing,
        families=learnt or None,
        response_inputs=response_names if len(declared) < len(response_names) else None,
    )
    data = Dataset.of(schema, rows, design, responses, sample_weight, groups)
    data.findings.extend(undeclared_survival(data.Y, declared, learnt))
    return _settled(data, families.frequencies) if learnt else data, rows


def checked(data: Dataset, rows: Rows) -> tuple[Dataset, ColumnSummary]:
    """Add what the checks find, fatal or not, and the bounds that new data is checked against."""
    schema, families = data.schema, data.schema.families or {}
    findings = [*data.findings, *coded_levels(families, schema.missing), *reversed_events(families)]
    Y = as_written(data.Y, schema.layout.families)
    summary = ColumnSummary.of((data.X, Y), data.weight, data.index)
    schema, found = checks.check(summary, schema, checks.namesake_differences(data.X, Y, schema))
    findings += [*id_findings(rows.ids, training=True), *found]
    return replace(data, schema=schema, findings=findings), summary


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


def _levels(frame: pd.DataFrame, names: list[str]) -> dict[str, list[str]]:
    texts = {names[j]: frame.iloc[:, j] for j, d in enumerate(frame.dtypes) if d.kind in "OUT"}
    return {name: found for name, cells in texts.items() if (found := factor_levels(cells, name))}
