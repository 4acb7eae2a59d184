import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from multidiscom.exceptions import InputError
from multidiscom.inputs.files import read_table
from multidiscom.inputs.files.parquet import ParquetFiles

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

TABLE = pd.DataFrame(
    {"a": np.arange(24.0), "site": ["01", "02", "a/b c", None] * 6, "arm": [1, 2, 10] * 8}
)


def by_pandas(path, keys):
    TABLE.to_parquet(path, partition_cols=keys)


def by_polars(path, keys):
    pytest.importorskip("polars").from_pandas(TABLE).write_parquet(path, partition_by=keys)


def by_dask(path, keys):
    table = pytest.importorskip("dask.dataframe").from_pandas(TABLE, 2)
    # Dask does not escape a slash.
    table.assign(site=table.site.str.replace("/", "%2F")).to_parquet(path, partition_on=keys)


def like_spark(path, keys):
    """Its layout: no pandas metadata, a marker, checksums, and an empty part."""
    pq.write_to_dataset(pa.table(TABLE).replace_schema_metadata(), path, keys)
    first = next(path.rglob("*.parquet"))
    pq.write_table(pq.read_schema(first).empty_table(), first.with_name("part-0.snappy.parquet"))
    (path / "_SUCCESS").touch()
    first.with_name(f".{first.name}.crc").write_bytes(b"crc")


def cells(table):
    table = table.sort_values("a")[list(TABLE)].astype(object)
    return table.where(table.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("write", [by_pandas, by_polars, by_dask, like_spark])
@pytest.mark.parametrize("keys", [["site"], ["arm", "site"]])
def test_a_partitioned_folder_is_the_table_that_was_written(tmp_path, write, keys):
    path = tmp_path / "year=2020" / "cohort"
    path.parent.mkdir()
    write(path, keys)
    for table in (read_table(path), pd.concat(ParquetFiles(path).chunks())):
        assert sorted(table) == sorted(TABLE) and cells(table) == cells(TABLE)


def test_numbered_folders_make_a_factor_in_numerical_order(tmp_path):
    by_pandas(tmp_path, ["arm"])
    assert list(read_table(tmp_path)["arm"].cat.categories) == [1, 2, 10]


def test_files_may_store_a_column_by_different_types(tmp_path):
    kinds = [["x", "y"], pd.Categorical(["y", "z"]), [np.nan, np.nan], [None, None]]
    for k, site in enumerate(kinds):
        a = np.array([2 * k, 2 * k + 1], ["i1", "f4", "u8", "f8"][k])
        pd.DataFrame({"a": a, "site": site}).to_parquet(tmp_path / f"part.{k + 8}.parquet")
    table = read_table(tmp_path)
    assert_array_equal(table["a"], np.arange(8))
    assert list(table["site"].dropna()) == [*"xyyz"]


@pytest.mark.parametrize("ids", [pd.RangeIndex(5, 53, 2), pd.Index([f"s{i}" for i in range(24)])])
def test_a_stored_index_gives_ids_and_never_a_column(tmp_path, ids):
    path = tmp_path / "t.parquet"
    TABLE.set_axis(ids.rename("who")).to_parquet(path, row_group_size=10)
    for table in (
        read_table(path),
        read_table(path, "who"),
        pd.concat(ParquetFiles(path).chunks()),
    ):
        assert list(table) == list(TABLE) and list(map(str, table.index)) == list(map(str, ids))
    TABLE.set_axis(list(ids)).to_parquet(path, index=True)
    assert list(read_table(path)) == list(TABLE)
    assert list(read_table(path, "").index) == list(map(str, ids))


def test_a_delta_table_is_refused(tmp_path):
    by_pandas(tmp_path, ["arm"])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        read_table(tmp_path)
