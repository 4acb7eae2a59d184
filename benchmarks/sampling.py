"""Measure risks when a simulated marker is measured mostly in cases.

    python -m benchmarks.sampling [--replicates 20] [--seed 0]

The truth is logistic. Cells are predicted less true risks, as means over the replicates.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.tables import markdown
from multidiscom import MultiDISCOMCV

# The marker from a normal score, its slope, the intercept, and the shares of cases and others seen.
DESIGNS = {
    "log-normal": (lambda z: np.exp(0.9 * z), 0.35, -3, 0.9, 0.1),
    "log-normal, strong, all cases": (lambda z: np.exp(0.9 * z), 0.7, -3, 1, 0.1),
    "log-normal, very skewed": (lambda z: np.exp(1.3 * z), 0.3, -3, 0.8, 0.2),
    "log-normal, rare disease": (lambda z: np.exp(0.9 * z), 0.4, -5.5, 1, 0.01),
    "binary, 20%": (lambda z: 1.0 * (z > 0.84), 3, -4, 0.9, 0.1),
    "binary, 6%": (lambda z: 1.0 * (z > 1.55), 2.5, -3, 0.9, 0.1),
    "log-normal, strong, measured at random": (lambda z: np.exp(0.9 * z), 0.7, -3, 0.2, 0.2),
    "normal": (lambda z: z, 1, -3, 0.9, 0.1),
}


def gaps(name: str, rng: np.random.Generator, n: int = 20_000) -> np.ndarray:
    """Return the gap in each tenth of the risk, in the marker's top 5%, and without the marker."""
    shape, slope, intercept, of_cases, of_others = DESIGNS[name]
    age, z = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], n).T
    X = pd.DataFrame({"age": age, "marker": shape(z)})
    risk = expit(intercept + 0.5 * age + slope * shape(z))
    case = rng.random(n) < risk
    measured = rng.random(n) < np.where(case, of_cases, of_others)
    model = MultiDISCOMCV().fit(X.assign(marker=X.marker.where(measured)), case * 1)
    gap, without = (model.predict(each) - risk for each in (X, X.assign(marker=np.nan)))
    tenths = [part.mean() for part in np.array_split(gap[np.argsort(risk)], 10)]
    return np.array([*tenths, gap[z >= np.quantile(z, 0.95)].mean(), without.mean()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng, rows = np.random.default_rng(given.seed), []
    for name in DESIGNS:
        *tenths, top, without = np.mean([gaps(name, rng) for _ in range(given.replicates)], axis=0)
        cells = {"Worst tenth": max(tenths, key=abs), "Top 5%": top, "Without it": without}
        rows.append({"Marker": name} | {key: f"{value:+.3f}" for key, value in cells.items()})
    print(markdown(rows))
