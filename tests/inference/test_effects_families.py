"""Effects on responses that are not continuous, against independent fits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import ndtr
from statsmodels.miscmodels.ordinal_model import OrderedModel

import multidiscom as md
from multidiscom.inference import reasons
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.moves import moves
from multidiscom.inference.outcomes import Outcome
from multidiscom.inference.regression import Regression
from multidiscom.inference.regressions import Regressions
from multidiscom.inference.sandwich import Sandwich
from multidiscom.missingness.drivers import Missingness, Split

pytestmark = pytest.mark.filterwarnings("ignore::multidiscom.MultiDISCOMWarning")
FAMILIES = {
    "ill": md.Binary("probit"),
    "rare": "binary",
    "grade": md.Ordinal("probit"),
    "score": md.Censored(upper=1),
    "days": md.Survival(event="died", link="probit"),
    "kind": "classes",
}
NUMBERS = ["estimate", "std_error", "lower", "upper", "effect", "effect_lower", "effect_upper"]
BETA = np.array([0.8, -0.5, 0.0, 0.6])


def draw(n=400, seed=0, absent=0.0):
    """Every family has the slopes BETA; the classes b and c have BETA and 0 against a."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, 4)) + 0.6 * rng.normal(size=(n, 1))) / 1.2
    z = (X @ BETA)[:, None] + rng.normal(size=(n, 5))
    utility = np.c_[np.full(n, 0.8), X @ BETA, np.zeros(n)] + rng.normal(size=(n, 3)) / np.sqrt(2)
    time, end = np.exp(z[:, 4]), rng.exponential(5, n)
    Y = pd.DataFrame(
        {
            "level": z[:, 0],
            "ill": 1.0 * (z[:, 1] > 0.3),
            "grade": np.digitize(z[:, 2], [-1, 0, 1]),
            "score": np.minimum(z[:, 3], 1),
            "days": np.minimum(time, end),
            "died": time < end,
            "kind": utility.argmax(axis=1),
        }
    )
    X[rng.random(n) < absent, 3] = np.nan
    return X, Y, rng


def fitted(X, Y, **options):
    families = {name: family for name, family in FAMILIES.items() if name in Y}
    return md.MultiDISCOM(1.0, 1.0, families=families, tol=0.01, **options).fit(X, Y)


def run(X, Y, **options):
    return md.infer(fitted(X, Y), X, Y, **options)


def test_probit_and_its_average_risk_differences():
    X, Y, _ = draw()
    X[:, 1] = X[:, 1] > 0
    found = run(X, Y[["ill"]])
    oracle = sm.Probit(Y["ill"], sm.add_constant(X)).fit(disp=0, cov_type="HC0")
    assert_allclose(found["estimate"], oracle.params[1:], atol=1e-5)
    design, bread = oracle.model.exog, np.linalg.inv(-oracle.model.hessian(oracle.params))
    working = -oracle.model.hessian_factor(oracle.params)
    leverage = working * np.einsum("ij,jk,ik->i", design, bread, design)
    squares = (oracle.model.score_obs(oracle.params) @ bread) ** 2
    variance = 1 / (1 - leverage) @ squares
    assert_allclose(found["std_error"], np.sqrt(variance[1:]), rtol=1e-4)
    margins = oracle.get_margeff(dummy=True)
    assert_allclose(found["effect"], margins.margeff, atol=1e-5)
    assert_allclose(found["effect_upper"] - found["effect"], 2 * margins.margeff_se, rtol=0.08)
    assert set(found["scale"]) == {"probit"}
    assert set(found["measure"]) == {"difference in risk of 1"}


def test_a_factors_levels_are_each_compared_with_the_reference():
    X, Y, rng = draw()
    frame = pd.DataFrame({"a": X[:, 0], "site": rng.choice(list("uuvw"), len(X))})
    design = sm.add_constant(pd.get_dummies(frame, drop_first=True, dtype=float))
    oracle = sm.Probit(Y["ill"], design).fit(disp=0)
    risks = [oracle.predict(design.assign(site_v=v, site_w=w)).mean() for v, w in np.eye(3)[:, 1:]]
    assert_allclose(
        run(frame, Y[["ill"]])["effect"][1:], np.subtract(risks[1:], risks[0]), atol=1e-5
    )


