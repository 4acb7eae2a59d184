import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from multidiscom import MultiDISCOM, from_formula, load
from multidiscom.cli import main

FIXED = "--id id --lambda-b 0.05 --lambda-c 0.1 --out out"
FIT = f"fit data.csv --responses u,v {FIXED}"

pytestmark = pytest.mark.usefixtures("data")


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str}, index_col=0)


def test_fit_and_predict_equal_the_library(data, run):
    printed = run(f"{FIT} --modality mri=mri_* --modality pet=pet_a --covariates age,site").out
    modalities = {"mri": ["mri_a", "mri_b"], "pet": ["pet_a"]}
    model = MultiDISCOM(0.05, 0.1, modalities=modalities, covariates=["age", "site"])
    model.fit(data.iloc[:, :5], data[["u", "v"]])
    assert printed == f"{model.summary()}\n"
    assert Path("out/methods.txt").read_text("utf-8") == f"{model.methods()}\n"
    written = pd.read_csv("out/coefficients.csv", index_col="predictor")
    assert list(written.index) == ["(intercept)", "age", "mri_a", "mri_b", "pet_a", "site[south]"]
    assert_allclose(written[["u", "v"]], np.vstack([model.intercept_, model.coef_.T]))
    assert_allclose(pd.read_csv("out/precision.csv", index_col=0), model.precision_)

    predicted = table(run("predict out/model.npz data.csv --interval 0.8").out)
    assert list(predicted.index) == list(data.index)
    assert_allclose(predicted[["u", "v"]], model.predict(data))
    assert_allclose(predicted[["u_upper", "v_upper"]], model.predict_interval(data, 0.8)[1])


def test_tables_in_several_formats_are_joined_by_id(data, run):
    data[["u", "v", "age"]].to_csv("visit.csv", sep=";", decimal=",")
    data[["mri_a"]].set_axis(["size"], axis=1).iloc[::-1].to_parquet("mri.parquet")
    data[["pet_a"]].set_axis(["size"], axis=1).dropna().to_excel("scan.xlsx")
    run(f"fit visit.csv mri.parquet pet=scan.xlsx --responses u,v {FIXED}")
    X = data[["age", "mri_a", "pet_a"]]
    model = MultiDISCOM(0.05, 0.1, modalities=[0, 1, 2]).fit(X, data[["u", "v"]])
    assert load("out/model.npz").schema_.feature_names == ["age", "mri.size", "pet.size"]
    assert_allclose(load("out/model.npz").coef_, model.coef_)
    result = run("predict out visit.csv mri.parquet")
    assert "predicting without 'pet'" in result.err
    assert_allclose(table(result.out), model.predict(X.assign(pet_a=np.nan)))


def test_tuning_with_weights_groups_and_coded_factors(data, run):
    data.assign(w=np.arange(60) % 3 + 1, family=np.arange(60) // 2, arm=[1, 2, 10] * 20).to_csv(
        "data.csv"
    )
    run(
        "fit data.csv --id id --responses u --ignore v,site --weights w --groups family "
        "--categorical arm --cv 3 --moments pairwise --penalty l1 --ridge 0 --out out"
    )
    model = load("out/model.npz")
    assert model.schema_.feature_names == ["age", "mri_a", "mri_b", "pet_a", "arm[2]", "arm[10]"]
    assert len(pd.read_csv("out/tuning.csv")) == len(model.cv_results_)
    assert table(run("predict out data.csv").out).shape == (60, 1)


