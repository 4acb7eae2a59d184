"""Score the default on real cohorts, beside their stored rivals, and time it against `cv.glmnet`.

    python -m benchmarks.cohorts FOLDER [NAME ...] [--shape interactions] [--rival Late-Fusion]

Each subfolder of FOLDER holds `data.csv.gz`, whose columns `fold_*` are splits, and a `meta.json`
with `modalities` (name to columns), `responses` (name to family), `credit` and any rivals'
`scores`. A survival response NAME has its events in NAME_event.
"""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.speed.running import run_contender, version
from benchmarks.tables import markdown
from multidiscom import MultiDISCOMCV, Survival
from multidiscom.study import Comparison, compare

RIVALS = ("ridge", "elastic_net", "late_fusion", "forest")


class Cohort:
    """A data set, and the splits that every method shares."""

    def __init__(self, folder: Path) -> None:
        self.meta = meta = json.loads((folder / "meta.json").read_text(encoding="utf-8"))
        table, self.responses = pd.read_csv(folder / "data.csv.gz"), list(meta["responses"])
        self.family = meta["responses"][self.responses[0]]
        self.events = [f"{name}_event" for name in self.responses if self.family == "survival"]
        self.X = table[[name for block in meta["modalities"].values() for name in block]]
        self.Y = table[self.responses + self.events]
        self.splits = [
            (np.flatnonzero(fold != k), np.flatnonzero(fold == k))
            for fold in table.filter(regex="^fold_").to_numpy().T
            for k in np.unique(fold)
        ]

    def compare(self, methods: dict[str, Any]) -> Comparison:
        """Run some methods on the splits."""
        families: dict[str, Any] = dict(self.meta["responses"])
        families |= {name.removesuffix("_event"): Survival(event=name) for name in self.events}
        given = {"methods": methods, "families": families, "cv": self.splits, "progress": False}
        return compare(self.X, self.Y, self.meta["modalities"], **given)

    def scores(self, found: Comparison) -> pd.Series:
        """Each method's mean AUC or concordance over the folds, or its R² over all their rows."""
        if measure := {"binary": "auc", "survival": "concordance"}.get(self.family):
            return found.scores.groupby("method")[measure].mean()
        rows = found.predictions
        squares = (rows["observed"] - rows["predicted"]) ** 2
        errors = squares.groupby([rows["method"], rows["response"]]).mean().unstack()
        return (1 - errors / self.Y.var(ddof=0)).mean(axis=1)

    def glmnet_seconds(self) -> float:
        """The CPU time of `cv.glmnet` on the first training set, mean-filled, for each response."""
        X, Y = (table.iloc[self.splits[0][0]] for table in (self.X, self.Y))
        X, total = X.fillna(X.mean()).fillna(0), 0.0
        contender = "glmnet_" + self.family.replace("continuous", "default")
        for name in self.responses:
            rows = Y[name].notna()
            data = {"X": X[rows], "Y": Y.loc[rows, [name]], "seconds": 0.5}
            if self.events:
                # glmnet refuses a time of zero, and Cox's model reads only the order.
                data |= {"Y": data["Y"].rank(), "events": Y.loc[rows, [f"{name}_event"]]}
            total += run_contender(contender, data).cpu
        return total


def measure(cohort: Cohort, shape: str, seeds: int, rivals: list[str], timed: bool) -> dict:
    """Return one row of the table."""
    ours = {f"seed {seed}": MultiDISCOMCV(shape=shape, random_state=seed) for seed in range(seeds)}
    found = cohort.compare(ours | {name: name for name in rivals})
    scores, stored = cohort.scores(found), cohort.meta.get("scores", {})
    row = {name: stored[name] for name in RIVALS if name in stored} | dict(scores.filter(rivals))
    own = scores[list(ours)]
    row |= {"best rival": max(row.values(), default=np.nan), "default": own.mean()}
    seconds = found.scores.loc[found.scores["method"].isin(ours), "seconds"].median()
    row |= {"range over seeds": np.ptp(own), "seconds": seconds}
    return row | ({"over cv.glmnet's": seconds / cohort.glmnet_seconds()} if timed else {})


def main() -> None:
    """Print the table, and the data's credits."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME", help="subfolders (default: all)")
    parser.add_argument("--shape", default="linear")
    parser.add_argument("--seeds", type=int, default=2, help="of the tuning's folds")
    parser.add_argument("--rival", action="append", default=[], help="a method of compare")
    given = parser.parse_args()
    names = given.names or sorted(path.parent.name for path in given.folder.glob("*/meta.json"))
    if not names:
        parser.error(f"no subfolder of {given.folder} has a meta.json")
    warnings.simplefilter("ignore")
    cohorts = {name: Cohort(given.folder / name) for name in names}
    settings = given.shape, given.seeds, given.rival, bool(version("glmnet", in_r=True))
    table = pd.DataFrame({name: measure(each, *settings) for name, each in cohorts.items()}).T
    table = pd.concat([table, table.agg(["mean", "median"])]).map("{:.4f}".format)
    print(markdown(table.rename_axis("cohort").reset_index().to_dict("records")), end="\n\n")
    for name, cohort in cohorts.items():
        print(f"- {name}, {len(cohort.X)} × {cohort.X.shape[1]}: {cohort.meta.get('credit', '')}")


if __name__ == "__main__":
    main()
