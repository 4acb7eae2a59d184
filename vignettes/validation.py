"""The README's analysis, and its figure. Run it as: python vignettes/validation.py"""

from pathlib import Path

import matplotlib.pyplot as plt

import multidiscom as md

data = md.datasets.load_nhanes()
X, Y = data.X, data.Y
model = md.MultiDISCOMCV(modalities=data.modalities).fit(X[::2], Y[::2])
found = md.validate(model, X[1::2], Y[1::2])
print(found.table.query("measure == 'r2'").round(2).to_string(index=False))
print(found.added_value.query("response == 'hdl' and measure == 'r2'").round(3))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
md.plot.patterns(found, max_patterns=5, ax=left)
found.plot(response="hdl", ax=right)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
