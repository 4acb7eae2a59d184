"""Measure the fits of binary, ordinal, class and survival responses against glmnet.

    python -m benchmarks.outcomes simulated --replicates 20
    python -m benchmarks.outcomes calibration --replicates 40
    python -m benchmarks.outcomes real --data FOLDER

It needs Rscript with glmnet and survival. FOLDER is as in `benchmarks.accuracy`, with an
`outcomes.csv` beside the data of tcga_brca (`subtype`) and tcga_acc (`days`, `died`).
"""

import argparse
import io
import json
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from joblib import Memory
from scipy.special import expit, logit, ndtr
from sklearn.model_selection import StratifiedKFold

import multidiscom as md
from multidiscom.families.measures import concordance
from multidiscom.study import Design, simulate

SURVIVAL = {"time": md.Survival(event="event")}
CUTS = {"binary": np.array([1.5]), "ordinal": np.array([-2.0, 0.0, 2.0])}
DESIGN = Design(n_test=2000)
WHOLE = Design(patterns=((0, 1, 2),) * len(DESIGN.patterns))  # the same rows, without gaps


class Task(NamedTuple):
    """A real data set."""

    name: str
    X: pd.DataFrame
    Y: pd.DataFrame
    modalities: dict[str, list[str]]


def glmnet(X: Any, y: Any, new: Any, family: str, *more: str) -> dict[str, np.ndarray]:
    """Return each pipeline's chances of the levels, or its relative hazards."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, values in {"x": X, "y": y, "new": new}.items():
            pd.DataFrame(values).to_csv(folder / f"{file}.csv", index=False, na_rep="NA")
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, folder, family, *more], check=True)
        found = {path.stem: pd.read_csv(path).to_numpy() for path in sorted(folder.glob("*.out"))}
    if family == "binomial":
        return {key: np.c_[1 - chance, chance] for key, chance in found.items()}
    return found


def forecasts(model: Any, X: Any, Y: pd.DataFrame, new: Any, name: str, *more: str) -> dict:
    """Return every method's chances of one response's levels, or numbers that rise with time."""
    X, values = np.asarray(X, float), np.asarray(new, float)
    if name == "time":
        rivals = glmnet(X, Y[["time", "event"]].to_numpy(float), values, "cox", *more)
        ours = model.predict_survival(new, Y["time"].median()).to_numpy()[:, 0]
        return {"multidiscom": ours} | {key: -hazard[:, 0] for key, hazard in rivals.items()}
    ours = model.predict_probabilities(new, name).to_numpy()
    family = "binomial" if ours.shape[1] == 2 else "multinomial"
    return {"multidiscom": ours} | glmnet(X, positions(Y[name]), values, family, *more)


def positions(column: pd.Series) -> np.ndarray:
    """Return each level's position, or NaN."""
    return np.where(column.isna(), np.nan, pd.Categorical(column).codes)


def measure(Y: pd.DataFrame, name: str, forecast: np.ndarray) -> float:
    """Return the concordance of a time, or else the log loss."""
    if name == "time":
        return concordance(
            Y["time"].to_numpy(), Y["event"].to_numpy() == 1, forecast, np.ones(len(Y))
        )
    y = positions(Y[name])
    seen = np.flatnonzero(~np.isnan(y))
    return float(-np.log(forecast[seen, y[seen].astype(int)]).mean())


