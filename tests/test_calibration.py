"""The error model, against known quantiles and numerical integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from multidiscom import calibration


def test_the_widths_are_the_true_quantiles_at_each_knot():
    rng = np.random.default_rng(0)
    fitted = rng.uniform(-1, 1, 200_000)
    sizes = (2 + fitted) * rng.exponential(size=fitted.size)
    # Rows of another kind, which their weights all but remove.
    weight = np.where(np.arange(fitted.size) % 10, 1, 1e-9)
    knots, widths = calibration._shape(np.where(weight < 1, 50, sizes), fitted, weight)
    true = np.outer(2 + knots, -np.log1p(-calibration._LEVELS)) / np.sqrt(np.mean(sizes**2))
    assert_allclose(widths[1:-1], true[1:-1], rtol=0.04)  # an outer knot has rows on one side only


@pytest.mark.parametrize("rows", [3, 50, 2000])
def test_the_base_variance_is_the_posterior_mean(rows):
    rng = np.random.default_rng(rows)
    added = rng.exponential(size=(4, 6)) * [[0], [1], [1], [5]]
    freedom = rows * rng.uniform(0.5, 1, (4, 6))
    errors = (1 + added) * rng.chisquare(freedom) / freedom
    for e, a, f in zip(errors.T, added.T, freedom.T, strict=True):

        def moment(v, power, e=e, a=a, f=f):
            deviance = np.log((v + a) / (1 + a)) + e / (v + a) - e / (1 + a)
            return v**power * np.exp(-0.5 * f @ deviance)

        mass, first = (quad(moment, 0, 2 * e.max(), (k,), points=[0.8, 1, 1.2])[0] for k in (0, 1))
        assert_allclose(calibration._base_variance(e, a, f), first / mass, rtol=5e-3)
