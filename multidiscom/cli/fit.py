"""``multidiscom fit``: from tables to a folder of results."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.cli import options, results, say
from multidiscom.cli.columns import Data, add_data_arguments, read_data
from multidiscom.cli.folders import fit_folder, lone_folder
from multidiscom.cli.model import add_model_arguments, estimator
from multidiscom.cli.questions import add_question_arguments, answers, asked
from multidiscom.cli.writing import write_table
from multidiscom.exceptions import InputError
from multidiscom.inputs.responses import needs_rows
from multidiscom.report.outcomes import threshold_table

_REPORT = "report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add = parser.add_argument_group("results").add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="results folder")
    add("--force", action="store_true", help="replace earlier results")
    add("--report", action="store_true", help="add report.html, for a collaborator to read")
    add("--figures", nargs="?", const="png", choices=["png", "pdf", "svg"], help="default: png")

    add_question_arguments(parser)
    add = add_model_arguments(parser).add_argument
    add("--cv", type=options.folds, metavar="FOLDS", help="default: 5")
    add("--seed", type=options.seed, dest="random_state", metavar="N", help="of the folds")
    add("--jobs", type=options.jobs, dest="n_jobs", metavar="N", help="threads")


def run(args: argparse.Namespace) -> None:
    """Fit, write the results and print the summary."""
    tables = [f"{table}.csv" for table in asked(args)]
    results.require_room(args.out, [results.MODEL, *tables, *[_REPORT] * args.report], args.force)
    if args.lambda_b is not None and args.groups is not None and not (tables or args.report):
        raise InputError("--lambda-b fits without tuning, so --groups would serve only --infer.")
    model = estimator(args, "cv", "random_state", "n_jobs")
    data = _fit(model, args)
    found = answers(model, data, args) if data else {}
    summary = f"{model.summary(effects=found.get('effects'))}\n"
    with results.replacing(args.out, args.force) as folder:
        model.save(folder / results.MODEL)
        (folder / "summary.txt").write_bytes(summary.encode())
        (folder / "methods.txt").write_bytes(f"{model.methods(*found.values())}\n".encode())
        for name, table in (_tables(model) | found).items():
            write_table(table, folder / f"{name}.csv")
        if data and args.report:
            from multidiscom.clinic.document import write_report

            given: dict[str, Any] = {"horizon": args.horizon, "level": args.level or 0.95}
            given |= {"effects": found.get("effects"), **data.per_row}
            write_report(model, data.X, data.Y, folder / _REPORT, **given)
        if args.figures:
            from multidiscom.cli.figures import write_figures

            write_figures(model, data, found, folder, args.figures)
    print(summary, end="")
    say("note", f"results are in {args.out}")


def _fit(model: Any, args: argparse.Namespace) -> Data | None:
    """Fit the model, and return the rows unless they were read in chunks."""
    latent = any(needs_rows(each.family) for each in args.family)
    whole = args.formula or args.report or asked(args)
    in_memory = whole or latent or args.shape not in (None, "linear")
    if not in_memory and (folder := lone_folder(args)):
        fit_folder(model, folder, args)
        return None
    data = read_data(args)
    per_row = {k: v for k, v in data.unstratified.items() if k != "groups" or args.lambda_b is None}
    model.set_params(**data.parameters).fit(data.X, data.Y, **per_row)
    return data


def _tables(model: Any) -> dict[str, pd.DataFrame]:
    schema = model.schema_
    responses = schema.latent_names

    def by_response(labels: dict[str, list[str]], values: Any) -> pd.DataFrame:
        return pd.concat([pd.DataFrame(labels), pd.DataFrame(values, columns=responses)], axis=1)

    terms = {
        "predictor": ["(intercept)", *schema.feature_names],
        "modality": ["", *(schema.modality_names[k] for k in schema.modality)],
    }
    result = model.result_
    lines = None if result.curved else np.c_[result.intercept, result.slopes(result.coef)].T
    tables = {
        "coefficients": None if lines is None else by_response(terms, lines),
        "precision": by_response({"response": responses}, model.precision_),
        "network": by_response({"response": responses}, model.partial_correlations_),
        "patterns": model.patterns_,
        "tuning": getattr(model, "cv_results_", None),
        "thresholds": None if (cuts := threshold_table(model.result_)).empty else cuts,
        "terms": model.summary().terms,
    }
    return {name: table for name, table in tables.items() if table is not None}
