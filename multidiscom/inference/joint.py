"""What needs several of `infer`'s estimates at once: their covariance, and one test of them all."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inference.arguments import aligned
from multidiscom.inference.effects import positions, regressions
from multidiscom.inference.regressions import Estimates
from multidiscom.inputs.messages import listing
from multidiscom.tuning.workers import one_blas_thread


def effect_covariance(
    model: Any, X: Any, Y: Any, *, sample_weight: Any = None, groups: Any = None
) -> pd.DataFrame:
    """Return the covariance of the estimates that `infer` gives.

    Parameters
    ----------
    model, X, Y, sample_weight, groups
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
    data = aligned(model, X, Y, sample_weight, groups)
    fits = regressions(model, data, positions(None, data.schema))
    influence = np.zeros((fits.table.copies.size, *fits.reason.shape))
    with one_blas_thread():
        for found in fits:
            influence[:, found.predictors[:, None], found.responses] = found.influence
    influence *= np.where(fits.reason == "", fits.table.units, np.nan)
    flat = influence.reshape(len(influence), -1)
    labels = pd.MultiIndex.from_product(
        (data.schema.feature_names, data.schema.latent_names), names=("predictor", "response")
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
) -> pd.DataFrame:
    """Test that some predictors have no effect on some responses, given the other predictors.

    The statistic is the squared length of `infer`'s estimates over what chance would give. It
    never inverts their estimated covariance, so the coefficients may outnumber the rows or groups.

    Parameters
    ----------
    model, X, Y, sample_weight, groups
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
    data = aligned(model, X, Y, sample_weight, groups)
    wanted = positions(predictors, data.schema)
    named = _response_positions(responses, data.schema.response_names)
    tested = np.flatnonzero(np.isin(data.schema.layout.owner, named))
    fits = regressions(model, data, wanted)
    with one_blas_thread():
        every = list(fits)
    why, names = fits.reason[np.ix_(wanted, tested)], np.array(data.schema.feature_names)[wanted]
    reason = "; ".join(
        f"{cause} ({listing(names[(why == cause).any(axis=1)].tolist(), 4)})"
        for cause in dict.fromkeys(why[why != ""])
    )
    numbers = (np.nan,) * 4
    if not reason:
        # A large regression's estimates come in batches.
        fitted = [list(batches) for _, batches in groupby(every, lambda found: id(found.precision))]
        blocks = [[_whitened(each, k) for each in fitted if k in each[0].responses] for k in tested]
        numbers = _f_test([_stacked(block) for block in blocks], fits.table.copies)
    columns = ["statistic", "df", "df_denominator", "p_value", "reason"]
    return pd.DataFrame([(*numbers, reason)], columns=columns)


def _response_positions(responses: Any, names: list[str]) -> Ints:
    if responses is None:
        return np.arange(len(names))
    lookup: dict[Any, int] = {key: k for k, name in enumerate(names) for key in (k, name)}
    given = [responses] if np.isscalar(responses) else list(responses)
    unknown = [key for key in given if isinstance(key, bool | np.bool_) or key not in lookup]
    if unknown or not given:
        raise InputError(
            f"responses must list their names or positions; got {listing(unknown) or 'none'}."
        )
    return np.unique([lookup[key] for key in given])


class _Block(NamedTuple):
    """Some estimates, with what `Estimates` says of each along the last axis."""

    slopes: Floats
    influence: Floats
    freedom: Floats
    retained: Floats


def _whitened(batches: list[Estimates], response: np.intp) -> _Block:
    """Return a response's estimates, turned so as to be uncorrelated under constant spread."""
    k, places = (
        batches[0].responses.tolist().index(response),
        np.hstack([b.places for b in batches]),
    )
    turn = np.linalg.inv(np.linalg.cholesky(batches[0].precision[np.ix_(places, places)]))
    block = _stacked(
        [_Block(*(getattr(found, name)[..., k] for name in _Block._fields)) for found in batches]
    )
    return block._replace(slopes=block.slopes @ turn.T, influence=block.influence @ turn.T)


def _stacked(blocks: list[_Block]) -> _Block:
    return _Block(*(np.hstack(parts) for parts in zip(*blocks, strict=True)))


def _f_test(responses: list[_Block], copies: Floats) -> tuple[float, float, float, float]:
    """Average the responses' ratios of squared length to variance, and match it to an F law."""
    sizes = [np.linalg.norm(block.influence) for block in responses]
    scaled = [b._replace(influence=b.influence / s) for b, s in zip(responses, sizes, strict=True)]
    ratios = [b.slopes @ b.slopes / s**2 for b, s in zip(responses, sizes, strict=True)]
    df, denominator = _degrees(_stacked(scaled), copies)
    # An F law's mean is about 1 + 2 / its denominator, which the average must share.
    means = [1 + 2 / _degrees(block, copies)[1] for block in responses]
    statistic = float(np.mean(np.divide(ratios, means))) * (1 + 2 / denominator)
    return statistic, df, denominator, float(fdtrc(df, denominator, statistic))


def _degrees(block: _Block, copies: Floats) -> tuple[float, float]:
    """Return Satterthwaite's degrees of freedom of a squared length, and of its estimated mean."""
    influence, freedom = block.influence, block.freedom.mean()
    lengths = (influence**2).sum(axis=1)
    trace, own = lengths.sum(), (lengths**2 / copies).sum()
    products = (
        influence.T @ influence if block.slopes.size < len(copies) else influence @ influence.T
    )
    # Pairs of distinct units estimate tr(V)² and tr(V²) without the noise of their own squares.
    similarity = ((products**2).sum() - own) / (trace**2 - own)
    similarity -= 1 / (copies.sum() - 1) ** 2  # which they have merely by adding up to zero
    df = 1 / np.clip(similarity, 1 / block.slopes.size, 1)
    scatter = max(own - trace**2 / copies.sum(), 1e-300)
    return df, np.clip(2 * block.retained.mean() * trace**2 / scatter, freedom, freedom * df)
