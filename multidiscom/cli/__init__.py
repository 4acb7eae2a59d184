"""The ``multidiscom`` command.

A subcommand is a module of this package, with ``add_arguments(parser)`` and ``run(args)``, and a
line in `COMMANDS`. Only the one that is asked for is imported.
"""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import NoReturn

COMMANDS = {
    "demo": "fit the NHANES example, and compare it with complete cases and mean imputation",
    "diagnose": "check tables before a fit: their gaps, sample sizes and doubtful columns",
    "fit": "fit a model to tables, and write its results to a folder",
    "compare": "score the model and its rivals on the same held-out subjects",
    "predict": "predict the responses of new subjects from a saved model",
    "validate": "measure a saved model in new subjects, overall and by missing pattern",
    "equation": "print a saved model as an equation, for subjects with some modalities",
    "study": "run the paper's simulation study, and show it beside the published tables",
}
# The library's messages give their remedies as Python.
_IN_A_SHELL = {
    r"\bmissing=": "--missing=CODE or --missing COLUMN=CODE; --missing COLUMN= if it has none",
    r"declare (it|the column) categorical": "--categorical COLUMN",
    r"make it the index|\bid_column\b": "--id COLUMN",
    r"families=": "--family COLUMNS=KIND, as in y=continuous or time=survival:EVENT_COLUMN",
    r"ordered categorical": "--family COLUMN=ordinal:LOW,MIDDLE,HIGH",
    r"adjust='covariates'": "--adjust covariates",
    r"^--responses: no": "--transpose, if the subjects are in columns",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"multidiscom: error: {message} (see '{self.prog} --help')\n")


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="multidiscom",
        description="Sparse multi-response regression for block-missing multi-modal data.",
    )
    parser.add_argument("--version", action="version", version=metadata.version("multidiscom"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _attached(argv: Sequence[str]) -> list[str]:
    """Join a list such as -1,1 to its option, since argparse would take it for another."""
    words: list[str] = []
    for word in argv:
        joins = words and re.fullmatch(r"--[\w-]+ -[\d.].*,.*", f"{words[-1]} {word}")
        words.append(f"{words.pop()}={word}" if joins else word)
    return words


def say(kind: str, message: object) -> None:
    """Print one line to standard error, which leaves standard output to results."""
    text = " ".join(str(message).splitlines())
    remedies = [option for words, option in _IN_A_SHELL.items() if re.search(words, text)]
    if remedies and "--missing" not in text:
        text += f" (On the command line: {'; '.join(remedies)}.)"
    print(f"multidiscom: {kind}: {text}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        words = _attached(sys.argv[1:] if argv is None else argv)
        return _run(_parser(words).parse_args(words))
    except KeyboardInterrupt:
        say("error", "interrupted")
        return 130


def _run(args: argparse.Namespace) -> int:
    from multidiscom.exceptions import InputError  # which --help need not wait for

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            return args.run(args) or 0
    except BrokenPipeError:
        # The reader, such as head, has all it wants. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        say("error", error)
    except MemoryError:
        say("error", "out of memory. Use fewer columns, or fit a Parquet folder in chunks.")
    except OSError as error:
        say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    return 1
