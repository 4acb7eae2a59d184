"""The batched sums of the error model, against the same formulas for one response at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from multidiscom import calibration


@pytest.mark.parametrize("n", [12, 400])
def test_weighted_quantiles_interpolate_between_the_middles_of_the_weights(n):
    rng = np.random.default_rng(n)
    sizes = rng.exponential(size=(5, n)) * (rng.random((5, n)) < 0.8)
    weights = rng.exponential(size=(3, 5, n)) ** 3 * (sizes > 0)
    found = calibration._quantiles(sizes, weights.copy(), weights.sum(axis=2))
    for layer, k in np.ndindex(3, 5):
        order = [i for i in np.argsort(sizes[k]) if sizes[k, i]]
        share = weights[layer, k, order] / weights[layer, k].sum()
        expected = np.interp(calibration._LEVELS, share.cumsum() - share / 2, sizes[k, order])
        assert_allclose(found[layer, k], expected, rtol=1e-8)


@pytest.mark.parametrize("rows", [3, 50, 2000])
def test_the_base_variance_is_the_posterior_mean(rows):
    rng = np.random.default_rng(rows)
    added = rng.exponential(size=(4, 6)) * [[0], [1], [1], [5]]
    freedom = rows * rng.uniform(0.5, 1, (4, 6))
    errors = (1 + added) * rng.chisquare(freedom) / freedom
    found = calibration._base_variance(errors, added, freedom)
    for base, e, a, f in zip(found, errors.T, added.T, freedom.T, strict=True):

        def moment(v, power, e=e, a=a, f=f):
            deviance = np.log((v + a) / (1 + a)) + e / (v + a) - e / (1 + a)
            return v**power * np.exp(-0.5 * f @ deviance)

        mass, first = (quad(moment, 0, 2 * e.max(), (k,), points=[0.8, 1, 1.2])[0] for k in (0, 1))
        assert_allclose(base, first / mass, rtol=5e-3)
