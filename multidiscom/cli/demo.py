"""``multidiscom demo``: fit the NHANES data and compare with the usual ways round its gaps."""

import argparse

from multidiscom.cli import options
from multidiscom.datasets import load_nhanes
from multidiscom.estimators import MultiDISCOMCV
from multidiscom.study.comparison import compare

_TERMS = 8
METHODS = {
    "multidiscom": "Default",
    "multidiscom, curved": "Curved",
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
    curved = MultiDISCOMCV(modalities=data.modalities, shape="interactions").fit(data.X, data.Y)
    terms = curved.summary().terms
    assert terms is not None
    bent = terms[terms["kind"].isin(["curve", "interaction"])].nlargest(_TERMS, "share")
    print("With shape='interactions', these bends have the largest shares of what is explained.\n")
    print(f"{bent.to_string(index=False, float_format='{:.2f}'.format)}\n")
    print("Now each method is tuned afresh and scored on the same held-out subjects.\n", flush=True)
    print(compare(data.X, data.Y, data.modalities, methods=METHODS, cv=args.folds, n_repeats=1))
    print("Both lassos fill the gaps of held-out subjects with the training means.")
