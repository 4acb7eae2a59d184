"""The modalities' variances, and the average of fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.stats import kurtosis

import multidiscom as md
from multidiscom.study import Design, simulate
from multidiscom.tuning import variances
from multidiscom.tuning.blend import posterior_weights


def cohort(seed=0, n=200, wide=60, genes=0.1, gaps=True):
    """Three strong clinical variables, and many weak genes that a third of the subjects lack."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3 + wide))
    coef = np.r_[0.6, -0.4, 0.3, genes * rng.normal(size=wide)]
    y = X @ coef + rng.normal(size=n)
    X[: n // 3 * gaps, 3:] = np.nan
    return X, y, {"clinical": range(3), "genes": range(3, 3 + wide)}


def variances_of(model):
    params = model.fitted_params_
    return next(fit["variances"] for fit in [params, *params["blend"]] if fit["variances"])


@pytest.mark.parametrize("wide", [60, 300])
def test_the_variances_maximise_the_marginal_likelihood_with_its_prior(wide, monkeypatch):
    monkeypatch.setattr(variances, "_STEPS", 100)
    X, y, modalities = cohort(wide=wide, gaps=False)
    found = variances_of(md.MultiDISCOMCV(modalities=modalities).fit(X, y))
    Z = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(np.maximum(kurtosis(X) / 3 + 1, 1))
    y, blocks = y - y.mean(), [Z[:, list(columns)] for columns in modalities.values()]
    guess = np.array([0.5 / 2 / block.var(axis=0).sum() for block in blocks])

    def deviance(logs):
        total = np.eye(y.size) + sum(v * b @ b.T for v, b in zip(np.exp(logs), blocks, strict=True))
        fit = (y.size - 1) * np.log(y @ np.linalg.solve(total, y)) + np.linalg.slogdet(total)[1]
        return fit + 10 * (logs + guess / np.exp(logs)).sum()

    assert_allclose(found, np.exp(minimize(deviance, np.log(guess)).x), rtol=1e-3)


def test_a_ridge_with_variances_is_the_posterior_mean():
    X, y, modalities = cohort(gaps=False)
    X[0, 5] = 30
    given = {"modalities": modalities, "precision": "identity", "moments": "likelihood"}
    model = md.MultiDISCOM(0, ridge=1, variances={"genes": 0.01, "clinical": 0.2}, **given)
    Z, tails = (X - X.mean(axis=0)) / X.std(axis=0), np.maximum(kurtosis(X) / 3 + 1, 1)
    rarity = np.maximum(0.8 / (1 - (kurtosis(X) + 3) / y.size), 1)
    ridge = tails * rarity**2 / np.repeat([0.2, 0.01], [3, 60])
    expected = np.linalg.solve(Z.T @ Z + np.diag(ridge), Z.T @ y) / X.std(axis=0)
    assert_allclose(model.fit(X, y).coef_, expected, atol=1e-5)


def test_a_blend_is_the_weighted_average_of_its_fits():
    X, y, _ = cohort()
    other = {"lambda_b": 0.0, "ridge": 2.0}
    parts = [md.MultiDISCOM(**each).fit(X, y) for each in ({"lambda_b": 0.3}, other)]
    model = md.MultiDISCOM(0.3, blend=[other | {"weight": 0.25}]).fit(X, y)
    assert_allclose(model.predict(X), 0.75 * parts[0].predict(X) + 0.25 * parts[1].predict(X))


def test_the_weights_are_a_posterior_mean_unless_the_sparse_fit_is_as_likely():
    def form(best):
        # The score of weight w on the first fit is 1 + (w - best)².
        return 1 + np.outer([1 - best, -best], [1 - best, -best])

    mass, moment = (
        quad(lambda w, k=k: w**k * np.exp(-20 * (w - 0.3) ** 2), 0, 1)[0] for k in (0, 1)
    )
    assert posterior_weights(form(0.3), 40, False)[0] == pytest.approx(moment / mass, abs=0.01)
    assert posterior_weights(form(0.85), 40, False).tolist() == [1, 0]
    assert posterior_weights(form(0.85), 4000, False) == pytest.approx([0.85, 0.15], abs=0.01)


def test_few_clear_effects_stay_sparse_and_many_weak_ones_are_averaged():
    for seed in range(3):
        drawn = simulate(Design(), seed)
        model = md.MultiDISCOMCV(modalities=drawn.modalities).fit(drawn.X, drawn.Y)
        assert model.fitted_params_["blend"] is None and (model.coef_ != 0).mean() < 0.1
    errors = []
    for seed in range(6):
        X, y, modalities = cohort(seed, n=2200, wide=150)
        rows, new = slice(None, None, 11), np.arange(y.size) % 11 > 0
        fits = [md.MultiDISCOMCV(modalities=modalities, ridge=ridge) for ridge in ("auto", 0)]
        errors.append([1 - fit.fit(X[rows], y[rows]).score(X[new], y[new]) for fit in fits])
        assert not fits[1].coef_.all()
    averaged, sparse = np.mean(errors, axis=0)
    assert averaged < 0.96 * sparse


def test_the_summary_says_which_modality_was_shrunk():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 80))
    y = X[:, :40] @ rng.normal(0, 0.25, 40) + rng.normal(size=300)
    model = md.MultiDISCOMCV(modalities={"useful": range(40), "noise": range(40, 80)}).fit(X, y)
    useful, noise = model.summary().modalities["shrinkage"]
    assert 0 < useful < 0.3 and useful + 0.2 < noise < 1
    assert "average of" in str(model.summary()) and "were averaged" in model.methods()


