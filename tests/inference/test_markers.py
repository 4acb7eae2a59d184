"""One predictor at a time."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import multidiscom as md

FAMILIES = {"ill": "binary", "falls": md.Count(dispersion=0), "days": md.Survival("died")}


def screen(X, Y, per_row=None, **settings):
    model = md.MultiDISCOM(0.3, tol=0.01, **settings).fit(X, Y)
    return model, md.infer(model, X, Y, adjust="covariates", **per_row or {})


def test_it_equals_separate_fits_in_r(study, r_answers):
    X, Y = study[["age", "sex", "dose", "marker"]], study[["y", "ill", "falls", "days", "died"]]
    _, found = screen(X, Y, covariates=["age", "sex"], families=FAMILIES)
    found = found.set_index(["predictor", "response"])
    for marker, answers in r_answers["screen"].items():
        for response, (estimate, error) in answers.items():
            row = found.loc[marker, response]
            # The baseline hazard is piecewise constant, where Cox's is free.
            assert abs(row.estimate - estimate) < error * (0.1 if response == "days" else 1e-3)
            assert row.std_error == pytest.approx(error, 0.03 if response == "days" else 1e-3)


def test_gaps_weights_and_groups_are_those_of_each_markers_own_rows(study):
    study.loc[::3, "marker"] = study.loc[::7, "y"] = np.nan
    per_row = {"sample_weight": study.w, "groups": study.index // 2}
    _, found = screen(study[["age", "dose", "marker"]], study.y, per_row, covariates=["age"])
    rows = study.dropna()
    options = {"cov_type": "cluster", "cov_kwds": {"groups": rows.index // 2}}
    expected, row = smf.wls("y ~ marker + age", rows, weights=rows.w).fit(**options), found.iloc[2]
    assert row.n == len(rows) and "'marker'" in row.left_out
    assert row.estimate == pytest.approx(expected.params["marker"])
    assert row.std_error == pytest.approx(expected.bse["marker"], 0.03)


def test_a_product_keeps_its_parts(study):
    model = md.from_formula("y ~ dose * sex + age + marker", study, md.MultiDISCOM(0.1))
    found = md.infer(model, study, study, adjust="covariates").set_index("predictor").estimate
    expected = smf.ols("y ~ dose * sex", study).fit().params
    assert_allclose(found[["sex[m]", "dose", "dose:sex[m]"]], expected.iloc[1:])


def test_rows_are_weighted_if_the_response_sways_who_has_the_marker():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    y = x + rng.normal(size=6000)
    X = pd.DataFrame({"x": np.where(rng.random(6000) < 0.15 + 0.8 * expit(3 * y), x, np.nan)})
    row = screen(X.assign(z=rng.normal(size=6000)), y)[1].iloc[0]
    assert row.method == "weighted likelihood" and row.lower < 1 < row.upper
    assert smf.ols("y ~ x", X.assign(y=y)).fit().conf_int().loc["x", 1] < 0.97


def test_the_default_points_here_and_a_volcano_names_the_marker():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(60, 150))).add_prefix("m")
    y = 1 * (X.m0.to_numpy() + rng.logistic(size=60) / 3 > 0)
    X.iloc[20:, 100:] = X.iloc[:20, 50:100] = np.nan
    with pytest.warns(md.DataWarning, match="No subject has both"):
        model, found = screen(X, y, families="binary")
    with pytest.warns(md.DataWarning, match="adjust='covariates'"):
        md.infer(model, X, y)
    assert [text.get_text() for text in md.plot.volcano(found, model).texts] == ["m0"]
    with pytest.raises(md.InputError, match="adjust must be"):
        md.infer(model, X, y, adjust="none")


@pytest.mark.parametrize(
    "markers, given",
    [
        (60, {}),
        (1500, {"adjust": "covariates"}),
        (500, {"adjust": "covariates", "strata": np.arange(600) % 5}),
    ],
)
def test_rare_markers_are_not_discovered_for_missing_a_long_tail(markers, given):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, markers)) < 0.025, dtype=float).add_prefix("m")
    Y = pd.DataFrame(np.exp(rng.normal(size=(600, 3))), columns=list("uvw"))
    Y["u"] += 12 * X["m0"]
    X.iloc[:100, markers // 2 :] = np.nan
    found = md.infer(md.MultiDISCOM(10).fit(X, Y), X, Y, **given)
    assert found.query("q_value <= 0.05").index.tolist() == [0]
    assert (found["p_value"][1:] < 0.05).mean() < 0.05


def test_a_lifted_error_is_the_classical_one_in_counts_units_and_contrasts():
    rng = np.random.default_rng(1)
    y, count = np.exp(rng.normal(size=300)), rng.integers(1, 4, 300)
    X = pd.DataFrame({"rare": y < np.quantile(y, 0.03), "age": rng.normal(size=300)}, dtype=float)
    rows = np.repeat(np.arange(300), count)
    classical = smf.ols("y ~ rare + age", X.assign(y=-50 * y).iloc[rows]).fit().bse["rare"]
    model = md.MultiDISCOM(1, weight_type="frequency").fit(X, -50 * y, count)
    effect = md.infer(model, X, -50 * y, sample_weight=count)
    change = md.contrast(model, X, -50 * y, "rare", sample_weight=count)
    assert_allclose([effect.std_error[0], change.std_error[0]], classical, rtol=0.005)
