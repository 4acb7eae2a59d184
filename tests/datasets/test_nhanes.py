import numpy as np
import pandas as pd
import pytest

from multidiscom.datasets import NHANES_CSV, load_nhanes
from multidiscom.datasets.derive_nhanes import MEASUREMENTS, derive

SAS_ZERO = 5.397605346934028e-79


@pytest.fixture(scope="module")
def data():
    return load_nhanes()


def test_shape_and_size(data):
    assert NHANES_CSV.stat().st_size < 500_000
    assert data.X.shape == (3247, 31)
    assert list(data.Y) == ["systolic_bp", "diastolic_bp", "hdl", "hba1c"]
    assert data.X.index.is_unique and data.X.index.equals(data.Y.index)
    assert [c for columns in data.modalities.values() for c in columns] == list(data.X)
    assert "NCHS" in repr(data)


def test_values_are_possible_and_agree_with_each_other(data):
    X, Y = data.X, data.Y
    assert (X.age.min(), X.age.max()) == (20, 59)
    assert not (X.ne(0) & X.lt(1e-3)).any(axis=None)
    assert X[data.modalities["interview"][1:]].isin([0, 1]).all(axis=None)
    assert X[["black", "asian", "hispanic", "other_race"]].sum(axis=1).max() == 1
    assert (X.weight_kg / (X.height_cm / 100) ** 2 - X.bmi).abs().max() < 0.051
    assert (X.trunk_fat_g / 1000 / X.weight_kg).max() < 0.5
    assert Y.diastolic_bp.min() > 30 and (Y.systolic_bp - Y.diastolic_bp).min() > 0
    atwater = 4 * X.protein_g + 4 * X.carb_g + 9 * X.fat_g + 7 * X.alcohol_g
    assert atwater.corr(X.energy_kcal) > 0.995
    assert X.height_cm[X.female == 1].mean() < X.height_cm[X.female == 0].mean() - 10


def test_tables_hold_only_their_subjects_and_join_back(data):
    sizes = {name: len(table) for name, table in data.tables.items()}
    assert sizes == {"interview": 3247, "body": 3220, "dxa": 2610, "diet": 2931, "metals": 3084}
    pd.testing.assert_frame_equal(pd.concat(data.tables.values(), axis=1), data.X)


def test_derivation_restores_zeros_and_skips_zero_pressures():
    source = pd.DataFrame(1.5, index=[1.0, 2.0, 3.0], columns=list(MEASUREMENTS.values())).assign(
        AgeInYearsAtScreening=[20.0, 59.0, 60.0],
        AlcoholGm_DR1TOT=[SAS_ZERO, np.nan, 3],
        SystolicBloodPres1=[120, np.nan, 1],
        SystolicBloodPres2=[130, 110, 1],
        DiastolicBloodPres1=[SAS_ZERO, SAS_ZERO, 1],
        DiastolicBloodPres2=[70, SAS_ZERO, 1],
        Gender=["Female", "Male", "Male"],
        RacehispanicOriginWNhAsian=["Other Hispanic", "Non-Hispanic White", "Non-Hispanic Black"],
    )
    assert list(derive(source)) == list(pd.read_csv(NHANES_CSV, index_col="id", nrows=0))
    table = derive(source)[["alcohol_g", "systolic_bp", "diastolic_bp", "female", "hispanic"]]
    np.testing.assert_array_equal(table, [[0, 125, 70, 1, 1], [np.nan, 110, np.nan, 0, 0]])
