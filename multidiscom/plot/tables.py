"""What each figure shows, as plain tables. Nothing here draws, so R draws the same content."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing
from multidiscom.report import fitted
from multidiscom.report.layout import check_limits, split_patterns
from multidiscom.report.terms import response_position

SETTING = ["moments", "penalty", "reweighted", "ridge", "alpha1", "alpha2", "alpha3"]
STANDARD_UNITS = "SD of response per SD of predictor"
DRIFT = 0.05  # the p-value under which a hazard ratio is marked as changing over time
_EFFECTS = ["response", "predictor", "estimate", "lower", "upper", "p_value", "q_value"]
_FAR = 100  # a log ratio, past which an axis would overflow

# A level's brackets end a name, or one part of an interaction. The level may have brackets too.
_LEVEL = re.compile(r"\[.*?\](?=:|$)")


class Content(NamedTuple):
    """A figure's rows in drawing order, its title, and the label of its numeric scale."""

    rows: pd.DataFrame
    title: str
    label: str = ""


class Graph(NamedTuple):
    """A network's nodes on the unit circle, its edges with their end points, and its title."""

    nodes: pd.DataFrame
    edges: pd.DataFrame
    title: str


def patterns(source: Any, max_patterns: int = 20) -> Content:
    """One row per cell: `pattern` (from 0), `modality`, `present`, and the pattern's `n`."""
    check_limits(max_patterns=max_patterns)
    table = getattr(source, "patterns_", getattr(source, "patterns", None))
    if not isinstance(table, pd.DataFrame):
        raise InputError("Pass a fitted model or the result of diagnose(X, Y, modalities).")
    present, counts = split_patterns(table)
    shown = present.iloc[:max_patterns].reset_index(drop=True)
    rows = shown.stack().rename_axis(["pattern", "modality"]).reset_index(name="present")
    rows["n"] = counts.to_numpy()[rows["pattern"]]
    title = f"Missing patterns of {counts.sum():,} subjects"
    if len(shown) < len(present):
        rest = counts.iloc[max_patterns:]
        title += f"\n(not shown: {len(rest):,} rarer patterns, {rest.sum():,} subjects)"
    return Content(rows, title, "subjects")


def tuning(model: Any) -> Content:
    """One row per converged point: `curve`, `lambda_c`, `lambda_b`, `score`, `std_error`,
    `chosen_setting` (its moments, penalty, ridge and weights are the fit's) and `chosen`."""
    _require_tuned(model, "tuning")
    results, best = model.cv_results_.reset_index(drop=True), model.best_index_
    # Lower ranks and averages are tried at one point alone, which stands for them.
    apart = results.get("blended", False) | (results["ridge"].eq(1) & results["lambda_b"].eq(0))
    results = results[(results["rank"] == len(model.schema_.latent_names)) & ~apart]
    if best not in results.index:
        best = results["score"][results["lambda_b"] == model.lambda_b_].idxmin()
    setting = results.groupby(SETTING, sort=False, dropna=False).ngroup()
    # The search lists one curve after another, each with lambda_b falling.
    lambda_c = results["lambda_c"]
    curve = (
        setting.diff().ne(0) | lambda_c.diff().ne(0) | results["lambda_b"].diff().ge(0)
    ).cumsum()
    # Curves from different pilots can share a setting; the chosen one's stage stands for them.
    own = curve[setting == setting[best]].sort_values(key=lambda c: (c - curve[best]).abs())
    nearest = own.groupby(lambda_c).first()
    rows = results[["lambda_c", "lambda_b", "score", "std_error"]].assign(
        curve=curve,
        chosen_setting=curve.isin(nearest),
        chosen=results.index == best,
    )
    usable = results["converged"].astype(bool) & np.isfinite(results["score"])
    rows = rows[usable | rows["chosen"]].sort_values(["curve", "lambda_b"], ignore_index=True)
    title = f"Tuning: {model.moments_} moments, {model.penalty_} penalty, ridge {model.ridge_:.3g}"
    criterion = model.result_.tuning.criterion
    label = "held-out error" if criterion == "cv" else criterion.upper()
    return Content(rows, title, label)


