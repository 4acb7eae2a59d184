import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from multidiscom import MultiDISCOM, from_formula
from multidiscom.exceptions import InputError
from multidiscom.persistence import from_bytes, to_bytes

rng = np.random.default_rng(0)
FULL = pd.DataFrame(
    {
        "age": rng.uniform(20, 80, 90),
        "bmi": rng.uniform(18, 40, 90),
        "left side": rng.normal(size=90),
        "site": rng.choice(["a", "b", "c"], 90),
        "stage": rng.integers(1, 4, 90),
    },
    index=pd.Index([f"s{i}" for i in range(90)], name="id"),
)
FULL["y1"] = FULL.age / 10 + 3 * np.log(FULL.bmi) + rng.normal(size=90)
FULL["y2"] = np.exp(FULL["left side"] + (FULL.site == "b") + rng.normal(size=90))
DATA = FULL.copy()
DATA.loc[DATA.index[:25], ["bmi", "left side"]] = np.nan
DATA.loc["s40", "site"] = None


def fit(formula, data=DATA, **options):
    return from_formula(formula, data, MultiDISCOM(0.05, 0.1), **options)


@pytest.mark.parametrize(
    ("ours", "patsys"),
    [
        ("age * site + log(bmi)", "age * site + np.log(bmi)"),
        ("age:site", "age:site"),
        ("site * C(stage, ref=2)", "site * C(stage, Treatment(2))"),
        ("(age + bmi + `left side`)**2", "(age + bmi + Q('left side'))**2"),
        ("I(-age**2 / bmi) + I(age > 50)", "I(-age**2 / bmi) + I(age > 50)"),
        (". - stage - y2", "age + bmi + Q('left side') + site"),
    ],
)
def test_the_design_is_patsys(ours, patsys):
    design = fit(f"y1 ~ {ours}", FULL).schema_.encode(FULL)[0]
    expected = np.asarray(patsy.dmatrix(patsys, FULL))[:, 1:]
    key = FULL.y1.to_numpy()  # The two libraries order the columns differently.
    assert_allclose(design[:, np.argsort(key @ design)], expected[:, np.argsort(key @ expected)])


def test_incomplete_rows_are_kept_and_the_fit_equals_the_one_by_hand():
    model = fit("y1 + log(y2) ~ age + site + log(bmi) + age:`left side`", covariates=["age"])
    X = DATA[["age", "site"]].assign(bmi=np.log(DATA.bmi), both=DATA.age * DATA["left side"])
    Y = np.c_[DATA.y1, np.log(DATA.y2)]
    by_hand = MultiDISCOM(0.05, 0.1, covariates=["age"]).fit(X, Y)
    assert model.n_samples_ == 90 and model.coef_.any()
    assert model.schema_.feature_names == ["age", "site[b]", "site[c]", "log(bmi)", "age:left side"]
    assert model.schema_.response_names == ["y1", "log(y2)"]
    assert_allclose(model.coef_, by_hand.coef_)
    loaded = from_bytes(to_bytes(model))
    assert_allclose(loaded.predict(DATA.iloc[:, ::-1]), by_hand.predict(X))
    assert loaded.score(DATA, DATA) == pytest.approx(by_hand.score(X, Y))


@pytest.mark.parametrize("convert", [lambda f: f, lambda f: pl.from_pandas(f.reset_index())])
def test_terms_follow_their_tables(convert):
    tables = {
        "clinic": convert(DATA[["age", "site"]]),
        "body": convert(DATA[["bmi"]].dropna()),
        "outcomes": convert(DATA[["y1"]].iloc[::-1]),
    }
    model = fit("y1 ~ . + age:log(bmi)", tables)
    assert model.schema_.modality_names == ["clinic", "body", "clinic:body"]
    assert_allclose(model.predict(tables), model.predict(DATA))
    without = model.predict({"clinic": tables["clinic"]})
    assert_array_equal(without, model.predict(DATA.assign(bmi=None)))
    assert without.shape == (90,)
    assert model.score(tables, tables) == pytest.approx(model.score(DATA, DATA.y1))


def test_dot_leaves_out_ids_and_weights():
    model = fit("y1 + y2 ~ .", DATA.reset_index(), id_column="id", sample_weight="stage")
    by_hand = MultiDISCOM(0.05, 0.1).fit(DATA.iloc[:, :4], DATA[["y1", "y2"]], DATA.stage)
    assert_allclose(model.coef_, by_hand.coef_)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age + bmi", "responses ~ predictors"),
        ("y1 ~ age +* (", "cannot be read"),
        ("y1 ~ 1", "no predictors"),
        ("y1:y2 ~ age", "left side"),
        ("y1 ~ age - 1", "always has an intercept"),
        ("y1 ~ age + y1", "both sides"),
        ("y1 ~ weight", "no column 'weight'"),
        ("y1 ~ log(`left side`)", r"log\(left side\) is infinite or undefined in row 's"),
        ("y1 ~ log(site)", "'site' should hold numbers"),
        ("y1 ~ C(site, ref='z')", "no level 'z'"),
        ("y1 ~ scale(age)", "cannot hold 'scale"),
    ],
)
def test_errors_name_the_cause(formula, message):
    with pytest.raises(InputError, match=message):
        fit(formula)


def test_new_tables_are_checked():
    model = fit("y1 ~ site + log(bmi)")
    with pytest.raises(InputError, match="never saw: 'z'"):
        model.predict(DATA.assign(site="z"))
    with pytest.raises(InputError, match="unknown columns 'BMI'"):
        model.predict(DATA.rename(columns={"bmi": "BMI"}))


def test_a_loaded_formula_cannot_run_code(tmp_path):
    model, marker = fit("y1 ~ log(bmi)"), tmp_path / "marker"
    model.schema_.terms.predictors = [[f"open({str(marker)!r}, 'w')"]]
    with pytest.raises(InputError, match="cannot hold"):
        from_bytes(to_bytes(model)).predict(DATA)
    assert not marker.exists()
