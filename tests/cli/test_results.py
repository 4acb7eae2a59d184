"""Results are replaced as a set. A kill is simulated by looking at the folder at every step."""

import os
import shutil
import sys
from contextlib import contextmanager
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


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_kill_at_any_step_leaves_one_whole_set(folder, tmp_path):
    killed = []

    def kill():
        killed.append(shutil.copytree(folder, tmp_path / str(len(killed)), symlinks=True))

    with after_each_system_call(kill):
        replace(folder, NEW)
    assert_tidy(folder, NEW)
    states = [shown(copy) for copy in killed]
    n_old = states.count(OLD | MINE)
    assert 5 < n_old < len(states) - 5 and states[n_old:] == [NEW | MINE] * (len(states) - n_old)
    for copy in killed:
        replace(copy, OLD)
        assert_tidy(copy, OLD)


def test_an_interrupt_leaves_the_old_set(folder):
    with pytest.raises(KeyboardInterrupt), replacing(folder, force=True) as draft:
        write(draft, NEW)
        raise KeyboardInterrupt
    assert_tidy(folder, OLD)


def test_without_links_two_sets_never_mix(folder, monkeypatch):
    def refuse(*args, **options):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    states = []
    with after_each_system_call(lambda: states.append(shown(folder))):
        replace(folder, NEW)
    assert_tidy(folder, NEW)
    for state in states:
        assert not {"old", "new"} <= set(state.values()) and MINE.items() <= state.items()
        assert "model.npz" not in state or state in (OLD | MINE, NEW | MINE)


def test_a_users_file_with_a_results_name_needs_force(tmp_path):
    write(tmp_path, MINE)
    with pytest.raises(InputError, match="--force"), replacing(tmp_path, force=False) as draft:
        write(draft, {"forest.png": "new"})
    assert_tidy(tmp_path, {})
