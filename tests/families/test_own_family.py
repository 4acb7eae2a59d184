"""A family is one class, and nothing outside families/ knows which there are."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import ndtr

import multidiscom as md
from multidiscom.families import FAMILIES, Cells, Family
from multidiscom.persistence import from_bytes, to_bytes


@dataclass(frozen=True)
class Rounded(Family):
    """A number rounded to a multiple of a step, which another column gives for each row."""

    step: str

    name = "rounded"
    roles = ("step",)

    def cells(self, y):
        half = y.marks["step"] / 2
        return Cells.between(y.value - half, y.value + half)


rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
STEP, TRUE = rng.choice([0.5, 4], 300), 10 + X["a"] - X["b"] / 2 + rng.normal(size=300)
Y = pd.DataFrame({"dose": STEP * np.round(TRUE / STEP), "step": STEP})
Y["ill"] = X["a"] + rng.normal(size=300) > 0
GAPPY, DECLARED = X.assign(b=X["b"].mask(rng.random(300) < 0.3)), {"dose": Rounded("step")}


@pytest.fixture(scope="module")
def model():
    return md.MultiDISCOMCV(families=DECLARED).fit(GAPPY, Y)


def test_it_is_fitted_by_its_own_likelihood():
    def loss(theta):
        errors = Y["dose"] - theta[0] - X @ theta[1:4]
        return -np.log(ndtr((errors + STEP / 2) / theta[4]) - ndtr((errors - STEP / 2) / theta[4]))

    oracle = minimize(lambda theta: loss(theta).sum(), [10, 1, 0, 0, 1], tol=1e-8)
    alone = Y[["dose", "step"]]
    plain = md.MultiDISCOM(0, 0, families=DECLARED).fit(X, alone)
    assert_allclose(np.r_[plain.intercept_, plain.coef_[0]], oracle.x[:4], atol=1e-4)
    assert plain.log_likelihood(X, alone) == pytest.approx(-oracle.fun)
    assert_allclose(md.infer(plain, X, alone)["estimate"], oracle.x[1:4], atol=0.01)


def test_it_predicts_and_is_summarised(model):
    assert model.families_ == {"dose": "rounded", "ill": "binary"}
    frame = model.predict_frame(GAPPY, 0.9)
    assert TRUE.between(frame["dose_lower"], frame["dose_upper"]).mean() == pytest.approx(0.9, 0.05)
    assert_array_equal(frame["dose"], model.predict(GAPPY)[:, 0])
    assert 0.3 < model.summary().outcomes.loc[0, "r2"] < 0.6
    assert "dose is rounded" in str(model.summary()) and "modelled as rounded" in model.methods()


def test_it_is_saved_and_loaded(model, monkeypatch):
    content = to_bytes(model)
    assert from_bytes(content).score(GAPPY, Y) == model.score(GAPPY, Y)
    monkeypatch.delitem(FAMILIES, "rounded")
    with pytest.raises(md.InputError, match=r"'Rounded'.*import it"):
        from_bytes(content)


def test_it_goes_through_inference(model):
    effects = md.infer(model, GAPPY, Y).query("response == 'dose'")
    assert (np.abs(effects["effect"] - [1, -0.5, 0]) < 3 * effects["std_error"]).all()
    assert effects["std_error"].max() < 0.15
    worth = md.modality_value(model, GAPPY, Y, cv=2)
    assert (worth.query("response == 'dose'")["r2_loss"] > 0).all()


def test_it_goes_through_compare(model):
    found = md.study.compare(GAPPY, Y, model=model, methods=["Mean-Ridge"], cv=2, n_repeats=1)
    scores = found.scores.query("response == 'dose'").groupby("method")["r2"].mean()
    assert len(scores) == 2 and scores.between(0.3, 0.6).all()


ROOT = Path(md.__file__).parent
OURS = {name: cls for name, cls in FAMILIES.items() if cls.__module__.startswith("multidiscom")}
# These turn what a user types into a family.
NAMING = {ROOT / "cli" / "families.py", ROOT / "__init__.py"}


def mentions(source):
    """Yield where code imports a family's class, or compares or looks up by a family's name."""
    classes = {cls.__name__ for cls in OURS.values()} | {"Labelled", "Cut"}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            found = {alias.name for alias in node.names} & classes
        elif isinstance(node, ast.Compare | ast.MatchValue):
            found = {n.value for n in ast.walk(node) if isinstance(n, ast.Constant)} & set(OURS)
        elif isinstance(node, ast.Dict | ast.Tuple | ast.Set | ast.List):
            items = node.keys if isinstance(node, ast.Dict) else node.elts
            found = {item.value for item in items if isinstance(item, ast.Constant)} & set(OURS)
            found = found if found != {"survival"} else set()  # also a figure, and its column
        else:
            found = {node.attr} & classes if isinstance(node, ast.Attribute) else set()
        yield from (f"line {node.lineno}: {each}" for each in found)


@pytest.mark.parametrize(
    "source",
    [
        "from multidiscom.families import Survival",
        "isinstance(f, families.Ordinal)",
        "f.name != 'binary'",
        "KINDS = ('binary', 'classes')",
        "SCALES = {'ordinal': 1}",
    ],
)
def test_the_search_finds_a_branch(source):
    assert list(mentions(source))


def test_no_file_outside_families_branches_on_a_family():
    paths = set(ROOT.rglob("*.py")) - set((ROOT / "families").glob("*.py")) - NAMING
    found = {path: list(mentions(path.read_text("utf-8"))) for path in sorted(paths)}
    assert len(paths) > 100 and not {name: each for name, each in found.items() if each}
