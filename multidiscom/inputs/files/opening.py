"""Opening files within bounds, so that a small one cannot take all the memory."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs.messages import listing
from multidiscom.limits import require_memory

# Measurements compress 3 to 10 times, and tables that are nearly all zeros about 100 times.
MAX_EXPANSION = 200
ALWAYS_UNPACKED = 10_000_000  # bytes
DAMAGED = (EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_REMEDY = "Keep fewer rows or columns, or store it as a Parquet folder, which fit reads in chunks."


def optional_module(name: str) -> ModuleType:
    """Import a library of the ``files`` extra."""
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise InputError(f"This format needs {package}. Run: pip install {package}") from None


def require_room_for_cells(n_rows: int, n_columns: int) -> None:
    """Refuse, by its declared size, a table that could not be held as read and as a frame."""
    task = f"Reading {n_rows:,} rows of {n_columns:,} columns"
    require_memory(task, {_REMEDY: 16 * n_rows * n_columns})


def require_room_for_text(size: int, packed_size: int) -> None:
    """Refuse text that expands as no table does, or that could not be held while it is parsed."""
    if size > ALWAYS_UNPACKED + MAX_EXPANSION * packed_size:
        raise SizeError(
            f"It unpacks to more than {MAX_EXPANSION} times its size. If it really is a table, "
            "save it as plain text."
        )
    require_memory(f"Reading {size / 1e6:,.0f} MB of text", {_REMEDY: 4 * size})


def bounded_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """An archive whose declared sizes, past which it is never read, are within the limits."""
    archive = zipfile.ZipFile(file)
    parts = archive.infolist()
    require_room_for_text(sum(p.file_size for p in parts), sum(p.compress_size for p in parts))
    return archive


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = bounded_zip(file)
    # macOS adds a folder of its own.
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"A .zip file must hold one table, not {listing(names) or 'none'}.")
    return archive.open(names[0])


COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def read_text(path: Path, encoding: str | None) -> str:
    """The text of a file, which its extension may say is compressed."""
    unpack = COMPRESSED.get(path.suffix.lower())
    require_room_for_text(path.stat().st_size, path.stat().st_size)
    blocks, size = [], 0
    with path.open("rb") as file:
        try:
            text = io.TextIOWrapper(unpack(file) if unpack else file, encoding or "utf-8")
            while block := text.read(1 << 22):
                if "\0" in block:
                    raise InputError(
                        "This is not a text table: it holds NUL characters. Save it as UTF-8 CSV, "
                        "or name its encoding, such as --encoding utf-16-le."
                    )
                blocks.append(block)
                size += len(block)
                require_room_for_text(size, file.tell() if unpack else size)
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"The text cannot be decoded ({error}). Save it as UTF-8, or name its encoding, "
                "such as --encoding cp1252 or --encoding utf-16."
            ) from None
        except DAMAGED as error:
            raise InputError(f"This is not a readable {path.suffix} file ({error}).") from None
    return "".join(blocks).removeprefix("\ufeff")
