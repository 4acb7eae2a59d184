"""The objective is bounded, never rises, and ends where its optimality conditions hold."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom import MultiDISCOM
from multidiscom.exceptions import BoundWarning, ConvergenceWarning
from multidiscom.solver import graphical_lasso
from tests.moments.formulas import Likelihood, draw, pairwise, standardized
from tests.solver import conditions

pytestmark = pytest.mark.filterwarnings("ignore::multidiscom.exceptions.MultiDISCOMWarning")


def random_problem(seed):
    """Random patterns and penalties, some small enough to leave R(B) indefinite."""
    rng = np.random.default_rng(seed)
    n, p, q = rng.integers(30, 90), rng.integers(3, 25), rng.integers(2, 6)
    X, Y, modality, _ = draw(seed, n, p, q, blocks=False, stray=rng.choice([0, 0.1]))
    patterns = rng.random((rng.integers(2, 6), 3)) < 0.6
    patterns[rng.integers(len(patterns), size=3), np.arange(3)] = True
    X[~patterns[np.arange(n) % len(patterns)][:, modality]] = np.nan
    model = MultiDISCOM(
        10 ** rng.uniform(-1.3, -0.2),
        10 ** rng.uniform(-1.3, 0),
        modalities=modality,
        ridge=rng.choice([0, 0.1]),
        standardize=False,
    )
    return model, X, Y, modality


@pytest.mark.parametrize("seed", range(24))
def test_pairwise_fits_descend_to_a_stationary_point(seed):
    model, X, Y, modality = random_problem(seed)
    X, Y = standardized(X), standardized(Y)  # the units of `tol`
    values = []
    for max_iter in (1, 2, 3, 4, 6, 10, 20, 1000):
        model.set_params(max_iter=max_iter).fit(X, Y)
        moments = pairwise(X, Y, modality, model.covariance_weights_)
        values.append(conditions.objective(model, moments))
        assert model.objective_ == pytest.approx(values[-1], rel=1e-8)
        assert np.linalg.eigvalsh(model.precision_)[0] > 0
    assert (np.diff(values) <= 1e-9 * np.abs(values).max()).all()
    assert model.converged_
    assert conditions.joint_violation(model, moments) < 1e-6

    # R(B) is at least its value at least squares, and the bound caps tr C.
    least = conditions.residual(np.linalg.solve(*moments[:2]).T, moments)
    ceiling = 1 / conditions.floors(conditions.precision_penalty(model), model.y_scale_**2)
    lowest = min(np.linalg.eigvalsh(least)[0], 0) * ceiling.sum() - np.log(ceiling).sum()
    assert values[-1] >= lowest


def test_the_random_problems_lie_on_both_sides_of_the_bound():
    fits = [
        model.set_params(max_iter=30).fit(standardized(X), standardized(Y))
        for model, X, Y, _ in map(random_problem, range(24))
    ]
    assert 4 <= sum(model.at_bound_ for model in fits) <= 20
    assert sum(model.coef_.any() for model in fits) >= 20


@pytest.mark.parametrize("seed", range(12))
def test_likelihood_fits_descend_to_a_stationary_point(seed):
    model, X, Y, _ = random_problem(seed)
    likelihood = Likelihood(model.set_params(moments="likelihood", tol=1e-8).fit(X, Y), X, Y)
    values = []
    for max_iter in (1, 2, 3, 5, 10, 1000):
        model.set_params(max_iter=max_iter).fit(X, Y)
        deviance = likelihood(model.coef_, model.covariance_)[0]
        values.append(deviance + conditions.penalties(model, model.coef_, model.precision_))
        assert model.objective_ == pytest.approx(values[-1], rel=1e-8)
    assert (np.diff(values) <= 1e-9 * np.abs(values).max()).all()
    assert model.converged_
    assert conditions.likelihood_violation(model, likelihood) < 1e-6


@pytest.mark.parametrize(("seed", "size"), [(0, 0.9), (2, 0.9), (3, 0.9), (0, 1.5), (2, 1.5)])
def test_an_indefinite_matrix_gives_the_bounded_optimum(seed, size):
    rng = np.random.default_rng(seed)
    S = rng.uniform(-size, size, (5, 5))
    S = S + S.T
    np.fill_diagonal(S, rng.uniform(0.5, 1.5, 5))
    C = graphical_lasso(S, 0.2, tol=1e-8)
    penalty = np.full((5, 5), 0.2)
    floor = conditions.floors(penalty, S.diagonal())
    assert (C.diagonal() * floor).max() == pytest.approx(1)
    violation = conditions.precision_violation(C, S - np.linalg.inv(C), penalty, floor)
    assert violation < 1e-6
    V = cp.Variable((5, 5), symmetric=True)
    cost = cp.trace(S @ V) - cp.log_det(V) + 0.2 * cp.sum(cp.abs(V))
    theirs = cp.Problem(cp.Minimize(cost), [cp.diag(V) <= 1 / floor]).solve("CLARABEL")
    ours = np.trace(S @ C) - np.linalg.slogdet(C)[1] + 0.2 * np.abs(C).sum()
    assert ours == pytest.approx(theirs, rel=1e-6)


def test_the_bound_warns_only_when_it_holds():
    X, Y, modality, _ = draw(0, 60, 15, noise=0.3)
    with pytest.warns(BoundWarning, match="Raise lambda_c"):
        assert MultiDISCOM(0.01, 0.01, modalities=modality).fit(X, Y).at_bound_
    with warnings.catch_warnings(action="error"):
        assert not MultiDISCOM(modalities=modality).fit(X, Y).at_bound_


def test_stopping_early_warns_and_reports_the_true_violation():
    X, Y, modality, _ = draw(0, noise=2, rho=0.8)
    X, Y = X / np.nanstd(X, axis=0), Y / Y.std(axis=0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = MultiDISCOM(0.05, 0.05, modalities=modality, max_iter=1).fit(X, Y)
    assert not model.converged_ and model.n_iter_ == 1
    true = conditions.joint_violation(model, pairwise(X, Y, modality, model.covariance_weights_))
    assert model.tol < true <= model.optimality_ * (1 + 1e-6)


def test_strong_effects_are_not_left_at_the_local_minimum_of_zero():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 2))
    y = X @ [2, 3.5] + rng.standard_normal(300)
    model = MultiDISCOM(0.5, 0, standardize=False).fit(X, y)
    assert_allclose(model.coef_, [2, 3.5], atol=0.5)