@pytest.mark.parametrize("family", ["continuous", "binary", "survival"])
def test_an_average_is_refitted_by_its_parameters_and_saved(family, tmp_path):
    X, y, modalities = cohort(1, 300, genes=0.15)
    Y, weight = pd.DataFrame({"y": y}), np.random.default_rng(0).uniform(0.5, 2, y.size)
    if family != "continuous":
        Y = 1 * (Y > 0) if family == "binary" else np.exp(Y).clip(upper=3).assign(event=y < 1)
    families = {"y": md.Survival(event="event") if family == "survival" else family}
    given = {"modalities": modalities, "families": families, "covariates": [0]}
    model = md.MultiDISCOMCV(**given, penalty_factor=np.r_[np.ones(62), np.inf])
    model.fit(X, Y, weight, np.arange(y.size) // 2)
    assert model.fitted_params_["blend"] and model.coef_[0, :-1].all() and not model.coef_[0, -1]
    again = md.MultiDISCOM(**model.fitted_params_).fit(X, Y, weight)
    assert_allclose(again.coef_, model.coef_, atol=2e-3)
    model.save(tmp_path / "model.npz")
    loaded = md.load(tmp_path / "model.npz")
    assert str(loaded.summary()) == str(model.summary()) and loaded.methods() == model.methods()
    assert np.array_equal(loaded.predict(X), model.predict(X))


def test_chunks_and_repeated_rows_give_the_same_average():
    X, y, modalities = cohort(2, 300, 30, 0.15)
    folds, counts = np.arange(y.size) % 5, 1 + np.arange(y.size) % 2
    model = md.MultiDISCOMCV(
        modalities=modalities, cv=folds, weight_type="frequency", search_tol=1e-7
    )
    expected = model.fit(X, y, counts).coef_
    assert model.fitted_params_["blend"]
    table = pd.DataFrame(X).rename(columns="x{}".format).assign(y=y, fold=folds)
    table = table.loc[table.index.repeat(counts)].reset_index(drop=True)
    chunked = md.MultiDISCOMCV(modalities=modalities, search_tol=1e-7)
    chunked.fit_chunks([table[:200], table[200:]], "y", folds="fold")
    assert_allclose(chunked.coef_, expected, atol=1e-4)


def test_stability_and_the_path_are_those_of_the_leading_lasso():
    X, y, modalities = cohort(1, 300, genes=0.15)
    model = md.MultiDISCOMCV(modalities=modalities).fit(X, y)
    lead = md.MultiDISCOM(**model.fitted_params_ | {"blend": None}).fit(X, y).coef_
    assert model.coef_.all() and not lead.all()
    assert_allclose(model.coef_path_[model.lambda_path_ == model.lambda_b_][0, 0], lead, atol=1e-4)
    found = md.stability_selection(model, X, y, 6).coefficients
    assert found["frequency"].min() < 0.5 and np.mean(found["selected"] == (lead != 0)) > 0.95
    assert (md.modality_value(model, X, y)["r2_loss"] > 0.05).all()
    md.plot.tuning(model), md.plot.path(model)


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.DataWarning")
def test_an_average_keeps_nothing_of_a_column_that_one_subject_carries():
    X, y, _ = cohort(1, 300, genes=0.15)
    model = md.MultiDISCOMCV().fit(np.c_[X, 7.0 * (np.arange(300) == 200)], y)
    assert model.coef_[:-1].all() and model.coef_[-1] == model.predictor_model_.mean[-1] == 0


def test_a_ridge_takes_more_predictors_than_a_working_set_holds():
    X, y, modalities = cohort(n=40, wide=8100, genes=0.0, gaps=False)
    y = y + (shared := np.random.default_rng(1).normal(size=40))
    X[:, 3:] += shared[:, None]
    assert np.count_nonzero(md.MultiDISCOMCV(modalities=modalities).fit(X, y).coef_) > 8000


@pytest.mark.parametrize(
    "given",
    [
        {"variances": [1.0]},
        {"variances": {"clinical": 1.0, "genes": 0.0}},
        {"variances": {"clinical": 1.0}},
        {"blend": {"weight": 0.5}},
        {"blend": [{"ridge": 1.0}]},
        {"blend": [{"weight": 0.6}, {"weight": 0.6}]},
        {"blend": [{"weight": 0.5, "rank": 1}]},
    ],
)
def test_bad_settings_are_named(given):
    X, y, modalities = cohort()
    with pytest.raises(md.InputError, match=next(iter(given))):
        md.MultiDISCOM(modalities=modalities, **given).fit(X, y)
