"""Simulated checks of contrasts, screens and stability: `python benchmarks/questions.py NAME`."""

import argparse
import time
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

import multidiscom as md
from multidiscom.plot.shapes import curve_table

Scores = Iterator[tuple[str, float]]
CURVES = {"parabola": lambda x: x**2 / 2, "hinge": lambda x: np.maximum(x, 0)}


def contrasts(rng: np.random.Generator) -> Scores:
    """Coverage when 40% lack a scan, more so at high doses, and age is a line or a U."""
    for shape, family in [(s, f) for s in ("linear", "additive") for f in ("continuous", "binary")]:
        age, dose, scan = rng.normal(size=(3, 20_000))
        confounder = age if shape == "linear" else age**2 - 1
        dose, scan, n = dose + confounder / 2, scan + age / 2, 600
        rest, mean = 0.7 * confounder + scan / 2, expit if family == "binary" else np.positive
        noise = rng.logistic(size=n) if family == "binary" else rng.normal(size=n)
        y = (dose / 2 + rest)[:n] + noise
        X = pd.DataFrame({"age": age, "dose": dose, "scan": scan})[:n]
        X.loc[rng.random(n) < expit(dose[:n] / 2 - 0.4), "scan"] = np.nan
        y = y > 0 if family == "binary" else y
        model = md.MultiDISCOM(0.02, shape=shape, families=family).fit(X, y)
        row = md.contrast(model, X, y, "dose", [-1, 1]).iloc[0]
        truth = np.mean(mean(rest + 0.5) - mean(rest - 0.5))
        yield f"{shape}, {family}", 100 * (row.difference_lower < truth < row.difference_upper)


def screen(rng: np.random.Generator, p: int = 1000) -> Scores:
    """False discoveries among p markers on 500 subjects, of which 50 follow the response."""
    age, signal = rng.normal(size=(2, 500))
    X = pd.DataFrame(rng.normal(size=(500, p)) + age[:, None] / 2).add_prefix("m")
    X.iloc[:, :50] += 0.2 * signal[:, None]
    X.iloc[:150, p // 2 :] = np.nan
    X, y, end = X.assign(age=age), age + signal, rng.uniform(0, 3, 500)
    days = np.exp(-2 * y) * rng.exponential(size=500)
    outcomes = {
        "continuous": ("continuous", {"y": y}),
        "binary": ("binary", {"y": 2 * y > rng.logistic(size=500)}),
        "survival": (md.Survival("died"), {"y": np.minimum(days, end), "died": days < end}),
    }
    for name, (family, columns) in outcomes.items():
        settings, Y = {"covariates": ["age"], "families": {"y": family}}, pd.DataFrame(columns)
        model = md.MultiDISCOMCV(**settings) if p > 1000 else md.MultiDISCOM(1, **settings)
        start = time.process_time()
        model.fit(X, Y)
        yield f"{name}: seconds to fit", (middle := time.process_time()) - start
        found = md.infer(model, X, Y, adjust="covariates")["q_value"][:p] <= 0.05
        yield f"{name}: seconds to screen", time.process_time() - middle
        yield f"{name}: discoveries", found.sum()
        yield f"{name}: % false", 100 * found[50:].sum() / max(found.sum(), 1)


def speed(rng: np.random.Generator) -> Scores:
    """The same with 20,000 markers, beside the default fit."""
    return screen(rng, 20_000)


def stability(rng: np.random.Generator) -> Scores:
    """Stable predictors, of 3 true and 27 noise, whose neighbours correlate. The bound is 0.67."""
    for rho in (0, 0.5, 0.9):
        covariance = rho ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
        X, true = rng.multivariate_normal(np.zeros(30), covariance, 300), [3, 12, 21]
        y = X[:, true].sum(axis=1) / 2 + rng.normal(size=300)
        X[:100, 15:] = np.nan
        model = md.MultiDISCOMCV().fit(X, y)
        stable = md.stability_selection(model, X, y, 40).coefficients["stable"]
        yield f"{rho}: true", stable[true].sum()
        yield f"{rho}: noise", stable.drop(true).sum()


def bands(rng: np.random.Generator, n: int = 500) -> Scores:
    """Coverage of a curve's 95% band at 17 points, when 40% lack another predictor."""
    grid = np.linspace(-2, 2, 17)
    for (name, curve), family in product(CURVES.items(), ("continuous", "binary")):
        size = n if family == "continuous" else 3 * n
        X = pd.DataFrame(rng.normal(size=(size, 4)), columns=list("abcd"))
        y = curve(X.a.to_numpy()) + X.d.to_numpy() / 2
        y = y + rng.normal(size=size) if family == "continuous" else y > rng.logistic(size=size)
        X.loc[: 0.4 * size, "d"] = np.nan
        model = md.MultiDISCOMCV(shape="additive", families=family).fit(X, y)
        if len(rows := curve_table(model).rows.query("term == 'a'")):
            lower, upper = (np.interp(grid, rows["x"], rows[end]) for end in ("lower", "upper"))
            truth = curve(grid) - curve(X.a).mean()
            yield f"{name}, {family}: mean width", np.mean(upper - lower)
            for x, covered in zip(grid, (lower < truth) & (truth < upper), strict=True):
                yield f"{name}, {family} at {x:g}", 100 * covered


if __name__ == "__main__":
    checks = {check.__name__: check for check in (bands, contrasts, screen, speed, stability)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=checks)
    parser.add_argument("--replicates", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    draws = (dict(checks[args.name](np.random.default_rng(k))) for k in range(args.replicates))
    print(pd.DataFrame(draws).agg(["mean", "sem"]).T.round(2).to_string())
