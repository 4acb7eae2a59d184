"""Late fusion, against ridge regression on all the columns alike."""

import numpy as np
import pandas as pd
import pytest

import multidiscom as md
from multidiscom.study import LateFusion, compare

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 152))
LATENT = X[:, 0] - X[:, 1] + RNG.normal(size=400)
X[::4, 2:] = np.nan
MODALITIES = {"clinical": [0, 1], "noise": range(2, 152)}


def test_a_useless_modality_gets_little_weight():
    model = LateFusion(modalities=MODALITIES).fit(X, 10 + 5 * LATENT)
    expected = np.linalg.lstsq(np.c_[np.ones(400), X[:, :2]], 10 + 5 * LATENT)[0]
    assert np.r_[model.intercept_, model.coef_[:2]] == pytest.approx(expected, abs=0.2)
    assert np.linalg.norm(model.coef_[2:]) < 0.5


def test_it_beats_one_ridge_on_every_kind_of_response():
    Y = pd.DataFrame({"score": LATENT, "ill": LATENT > 0, "days": np.exp(LATENT), "died": True})
    Y["kind"] = np.array(list("abc"))[np.digitize(LATENT, [-1, 1])]
    families = {"days": md.Survival(event="died")}
    methods, split = ["Late-Fusion", "Mean-Ridge"], (np.arange(200), np.arange(200, 400))
    found = compare(X, Y, MODALITIES, families=families, methods=methods, cv=[split])
    scores = found.scores.set_index(["method", "response"])[["r2", "auc", "concordance"]]
    scores = scores.sum(axis=1)
    assert (scores["Late-Fusion"] > scores["Mean-Ridge"] + 0.05).all() and len(scores) == 8
