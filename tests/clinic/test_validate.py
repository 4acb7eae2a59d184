import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError

import multidiscom as md
from multidiscom.cli import main
from multidiscom.plot import risks


def measures(found, response, pattern="all", column="estimate"):
    rows = found.table.query("response == @response and pattern == @pattern")
    return rows.set_index("measure")[column].to_dict()


def glm_slope(y, x, family, w, **more):
    return sm.GLM(y, np.c_[x * 0 + 1, x], family, var_weights=w, **more).fit().params.iloc[1]


@pytest.mark.parametrize("pattern", ["all", "without scan"])
def test_weighted_measures_are_those_of_sklearn_and_statsmodels(every, clinic, pattern):
    X, Y = clinic.draw(1)
    w = pd.Series(np.random.default_rng(0).uniform(0.2, 3, len(X)))
    found = md.validate(every, X, Y, 0.8, sample_weight=w)
    rows = (X.x2.isna() & X.x4.notna()) | (pattern == "all")
    P = every.predict_frame(X.join(Y[["years", "site"]]))[rows]
    Y, w, laws = Y[rows], w[rows], sm.families
    by = {"sample_weight": w}
    assert measures(found, "score", pattern) == pytest.approx(
        {
            "r2": metrics.r2_score(Y.score, P.score, **by),
            "rmse": metrics.root_mean_squared_error(Y.score, P.score, **by),
            "calibration_slope": glm_slope(Y.score, P.score, laws.Gaussian(), w),
            "observed_expected": w @ Y.score / (w @ P.score),
        },
        abs=1e-7,
    )
    for name, y, risk in [
        ("ill", Y.ill, P.ill),
        ("grade[>=1]", 1 * (Y.grade >= 1), 1 - P["grade[0]"]),
        ("kind[b]", 1 * (Y.kind == "b"), P["kind[b]"]),
    ]:
        assert measures(found, name, pattern) == pytest.approx(
            {
                "auc": metrics.roc_auc_score(y, risk, **by),
                "brier": metrics.brier_score_loss(y, risk, **by),
                "log_loss": metrics.log_loss(y, risk, **by),
                "calibration_slope": glm_slope(y, logit(risk), laws.Binomial(), w),
                "observed_expected": w @ y / (w @ risk),
            },
            abs=1e-7,
        )
    slope = glm_slope(Y.falls, np.log(P.falls / Y.years), laws.Poisson(), w, exposure=Y.years)
    assert measures(found, "falls", pattern)["calibration_slope"] == pytest.approx(slope, abs=1e-7)
    assert measures(found, "ill", pattern, "events")["auc"] == Y.ill.sum()
    assert measures(found, "ill", pattern, "n")["auc"] == rows.sum()


@pytest.mark.parametrize(
    ("name", "measure"), [("score", "r2"), ("falls", "r2"), ("age", "concordance")]
)
def test_it_shares_its_measures_with_score(every, clinic, name, measure):
    X, Y = clinic.draw(1)
    alone = Y[clinic.columns(name)]
    found = measures(md.validate(every, X, alone), name)[measure]
    score = every.score(X, alone.reindex(columns=Y.columns))
    assert score == pytest.approx(found if measure == "r2" else 2 * found - 1)


def test_the_risks_are_those_that_are_predicted(every, clinic):
    X, Y = clinic.draw(1)
    bins = md.validate(every, X, Y, {"time": 0.5}).calibration.query("pattern == 'all'")
    bins = bins[bins.response == "time[b]"]
    risk = every.predict_incidence(X, 0.5, "time", "b").to_numpy().mean()
    assert np.average(bins.predicted, weights=bins.n) == pytest.approx(risk)


