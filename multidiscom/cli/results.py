"""A folder whose results are replaced all at once, and whose other files are never touched.

No system call swaps several files. So for a moment each result is a symbolic link through one
link, `shown`, which a single rename turns from copies of the old files to the new ones. Then the
links become plain files again. Wherever the process is killed, the names show one whole set.
"""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from multidiscom.cli.writing import require_new
from multidiscom.exceptions import InputError

MODEL = "model.npz"
_LIST = ".multidiscom"  # the names of the results, which tell them from the user's own files
_DRAFT = ".multidiscom-draft-"
# The results of a folder that has no list.
_UNLISTED = (
    MODEL, "summary.txt", "coefficients.csv", "precision.csv", "network.csv", "patterns.csv",
    "tuning.csv",
)  # fmt: skip


def require_room(folder: Path, names: Iterable[str], force: bool) -> None:
    """Refuse, before any work, a folder that cannot take these results."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder.")
    paths = [folder / name for name in (*names, *_results(folder))]
    require_new(paths, force)
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder, and a result has its name. Move it.")


@contextmanager
def replacing(folder: Path, force: bool) -> Iterator[Path]:
    """An empty folder to write in. If all goes well, its files replace the results in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{_DRAFT}*"):
        _settle(folder, left)
    draft = folder / f"{_DRAFT}{uuid.uuid4().hex[:8]}"
    try:
        (draft / "new").mkdir(parents=True)
        yield draft / "new"
        written = sorted(path.name for path in (draft / "new").iterdir())
        require_room(folder, written, force)
        (draft / "new" / _LIST).write_text("".join(f"{name}\n" for name in written), "utf-8")
        _switch(folder, draft, sorted({_LIST, *written, *_results(folder)}))
    finally:
        if draft.exists():
            _settle(folder, draft)


def _results(folder: Path) -> list[str]:
    """The names of the results that are in a folder now."""
    if not (folder / _LIST).exists():
        return list(_UNLISTED) if (folder / MODEL).exists() else []
    listed = (folder / _LIST).read_text("utf-8", "replace").splitlines()
    return [path.name for path in folder.iterdir() if path.name in listed]


def _switch(folder: Path, draft: Path, names: list[str]) -> None:
    old, new = draft / "old", draft / "new"
    old.mkdir()
    for name in names:
        if (folder / name).exists():
            shutil.copy2(folder / name, old / name)
            if (new / name).exists():
                shutil.copymode(old / name, new / name)
    for path in (*old.iterdir(), *new.iterdir()):
        with path.open("rb" if os.name == "posix" else "r+b") as file:
            os.fsync(file.fileno())
    try:
        _link(draft / "shown", "old", draft)
        _link(draft / "shown", "old", draft)  # Windows may make a link, but not replace it.
    except OSError:
        _switch_without_links(folder, new, names)
        return
    for name in names:
        _link(folder / name, os.path.join(draft.name, "shown", name), draft)
    _link(draft / "shown", "new", draft)


def _link(path: Path, target: str, draft: Path) -> None:
    (draft / "link").symlink_to(target, target_is_directory=path.parent == draft)
    (draft / "link").replace(path)


def _switch_without_links(folder: Path, new: Path, names: list[str]) -> None:
    """Two fits never mix. The model goes first and comes last, so a set that has it is whole."""
    for name in sorted(names, key=lambda name: (name != MODEL, name == _LIST)):
        (folder / name).unlink(missing_ok=True)
    for path in sorted(new.iterdir(), key=lambda path: (path.name == MODEL, path.name != _LIST)):
        path.replace(folder / path.name)


def _settle(folder: Path, draft: Path) -> None:
    """Turn the links into the files that they show, and remove the draft."""
    for path in list(folder.iterdir()):
        if path.is_symlink() and path.readlink().parts[:1] == (draft.name,):
            if path.exists():
                (draft / "shown" / path.name).replace(path)
            else:
                path.unlink()
    shutil.rmtree(draft)
