"""Measure the coverage of confidence and prediction intervals on simulated data.

    python benchmarks/coverage.py --replicates 200

Each replicate fits the default `MultiDISCOMCV`. Prediction intervals are scored on new rows that
are given each training pattern in turn. Confidence intervals do not depend on the fit, so
`--effects-only` leaves out the tuning and the prediction intervals. Their coverage and power are
taken over the intervals that are printed. The "mixed" designs have a response of each family, and
measure only the effects of three predictors of each modality.
"""

import argparse
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special  # a ufunc that a script imports by name cannot reach its workers
from scipy.stats import norm
from sklearn.utils.validation import has_fit_parameter

from multidiscom import (
    Binary,
    Censored,
    MultiDISCOM,
    MultiDISCOMCV,
    MultiDISCOMWarning,
    Ordinal,
    Survival,
    infer,
)
from multidiscom.study import Design, Simulation, simulate


@dataclass(frozen=True)
class Scenario:
    """A design, and what is then done to its data."""

    design: Design
    predictors: str = "normal"  # or "log-normal", or "curved" in the driver
    errors: str = "normal"  # or "exponential", or "unequal"
    driver: str | None = None  # of absence: "response", "diagnosis", "predictor" or "chance"
    rule: str = "threshold"  # or "logistic", or "non-monotone"
    groups: int | None = None
    weighted: bool = False
    one_nan: bool = False
    lone_level: bool = False  # whether a predictor with no effect marks just one subject
    mixed: bool = False  # whether the responses are seen through `FAMILIES`


TWO_PATTERNS = Design((15, 15, 15), ((0, 1, 2), (0, 1)), group_sizes=150, n_responses=2)
COMPLETE = replace(TWO_PATTERNS, patterns=((0, 1, 2),), group_sizes=300)
NARROW = replace(COMPLETE, modality_sizes=(4, 4, 4), group_sizes=600)
NARROW_TWO = replace(TWO_PATTERNS, modality_sizes=(4, 4, 4))
DENSE = Design((50, 50), ((0, 1),), 300, 1, n_active=45, missing_responses=0)
SHAPES: dict[str, dict[str, Any]] = {
    "skewed-x": {"predictors": "log-normal"},
    "skewed-errors": {"errors": "exponential"},
    "unequal-errors": {"errors": "unequal"},
}
DESIGNS = {
    "paper": Scenario(Design()),
    "wide": Scenario(Design((120, 120, 120), group_sizes=75, n_responses=2)),
    "by-response": Scenario(replace(TWO_PATTERNS, dropout_modality=1)),
    "by-predictor": Scenario(TWO_PATTERNS, driver="predictor"),
    "no-complete-rows": Scenario(
        Design(
            (20, 20, 20),
            ((0, 1), (1, 2), (0, 2)),
            group_sizes=120,
            n_responses=2,
            covariance="factor",
            coefficients="separate",
            error_df=5,
        )
    ),
    "many-weak-effects": Scenario(Design((20, 20, 20), n_responses=2, coefficients="weak")),
    "by-skewed-response": Scenario(COMPLETE, errors="exponential", driver="response"),
    **{
        f"{name}-{rule}": Scenario(NARROW, driver="response", rule=rule, **shape)
        for rule in ("logistic", "non-monotone", "threshold")
        for name, shape in SHAPES.items()
    },
    "skewed-errors-selected": Scenario(COMPLETE, "normal", "exponential", "response", "logistic"),
    "skewed-x-by-predictor": Scenario(NARROW, "log-normal", driver="predictor"),
    "curved-x-by-predictor": Scenario(NARROW, "curved", driver="predictor", rule="logistic"),
    "12-groups": Scenario(NARROW_TWO, groups=12),
    "30-groups": Scenario(NARROW_TWO, groups=30),
    "sampling-weights": Scenario(TWO_PATTERNS, weighted=True),
    "one-nan": Scenario(DENSE, one_nan=True),
    "stray-cells": Scenario(replace(DENSE, missing_cells=0.02)),
    "lone-level": Scenario(NARROW_TWO, lone_level=True),
}
MIXED, MIXED_NARROW, MIXED_TWO = (
    replace(design, n_responses=8, n_test=10_000) for design in (Design(), NARROW, NARROW_TWO)
)
DESIGNS |= {
    f"mixed{name}": replace(scenario, mixed=True)
    for name, scenario in {
        "": Scenario(MIXED),
        "-complete": Scenario(replace(MIXED, patterns=((0, 1, 2),), group_sizes=400)),
        "-by-diagnosis": Scenario(MIXED_NARROW, driver="diagnosis", rule="logistic"),
        "-by-predictor": Scenario(MIXED_NARROW, driver="predictor", rule="logistic"),
        "-skewed-x": Scenario(MIXED_NARROW, "log-normal", driver="chance", rule="logistic"),
        "-weak": Scenario(replace(MIXED, modality_sizes=(20, 20, 20), coefficients="weak")),
        "-weights": Scenario(MIXED_TWO, weighted=True),
        "-30-groups": Scenario(MIXED_TWO, groups=30),
    }.items()
}
CEILING, CUTS, HORIZON = 2.0, np.array([-2.0, 0.0, 2.0]), 1.0
FAMILIES = {
    "binary": Binary("probit"),
    "ordinal": Ordinal("probit"),
    "censored": Censored(upper=CEILING),
    "survival": Survival(event="event", link="probit"),
    "continuous": "continuous",
    "classes": "classes",
}
REPORTED = [0, 1, 3]  # of each modality: the effect, its neighbour, and one further off
ESTIMATORS = {
    "default": MultiDISCOMCV,
    "published": lambda **given: MultiDISCOMCV(moments="pairwise", penalty="l1", ridge=0, **given),
    "untuned": MultiDISCOM,
}


