"""A folder whose results are replaced as a set, and whose other files are never touched.

The old results are renamed into a draft folder, and the new ones out of it. Nothing is deleted
until the last of them, the list of their names, is in place. Until then every rename can be undone:
at once if one fails, or by the next run if this one is killed.
"""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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
    old, new = draft / "old", draft / "new"
    new.mkdir(parents=True)
    try:
        old.mkdir()
        yield new
        written = [path.name for path in new.iterdir()]
        require_room(folder, written, force)
        (new / _LIST).write_text("".join(f"{name}\n" for name in sorted(written)), "utf-8")
        for path in new.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(folder / path.name, path)
        _move(_in_order([*written, *_results(folder)])[::-1], folder, old)
        _move(_in_order(written), new, folder)
    finally:
        _settle(folder, draft)


def _results(folder: Path) -> list[str]:
    """The names of the results that are in a folder now."""
    if not (folder / _LIST).exists():
        return list(_UNLISTED) if (folder / MODEL).exists() else []
    listed = _listed(folder)
    return [path.name for path in folder.iterdir() if path.name in listed]


def _listed(folder: Path) -> list[str]:
    return (folder / _LIST).read_text("utf-8", "replace").splitlines()


def _in_order(names: Iterable[str]) -> list[str]:
    """The order in which results arrive. They leave in reverse, so a set with a model is whole."""
    return [*sorted(set(names) - {MODEL, _LIST}), MODEL, _LIST]


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    """Rename those of the files that are in `source` and not yet in `target`."""
    for name in names:
        if os.path.lexists(source / name) and not os.path.lexists(target / name):
            try:
                (source / name).replace(target / name)
            except OSError as error:
                raise InputError(
                    f"{source / name} cannot be moved to {target} ({error.strerror}). If it is "
                    "open in another program, close it and run again. No earlier result is deleted."
                ) from None


def _settle(folder: Path, draft: Path) -> None:
    """Put the old results back, unless the new ones are all in place. Then remove the draft."""
    old, new = draft / "old", draft / "new"
    if (new / _LIST).exists():
        _move(_in_order(_listed(new))[::-1], folder, new)
        _move(_in_order(os.listdir(old)), old, folder)
        # Or a draft that is removed only in part would claim the old results as its own.
        (new / _LIST).unlink()
    shutil.rmtree(draft, ignore_errors=True)
