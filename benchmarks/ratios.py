"""Coverage of odds, hazard and rate ratios, and the cost of many responses, on simulated data.

    python -m benchmarks.ratios coverage --replicates 200 --seed 2027
    python -m benchmarks.ratios responses --seed 2027

In `coverage`, a binary treatment and `x` are always seen, and the marker `m` and a null one are
absent in half of the rows, more often where `x` is high. No truth is drawn from the fit's model.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

import multidiscom as md

SLOPES = np.array([0.5, 0.4, -0.6, 0.0])
HORIZON = 1.0


class Truth(NamedTuple):
    """How Y is drawn from the linear predictor, and the risk or mean that `effect` is about."""

    family: Any
    draw: Callable[..., dict[str, np.ndarray]]
    mean: Callable[[np.ndarray], np.ndarray]
    rows: int = 1000


def timed(
    inverse: Callable[..., Any], hazard: float, censoring: float = 0.0, step: float = 0.0
) -> Truth:
    """Return a time whose baseline is `hazard` at the horizon, and whose inverse is given."""

    def draw(rng: np.random.Generator, eta: np.ndarray, X: pd.DataFrame) -> dict:
        event = inverse(rng.exponential(size=eta.size) / np.exp(eta))
        end = rng.exponential(3, eta.size) / np.exp(censoring * (X["treated"] + X["x"] - 0.5))
        if step:
            event, end = np.ceil(event / step) * step, np.ceil(end / step) * step
        return {"y": np.minimum(event, end), "event": event <= end}

    return Truth(md.Survival("event"), draw, lambda eta: -np.expm1(-hazard * np.exp(eta)))


def competing(rng: np.random.Generator, eta: np.ndarray, X: pd.DataFrame) -> dict:
    """Draw two causes, with opposite effects, in subjects who enter late."""
    entry = rng.uniform(0, 0.5, eta.size) * (rng.random(eta.size) < 0.5)
    waits = rng.exponential([3, 2, 3], (eta.size, 3)) / np.exp(np.outer(eta, [0, 1, -1]))
    return {"y": entry + waits.min(axis=1), "event": waits.argmin(axis=1), "entry": entry}


def first_cause(eta: np.ndarray) -> np.ndarray:
    """Return the cumulative incidence of the first of those."""
    own, other = np.exp(eta) / 2, np.exp(-eta) / 3
    return own / (own + other) * -np.expm1(-HORIZON * (own + other))


def counted(zeros: float, frailty: float) -> Truth:
    """Return a Poisson count with a share of excess zeros, and a log-normal frailty."""

    def draw(rng: np.random.Generator, eta: np.ndarray, X: pd.DataFrame) -> dict:
        years, noise = rng.uniform(0.5, 2, eta.size), frailty * rng.normal(size=eta.size)
        counts = rng.poisson(2 * years * np.exp(eta + noise - frailty**2 / 2))
        return {"y": counts * (rng.random(eta.size) > zeros), "years": years}

    return Truth(md.Count("years"), draw, lambda eta: 2 * (1 - zeros) * np.exp(eta))


def logistic(intercept: float, rows: int) -> Truth:
    """Return a binary response."""

    def mean(eta: np.ndarray) -> np.ndarray:
        return expit(intercept + eta)

    return Truth("binary", lambda rng, eta, X: {"y": rng.random(eta.size) < mean(eta)}, mean, rows)


TRUTHS = {
    "binary": logistic(-0.5, 1000),
    "binary, 3% events": logistic(-4, 2000),
    "ordinal": Truth(
        "ordinal",
        lambda rng, eta, X: {"y": np.digitize(eta + rng.logistic(size=eta.size), [-2, 0.25, 2.5])},
        lambda eta: expit(eta - 0.25),
    ),
    "Weibull, shape 2": timed(lambda h: np.sqrt(2 * h), 0.5),
    "Weibull, shape 1/2": timed(lambda h: (2 * h) ** 2, 0.5),
    "Gompertz": timed(lambda h: np.log1p(10 * h) / 2, np.expm1(2) / 10),
    "6% events": timed(lambda h: 70 * h, 1 / 70),
    "censoring by predictors": timed(lambda h: 2 * h, 0.5, censoring=1),
    "heavy ties": timed(lambda h: 2 * h, 0.5, step=0.5),
    "causes and entry": Truth(
        md.Survival("event", censored=0, entry="entry"), competing, first_cause
    ),
    "Poisson": counted(0, 0),
    "log-normal frailty": counted(0, 0.7),
    "30% excess zeros": counted(0.3, 0),
}


def predictors(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """Draw the whole of X."""
    X = pd.DataFrame(rng.normal(size=(n, 3)) + 0.5 * rng.normal(size=(n, 1)), columns=[*"xmz"])
    X.insert(0, "treated", 1.0 * (rng.random(n) < 0.5))
    return X


def coverage(replicates: int, seed: int, only: list[str]) -> None:
    """Print the percentages of 95% intervals that cover, and of hazard checks that reject at 5%."""
    everyone, rows = predictors(np.random.default_rng(seed), 400_000), []
    eta, untreated = (each.to_numpy() @ SLOPES for each in (everyone, everyone.assign(treated=0)))
    for name in only:
        family, draw, mean, n = TRUTHS[name]
        effects = SLOPES * np.mean(mean(eta + 0.001) - mean(eta - 0.001)) / 0.002
        effects[0] = np.mean(mean(untreated + SLOPES[0]) - mean(untreated))
        for k in range(replicates):
            X = predictors(rng := np.random.default_rng([seed, k]), n)
            Y = pd.DataFrame(draw(rng, X.to_numpy() @ SLOPES, X))
            X.loc[rng.random(n) < expit(X["x"]), ["m", "z"]] = np.nan
            model = md.MultiDISCOM(10, families={"y": family}, missing=[], tol=0.1).fit(X, Y)
            found = md.infer(model, X, Y, horizon=HORIZON if "event" in Y else None)
            found = found[found["response"] == found["response"][0]].reset_index()
            found = found.assign(
                truth=name,
                ratio=(found["lower"] < SLOPES) & (found["upper"] > SLOPES),
                difference=(found["effect_lower"] < effects) & (effects < found["effect_upper"]),
                check=np.sign(0.05 - found["ph_p_value"]) / 2 + 0.5,
                withheld=found["effect"].isna(),
            )
            rows.append(found[["truth", "predictor", "ratio", "difference", "check", "withheld"]])
    table = pd.concat(rows).groupby(["truth", "predictor"], sort=False).mean().astype(float) * 100
    summary = table.groupby("truth", sort=False).agg(["mean", "min"]).iloc[:, [0, 1, 2, 3, 4, 6]]
    print(summary.round(1).to_string())


def responses(seed: int, n: int = 500, p: int = 60) -> None:
    """Print the default fit's time for 3 and 30 responses, whose errors have a correlation of ½."""
    for family in ("binary", "survival"):
        seconds = {}
        for q in (3, 3, 30):  # the first loads the kernels
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
            eta = X[:, [0, 1, p // 2, -1]] @ rng.normal(0, 0.6, (4, q))
            shares = ndtr((rng.normal(size=(n, q)) + rng.normal(size=(n, 1))) / np.sqrt(2))
            X[: n // 3, p // 3 : -p // 3] = X[-n // 3 :, -p // 3 :] = np.nan
            Y, families = eta + logit(shares) > 0, "binary"
            if family == "survival":
                event, end = -np.log(shares) / np.exp(eta), rng.exponential(2, (n, q))
                Y = np.c_[np.minimum(event, end), event < end]
                families = {k: md.Survival(q + k) for k in range(q)}
            start = time.process_time()
            md.MultiDISCOMCV(families=families).fit(X, Y)
            seconds[q] = time.process_time() - start
        few, many = seconds.values()
        print(f"{family}: {few:.1f} s, and {many:.1f} s: {many / few:.0f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("coverage", "responses"))
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", nargs="+", choices=TRUTHS, default=list(TRUTHS))
    given = parser.parse_args()
    warnings.simplefilter("ignore", md.MultiDISCOMWarning)
    if given.part == "coverage":
        coverage(given.replicates, given.seed, given.only)
    else:
        responses(given.seed)