def test_a_formula_fit_predicts_identically_in_another_process(data):
    model = from_formula("u + v ~ site * exp(age) + pet_a", data, MultiDISCOM(0.05, 0.1))
    model.save("model.npz")
    command = [sys.executable, "-m", "multidiscom", "predict", "model.npz", "data.csv", "--id=id"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert_allclose(table(printed), model.predict(data), rtol=0, atol=1e-14)


def test_results_are_replaced_only_when_asked(run, tmp_path):
    run(FIT)
    before = (tmp_path / "out/coefficients.csv").read_text()
    assert "--force" in run(f"{FIT} --ignore age", status=1).err
    assert "--force" in run("predict out data.csv --out out/coefficients.csv", status=1).err
    assert (tmp_path / "out/coefficients.csv").read_text() == before
    run(f"{FIT} --ignore age --force")
    assert (tmp_path / "out/coefficients.csv").read_text() != before


def test_names_that_look_like_formulas_are_written_as_text(data, run):
    data.rename(index={"000": "=1+1"}, columns={"age": "@age", "v": "=v"}).to_csv("data.csv")
    run(f"fit data.csv --responses u,=v {FIXED}")
    written = pd.read_csv("out/coefficients.csv")
    assert written.columns[-1] == "'=v" and written.predictor[1] == "'@age"
    assert table(run("predict out data.csv").out).index[0] == "'=1+1"
    run("predict out data.csv --out new.xlsx")
    sheet = openpyxl.load_workbook("new.xlsx").active
    cells = [(sheet[cell].value, sheet[cell].data_type) for cell in ("A2", "A3", "C1")]
    assert cells == [("=1+1", "s"), ("001", "s"), ("=v", "s")]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"fit nowhere.csv --responses u {FIXED}", "nowhere.csv: No such file"),
        (f"fit data.csv --responses w {FIXED}", "no available column matches 'w'"),
        (f"{FIT} --ignore agee", "--ignore: no available column matches 'agee'"),
        (f"{FIT} --modality mri_*", "NAME=COLUMNS"),
        (f"{FIT} --modality a=mri_* --modality b=*", "'mri_a' is in two modalities"),
        (f"{FIT} --cv 3", "without tuning"),
        ("fit data.csv --responses u --out out", "Pass it as --id"),
        ("fit data.csv other.csv --responses u --out out", "--id"),
        (f"fit data.csv other.csv --responses u {FIXED}", "'001' in table 'data' is written '1'"),
        (f"{FIT} --missing agee=9", "--missing: no available column matches 'agee'"),
        (f"{FIT} --transpose rna", "no table is 'rna'"),
        (f"{FIT} --visit week", "no table has the column 'week'"),
        (f"{FIT} --level 0.9", "--infer"),
        (f"{FIT} --encoding rot13", "cannot be decoded"),
        ("compare data.csv --id id --responses u --predictions data.csv", "--force"),
        ("predict out data.csv --out new.dta", "not written"),
        ("predict data.csv data.csv", "not a multidiscom model"),
    ],
)
def test_a_users_error_is_one_line(run, tmp_path, command, message):
    (tmp_path / "other.csv").write_text("id,z\n1,5\n2,6\n")
    result = run(command, status=1)
    assert message in result.err and result.err.count("\n") == 1 and not result.out
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "command",
    [
        "fit data.csv",
        *(f"{FIT} --{option}" for option in ("seed -1", "seed 4294967296", "jobs 0", "cv 1")),
        *(f"{FIT} --{option}" for option in ("ridge nan", "lambda-c inf", "skip-rows -1")),
        "predict out data.csv --interval 95",
        "compare data.csv --responses u --repeats 0",
        "demo --folds 1",
    ],
)
def test_a_wrong_option_is_one_line(capsys, command):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert capsys.readouterr().err.count("\n") == 1


def test_a_control_character_is_refused_by_excel_alone(data, run, tmp_path):
    data.rename(index={"000": "a\x01b"}).to_csv("data.csv")
    run(FIT)
    assert table(run("predict out data.csv").out).index[0] == "a\x01b"
    assert r"'a\x01b'" in run("predict out data.csv --out new.xlsx", status=1).err
    assert not (tmp_path / "new.xlsx").exists()


def test_output_is_utf8_under_any_code_page(data, monkeypatch):
    data.rename(columns={"u": "Aβ"}).to_csv("data.csv")
    for command in (f"fit data.csv --responses Aβ,v {FIXED}", "predict out data.csv"):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
        assert main(command.split()) == 0
        sys.stdout.flush()
        assert "Aβ" in printed.getvalue().decode()
