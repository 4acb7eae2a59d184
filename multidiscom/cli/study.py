"""``multidiscom study``: the paper's simulation tables, beside the published figures."""

import argparse
import re
from itertools import count
from pathlib import Path

from multidiscom.cli import options, say
from multidiscom.cli.writing import require_new, write_table
from multidiscom.exceptions import InputError
from multidiscom.persistence import atomic_write
from multidiscom.study.methods import METHODS
from multidiscom.study.replicates import EXAMPLES, run_study
from multidiscom.study.tables import digest, report, summarize

_START, _END = "<!-- study tables -->", "<!-- end of study tables -->"
_SECTION = re.compile(f"{_START}.*?{_END}", re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--example", type=int, choices=EXAMPLES, action="append", help="repeatable (default: all)")
    add("--replicates", type=options.draws, default=50, metavar="R", help="draws (default: 50)")
    add("--method", choices=METHODS, action="append", metavar="NAME",
        help=f"repeatable, from {', '.join(METHODS)} (default: the first ten)")  # fmt: skip
    add("--seed", type=options.seed, default=0, help="seed of the draws (default: 0)")
    add("--jobs", type=options.jobs, default=-1, metavar="N", help="default: a process per core")
    add("--out", type=Path, metavar="DIR", help="folder for summary.csv and replicates.csv "
        "(default: a new one, study-1, study-2, ...)")  # fmt: skip
    add("--force", action="store_true", help="replace those files if they exist")
    add("--page", type=Path, metavar="FILE",
        help=f"also put a digest in a Markdown file, between {_START} and {_END}")  # fmt: skip


def run(args: argparse.Namespace) -> None:
    """Run the study, save its results and print its tables."""
    # Whatever can be refused is refused before minutes of work.
    if args.page:
        _read_page(args.page)
    folder = args.out or next(new for k in count(1) if not (new := Path(f"study-{k}")).exists())
    paths = folder / "replicates.csv", folder / "summary.csv"
    require_new(paths, args.force)
    folder.mkdir(parents=True, exist_ok=True)

    results = run_study(
        args.example or EXAMPLES, args.replicates,
        methods=args.method, seed=args.seed, n_jobs=args.jobs,
    )  # fmt: skip
    write_table(results, paths[0])
    write_table(summarize(results), paths[1])
    if args.page:
        tables = digest(results)
        page = _SECTION.sub(lambda _: f"{_START}\n\n{tables}\n{_END}", _read_page(args.page))
        with atomic_write(args.page) as file:
            file.write(page.encode())
    print(report(results), end="")
    say("note", f"wrote {paths[0]} and {paths[1]}")


def _read_page(path: Path) -> str:
    page = path.read_text(encoding="utf-8")
    if not _SECTION.search(page):
        raise InputError(f"{path} has no place for the tables. Add {_START} and then {_END}.")
    return page
