"""Proportional hazards, with causes, entry, strata and ties, against independent fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

import multidiscom as md
from multidiscom.families import Law, incidence
from multidiscom.persistence import from_bytes, to_bytes

WHOLE = md.Survival("status", censored="alive", entry="start", strata="site")


def cohort(seed, n=600, step=0.0):
    """Two causes, with hazards that differ by site in their shape, in subjects who enter late."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), "c": rng.integers(0, 2, n)})
    site, start = rng.choice(["bern", "cork"], n), rng.uniform(0, 1, n) * (rng.random(n) < 0.5)
    power = np.where(site == "bern", 2, 0.7)[:, None]
    waits = rng.exponential([2, 3], (n, 2)) / np.exp(X @ [[0.7, 0], [-0.4, 0.5], [0.5, 0]])
    ends = np.c_[start + rng.uniform(0, 4, n), (start[:, None] ** power + waits) ** (1 / power)]
    days, status = ends.min(axis=1), np.array(["alive", "relapse", "death"])[ends.argmin(axis=1)]
    if step:
        days, start = np.ceil(days / step) * step, np.floor(start / step) * step
    return X, pd.DataFrame({"days": days, "status": status, "start": start, "site": site})


def fit(X, Y, family=WHOLE, model=None):
    model = md.MultiDISCOM(0, 0) if model is None else model
    return model.set_params(families={"days": family}).fit(X, Y[["days", *family.columns.values()]])


@pytest.mark.parametrize("step", [0, 0.05, 0.25])
def test_each_cause_has_coxs_coefficients(step):
    X, Y = cohort(0, step=step)
    model = fit(X, Y)
    effects = md.infer(model, X, Y).set_index("response")
    assert model.schema_.latent_names == ["days[death]", "days[relapse]"]
    for k, cause in enumerate(["death", "relapse"]):
        # statsmodels has a subject at risk at its entry, and survival only after it.
        given = {"entry": Y["start"] + 1e-9, "strata": Y["site"], "ties": "efron"}
        oracle, own = (
            PHReg(Y["days"], X, Y["status"] == cause, **given).fit(),
            effects.loc[f"days[{cause}]"],
        )
        for found in (model.coef_[k], own["estimate"], np.log(own["ratio"])):
            assert (np.abs(found - oracle.params) < 0.1 * oracle.bse).all()
        assert_allclose(own["std_error"], oracle.bse, rtol=0.15)
        assert set(own["events"]) == {(Y["status"] == cause).sum()}


def test_statuses_are_read_as_they_come():
    X, Y = cohort(1, 150)
    died = Y["status"] != "alive"
    plain = fit(X, Y.assign(status=died), md.Survival("status")).coef_
    words = Y["status"].map({"alive": "well", "relapse": "ill", "death": "ill"})
    for status, censored in [
        (died + 1, 1),
        (~died, True),
        (1.0 - died, 1),
        (words.mask(~died & (X["c"] == 1), "lost"), ["well", "lost"]),
    ]:
        model = fit(X, Y.assign(status=status), md.Survival("status", censored=censored))
        assert_allclose(model.coef_, plain, atol=1e-6)


@pytest.mark.parametrize("step", [0, 0.5])
def test_mean_incidence_is_aalen_johansens_with_an_absent_modality(step):
    X, Y = cohort(2, 3000, step)
    X, Y = (each[Y["start"] == 0] for each in (X.assign(a=X["a"].mask(X.index % 2 == 0)), Y))
    model, times = fit(X, Y, md.Survival("status", censored="alive")), [0.5, 1, 2, 3]
    oracle = CumIncidenceRight(Y["days"], Y["status"].map({"alive": 0, "death": 1, "relapse": 2}))
    at, total = np.searchsorted(oracle.times, times, "right") - 1, model.predict_survival(X, times)
    for k, cause in enumerate(["death", "relapse"]):
        total += (found := model.predict_incidence(X, times, cause=cause))
        assert (np.abs(found.mean() - oracle.cinc[k][at]) < oracle.cinc_se[k][at]).all()
    assert_allclose(total, 1)


