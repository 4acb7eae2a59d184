"""Simulated coverage of `sensitivity` at the true shift: `python -m benchmarks.sensitivity N`."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import multidiscom as md
from benchmarks.tables import markdown

SHIFTS = {"y": 1.5, "scan": 6.0}
FAMILIES = {
    **{name: name for name in ("continuous", "binary", "ordinal", "classes")},
    "censored": md.Censored(upper=1.5),
    "count": md.Count(exposure="years"),
    "survival": md.Survival("status", strata="site"),
    "competing": md.Survival("status", censored=0),
}


def responses(kind: str, first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> dict:
    """Draw a response from its latent mean. A `second` is for another class or cause."""
    n = first.size
    if kind in ("binary", "ordinal"):
        cuts = [1] if kind == "binary" else [-1, 0, 2]
        return {"y": np.digitize(first + rng.logistic(size=n), cuts)}
    if kind == "classes":
        errors = rng.normal(size=(n, 3)) / np.sqrt(2)
        return {"y": (np.c_[np.zeros(n), first - 2, second - 2] + errors).argmax(axis=1)}
    if kind == "count":
        years = rng.uniform(1, 2, n)
        return {"y": rng.poisson(years * np.exp(first - 1) * rng.gamma(2, 0.5, n)), "years": years}
    if kind in ("survival", "competing"):
        site = {"site": rng.integers(2, size=n)} if kind == "survival" else {}
        means = [first + site["site"] / 2] if site else [first, second]
        times = np.array([rng.uniform(0, 3, n), *rng.exponential(np.exp(-np.array(means)))])
        return {"y": times.min(axis=0), "status": times.argmin(axis=0), **site}
    return {"y": np.minimum(first + rng.normal(size=n), 1.5 if kind == "censored" else np.inf)}


def draw(kind: str, shifted: str, n: int, seed: int = 0) -> list[tuple]:
    """Return a model with its X and Y: whole, and without some values that were shifted.

    Those go missing more often at high doses. Another predictor and the response have gaps too.
    """
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["dose", "scan", "other"])
    X["scan"] = 2 * X.scan + X.dose
    lost = rng.random(n) < 0.1 + 0.5 * expit(2 * X.dose.to_numpy())
    shift = SHIFTS[shifted] * lost
    means = (X.to_numpy() @ [[0.5, -0.5], [0.3, 0], [0.5, 0]]).T + shift * (shifted == "y")
    Y = pd.DataFrame(responses(kind, *means, rng), dtype=float)
    X["scan"] += shift * (shifted == "scan")
    x, y = X.assign(other=X.other.mask(rng.random(n) < 0.3)), Y.copy()
    x.loc[lost & (shifted == "scan"), "scan"] = np.nan
    unanswered = lost if shifted == "y" else rng.random(n) < 0.1
    y.loc[unanswered, y.columns.intersection(["y", "status"])] = np.nan
    families = {"y": FAMILIES[kind]}
    return [(md.MultiDISCOM(10, families=families).fit(*each), *each) for each in ((X, Y), (x, y))]


def coverage(kind: str, shifted: str, replicates: int) -> dict:
    """The truth is the first slope of dose in 100,000 whole rows. A sample has 600."""
    truth = md.infer(*draw(kind, shifted, 100_000)[0], predictors="dose").iloc[0]
    samples = (draw(kind, shifted, 600, seed)[1] for seed in range(1, replicates + 1))
    rows = pd.concat(
        md.sensitivity(*each, "dose", shifted, [0, SHIFTS[shifted]]) for each in samples
    )
    rows = rows[rows["response"] == truth.response]
    covered = 100 * ((rows["lower"] < truth.estimate) & (truth.estimate < rows["upper"]))
    ignored, told = covered.groupby(rows["shift"].to_numpy()).mean()
    own = rows[rows["shift"] > 0]
    return {
        "response": kind,
        "shifted": shifted,
        "% with no shift": f"{ignored:.0f}",
        "% with the true one": f"{told:.0f}",
        "SE over SD": f"{own['std_error'].mean() / own['estimate'].std():.2f}",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count = int(sys.argv[1])
    print(markdown([coverage(kind, name, count) for kind in FAMILIES for name in ("y", "scan")]))
