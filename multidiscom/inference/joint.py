"""What needs several of `infer`'s estimates at once: their covariance, and one test of them all."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from multidiscom._guards import NEGLIGIBLE
from multidiscom._typing import Floats
from multidiscom.inference.arguments import aligned, looked_up, positions
from multidiscom.inference.curved import own_columns, with_curves
from multidiscom.inference.regression import Estimates
from multidiscom.inference.regressions import Regressions
from multidiscom.inputs.messages import listing
from multidiscom.tuning.workers import one_blas_thread


def effect_covariance(
    model: Any, X: Any, Y: Any, *, sample_weight: Any = None, groups: Any = None, strata: Any = None
) -> pd.DataFrame:
    """Return the covariance of the estimates that `infer` gives.

    Parameters
    ----------
    model, X, Y, sample_weight, groups, strata
        As in `infer`.

    Returns
    -------
    DataFrame
        Rows and columns are labelled by predictor and response, in the order of `infer`'s rows.
        The diagonal is the square of its `std_error`. An effect with no estimate has NaN.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> effect_covariance(model, data.X, data.Y).shape
    (124, 124)
    """
    data = aligned(model, X, Y, sample_weight, groups, strata)
    wanted, schema = positions(None, data.schema), data.schema
    fits = Regressions(model.result_, with_curves(data, model.result_), wanted)
    influence = np.zeros((fits.table.copies.size, *fits.reason.shape))
    with one_blas_thread():
        for fit, some, found in fits:
            influence[:, some[:, None], fit.responses] = found.influence
    influence *= np.where(fits.reason == "", fits.table.units, np.nan)
    flat = influence[:, wanted].reshape(len(influence), -1)
    labels = pd.MultiIndex.from_product(
        (schema.feature_names, schema.latent_names), names=("predictor", "response")
    )
    return pd.DataFrame(flat.T @ flat, labels, labels)


def joint_test(
    model: Any,
    X: Any,
    Y: Any,
    predictors: Any,
    responses: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
) -> pd.DataFrame:
    """Test that some predictors have no effect on some responses, given the other predictors.

    The statistic is the squared length of `infer`'s estimates over what chance would give. It
    never inverts their estimated covariance, so the coefficients may outnumber the rows or groups.

    Parameters
    ----------
    model, X, Y, sample_weight, groups, strata
        As in `infer`.
    predictors : label or sequence
        Names or positions of columns of X, or names of modalities or of a formula's terms or
        variables. A factor stands for all its levels, and a spline for all its columns.
    responses : label, sequence or None, default=None
        Names or positions of responses. None is all of them. Classes stand for every contrast.

    Returns
    -------
    DataFrame
        One row: the F `statistic`, its `df` and `df_denominator`, which need not be whole,
        `p_value` and `reason`. If any of the effects has no estimate, the numbers are NaN and
        `reason` names the predictors and says why.

    Examples
    --------
    >>> from multidiscom import MultiDISCOM, datasets
    >>> data = datasets.load_nhanes()
    >>> model = MultiDISCOM(modalities=data.modalities).fit(data.X, data.Y)
    >>> list(joint_test(model, data.X, data.Y, "dxa"))
    ['statistic', 'df', 'df_denominator', 'p_value', 'reason']
    """
    data = aligned(model, X, Y, sample_weight, groups, strata)
    wanted = positions(predictors, data.schema)
    lookup = {key: k for k, name in enumerate(data.schema.response_names) for key in (k, name)}
    named = looked_up(responses, lookup, "responses must list their names or positions")
    tested = np.flatnonzero(np.isin(data.schema.layout.owner, named))
    every = positions(None, data.schema)
    data = with_curves(data, model.result_, wanted, every)
    wanted = own_columns(data, wanted, every.size)
    fits = Regressions(model.result_, data, wanted)
    blocks: dict[int, list[Estimates]] = {k: [] for k in tested.tolist()}
    with one_blas_thread():
        for fit, batches in groupby(fits, lambda batch: batch[0]):
            _, some, parts = zip(*batches, strict=True)
            found, places = (
                _stacked(parts, -2),
                (np.hstack(some)[:, None] == fit.regressors).argmax(1),
            )
            # This turns the estimates so that they are uncorrelated under constant spread.
            root = np.linalg.cholesky(fit.equation.regressors.precision[np.ix_(places, places)])
            turn = np.linalg.inv(root).T
            for k, response in enumerate(fit.responses.tolist()):
                values, influence, *rest = (each[..., k] for each in found)
                blocks.get(response, []).append(Estimates(values @ turn, influence @ turn, *rest))
    why, names = fits.reason[np.ix_(wanted, tested)], np.array(data.schema.feature_names)[wanted]
    reason = "; ".join(
        f"{cause} ({listing(names[(why == cause).any(axis=1)].tolist(), 4)})"
        for cause in dict.fromkeys(why[why != ""])
    )
    numbers = (np.nan,) * 4
    if not reason:
        numbers = _f_test([_stacked(each, -1) for each in blocks.values()], fits.table.copies)
    columns = ["statistic", "df", "df_denominator", "p_value", "reason"]
    return pd.DataFrame([(*numbers, reason)], columns=columns)


def _stacked(parts: Sequence[Estimates], axis: int) -> Estimates:
    return Estimates(*(np.concatenate(each, axis) for each in zip(*parts, strict=True)))


def _f_test(responses: list[Estimates], copies: Floats) -> tuple[float, float, float, float]:
    """Average the responses' ratios of squared length to variance, and match it to an F law."""
    sizes = [np.linalg.norm(block.influence) for block in responses]
    scaled = [b._replace(influence=b.influence / s) for b, s in zip(responses, sizes, strict=True)]
    ratios = [b.values @ b.values / s**2 for b, s in zip(responses, sizes, strict=True)]
    df, denominator = _degrees(_stacked(scaled, -1), copies)
    # An F law's mean is about 1 + 2 / its denominator, which the average must share.
    means = [1 + 2 / _degrees(block, copies)[1] for block in responses]
    statistic = float(np.mean(np.divide(ratios, means))) * (1 + 2 / denominator)
    return statistic, df, denominator, float(fdtrc(df, denominator, statistic))


def _degrees(block: Estimates, copies: Floats) -> tuple[float, float]:
    """Return Satterthwaite's degrees of freedom of a squared length, and of its estimated mean."""
    influence, freedom, count = block.influence, block.freedom.mean(), block.values.size
    lengths = (influence**2).sum(axis=1)
    trace, own = lengths.sum(), (lengths**2 / copies).sum()
    products = influence.T @ influence if count < len(copies) else influence @ influence.T
    # Pairs of distinct units estimate tr(V)² and tr(V²) without the noise of their own squares.
    similarity = ((products**2).sum() - own) / (trace**2 - own)
    similarity -= 1 / (copies.sum() - 1) ** 2  # which they have merely by adding up to zero
    df = 1 / np.clip(similarity, 1 / count, 1)
    scatter = max(own / trace**2 - 1 / copies.sum(), NEGLIGIBLE / copies.sum())
    return df, np.clip(2 * block.retained.mean() / scatter, freedom, freedom * df)
