import os
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest

from multidiscom import InputError, MultiDISCOM, MultiDISCOMCV, chunk_folds

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

RESPONSES = ["u", "v"]
QUICK = {"moments": "pairwise", "penalty": "l1", "ridge": 0, "lambdas_c": 2, "lambdas_b": 8}


@pytest.fixture
def whole(table):
    model = MultiDISCOMCV(cv=chunk_folds(len(table)), **QUICK)
    return model.fit(table.drop(columns=RESPONSES), table[RESPONSES])


def test_frame_with_an_empty_first_partition(table, whole, assert_same_fit):
    frame = dd.from_pandas(pd.concat([table[:200], table], ignore_index=True), npartitions=6)
    frame = frame.map_partitions(lambda part: part[part.index >= 200])
    assert_same_fit(MultiDISCOMCV(**QUICK).fit_chunks(frame, RESPONSES), whole)
    X, Y = frame.drop(columns=RESPONSES), frame[RESPONSES]
    assert_same_fit(MultiDISCOMCV(**QUICK).fit(X, Y), whole)


def test_arrays_chunked_differently_are_never_gathered(table, assert_same_fit, monkeypatch):
    monkeypatch.setattr(da.Array, "__array__", lambda *_, **__: pytest.fail("gathered"))
    X, y = table[[*"abcdef"]].to_numpy(), table["u"].to_numpy()
    weight, folds = 1 + np.arange(len(X)) % 3, np.arange(len(X)) % 4
    lazy_X, lazy_y = da.from_array(X, (200, 4)), da.from_array(y, 333)
    for make in (partial(MultiDISCOM, tol=1e-10), partial(MultiDISCOMCV, cv=folds, **QUICK)):
        assert_same_fit(make().fit(lazy_X, lazy_y, weight), make().fit(X, y, weight))
    streamed = MultiDISCOM(tol=1e-10).fit_chunks(da.hstack([lazy_X, lazy_y[:, None]]), 6)
    assert_same_fit(streamed, MultiDISCOM(tol=1e-10).fit(X, y))


def test_rows_that_do_not_line_up_are_refused(table):
    frame = dd.from_pandas(table, npartitions=3)
    X, y = frame[[*"ab"]], frame["u"]
    with pytest.raises(InputError, match="3 partitions and y has 2"):
        MultiDISCOM().fit(X, y.repartition(npartitions=2))
    with pytest.raises(InputError, match="900 rows, but y has 899"):
        MultiDISCOM().fit(X, np.ones(899))
    with pytest.raises(InputError, match="Chunk 0"):
        MultiDISCOM().fit(X, y[y > 0])
    with pytest.raises(InputError, match="X_val"):
        MultiDISCOMCV().fit(X, y, X_val=table[[*"ab"]], y_val=table["u"])


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def test_folds_run_on_the_cluster_through_joblib(client, table):
    model = MultiDISCOMCV(cv=2, n_jobs=2, covariance_weights=(0.9, 0.8, 1), **QUICK)
    model.set_params(lambdas_b=3, lambdas_c=1)
    X, Y = table.drop(columns=RESPONSES), table[RESPONSES]
    with joblib.parallel_config("dask", client=client), distributed.get_task_stream(client) as seen:
        remote = model.fit(X, Y).cv_results_, model.coef_
    assert len(seen.data) >= 2
    model.set_params(n_jobs=1).fit(X, Y)
    pd.testing.assert_frame_equal(remote[0], model.cv_results_, rtol=1e-12)
    np.testing.assert_allclose(remote[1], model.coef_, rtol=0, atol=1e-12)


def test_a_worker_dies_midway(client, table, cut, whole, assert_same_fit, tmp_path):
    log = tmp_path / "reads"
    parts = cut(table, *range(75, 900, 75))

    def read(number):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        # The first reads only find the lengths; this one is half way through the tallies.
        if len(log.read_text().split()) >= 1.6 * len(parts):
            try:
                (tmp_path / "died").touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        return parts[number]

    frame = dd.from_map(read, range(len(parts)), meta=table[:0])
    # A client in Dask's config would be pickled for the new worker, which then never starts.
    with client.as_current():
        streamed = MultiDISCOMCV(**QUICK).fit_chunks(frame, RESPONSES)
    assert (tmp_path / "died").exists()
    assert str(os.getpid()) not in log.read_text().split()
    assert_same_fit(streamed, whole)


def test_a_slip_in_an_array_is_named_by_its_row_in_the_whole():
    arrays = pytest.importorskip("dask.array")
    values = np.random.default_rng(0).normal(size=(300, 3))
    values[250, 1] = 4321
    with pytest.warns(UserWarning, match="x1 in row 250"):
        MultiDISCOM().fit_chunks(arrays.from_array(values, chunks=(100, 3)), 2)
