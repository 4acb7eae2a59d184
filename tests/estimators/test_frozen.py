"""What is read from a fitted model does not follow later changes to its parameters."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import multidiscom as md
from multidiscom.persistence import to_bytes
from multidiscom.plot import tables
from multidiscom.study import compare

CHANGES = {
    "weight_type": "frequency",
    "criterion": "bic",
    "rule": "1se",
    "covariates": ["d"],
    "modalities": {"all": list("abcd")},
    "families": "binary",
    "missing": [0],
    "shape": "additive",
    "precision": "identity",
    "cv": 7,
}


def readings(model, X, Y, weight):
    given = {"sample_weight": weight}
    return [
        md.infer(model, X, Y, **given),
        md.joint_test(model, X, Y, "a", **given),
        md.effect_covariance(model, X, Y, **given),
        md.stability_selection(model, X, Y, 2, **given).coefficients,
        md.modality_value(model, X, Y, 2, **given),
        model.predict_frame(X, 0.9),
        compare(X, Y, model=model, methods={"again": model}, cv=2, **given).predictions,
        pd.DataFrame([str(model.summary()), model.methods(), to_bytes(model)]),
        pd.DataFrame([str(tables.tuning(model))]),
    ]


@pytest.mark.filterwarnings("ignore::multidiscom.MultiDISCOMWarning")
def test_parameters_changed_after_the_fit_change_nothing_that_is_read():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 4)), columns=list("abcd"))
    Y, weight = (X.a + rng.normal(size=120)).to_frame("y"), rng.integers(1, 6, 120)
    factors = np.ones(4)
    model = md.MultiDISCOMCV(penalty_factor=factors, cv=3).fit(X, Y, sample_weight=weight)
    before = readings(model, X, Y, weight)
    factors[2] = 0
    model.set_params(**CHANGES)
    for one, other in zip(before, readings(model, X, Y, weight), strict=True):
        assert_frame_equal(one, other)
    assert model.rule == "1se"
