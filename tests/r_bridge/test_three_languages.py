"""The analysis of docs/three-languages.md, run as printed in Python, R and the shell."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.r("generics", "reticulate", "survival")

PAGE = (Path(__file__).parents[2] / "docs" / "three-languages.md").read_text(encoding="utf-8")
CODE = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE, flags=re.MULTILINE | re.DOTALL))
NUMBERS = ["estimate", "std_error", "lower", "upper", "p_value", "q_value"]


def write_files(folder, n=500):
    """Simulate subjects, of whom a quarter lack each scan. Each file has its own order."""
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{i:03}" for i in range(n)], name="id")
    clinic = pd.DataFrame({"age": rng.normal(70, 8, n), "site": rng.choice(["a", "b"], n)}, ids)
    mri, pet = (
        pd.DataFrame(rng.normal(size=(n, 3)), ids).add_prefix(name) for name in ("mri", "pet")
    )
    noise = np.log(rng.exponential(size=n)), rng.normal(size=n), rng.logistic(size=n)
    time, end = np.exp(6 + 0.7 * mri["mri0"] + noise[0]), rng.exponential(1500, n)
    outcomes = pd.DataFrame(
        {
            "memory": mri["mri0"] - 0.05 * clinic["age"] + noise[1],
            "dx": np.where(pet["pet0"] + noise[2] > 0, "case", "control"),
            "days": np.ceil(np.minimum(time, end)),
            "died": (time <= end).astype(int),
        }
    )
    group = np.arange(n) % 4
    tables = {"clinic": clinic, "mri": mri[group != 1], "pet": pet[group != 2]}
    for name, table in (tables | {"outcomes": outcomes}).items():
        table.sample(frac=1, random_state=rng).round(3).to_csv(folder / f"{name}.csv")


@pytest.fixture(scope="module")
def runs(rscript, tmp_path_factory):
    """For each language, the folder of its results and what it printed."""
    folders = {language: tmp_path_factory.mktemp(language) for language in CODE}
    for folder in folders.values():
        write_files(folder)

    def run(language, *command):
        done = subprocess.run(
            command,
            cwd=folders[language],
            env=os.environ | {"MPLBACKEND": "Agg"},
            capture_output=True,
            text=True,
            timeout=280,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    program = f'multidiscom() {{ {shlex.quote(sys.executable)} -m multidiscom "$@"; }}\n'
    shell = run("bash", shutil.which("bash"), "-ec", program + CODE["bash"])
    return {
        "python": (folders["python"], run("python", sys.executable, "-c", CODE["python"])),
        "r": (folders["r"], rscript(CODE["r"], folders["r"])),
        "bash": (folders["bash"] / "results", shell),
    }


def effects(folder):
    return pd.read_csv(folder / "effects.csv", index_col=["response", "predictor"])[NUMBERS]


def comparison(printed):
    return printed[printed.rindex("Held-out R") :].split()


@pytest.mark.parametrize("language", ["python", "r", "bash"])
def test_each_is_short_and_draws_its_figures(runs, language):
    assert len(CODE[language].splitlines()) < 15
    for name in ("forest", "survival"):
        (figure,) = runs[language][0].glob(f"{name}*.png")
        assert figure.stat().st_size > 5_000


def test_the_analysis_finds_what_was_simulated(runs):
    found = effects(runs["python"][0])
    assert found.notna().all(axis=None)
    for pair, truth in {("memory", "mri0"): 1, ("dx", "pet0"): -1, ("days", "mri0"): -0.7}.items():
        assert abs(found.loc[pair, "estimate"] - truth) < 3 * found.loc[pair, "std_error"] < 0.5
    assert {"Model", "Mean-Lasso", "concordance", "AUC"} <= set(comparison(runs["python"][1]))


@pytest.mark.parametrize("language", ["r", "bash"])
def test_the_numbers_are_pythons(runs, language):
    (folder, printed), (own_folder, own_printed) = runs["python"], runs[language]
    expected, found = effects(folder), effects(own_folder)
    assert found.index.equals(expected.index)
    # q-values pool the responses.
    measured = ("memory", slice(None)), NUMBERS[:-1]
    assert_allclose(found.loc[measured], expected.loc[measured], rtol=1e-10)
    # The other families use finite differences, which turn the last bit of an input into 1e-7.
    assert_allclose(found, expected, rtol=0, atol=1e-6)
    assert comparison(own_printed) == comparison(printed)
