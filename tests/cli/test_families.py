"""Responses of every family, and curves, from the command line."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from multidiscom import Censored, MultiDISCOM, Survival, infer
from multidiscom.cli import main
from multidiscom.study import compare

GRADES = ["none", "mild", "severe"]
DATA = "mixed.csv --id id --responses score,ill,grade,days --family score=censored:upper=1"
DATA += " --family grade=ordinal:none,mild,severe --family days=survival:died"
FAMILIES = {"score": Censored(upper=1), "days": Survival("died")}


@pytest.fixture
def mixed(data):
    X, rng = data.iloc[:, :5], np.random.default_rng(1)
    grade = pd.cut(data["v"], [-np.inf, -0.5, 0.5, np.inf], labels=GRADES)
    Y = pd.DataFrame({"score": data["u"].clip(upper=1), "ill": "no", "grade": grade})
    Y.loc[data["age"] + rng.normal(size=60) > 0, "ill"] = "yes"
    Y["days"], Y["died"] = np.exp(rng.normal(size=60) + data["mri_b"]), np.arange(60) % 4 > 0
    X.join(Y).to_csv("mixed.csv")
    return X, Y


def test_fit_and_predict_give_the_librarys_numbers(mixed, run):
    X, Y = mixed
    model = MultiDISCOM(0.1, families=FAMILIES).fit(X, Y)
    run(f"fit {DATA} --lambda-b 0.1 --out out --figures svg")
    written = pd.read_csv("out/coefficients.csv")
    assert_allclose(written[["score", "ill", "grade", "days"]][1:], model.coef_.T, atol=1e-9)
    cuts = pd.read_csv("out/thresholds.csv").query("response == 'grade'")
    assert cuts["up_to"].tolist() == GRADES[:2]
    assert_allclose(cuts["threshold"], model.thresholds_["grade"])
    drawn = {path.stem for path in Path("out").glob("*-?.svg")}
    assert drawn == {"calibration-2", "calibration-3", "calibration-4", "survival-4"}
    assert "training rows" in Path("out/survival-4.svg").read_text("utf-8")

    result = run("predict out mixed.csv --times 1,2.5")
    found, expected = pd.read_csv(StringIO(result.out)), model.predict_frame(X)
    assert found["grade"].tolist() == expected["grade"].tolist() and not result.err
    chances = ["ill[yes]", "grade[mild]", "days"]
    assert_allclose(found[chances].fillna(np.inf), expected[chances])  # a median not reached
    assert_allclose(found[["days[>1]", "days[>2.5]"]], model.predict_survival(X, [1, 2.5]))


def test_diagnose_and_compare_take_the_same_options(mixed, run):
    assert "60" in run(f"diagnose {DATA}").out
    model = MultiDISCOM(0.1, families=FAMILIES)
    expected = compare(*mixed, model=model, methods="Mean-Ridge", cv=2, n_repeats=1)
    result = run(f"compare {DATA} --lambda-b 0.1 --method Mean-Ridge --cv 2 --repeats 1")
    assert not expected.failures and not expected.notes and result.out == f"{expected}\n"


def test_classes_have_a_column_for_each_contrast(mixed, run):
    run("fit mixed.csv --id id --responses grade --ignore ill,d*,score --lambda-b 0.1 --out out")
    assert pd.read_csv("out/coefficients.csv").columns.str.contains(" vs ").sum() == 2


def test_an_ordinal_response_has_its_value_labels_or_its_codes(mixed, run):
    X, Y = mixed
    X.join(Y["grade"]).to_stata("mixed.dta")
    for kind, levels in [("ordinal:none,mild,severe", GRADES[:2]), ("ordinal", [0, 1])]:
        command = f"fit mixed.dta --id id --responses grade --family grade={kind} --lambda-b 0.1"
        run(f"{command} --out out --force")
        assert pd.read_csv("out/thresholds.csv")["up_to"].tolist() == levels


def test_shape(data, run):
    data.assign(u=data["age"] ** 2 + 0.1 * data["v"]).to_csv("data.csv")
    run("fit data.csv --id id --responses u,v --shape additive --lambda-b 0.1 --out out --figures")
    terms = pd.read_csv("out/terms.csv").set_index(["response", "term"])
    assert terms.loc[("u", "age"), "kind"] == "curve" and Path("out/curves.png").exists()
    assert "survival response" in run("predict out data.csv --times 1", 1).err


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ("grade=ordinal", "--family COLUMN=ordinal:LOW"),
        ("grade=ordinal:none,mild", "has 'severe'"),
        ("age=binary", "among --responses"),
        ("days=survival:dead", "no available column matches 'dead'"),
    ],
)
def test_bad_families(mixed, run, family, message):
    command = f"fit mixed.csv --id id --responses grade,days --family {family} --out out"
    assert message in run(command, 1).err


@pytest.mark.parametrize("family", ["y", "y=gamma", "y=censored", "y=censored:30", "y=survival"])
def test_a_malformed_family_is_a_wrong_option(family, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["diagnose", "data.csv", "--responses", "y", "--family", family])
    assert "COLUMNS=KIND" in capsys.readouterr().err


def test_infer_passes_through(mixed, run):
    run(f"fit {DATA} --lambda-b 0.1 --infer --horizon 2 --figures --out out")
    expected = infer(MultiDISCOM(0.1, families=FAMILIES).fit(*mixed), *mixed, horizon=2)
    written = pd.read_csv("out/effects.csv")
    assert written.columns.tolist() == expected.columns.tolist()
    assert expected["estimate"].notna().any()
    assert_allclose(written[["estimate", "effect"]], expected[["estimate", "effect"]], atol=1e-6)
