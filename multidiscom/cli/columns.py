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
from multidiscom.inputs.files.request import with_types
from multidiscom.inputs.ids import id_findings
from multidiscom.inputs.messages import listing, report
from multidiscom.inputs.terms import variables_of


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """The tables, and the options that give their columns a part."""
    add_table_arguments(parser)
    group = parser.add_argument_group(
        "columns", "COLUMNS is a comma-separated list of names or patterns, such as age,'mri_*'"
    )
    add, either = group.add_argument, group.add_mutually_exclusive_group(required=True).add_argument
    listed: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMNS"}
    either("--responses", help="the outcomes", **listed)
    either(
        "--formula", help="the outcomes and terms, as in 'y1 + log(y2) ~ ns(age, df=3) * sex + .'"
    )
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
    parser.set_defaults(strata=None)


@dataclass(frozen=True)
class Choice:
    """The part that each column plays. The responses include the columns that mark their events."""

    responses: list[str]
    predictors: list[str]
    factors: list[str]
    per_row: dict[str, str]  # the weights, groups and strata, by argument
    parameters: dict[str, Any]  # those of the estimators that describe the data


@dataclass(frozen=True)
class Data:
    """The arguments of an analysis. X is a dict of tables if the library can join them itself."""

    X: pd.DataFrame | Tables
    Y: pd.DataFrame
    per_row: dict[str, pd.Series]
    parameters: dict[str, Any]

    @property
    def unstratified(self) -> dict[str, pd.Series]:
        """`per_row` for what takes no strata. A group's label in two strata is two groups."""
        found = dict(self.per_row)
        if (strata := found.pop("strata", None)) is not None and "groups" in found:
            found["groups"] = strata.astype(str) + "\t" + found["groups"].astype(str)
        return found


def read_data(args: argparse.Namespace) -> Data:
    """Read the tables whole, and divide their columns."""
    if args.formula is not None:
        args.responses = _in_formula(args.formula, 0, [])
    tables, id_column = _read(args)
    named, long = qualified(tables, args.visit), by_visit(tables, args.visit)
    table, ids = joined(tables, named, args.visit)
    # Given the tables apart, the library checks their ids, and `diagnose` counts the matches.
    if not (apart := len(tables) > 1 and not long):
        report(id_findings(ids, training=True))
    choice = choose(args, table, id_column, named)
    table = with_types(table, dict.fromkeys(choice.factors, "category"))
    per_row = {key: table[name] for key, name in choice.per_row.items()}
    X, Y = table[choice.predictors], table[choice.responses]
    for name, each in families.by_response(args.family, choice.responses).items():
        if each.levels:
            Y = Y.assign(**{name: families.in_order(Y[name], each.levels)})
    answering = [name for name, own in named.items() if own.columns.isin(Y.columns).any()]
    # An id may repeat by mistake, and would then count its subject's responses twice.
    for name in long:
        if (own := tables[name].index).has_duplicates:
            text = f"repeat in table {name!r} ({listing(own[own.duplicated()].unique(), 3)})"
            if set(long).isdisjoint(answering):
                raise InputError(
                    f"Ids {text}, but the responses have one row per subject. Keep one row per "
                    "subject in that table too, with a column for each visit if need be."
                )
            say("note", f"ids {text}, so its rows are taken as visits")
    if apart:
        used = _by_table(named, X.columns)
        X = {name: X.loc[tables[name].index, columns] for name, columns in used.items()}
        first, *others = (tables[name].index for name in answering)
        Y = Y.loc[first.append(others).unique()]
    return Data(X, Y, per_row, choice.parameters)


def _in_formula(formula: str, side: int, dot: list[str]) -> list[str]:
    """The columns that one side names, with `dot` for its ``.``."""
    from multidiscom.inputs import wilkinson  # formulaic is slow to import

    return variables_of(wilkinson.expand(wilkinson.split(formula)[side], dot)[1])


def _read(args: argparse.Namespace) -> tuple[Tables, str | None]:
    """The tables without the ignored columns, and the name of their ids."""
    skipped = []

    def wanted(name: str) -> bool:
        if ignored := options.selects(args.ignore, name):
            skipped.append(name)
        return not ignored

    single = [
        name for name in (args.weights, args.groups, args.strata, args.visit) if name is not None
    ]
    numbers = [*args.responses, *families.event_columns(args.family), *args.numeric, *single]
    lists = [*numbers, *_named_predictors(args), *args.ignore, *Codes(args.missing).column_lists]
    factors = [*args.categorical, *families.labelled_columns(args.family)]

    def is_factor(*names: str) -> bool | None:
        if options.selects(factors, *names):
            return True
        return False if options.selects(numbers, *names) else None

    tables = read_tables(
        args,
        args.id,
        Codes(args.missing).of,
        is_factor,
        wanted=wanted,
        text_columns=[name for name in (args.groups, args.strata) if name],
        # Among several tables, tau and Tau may well be two columns.
        expected=[*lists, *options.patterns(lists, ())] if len(args.tables) == 1 else single,
    )
    ids = next(iter(tables.values())).index
    id_column = None if ids.dtype.kind == "i" else str(ids.name)
    # A misspelt name would leave its column among the predictors.
    options.matching(args.ignore, [*skipped, *filter(None, [id_column])], "--ignore")
    return tables, id_column