def test_ordered_probit():
    X, Y, _ = draw()
    found, oracle = run(X, Y[["grade"]]), OrderedModel(Y["grade"], X).fit(method="newton", disp=0)
    assert_allclose(found["estimate"], oracle.params[:4], atol=1e-5)
    cut = oracle.model.transform_threshold_params(oracle.params)[2]
    density = stats.norm.pdf(X @ oracle.params[:4] - cut).mean()
    assert_allclose(found["effect"], density * oracle.params[:4], atol=1e-5)
    assert set(found["measure"]) == {"difference in risk of 2 or above"}


@pytest.mark.parametrize(
    ("side", "limits"), [("left", (17, None)), ("right", (None, 20)), ("both", (16, 21))]
)
def test_survreg(side, limits):
    stored = Path(__file__).parents[1] / "families"
    table = pd.read_csv(stored / "survreg.csv")
    X, y = table[["x1", "x2"]], table["y"].clip(*limits)
    found = md.infer(md.MultiDISCOM(families=md.Censored(*limits)).fit(X, y), X, y)
    oracle = json.loads((stored / "survreg.json").read_text())[side]
    assert_allclose(found["estimate"], oracle[1:3], atol=1e-5)
    assert_allclose(found["effect_lower"], found["lower"])


def test_classes_are_near_the_exact_multinomial_probit():
    X, Y, _ = draw(600)
    design, y = sm.add_constant(X), Y["kind"].to_numpy()
    nodes, mass = np.polynomial.hermite_e.hermegauss(30)

    def loss(theta):
        utility = np.sqrt(2) * np.c_[0 * y, design @ theta.reshape(2, 5).T]
        lead = utility[np.arange(y.size), y, None] - utility
        return -np.log((ndtr(lead[..., None] + nodes).prod(axis=1) / ndtr(nodes)) @ mass).sum()

    oracle = optimize.minimize(loss, np.zeros(10)).x.reshape(2, 5)
    found = run(X, Y[["kind"]])
    assert found["response"][:2].tolist() == ["kind[1 vs 0]", "kind[2 vs 0]"]
    assert_allclose(found["estimate"], oracle[:, 1:].T.ravel(), rtol=0.005, atol=1e-3)


def test_every_family_finds_the_truth_with_an_absent_modality():
    X, Y, _ = draw(4000, absent=0.6)
    found = run(X, Y, horizon=2)
    truth = np.outer(BETA, [1, 1, 1, 1, 1, 1, 0]).ravel()
    assert (np.abs(found["estimate"] - truth) < 3 * found["std_error"]).all()
    assert found["std_error"].max() < 0.06
    days = found[found["response"] == "days"]
    assert set(days["measure"]) == {"difference in risk of died by 2"}
    spread = np.sqrt(1 + (BETA @ BETA + 0.36 * BETA.sum() ** 2) / 1.44)
    assert_allclose(days["effect"], -BETA * stats.norm.pdf(np.log(2), 0, spread), atol=0.02)


