import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control
from sklearn.exceptions import NotFittedError

from multidiscom import DataWarning, InputError, MultiDISCOM, infer
from multidiscom.inputs import prepare
from multidiscom.missingness.drivers import Missingness
from multidiscom.missingness.table import Table
from multidiscom.study import Design, simulate

NUMBERS = ["estimate", "std_error", "lower", "upper", "p_value", "q_value"]


def complete(n=400, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    Y = np.column_stack((X[:, 0] - X[:, 3], 0.5 * X[:, 1])) + rng.normal(size=(n, 2))
    return X, Y, rng


def run(X, Y, weight_type="sampling", **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = MultiDISCOM(weight_type=weight_type).fit(X, Y)
    return infer(model, X, Y, **options)


def refused(X, Y, **options):
    """Return the table, after checking that it warned once and printed no unsupported number."""
    with pytest.warns(DataWarning) as caught:
        table = run(X, Y, **options)
    assert len(caught) == 1
    assert table.loc[table.reason != "", NUMBERS].isna().all(axis=None)
    assert np.isfinite(table.loc[table.reason == "", NUMBERS]).all(axis=None)
    return table.set_index("predictor")


def test_complete_data_give_least_squares():
    X, Y, _ = complete(n=3000)
    X = X * [1, 10, 0.1, 1, 1, 1] + 100
    table = run(X, Y, level=0.9)
    assert list(table) == ["predictor", "response", *NUMBERS, "reason", "method", "n", "left_out"]
    assert set(table.method) == {"least squares"}
    assert list(table.predictor[:3]) == ["x0", "x0", "x1"]
    for k in range(2):
        ols, ours = sm.OLS(Y[:, k], sm.add_constant(X)), table[k::2]
        robust = ols.fit(cov_type="HC2")
        assert_allclose(ours.estimate, robust.params[1:], rtol=1e-7)
        assert_allclose(ours.std_error, robust.bse[1:], rtol=1e-7)
        assert_allclose(ours.std_error, ols.fit().bse[1:], rtol=0.08)
        assert_allclose(ours.p_value, robust.pvalues[1:], atol=1e-3)
        assert_allclose(ours.upper - ours.lower, np.ptp(robust.conf_int(0.1), axis=1)[1:], 2e-3)
    assert_allclose(table.q_value, false_discovery_control(table.p_value))


def test_sampling_weights_give_weighted_least_squares():
    X, Y, rng = complete()
    weight = rng.uniform(0.2, 3, len(X))
    table = run(X, Y[:, 0], sample_weight=weight)
    oracle = sm.WLS(Y[:, 0], sm.add_constant(X), weight).fit(cov_type="HC2")
    assert_allclose(table[["estimate", "std_error"]].T, [oracle.params[1:], oracle.bse[1:]])


def test_groups_give_clustered_errors():
    X, Y, rng = complete(n=1500)
    groups = rng.integers(250, size=len(X))
    X[:, 2] = rng.normal(size=250)[groups]
    y = Y[:, 0] + 2 * rng.normal(size=250)[groups]
    table = run(X, y, groups=groups.astype(str))
    oracle = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert_allclose(table.std_error, oracle.bse[1:], rtol=0.02)
    assert table.std_error[2] > 1.8 * run(X, y).std_error[2]


def test_whole_weights_are_repeated_rows_and_copies_in_a_group_add_nothing():
    X, Y, rng = complete()
    X[:150, 3:] = np.nan
    weight = rng.integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), weight)
    assert_allclose(
        run(X, Y, "frequency", sample_weight=weight)[NUMBERS], run(X[rows], Y[rows])[NUMBERS], 1e-6
    )
    rows = np.tile(np.arange(len(X)), 3)
    assert_allclose(run(X[rows], Y[rows], groups=rows).std_error, run(X, Y).std_error, rtol=0.02)
    survey, relative = (run(X, Y, sample_weight=unit * weight) for unit in (1000, 0.3))
    assert_allclose(survey[NUMBERS], relative[NUMBERS], 1e-6)


