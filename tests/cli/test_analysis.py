"""The commands print and write what the library gives."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from multidiscom import MultiDISCOM, diagnose, infer
from multidiscom.study import compare

DATA = "data.csv --id id --responses u,v --modality mri=mri_* --modality pet=pet_a"
DATA += " --covariates age,site"
MODALITIES = {"mri": ["mri_a", "mri_b"], "pet": ["pet_a"], "covariates": ["age", "site"]}


def test_diagnose(data, run):
    expected = diagnose(data.iloc[:, :5], data[["u", "v"]], MODALITIES)
    assert run(f"diagnose {DATA}").out == f"{expected}\n"


def test_compare_scores_the_model_that_fit_would_fit(data, run):
    weights, family = np.arange(60) % 3 + 1, np.arange(60) // 4
    data.assign(w=weights, family=family).to_csv("data.csv")
    model = MultiDISCOM(0.1, modalities=MODALITIES, covariates=["age", "site"])
    options = {"methods": ["Mean-Ridge"], "cv": 3, "n_repeats": 1, "random_state": 4}
    X, Y = data.iloc[:, :5], data[["u", "v"]]
    expected = compare(X, Y, model=model, sample_weight=weights, groups=family, **options)
    result = run(
        f"compare {DATA} --weights w --groups family --lambda-b 0.1 --method Mean-Ridge --cv 3 "
        "--repeats 1 --seed 4 --predictions held.csv"
    )
    assert not expected.failures and result.out == f"{expected}\n"
    written = pd.read_csv("held.csv", dtype={"id": str})
    assert written["id"].tolist() == expected.predictions.index.tolist()
    assert_allclose(written["predicted"], expected.predictions["predicted"])


def test_effects_have_the_fits_weights_and_groups(data, run):
    weights, family = np.arange(60) % 3 + 1, np.arange(60) // 2
    data.assign(w=weights, family=family).to_csv("data.csv")
    run(f"fit {DATA} --weights w --groups family --lambda-b 0.1 --infer --level 0.9 --out out")
    X, Y = data.iloc[:, :5], data[["u", "v"]]
    model = MultiDISCOM(0.1, modalities=MODALITIES, covariates=["age", "site"]).fit(X, Y, weights)
    expected = infer(model, X, Y, 0.9, sample_weight=weights, groups=family)
    numbers = ["estimate", "std_error", "lower", "upper", "q_value"]
    assert_allclose(pd.read_csv("out/effects.csv")[numbers], expected[numbers], equal_nan=False)


def test_figures_and_effects_leave_with_their_fit(data, run):
    def listed(pattern):
        return sorted(path.stem for path in Path("out").glob(pattern))

    run(f"fit {DATA} --moments pairwise --penalty l1 --ridge 0 --infer --figures svg --out out")
    names = ["coefficients", "forest", "network", "path-1", "path-2", "patterns", "tuning"]
    assert listed("*.svg") == names and "mri_a" in Path("out/forest.svg").read_text("utf-8")
    Path("out/forest.png").write_text("the user's own")
    run(f"fit {DATA} --lambda-b 0.1 --out out --force")
    assert listed("*.csv") == ["coefficients", "network", "patterns", "precision"]
    assert not listed("*.svg") and listed("*.png") == ["forest"]
