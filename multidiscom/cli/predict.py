"""``multidiscom predict``: a saved model applied to new tables."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from multidiscom.cli import options
from multidiscom.cli.saved import add_arguments_of_model, read_model, read_subjects
from multidiscom.cli.writing import require_writable, write_table
from multidiscom.exceptions import InputError
from multidiscom.inputs.columns import label


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_arguments_of_model(parser)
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
    require_writable(args.out, args.force)
    model = read_model(args)
    X, labels = read_subjects(args, model.schema_)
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
