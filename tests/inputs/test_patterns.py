import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from multidiscom.exceptions import InputError
from multidiscom.inputs import prepare
from multidiscom.inputs.census import Census
from multidiscom.inputs.patterns import unique_rows
from multidiscom.tuning.folds import balanced_folds


def block_missing(rng, n, sizes, stray=0.0):
    """Simulated data with shuffled columns, and each column's block."""
    block = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    absent = rng.random((n, len(sizes))) < np.r_[0, rng.uniform(0.25, 0.5, len(sizes) - 1)]
    X = rng.normal(size=(n, len(block)))
    X[absent[:, block] | (rng.random(X.shape) < stray)] = np.nan
    return X, block


@pytest.mark.parametrize("d", [1, 8, 64, 65, 300])
def test_unique_rows_matches_numpy(d):
    rng = np.random.default_rng(d)
    mask = (rng.random((9, d)) < 0.1)[rng.integers(9, size=200)]
    patterns, inverse = unique_rows(mask)
    assert_array_equal(patterns[inverse], mask)
    assert len(patterns) == len(np.unique(mask, axis=0))


@pytest.mark.parametrize("stray", [0, 0.002, 0.03])
@pytest.mark.parametrize("sizes", [(30, 30, 30), (3, 200, 1, 8), (1, 1, 1), (5,), (4,) * 8])
def test_inferred_modalities_are_the_true_blocks(sizes, stray):
    for seed in range(5):
        X, block = block_missing(np.random.default_rng(seed), 300, sizes, stray)
        assert_array_equal(prepare(X, np.arange(300)).schema.modality, pd.factorize(block)[0])


def test_pattern_table_counts_a_modality_with_any_cell():
    nan = np.nan
    X = [[1, 1, 1], [nan, 1, 1], [nan, 1, nan], [1, nan, 1], [2, nan, nan], [1, nan, 1]]
    table = Census.of(prepare(X, np.arange(6), ["a", "b", "a"])).patterns
    assert table.to_dict("list") == {"a": [1, 1, 0], "b": [0, 1, 1], "n": [3, 2, 1]}


def test_folds_balance_patterns_and_scorable_rows():
    rng = np.random.default_rng(0)
    X, block = block_missing(rng, 203, (2, 2, 2))
    y = np.where(rng.random(203) < 0.3, np.nan, 1.0)
    data = prepare(X, y, block)
    folds = balanced_folds(data, 5, 0)
    kind = np.unique(np.isnan(np.c_[X, y]), axis=0, return_inverse=True)[1]
    for strata in (kind, np.isnan(y), np.zeros(203)):
        assert np.ptp(pd.crosstab(strata, folds).to_numpy(), axis=1).max() <= 1
    assert_array_equal(folds, balanced_folds(data, 5, 0))
    assert (folds != balanced_folds(data, 5, 1)).any()


def test_groups_stay_whole():
    rng = np.random.default_rng(1)
    X, block = block_missing(rng, 300, (2, 2, 2))
    groups = rng.integers(80, size=300).astype(str)
    folds = balanced_folds(prepare(X, np.arange(300), block, groups=groups), 5, 0)
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert np.ptp(np.bincount(folds, minlength=5)) <= 6
    with pytest.raises(InputError, match="5 folds from 2 groups"):
        balanced_folds(prepare(X, np.arange(300), groups=np.arange(300) % 2), 5, 0)
