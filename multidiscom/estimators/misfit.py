"""What each curve misses: the residuals' mean in narrow windows of its predictor.

A penalised spline rounds corners and flattens peaks. Its band covers only if it allows for that
bias, and for the noise in the estimate of it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from multidiscom._typing import Floats
from multidiscom.families.copula import mean_slopes
from multidiscom.inputs import Dataset
from multidiscom.result import Result
from multidiscom.terms.basis import MIN_SUBJECTS

_FEWEST = MIN_SUBJECTS / 3  # in a window that a model keeps, as in a knot


def with_misfits(result: Result, data: Dataset) -> Result:
    """Add the windows of each number that has a band, and more than two values."""
    if not result.term_covariances:
        return result
    data, schema = data.take(np.flatnonzero(data.weights > 0)), result.schema
    each = zip(schema.layout.split(data.records), result.laws(data.X), strict=True)
    slopes = [mean_slopes(*own, law, k) for own, law in each for k in range(len(law.errors))]
    score, information = np.transpose(slopes, (1, 2, 0)) * data.weights[:, None]
    # Rows of one group are taken to be copies, which errs toward wide bands.
    subjects = np.ones(len(score))
    if data.groups is not None:
        unit = pd.factorize(data.groups)[0]
        subjects = 1 / np.bincount(unit)[unit]
    elif result.fitted_params["weight_type"] == "frequency":
        subjects = data.weights
    answered = schema.layout.seen(data.records)[:, schema.layout.owner] * subjects[:, None]
    misfits = {}
    for j in result.term_covariances:
        x = data.X[:, np.argmax(schema.source == j)]
        if np.unique(x[rows := ~np.isnan(x)]).size > 2 and subjects @ rows >= MIN_SUBJECTS:
            kernel, own = _windows(x[rows], subjects[rows]), subjects[rows, None]
            told = kernel @ information[rows]
            told[(told <= 0) | (kernel @ answered[rows] < _FEWEST)] = np.inf
            bias, variance = kernel @ score[rows] / told, kernel**2 @ (score[rows] ** 2 / own)
            places = kernel @ (own * x[rows, None]) / (kernel @ own)
            misfits[j] = np.stack(np.broadcast_arrays(places, bias, variance / told**2))
    return replace(result, misfits=misfits)


def _windows(x: Floats, subjects: Floats) -> csr_array:
    """Return triangular weights on the ranks, in windows that are half their reach apart.

    A reach of n^(-1/3) keeps a corner's bias in step with the noise. Its least is `MIN_SUBJECTS`,
    so that no window, nor a combination of them, is one subject's.
    """
    place, n = np.unique(x, return_inverse=True)[1], subjects.sum()
    mass = np.bincount(place, subjects)
    steps = 2 * int(min(np.cbrt(n), n / MIN_SUBJECTS))
    rank = (steps * (mass.cumsum() - mass / 2) / n)[place]
    windows = np.floor(rank).astype(np.intp) + np.arange(-1, 3)[:, None]
    weight = 1 - np.abs(windows - rank) / 2
    near, rows = np.nonzero((windows >= 0) & (windows <= steps) & (weight > 0))
    kernel = csr_array((weight[near, rows], (windows[near, rows], rows)))
    return kernel[kernel @ subjects >= _FEWEST]
