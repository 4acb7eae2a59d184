"""Designs against R's model.matrix: live through rpy2, and from stored answers without R.

The data is simulated. Running this file, with R installed, rewrites r_answers.json.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from multidiscom import MultiDISCOM
from multidiscom.inputs.formulas import read_formula

HERE = Path(__file__).parent
DATA = pd.read_csv(HERE / "data.csv")
# The last rows are new, and lie beyond the training range or have gaps.
TRAINING, SHOWN = np.arange(60), np.r_[0:5, 60:65]
RIGHT_SIDES = [
    *("a + b", "a * b", "b + a:b", "a + b:a + c", "a:b:c + a", "a * b * c", "a + a + a:a"),
    *("f", "a * f", "f * a", "a:f", "f:g", "f * g", "g + f:g", "f + g + f:g:a", "f * g * a"),
    *("a:f + a:g", "a:g + a:f + a", "f:a + f:b", "f:g + f:s", "a:b:f + a:b:g", "a:f + b:f:g"),
    *("s", "s/a", "a:s", "a * s", "s:f", "s * f", "f/s", "s + a:s + b:s", "I(a > 0)/b"),
    *("I(a > 0):f", "I(a > 0) * s", "f/a", "f/g", "f/g/a", "(f + g)/a", "f/(a + b)", "a * f/g"),
    *("a %in% f", "f + g %in% f", "(a + b) %in% f", "a %in% (f + g)", "a * b %in% f"),
    *("a:b %in% f + c", "(a + b + c)^2", "(a + f + g)^2", "(a + b + f + s)**3", "(a + b)^9"),
    *("(a:b + c + f)^2", "(a + b):(f + g)", "(a + b) * (c + f)", "a:b^2", "f * g - f", "a * f - a"),
    *("(a + b + f)^2 - a:b", "f * g * s - f:g", "a - b + b", "a + b - (b - c)", "b:a - a:b + c"),
    *("-a + b", "0 + a + 1", "1 + f", "(1 + a):f", ".", ". - f - z", "a:f + .", "g:."),
    *("(. - z - k - m - `left side` - body.mass)^2", "log(body.mass) * f", "`left side`:g"),
    *("factor(k)", "factor(k) * a", "a:factor(k)", "I((a + b)^2) + I(-a^2 / 2)", "m * f"),
    *("bs(a)", "bs(a, df = 6)", "bs(a, 5)", "bs(a, df = 4, degree = 2)", "bs(a, knots = 0.1)"),
    *("bs(a, knots = c(0.5, -0.5), degree = 1)", "bs(m, df = 5)", "bs(z, df = 7)", "ns(-z, 5)"),
    *("ns(a)", "ns(a, 2)", "ns(a, df = 3)", "ns(a, df = 7)", "ns(m, df = 4)", "ns(z, df = 5)"),
    *("ns(a, knots = c(-1/2, 0, 1))", "ns(a, df = 3, Boundary.knots = c(-1, 1))"),
    *("bs(a, df = 5, Boundary.knots = c(-9, 9))", "ns(log(body.mass), 3) * f", "f/ns(a, 2)"),
    *("poly(a, 1)", "poly(a, 3)", "poly(body.mass, degree = 5)", "poly(a, 3, raw = TRUE)"),
    *("poly(a, 2):poly(b, 2)", "s * poly(a, 2)"),
]
FORMULAS = [*(f"y ~ {right}" for right in RIGHT_SIDES), "cbind(y, log(body.mass)) ~ . - f"]


@cache
def oracle():
    from rpy2 import robjects

    environment = robjects.r["new.env"]()
    robjects.r["sys.source"](str(HERE / "model_matrix.R"), environment)
    return environment["design"]


def live(formula):
    from rpy2.robjects import IntVector

    rows = (IntVector((each + 1).tolist()) for each in (TRAINING, SHOWN))
    return np.array(oracle()(formula, str(HERE / "data.csv"), *rows))


def stored(formula):
    return np.array(json.loads((HERE / "r_answers.json").read_text())[formula], dtype=float)


def ours(formula):
    data = read_formula(MultiDISCOM(formula=formula), DATA.iloc[TRAINING], None, None, None)
    design = data.schema.encode(DATA)[0]
    assert_allclose(design[TRAINING], data.X, atol=1e-14)
    return design[SHOWN]


@pytest.mark.parametrize("r", [stored, pytest.param(live, marks=pytest.mark.r)])
@pytest.mark.parametrize("formula", FORMULAS)
def test_the_design_is_rs_column_for_column(formula, r):
    assert_allclose(ours(formula), r(formula), rtol=1e-9, atol=1e-10)


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(["a", "b", "f", "g", "s", "ns(c, 2)"])
    left, right = (random_formula(rng, depth - 1) for _ in range(2))
    if rng.random() < 0.1:
        return f"({left} + {right})^{rng.integers(2, 5)}"
    text = f"{left} {rng.choice(['+', '+', ':', '*', '/', '%in%'])} {right}"
    return f"({text})" if rng.random() < 0.5 else text


@pytest.mark.r
def test_random_formulas_give_rs_design():
    rng = np.random.default_rng(0)
    for _ in range(200):
        formula = f"y ~ z + {random_formula(rng, 3)} - {random_formula(rng, 1)}"
        assert_allclose(ours(formula), live(formula), atol=1e-10, err_msg=formula)


if __name__ == "__main__":
    from rpy2 import robjects

    answers = {"R": robjects.r("R.version.string")[0]}
    for formula in FORMULAS:
        rows = live(formula).round(11).tolist()
        answers[formula] = [[None if np.isnan(value) else value for value in row] for row in rows]
    (HERE / "r_answers.json").write_text(json.dumps(answers, separators=(",", ":")) + "\n")
