"""``multidiscom demo``: fit the NHANES data and compare with the usual ways round its gaps."""

import argparse

from multidiscom.cli import options
from multidiscom.datasets import load_nhanes
from multidiscom.estimators import MultiDISCOMCV
from multidiscom.study.comparison import compare

METHODS = {
    "multidiscom": "Default",
    "complete-case lasso": "Lasso",
    "mean imputation + lasso": "Mean-Lasso",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folds", type=options.folds, default=5, help="outer folds of the comparison (default: 5)"
    )


def run(args: argparse.Namespace) -> None:
    data = load_nhanes()
    print(f"{data!r}\n", flush=True)
    model = MultiDISCOMCV(modalities=data.modalities).fit(data.X, data.Y)
    print(f"{model.summary()}\n")
    print("Now each method is tuned afresh and scored on the same held-out subjects.\n", flush=True)
    print(compare(data.X, data.Y, data.modalities, methods=METHODS, cv=args.folds, n_repeats=1))
    print("Both lassos fill the gaps of held-out subjects with the training means.")
