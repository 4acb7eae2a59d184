"""The shortcuts of the search, against a search that takes none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.tuning import preparation, selection
from tests.moments.formulas import draw


def fit_both_ways(monkeypatch, X, Y, modality):
    """Return the default fit, whether it pooled patterns, and the fit with no shortcuts."""
    pooled = []

    def spy(*given):
        found = preparation.prepare(*given)
        pooled.append(found.guide is not found.whole)
        return found

    monkeypatch.setattr(selection, "prepare", spy)
    quick = MultiDISCOMCV(modalities=modality).fit(X, Y)
    monkeypatch.setattr(preparation, "takes_shortcuts", lambda *_: False)
    return quick, pooled[0], MultiDISCOMCV(modalities=modality).fit(X, Y)


@pytest.mark.parametrize("dense", [False, True])
def test_pooled_folds_choose_as_well_and_the_final_fit_is_exact(monkeypatch, dense):
    X, Y, modality, _ = draw(0, 2500, 45, blocks=False, noise=2)
    Y += dense * X @ np.random.default_rng(0).normal(0, 0.2, (45, 3))
    X, Y, X_new, Y_new = X[:500], Y[:500], X[500:], Y[500:]
    X[::4, modality == 1] = X[np.random.default_rng(1).random(X.shape) < 0.04] = np.nan
    quick, pooled, slow = fit_both_ways(monkeypatch, X, Y, modality)
    assert pooled and len(quick.cv_results_) < len(slow.cv_results_)
    errors = [np.mean((model.predict(X_new) - Y_new) ** 2) for model in (quick, slow)]
    assert errors[0] < 1.01 * errors[1]
    assert_allclose(quick.coef_, MultiDISCOM(**quick.fitted_params_).fit(X, Y).coef_, atol=1e-4)


def test_stray_cells_that_hide_more_than_the_noise_are_not_pooled(monkeypatch):
    X, Y, modality, _ = draw(1, 400, 30, blocks=False, noise=0.05)
    X[np.random.default_rng(1).random(X.shape) < 0.06] = np.nan
    assert not fit_both_ways(monkeypatch, X, Y, modality)[1]


def test_slow_fits_that_trail_are_left_unfinished_and_never_chosen(monkeypatch):
    X, Y, modality, _ = draw(2, 50, 400, 6, noise=3)
    quick = MultiDISCOMCV(modalities=modality).fit(X, Y)
    results = quick.cv_results_
    assert (results["score"].notna() & ~results["converged"]).any()
    assert results["converged"][quick.best_index_]
    monkeypatch.setattr("multidiscom.tuning.curves._TRIAL_ITER", 1000)
    patient = MultiDISCOMCV(modalities=modality).fit(X, Y)
    assert patient.cv_results_.dropna(subset="score")["converged"].all()
    assert_allclose(quick.coef_, patient.coef_, atol=1e-4)


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.DataWarning")
@pytest.mark.parametrize("seed", range(3))
def test_folds_stay_accurate_when_a_binary_response_is_nearly_separated(monkeypatch, seed):
    X, Y, modality, _ = draw(seed, 2400, 60, 2, blocks=False, noise=0.1)
    Y[:, 0] = Y[:, 0] > np.median(Y[:, 0])
    quick, _, slow = fit_both_ways(monkeypatch, X[:400], Y[:400], modality)
    losses = [log_loss(Y[400:, 0], model.predict(X[400:])[:, 0]) for model in (quick, slow)]
    assert losses[0] < 1.01 * losses[1]
