"""A saved model, and new tables read as its training tables were."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from multidiscom.cli import options, say
from multidiscom.cli.codes import Codes
from multidiscom.cli.reading import add_table_arguments, read_tables, table_paths
from multidiscom.cli.results import MODEL
from multidiscom.cli.visits import joined, qualified
from multidiscom.exceptions import InputError
from multidiscom.inputs import Schema
from multidiscom.inputs.columns import label
from multidiscom.inputs.files.request import index_by_id
from multidiscom.inputs.ids import id_findings
from multidiscom.inputs.messages import listing, report
from multidiscom.inputs.responses import given_columns
from multidiscom.inputs.terms import variables_of
from multidiscom.persistence import load


def add_arguments_of_model(parser: argparse.ArgumentParser) -> None:
    """The model, and the tables."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file, or fit's folder")
    add_table_arguments(parser)


def read_model(args: argparse.Namespace) -> Any:
    """Load the model."""
    return load(args.model / MODEL if args.model.is_dir() else args.model)


def response_columns(schema: Schema) -> list[str]:
    """The raw columns behind the responses."""
    if schema.terms:
        return variables_of(schema.terms.responses)
    return schema.response_inputs or schema.response_names


def read_subjects(
    args: argparse.Namespace, schema: Schema, others: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictors with any `others`, and the columns that say whose each row is."""
    id_column = args.id
    if id_column is None and (len(args.tables) > 1 or args.transpose or args.visit):
        id_column = schema.id_column
    groups, levels = _raw_columns(schema)
    needed = {name for names in groups.values() for name in names}
    needed |= set(given := given_columns(schema.layout.families))
    needed |= set(others)
    for name, family in (schema.families or {}).items():
        own = {name: family.labels, family.columns.get("event"): getattr(family, "endings", [])}
        levels = levels | {key: [*map(label, each)] for key, each in own.items() if key and each}
    # In its own table, the column that the fit called mri.volume is just volume.
    short = {name: name for name in needed}
    for prefix in (f"{table}." for table in table_paths(args.tables)):
        short |= {name.removeprefix(prefix): name for name in needed if name.startswith(prefix)}
    # Level 01 must not become the number 1 just because no new subject has level 3a.
    as_text = {name for name, full in short.items() if full in levels and _are_text(levels[full])}
    ids = [] if schema.id_column is None else [schema.id_column]
    visit = [] if args.visit is None else [args.visit]
    labels = [*ids, *visit]
    responses = response_columns(schema)
    codes, unused = Codes(args.missing), []
    options.matching(codes.column_lists, {*short, *responses}, "--missing")

    def missing(*names: str) -> list[str]:
        # A value label would hide the fit's codes from the model.
        fitted = schema.missing or []
        if isinstance(fitted, dict):
            fitted = next((fitted[name] for name in names if name in fitted), [])
        return [*map(label, fitted), *codes.of(*names)]

    def wanted(name: str) -> bool:
        keep = schema.input_names is None or name in short or name in labels
        if not keep and name not in responses:
            unused.append(name)
        return keep

    tables = read_tables(
        args,
        id_column,
        missing,
        is_factor=lambda _, name: name in as_text,
        wanted=wanted,
        text_columns={*as_text, *ids},
        expected={*short, *visit, *responses},
    )
    X, subjects = joined(tables, qualified(tables, args.visit, needed), args.visit)
    report(id_findings(subjects, training=False))
    if id_column is None and schema.id_column in X.columns:
        X = index_by_id(X, str(schema.id_column))
    rows = X[visit].reset_index(allow_duplicates=True)
    X = X.drop(columns=[name for name in labels if name not in needed], errors="ignore")
    absent = [modality for modality, names in groups.items() if not X.columns.isin(names).any()]
    if schema.input_names is None:
        say("note", "the model was fitted on unnamed columns, so they are matched by position")
    elif len(absent) == len(groups):
        raise InputError(f"No table has any of the model's columns: {listing(sorted(needed))}.")
    elif absent:
        ignored = f"; columns not used: {listing(unused)}" if unused else ""
        say("warning", f"predicting without {listing(absent)}, which no table has{ignored}")
    if lacking := [name for name in given if name not in X and not others]:
        say("note", f"no table has {listing(lacking)}: counts are per unit, and strata averaged")
    return X, rows


def _raw_columns(schema: Schema) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The columns that the model reads, by modality, and the levels of its factors."""
    if terms := schema.terms:
        levels = {variables_of([e])[0]: found for e, found in terms.levels.items()}
        return {name: [name] for names in terms.variables for name in names}, levels
    groups: dict[str, list[str]] = {name: [] for name in schema.modality_names}
    for name, k in zip(schema.input_labels, schema.input_modality, strict=True):
        groups[schema.modality_names[k]].append(name)
    return groups, schema.levels


def _are_text(levels: list[str]) -> bool:
    """Whether some level would be spelt otherwise if it were read as a number."""
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    return levels != [label(number) for number in numbers] and levels != ["False", "True"]
