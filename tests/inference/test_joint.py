import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from multidiscom import InputError, MultiDISCOM, infer
from multidiscom.inference.joint import effect_covariance, joint_test
from multidiscom.study import Design, simulate


def test_the_covariance_of_complete_data_is_hc2():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 3)) + rng.normal(size=(200, 1))) * [1, 10, 0.1]
    Y = X[:, :2] + rng.normal(size=(200, 2)) + rng.normal(size=(200, 1))
    covariance = effect_covariance(MultiDISCOM().fit(X, Y), X, Y)
    own = [sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC2").cov_params() for y in Y.T]
    total = sm.OLS(Y.sum(axis=1), sm.add_constant(X)).fit(cov_type="HC2").cov_params()
    assert covariance.index[1] == covariance.columns[1] == ("x0", "y1")
    assert_allclose(covariance.iloc[1::2, 1::2], own[1][1:, 1:])
    assert_allclose(covariance.to_numpy().reshape(3, 2, 3, 2).sum(axis=(1, 3)), total[1:, 1:])


def test_one_coefficient_agrees_with_infer():
    data = simulate(Design((10, 10, 10), group_sizes=70, n_responses=2), 3)
    given = MultiDISCOM().fit(data.X, data.Y), data.X, data.Y
    table = infer(*given)
    assert_allclose(np.diag(effect_covariance(*given)), table.std_error**2)
    test = joint_test(*given, "x4", "y1")
    assert list(test) == ["statistic", "df", "df_denominator", "p_value", "reason"]
    assert test.p_value[0] == pytest.approx(table.p_value[9])


def test_a_factor_gets_nearly_the_f_test_whatever_its_reference():
    rng = np.random.default_rng(0)
    site, age = rng.choice(4, 2000, p=[0.1, 0.2, 0.3, 0.4]), rng.normal(size=2000)
    y = age + 0.12 * (site == 2) + rng.normal(size=2000)
    tests = []
    for labels in ("abcd", "dcba"):
        X = pd.DataFrame({"age": age, "site": np.array(list(labels))[site]})
        tests.append(joint_test(MultiDISCOM().fit(X, y), X, y, "site").iloc[0])
    full = sm.OLS(y, np.c_[age, np.eye(4)[site]]).fit()
    statistic, _, df = full.compare_f_test(sm.OLS(y, sm.add_constant(age)).fit())
    assert_allclose([tests[0].statistic, tests[0].df], [statistic, df], rtol=0.06)
    assert tests[1].p_value == pytest.approx(tests[0].p_value, rel=0.01)


@pytest.mark.parametrize(("n", "n_groups"), [(80, None), (240, 12)])
def test_size_and_power_with_many_coefficients(n, n_groups):
    model, null, real = None, [], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X, Y, groups = rng.normal(size=(n, 32)), rng.normal(size=(n, 2)), None
        if n_groups:
            groups = rng.integers(n_groups, size=n)
            Y += rng.normal(size=(n_groups, 2))[groups]
        Y += X[:, :1]
        model = model or MultiDISCOM().fit(X, Y)
        null.append(joint_test(model, X, Y, range(2, 32), groups=groups).p_value[0])
        if seed < 20:
            real.append(joint_test(model, X, Y, range(30), groups=groups).p_value[0])
    assert 0.01 <= np.mean(np.less(null, 0.05)) <= 0.07
    assert np.mean(np.less(real, 0.05)) >= 0.8


def test_frequency_weights_are_repeated_rows():
    rng = np.random.default_rng(0)
    X, Y, weight = rng.normal(size=(90, 5)), rng.normal(size=(90, 2)), rng.integers(1, 4, 90)
    model = MultiDISCOM(weight_type="frequency").fit(X, Y)
    repeated = joint_test(model, X.repeat(weight, 0), Y.repeat(weight, 0), [1, 2, 3])
    pd.testing.assert_frame_equal(
        joint_test(model, X, Y, [1, 2, 3], sample_weight=weight), repeated
    )


def test_withheld_effects_and_unknown_responses_are_named():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 4)), rng.normal(size=100)
    model = MultiDISCOM().fit(X, y)
    X[:, 1] = X[:, 0]
    test = joint_test(model, X, y, [1, 2]).iloc[0]
    assert test.reason == "collinear with other predictors ('x1')"
    assert np.isnan(test.p_value)
    assert np.isnan(np.diag(effect_covariance(model, X, y))).tolist() == [True, True, False, False]
    with pytest.raises(InputError, match="'mmse'"):
        joint_test(model, X, y, 2, "mmse")


def test_the_test_does_not_depend_on_how_a_regression_is_batched(monkeypatch):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(300, 6)) + 2 * rng.normal(size=(300, 1))
    y = X[:, 0] / 10 + rng.normal(size=300)
    X[:80, 3:] = np.nan
    model = MultiDISCOM().fit(X, y)
    whole = joint_test(model, X, y, [0, 1, 2, 3]).iloc[0, :4].astype(float)
    monkeypatch.setattr("multidiscom.inference.regressions.CACHE_CELLS", 300)
    assert_allclose(joint_test(model, X, y, [0, 1, 2, 3]).iloc[0, :4].astype(float), whole)
