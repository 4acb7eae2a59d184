"""What ``multidiscom fit`` can be asked of the data, beside the fit."""

import argparse
from typing import Any

import pandas as pd

import multidiscom
from multidiscom.cli import options, say
from multidiscom.cli.columns import Data
from multidiscom.exceptions import InputError

# Each question's table, and the options that serve only some questions.
_TABLES = {"infer": "effects", "contrast": "contrasts", "sensitivity": "sensitivity"}
_SERVES = {
    "level": (*_TABLES, "report"),
    "horizon": ("infer", "contrast", "report"),
    "strata": (*_TABLES, "report", "stability"),
    "adjust": ("infer",),
    "values": ("contrast",),
    "by": ("contrast",),
    "shifted": ("sensitivity",),
    "shifts": ("sensitivity",),
}


def add_question_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument_group("questions").add_argument
    add("--infer", action="store_true", help="add unshrunken effects, with intervals and tests")
    add("--adjust", choices=["all", "covariates"], help="what --infer's effects are adjusted for")
    add("--contrast", metavar="COLUMN", help="compare the mean or risk at values of a predictor")
    add("--values", type=_items, metavar="A,B", help="the reference first")
    add("--by", metavar="COLUMN", help="the subgroups of --contrast")
    add("--sensitivity", metavar="COLUMN", help="its effects if missing values are shifted")
    add("--shifted", metavar="COLUMN", help="the response or predictor whose values are missing")
    add("--shifts", type=_items, metavar="A,B", help="in its units")
    add("--stability", action="store_true", help="find the predictors that halves agree on")
    add("--strata", metavar="COLUMN", help="a survey's, in which --groups are the sampling units")
    add("--level", type=options.level, metavar="X", help="of the intervals (default: 0.95)")
    add("--horizon", type=options.time, metavar="T", help="of the risks of an event")


def _items(text: str) -> list[str]:
    return text.split(",")


def asked(args: argparse.Namespace) -> list[str]:
    """Return the names of the tables that were asked for."""
    for option, questions in _SERVES.items():
        if getattr(args, option) is not None and not any(getattr(args, q) for q in questions):
            served = " or ".join(f"--{question}" for question in questions)
            raise InputError(f"--{option} is a setting of {served}. Pass both.")
    if args.sensitivity and not (args.shifted and args.shifts):
        raise InputError("--sensitivity needs --shifted and --shifts.")
    tables = _TABLES | {"stability": "stability"}
    return [table for question, table in tables.items() if getattr(args, question)]


def answers(model: Any, data: Data, args: argparse.Namespace) -> dict[str, pd.DataFrame]:
    """Return those tables."""
    found = {}
    for question, table in _TABLES.items():
        if subject := getattr(args, question):
            own = {name: getattr(args, name) for name in _SERVES if question in _SERVES[name]}
            settings = {name: value for name, value in own.items() if value is not None}
            settings |= {k: v for k, v in data.per_row.items() if k in own or k not in _SERVES}
            given = model, data.X, data.Y, *[subject] * isinstance(subject, str)
            found[table] = getattr(multidiscom, question)(*given, **settings)
    if args.stability:
        per_row = data.unstratified
        settings = {"n_jobs": args.n_jobs, "random_state": args.random_state or 0, **per_row}
        stability = multidiscom.stability_selection(model, data.X, data.Y, **settings)
        say("note", stability)
        found["stability"] = stability.coefficients
    return found