def choose(
    args: argparse.Namespace, table: pd.DataFrame, id_column: str | None, tables: Tables
) -> Choice:
    """Give each column of a table, or of its first rows, its part. It joins `tables`, if any."""
    responses = options.matching(
        args.responses, table.columns, "--formula" if args.formula else "--responses"
    )
    kinds = {n: each.family for n, each in families.by_response(args.family, responses).items()}
    events = options.matching(families.event_columns(args.family), table.columns, "--family")
    responses = list(dict.fromkeys([*responses, *events]))
    per_row = {
        argument: options.one_column(column, table.columns, option)
        for argument, column, option in [
            ("sample_weight", args.weights, "--weights"),
            ("groups", args.groups, "--groups"),
            ("strata", args.strata, "--strata"),
        ]
        if column is not None and (argument, column) != ("groups", id_column)
    }
    others = table.columns.drop([*responses, *per_row.values()])
    # A column that was asked for by its own name is no oversight.
    meant = options.patterns(_named_predictors(args), others)
    if remarks := identifiers.remarks(table, others.difference(meant, sort=False)):
        say("note", f"taken for remarks, so not used: {listing(remarks)}")
        others = others.drop(remarks)
    covariates = options.matching(args.covariates, others, "--covariates")
    modalities = _by_table(tables, others) if len(tables) > 1 and not args.modality else {}
    for text in args.modality:
        name, _, patterns = text.partition("=")
        if not name or not patterns:
            raise InputError(f"--modality takes NAME=COLUMNS, such as mri='mri_*'; got {text!r}.")
        found = options.matching([patterns], others, f"--modality {name}")
        modalities.setdefault(name, []).extend(found)
    members = {name for names in modalities.values() for name in names}
    if modalities and (rest := [name for name in covariates if name not in members]):
        modalities.setdefault("covariates", []).extend(rest)
    asked = others.isin([*covariates, *members])
    if args.formula is not None and not modalities:
        asked |= others.isin(meant)
    unused = ~asked & (bool(modalities) | (others == args.visit))
    if args.formula is not None:
        used = _in_formula(args.formula, 1, others[~unused].tolist())
        options.matching(used, table.columns, "--formula")
        if stray := [name for name in others[unused] if name in used]:
            raise InputError(f"--formula has {listing(stray)}, which no --modality has.")
        unused |= ~others.isin(used)
        modalities = {k: own for k, v in modalities.items() if (own := [c for c in v if c in used])}
    elif left_out := others[unused].drop(args.visit, errors="ignore").tolist():
        say("note", f"in no modality, so not used: {listing(left_out)}")
    if (others := others[~unused]).empty:
        raise InputError("No column is left to be a predictor.")
    factors = options.matching(args.categorical, others, "--categorical")
    options.matching(args.numeric, others, "--numeric")
    short_names = {c: c.removeprefix(f"{name}.") for name, own in tables.items() for c in own}
    codes = Codes(args.missing)
    options.matching(codes.column_lists, {*table.columns, *short_names.values()}, "--missing")
    unnamed = others.difference([*meant, *factors], sort=False)
    identifiers.check_predictors(table[unnamed], id_column is not None)
    parameters = {
        "formula": args.formula,
        "modalities": modalities or None,
        "covariates": covariates or None,
        "families": kinds or "auto",
        "missing": codes.parameter([*others, *responses], short_names),
        "id_column": id_column,
        "weight_type": args.weight_type,
    }
    return Choice(responses, list(others), factors, per_row, parameters)


def _named_predictors(args: argparse.Namespace) -> list[str]:
    in_modalities = (text.partition("=")[2] for text in args.modality)
    written = [] if args.formula is None else _in_formula(args.formula, 1, [])
    return [*written, *args.covariates, *args.categorical, *args.numeric, *in_modalities]


def _by_table(tables: Tables, columns: pd.Index) -> dict[str, list[str]]:
    """Which of the columns each table has, if it has any."""
    return {name: own for name, t in tables.items() if (own := [c for c in t if c in columns])}
