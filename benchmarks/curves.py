"""Measure curved fits against the linear default and boosted trees.

    python -m benchmarks.curves simulated --replicates 10
    python -m benchmarks.curves real --data FOLDER

FOLDER is laid out as for `benchmarks.accuracy`.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import CURVED, DEFAULT, TREES, cell, read_data_set
from benchmarks.tables import markdown
from multidiscom.exceptions import DataWarning
from multidiscom.study import METHODS, compare

BOOSTED = TREES[0]
RESPONSES, MODALITIES, TEST_ROWS, DRAWS = 4, 4, 2000, 400
CORRELATION = 0.3  # of any two predictors


def lines(z: np.ndarray) -> list[np.ndarray]:
    return list(z.T)


def curves(z: np.ndarray) -> list[np.ndarray]:
    a, b, c, d, e, f = z.T
    return [1.4 * np.sin(1.5 * a), 0.7 * b**2, 1.5 * np.abs(c), 1.3 * np.tanh(2 * d), e, f]


def pairs(z: np.ndarray) -> list[np.ndarray]:
    a, b, c, d, e, f = z.T
    return [*curves(z), a * e, 1.5 * np.tanh(d) * b, 1.5 * (f > 0) * c]


class Case(NamedTuple):
    """The true terms, which are functions of six predictors, and the size of the table."""

    terms: Callable[[np.ndarray], list[np.ndarray]]
    n: int
    p: int


CASES = [
    *(Case(lines, n, p) for n, p in ((200, 40), (2000, 40), (300, 400))),
    *(Case(terms, n, 40) for terms in (curves, pairs) for n in (500, 2000)),
]


class Draw:
    """Equally correlated normal predictors. Every modality but the first is absent in a quarter
    of the rows, and each response takes each term with a chance of 0.7."""

    def __init__(self, case: Case, seed: int) -> None:
        self.case, self.rng = case, np.random.default_rng(seed)
        self.modality = np.arange(case.p) * MODALITIES // case.p
        self.active = np.linspace(0, case.p - 1, 6).astype(int)
        shape = (len(case.terms(np.zeros((1, 6)))), RESPONSES)
        sizes = self.rng.uniform(0.4, 1, shape) * self.rng.choice([-1, 1], shape)
        self.coef = sizes * (self.rng.random(shape) < 0.7)

    def signal(self, z: np.ndarray) -> np.ndarray:
        return np.column_stack(self.case.terms(z)) @ self.coef

    def rows(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return X and Y. The errors have unit variance, and a correlation of one half."""
        X, errors = (
            r**0.5 * self.rng.normal(size=(n, 1)) + (1 - r) ** 0.5 * self.rng.normal(size=(n, k))
            for r, k in ((CORRELATION, self.case.p), (0.5, RESPONSES))
        )
        Y = self.signal(X[:, self.active]) + errors
        absent = (self.rng.random((n, MODALITIES)) < 0.25) & (np.arange(MODALITIES) > 0)
        return np.where(absent[:, self.modality], np.nan, X), Y

    def best(self, X: np.ndarray) -> np.ndarray:
        """Return the true mean given the observed predictors, by drawing the absent ones."""
        own, shared = np.sqrt(1 - CORRELATION), np.sqrt(CORRELATION)
        precision = 1 + (~np.isnan(X)).sum(axis=1, keepdims=True) * (shared / own) ** 2
        mean = np.nansum(X, axis=1, keepdims=True) * shared / own**2 / precision
        z, total = X[:, self.active], np.zeros((len(X), RESPONSES))
        for _ in range(DRAWS):
            common = mean + self.rng.normal(size=mean.shape) / np.sqrt(precision)
            drawn = shared * common + own * self.rng.normal(size=z.shape)
            total += self.signal(np.where(np.isnan(z), drawn, z))
        return total / DRAWS


def simulated(replicates: int, seed: int) -> Iterator[dict[str, str]]:
    """Yield a row per case: MSE against the default's on lines, else excess MSE against trees'."""
    for case in CASES:
        rival, errors = DEFAULT if case.terms is lines else BOOSTED, []
        for replicate in range(replicates):
            draw = Draw(case, seed + replicate)
            train, (X, Y) = draw.rows(case.n), draw.rows(TEST_ROWS)
            target = Y if case.terms is lines else draw.best(X)
            fits = (clone(METHODS[name]).fit(*train) for name in (CURVED, rival))
            errors.append([np.mean((fit.predict(X) - target) ** 2) for fit in fits])
        ours, theirs = np.transpose(errors)
        ratio = ours.mean() / theirs.mean()
        spread = np.std(ours - ratio * theirs, ddof=1) / theirs.mean() / np.sqrt(replicates)
        yield {
            "Truth": case.terms.__name__,
            "Size": f"{case.n:,} x {case.p:,}",
            "Measure": "MSE" if case.terms is lines else "excess MSE",
            CURVED: f"{ours.mean():.3f}",
            "Rival": f"{rival} {theirs.mean():.3f}",
            "Ratio": cell(ratio, spread, 3),
        }


def real(folders: list[Path], repeats: int, seed: int) -> Iterator[dict[str, str]]:
    """Yield a row per data set: R² on the same repeated four-fold splits."""
    for folder in folders:
        X, Y, meta = read_data_set(folder, seed)
        options = {"cv": 4, "n_repeats": repeats, "random_state": seed}
        found = compare(X, Y, meta["modalities"], methods=[CURVED, DEFAULT, BOOSTED], **options)
        r2 = found.scores.groupby(["split", "method"])["r2"].mean().unstack()
        gain = r2[CURVED] - r2[r2[[DEFAULT, BOOSTED]].mean().idxmax()]
        error = gain.std() * np.sqrt(1 / len(gain) + found.test_share)
        yield {
            "Data": folder.name,
            "Size": f"{len(X):,} x {X.shape[1]} x {Y.shape[1]}",
            **{name: f"{r2[name].mean():.3f}" for name in (CURVED, DEFAULT, BOOSTED)},
            "Gain over the better": cell(gain.mean(), error, 3),
        }


def main() -> None:
    """Run one part, and print its table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("part", choices=("simulated", "real"))
    parser.add_argument("--replicates", type=int, default=5, help="draws of each simulated case")
    parser.add_argument("--seed", type=int, default=0, help="of the draws, gaps and splits")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="a folder of real data sets")
    parser.add_argument("--repeats", type=int, default=2, help="four-fold splits of each data set")
    options = parser.parse_args()
    found = sorted(options.data.glob("*/meta.json")) if options.data else []
    if options.part == "real" and not found:
        parser.error("real needs --data, with a meta.json in each subfolder")
    warnings.simplefilter("ignore", DataWarning)
    parts = {
        "simulated": simulated(options.replicates, options.seed),
        "real": real([path.parent for path in found], options.repeats, options.seed),
    }
    with threadpool_limits(1):
        print(markdown(list(parts[options.part])))


if __name__ == "__main__":
    main()
