"""``multidiscom compare``: the model and its rivals, scored on the same held-out subjects."""

import argparse
from pathlib import Path

from multidiscom.cli import options
from multidiscom.cli.columns import add_data_arguments, read_data
from multidiscom.cli.model import add_model_arguments, estimator
from multidiscom.cli.writing import require_writable, write_table
from multidiscom.study.comparison import USUAL_RIVALS, compare
from multidiscom.study.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_model_arguments(parser)
    add = parser.add_argument_group("comparison").add_argument
    rivals = f"repeatable, from {', '.join(METHODS)} (default: {', '.join(USUAL_RIVALS)})"
    add("--method", choices=METHODS, action="append", metavar="NAME", help=rivals)
    add("--cv", type=options.folds, default=5, metavar="FOLDS", help="outer folds (default: 5)")
    add("--repeats", type=options.repeats, default=2, metavar="N", help="of them (default: 2)")
    add("--seed", type=options.seed, default=0, metavar="N", help="of the folds (default: 0)")
    add("--jobs", type=options.jobs, metavar="N", help="processes")
    add("--predictions", type=Path, metavar="FILE", help="write the held-out predictions")
    add("--force", action="store_true", help="replace that file if it exists")


def run(args: argparse.Namespace) -> None:
    """Print each method's held-out scores, and how they differ from the model's."""
    require_writable(args.predictions, args.force)
    model, data = estimator(args), read_data(args)
    comparison = compare(
        data.X,
        data.Y,
        model=model.set_params(**data.parameters),
        methods=args.method,
        **data.per_row,
        cv=args.cv,
        n_repeats=args.repeats,
        n_jobs=args.jobs,
        random_state=args.seed,
    )
    print(comparison)
    if args.predictions:
        write_table(comparison.predictions.reset_index(allow_duplicates=True), args.predictions)