def path(
    model: Any, response: str | int = 0, max_lines: int = 100, max_labels: int = 10
) -> Content:
    """One row per point of each line: `predictor`, `modality`, `lambda_b`, the `standardized`
    coefficient, and whether the line is `labelled`."""
    check_limits(max_lines=max_lines, max_labels=max_labels)
    _require_tuned(model, "path")
    names, lambdas = list(model.schema_.latent_names), model.lambda_path_
    k = response_position(response, names)
    units = fitted.standard_units(model)[k]
    lines = model.coef_path_.reshape(len(lambdas), len(names), -1)[:, k] * units
    # What the chosen fit selected ranks above what enters only further down the path.
    at_choice, peak = np.abs(fitted.coefficient_matrix(model)[k] * units), np.abs(lines).max(axis=0)
    strength = np.where(at_choice > 0, at_choice + peak.max(), peak)
    shown = fitted.largest(strength, max_lines)
    line, step = np.repeat(shown, len(lambdas)), np.tile(np.arange(len(lambdas)), len(shown))
    rows = fitted.coefficient_rows(model, 0 * line + k, line)[["predictor", "modality"]].assign(
        lambda_b=lambdas[step],
        standardized=lines[step, line],
        labelled=np.isin(line, fitted.largest(at_choice, max_labels)),
    )
    cut = _cut(predictors=(len(shown), np.count_nonzero(strength)))
    return Content(rows, f"Coefficient paths: {names[k]}{cut}", STANDARD_UNITS)


def coefficients(model: Any, max_predictors: int = 40, max_responses: int = 30) -> Content:
    """One row per cell, by predictor: `modality`, `predictor`, `response`, `standardized`."""
    check_limits(max_predictors=max_predictors, max_responses=max_responses)
    effects = fitted.coefficient_matrix(model) * fitted.standard_units(model)
    predictors = fitted.strongest_predictors(model, max_predictors)
    strength = np.abs(effects[:, predictors]).max(axis=1, initial=0)
    # A response with no predictor keeps its empty column while there is room.
    responses = fitted.largest(1 + strength, max_responses)
    predictors = predictors[effects[np.ix_(responses, predictors)].any(axis=0)]
    j, k = np.repeat(predictors, len(responses)), np.tile(responses, len(predictors))
    rows = fitted.coefficient_rows(model, k, j).drop(columns="estimate")
    cut = _cut(
        predictors=(len(predictors), np.count_nonzero(effects.any(axis=0))),
        responses=(len(responses), len(effects)),
    )
    return Content(rows, f"Selected coefficients{cut}", STANDARD_UNITS)


