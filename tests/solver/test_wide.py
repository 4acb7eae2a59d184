"""Past 1,000 predictors the solver sees a working set. Its answer must hold for all of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.moments.huber import Huber
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.solver import path
from multidiscom.solver.working_set import grown
from tests.moments.formulas import Likelihood, draw, pairwise, standardized, weighted
from tests.solver import conditions

P = 1050
EXACT = {"standardize": False, "tol": 1e-8}

pytestmark = pytest.mark.filterwarnings("ignore::multidiscom.exceptions.BoundWarning")


def test_complete_data_give_the_lasso():
    X, Y, *_ = draw(0, 150, P, 2, blocks=False)
    ours = MultiDISCOM(0.15, precision="identity", **EXACT).fit(X, Y)
    theirs = Lasso(0.075, tol=1e-12, max_iter=100_000).fit(X, Y)
    assert theirs.coef_.any(axis=0).sum() > 100  # more than join the working set at once
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


@pytest.mark.parametrize("precision", ["joint", "identity"])
@pytest.mark.parametrize(("stray", "interleaved"), [(0.0, False), (0.0, True), (0.02, False)])
def test_pairwise_moments(stray, interleaved, precision):
    X, Y, modality, _ = draw(1, 200, P, 2, stray=stray)
    order = np.random.default_rng(0).permutation(P) if interleaved else np.arange(P)
    X, modality = X[:, order], modality[order]
    factor = np.r_[0, np.linspace(0.8, 1.2, P - 1)]
    model = MultiDISCOM(
        0.3 if precision == "joint" else 1.0,
        3,
        modalities=modality,
        precision=precision,
        penalty_factor=factor,
        **EXACT,
    ).fit(X, Y)
    moments = pairwise(X, Y, modality, model.covariance_weights_)
    assert np.linalg.eigvalsh(moments[0])[0] > 0
    assert 3 < np.count_nonzero(model.coef_) < P
    slope = conditions.gradient(model.coef_, model.precision_, moments)
    assert conditions.coefficient_violation(model, slope, factor) < 1e-6
    if precision == "joint":
        assert conditions.joint_violation(model, moments, factor) < 1e-6


def test_huber_moments():
    X, Y, modality, _ = draw(2, 40, P, 2)
    X, Y = standardized(X), standardized(Y)
    model = MultiDISCOM(0.4, 1.5, modalities=modality, moments="huber", **EXACT).fit(X, Y)
    # Half a million root-finders are too slow. tests/moments checks these means against them.
    means = Huber(Standardized.of(Sample.of(X, Y), P), modality).compute(slice(None), slice(None))
    assert 3 < np.count_nonzero(model.coef_) < P
    moments = weighted(means, modality, model.covariance_weights_)
    assert conditions.joint_violation(model, moments) < 1e-6


@pytest.mark.parametrize("stray_rows", [0, 4])
def test_likelihood_moments_under_the_factor_model(stray_rows):
    X, Y, modality, _ = draw(3, 80, P, 2)
    X[:stray_rows][np.random.default_rng(0).random((stray_rows, P)) < 0.3] = np.nan
    Y[::9, 0] = Y[::10, 1] = np.nan
    model = MultiDISCOM(0.25, 0.3, modalities=modality, moments="likelihood", **EXACT).fit(X, Y)
    assert len(model.predictor_model_.normal.loadings) >= 1
    assert 3 < np.count_nonzero(model.coef_) < P
    assert conditions.likelihood_violation(model, Likelihood(model, X, Y)) < 1e-6


def test_the_default_finds_the_few_effects():
    X, Y, modality, coef = draw(4, 160, P, 2)
    model = MultiDISCOMCV(modalities=modality, cv=3).fit(X, Y)
    assert np.linalg.norm(model.coef_ - coef) < 0.3 * np.linalg.norm(coef)
    assert_allclose(MultiDISCOM(**model.fitted_params_).fit(X, Y).coef_, model.coef_, atol=1e-4)


@pytest.mark.parametrize("p", [300, P], ids=["narrow", "wide"])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_ridge_that_lets_in_more_predictors_than_rows(gaps, p):
    X, Y, modality, _ = draw(5, 40, p, 2, blocks=gaps)
    model = MultiDISCOM(0.02, 0.5, ridge=3, modalities=modality, moments="likelihood", **EXACT)
    assert model.fit(X, Y).coef_.any(axis=0).sum() > 250
    assert conditions.likelihood_violation(model, Likelihood(model, X, Y)) < 1e-6


def test_a_path_whose_working_set_sheds_idle_predictors():
    X, Y, *_ = draw(6, 250, 3000, 1, blocks=False)
    levels = np.geomspace(1, 0.01, 12)
    settings = {"precision": "identity", "penalty": "l1", "ridge": 0, "search_tol": 1e-7}
    model = MultiDISCOMCV(lambdas_b=levels, cv=2, **settings, **EXACT).fit(X, Y)
    x, y = X - X.mean(axis=0), Y - Y.mean()
    for level, coef in zip(levels, model.coef_path_, strict=True):
        slope = 2 * (x @ coef.T - y).T @ x / len(x)
        assert conditions.lasso_violations(coef, slope, level).max() < 1e-5


def test_a_ridge_of_diagnoses_needs_no_large_gram_matrix(monkeypatch):
    X, Y, modality, _ = draw(6, 90, P, 2)
    Y, weight = np.where(np.isnan(Y), np.nan, Y > 0), np.linspace(0.5, 2, len(Y))
    settings = {"modalities": modality, "moments": "likelihood", "families": "binary"}
    model, sizes = MultiDISCOM(0, 0.5, ridge=3, tol=1e-7, **settings), []
    monkeypatch.setattr(path, "grown", lambda *a: sizes.append(a[1].shape[1]) or grown(*a))
    on_rows = model.fit(X, Y, weight).coef_
    assert max(sizes) <= 200
    monkeypatch.setattr(path, "most_in_gram", lambda *_: np.inf)
    assert_allclose(model.fit(X, Y, weight).coef_, on_rows, atol=1e-4 * np.abs(on_rows).max())
