"""How a spreadsheet gets from a linear score to each family's prediction.

Absent predictors make a score uncertain, and a risk is the average over what it may be. Either a
flatter score gives that average closely enough, or the recipe lists the shifts to average over.
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from multidiscom._typing import Floats
from multidiscom.families import Censored, Count, Family, Law, Ordinal, Survival
from multidiscom.families.classes import Classes
from multidiscom.families.links import normal_rule

TOLERANCE = 0.0045  # of a risk, so that it is within half a percentage point between the `_SCORES`
_CHANCE = {
    "logit": expit,
    "probit": ndtr,
    "cloglog": lambda x: -np.expm1(-np.exp(np.minimum(x, 9))),
}
_FORMULA = {"logit": "1 / (1 + EXP(-({})))", "probit": "NORM.S.DIST({}, TRUE)"}
_SCORES = np.linspace(-12, 12, 193)  # every risk from 0 to 1
_MAX_NODES = 100


class Recipe(NamedTuple):
    """The score is `offset` + `factor` × the latent mean. `words` say what to do with it."""

    words: str
    tables: dict[str, pd.DataFrame]
    factor: float = 1.0
    offset: float = 0.0


@singledispatch
def recipe(family: Family, law: Law, name: str, times: Floats | None) -> Recipe:
    """Return that of a response, given the law of one subject with the modalities in question."""
    what = "prediction" if type(family).predict is Family.predict else "mean of its latent response"
    return Recipe(f"The score is the {what}.", {})


@recipe.register
def _(family: Censored, law: Law, name: str, times: Floats | None) -> Recipe:
    words, s = "The predicted mean is score", f"{law.deviation.item():.12g}"
    for sign, gap, limit in zip("+-", ("({} - score)", "(score - {})"), family.limits, strict=True):
        if np.isfinite(limit):
            words += f" {sign} {s} * G({gap.format(f'{limit:.12g}')} / {s})"
    return Recipe(f"{words}, where G(z) = z * NORM.S.DIST(z, TRUE) + NORM.S.DIST(z, FALSE).", {})


@recipe.register
def _(family: Count, law: Law, name: str, times: Floats | None) -> Recipe:
    per = f" * {family.exposure}" * (family.exposure is not None)
    offset = law.hidden.item() / 2 - law.thresholds[0]
    return Recipe(f"The mean count is EXP(score){per}.", {}, 1.0, offset)


@recipe.register
def _(family: Ordinal, law: Law, name: str, times: Floats | None) -> Recipe:
    found, chance = _averaged(family.link, law, [name]), _FORMULA[family.link]
    cuts = found.factor * law.thresholds
    if len(cuts) == 1:
        words = f"The chance of {family.levels[1]} is {chance.format('score')}."
        return found._replace(words=words + found.words, offset=-cuts[0])
    words = f"The chance of each level or a higher one is {chance.format('score - cut')}."
    table = pd.DataFrame({"level": [*map(str, family.levels[1:])], "cut": cuts})
    return Recipe(words + found.words, {"cuts": table} | found.tables, found.factor)


@recipe.register
def _(family: Classes, law: Law, name: str, times: Floats | None) -> Recipe:
    # Each level's own error is half of a contrast's variance, and a difference of scores counts.
    found = _shifts("probit", law.hidden[0], family.latent_names(name), np.sqrt(2))
    nodes, weights = normal_rule([2 * len(family.levels) + 1])
    words = (
        f"The score of {family.levels[family.reference]} is 0. A level's chance is the sum over "
        "the table of nodes of weight * P, where P is the product over the other levels of "
        "NORM.S.DIST(z + SQRT(2) * (its score - the other's score), TRUE)."
    )
    table = pd.DataFrame({"z": nodes[:, 0], "weight": weights})
    return Recipe(words + found.words, {"nodes": table} | found.tables)


@recipe.register
def _(family: Survival, law: Law, name: str, times: Floats | None) -> Recipe:
    names, tables = family.latent_names(name), []
    if several := len(names) > 1:
        found = _shifts(family.link, law.hidden[0], names)
        words = (
            "Go down the baseline table, starting from S = 1 and no hazard. In each row, a cause's "
            "d is the rise in its column * EXP(its score), and D is the sum of the causes' d. Add "
            "S * (1 - EXP(-D)) * d / D to the cause's risk, unless D is 0, and then multiply S by "
            "EXP(-D). That gives the risk of each cause as the first event by that row's time."
        )
    else:
        found = _averaged(family.link, law, names)
        risk = (
            "1 - EXP(-H * EXP(score))" if family.ratio else _FORMULA["probit"].format("cut - score")
        )
        words = f"The risk of the event by each time in the baseline table is {risk}."
    for stratum, b in zip(family.stratum_levels or [""], family.baseline_of, strict=True):
        baseline, step = family.baselines(law)[b], float(f"{family.ends[b] / 10:.1g}")
        at = np.unique(np.arange(step, family.ends[b], step) if times is None else times)
        at = at[at <= family.ends[b]]
        at = np.union1d(at, baseline.grid(at.max())) if several and at.size else at
        if several:
            table = pd.DataFrame(baseline.hazards(at), columns=names)
        else:
            cuts = found.factor * baseline.cuts(at)[:, 0]
            table = pd.DataFrame({"H": np.exp(-cuts)} if family.ratio else {"cut": cuts})
        table.insert(0, "time", at)
        if family.stratum_levels:
            table.insert(0, "stratum", str(stratum))
        tables.append(table)
    words += f" Use the rows of the subject's {family.strata}." * bool(family.stratum_levels)
    whole = {"baseline": pd.concat(tables, ignore_index=True)}
    return found._replace(words=words + found.words, tables=whole | found.tables)


def _smoothed(link: str, spread: float, count: int = _MAX_NODES) -> Floats:
    nodes, weights = normal_rule([count])
    return _CHANCE[link](_SCORES[:, None] + spread * nodes.T) @ weights


def _averaged(link: str, law: Law, names: list[str]) -> Recipe:
    """Flatten one score, by the line that has the least largest error, if that is small enough."""
    from scipy.optimize import minimize  # slow to import

    if not (variance := law.hidden.item()) > 0:
        return Recipe("", {})
    exact, skewed = _smoothed(link, variance**0.5), link == "cloglog"

    def error(line: Floats) -> float:
        return np.abs(_CHANCE[link](line[0] * _SCORES + skewed * line[1]) - exact).max()

    best = minimize(error, [1.0, -0.1], method="Nelder-Mead")
    if best.fun < TOLERANCE:
        return Recipe("", {}, best.x[0], skewed * best.x[1])
    return _shifts(link, law.hidden[0], names)


def _shifts(link: str, hidden: Floats, names: list[str], gain: float = 1.0) -> Recipe:
    """Use the fewest Gauss-Hermite nodes that will do, along each principal axis."""
    variances, axes = np.linalg.eigh(hidden)
    spreads, fewest = np.sqrt(np.maximum(variances, 0)), []
    for spread in gain * spreads:
        exact, counts = _smoothed(link, spread), range(1, _MAX_NODES + 1)
        errors = ((n, np.abs(_smoothed(link, spread, n) - exact).max()) for n in counts)
        fewest.append(next(n for n, error in errors if error < TOLERANCE / (1 + len(names))))
    nodes, weights = normal_rule(fewest)
    if len(nodes) == 1:
        return Recipe("", {})
    table = pd.DataFrame(nodes * spreads @ axes.T, columns=names)
    table.insert(0, "weight", weights, allow_duplicates=True)
    words = (
        " What is absent leaves the score uncertain. So work that out with each row of the table "
        "of shifts added to the score, and add up the answers times their weights."
    )
    return Recipe(words, {"shifts": table})
