"""Counts, causes, entry and strata, from the command line and in a comparison."""

import re
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from multidiscom import Binary, Count, MultiDISCOM, Ordinal, Survival, load
from multidiscom.cli.families import declared
from multidiscom.study import compare

N = 240
FAMILIES = {
    "falls": Count("years"),
    "days": Survival("how", censored="alive", entry="start", strata="site"),
}


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"])
    Y = pd.DataFrame({"years": rng.uniform(0.5, 3, N), "site": rng.choice(["01", "3a"], N)})
    Y["falls"] = rng.poisson(Y["years"] * np.exp(X["a"]) * rng.gamma(2, 0.5, N))
    times = np.c_[np.full(N, 0.6), rng.exponential(size=(N, 2)) / np.exp(X.to_numpy())]
    Y["start"] = rng.uniform(0, 0.2, N) * rng.integers(0, 2, N)
    Y["days"] = Y["start"] + times.min(axis=1)
    Y["how"] = np.array(["alive", "death", "relapse"])[times.argmin(axis=1)]
    X.join(Y).to_csv("cohort.csv", index=False)
    return X, Y


@pytest.mark.parametrize(
    ("text", "family", "levels"),
    [
        ("count", Count(), []),
        ("poisson:exposure=years", Count("years", 0), []),
        ("count:dispersion=0.5", Count(dispersion=0.5), []),
        ("binary:no,yes,link=probit", Binary(link="probit"), ["no", "yes"]),
        ("ordinal:link=probit", Ordinal(link="probit"), []),
        ("survival:event=died,link=probit", Survival("died", link="probit"), []),
        ("survival:how,censored=0,censored=lost", Survival("how", censored=["0", "lost"]), []),
    ],
)
def test_spellings(text, family, levels):
    assert declared(f"y={text}") == ("y", family, levels)


def test_fit_and_predict(cohort, run):
    X, Y = cohort
    out = run(
        "fit cohort.csv --responses falls,days --family falls=count:exposure=years --family "
        "days=survival:how,censored=alive,entry=start,strata=site --lambda-b 0.02 --infer "
        "--figures --out out"
    ).out
    model = MultiDISCOM(0.02, families=FAMILIES).fit(X, Y)
    assert_allclose(load("out/model.npz").coef_, model.coef_, atol=1e-4)
    effects, cuts = pd.read_csv("out/effects.csv"), pd.read_csv("out/thresholds.csv")
    assert_allclose(effects["ratio"], np.exp(effects["estimate"]))
    assert "Hazard ratios of days[death]" in out and "probit" not in out
    assert re.search(r"\bn +events +PH p", out)
    assert f"({np.exp(model.coef_[0, 0]):.3g})" in out
    assert "normal copula" in Path("out/methods.txt").read_text()
    alpha = cuts.loc[cuts["parameter"] == "dispersion", "threshold"].item()
    assert 0.2 < alpha < 1 and f"dispersion of falls was estimated at {alpha:.3g}" in out
    assert len(cuts.groupby(["cause", "stratum"])) == 4
    assert Path("out/incidence-2-2.png").exists()
    # These rows' stratum must not become the number 1.
    new = X.join(Y[["years", "site"]])[Y["site"] == "01"]
    new.to_csv("new.csv", index=False)
    text = run("predict out new.csv --times 0.3 --interval 0.9").out
    table = pd.read_csv(StringIO(text))
    assert_allclose(table["falls"], model.predict(new)[:, 0], rtol=1e-3)
    expected = model.predict_incidence(new, [0.3], "days", "death")[0.3]
    assert_allclose(table["days[death<=0.3]"], expected, atol=1e-4)
    assert "inf" not in text and table["days"].isna().any()


def test_compare_scores_rates_and_causes_and_leaves_out_blind_rivals(cohort):
    X, Y = cohort
    train, test = np.arange(160), np.arange(160, N)
    model = MultiDISCOM(0.02, families=FAMILIES)
    result = compare(X, Y, model=model, methods="Mean-Lasso", cv=[(train, test)])
    assert "no exposure" in result.failures["Mean-Lasso"]
    assert "entry or strata or competing causes" in result.failures["Mean-Lasso"]
    model.fit(X.iloc[train], Y.iloc[train])
    new, y = X.join(Y[["years", "site"]]).iloc[test], Y.iloc[test]
    scores = result.scores.set_index("response")
    errors = y["falls"] - model.predict(new)[:, 0]
    plain = y["falls"] - y["years"] * y["falls"].sum() / y["years"].sum()
    assert_allclose(scores.at["falls", "r2"], 1 - (errors @ errors) / (plain @ plain))
    days, start, site = (y[name].to_numpy() for name in ("days", "start", "site"))
    at_risk = (days > days[:, None]) & (start < days[:, None]) & (site == site[:, None])
    agree = []
    for cause, slopes in zip(["death", "relapse"], model.coef_[1:], strict=True):
        risk = X.iloc[test].to_numpy() @ slopes
        agree.extend((risk[:, None] > risk)[at_risk & (y[["how"]] == cause).to_numpy()])
    assert_allclose(scores.at["days", "concordance"], np.mean(agree))
    rows = result.predictions.query("cause == 'relapse'")
    assert_allclose(rows["event"], y["how"] == "relapse")
