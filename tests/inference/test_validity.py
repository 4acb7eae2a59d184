"""Coverage where the normal model fails, and what the numbers must not depend on."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

from multidiscom import DataWarning, MultiDISCOM, MultiDISCOMWarning, infer
from multidiscom.inference.equation import NormalEquation
from multidiscom.study import Design, simulate

NUMBERS = ["estimate", "std_error", "lower", "upper", "p_value", "q_value"]
SLOPES = np.array([0.7, 0, 0.5, 0.7, 0, 0.4])


def fitted(X, Y, **parameters):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MultiDISCOMWarning)
        return MultiDISCOM(**parameters).fit(X, Y)


def run(X, Y, **options):
    return infer(fitted(X, Y), X, Y, **options)


def draw(shape, n, rng):
    X = 0.8 * rng.normal(size=(n, 6)) + 0.6 * rng.normal(size=(n, 1))
    error = rng.exponential(size=n) - 1 if shape == "skewed errors" else rng.normal(size=n)
    if shape == "skewed predictors":
        X = np.exp(X)
    if shape == "curved":
        X[:, 3] += X[:, 0] ** 2
    if shape == "unequal errors":
        error *= 0.4 + np.abs(X[:, 0])
    return X, X @ SLOPES + error


def coverage(make, replicates):
    """Return the share of intervals that cover, for each slope, and the methods used."""
    covered, methods, model = [], set(), None
    for seed in range(replicates):
        X, y, truth, options = make(np.random.default_rng(seed))
        model = model or fitted(X, y)
        table = infer(model, X, y, **options)
        covered.append((table.lower <= truth) & (truth <= table.upper))
        methods |= set(table.method)
    return np.mean(covered, axis=0), methods


@pytest.mark.parametrize("shape", ["skewed predictors", "skewed errors", "unequal errors"])
@pytest.mark.parametrize("monotone", [True, False])
def test_intervals_cover_when_a_response_sways_who_is_missing(shape, monotone):
    def make(rng):
        X, y = draw(shape, 2000, rng)
        chance = 0.1 + 0.9 * expit(-2 * (y - y.mean()) / y.std())
        for columns in [slice(3, 6)] if monotone else [slice(3, 5), slice(5, 6)]:
            X[rng.random(len(X)) > chance ** (1 if monotone else 0.5), columns] = np.nan
        return X, y, SLOPES, {}

    covered, methods = coverage(make, 40)
    assert methods == {"weighted likelihood"}
    assert covered.mean() >= 0.91


def test_weighted_errors_match_the_bootstrap():
    rng = np.random.default_rng(0)
    X, y = draw("skewed errors", 4000, rng)
    X[rng.random(len(X)) > 0.2 + 0.7 * expit(-y), 3:] = np.nan
    model = fitted(X, y)
    resampled = [infer(model, X[i], y[i]).estimate for i in rng.integers(4000, size=(100, 4000))]
    assert_allclose(infer(model, X, y).std_error, np.std(resampled, axis=0), rtol=0.2)


@pytest.mark.parametrize("shape", ["skewed predictors", "skewed errors", "unequal errors"])
def test_a_threshold_on_the_response_withholds_unless_the_data_is_normal(shape):
    X, y = draw(shape, 800, np.random.default_rng(0))
    X[y > np.median(y), 3:] = np.nan
    with pytest.warns(DataWarning, match="not normal"):
        table = run(X, y)
    assert table[NUMBERS].isna().all(axis=None)
    assert set(table.method) == {""}


def test_such_a_threshold_withholds_even_if_selection_leaves_its_columns_out():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 80))
    y = X[:, 0] + rng.exponential(size=300)
    X[y > 1, 79] = np.nan
    with pytest.warns(DataWarning, match="not normal"):
        assert run(X, y, predictors=[0, 1, 2]).estimate.isna().all()


@pytest.mark.parametrize("shape", ["skewed predictors", "curved"])
def test_a_threshold_on_a_predictor_leaves_the_complete_rows(shape):
    X, y = draw(shape, 800, np.random.default_rng(0))
    kept = X[:, 0] < np.median(X[:, 0])
    X[~kept, 3:] = np.nan
    oracle = sm.OLS(y[kept], sm.add_constant(X[kept])).fit(cov_type="HC2")
    table = run(X, y)
    assert_allclose(table[["estimate", "std_error"]].T, [oracle.params[1:], oracle.bse[1:]])


@pytest.mark.parametrize("incomplete", [0, 100])
def test_intervals_cover_with_twelve_groups(incomplete):
    def make(rng):
        groups = rng.integers(12, size=240)
        X = rng.normal(size=(240, 10)) + rng.normal(size=(12, 10))[groups]
        y = X[:, 0] + rng.normal(size=240) + 3 * rng.normal(size=12)[groups]
        X[:incomplete, 5:] = np.nan
        return X, y, np.eye(10)[0], {"groups": groups}

    assert 0.92 <= coverage(make, 200)[0].mean() <= 0.98


def test_a_treatment_given_to_whole_groups_gets_the_t_test_of_their_means():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 15)
    treated = (groups % 2).astype(float)
    y = treated + rng.normal(size=12)[groups] + rng.normal(size=groups.size)
    oracle = sm.OLS(y.reshape(12, -1).mean(axis=1), sm.add_constant(treated[::15])).fit()
    table = run(treated[:, None], y, groups=groups)
    assert_allclose(
        table.loc[0, ["estimate", "std_error"]].tolist(),
        [oracle.params[1], oracle.bse[1]],
        rtol=0.01,
    )


@pytest.mark.parametrize(("cells", "allowed"), [(1, 0.3), (30, 1.2), (300, 3.0)])
def test_dense_answers_move_smoothly_as_cells_go_missing(cells, allowed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100))
    y = X @ rng.uniform(0.2, 0.5, 100) + rng.normal(size=300)
    whole = run(X, y)
    X.flat[rng.choice(X.size, cells, replace=False)] = np.nan
    table = run(X, y)
    assert_allclose((table.estimate - whole.estimate) / whole.std_error, 0, atol=allowed)
    assert_allclose(table.std_error, whole.std_error, rtol=allowed / 6)


def test_wide_p_values_ignore_the_order_of_rows_and_the_tuning():
    data = simulate(Design((40, 40, 40), group_sizes=50, n_responses=2), 5)
    order = np.random.default_rng(0).permutation(len(data.X))
    table = run(data.X, data.Y)
    X, Y = data.X[order], data.Y[order]
    other = infer(fitted(X, Y, lambda_b=0.01), X, Y)
    assert_allclose(other[NUMBERS], table[NUMBERS], atol=1e-5)


def test_a_response_observed_once_is_named_and_spares_the_others():
    X, y = draw("normal", 200, np.random.default_rng(0))
    X[:80, 3:] = np.nan
    Y = np.column_stack((y, y[::-1]))
    model = fitted(X, Y)
    Y[1:, 1] = np.nan
    with pytest.warns(DataWarning, match=r"fewer than 10 rows .* \('y1'\)"):
        table = infer(model, X, Y)
    assert_allclose(table[NUMBERS][::2], run(X, y)[NUMBERS])


def test_the_scale_of_sampling_weights_and_their_spread_do_no_harm():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100))
    y, weight = X.sum(axis=1) + rng.normal(size=300), rng.lognormal(sigma=1.3, size=300)
    whole = run(X, y, sample_weight=weight)
    X[weight.argmin(), 0] = np.nan
    table = run(X, y, sample_weight=1e6 * weight)
    assert_allclose(table[NUMBERS[:2]], whole[NUMBERS[:2]], rtol=0.03)


def test_a_site_without_a_modality_is_confounded_even_if_no_row_is_complete():
    rng = np.random.default_rng(0)
    X, y = draw("normal", 900, rng)
    site = np.arange(900) % 3
    X[np.arange(6) // 2 == site[:, None]] = np.nan
    with pytest.warns(DataWarning):
        table = run(np.c_[X, site == 1, site == 2], y)
    assert table.estimate[6:].isna().all()


def test_a_rows_influence_is_the_derivative_of_the_slopes_in_its_weight():
    rng = np.random.default_rng(0)
    cells = np.column_stack(draw("skewed errors", 3000, rng))
    cells[:1200, 3:5] = cells[rng.random(cells.shape) < 0.05] = np.nan
    targets, nudge = np.eye(6), 0.05 * rng.normal(size=3000)
    influence = NormalEquation(cells, np.ones(3000), 6, 1, 1.0).influence(targets)[1]
    up, down = (
        NormalEquation(cells, 1 + s * nudge, 6, 1, 1.0).influence(targets)[0] for s in (1, -1)
    )
    assert_allclose((up - down) / 2, np.tensordot(nudge, influence, 1), atol=1e-5)
