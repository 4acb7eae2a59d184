"""What things are called, and the order of the columns, do not steer the fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import multidiscom as md
from multidiscom.estimators.reading import read_training
from multidiscom.tuning.folds import balanced_folds

RENAMED = {"a": "z", "c": "A", "no": "yes", "yes": "no", "bern": "zug"}


def draw(seed, n=120, p=12):
    """Equally common classes and a balanced binary response, so that every count is tied."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2).add_prefix("x")
    latent = X.iloc[:, [0, 1, -1]].to_numpy() + rng.normal(size=(n, 3))
    Y = pd.DataFrame(
        {
            "kind": pd.qcut(latent[:, 0] - latent[:, 1], 3, list("abc")).astype(str),
            "ill": pd.qcut(latent[:, 2], 2, ["no", "yes"]).astype(str),
            "u": latent[:, 0] + rng.normal(size=n),
            "v": latent[:, 0] + latent[:, 2],
        }
    )
    X.iloc[rng.random(n) < 0.3, p // 2 :] = np.nan
    return X, Y, rng


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("responses", [["kind"], ["kind", "ill"], ["u", "v", "ill"]])
def test_the_folds_go_by_the_values_alone(responses, discrete):
    X, Y, rng = draw(0, p=40)
    X = (X.rank() // 41 if discrete else X).assign(site=rng.choice(["bern", "cork", "oslo"], 120))

    def folds(X, Y):
        return balanced_folds(read_training(md.MultiDISCOMCV(), X, Y, None, None), 5, 0)

    rows = rng.permutation(120)
    moved = X.iloc[rows, rng.permutation(41)].replace(RENAMED), Y[responses[::-1]].iloc[rows]
    moved[0]["x0"] = 100 + 7 * moved[0]["x0"]
    assert_array_equal(folds(moved[0], moved[1].replace(RENAMED)), folds(X, Y[responses])[rows])


def test_the_folds_owe_nothing_to_a_continuous_response_or_a_formulas_reference():
    X, Y, rng = draw(0)
    data = X.join(Y).assign(site=rng.choice(["bern", "cork", "oslo"], 120))
    first, second = (
        balanced_folds(read_training(md.MultiDISCOMCV(formula=text), data, None, None, None), 5, 0)
        for text in ("kind ~ x0 + x9 + site", "kind + u ~ x0 + x9 + C(site, ref='oslo')")
    )
    assert_array_equal(first, second)


@pytest.mark.parametrize("seed", range(3))
def test_renamed_classes_give_the_same_chances(seed):
    X, Y, _ = draw(seed)
    first, second = (
        md.MultiDISCOMCV().fit(X, y).predict_probabilities(X)
        for y in (Y["kind"], Y["kind"].replace(RENAMED))
    )
    assert_allclose(second[["z", "b", "A"]], first, atol=0.005)


@pytest.mark.parametrize("responses", [["kind", "ill"], ["u", "v"]])
@pytest.mark.parametrize("seed", range(3))
def test_reordered_columns_give_the_same_predictions(seed, responses):
    X, Y, rng = draw(seed, p=60)
    first = md.MultiDISCOMCV().fit(X, Y[responses]).predict_frame(X).select_dtypes(float)
    second = md.MultiDISCOMCV().fit(X.iloc[:, rng.permutation(60)], Y[responses[::-1]])
    assert_allclose(second.predict_frame(X)[first.columns], first, atol=0.005)
