"""Curves for responses that are not continuous, against the simulated truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

import multidiscom as md
from multidiscom.plot.shapes import curve_table


def bend(X):
    return 0.7 * (X["age"] ** 2 - 1) + 0.7 * X["dose"] * X["volume"]


def draw(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1.8, 1.8, (n, 4)), columns=["age", "dose", "volume", "noise"])
    latent = bend(X) + rng.normal(size=n)
    seen = X.copy()
    seen.loc[rng.random(n) < 0.2, ["volume", "noise"]] = np.nan
    return X, seen, latent, rng


def outcome(family, latent, rng):
    match family:
        case "binary":
            return pd.DataFrame({"y": latent > 0}), "auto"
        case "ordinal":
            return pd.DataFrame({"y": pd.cut(latent, [-99, -1, 0, 1, 99], labels=False)}), family
        case "classes":
            other = rng.choice(["b", "c"], len(latent))
            return pd.DataFrame({"y": np.where(latent > 0, "a", other)}), "auto"
        case "censored":
            return pd.DataFrame({"y": np.minimum(latent, 1)}), md.Censored(upper=1)
    time, end = np.exp(latent), rng.exponential(5, len(latent))
    Y = pd.DataFrame({"y": np.minimum(time, end), "died": time < end})
    return Y, {"y": md.Survival(event="died")}


@pytest.mark.parametrize("family", ["binary", "ordinal", "classes", "censored", "survival"])
def test_every_family_bends(family):
    complete, X, latent, rng = draw(700, 0)
    Y, families = outcome(family, latent, rng)
    model = md.MultiDISCOMCV(families=families, shape="interactions").fit(X, Y)
    parts = model.predict_terms(complete)
    assert abs(np.corrcoef(parts.sum(axis=1), bend(complete))[0, 1]) > 0.93
    assert {"age", "dose:volume"} <= set(parts) and "interaction" in str(model.summary())
    if family == "binary":
        assert np.abs(model.predict(complete)[:, 0] - ndtr(bend(complete))).mean() < 0.06


def test_a_curve_in_one_continuous_response_is_kept_beside_a_linear_binary_one():
    complete, X, latent, rng = draw(400, 1)
    Y = pd.DataFrame({"level": latent, "ill": complete["dose"] + rng.normal(size=400) > 0})
    model = md.MultiDISCOMCV(shape="interactions").fit(X, Y)
    assert np.mean((model.predict(complete)[:, 0] - bend(complete)) ** 2) < 0.15


@pytest.mark.parametrize("family", ["continuous", "binary"])
def test_a_band_without_its_bias_is_as_wide_as_the_curve_varies_between_samples(family):
    estimates, errors = [], []
    for seed in range(25):
        _, X, latent, _ = draw(600, seed)
        y = 10 * latent if family == "continuous" else latent > 0
        settings = {"moments": "likelihood", "families": family, "shape": "interactions"}
        model = md.MultiDISCOM(0.02, 0.01, **settings).fit(X, y)
        model.result_ = replace(model.result_, misfits=None)
        rows = curve_table(model).rows
        age = rows[rows["term"] == "age"]
        estimates.append(np.interp([-1.3, 0, 1.3], age["x"], age["estimate"]))
        errors.append(np.interp([-1.3, 0, 1.3], age["x"], age["upper"] - age["lower"]) / 3.92)
    assert_allclose(np.mean(errors) / np.std(estimates, axis=0, ddof=1).mean(), 1, atol=0.3)
