"""The group step, against a convex solver."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom.moments.pairwise import Pairwise, WeightedMoments, Weights
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.solver import Penalty, Solver

SIZES = [1, 4, 1, 1, 3, 6, 2, 1, 5]
GROUPS = np.repeat(np.arange(len(SIZES)), SIZES)


def problem(seed, ridge, narrow=True):
    rng, p = np.random.default_rng(seed), GROUPS.size
    X = rng.normal(size=(80, p)) + rng.normal(size=(80, 1))
    Y = X[:, :6] @ rng.normal(size=(6, 3)) + 2 * rng.normal(size=(80, 3))
    root = rng.normal(size=(3, 3))
    C, factor = root @ root.T + 0.3 * np.eye(3), rng.uniform(0.5, 2, (3, p))
    factor[:, 0] = 0.0
    data = Standardized.of(Sample.of(X, Y), p)
    moments = WeightedMoments(Pairwise(data, np.zeros(p, np.intp)), Weights())
    moments.narrow = narrow
    penalty = Penalty(factor, np.full((3, p), ridge), np.zeros((3, 3)), np.full(3, 1e-6), GROUPS)
    return Solver(moments, penalty, "fixed", C), np.corrcoef(np.hstack((X, Y)).T), C, factor


@pytest.mark.parametrize("narrow", [True, False])
@pytest.mark.parametrize(("seed", "ridge"), [(0, 0.0), (1, 0.0), (2, 0.2)])
def test_the_group_step_agrees_with_a_convex_solver(seed, ridge, narrow):
    solver, moments, C, factor = problem(seed, ridge, narrow)
    p, b = GROUPS.size, cp.Variable(factor.size)
    root = np.linalg.cholesky(np.kron(C, moments[:p, :p])).T
    loss = cp.sum_squares(root @ b) - 2 * (C @ moments[p:, :p]).ravel() @ b
    labels = (GROUPS + len(SIZES) * np.arange(3)[:, None]).ravel()
    norms = [cp.norm(cp.multiply(factor.ravel(), b)[labels == g]) for g in np.unique(labels)]
    convex = cp.Problem(cp.Minimize(loss + 0.25 * sum(norms) + ridge * cp.sum_squares(b)))
    convex.solve("SCS", eps=1e-11)
    ours = solver.solve(0.25, 1e-10, 1000)
    coef = ours.dense(p)
    assert ours.violation <= 1e-10
    assert_allclose(coef.ravel(), b.value, atol=1e-6, rtol=0)
    constant = np.trace(C @ moments[p:, p:]) - np.linalg.slogdet(C)[1]
    assert ours.objective == pytest.approx(convex.value + constant, abs=1e-8)
    used = [
        coef[k, g == GROUPS] != 0 for k in range(3) for g in np.flatnonzero(np.array(SIZES) > 1)
    ]
    assert {(each.any(), each.all()) for each in used} == {(True, True), (False, False)}


def test_the_top_level_is_where_the_first_group_enters():
    solver = problem(3, 0.0)[0]
    top = solver.top_level(1e-10, 1000)
    assert not solver.solve(1.001 * top, 1e-10, 1000).coef[:, 1:].any()
    assert solver.solve(0.999 * top, 1e-10, 1000).coef[:, 1:].any()
