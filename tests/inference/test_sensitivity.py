"""Effects when missing values are shifted."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import multidiscom as md
from benchmarks import sensitivity as simulated


def draw(n, shifted, seed=0):
    """Return the whole table, and it without some values, which are 2 above the others'."""
    rng = np.random.default_rng(seed)
    whole = pd.DataFrame(rng.normal(size=(n, 3)), columns=["dose", "scan", "other"])
    whole["scan"] = 3 * whole.scan + whole.dose
    whole["y"] = 0.5 * whole.dose + 0.3 * whole.scan + whole.other / 2 + rng.normal(size=n)
    lost = rng.random(n) < 0.1 + 0.5 * expit(2 * whole.dose)
    whole[shifted] += 2 * lost
    seen = whole.assign(other=whole.other.mask(rng.random(n) < 0.3))
    seen.loc[lost, shifted] = np.nan
    X = seen.drop(columns="y")
    return whole, (md.MultiDISCOM(0.1).fit(X, seen.y), X, seen.y)


@pytest.mark.parametrize("shifted", ["y", "scan"])
def test_the_true_shift_recovers_the_whole_tables_slope(shifted):
    whole, given = draw(20_000, shifted)
    truth = smf.ols("y ~ dose + scan + other", whole).fit().params["dose"]
    found = md.sensitivity(*given, "dose", shifted, [0, 2])
    assert not found.lower[0] < truth < found.upper[0] and found.lower[1] < truth < found.upper[1]
    expected = md.infer(*given, predictors="dose")
    pd.testing.assert_frame_equal(found.iloc[:1][expected.columns], expected, check_flags=False)


@pytest.mark.parametrize("shifted", ["y", "scan"])
def test_the_error_is_the_jackknifes_over_groups(shifted):
    model, X, y = draw(3000, shifted)[1]
    groups, weight = X.index // 30, 1 + X.index % 2

    def row(rows):
        per_row = {"sample_weight": weight * rows, "groups": groups}
        return md.sensitivity(model, X, y, "dose", shifted, [-8], **per_row).iloc[0]

    others = [row(groups != g).estimate for g in range(100)]
    assert row(1).std_error == pytest.approx(np.std(others) * 99**0.5, 0.05)


def test_the_interval_ends_at_zero_at_the_tipping_shift():
    given = draw(500, "y")[1]
    found = md.sensitivity(*given, "dose", "y", [-20, 1])
    tipped = md.sensitivity(*given, "dose", "y", found.tipping_shift[:1])
    assert_allclose(tipped.p_value, 0.05, 0.02)
    assert tipped.estimate[0] > 0 and "tips at -" in md.plot.sensitivity(found)[0].get_title()
    assert md.sensitivity(*given, "dose", "y", [0, 1]).tipping_shift.isna().all()


@pytest.mark.parametrize("kind", list(simulated.FAMILIES)[1:])
@pytest.mark.parametrize("shifted", ["y", "scan"])
def test_the_true_shift_makes_the_change_that_the_whole_table_shows(kind, shifted):
    whole, given = simulated.draw(kind, shifted, 2500)
    truth = md.infer(*whole, predictors=["dose", "scan"])
    found = md.sensitivity(*given, ["dose", "scan"], shifted, [0, simulated.SHIFTS[shifted]])
    ignored, told = (
        ((rows.estimate.to_numpy() - truth.estimate) / rows.std_error.to_numpy()).abs().max()
        for _, rows in found.groupby("shift")
    )
    assert told < 2 < ignored


@pytest.mark.parametrize(("shifted", "shift"), [("y", -4), ("scan", 6)])
def test_imputing_agrees_with_the_exact_change_when_a_limit_is_never_reached(shifted, shift):
    model, X, y = draw(1500, shifted)[1]
    tobit = md.MultiDISCOM(0.1, families=md.Censored(upper=100)).fit(X, y)
    per_row = {"sample_weight": 1 + X.index % 3, "groups": X.index // 2}
    exact, imputed = (
        md.sensitivity(each, X, y, ["dose", "scan"], shifted, [shift], **per_row)
        for each in (model, tobit)
    )
    assert ((imputed.estimate - exact.estimate).abs() < exact.std_error / 3).all()
    # It fills predictors without the response's help, and its draws add noise.
    assert (imputed.std_error / exact.std_error).between(0.99, 1.1).all()


def test_imputing_ignores_the_order_of_the_rows_and_finds_the_tipping_shift():
    model, X, Y = simulated.draw("binary", "y", 500)[1]
    found = md.sensitivity(model, X, Y, "dose", "y", [-5])
    assert_allclose(md.sensitivity(model, X[::-1], Y[::-1], "dose", "y", [-5]).lower, found.lower)
    tipped = md.sensitivity(model, X, Y, "dose", "y", found.tipping_shift)
    assert_allclose(tipped.p_value, 0.05, 0.05)


def test_a_shifted_response_leaves_the_others_alone(study):
    study.loc[::5, "ill"] = np.nan
    X, Y = study[["dose", "sex"]], study[["y", "ill"]]
    given = md.MultiDISCOM(0.1, families={"ill": "binary"}).fit(X, Y), X, Y, "dose"
    moved = md.sensitivity(*given, "ill", [0, 2]).groupby("response").estimate.nunique()
    assert moved.to_dict() == {"ill": 2, "y": 1}
    for name, message in [("sex", "a factor"), ("y", "no missing")]:
        with pytest.raises(md.InputError, match=message):
            md.sensitivity(*given, name, [1])
    with pytest.raises(md.InputError, match="shifts must"):
        md.sensitivity(*given, "ill", ["much"])


def test_a_table_of_counts_gives_the_closed_form():
    X, y = (
        pd.DataFrame({"treated": np.repeat([0.0, 1.0], 3)}),
        pd.Series([1, 0, np.nan] * 2, name="ill"),
    )
    counts = np.array([40, 960, 300, 20, 980, 600])
    model = md.MultiDISCOM(0.01, families="binary", weight_type="frequency").fit(X, y, counts)
    found = md.sensitivity(model, X, y, "treated", "ill", [0.25, 1], sample_weight=counts)
    ill, well, lost = counts.reshape(2, 3).T
    risks = (ill + lost * expit(np.log(ill / well) + np.c_[[0.25, 1]])) / (ill + well + lost)
    assert_allclose(found.estimate, np.diff(logit(risks)).ravel(), atol=0.01)


def test_a_conclusion_that_tips_and_returns_between_the_shifts_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2, 600)).T, columns=["scan", "dose"])
    y = X.to_numpy() @ [0.3, 0.2] + rng.normal(size=600)
    X.loc[rng.random(600) < expit(1.5 * X.dose - 0.7), "scan"] = np.nan
    given = md.MultiDISCOM(0.02).fit(X, y), X, y, "dose", "scan"
    far, near = (md.sensitivity(*given, shifts) for shifts in ([0, 10], [0, 2]))
    assert (far.p_value < 0.05).all() and near.p_value[1] > 0.05
    assert far.tipping_shift[0] == pytest.approx(near.tipping_shift[0], abs=1e-3)


def test_no_shift_is_infer_even_if_the_column_is_skewed_and_does_not_matter():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"dose": rng.normal(size=400), "lipid": rng.lognormal(size=400)})
    y = X.dose.to_numpy() > rng.logistic(size=400)
    X.loc[:99, "lipid"] = np.nan
    given = md.MultiDISCOM(0.1, families="binary").fit(X, y), X, y
    found, plain = md.sensitivity(*given, "dose", "lipid", [0]), md.infer(*given)
    assert (found.estimate[0], found.n[0]) == (plain.estimate[0], 400)
