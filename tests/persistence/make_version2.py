"""Write version2/: a file of each kind of fit, and what it predicts. Run at commit c009d29."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import multidiscom as md

FOLDER = Path(__file__).parent / "version2"
FAMILIES = {"score": md.Censored(upper=1), "days": md.Survival("died"), "grade": "ordinal"}


def simulated(n, p=4):
    """Arithmetic in place of random numbers, which a later NumPy need not repeat."""
    noise = np.sin(np.outer(np.arange(1, n + 1) ** 2, np.arange(1, p + 7) ** 1.5))
    X = pd.DataFrame(2 * noise[:, :p]).add_prefix("x")
    Z = (X["x0"] + X["x2"] / 2).to_numpy()[:, None] + 2 * noise[:, p:]
    Y = pd.DataFrame({"u": Z[:, 0], "v": Z[:, 1] + X["x0"] ** 2 + X["x0"] * X["x1"]})
    Y = Y.assign(ill=Z[:, 2] > 0, grade=np.digitize(Z[:, 3], [-1, 1]), score=Z[:, 4].clip(max=1))
    Y = Y.assign(kind=np.array(list("abc"))[Z[:, :3].argmax(axis=1)])
    Y = Y.assign(days=np.exp(Z[:, 5] / 2), died=np.arange(n) % 4 > 0)
    X.iloc[::3, p // 2 :] = np.nan
    return X.assign(site=np.array(["bern", "cork", "oslo"])[np.arange(n) // 2 % 3]), Y


def fits():
    """Yield each kind of fit, by name."""
    X, Y = simulated(150)
    numbers, small = Y[["u", "v"]], {"lambdas_b": 4, "penalty": "l1", "ridge": 0}
    yield "published", md.MultiDISCOM(penalty_factor=pd.Series({"x1": 2.0})).fit(X, numbers)
    yield "families", md.MultiDISCOMCV(families=FAMILIES, **small).fit(X, Y)
    weight, groups = 1 + np.arange(150) % 3, np.arange(150) // 2
    yield "weighted", md.MultiDISCOMCV(missing=[-999]).fit(X, Y["u"], weight, groups)
    yield "curved", md.MultiDISCOMCV(shape="interactions", **small).fit(X, numbers)
    yield "formula", md.from_formula("u + ill ~ ns(x0, df=2) + x1 * site + x2", X.join(Y), **small)
    X, Y = simulated(20, WIDTHS["wide"])
    yield "wide", md.MultiDISCOMCV(**small).fit(X, Y[["u", "v"]])


WIDTHS = {"wide": 700}


def answers(name, model):
    """Return what a model says of twelve rows."""
    X, Y = simulated(12, WIDTHS.get(name, 4))
    Y = Y[model.schema_.response_inputs or model.schema_.response_names]
    found = {
        "predict": model.predict(X),
        "interval": model.predict_interval(X, 0.8),
        "terms": model.predict_terms(X),
        "log_likelihood": model.log_likelihood(X, Y),
        "score": model.score(X, Y),
    }
    if name == "families":
        found["chances"] = model.predict_probabilities(X, "kind")
        found["survival"] = model.predict_survival(X, [0.5, 2])
    return {key: np.asarray(values).tolist() for key, values in found.items()}


if __name__ == "__main__":
    expected = {}
    for name, model in fits():
        model.save(FOLDER / f"{name}.npz")
        expected[name] = answers(name, model)
    (FOLDER / "answers.json").write_text(json.dumps(expected) + "\n")
