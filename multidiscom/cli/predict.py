"""``multidiscom predict``: a saved model applied to new tables."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from multidiscom.cli import options, say
from multidiscom.cli.codes import Codes
from multidiscom.cli.reading import add_table_arguments, read_tables, table_paths
from multidiscom.cli.results import MODEL
from multidiscom.cli.visits import joined, qualified
from multidiscom.cli.writing import require_writable, write_table
from multidiscom.exceptions import InputError
from multidiscom.inputs import Schema
from multidiscom.inputs.columns import label
from multidiscom.inputs.files.request import index_by_id
from multidiscom.inputs.ids import id_findings
from multidiscom.inputs.messages import listing, report
from multidiscom.inputs.responses import given_columns
from multidiscom.inputs.terms import variables_of
from multidiscom.persistence import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file, or fit's folder")
    add_table_arguments(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="a .csv, .tsv, .parquet or .xlsx file (default: CSV on standard output)",
    )
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    parser.add_argument(
        "--interval", type=options.level, metavar="LEVEL", help="of prediction intervals, as 0.9"
    )
    parser.add_argument(
        "--times",
        type=options.times,
        metavar="T,...",
        help="add the chance of no event by each, and of each competing cause",
    )


def run(args: argparse.Namespace) -> None:
    """Write a row of predictions for every subject."""
    if args.out:
        require_writable(args.out, args.force)
    model = load(args.model / MODEL if args.model.is_dir() else args.model)
    X, labels = _read(args, model.schema_)
    frame, families = model.predict_frame(X, args.interval), model.schema_.families or {}
    # A spreadsheet has no infinity, so a time that the follow-up does not reach is left blank.
    parts = [labels, frame.replace(np.inf, np.nan)]
    if args.times:
        if not (timed := [name for name, family in families.items() if family.timed]):
            raise InputError("--times needs a model with a survival response.")
        for name in timed:
            chances = model.predict_survival(X, args.times, name)
            parts.append(chances.set_axis([f"{name}[>{label(t)}]" for t in args.times], axis=1))
            for cause in (causes := families[name].causes) * (len(causes) > 1):
                chances = model.predict_incidence(X, args.times, name, cause)
                names = [f"{name}[{cause}<={label(t)}]" for t in args.times]
                parts.append(chances.set_axis(names, axis=1))
    write_table(pd.concat([part.reset_index(drop=True) for part in parts], axis=1), args.out)


def _read(args: argparse.Namespace, schema: Schema) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictors, and the columns that say whose each row is."""
    id_column = args.id
    if id_column is None and (len(args.tables) > 1 or args.transpose or args.visit):
        id_column = schema.id_column
    groups, levels = _raw_columns(schema)
    needed = {name for names in groups.values() for name in names}
    needed |= set(given := given_columns(schema.layout.families))
    # In its own table, the column that the fit called mri.volume is just volume.
    short = {name: name for name in needed}
    for prefix in (f"{table}." for table in table_paths(args.tables)):
        short |= {name.removeprefix(prefix): name for name in needed if name.startswith(prefix)}
    # Level 01 must not become the number 1 just because no new subject has level 3a.
    as_text = {name for name, full in short.items() if full in levels and _are_text(levels[full])}
    ids = [] if schema.id_column is None else [schema.id_column]
    visit = [] if args.visit is None else [args.visit]
    labels = [*ids, *visit]
    responses = schema.response_inputs or schema.response_names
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
    if lacking := [name for name in given if name not in X]:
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
