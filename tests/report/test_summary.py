import copy
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from statsmodels.iolib.table import SimpleTable

from multidiscom import MultiDISCOM, MultiDISCOMCV, diagnose, load
from multidiscom.report.layout import format_cell
from multidiscom.report.summary import summarize

MODALITIES = ["mri", "pet", "mri", "pet"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 4))
    Y = X[:, [0, 1, 0]] * [2, -1, 1] + rng.standard_normal((200, 3)) @ np.triu(np.ones((3, 3)))
    return pd.DataFrame(X * [10, 1, 1, 1], columns=list("abcd")), pd.DataFrame(
        Y, columns=list("uvw")
    )


@pytest.fixture(scope="module")
def tuned(data):
    X, Y = data[0].copy(), data[1]
    X.loc[:49, ["b", "d"]] = np.nan
    settings = {"moments": "pairwise", "penalty": "l1", "ridge": 0, "lambdas_b": 8, "lambdas_c": 2}
    return MultiDISCOMCV(modalities=MODALITIES, cv=3, **settings).fit(X, Y)


def printed_row(summary, start):
    (line,) = [line for line in str(summary).splitlines() if re.match(start, line)]
    return line.split()


def test_unpenalised_fit_reports_least_squares_and_its_partial_correlation(data):
    X, Y = data
    model = MultiDISCOM(1e-9, 1e-9, modalities=MODALITIES, covariance_weights=(1, 1, 1), tol=1e-9)
    summary = summarize(model.fit(X, Y))
    zx, zy = ((frame - frame.mean()) / frame.std() for frame in data)
    standardized = summary.coefficients.pivot(index="predictor", columns="response")["standardized"]
    np.testing.assert_allclose(standardized, np.linalg.lstsq(zx, zy)[0], atol=1e-6)
    others = np.column_stack([zx, zy["w"]])
    residuals = zy[["u", "v"]] - others @ np.linalg.lstsq(others, zy[["u", "v"]])[0]
    edge = summary.network.set_index(["response_1", "response_2"]).loc[("u", "v")].item()
    assert edge == pytest.approx(residuals.corr().iloc[0, 1], abs=1e-5)


def test_printed_numbers_sit_beside_their_names(tuned):
    summary = tuned.summary()
    cells = [0 if cell == "." else float(cell) for cell in printed_row(summary, r"pet +b ")[2:]]
    np.testing.assert_allclose(cells, tuned.coef_[:, 1], rtol=5e-3)
    assert printed_row(summary, r"pet +50 ") == ["pet", "50", "25.0%"]
    assert summary.modalities["subjects"].tolist() == [200, 150]
    r2 = float(printed_row(summary, r"w +-?\d")[-1])
    assert r2 == pytest.approx(tuned.heldout_r2_[2], rel=5e-3)
    assert float(printed_row(summary, "lambda_b")[1]) == pytest.approx(tuned.lambda_b_, rel=1e-3)
    assert [type(table) for table in summary.tables] == [SimpleTable] * 6


@pytest.mark.parametrize(
    ("settings", "difference"),
    [
        ({"moments": "likelihood"}, "likelihood moments"),
        ({"penalty": "adaptive"}, "adaptive penalty"),
        ({"covariance_weights": ([0.9, 0.8], 0.5, 1)}, "weights per modality"),
        ({"ridge": 0.1}, "ridge term"),
        ({"precision": "identity"}, "identity precision"),
        ({"precision": np.eye(3)}, "fixed precision"),
        ({"covariates": ["a"]}, "unpenalised covariates"),
    ],
)
def test_says_how_a_fit_differs_from_the_published_estimator(data, settings, difference):
    text = str(summarize(MultiDISCOM(0.1, 0.1, modalities=MODALITIES, **settings).fit(*data)))
    assert f"not the published estimator. It differs by: {difference}." in text


def test_says_what_was_published_chosen_or_unconverged(tuned):
    text = str(summarize(tuned))
    assert "This is the published estimator" in text and "chosen from the data" not in text
    changed = copy.copy(tuned)
    tuning = replace(tuned.result_.tuning, chosen=["penalty"])
    changed.result_ = replace(tuned.result_, tuning=tuning, converged=False, at_bound=True)
    text = str(summarize(changed))
    assert "l1 (chosen from the data)" in text and "did not converge" in text
    assert "held by its bound" in text


