import numpy as np
import pandas as pd
import pytest

import multidiscom as md
from multidiscom.cli import main

FORMULA = "log(y) + days ~ ns(age, df=3) + sex * log(size)"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 200
    data = pd.DataFrame({"age": rng.normal(size=n), "sex": rng.choice(["f", "m"], n)})
    data = data.assign(size=rng.lognormal(size=n), w=rng.uniform(1, 2, n), spare=rng.random(n))
    data = data.assign(y=np.exp(data.age + rng.normal(size=n)), died=rng.integers(2, size=n))
    data = data.assign(days=rng.exponential(data["size"]), id=[f"s{i}" for i in range(n)])
    data.loc[150:, "size"] = np.nan
    data.to_csv("all.csv", index=False)
    data.drop(columns="size").to_csv("visit.csv", index=False)
    data[["id", "size"]].dropna().to_csv("scan.csv", index=False)
    return data


@pytest.mark.parametrize("tables", [["all.csv"], ["visit.csv", "scan.csv"]])
def test_a_formula_fits_predicts_and_validates_as_in_python(data, tables):
    options = "--id id --family days=survival:died --weights w --lambda-b 0.02 --out fit"
    assert main(["fit", *tables, "--formula", FORMULA, *options.split()]) == 0
    modalities = {"visit": ["age", "sex"], "scan": ["size"]} if tables[1:] else None
    settings = md.MultiDISCOM(lambda_b=0.02, families={"days": md.Survival("died")})
    kept = data.drop(columns=["spare", "id"])
    model = md.from_formula(FORMULA, kept, settings, modalities=modalities, sample_weight="w")
    assert main(["predict", "fit", *tables, "--out", "p.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("p.csv")["log(y)"], model.predict(kept)[:, 0], atol=1e-4)
    assert main(["validate", "fit", *tables, "--out", "v.csv"]) == 0
    expected = md.validate(model, kept).table.estimate
    np.testing.assert_allclose(pd.read_csv("v.csv").estimate, expected, atol=1e-3)


def test_the_dot_leaves_out_what_has_another_part(data):
    options = ["--id", "id", "--weights", "w", "--ignore", "days,died", "--lambda-b", "0.1"]
    assert main(["fit", "all.csv", "--formula", "y ~ . - spare", *options, "--out", "fit"]) == 0
    assert md.load("fit/model.npz").schema_.feature_names == ["age", "sex[m]", "size"]
    assert main(["diagnose", "all.csv", "--id", "id", "--formula", "y ~ age + size"]) == 0


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["y ~ agee"], "--formula: no available column matches 'agee'"),
        (["yy ~ age"], "--formula: no available column matches 'yy'"),
        (["y ~ age + size", "--modality", "a=age"], "'size', which no --modality has"),
        (["y ~ open(age)"], "open"),
    ],
)
def test_mistakes_are_named(data, capsys, more, words):
    assert main(["fit", "all.csv", "--id", "id", "--out", "fit", "--formula", *more]) == 1
    assert words in capsys.readouterr().err
