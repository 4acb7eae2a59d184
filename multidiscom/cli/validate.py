"""``multidiscom validate``: how a saved model does in new tables."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from multidiscom.cli import options, saved
from multidiscom.cli.writing import require_new, require_writable, write_table
from multidiscom.clinic.document import write_report
from multidiscom.clinic.validation import validate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    saved.add_arguments_of_model(parser)
    add = parser.add_argument
    add("--horizon", type=options.time, metavar="T", help="at which survival is judged")
    add("--level", type=options.level, default=0.95, metavar="X", help="of the intervals")
    add("--weights", metavar="COLUMN", help="sample weights, of the fit's type")
    add("--groups", metavar="COLUMN", help="rows that are not independent (default: repeated ids)")
    add("--out", type=Path, metavar="FILE", help="the measures, as .csv, .tsv, .parquet or .xlsx")
    add("--report", type=Path, metavar="FILE", help="write the model and this validation as HTML")
    add("--force", action="store_true", help="replace files that exist")


def run(args: argparse.Namespace) -> None:
    """Print the validation, and write what was asked for."""
    require_writable(args.out, args.force)
    require_new([args.report], args.force)
    model = saved.read_model(args)
    schema, named = model.schema_, {"sample_weight": args.weights, "groups": args.groups}
    named = {role: name for role, name in named.items() if name is not None}
    responses = saved.response_columns(schema)
    table = saved.read_subjects(args, schema, [*responses, *named.values()])[0]
    known = table.reset_index(allow_duplicates=True)
    per_row = {
        role: known[options.one_column(name, known.columns, "--weights or --groups")].to_numpy()
        for role, name in named.items()
    }
    Y = table.reindex(columns=[name for name in responses if name in table] or responses)
    predictors = schema.terms.columns if schema.terms else schema.input_labels
    X = table.drop(columns=list({*responses, *named.values()} - {*predictors}), errors="ignore")
    judge: Any = partial(write_report, path=args.report) if args.report else validate
    found = judge(model, X, Y, horizon=args.horizon, level=args.level, **per_row)
    if args.out:
        write_table(found.table, args.out)
    print(found)
