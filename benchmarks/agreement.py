"""Compare unpenalised fits with R's glm, polr, glm.nb, coxph and survfit, on real data.

    python -m benchmarks.agreement

It needs Rscript with the packages survival and MASS, whose data sets it uses.
"""

import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import multidiscom as md

ROLES = {"entry": "entry", "strata": "stratum"}
AT_RISK = 20


def compare(path: Path) -> dict[str, object]:
    """Return the largest differences from R's fit and, for plain times, from its curves' bands."""
    name = path.name.removesuffix(".data.csv")
    data, theirs = pd.read_csv(path), pd.read_csv(path.with_name(f"{name}.fit.csv"))
    roles = {role: column for role, column in ROLES.items() if column in data}
    family = {
        "cox": md.Survival("status", censored=0, **roles),
        "poisson": md.Count("exposure", dispersion=0),
    }.get(kind := name.split("-")[0], kind)
    Y = data.filter(["y", "status", "exposure", *ROLES.values()])
    X = data.drop(columns=Y.columns)
    model = md.MultiDISCOM(0, 0, families={"y": family}, missing=[]).fit(X, Y)
    gap = np.abs(model.coef_.ravel() - theirs.iloc[:, 0])
    error = theirs.iloc[:, 2 if kind == "cox" else 1]
    row = {"data": name, "largest gap": gap.max(), "in standard errors": (gap / error).max()}
    if kind == "cox" and not roles:
        band = pd.read_csv(path.with_name(f"{name}.curve.csv")).query(f"at_risk >= {AT_RISK}")
        row |= outside(md.MultiDISCOMCV(families={"y": family}, missing=[]).fit(X, Y), X, band)
    return row


def outside(model: md.MultiDISCOMCV, X: pd.DataFrame, band: pd.DataFrame) -> dict[str, object]:
    """Measure the tuned fit's mean incidences against a band, once it has any width."""
    times, causes = band["time"].to_numpy(), model.schema_.families["y"].causes
    ours = np.column_stack([model.predict_incidence(X, times, cause=k).mean() for k in causes])
    lower, upper = (band.filter(like=end).to_numpy()[:, 1:] for end in ("lower", "upper"))
    past, wide = np.maximum(np.maximum(lower - ours, ours - upper), 0), upper > lower
    return {
        "times": wide.sum(),
        "outside": (past[wide] > 0).sum(),
        "by at most": past[wide].max(),
        "risk before any event": ours[~wide].max(initial=0),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", md.DataWarning)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        table = pd.DataFrame(map(compare, sorted(Path(folder).glob("*.data.csv"))))
    print(table.to_string(index=False, float_format="{:.3g}".format, na_rep=""))
