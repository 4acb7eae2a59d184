"""How often `compare`'s intervals cover: `python -m benchmarks.comparisons [REPLICATES]`.

The truth is the mean score over the replicates, which is what the method would score on average
with that many training rows. An interval is the estimate ± 1.96 standard errors.
"""

import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from multidiscom import DataWarning
from multidiscom.study import compare

CLASSIFIERS = {"light": LogisticRegression(), "heavy": LogisticRegression(C=0.02)}
REGRESSORS = {"light": Ridge(), "heavy": Ridge(200)}


def rare(rng: np.random.Generator, shift: float = -2.2, slope: float = 0.5) -> dict[str, Any]:
    """400 subjects, of whom 11% are cases, and a weak signal."""
    X = rng.normal(size=(400, 5))
    y = rng.random(400) < expit(shift + slope * X[:, 0])
    return {"X": X, "Y": y, "families": "auto", "methods": CLASSIFIERS}


def even(rng: np.random.Generator) -> dict[str, Any]:
    """Half are cases, and the signal is strong."""
    return rare(rng, 0, 1.5)


def classes(rng: np.random.Generator) -> dict[str, Any]:
    """Three uneven classes, and 150 subjects who each have two equal rows."""
    X = rng.normal(size=(150, 5))
    y = np.array(["a", "b", "c"])[
        (X[:, :3] / 2 + [2, 0.5, 0] + rng.gumbel(size=(150, 3))).argmax(1)
    ]
    rows = np.arange(300) // 2
    return {"X": X[rows], "Y": y[rows], "groups": rows, "families": "auto", "methods": CLASSIFIERS}


def continuous(rng: np.random.Generator) -> dict[str, Any]:
    """A continuous response, whose folds are not stratified."""
    X = rng.normal(size=(300, 10))
    return {"X": X, "Y": X[:, 0] + rng.normal(size=300), "methods": REGRESSORS}


def coverage(design: Any, replicates: int) -> pd.Series:
    """The share of intervals that cover, for each score of the first method and each difference."""
    rows = []
    for seed in range(replicates):
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            result = compare(**design(np.random.default_rng(seed)), random_state=seed)
        for name in result.scores.columns[3:-1]:
            rows.append((name, *result.summary(measure=name).iloc[0]))
            rows.append((f"{name}, difference", *result.differences(measure=name).iloc[0, 1:]))
    table = pd.DataFrame(rows, columns=["score", "estimate", "std_error"])
    miss = table["estimate"] - table.groupby("score")["estimate"].transform("mean")
    return (miss.abs() <= 1.96 * table["std_error"]).groupby(table["score"], sort=False).mean()


if __name__ == "__main__":
    for each in (rare, even, classes, continuous):
        found = coverage(each, int(sys.argv[1]) if sys.argv[1:] else 200)
        print(f"{each.__doc__}\n{found.round(3).to_string(header=False)}\n", flush=True)
