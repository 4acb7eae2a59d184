"""``multidiscom diagnose``: what can be learnt about the tables before any fit."""

import argparse

import pandas as pd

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
        data.Y.apply(_as_numbers),
        choice.all_modalities,
        groups=groups,
        missing=choice.missing,
        id_column=choice.id_column,
    )
    print(report)


def _as_numbers(response: pd.Series) -> pd.Series:
    """Labels as their positions, which show the gaps and what they depend on just as well."""
    if response.dtype.kind in "fiub":
        return response
    return response.astype("category").cat.codes.where(response.notna())
