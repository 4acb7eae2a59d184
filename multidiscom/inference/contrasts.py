"""The mean or the risk if everyone had one value of a variable, against another value."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from multidiscom._guards import NEGLIGIBLE
from multidiscom._typing import Floats, Mask
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError, warn
from multidiscom.inference import reasons
from multidiscom.inference.arguments import aligned
from multidiscom.inference.curved import with_curves
from multidiscom.inference.design import variable_named, widened
from multidiscom.inference.moves import Move, readers
from multidiscom.inference.reasons import NoEstimateError
from multidiscom.inference.regression import Means, Regression
from multidiscom.inference.regressions import Regressions
from multidiscom.inference.wald import intervals, p_values
from multidiscom.inference.wording import describe
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing
from multidiscom.inputs.variables import Settings, Variable
from multidiscom.tuning.workers import one_blas_thread

_NUMBERS = [
    *("mean", "reference_mean", "difference", "std_error", "difference_lower", "difference_upper"),
    *("p_value", "ratio", "ratio_lower", "ratio_upper", "p_subgroups", "p_subgroups_ratio"),
]


def contrast(
    model: Any,
    X: Any,
    Y: Any,
    variable: str | int,
    values: Any = None,
    *,
    by: str | int | None = None,
    horizon: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
) -> pd.DataFrame:
    """Compare the mean or the risk with everyone set to each value of a variable.

    The regression is that of `infer`. Each subject keeps their other predictors, and the
    predictions are averaged over all subjects, whatever modalities they have. The difference is
    causal only if those predictors hold every confounder, and nothing that the variable causes.

    Parameters
    ----------
    model, X, Y, horizon, level, sample_weight, groups, strata
        As in `infer`.
    variable : str or int
        A column of X, or a formula's variable, which moves in all its terms.
    values : sequence or None, default=None
        Two or more values or levels. The first is the reference. None is all of a factor's
        levels, or both values of a number that has two. A grid gives a dose-response curve,
        which can bend only if the model can.
    by : str, int or None, default=None
        A factor, or a predictor with two values, whose subgroups are averaged apart. If no term
        has both it and `variable`, their products are added, so that the subgroups can differ.

    Returns
    -------
    DataFrame
        A row for each `response`, any `subgroup`, and each `value` of the `variable` but the
        `reference`. `measure` says what is averaged, over `n` subjects. Then come its `mean` and
        `reference_mean`; their `difference`, with `std_error`, `difference_lower`,
        `difference_upper` and `p_value`; and their `ratio`, with `ratio_lower` and `ratio_upper`,
        unless the response can be negative. With `by`, `p_subgroups` tests that this difference
        is the same in every subgroup, and `p_subgroups_ratio` that the ratio is. `reason` says
        why a row has no numbers.

    Warns
    -----
    DataWarning
        If a row has a `reason`, or a value lies outside the data.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> contrast(model, data.X, data.Y, "age", [30, 50])["value"].tolist()
    [50.0, 50.0, 50.0, 50.0]
    """
    level, data = parameters.level(level), aligned(model, X, Y, sample_weight, groups, strata)
    moved = variable_named(data, variable, "variable")
    subgroups, members = [""], np.ones((1, len(data.X)), bool)
    kept = np.empty(0, np.intp)
    if by is not None:
        divider = variable_named(data, by, "by")
        if divider.name == moved.name:
            raise InputError(f"by must be another predictor than {moved.name!r}.")
        (subgroups, members), kept = _subgroups(data, divider), divider.columns
    data = with_curves(data, model.result_, moved.columns, kept)
    if by is not None:
        moved = variable_named(data, moved.name, "variable")
        data = _crossed(data, moved, divider, subgroups, members)
    moved = variable_named(data, moved.name, "variable")
    settings = _settings(moved, values)
    count, columns = len(settings.values), moved.columns
    changes = np.ptp([settings.at(k) for k in range(count)], axis=0)
    wanted = columns[(changes > 0).any(axis=0) | np.isnan(changes).all(axis=0)]
    if not wanted.size:
        raise InputError(f"No term of the model tells these values of {moved.name!r} apart.")
    fits = Regressions(model.result_, data, wanted, horizon, np.r_[kept, columns])
    fits.source[columns] = fits.source[wanted[0]]  # so that one regression has all its terms
    move = Move(moved.name, wanted[0], columns, settings, tuple(range(count)), True)
    members, q = members[:, fits.table.rows], fits.reason.shape[1]
    numbers = np.full((len(_NUMBERS), q, len(subgroups), count - 1), np.nan)
    reason = np.full(numbers.shape[1:], "", object)
    with one_blas_thread():
        for fit in dict.fromkeys(fit for fit, _, _ in fits):
            try:
                numbers[:, fit.responses] = _compare(fit, move, members, level)
            except NoEstimateError as error:
                reason[fit.responses] = str(error)
    reason[(reason == "") & np.isnan(numbers[_NUMBERS.index("p_value")])] = reasons.UNSTABLE
    for j, k in np.argwhere(fits.reason[wanted] != ""):
        reason[k] = fits.reason[wanted[j], k]
    numbers[:, reason != ""] = np.nan
    signed = np.take([(each.y.value < 0).any() for each in fits.outcomes], data.schema.layout.owner)
    numbers[np.ix_(np.char.find(_NUMBERS, "ratio") >= 0, signed)] = np.nan
    measures = [m for each in fits.outcomes for m in each.averaged]
    parts = {
        "response": np.array(data.schema.latent_names, object)[:, None, None],
        "subgroup": np.array(subgroups, object)[:, None],
        "variable": moved.name,
        "value": settings.values[1:],
        "reference": settings.values[0],
        "measure": np.array(measures, object)[:, None, None],
        "n": (members @ fits.table.subjects).round().astype(int)[:, None],
        **dict(zip(_NUMBERS, numbers, strict=True)),
        "reason": reason,
    }
    frame = pd.DataFrame({k: np.broadcast_to(v, reason.shape).ravel() for k, v in parts.items()})
    words = f"Predictions were averaged with everyone's {moved.name} set to each value"
    if by is not None:
        words += f", within the levels of {divider.name}, which were compared by a Wald test"
    describe(frame, fits, level, words)
    if causes := list(dict.fromkeys(reason[reason != ""])):
        lost = f"{(reason != '').sum():,} of {reason.size:,} contrasts have no estimate"
        warn(f"{lost}: {'; '.join(causes)}.")
    return frame.drop(columns=["subgroup", *_NUMBERS[-2:]] * (by is None))


def _settings(variable: Variable, values: Any) -> Settings:
    """Return the settings that were asked for, if they can be compared."""
    name = variable.name
    settings = variable.settings(
        None if values is None else np.array(values, object).ravel().tolist()
    )
    if len(set(settings.values)) < max(len(settings.values), 2):
        raise InputError(f"values must list two or more values of {name!r}, each once.")
    if settings.seen:
        low, high = settings.seen
        if beyond := [value for value in settings.values if not low <= value <= high]:
            message = f"{name!r} runs from {low:g} to {high:g}, so {listing(beyond)} extrapolates."
            warn(message)
    return settings


def _subgroups(data: Dataset, by: Variable) -> tuple[list[str], Mask]:
    """Return the subgroups' names and rows. A row's is the setting that leaves it as it is."""
    settings, own = by.settings(), data.X[:, by.columns]
    if not settings.values:
        raise InputError(
            f"by must be a factor or have two values, and {by.name!r} is neither. Cut it into a "
            "factor, and fit again."
        )
    each = range(len(settings.values))
    same = (np.isclose(settings.at(k), own, NEGLIGIBLE) | np.isnan(own) for k in each)
    members = np.array([cells.all(axis=1) for cells in same])
    members &= members.sum(axis=0) == 1
    names = [f"{by.name} = {v if isinstance(v, str) else format(v, 'g')}" for v in settings.values]
    if (present := members @ data.weights > 0).sum() < 2:
        raise InputError(f"These rows have fewer than two subgroups of {by.name!r}.")
    return np.compress(present, names).tolist(), members[present]


def _crossed(
    data: Dataset, moved: Variable, by: Variable, subgroups: list[str], members: Mask
) -> Dataset:
    """Add the products of a variable's own columns with the subgroups, unless a term has both."""
    if np.isin(moved.columns, by.columns).any():
        return data
    shared, names = readers(data), data.schema.feature_names
    own = [c for c in moved.columns.tolist() if len(shared.get(c, ())) < 2] or list(moved.columns)
    flags = np.where(members.any(axis=0), members[1:], np.nan)
    return widened(
        data,
        lambda X: np.hstack([X[:, own] * flag[:, None] for flag in flags]),
        [f"{names[c]}:{subgroup}" for subgroup in subgroups[1:] for c in own],
        [np.array([c]) for _ in flags for c in own],
    )