@pytest.mark.parametrize(
    "families",
    [
        *({name: FAMILIES[name]} for name in ("ill", "score", "days", "kind")),
        {"grade": "ordinal"},
        {"grade": "count"},
        {"days": md.Survival("kind", censored=0, strata="ill")},
    ],
    ids=str,
)
def test_influence_is_the_derivative_in_a_rows_weight(families, monkeypatch):
    [(name, family)] = families.items()
    columns = [name, *getattr(family, "columns", {}).values()]
    monkeypatch.setattr(Outcome, "among", lambda self, *_: self)  # the clock is taken as fixed
    monkeypatch.setattr(LatentEquation, "_debiased", lambda self, _: self.point)
    for module in ("equation", "information"):
        monkeypatch.setattr(f"multidiscom.inference.{module}.TOLERANCE", 1e-9)
    X, Y, rng = draw(absent=0.5)
    X[:, 1] = np.where(rng.random(len(X)) < 0.2, np.nan, X[:, 1] > 0)
    if family == "count":
        Y[name] **= 2
    model = md.MultiDISCOM(1.0, 1.0, families=families, tol=0.01).fit(X, Y[columns])
    data = model.schema_.align(X, Y[columns])
    fits, some, seen = Regressions(model.result_, data, np.arange(4)), np.array([0, 1, 3]), []
    table, weight, (responses, outcome) = fits.table, fits.table.weight, fits._latent[4]

    def by_unit(self, combinations, influence, power):
        seen.append(influence.reshape(len(X), -1))
        return influence, influence[0], influence[0]

    monkeypatch.setattr(Sandwich, "by_unit", by_unit)

    def effects(factor):
        table.weight, split, every = weight * factor, Split(np.ones(len(X))), np.r_[:4, responses]
        seen.clear()
        fit = Regression(
            Missingness(table), split, every, responses, outcome, np.empty(0), 1, False
        )
        slopes = fit.slopes(some).values
        risks = fit.effects([own[0] for own in moves(data, table, some).values()])
        return np.vstack([slopes, *(numbers[0] for _, numbers in risks)]).ravel(), np.hstack(seen)

    nudge = 1e-3 * rng.normal(size=len(X))
    change = (effects(1 + nudge)[0] - effects(1 - nudge)[0]) / 2
    influence = effects(np.ones(len(X)))[1]
    size = 1e-3 * np.linalg.norm(influence, axis=0)
    assert_allclose(nudge @ influence / size, change / size, atol=0.02)


def test_many_regressors_lose_the_bias_of_cordeiro_and_mccullagh():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 30))
    y, design = 1.0 * (X.sum(axis=1) / 5 + rng.normal(size=800) > 0), sm.add_constant(X)
    plain = sm.Probit(y, design).fit(disp=0).params
    eta = design @ plain
    weight = stats.norm.pdf(eta) ** 2 / (ndtr(eta) * ndtr(-eta))
    solved = np.linalg.solve(design.T * weight @ design, design.T)
    bias = solved @ (weight * np.einsum("ij,ji->i", design, solved) * eta) / 2
    taken = plain[1:] - run(X, pd.DataFrame({"ill": y}))["estimate"]
    assert taken.mean() == pytest.approx(bias[1:].mean(), rel=0.15)


def test_row_order_weights_and_groups():
    X, Y, rng = draw(300, absent=0.4)
    model, counts = fitted(X, Y), rng.integers(0, 4, 300)
    order, again = rng.permutation(300), np.repeat(np.arange(300), counts)

    def numbers(model, rows, **options):
        part = Y.iloc[rows].reset_index(drop=True)
        return md.infer(model, X[rows], part, **options)[NUMBERS].to_numpy()

    every = np.arange(300)
    plain = numbers(model, every)
    assert np.isfinite(plain).all()
    assert_allclose(numbers(model, order), plain, atol=1e-5)
    assert_allclose(numbers(model, every, sample_weight=np.full(300, 1e-3)), plain, atol=1e-5)
    counted = fitted(X, Y, weight_type="frequency")
    assert_allclose(
        numbers(counted, every, sample_weight=counts), numbers(counted, again), atol=1e-4
    )
    twice = np.tile(every, 2)
    assert_allclose(numbers(model, twice, groups=twice)[:, 1], plain[:, 1], rtol=0.1)


def test_a_continuous_response_keeps_its_numbers_in_a_mixed_model():
    X, Y, _ = draw(absent=0.4)
    mixed, alone = run(X, Y), run(X, Y[["level"]])
    ratios = ["events", "ratio", "ratio_lower", "ratio_upper", "ph_p_value"]
    assert mixed[ratios[1:]].isna().all(axis=None)  # a probit has none
    assert list(mixed) == [*alone, "scale", "measure", *NUMBERS[4:], *ratios]
    assert_allclose(mixed[mixed["response"] == "level"][NUMBERS[:4]], alone[NUMBERS[:4]])