def test_a_curve_goes_flat_after_a_cure_and_stops_with_the_follow_up():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    event = np.where(X[:, 0] + rng.normal(size=1500) > 1, 300 * rng.weibull(1.5, 1500), np.inf)
    end = rng.uniform(500, 3650, 1500)
    Y = pd.DataFrame({"days": np.minimum(event, end), "status": event < end})
    model, oracle = (
        fit(X, Y, md.Survival("status"), md.MultiDISCOMCV()),
        SurvfuncRight(Y["days"], Y["status"]),
    )
    found = model.predict_survival(X, [*oracle.surv_times, 3500]).mean().to_numpy()
    assert (
        np.abs(found - oracle.surv_prob[[*range(found.size - 1), -1]])[:-1]
        < 2 * oracle.surv_prob_se
    ).all()
    assert found[-1] == pytest.approx(oracle.surv_prob[-1], abs=0.01)
    with pytest.warns(md.DataWarning, match="follow-up ends before 4000"):
        assert model.predict_survival(X, [4000]).isna().all(axis=None)
    medians, reached = model.predict(X)[:, 0], model.predict_survival(X, [3600])[3600] < 0.5
    assert 0 < reached.mean() < 0.5 and (np.isinf(medians) == ~reached).all()
    assert md.infer(model, X, Y, horizon=3000)["effect"].notna().all()


def test_unequal_follow_up_gives_no_effect():
    rng, n = np.random.default_rng(0), 10_000
    X = pd.DataFrame({"a": rng.normal(size=n), "late": rng.integers(0, 2, n)})
    event, end = rng.exponential(2500, n) / np.exp(X["a"]), np.where(X["late"], 90, 4000)
    Y = pd.DataFrame({"days": np.minimum(event, end), "status": event < end})
    found = md.infer(fit(X, Y, md.Survival("status"), md.MultiDISCOM(9)), X, Y).iloc[1]
    assert abs(found["estimate"]) < 2 * found["std_error"]


def test_the_check_finds_an_effect_that_wanes():
    rng, n = np.random.default_rng(0), 1000
    X = pd.DataFrame({"early": rng.integers(0, 2, n), "steady": rng.normal(size=n)})
    days = (rng.exponential(size=n) / np.exp(X["steady"] / 2)) ** np.where(X["early"], 1.6, 1)
    Y = pd.DataFrame({"days": days.clip(upper=2), "status": days < 2})
    X.loc[::3, "steady"] = np.nan
    early, steady = md.infer(fit(X, Y, md.Survival("status")), X, Y)["ph_p_value"]
    assert early < 1e-6 and steady > 0.05


def test_new_rows_give_their_strata_and_a_saved_model_no_ones_time():
    X, Y = cohort(3)
    X.loc[::2, "a"] = np.nan
    model = fit(X, Y, model=md.MultiDISCOMCV())
    assert model.cv_results_["converged"].all() and model.score(X, Y) > 0.25
    loaded = from_bytes(content := to_bytes(model))
    for kept in (content, pickle.dumps(model)):
        assert not any(time.tobytes() in kept for time in Y["days"].to_numpy())
    bern, cork = (loaded.predict_survival(X.assign(site=s), [0.3, 2]) for s in ("bern", "cork"))
    assert_allclose(bern, model.predict_survival(X.assign(site="bern"), [0.3, 2]))
    assert (np.sign(bern - cork) == [1, -1]).all(axis=None)
    with pytest.warns(md.DataWarning, match="no column 'site'"):
        share = (Y["site"] == "bern").mean()
        assert_allclose(model.predict_survival(X, [0.3, 2]), share * bern + (1 - share) * cork)
    with pytest.raises(md.InputError, match=r"'site' of response 'days'.*never saw: 'oslo'"):
        model.predict_survival(X.assign(site="oslo"), [1])
    with pytest.raises(md.InputError, match="cause must be one of 'death', 'relapse'"):
        model.predict_incidence(X.join(Y["site"]), [1])


def test_small_strata_tune_and_those_with_few_events_share_a_baseline():
    X, Y = cohort(4, 300)
    Y["site"] = np.r_[["x"] * 4, ["y"] * 4, np.arange(292) % 4].astype(str)
    with pytest.warns(md.DataWarning, match="'x', 'y' of 'days' share one baseline"):
        model = fit(X, Y, model=md.MultiDISCOMCV(penalty="l1", lambdas_c=1))
    assert model.cv_results_["converged"].all() and model.cv_results_["score"].max() < 10


def test_uneven_weights_leave_the_curve_to_the_weighted_data():
    X, Y = cohort(5, 800)
    Y["status"], weight = Y["status"] != "alive", np.random.default_rng(0).lognormal(0, 1.5, 800)
    model = md.MultiDISCOM(9, families={"days": md.Survival("status")})
    found = model.fit(X, Y[["days", "status"]], weight).predict_survival(X[:1], [0.5, 1, 2])
    oracle = SurvfuncRight(Y["days"], Y["status"], freq_weights=weight)
    assert_allclose(
        found.iloc[0], np.interp([0.5, 1, 2], oracle.surv_times, oracle.surv_prob), atol=0.03
    )


