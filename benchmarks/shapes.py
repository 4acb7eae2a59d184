"""Time the default fit against `cv.glmnet` on simulated data of randomly drawn shapes.

    python -m benchmarks.shapes [--seed 0] [--count 40]
    python -m benchmarks.shapes --everyday
    python -m benchmarks.shapes --scaling

`cv.glmnet` runs at its defaults, once per response, on mean-filled data. Both sides get one
thread, and are timed in CPU seconds. Test rows lack cells as the training rows do.
"""

import argparse
import resource
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from benchmarks.speed.running import run_contender, version
from benchmarks.speed.timing import Answer, Data, timed
from multidiscom import MultiDISCOMCV

_TEST_ROWS = 1000
_MAX_CELLS, _MAX_WORK = 1e6, 4e6  # rows × predictors, and that times the responses
_SECONDS = 0.5  # a quick fit is repeated for this long


@dataclass(frozen=True)
class Shape:
    """Predictors share some `factors`, or else neighbours have the `correlation`."""

    rows: int
    predictors: int
    responses: int
    modalities: int = 1
    stray: float = 0.0  # the share of the predictors' cells that are missing at random
    factors: int = 0
    correlation: float = 0.5
    dense: bool = False  # every predictor has an effect, and not five for each response

    def __str__(self) -> str:
        kind = f"{self.factors} factors" if self.factors else "neighbours"
        return (
            f"{self.rows} × {self.predictors} × {self.responses} | {self.modalities} | "
            f"{self.stray:.0%} | {kind}, {self.correlation:.1f} | "
            f"{'dense' if self.dense else 'sparse'}"
        )


EVERYDAY = (
    Shape(500, 150, 4, 3),
    Shape(64, 3000, 4, factors=5, dense=True),
    Shape(200, 2000, 4, 3, factors=8),
    Shape(3000, 40, 4, stray=0.03),
    Shape(3000, 150, 4, stray=0.05),
    Shape(400, 100, 30, stray=0.02),
    Shape(5000, 300, 4, stray=0.05),
    Shape(1000, 120, 4, 3),
    Shape(1000, 120, 4, 12),
)
_SCALED = Shape(500, 50, 3, 3, stray=0.05)
# Between them, these load every kernel.
_WARM_UP = (
    Shape(300, 90, 2, 8, 0.03),
    Shape(50, 1100, 2, 3, 0.03, 3),
    Shape(50, 1100, 2, dense=True),
)


