"""What it says about a subject that a modality was not measured, beyond the values that were."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from multidiscom._guards import NEGLIGIBLE, TINY
from multidiscom._typing import Mask
from multidiscom.families.copula import mean_slopes
from multidiscom.inputs import Dataset
from multidiscom.inputs.patterns import modality_presence
from multidiscom.missingness.table import FALSE_ALARM, MIN_ROWS
from multidiscom.result import Result
from multidiscom.tuning.latent import as_numbers

_LARGE = 0.75  # standard deviations of the error, which is an odds ratio of about four
_STEPS = 3  # Newton's


def with_presence(result: Result, data: Dataset, presence: Any) -> Result:
    """Shift the predictions of those who lack a modality, where the rows clearly ask for it.

    A large shift suggests that the response decided who was measured, as it will not for new
    subjects. So "auto" leaves that modality's out.
    """
    lacks, automatic = ~modality_presence(data), isinstance(presence, str)
    wanted = result.fitted_params["moments"] == "likelihood" if automatic else presence
    if not (wanted and lacks.any()):
        return result
    clear = _clear(result, data, lacks)
    deviation = np.sqrt(np.abs(result.residual_covariance.diagonal()))
    while clear.any():
        fit = _shifted(result, data, lacks, clear)
        assert fit.absence is not None
        large = (np.abs(fit.absence) > _LARGE * deviation[:, None]).any(axis=0)
        if not (automatic and large.any()):
            return fit
        clear[:, large] = False
    return result


def _clear(result: Result, data: Dataset, lacks: Mask) -> Mask:
    """Test each response's errors, or those of its stand-in, against each modality's absence."""
    fitted = result.predictor_model.predict(data.X, result.coef)[0]
    # A weight that counts repeated rows enters a variance once, and any other twice.
    repeats = data.groups is None and result.fitted_params["weight_type"] == "frequency"
    subject = np.arange(len(lacks)) if data.groups is None else pd.factorize(data.groups)[0]
    statistics = np.zeros((len(result.coef), lacks.shape[1]))
    for k, y in enumerate(as_numbers(data).Y.T):
        rows = ~np.isnan(y) & (data.weights > 0)
        weight, own = data.weights[rows], lacks[rows]
        root = np.sqrt(weight)[:, None]
        x, both = root * np.c_[np.ones(len(y)), fitted[:, k]][rows], root * np.c_[y[rows], own]
        left = both - x @ np.linalg.lstsq(x, both, NEGLIGIBLE)[0]
        count = weight if repeats else np.ones(weight.size)
        for m in np.flatnonzero(np.minimum(count @ own, count @ ~own) >= MIN_ROWS):
            error, absent = left[:, 0], left[:, 1 + m]
            # The sandwich alone is too small where few rows, all alike, lack the modality.
            sandwich = (np.bincount(subject[rows], error * absent / np.sqrt(count)) ** 2).sum()
            plain = np.sum(error**2) / weight.sum() * np.sum(absent**2 * weight / count)
            statistics[k, m] = (error @ absent) ** 2 / (np.maximum(sandwich, plain) + TINY)
    return statistics > chdtri(1, FALSE_ALARM / max(int(np.count_nonzero(statistics)), 1))


def _shifted(result: Result, data: Dataset, lacks: Mask, clear: Mask) -> Result:
    """Maximise each response's own likelihood in its shifts and its level, with B held."""
    layout, weight = result.schema.layout, data.weights
    level, absence = np.zeros(len(clear)), np.zeros(clear.shape)
    responses, laws = layout.split(data.records), result.laws(data.X)
    for k in np.tile(np.flatnonzero(clear.any(axis=1)), _STEPS):
        r = layout.owner[k]
        (family, y), law, column = responses[r], laws[r], k - layout.columns[r].start
        score, information = (weight * slope for slope in mean_slopes(family, y, law, column))
        x = np.c_[np.ones(len(lacks)), lacks[:, clear[k]]]
        step = np.linalg.lstsq(x.T * information @ x, score @ x, NEGLIGIBLE)[0]
        law.mean[:, column] += x @ step
        level[k] += step[0]
        absence[k, clear[k]] += step[1:]
    # Those who have a response need not be typical, so the mean over everyone stays as it was.
    gaps = np.isnan(data.Y[:, layout.owner]).any(axis=0)
    level = np.where(gaps, -absence @ np.average(lacks, 0, weight), level)
    thresholds = result.thresholds and [
        cuts - level[part][family.plan.column] * (not family.has_intercept)
        for cuts, family, part in zip(
            result.thresholds, layout.families, layout.columns, strict=True
        )
    ]
    at_mean = result.prediction_at_mean + level * layout.has_intercept
    return replace(result, prediction_at_mean=at_mean, thresholds=thresholds, absence=absence)