def monotone_slopes(x, z, y, weight):
    """Anderson's closed form: the law of (x, y) from all rows, and of z given them from some."""
    always, seen = np.column_stack((x, y)), ~np.isnan(z[:, 0])
    first = np.cov(always.T, aweights=weight, ddof=0)
    joint = np.cov(np.hstack((always, z))[seen].T, aweights=weight[seen], ddof=0)
    m = len(first)
    slopes = np.linalg.solve(joint[:m, :m], joint[:m, m:])
    last = joint[m:, m:] + slopes.T @ (first - joint[:m, :m]) @ slopes
    precision = np.linalg.inv(np.block([[first, first @ slopes], [slopes.T @ first, last]]))
    return -np.delete(precision[m - 1], m - 1) / precision[m - 1, m - 1]


def test_a_missing_block_gives_the_closed_form_and_its_jackknife():
    X, Y, _ = complete(n=500, p=4)
    y = Y[:, 0]
    X[y > 0.5, 2:] = np.nan
    table = run(X, y)
    assert set(table.method) == {"likelihood"}
    slopes = monotone_slopes(X[:, :2], X[:, 2:], y, np.ones(len(y)))
    left_out = np.array([monotone_slopes(X[:, :2], X[:, 2:], y, 1 - row) for row in np.eye(len(y))])
    std_error = np.sqrt(len(y) - 1) * left_out.std(axis=0)
    assert_allclose((table.estimate - slopes) / std_error, 0, atol=0.15)
    assert_allclose(table.std_error, std_error, rtol=0.04)


@pytest.mark.parametrize("driver", ["response", "other response", "extremes"])
def test_missingness_that_follows_a_response_leaves_no_bias(driver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 90))
    X[:, 3] += X[:, 0]
    error = 2 * rng.normal(size=len(X))
    Y = np.column_stack((X[:, 0] - X[:, 3] + error, X[:, 3] + error + rng.normal(size=len(X))))
    nothing_missing = sm.OLS(Y[:, 0], sm.add_constant(X)).fit().params[[1, 4, 8]]
    lost = {"response": Y[:, 0] > 0, "other response": Y[:, 1] > 0, "extremes": abs(Y[:, 1]) > 2}
    X[lost[driver], 2:5] = np.nan
    table = run(X, Y, predictors=[0, 3, 7])[::2]
    assert_allclose((table.estimate - nothing_missing) / table.std_error, 0, atol=2.5)
    assert table.std_error.max() < 0.07


def test_drivers_of_missingness_are_traced_through_other_missing_columns():
    X, Y, rng = complete(n=1000, p=20)
    X = rng.normal(size=X.shape)
    X[X[:, 7] > 0.5, 5] = np.nan
    X[X[:, 5] > 0.5, 2] = X[rng.random(len(X)) < 0.3, 9] = np.nan
    missingness = Missingness(Table(prepare(X, Y), frequencies=False))
    assert missingness.drivers([2]) == [5, 7]
    assert missingness.drivers([9, 0]) == []


def test_a_large_dense_problem_uses_complete_rows_unless_a_response_decides_which():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 210))
    y = X @ rng.uniform(1, 2, 210) + rng.normal(size=1000)
    by_predictor, by_response, kept = X.copy(), X.copy(), X[:, 0] < 0.5
    by_predictor[~kept, 205:] = by_response[y > 5, 205:] = np.nan
    oracle = sm.OLS(y[kept], sm.add_constant(X[kept])).fit(cov_type="HC2")
    table = run(by_predictor, y)
    assert_allclose(table[["estimate", "std_error"]].T, [oracle.params[1:], oracle.bse[1:]])
    assert refused(by_response, y).reason.str.contains("too many").all()


def test_intervals_cover_with_more_predictors_than_rows():
    design = Design(modality_sizes=(90, 90, 90), group_sizes=60, n_responses=2)
    wanted, errors, covered = [0, 1, 90, 91, 180, 181], [], []
    for seed in range(20):
        data = simulate(design, seed)
        table, truth = run(data.X, data.Y, predictors=wanted), data.coef.T[wanted].ravel()
        errors.append((table.estimate - truth) / table.std_error)
        covered.append((table.lower <= truth) & (truth <= table.upper))
    assert np.mean(covered) > 0.91
    assert 0.75 < np.std(errors) < 1.2
    assert abs(np.mean(errors)) < 0.25


def test_no_row_need_be_complete():
    design = Design((3, 3, 3), ((0, 1), (1, 2), (0, 2)), group_sizes=2000, n_responses=1)
    data = simulate(design, 1)
    table = run(data.X, data.Y)
    assert_allclose((table.estimate - data.coef[0]) / table.std_error, 0, atol=3)
    assert table.std_error.max() < 0.06