def test_covariance_and_joint_test_agree_with_the_table():
    X, Y, _ = draw(absent=0.4)
    model = fitted(X, Y)
    table, covariance = md.infer(model, X, Y), md.effect_covariance(model, X, Y)
    assert covariance.index.tolist() == list(
        zip(table["predictor"], table["response"], strict=True)
    )
    assert_allclose(np.sqrt(np.diag(covariance)), table["std_error"], rtol=1e-6)
    own = table.set_index(["predictor", "response"])["p_value"]["x2", "days"]
    assert md.joint_test(model, X, Y, "x2", "days")["p_value"][0] == pytest.approx(own)
    classes = md.joint_test(model, X, Y, "x0", "kind").iloc[0]
    assert classes["p_value"] < 1e-6
    assert 1 < classes["df"] <= 2
    assert md.joint_test(model, X, Y, "x2")["p_value"][0] > 0.01


def test_separation_and_few_events_give_reasons():
    X, Y, _ = draw()
    Y = Y[["level", "ill"]].assign(ill=1.0 * (X @ BETA > 0), rare=1.0 * (np.arange(400) < 7))
    model = fitted(X, Y)
    with pytest.warns(md.DataWarning, match="separate"):
        found = md.infer(model, X, Y)
    assert found["reason"].tolist() == ["", reasons.SEPARATED, reasons.FEW_EVENTS] * 4
    assert found.loc[found["reason"] != "", NUMBERS].isna().all(axis=None)


@pytest.mark.parametrize("left", [0.0, 1.0, np.nan])
def test_responses_with_nothing_to_tell_get_reasons(left):
    X, Y, _ = draw()
    model, barren = fitted(X, Y), Y.assign(died=False, ill=left, grade=left, score=left, kind=left)
    found = md.infer(model, X, barren)
    assert ((found["reason"] == "") == (found["response"] == "level")).all()


def test_a_level_without_events_costs_only_its_own_effect():
    X, Y, _ = draw()
    spared = (Y["ill"] == 0) & (np.arange(400) < 60)
    found = run(np.c_[X, spared], Y[["ill"]])
    oracle = sm.Probit(Y["ill"][~spared], sm.add_constant(X[~spared])).fit(disp=0, cov_type="HC0")
    assert found["reason"].tolist() == [""] * 4 + [reasons.SEPARATED]
    assert_allclose(found["estimate"][:4], oracle.params[1:], atol=1e-4)
    assert_allclose(found["std_error"][:4], oracle.bse[1:], rtol=0.03)


@pytest.mark.parametrize("driver", ["ill", "died"])
def test_an_outcome_that_sways_who_is_missing_is_weighted_for(driver):
    X, Y, rng = draw(3000)
    X[rng.random(3000) > np.where(Y[driver], 0.85, 0.2), 3] = np.nan
    found = run(X, Y[["level", "ill", "days", "died"]])
    assert set(found["method"]) == {"weighted likelihood"}
    assert (np.abs(found["estimate"] - np.repeat(BETA, 3)) < 3 * found["std_error"]).all()


def test_an_outcome_that_rules_subjects_out_withholds():
    X, Y, _ = draw()
    X[Y["grade"] == 0, 3] = np.nan
    assert set(run(X, Y[["level", "grade"]])["reason"]) == {reasons.RULED_OUT}


def test_a_skewed_predictor_that_matters_is_not_filled():
    X, _, rng = draw(3000)
    X[:, 3] = np.exp(1.5 * X[:, 3])
    Y = pd.DataFrame({"ill": 1.0 * (X @ BETA + rng.normal(size=3000) > 1)})
    signal = X @ BETA
    X[:2000, 3] = np.nan
    found = run(X, Y)
    assert set(found["method"]) == {"subset likelihood"}
    subset = run(X[2000:], Y[2000:])
    assert_allclose(found[NUMBERS[:4]], subset[NUMBERS[:4]], atol=1e-6)
    truth = BETA * stats.norm.pdf(signal - 1).mean()
    assert ((found["effect_lower"] < truth) & (truth < found["effect_upper"])).all()


def test_a_horizon_must_suit_a_survival_response():
    X, Y, _ = draw()
    with pytest.raises(md.InputError, match="within the follow-up of 'days'"):
        run(X, Y, horizon=1e4)
    with pytest.raises(md.InputError, match="has none"):
        run(X, Y[["ill"]], horizon=1)
