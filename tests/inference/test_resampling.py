import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from multidiscom import (
    DataWarning,
    InputError,
    MultiDISCOM,
    MultiDISCOMCV,
    infer,
    modality_value,
    stability_selection,
)
from multidiscom.inference.refits import refit
from multidiscom.persistence import from_bytes, to_bytes
from multidiscom.study import Design, simulate


@pytest.fixture(scope="module")
def fitted():
    data = simulate(Design((6, 6, 6), group_sizes=150, n_responses=3, noise=1, rho=0.8), 0)
    model = MultiDISCOM(modalities=data.modalities, moments="likelihood", network="refit")
    return model.fit(data.X, data.Y), data


def test_true_terms_are_the_stable_ones(fitted):
    model, data = fitted
    result = stability_selection(model, data.X, data.Y, 21)
    frequency, real = result.coefficients.frequency, data.coef.T.ravel() != 0
    assert result.n_resamples == 21
    assert frequency[real].min() > 0.9
    # With the penalty raised, a half lets in about as much noise as the whole.
    assert frequency[~real].mean() == pytest.approx(
        result.coefficients.selected[~real].mean(), abs=0.1
    )
    assert list(result.coefficients.selected) == list(model.coef_.T.ravel() != 0)
    assert list(result.edges.frequency > 0.8) == [True, False, False]


def test_results_follow_the_seed_and_not_the_workers(fitted):
    model, data = fitted

    def frequencies(**options):
        return stability_selection(model, data.X, data.Y, 4, **options).coefficients

    assert_frame_equal(frequencies(), frequencies(n_jobs=2))
    assert not frequencies().equals(frequencies(random_state=1))
    distributed = pytest.importorskip("distributed")
    with (
        distributed.Client(processes=False, n_workers=1, dashboard_address=None),
        joblib.parallel_config("dask"),
    ):
        on_dask = frequencies(n_jobs=2)
    assert_frame_equal(frequencies(), on_dask)


def test_halves_keep_patterns_and_groups_and_raise_the_penalty(fitted, monkeypatch):
    model, data = fitted
    calls = []

    def spy(params, data, rows):
        calls.append((rows, refit(params, data, rows)))
        return calls[-1][1]

    monkeypatch.setattr("multidiscom.inference.stability.refit", spy)
    stability_selection(model, data.X, data.Y, 2, groups=np.arange(600) // 5)
    assert sorted(np.r_[calls[0][0], calls[1][0]]) == list(range(600))
    for rows, half in calls:
        assert set(np.bincount(rows // 5)) == {0, 5}
        assert list(np.bincount(rows // 150)) == [75] * 4
        assert half.fitted_params["lambda_b"] == pytest.approx(np.sqrt(2) * model.lambda_b_)


def test_weights_that_only_the_whole_sample_can_bear():
    data = simulate(Design((10, 10, 10), group_sizes=100, n_responses=2), 0)
    given = {"modalities": data.modalities, "covariance_weights": (1, 1, 1)}
    model = MultiDISCOM(0.3, 0.3, **given).fit(data.X, data.Y)
    with pytest.raises(InputError, match="positive definite"):
        MultiDISCOM(0.3, 0.3, **given).fit(data.X[::2], data.Y[::2])
    result = stability_selection(model, data.X, data.Y, 6)
    assert result.n_resamples == 6
    assert result.coefficients.frequency[0] == 1


def test_names_factors_and_covariates_carry_over_and_failed_halves_are_reported():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=80), "site": rng.choice(["n", "s", "w"], 80)})
    Y = pd.DataFrame({"u": 2 * X.a + rng.normal(size=80), "v": rng.normal(size=80)})
    model = MultiDISCOM(1.0, 0.1, covariates=["site"]).fit(X, Y)
    table = stability_selection(model, X, Y, 4).coefficients.set_index(["predictor", "response"])
    assert list(table.frequency["site[w]"]) == [1, 1]
    assert list(table.frequency["a"]) == [1, 0]
    Y.loc[1:, "v"] = np.nan
    with pytest.warns(DataWarning, match="2 of 4 halves"):
        assert stability_selection(model, X, Y, 4).n_resamples == 2


def worth_data(n, seed):
    """The second modality adds a variance of 1 in 4, and the third repeats the first."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    X[:, 2] = 0.8 * X[:, 0] + 0.6 * X[:, 2]
    y = np.sqrt(2) * X[:, 0] + X[:, 1] + rng.normal(size=n)
    X[: n // 2, 1] = np.nan
    return X, y


def worth(X, y, **options):
    model = MultiDISCOM(0.01, 0.01, modalities=list("abc")[: X.shape[1]], moments="likelihood")
    return modality_value(model.fit(X, y), X, y, **options).set_index("modality")


def test_a_modality_is_worth_what_the_others_cannot_replace():
    table = worth(*worth_data(20_000, 0))
    assert list(table.n) == [20_000, 10_000, 20_000]
    assert_allclose(table.r2_loss, [2 * 0.36 / 4, 1 / 4, 0], atol=0.015)
    assert_allclose(table.r2_with - table.r2_without, table.r2_loss, atol=1e-12)
    assert table.r2_with["b"] == pytest.approx(0.75, abs=0.015)


def test_standard_errors_match_theory_and_respect_groups():
    X, y = worth_data(6000, 0)
    std_error = worth(X, y).std_error["b"]
    # A row's influence is (x² + 2 x e - y² / 4) / 4, whose variance is 5 / 16.
    assert std_error == pytest.approx(np.sqrt(5 / 16 / 3000), rel=0.1)
    rows = np.tile(np.arange(6000), 2)
    assert worth(X[rows], y[rows], groups=rows).std_error["b"] == pytest.approx(std_error, rel=0.02)


def test_an_only_modality_is_compared_with_the_mean_and_a_rare_one_has_no_value():
    X, y = worth_data(400, 0)
    assert worth(X[:, :1], y).r2_without["a"] == pytest.approx(0, abs=0.02)
    X[:392, 1] = np.nan
    assert worth(X, y).r2_loss.isna().tolist() == [False, True, False]


@pytest.mark.parametrize("function", [infer, stability_selection, modality_value])
@pytest.mark.parametrize("name", ["sample_weight", "groups"])
def test_a_fits_weights_and_groups_cannot_be_forgotten(function, name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    model = MultiDISCOMCV().fit(X, y, **{name: 1 + np.arange(60) // 2})
    with pytest.raises(InputError, match=f"fitted with {name}"):
        function(from_bytes(to_bytes(model)), X, y)
