"""``python -m r_bridge``, with the commands ``install``, ``build`` and ``validate``."""

import argparse
import sys
from pathlib import Path

from r_bridge.environment import SetupError
from r_bridge.install import build, install


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m r_bridge")
    commands = parser.add_subparsers(dest="command", required=True)
    installer = commands.add_parser("install", help="install the R package, bound to this Python")
    installer.add_argument("--library", type=Path, help="the R library (default: R's own choice)")
    builder = commands.add_parser("build", help="make an R tarball that carries the Python package")
    builder.add_argument("--out", type=Path, default=Path("dist"), help="(default: dist)")
    commands.add_parser("validate", help="compare results with glmnet, glasso, MRCE and base R")
    options = parser.parse_args(arguments)
    try:
        if options.command == "validate":
            from r_bridge.validation import validate

            return 0 if validate() else 1
        if options.command == "build":
            print(build(options.out))
            return 0
        library = install(options.library)
    except (SetupError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    print(f"Installed the R package in {library}, bound to {sys.executable}.")
    print("In R: library(multidiscom)")
    return 0


if __name__ == "__main__":
    sys.exit(main())
