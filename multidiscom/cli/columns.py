"""The choice of responses, predictors and modalities, which every analysis shares."""

import argparse
from dataclasses import dataclass
from typing import Any

import pandas as pd

from multidiscom.cli import families, identifiers, options, say
from multidiscom.cli.codes import Codes
from multidiscom.cli.reading import add_table_arguments, read_tables
from multidiscom.cli.visits import Tables, by_visit, joined, qualified
from multidiscom.exceptions import InputError
from multidiscom.inputs.codes import Missing
from multidiscom.inputs.files.request import with_types
from multidiscom.inputs.joining import ids_by_table, side_by_side
from multidiscom.inputs.messages import listing


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """The tables, and the options that give their columns a part."""
    add_table_arguments(parser)
    add = parser.add_argument_group(
        "columns", "COLUMNS is a comma-separated list of names or patterns, such as age,'mri_*'"
    ).add_argument
    listed: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMNS"}
    add("--responses", required=True, help="the outcomes", **listed)
    add(
        "--family",
        type=families.declared,
        help=f"of some responses; repeatable. KIND is {families.KINDS}. By default, a response "
        "with two values is binary, and other labels are classes",
        **{**listed, "metavar": "COLUMNS=KIND"},
    )
    add(
        "--modality",
        help="a modality's columns; repeatable (default: one per table, or the columns of a "
        "single table that go missing together)",
        **{**listed, "metavar": "NAME=COLUMNS"},
    )
    add("--covariates", help="predictors to leave unpenalised", **listed)
    add("--categorical", help="factors that are coded as numbers", **listed)
    add("--numeric", help="numbers to keep as such, although each has a value label", **listed)
    add("--ignore", help="columns that are not predictors", **listed)
    add("--weights", metavar="COLUMN", help="sample weights")
    add(
        "--weight-type",
        choices=["sampling", "frequency"],
        default="sampling",
        help="whether only the weights' ratios matter (the default), or they count repeated rows",
    )
    add("--groups", metavar="COLUMN", help="rows that are not independent (default: repeated ids)")


