"""The links' laws, with the normal part that absent predictors add, against direct integration."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ndtr

import multidiscom as md
from multidiscom.families.links import normal_scores
from multidiscom.persistence import from_bytes, to_bytes

GRID = np.linspace(-12, 12, 24001)
MASS = stats.norm.pdf(GRID) / stats.norm.pdf(GRID).sum()


@pytest.mark.parametrize("variance", [0, 0.003, 0.4, 7, 150])
@pytest.mark.parametrize(
    ("link", "law"),
    [("logit", stats.logistic), ("cloglog", stats.gumbel_r), ("probit", stats.norm)],
)
def test_both_tails_are_those_of_the_convolution(link, law, variance):
    ends = np.array([[-2.77, -0.31, 0.9, 6.6]])
    scores = normal_scores(link, np.full(1, 0.2), np.full(1, 1.0 * variance), ends)[0, :, 0]
    shifted = ends.T - 0.2 - np.sqrt(variance) * GRID
    assert_allclose(ndtr(scores), law.cdf(shifted) @ MASS, rtol=3e-4)
    assert_allclose(ndtr(-scores), law.sf(shifted) @ MASS, rtol=3e-4)


def counts(seed, n=400, alpha=0.6, level=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)) / 2, columns=list("abc"))
    years = rng.uniform(0.5, 3, n)
    mean = level * years * np.exp(X @ [0.5, 0, -0.7]) * rng.gamma(1 / alpha, alpha, n)
    return X, pd.DataFrame({"falls": rng.poisson(mean), "years": years})


FALLS = {"falls": md.Count("years")}


@pytest.mark.parametrize("level", [0.05, 1, 3000])
def test_a_count_is_the_negative_binomial_regression(level):
    X, Y = counts(0, level=level)
    model = md.MultiDISCOM(0, 0, families=FALLS).fit(X, Y)
    oracle = sm.NegativeBinomial(Y["falls"], sm.add_constant(X), exposure=Y["years"])
    oracle = oracle.fit(oracle.fit(disp=0, maxiter=300).params, "newton", disp=0)
    found = np.r_[model.intercept_, model.coef_[0], model.thresholds_["falls"][1]]
    assert_allclose(found, oracle.params, atol=1e-3)
    assert model.log_likelihood(X, Y) == pytest.approx(oracle.llf, abs=1e-4)
    assert_allclose(model.predict(X.join(Y["years"]))[:, 0], oracle.predict(), rtol=1e-3)
    assert_allclose(model.predict(X)[:, 0] * Y["years"], oracle.predict(), rtol=1e-3)
    effects = md.infer(model, X, Y)
    assert_allclose(effects["ratio"], np.exp(oracle.params[1:4]), rtol=1e-3)
    rate = oracle.predict(sm.add_constant(X)).mean()
    assert_allclose(effects["effect"], rate * oracle.params[1:4], rtol=0.01)
    assert set(effects["events"]) == {Y["falls"].sum()}


@pytest.mark.filterwarnings("error")
def test_poisson_ignores_the_dispersion_and_an_estimated_one_stops_at_its_bound():
    for alpha, family in ((0.6, md.Count("years", dispersion=0)), (1e-9, md.Count("years"))):
        X, Y = counts(3, alpha=alpha, level=5)
        if family.dispersion is None:  # less varied than Poisson's
            Y["falls"] = (Y["falls"] + 5 * Y["years"] * np.exp(X @ [0.5, 0, -0.7])) // 2
        model = md.MultiDISCOM(0, 0, families=family).fit(X, Y)
        oracle = sm.Poisson(Y["falls"], sm.add_constant(X), exposure=Y["years"]).fit(disp=0)
        assert_allclose(model.coef_[0], oracle.params[1:], atol=1e-3)
        assert_allclose(md.infer(model, X, Y)["estimate"], oracle.params[1:], atol=1e-3)
    assert model.thresholds_["falls"][1] == pytest.approx(1e-4)


@pytest.mark.parametrize("level", [0.3, 200])
def test_a_counts_chance_and_mean_are_averaged_over_an_absent_predictor(level):
    X, Y = counts(1, level=level, alpha=0.1)
    model = from_bytes(to_bytes(md.MultiDISCOM(0, 0, families=FALLS).fit(X, Y)))
    new, Y = X[:20].assign(c=np.nan), Y[:20]
    law = model.result_.laws(new.to_numpy())[0]
    assert law.hidden.min() > 0.3
    mean = Y[["years"]].to_numpy() * np.exp(law.mean + np.sqrt(law.hidden[:, 0]) * GRID)
    size = 1 / law.thresholds[1]
    chance = stats.nbinom.pmf(Y[["falls"]], size, size / (size + mean)) @ MASS
    assert model.log_likelihood(new, Y) == pytest.approx(np.log(chance).sum(), abs=1e-3)
    assert_allclose(model.predict(new.join(Y["years"]))[:, 0], mean @ MASS)


def test_the_copula_finds_the_correlation_of_any_mix():
    rng, n = np.random.default_rng(0), 3000
    X = rng.normal(size=(n, 2))
    eta, shares = X @ [0.8, -0.6], ndtr(rng.multivariate_normal([0] * 4, (1 + np.eye(4)) / 2, n))
    time = -np.log(shares[:, 3]) / np.exp(eta)
    Y = np.c_[
        eta + stats.norm.ppf(shares[:, 0]),
        eta + stats.logistic.ppf(shares[:, 1]) > 2,
        stats.nbinom.ppf(shares[:, 2], 2, 2 / (2 + np.exp(eta))),
        np.minimum(time, 1),
        time < 1,
    ]
    X[::2, 1] = np.nan
    model = md.MultiDISCOM(
        0, 0, families={1: "binary", 2: "count", 3: md.Survival(4)}, tol=1e-4
    ).fit(X, Y)
    root = np.sqrt(model.residual_covariance_.diagonal())
    assert_allclose(
        model.residual_covariance_ / np.outer(root, root), (1 + np.eye(4)) / 2, atol=0.08
    )
    assert_allclose(model.coef_, [[0.8, -0.6]] * 4, atol=0.12)


def test_many_linked_responses_converge_under_a_light_penalty_on_the_network():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6))
    Y = X[:, :2] @ rng.normal(size=(2, 25)) + rng.normal(size=(300, 25)) + rng.normal(size=(300, 1))
    X[::2, 1] = np.nan
    assert (
        md.MultiDISCOM(0.2, 0.01, families="binary", tol=1e-3, max_iter=60).fit(X, Y > 0).converged_
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"falls": -1}, "'falls' has a negative or infinite count, -1, in row 7"),
        ({"falls": 1.5}, "'falls' has a fractional count, 1.5, in row 7"),
        ({"years": 0}, "'falls' has an exposure in 'years' that is zero.*row 7"),
    ],
)
def test_bad_counts_name_the_response(change, message):
    X, Y = counts(0, 50)
    Y = Y.astype(float)
    Y.loc[7, list(change)] = list(change.values())
    with pytest.raises(md.InputError, match=message):
        md.MultiDISCOM(families=FALLS).fit(X, Y)


def test_numbers_are_not_taken_for_counts_and_links_are_checked():
    X, Y = counts(0, 50)
    assert md.MultiDISCOMCV().fit(X, Y[["falls"]]).families_ == {"falls": "continuous"}
    with pytest.raises(md.InputError, match="no count above zero"):
        md.MultiDISCOM(families=FALLS).fit(X, Y.assign(falls=0))
    with pytest.raises(md.InputError, match="'logit' or 'probit'"):
        md.Binary(link="log")
