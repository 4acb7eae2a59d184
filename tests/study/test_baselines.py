import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LassoCV, LinearRegression, MultiTaskElasticNet, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

from multidiscom import study
from multidiscom.exceptions import InputError
from multidiscom.inputs import prepare
from multidiscom.study import multitask
from multidiscom.study.problem import Linear, Problem, least_squared_error
from multidiscom.study.trees import Trees

DESIGN = study.Design(modality_sizes=(4, 4, 4), group_sizes=50, n_responses=2, noise=1)
DATA = study.simulate(DESIGN, 0)
RIVALS = [
    name
    for name, method in study.METHODS.items()
    if isinstance(method, study.Baseline) and not isinstance(method, Trees)
]


def fit(name, X=DATA.X, Y=DATA.Y, **tuning):
    return clone(study.METHODS[name]).fit(X, Y, **tuning)


@pytest.mark.parametrize("name", RIVALS)
def test_rival_learns_in_the_datas_units_and_predicts_rows_alone(name):
    units, scale_y = np.arange(1.0, 13), np.array([0.01, 30])
    X = pd.DataFrame(DATA.X * units + 1000).add_prefix("x")
    model = pickle.loads(pickle.dumps(fit(name, X, DATA.Y * scale_y - 7)))
    coef = model.coef_ * units / scale_y[:, None]
    assert np.linalg.norm(coef - DATA.coef) < 0.5 * np.linalg.norm(DATA.coef)
    X_test = pd.DataFrame(DATA.X_test * units + 1000, columns=X.columns)
    assert model.score(X_test, DATA.Y_test * scale_y - 7) > 0.65

    new = X.iloc[[0, 60, 110, 160, 161]].copy()
    new.iloc[-1] = np.nan
    alone = np.vstack([model.predict(new.iloc[[i]]) for i in range(5)])
    assert np.isfinite(alone).all()
    assert_allclose(model.predict(new), alone)


@pytest.mark.parametrize("name", [name for name in RIVALS if name != "Late-Fusion"])
def test_rival_tunes_on_the_tuning_set_and_takes_one_response(name):
    y = DATA.Y[:, 0]
    honest = fit(name, Y=y, X_val=DATA.X_val, y_val=DATA.Y_val[:, 0])
    misled = fit(name, Y=y, X_val=DATA.X_val, y_val=-DATA.Y_val[:, 0])
    assert honest.coef_.shape == (12,)
    assert honest.predict(DATA.X).shape == (200,)
    assert np.abs(misled.coef_).sum() < 0.1 * np.abs(honest.coef_).sum()


@pytest.mark.parametrize("name", RIVALS)
@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.DataWarning")
def test_rival_survives_degenerate_columns_and_stray_cells(name):
    X = np.where(np.random.default_rng(0).random(DATA.X.shape) < 0.01, np.nan, DATA.X)
    X[:, 1], X[:, 2] = 3.0, X[:, 3]
    model = clone(study.METHODS[name]).set_params(modalities=DATA.modalities)
    model.fit(X, DATA.Y, X_val=DATA.X_val, y_val=DATA.Y_val)
    assert_allclose(model.coef_[:, 1], 0, atol=1e-10)
    assert (model.coef_[:, 0] > 0.3).all()


def test_mean_lasso_is_tuned_as_well_as_lassocv():
    data = study.simulate(study.Design(coefficients="weak", modality_sizes=(10, 10, 10)), 0)
    filled = np.where(np.isnan(data.X), np.nanmean(data.X, axis=0), data.X)
    Y = np.nan_to_num(data.Y)
    lasso = make_pipeline(StandardScaler(), LassoCV())
    theirs = np.column_stack([lasso.fit(filled, y).predict(data.X_test) for y in Y.T])
    ours = study.evaluate(fit("Mean-Lasso", data.X, Y), data)["mse"]
    assert ours == pytest.approx(np.mean((theirs - data.Y_test) ** 2), rel=0.03)


