"""Responses that decide who is missing, on truths that are not the model's."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import multidiscom as md


def visits(n=3000, seed=0):
    """Two visits, of which high scorers miss the second; and that visit for everyone."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    first = 0.8 * X[:, 0] + rng.logistic(0, 0.6, n)
    second = first + 0.5 * rng.normal(size=n)
    stays = rng.random(n) < expit(1 - 1.5 * first)
    return X, np.c_[first, np.where(stays, second, np.nan), rng.integers(0, 2, n)], second


@pytest.mark.parametrize("responses", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        md.MultiDISCOMCV(),
        md.MultiDISCOMCV(lambdas_c=[1.5], penalty="l1"),
        md.MultiDISCOMCV(precision="identity"),
        md.MultiDISCOMCV(criterion="bic"),
        md.MultiDISCOM(0.01, 1.5, moments="likelihood"),
    ],
)
def test_no_penalty_undoes_the_correction_for_dropout(model, responses):
    X, Y, second = visits()
    model.fit(X, Y[:, :responses])
    assert model.predict(X)[:, 1].mean() == pytest.approx(second.mean(), abs=0.05)
    assert model.coef_[1, 0] == pytest.approx(np.polyfit(X[:, 0], second, 1)[0], abs=0.06)
    assert model.lambda_c_ < 0.01


def test_held_out_rows_do_not_pull_a_fit_toward_those_who_stayed():
    X, Y, _ = visits()
    for responses in (2, 3):
        table = md.MultiDISCOMCV(penalty="l1", ridge=0).fit(X, Y[:, :responses])
        best = table.cv_results_["score"].idxmin()
        assert table.lambda_b_ == table.cv_results_["lambda_b"][best]
        assert table.coef_[1, 0] == pytest.approx(table.coef_[0, 0], abs=0.04)


def two_phase(marker, slope, of_cases=0.9, of_others=0.1, intercept=-3, n=20_000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(size=n), "marker": marker(rng.normal(size=n))})
    risk = expit(intercept + 0.5 * X.age + slope * X.marker).to_numpy()
    case = rng.random(n) < risk
    measured = rng.random(n) < np.where(case, of_cases, of_others)
    return X, X.assign(marker=X.marker.where(measured)), case * 1, risk


@pytest.mark.parametrize(
    "design",
    [(np.exp, 0.6, 1, 0.1), (lambda z: 1.0 * (z > 1.5), 2.5), (np.exp, 0.3, 1, 0.008, -5.5)],
    ids=["skewed", "binary", "rare disease"],
)
def test_a_marker_measured_in_cases(design):
    gaps = []
    for seed in range(3):
        X, seen, case, risk = two_phase(*design, seed=seed)
        model = md.MultiDISCOMCV().fit(seen, case)
        gaps.append((model.predict(X) - risk)[X.marker >= X.marker.quantile(0.95)].mean())
        assert "weighted by the inverse" in model.methods()
    assert abs(np.mean(gaps)) < 0.03


@pytest.mark.parametrize("tails", [np.positive, np.abs], ids=["high", "extreme"])
def test_a_modality_measured_by_a_continuous_response(tails, tmp_path):
    rng, n = np.random.default_rng(0), 20_000
    X = np.c_[rng.normal(size=n), np.exp(0.9 * rng.normal(size=(n, 3)))]
    y = X @ [0.5, 0.5, 0, 0] + rng.normal(size=n)
    X[rng.random(n) > 0.1 + 0.8 * expit(3 * tails((y - y.mean()) / y.std()) - 3), 1:] = np.nan
    X[:, 1:][rng.random((n, 3)) < 0.03] = np.nan
    model = md.MultiDISCOMCV(modalities=[0, 1, 1, 1]).fit(X, y)
    assert model.coef_ == pytest.approx([0.5, 0.5, 0, 0], abs=0.03)
    assert md.MultiDISCOM(**model.fitted_params_).fit(X, y).coef_ == pytest.approx(
        model.coef_, abs=1e-3
    )
    model.save(tmp_path / "model.npz")
    assert md.load(tmp_path / "model.npz").methods() == model.methods()


def test_rows_are_left_alone_when_a_predictor_decides_or_the_estimator_is_the_published_one():
    X, seen, case, _ = two_phase(np.exp, 0.6, n=4000)
    by_age = X.assign(marker=X.marker.where(np.random.default_rng(1).normal(size=4000) < X.age))
    for model in (md.MultiDISCOMCV().fit(by_age, case), md.MultiDISCOM().fit(seen, case)):
        assert model.n_effective_ == pytest.approx(4000)
        assert "inverse" not in model.methods()


def test_chunks_say_that_they_cannot_be_weighted():
    _, seen, case, _ = two_phase(np.exp, 0.6, n=4000)
    with pytest.warns(md.DataWarning, match="sway who has 'marker'"):
        md.MultiDISCOMCV(families="continuous").fit_chunks([(seen, case * 1.0)])


@pytest.mark.parametrize("families", ["continuous", {3: "binary"}], ids=["continuous", "mixed"])
def test_dropout_does_not_let_the_errors_absorb_a_shared_signal(families):
    rng = np.random.default_rng(0)
    X = 0.5 * rng.normal(size=(2300, 1)) + rng.normal(size=(2300, 150))
    signal = X[:, :5].sum(axis=1, keepdims=True) / 2
    Y = signal + 1.5 * rng.normal(size=(2300, 1)) + 0.6 * rng.normal(size=(2300, 4))
    Y[:, 3] = np.where(Y[:, 0] < 1.5, Y[:, 3] > 0, np.nan)
    models = [
        md.MultiDISCOMCV(families=each, cv=3).fit(X[:300], y[:300])
        for each, y in ((families, Y), ("continuous", Y[:, :3]))
    ]
    beside, alone = (np.mean((m.predict(X[300:])[:, :3] - signal[300:]) ** 2) for m in models)
    assert beside < 1.5 * alone
    again = md.MultiDISCOM(**models[0].fitted_params_).fit(X[:300], Y[:300])
    assert np.abs(again.coef_ - models[0].coef_).max() < 0.01
