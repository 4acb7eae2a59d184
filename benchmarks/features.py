"""Time each family, shape and use of a fit, through Python, R and the command line.

    python -m benchmarks.features [--seed 0] [--cells 50000] [FEATURE ...]

It draws a small, a tall and a wide shape as `benchmarks.shapes` does, and simulates their data.
Times are CPU seconds on one thread. R's are of warm calls, and the shell's of whole processes that
read and write files. `cv.glmnet` runs at its defaults, once per response, on mean-filled data.
The columns that need R are left empty without it.
"""

import argparse
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import multidiscom as md
from benchmarks.shapes import Shape, draw, random_shapes
from benchmarks.speed.running import (
    OvertimeError,
    run_command,
    run_contender,
    version,
    with_bytecode,
)
from benchmarks.speed.timing import Data, timed
from benchmarks.tables import markdown
from multidiscom.cli.families import declared
from r_bridge.install import install

_SECONDS = 0.2  # a quick call is repeated for this long
_GLMNET_LIMIT = 8.0  # seconds


class Feature(NamedTuple):
    """The responses take the `families` in turn. A `use` is timed in place of the fit."""

    families: tuple[str, ...] = ("continuous",)
    shape: str = "linear"
    use: str = "fit"
    glmnet: str | None = None  # a contender of speed/peers.R


FEATURES = {
    "continuous": Feature(glmnet="glmnet_default"),
    "binary": Feature(("binary",), glmnet="glmnet_binary"),
    "ordinal": Feature(("ordinal",)),
    "classes": Feature(("classes",), glmnet="glmnet_classes"),
    "censored": Feature(("censored:upper=1",)),
    "survival": Feature(("survival",), glmnet="glmnet_survival"),
    "mixed": Feature(("continuous", "binary", "survival", "ordinal")),
    "additive": Feature(shape="additive"),
    "interactions": Feature(shape="interactions"),
    "infer": Feature(use="infer"),
    "stability": Feature(use="stability"),
    "predict": Feature(use="predict"),
}


def three_shapes(seed: int, cells: float) -> list[Shape]:
    """Return the first small, tall and wide shapes, of 100 rows or more and 2 to 4 responses.

    The last two have from half of `cells` to all, and the first under a fifth.
    """
    drawn = [s for s in random_shapes(seed, 20_000) if s.rows >= 100 and 2 <= s.responses <= 4]
    large = [s for s in drawn if cells / 2 <= s.rows * s.predictors <= cells]
    return [
        next(s for s in drawn if s.rows * s.predictors < cells / 5),
        next(s for s in large if s.rows >= 10 * s.predictors),
        next(s for s in large if s.predictors >= 2 * s.rows),
    ]


class Job:
    """One feature on one data set, whose responses are bent or coarsened to suit it."""

    def __init__(self, feature: Feature, data: Data, folder: Path) -> None:
        self.feature, self.folder, self.families = feature, folder, dict[str, str]()
        names = [f"m{k}_{j}" for j, k in enumerate(data["sets"])]
        self.X, self.new = (pd.DataFrame(data[x], columns=names).round(5) for x in ("X", "X_test"))
        self.modalities = [name.partition("_")[0] for name in names]
        self.Y, rng = pd.DataFrame(index=self.X.index), np.random.default_rng(0)
        for k, (y, family) in enumerate(zip(data["Y"].T, cycle(feature.families))):
            if feature.shape != "linear":
                a, b, c = np.nan_to_num(self.X.to_numpy()[:, rng.choice(len(names), 3, False)].T)
                y = y + np.abs(a) + np.sin(2 * b) + (feature.shape == "interactions") * b * c / 2
            if family == "survival":
                event, end = np.exp(y / 2), rng.exponential(3, len(y))
                y, family = np.minimum(event, end), f"survival:e{k}"
                self.Y[f"e{k}"] = 1.0 * (event < end)
            cuts = {"binary": [0.5], "ordinal": [-1, 0, 1], "classes": [-0.6, 0.6]}.get(family)
            y = np.minimum(y, 1) if family.startswith("censored") else y
            self.Y[f"y{k}"] = np.digitize(y, cuts) if cuts else y.round(5)
            self.families[f"y{k}"] = family

    def fit(self) -> md.MultiDISCOMCV:
        """Fit in Python."""
        families = {name: declared(f"={kind}").family for name, kind in self.families.items()}
        model = md.MultiDISCOMCV(modalities=self.modalities, families=families, progress=False)
        return model.set_params(shape=self.feature.shape, random_state=0).fit(self.X, self.Y)

    def call(self) -> Callable[[], Any]:
        """Return what is timed in Python."""
        if self.feature.use == "fit":
            return self.fit
        given = self.fit(), self.X, self.Y
        return {
            "infer": lambda: md.infer(*given, progress=False),
            "stability": lambda: md.stability_selection(*given, progress=False),
            "predict": lambda: given[0].predict(self.new),
        }[self.feature.use]

    def write(self) -> None:
        """Fill the folder that R and the shell read."""
        self.folder.mkdir()
        self.X.join(self.Y).to_csv(self.folder / "data.csv", index=False)
        job = self.feature._asdict() | {"families": self.families}
        (self.folder / "job.json").write_text(json.dumps(job))
        if self.feature.use == "predict":
            self.new.to_csv(self.folder / "new.csv", index=False)
            self.fit().save(self.folder / "model.npz")

    def arguments(self) -> list[str]:
        """Return the command line's arguments, or none if it lacks the feature."""
        data, new, model = (str(self.folder / f) for f in ("data.csv", "new.csv", "model.npz"))
        fit = ["fit", data, "--responses=y*", f"--shape={self.feature.shape}", "--seed=0"]
        fit += [f"--modality={name}={name}_*" for name in dict.fromkeys(self.modalities)]
        fit += [f"--family={name}={kind}" for name, kind in self.families.items()]
        fit += [f"--out={self.folder / 'results'}", "--force"]
        uses = {"fit": fit, "infer": [*fit, "--infer"], "predict": ["predict", model, new]}
        return uses.get(self.feature.use, [])

    def glmnet(self) -> float:
        """Return `cv.glmnet`'s time, which is infinite if it was stopped."""
        given = {"Y": self.Y.filter(like="y"), "events": self.Y.filter(like="e")}
        given |= {"X": self.X.fillna(self.X.mean()), "seconds": _SECONDS}
        try:
            return run_contender(str(self.feature.glmnet), given, _GLMNET_LIMIT).cpu
        except OvertimeError:
            return np.inf