@pytest.mark.parametrize("n", [8, 60])
def test_paths_match_scikit_learn(n):
    X, Y = scale(DATA.X_test[:n]), scale(DATA.Y_test[:n])
    ridge = list(multitask._ridge(X, Y))[40]
    assert_allclose(ridge, Ridge(n * 0.1).fit(X, Y).coef_, atol=1e-10)
    net = next(coef for k, coef in enumerate(multitask._elastic_net(X, Y, 0.5)) if k == 15)
    alpha = 0.1 * np.linalg.norm(X.T @ Y, axis=1).max() / (0.5 * n)
    assert_allclose(net, MultiTaskElasticNet(alpha, tol=1e-10).fit(X, Y).coef_, atol=2e-3)


def test_multitask_is_least_squares_on_its_support():
    Y = np.nan_to_num(DATA.Y)
    model = fit("Imputed-MultiTask", Y=Y)
    support = model.coef_.any(axis=0)
    assert support[[0, 4, 8]].all()
    assert not support.all()
    refit = LinearRegression().fit(model.imputer_.transform(DATA.X)[:, support], Y)
    assert_allclose(model.coef_[:, support], refit.coef_)


def test_complete_multitask_is_least_squares_on_the_complete_rows():
    Y, complete = np.nan_to_num(DATA.Y), ~np.isnan(DATA.X).any(axis=1)
    model = fit("Complete-MultiTask", Y=Y)
    support = model.coef_.any(axis=0)
    assert support[[0, 4, 8]].all()
    assert not support.all()
    refit = LinearRegression().fit(DATA.X[complete][:, support], Y[complete])
    assert_allclose(model.coef_[:, support], refit.coef_)


def test_imputed_multitask_keeps_no_stand_in_for_an_absent_predictor():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) @ np.linalg.cholesky([[1, 0.6], [0.6, 1]]).T
    y = X[:, 0] + 0.3 * rng.normal(size=400)
    X[200:, 0] = np.nan
    model = study.ImputedMultiTask(shrinkages=[1.0]).fit(X, y)
    on_complete_rows = np.mean((model.predict(X[:200]) - y[:200]) ** 2)
    filled = model.imputer_.transform(X)
    both = LinearRegression().fit(filled, y).predict(filled[:200])
    assert on_complete_rows < 0.8 * np.mean((both - y[:200]) ** 2)


@pytest.mark.parametrize(("n_complete", "n_scored"), [(25, 25), (5, 55), (0, 50)])
def test_too_few_complete_rows_are_joined_by_those_that_lack_least(n_complete, n_scored):
    X = DATA.X[50 - n_complete :].copy()
    X[::3, 0] = np.nan  # stray cells do not count
    problem = Problem.of(prepare(X, np.arange(len(X)), DATA.modalities), np.zeros(len(X), int))
    assert multitask._most_complete(problem).sum() == n_scored


def test_soft_impute_is_tuned():
    design = study.Design(modality_sizes=(8, 8, 8), covariance="factor", correlation=0.9)
    data = study.simulate(design, 0)
    model = fit("Imputed-Lasso", data.X, data.Y)
    assert model.imputer_.shrinkage < 1


def test_path_search_scores_rows_it_did_not_fit_then_refits_on_all():
    y = np.arange(10.0)[:, None]
    problem = Problem.of(prepare(np.eye(10), y), np.arange(10) % 5)

    def path(rows):
        yield Linear(np.zeros((1, 10)), np.array([100.0]))
        yield Linear(np.zeros((1, 10)), rows.Y.mean(axis=0))
        yield Linear(np.where(rows.X.any(axis=0), y.T, -50), np.zeros(1))

    assert least_squared_error(path, problem, problem)[0].intercept == [4.5]


def test_complete_case_lasso_says_why_it_cannot_run():
    with pytest.raises(InputError, match="10 complete rows for each response, and has 0"):
        fit("Lasso", DATA.X[50:], DATA.Y[50:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [study.SoftImputer(), study.MeanRidge(cv=2)])
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator)
