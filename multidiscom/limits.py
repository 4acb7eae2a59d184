"""Refusing, before any work, a job that cannot fit in memory.

The estimates count what a fit is sure to hold or, where it keeps the rows, its measured peak.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from multidiscom.exceptions import SizeError

CELL = 8  # bytes
_NEVER_REFUSED = 1e8  # bytes
_WORKING_COPIES = 7  # of the rows, beside one for each fold
_ADDED_COLUMNS = {"additive": 12, "interactions": 48}  # typically
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves blank: the files of the cap and of the memory in use, and
# the prefix of the statistics that include child groups.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
STREAM_REMEDY = "Use fit_chunks, which holds one chunk of rows at a time."
_FEWER_COLUMNS = "Screen the predictors first, or use fewer folds."
_STRAY_CELLS = (
    "Rows are merged only with those that lack the same cells, and there are {patterns:,} such "
    "patterns. Fill in or drop the stray missing cells, so that mostly whole modalities are absent."
)
_FEWER_RESPONSES = "Fit the responses in groups, or use fewer folds or a smaller lambdas_b."


class Job(NamedTuple):
    """What a fit's memory depends on, beside its rows."""

    n_predictors: int
    n_responses: int
    n_folds: int  # 0 without cross-validation
    path_length: int  # 1 at a given penalty

    @classmethod
    def of(cls, estimator: Any, n_predictors: int, n_responses: int) -> "Job":
        """Read an estimator's parameters, which may not have been validated yet."""
        cv, grid = getattr(estimator, "cv", 0), getattr(estimator, "lambdas_b", 1)
        n_folds = cv if isinstance(cv, int) else getattr(cv, "n_splits", 2)
        folded = getattr(estimator, "criterion", None) == "cv"
        # An automatic path is left early, so only its start is certain.
        length = min(grid, 6) if isinstance(grid, int) else np.size(grid)
        return cls(n_predictors, n_responses, n_folds * folded, length)

    def cells_per_row(self, latent: bool, shape: Any) -> float:
        """Return the numbers held for each row, by the fits that cannot reduce the rows to sums."""
        copies, width = self.n_folds + _WORKING_COPIES, self.n_predictors + self.n_responses
        added = _ADDED_COLUMNS.get(str(shape), 0)
        return copies * (width + added) * (latent + bool(added))

    def needs(self, kept_rows: float, n_patterns: int) -> dict[str, float]:
        """Return the bytes held throughout a fit, by the remedy that would lower them."""
        p, q, n_fits = self.n_predictors, self.n_responses, self.n_folds + 1
        # The folds' rows, and each training set's standardised copy.
        rows = CELL * kept_rows * (p + q) * (n_fits + 1)
        fits = CELL * q * ((2 * q + p) * 4 * n_fits + (3 * q + 2 * p) * self.path_length)
        scattered = n_patterns > kept_rows / (p + q) and n_patterns > 100
        remedy = _STRAY_CELLS.format(patterns=n_patterns) if scattered else _FEWER_COLUMNS
        return {remedy: rows, _FEWER_RESPONSES: fits}


def available_memory() -> int:
    """Return the bytes that can be had without swapping, or passing a container's cap."""
    import psutil

    room, process = [psutil.virtual_memory().available, *_room_under_caps()], psutil.Process()
    # Batch systems cap the address space, as `ulimit -v` does.
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(max(cap - process.memory_info().vms, 0))
    return min(room)


def _room_under_caps() -> Iterator[int]:
    """Yield what is left under the cap of each Linux control group around this process."""
    try:
        memberships = [line.split(":", 2) for line in _OWN_CGROUPS.read_text().splitlines()]
    except OSError:
        return
    for _, controllers, path in memberships:
        for controller in _CGROUP_FILES.keys() & controllers.split(","):
            cap, used, prefix = _CGROUP_FILES[controller]
            # A batch job's cap may be on a parent, and a container sees its own group as the root.
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                folder = _CGROUP_ROOT / controller / group
                with suppress(OSError, ValueError):  # no such group, or a cap of "max"
                    room = int((folder / cap).read_text()) - int((folder / used).read_text())
                    yield max(room + _cached_files(folder, prefix), 0)


def _cached_files(folder: Path, prefix: str) -> int:
    """Return the bytes that count as used, but that the kernel gives back on demand."""
    names = {f"{prefix}active_file", f"{prefix}inactive_file"}
    lines = map(str.split, (folder / "memory.stat").read_text().splitlines())
    return sum(int(size) for name, size in lines if name in names)


def require_memory(task: str, needs: dict[str, float]) -> None:
    """Raise SizeError, with the remedy for the largest need, if they do not fit together."""
    total = sum(needs.values())
    if not fits_in_memory(total):
        raise SizeError(
            f"{task} needs at least {_size(total)} of memory, and {_size(available_memory())} is "
            f"available. {max(needs, key=needs.__getitem__)}"
        )


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def fits_in_memory(size: float) -> bool:
    """Whether this many bytes can be had."""
    return size < _NEVER_REFUSED or size <= available_memory()


def require_room_to_read(X: Any) -> None:
    """Refuse predictors that could not even be converted to float64."""
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and not hasattr(X, "nnz"):
        ready = isinstance(X, np.ndarray) and X.dtype == float and X.flags.c_contiguous
        remedy = STREAM_REMEDY if shape[0] > shape[1] else _FEWER_COLUMNS
        size = prod(shape) * (1 if ready else 1 + CELL)  # a mask, and a copy
        require_memory(f"Reading {shape[0]:,} rows of {shape[1]:,} predictors", {remedy: size})
