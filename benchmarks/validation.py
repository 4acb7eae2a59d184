"""The coverage and the speed of `validate`, on simulated cohorts.

python -m benchmarks.validation coverage [DRAWS]
python -m benchmarks.validation small [DRAWS]
python -m benchmarks.validation entry [DRAWS]
python -m benchmarks.validation speed
"""

import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import multidiscom as md
from benchmarks.tables import markdown
from multidiscom.clinic.validation import MIN_EVIDENCE
from multidiscom.families import Record
from multidiscom.performance.cohort import Cohort
from multidiscom.performance.sampling import Sample
from multidiscom.performance.targets import Target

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


def population(name: str, people: pd.DataFrame) -> Target:
    model = fitted(name)
    cohort = Cohort(model.result_, model.schema_.align(people, people, partial=True), HORIZON)
    return cohort.targets([name])[name][0]


def covered(whole: Target, parts: Iterable[Target]) -> dict[str, str]:
    """The percentage of draws with intervals, and of intervals that hold the population's value."""
    truth, hits = whole.skill() | whole.calibration(), []
    for part in parts:
        hits.append(hit := dict.fromkeys(truth, np.nan))
        if part.evidence >= MIN_EVIDENCE:
            for measure, found in (part.skill() | part.calibration()).items():
                lower, upper = part.sample.interval(found, 0.95, measure)
                if not np.isnan(lower):
                    hit[measure] = float(lower <= truth[measure].value <= upper)
    table = pd.DataFrame(hits)
    shares = {"given": table.notna().any(axis=1).mean(), **table.mean()}
    return {name: f"{100 * share:.1f}" for name, share in shares.items()}


def sampled(whole: Target, rows: Any, weight: Any = 1.0, size: int = 1) -> Target:
    """Some rows, with their weights, in groups of one size."""
    ones = np.ones(len(rows))
    sample = Sample(weight * ones, np.arange(len(rows)) // size, ones, ones)
    return replace(whole.take(rows), sample=sample)


def show(rows: list[dict[str, Any]]) -> None:
    print(markdown(pd.DataFrame(rows).fillna("").astype(str).to_dict("records")))


def coverage(draws: int) -> None:
    """Draw cohorts from one large population, whose own measures are the truth."""
    people, rows = draw(1, POPULATION), []
    chance = np.where(people.x0 > 0, 3.0, 1.0)
    for name in FAMILIES:
        whole, rng, shape = population(name, people), np.random.default_rng(2), (draws, SUBJECTS)
        simple = rng.integers(POPULATION, size=shape)
        uneven = chance.cumsum().searchsorted(rng.uniform(0, chance.sum(), shape))
        pairs = rng.integers(POPULATION, size=shape)[:, : SUBJECTS // 2].repeat(2, axis=1) // 2 * 2
        designs = {
            "simple": [sampled(whole, own) for own in simple],
            "weighted": [sampled(whole, own, 1 / chance[own]) for own in uneven],
            "grouped": [sampled(whole, own + np.arange(SUBJECTS) % 2, size=2) for own in pairs],
        }
        rows += [{"response": name, "design": k} | covered(whole, v) for k, v in designs.items()]
    show(rows)


def small(draws: int) -> None:
    """One missing pattern of a few subjects."""
    people, rows = draw(1, POPULATION).query("x2.isna()"), []
    for name in FAMILIES:
        whole, rng = population(name, people), np.random.default_rng(2)
        for n in (30, 60):
            parts = (sampled(whole, own) for own in rng.integers(len(people), size=(draws, n)))
            rows.append({"response": name, "subjects": n} | covered(whole, parts))
    show(rows)


def entry(draws: int) -> None:
    """Some enter late, if they last so long. The truth is that of everyone, from time zero."""
    people, rows = draw(1, POPULATION), []
    for name in ("days", "time"):
        whole, rng = population(name, people), np.random.default_rng(2)
        for late in (0.5, 1.0):
            start = rng.uniform(0, HORIZON / 2, POPULATION) * (rng.random(POPULATION) < late)
            seen = replace(whole, y=Record(whole.y.value, {**whole.y.marks, "entry": start}))
            entered = np.flatnonzero(whole.y.value > start)
            for n in (60, SUBJECTS):
                parts = [sampled(seen, own) for own in rng.choice(entered, (draws, n))]
                rows.append({"response": name, "late": late, "subjects": n} | covered(whole, parts))
                among = covered(sampled(seen, entered), parts)["concordance"]
                rows[-1]["concordance among entrants"] = among
    show(rows)


def speed() -> None:
    people, rows = draw(1, 100_000), []
    for name in FAMILIES:
        md.validate(model := fitted(name), people[:500])
        start = time.process_time()
        md.validate(model, people)
        rows.append({"response": name, "CPU seconds": f"{time.process_time() - start:.1f}"})
    print(markdown(rows))


if __name__ == "__main__":
    run = {each.__name__: each for each in (coverage, small, entry)}
    speed() if sys.argv[1:] == ["speed"] else run[sys.argv[1]](int([*sys.argv, 1000][2]))
