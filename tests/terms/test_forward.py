"""Forward selection's running sums, against least squares from scratch."""

import numpy as np
from numpy.testing import assert_allclose

from multidiscom.terms.forward import Forward


def test_a_product_explains_what_least_squares_gains_by_it():
    rng = np.random.default_rng(0)
    rows, partners, targets = (1 + rng.normal(size=(k, 50)) for k in (4, 3, 2))
    weight = rng.exponential(size=50)

    def residuals(*columns):
        design, root = np.column_stack([np.ones(50), *columns]), np.sqrt(weight)[:, None]
        return targets - (design @ np.linalg.lstsq(root * design, root * targets.T)[0]).T

    forward = Forward(targets, weight)
    forward.offer(rows)
    forward.take(2)
    forward.offer(rows, partners)
    forward.take(0, 1)
    taken = rows[2], rows[0] * partners[1]
    assert_allclose(forward.residuals, residuals(*taken), atol=1e-12)
    for a, b in np.ndindex(4, 3):
        gain = (residuals(*taken) ** 2 - residuals(*taken, rows[a] * partners[b]) ** 2) @ weight
        assert_allclose(forward.effects()[a, b] ** 2, gain, atol=1e-10)
