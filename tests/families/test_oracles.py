"""Fits and kernels against independent ones."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr
from statsmodels.duration.survfunc import SurvfuncRight
from statsmodels.miscmodels.ordinal_model import OrderedModel

import multidiscom as md
from multidiscom.families import Cells, Classes, Law, Record
from multidiscom.families.copula import log_probability
from multidiscom.families.measures import concordance
from multidiscom.tuning.balance import Balanced
from multidiscom.tuning.splits import no_splits
from tests.families.conftest import FAMILIES, draw

HERE = Path(__file__).parent


def skewed(seed, n=300):
    rng = np.random.default_rng(seed)
    X = np.column_stack((rng.normal(5, 2, n), rng.exponential(size=n), rng.random(n) < 0.2))
    return X, (X - [5, 1, 0]) @ [0.4, -0.7, 1.5] + rng.normal(size=n), rng


@pytest.mark.parametrize(("seed", "cut"), [(0, 0.0), (1, 2.5), (2, -1.0)])
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_binary(seed, cut, link):
    X, z, rng = skewed(seed)
    y, weight = 1 * (z > cut), rng.integers(1, 4, len(z))
    model = md.MultiDISCOM(0, 0, families=md.Binary(link)).fit(X, y, weight)
    rows = np.repeat(np.arange(len(y)), weight)
    oracle = getattr(sm, link.title())(y[rows], sm.add_constant(X[rows])).fit(disp=0)
    assert_allclose(np.r_[model.intercept_, model.coef_], oracle.params, atol=1e-4)
    assert_allclose(model.predict(X[rows]), oracle.predict(), atol=1e-4)
    assert model.log_likelihood(X, y, weight) == pytest.approx(oracle.llf, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordinal(seed, link):
    X, z, _ = skewed(seed)
    y = np.digitize(z, [-2, 0, 0.3, 2])
    model = md.MultiDISCOM(0, 0, families=md.Ordinal(link)).fit(X, y)
    oracle = OrderedModel(y, X, distr=link).fit(method="newton", disp=0)
    assert_allclose(model.coef_, oracle.params[:3], atol=1e-4)
    cuts = oracle.model.transform_threshold_params(oracle.params)[1:-1]
    assert_allclose(model.thresholds_["y"], cuts, atol=1e-4)
    assert_allclose(model.predict_probabilities(X), oracle.predict(), atol=1e-4)
    assert_allclose(model.predict(X), oracle.predict() @ np.arange(5), atol=1e-4)


@pytest.mark.parametrize(
    ("side", "limits"), [("left", (17, None)), ("right", (None, 20)), ("both", (16, 21))]
)
def test_survreg(side, limits):
    table = pd.read_csv(HERE / "survreg.csv")
    X, y = table[["x1", "x2"]], table["y"].clip(*limits)
    model = md.MultiDISCOM(0, 0, families=md.Censored(*limits)).fit(X, y)
    deviation = np.sqrt(model.residual_covariance_[0, 0])
    found = [model.intercept_, *model.coef_, deviation, model.log_likelihood(X, y)]
    assert_allclose(found, json.loads((HERE / "survreg.json").read_text())[side], atol=1e-4)
    latent = model.intercept_ + X.to_numpy() @ model.coef_
    draws = latent[:, None] + deviation * stats.norm.ppf((np.arange(20000) + 0.5) / 20000)
    assert_allclose(model.predict(X), draws.clip(*limits).mean(axis=1), atol=1e-3)


def test_a_mixed_pair_with_an_absent_modality_maximises_its_likelihood():
    X, Y = draw(1, 250)
    X, Y = X[["a", "c"]], Y[["volume", "ill"]]
    model = md.MultiDISCOM(0, 0, families={"ill": md.Binary("probit")}).fit(X, Y)
    # The predictors' model is a first stage, and is taken as given.
    given = model.predictor_model_
    mean = given.mean + given.scale * given.normal.mean
    (aa, ac), (_, cc) = given.normal.block(np.arange(2)) * np.outer(given.scale, given.scale)
    filled = X.fillna({"c": mean[1] + ac / aa * (X["a"] - mean[0])}).to_numpy()
    hidden = X["c"].isna().to_numpy() * (cc - ac**2 / aa)
    y, sign = Y["volume"].to_numpy(), Y["ill"].map({"yes": 1, "no": -1}).to_numpy(float)

    def loss(theta):
        first, second = (theta[k] + filled @ theta[k + 1 : k + 3] for k in (0, 3))
        own = theta[6] ** 2 + hidden * theta[2] ** 2
        shared = theta[6] * theta[7] + hidden * theta[2] * theta[5]
        slope = np.where(np.isnan(y), 0, shared / own)
        spread = np.sqrt(1 + hidden * theta[5] ** 2 - slope * shared)
        binary = log_ndtr(sign * (second + slope * np.nan_to_num(y - first)) / spread)
        return -np.nansum(stats.norm.logpdf(y, first, np.sqrt(own))) - np.nansum(binary)

    bounds = [(None, None)] * 6 + [(0.1, None), (-0.9, 0.9)]
    oracle = minimize(loss, [0.0] * 6 + [1, 0], bounds=bounds, jac="3-point", tol=1e-14)
    deviation = np.sqrt(model.residual_covariance_[0, 0])
    errors = deviation, model.residual_covariance_[0, 1] / deviation
    assert_allclose([*np.c_[model.intercept_, model.coef_].flat, *errors], oracle.x, atol=1e-4)
    assert model.log_likelihood(X, Y) == pytest.approx(-oracle.fun, abs=1e-6)


def test_two_intervals_in_a_row_are_close_to_the_exact_bivariate_probit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    Y = x[:, None] * [1, -0.5] + rng.multivariate_normal([0.3, 0], [[1, 0.6], [0.6, 1]], 400) > 0
    model, sign = md.MultiDISCOM(0, 0, families=md.Binary("probit")).fit(x[:, None], Y), 2 * Y - 1
    nodes, weights = np.polynomial.legendre.leggauss(30)

    def loss(theta):
        # Plackett's identity: the density, integrated over the correlation.
        h, k = (sign * (theta[:2] + x[:, None] * theta[2:4])).T
        rho = theta[4] * sign.prod(axis=1)
        r = rho * (nodes[:, None] + 1) / 2
        density = np.exp((2 * r * h * k - h**2 - k**2) / (2 - 2 * r**2)) / np.sqrt(1 - r**2)
        return -np.log(ndtr(h) * ndtr(k) + rho * (weights @ density) / (4 * np.pi)).sum()

    oracle = minimize(loss, np.zeros(5), bounds=[(-2, 2)] * 4 + [(-0.8, 0.8)], tol=1e-12)
    found = [*model.intercept_, *model.coef_[:, 0], model.residual_covariance_[0, 1]]
    assert_allclose(found, oracle.x, atol=0.01)


def test_the_moments_are_the_gradient_of_the_deviance():
    X, Y = draw(2, 200)
    Y = Y.assign(
        falls=(Y["volume"] ** 2).round(), time=Y["days"][::-1].to_numpy(), start=20 * Y["died"]
    )
    Y = Y.assign(time=Y["time"] + Y["start"], end=np.arange(200) % 3, site=X["b"] > 0)
    more = {"falls": "count", "time": md.Survival("end", censored=0, entry="start", strata="site")}
    model = md.MultiDISCOM(families=FAMILIES | more).fit(X, Y)
    splits = no_splits(Balanced(model.schema_.align(X, Y)), False)
    training = splits.training(splits.whole, model._options(model.schema_))
    moments, rng = training.latent, np.random.default_rng(0)
    moments.tol = 1e-10
    coef, root = rng.normal(size=(10, 4)) / 3, rng.normal(size=(10, 20))
    covariance = root @ root.T / 20
    fit, precision = moments.evaluate(coef, covariance), np.linalg.inv(covariance)
    step, turn = rng.normal(size=(10, 4)), rng.normal(size=(10, 10))
    turn = turn + turn.T
    ends = [
        moments.evaluate(coef + h * step, covariance + h * turn).deviance for h in (1e-6, -1e-6)
    ]
    in_coef = -2 * np.sum(precision @ fit.cross * step)
    in_covariance = np.sum(precision @ (covariance - fit.residual) @ precision * turn)
    assert (ends[0] - ends[1]) / 2e-6 == pytest.approx(in_coef + in_covariance, rel=1e-5)


@pytest.mark.parametrize(("lower", "upper"), [(-1, 2), (8, 8.1), (40, np.inf), (-np.inf, -300)])
def test_one_interval_is_exact_far_into_the_tails(lower, upper):
    cells = Cells.between(np.array([lower], float), np.array([upper], float))
    inside = np.clip(0.0, lower, upper)
    exact = stats.norm.logpdf(inside) - stats.truncnorm.logpdf(inside, lower, upper)
    assert log_probability(cells, np.zeros((1, 1)), np.ones((1, 1, 1)), np.zeros((1, 1)))[
        0
    ] == pytest.approx(exact)


def test_independent_cells_of_every_kind_multiply():
    rng, shape = np.random.default_rng(0), (75, 4)
    mean, deviation = rng.normal(size=shape), rng.uniform(0.2, 2, shape)
    lower = 3 * rng.normal(size=shape)
    upper = lower + rng.choice([0, 0.01, 1, np.inf], shape)
    lower[rng.random(shape) < 0.3] = -np.inf
    low, high, inside = (
        (x - mean) / deviation for x in (lower, upper, np.clip(mean, lower, upper))
    )
    masses = stats.norm.logpdf(inside) - stats.truncnorm.logpdf(inside, low, high)
    exact = np.where(lower == upper, stats.norm.logpdf(inside) - np.log(deviation), masses)
    cells = Cells(lower, upper, np.full(shape, -1))
    found = log_probability(cells, mean, deviation[:, None] ** 2 * np.eye(4), np.zeros((4, 4)))
    assert_allclose(found, exact.sum(axis=1), rtol=1e-7)


def test_a_row_s_probability_owes_nothing_to_the_rows_beside_it():
    rng = np.random.default_rng(0)
    cells = Classes(levels=[0, 1, 2, 3]).cells(Record(rng.choice([0, 1, 2, 3, np.nan], 70)))
    mean, root = rng.normal(size=(70, 3)), rng.normal(size=(70, 3, 3))
    hidden, errors = root @ root.transpose(0, 2, 1), 0.1 * np.eye(3)
    alone = [log_probability(cells.take([i]), mean[[i]], hidden[[i]], errors)[0] for i in range(70)]
    assert_allclose(log_probability(cells, mean, hidden, errors), alone, rtol=1e-11, atol=1e-13)


def test_the_chances_of_classes_match_simulation():
    rng = np.random.default_rng(0)
    mean, covariance = np.array([0.5, -1.0, 0.2]), (np.eye(3) + 1) / 2 + np.diag([0.5, 0, 0])
    law = Law(mean[None], np.zeros((1, 3, 3)), covariance, np.empty(0))
    draws = np.insert(rng.multivariate_normal(mean, covariance, 400_000), 1, 0, axis=1)
    shares = np.bincount(draws.argmax(axis=1)) / len(draws)
    assert_allclose(Classes(1, levels=list("abcd")).forecast(law)[0], shares, atol=0.004)


@pytest.mark.parametrize("visits", [False, True])
def test_without_effects_the_curve_is_kaplan_meiers(visits):
    rng = np.random.default_rng(0)
    # An early and a late wave, which no usual distribution has.
    event = np.where(rng.random(2000) < 0.3, rng.exponential(3, 2000), rng.gamma(20, 2, 2000))
    end = rng.uniform(5, 90, 2000)
    if visits:
        event, end = 12 * np.ceil(event / 12), 12 * np.ceil(end / 12)
    Y = np.column_stack((np.minimum(event, end), event <= end))
    X, times = rng.normal(size=(2000, 2)), [12, 24, 36, 48]
    model = md.MultiDISCOM(100, families={0: md.Survival(1)}).fit(X, Y)
    oracle = SurvfuncRight(*Y.T)
    expected = oracle.surv_prob[np.searchsorted(oracle.surv_times, times, "right") - 1]
    assert_allclose(model.predict_survival(X[:1], times).iloc[0], expected, atol=0.02)


def test_concordance_counts_the_pairs():
    rng = np.random.default_rng(0)
    y, predicted = rng.integers(0, 6, (2, 40))
    exact, weight = rng.random(40) < 0.6, rng.random(40)
    pairs = [
        (i, j)
        for i, j in permutations(range(40), 2)
        if exact[i] and (y[i], 0) < (y[j], 1 - exact[j])
    ]
    i, j = np.transpose(pairs)
    expected = np.average(
        (np.sign(predicted[j] - predicted[i]) + 1) / 2, weights=weight[i] * weight[j]
    )
    assert concordance(y, exact, predicted, weight) == pytest.approx(expected)