def network(model: Any, max_responses: int = 40, max_edges: int = 100) -> Graph:
    """Nodes: `response`, `x`, `y`. Edges, strongest first: `response_1`, `response_2`,
    `partial_correlation`, `x1`, `y1`, `x2`, `y2`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    check_limits(max_responses=max_responses, max_edges=max_edges)
    edges = fitted.residual_edges(model)
    names = pd.Index(model.schema_.latent_names)
    ends = np.column_stack([names.get_indexer(edges[f"response_{i}"]) for i in (1, 2)])
    # Responses enter in the order of their strongest edge; those with none come last.
    kept = np.sort(pd.unique(np.append(ends.ravel(), np.arange(len(names))))[:max_responses])
    shown = np.flatnonzero(np.isin(ends, kept).all(axis=1))[:max_edges]
    first, second = np.searchsorted(kept, ends[shown]).T
    # This ordering puts linked responses side by side, so that few edges cross.
    links = csr_array((np.ones(len(shown)), (first, second)), shape=(len(kept), len(kept)))
    place = np.argsort(reverse_cuthill_mckee(links))
    angle = 2 * np.pi * (place + 0.5) / len(kept)
    x, y = np.sin(angle), np.cos(angle)
    cut = _cut(responses=(len(kept), len(names)), edges=(len(shown), len(edges)))
    return Graph(
        pd.DataFrame({"response": names[kept], "x": x, "y": y}),
        edges.iloc[shown].assign(x1=x[first], y1=y[first], x2=x[second], y2=y[second]),
        f"Residual partial correlations{cut}",
    )


def forest(
    inference: pd.DataFrame,
    model: Any = None,
    responses: Sequence[str] | str | None = None,
    predictors: Sequence[str] | str | None = None,
    max_rows: int = 30,
    fdr: float = 0.05,
) -> Content:
    """One row per interval, grouped by `axis` and response: `response`, `predictor` and its
    `label`, `estimate`, `lower`, `upper`, whether these are a ratio (`is_ratio`), and whether it is
    `significant` at the false discovery rate `fdr`. The model's covariates come after the other
    predictors. The content's label explains any mark on a predictor's."""
    check_limits(max_rows=max_rows)
    check_effects(inference, fdr)
    interval = ["estimate", "lower", "upper"]
    table = inference.reset_index(drop=True)
    for column, wanted in [("response", responses), ("predictor", predictors)]:
        if wanted is not None:
            table = table[_is_named(table[column], wanted)]
    usable = table[np.isfinite(table[interval].to_numpy(dtype=float)).all(axis=1)]
    # The ratio to the width ranks p-values that are so small that they all became 0.
    ratio = usable["estimate"].abs() / (usable["upper"] - usable["lower"])
    covariates = compress(model.schema_.feature_names, model.schema_.is_covariate) if model else []
    adjusted = usable["predictor"].isin(covariates).to_numpy()
    kept = np.sort(np.lexsort((-ratio, usable["p_value"]))[:max_rows])
    response = positions(usable["response"], table["response"].unique(), "response")
    rows = usable.iloc[kept[np.lexsort((adjusted[kept], response[kept]))]]
    rows = rows.reindex(columns=[*_EFFECTS, "scale", "ratio", "ph_p_value"])
    is_ratio, scale = rows["ratio"].notna(), rows["scale"].astype("string").fillna("")
    is_probit = scale.str.contains("probit")
    if model is None:
        # Each response has units of its own, and so an axis of its own.
        per = " per unit of predictor"
        axis = (rows["response"].astype(str) + per).mask(is_probit, scale + "," + per)
    else:
        k = positions(rows["response"], model.schema_.latent_names, "response")
        j = positions(rows["predictor"], model.schema_.feature_names, "predictor")
        units = np.where(is_ratio, model.x_scale_[j], fitted.standard_units(model)[k, j])
        rows[interval] *= units[:, None]
        per = " per SD of predictor"
        axis = pd.Series(STANDARD_UNITS, rows.index).mask(is_probit, f"SD of latent response{per}")
    rows.loc[is_ratio, interval] = np.exp(rows.loc[is_ratio, interval].clip(-_FAR, _FAR))
    drifts = rows["ph_p_value"] < DRIFT
    rows = rows[["response", "predictor", *interval]].assign(
        significant=rows["q_value"] <= fdr,
        label=rows["predictor"].astype(str).mask(drifts, lambda names: names + " *"),
        axis=axis.mask(is_ratio, scale.str.removeprefix("log ") + per),
        is_ratio=is_ratio,
    )
    rows = rows.iloc[np.argsort(pd.factorize(rows["axis"])[0], kind="stable")]
    notes = []
    if len(rows) < len(usable):
        notes.append(f"the {len(rows)} smallest p-values of {len(usable):,}")
    if len(usable) < len(table):
        notes.append(f"{len(table) - len(usable):,} left out for lack of an interval")
    title = "Estimates and confidence intervals" + (f"\n({'; '.join(notes)})" if notes else "")
    label = f"; *: hazards not proportional, p < {DRIFT}" * bool(drifts.any())
    return Content(rows.reset_index(drop=True), title, label)


def check_effects(inference: Any, fdr: float) -> None:
    """Refuse what is not a table of effects, or not a false discovery rate."""
    if not 0 < fdr < 1:
        raise InputError(f"fdr must lie between 0 and 1, not {fdr!r}.")
    if not isinstance(inference, pd.DataFrame) or not set(_EFFECTS) <= set(inference):
        raise InputError("Pass the data frame that multidiscom.infer(model, X, Y) returns.")


def _is_named(names: pd.Series, wanted: Sequence[str] | str) -> pd.Series:
    """Whether each name is wanted, itself or as part of a whole: ``site[b]`` is of ``site``."""
    chosen = [wanted] if isinstance(wanted, str) else list(wanted)
    wholes = names.map(lambda name: _LEVEL.sub("", str(name)))
    positions(chosen, pd.concat([wholes, names]).unique(), str(names.name))
    # A column that has the very name is meant alone.
    return names.isin(chosen) | wholes.isin(set(chosen) - set(names))


def _cut(**counts: tuple[int, int | np.integer]) -> str:
    """A title's second line, which owns up to whatever was left out."""
    parts = [f"{n} of {total:,} {name}" for name, (n, total) in counts.items() if n < total]
    return f"\n(the strongest {', '.join(parts)})" if parts else ""


def _require_tuned(model: Any, figure: str) -> None:
    if not hasattr(model, "cv_results_"):
        raise InputError(f"The {figure} figure needs a fitted MultiDISCOMCV.")


def positions(wanted: Any, names: Any, kind: str) -> np.ndarray:
    """Where each wanted name is among those of some kind. An unknown one is an error."""
    found = pd.Index(names).get_indexer(wanted)
    if (found < 0).any():
        unknown = listing(pd.Index(wanted)[found < 0].unique())
        raise InputError(f"There is no {kind} called {unknown}. Choose from {listing(names)}.")
    return found
