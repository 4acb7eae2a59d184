"""Every way of conditioning on a row's observed cells, against the textbook formula."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.factor import FactorNormal, fit_factors
from multidiscom.moments.likelihood import Conditioned, suits_full_covariance
from multidiscom.moments.nested import NestedSpread
from multidiscom.moments.pooled import pooled_moments
from multidiscom.moments.sample import Sample, Standardized

Q = 13


def problem(n, p, n_modalities, kind, stray=0.04):
    rng = np.random.default_rng(p)
    modality = np.arange(p) * n_modalities // p
    X = rng.normal(size=(n, p))
    X[(rng.random((n, n_modalities)) < 0.3)[:, modality] | (rng.random((n, p)) < stray)] = np.nan
    data = Standardized.of(Sample.of(X, rng.normal(size=(n, Q))), p)
    normal = FactorNormal(np.zeros(p + Q), rng.normal(size=(3, p + Q)), rng.uniform(0.5, 1, p + Q))
    covariance = normal.block(np.arange(p + Q))
    if kind == "dense":
        normal = DenseNormal(normal.mean, covariance)
    return data, normal, covariance[:p, :p], modality


def conditional(covariance, seen):
    """The regression of every column on those seen, and what it leaves."""
    slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen])
    return slopes, covariance - covariance[:, seen] @ slopes


def check_products(spread, unknown, q, density):
    rng = np.random.default_rng(0)
    coef = rng.normal(size=(q, len(unknown[0]))) * (rng.random((q, len(unknown[0]))) < density)
    matrices = rng.normal(size=(len(unknown), q, q))
    matrices += matrices.transpose(0, 2, 1).copy()
    forms, combine = spread.through(coef)
    assert_allclose(forms, coef @ unknown @ coef.T, atol=1e-8)
    assert_allclose(combine(matrices), (matrices @ coef @ unknown).sum(axis=0), atol=1e-8)


@pytest.mark.parametrize("kind", ["dense", "factor"])
@pytest.mark.parametrize(
    ("n", "p", "n_modalities"), [(40, 7, 7), (120, 130, 3), (90, 130, 6), (6, 300, 1)]
)
def test_conditioning_is_exact(n, p, n_modalities, kind):
    data, normal, covariance, _ = problem(n, p, n_modalities, kind)
    rows = Conditioned.of(data, normal, p)
    assert isinstance(rows.spread, NestedSpread) == (kind == "dense" and p == 130)
    unknown = np.empty((rows.x_pattern.max() + 1, p, p))
    for i, g in enumerate(data.pattern):
        seen = data.observed[g, :p]
        slopes, unknown[rows.x_pattern[g]] = conditional(covariance, seen)
        assert_allclose(rows.x[i], data.values[i, :p][seen] @ slopes, atol=1e-9)
    for q, density in product((1, 2, Q), (0.03, 1)):
        check_products(rows.spread, unknown, q, density)
    if kind == "factor":
        some = np.random.default_rng(0).permutation(p)[: p // 2]
        check_products(rows.spread.on(some), unknown[:, some][:, :, some], 3, 1)
    weight = np.arange(len(unknown), dtype=float)
    if kind == "dense":
        summed, total = rows.spread.summed(weight), np.tensordot(weight, unknown, axes=1)
        assert_allclose(summed.whole, total, atol=1e-7)
        assert_allclose(summed.diagonal, total.diagonal(), atol=1e-7)
    else:  # only one pattern's is exact
        alone = rows.spread.summed(1.0 * (weight == 1))
        assert_allclose(alone.diagonal, unknown[1].diagonal(), atol=1e-9)


@pytest.mark.parametrize("n_modalities", [2, 8], ids=["by pattern", "by modality"])
def test_pooling_follows_its_formula(n_modalities):
    n, p = 500, 64
    data, normal, covariance, modality = problem(n, p, n_modalities, "dense")
    rows = Conditioned.of(data, normal, p)
    pooled = pooled_moments(data, normal, np.hstack(rows[:2]), modality)
    seen = data.observed[data.pattern, :p]
    has = np.array([seen[:, modality == k].any(axis=1) for k in range(n_modalities)]).T[:, modality]
    strays = (1 - seen.sum(axis=0) / has.sum(axis=0)) / np.linalg.inv(covariance).diagonal()
    alone = [conditional(covariance, modality != k)[1] for k in range(n_modalities)]

    rng = np.random.default_rng(1)
    coef, errors = 0.3 * rng.normal(size=(Q, p)), np.eye(Q) + 0.5
    deviance = 0.0
    for x, y, present in zip(rows.x, rows.y, has, strict=True):
        if n_modalities == 2:
            unknown = conditional(covariance, present)[1]
        else:
            unknown = sum(alone[k] for k in set(modality[~present]))
        total = errors + coef @ (unknown + np.diag(strays * present)) @ coef.T
        residual = y - coef @ x
        deviance += np.linalg.slogdet(total)[1] + residual @ np.linalg.solve(total, residual)
    fit = pooled.evaluate(coef, errors)
    assert len(pooled.data.observed) < len(data.observed) / 2
    assert fit.deviance == pytest.approx(deviance / n)

    step = 1e-6 * rng.normal(size=coef.shape)
    up, down = (pooled.evaluate(coef + sign * step, errors).deviance for sign in (1, -1))
    assert up - down == pytest.approx(-4 * (np.linalg.solve(errors, fit.cross) * step).sum(), 1e-5)


@pytest.mark.parametrize("stray", [0.1, 0.5], ids=["filled", "too many to fill"])
def test_missing_cells_do_not_shrink_the_factor_model(stray):
    rng = np.random.default_rng(2)
    loadings = rng.normal(size=(2, 200))
    X = rng.normal(size=(600, 2)) @ loadings + rng.normal(size=(600, 200))
    truth = np.corrcoef(X.T)
    X[:200, 100:] = X[rng.random(X.shape) < stray] = np.nan
    model = fit_factors(Standardized.of(Sample.of(X, X[:, :0]), 200))
    found, apart = model.block(np.arange(200)), ~np.eye(200, dtype=bool)
    assert 0.9 < np.polyfit(truth[apart], found[apart], 1)[0] < 1  # the ridge takes a little
    expected = 1 / (1 + (loadings**2).sum(axis=0))
    assert np.mean(model.uniqueness / expected) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("n", "n_modalities", "full"), [(150, 2, True), (150, 10, False), (520, 10, True)]
)
def test_many_patterns_take_the_factor_model_only_with_few_rows(n, n_modalities, full):
    rng = np.random.default_rng(3)
    X, modality = rng.normal(size=(n, 500)), np.arange(500) * n_modalities // 500
    absent = (rng.random((n, n_modalities)) < 0.3) & (np.arange(n_modalities) > 0)
    X[absent[:, modality] | (rng.random(X.shape) < 0.03)] = np.nan
    assert suits_full_covariance(Standardized.of(Sample.of(X, X[:, :0]), 500)) == full
