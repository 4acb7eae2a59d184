"""The toy example, over sample size and predictor correlation. An argument sets the replicates."""

import sys
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from multidiscom.study import toy_example

REPLICATES = int(sys.argv[1]) if len(sys.argv) > 1 else 30
SIZES, CORRELATIONS, RHOS = (6, 12, 48), (0.0, 0.9), (-0.9, 0.9)
TRUTH = [[0, 0], [2, 3.5]]

errors = pd.concat(
    {
        (r, n): toy_example(n, REPLICATES, RHOS, predictor_correlation=r, truths=[TRUTH])
        for r, n in product(CORRELATIONS, SIZES)
    },
    names=["correlation", "rows"],
).reset_index()
setting = ["rho", "correlation", "rows"]
errors = errors.pivot(index=[*setting, "replicate"], columns="method", values="error")
# The fits share each data set, so their differences are paired.
excess = errors[["Two-step", "Joint"]].sub(errors["Separate"], axis=0)
excess["Two-step minus joint"] = errors["Two-step"] - errors["Joint"]
percent = 100 * excess.div(errors["Separate"].groupby(setting).transform("mean"), axis=0)
summary = percent.groupby(setting).agg(["mean", "sem"])
print("Extra coefficient error, in percent of the separate fits'")
print(summary.round(1).to_string())

figure, axes = plt.subplots(2, 2, figsize=(8, 6), sharex=True, sharey=True, layout="constrained")
for ax, (rho, correlation) in zip(axes.flat, product(RHOS, CORRELATIONS), strict=True):
    ax.axhline(0, color="0.6", linewidth=0.8)
    for method, shift, marker in (("Two-step", -0.06, "s"), ("Joint", 0.06, "o")):
        line = summary.loc[(rho, correlation), method]
        places = [k + shift for k in range(len(SIZES))]
        ax.errorbar(places, line["mean"], 2 * line["sem"], fmt=marker, label=method)
    ax.set_xticks(range(len(SIZES)), SIZES)
    ax.set(title=f"Errors' ρ = {rho}, predictors' correlation {correlation}", xlabel="Rows")
    ax.set(ylabel="Error above the separate fits', %")
    ax.title.set_fontsize("medium")
    ax.label_outer()
axes[0, 0].legend(frameon=False)
figure.suptitle(f"Simulated: {REPLICATES} replicates, ± 2 standard errors", fontsize="medium")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
