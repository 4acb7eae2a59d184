import tracemalloc
from itertools import count
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from multidiscom import MultiDISCOM, MultiDISCOMCV, SizeError, Survival, limits


@pytest.fixture
def memory(monkeypatch):
    def allow(size):
        monkeypatch.setattr(limits, "_NEVER_REFUSED", 0)
        monkeypatch.setattr(limits, "available_memory", lambda: size)

    return allow


@pytest.mark.parametrize(
    ("shape", "remedy"), [((10**10, 10**3), "fit_chunks"), ((10**5, 10**8), "Screen")]
)
def test_a_table_too_large_to_convert(shape, remedy):
    X = np.broadcast_to(np.int8(1), shape)
    with pytest.raises(SizeError, match=f"at least 90,000.0 GB.*available.*{remedy}"):
        MultiDISCOMCV().fit(X, np.broadcast_to(1.0, shape[0]))


def test_too_many_responses():
    rng = np.random.default_rng(0)
    with pytest.raises(SizeError, match=r"200,000 responses needs at least .* in groups"):
        MultiDISCOMCV().fit(rng.normal(size=(6, 3)), rng.normal(size=(6, 200_000)))


@pytest.mark.parametrize("shape", [(20_000, 30, 2), (60, 3000, 2), (200, 20, 60)])
@pytest.mark.parametrize("model", [MultiDISCOM(0.5), MultiDISCOMCV(lambdas_b=[0.9], lambdas_c=1)])
def test_a_job_is_refused_only_if_it_would_not_fit(memory, model, shape):
    n, p, q = shape
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(n, p)), rng.normal(size=(n, q))
    model.set_params(moments="pairwise", penalty="l1", ridge=0).fit(X, Y)
    tracemalloc.start()
    try:
        model.fit(X, Y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    memory(peak)
    model.fit(X, Y)
    memory(peak / 8)
    with pytest.raises(SizeError):
        model.fit(X, Y)


def test_stray_cells_stop_an_endless_stream_early(memory):
    rng, numbers = np.random.default_rng(0), count()

    def chunks(stray, limit):
        while next(numbers) < limit:
            X = rng.normal(size=(1000, 40))
            yield np.where(rng.random(X.shape) < stray, np.nan, X), X[:, 0] + rng.normal(size=1000)

    memory(3e6)
    with pytest.raises(SizeError, match=r"rows read so far needs .* stray missing cells"):
        MultiDISCOM().fit_chunks(chunks(0.2, 1000))
    assert (read := next(numbers)) < 20
    assert MultiDISCOM().fit_chunks(chunks(0, read + 41)).n_samples_ == 40_000


def version_2(cap):
    stat = "anon 100\nactive_file 50\ninactive_file 150\n"
    return {"memory.max": cap, "memory.current": 300, "memory.stat": stat}


def version_1(cap):
    stat = "inactive_file 1\ntotal_active_file 50\ntotal_inactive_file 150\n"
    return {"memory.limit_in_bytes": cap, "memory.usage_in_bytes": 300, "memory.stat": stat}


@pytest.mark.parametrize(
    ("membership", "groups", "expected"),
    [
        ("0::/", {"": version_2(1000)}, 900),
        ("0::/job/step", {"job": version_2(700), "job/step": version_2("max")}, 600),
        ("0::/job/step", {"job": version_2(700), "job/step": version_2(500)}, 400),
        ("5:cpu:/\n4:memory:/docker/abc\n0::/", {"memory": version_1(1000)}, 900),
        ("4:memory:/job", {"memory": version_1(2**63), "memory/job": version_1(800)}, 700),
        ("0::/", {"": version_2("max")}, 5000),
        ("4:memory:/", {"memory": version_1(2**63)}, 5000),
        (None, {}, 5000),
    ],
)
def test_a_containers_cap_counts(tmp_path, monkeypatch, membership, groups, expected):
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / name).write_text(f"{content}".strip() + "\n")
    if membership:
        (tmp_path / "cgroup").write_text(membership + "\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=5000))
    assert limits.available_memory() == expected


@pytest.mark.parametrize(
    ("rows", "settings"),
    [(200_000, {"families": {"y0": Survival(event=1)}}), (100_000, {"shape": "interactions"})],
)
def test_fits_that_keep_their_rows_are_refused_at_once(memory, rows, settings):
    rng = np.random.default_rng(0)
    memory(1e9)
    Y = np.c_[rng.exponential(size=rows), rng.integers(0, 2, rows)]
    with pytest.raises(SizeError, match="sample of the rows"):
        MultiDISCOMCV(**settings).fit(rng.normal(size=(rows, 60)), Y)


def test_a_cap_on_the_address_space_counts(monkeypatch):
    used = psutil.Process().memory_info().vms
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (used + 10**8, -1))
    assert limits.available_memory() < 2 * 10**8
