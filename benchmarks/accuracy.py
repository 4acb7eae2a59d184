"""Measure accuracy against the published estimator and the rivals, on simulated and real data.

    python -m benchmarks.accuracy --replicates 50 --data FOLDER

Each subfolder of FOLDER holds `data.csv`, and a `meta.json` with `responses` (column names),
`modalities` (name to column names), `natural_block_missing` and `credit`.
"""

import argparse
import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from benchmarks.tables import markdown
from multidiscom.exceptions import DataWarning
from multidiscom.study import METHODS, Design, compare, run_designs, summarize

DEFAULT, CURVED, PUBLISHED = "Default", "Curved", "Multi-DISCOM"
TREES = ("Boosted-Trees", "Random-Forest")
MEAN_IMPUTATION = ("Mean-Lasso", "Mean-Ridge", "Mean-ElasticNet")
RIVALS = (
    PUBLISHED,
    "Lasso",
    "Imputed-Lasso",
    "Imputed-MultiTask",
    "Complete-MultiTask",
    "Mean-Ridge",
)
EXTRA = {"Separate fits": clone(METHODS[PUBLISHED]).set_params(precision="identity")}
DIGITS = {"error": 2, "mse": 2, "fpr": 3, "fnr": 3}


class Case(NamedTuple):
    """A design and its methods, the first of which is measured against the best of the others."""

    design: Design
    methods: tuple[str, ...] = (DEFAULT, *RIVALS)
    tuning_set: bool = False


STRONGEST = (DEFAULT, PUBLISHED, "Imputed-MultiTask", "Complete-MultiTask")  # where effects are few
APART = Design(coefficients="separate", rho=-0.9)
DROPOUT = Design((10, 10, 10), ((0, 1, 2),), dropout_modality=1)
CASES = {
    "paper": Case(Design(), STRONGEST),
    "apart": Case(APART, STRONGEST),
    "small-groups": Case(Design(group_sizes=30), STRONGEST),
    "weak-effects": Case(Design(coefficients="weak")),
    "t-errors": Case(Design(error_df=3), STRONGEST),
    "outlying-rows": Case(Design(leverage_rows=0.05), STRONGEST),
    "corrupt-cells": Case(Design(contaminated_cells=0.02)),
    "no-complete-rows": Case(Design(patterns=((0, 1), (1, 2), (0, 2)), group_sizes=133)),
    "correlated-modalities": Case(Design(covariance="factor", correlation=0.8)),
    **{
        f"dropout-{n}": Case(replace(DROPOUT, group_sizes=n), (DEFAULT, PUBLISHED, "Lasso"))
        for n in (400, 1600, 6400)
    },
    "uneven-modalities": Case(
        Design(
            (8, 60, 130),
            ((0, 1, 2), (0, 1), (0, 2), (0,)),
            (70, 90, 50, 140),
            n_responses=3,
            covariance="factor",
            correlation=0.4,
            coefficients="separate",
            rho=0.5,
        ),
        STRONGEST,
    ),
    "stray-cells": Case(
        Design(
            (12, 12, 12, 12),
            ((0, 1, 2, 3), (0, 1, 2), (0, 3)),
            80,
            n_responses=6,
            covariance="exchangeable",
            correlation=0.3,
            n_active=3,
            effects=(0.5, -0.3, 0.15),
            noise=1,
            rho=0.6,
            error_covariance="ar",
            missing_cells=0.03,
            missing_responses=0.1,
        ),
        STRONGEST,
    ),
    "one-response": Case(
        Design((25, 25), ((0, 1), (0,)), (90, 160), 1, coefficients="weak", n_active=15, noise=2)
    ),
    "published": Case(Design(), (PUBLISHED, "Lasso"), tuning_set=True),
    "joint": Case(APART, (PUBLISHED, "Separate fits"), tuning_set=True),
    "joint-noisy": Case(replace(APART, noise=9), (PUBLISHED, "Separate fits"), tuning_set=True),
}


def cell(mean: float, error: float, digits: int) -> str:
    """Format a mean with its standard error."""
    return "" if np.isnan(mean) else f"{mean:.{digits}f} ({error:.{digits}f})"


def simulated(name: str, replicates: int, seed: int, n_jobs: int) -> pd.DataFrame:
    """Run one case."""
    case = CASES[name]
    return run_designs(
        {name: case.design},
        replicates,
        methods={label: EXTRA.get(label, label) for label in case.methods},
        tuning_set=case.tuning_set,
        seed=seed,
        n_jobs=n_jobs,
    )


def method_rows(results: pd.DataFrame) -> list[dict[str, str]]:
    """Return a row per method. One that failed on some replicates says on how many."""
    return [
        {
            "Design": row["setting"],
            "Method": row["method"] + (f" (failed {row['failed']})" if row["failed"] else ""),
            **{
                metric.upper() if len(metric) == 3 else "Error": cell(
                    row[metric], row[f"{metric}_se"], digits
                )
                for metric, digits in DIGITS.items()
            },
        }
        for row in summarize(results).to_dict("records")
    ]


