"""The default, against docs/method.md and on the data that misleads simpler rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.model_selection import KFold

from multidiscom import DataWarning, MultiDISCOM, MultiDISCOMCV
from multidiscom.study import Design, simulate
from tests.moments.formulas import conditionals, draw, predictor_law


def test_the_score_by_hand():
    X, Y, modality, _ = draw(0, 150, noise=1.5)
    X[0, 3] = 8  # an outlying row counts like any other
    Y[::9, 1] = np.nan
    splits = list(KFold(3).split(X))
    model = MultiDISCOMCV(modalities=modality, cv=splits, tol=1e-9, search_tol=1e-9).fit(X, Y)
    (_, p), q = X.shape, Y.shape[1]
    unit = np.nanstd(Y, axis=0) * np.sqrt(q * (~np.isnan(Y)).sum(axis=0))
    score = 0.0
    for train, test in splits:
        fit = MultiDISCOM(**model.fitted_params_).fit(X[train], Y[train])
        level = np.sqrt(2 * np.log(p + 1) / len(train))
        rough = MultiDISCOM(level, precision="identity", moments="likelihood", tol=1e-9)
        rough.fit(X[train], Y[train])
        effects = rough.coef_ / np.sqrt(rough.residual_covariance_.diagonal())[:, None]
        errors = np.nan_to_num(Y[test] - fit.predict(X[test])) / unit
        for rows, _, unknown in conditionals(X[test], *predictor_law(rough)):
            weight = np.linalg.inv(np.eye(q) + effects @ unknown @ effects.T)
            score += (errors[rows] @ weight * errors[rows]).sum()
    assert model.moments_ == "likelihood"
    assert model.cv_results_["score"][model.best_index_] == pytest.approx(score, rel=1e-5)


def test_a_rank_without_penalties_is_reduced_rank_regression():
    X, Y, *_ = draw(1, blocks=False)
    model = MultiDISCOM(0, 0, covariates=[0], rank=1, tol=1e-10).fit(X, Y)
    # Anderson's maximum likelihood estimate: the first canonical pair, given the covariate.
    Z = np.c_[np.ones(len(X)), X[:, 0]]
    x, y = (v - Z @ np.linalg.lstsq(Z, v)[0] for v in (X[:, 1:], Y))
    (Qx, Rx), Qy = np.linalg.qr(x), np.linalg.qr(y)[0]
    first = np.linalg.svd(Qx.T @ Qy)[0][:, :1]
    expected = np.linalg.solve(Rx, first @ first.T @ Qx.T @ y)
    assert_allclose(model.coef_[:, 1:], expected.T, atol=1e-7)
    assert_allclose(model.coef_[:, 0], np.linalg.lstsq(Z, Y - X[:, 1:] @ expected)[0][1], atol=1e-7)


def test_the_rank_is_lowered_only_where_the_responses_share_directions():
    ranks = {}
    for kind, count in (("shared", 20), ("separate", 5)):
        draws = [simulate(Design((8, 8, 8), coefficients=kind), seed) for seed in range(count)]
        ranks[kind] = [MultiDISCOMCV().fit(d.X, d.Y).rank_ for d in draws]
    assert ranks["shared"].count(1) >= 12 and ranks["separate"] == [None] * 5


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.DataWarning")
def test_no_fit_is_kept_that_its_own_held_out_rows_reject():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        Z = rng.normal(size=(300, 12)) + 0.6 * rng.normal(size=(300, 1))
        Y = Z[:, [0, 1]] + Z[:, [4, 9]] + rng.normal(size=(300, 2))
        X = np.exp(1.5 * Z)
        X[::3, 4:8] = X[1::4, 8:] = np.nan
        assert MultiDISCOMCV().fit(X, Y).heldout_r2_.min() > -0.02


def test_skewed_predictors_under_dropout():
    estimates = []
    for seed in range(20, 28):
        rng = np.random.default_rng(seed)
        X = np.exp(rng.normal(size=(1000, 15))) / 2
        Y = 0.7 * X[:, [0, 1, 5, 6, 10, 11]].sum(axis=1, keepdims=True) + rng.normal(size=(1000, 3))
        X[Y[:, 0] > np.median(Y[:, 0]), 5:10] = np.nan
        with pytest.warns(UserWarning, match="rules some subjects out of having 'x5'"):
            estimates.append(MultiDISCOMCV().fit(X, Y).coef_[:, 5:7])
    assert np.mean(estimates) == pytest.approx(0.7, abs=0.2)


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.DataWarning")
@pytest.mark.parametrize("weighted", [False, True])
def test_a_column_that_one_row_carries_cannot_run_away(weighted):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(120, 30)), 0.01 * np.eye(120)[:, :10]]
    y = X[:, :30].sum(axis=1) / 3 + rng.normal(size=120)
    weight = np.r_[np.full(10, 3.0), np.ones(110)] if weighted else None
    model = MultiDISCOMCV().fit(X, y, weight)
    assert np.count_nonzero(model.coef_) > 20
    assert np.abs(model.predict(np.c_[np.zeros((10, 30)), np.eye(10)])).max() < np.abs(y).max()


def test_a_mutation_in_a_few_subjects_keeps_a_clear_effect():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(200, 5)), np.arange(200) < 4]
    model = MultiDISCOMCV().fit(X, X[:, 0] + 6 * X[:, 5] + rng.normal(size=200))
    assert model.coef_[5] == pytest.approx(6, abs=1.5)


@pytest.mark.parametrize("settings", [{}, {"moments": "pairwise", "penalty": "l1", "ridge": 0}])
@pytest.mark.parametrize("count", [1, 2])
def test_a_response_observed_once_or_twice_is_named_and_harms_no_other(count, settings):
    X, Y, _, coef = draw(2, 200)
    Y[count:, 2] = np.nan
    with pytest.warns(DataWarning, match="y2"):
        model = MultiDISCOMCV(**settings).fit(X, Y)
    alone = MultiDISCOMCV(**settings).fit(X, Y[:, :2])
    error, usual = (np.linalg.norm(fit.coef_[:2] - coef[:2]) for fit in (model, alone))
    assert error < 1.3 * usual and not model.coef_[2].any()
    assert np.isfinite(np.array(model.predict_interval(X))[..., :2]).all()


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.DataWarning")
@pytest.mark.parametrize("seed", [1, 2])
def test_huber_moments_with_a_skewed_covariate_and_uneven_weights(seed):
    X, Y, *_ = draw(seed, 150, blocks=False)
    rng = np.random.default_rng(seed)
    covariate = rng.lognormal(0, 1.5, 300)[150:]
    rng.random(300)
    Y = Y + 5 * (covariate / covariate.std())[:, None]
    model = MultiDISCOMCV(moments="huber", covariates=[0], penalty="l1", ridge=0)
    assert model.fit(np.c_[covariate, X], Y, rng.lognormal(0, 4 / 3, 150)).heldout_r2_.min() > 0.3


def test_the_log_likelihood_of_what_was_observed():
    X, Y, *_ = draw(3, 60, stray=0.05)
    model = MultiDISCOM(moments="likelihood").fit(X, Y)
    errors, expected = Y - model.predict(X), 0.0
    for rows, _, unknown in conditionals(X, *predictor_law(model)):
        total = model.residual_covariance_ + model.coef_ @ unknown @ model.coef_.T
        for row, seen in zip(errors[rows], ~np.isnan(errors[rows]), strict=True):
            expected += multivariate_normal(cov=total[np.ix_(seen, seen)]).logpdf(row[seen])
    assert model.log_likelihood(X, Y) == pytest.approx(expected)
