"""Time multidiscom beside each installed peer, and print Markdown tables."""

import argparse
import os
import platform
import sys
from collections import defaultdict
from fnmatch import fnmatch

from threadpoolctl import threadpool_info

from benchmarks.speed.cases import CASES
from benchmarks.speed.processes import PROCESSES
from benchmarks.speed.racing import Race, Row
from benchmarks.speed.running import FailureError, version
from benchmarks.tables import markdown


def _machine(race: Race) -> str:
    blas = next((pool for pool in threadpool_info() if pool["user_api"] == "blas"), {})
    packages = ", ".join(f"{name} {version(name, False)}" for name in ("numpy", "numba"))
    return (
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores; Python "
        f"{platform.python_version()}, {packages}; {blas.get('internal_api')} with "
        f"{blas.get('architecture')} kernels. Clock: {race.clock}. Seed: {race.seed}."
    )


def main() -> None:
    """Run the cases named on the command line."""
    names = [*CASES, *PROCESSES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"names or patterns, of: {', '.join(names)}")
    parser.add_argument("--ours-only", action="store_true", help="run no peer")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated data")
    parser.add_argument("--limit", type=float, default=90, help="seconds allowed to a peer")
    args = parser.parse_args()
    if unknown := [p for p in args.cases if not any(fnmatch(name, p) for name in names)]:
        parser.error(f"no case matches {unknown[0]!r}; the cases are {', '.join(names)}")

    race = Race(args.clock, args.seed, args.limit, args.ours_only)
    tables: dict[str, list[Row]] = defaultdict(list)
    for name in names:
        if not any(fnmatch(name, pattern) for pattern in args.cases or ["*"]):
            continue
        try:
            for title, row in (
                race.rows(name, CASES[name]) if name in CASES else PROCESSES[name](race)
            ):
                tables[title].append(row)
                print(" | ".join(filter(None, row.values())), file=sys.stderr, flush=True)
        except FailureError as failure:
            tables["Not finished"].append({"Case": f"`{name}`", "Outcome": str(failure)})
    print(_machine(race))
    for title, rows in tables.items():
        print(f"\n### {title}\n\n{markdown(rows)}")


if __name__ == "__main__":
    main()