def test_concordance_counts_the_pairs_at_risk_together():
    X, Y = cohort(6, 200, 0.1)
    model, agreed = fit(X, Y), []
    days, start, site = (Y[name].to_numpy() for name in ("days", "start", "site"))
    for cause, risk in zip(["death", "relapse"], model.coef_ @ X.to_numpy().T, strict=True):
        for i in np.flatnonzero(ended := Y["status"] == cause):
            later = (days > days[i]) | ((days == days[i]) & ~ended)
            agreed += [*(risk[i] > risk[later & (start < days[i]) & (site == site[i])])]
    assert model.score(X, Y) == pytest.approx(2 * np.mean(agreed) - 1)


@pytest.mark.parametrize(
    ("rows", "change", "family", "message"),
    [
        (
            [7],
            {"start": 99.0},
            WHOLE,
            "'days' has an entry in 'start' .* after its exit, 99, in row 7",
        ),
        ([7], {"start": np.nan}, WHOLE, "'days' has an entry in 'start' that is blank"),
        ([7, 8], {"status": "stroke"}, WHOLE, "'days' has 2 events of the cause 'stroke'"),
        ([], {}, md.Survival("status", censored="Alive"), "'days' has censored='Alive', but"),
        ([], {}, md.Survival("status"), "'status' of response 'days' .*censored="),
        ([], {}, md.Survival("status", censored="alive", link="probit"), "'days': a probit has no"),
    ],
)
def test_bad_input_names_the_response(rows, change, family, message):
    X, Y = cohort(0, 200)
    for name, value in change.items():
        Y.loc[rows, name] = value
    with pytest.raises(md.InputError, match=message):
        fit(X, Y, family)


def test_two_times_that_censor_each_other_point_to_competing_risks():
    X, Y = cohort(0, 200)
    both = Y[["days"]].assign(again=Y["days"], u=Y["status"] == "death", v=Y["status"] == "relapse")
    model = md.MultiDISCOM(families={"days": md.Survival("u"), "again": md.Survival("v")})
    with pytest.raises(md.InputError, match=r"competing risks.*predict_incidence"):
        model.fit(X, both)
    visits = [cohort(seed, 200, 1)[1] for seed in (1, 2)]
    ends = {name: each["days"].clip(upper=3) for name, each in zip(both, visits, strict=False)}
    assert model.fit(X, both.assign(**ends)).converged_


def test_heavy_ties_do_not_weaken_a_marker_that_is_often_absent():
    rng, n = np.random.default_rng(0), 8000
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    days = np.ceil(rng.exponential(4, n) / np.exp(X @ [0.4, -0.7]))
    Y = pd.DataFrame({"days": days.clip(upper=8), "status": days <= 8})
    X.loc[::2, "b"] = np.nan
    model = fit(X, Y, md.Survival("status"))
    assert_allclose(
        [model.coef_[0], md.infer(model, X, Y)["estimate"]], [[0.4, -0.7]] * 2, atol=0.03
    )


@pytest.mark.parametrize("link", ["cloglog", "probit"])
@pytest.mark.parametrize("survivors", [0, 1])
def test_a_last_time_that_hardly_anyone_outlives(link, survivors):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    days = rng.exponential(2, 400) / np.exp(X["a"] - X["b"])
    X.loc[::2, "a"], Y = np.nan, pd.DataFrame({"days": days.clip(upper=4), "status": True})
    Y.loc[Y["days"].idxmax(), "status"] = not survivors
    model = fit(X, Y, md.Survival("status", link=link), md.MultiDISCOMCV())
    assert model.converged_ and model.cv_results_["converged"].all()
    found = model.predict_survival(X, [3, 4.0]).mean()
    assert_allclose(found, [(Y["days"] > 3).mean(), 0], atol=0.03)
    assert md.infer(model, X, Y[["days", "status"]])["estimate"].notna().all()


@pytest.mark.parametrize("hidden", [[[0.04, 0.02], [0.02, 0.01]], [[1.5, -0.3], [-0.3, 0.2]]])
def test_few_nodes_give_an_incidence_to_five_decimals(hidden):
    law = Law(np.array([[0.3, -0.5]]), np.array([hidden]), np.eye(2), np.empty(0))
    grid = np.outer(np.linspace(0, 1, 5), [0.7, 0.4])
    found = incidence.incidence(law, grid, grid[-1:], np.array([3]), 0).item()
    z = np.linspace(-7, 7, 201)
    normal = np.stack(np.meshgrid(z, z), -1).reshape(-1, 2)
    root = np.linalg.cholesky(law.hidden[0] + 1e-12 * np.eye(2))
    rates = np.exp(law.mean + normal @ root.T) * grid[-1]
    chances = rates[:, 0] / rates.sum(axis=1) * -np.expm1(-rates.sum(axis=1))
    exact = np.average(chances, weights=np.exp(-(normal**2).sum(axis=1) / 2))
    assert found == pytest.approx(exact, abs=2e-5)
