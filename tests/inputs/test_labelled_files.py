import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from multidiscom.exceptions import DataWarning, InputError
from multidiscom.inputs.files import read_table

pyreadstat = pytest.importorskip("pyreadstat")

TABLE = pd.DataFrame(
    {"id": [7.0, 8, 9, 10], "dose": [0, 1.5, np.nan, 90], "stage": [2.0, 1, 3, 2], "sex": [*"fmfm"]}
)
LABELS = {"stage": {1: "mild", 2: "moderate", 3: "advanced"}, "dose": {90: "90 or more"}}


@pytest.mark.parametrize(
    ("suffix", "writer"), [("dta", "dta"), ("sav", "sav"), ("por", "por"), ("XPT", "xport")]
)
def test_values_are_read_as_they_were_written(tmp_path, suffix, writer):
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{writer}")(TABLE.rename(columns=str.upper), str(path))
    table = read_table(path, "id", expected=["dose", "stage", "sex"])
    assert list(table.index) == ["7", "8", "9", "10"] and list(table["sex"]) == [*"fmfm"]
    assert_array_equal(table[["dose", "stage"]], TABLE[["dose", "stage"]])


def test_declared_missing_codes_are_missing(tmp_path):
    ranges = {"dose": [{"lo": 80, "hi": 99}], "stage": [3], "sex": ["m"]}
    pyreadstat.write_sav(TABLE, str(tmp_path / "t.sav"), missing_ranges=ranges)
    assert read_table(tmp_path / "t.sav", "id").isna().sum().tolist() == [2, 1, 2]
    extended = TABLE.assign(stage=[2, 1, "a", 2])
    pyreadstat.write_dta(extended, str(tmp_path / "t.dta"), missing_user_values={"stage": ["a"]})
    assert_array_equal(read_table(tmp_path / "t.dta", "id")["stage"], [2, 1, np.nan, 2])


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_only_a_fully_labelled_column_is_a_factor(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(TABLE, str(path), variable_value_labels=LABELS)
    table = read_table(path, "id")
    assert list(table["stage"]) == ["moderate", "mild", "advanced", "moderate"]
    assert list(table["stage"].cat.categories) == ["mild", "moderate", "advanced"]
    assert_array_equal(table["dose"], TABLE["dose"])
    assert_array_equal(read_table(path, is_factor=lambda _: False)["stage"], [2, 1, 3, 2])
    assert list(read_table(path, missing=["1"])["stage"].cat.categories) == ["moderate", "advanced"]


def test_a_number_labelled_as_no_answer_is_not_a_measurement(tmp_path):
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(TABLE, str(path), variable_value_labels={"dose": {90: "Refused"}})
    with pytest.raises(InputError, match=r"labelled 'Refused'.*--missing dose=90"):
        read_table(path)
    assert_array_equal(read_table(path, missing=["90"])["dose"], [0, 1.5, np.nan, np.nan])


def test_a_factor_with_a_forgotten_label_is_named(tmp_path):
    path = tmp_path / "t.dta"
    pyreadstat.write_dta(TABLE, str(path), variable_value_labels={"stage": {1: "a", 2: "b"}})
    with pytest.warns(DataWarning, match="'stage' is read as numbers, since 3 has no value label"):
        assert_array_equal(read_table(path)["stage"], TABLE["stage"])
    assert list(read_table(path, is_factor=lambda _: True)["stage"]) == ["b", "a", "3", "b"]


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_is_cut_short_is_refused(tmp_path, version):
    path, table = tmp_path / "t.xpt", pd.concat([TABLE] * 10)
    pyreadstat.write_xport(table, str(path), file_format_version=version)
    assert len(read_table(path)) == 40
    whole = path.read_bytes()
    start = len(whole) - 1040  # 40 rows of 25 bytes, and their padding
    for kept in (0, 75, *range(80, 1040, 80)):
        # Version 5 cannot show a cut after a whole number of both rows and records.
        if version == 8 or kept % 400:
            path.write_bytes(whole[: start + kept])
            with pytest.raises(InputError, match="cut short"):
                read_table(path)
