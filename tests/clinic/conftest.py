import warnings

import numpy as np
import pandas as pd
import pytest

import multidiscom as md

MODALITIES = {"clinic": ["x0", "x1"], "scan": ["x2", "x3"], "blood": ["x4"]}
FAMILIES = {
    "score": "continuous",
    "ill": "binary",
    "grade": "ordinal",
    "kind": "classes",
    "falls": md.Count("years"),
    "days": md.Survival("died"),
    "time": md.Survival("status", censored="none"),
    "age": md.Survival("left", entry="entry", strata="site"),
    "capped": md.Censored(upper=11),
}


def draw(seed, n=300):
    """Simulated rows with a response of each family. Times are rounded, so that some tie."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 5)) + 0.7 * rng.normal(size=(n, 1))).add_prefix("x")
    eta = (0.6 * X.x0 - 0.7 * X.x2 + 0.3 * X.x4).to_numpy()
    Y = pd.DataFrame({"score": 10 + eta + rng.normal(size=n), "years": rng.uniform(0.5, 2, n)})
    Y["capped"] = np.minimum(10 + eta + rng.normal(size=n), 11)
    Y["ill"] = 1 * (eta + rng.logistic(size=n) > 0.5)
    Y["grade"] = np.digitize(eta + rng.logistic(size=n), [-1, 1])
    scores = np.c_[0 * eta, eta, X.x1] + rng.normal(size=(n, 3))
    Y["kind"] = np.array(["a", "b", "c"])[scores.argmax(axis=1)]
    Y["falls"] = rng.poisson(Y.years * np.exp(eta) * rng.gamma(4, 1 / 4, n))
    times = np.c_[rng.uniform(0, 3, n), rng.exponential(np.exp(-eta)), rng.exponential(2, n)]
    times = np.ceil(times * 50) / 50
    Y["days"], Y["died"] = times[:, :2].min(axis=1), times[:, :2].argmin(axis=1)
    Y["time"], Y["status"] = times.min(axis=1), np.array(["none", "a", "b"])[times.argmin(axis=1)]
    Y["entry"] = rng.uniform(0, 0.4, n) * (rng.random(n) < 0.5)
    Y["age"], Y["left"], Y["site"] = Y.entry + Y.days, Y.died, rng.choice(["p", "q"], n)
    X.loc[rng.random(n) < 0.4, MODALITIES["scan"]] = np.nan
    X.loc[rng.random(n) < 0.3, MODALITIES["blood"]] = np.nan
    return X, Y


def columns(*names):
    marks = (getattr(FAMILIES[name], "columns", {}).values() for name in names)
    return [*names, *(column for each in marks for column in each)]


def fit(*names, **settings):
    X, Y = draw(0)
    settings = {"lambda_b": 0.02, "precision": "identity", "modalities": MODALITIES} | settings
    model = md.MultiDISCOM(families={name: FAMILIES[name] for name in names}, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", md.ConvergenceWarning)
        return model.fit(X, Y[columns(*names)])


@pytest.fixture(scope="session")
def clinic():
    """The helpers above, which tests cannot import."""
    return type("Helpers", (), {f.__name__: staticmethod(f) for f in (draw, columns, fit)})


@pytest.fixture(scope="session")
def every():
    return fit(*FAMILIES)
