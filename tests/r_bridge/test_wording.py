"""Python's messages, as R users read them."""

import pytest

from r_bridge.wording import in_r, report_in_r


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("X and Y have no id in common: X has 1.", "x and y have no id in common: x has 1."),
        ("Remove them from Y. Write NaN.", "Remove them from y. Write NA."),
        ("never observed (NaN in every row)", "never observed (NA in every row)"),
        ("sample_weight is negative", "weights is negative"),
        ("must be True or False; got None.", "must be TRUE or FALSE; got NULL."),
        ("Pass adjust='covariates'.", "Pass adjust = 'covariates'."),
        ("Name it with id_column=.", "Name it with `id`."),
        ("criterion='cv' needs a larger cv.", "criterion = 'cv' needs a larger nfolds."),
        (
            "pass families={'t': Survival(event='d', censored=[])}, and use predict_incidence.",
            "pass family = list('t' = time_to_event(event = 'd', censored = numeric())), "
            "and use predict(type = 'incidence').",
        ),
        ("as in missing={'a': [-9, 'no']};", "as in missing = list('a' = c(-9, 'no'));"),
        ("or the positions 0 to 5.", "or the positions 1 to 6."),
        (
            "Column 'a b' holds 9, which is labelled 'refused'. Pass --missing a b=9.",
            "Column 'a b' holds 9, which is labelled 'refused'. Pass missing = list('a b' = 9).",
        ),
    ],
)
def test_names_and_syntax_become_those_of_r(python, r):
    assert in_r(python) == r


@pytest.mark.parametrize(
    "name",
    ["X", "a sample_weight b", "Crohn's None", 'it\'s "True" cv', "a=[1]", "a \\", "\0" + "0\0"],
)
def test_quoted_text_stays(name):
    message = "The predictors' {} and the fit's {!r} lack {!r}, unlike {}."
    assert in_r(message.format("X", name, name, "Y")) == message.format("x", name, name, "y")


@pytest.mark.parametrize(
    "text",
    [
        "None of its rows has a weight.",
        "log(X) and I(a + X + b) are infinite, as is X[b].",
        "three numbers in [0, 1].",
        "if the column holds families or sites",
    ],
)
def test_prose_and_terms_stay(text):
    assert in_r(text) == text


def test_a_report_keeps_its_unquoted_names():
    text = "X  None  cv  multidiscom.score\n{} gives intervals."
    assert report_in_r(text.format("multidiscom.infer")) == text.format("infer()")
