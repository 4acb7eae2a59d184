"""The coverage and the speed of `validate`, on simulated cohorts.

python -m benchmarks.validation coverage [DRAWS]
python -m benchmarks.validation speed
"""

import sys
import time
from typing import Any

import numpy as np
import pandas as pd

import multidiscom as md
from benchmarks.tables import markdown
from multidiscom.performance.cohort import Cohort
from multidiscom.performance.sampling import Sample

FAMILIES = {
    "score": "continuous",
    "ill": "binary",
    "falls": md.Count(),
    "days": md.Survival("died"),
    "time": md.Survival("status", censored=0),
}
MODALITIES = {"clinic": ["x0", "x1"], "scan": ["x2", "x3"]}
HORIZON, SUBJECTS, POPULATION = 0.8, 400, 200_000


def draw(seed: int, n: int) -> pd.DataFrame:
    """Half lack the scan. Each two neighbours share a frailty, and much of their predictors."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n // 2, 5)).repeat(2, axis=0)
    data = pd.DataFrame(0.8 * shared[:, :4] + 0.6 * rng.normal(size=(n, 4))).add_prefix("x")
    eta = (0.6 * data.x0 - 0.6 * data.x2 + 0.7 * shared[:, 4]).to_numpy()
    data.loc[rng.random(n) < 0.5, MODALITIES["scan"]] = np.nan
    one, two = (
        np.c_[rng.uniform(0, 3, n), rng.exponential(np.exp(-eta)), rng.exponential(2, n)][:, :k]
        for k in (2, 3)
    )
    return data.assign(
        score=10 + eta + rng.normal(size=n),
        ill=1 * (eta + rng.logistic(size=n) > 1),
        falls=rng.poisson(np.exp(eta / 2)),
        days=one.min(axis=1),
        died=one.argmin(axis=1),
        time=two.min(axis=1),
        status=two.argmin(axis=1),
    )


def fitted(name: str) -> Any:
    data, family = draw(0, 1000), FAMILIES[name]
    Y = data[[name, *getattr(family, "columns", {}).values()]]
    model = md.MultiDISCOM(lambda_b=0.01, modalities=MODALITIES, families={name: family})
    return model.fit(data.filter(like="x"), Y)


def coverage(draws: int) -> None:
    """Draw cohorts from one large population, whose own measures are the truth."""
    people, rows = draw(1, POPULATION), []
    for name in FAMILIES:
        model, rng = fitted(name), np.random.default_rng(2)
        cohort = Cohort(model.result_, model.schema_.align(people, people, partial=True), HORIZON)
        whole = cohort.targets([name])[name][0]
        truth = whole.skill() | whole.calibration()
        chance, ones = np.where(people.x0 > 0, 3.0, 1.0), np.ones(SUBJECTS)
        for design in ("simple", "weighted", "grouped"):
            hits = dict.fromkeys(truth, 0)
            for _ in range(draws):
                picked, weight, group = (
                    rng.integers(POPULATION, size=SUBJECTS),
                    ones,
                    np.arange(SUBJECTS),
                )
                if design == "weighted":
                    picked = chance.cumsum().searchsorted(rng.uniform(0, chance.sum(), SUBJECTS))
                    weight = 1 / chance[picked]
                if design == "grouped":
                    group = group // 2
                    picked = picked[group] // 2 * 2 + np.arange(SUBJECTS) % 2
                part = whole.take(picked)
                part = type(part)(**vars(part) | {"sample": Sample(weight, group, ones)})
                for measure, found in (part.skill() | part.calibration()).items():
                    lower, upper = part.sample.interval(found, 0.95, measure)
                    hits[measure] += lower <= truth[measure].value <= upper
            shares = {measure: f"{100 * n / draws:.1f}" for measure, n in hits.items()}
            rows.append({"response": name, "design": design} | shares)
    print(markdown(pd.DataFrame(rows).fillna("").to_dict("records")))


def speed() -> None:
    people, rows = draw(1, 100_000), []
    for name in FAMILIES:
        md.validate(model := fitted(name), people[:500])
        start = time.process_time()
        md.validate(model, people)
        rows.append({"response": name, "CPU seconds": f"{time.process_time() - start:.1f}"})
    print(markdown(rows))


if __name__ == "__main__":
    speed() if sys.argv[1:] == ["speed"] else coverage(int([*sys.argv, 1000][2]))
