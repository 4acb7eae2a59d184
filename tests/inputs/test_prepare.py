import dataclasses
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from multidiscom.exceptions import DataWarning, InputError
from multidiscom.inputs import Schema, prepare
from multidiscom.inputs.messages import report

nan = np.nan
X = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [5.0, nan, 7, 9], "c": [0.0, 1, 1, 3]})
y = np.array([1.0, 2, 4, 3])
BLOCKS = {"one": ["a", "c"], "two": ["b"]}


def test_clean_arrays_are_not_copied_and_others_become_c_ordered_doubles():
    array = np.ascontiguousarray(X)
    array.flags.writeable = False
    assert prepare(array, y).X is array
    for other in (np.asfortranarray(array, "f4"), array.tolist(), np.ma.masked_invalid(array), X):
        data = prepare(other, y.tolist())
        assert data.X.flags.c_contiguous and data.X.dtype == np.float64
        assert_array_equal(data.X, array)
        assert data.Y.shape == (4, 1) and data.schema.single_response


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(
            {
                "i": pd.array([1, None, 3, 4], "Int64"),
                "flag": pd.array([True, False, None, True], "boolean"),
                "site": pd.array(["b", None, "a", "c"], "string"),
            }
        ),
        pd.DataFrame(
            {"i": ["1", " ", 3, 4.0], "flag": [True, False, None, True], "site": [*"b", "", *"ac"]}
        ),
        pl.DataFrame(
            {"i": [1, None, 3, 4], "flag": [True, False, None, True], "site": ["b", None, "a", "c"]}
        ),
    ],
)
def test_missing_values_of_every_type_stay_missing(frame):
    data = prepare(frame, y)
    assert data.schema.feature_names == ["i", "flag", "site[b]", "site[c]"]
    assert_array_equal(data.schema.source, [0, 1, 2, 2])
    assert_array_equal(data.X, [[1, 1, 1, 0], [nan, 0, nan, nan], [3, nan, 0, 0], [4, 1, 0, 1]])


def test_declared_levels_set_the_reference_and_unseen_ones_are_refused():
    stage = pd.Categorical([3, 1, 2, 1], categories=[9, 3, 2, 1])
    schema = prepare(pd.DataFrame({"stage": stage}), y).schema
    assert schema.feature_names == ["stage[2]", "stage[1]"]
    new, _ = schema.encode(pd.DataFrame({"stage": [1.0, nan, 3.0]}))
    assert_array_equal(new, [[0, 1], [nan, nan], [0, 0]])
    with pytest.raises(InputError, match=r"'stage'.*never saw: '9'"):
        schema.encode(pd.DataFrame({"stage": [9]}))
    enum = pl.DataFrame({"e": pl.Series(["lo", "hi", "lo", None], dtype=pl.Enum(["lo", "hi"]))})
    assert prepare(enum, y).schema.feature_names == ["e[hi]"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "pending", "4"], "row 2 has 'pending'"),
        ([1.5, "n.d.", "n.d.", "n.d."], "row 1 has 'n.d.'"),
        (["1,5", "2,5", "1,5", "2,5"], "row 0 has '1,5'"),
        (["5%", "7%", "5%", "7%"], "row 0 has '5%'"),
        (["1_0", "2", "3", "4"], "row 0 has '1_0'"),
        (["Male", "male", "Female", "Female"], "both 'Male' and 'male'"),
        (["male.", "male", "female", "female"], "both 'male' and 'male.'"),
        (pd.date_range("2020", periods=4), "should hold numbers"),
        ([1, 2, -np.inf, 4], "infinity in column 'd', row 2"),
    ],
)
def test_a_doubtful_column_is_an_error_and_never_a_factor(cells, message):
    with pytest.raises(InputError, match=message):
        prepare(X.assign(d=cells), y)


def test_levels_that_look_the_same_are_the_same():
    site = ["São Paulo", "Sa\u0303o Paulo", " São\xa0Paulo", "Lima"]
    assert_array_equal(prepare(pd.DataFrame({"site": site}), y).X, [[1], [1], [1], [0]])


