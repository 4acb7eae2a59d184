"""Results are replaced as a set. A kill is simulated by looking at the folder at every step."""

import os
import shutil
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from multidiscom import InputError
from multidiscom.cli.results import replacing

OLD = {"model.npz": "old", "summary.txt": "old", "tuning.csv": "old"}
NEW = {"model.npz": "new", "summary.txt": "new", "effects.csv": "new"}
MINE = {"notes.txt": "mine", "forest.png": "mine", "raw/data.csv": "mine"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def shown(folder):
    paths = {name: folder / name for name in (*OLD, *NEW, *MINE)}
    return {name: path.read_text() for name, path in paths.items() if path.exists()}


def replace(folder, files):
    with replacing(folder, force=True) as draft:
        write(draft, files)


def assert_tidy(folder, files):
    assert shown(folder) == files | MINE
    assert not [p for p in folder.iterdir() if p.is_symlink() or "draft" in p.name]


@contextmanager
def after_each_system_call(action):
    def watch(frame, event, function):
        if event == "c_return" and function.__name__ in changes:
            action()

    changes = {"open", "mkdir", "symlink", "replace", "rename", "unlink", "rmdir"}
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)


@pytest.fixture(params=["listed", "unlisted"])
def folder(tmp_path, request):
    write(tmp_path / "out", MINE)
    (replace if request.param == "listed" else write)(tmp_path / "out", OLD)
    return tmp_path / "out"


def test_after_a_kill_at_any_step_the_next_run_finds_one_whole_set(folder, tmp_path):
    killed = []

    def kill():
        killed.append(shutil.copytree(folder, tmp_path / str(len(killed)), symlinks=True))

    with after_each_system_call(kill):
        replace(folder, NEW)
    assert_tidy(folder, NEW)
    found = []
    for copy in killed:
        state = shown(copy)
        assert not {"old", "new"} <= set(state.values()) and MINE.items() <= state.items()
        assert "model.npz" not in state or state in (OLD | MINE, NEW | MINE)
        with pytest.raises(KeyboardInterrupt), replacing(copy, force=True):
            raise KeyboardInterrupt
        found.append(OLD if "tuning.csv" in shown(copy) else NEW)
        assert_tidy(copy, found[-1])
    assert 5 < found.count(OLD) < len(found) and OLD not in found[found.index(NEW) :]


def test_an_interrupt_leaves_the_old_set(folder):
    with pytest.raises(KeyboardInterrupt), replacing(folder, force=True) as draft:
        write(draft, NEW)
        raise KeyboardInterrupt
    assert_tidy(folder, OLD)


def refusing(patch, refuses):
    """A system without links, on which `refuses(path)` says what cannot be renamed or deleted."""

    def guarded(call):
        def attempt(*paths, **options):
            if call.__name__ == "symlink" or any(refuses(Path(path)) for path in paths):
                raise PermissionError(13, "Permission denied")
            return call(*paths, **options)

        return attempt

    for name in ("symlink", "replace", "rename", "unlink"):
        patch.setattr(os, name, guarded(getattr(os, name)))


@pytest.mark.parametrize("name", OLD)
def test_a_result_that_is_open_elsewhere_leaves_the_old_set(folder, monkeypatch, name):
    refusing(monkeypatch, lambda path: path == folder / name)
    with pytest.raises((InputError, OSError)) as error:
        replace(folder, NEW)
    assert_tidy(folder, OLD)
    assert error.match(f"{name} cannot be moved .* close it")


@pytest.mark.parametrize("failures", [1, 1000])
@pytest.mark.parametrize("step", range(0, 24, 2))
def test_a_failure_at_any_step_loses_nothing(folder, monkeypatch, step, failures):
    calls = count()
    with monkeypatch.context() as patch:
        refusing(patch, lambda path: step <= next(calls) < step + failures)
        try:
            replace(folder, NEW)
            expected = NEW
        except (InputError, OSError):
            expected = OLD
    assert failures > 1 or shown(folder) == expected | MINE
    with pytest.raises(KeyboardInterrupt), replacing(folder, force=True):
        raise KeyboardInterrupt
    assert_tidy(folder, expected)


def test_a_users_file_with_a_results_name_needs_force(tmp_path):
    write(tmp_path, MINE)
    with pytest.raises(InputError, match="--force"), replacing(tmp_path, force=False) as draft:
        write(draft, {"forest.png": "new"})
    assert_tidy(tmp_path, {})
