"""The rivals for labels and survival times, against scikit-learn and statsmodels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from statsmodels.duration.hazard_regression import PHReg

from multidiscom.families import Ordinal, Record, Survival
from multidiscom.inputs import prepare
from multidiscom.study.glm import PenalisedGLM, elastic_net_path
from multidiscom.study.losses import loss_of
from multidiscom.study.problem import Problem

N = 150
RNG = np.random.default_rng(0)
X, WEIGHT = RNG.normal(size=(N, 5)), RNG.integers(1, 4, N).astype(float)
RISK = X[:, 0] - 0.5 * X[:, 1]
DAYS, DIED = np.ceil(5 * RNG.exponential(np.exp(-RISK))), RNG.random(N) < 0.7
TIMES = Survival("died"), Record(DAYS, {"event": 1.0 * DIED})


def labels(count):
    noise = np.random.default_rng(count).gumbel(size=(N, count))
    y = (1.5 * X[:, :count] + noise).argmax(axis=1) * 1.0
    return Ordinal(levels=list("abc")[:count]), Record(y)


def solve(columns, free, outcome, penalty, l1_ratio):
    penalties = np.array([3 * penalty, penalty])
    loss, width, _ = loss_of(*outcome)
    *_, coef = elastic_net_path(columns, free, loss, width, penalties, l1_ratio, WEIGHT, 1e-8)
    return coef


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.filterwarnings("ignore:l1_ratio parameter is only used")
def test_the_multinomial_path_matches_scikit_learn(count, l1_ratio):
    outcome = labels(count)
    coef = solve(np.c_[np.ones(N), X], np.arange(6) == 0, outcome, 0.04, l1_ratio)
    settings = {"solver": "saga", "tol": 1e-9, "max_iter": 10_000, "random_state": 0}
    oracle = LogisticRegression(C=1 / (0.04 * WEIGHT.sum()), l1_ratio=l1_ratio, **settings)
    if oracle.get_params().get("penalty") == "l2":  # before scikit-learn 1.8
        oracle.set_params(penalty="elasticnet")
    assert_allclose(coef[1:].T, oracle.fit(X, outcome[1].value, WEIGHT).coef_, atol=1e-5)
    assert coef[1:].any() and (l1_ratio < 1 or not coef.all())


def test_the_cox_path_meets_the_conditions_of_statsmodels_likelihood():
    free, rows = np.arange(5) == 4, np.repeat(np.arange(N), WEIGHT.astype(int))
    coef = solve(X, free, TIMES, 0.1, 0.8)[:, 0]
    model = PHReg(DAYS[rows], X[rows], DIED[rows], ties="breslow")
    slope = model.score(coef) / len(rows) - 0.02 * coef * ~free
    assert coef[0] > 0 and not coef.all()
    assert_allclose(slope[coef != 0], (0.08 * np.sign(coef) * ~free)[coef != 0], atol=1e-6)
    assert (np.abs(slope[coef == 0]) <= 0.08).all()


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_tuning_follows_a_signal_and_not_noise(l1_ratio):
    def fitted(columns):
        free = np.zeros(columns.shape[1], bool)
        schema = prepare(columns, DAYS, None, np.flatnonzero(free)).schema
        model = PenalisedGLM(l1_ratio=l1_ratio)
        model._learn(Problem(columns, [TIMES], np.ones(N), np.arange(N) % 5, schema))
        return model._predict(columns)[0]

    assert np.corrcoef(fitted(X), -RISK)[0, 1] > 0.9 and 0.5 < fitted(X).std() / RISK.std() < 1.3
    assert fitted(np.random.default_rng(1).normal(size=(N, 200))).std() < 0.4 * RISK.std()
