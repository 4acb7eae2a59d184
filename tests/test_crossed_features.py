"""Every family, with dropout, weights, groups, a formula and a factor, all at once.

What should not matter must move none of `infer`'s estimates by more than its standard error. The
penalised slopes meet that bound in root mean square: one alone can pass it when two candidates that
the folds cannot tell apart change places.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import multidiscom as md

FAMILIES = {
    "continuous": "continuous",
    "censored": md.Censored(upper=1.5),
    "binary": "binary",
    "ordinal": "ordinal",
    "classes": "classes",
    "survival": md.Survival(event="died"),
    "count": "count",
    "causes": md.Survival(event="ending", censored="none", strata="ward"),
}
TERMS = "age * treated + site + scan + log(lab)"
ROLES = {"sample_weight": "weight", "groups": "household"}

pytestmark = pytest.mark.filterwarnings("ignore::multidiscom.DataWarning")


def cohort(family, seed, n=1500):
    """`later` is lost for high scorers at the `first` visit, and a third have no scan."""
    rng = np.random.default_rng(seed)
    household = np.arange(n) // 2
    data = pd.DataFrame(
        {
            "household": household,
            "weight": rng.uniform(0.5, 2, n),
            "age": rng.normal(size=n),
            "treated": rng.integers(0, 2, n),
            "site": rng.choice(["bern", "cork", "oslo"], n, p=[0.5, 0.3, 0.2]),
            "scan": rng.normal(size=n),
            "lab": rng.lognormal(size=n),
            "coin": rng.integers(0, 2, n),
            "noise": rng.normal(size=n),
        }
    )
    signal = data.age * (0.5 + 0.3 * data.treated) + 0.5 * (data.site == "cork") + 0.4 * data.scan
    error = 0.5 * rng.normal(size=n)[household] + rng.logistic(0, 0.5, n)
    z = signal + 0.8 * error + 0.6 * rng.normal(size=n)
    end = rng.uniform(0.5, 6, n)
    later = {
        "censored": z.clip(upper=1.5),
        "binary": pd.Series(np.where(z > 0, "yes", "no")),
        "ordinal": pd.cut(z, [-np.inf, -1, 0.5, np.inf], labels=["low", "mid", "high"]),
        "classes": pd.Series(np.where(z > 0.3, "AD", rng.choice(["CN", "MCI"], n, p=[0.7, 0.3]))),
        "survival": np.exp(z).clip(upper=end),
        "causes": np.exp(z).clip(upper=end),
        "count": np.floor(2 * np.exp(z / 2)),
    }.get(family, z)
    stays = rng.random(n) < expit(1.5 - (signal + error))
    return data.assign(
        first=signal + error,
        later=later.where(stays),
        died=(1.0 * (np.exp(z) <= end)).where(stays),
        scan=data.scan.where(rng.random(n) < 0.67),
        ending=np.where(np.exp(z) <= end, np.where(household % 3, "stroke", "death"), "none"),
        ward=household % 2,
    ).assign(ending=lambda table: table.ending.where(stays))


def analysis(data, family, extra=""):
    """Return the model, and `infer`'s table by response and predictor."""
    families = {"later": FAMILIES[family]}
    formula = f"first + later{extra} ~ {TERMS}"
    model = md.from_formula(formula, data, families=families, **ROLES)
    effects = md.infer(model, data, data, sample_weight=data.weight, groups=data.household)
    return model, effects.set_index(["response", "predictor"])


@cache
def plain(family):
    data = cohort(family, list(FAMILIES).index(family))
    return data, *analysis(data, family)


def slopes(model):
    names = model.schema_.latent_names, model.schema_.feature_names
    return pd.DataFrame(model.coef_, *names).stack()


def moves(after, before, noise):
    return pd.Series({key: abs(after[key] - before[key]) / noise[key] for key in noise.index})


@pytest.mark.parametrize("extra", [" + coin", " + noise"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_response_of_noise_moves_nothing(family, extra):
    data, model, effects = plain(family)
    wider, more = analysis(data, family, extra)
    noise = effects.std_error
    assert noise.notna().all() and slopes(model).abs().max() > 5 * noise.median()
    assert moves(more.estimate, effects.estimate, noise).max() < 1
    assert moves(slopes(wider), slopes(model), noise).pow(2).mean() < 1
    if family not in ("survival", "causes"):
        before, after = (each.predict(data)[:, :2] for each in (model, wider))
        assert (np.abs((after - before).mean(axis=0)) < 0.03).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_names_of_levels_move_nothing(family):
    data, model, effects = plain(family)
    names = {"bern": "Zurich", "cork": "Aarhus", "AD": "z", "CN": "y", "MCI": "x", "low": "top"}
    renamed = data.assign(
        site=data.site.map(lambda level: names.get(level, level)),
        later=data.later.map(lambda level: names.get(level, level)),
    )
    other, again = analysis(renamed, family)
    if family == "classes":
        before = model.predict_probabilities(data).rename(columns=names)
        assert (other.predict_probabilities(renamed) - before).abs().max().max() < 0.03
        return
    # The sites' reference is now cork, so that bern's effect is minus what cork's was.
    cork, bern = (
        next(name for name in each.schema_.feature_names if level in name)
        for each, level in ((model, "cork"), (other, "Zurich"))
    )
    noise = effects.std_error[[key for key in effects.index if "oslo" not in key[1]]]
    shrunk, unshrunk = (
        table.assign(**{cork: -table[bern]}).stack()
        for table in (slopes(other).unstack(), again.estimate.unstack())
    )
    assert moves(unshrunk, effects.estimate, noise).max() < 1
    assert moves(shrunk, slopes(model), noise).pow(2).mean() < 1
