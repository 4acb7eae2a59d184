"""The paper's ADNI workflow, on SIMULATED tables of the same shape.

ADNI is access-restricted. Nothing here comes from it, and nothing here is a finding about
Alzheimer's disease. To use your own data, replace the call of `simulated_tables`.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from multidiscom import MultiDISCOMCV, Survival, plot, stability_selection
from multidiscom.study import compare

# What drives the simulated scores, per standard deviation.
EFFECTS = {"mri_07": -1.0, "mri_30": -0.8, "mri_69": -0.6, "pet_12": -0.9, "pet_55": -0.7}
RATIO_EFFECT = 0.8


def simulated_tables(n=600):
    """Five tables indexed by subject. All have an MRI; about half have PET, and half CSF."""
    rng = np.random.default_rng(0)
    subjects = pd.Index([f"S{i:04}" for i in range(n)], name="subject")
    stage = rng.standard_normal((n, 1))

    def regions(prefix):
        values = -0.5 * stage + np.sqrt(0.75) * rng.standard_normal((n, 93))
        return pd.DataFrame(values, subjects, [f"{prefix}_{j:02}" for j in range(1, 94)])

    mri, pet = regions("mri"), regions("pet")
    levels = [170, 90, 32] * np.exp(stage * [-0.15, 0.2, 0.2] + rng.normal(0, 0.22, (n, 3)))
    csf = pd.DataFrame(levels, subjects, ["abeta42", "t_tau", "p_tau"])
    ratio = csf["p_tau"] / csf["abeta42"]
    decline = mri.join(pet)[list(EFFECTS)] @ pd.Series(EFFECTS)
    decline += RATIO_EFFECT * (ratio - ratio.mean()) / ratio.std()
    errors = rng.multivariate_normal([0, 0, 0], [[4, 2, 2], [2, 4, 3.2], [2, 3.2, 4]], n)
    values = [24, 14, 22] + [-0.5, 1.2, 1.8] * (decline.to_numpy()[:, None] + errors)
    scores = pd.DataFrame(values, subjects, ["MMSE", "ADAS1", "ADAS2"])
    pet, csf = (table.sample(frac=0.5, random_state=rng) for table in (pet, csf))
    stages = ["normal", "MCI", "dementia"]
    clinic = decline + errors[:, 0] / 2 + rng.normal(0, 1.5, n)
    course = pd.DataFrame({"diagnosis": pd.cut(clinic, [-np.inf, -1, 2.5, np.inf], labels=stages)})
    converts = 60 * np.exp(-0.25 * decline) * rng.weibull(1.5, n)
    leaves = rng.uniform(12, 96, n)
    # Those who have dementia already cannot convert, so they have no time and no status.
    course["months"] = np.minimum(converts, leaves).where(course["diagnosis"] != "dementia")
    course["converted"] = (1.0 * (converts < leaves)).where(course["months"].notna())
    return 3000 + 400 * mri, 1.2 + 0.1 * pet, csf, scores, course


# 1. Your own tables go here, such as mri = pd.read_csv("mri.csv", index_col="subject").
mri, pet, csf, scores, course = simulated_tables()

# 2. Derive the two tau ratios. The dict is joined by subject; absent subjects become gaps.
csf = csf.assign(t_tau_ratio=csf.t_tau / csf.abeta42, p_tau_ratio=csf.p_tau / csf.abeta42)
tables = {"MRI": mri, "PET": pet, "CSF": csf}

# 3. Compare the methods on held-out subjects. With real data, use more splits.
print("All data below are simulated.\n")
methods = ["Default", "Multi-DISCOM", "DISCOM", "Imputed-Lasso", "Lasso"]
comparison = compare(tables, scores, methods=methods, cv=3, n_repeats=1)
print(comparison, end="\n\n")

# 4. Fit the published estimator, and list what is selected again and again in subsamples.
model = MultiDISCOMCV(moments="pairwise", penalty="l1", ridge=0).fit(tables, scores)
print(model.patterns_, end="\n\n")
stability = stability_selection(model, tables, scores)
frequency = stability.coefficients.pivot(index="predictor", columns="response", values="frequency")
stable = frequency[frequency.max(axis=1) >= 0.6].sort_index()
print("Predictors selected in at least 60% of subsamples for some score")
print(stable.round(2))
print("\nThe simulation's true predictors:", ", ".join([*EFFECTS, "p_tau_ratio"]))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
r2 = comparison.summary(by_response=False)
left.errorbar(r2["r2"], r2.index, xerr=r2["std_error"], fmt="o")
left.set(title="Methods", xlabel="Held-out R², mean of three scores ± standard error")
left.invert_yaxis()
stable.plot.barh(ax=right, width=0.8, legend=False)
right.set(title="Selected most often", xlabel="Selection frequency", ylabel="", xlim=(0, 1))
right.invert_yaxis()
figure.legend(*right.get_legend_handles_labels(), loc="outside right center", frameon=False)
figure.suptitle("Simulated tables of ADNI's shape, not ADNI data")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)

# 5. Fit the diagnosis and the time to conversion together with the scores.
outcomes = scores.join(course)
model = MultiDISCOMCV(families={"months": Survival(event="converted")})
comparison = compare(tables, outcomes, model=model, methods=["Mean-Lasso"], cv=3, n_repeats=1)
print(f"\n{comparison}\n")

# 6. Predict subjects that the fit has not seen.
old, new = outcomes.index[:400], outcomes.index[400:]
model.fit({name: t[t.index.isin(old)] for name, t in tables.items()}, outcomes.loc[old])
unseen = {name: t[t.index.isin(new)] for name, t in tables.items()}
print(model.predict_probabilities(unseen, "diagnosis").head(3).round(2))
print(model.predict_survival(unseen, [24, 60], "months").head(3).round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.calibration(comparison, response="diagnosis", bins=6, ax=left)
plot.survival(model, unseen, outcomes.loc[new], ax=right)
figure.suptitle("Simulated tables of ADNI's shape, not ADNI data")
figure.savefig(Path(__file__).with_name("adni_risks.png"), dpi=100)