def margin_row(name: str, results: pd.DataFrame) -> dict[str, str]:
    """Compare a case's first method with the best of the others that never failed, draw by draw."""
    ours = CASES[name].methods[0]
    row = {"Design": name, "Method": ours}
    for metric, title in (("error", "error"), ("mse", "MSE")):
        values = results.pivot(index="replicate", columns="method", values=metric)
        others = values.drop(columns=ours).dropna(axis=1).mean()
        best = change = ""
        if len(others):
            best = others.idxmin()
            percent = 100 * (values[ours] - values[best]) / others[best]
            change = cell(percent.mean(skipna=False), percent.sem(), 1)
        row |= {f"Best other, by {title}": best, f"Change in {title}, %": change}
    return row


def read_data_set(folder: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Return X, Y and the description. A complete set loses each modality in a quarter of rows."""
    meta = json.loads((folder / "meta.json").read_text(encoding="utf-8"))
    table = pd.read_csv(folder / "data.csv")
    X = table[[name for block in meta["modalities"].values() for name in block]].astype(float)
    if not meta["natural_block_missing"]:
        # The quarters are disjoint, as far as four go, so that no row loses everything.
        quarter = np.random.default_rng(seed).permutation(len(X)) % 4
        for position, block in enumerate(meta["modalities"].values()):
            X.loc[quarter == position % 4, block] = np.nan
    return X, table[meta["responses"]], meta


def real_rows(
    folder: Path, repeats: int, seed: int, n_jobs: int, linear: bool
) -> list[dict[str, str]]:
    """Score the methods on the same repeated four-fold splits of one data set."""
    X, Y, meta = read_data_set(folder, seed)
    names = (DEFAULT, PUBLISHED, *MEAN_IMPUTATION, *(() if linear else (CURVED, *TREES)))
    methods: dict[str, Any] = {name: name for name in names}
    always = {k: v for k, v in meta["modalities"].items() if X[v].notna().any(axis=1).all()}
    if always:
        columns = [name for block in always.values() for name in block]
        keep = make_column_transformer(("passthrough", columns))
        label = f"Elastic net on {' and '.join(always)} only"
        methods[label] = make_pipeline(keep, METHODS["Mean-ElasticNet"])
    found = compare(
        X,
        Y,
        meta["modalities"],
        methods=methods,
        cv=4,
        n_repeats=repeats,
        n_jobs=n_jobs,
        random_state=seed,
    )
    summary = found.summary(by_response=False)
    by_split = found.scores.groupby(["split", "method"])["r2"].mean().unstack()
    best = by_split[summary["r2"].filter(MEAN_IMPUTATION).idxmax()]
    gain = by_split.sub(best, axis=0)
    # As in `Comparison.summary`: the training sets overlap.
    gain_error = gain.std() * np.sqrt(1 / len(gain) + found.test_share)
    cells = {
        name: (
            cell(row["r2"], row["std_error"], 3),
            cell(gain[name].mean(), gain_error[name], 3),
            f"{100 * gain[name].mean() / abs(best.mean()):+.1f}",
        )
        for name, row in summary.iterrows()
    } | {name: (f"failed: {why}", "", "") for name, why in found.failures.items()}
    titles = ("R²", "Gain over the best mean imputation", "Gain, %")
    return [
        {"Data": folder.name, "Method": name, **dict(zip(titles, values, strict=True))}
        for name, values in cells.items()
    ]


def main() -> None:
    """Run what the command line names, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument(
        "names",
        nargs="*",
        help=f"data sets in FOLDER, or designs among {', '.join(CASES)} (default: all)",
    )
    parser.add_argument("--replicates", type=int, default=50, help="draws of each design")
    parser.add_argument("--seed", type=int, default=0, help="of the draws, gaps and splits")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="a folder of real data sets")
    parser.add_argument("--repeats", type=int, default=3, help="four-fold splits of each data set")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one per core)")
    parser.add_argument("--linear", action="store_true", help="no curves or trees, which are slow")
    options = parser.parse_args()
    found = sorted(options.data.glob("*/meta.json")) if options.data else []
    folders = {path.parent.name: path.parent for path in found}
    if options.data and not folders:
        parser.error(f"no subfolder of {options.data} has a meta.json")
    if unknown := set(options.names) - {*CASES, *folders}:
        parser.error(f"unknown: {', '.join(unknown)}. Choose among {', '.join([*CASES, *folders])}")
    names = options.names or [*CASES, *folders]
    warnings.simplefilter("ignore", DataWarning)

    results = {
        name: simulated(name, options.replicates, options.seed, options.jobs)
        for name in names
        if name in CASES
    }
    if results:
        on_set = ", ".join(name for name, case in CASES.items() if case.tuning_set)
        print(
            f"Simulated data: means (standard errors) over {options.replicates} replicates, seed "
            f"{options.seed}. Tuning is by cross-validation, but on a tuning set in {on_set}.",
            markdown([row for table in results.values() for row in method_rows(table)]),
            markdown([margin_row(name, table) for name, table in results.items()]),
            sep="\n\n",
            end="\n\n",
            flush=True,
        )
    if chosen := [folders[name] for name in names if name in folders]:
        settings = options.repeats, options.seed, options.jobs, options.linear
        print(
            f"Real data: held-out R² (standard error), averaged over the responses and over "
            f"{options.repeats} four-fold splits, seed {options.seed}.",
            markdown([row for folder in chosen for row in real_rows(folder, *settings)]),
            "\n".join(
                f"- {folder.name}: {read_data_set(folder, options.seed)[2].get('credit', '')}"
                for folder in chosen
            ),
            sep="\n\n",
        )


if __name__ == "__main__":
    main()