def test_copies_of_a_subject_add_nothing_and_frequencies_are_copies(clinic):
    X, Y = clinic.draw(1, 150)
    model, ends = clinic.fit("days", "ill"), ["estimate", "lower", "upper"]
    once, twice = md.validate(model, X, Y, 0.8), np.arange(150).repeat(2)
    copies = [table.iloc[twice].reset_index(drop=True) for table in (X, Y)]
    grouped = md.validate(model, *copies, 0.8, groups=twice)
    np.testing.assert_allclose(grouped.table[ends], once.table[ends], rtol=1e-6)
    counting = clinic.fit("days", "ill", weight_type="frequency")
    weighted = md.validate(counting, X, Y, 0.8, sample_weight=np.full(150, 2))
    pd.testing.assert_frame_equal(weighted.table, md.validate(counting, *copies, 0.8).table)


@pytest.mark.parametrize("presence", [False, True])
def test_added_value_hides_the_modality_but_not_its_presence(clinic, presence):
    model, (X, Y) = clinic.fit("score", presence=presence), clinic.draw(1)
    found = md.validate(model, X, Y).added_value.set_index(["modality", "measure"])
    X, y = X[X.x2.notna()], Y.score[X.x2.notna()]
    hidden = model.predict(X.assign(x2=np.nan, x3=np.nan)) - model.absence_["scan"].item()
    gain = metrics.r2_score(y, model.predict(X)) - metrics.r2_score(y, hidden)
    assert found.loc[("scan", "r2"), "estimate"] == pytest.approx(gain)
    assert 0 < found.loc[("scan", "r2"), "lower"] < gain


def test_a_formula_takes_one_table_with_some_responses(clinic):
    old, new = (pd.concat(clinic.draw(seed), axis=1) for seed in (0, 1))
    families = {"days": md.Survival("died")}
    model = md.from_formula("log(score) + days ~ x0 * x2", old, md.MultiDISCOM(), families=families)
    found = md.validate(model, new[["x0", "x2", "score"]])
    r2 = metrics.r2_score(np.log(new.score), model.predict(new)[:, 0])
    assert measures(found, "log(score)")["r2"] == pytest.approx(r2)
    assert "'days'" in found.notes[0] and not found.apparent
    assert md.validate(model, old).apparent
    with pytest.raises(md.InputError, match="died"):
        md.validate(model, new[["x0", "x2", "days"]])


@pytest.mark.parametrize("weight", [None, np.linspace(0, 2, 300)])
def test_training_rows_are_told_from_others_with_the_same_gaps(clinic, weight):
    X, Y = clinic.draw(0)
    y = Y.score.mask(Y.index % 7 == 0)
    model = md.MultiDISCOMCV().fit(X, y, sample_weight=weight)
    assert md.validate(model, X, y, sample_weight=weight).apparent
    assert not md.validate(model, X[::-1] * 1.5, y[::-1], sample_weight=weight).apparent


def test_few_subjects_are_not_shown_apart(clinic):
    X, Y = clinic.draw(1, 60)
    X = X.fillna(0.0)
    X.loc[:2, "x4"] = np.nan
    found = md.validate(clinic.fit("ill"), X, Y.assign(ill=1 * (Y.index % 20 == 5)))
    assert found.table.pattern.unique().tolist() == ["all", "complete"]
    assert found.table.lower.isna().all() and "An interval needs" in str(found)


@pytest.mark.filterwarnings("ignore::multidiscom.DataWarning")
@pytest.mark.parametrize("labels", [[True, False], ["well", "ill"], [2, -999, 1], range(11, 0, -1)])
def test_a_classifier_is_judged_under_its_own_labels(clinic, labels):
    (X, y), (new, truth) = (
        (X, pd.qcut(Y.score, len(labels), labels).astype(type(labels[0])).rename("dx"))
        for X, Y in map(clinic.draw, (0, 1))
    )
    model = md.MultiDISCOMClassifier(missing=[-999], lambdas_b=[0.05], ridge=0, cv=2, tol=1e-3)
    chances = model.set_params(penalty="l1").fit(X, y).predict_proba(new)
    found = md.validate(model, new.fillna(-999), truth)
    names = [f"dx[{label}]" for label in model.classes_] if labels[2:] else [None, "dx"]
    for name, label, chance in zip(names, model.classes_, chances.T, strict=True):
        if name:
            auc = metrics.roc_auc_score(truth == label, chance)
            assert measures(found, name)["auc"] == pytest.approx(auc)
    assert set(found.table.query("pattern == 'all'").n) == {len(new)}
    np.testing.assert_array_equal(model.predict_proba(new), chances)


