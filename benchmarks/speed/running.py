"""Runs one contender in a process of its own."""

import atexit
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import Answer, Contender, Data

HERE = Path(__file__).parent
_LIMIT = 600.0  # seconds


class FailureError(Exception):
    """A contender did not finish. The message says why."""


class OvertimeError(FailureError):
    """A contender was stopped at its limit."""


@dataclass(frozen=True)
class Run:
    """What one contender took, and what it found."""

    wall: float
    cpu: float
    peak: float | None = None
    answer: Answer = field(default_factory=dict)
    messages: str = ""


def run_command(
    command: Sequence[object], limit: float = _LIMIT, env: dict[str, str] | None = None
) -> Run:
    """Time a whole process."""
    done = subprocess.run(
        [sys.executable, "-S", HERE / "launch.py", str(limit), *map(str, command)],
        capture_output=True,
        text=True,
        check=True,
        cwd=HERE.parents[1],
        env=env,
    )
    used = json.loads(done.stdout)
    if used["status"] is None:
        raise OvertimeError(f"stopped after {limit:g} s")
    if used["status"]:
        print(done.stderr, file=sys.stderr)
        raise FailureError(f"failed with status {used['status']}")
    return Run(used["wall"], used["cpu"], used["peak"], messages=done.stderr)


@cache
def with_bytecode() -> dict[str, str]:
    """An environment in which Python keeps its bytecode, as it does for an installed package."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}


def run_contender(contender: Contender | str, data: Data, limit: float = _LIMIT) -> Run:
    """Time a Python function, or the function of peers.R with that name."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(contender, str):
            _write_for_r(data, folder)
            command: list[object] = ["Rscript", HERE / "peers.R", contender, folder]
        else:
            with (folder / "job.pickle").open("wb") as file:
                pickle.dump((contender, data), file, protocol=5)
            command = [sys.executable, "-m", "benchmarks.speed.timing", folder]
        process = run_command(command, limit)
        return replace(process, **json.loads((folder / "result.json").read_text()))


def _write_for_r(data: Data, folder: Path) -> None:
    for name, values in data.items():
        np.asarray(values, float).T.tofile(folder / name)
    shapes = {name: np.shape(values) or (1,) for name, values in data.items()}
    (folder / "shapes.json").write_text(json.dumps(shapes))


@cache
def r_versions() -> dict[str, str]:
    """The version of each installed R package. Without R and jsonlite there are none."""
    if not shutil.which("Rscript"):
        return {}
    script = 'p <- installed.packages(); writeLines(paste(p[, "Package"], p[, "Version"]))'
    lines = subprocess.check_output(["Rscript", "-e", script], text=True).splitlines()
    versions = dict(line.split() for line in reversed(lines))
    return versions if "jsonlite" in versions else {}


def version(package: str, in_r: bool) -> str | None:
    """A package's version, or None if it is not installed."""
    if in_r:
        return r_versions().get(package)
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