def test_an_information_criterion_gives_no_held_out_r2(data):
    model = MultiDISCOMCV(criterion="bic", lambdas_b=5, lambdas_c=2).fit(*data)
    text = str(summarize(model))
    assert "BIC" in text and "held" not in text


def test_names_stay_text_in_html(data):
    X, Y = (frame.rename(columns="<b>{}&%s</b>".format) for frame in data)
    modalities = ["<i>mri</i>", "<i>pet</i>"] * 2
    X.iloc[:50, 1::2] = np.nan
    model = MultiDISCOM(0.01, 0.01, modalities=modalities).fit(X, Y)
    for report in [summarize(model), diagnose(X, Y, modalities)]:
        page = report._repr_html_()
        assert "<b>" not in page and "<i>" not in page
        assert "&lt;b&gt;b&amp;%s&lt;/b&gt;" in page and "<b>b&%s</b>" in str(report)


@pytest.mark.parametrize("q", [3, 100])
def test_wide_fit_prints_briefly_and_keeps_whole_tables(q):
    rng = np.random.default_rng(0)
    model = MultiDISCOM(100, 10).fit(rng.standard_normal((20, 500)), rng.standard_normal((20, q)))
    assert "No predictor was selected" in str(summarize(model))
    coef = rng.standard_normal((q, 500))
    coef[2, 499] = 50
    model.result_ = replace(model.result_, coef=coef)
    summary = summarize(model)
    lines = str(summary).splitlines()
    assert len(lines) < 140 and max(map(len, lines)) <= 100
    assert len(summary.coefficients) == 500 * q and "50.0" in printed_row(summary, "all +x499 ")


def test_one_response_has_no_network(data):
    summary = summarize(MultiDISCOM(0.1, 0.1).fit(data[0], data[1]["u"]))
    assert "partial" not in str(summary) and summary.responses["response"].tolist() == ["u"]


def test_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        summarize(MultiDISCOM())


def test_only_an_exact_zero_prints_as_a_dot():
    cells = [0.0, 1e-9, -0.5, 99.99, 12345.6, 12345, np.nan]
    assert list(map(format_cell, cells)) == [
        ".",
        "1.00e-09",
        "-0.500",
        "100",
        "12,346",
        "12,345",
        "n/a",
    ]


def test_a_loaded_model_has_the_same_summary(tuned, tmp_path):
    tuned.save(tmp_path / "model.npz")
    assert str(load(tmp_path / "model.npz").summary()) == str(tuned.summary())


def test_a_fit_to_noise_says_first_that_nothing_beats_the_mean():
    first_lines = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, Y = rng.normal(size=(100, 30)), rng.normal(size=(100, 2))
        first_lines.append(str(MultiDISCOMCV().fit(X, Y).summary()).splitlines()[0])
    assert first_lines.count("Nothing here beats predicting the mean") >= 11
    Y[:, 0] += 2 * X[:, 0]
    assert str(MultiDISCOMCV().fit(X, Y).summary()).splitlines()[0].endswith("mean of 'y1'")
    Y[:, 1] += 2 * X[:, 1]
    assert "beats" not in str(MultiDISCOMCV().fit(X, Y).summary())


def test_subjects_rows_and_reference_levels_are_printed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=90), "site": ["aarhus", *["bern"] * 59, *["cork"] * 30]})
    model = MultiDISCOMCV().fit(X, X.a + rng.normal(size=90), groups=np.arange(90) // 3)
    assert "90 rows of 30 subjects" in str(model.summary())
    assert printed_row(model.summary(), "site +bern")


def test_the_methods_paragraph_is_true_of_the_fit(data):
    X, Y = data
    n = len(X)
    model = MultiDISCOMCV(modalities=MODALITIES, covariates=["a"], cv=3, rule="1se")
    text = model.fit(X, Y, np.linspace(1, 2, n), np.arange(n) // 2).methods()
    for words in (
        f"{n} rows from {n // 2} groups",
        "sampling weights",
        "covariates a were not penalised",
        "an extension of Multi-DISCOM",
        "missing at random",
        f"lambda = {model.lambda_b_:.3g}",
        "3-fold cross-validation, with groups kept whole, under the one-standard-error rule",
    ):
        assert words in text
    assert model.set_params(cv=10, rule="min").methods() == text
    text = MultiDISCOM(0.1, 0.2, modalities=MODALITIES).fit(X, Y).methods()
    assert "used Multi-DISCOM" in text and "completely at random" in text and "not tuned" in text
    assert not any(word in text for word in ("ridge", "rank", "adaptive", "sampling", "groups"))
