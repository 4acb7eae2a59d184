import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from multidiscom.exceptions import InputError
from multidiscom.inputs import prepare

nan = np.nan
MRI = pd.DataFrame({"id": ["s1", "s2", "s3"], "m": [1.5, 2.5, 3.5]})
PET = pd.DataFrame({"id": ["s3", "s1"], "p": [30, 10]})
Y = pd.DataFrame({"id": ["s2", "s3", "s1"], "y": [0.2, 0.3, 0.1]})
mri, pet, y = (frame.set_index("id") for frame in (MRI, PET, Y))
PADDED = [[1.5, 10], [2.5, nan], [3.5, 30]]


@pytest.mark.parametrize(
    "convert", [lambda f: f.set_index("id"), lambda f: f, lambda f: pl.DataFrame(f.to_dict("list"))]
)
def test_tables_are_joined_by_id(convert):
    weight = pd.Series({"s3": 3, "s2": 2, "s1": 1})
    tables = {"mri": convert(MRI), "pet": convert(PET)}
    data = prepare(tables, convert(Y), sample_weight=weight, groups=weight.astype(str))
    assert list(data.index) == ["s1", "s2", "s3"]
    assert data.schema.modality_names == ["mri", "pet"]
    assert_array_equal(data.X, PADDED)
    assert_array_equal(data.Y[:, 0], [0.1, 0.2, 0.3])
    assert_array_equal(data.weight, [1, 2, 3])
    assert list(data.groups) == ["1", "2", "3"]
    for new in ({"pet": convert(PET)}, {"mri": None, "pet": convert(PET)}, convert(PET)):
        values, index = data.schema.encode(new)
        assert list(index) == ["s3", "s1"]
        assert_array_equal(values, [[nan, 30], [nan, 10]])


def test_random_tables_equal_the_padded_input():
    rng = np.random.default_rng(0)
    for _ in range(10):
        full = pd.DataFrame(rng.normal(size=(12, 4)), rng.permutation(99)[:12], [*"abcy"])
        parts = {name: full[[name]].sample(rng.integers(7, 12), random_state=rng) for name in full}
        responses = parts.pop("y")
        data = prepare(parts, responses)
        padded = pd.concat([*parts.values(), responses], axis=1)
        assert len(data.X) == len(padded)
        assert_array_equal(np.c_[data.X, data.Y], padded.loc[data.index])


def test_tables_cut_from_one_frame_are_joined_by_row_number():
    whole = pd.DataFrame(np.arange(12.0).reshape(4, 3), columns=[*"aby"])
    data = prepare({"a": whole[["a"]].iloc[[3, 1]], "b": whole[["b"]].iloc[1:]}, whole.y)
    assert_array_equal(data.X, [[nan, nan], [3, 4], [nan, 7], [9, 10]])
    assert_array_equal(data.Y[:, 0], whole.y)


def test_categorical_ids_match_text_ids():
    coded = mri.set_axis(pd.CategoricalIndex(mri.index))
    assert_array_equal(prepare({"mri": coded, "pet": pet}, y).X, PADDED)


def test_a_name_shared_by_tables_is_qualified():
    data = prepare({"mri": mri, "pet": pet.rename(columns={"p": "m"})}, y)
    assert data.schema.feature_names == ["mri.m", "pet.m"]
    assert_array_equal(data.schema.encode({"pet": mri})[0][0], [nan, 1.5])


def test_one_table_is_matched_by_id_only_when_both_sides_have_ids():
    assert_array_equal(prepare(mri, y).Y[:, 0], [0.1, 0.2, 0.3])
    assert_array_equal(prepare(MRI, Y).Y[:, 0], [0.1, 0.2, 0.3])
    assert_array_equal(prepare(mri, Y.y).Y[:, 0], [0.2, 0.3, 0.1])
    resampled = mri.iloc[[0, 0, 2]]
    assert_array_equal(prepare(resampled, -resampled.m.rename("y")).Y, -resampled)


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ({"a": mri, "b": pet.iloc[[0, 0, 1, 1]]}, y, "Duplicate ids in table 'b': 's3', 's1'"),
        ({"a": mri, "b": pet}, y.iloc[[0, 0, 1]], "Duplicate ids in Y: 's2'"),
        ({"a": mri, "b": pet.set_axis(["s1", None])}, y, "Row 1 of table 'b' has no id"),
        ({"a": mri, "b": pet}, y.to_numpy(), "Y needs ids"),
        ({"a": mri, "b": pet}, Y.y, "no subject ids in Y"),
        ({"a": MRI[["m"]], "b": PET[["p"]]}, Y.y, "no subject ids"),
        ({"a": mri, "b": pet.set_axis([3, 1])}, y, "Some ids are text"),
        ({"a": mri, "b": pet}, y.rename(str.upper), "no id in common"),
        (mri, Y.assign(visit=0).set_index(["id", "visit"]), "in only one"),
        (Y.assign(visit=0).set_index(["id", "visit"]), mri, "in only one"),
        (mri, y.iloc[:2], "in only one: 's1'"),
        (MRI[["m"]].iloc[::-1], Y.y, "different orders"),
        ({}, y, "no table"),
    ],
)
def test_rows_that_cannot_be_matched_are_an_error(X, Y, message):
    with pytest.raises(InputError, match=message):
        prepare(X, Y)


@pytest.mark.parametrize("X", [MRI, mri, MRI.set_index("id", drop=False)])
def test_a_named_id_is_recorded_and_is_no_predictor(X):
    for responses in (Y, y, [0.1, 0.2, 0.3]):
        data = prepare(X, responses, id_column="id")
        assert (data.schema.id_column, data.schema.feature_names) == ("id", ["m"])
        assert_array_equal(data.Y[:, 0], [0.1, 0.2, 0.3])
    assert list(data.schema.encode(MRI)[1]) == ["s1", "s2", "s3"]
    with pytest.raises(InputError, match="X has no id column 'ID'"):
        prepare(X, y, id_column="ID")


def test_columns_cut_from_one_table_stay_in_step_when_ids_look_like_row_numbers():
    table = pd.DataFrame({"id": [1, 2, 3], "m": [0.5, 0.1, 0.3], "y": [4, 5, 6]}, index=[3, 1, 2])
    data = prepare(table[["id", "m"]], table.y, None, None, table.y, table.id, id_column="id")
    assert_array_equal([data.Y[:, 0], data.weight, data.groups], [table.y, table.y, table.id])
