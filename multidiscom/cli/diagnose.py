"""``multidiscom diagnose``: what can be learnt about the tables before any fit."""

import argparse

from multidiscom.cli.columns import add_data_arguments, read_data
from multidiscom.report.diagnosis import diagnose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Print the report."""
    data = read_data(args)
    settings = {k: data.parameters[k] for k in ("modalities", "families", "missing", "id_column")}
    print(diagnose(data.X, data.Y, groups=data.per_row.get("groups"), **settings))
