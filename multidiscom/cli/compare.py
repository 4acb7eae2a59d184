"""``multidiscom compare``: the model and its rivals, scored on the same held-out subjects."""

import argparse

from multidiscom.cli import options, say
from multidiscom.cli.columns import add_data_arguments, read_data
from multidiscom.exceptions import InputError
from multidiscom.study.comparison import compare
from multidiscom.study.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_data_arguments(parser)
    add = parser.add_argument_group("comparison").add_argument
    add("--method", choices=METHODS, action="append", metavar="NAME",
        help=f"repeatable, from {', '.join(METHODS)} (default: the first ten)")  # fmt: skip
    add("--cv", type=options.folds, default=5, metavar="FOLDS", help="outer folds (default: 5)")
    add("--repeats", type=options.repeats, default=2, metavar="N", help="of them (default: 2)")
    add("--seed", type=options.seed, default=0, metavar="N", help="of the folds (default: 0)")
    add("--jobs", type=options.jobs, metavar="N", help="processes")


def run(args: argparse.Namespace) -> None:
    """Print each method's held-out R²."""
    if args.weights is not None:
        raise InputError("The rival methods take no weights. Pass the column as --ignore instead.")
    data = read_data(args)
    if data.choice.covariates:
        say("note", "every method penalises the covariates like the other predictors")
    comparison = compare(
        data.X,
        data.Y,
        data.choice.all_modalities,
        methods=args.method,
        cv=args.cv,
        n_repeats=args.repeats,
        groups=data.per_row.get("groups"),
        n_jobs=args.jobs,
        random_state=args.seed,
    )
    print(comparison)
