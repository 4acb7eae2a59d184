"""``multidiscom equation``: a saved model as a spreadsheet can use it."""

import argparse
from pathlib import Path

from multidiscom.cli import options
from multidiscom.cli.saved import read_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file, or fit's folder")
    add("--modalities", nargs="*", metavar="NAME", help="those that a subject has (default: all)")
    add("--times", type=options.times, metavar="T,...", help="of a survival response's risks")


def run(args: argparse.Namespace) -> None:
    """Print the equation."""
    print(read_model(args).equation(args.modalities, args.times))
