"""Finding R, rpy2 and R packages, and saying in one line what to install."""

import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

R_PACKAGE = Path(__file__).parent / "rpkg"

_OLDEST_R = "4.1"
_OLDEST_RPY2 = "3.5.17"
# Earlier versions of reticulate fail on NumPy 2, or on Python 3.12 and later.
_OLDEST_PACKAGES = {"reticulate": "1.41", "glmnet": "4.1"}


class SetupError(RuntimeError):
    """R, rpy2 or an R package is absent or too old. The message says what to install."""


def _older(version: str, than: str) -> bool:
    found, wanted = ([int(part) for part in re.findall(r"\d+", text)] for text in (version, than))
    return found < wanted


def r_program(name: str) -> str:
    """Return the path of ``R`` or ``Rscript``: under R_HOME if that is set, as rpy2 does."""
    home = os.environ.get("R_HOME")
    path = shutil.which(name, path=str(Path(home, "bin")) if home else None)
    if path is None:
        place = f"under R_HOME ({home})" if home else "on the PATH"
        raise SetupError(
            f"R was not found {place}: install R {_OLDEST_R} or newer from "
            "https://www.r-project.org, or set R_HOME to the folder that R.home() prints in R."
        )
    return path


def run_r(code: str, *paths: Path) -> str:
    """Run R code in a new process, with `paths` as its arguments, and return what it printed."""
    # From a file: on Windows, Rscript -e loses line breaks and double quotes.
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.R")
        script.write_text(code, encoding="utf-8")
        command = [r_program("Rscript"), *(path.absolute().as_posix() for path in (script, *paths))]
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    if done.returncode:
        raise SetupError(" ".join(done.stderr.replace("Execution halted", "").split()))
    return done.stdout


@functools.cache
def r_versions() -> dict[str, str]:
    """Return the version of each installed R package. That of ``base`` is R's own."""
    listing = run_r(
        "p <- installed.packages(); p <- p[!duplicated(p[, 1]), ];"
        "writeLines(c('', paste('package', p[, 'Package'], p[, 'Version'])))"
    )
    return dict(re.findall(r"^package (\S+) (\S+)$", listing, flags=re.MULTILINE))


def require_r_packages(*names: str) -> None:
    """Raise `SetupError` unless R and the named packages are installed and recent enough."""
    versions = r_versions()
    if _older(versions["base"], _OLDEST_R):
        raise SetupError(f"R {versions['base']} is too old: install R {_OLDEST_R} or newer.")
    for name in sorted(names):
        remedy = f'run install.packages("{name}") in R.'
        if name not in versions:
            raise SetupError(f"The R package {name} is not installed: {remedy}")
        if _older(versions[name], oldest := _OLDEST_PACKAGES.get(name, "0")):
            raise SetupError(f"{name} {versions[name]} is older than {oldest}: {remedy}")


def require_rpy2() -> None:
    """Raise `SetupError` unless R and an rpy2 that works with it are installed."""
    require_r_packages()
    r_version = r_versions()["base"]
    # rpy2 3.6 fails to import on Debian 12's R 4.2.
    needs_old_rpy2 = _older(r_version, "4.3")
    wanted = f"rpy2=={_OLDEST_RPY2}" if needs_old_rpy2 else f"rpy2>={_OLDEST_RPY2}"
    remedy = f'run python -m pip install "{wanted}".'
    try:
        version = importlib.metadata.version("rpy2")
    except importlib.metadata.PackageNotFoundError:
        raise SetupError(f"rpy2 is not installed: {remedy}") from None
    if _older(version, _OLDEST_RPY2):
        raise SetupError(f"rpy2 {version} is too old: {remedy}")
    if needs_old_rpy2 and not _older(version, "3.6"):
        raise SetupError(f"rpy2 {version} does not work with R {r_version}: upgrade R, or {remedy}")