@dataclass(frozen=True)
class Choice:
    """The part that each column plays. `per_row` names the weights and groups, by argument.

    The responses include the columns that mark their events.
    """

    responses: list[str]
    predictors: list[str]
    modalities: dict[str, list[str]] | None
    covariates: list[str]
    factors: list[str]
    per_row: dict[str, str]
    id_column: str | None
    missing: Missing
    weight_type: str
    declared: dict[str, families.Declared]

    @property
    def all_modalities(self) -> dict[str, list[str]] | None:
        """The modalities, with one for the covariates that are in none, as a fit has."""
        if self.modalities is None:
            return None
        listed = {name for names in self.modalities.values() for name in names}
        rest = [name for name in self.covariates if name not in listed]
        own = self.modalities.get("covariates", [])
        return self.modalities | ({"covariates": [*own, *rest]} if rest else {})

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimators' parameters that describe the data."""
        names = ("modalities", "id_column", "missing", "weight_type")
        kinds = {name: each.family for name, each in self.declared.items()}
        given = {"covariates": self.covariates or None, "families": kinds or "auto"}
        return given | {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Data:
    """The arguments of an analysis. X is a dict of tables if the library can join them itself."""

    X: pd.DataFrame | Tables
    Y: pd.DataFrame
    per_row: dict[str, pd.Series]
    choice: Choice


def read_data(args: argparse.Namespace) -> Data:
    """Read the tables whole, and divide their columns."""
    tables, id_column = _read(args)
    named, long = qualified(tables, args.visit), by_visit(tables, args.visit)
    # Given the tables apart, the library checks their ids, and `diagnose` counts the matches.
    apart = len(tables) > 1 and not long
    if apart:
        table = side_by_side(named, ids_by_table(named, None))
    else:
        table = joined(tables, named, args.visit, training=True)
    short_names = {c: c.removeprefix(f"{name}.") for name, own in named.items() for c in own}
    choice = choose(args, table, id_column, named, short_names)
    table = with_types(table, dict.fromkeys(choice.factors, "category"))
    per_row = {key: table[name] for key, name in choice.per_row.items()}
    X, Y = table[choice.predictors], table[choice.responses]
    for name, each in choice.declared.items():
        if each.levels:
            Y = Y.assign(**{name: families.in_order(Y[name], each.levels)})
    answering = [name for name, own in named.items() if own.columns.isin(Y.columns).any()]
    _explain_repeats({name: tables[name].index for name in long}, answering)
    if not apart:
        return Data(X, Y, per_row, choice)
    parts = {
        name: X.loc[own.index, used]
        for name, own in named.items()
        if len(used := own.columns.intersection(X.columns, sort=False))
    }
    first, *others = (tables[name].index for name in answering)
    return Data(parts, Y.loc[first.append(others).unique()], per_row, choice)


def _explain_repeats(ids: dict[str, pd.Index], answering: list[str]) -> None:
    """An id may repeat by mistake, and would then count its subject's responses twice."""
    for name, index in ids.items():
        if not index.is_unique:
            text = f"repeat in table {name!r} ({listing(index[index.duplicated()].unique(), 3)})"
            if ids.keys().isdisjoint(answering):
                raise InputError(
                    f"Ids {text}, but the responses have one row per subject. Keep one row per "
                    "subject in that table too, with a column for each visit if need be."
                )
            say("note", f"ids {text}, so its rows are taken as visits")


def _read(args: argparse.Namespace) -> tuple[Tables, str | None]:
    """The tables without the ignored columns, and the name of their ids."""
    skipped = []

    def wanted(name: str) -> bool:
        if ignored := options.selects(args.ignore, name):
            skipped.append(name)
        return not ignored

    single = [name for name in (args.weights, args.groups, args.visit) if name is not None]
    numbers = [*args.responses, *families.event_columns(args.family), *args.numeric, *single]
    lists = [*numbers, *args.covariates, *args.categorical, *args.ignore]
    lists += [text.partition("=")[2] for text in args.modality] + Codes(args.missing).column_lists

    def is_factor(*names: str) -> bool | None:
        if options.selects([*args.categorical, *families.labelled_columns(args.family)], *names):
            return True
        return False if options.selects(numbers, *names) else None

    tables = read_tables(
        args,
        args.id,
        Codes(args.missing).of,
        is_factor,
        wanted=wanted,
        text_columns=[args.groups] if args.groups else [],
        # Among several tables, tau and Tau may well be two columns.
        expected=[*lists, *options.patterns(lists, ())] if len(args.tables) == 1 else single,
    )
    ids = next(iter(tables.values())).index
    id_column = None if ids.dtype.kind == "i" else str(ids.name)
    # A misspelt name would leave its column among the predictors.
    options.matching(args.ignore, [*skipped, *filter(None, [id_column])], "--ignore")
    return tables, id_column


def choose(
    args: argparse.Namespace,
    table: pd.DataFrame,
    id_column: str | None,
    tables: Tables,
    short_names: dict[str, str],
) -> Choice:
    """Give each column of a table, or of its first rows, its part. It joins `tables`, if any."""
    responses = _responses(args.responses, table)
    declared = families.by_response(args.family, responses)
    events = options.matching(families.event_columns(args.family), table.columns, "--family")
    responses = list(dict.fromkeys([*responses, *events]))
    per_row = {
        argument: options.one_column(column, table.columns, option)
        for argument, column, option in [
            ("sample_weight", args.weights, "--weights"),
            ("groups", args.groups, "--groups"),
        ]
        if column is not None and (argument, column) != ("groups", id_column)
    }
    others = table.columns.drop([*responses, *per_row.values()])
    # A column that was asked for by its own name is no oversight.
    lists = [*args.covariates, *args.numeric, *(text.partition("=")[2] for text in args.modality)]
    meant = options.patterns([*lists, *args.categorical], others)
    if remarks := identifiers.remarks(table, others.difference(meant, sort=False)):
        say("note", f"taken for remarks, so not used: {listing(remarks)}")
        others = others.drop(remarks)
    covariates = options.matching(args.covariates, others, "--covariates")
    modalities = _modalities(args.modality, tables, others)
    members = [name for names in (modalities or {}).values() for name in names]
    if args.visit not in (*covariates, *members):
        others = others.drop([args.visit], errors="ignore")
    if modalities is not None:
        if not (used := others.isin([*covariates, *members])).all():
            say("note", f"in no modality, so not used: {listing(others[~used])}")
        others = others[used]
    if others.empty:
        raise InputError("No column is left to be a predictor.")
    factors = options.matching(args.categorical, others, "--categorical")
    options.matching(args.numeric, others, "--numeric")
    codes = Codes(args.missing)
    options.matching(codes.column_lists, {*table.columns, *short_names.values()}, "--missing")
    unnamed = others.difference([*meant, *factors], sort=False)
    identifiers.check_predictors(table[unnamed], id_column is not None)
    missing = codes.parameter([*others, *responses], short_names)
    return Choice(
        responses, list(others), modalities, covariates, factors, per_row, id_column, missing,
        args.weight_type, declared,
    )  # fmt: skip


def _responses(lists: list[str], table: pd.DataFrame) -> list[str]:
    for name in options.patterns(lists, table.columns):
        if name not in table.columns and (
            name in table.index or table.iloc[:, :1].isin([name]).any(axis=None)
        ):
            raise InputError(
                f"--responses: {name!r} is a row. If the subjects are in columns, pass --transpose."
            )
    return options.matching(lists, table.columns, "--responses")


def _modalities(
    declared: list[str], tables: Tables, columns: pd.Index
) -> dict[str, list[str]] | None:
    if not declared:
        members = {name: [c for c in table if c in columns] for name, table in tables.items()}
        return {name: kept for name, kept in members.items() if kept} if len(tables) > 1 else None
    modalities: dict[str, list[str]] = {}
    for text in declared:
        name, _, patterns = text.partition("=")
        if not name or not patterns:
            raise InputError(f"--modality takes NAME=COLUMNS, such as mri='mri_*'; got {text!r}.")
        found = options.matching([patterns], columns, f"--modality {name}")
        modalities.setdefault(name, []).extend(found)
    return modalities