def redraw(
    scenario: Scenario, data: Simulation, X: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Give complete rows the scenario's predictors and errors."""
    if scenario.predictors == "log-normal":
        X = np.exp(X) / np.sqrt(np.e * (np.e - 1))
    elif scenario.predictors == "curved":
        driver = X[:, [scenario.design.modality_sizes[0] - 1]]
        X = np.where(data.modalities == 1, (X + (driver**2 - 1) / np.sqrt(2)) / np.sqrt(2), X)
    shape = (len(X), len(data.coef))
    errors = rng.exponential(size=shape) - 1 if scenario.errors == "exponential" else None
    if errors is None:
        errors = rng.normal(size=shape)
    if scenario.errors == "unequal":
        errors *= np.exp(X[:, :1] / 2 - 0.25)
    return X, X @ data.coef.T + np.sqrt(scenario.design.noise) * errors


def absent(scenario: Scenario, data: Simulation, rng: np.random.Generator) -> np.ndarray:
    """Mark the cells that the driver removes. Only a threshold leaves a chance below 0.1."""
    # The predictor has no effect, but is the most correlated with the second modality's signal.
    last = scenario.design.modality_sizes[0] - 1
    driver = data.Y[:, 0] if scenario.driver == "response" else data.X[:, last]
    if scenario.driver == "chance":
        driver = rng.normal(size=driver.size)
    elif scenario.driver == "diagnosis":
        driver = 1.0 * (data.Y[:, 0] > 1)
    driver = np.nan_to_num(driver - np.nanmean(driver)) / np.nanstd(driver)
    if scenario.rule == "threshold":
        return np.outer(driver > 0, data.modalities == 1)
    chance, draws = 0.1 + 0.85 * special.expit(-2 * driver), rng.random((2, driver.size))
    if scenario.rule == "logistic":
        return np.outer(draws[0] > chance, data.modalities == 1)
    lost = draws > np.sqrt(chance)
    return np.outer(lost[0], data.modalities == 1) | np.outer(lost[1], data.modalities == 2)


def draw(name: str, seed: tuple[int, int]) -> tuple[Simulation, dict[str, np.ndarray]]:
    """Simulate a scenario, and return it with its groups or weights."""
    scenario, rng = DESIGNS[name], np.random.default_rng((*seed, 1))
    data, extras = simulate(scenario.design, seed), {}
    n, p = data.X.shape
    if (scenario.predictors, scenario.errors) != ("normal", "normal"):
        (X, Y), (X_test, Y_test) = (redraw(scenario, data, X, rng) for X in (data.X, data.X_test))
        data = replace(data, X=X, Y=Y, X_test=X_test, Y_test=Y_test)
    if scenario.driver:
        data = replace(data, X=np.where(absent(scenario, data, rng), np.nan, data.X))
    if count := scenario.groups:
        # Groups of unequal size share half the variance of each predictor and error.
        groups = extras["groups"] = rng.choice(count, n, p=rng.dirichlet(np.full(count, 8.0)))
        shift = rng.normal(size=(count, p))[groups]
        errors = np.sqrt(scenario.design.noise) * rng.normal(size=(count, len(data.coef)))[groups]
        data = replace(data, X=data.X + shift, Y=data.Y + shift @ data.coef.T + errors)
    if scenario.weighted:
        extras["sample_weight"] = rng.lognormal(sigma=0.7, size=n)
    if scenario.one_nan:
        data.X[rng.integers(n), rng.integers(p)] = np.nan
    if scenario.lone_level:
        data.X[:, scenario.design.modality_sizes[0] - 1] = np.arange(n) == rng.integers(n)
    return data, extras


def replicate(name: str, estimator: str | None, seed: tuple[int, int]) -> dict[str, Any]:
    """Return one data set's rates. With no estimator, only those of the effects."""
    if DESIGNS[name].mixed:
        return mixed_replicate(name, seed)
    data, extras = draw(name, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MultiDISCOMWarning)
        model = ESTIMATORS[estimator or "untuned"](modalities=data.modalities)
        accepted = {key: value for key, value in extras.items() if has_fit_parameter(model, key)}
        model.fit(data.X, data.Y, **accepted)
        effects = infer(model, data.X, data.Y, progress=False, **extras)
    truth, printed = data.coef.T.ravel(), effects["reason"] == ""
    covered = (effects["lower"] <= truth) & (truth <= effects["upper"])
    found, signal = effects["q_value"] <= 0.05, truth != 0
    rates = {
        "non-zeros covered": covered[printed & signal].mean(),
        "zeros covered": covered[printed & ~signal].mean(),
        "withheld": 1 - printed.mean(),
        "false discoveries": (found & ~signal).sum() / max(found.sum(), 1),
        "power": found[printed & signal].mean(),
    }
    if estimator is None:
        return rates
    patterns = {tuple(np.unique(data.modalities[seen]).tolist()) for seen in ~np.isnan(data.X)}
    for pattern in sorted({*patterns, (0, 1, 2)}):
        X = np.where(np.isin(data.modalities, pattern), data.X_test, np.nan)
        lower, upper = model.predict_interval(X, level=0.9)
        label = "predicted from " + "+".join(str(k + 1) for k in pattern)
        rates[label] = np.mean((lower <= data.Y_test) & (data.Y_test <= upper))
    return rates


def observed(latent: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Return a response of each family, from seven latent ones."""
    time, end = np.exp(latent[:, 3] / 3), rng.exponential(3, len(latent))
    columns = {
        "binary": latent[:, 0] > 1,
        "ordinal": np.digitize(latent[:, 1], CUTS),
        "censored": np.minimum(latent[:, 2], CEILING),
        "survival": np.minimum(time, end),
        "continuous": latent[:, 4],
        "classes": np.c_[np.zeros(len(latent)), latent[:, 5:]].argmax(axis=1),
    }
    gaps = np.c_[np.isnan(latent[:, :5]), np.isnan(latent[:, 5:]).any(axis=1)]
    event = np.where(np.isnan(time), np.nan, time < end)
    return pd.DataFrame(columns, dtype=float).mask(gaps).assign(event=event)


def true_effects(
    coef: np.ndarray, deviation: float, X: np.ndarray, reference: int, grade: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients on `infer`'s scales, and the average differences over some rows."""
    slopes, utilities = coef[:5] / deviation, np.vstack((0 * coef[0], coef[5:]))
    others = np.delete(np.arange(3), reference)
    effects = coef[:5].copy()
    for k, cut, sign in ((0, 1, 1), (1, CUTS[grade - 1], 1), (3, 3 * np.log(HORIZON), -1)):
        effects[k] = sign * slopes[k] * norm.pdf(X @ slopes[k] - cut / deviation).mean()
    slopes[[2, 4]] = coef[[2, 4]]
    for level in others:
        leads = utilities[level] - np.delete(utilities, level, axis=0)
        lead = X @ leads.T
        density = norm.pdf(lead) * special.ndtr((lead[:, ::-1] - lead / 2) / np.sqrt(0.75))
        effects = np.vstack((effects, density.mean(axis=0) @ leads))
    return np.vstack((slopes, utilities[others] - utilities[reference])), effects


def mixed_replicate(name: str, seed: tuple[int, int]) -> dict[Any, Any]:
    """Return one data set's rates for each family."""
    scenario, rng = DESIGNS[name], np.random.default_rng((*seed, 2))
    data, extras = draw(name, seed)
    X_new, own = data.X_test, scenario.design.noise * np.eye(8)
    errors = np.linalg.inv(data.precision) if scenario.predictors == "normal" else own
    if scenario.groups:
        X_new, errors = X_new + rng.normal(size=X_new.shape), errors + own
    # The last pair becomes the contrasts of a multinomial probit, whose errors correlate by a half.
    roots = np.linalg.cholesky([[[1, 0.5], [0.5, 1]], errors[6:, 6:]])
    turn = roots[0] @ np.linalg.inv(roots[1])
    Y = observed(np.c_[data.Y[:, :5], data.Y[:, 6:] @ turn.T], rng)
    columns = np.add.outer(np.unique(data.modalities, return_index=True)[1], REPORTED).ravel()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MultiDISCOMWarning)
        model = MultiDISCOM(10.0, 10.0, modalities=data.modalities, families=FAMILIES, tol=0.01)
        model.fit(data.X, Y, extras.get("sample_weight"))
        found = infer(model, data.X, Y, predictors=columns, horizon=HORIZON, **extras)
    truth, effect = (
        each[:, columns].T.ravel()
        for each in true_effects(
            np.vstack((data.coef[:5], turn @ data.coef[6:])),
            np.sqrt(errors[0, 0]),
            X_new,
            model.schema_.families["classes"].reference,
            int(found["measure"][1].removeprefix("difference in risk of ")[0]),
        )
    )
    covered = (found["lower"] <= truth) & (truth <= found["upper"])
    effect_covered = (found["effect_lower"] <= effect) & (effect <= found["effect_upper"])
    rates, signal = {}, truth != 0
    for family in FAMILIES:
        rows = found["response"].str.startswith(family)
        printed = rows & (found["reason"] == "")
        rates |= {
            (family, "non-zeros"): covered[printed & signal].mean(),
            (family, "zeros"): covered[printed & ~signal].mean(),
            (family, "non-zero effects"): effect_covered[printed & signal].mean(),
            (family, "zero effects"): effect_covered[printed & ~signal].mean(),
            (family, "withheld"): 1 - printed[rows].mean(),
            (family, "power"): (found["p_value"] <= 0.05)[printed & signal].mean(),
        }
    return rates


def main() -> None:
    """Print each design's mean rates in percent, with their standard errors."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--estimator", choices=ESTIMATORS, default="default")
    parser.add_argument("--effects-only", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    estimator = None if args.effects_only else args.estimator
    for name in args.designs:
        rates = 100 * pd.DataFrame(
            Parallel(args.jobs)(
                delayed(replicate)(name, estimator, (args.seed, index))
                for index in range(args.replicates)
            )
        )
        print(f"\n{name}, {estimator or 'effects only'}, {args.replicates} replicates")
        table = rates.agg(["mean", "sem"]).T.round(1)
        if DESIGNS[name].mixed:
            cells = table.apply(lambda row: "{} ({})".format(*row), axis=1)
            table = cells.set_axis(pd.MultiIndex.from_tuples(cells.index)).unstack(sort=False)
        print(table.to_string(header=DESIGNS[name].mixed), flush=True)


if __name__ == "__main__":
    main()