def random_shapes(seed: int, count: int) -> Iterator[Shape]:
    """Draw sizes uniformly on the log scale, leaving out the largest tables."""
    rng = np.random.default_rng(seed)
    while count:
        n, p, q, k = map(int, np.exp(rng.uniform(*np.log([(60, 10, 1, 1), (5001, 3001, 31, 13)]))))
        if n * p <= _MAX_CELLS and n * p * q <= _MAX_WORK:
            count -= 1
            stray = rng.integers(2) * rng.integers(1, 6) / 100
            factors = rng.integers(2) * rng.integers(1, 11)
            correlation, dense = rng.integers(9) / 10, bool(rng.integers(2))
            yield Shape(n, p, q, min(k, p // 2), stray, factors, correlation, dense)


def draw(shape: Shape, seed: int | tuple[int, int]) -> Data:
    """Simulate a shape. Signal and noise have equal variance, and errors correlate by 0.5.

    Each modality but the first is absent from a quarter of the rows, independently.
    """
    rng = np.random.default_rng(seed)
    n, p, q, r = shape.rows + _TEST_ROWS, shape.predictors, shape.responses, shape.correlation
    X = rng.normal(size=(n, p))
    if shape.factors:
        loadings = rng.normal(size=(shape.factors, p)) / np.sqrt(shape.factors)
        X = np.sqrt(1 - r) * X + np.sqrt(r) * rng.normal(size=(n, shape.factors)) @ loadings
    else:
        X = lfilter([np.sqrt(1 - r * r)], [1, -r], X)
    coef = rng.normal(size=(q, p))
    if not shape.dense:
        coef *= rng.permuted(np.tile(np.arange(p) < 5, (q, 1)), axis=1)
    signal = X @ coef.T
    errors = np.sqrt(0.5) * (rng.normal(size=(n, q)) + rng.normal(size=(n, 1)))
    Y = signal / signal.std(axis=0) + errors
    modality = np.arange(p) * shape.modalities // p
    absent = (rng.random((n, shape.modalities)) < 0.25) & (np.arange(shape.modalities) > 0)
    X[absent[:, modality] | (rng.random((n, p)) < shape.stray)] = np.nan
    train, test = slice(shape.rows), slice(shape.rows, None)
    return {"X": X[train], "Y": Y[train], "X_test": X[test], "Y_test": Y[test], "sets": modality}


def _default_fit(data: Data) -> Callable[[], Answer]:
    model = MultiDISCOMCV(modalities=data["sets"], progress=False).fit(data["X"], data["Y"])
    return lambda: {"predicted": model.predict(data["X_test"])}


def ours(data: Data) -> tuple[float, float]:
    """Return our CPU time and test mean squared error."""
    run = timed(_default_fit, data, _SECONDS)
    return run["cpu"], np.mean((run["answer"]["predicted"] - data["Y_test"]) ** 2)


def glmnet(data: Data) -> tuple[float, float]:
    """Return the same for `cv.glmnet`, which predicts at `lambda.min`."""
    mean = np.nanmean(data["X"], axis=0)
    X, X_test = (np.where(np.isnan(data[key]), mean, data[key]) for key in ("X", "X_test"))
    run = run_contender("glmnet_default", {"X": X, "Y": data["Y"], "seconds": _SECONDS})
    coef = np.reshape(run.answer["coef"], (data["Y"].shape[1], -1))
    return run.cpu, np.mean((coef[:, 0] + X_test @ coef[:, 1:].T - data["Y_test"]) ** 2)


def _header(*columns: str) -> None:
    names = ("Rows × predictors × responses", "Modalities", "Stray", "Correlation", "Truth")
    print("|", " | ".join(names + columns), "|\n" + "|---" * len(names + columns) + "|")


def race(shapes: list[Shape], seed: int) -> None:
    """Print a row per shape, and a summary of the ratios."""
    _header("Ours", "cv.glmnet", "Time ratio", "Our MSE", "Its MSE")
    ratios = []
    for i, shape in enumerate(shapes):
        data = draw(shape, (seed, i))
        (time, error), (its_time, its_error) = ours(data), glmnet(data)
        ratios.append((time / its_time, error / its_error))
        times = f"{time:.2f} s | {its_time:.2f} s | {time / its_time:.2f}"
        print(f"| {shape} | {times} | {error:.3f} | {its_error:.3f} |", flush=True)
    _summarise(ratios, "cv.glmnet")


def scaling(seed: int) -> None:
    """Print what ten times the rows, the predictors or the responses costs."""
    _header("Ours", "Times the first")
    sizes = ("rows", "predictors", "responses")
    shapes = [_SCALED, *(replace(_SCALED, **{s: 10 * getattr(_SCALED, s)}) for s in sizes)]
    times = [ours(draw(shape, seed))[0] for shape in shapes]
    for shape, time in zip(shapes, times, strict=True):
        print(f"| {shape} | {time:.2f} s | {time / times[0]:.1f} |")


def _summarise(ratios: list, rival: str) -> None:
    print()
    for name, values in zip(("Time", "Test MSE"), np.transpose(ratios), strict=True):
        low, median, high = np.quantile(values, [0, 0.5, 1])
        print(f"{name} over {rival}'s: median {median:.3f}, from {low:.3f} to {high:.3f}.")


def main() -> None:
    """Run what the command line asks for."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shapes", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the shapes and their data")
    parser.add_argument("--count", type=int, default=40, help="of random shapes")
    parser.add_argument("--everyday", action="store_true", help="run a fixed list of shapes")
    parser.add_argument("--scaling", action="store_true", help="time tenfold sizes, with no peer")
    args = parser.parse_args()
    if not (args.scaling or version("glmnet", in_r=True)):
        parser.error("R with the packages glmnet and jsonlite is needed")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for shape in _WARM_UP:
            ours(draw(shape, 0))
        if args.scaling:
            scaling(args.seed)
        else:
            shapes = EVERYDAY if args.everyday else random_shapes(args.seed, args.count)
            race(list(shapes), args.seed)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"Peak memory: {peak / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()
