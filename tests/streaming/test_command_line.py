import numpy as np
import pandas as pd
import pytest

from multidiscom import MultiDISCOMCV, chunk_folds, load
from multidiscom.cli import main
from multidiscom.inputs.files.parquet import ParquetFiles

pytest.importorskip("pyarrow")


@pytest.fixture
def folder(table, cut, tmp_path):
    rows = np.arange(len(table))
    table = table.assign(
        id=[f"s{i}" for i in rows],
        dose=np.where(rows % 50, 30 - 10 * (rows // 300), -999),
        w=1.0 + rows % 2,
        note=rows,
    )
    (tmp_path / "cohort").mkdir()
    for i, part in enumerate(cut(table.drop(columns="site"), 200, 700)):
        part.to_parquet(tmp_path / "cohort" / f"{i}.parquet")
    return tmp_path / "cohort"


OPTIONS = ["--responses=u,v", "--id=id", "--ignore=note", "--categorical=dose", "--missing=-999"]
OPTIONS += ["--weights=w", "--moments=pairwise", "--penalty=l1", "--ridge=0"]


def test_a_folder_is_streamed(folder, tmp_path, assert_same_fit, monkeypatch):
    table = pd.read_parquet(folder)
    monkeypatch.setattr(ParquetFiles, "read", lambda *_: pytest.fail("read whole"))
    assert main(["fit", str(folder), f"--out={tmp_path / 'out'}", *OPTIONS]) == 0
    X = table[[*"abcdef"]].assign(dose=table["dose"].replace(-999, np.nan).astype("category"))
    whole = MultiDISCOMCV(moments="pairwise", penalty="l1", ridge=0, cv=chunk_folds(len(X)))
    whole.set_params(missing=[-999], id_column="id")
    whole.fit(X.assign(id=table["id"]), table[["u", "v"]], table["w"])
    assert whole.schema_.levels == {"dose": ["10", "20", "30"]}
    assert_same_fit(load(tmp_path / "out" / "model.npz"), whole)


@pytest.mark.parametrize("option", ["--id=subject", "--ignore=notes", "--responses=y"])
def test_a_misspelt_column_is_one_line(folder, tmp_path, capsys, option):
    assert main(["fit", str(folder), f"--out={tmp_path / 'out'}", *OPTIONS, option]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert repr(option.partition("=")[2]) in line


def test_ids_that_repeat_across_files_are_the_groups(table, cut, tmp_path, assert_same_fit):
    table = table.assign(id=np.arange(len(table)) % 300).set_index("id")
    (tmp_path / "visits").mkdir()
    for i, part in enumerate(cut(table, 300, 600)):
        part.to_parquet(tmp_path / "visits" / f"{i}.parquet")
    options = ["--responses=u,v", f"--out={tmp_path / 'out'}", *OPTIONS[-3:]]
    assert main(["fit", str(tmp_path / "visits"), *options]) == 0
    grouped = MultiDISCOMCV(moments="pairwise", penalty="l1", ridge=0, id_column="id")
    grouped.fit_chunks([table.reset_index()], ["u", "v"], groups="id")
    assert_same_fit(load(tmp_path / "out" / "model.npz"), grouped)