def test_units_row_order_and_subsets_change_nothing():
    data = simulate(Design((10, 10, 10), group_sizes=70, n_responses=2), 3)
    table = run(data.X, data.Y)
    order = np.random.default_rng(0).permutation(len(data.X))
    moved = run(10 * data.X[order] + 1e6, 2 * data.Y[order])
    assert_allclose(5 * moved[NUMBERS[:4]], table[NUMBERS[:4]], atol=1e-5)
    subset = run(data.X, data.Y, predictors=["x12", 3])
    assert_allclose(subset[NUMBERS[:5]], table.loc[[6, 7, 24, 25], NUMBERS[:5]])


@pytest.mark.parametrize("p", [8, 90])
def test_degenerate_columns_get_reasons_and_spare_the_rest(p):
    X, Y, _ = complete(n=200, p=p)
    X[:, 2] = X[:, 0]
    X[:, 4], X[:, 6] = 7.0, np.arange(len(X)) >= 198
    X[5:, 5] = X[:40, 3] = np.nan
    table = refused(X, Y, predictors=range(8))
    expected = {"x0": "collinear", "x2": "collinear", "x4": "constant", "x5": "fewer than 10 rows"}
    for name, words in {**expected, "x6": "rests on fewer"}.items():
        assert table.reason[name].str.contains(words).all()
    assert table.estimate["x3"].iloc[0] == pytest.approx(-1, abs=0.25)


def test_a_total_is_collinear_even_where_it_is_missing_in_other_rows():
    X, Y, _ = complete()
    X[:, 5] = X[:, 1] + X[:, 2]
    X[:100, 5] = X[300:, 1] = np.nan
    table = refused(X, Y)
    assert set(table.index[table.reason != ""]) == {"x1", "x2", "x5"}


def test_modalities_never_seen_together_have_no_estimates():
    X, Y, _ = complete()
    X[:200, :3] = X[200:, 3:] = np.nan
    assert refused(X, Y).reason.str.contains("seen together").all()


def test_a_site_without_a_modality_is_confounded_with_its_absence():
    X, Y, rng = complete(n=900)
    frame = pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(["a", "b", "c"], len(X)))
    frame.loc[frame.site == "c", ["x3", "x4"]] = np.nan
    table = refused(frame, Y)
    assert set(table.index[table.reason != ""]) == {"site[c]"}
    assert table.estimate["x3"].iloc[0] == pytest.approx(-1, abs=0.12)


def test_too_many_effects_for_the_rows_have_no_estimates():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(45, 40))
    y = X[:, :25] @ 0.6 ** np.arange(25) + 1e-7 * rng.normal(size=45)
    assert refused(X, y).reason.str.contains("too many").all()


def test_duplicate_exact_and_constant_responses():
    X, Y, _ = complete()
    Y = np.column_stack((Y[:, 0], Y[:, 0], X[:, 1] + X[:, 2], np.ones(len(X))))
    table = refused(X, Y).loc["x0"]
    assert_allclose(table.estimate[:2], run(X, Y[:, 0]).estimate[0])
    assert "exact" in table.reason.iloc[2]
    assert "constant" in table.reason.iloc[3]


def test_bad_arguments_are_refused():
    X, Y, _ = complete(n=60, p=50)
    with pytest.raises(InputError, match="between 0 and 1"):
        run(X, Y, level=95)
    with pytest.raises(InputError, match="'age'"):
        run(X, Y, predictors=["age"])
    with pytest.raises(InputError, match="not str"):
        infer("model.npz", X, Y)
    with pytest.raises(NotFittedError):
        infer(MultiDISCOM(), X, Y)


@pytest.mark.parametrize("row", [0, 399])
def test_a_level_with_one_subject_leaves_the_other_intervals_as_they_were(row):
    X, Y, _ = complete()
    X[:130, 3:] = np.nan
    plain, table = run(X, Y), refused(np.c_[X, np.arange(400) == row], Y)
    assert (table.reason != "").tolist() == [False] * 12 + [True] * 2
    assert_allclose((table.upper - table.lower)[:12], plain.upper - plain.lower, rtol=0.05)
