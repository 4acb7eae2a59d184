"""What a normal model of the predictors says of incomplete rows, against one row at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.factor import FactorNormal
from multidiscom.prediction import PredictorModel


@pytest.mark.parametrize("factors", [False, True])
@pytest.mark.parametrize("batch", [2**22, 2**14])
def test_means_variances_and_distances_are_those_of_each_row(factors, batch, monkeypatch):
    monkeypatch.setattr("multidiscom.prediction.BATCH_CELLS", batch)
    rng, n, p = np.random.default_rng(0), 300, 90
    loadings, own, centre = rng.normal(size=(3, p)), rng.uniform(0.5, 1, p), rng.normal(size=p)
    covariance = loadings.T @ loadings + np.diag(own)
    normal = FactorNormal(centre, loadings, own) if factors else DenseNormal(centre, covariance)
    model = PredictorModel(rng.normal(size=p), rng.uniform(1, 2, p), normal, 0.8)
    z = rng.multivariate_normal(np.zeros(p), covariance, n)
    absent = (rng.random((n, 2)) < [0, 0.5]).repeat(p // 2, 1) | (rng.random((n, p)) < 0.02)
    X = np.where(absent, np.nan, model.mean + model.scale * (centre + z))
    coef = rng.normal(size=(2, p)) * [np.ones(p), np.arange(p) % 20 == 0]
    (mean, variance), distance = model.predict(X, coef), model.distance(X, coef)
    for i, seen in enumerate(~absent):
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen])
        filled = np.where(seen, z[i], 0.8 * z[i, seen] @ slopes)
        scaled, unknown = coef * model.scale, covariance - covariance[:, seen] @ slopes
        assert_allclose(mean[i], scaled @ (centre + filled), atol=1e-9)
        assert_allclose(variance[i], np.diag(scaled @ unknown @ scaled.T), atol=1e-9)
        for k, used in enumerate(seen & (coef != 0)):
            length = z[i, used] @ np.linalg.solve(covariance[np.ix_(used, used)], z[i, used])
            assert distance[i, k] == pytest.approx((1 + length) / (1 + used.sum()))
