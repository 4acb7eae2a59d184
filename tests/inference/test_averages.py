"""What an effect moves, and whom it is averaged over."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr

import multidiscom as md

pytestmark = pytest.mark.filterwarnings("ignore::multidiscom.MultiDISCOMWarning")
FIXED = md.MultiDISCOM(1.0, 1.0, families={"ill": md.Binary("probit")}, tol=0.01)


def signal(d):
    age = (d.age - 60) / 10
    return (
        0.3 * age
        - 0.2 * age**2
        + d.smokes * (0.3 + 0.3 * age + 0.5 * d.lab)
        + (d.site == "c") * age
    )


def cohort(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n).round(),
            "smokes": rng.integers(0, 2, n),
            "site": rng.choice(list("abc"), n),
            "lab": rng.normal(0.5, 1, n),
        }
    )
    noise = rng.normal(size=(2, n))
    return data.assign(ill=1 * (signal(data) + noise[0] > 0), score=signal(data) + noise[1]), rng


def effects(formula, data, **options):
    model = md.from_formula(formula, data, FIXED)
    return md.infer(model, data, data, **options).set_index(["response", "predictor"])


def moved(predict, data):
    def difference(name, low, high):
        return (predict(data.assign(**{name: high})) - predict(data.assign(**{name: low}))).mean()

    return {
        "smokes": difference("smokes", 0, 1),
        "age": difference("age", data.age - 0.001, data.age + 0.001) / 0.002,
        "site[b]": difference("site", "a", "b"),
        "site[c]": difference("site", "a", "c"),
    }


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("smokes * age + site", None),
        ("smokes + site * age + I(age**2)", None),
        ("smokes * site + age + log(age)", "smokes * site + age + np.log(age)"),
        ("site + smokes * poly(age, 2)", "site + smokes * (age + I(age**2))"),
        ("smokes + site + bs(age, df=3)", "smokes + site + age + I(age**2) + I(age**3)"),
        ("site + site:age + smokes:age", None),
    ],
)
def test_a_variable_moves_in_all_its_terms(ours, theirs):
    data, _ = cohort()
    table, right = effects(f"ill + score ~ {ours}", data), theirs or ours
    probit = smf.glm(
        f"ill ~ {right}", data, family=sm.families.Binomial(sm.families.links.Probit())
    )
    for response, oracle in (
        ("ill", probit.fit()),
        ("score", smf.ols(f"score ~ {right}", data).fit()),
    ):
        found, expected = table.loc[response, "effect"].dropna(), moved(oracle.predict, data)
        assert set(found.index) == set(expected)
        assert_allclose(found[list(expected)], list(expected.values()), rtol=1e-3)
    assert table["measure"][table["effect"].isna()].str.startswith("none: part of").all()


def test_the_interval_of_a_moved_effect_is_the_delta_methods():
    data, _ = cohort()
    row = effects("ill ~ smokes * age", data).loc["ill", "smokes"]
    oracle = smf.probit("ill ~ smokes * age", data).fit(disp=0, cov_type="HC0")
    ends = [np.c_[np.ones(1500), np.full(1500, s), data.age, s * data.age] for s in (0, 1)]

    def each(theta):
        return ndtr(ends[1] @ theta) - ndtr(ends[0] @ theta)

    theta = oracle.params.to_numpy()
    slope = np.array([(each(theta + h) - each(theta)).mean() / 1e-7 for h in 1e-7 * np.eye(4)])
    variance = slope @ oracle.cov_params() @ slope + each(theta).var() / 1500
    assert row.effect_upper - row.effect == pytest.approx(1.96 * variance**0.5, rel=0.02)


def test_an_expression_that_is_the_only_use_of_its_column_is_the_variable():
    data, _ = cohort()
    found = effects("ill ~ log(age) * I(lab > 0)", data)
    plain = effects("ill ~ a * b", data.assign(a=np.log(data.age), b=1 * (data.lab > 0)))
    assert_allclose(found["effect"], plain["effect"], rtol=1e-5)


@pytest.mark.parametrize(
    "terms", ["age + I(age > 65)", "age + I(age > 65.5)", "age + sqrt(age - 30)"]
)
def test_a_variable_whose_terms_jump_has_no_slope(terms):
    data, _ = cohort()
    table = effects(f"ill ~ smokes + {terms}", data.assign(age=data.age.clip(30))).loc["ill"]
    assert table["effect"].notna().tolist() == [True, False, False]
    assert "jumps" in table["measure"]["age"]


def test_a_combination_that_nobody_has_leaves_its_effects_unknown():
    data, _ = cohort()
    table = effects("ill ~ smokes * site", data[(data.site != "c") | (data.smokes == 0)]).loc["ill"]
    assert table["effect"].dropna().index.tolist() == ["site[b]"]


def test_a_product_with_an_absent_part_moves_too():
    data, rng = cohort(8000)
    seen = data.assign(lab=data.lab.where(rng.random(8000) < expit((data.age - 60) / 10)))
    table = effects("ill + score ~ smokes * (age + lab) + I(age**2) + site * age", seen)
    for response, mean in (("ill", lambda d: ndtr(signal(d))), ("score", signal)):
        truth = pd.Series(moved(mean, data))
        found = table.loc[response].loc[truth.index]
        assert ((found.effect - truth).abs() < 1.5 * (found.effect_upper - found.effect)).all()


@pytest.mark.parametrize("chance", [lambda age: expit(2 * age - 2), lambda age: 0.8 * (age < 0.3)])
def test_effects_are_over_everyone_and_say_who_was_left_out(chance):
    rng, n = np.random.default_rng(0), 20_000
    X = pd.DataFrame({"age": rng.normal(size=n), "treated": rng.integers(0, 2, n)})
    X["lab"] = np.exp(0.7 * rng.normal(size=n))

    def risk(treated):
        return ndtr(-1.6 + 0.7 * X.age + 0.2 * X.lab - 0.5 * treated)

    Y = pd.DataFrame({"ill": 1.0 * (rng.random(n) < risk(X.treated))})
    Y[:100] = np.nan
    seen = X.assign(lab=X.lab.where(rng.random(n) < chance(X.age)))
    model = md.MultiDISCOM(1.0, 1.0, families=md.Binary("probit"), tol=0.01).fit(seen, Y)
    row = md.infer(model, seen, Y, predictors="treated").iloc[0]
    assert (
        row.effect_lower < (risk(1) - risk(0)).mean() < row.effect_upper < row.effect_lower + 0.04
    )
    lacking = seen.lab[100:].isna().sum()
    assert (row.method, row.n) == ("subset likelihood", n - 100 - lacking)
    assert row.left_out == (
        f"{lacking:,} without 'lab' (which goes with 'age'); 100 without the response"
    )


def test_a_formulas_factors_terms_and_variables_are_known_by_name():
    data, _ = cohort(400)
    model = md.from_formula("ill ~ smokes * site + bs(age, df=3) + lab", data, FIXED)
    spline = [f"bs(age, df=3)[{k}]" for k in (1, 2, 3)]
    for name, columns in {
        "site": ["site[b]", "site[c]"],
        "smokes": ["smokes"],
        "smokes:site": ["smokes:site[b]", "smokes:site[c]"],
        "bs(age, df=3)": spline,
        "age": spline,
    }.items():
        table = md.infer(model, data, data, predictors=name)
        assert table.dropna(subset="estimate")["predictor"].tolist() == columns
        assert md.joint_test(model, data, data, name).equals(
            md.joint_test(model, data, data, columns)
        )
