"""What becomes of an effect if values are missing not at random."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError, warn
from multidiscom.inference import reasons
from multidiscom.inference.arguments import aligned, positions
from multidiscom.inference.curved import with_curves
from multidiscom.inference.design import variable_named
from multidiscom.inference.effects import caution, tabulate
from multidiscom.inference.imputed import Imputed
from multidiscom.inference.information import TOLERANCE
from multidiscom.inference.moves import readers
from multidiscom.inference.reasons import NoEstimateError
from multidiscom.inference.regression import Estimates, Regression
from multidiscom.inference.regressions import Regressions
from multidiscom.inference.shares import MAX_FILLED
from multidiscom.inference.shifts import Shifted
from multidiscom.inference.wald import intervals
from multidiscom.inference.wording import describe
from multidiscom.inputs import Dataset
from multidiscom.inputs.order import sorted_rows
from multidiscom.tuning.workers import one_blas_thread


def sensitivity(
    model: Any,
    X: Any,
    Y: Any,
    predictor: Any,
    shifted: str,
    shifts: Any,
    *,
    level: float = 0.95,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
) -> pd.DataFrame:
    """Estimate an effect if one column's missing values lie above what the model expects.

    `infer` takes a missing value to be like those of subjects who are otherwise the same. Here it
    is that plus a shift, as in the delta adjustment of multiple imputation. The result is
    the same in every run.

    Parameters
    ----------
    model, X, Y, level, sample_weight, groups, strata
        As in `infer`.
    predictor : label or sequence
        Whose effects to report, as in `infer`'s `predictors`.
    shifted : str
        The name of a response, or of a number that is one column of the design.
    shifts : sequence of float
        In that column's units or, for a response that has none, on the `scale` of its estimates,
        such as log odds. A negative one lowers its missing values.

    Returns
    -------
    DataFrame
        `infer`'s rows for each `shift` of the `shifted` column, without the average `effect`.
        `tipping_shift` is the shift nearest to zero at which the interval starts or ceases to
        hold zero. It is NaN if none lies between zero and the shifts.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> sensitivity(model, data.X, data.Y, "bmi", "hdl", [0, 5])["shift"].unique().tolist()
    [0.0, 5.0]
    """
    level, data = parameters.level(level), aligned(model, X, Y, sample_weight, groups, strata)
    sizes = np.asarray(pd.to_numeric(np.ravel(shifts), errors="coerce"), float)
    if not (sizes.size and np.isfinite(sizes).all()):
        raise InputError(f"shifts must list one or more numbers; got {shifts!r}.")
    wanted, data = positions(predictor, data.schema), with_curves(data, model.result_)
    column, p, tried = _column(data, shifted), data.X.shape[1], np.union1d(sizes, 0.0).tolist()
    fits = Regressions(model.result_, data, wanted)
    fits.also = [column] * (column < p)
    if fits.table.observed[column].all() or not fits.table.usable[column]:
        raise InputError(f"{shifted!r} has no missing values to shift, or too few others.")
    tipping, reason, each = np.full(fits.reason.shape, np.nan), fits.reason, []
    order, grid = sorted_rows(data.take(fits.table.rows)), _grid(sizes, fits.table.scale[column])
    with one_blas_thread():
        batches, lost = list(fits), np.full(reason.shape, "", object)
        for fit, some, found in batches:
            own = dict.fromkeys(tried, found)
            try:
                if column in fit.columns[: fit.regressors.size + fit.responses.size]:
                    at = _shifted(fit, some, column, order)
                    own = {shift: at(shift) for shift in tried}
                    for j, k in np.ndindex(found.values.shape):
                        bounds = partial(_bounds, at, (j, k), level)
                        tipping[some[j], fit.responses[k]] = _tipping(bounds, grid)
            except NoEstimateError as error:
                lost[some[:, None], fit.responses] = str(error)
            except np.linalg.LinAlgError:
                lost[some[:, None], fit.responses] = reasons.UNSTABLE
            each.append((fit, some, own))
    frames, tipping[reason != ""] = [], np.nan
    for shift in sizes.tolist():
        fits.reason = np.where((reason == "") & (shift != 0), lost, reason)
        frame = tabulate(fits, [(fit, some, own[shift]) for fit, some, own in each], wanted, level)
        frame.insert(0, "shift", shift)
        frames.append(frame.assign(shifted=shifted, tipping_shift=tipping[wanted].ravel()))
    frame = pd.concat(frames, ignore_index=True)
    span = f"{sizes.min():g} to {sizes.max():g}"
    words = f"In a sensitivity analysis, the missing values of {shifted} were shifted by {span}"
    describe(frame, fits, level, words)
    if message := caution(frame, fits):
        warn(message)
    return frame


def _column(data: Dataset, name: Any) -> int:
    """Return the place of the shifted column among the predictors and then the latent columns."""
    schema = data.schema
    if name in schema.response_names:
        k = schema.response_names.index(name)
        return data.X.shape[1] + schema.layout.columns[k].start
    variable = variable_named(data, name, "shifted, unless it is a response,")
    if variable.name in schema.levels or variable.columns[0] in readers(data):
        raise InputError(
            f"{name!r} is a factor, or has a curve or a product in this model, so it cannot be "
            "shifted. To keep a number straight, fit shape='linear', with splines for the others."
        )
    return int(variable.columns[0])


def _shifted(fit: Regression, some: Ints, column: int, order: Ints) -> Callable[[float], Estimates]:
    """Return a function that gives the fit's own slopes, plus the change that a shift makes."""
    if fit.columns.size > MAX_FILLED:
        raise NoEstimateError(reasons.DENSE)
    whole = Imputed(fit, column, order) if fit.outcome else Shifted(fit, column)
    values, influence = whole.at(some, 0.0)

    @cache
    def slopes(shift: float) -> Estimates:
        moved = whole.at(some, shift)
        return fit.slopes(some, moved[0] - values, moved[1] - influence)

    return slopes


def _bounds(
    at: Callable[[float], Any], cell: tuple[int, int], level: float, shift: float
) -> Floats:
    return np.array(intervals(at(shift).numbers[:, *cell], 1.0, level)[2:])


def _grid(shifts: Floats, deviation: float) -> list[list[float]]:
    """Return points on each side, outward from zero. An effect need not change monotonically."""
    farthest = max(np.abs(shifts).max() / deviation, 1)
    steps = deviation * 2 ** np.arange(-3, np.log2(farthest), 0.5)
    sides = ((sign, np.maximum(sign * shifts, 0)) for sign in (-1, 1))
    return [(s * np.unique(np.r_[0, own, steps[steps < own.max()]])).tolist() for s, own in sides]


def _tipping(bounds: Callable[[float], Floats], sides: list[list[float]]) -> float:
    """Return the shift nearest to zero at which either end of an interval is zero."""
    roots = []
    for points in sides:
        for a, b in pairwise(points):
            ends = np.flatnonzero(bounds(a) * bounds(b) <= 0)
            close = TOLERANCE * abs(b - a)
            roots += [brentq(lambda s, e=e: bounds(s)[e], a, b, xtol=close) for e in ends]
            if ends.size:
                break
    return float(min(roots, key=abs, default=np.nan))
