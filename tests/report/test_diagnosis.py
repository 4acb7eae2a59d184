import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from multidiscom import Survival
from multidiscom.datasets import load_nhanes
from multidiscom.exceptions import InputError
from multidiscom.inputs import prepare
from multidiscom.report import missingness
from multidiscom.report.diagnosis import diagnose


def block_missing(seed, n=200, p=12, q=2, share=0.3, stray=0.0):
    rng = np.random.default_rng(seed)
    X, Y = rng.standard_normal((n, p)), rng.standard_normal((n, q))
    labels = np.array(["a", "b", "c"])[np.arange(p) * 3 // p]
    for name in "bc":
        X[np.ix_(rng.random(n) < share, labels == name)] = np.nan
    X[rng.random(X.shape) < stray] = np.nan
    Y[rng.random(Y.shape) < stray] = np.nan
    return X, Y, labels


@pytest.mark.parametrize("seed", range(4))
def test_counts_equal_a_direct_calculation(seed):
    X, Y, labels = block_missing(seed, n=40 + 50 * seed, p=30, q=3, stray=0.1)
    report = diagnose(X, Y, labels)
    x, y = np.isfinite(X).astype(int), np.isfinite(Y).astype(int)
    sizes = report.sample_sizes.set_index("quantity")
    counts = [x.sum(axis=0).min(), (x.T @ x).min(), (x.T @ y).min(), (y.T @ y).min()]
    assert sizes["n"].tolist() == counts
    assert sizes["required"].tolist() == [21, 21, 18, 7]
    assert sizes["met"].tolist() == [n >= r for n, r in zip(counts, [21, 21, 18, 7], strict=True)]
    j, k = (int(name[1:]) for name in sizes.loc["n_XX", "columns"].split(" and "))
    assert x[:, j] @ x[:, k] == counts[1]
    has_b, has_c = (x[:, labels == name].any(axis=1) for name in "bc")
    assert report.pair_counts.loc["b", "c"] == (has_b & has_c).sum()


def test_says_that_nobody_aged_60_or_more_has_a_scan():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 81, 600).astype(float)
    scan = np.where((age >= 60) | (rng.random(600) < 0.2), np.nan, rng.standard_normal(600))
    X, y = pd.DataFrame({"age": age, "fat": scan}), rng.standard_normal(600)
    report = diagnose(X, y, {"interview": ["age"], "dxa": ["fat"]})
    assert f"Nobody with age >= 60 has dxa ({(age >= 60).sum()} subjects)" in str(report)
    mirrored = diagnose(X.assign(age=-age), y, {"interview": ["age"], "dxa": ["fat"]})
    assert "Nobody with age <= -60 has dxa" in str(mirrored)


@pytest.mark.parametrize(("sign", "side"), [(1, ">="), (-1, "<")])
def test_dependence_on_a_response_is_found_with_fishers_p_value(sign, side):
    X, Y, labels = block_missing(1, n=400)
    lost = (sign * Y[:, 1] > 0.3) & (np.random.default_rng(2).random(400) < 0.7)
    X[np.ix_(lost, labels == "b")] = np.nan
    report = diagnose(X, Y, labels)
    (row,) = report.dependence.itertuples()
    assert (row.missing, row.variable, row.side) == ("b", "y1", side)
    inside = (Y[:, 1] >= row.threshold) == (side == ">=")
    absent = np.isnan(X[:, labels == "b"]).all(axis=1)
    exact = fisher_exact(pd.crosstab(inside, absent), alternative="greater").pvalue
    n_tests = 14 * 2 * (18 + 2)
    assert row.p_value / exact == pytest.approx(n_tests)
    assert (row.n, row.share) == (inside.sum(), pytest.approx(absent[inside].mean()))
    assert row.share_elsewhere == pytest.approx(absent[~inside].mean())
    assert "not missing completely at random" in report.warnings[-1]


