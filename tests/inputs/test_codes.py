import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from multidiscom import DataWarning, InputError, MultiDISCOM, load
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


def column(kind, n=300):
    rng = np.random.default_rng(2)
    return {
        "normal": rng.normal(size=n),
        "weight": rng.normal(80, 15, n).round(1),
        "income": rng.lognormal(10, 0.7, n).round(),
        "change": rng.uniform(-600, 600, n),
        "likert": rng.integers(1, 6, n),
        "binary": rng.integers(0, 2, n),
    }[kind].astype(float)


def with_values(kind, values):
    x = column(kind)
    x[: len(values)] = values
    return pd.DataFrame({"x": x, "other": np.arange(300) % 7})


@pytest.mark.parametrize(
    ("kind", "values", "named"),
    [
        ("normal", [-999] * 2, "-999"),
        ("normal", [-999, -999, 999, 999], "-999 in 'x' .*, 999"),
        ("normal", [-99] * 200, "-99"),
        ("weight", [999.9] * 3, "999.9"),
        ("weight", [np.float32(999.9)] * 3, "999.9"),
        ("weight", [9999, 7777, 7777], "9999 and 7777"),
        ("income", [-999] * 2, "-999"),
        ("income", [99999999] * 2, "99999999"),
        ("binary", [998, 999, 999], "999 and 998"),
    ],
)
def test_a_repeated_code_is_refused_in_x_and_in_y(kind, values, named):
    frame = with_values(kind, values)
    for X, y in ((frame[["x"]], frame.other), (frame[["other"]], frame.x)):
        with pytest.raises(InputError, match=f"are codes.*: {named} in 'x' .*missing="):
            prepare(X, y)
        data = prepare(X, y, missing=values)
        assert np.isnan(np.c_[data.X, data.Y]).sum() == len(values) and not data.findings
        assert np.isfinite(prepare(X, y, missing={"x": []}).X).all()


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("normal", [500] * 4),
        ("weight", [-1000] * 2),
        ("weight", [-9] * 5),
        ("likert", [99] * 3),
        ("binary", [9] * 8),
        ("income", [-999]),
        ("change", [-999] * 3),
    ],
)
def test_a_doubtful_spike_is_a_warning(kind, values):
    frame = with_values(kind, values)
    (finding,) = prepare(frame[["x"]], frame.other).findings
    assert not finding.fatal and f"may be codes for a missing value: {values[0]} in" in finding.text


@pytest.mark.parametrize("n", [60, 400])
def test_ordinary_columns_pass_in_training_and_as_new_data(n):
    rng = np.random.default_rng(n)
    shape = (2 * n, 40)
    normal = rng.normal(size=shape)
    kinds = [
        np.where(normal < -1, 0, 25 + normal),  # not detected
        rng.negative_binomial(1, 1 / np.geomspace(2, 500, 40), shape),
        np.minimum(70 + 12 * normal, 90).round(),
        np.minimum(80 + 15 * normal, 99).round(),
        np.minimum(97 + 2 * normal, 100).round(),
        np.minimum(np.exp(6 + 0.6 * normal), 999).round(),
        rng.integers(-1, 2, shape),
        rng.choice([0, 10, 100, 1000], shape),
        (5 * normal).round(),
    ]
    X, y = np.hstack(kinds), rng.normal(size=2 * n)
    data = prepare(X[:n], y[:n])
    assert data.findings == []
    with warnings.catch_warnings(action="error"):
        assert_array_equal(data.schema.encode(X[n:])[0], X[n:])


def test_codes_in_new_data(table, tmp_path):
    X = table[[*"abc"]].assign(kg=column("weight", 200))
    MultiDISCOM(missing={"c": []}).fit(X, table.y).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    for new, named in [
        (X[:1].assign(a=-999.0), "-999 in 'a'"),
        (X[:2].assign(kg=999), "999 in 'kg'"),
        (X[:1].assign(kg=-99), "-99 in 'kg'"),
    ]:
        with pytest.raises(InputError, match=f"{named}.*missing="):
            model.predict(new)
    with pytest.raises(InputError, match="9999 in 'y'"):
        model.score(X, table.y.mask(table.index == 3, 9999))
    with pytest.warns(DataWarning, match="may be codes.*999 in 'kg'"):
        model.predict(X[:1].assign(kg=999))
    assert np.isfinite(model.predict(X[:2].assign(c=-999.0))).all()


def test_the_bounds_hold_no_value_of_a_subject(table):
    X = table[[*"abc"]] * [1, 30, 1000] + [0, 200, 0]
    X = X.assign(rare=X.a[:1])
    bounds = prepare(X, table.y).schema.bounds
    assert bounds == {"a": [-4, 4], "b": [0, 512], "c": [-4096, 2048], "y": [-8, 8]}


def test_a_formula_cannot_hide_a_code(table):
    model = MultiDISCOM(formula="y ~ I(a**2) + b")
    coded = table.assign(a=table.a.mask(table.index < 3, -999))
    with pytest.raises(InputError, match="-999 in 'a'"):
        model.fit(coded, coded)
    with pytest.raises(InputError, match="-999 in 'a'"):
        model.fit(table, table).predict(coded)


def test_a_slip_further_out_does_not_hide_a_code():
    frame = with_values("normal", [5000, 999, 999])
    with pytest.raises(InputError, match=r"value: 999 in 'x' \(2 of"):
        prepare(frame[["x"]], frame.other)


def test_a_code_is_found_though_no_chunk_repeats_it(table):
    table.loc[[3, 150], "b"] = 9999
    with pytest.raises(InputError, match=r"9999 in 'b' \(2 of its rows\)"):
        MultiDISCOM().fit_chunks([table[:100], table[100:]], "y")
