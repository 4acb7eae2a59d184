"""The bound of stability selection."""

import numpy as np
import pytest

import multidiscom as md


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_noise_is_not_stable_even_in_a_dense_fit(correlation):
    false, true = [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 31)) * np.sqrt(1 - correlation)
        X += rng.normal(size=(300, 1)) * np.sqrt(correlation)
        y = X[:, [0, 1, 2, 20]].sum(axis=1) + rng.normal(size=300)
        X[:100, 15:] = np.nan
        model = md.MultiDISCOM(1e-4, covariates=[0], moments="likelihood", tol=1e-4).fit(X, y)
        found = md.stability_selection(model, X, y, 20)
        table = found.coefficients
        noise = table.drop([0, 1, 2, 20])
        assert noise.frequency.median() >= 0.9 and np.isnan(table.top_frequency[0])
        false.append(noise.stable.sum())
        true.append(table.stable[[1, 2, 20]].sum())
    assert table.false_bound[0] == pytest.approx(4**2 / (0.8 * 30)) and "0.67" in str(found)
    assert np.mean(false) <= table.false_bound[0] and np.mean(true) > 2.5


def test_the_bound_holds_when_some_noise_is_penalised_less():
    stable, bound = [], []
    for rng in map(np.random.default_rng, range(10)):
        X, y = rng.normal(size=(200, 40)), rng.normal(size=200)
        model = md.MultiDISCOM(0.05, penalty_factor=[0.1] * 5 + [5] * 35).fit(X, y)
        found = md.stability_selection(model, X, y, 20).coefficients
        stable.append(found["stable"].sum())
        bound.append(found["false_bound"][0])
    assert 25 / 32 < np.mean(stable) < np.mean(bound)  # the first is the bound for equal factors
