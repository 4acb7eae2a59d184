"""Effects, tests and contrasts of a curved fit."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import multidiscom as md
from multidiscom.inference.information import Information


def fitted(family, n=2000, seed=0):
    """A U-shaped confounder drives both the dose and the response."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["age", "dose", "scan"])
    X["dose"] += X.age**2 / 2
    y = (X.age**2 + X.dose / 2 + X.scan / 2).to_numpy() - 1.25
    y = y + rng.normal(size=n) if family == "continuous" else y + rng.logistic(size=n) > 0
    X = X.assign(scan=X.scan.mask(rng.random(n) < 0.4), sex=rng.choice(["f", "m"], n))
    return md.MultiDISCOM(0.02, shape="interactions", families=family).fit(X, y), X, y


@pytest.mark.parametrize("family", ["continuous", "binary"])
def test_effects_are_adjusted_for_a_curve(family):
    model, X, y = fitted(family)
    found = md.infer(model, X, y).set_index("predictor")
    assert list(found.index) == ["age", "dose", "scan", "sex[m]"]
    assert found.lower["dose"] < 0.5 < found.upper["dose"]
    assert md.infer(md.MultiDISCOM(0.02, families=family).fit(X, y), X, y).lower[1] > 0.6
    assert md.joint_test(model, X, y, "age").p_value[0] < 1e-6 and found.p_value["age"] > 0.01
    assert np.allclose(np.diag(md.effect_covariance(model, X, y)), found.std_error**2)


def test_a_dose_response_curve_bends_in_each_subgroup():
    given = fitted("continuous")
    found = md.contrast(*given, "age", [0, -1.5, 1], by="sex", level=0.99)
    assert (found.difference_lower < found.value**2).all()
    assert (found.value**2 < found.difference_upper).all() and found.std_error.max() < 0.15


def test_a_screen_adjusts_for_a_covariates_curve_and_for_no_other_markers():
    rng = np.random.default_rng(5)
    X = pd.DataFrame(rng.normal(size=(1500, 4)), columns=["age", "echo", "cause", "proxy"])
    X["echo"] += X.age**2
    X["proxy"] += X.cause**2
    y = X.age**2 + X.cause**2 + rng.normal(size=1500)

    def p_values(shape):
        model = md.MultiDISCOM(0.02, shape=shape, covariates=["age"]).fit(X, y)
        return md.infer(model, X, y, adjust="covariates").set_index("predictor").p_value

    straight, curved = p_values("linear"), p_values("interactions")
    assert straight["echo"] < 1e-9 and curved["echo"] > 0.01 and curved["proxy"] < 1e-9


@pytest.mark.parametrize("estimator", [partial(md.MultiDISCOM, 0.02), md.MultiDISCOMCV])
def test_a_curve_that_hides_behind_another_predictors_line_is_adjusted_for(estimator):
    rejected = 0
    for rng in map(np.random.default_rng, range(20)):
        X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["age", "echo", "other"])
        X["echo"] = X.age**2 + X.echo / 2
        y = (0.15 * X.age**2 + X.other / 2).to_numpy() + rng.normal(size=400)
        model = estimator(shape="additive").fit(X, y)
        rejected += md.infer(model, X, y, predictors="echo").p_value[0] < 0.05
    assert rejected <= 4


def test_a_regression_with_no_standard_errors_gives_way_to_selection(monkeypatch):
    rng, solve = np.random.default_rng(0), Information.solve
    X = rng.normal(size=(400, 12))
    y = X[:, 0] + rng.normal(size=400)
    X[:100, 0] = np.nan
    monkeypatch.setattr(
        Information, "solve", lambda i, g: solve(i, g) * (np.nan if len(g) > 12 else 1)
    )
    found = md.infer(md.MultiDISCOM(0.1).fit(X, y), X, y, predictors=[0])
    assert found.lower[0] < 1 < found.upper[0]
