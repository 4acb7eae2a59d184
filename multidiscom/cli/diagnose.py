"""``multidiscom diagnose``: what can be learnt about the tables before any fit."""

import argparse

from multidiscom.cli.columns import add_data_arguments, read_data
from multidiscom.report.diagnosis import diagnose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Print the report."""
    data = read_data(args)
    choice, groups = data.choice, data.per_row.get("groups")
    report = diagnose(
        data.X,
        data.Y,
        choice.all_modalities,
        groups=groups,
        families=choice.parameters["families"],
        missing=choice.missing,
        id_column=choice.id_column,
    )
    print(report)