def test_only_a_fitted_model_of_this_package_is_judged(clinic):
    X, Y = clinic.draw(1)
    for estimator in (md.MultiDISCOM, md.MultiDISCOMClassifier):
        with pytest.raises(NotFittedError):
            md.validate(estimator(), X, Y.ill)
    with pytest.raises(md.InputError, match="not DummyClassifier"):
        md.validate(DummyClassifier().fit(X, Y.ill), X, Y.ill)


def test_bad_input_is_named(every, clinic):
    X, Y = clinic.draw(1)
    for match, arguments in {
        "horizon must lie within the follow-up of 'days'": (X, Y, 99),
        "horizon must lie": (X, Y, "soon"),
        "horizon is for survival responses": (X, Y, {"ill": 1}),
        "needs 10 subjects": (X[:9], Y[:9]),
        "Check the names": (X, Y[["ill"]].add_suffix("ness")),
        "the fit had": (X, Y[["days"]]),
    }.items():
        with pytest.raises(md.InputError, match=match):
            md.validate(every, *arguments)


def test_figures(every, clinic):
    found = md.validate(every, *clinic.draw(1), 0.8)
    assert found.plot().get_xlabel() == "predicted mean"
    ax = found.plot("decision", "time[a]")
    curve = found.decisions.query("response == 'time[a]' and pattern == 'all'")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), curve.model)
    with pytest.raises(md.InputError, match="a response with a decision"):
        found.plot("decision", "score")
    plt.close("all")


def test_the_shell_gives_the_same_table(every, clinic, tmp_path, capsys):
    X, Y = clinic.draw(1)
    Y, w, home = Y[clinic.columns("time", "grade", "age")], 1 + X.x0.abs(), X.index // 2
    every.save(model := tmp_path / "model.npz")
    X.join(Y).assign(w=w, home=home).to_csv(tmp_path / "new.csv", index=False)
    more = ["--horizon", "0.8", "--weights", "w", "--groups", "home", "--out", tmp_path / "v.csv"]
    assert main([*map(str, ["validate", model, tmp_path / "new.csv", *more])]) == 0
    expected = md.validate(every, X, Y, 0.8, sample_weight=w, groups=home)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "v.csv"), expected.table)
    assert "Performance for time[a]" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["days", "age"])
def test_survival_figures_have_numbers_at_risk_and_ordered_colours(every, clinic, name):
    X, Y = clinic.draw(1)
    counts = risks.survival(every, X, Y[clinic.columns(name)], name).at_risk
    entry = Y.entry * (name == "age")
    for time, n in counts.groupby("time").n.sum().items():
        assert n == ((Y[name] >= time) & (entry < max(time, 1e-9))).sum()
    ax = md.plot.survival(every, X, Y, name)
    assert [t.get_text() for t in ax.texts if t.get_text().isdigit()] == [*map(str, counts.n)]
    assert np.all(np.diff([line.get_color() @ [0.3, 0.6, 0.1, 0] for line in ax.lines[::2]]) > 0)
    plt.close("all")


def test_frequency_weights_count_rows_within_groups():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.integers(2, size=200)
    model = md.MultiDISCOM(0.01, families="binary", weight_type="frequency").fit(X, y)
    per_row = {"sample_weight": np.full(200, 3), "groups": np.arange(200) // 2}
    first = md.validate(model, X, y, **per_row).table.iloc[0]
    assert (first.n, first.events) == (600, 3 * y.sum())
