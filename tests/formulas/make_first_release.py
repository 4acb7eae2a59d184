"""Write a model whose coding R's differs from, and its predictions. Run it on version 0.1.0."""

from pathlib import Path

import pandas as pd

from multidiscom import MultiDISCOM, from_formula

HERE = Path(__file__).parent

if __name__ == "__main__":
    data = pd.read_csv(HERE / "data.csv")
    formula = "y ~ s/b + a:f + a:g + g:f + I(c > 0):f"
    model = from_formula(formula, data, MultiDISCOM(0.01, 0.01))
    model.save(HERE / "first_release.npz")
    pd.Series(model.predict(data.head(20)), name="y").to_csv(
        HERE / "first_release.csv", index=False
    )
