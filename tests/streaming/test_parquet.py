import tracemalloc

import numpy as np
import pandas as pd
import pytest

from multidiscom import InputError, MultiDISCOM, MultiDISCOMCV, chunk_folds
from multidiscom.inputs.files import parquet

pytest.importorskip("pyarrow")

RESPONSES = ["u", "v"]
QUICK = {"moments": "pairwise", "penalty": "l1", "ridge": 0, "lambdas_c": 2, "lambdas_b": 8}


def test_folder_whose_first_file_lacks_a_modality(table, cut, assert_same_fit, tmp_path):
    table = table[[*"abef", *RESPONSES, "site", *"cd"]]
    first, *others = cut(table, 250, 600)
    for i, part in enumerate([first.drop(columns=[*"cd"]), *others]):
        part.to_parquet(tmp_path / f"{i}.parquet", row_group_size=170)
    (tmp_path / "_SUCCESS").touch()
    whole = MultiDISCOMCV(cv=chunk_folds(len(table)), **QUICK)
    whole.fit(table.drop(columns=RESPONSES), table[RESPONSES])
    assert_same_fit(MultiDISCOMCV(**QUICK).fit_chunks(tmp_path, RESPONSES), whole)


@pytest.mark.parametrize("partition_cols", [None, ["site"]])
@pytest.mark.parametrize("predictors", [None, ["site", "e", "a"]])
def test_it_reads_what_pandas_reads(table, assert_same_fit, tmp_path, partition_cols, predictors):
    path = tmp_path / "cohort.parquet"
    ids = pd.Index([f"s{i}" for i in table.index], name="id")
    table.set_axis(ids).to_parquet(path, partition_cols=partition_cols)
    read = pd.read_parquet(path)
    X = read[predictors] if predictors else read.drop(columns=RESPONSES)
    streamed = MultiDISCOM(tol=1e-10).fit_chunks(str(path), RESPONSES, predictors=predictors)
    assert_same_fit(streamed, MultiDISCOM(tol=1e-10).fit(X, read[RESPONSES]))


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_CELLS_PER_CHUNK", 100_000)
    values = np.random.default_rng(0).normal(size=(250_000, 20))
    pd.DataFrame(values).add_prefix("c").to_parquet(tmp_path / "tall.parquet", use_dictionary=False)
    MultiDISCOM().fit(values[:100, 1:], values[:100, 0])
    tracemalloc.start()
    try:
        model = MultiDISCOM().fit_chunks(tmp_path, "c0")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.n_samples_ == len(values)
    assert peak < values.nbytes / 4


def test_a_stored_index_is_not_a_predictor(table, assert_same_fit, tmp_path):
    parts = table[:200], table[200:].query("a > -1")
    for k, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{k}.parquet")
    whole = pd.concat(parts)
    expected = MultiDISCOM(tol=1e-10).fit(whole.drop(columns=RESPONSES), whole[RESPONSES])
    assert_same_fit(MultiDISCOM(tol=1e-10).fit_chunks(tmp_path, RESPONSES), expected)


def test_unreadable_sources(table, tmp_path):
    with pytest.raises(FileNotFoundError):
        MultiDISCOM().fit_chunks(tmp_path / "absent", "u")
    with pytest.raises(InputError, match="no Parquet files"):
        MultiDISCOM().fit_chunks(tmp_path, "u")
    table.to_parquet(tmp_path / "a.parquet")
    table.to_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"b\.csv"):
        MultiDISCOM().fit_chunks(tmp_path, "u")
