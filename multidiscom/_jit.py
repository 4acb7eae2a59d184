"""The one way kernels are compiled."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

# Reassociation lets sums vectorise. The other fast-math flags would break checks for NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


def _source_version() -> str:
    """A digest of every file that holds kernels, and of this one."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(s for s in sources if b"_jit import" in s)).hexdigest()[:12]


_VERSION = _source_version()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on first use, and cache it on disk where there is room to.

    It must not return arrays in a tuple: numba would turn Ctrl-C into a SystemError there.
    Its constants must come from files that hold kernels, since only those are watched.
    """
    # numba checks only a kernel's own file, though the code that it caches includes the kernels
    # that are called. It names the cache's files after this attribute.
    function.__qualname__ += f"_{_VERSION}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that only kernels call. It is cached as part of them, and compiles sooner."""
    return register_jitable(**_OPTIONS)(function)


def _remove_other_versions(folder: str | None) -> None:
    """numba gives each folder of source its own cache folder, so all that is there is ours."""
    for path in Path(folder).glob("*.nb[ic]") if folder else ():
        if _VERSION not in path.name:
            with suppress(OSError):
                path.unlink()


class _CompileListener(event.Listener):
    """When this package's kernels are compiled, explains the pause and clears out old ones."""

    given = False

    def on_start(self, compilation: Any) -> None:
        dispatcher = compilation.data["dispatcher"]
        if not (dispatcher.py_func.__module__ or "").startswith("multidiscom."):
            return
        _remove_other_versions(dispatcher.stats.cache_path)
        if not self.given:
            self.given = True
            print("multidiscom: compiling its solver, once. This takes seconds.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
