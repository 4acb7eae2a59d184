"""`compare` scores each kind of response by its own measure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, log_loss, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline

from multidiscom import Censored, MultiDISCOM, Survival
from multidiscom.study import compare

N = 240
TRAIN, TEST = np.arange(0, N, 2), np.arange(1, N, 2)
FAMILIES = {"score": Censored(upper=1), "days": Survival("died")}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc"))
    z = 1.5 * X[["a"]].to_numpy() + rng.normal(size=(N, 4))
    days, leaves = np.exp(-z[:, 3]), rng.exponential(4, N)
    Y = pd.DataFrame(
        {
            "score": np.minimum(z[:, 0], 1),
            "ill": np.where(z[:, 1] > 0, "yes", "no"),
            "kind": np.array(["q", "p", "r"])[np.digitize(z[:, 2], [-0.7, 0.7])],
            "days": np.minimum(days, leaves),
            "died": days < leaves,
        }
    )
    X.loc[:59, "c"], Y.loc[::7, "ill"] = np.nan, None
    return X, Y, rng.uniform(0.5, 2, N)


def test_the_models_scores_are_those_of_its_own_predictions(data):
    (X, Y, weight), model = data, MultiDISCOM(0.05, families=FAMILIES)
    result = compare(X, Y, model=model, methods="Lasso", sample_weight=weight, cv=[(TRAIN, TEST)])
    fit = clone(model).fit(X.iloc[TRAIN], Y.iloc[TRAIN], weight[TRAIN])
    new, y, w = fit.predict_frame(X.iloc[TEST]), Y.iloc[TEST], weight[TEST]
    found = result.scores.set_index(["method", "response"]).loc["Model"]
    assert_allclose(found.loc["score", "r2"], r2_score(y["score"], new["score"], sample_weight=w))
    seen = y["ill"].notna().to_numpy()
    for name, score in {
        "log_loss": log_loss,
        "auc": roc_auc_score,
        "brier": brier_score_loss,
    }.items():
        expected = score(y["ill"][seen] == "yes", new["ill"][seen], sample_weight=w[seen])
        assert_allclose(found.loc["ill", name], expected)
    chances = new[["kind[p]", "kind[q]", "kind[r]"]]
    assert_allclose(found.loc["kind", "log_loss"], log_loss(y["kind"], chances, sample_weight=w))
    area = roc_auc_score(y["kind"], chances, sample_weight=w, multi_class="ovr")
    assert_allclose(found.loc["kind", "auc"], area)
    # Medians past the follow-up would tie.
    days, risk = y["days"].to_numpy(), fit.result_.latent(X.iloc[TEST].to_numpy())[0][:, -1]
    pairs = (days[:, None] < days) * y[["died"]].to_numpy() * np.outer(w, w)
    agreed = (pairs * (risk[:, None] > risk)).sum() / pairs.sum()
    assert_allclose(found.loc["days", "concordance"], agreed)
    assert result.summary().columns.tolist() == ["r2", "log_loss", "concordance", "std_error"]
    own = result.predictions.query("method == 'Model' & level == 'yes'")
    assert_allclose(own["predicted"], new["ill"])
    assert_allclose(own["observed"], y["ill"].map({"no": 0, "yes": 1}))


def test_each_rival_takes_the_responses_that_suit_it_and_names_the_rest(data):
    X, Y, _ = data
    every = ["Lasso", "Mean-Lasso", "Mean-Ridge", "Mean-ElasticNet"]
    methods = {name: name for name in [*every, "Boosted-Trees", "Random-Forest", "Multi-DISCOM"]}
    methods["logistic"] = make_pipeline(SimpleImputer(), LogisticRegression())
    result = compare(X, Y, families=FAMILIES, methods=methods, cv=[(TRAIN, TEST)])
    taken = result.scores.groupby("method")["response"].agg(list).to_dict()
    assert taken == {name: ["score", "ill", "kind", "days"] for name in every} | {
        "Boosted-Trees": ["score", "ill", "kind"],
        "Random-Forest": ["score", "ill", "kind"],
        "Multi-DISCOM": ["score"],
        "logistic": ["ill", "kind"],
    }
    assert (result.scores[["r2", "auc", "concordance"]].min() > [0.4, 0.7, 0.75]).all()
    assert result.predictions.query("response == 'score'")["predicted"].max() == 1
    assert "Boosted-Trees has no score for 'days'" in repr(result) and not result.failures
    assert "Multi-DISCOM" not in result.summary(False, "log_loss").index
    assert set(result.differences("logistic")["measure"]) == {"log_loss"}


def test_a_level_that_the_training_rows_lack_is_left_out_of_every_score(data):
    X, Y, _ = data
    Y.loc[TEST[0], "kind"] = "a"
    options = {"model": MultiDISCOM(0.05), "methods": "Boosted-Trees", "cv": [(TRAIN, TEST)]}
    found = compare(X, Y["kind"], **options).scores["log_loss"]
    expected = compare(X, Y["kind"].replace("a", None), **options).scores["log_loss"]
    assert len(found) == 2
    assert_allclose(found, expected, rtol=0.1)  # the trees' folds differ
    assert_allclose(found[0], expected[0])


def test_without_a_model_two_numbers_are_numbers_unless_families_says_otherwise(data):
    X, y = data[0], (data[1]["score"] > 0) + 1
    methods = {"ridge": make_pipeline(SimpleImputer(), Ridge()), "ours": MultiDISCOM(0.05)}
    result = compare(X, y, methods=methods, cv=[(TRAIN, TEST)])
    assert (result.summary()["r2"] > 0.3).all() and "families='auto'" in repr(result)
    result = compare(X, y, methods=methods, families="auto", cv=[(TRAIN, TEST)])
    assert result.measures == {"score": "log_loss"} and set(result.failures) == {"ridge"}