def logistic(Y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Give the errors of the binary and ordinal responses a logistic law, and the time's Cox's."""
    shares = ndtr((Y - mean) / np.sqrt(DESIGN.noise))
    return mean + np.c_[(Y - mean)[:, 0], logit(shares[:, 1:3]), np.log(-np.log1p(-shares[:, 3]))]


def drawn(seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the paper's design, and its training and test responses under those laws."""
    data, whole = simulate(DESIGN, seed), simulate(WHOLE, seed).X
    assert np.array_equal(np.where(np.isnan(data.X), whole, data.X), whole)
    pairs = (data.Y, whole), (data.Y_test, data.X_test)
    return data, *(logistic(Y, X @ data.coef.T) for Y, X in pairs)


def coarsened(Z: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Keep one response, and make the others binary, ordinal and a censored time."""
    event, end = np.exp(Z[:, 3] / 3), rng.exponential(3, len(Z))
    return pd.DataFrame(
        {
            "continuous": Z[:, 0],
            "binary": np.where(np.isnan(Z[:, 1]), np.nan, Z[:, 1] > CUTS["binary"]),
            "ordinal": pd.cut(Z[:, 2], [-np.inf, *CUTS["ordinal"], np.inf], labels=list("abcd")),
            "time": np.minimum(event, end),
            "event": np.where(np.isnan(event), np.nan, event < end),
        }
    )


def simulated(replicates: int) -> None:
    """Print the losses against the true model on complete test rows."""
    rows = []
    for seed in range(replicates):
        (data, *latent), rng = drawn(seed), np.random.default_rng(seed)
        Y, test = (coarsened(each, rng) for each in latent)
        model = md.MultiDISCOMCV(families=SURVIVAL).fit(data.X, Y)
        mean = data.X_test @ data.coef.T
        for k, name in enumerate(("binary", "ordinal", "time"), 1):
            truth = mean[:, k]
            if name in CUTS:
                edges = np.r_[-np.inf, CUTS[name], np.inf] - mean[:, [k]]
                truth = np.diff(expit(edges))
            best = measure(test, name, truth)
            found = forecasts(model, data.X, Y, data.X_test, name, "complete")
            sign = -1 if name == "time" else 1
            rows.append(
                {"response": name}
                | {key: sign * (measure(test, name, f) - best) for key, f in found.items()}
            )
    table = pd.DataFrame(rows).groupby("response").mean()
    table["ratio"] = table["multidiscom"] / table.drop(columns="multidiscom").min(axis=1)
    print("Excess log loss, or shortfall in concordance", table.round(4), sep="\n")


def calibration(replicates: int) -> None:
    """Print the calibration slopes on test rows that are given each missing pattern in turn."""
    slopes = []
    for seed in range(replicates):
        data, training, latent = drawn(seed)
        Y = coarsened(training, np.random.default_rng(seed))
        model = md.MultiDISCOMCV(families=SURVIVAL).fit(data.X, Y)
        for pattern in DESIGN.patterns:
            new = np.where(np.isin(data.modalities, pattern), data.X_test, np.nan)
            pairs = {
                "binary": (latent[:, 1] > CUTS["binary"], model.predict(new)[:, 1]),
                "ordinal": (
                    latent[:, 2] > 0,
                    model.predict_probabilities(new, "ordinal")[["c", "d"]].sum(axis=1),
                ),
                "time": (latent[:, 3] > 0, model.predict_survival(new, 1.0)[1.0]),
            }
            slopes.append(
                {"modalities": pattern} | {key: slope(*pair) for key, pair in pairs.items()}
            )
    summary = pd.DataFrame(slopes).groupby("modalities").agg(["mean", "sem"])
    print("Calibration slopes", summary.round(3), sep="\n")


def slope(happened: np.ndarray, chance: Any) -> float:
    """Return the slope of a logistic regression on the log odds that were predicted."""
    odds = logit(np.clip(np.asarray(chance), 1e-12, 1 - 1e-12))
    return float(sm.Logit(1.0 * happened, sm.add_constant(odds)).fit(disp=0).params[1])


def folder_tasks(folder: Path) -> Iterator[Task]:
    """Yield the tasks of the data sets in a folder."""
    for name in ("tcga_brca", "tcga_acc", "nhanes_adults"):
        table = pd.read_csv(folder / name / "data.csv", index_col="id")
        modalities = json.loads((folder / name / "meta.json").read_text("utf-8"))["modalities"]
        if name == "nhanes_adults":
            pressure = table[["systolic_bp", "diastolic_bp"]]
            high = (pressure >= [140, 90]).any(axis=1).where(pressure.notna().all(axis=1))
            diabetes = (table["hba1c"] >= 6.5).where(table["hba1c"].notna())
            Y = pd.DataFrame({"hypertension": high, "diabetes": diabetes}, dtype=float)
        else:
            Y = pd.read_csv(folder / name / "outcomes.csv", index_col="id").loc[table.index]
            Y = Y.rename(columns={"days": "time", "died": "event"})
        yield Task(name, table[[c for each in modalities.values() for c in each]], Y, modalities)


def survival_tasks() -> Iterator[Task]:
    """Yield R's data sets, with each modality but the first removed from 35% of the rows."""
    recipes = {
        "rotterdam": (
            "transform(rotterdam, size = as.integer(size), time = dtime, event = death)",
            ["age meno year hormon chemo", "size grade nodes", "pgr er"],
        ),
        "colon": (
            "transform(subset(colon, etype == 2), lev = 1 * (rx == 'Lev'), "
            "both = 1 * (rx == 'Lev+5FU'), event = status)",
            ["age sex lev both", "obstruct perfor adhere surg", "nodes node4 differ extent"],
        ),
        "nwtco": (
            "transform(nwtco, time = edrel, event = rel)",
            ["age study", "instit stage", "histol"],
        ),
    }
    rng = np.random.default_rng(0)
    for name, (call, blocks) in recipes.items():
        command = ["Rscript", "-e", f"library(survival); write.csv({call}, row.names = FALSE)"]
        table = pd.read_csv(
            io.BytesIO(subprocess.run(command, check=True, capture_output=True).stdout)
        )
        modalities = {f"block{k}": block.split() for k, block in enumerate(blocks)}
        X = table[" ".join(blocks).split()].astype(float)
        for block in blocks[1:]:
            X.loc[rng.random(len(X)) < 0.35, block.split()] = np.nan
        yield Task(name, X, table[["time", "event"]], modalities)


def real(folder: Path, repeats: int, only: list[str] | None) -> None:
    """Print each method's mean over five folds. The small data sets are split `repeats` times."""
    rows = []
    for name, X, Y, modalities in (*folder_tasks(folder), *survival_tasks()):
        families = SURVIVAL if "time" in Y else "auto"
        strata = np.nan_to_num(positions(Y.iloc[:, -1]))
        for seed in range(0 if only and name not in only else repeats if len(X) < 1000 else 1):
            for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, strata):
                model = md.MultiDISCOMCV(modalities=modalities, families=families, missing=[])
                model.fit(X.iloc[train], Y.iloc[train])
                for response in model.families_:
                    found = forecasts(model, X.iloc[train], Y.iloc[train], X.iloc[test], response)
                    scores = {key: measure(Y.iloc[test], response, f) for key, f in found.items()}
                    rows.append({"data": name, "response": response} | scores)
    table = pd.DataFrame(rows).groupby(["data", "response"], sort=False).mean()
    print("Log loss, or concordance for a time", table.round(4), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("simulated", "calibration", "real"))
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", nargs="+", help="some of the real data sets")
    parser.add_argument("--cache", type=Path, help="a folder that keeps glmnet's predictions")
    arguments = parser.parse_args()
    glmnet = Memory(arguments.cache, verbose=0).cache(glmnet)
    warnings.simplefilter("ignore", md.DataWarning)
    pd.set_option("display.width", 200, "display.max_columns", 20)
    if arguments.part == "real":
        real(arguments.data, arguments.repeats, arguments.only)
    else:
        parts = {"simulated": simulated, "calibration": calibration}
        parts[arguments.part](arguments.replicates)
