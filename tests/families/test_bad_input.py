import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import multidiscom as md
from tests.families.conftest import FAMILIES, draw

X, Y = draw(0, 120)
DAYS = {"days": FAMILIES["days"]}
TIMES = Y[["days", "died"]]


@pytest.mark.parametrize(
    ("responses", "families", "message"),
    [
        (Y[["ill"]].assign(ill="no"), "auto", "'ill' has only the level 'no'"),
        (Y[["ill"]].assign(ill=0), "binary", "'ill' has only the level 0"),
        (Y[["kind"]], "binary", "'kind' has 3 levels"),
        (Y[["kind"]], "ordinal", "'kind' is ordinal, but its labels"),
        (Y[["kind"]], "poisson", "family of 'kind' must be"),
        (Y[["kind"]], {"knd": "classes"}, "names 'knd'"),
        (Y[["score"]], md.Censored(lower=1), "'score' has fewer than two different values"),
        (TIMES.assign(died=0), DAYS, "'days' has no events"),
        (TIMES.assign(days=Y["days"] - 20), DAYS, "'days' has a negative"),
        (TIMES.assign(died=Y["died"] + 1), DAYS, "'died' of response 'days' has .*censored="),
        (TIMES.assign(days=5.0), DAYS, "'days' fall at too few different times"),
        (TIMES, "auto", "'days' and 'died' look like a time and its status"),
        (Y[["days"]], DAYS, "names 'died'"),
    ],
)
def test_errors_name_the_response(responses, families, message):
    with pytest.raises(md.InputError, match=message):
        md.MultiDISCOMCV(families=families).fit(X, responses)


def test_the_classifier_names_a_lone_class():
    with pytest.raises(md.InputError, match="only one class, 'well'"):
        md.MultiDISCOMClassifier().fit(X, ["well"] * len(X))


def test_an_unnamed_time_and_status_do_not_pass_silently():
    with pytest.warns(md.DataWarning, match="look like a time"):
        md.MultiDISCOM().fit(X, TIMES.to_numpy(float))
    declared = md.MultiDISCOM(families={"days": "continuous"}, moments="likelihood")
    assert declared.fit(X, TIMES).families_ == {"days": "continuous", "died": "binary"}


def test_new_data_and_requests(mixed):
    model, X, Y = mixed
    with pytest.raises(md.InputError, match="'kind' has levels that the fit never saw: 'w'"):
        model.score(X, Y.assign(kind="w"))
    with pytest.raises(md.InputError, match="one of 'ill', 'grade', 'kind'; got 'volume'"):
        model.predict_probabilities(X, "volume")
    with pytest.raises(md.InputError, match="times must be"):
        model.predict_survival(X, [-1])
    with pytest.raises(md.InputError, match="no interval"):
        md.MultiDISCOM().fit(X, Y["ill"]).predict_interval(X)
    with pytest.raises(md.InputError, match="Censored needs"):
        md.Censored(3, 2)


@pytest.mark.parametrize("params", [{"moments": "pairwise"}, {"precision": "two_step"}])
def test_settings_that_need_numbers(params):
    with pytest.raises(md.InputError, match="'ill' is not continuous"):
        md.MultiDISCOMCV(**params).fit(X, Y["ill"])


def test_the_published_estimator_keeps_numbers_continuous():
    y = 1.0 * Y["died"]
    assert md.MultiDISCOM().fit(X, y).families_ == {"died": "continuous"}
    assert md.MultiDISCOMCV(moments="pairwise").fit(X, y).families_ == {"died": "continuous"}
    assert md.MultiDISCOMCV().fit(X, y).families_ == {"died": "binary"}


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.ConvergenceWarning")
def test_separation_gives_a_finite_fit_and_a_warning():
    model = md.MultiDISCOM(0, 0, families="binary")
    y = (X["a"] > 0).rename("ill")
    with pytest.warns(md.DataWarning, match="separate the levels of 'ill'"):
        model.fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert ((model.predict(X) > 0.5) == y).all()


def test_a_covariate_that_separates_is_held_by_its_prior():
    y = (X["a"] > 0).rename("ill")
    model = md.MultiDISCOMCV(covariates=["a"]).fit(X, y)
    assert model.converged_ and 3 < model.coef_[0] < 10
    assert ((model.predict(X) > 0.5) == y).mean() > 0.98


@pytest.mark.parametrize("family", ["binary", "ordinal", "classes"])
def test_a_level_that_one_subject_has(family):
    y = np.where(np.arange(120) == 0, 2, 1 * (X["a"] + X["b"] > 0) * (family != "binary"))
    y[1:9] = 0
    model = md.MultiDISCOMCV(families=family).fit(X, y)
    assert 0 < model.predict_probabilities(X)[2].mean() < 0.03


def test_a_response_that_few_have_harms_no_other():
    X, Y = draw(1, 400)
    few = Y[["volume", "ill"]].assign(rare=pd.Series(["a", "b", "a"]))
    with pytest.warns(md.DataWarning, match="too few values.*'rare'"):
        model = md.MultiDISCOM(0.02, 0.02).fit(X, few)
    alone = md.MultiDISCOM(0.02, 0.02).fit(X, few[["volume", "ill"]])
    assert_allclose(model.predict(X)[:, :2], alone.predict(X), atol=0.05)
    assert_allclose(model.predict(X)[:, 2], 1 / 3, atol=0.1)


@pytest.mark.parametrize("families", ["auto", {"died": "binary"}])
def test_chunks_refuse_a_family_at_once(families):
    def chunks():
        yield X.assign(died=1.0 * Y["died"])
        pytest.fail("A second chunk was read.")

    with pytest.raises(md.InputError, match="'died' is not continuous, so it needs the rows"):
        md.MultiDISCOMCV(families=families).fit_chunks(chunks(), "died")


def test_chunks_sorted_by_a_binary_response_are_not_fitted_as_numbers():
    table = X.assign(died=1.0 * Y["died"]).sort_values("died")
    chunks = [table[:10], table[10:]]
    with pytest.raises(md.InputError, match="'died' is not continuous"):
        md.MultiDISCOMCV().fit_chunks(chunks, "died")
    model = md.MultiDISCOMCV(families="continuous").fit_chunks(chunks, "died")
    assert model.families_ == {"died": "continuous"}
