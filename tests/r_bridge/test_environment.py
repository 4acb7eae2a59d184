import importlib.metadata
import re
import subprocess
from pathlib import Path

import pytest

from r_bridge import environment
from r_bridge.__main__ import main

RECENT = {
    "base": "4.5.3",
    "generics": "0.1.4",
    "glasso": "1.11",
    "glmnet": "5.0",
    "jsonlite": "2.0",
}


def assert_one_line(capsys, command, remedy):
    assert main([command]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert remedy in line


@pytest.mark.parametrize("command", ["install", "validate"])
def test_without_r(command, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    monkeypatch.setattr(environment, "r_versions", environment.r_versions.__wrapped__)
    assert_one_line(capsys, command, "install R 4.1 or newer")


@pytest.mark.parametrize(
    ("command", "r_side", "rpy2", "remedy"),
    [
        ("install", {"base": "3.6.3"}, None, "install R 4.1 or newer"),
        ("install", {}, None, 'install.packages("reticulate")'),
        ("install", {"reticulate": "1.28"}, None, "reticulate 1.28 is older"),
        ("validate", {}, None, 'pip install "rpy2>='),
        ("validate", {}, "3.5.9", "rpy2 3.5.9 is too old"),
        ("validate", {"base": "4.2.2"}, "3.6.9", 'pip install "rpy2==3.5.17"'),
    ],
)
def test_absent_or_old_tools(command, r_side, rpy2, remedy, monkeypatch, capsys):
    real_version = importlib.metadata.version

    def version(name):
        if name == "rpy2" and rpy2 is None:
            raise importlib.metadata.PackageNotFoundError(name)
        return rpy2 if name == "rpy2" else real_version(name)

    monkeypatch.setattr(environment, "r_versions", lambda: RECENT | r_side)
    monkeypatch.setattr(importlib.metadata, "version", version)
    assert_one_line(capsys, command, remedy)


def test_code_reaches_r_in_a_file(monkeypatch, tmp_path):
    """Windows garbles line breaks and double quotes on Rscript's command line."""
    code = 'cat("one")\ncat("two")'

    def run(command, **options):
        assert Path(command[1]).read_text() == code
        assert command[2:] == [(tmp_path / "my library").as_posix()]
        return subprocess.CompletedProcess(command, 0, "onetwo", "")

    monkeypatch.setattr(environment, "r_program", str)
    monkeypatch.setattr(subprocess, "run", run)
    assert environment.run_r(code, tmp_path / "my library") == "onetwo"


def test_r_package_has_the_python_version():
    description = (environment.R_PACKAGE / "DESCRIPTION").read_text()
    assert re.search("^Version: (.*)", description, re.M)[1] == importlib.metadata.version(
        "multidiscom"
    )
