from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

from multidiscom import MultiDISCOM, from_formula, load
from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs import wilkinson
from multidiscom.persistence import from_bytes, to_bytes

HERE = Path(__file__).parent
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
        ("y1 ~ age:I(y1 > 9)", "both sides"),
        ("y1 ~ . - agee", "no column 'agee'"),
        ("y1 ~ age + (1 | site)", "cannot be read"),
        ("y1 ~ age | site", "cannot hold '[|]'"),
        ("y1 ~ (age + bmi)^0.5", "positive whole number"),
        ("y1 ~ 2:age", "uses no column"),
        ("bs(y1) ~ age", "cannot be a response"),
        ("C(stage) ~ age", "cannot be a response"),
        ("bs(cbind(y1, y2)) ~ age", "cannot be a response"),
        ("y1 ~ bs(age, df=2)", r"bs\(age, df=2\) needs a whole df from 3 to 90"),
        ("y1 ~ bs(age, df=10**9)", "needs a whole df"),
        ("y1 ~ bs(age, knots=5)", "knots strictly between"),
        ("y1 ~ ns(age, degree=2)", "the options df, knots"),
        ("y1 ~ poly(stage, 3)", "degree from 1 to 2"),
        ("y1 ~ poly(age, bmi)", "must be numbers"),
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


@pytest.mark.parametrize("term", ["{}", "bs({}, df=4)", "bs(bmi, df={})"])
def test_a_loaded_formula_cannot_run_code(tmp_path, term):
    marker = tmp_path / "marker"
    terms = fit("y1 ~ log(bmi)").schema_.terms
    with pytest.raises(InputError, match="cannot hold"):
        replace(terms, predictors=[[term.format(f"open({str(marker)!r}, 'w')")]]).design(DATA)
    assert not marker.exists()


def test_copies_keep_the_formula_and_the_parameters_as_given():
    options = {"modalities": {"clinic": ["age"], "body": ["bmi"]}, "covariates": ["age"]}
    model = fit("y1 ~ age + log(bmi)", **options)
    assert options.items() <= model.get_params().items()
    assert_array_equal(clone(model).fit(DATA, DATA.y1).coef_, model.coef_)
    X = DATA[["age"]].assign(bmi=np.log(DATA.bmi))
    by_hand = MultiDISCOM(0.05, 0.1, **options)
    expected = cross_val_score(by_hand, X, DATA.y1, cv=3)
    for y in (DATA.y1, DATA.y1.to_numpy(), DATA):
        assert_allclose(cross_val_score(model, DATA, y, cv=3), expected)


def test_a_grid_search_chooses_among_formulas():
    grid = {"formula": ["y1 ~ site", "y1 ~ age + log(bmi)", "y1 ~ stage"]}
    search = GridSearchCV(MultiDISCOM(0.05, 0.1), grid, cv=3).fit(FULL, FULL.y1)
    assert search.best_index_ == 1


def test_a_copy_does_not_take_the_weights_for_a_predictor():
    model = fit("y1 ~ .^2", FULL[["y1", "age", "bmi", "stage"]], sample_weight="stage")
    copy = clone(model).fit(FULL[["y1", "age", "bmi", "stage"]], None)
    assert copy.schema_.feature_names == model.schema_.feature_names == ["age", "bmi", "age:bmi"]


def test_responses_given_apart_are_matched_by_id_and_computed():
    model = fit("log(y2) ~ age + site")
    apart = clone(model).fit(DATA[["age", "site"]], DATA.y2.iloc[::-1])
    assert_allclose(apart.coef_, model.coef_)
    with pytest.raises(InputError, match=r"cannot be matched to 'log\(y2\)'"):
        clone(model).fit(DATA, DATA.y2.to_numpy())


def test_a_raw_array_is_never_scored_as_if_it_were_computed():
    model = fit("log(y2) ~ age + site")
    with pytest.raises(InputError, match=r"cannot be matched to 'log\(y2\)'"):
        model.score(DATA, DATA.y2.to_numpy())
    computed = np.log(DATA.y2).rename("log(y2)")
    assert model.score(DATA, computed) == model.score(DATA, DATA.y2) == model.score(DATA, DATA)


def test_missing_codes_go_before_terms_are_computed():
    formula, coded = "y1 ~ log(bmi) + ns(`left side`, 2)", DATA.fillna({"bmi": -9, "left side": -9})
    model, expected = fit(formula, coded, missing=[-9]), fit(formula)
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.predict(coded), expected.predict(DATA))


def test_a_boolean_with_gaps_is_still_a_factor():
    data = DATA.assign(old=(DATA.age > 50).astype(object).mask(DATA.stage == 1))
    model = fit("y1 ~ old/bmi", data)
    assert model.schema_.feature_names == ["old", "old[False]:bmi", "old[True]:bmi"]
    assert np.isnan(model.schema_.encode(data)[0][DATA.stage == 1]).all()


def test_an_interaction_is_a_covariate_in_either_order():
    model = fit("y1 ~ age + bmi:age", covariates=["bmi:age"])
    assert model.schema_.is_covariate.tolist() == [False, True]


def test_curves_are_saved_with_their_training_knots():
    model = fit("y1 ~ bs(age, df=5) + ns(bmi, knots=[25, 30]) + poly(`left side`, 2)")
    loaded = from_bytes(to_bytes(model))
    assert loaded.schema_.feature_names[0] == "bs(age, df=5)[1]"
    assert_allclose(loaded.predict(DATA.iloc[[50, 51]]), model.predict(DATA)[50:52])
    assert_allclose(loaded.predict(DATA.iloc[[0]]), model.predict(DATA)[:1])


def test_a_model_of_the_first_release_keeps_its_coding():
    model = load(HERE / "first_release.npz")
    assert {"s:b", "a:g[t]", "g[u]:f[p]"} <= set(model.schema_.feature_names)
    predicted = model.predict(pd.read_csv(HERE / "data.csv").head(20))
    assert_allclose(predicted, pd.read_csv(HERE / "first_release.csv").y, rtol=1e-12)


def test_a_huge_power_of_few_columns_is_their_full_crossing():
    names = fit("y1 ~ (age + bmi + stage)**999999999").schema_.feature_names
    assert names == fit("y1 ~ age * bmi * stage").schema_.feature_names


@pytest.mark.parametrize(
    "right", [".^999999999", ".*.*.*.", "*".join(f"x{j}" for j in range(40)), "C(x0):C(x1):C(x2)"]
)
def test_huge_expansions_are_refused(right):
    wide = pd.DataFrame(np.arange(90 * 41).reshape(90, 41)).add_prefix("x")
    with pytest.raises(SizeError, match="The formula"):
        fit(f"x40 ~ {right}", wide)


def test_a_sum_of_thousands_of_terms_is_read():
    right = wilkinson.split("y ~ " + " + ".join(f"x{j}" for j in range(3000)))[1]
    assert len(wilkinson.expand(right, []).terms) == 3000


def test_a_rare_first_level_is_the_reference_only_if_named():
    data = FULL.assign(site=["a", *["b"] * 29, *["c"] * 60])
    assert fit("y1 ~ site", data).schema_.feature_names == ["site[a]", "site[b]"]
    assert fit("y1 ~ C(site, ref='a')", data).schema_.feature_names == ["site[b]", "site[c]"]
