import numpy as np
import pandas as pd
import pytest

import multidiscom as md

FAMILIES = {"score": md.Censored(upper=1), "days": md.Survival(event="died")}


def draw(seed, n=300):
    """Simulate two modalities, the second often absent, and one response of every family."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    Z = (
        (X["a"] + X["c"]).to_numpy()[:, None]
        + rng.normal(size=(n, 5))
        + rng.normal(size=(n, 1)) / 2
    )
    event, end = 100 * np.exp(Z[:, 4] / 2), rng.exponential(300, n)
    utility = 1.5 * X[["a", "b", "c"]].to_numpy() + rng.normal(size=(n, 3))
    Y = pd.DataFrame(
        {
            "volume": Z[:, 0],
            "ill": np.where(Z[:, 1] > 0.5, "yes", "no"),
            "grade": pd.cut(Z[:, 2], [-np.inf, -1, 1, np.inf], labels=["low", "mid", "high"]),
            "score": np.minimum(Z[:, 3], 1),
            "days": np.minimum(event, end),
            "died": event < end,
            "kind": np.array(["x", "y", "z"])[utility.argmax(axis=1)],
        }
    )
    X.loc[rng.random(n) < 0.4, ["c", "d"]] = np.nan
    for name in Y.columns.drop("died"):
        Y[name] = Y[name].mask(rng.random(n) < 0.05)
    return X, Y


@pytest.fixture(scope="session")
def mixed():
    X, Y = draw(0)
    return md.MultiDISCOMCV(families=FAMILIES).fit(X, Y), X, Y
