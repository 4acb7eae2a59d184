"""Pooled patterns in the folds, against a search that pools none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.tuning import preparation, selection
from tests.moments.formulas import draw


def fit_both_ways(monkeypatch, X, Y, modality):
    """Return the default fit, whether it pooled patterns, and the fit that pools none."""
    pooled = []

    def spy(*given):
        found = preparation.prepare(*given)
        pooled.append(found.guide is not found.whole)
        return found

    monkeypatch.setattr(selection, "prepare", spy)
    quick = MultiDISCOMCV(modalities=modality).fit(X, Y)
    monkeypatch.setattr(preparation, "is_costly", lambda *_: False)
    return quick, pooled[0], MultiDISCOMCV(modalities=modality).fit(X, Y)


@pytest.mark.parametrize("dense", [False, True])
def test_pooled_folds_choose_as_well_and_the_final_fit_is_exact(monkeypatch, dense):
    X, Y, modality, _ = draw(0, 2500, 45, blocks=False, noise=2)
    Y += dense * X @ np.random.default_rng(0).normal(0, 0.2, (45, 3))
    X, Y, X_new, Y_new = X[:500], Y[:500], X[500:], Y[500:]
    X[::4, modality == 1] = X[np.random.default_rng(1).random(X.shape) < 0.04] = np.nan
    quick, pooled, slow = fit_both_ways(monkeypatch, X, Y, modality)
    assert pooled
    errors = [np.mean((model.predict(X_new) - Y_new) ** 2) for model in (quick, slow)]
    assert errors[0] < 1.01 * errors[1]
    assert_allclose(quick.coef_, MultiDISCOM(**quick.fitted_params_).fit(X, Y).coef_, atol=1e-4)


def test_stray_cells_that_hide_more_than_the_noise_are_not_pooled(monkeypatch):
    X, Y, modality, _ = draw(1, 400, 30, blocks=False, noise=0.05)
    X[np.random.default_rng(1).random(X.shape) < 0.06] = np.nan
    assert not fit_both_ways(monkeypatch, X, Y, modality)[1]
