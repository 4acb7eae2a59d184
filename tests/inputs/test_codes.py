import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from multidiscom import InputError, MultiDISCOM, load
from multidiscom.inputs import prepare

nan = np.nan


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=[*"abc"])
    return frame.assign(site=rng.choice([*"uv"], 200), y=frame.a - frame.b + rng.normal(size=200))


def test_a_code_is_found_however_it_is_stored():
    X = pd.DataFrame(
        {
            "whole": [1, -999, 3, 4],
            "nullable": pd.array([1, -999, None, 4], "Int64"),
            "single": np.array([1, 999.9, 3, 4], "f4"),
            "text": ["1", "-999.0", "refused", "4"],
            "factor": pd.Categorical([1, -999, 2, 2]),
            "words": ["u", " refused", "v", "-999"],
        }
    )
    before = X.copy()
    data = prepare(X, [1, 2, -999, 4], missing=[-999, 999.9, "refused"])
    assert data.schema.levels == {"factor": ["1", "2"], "words": ["u", "v"]}
    expected = [[1, 1, 1, 1, 0, 0], [nan] * 6, [3, nan, 3, nan, 1, 1], [4, 4, 4, 4, 1, nan]]
    assert_array_equal(data.X, expected)
    assert_array_equal(data.Y[:, 0], [1, 2, nan, 4])
    assert_array_equal(data.schema.encode(X[X.columns[::-1]])[0], expected)
    pd.testing.assert_frame_equal(X, before)


def test_codes_by_column_leave_the_others_alone():
    X = np.array([[9, 9], [1, 2], [3, 9]])
    data = prepare(X, [9, 1, 2], missing={"x1": 9, "y": [1]})
    assert_array_equal(data.X, [[9, nan], [1, 2], [3, nan]])
    assert_array_equal(data.schema.align(X, [1, 9, 1]).Y[:, 0], [nan, 9, nan])


@pytest.mark.parametrize(
    ("missing", "message"), [({"z": [9]}, "data lacks: 'z'"), ([[9]], "list of numbers or texts")]
)
def test_bad_declarations(table, missing, message):
    with pytest.raises(InputError, match=message):
        prepare(table[["a"]], table.y, missing=missing)


def test_declared_codes_hold_in_chunks_and_after_saving(table, tmp_path):
    gaps = np.random.default_rng(1).random(table.shape) < 0.05
    blank, coded = table.mask(gaps), table.mask(gaps, -999)
    expected = MultiDISCOM(tol=1e-10).fit(blank.drop(columns="y"), blank.y).predict(blank)
    model = MultiDISCOM(missing=[-999], tol=1e-10)
    model.fit(coded.drop(columns="y"), coded.y).save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict(coded), expected)
    model.fit_chunks([coded[:70], coded[70:]], "y")
    assert_allclose(model.predict(coded), expected, atol=1e-8)
