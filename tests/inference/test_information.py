"""Each way of dividing by the observed information, against the matrix written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom.inference import information
from multidiscom.inference.information import Information, products, quadratics, traces
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.sample import Rows


def draw(d, seed):
    """Return a covariance, weighted filled rows that lack a block or stray cells, and their V."""
    rng = np.random.default_rng(seed)
    covariance = 0.6 ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    values = rng.multivariate_normal(np.zeros(d), covariance, 400)
    absent = (rng.random((400, d)) < 0.05) | np.outer(rng.random(400) < 0.3, np.arange(d) < 3)
    absent[:, -1] = False
    observed, pattern = unique_rows(~absent)
    order, ones = np.argsort(pattern), rng.uniform(0.7, 1.3, 400)
    values = np.where(absent, 0.0, values)[order] * ones[:, None]
    spread = DenseNormal(np.zeros(d), covariance).condition(values, pattern[order], observed)
    unknown = [
        covariance - covariance[:, o] @ np.linalg.solve(covariance[np.ix_(o, o)], covariance[o])
        for o in observed
    ]
    forms = rng.normal(size=(d, d, 5))
    rows = Rows(values, ones, pattern[order], observed)
    return covariance, rows, spread, np.array(unknown), forms + forms.swapaxes(0, 1)


@pytest.mark.parametrize("d", [5, 7])  # the packed triangle has an odd and an even order
@pytest.mark.parametrize("formed", [False, True])
@pytest.mark.parametrize("single", [False, True])
def test_solutions_are_those_of_the_whole_matrix(d, formed, single, monkeypatch):
    monkeypatch.setattr(information, "_PATTERNS_PER_PASS", 4)
    monkeypatch.setattr(information, "_MAX_BYTES", 1e9 * formed)
    monkeypatch.setattr(information, "_WELL_CONDITIONED", 1e3 * single)
    covariance, rows, spread, unknown, gradients = draw(d, d)
    freedom = rows.weight.sum() - 3
    complete = freedom * np.kron(covariance, covariance)
    whole = complete.copy()
    for z, one, V in zip(rows.values, rows.ones, unknown[rows.pattern], strict=True):
        whole -= np.kron(V, np.outer(z, z)) + np.kron(np.outer(z, z), V) + one**2 * np.kron(V, V)
    flat = gradients.reshape(d * d, -1)
    expected, known = np.linalg.solve(whole, flat), np.linalg.solve(complete, flat)

    found = Information(covariance, freedom, rows, spread, 10**9)
    forms, lost = found.solve(gradients, 1e-6 if single else 1e-11)
    assert (found._factor is not None, forms.dtype) == (formed, np.float32 if single else float)
    error = 1e-5 if single else 1e-10
    assert_allclose(forms.reshape(d * d, -1), expected, atol=error * np.abs(expected).max())
    assert_allclose(lost, 1 - (known * flat).sum(0) / (expected * flat).sum(0), atol=error)


@pytest.mark.parametrize("count", [1, 10**9])
def test_information_that_is_not_positive_gives_no_solution(count):
    covariance, rows, spread, _, gradients = draw(6, 0)
    found = Information(covariance, 0.05 * rows.weight.sum(), rows, spread, count)
    assert np.isnan(found.solve(gradients, 1e-4)[1]).all()


def test_products_with_each_pattern():
    _, rows, spread, unknown, forms = draw(6, 1)
    z, coef = rows.values, forms[0].T
    assert_allclose(traces(forms, spread), np.einsum("gab,abt->gt", unknown, forms), atol=1e-12)
    assert_allclose(products(coef, spread), coef @ unknown, atol=1e-12)
    assert_allclose(quadratics(forms, z.T.copy()), np.einsum("ia,abt,ib->ti", z, forms, z))
