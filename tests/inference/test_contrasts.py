"""Means and risks with everyone set to a value."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import norm

import multidiscom as md

FAMILIES = {"ill": "binary", "falls": md.Count(dispersion=0)}


def fitted(formula, table, **settings):
    model = md.from_formula(formula, table, md.MultiDISCOM(0.2, tol=0.01), **settings)
    return model, table, table


@pytest.mark.parametrize("response", ["y", "ill", "falls"])
def test_it_equals_marginaleffects(study, r_answers, response):
    families = {response: FAMILIES.get(response, "continuous")}
    given = fitted(f"{response} ~ dose * sex + I(dose**2) + age + marker", study, families=families)
    whole, parts = (md.contrast(*given, "dose", [1, 3], by=by) for by in (None, "sex"))
    expected = r_answers["contrasts"][response]
    # These errors also count the sampling of the subjects who are averaged over.
    for found, own in ((whole, expected["difference"]), (parts, expected["by_sex"])):
        assert_allclose(found.difference, own["estimate"], 1e-4)
        assert_allclose(found.std_error, own["std.error"], 0.03)
    ratio = expected["log_ratio"]
    assert_allclose(np.log(whole.ratio), ratio["estimate"], 1e-4)
    assert_allclose(np.log(whole.ratio_upper / whole.ratio) / 1.97, ratio["std.error"], 0.03)
    z = np.divide(*expected["between"].values())
    assert_allclose(norm.isf(parts.p_subgroups / 2), abs(z[0]), 0.03)


def test_subgroups_get_their_own_slopes_without_a_formula(study):
    X = study[["age", "sex", "dose"]]
    model = md.MultiDISCOM(0.2).fit(X, study.y, sample_weight=study.w)
    found = md.contrast(model, X, study.y, "dose", [1, 2, 3], by="sex", sample_weight=study.w)
    fit = smf.wls("y ~ dose * sex + age", study, weights=study.w).fit(cov_type="HC2")
    slopes = fit.params["dose"] + np.array([0, fit.params["dose:sex[T.m]"]])
    assert_allclose(found.difference, np.kron(slopes, [1, 2]))
    assert_allclose(norm.isf(found.p_subgroups / 2), fit.tvalues["dose:sex[T.m]"], 0.02)
    men = study[study.sex == "m"]
    assert found["mean"][3] == pytest.approx(np.average(fit.predict(men.assign(dose=3)), 0, men.w))
    lines = md.plot.dose_response(found)[0].lines
    assert_allclose(lines[-1].get_ydata(), slopes[1] * np.arange(3))


def test_a_factor_gives_the_effect_of_infer_for_every_family(study):
    study.loc[::3, "marker"] = np.nan
    Y = study[["y", "ill", "falls", "days", "died"]].assign(
        grade=pd.qcut(study.y, 3),
        kind=np.array(list("abc"))[study.falls % 3],
        top=study.y.clip(0, 11),
    )
    families = {"days": md.Survival("died"), "top": md.Censored(upper=11), "kind": "classes"}
    families |= FAMILIES | {"grade": "ordinal"}
    X, Y = study[["sex", "dose", "marker"]], Y.assign(grade=Y.grade.cat.codes)
    model = md.MultiDISCOM(0.3, families=families, precision="identity", tol=0.1).fit(X, Y)
    settings = {"horizon": 1, "groups": study.index // 2}
    found = md.contrast(model, X, Y, "sex", **settings)
    expected = md.infer(model, X, Y, predictors="sex", **settings)
    assert_allclose(found.difference, expected.effect, atol=1e-5)
    assert_allclose(found.difference_upper, expected.effect_upper, atol=1e-5)
    assert_allclose(found.ratio, found["mean"] / found.reference_mean)
    assert found["mean"].iloc[-1] == pytest.approx(found["mean"][0], 0.01)


def test_with_gaps_the_error_of_a_ratio_is_the_jackknifes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["dose", "scan"]).assign(arm=[0, 1] * 300)
    X["scan"] += X.dose + X.arm
    y = 6 + 2 * X.dose + X.scan + rng.normal(size=600) / 2
    X.loc[rng.random(600) < 0.5, "scan"], y = np.nan, y.clip(lower=0).rename("y")
    model = md.MultiDISCOM(0.1).fit(X, y)

    def logs(rows):
        return np.log(
            md.contrast(model, X[rows], y[rows], "dose", [-1.5, 1], by="arm").filter(like="ratio")
        )

    whole, others = logs(X.index >= 0), np.array([logs(X.index != i).ratio for i in X.index])
    assert_allclose((whole.ratio_upper - whole.ratio) / 2, others.std(0) * 599**0.5, 0.1)


def test_bad_questions(study):
    given = fitted("y ~ log(dose + 1) + I(dose**2) + sex + age", study)
    for question, message in [
        (("dosage", [1, 2]), "must name one predictor"),
        (("dose",), "two or more values"),
        (("dose", [1, 1]), "each once"),
        (("dose", [1, "high"]), "must be numbers"),
        (("sex", ["f", "x"]), "no level 'x'"),
    ]:
        with pytest.raises(md.InputError, match=message):
            md.contrast(*given, *question)
    with pytest.raises(md.InputError, match="Cut it into a factor"):
        md.contrast(*given, "sex", by="age")
    with pytest.warns(md.DataWarning) as caught:
        assert md.contrast(*given, "dose", [1, -5]).difference.isna().all()
    assert "extrapolates" in str(caught[0].message) and "undefined" in str(caught[1].message)


def test_risks_of_causes_that_tie_are_the_shares_that_were_seen():
    rng, n = np.random.default_rng(3), 5000
    X = pd.DataFrame({"marker": rng.normal(size=n), "treated": rng.integers(2, size=n)})
    rates = np.exp([0.3 * X.marker + X.treated / 2 - 1, np.full(n, -1)])
    times = np.vstack((np.full(n, 3), rng.exponential(1 / rates)))
    Y = pd.DataFrame({"years": np.ceil(times.min(axis=0)), "status": times.argmin(axis=0)})
    model = md.MultiDISCOM(0.01, families={"years": md.Survival("status", censored=0)}).fit(X, Y)
    seen = [((Y.status == k) & (Y.years == 1))[X.treated == 1].mean() for k in (1, 2)]
    # Each cause's own hazard alone would fall short by 0.05.
    assert_allclose(md.contrast(model, X, Y, "treated", horizon=1)["mean"], seen, atol=0.02)


def test_subgroups_that_are_missing_at_random_and_coded_by_large_numbers():
    rng, n = np.random.default_rng(0), 10_000
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["age", "dose"])
    later = 2 * X.age > rng.logistic(size=n)
    y = (5 + X.age / 2 + later * X.dose).to_numpy() + rng.normal(size=n)
    X["wave"] = (202001.0 + later).mask(1.5 * X.age > rng.logistic(size=n))
    found = md.contrast(md.MultiDISCOM(0.02).fit(X, y), X, y, "dose", [0, 1], by="wave")
    assert_allclose(found.difference, [0, 1], atol=0.06)
    assert_allclose(found.reference_mean, (5 + X.age / 2).groupby(later).mean(), atol=0.1)


def test_a_horizon_by_name_and_the_mean_before_censoring():
    rng = np.random.default_rng(0)
    X, times = rng.normal(size=(300, 2)), rng.exponential(size=(2, 300))
    Y = pd.DataFrame({"days": times.min(0), "died": times.argmin(0), "score": X[:, 0] + times[0]})
    families = {"days": md.Survival("died"), "score": md.Censored(upper=2)}
    given = md.MultiDISCOM(0.1, families=families).fit(X, Y), X, Y, 0, [0, 1]
    found = md.contrast(*given, horizon={"days": 0.5})
    assert found.measure.tolist() == ["risk of died by 0.5", "mean before censoring"]
    with pytest.raises(md.InputError, match="'weeks', which is not a response"):
        md.contrast(*given, horizon={"weeks": 1})
