"""From separate NHANES tables to a forest plot. Run it as: python vignettes/nhanes.py"""

from pathlib import Path

import numpy as np

from multidiscom import MultiDISCOMCV, diagnose, infer, plot
from multidiscom.datasets import load_nhanes
from multidiscom.study import compare

nhanes = load_nhanes()
tables, outcomes = nhanes.tables, nhanes.Y  # one table per modality, indexed by subject
tables["metals"] = np.log(tables["metals"]).add_prefix("log_")
print(diagnose(tables, outcomes))

model = MultiDISCOMCV(covariates=["age", "female"]).fit(tables, outcomes)
print(model.summary())

effects = infer(model, tables, outcomes)
print(effects.nsmallest(10, "p_value").to_string(index=False))

# A binary outcome, fitted together with the two blood tests.
high = (outcomes["systolic_bp"] >= 130) | (outcomes["diastolic_bp"] >= 80)
known = outcomes[["systolic_bp", "diastolic_bp"]].notna().all(axis=1)
mixed = outcomes[["hdl", "hba1c"]].assign(high_bp=high.map({False: "no", True: "yes"}).where(known))
comparison = compare(tables, mixed, model=model, methods=["Lasso", "Mean-Ridge"], n_repeats=1)
print(mixed["high_bp"].value_counts(dropna=False), comparison, sep="\n\n")

figures = {
    "patterns": plot.patterns(model),
    "tuning": plot.tuning(model),
    "path": plot.path(model, "hdl"),
    "coefficients": plot.coefficients(model),
    "network": plot.network(model),
    "forest": plot.forest(effects, model),
    "calibration": plot.calibration(comparison),
}
for name, ax in figures.items():
    ax.figure.savefig(Path(__file__).with_name(f"nhanes_{name}.png"), dpi=80)
