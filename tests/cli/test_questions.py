"""What `fit` answers beside the fit is what the library gives."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import multidiscom as md

FIT = "fit data.csv --id id --responses u,v --covariates age --lambda-b 0.1 --out out"


@pytest.fixture
def fitted(data):
    X, Y = data.iloc[:, :5], data[["u", "v"]]
    return md.MultiDISCOM(0.1, covariates=["age"]).fit(X, Y), X, Y


def test_a_screen(fitted, run):
    run(f"{FIT} --infer --adjust covariates --figures")
    expected = md.infer(*fitted, adjust="covariates")
    assert_allclose(pd.read_csv("out/effects.csv").estimate, expected.estimate)
    assert Path("out/volcano-2.png").exists()


def test_a_contrast(fitted, run):
    run(f"{FIT} --contrast mri_a --values -1,0,1 --by site --level 0.9 --figures")
    expected = md.contrast(*fitted, "mri_a", [-1, 0, 1], by="site", level=0.9)
    assert_allclose(pd.read_csv("out/contrasts.csv").difference_lower, expected.difference_lower)
    assert Path("out/contrasts.png").exists()
    assert "--by is a setting of --contrast" in run(f"{FIT} --by site", 1).err


def test_strata_are_no_predictor(data, fitted, run):
    design = {"strata": data.index.astype(int) // 10, "groups": data.index.astype(int) % 2}
    data.assign(**design).to_csv("data.csv")
    run(f"{FIT} --infer --strata strata --groups groups")
    expected = md.infer(*fitted, **{name: list(each) for name, each in design.items()})
    assert_allclose(pd.read_csv("out/effects.csv").std_error, expected.std_error)
    # The report and the halves see twelve sampling units too, and not two.
    run(f"{FIT} --force --report --stability --strata strata --groups groups")
    assert "stratified survey" in Path("out/report.html").read_text(encoding="utf-8")


def test_values_can_be_truth_values(data, run):
    data.assign(age=data.age > 0).to_csv("data.csv")
    run(f"{FIT} --contrast age --values False,True")
    assert pd.read_csv("out/contrasts.csv").value.tolist() == [1, 1]


def test_sensitivity(fitted, run):
    run(f"{FIT} --sensitivity pet_a --shifted pet_a --shifts 0,2 --figures")
    expected = md.sensitivity(*fitted, "pet_a", "pet_a", [0, 2])
    assert_allclose(pd.read_csv("out/sensitivity.csv").lower, expected.lower)
    assert Path("out/sensitivity.png").exists()
    assert "needs --shifted" in run(f"{FIT} --sensitivity pet_a", 1).err


def test_stability_prints_its_bound(fitted, run):
    expected = md.stability_selection(*fitted)
    assert str(expected).splitlines()[0] in run(f"{FIT} --stability").err
    assert_allclose(
        pd.read_csv("out/stability.csv").top_frequency, expected.coefficients.top_frequency
    )


def test_the_methods_describe_what_was_asked(fitted, run):
    run(f"{FIT} --infer --adjust covariates --contrast site")
    text, model = Path("out/methods.txt").read_text(), fitted[0]
    screen, whole = text.split("Effects came")[1:]
    assert "adjusted for age, one predictor" in screen and "Incomplete rows" not in screen
    assert "other predictors. Incomplete rows" in whole and "everyone's site" in whole
    assert "Effects came" not in model.methods()
    assert "stratified" in model.methods(md.infer(*fitted, strata=[0, 1] * 30))
    with pytest.raises(md.InputError, match="takes the results"):
        model.methods(fitted[1])
