"""Awkward tables must fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import ShuffleSplit

import multidiscom as md
from multidiscom.terms.basis import Basis

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::multidiscom.exceptions.DataWarning"
)

COLUMNS = {
    "skewed": lambda rng, n: np.exp(2.5 * rng.normal(size=n)),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.1),
    "three values": lambda rng, n: rng.integers(0, 3, n).astype(float),
    "two tight clusters": lambda rng, n: rng.integers(0, 2, n) + 1e-3 * rng.normal(size=n),
    "far from zero": lambda rng, n: 1e9 + rng.normal(size=n),
    "one odd cell": lambda rng, n: np.r_[5.0, np.zeros(n - 1)],
}


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_basis_is_standardised_and_uncorrelated(kind, n):
    rng = np.random.default_rng(0)
    x, weight = COLUMNS[kind](rng, n), rng.uniform(0.5, 1.5, n)
    values = Basis.of(x, weight)(x)
    np.testing.assert_allclose(weight @ values / n, 0, atol=1e-4)
    products = values.T * weight @ values / weight.sum()
    np.testing.assert_allclose(products, np.eye(len(products)), atol=1e-3)


@pytest.mark.parametrize(("n", "noise"), [(12, 0), (45, 0), (400, 0), (120, 700)])
def test_awkward_columns_and_responses_fit(n, noise):
    rng = np.random.default_rng(n)
    X = pd.DataFrame({name: draw(rng, 2 * n) for name, draw in COLUMNS.items()})
    X = X.assign(age=rng.uniform(-2, 2, 2 * n), constant=1.0, unseen=np.nan)
    X = X.assign(copy=X["age"], site=rng.choice(list("abcdef"), 2 * n))
    X = X.join(pd.DataFrame(rng.normal(size=(2 * n, noise))).add_prefix("gene"))
    y = 2 * X["age"] ** 2 + np.log(X["skewed"]) / 2.5 + 0.3 * rng.normal(size=2 * n)
    Y = pd.DataFrame({"y": y, "twice": 2 * y, "flat": 1.0, "patchy": y.where(X["age"] > 0)})
    X.loc[::4, ["skewed", "mostly zero"]] = np.nan
    model = md.MultiDISCOMCV(shape="interactions", cv=3).fit(X[:n], Y[:n])
    error = np.mean((model.predict(X[n:])[:, 0] - y[n:]) ** 2) / y.var()
    assert model.shape_ == "linear" if n < 30 else error < (0.3 if n > 100 else 1)
    assert np.isfinite(model.predict_interval(X[n:])[0][:, 0]).all() and str(model.summary())
    assert len(md.plot.curves(model, max_terms=1)) == 1


def test_a_formula_groups_weights_and_overlapping_splits():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": rng.uniform(1, 9, 300), "g": rng.choice(list("uvw"), 300)})
    table["y"] = np.sin(3 * np.log(table["a"])) + (table["g"] == "v") + 0.1 * rng.normal(size=300)
    splits = ShuffleSplit(2, test_size=0.3, random_state=0)
    model = md.MultiDISCOMCV(formula="y ~ log(a) + g", shape="additive", cv=splits)
    model.fit(table, table, sample_weight=rng.integers(0, 3, 300))
    assert model.score(table, table) > 0.97
