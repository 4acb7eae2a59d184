"""The cache of compiled kernels, on a stand-in package with the real `_jit`."""

import os
import shutil
import subprocess
import sys

import pytest

from multidiscom import _jit

CALLER = """
from multidiscom._jit import kernel
from multidiscom.inner import inner

@kernel
def outer():
    return inner()
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "multidiscom"
    folder.mkdir()
    shutil.copy(_jit.__file__, folder)
    (folder / "__init__.py").touch()
    (folder / "outer.py").write_text(CALLER)
    return folder


def run(package, value, **variables):
    """Write the inner kernel, and return the outer one's result and whether it was compiled."""
    source = "from multidiscom._jit import kernel\n" + "\n" * value
    (package / "inner.py").write_text(f"{source}@kernel\ndef inner():\n    return {value}\n")
    environment = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "-c", "from multidiscom.outer import outer; print(outer())"]
    done = subprocess.run(
        command, cwd=package.parent, env=environment | variables, capture_output=True, check=True
    )
    return int(done.stdout), b"compiling" in done.stderr


def test_a_changed_kernel_reaches_its_callers_and_replaces_the_old_cache(package):
    assert run(package, 1) == (1, True)
    n_files = len(list(package.rglob("*.nb?")))
    assert run(package, 2) == (2, True)
    assert run(package, 2) == (2, False)
    assert len(list(package.rglob("*.nb?"))) == n_files == 4


def test_kernels_run_with_no_writable_folder(package):
    # Nobody, not even root, can make a folder where there is a file.
    (blocked := package / "__pycache__").touch()
    elsewhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    assert run(package, 1, **elsewhere) == (1, True)
    assert not list(package.parent.rglob("*.nb?"))