def _seconds(call: Callable[[], Any]) -> float:
    return timed(lambda _: (call(), dict)[1], {}, _SECONDS)["cpu"]


def through_r(jobs: list[Job], folder: Path) -> tuple[float, list[float]]:
    """Return what the first fit of a session takes in R, and then each job."""
    libraries = os.pathsep.join([str(install(folder / "library")), os.environ.get("R_LIBS", "")])
    env = with_bytecode() | {"R_LIBS": libraries, "RETICULATE_PYTHON": sys.executable}
    script, result = Path(__file__).with_suffix(".R"), folder / "result.json"
    run_command(["Rscript", script, result, _SECONDS, *(job.folder for job in jobs)], 3600, env)
    first, *times = json.loads(result.read_text())
    return first, times


def through_shell(arguments: list[str]) -> float:
    """Return the time of a whole process."""
    return run_command([sys.executable, "-m", "multidiscom", *arguments], env=with_bytecode()).cpu


def measure(shapes: list[Shape], names: list[str], seed: int, folder: Path) -> str:
    """Return the table. A cell has a figure for each shape."""
    data = [draw(shape, (seed, i)) for i, shape in enumerate(shapes)]
    jobs = {
        (name, i): Job(FEATURES[name], each, folder / f"{name}{i}")
        for name in dict.fromkeys(("continuous", *names))
        for i, each in enumerate(data)
    }
    python, cells = {}, {key: dict[str, str]() for key in jobs}
    for (name, i), job in jobs.items():
        job.write()
        call, arguments, own = job.call(), job.arguments(), cells[name, i]
        if i == 0:  # loads kernels and libraries, and compiles their bytecode
            call()
            if arguments and job.feature.families == ("continuous",):
                through_shell(arguments)
        python[name, i] = ours = _seconds(call)
        plain = python["continuous", i]
        own["Times the continuous fit"] = f"{ours / plain:.{1 + (ours < plain)}f}"
        if job.feature.glmnet and version("glmnet", in_r=True):
            theirs = job.glmnet()
            shown = f"{ours / min(theirs, _GLMNET_LIMIT):.2f}"
            own["Times cv.glmnet"] = shown if theirs < np.inf else f"under about {shown}"
        if arguments:
            added = through_shell(arguments) - ours - plain * (job.feature.use == "infer")
            own["The shell adds, s"] = f"{added:.1f}"
        print(name, shapes[i], f"{ours:.3f} s", *own.values(), sep=" | ", file=sys.stderr)
    notes = ["Size | modalities | stray cells | correlation | truth: the continuous fit's time"]
    notes += [f"{shape}: {python['continuous', i]:.3f} s" for i, shape in enumerate(shapes)]
    if version("reticulate", in_r=True):
        first, times = through_r(list(jobs.values()), folder)
        for key, time in zip(jobs, times, strict=True):
            cells[key]["R adds, ms"] = f"{round(1000 * (time - python[key]))}"
        notes.append(f"Starting Python adds {first - times[0]:.1f} s to the first fit in R.")
    rows = [
        {"Feature": name}
        | {c: ", ".join(cells[name, i][c] for i in range(len(shapes))) for c in cells[name, 0]}
        for name in names
    ]
    return "\n".join((*notes, "", markdown(rows)))


def main() -> None:
    """Run what the command line asks for."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("features", nargs="*", help=f"some of: {', '.join(FEATURES)}")
    parser.add_argument("--seed", type=int, default=0, help="of the shapes and their data")
    parser.add_argument("--cells", type=float, default=5e4, help="the most rows × predictors")
    args = parser.parse_args()
    if not (set(args.features) <= set(FEATURES) and 4e4 <= args.cells <= 1e6):
        parser.error(f"features must be among {', '.join(FEATURES)}, and --cells from 4e4 to 1e6")
    warnings.simplefilter("ignore")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        shapes = three_shapes(args.seed, args.cells)
        print(measure(shapes, args.features or list(FEATURES), args.seed, Path(folder)))


if __name__ == "__main__":
    main()
