"""Stability and the value of a modality when responses are not continuous."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from multidiscom import Censored, MultiDISCOM, Survival, modality_value, stability_selection
from multidiscom.families import Binary, Record
from multidiscom.inference.worth import _compare

FAMILIES = {"grade": "ordinal", "score": Censored(upper=1), "days": Survival(event="died")}


@pytest.fixture(scope="module")
def fitted():
    """Only x0, of the first modality, has any effect."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6))
    z = 1.5 * X[:, :1] + rng.normal(size=(300, 7))
    time, end = np.exp(z[:, 4]), rng.exponential(4, 300)
    Y = pd.DataFrame(
        {
            "level": z[:, 0],
            "ill": np.where(z[:, 1] > 0, "yes", "no"),
            "grade": np.digitize(z[:, 2], [-1, 1]),
            "score": np.minimum(z[:, 3], 1),
            "days": np.minimum(time, end),
            "died": time < end,
            "kind": np.array(list("abc"))[np.c_[0 * end, z[:, 5], -z[:, 6]].argmax(axis=1)],
        }
    )
    X[:100, 3:] = np.nan
    model = MultiDISCOM(modalities=list("uuuvvv"), families=FAMILIES)
    return model.fit(X, Y), X, Y


def test_the_true_predictor_is_stable_for_every_family(fitted):
    found = stability_selection(*fitted, n_resamples=6)
    table = found.coefficients.set_index(["predictor", "response"])["frequency"]
    assert table["x0"].index.tolist() == fitted[0].schema_.latent_names
    assert found.n_resamples == 6
    assert (table["x0"] == 1).all()
    assert table.drop("x0").mean() < 0.5
    assert len(found.edges) == 7 * 6 // 2 - 1  # two contrasts of one response are no edge


def test_each_response_values_a_modality_by_its_own_measure(fitted):
    model, X, Y = fitted
    value = modality_value(model, X, Y, cv=3)
    useful, useless = (value[value["modality"] == name] for name in "uv")
    assert list(useful["measure"]) == ["r2", "auc", "concordance", "r2", "concordance", "log_loss"]
    assert (useful["score_loss"] > 4 * useful["score_std_error"]).all()
    assert (useless["score_loss"].abs() < 0.03).all()
    pd.testing.assert_frame_equal(
        modality_value(model, X[::-1], Y[::-1].reset_index(drop=True), 3), value, atol=1e-3
    )


def test_a_lone_modality_is_compared_with_no_skill(fitted):
    _, X, Y = fitted
    model = MultiDISCOM(families=FAMILIES).fit(X[:, :2], Y)
    without = modality_value(model, X[:, :2], Y, cv=3)["score_without"]
    np.testing.assert_allclose(without, [0, 0.5, 0.5, 0, 0.5, np.log(3)], atol=0.15)


@pytest.mark.parametrize(("n", "rtol"), [(150, 0.01), (1500, 0.15)])
def test_the_error_of_a_loss_in_auc_is_delongs(n, rtol):
    rng = np.random.default_rng(n)
    y = rng.random(n) < 0.4
    risk = 1 / (1 + np.exp(-np.outer([2, 0.5], y) - rng.normal(size=(2, n))))
    wins = np.subtract(*(1.0 * (r[y][:, None] > r[~y]) for r in risk))
    error = np.sqrt(wins.mean(1).var(ddof=1) / y.sum() + wins.mean(0).var(ddof=1) / (~y).sum())
    units = np.ones(n), np.arange(n), False
    found = _compare(
        Binary(levels=[0, 1]), "auc", *units, Record(1.0 * y), np.stack((1 - risk, risk), axis=2)
    )
    np.testing.assert_allclose(found[:2], [roc_auc_score(y, r) for r in risk])
    assert found[3] == pytest.approx(error, rel=rtol)
