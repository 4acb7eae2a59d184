"""Installing the R package bound to this Python, or packing it with its Python package inside."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from r_bridge.environment import R_PACKAGE, SetupError, require_r_packages, run_r

# Tried by writing, because file.access() is unreliable on Windows.
_WRITABLE_LIBRARY = """
library <- .libPaths()[1]
probe <- tempfile(tmpdir = library)
if (dir.create(probe, showWarnings = FALSE)) {
  unlink(probe, recursive = TRUE)
} else {
  library <- strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1]
}
writeLines(c("", enc2utf8(path.expand(library))), useBytes = TRUE)
"""
# R quotes the paths for its own platform. It reports a failed install by a warning.
_INSTALL = """
options(warn = 2)
install.packages(commandArgs(TRUE)[1], commandArgs(TRUE)[2], repos = NULL, type = "source")
"""
_FIRST_CALL = """
invisible(loadNamespace("multidiscom", lib.loc = commandArgs(TRUE)))
connection <- tryCatch(multidiscom:::transport(), error = function(e) {
  message(conditionMessage(e))
  quit(status = 1)
})
"""
_BUILD = """
setwd(commandArgs(TRUE)[2])
quit(status = tools::Rcmd(c("build", "--no-build-vignettes", shQuote(commandArgs(TRUE)[1]))))
"""


def install(library: Path | None = None) -> Path:
    """Install the R package, check that it reaches Python, and return the R library it is in."""
    require_r_packages("generics", "reticulate")
    library = library or Path(run_r(_WRITABLE_LIBRARY).splitlines()[-1])
    library.mkdir(parents=True, exist_ok=True)
    run_r(_INSTALL, R_PACKAGE, library)
    # Not resolved: a virtual environment's python is a link to one without our packages.
    (library / "multidiscom" / "python-path").write_text(sys.executable + "\n", encoding="utf-8")
    run_r(_FIRST_CALL, library)
    return library


def build(folder: Path) -> Path:
    """Write an R source package that carries the Python package's wheel, and return its path."""
    project = R_PACKAGE.parents[1]
    if not (project / "pyproject.toml").exists():
        raise SetupError("Building needs the source: run python -m r_bridge build in a clone.")
    require_r_packages("generics", "reticulate")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        package = shutil.copytree(R_PACKAGE, Path(work, "multidiscom"))
        wheels = str(package / "inst" / "python")
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", wheels]
        if subprocess.run([*pip, str(project)], check=False).returncode:
            raise SetupError("pip could not build the wheel. Mend the cause above, and try again.")
        run_r(_BUILD, package, Path(work))
        (tarball,) = Path(work).glob("*.tar.gz")
        return Path(shutil.copy(tarball, folder))
