"""Measure prediction intervals on a real data set, in each fifth of the predictions.

    python -m benchmarks.intervals FOLDER/nhanes_adults

The folder is as in `benchmarks.accuracy`. Every row is predicted by a default fit to the others.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.accuracy import read_data_set
from benchmarks.tables import markdown
from multidiscom import MultiDISCOMCV


def main() -> None:
    """Print the percentage of each response that its 90% intervals cover."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    X, Y, meta = read_data_set(args.folder, args.seed)
    lower, upper = np.empty((2, *Y.shape))
    for train, test in KFold(4, shuffle=True, random_state=args.seed).split(X):
        model = MultiDISCOMCV(modalities=meta["modalities"]).fit(X.iloc[train], Y.iloc[train])
        lower[test], upper[test] = model.predict_interval(X.iloc[test], level=0.9)
    rows, titles = [], ("Lowest", "Second", "Third", "Fourth", "Highest")
    for name, y, low, high in zip(Y, Y.to_numpy().T, lower.T, upper.T, strict=True):
        order = np.argsort(low + high)
        covered = ((low <= y) & (y <= high))[order[~np.isnan(y[order])]]
        rates = (f"{100 * fifth.mean():.1f}" for fifth in np.array_split(covered, 5))
        rows.append({"Response": name, **dict(zip(titles, rates, strict=True))})
    print(markdown(rows))


if __name__ == "__main__":
    main()
