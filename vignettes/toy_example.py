"""The supplement's Figure 1, with the joint fit added. An argument sets the replicates."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

from multidiscom.study import toy_example

REPLICATES = int(sys.argv[1]) if len(sys.argv) > 1 else 30
RHOS = (-0.9, -0.6, -0.3, 0.0, 0.3, 0.6, 0.9)
MARKERS = {"Separate": "^", "Two-step": "s", "Joint": "o"}

errors = toy_example(50, REPLICATES, RHOS).pivot_table(
    "error", ["truth", "rho", "replicate"], "method", sort=False
)
means = errors.groupby(["truth", "rho"]).mean()
# The fits share each data set, so their differences are paired.
excess = errors.sub(errors["Separate"], axis=0).groupby(["truth", "rho"])
print("Coefficient error, and its excess over the separate fits'")
print(means.round(2).to_string())
print(excess[["Two-step", "Joint"]].agg(["mean", "sem"]).round(2).to_string())

figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax, truth in zip(axes, errors.index.unique("truth"), strict=True):
    for method, marker in MARKERS.items():
        line, margin = means.loc[truth, method], 2 * excess.sem().loc[truth, method]
        ax.plot(line, marker=marker, label=method)
        ax.fill_between(line.index, line - margin, line + margin, alpha=0.15)
    ax.set(
        title=f"B = {truth}".replace("-", "−"), xlabel="Correlation of the errors, ρ", xticks=RHOS
    )
axes[0].set_ylabel("‖B̂ − B‖, in standard errors")
axes[0].legend(frameon=False)
figure.suptitle(
    f"Simulated: {REPLICATES} replicates. Bands are ± 2 standard errors of the gap to Separate",
    fontsize="medium",
)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