@pytest.mark.parametrize("share_of_ones", [0.04, 0.15, 0.96])
def test_an_unbalanced_indicator_is_tested(share_of_ones):
    X, Y, labels = block_missing(3, n=1000, share=0.1)
    X[:, 0] = np.arange(1000) < 1000 * share_of_ones
    Y[np.flatnonzero(X[:, 0] != np.median(X[:, 0]))[::2], 0] = np.nan
    found = diagnose(X, Y, labels).dependence
    assert found[["missing", "variable"]].to_numpy().tolist() == [["y0", "x0"]]


def test_false_alarms_are_rare_with_many_awkward_columns():
    alarms = 0
    for seed in range(60):
        X, Y, labels = block_missing(seed, n=80, p=300, share=0.08, stray=0.02)
        X[:, ::3] = np.where(np.isnan(X[:, ::3]), np.nan, X[:, ::3] > 2)
        X[:, 1::3] = np.exp(3 * X[:, 1::3])
        report = diagnose(X, Y, labels)
        alarms += not (report.dependence.empty and report.gaps.empty)
    assert alarms <= 3


def test_results_do_not_depend_on_the_column_blocks(monkeypatch):
    data = load_nhanes()
    whole = diagnose(data.tables, data.Y)
    monkeypatch.setattr(missingness, "BLOCK_CELLS", 10_000)
    assert str(diagnose(data.tables, data.Y)) == str(whole)
    assert whole.dependence.loc[0, ["missing", "variable"]].tolist() == ["dxa", "waist_cm"]


def test_names_disjoint_modalities_and_degenerate_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((40, 2)), columns=["a", "b"])
    X = X.assign(a=X.a.where(X.index < 20), b=X.b.where(X.index >= 20))
    X = X.assign(twin=X.a, flat=X.a * 0, empty=np.nan)
    report = diagnose(X, rng.standard_normal(40), {"A": ["a", "twin", "flat", "empty"], "B": ["b"]})
    assert report.never_together.to_numpy().tolist() == [["A", "B"]]
    assert report.degenerate["column"].tolist() == ["empty", "flat", "twin"]
    assert report.degenerate["copy_of"].iloc[-1] == "a"
    assert report.sample_sizes["n"].tolist() == [20, 0, 20, 40]
    assert "n_XX is 0 (a and b)" in str(report) and "('A', 'B')" in str(report)


def test_complete_data_has_no_warning():
    report = diagnose(*block_missing(0, share=0))
    assert report.warnings == [] and report.dependence.empty and report.gaps.empty


def test_wide_data_with_many_modalities_prints_briefly():
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((100, 20_000)), np.arange(20_000) // 500
    X[(rng.random((100, 40)) < 0.05)[:, labels]] = np.nan
    lines = str(diagnose(X, rng.standard_normal(100), labels)).splitlines()
    assert len(lines) < 60 and max(map(len, lines)) <= 100


def test_bad_input_is_refused():
    X, Y, labels = block_missing(0)
    with pytest.raises(InputError, match="alpha"):
        diagnose(X, Y, labels, alpha=5)
    with pytest.raises(InputError, match="X"):
        diagnose(X * np.nan, Y, labels)


@pytest.mark.filterwarnings("error")
def test_rs_na_is_missing_like_any_other_nan():
    data = load_nhanes()
    X, labels = np.array(data.X, order="C"), [m for m, c in data.modalities.items() for _ in c]
    expected = diagnose(X, data.Y, labels)
    X.view(np.uint64)[np.isnan(X)] = 0x7FF00000000007A2
    dependence, gaps = missingness.missingness_evidence(prepare(X, data.Y, labels), 0.05)
    pd.testing.assert_frame_equal(dependence, expected.dependence)
    pd.testing.assert_frame_equal(gaps, expected.gaps)


def test_labels_and_survival_times_are_diagnosed_as_a_fit_reads_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    Y = pd.DataFrame(
        {
            "diagnosis": rng.choice(["case", "control"], 300),
            "subtype": rng.choice(["x", "y", "z"], 300),
            "days": rng.exponential(500, 300),
            "died": rng.integers(2, size=300),
        }
    )
    X.loc[Y.diagnosis == "case", "c"] = np.nan
    report = diagnose(X, Y, families={"days": Survival("died")})
    assert set(report.dependence["variable"]) == {"diagnosis"}
