"""Convergence where the errors' covariance is close to singular."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom import MultiDISCOM
from multidiscom.solver import graphical_lasso
from tests.moments.formulas import draw
from tests.solver import conditions

pytestmark = pytest.mark.filterwarnings("error::multidiscom.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("penalty", [0.01, 1e-4])
def test_impossible_correlations_reach_the_bounded_optimum(penalty):
    signs = np.array([[0, 1, 1], [1, 0, -1], [1, -1, 0]])
    # By symmetry C = bound I - c signs, and the objective's derivative in c gives a quadratic.
    bound, slope = 6 / penalty, 6 * (0.9 - penalty)
    c = np.roots([2 * slope, 6 - slope * bound, -slope * bound**2]).max()
    C = graphical_lasso(np.eye(3) + 0.9 * signs, penalty)
    assert_allclose(C, bound * np.eye(3) - c * signs, atol=1e-5)


@pytest.mark.parametrize("q", [6, 12, 25])
def test_random_indefinite_matrices_meet_the_optimality_conditions(q):
    upper = np.triu(np.random.default_rng(q).uniform(-0.9, 0.9, (q, q)), 1)
    S, penalty = np.eye(q) + upper + upper.T, np.full((q, q), 0.02)
    C, floor = graphical_lasso(S, 0.02), conditions.floors(penalty, S.diagonal())
    assert (C.diagonal() * floor).max() == pytest.approx(1)
    assert conditions.precision_violation(C, S - np.linalg.inv(C), penalty, floor) < 1e-6


@pytest.mark.parametrize("shape", [(), (200, 15, 5)])
def test_noiseless_block_missing_data_converges_whatever_the_rounding(shape):
    for seed in range(20):
        X, Y, _, coef = draw(seed, *shape, noise=0, blocks=True)
        model = MultiDISCOM(1e-3, 1e-6, moments="likelihood").fit(X, Y)
        assert model.converged_
        assert_allclose(model.coef_, coef, atol=1e-3)