def _compare(fit: Regression, move: Move, members: Mask, level: float) -> Floats:
    """Return the `_NUMBERS`, by response, subgroup and value."""
    size, count = len(members), len(move.between)
    each = zip(*(fit.means(move, among, members.sum(0) > 0) for among in members), strict=True)
    means = Means(*(np.concatenate(parts, axis=-2) for parts in each))
    steps, logs = _against_first(count), means.logged()
    within = np.kron(np.eye(size), steps).astype(float)
    differences, ratios = (fit.compared(m, within).numbers for m in (means, logs))
    with np.errstate(over="ignore"):
        ratio, _, *bounds = np.exp(intervals(ratios, 1.0, level))
    found = [
        *((within * sign > 0) @ means.values for sign in (1, -1)),
        *intervals(differences, 1.0, level),
        *(p_values(differences), ratio, *bounds),
        *(np.tile([_alike(fit, m, size, s) for s in steps], (size, 1)) for m in (means, logs)),
    ]
    return np.reshape(found, (len(found), size, count - 1, -1)).transpose(0, 3, 1, 2)


def _against_first(count: int) -> Floats:
    return np.c_[-np.ones(count - 1), np.eye(count - 1)]


def _alike(fit: Regression, means: Means, size: int, step: Floats) -> Floats:
    """Return each response's p-value that a difference is the same in all subgroups.

    Wald's statistic is referred to Hotelling's law, which allows for the variances' own noise.
    """
    p_value, df = np.full(fit.responses.size, np.nan), size - 1
    if df:
        found = fit.compared(means, np.kron(_against_first(size), step).astype(float))
        freedom = found.freedom.min(axis=0)
        for k in np.flatnonzero(np.isfinite(found.errors).all(axis=0) & (freedom >= df)):
            values, influence, left = (
                found.values[:, k],
                found.influence[..., k],
                freedom[k] - df + 1,
            )
            wald = values @ np.linalg.pinv(influence.T @ influence) @ values
            p_value[k] = fdtrc(df, left, wald * left / (freedom[k] * df))
    return p_value
