"""The solver's own products and inverses, against numpy's, at sizes that leave every remainder."""

from itertools import product as every

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom.solver.inverse import LAPACK_SIZE, invert, invert_each
from multidiscom.solver.products import add_inner, add_product, inner, product


def definite(rng, *shape):
    root = rng.normal(size=(*shape, 2 * shape[-1]))
    return root @ root.swapaxes(-1, -2) / shape[-1]


@pytest.mark.parametrize("density", [0.1, 1])
def test_products(density):
    rng = np.random.default_rng(0)
    for q, p, n in every([1, 2, 5, 70], [0, 1, 3, 4, 9, 14], [1, 7, 75]):
        left = rng.normal(size=(q, p)) * (rng.random((q, p)) < density)
        right, other = rng.normal(size=(p, n)), rng.normal(size=(q, n))
        assert_allclose(product(left, right), left @ right, atol=1e-12)
        assert_allclose(inner(other, right), other @ right.T, atol=1e-12)

        start, end = n // 3, n - n // 4
        within = right * ((start <= np.arange(n)) & (np.arange(n) < end))
        first, second = other.copy(), left.copy()
        add_product(left, right, first, start, end)
        add_inner(other, right, second, start, end)
        assert_allclose(first, other + left @ within, atol=1e-12)
        assert_allclose(second, left + other @ within.T, atol=1e-12)


@pytest.mark.parametrize("size", [1, 5, 11, 12, 13, 14, 15, 41, 130, LAPACK_SIZE])
def test_an_inverse(size):
    matrix = definite(np.random.default_rng(size), size)
    found = invert(np.tril(matrix))
    assert_allclose(found.covariance, np.linalg.inv(matrix), atol=1e-10)
    assert found.log_det == pytest.approx(np.linalg.slogdet(matrix)[1])
    # Two negative eigenvalues leave the determinant positive.
    shift = np.linalg.eigvalsh(matrix)[: min(size, 2)].max() + 1e-6
    assert invert(matrix - shift * np.eye(size)) is None


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_many_inverses(scale):
    rng = np.random.default_rng(1)
    for count, size in every([1, 7, 150], [1, 4, 13, 41]):
        stack, added = scale * definite(rng, count, size), scale * definite(rng, size)
        total = stack + added
        assert_allclose(invert_each(stack, added), np.linalg.slogdet(total)[1], atol=1e-9)
        assert_allclose(stack * scale, np.linalg.inv(total / scale), atol=1e-10)
