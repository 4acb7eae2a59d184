"""The figures of risks, against statsmodels' Kaplan-Meier curve and Wilson interval."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight
from statsmodels.stats.proportion import proportion_confint

from multidiscom import MultiDISCOM, Survival, infer, plot
from multidiscom.exceptions import InputError
from multidiscom.plot import risks
from multidiscom.study import compare

N = 300
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 2)), [f"s{i}" for i in range(N)], ["a", "b"])
TIME, END = np.exp(X["a"].to_numpy() + RNG.normal(size=N)), RNG.exponential(4, N)
ILL = X["b"] + RNG.normal(size=N) > 0
Y = pd.DataFrame({"ill": ILL, "days": np.minimum(TIME, END), "died": TIME < END})


@pytest.fixture(scope="module")
def model():
    yield MultiDISCOM(0.02, families={"ill": "binary", "days": Survival("died")}).fit(X, Y)
    plt.close("all")


def wilson(share, n):
    return np.column_stack(proportion_confint(share * n, n, method="wilson"))


def test_calibration_of_a_binary_response(model):
    rows, chance = risks.calibration(model, X, Y, bins=5).rows, model.predict(X)[:, 0]
    fifth = pd.qcut(chance, 5, labels=False)
    assert_allclose(rows["predicted"], pd.Series(chance).groupby(fifth).mean())
    assert_allclose(rows["observed"], ILL.groupby(fifth).mean())
    assert_allclose(rows[["lower", "upper"]], wilson(rows["observed"], 60))
    assert_allclose(plot.calibration(model, X, Y, bins=5).lines[0].get_ydata(), rows["observed"])


def test_calibration_of_survival_allows_for_censoring(model):
    rows = risks.calibration(model, X, Y, "days", time=1.5, bins=3).rows
    third = pd.qcut(1 - model.predict_survival(X, 1.5).iloc[:, 0], 3, labels=False)
    for k, own in Y.groupby(third):
        curve = SurvfuncRight(own["days"], own["died"])
        last = np.searchsorted(curve.surv_times, 1.5) - 1
        share, error = 1 - curve.surv_prob[last], curve.surv_prob_se[last]
        expected = [share, *wilson(share, share * (1 - share) / error**2)[0]]
        assert_allclose(rows[["observed", "lower", "upper"]].iloc[k], expected)
    assert risks.calibration(model, X, Y, "days", time=7).rows["observed"].isna().any()
    with pytest.raises(InputError, match="within the follow-up of 'days'"):
        risks.calibration(model, X, Y, "days", time=1e3)


def test_repeated_splits_do_not_narrow_the_intervals(model):
    split = (np.arange(150), np.arange(150, N))
    once, twice = (
        risks.calibration(compare(X, Y, model=model, methods="DISCOM", cv=[split] * count))
        for count in (1, 2)
    )
    pd.testing.assert_frame_equal(once.rows, twice.rows)
    assert once.rows["n"].sum() == 150 and "held out" in once.title


def test_survival_by_risk_group_with_weights(model):
    weight = np.random.default_rng(1).integers(1, 4, N)
    rows = risks.survival(model, X, Y, n_curves=1, sample_weight=weight).rows
    steps, smooth = rows[rows["observed"]].iloc[1:-1], rows[~rows["observed"]]
    curve = SurvfuncRight(Y["days"], Y["died"], freq_weights=weight)
    assert len(steps) > 150
    assert_allclose(steps["survival"], curve.surv_prob[: len(steps)])
    chances = model.predict_survival(X, smooth["time"])
    assert_allclose(smooth["survival"], np.average(chances, 0, weight))
    low, _, _, _, high, _ = plot.survival(model, X, Y).lines
    assert (low.get_ydata()[1:] > high.get_ydata()[1:]).all()


def test_survival_of_subjects(model):
    ax = plot.survival(model, X, n_curves=2)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["s0", "s1"]
    times, chances = ax.lines[2].get_data()
    assert_allclose(chances, model.predict_survival(X, times).loc["s1"])
    assert "first 2 of 300" in ax.get_title()


def test_bad_arguments(model):
    for call, message in [
        (lambda: plot.calibration(model), "with X and Y"),
        (lambda: plot.calibration(model, X, Y, "ill", time=1), "for a survival response"),
        (lambda: plot.survival(model, X, Y, "ill"), "Choose from 'days'"),
        (lambda: plot.calibration(MultiDISCOM().fit(X, TIME), X, TIME), "There is none"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.fixture(scope="module")
def competing():
    rng = np.random.default_rng(2)
    how = np.where(Y["died"], rng.integers(1, 3, N), 0)
    table = pd.DataFrame({"days": Y["days"].round(1) + 0.1, "how": how, "site": X["b"] > 0})
    family = Survival("how", censored=0, strata="site")
    return MultiDISCOM(0.02, families={"days": family}).fit(X, table), table


def test_calibration_of_causes_is_aalen_johansen_s(competing):
    model, table = competing
    rows = risks.calibration(model, X, table, time=1.5, bins=1).rows
    curve = CumIncidenceRight(table["days"], table["how"])
    last = np.searchsorted(curve.times, 1.5, "right") - 1
    assert rows["level"].tolist() == ["1 by 1.5", "2 by 1.5"]
    for k, row in rows.iterrows():
        share, error = curve.cinc[k][last], curve.cinc_se[k][last]
        expected = [share, *wilson(share, share * (1 - share) / error**2)[0]]
        assert_allclose(row[["observed", "lower", "upper"]].astype(float), expected)
        own = model.predict_incidence(X.join(table["site"]), [1.5], cause=k + 1)
        assert_allclose(row["predicted"], own.mean())


def test_curves_end_with_the_follow_up(competing):
    model, table = competing
    rows = risks.survival(model, X, table, cause=2).rows
    assert rows["survival"].between(0, 1).all()
    assert rows["time"].max() <= table["days"].max()
    assert plot.survival(model, X, table, cause=2).get_ylabel() == "chance of 2"


def test_observed_survival_allows_for_delayed_entry():
    late = Y[["days", "died"]].assign(start=Y["days"] * np.linspace(0, 0.9, N) * (X["b"] > 0))
    model = MultiDISCOM(0.02, families={"days": Survival("died", entry="start")}).fit(X, late)
    rows = risks.survival(model, X, late, n_curves=1).rows
    steps = rows[rows["observed"]].iloc[1:-1]
    curve = SurvfuncRight(late["days"], late["died"], entry=late["start"])
    assert_allclose(steps["survival"], curve.surv_prob[: len(steps)])


def test_the_forest_has_an_axis_for_each_scale(model):
    effects = infer(model, X, Y).assign(ph_p_value=[np.nan, 0.001, np.nan, 0.5])
    odds, hazards = plot.forest(effects).figure.axes
    for ax, response, kind in [(odds, "ill", "odds"), (hazards, "days", "hazard")]:
        assert ax.get_xscale() == "log" and ax.get_xlabel().startswith(f"{kind} ratio per unit")
        assert ax.lines[0].get_xdata()[0] == 1
        ratios = effects.loc[effects["response"] == response, "ratio"]
        assert_allclose(ax.collections[1].get_offsets()[:, 0], ratios)
    assert [each.get_text() for each in hazards.get_yticklabels()] == ["a *", "b"]
