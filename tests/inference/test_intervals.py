import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from multidiscom import InputError, MultiDISCOM, MultiDISCOMCV, load
from multidiscom.study import Design, simulate

SMALL = Design((8, 8, 8), n_responses=2, n_test=1000)


def coverage(model, data, pattern):
    X = np.where(np.isin(data.modalities, pattern), data.X_test, np.nan)
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= data.Y_test) & (data.Y_test <= upper))


def test_least_squares_gets_the_classical_width_with_estimation_error():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 60))
    y = X[:, 0] + rng.normal(size=1200)
    lower, upper = MultiDISCOM(0, 0).fit(X[:200], y[:200]).predict_interval(X[200:], level=0.8)
    ols = sm.OLS(y[:200], sm.add_constant(X[:200])).fit()
    oracle = ols.get_prediction(sm.add_constant(X[200:])).conf_int(obs=True, alpha=0.2)
    assert lower.shape == (1000,)
    assert_allclose((lower + upper) / 2, oracle.mean(axis=1), atol=1e-3)
    assert_allclose(np.mean(upper - lower), np.ptp(oracle, axis=1).mean(), rtol=0.02)


def test_seen_and_unseen_patterns_are_covered():
    rates = []
    for seed in range(10):
        data = simulate(SMALL, seed)
        model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
        rates.append([coverage(model, data, kept) for kept in (*SMALL.patterns, (1,), ())])
    assert_allclose(np.mean(rates, axis=0)[:4], 0.9, atol=0.025)
    assert_allclose(np.mean(rates, axis=0)[4:], 0.9, atol=0.06)


def test_a_tuned_fit_that_interpolates_is_covered_and_an_untuned_one_is_refused():
    design = Design((50, 50), ((0, 1),), 50, n_responses=4, coefficients="weak", n_test=1000)
    data = simulate(design, 0)
    given = {"moments": "pairwise", "penalty": "l1", "ridge": 0.01, "precision": "identity"}
    tuned = MultiDISCOMCV(lambdas_b=[0.003], **given).fit(data.X, data.Y)
    assert tuned.score(data.X, data.Y) > 0.99
    assert coverage(tuned, data, (0, 1)) == pytest.approx(0.9, abs=0.07)
    with pytest.raises(InputError, match="MultiDISCOMCV"):
        MultiDISCOM(**tuned.fitted_params_).fit(data.X, data.Y).predict_interval(data.X)


def test_tuned_intervals_follow_the_shape_of_skewed_errors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 2))
    y = X[:, 0] + rng.lognormal(size=len(X))
    model = MultiDISCOMCV(lambdas_b=5, lambdas_c=1).fit(X[:4000], y[:4000])
    for level in (0.5, 0.9):  # normal widths hold 0.75 and 0.95
        lower, upper = model.predict_interval(X[4000:], level)
        assert np.mean((lower <= y[4000:]) & (y[4000:] <= upper)) == pytest.approx(level, abs=0.025)


def test_rows_widen_with_absence_and_stand_alone_and_survive_saving(tmp_path):
    data = simulate(SMALL, 0)
    model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    X = data.X_test[:3].copy()
    X[1, 8:] = X[2] = np.nan
    lower, upper = model.predict_interval(X)
    assert_allclose((lower + upper) / 2, model.predict(X))
    assert ((upper - lower)[1:] > (upper - lower)[0]).all()
    assert_allclose(model.predict_interval(X[1:2])[0], lower[1:2])
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict_interval(X), (lower, upper))
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval(X, level=90)


def test_no_record_describes_one_subject():
    data = simulate(SMALL, 0)
    data.X[0, :8] = np.nan
    model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    assert len(model.patterns_) == 5 and len(model.result_.error_model.patterns) == 4


@pytest.mark.parametrize("estimator", [MultiDISCOM, MultiDISCOMCV])
def test_intervals_follow_the_spread(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(23_000, 3))
    y = 2 * X[:, 0] + np.exp(0.6 * X[:, 0]) * rng.normal(size=len(X))
    lower, upper = estimator().fit(X[:3000], y[:3000]).predict_interval(X[3000:])
    covered = ((lower <= y[3000:]) & (y[3000:] <= upper))[np.argsort(lower + upper)]
    assert_allclose(covered.reshape(5, -1).mean(axis=1), 0.9, atol=0.04)


def test_intervals_widen_with_leverage_as_least_squares_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)) + 2 * rng.normal(size=(400, 1))
    y = X[:, 0] + rng.normal(size=400)
    new = np.array([[0, 0, 0, 0], [60, 60, 60, 60], [0, 60, -60, 0]])
    model = MultiDISCOM(0, 0).fit(X, y)
    new = new - np.outer(new @ model.coef_, model.coef_) / (model.coef_ @ model.coef_)
    lower, upper = model.predict_interval(new)  # at one prediction, so of one spread
    oracle = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(np.c_[np.ones(3), new])
    widths = np.ptp(oracle.conf_int(obs=True, alpha=0.1), axis=1)
    assert widths[2] > 3 * widths[0]
    assert_allclose(upper - lower, widths, rtol=0.12)


def test_a_frame_has_the_ids_and_each_response_beside_its_bounds():
    data = simulate(SMALL, 0)
    X = pd.DataFrame(data.X, [f"s{i}" for i in range(400)]).add_prefix("x")
    model = MultiDISCOM().fit(X, pd.DataFrame(data.Y, X.index, ["u", "v"]))
    frame = model.predict_frame(X[::-7], level=0.8)
    assert list(frame) == ["u", "u_lower", "u_upper", "v", "v_lower", "v_upper"]
    assert frame.index.equals(X.index[::-7])
    assert_array_equal(frame[["u", "v"]], model.predict(X[::-7]))
    assert_array_equal(frame[["u_upper", "v_upper"]], model.predict_interval(X[::-7], 0.8)[1])
    assert list(model.predict_frame(X)) == ["u", "v"]
