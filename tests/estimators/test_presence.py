"""A test that is ordered for those who seem ill says something by being there."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import multidiscom as md

MODALITIES = {"clinic": ["age"], "lab": ["marker"]}


def clinic(seed=0, n=4000, hint=1.5, marker=np.positive):
    """Return X, a latent response that unrecorded signs raise, and who had the test."""
    rng = np.random.default_rng(seed)
    age, z, signs = rng.normal(size=(3, n))
    ordered = rng.random(n) < expit(hint * signs - 1)
    X = pd.DataFrame({"age": age, "marker": np.where(ordered, marker(z), np.nan)})
    return X, 0.4 * age + 0.3 * z + signs + rng.logistic(size=n), ordered


@pytest.mark.parametrize("marker", [np.positive, np.exp])
def test_risks_with_and_without_the_test_are_those_seen(marker, tmp_path):
    X, latent, ordered = clinic(marker=marker)
    ill = 1 * (latent > 1.85)
    model = md.MultiDISCOMCV(modalities=MODALITIES).fit(X, ill)
    blind = md.MultiDISCOMCV(modalities=MODALITIES, presence=False).fit(X, ill)
    for rows in (ordered, ~ordered):
        assert model.predict(X[rows]).mean() == pytest.approx(ill[rows].mean(), abs=0.005)
        assert abs(blind.predict(X[rows]).mean() - ill[rows].mean()) > 0.03
    assert np.array_equal(model.coef_, blind.coef_) and not blind.absence_.any(axis=None)
    assert "Lacking a modality" in str(model.summary()) and "lacked 'lab'" in model.methods()
    assert "Lacking a modality" not in str(blind.summary())
    model.save(tmp_path / "model.npz")
    assert np.array_equal(md.load(tmp_path / "model.npz").predict(X), model.predict(X))


def test_a_continuous_shift_is_the_weighted_difference_of_the_mean_errors():
    X, y, ordered = clinic()
    weight = np.random.default_rng(1).uniform(0.5, 2, y.size)
    model = md.MultiDISCOMCV(modalities=MODALITIES).fit(X, y, weight)
    blind = md.MultiDISCOM(**model.fitted_params_ | {"presence": False}).fit(X, y, weight)
    errors = y - blind.predict(X)
    had, lacked = (np.average(errors[r], weights=weight[r]) for r in (ordered, ~ordered))
    assert model.absence_.loc["y", "lab"] == pytest.approx(lacked - had, abs=1e-3)
    whole = X[ordered].to_numpy() @ model.coef_ + model.intercept_
    assert_allclose(model.predict(X[ordered]), whole)
    assert_allclose(model.predict_terms(X).sum(axis=1), model.predict(X))
    assert_allclose(np.mean(model.predict_interval(X), axis=0), model.predict(X))


def test_thresholds_follow_the_shift():
    X, latent, ordered = clinic()
    days = np.exp(-latent / 2)
    grade = np.digitize(latent, [0, 2])
    Y = pd.DataFrame({"days": days.clip(max=2), "died": days < 2, "grade": grade})
    for own in ({"days": md.Survival(event="died")}, {"grade": "ordinal"}):
        columns = ["grade"] if "grade" in own else ["days", "died"]
        model = md.MultiDISCOMCV(modalities=MODALITIES, families=own).fit(X, Y[columns])
        if "grade" in own:
            predicted, seen = model.predict_probabilities(X)[2].to_numpy(), grade == 2
        else:
            predicted, seen = model.predict_survival(X, [1]).to_numpy()[:, 0], days > 1
        for rows in (ordered, ~ordered):
            assert predicted[rows].mean() == pytest.approx(seen[rows].mean(), abs=0.04)


def test_chance_earns_no_shift_even_when_visits_are_copies():
    for seed in range(10):
        X, y, _ = clinic(seed, 200, hint=0)
        rows = np.arange(200).repeat(10)
        model = md.MultiDISCOMCV(modalities=MODALITIES).fit(
            X.iloc[rows].reset_index(drop=True), y[rows], None, rows
        )
        assert not model.absence_.any(axis=None)


def test_a_marker_measured_in_cases_shifts_nothing_unless_asked():
    X, latent, _ = clinic(hint=0)
    rng, ill = np.random.default_rng(1), latent > 1.85
    X["marker"] = np.where(
        rng.random(ill.size) < 0.1 + 0.8 * ill, rng.normal(size=ill.size), np.nan
    )
    assert not md.MultiDISCOMCV().fit(X, 1 * ill).absence_.any(axis=None)
    assert md.MultiDISCOMCV(presence=True).fit(X, 1 * ill).absence_.min(axis=None) < -1


def test_the_published_estimator_and_chunks_have_no_shift():
    X, y, _ = clinic()
    published = md.MultiDISCOMCV(moments="pairwise", penalty="l1", ridge=0).fit(X, y)
    assert not published.absence_.any(axis=None)
    with pytest.raises(md.InputError, match="presence=True needs all the rows"):
        md.MultiDISCOMCV(presence=True).fit_chunks([(X, y)])
    with pytest.raises(md.InputError, match="presence"):
        md.MultiDISCOMCV(presence="yes").fit(X, y)
