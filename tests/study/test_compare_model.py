"""`compare` scores the user's own model, and gives its rivals the same data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.exceptions import InputError
from multidiscom.study import compare

N = 120
SPLITS = list(KFold(3, shuffle=True, random_state=0).split(range(N)))
RIDGE = make_pipeline(SimpleImputer(), Ridge())
LINEAR = ["Lasso", "Mean-Lasso", "DISCOM", "Imputed-MRCE", "Mean-Ridge", "Mean-ElasticNet"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N, 4)), columns=["age", "a", "b", "c"])
    table["site"] = rng.choice(["north", "south", "west"], N)
    table["u"] = table.a + table.age**2 + (table.site == "west") + rng.normal(size=N)
    table["v"] = table.b + rng.normal(size=N)
    table["w"] = rng.uniform(0.2, 3, N)
    table.loc[:29, ["b", "c"]] = np.nan
    table.loc[::9, "v"] = np.nan
    return table.assign(id=[f"s{i}" for i in range(N)])


def held_out(result, method, response, split):
    rows = result.predictions.query("method == @method & response == @response & split == @split")
    return rows["predicted"]


def test_a_formula_model_is_refitted_whole_and_scored_with_its_weights(table):
    coded = table.fillna(-999)
    formula = "u + v ~ ns(age, 3) + . - age"
    model = MultiDISCOM(0.1, formula=formula, covariates=["site"], missing=[-999], id_column="id")
    result = compare(coded, model=model, methods="Mean-Ridge", sample_weight="w", cv=SPLITS)
    assert not result.failures
    for number, (train, test) in enumerate(SPLITS):
        fit = clone(model).fit(coded.iloc[train], None, "w")
        expected, rows = fit.predict_frame(coded.iloc[test])["v"], table.iloc[test]
        found = held_out(result, "Model", "v", number)
        assert found.index.tolist() == rows["id"].tolist()
        assert_allclose(found, expected)
        seen = rows["v"].notna().to_numpy()
        r2 = r2_score(rows["v"][seen], expected[seen], sample_weight=rows["w"][seen])
        score = result.scores.set_index(["method", "response", "split"])["r2"]
        assert_allclose(score["Model", "v", number], r2)
    # Only the formula's curve lets a ridge find the square of age.
    assert result.summary().loc[("Mean-Ridge", "u"), "r2"] > 0.5


def test_tables_are_joined_by_id_and_a_factor_is_a_covariate(table):
    X = {"one": table[["id", "age", "a", "site"]], "two": table[["id", "b", "c"]].dropna()[::-1]}
    Y, about = table[["id", "u", "v"]], {"covariates": ["site"], "id_column": "id"}
    methods = {"fixed": MultiDISCOM(0.5)}
    result = compare(X, Y, methods=methods, cv=SPLITS[:1], **about)
    found = held_out(result, "fixed", "u", 0)
    train = {name: part[~part["id"].isin(found.index)] for name, part in (X | {"Y": Y}).items()}
    Y_train = train.pop("Y")
    expected = MultiDISCOM(0.5, **about).fit(train, Y_train).predict_frame(X)["u"]
    assert len(found) == N // 3
    assert_allclose(found, expected[found.index])


@pytest.mark.parametrize("formula", [None, "u ~ a + site"])
def test_a_level_that_only_held_out_rows_have_is_missing(table, formula):
    (train, test), model = SPLITS[0], MultiDISCOM(0.1, formula=formula)
    table.loc[test[0], "site"] = "east"
    X = table[["a", "site"]]
    result = compare(X, table["u"], model=model, methods="Mean-Ridge", cv=SPLITS[:1])
    fit = model.fit(X.iloc[train], table["u"].iloc[train])
    expected = fit.predict(X.iloc[test].replace("east", None))
    assert_allclose(held_out(result, "Model", "u", 0), expected)


def test_a_regressor_that_refuses_gaps_is_fitted_by_response_and_weights_are_never_dropped(table):
    X, Y, w = table[["age", "a", "b"]], table[["u", "v"]], table["w"]
    methods = {"ridge": RIDGE, "near": make_pipeline(SimpleImputer(), KNeighborsRegressor())}
    result = compare(X, Y, methods=methods | {"MBI": "MBI"}, sample_weight=w, cv=SPLITS)
    train, test = SPLITS[1]
    train = train[Y["v"].notna().to_numpy()[train]]
    fit = clone(RIDGE).fit(X.iloc[train], Y["v"][train], ridge__sample_weight=w[train])
    assert_allclose(held_out(result, "ridge", "v", 1), fit.predict(X.iloc[test]))
    assert "ridge was fitted to each response separately" in repr(result)
    assert set(result.failures) == {"near", "MBI"}
    assert all("weights" in why for why in result.failures.values())


def test_every_rival_follows_the_weights():
    rng = np.random.default_rng(1)
    X, heavy = rng.normal(size=(N, 2)), np.arange(N) % 2 == 0
    y = np.where(heavy, 1, -1) * X[:, 0] + 0.1 * rng.normal(size=N)
    methods = [*LINEAR, "Imputed-MultiTask", "Boosted-Trees", "Random-Forest"]
    result = compare(X, y, methods=methods, sample_weight=0.01 + heavy, cv=SPLITS[:1])
    assert not result.failures and (result.summary()["r2"] > 0.5).all()


def test_rivals_leave_covariates_unpenalised():
    rng = np.random.default_rng(2)
    X, y, (train, test) = rng.normal(size=(N, 3)), rng.normal(size=N), SPLITS[0]
    X[:, 2], w = 2 * X[:, 0], rng.uniform(0.2, 3, N)  # the one penalised column adds nothing
    expected = LinearRegression().fit(X[train, :2], y[train], w[train]).predict(X[test, :2])
    result = compare(X, y, methods=LINEAR, covariates=[0, 1], sample_weight=w, cv=SPLITS[:1])
    for method in set(LINEAR) - {"DISCOM"}:  # whose tuning shrinks the moments
        assert_allclose(held_out(result, method, "y", 0), expected, atol=1e-4, err_msg=method)


def test_a_split_of_one_row_has_a_squared_error_but_no_r2(table):
    result = compare(table[["a"]], table["u"], methods={"r": RIDGE}, cv=[(np.arange(1, N), [0])])
    residual = result.predictions.eval("observed - predicted")
    assert_allclose(result.summary(measure="mse")["mse"], residual**2)
    assert "nan" in repr(result)


def test_differences_are_paired(table):
    methods = {"light": RIDGE, "heavy": clone(RIDGE).set_params(ridge__alpha=30)}
    result = compare(table[["age", "a", "b"]], table[["u", "v"]], methods=methods, cv=SPLITS)
    r2 = result.scores.pivot(index="split", columns=["method", "response"], values="r2")
    gaps, inflation = r2["heavy"] - r2["light"], np.sqrt(1 / 3 + 1 / 2)
    assert_allclose(result.differences()["difference"], gaps.mean())
    draws = result.resampled.pivot(index="draw", columns=["method", "response"], values="r2")
    moved = draws["heavy"] - draws["light"]
    assert_allclose(result.differences()["std_error"], np.fmax(gaps.std() * inflation, moved.std()))
    overall = result.differences("heavy", by_response=False).loc["light"]
    assert_allclose(overall["difference"], -gaps.mean(axis=None))
    errors = gaps.mean(axis=1).std() * inflation, moved.mean(axis=1).std()
    assert_allclose(overall["std_error"], max(errors))
    assert f"{gaps['u'].mean():+.3f}" in repr(result)
    with pytest.raises(InputError, match="a method that ran"):
        result.differences("absent")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": RIDGE}, "any other estimator"),
        ({"model": MultiDISCOMCV(cv=SPLITS)}, "inside each training set"),
        ({"model": MultiDISCOMCV(), "methods": {"Model": "Lasso"}}, "another"),
    ],
)
def test_bad_models(table, options, message):
    with pytest.raises(InputError, match=message):
        compare(table[["age", "a"]], table["u"], **options)
