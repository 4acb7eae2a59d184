"""Outcomes as people record them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import multidiscom as md
from multidiscom.cli import main

N = 300
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc"))
Z = (0.8 * X["a"] + rng.normal(size=N)).to_numpy()
GRADE, SOME = np.digitize(Z, [-0.5, 0.5]), rng.random(N) < 0.1
END = rng.uniform(30, 1500, N)
TIMES = pd.DataFrame({"days": np.minimum(np.exp(6.5 + Z), END), "died": np.exp(6.5 + Z) < END})
TIMES["died"] *= 1
DAYS = {"days": md.Survival("died")}


def fit(Y, families="auto", X=X, **params):
    return md.MultiDISCOM(0.01, moments="likelihood", families=families, **params).fit(X, Y)


def labelled(*labels):
    return pd.Series(np.array(labels, object)[GRADE], name="y")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"days": TIMES["days"].where(TIMES["died"] == 1)}, "no time in 0 of the"),
        ({"days": TIMES["days"].mask((TIMES["died"] == 1) & (X["c"] > 0))}, "and in 0 of the"),
        ({"days": TIMES["days"] * TIMES["died"]}, "no time in 0 of the"),
        ({"died": TIMES["died"].where(TIMES["died"] == 1)}, "'died' is 1 or blank"),
    ],
)
def test_gaps_that_go_with_the_status_are_refused(change, message):
    with pytest.raises(md.InputError, match=message):
        fit(TIMES.assign(**change), DAYS)


def test_other_gaps_are_counted():
    never_seen = (TIMES["died"] == 0) & (X["c"] > 1)
    days = TIMES["days"].mask(never_seen, 0).mask(SOME)
    summary, kept = fit(TIMES.assign(days=days), DAYS).summary(), TIMES[days > 0]
    counts = summary.outcomes.loc[0, ["n", "missing", "events", "censored", "follow_up"]]
    events = kept["died"].sum()
    expected = len(kept), N - len(kept), events, len(kept) - events, kept["days"].sum()
    assert_allclose(counts.astype(float), expected)
    assert f"{N - len(kept)} missing or incomplete, {events} events" in str(summary)


@pytest.mark.parametrize(
    "status",
    [
        {"censorship": 1 - TIMES["died"]},
        {"alive": 1 - TIMES["died"]},
        {"cens": TIMES["died"]},
        {"status": 1 + TIMES["died"]},
    ],
)
def test_a_status_that_may_not_be_the_event_is_not_recommended_as_it(status):
    with pytest.raises(md.InputError, match=r"censored=\.\.\.\)}, with the value that means no"):
        fit(TIMES[["days"]].assign(**status))


def test_a_censoring_flag_declared_as_the_event_is_questioned():
    with pytest.warns(md.DataWarning, match="'censored' is taken to be 1 for an event"):
        fit(TIMES.rename(columns={"died": "censored"}), {"days": md.Survival("censored")})


@pytest.mark.parametrize(
    ("limits", "dtype"),
    [((0.2, None), "f4"), ((-0.7, 0.7), "f4"), ((None, np.float32(0.2)), "f8")],
)
def test_a_limit_in_single_precision(limits, dtype):
    exact = [limit and round(float(limit), 1) for limit in limits]
    y = np.clip(Z, *exact)
    model = fit(y.astype(dtype), md.Censored(*limits))
    assert_allclose(model.coef_, fit(y, md.Censored(*exact)).coef_, atol=1e-5)
    assert model.summary().outcomes.loc[0, "censored"] == (y != Z).sum()


@pytest.mark.parametrize(
    ("y", "family", "code"),
    [
        (labelled(0, 1, 2), "ordinal", -999),
        (labelled(1, 2, 3), "classes", 9999),
        (labelled("0", "1", "2"), "classes", "refused"),
        (labelled("x", "y", "z"), "auto", "N/A"),
        (labelled("x", "y", "z"), "classes", "-999"),
    ],
)
def test_a_code_among_levels_is_refused_until_declared(y, family, code):
    y = y.mask(SOME, code)
    with pytest.raises(md.InputError, match=f"{code}.*missing="):
        fit(y, family)
    assert fit(y, family, missing={"y": [code]}).predict_probabilities(X).shape[1] == 3
    assert fit(y, family, missing={"y": []}).predict_probabilities(X).shape[1] == 4


def test_a_level_that_may_be_a_code_gets_a_warning():
    with pytest.warns(md.DataWarning, match="'Unknown', which may be a code"):
        fit(labelled("no", "yes", "Unknown"))
    with pytest.warns(md.DataWarning, match="may be codes.*9 in 'y'"):
        fit(labelled(0, 1, 9), "ordinal")
    with pytest.warns(md.DataWarning, match="y has the class -999"):
        md.MultiDISCOMClassifier().fit(X, np.where(SOME, -999, Z > 0))


def test_declared_labels_must_be_spelt_alike():
    with pytest.raises(md.InputError, match="both 'Yes' and 'yes'"):
        fit(labelled("no", "yes", "Yes"), "classes")


@pytest.mark.parametrize("labels", [("250.0", "250.00", "401.9"), ("01", "1", "1e0")])
def test_labels_that_spell_one_number_stay_apart(labels):
    y, words = labelled(*labels), labelled("x", "y", "z")
    expected = fit(words)
    for model in (fit(y, "classes"), fit(y.astype("category"))):
        assert model.predict_probabilities(X).columns.tolist() == list(labels)
        assert_allclose(model.log_likelihood(X, y), expected.log_likelihood(X, words))


def test_spellings_of_two_numbers_are_not_merged_into_a_binary_response():
    with pytest.raises(md.InputError, match="several spellings"):
        fit(labelled("250.0", "250.00", "401.9"))


def test_a_level_is_matched_as_a_number_or_as_text():
    model = fit(1 * (Z > 0))
    assert model.score(X, Z > 0) == model.score(X, np.where(Z > 0, "1.0", "0").astype(object))


def test_a_polars_enum_is_ordinal():
    order = ["none", "mild", "severe"]
    model = fit(pl.Series("y", labelled(*order).tolist(), pl.Enum(order)))
    assert model.families_ == {"y": "ordinal"}
    assert model.predict_probabilities(X).columns.tolist() == order


def test_the_classifier_scores_by_id():
    rows = X.set_axis([f"PT-{i}" for i in range(N)])
    y, weight = pd.Series(Z > 0, rows.index), pd.Series(END, rows.index)
    model = md.MultiDISCOMClassifier().fit(rows, y)
    expected = np.average(model.predict(rows) == y, weights=END)
    assert model.score(rows, y[::-1], weight.sort_values()) == pytest.approx(expected)
    model.fit({"one": rows[["a"]], "two": rows[["b", "c"]]}, y)
    tables = {"one": rows[["a"]][::-1], "two": rows[["b", "c"]]}
    assert model.score(tables, y, weight) == pytest.approx(expected, abs=0.01)


def knots(model):
    return model.schema_.families["days"].clocks[0][0].times[1:]


@pytest.mark.parametrize("by_id", [False, True])
def test_knots_count_subjects_and_not_visits(by_id):
    rows = np.repeat(np.arange(60), 6)
    index = pd.Index(rows, name="id") if by_id else pd.RangeIndex(rows.size)
    visits, times = X.loc[rows].set_axis(index), TIMES.loc[rows].set_axis(index)
    model = md.MultiDISCOMCV(families=DAYS).fit(visits, times, groups=None if by_id else rows)
    assert_array_equal(knots(model), knots(fit(TIMES[:60], DAYS, X[:60])))
    assert not np.isclose(knots(model)[:, None], TIMES["days"][:60], rtol=1e-9).any()


def test_a_knot_is_not_one_subjects_several_times_nor_its_large_weight():
    days, groups = TIMES["days"].copy(), np.arange(N)
    days[:25], groups[:25] = np.linspace(1, 2, 25), 0
    Y = TIMES.assign(days=days, died=TIMES["died"] | (groups == 0))
    assert knots(md.MultiDISCOMCV(families=DAYS).fit(X, Y, groups=groups)).min() > 2
    weight = np.where(np.arange(N) == TIMES["died"].argmax(), 40, 1)
    weighted = md.MultiDISCOM(families=DAYS).fit(X, TIMES, weight)
    assert_array_equal(knots(weighted), knots(fit(TIMES, DAYS)))


def test_a_few_sites_as_groups_keep_the_knots():
    model = md.MultiDISCOMCV(families=DAYS).fit(X, TIMES, groups=np.arange(N) % 5)
    assert_array_equal(knots(model)[:-1], knots(fit(TIMES, DAYS))[:-1])


@pytest.fixture
def shell(tmp_path, capsys):
    def run(Y, *options):
        X.join(Y).to_csv(tmp_path / "data.csv", index=False)
        given = [tmp_path / "data.csv", "--out", tmp_path / "out", "--lambda-b", "0.01", *options]
        status = main(["fit", *map(str, given)])
        return status, "".join(capsys.readouterr())

    return run


def test_the_command_line_keeps_labels_apart(shell):
    status, said = shell(
        labelled("250.0", "250.00", "401.9"), "--responses=y", "--family=y=classes"
    )
    assert status == 0 and "in 3 classes" in said


def test_the_command_line_refuses_codes_and_blank_survivors(shell):
    status, said = shell(labelled(0, 1, 2).mask(SOME, -999), "--responses=y", "--family=y=ordinal")
    assert status == 1 and "-999" in said and "--missing" in said
    Y = TIMES.assign(days=TIMES["days"].where(TIMES["died"] == 1))
    status, said = shell(Y, "--responses=days", "--family=days=survival:died")
    assert status == 1 and "'days' has no time" in said