def test_an_id_column_is_not_a_factor():
    with pytest.raises(InputError, match="make it the index"):
        prepare(pd.DataFrame({"id": [f"s{i}" for i in range(30)]}), np.arange(30))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": y}, "Reshape your data"),
        ({"X": np.empty((4, 0))}, r"0 feature\(s\)"),
        ({"X": X.iloc[:0]}, r"0 sample\(s\)"),
        ({"X": X.iloc[:1], "Y": y[:1]}, "1 sample"),
        ({"X": X + 1j}, "Complex data"),
        ({"X": sparse.eye(4)}, "sparse"),
        ({"X": sparse.eye(4).todok()}, "sparse"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"X": X.set_axis([*"aab"], axis=1)}, "several columns named 'a'"),
        ({"X": "data.csv"}, "not str"),
        ({"Y": None}, "y is None"),
        ({"Y": y[:3]}, "4 rows but Y has 3"),
        ({"Y": pd.DataFrame({"u": y, "v": nan})}, "never observed.*'v'"),
        ({"Y": pd.Series([*"abab"], name="arm")}, "'arm' should hold numbers"),
        ({"Y": [1, nan, nan, nan], "sample_weight": [0, 1, 1, 1]}, "never observed"),
        ({"sample_weight": np.zeros(4)}, "weight is zero"),
        ({"sample_weight": [1, -1, nan, 1]}, "rows 1, 2"),
        ({"sample_weight": np.ones((4, 2))}, "one value per row"),
        ({"groups": ["a", None, "b", "b"]}, "no label for rows 1"),
        ({"modalities": {"m": ["a", "b"], "k": ["b", "c"]}}, "'b' is in two modalities"),
        ({"modalities": {"m": ["a", "b"]}}, "in no modality: 'c'"),
        ({"modalities": {"m": ["a", "b", "z", 3, -1]}}, "does not have: 'z', 3, -1"),
        ({"modalities": {"m": [0, 1, 2], "k": []}}, "'k' has no columns"),
        ({"modalities": [[0], [1], [2]]}, "one label for each"),
        ({"modalities": ["m", "k"]}, "each of the 3 columns"),
        ({"covariates": ["age"]}, "does not have: 'age'"),
    ],
)
def test_errors_name_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        prepare(**{"X": X, "Y": y, **change})


@pytest.mark.parametrize(
    "modalities",
    [
        BLOCKS,
        {"one": slice(0, 3, 2), "two": 1},
        {"one": np.array([2, 0]), "two": X.columns == "b"},
        ["one", "two", "one"],
        pd.Series({"b": "two", "a": "one", "c": "one"}),
    ],
)
def test_ways_to_declare_modalities_agree(modalities):
    schema = prepare(X, y, modalities).schema
    assert schema.modality_names == ["one", "two"]
    assert_array_equal(schema.modality, [0, 1, 0])


def test_covariates_need_no_modality_and_the_schema_is_json():
    schema = prepare(X.assign(site=[*"uvwu"]), y, BLOCKS, covariates=["site", 0]).schema
    schema = Schema(**json.loads(json.dumps(dataclasses.asdict(schema))))
    assert schema.modality_names == ["one", "two", "covariates"]
    assert_array_equal(schema.modality, [0, 1, 0, 2, 2])
    assert_array_equal(schema.is_covariate, [1, 0, 0, 1, 1])


def test_new_columns_are_matched_by_name():
    schema = prepare(X, pd.DataFrame({"u": y, "v": -y}), BLOCKS).schema
    assert_array_equal(schema.encode(X[["c", "a", "b"]].assign(note="x"))[0], X)
    assert_array_equal(schema.align(X, pd.DataFrame({"v": -y, "u": y})).Y[:, 0], y)
    for absent in (X.drop(columns="b"), X.assign(b=None)):
        assert_array_equal(schema.encode(absent)[0], X.assign(b=nan))
    with pytest.raises(InputError, match="lacks the fitted columns 'c'"):
        schema.encode(X.drop(columns="c"))
    with pytest.raises(InputError, match="unknown columns 'B'"):
        schema.encode(X.rename(columns={"b": "B"}))
    with pytest.raises(InputError, match=r"X has 2 features, but \w+ is expecting 3"):
        schema.encode(np.ones((2, 2)))


def test_one_warning_names_every_degenerate_column():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "c"])
    frame.loc[:99, "a"] = nan
    rare = np.eye(500)
    fine = frame.assign(r1=rare[1], r2=rare[2], far=1e9 + 1e-3 * frame.b, near=frame.b + rare[7])
    Y = pd.DataFrame({"u": frame.b + frame.c, "v": frame.b - frame.c})
    with warnings.catch_warnings(action="error"):
        report(prepare(fine, Y).findings)
    with pytest.warns(DataWarning) as caught:
        report(
            prepare(fine.assign(k=frame.a * 0 + 0.1, e=nan, twin=frame.a), Y.assign(w=Y.u)).findings
        )
    assert len(caught) == 1
    assert (
        "All-missing predictors: 'e'. Constant predictors: 'k'. Identical predictors: 'a = twin'. "
        "Identical responses: 'u = w'."
    ) in str(caught[0].message)


def test_modalities_never_seen_together_are_named():
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[:200, 0] = values[200:, 1] = nan
    with pytest.warns(DataWarning, match=r"pairs: \('A', 'B'\)\. .*uncorrelated"):
        report(prepare(values, -values[:, 2], [*"ABC"]).findings)
    values[7, 0] = 1
    with warnings.catch_warnings(action="error"):
        report(prepare(values, -values[:, 2], [*"ABC"]).findings)
