"""What users do with a mixed fit."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, ndtr
from sklearn.base import clone
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import (
    check_sample_weight_equivalence_on_dense_data,
    parametrize_with_checks,
)

import multidiscom as md
from multidiscom.tuning.folds import balanced_folds
from tests.families.conftest import FAMILIES, draw


def test_families_and_layout(mixed):
    model, X, Y = mixed
    kinds = ["continuous", "binary", "ordinal", "censored", "survival", "classes"]
    assert model.families_ == dict(zip(Y.columns.drop("died"), kinds, strict=True))
    assert (model.predict(X).shape, model.coef_.shape) == ((300, 6), (7, 4))
    reference = Y["kind"].mode()[0]
    assert model.schema_.latent_names[5:] == [
        f"kind[{k} vs {reference}]" for k in "xyz" if k != reference
    ]
    assert (model.coef_[:5, [0, 2]].T * [1, 1, 1, 1, -1] > 0.5).all()


def test_predictions_agree_with_each_other(mixed):
    model, X, _ = mixed
    predicted, frame = model.predict(X), model.predict_frame(X, 0.8)
    ill, grade, kind = (model.predict_probabilities(X, k) for k in ("ill", "grade", "kind"))
    assert (list(ill), list(grade)) == (["no", "yes"], ["low", "mid", "high"])
    assert_allclose([each.sum(axis=1) for each in (ill, grade, kind)], 1)
    assert_allclose(predicted[:, 1:3].T, [ill["yes"], grade @ np.arange(3)])
    assert_array_equal(kind.columns[predicted[:, 5].astype(int)], frame["kind"])
    assert_array_equal(frame["kind"], kind.idxmax(axis=1))
    assert_allclose(frame["grade[mid]"], grade["mid"])
    assert set(frame["grade_upper"]) <= {"low", "mid", "high"}
    assert predicted[:, 3].max() <= 1
    times = [0, *frame.loc[0, ["days_lower", "days", "days_upper"]]]
    assert_allclose(model.predict_survival(X[:1], times).iloc[0], [1, 0.9, 0.5, 0.1])


def test_intervals_hold_new_responses(mixed):
    X, Y = draw(5, 3000)
    lower, upper = mixed[0].predict_interval(X, 0.9)
    assert np.isnan(lower[:, [1, 5]]).all()
    y = Y["volume"]
    assert 0.86 < ((lower[:, 0] <= y) & (y <= upper[:, 0]))[y.notna()].mean() < 0.94


def test_a_chance_is_averaged_over_the_absent_modality():
    X, Y = draw(1)
    model = md.MultiDISCOM(0.02, 0.3).fit(X, Y[["ill", "volume"]])
    given, known = model.predictor_model_, np.array([1.5, -0.5])
    mean = given.mean + given.scale * given.normal.mean
    covariance = given.normal.block(np.arange(4)) * np.outer(given.scale, given.scale)
    slopes = np.linalg.solve(covariance[:2, :2], covariance[:2, 2:])
    centre = mean[2:] + (known - mean[:2]) @ slopes
    spread = covariance[2:, 2:] - covariance[2:, :2] @ slopes
    draws = np.random.default_rng(0).multivariate_normal(centre, spread, 200_000)
    latent = model.intercept_[0] + known @ model.coef_[0, :2] + draws @ model.coef_[0, 2:]
    found = model.predict(np.array([[*known, np.nan, np.nan]]))[0, 0]
    assert found == pytest.approx(expit(latent).mean(), abs=0.003)
    assert found < expit(latent.mean()) - 0.03


@pytest.mark.parametrize("params", [{"lambda_c": 1.5}, {"lambda_c": 0.01, "rank": 1}])
def test_chances_are_calibrated_under_a_heavy_penalty_on_c_or_a_lower_rank(params):
    (X, Y), (new, truth) = draw(1, 2000), draw(2, 8000)
    model = md.MultiDISCOM(0.001, **params).fit(X, Y[["ill", "volume", "grade"]])
    seen = truth["ill"].notna()
    table = pd.DataFrame({"chance": model.predict(new)[:, 0], "ill": truth["ill"] == "yes"})[seen]
    means = table.groupby([new["c"].isna()[seen], pd.qcut(table["chance"], 3)]).mean()
    assert_allclose(means["chance"], means["ill"], atol=0.05)


def test_the_fit_is_reproduced_and_saved(mixed, tmp_path):
    model, X, Y = mixed
    again = md.MultiDISCOM(**model.fitted_params_).fit(X, Y)
    assert_allclose(again.predict(X), model.predict(X), rtol=1e-3, atol=1e-4)
    model.save(tmp_path / "model.npz")
    loaded = md.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.predict_frame(X, 0.9), model.predict_frame(X, 0.9))
    assert str(loaded.summary()) == str(model.summary())
    assert clone(loaded).families == FAMILIES
    knots = loaded.schema_.families["days"].clocks[0][0].times[1:]
    assert np.abs(knots[:, None] / Y["days"].dropna().to_numpy() - 1).min() > 1e-7
    assert json.loads(zipfile.ZipFile(tmp_path / "model.npz").read("model.json"))["version"] == 3


def test_rows_units_and_labels_do_not_matter(mixed):
    model, X, Y = mixed
    rows = np.random.default_rng(0).permutation(len(X))
    other = clone(model).fit(X.iloc[rows] * 10 + 1000, Y.iloc[rows].assign(days=Y["days"] / 365))
    found = other.predict(X * 10 + 1000) * [1, 1, 1, 1, 365, 1]
    assert_allclose(found, model.predict(X), rtol=1e-3, atol=1e-4)
    fixed = md.MultiDISCOM(0.05, 0.05)
    first = fixed.fit(X, Y["kind"]).predict_probabilities(X)
    second = fixed.fit(X, Y["kind"].replace({"x": "zz"})).predict_probabilities(X)
    assert_allclose(first, second[["zz", "y", "z"]], atol=1e-4)


def test_frequency_weights_count_rows():
    X, Y = draw(3, 100)
    weight = np.random.default_rng(0).integers(0, 3, 100)
    model = md.MultiDISCOM(0.05, 0.05, families=FAMILIES, weight_type="frequency")
    rows = np.repeat(np.arange(100), weight)
    repeated = clone(model).fit(*(each.iloc[rows].reset_index(drop=True) for each in (X, Y)))
    assert_allclose(model.fit(X, Y, weight).predict(X), repeated.predict(X), rtol=1e-3, atol=1e-4)


def test_a_formula_takes_labels_and_keeps_the_event_out_of_the_predictors():
    X, Y = draw(4, 150)
    Y, model = (
        Y[["ill", "grade", "days", "died"]],
        md.MultiDISCOM(families={"days": FAMILIES["days"]}),
    )
    table = X.join(Y)
    by_formula = md.from_formula("ill + grade + days ~ .", table, model)
    assert by_formula.schema_.feature_names == list("abcd")
    assert_allclose(by_formula.predict(table), model.fit(X, Y).predict(X))
    assert by_formula.score(table, table) == pytest.approx(model.score(X, Y))


def test_held_out_measures_are_those_of_refits():
    X, Y = draw(6)
    X, y, folds = X[Y["ill"].notna()], Y["ill"].dropna() == "yes", KFold(3)
    settings = {"penalty": "l1", "ridge": 0, "lambdas_b": [0.05], "lambdas_c": [0.1]}
    model = md.MultiDISCOMCV(cv=folds, search_tol=1e-6, **settings).fit(X, y)
    refit = md.MultiDISCOM(**model.fitted_params_)
    chance = np.concatenate(
        [refit.fit(X.iloc[a], y.iloc[a]).predict(X.iloc[b]) for a, b in folds.split(X)]
    )
    row = model.summary().outcomes.iloc[0]
    assert row["auc"] == pytest.approx(roc_auc_score(y, chance), abs=1e-3)
    assert row["brier"] == pytest.approx(brier_score_loss(y, chance), abs=1e-4)
    assert model.cv_results_["score"][0] == pytest.approx(2 * row["log_loss"], abs=2e-3)


def test_reports_name_each_scale_and_measure(mixed):
    text, paragraph = " ".join(str(mixed[0].summary()).split()), mixed[0].methods()
    for words in ("AUC", "Brier score", "concordance", "yes against no", "not a log odds"):
        assert words in text
    assert "Nothing here beats" not in text
    for words in ("low < mid < high", "tobit", "held-out likelihood", "expectation propagation"):
        assert words in paragraph


def test_noise_does_not_beat_the_mean():
    X, Y = draw(7)[0], draw(8)[1].drop(columns="score")
    model = md.MultiDISCOMCV(families={"days": FAMILIES["days"]}).fit(X, Y)
    assert "Nothing here beats predicting the mean\n" in str(model.summary())


def test_folds_spread_rare_events():
    X, Y = draw(9, 200)
    Y = Y[["volume", "ill"]].assign(rare=np.arange(200) < 5)
    data = md.MultiDISCOM(moments="likelihood").fit(X, Y).schema_.align(X, Y)
    for seed in range(5):
        assert sorted(balanced_folds(data, 5, seed)[:5]) == list(range(5))


@pytest.mark.parametrize(
    "params",
    [
        {"criterion": "bic"},
        {"rule": "1se"},
        {"precision": "identity"},
        {"standardize": False},
        {"shape": "additive"},
        {"covariates": ["a"], "penalize_diagonal": False},
    ],
    ids=str,
)
def test_other_settings_predict_about_as_well(params, mixed):
    model, X, Y = mixed
    other, new = clone(model).set_params(**params).fit(X, Y), draw(10, 1000)
    assert other.score(*new) > model.score(*new) - 0.04 > 0.25
    assert "Outcomes" in str(other.summary())


def test_a_validation_set_may_have_labels(mixed):
    model, X, Y = mixed
    new = draw(10, 200)
    tuned = clone(model).fit(X, Y, X_val=new[0], y_val=new[1])
    seen = new[1]["ill"].notna()
    auc = roc_auc_score(new[1]["ill"][seen], tuned.predict(new[0])[seen, 1])
    assert tuned.summary().outcomes["auc"][1] == pytest.approx(auc, abs=0.005)


def test_a_wide_fit_is_a_lasso_probit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 900))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    sign = np.sign(X[:, 0] - X[:, 500] + rng.normal(size=100) / 2)
    model = md.MultiDISCOM(0.3, 0.1, families=md.Binary("probit")).fit(X, sign)
    margin = sign * (model.intercept_ + X @ model.coef_)
    score = sign * np.exp(-(margin**2) / 2) / ndtr(margin)
    slope, active = score @ X, model.coef_ != 0
    assert active[[0, 500]].all()
    assert abs(score.mean()) < 1e-4
    assert_allclose(slope[active] * np.sign(model.coef_[active]), np.abs(slope).max(), rtol=1e-3)


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.MultiDISCOMWarning")
@parametrize_with_checks(
    [md.MultiDISCOMClassifier(weight_type="frequency", lambdas_b=6, penalty="l1", ridge=0.1)]
)
def test_classifier_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.DataWarning")
def test_the_default_classifier_converges_on_separable_classes():
    model = md.MultiDISCOMClassifier(weight_type="frequency")
    check_sample_weight_equivalence_on_dense_data("MultiDISCOMClassifier", model)


def test_separable_classes_converge_well_within_the_limit():
    fits = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = np.tile(rng.random((15, 30)), (3, 1)), np.tile(np.arange(15) % 3, 3)
        fits.append(md.MultiDISCOMClassifier(cv=np.arange(45) // 15).fit(X, y).model_)
    assert all(fit.converged_ for fit in fits)
    # One fit's count can double with the last bit of a sum.
    assert np.median([fit.n_iter_ for fit in fits]) < fits[0].max_iter / 3


@pytest.mark.parametrize("empty", ["a", "d"], ids=["reference", "other level"])
def test_a_covariate_level_with_no_cases_has_a_finite_fit(empty):
    slopes = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(200, 4))).rename(columns=str)
        X["site"] = rng.choice(list("abcd"), 200)
        case = (X["0"] + rng.normal(size=200) > 0.3) & (X.site != empty)
        model = md.MultiDISCOMCV(covariates=["site"], families=md.Binary("probit")).fit(X, case * 1)
        assert model.converged_ and np.abs(model.coef_).max() < 5
        assert model.predict(X)[X.site == empty].mean() < 0.01
        slopes.append(model.coef_[0])
    assert np.mean(slopes) == pytest.approx(1, abs=0.2)


def test_a_rare_strong_predictor_converges_with_no_penalty():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=4000), rng.random(4000) < 0.06]
    case = rng.random(4000) < ndtr(-2.2 + X @ [0.25, 2.2])
    model = md.MultiDISCOM(0, 0, families=md.Binary("probit")).fit(X, case)
    assert_allclose(model.coef_, sm.Probit(case, sm.add_constant(X)).fit(disp=0).params[1:], 1e-3)
