"""Dividing by the observed information, against the matrix written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom.inference import information
from multidiscom.inference.filling import Filling
from multidiscom.inference.information import Information, quadratics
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
    forms = rng.normal(size=(d, 5, d))
    rows = Rows(values, ones, pattern[order], observed)
    return covariance, rows, spread, np.array(unknown), np.ascontiguousarray(forms + forms.T)


@pytest.mark.parametrize("single", [False, True])
def test_solutions_are_those_of_the_whole_matrix(single, monkeypatch):
    monkeypatch.setattr(information, "_MANY_COLUMNS", 0 if single else 100)
    monkeypatch.setattr(information, "TOLERANCE", 1e-6 if single else 1e-11)
    covariance, rows, spread, unknown, gradients = draw(9, 7)
    freedom = rows.weight.sum() - 3
    whole = freedom * np.kron(covariance, covariance)
    for z, one, V in zip(rows.values, rows.ones, unknown[rows.pattern], strict=True):
        whole -= np.kron(V, np.outer(z, z)) + np.kron(np.outer(z, z), V) + one**2 * np.kron(V, V)
    expected = np.linalg.solve(whole, gradients.swapaxes(1, 2).reshape(81, -1))

    forms = Information(covariance, freedom, rows, spread).solve(gradients)
    assert forms.dtype == (np.float32 if single else float)
    error = (1e-5 if single else 1e-10) * np.abs(expected).max()
    assert_allclose(forms.swapaxes(1, 2).reshape(81, -1), expected, atol=error)


def test_information_that_is_not_positive_gives_no_solution():
    covariance, rows, spread, _, gradients = draw(6, 0)
    found = Information(covariance, 0.05 * rows.weight.sum(), rows, spread)
    assert np.isnan(found.solve(gradients)).all()


def test_products_with_each_pattern():
    covariance, rows, _, unknown, forms = draw(6, 1)
    z = rows.values
    cells, coef = np.where(rows.observed[rows.pattern], z, np.nan), forms[0]
    filling = Filling(cells, DenseNormal(np.zeros(6), covariance))
    assert_allclose(filling.products(coef), coef @ unknown, atol=1e-12)
    assert_allclose(quadratics(forms, z.T.copy()), np.einsum("ia,atb,ib->ti", z, forms, z))
