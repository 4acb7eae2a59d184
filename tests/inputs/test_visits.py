import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from multidiscom import InputError, MultiDISCOMCV, chunk_folds, diagnose, infer
from multidiscom.inputs import prepare
from multidiscom.inputs.census import Census
from multidiscom.inputs.visits import to_wide
from multidiscom.streaming import Roles, read_chunks

nan = np.nan
SUBJECT, VISIT = np.repeat(np.arange(50), 4), np.tile(np.arange(4), 50)
NAMES = np.array([f"s{i}" for i in SUBJECT])


@pytest.fixture
def noise():
    """Predictors that tell subjects apart, and nothing about their responses."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 32))[SUBJECT] + 0.2 * rng.normal(size=(200, 32))
    return pd.DataFrame(values[:, 2:]).add_prefix("x"), pd.DataFrame(values[:, :2]).add_prefix("y")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(NAMES),
        pd.Index(SUBJECT, name="rid"),
        pd.Index(SUBJECT),
        pd.MultiIndex.from_arrays([NAMES, VISIT]),
        pd.MultiIndex.from_arrays([VISIT, SUBJECT], names=["visit", "rid"]),
        pd.MultiIndex.from_arrays([SUBJECT, 3 * np.arange(200)], names=["rid", "day"]),
    ],
)
def test_repeated_ids_become_the_groups(noise, index):
    X, Y = (frame.set_axis(index) for frame in noise)
    data = prepare(X, Y)
    assert_array_equal(data.groups, SUBJECT)
    assert_array_equal(data.schema.align(X, Y).groups, SUBJECT)
    assert_array_equal(prepare({"a": X.iloc[:, :9], "b": X.iloc[:, 9:]}, Y).groups, SUBJECT)
    assert_array_equal(prepare(X, Y, groups=VISIT).groups, VISIT)
    assert (Census.of(data).n_rows, Census.of(data).n_groups) == (200, 50)


def test_an_index_of_sites_is_named(noise):
    X, Y = (frame.set_axis(np.resize(["oslo", "bern"], 200)) for frame in noise)
    assert "only 2 different ids" in prepare(X, Y).findings[0].text


@pytest.mark.parametrize("keys", [None, [*"abcd"]])
def test_row_numbers_left_by_concat_are_not_ids(keys):
    rng = np.random.default_rng(0)
    cohorts = [pd.DataFrame(rng.normal(k, size=(60, 4)), columns=[*"abcy"]) for k in range(4)]
    table = pd.concat(cohorts, keys=keys)
    for rows in (table, table.sample(frac=0.8, random_state=0)):
        assert prepare(rows[[*"abc"]], rows.y).groups is None


def test_repeated_ids_do_not_make_noise_look_predictable(noise):
    X, Y = (frame.assign(id=NAMES) for frame in noise)
    with pytest.raises(InputError, match="id_column, and they become the groups"):
        MultiDISCOMCV().fit(X, Y)
    model = MultiDISCOMCV(id_column="id").fit(X, Y)
    assert model.heldout_r2_.max() < 0.2
    pd.testing.assert_frame_equal(infer(model, X, Y), infer(model, X, Y, groups=NAMES))
    assert diagnose(X, Y, id_column="id").n_groups == diagnose(*noise, groups=NAMES).n_groups == 50


def test_ids_that_repeat_in_chunks(noise):
    table = noise[0].iloc[:, :5].assign(y=noise[0].x0 + noise[1].y0, id=NAMES)
    chunks = [table.iloc[visit::4] for visit in range(4)]
    indexed = [chunk.set_index("id") for chunk in chunks]
    with pytest.raises(InputError, match="Pass the id column as groups="):
        MultiDISCOMCV().fit_chunks(indexed, "y")
    census = read_chunks(MultiDISCOMCV(), indexed, Roles("y", None, None, "id", None))[2]
    assert (census.n_rows, census.grouped, census.n_groups) == (200, True, 50)
    chunks = [table[:90], table[90:]]
    streamed = MultiDISCOMCV(id_column="id").fit_chunks(chunks, "y", predictors=["x0", "x1"])
    whole = MultiDISCOMCV(cv=chunk_folds(200, groups=NAMES)).fit(table[["x0", "x1"]], table.y)
    assert_allclose(streamed.heldout_r2_, whole.heldout_r2_, atol=1e-6)


def test_a_table_per_subject_is_repeated_for_each_visit():
    index = pd.MultiIndex.from_tuples([("a", 0), ("a", 1), ("b", 0), ("c", 0)], names=["id", "v"])
    scans, y = pd.DataFrame({"m": [1.0, 2, 3, 4]}, index), pd.Series([5.0, 7, 6, 9], index)
    genes = pd.DataFrame({"g": [20.0, 10, 30]}, pd.Index([*"bad"], name="id"))
    weight = pd.Series({"c": 3, "b": 2, "a": 1})
    data = prepare({"genes": genes, "scans": scans[1:]}, y, sample_weight=weight)
    found = pd.DataFrame(np.c_[data.X, data.Y, data.weight], data.index).loc[index]
    assert_array_equal(found, [[10, nan, 5, 1], [10, 2, 7, 1], [20, 3, 6, 2], [nan, 4, 9, 3]])
    assert len(set(data.groups)) == 3
    with pytest.raises(InputError, match="Y has a row per subject, and table 'scans' a row per"):
        prepare({"scans": scans}, genes)
    with pytest.raises(InputError, match="index the rows by subject and visit"):
        prepare({"genes": genes, "scans": scans.droplevel("v")}, y.droplevel("v"))
    with pytest.raises(InputError, match="Index both the same way"):
        prepare({"scans": scans}, y.swaplevel())


LONG = pd.DataFrame(
    {
        "id": [*"bbaac"],
        "month": [12.0, 0, 0, 6, 6],
        "sex": [None, "f", "m", "m", "f"],
        "kg": [61, 60, 80, 82, 70],
        "score": [2, 1, 3, -9, 5],
    }
)
STAGES = ["post", "pre", "pre", "during", "during"]


def test_to_wide_never_takes_a_later_value_for_the_first():
    long = LONG.assign(
        stroke=[1, nan, 0, 0, 1], biopsy=[nan, 3, 4, nan, 5], stage=["late", *[None] * 4]
    )
    X = to_wide(long, "id", "month", "score")[0]
    assert_array_equal(X[["stroke", "biopsy"]], [[nan, 3], [0, 4], [nan, nan]])
    assert X.stage.isna().all()


@pytest.mark.parametrize(
    "visits",
    [
        ["12", "2", "2", "6", "6"],
        ["V10", "V1", "V1", "V2", "V2"],
        ["day 3", "day -14", "day -14", "day -7", "day -7"],
        pd.Categorical(["visit-10", "visit-1", "visit-1", "visit-2", "visit-2"]),
        pd.Categorical(STAGES, ["pre", "during", "post"]),
        pd.Categorical([*"caabb"], ordered=True),
        pd.to_datetime(["2021", "2019", "2019", "2020", "2020"]),
    ],
)
def test_to_wide_puts_visits_in_order(visits):
    X, Y = to_wide(LONG.assign(month=visits), "id", "month", "score")
    assert_array_equal(Y, [[1, nan, 2], [3, -9, nan], [nan, 5, nan]])
    assert_array_equal(X.iloc[:, 1], [60, 80, nan])


def test_to_wide():
    for long in (LONG, LONG.set_index(["id", "month"])):
        X, Y = to_wide(long, "id", "month", "score", missing=[-9])
        assert list(X.index) == list(Y.index) == [*"bac"]
        assert list(X) == ["sex", "kg_0"] and list(X.sex) == [*"fmf"]
        assert_array_equal(X.kg_0, [60, 80, nan])
        assert list(Y) == ["score_0", "score_6", "score_12"]
        assert_array_equal(Y, [[1, nan, 2], [3, nan, nan], [nan, 5, nan]])


@pytest.mark.parametrize(
    ("long", "message"),
    [
        (LONG.assign(month=0), r"several rows: \('b', 0\)"),
        (LONG.assign(month=[0, nan, 0, 1, 1]), "Row 1 has no 'month'"),
        (LONG.assign(kg_0=1), "another's name: 'kg_0'"),
        (LONG.assign(score_6=1), "another's name: 'score_6'"),
        (LONG.assign(month=STAGES), "no natural order"),
        (LONG.assign(month=pd.Categorical(STAGES)), "no natural order"),
        (LONG.assign(month=["1y", "0m", "0m", "6m", "6m"]), "no natural order"),
        (LONG.drop(columns="score"), "no column 'score'"),
        (pd.DataFrame({"id": SUBJECT, "month": np.arange(200), "score": 1}), "scheduled visit"),
    ],
)
def test_to_wide_refuses(long, message):
    with pytest.raises(InputError, match=message):
        to_wide(long, "id", "month", "score")


def test_under_dropout_the_wide_fit_agrees_with_a_mixed_model_and_groups_do_not():
    formulas = pytest.importorskip("statsmodels.formula.api")
    rng, n, years = np.random.default_rng(0), 600, np.arange(4)
    x = rng.normal(size=(n, 1))
    score = x + 0.2 * years + rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, 4))
    leaves = rng.random((n, 4)) < 1 / (1 + np.exp(2 - score))
    score[:, 1:][leaves.cumsum(axis=1)[:, :-1] > 0] = nan
    long = pd.DataFrame(
        {"id": np.repeat(range(n), 4), "year": np.tile(years, n), "x": x.repeat(4), "y": score.flat}
    ).dropna()
    mixed = formulas.mixedlm("y ~ year + x", long, groups="id").fit()

    X, Y = to_wide(long, "id", "year", "y")
    wide = MultiDISCOMCV(moments="likelihood", covariates=["x"]).fit(X, Y)
    slope = np.polyfit(years, wide.predict(X).mean(axis=0), 1)[0]
    rows = MultiDISCOMCV(covariates=["year", "x"]).fit(long[["year", "x"]], long.y, groups=long.id)
    assert abs(slope - mixed.params["year"]) < mixed.bse["year"]
    assert mixed.params["year"] - rows.coef_[0] > 5 * mixed.bse["year"]
