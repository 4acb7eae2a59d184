"""Cases that time whole processes: start-up and compilation."""

import os
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.speed.racing import Race, Row, megabytes, verdict
from benchmarks.speed.running import Run, run_command, with_bytecode

_SMALL = """
import numpy as np
rng = np.random.default_rng(0)
X = rng.normal(size=(200, 20))
y = X[:, 0] + rng.normal(size=200)
"""
_OUR_START = f"""{_SMALL}
from multidiscom import MultiDISCOMCV
X[:50, 10:] = np.nan
MultiDISCOMCV().fit(X, np.c_[y, y + rng.normal(size=200)])
"""
_THEIR_START = f"""{_SMALL}
import pandas
from sklearn.linear_model import LassoCV
LassoCV().fit(X, y)
"""


def _row(race: Race, name: str, job: str, run: Run, goal: str = "") -> tuple[str, Row]:
    row = {"Case": f"`{name}`", "Job": job, "Time": race.time(run), "Peak memory": megabytes(run)}
    return "Processes", {**row, "Goal": goal}


def _median(race: Race, *command: object) -> Run:
    """The middle of three runs, so that one may fill the caches."""
    return sorted((run_command(command, env=with_bytecode()) for _ in range(3)), key=race.seconds)[
        1
    ]


def startup(race: Race) -> Iterator[tuple[str, Row]]:
    """Import and a small fit, in a new process."""
    theirs = _median(race, sys.executable, "-c", _THEIR_START)
    yield _row(race, "startup", "Import scikit-learn and pandas, and fit a small LassoCV", theirs)
    fixed = _OUR_START.replace("MultiDISCOMCV", "MultiDISCOM")
    for fit, script in (("fit at fixed penalties", fixed), ("default fit", _OUR_START)):
        mine = _median(race, sys.executable, "-c", script)
        ratio = race.seconds(mine) / race.seconds(theirs)
        job = f"Import multidiscom, and a small {fit}: {ratio:.2f}× as long"
        yield _row(race, "startup", job, mine, verdict("1.5×", ratio <= 1.5))


def compilation(race: Race) -> Iterator[tuple[str, Row]]:
    """The same with an empty numba cache."""
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "NUMBA_CACHE_DIR": folder}
        run = run_command([sys.executable, "-c", _OUR_START], env=env)
    met = race.seconds(run) < 15 and "compiling" in run.messages
    job = "The first run after installing, which compiles"
    yield _row(race, "compile", job, run, verdict("15 s, with a notice", met))


PROCESSES = {"startup": startup, "compile": compilation}
