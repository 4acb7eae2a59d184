"""What a fit's own errors tell its prediction intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd

from multidiscom._guards import BATCH_CELLS, INFINITE, TINY
from multidiscom._typing import Floats, Mask
from multidiscom.calibration import MIN_ROWS, ErrorModel
from multidiscom.inputs import Dataset
from multidiscom.inputs.order import canonical_order
from multidiscom.inputs.patterns import any_by_modality, modality_presence, unique_rows
from multidiscom.moments.sample import are_thin
from multidiscom.prediction import PredictorModel
from multidiscom.tuning.latent import as_numbers
from multidiscom.tuning.problems import penalty_for
from multidiscom.tuning.training import Chosen, Member, Training


def error_model(
    chosen: Chosen, coef: Floats, center: Floats, rows: Dataset | None, held_out: Floats
) -> ErrorModel:
    """Model normal errors, from sums. The fit passes through `center`, in the data's units."""
    options, data = chosen.training.options, chosen.training.data
    sums = _training_errors(chosen, coef, center, rows)
    errors = ErrorModel.of(options.modality[: options.source.size], *sums, held_out)
    base = np.where(data.thin[data.n_predictors :], np.inf, errors.base)
    return replace(errors, base=np.where(options.layout.is_continuous, base, 1.0))


def shaped(
    errors: ErrorModel, rows: Dataset, predictors: PredictorModel, coef: Floats, at_mean: Floats
) -> ErrorModel:
    """Give the errors the shape of the residuals, from an even sample if rows are many."""
    step = 1 + 2 * rows.X.size // BATCH_CELLS
    some = canonical_order([rows.X, rows.Y])[step // 2 :: step] if step > 1 else slice(None)
    mean, added = predictors.predict(X := rows.X[some], coef)
    weight = rows.weights[some]
    Y = as_numbers(rows).Y[some]
    return errors.with_residuals(~np.isnan(X), Y, mean + at_mean, added, weight)


def _training_errors(
    chosen: Chosen, coef: Floats, center: Floats, rows: Dataset | None
) -> tuple[Mask, Floats, Floats, Floats, Floats]:
    """Return the common patterns, and the sums and means that `ErrorModel.of` takes."""
    training, data = chosen.training, chosen.training.data
    q, p = data.shape
    scale, has_x, has_y = data.scale[p:], data.observed[:, :p], data.observed[:, p:]
    coef, center = coef * data.scale[:p] / scale[:, None], (center - data.mean) / data.scale
    intercept = center[p:] - coef @ center[:p]
    x, added = data.values[:, :p], np.zeros(has_y.shape)
    if not has_x[:, coef.any(axis=0)].all():
        expected = training.likelihood.expected
        x, added = expected.filled()[:, :p], expected.hidden_variance(coef)
        np.multiply(x, chosen.borrowing, out=x, where=~has_x[data.pattern])
        intercept = intercept + coef @ expected.center[:p]
    squares = (data.values[:, p:] - x @ coef.T - np.outer(data.ones, intercept)) ** 2
    errors = np.column_stack([np.bincount(data.pattern, s, len(has_y)) for s in squares.T])

    counts = has_y * data.weight[:, None]
    # An adaptive penalty has seen the data twice.
    shares = sum(
        (1 + (m.setting.penalty != "l1")) * m.weight * _freedom(training, m) for m in chosen.members
    ) / np.maximum(counts.T @ has_x, 1)
    leverage = has_x @ shares.T + 1 / np.maximum(counts.sum(axis=0), 1)

    patterns, pattern = unique_rows(any_by_modality(has_x, training.options.modality))
    common = np.bincount(pattern, data.weight * has_y.any(axis=1)) >= MIN_ROWS
    if rows is not None and rows.groups is not None:  # a subject's visits count once
        kind = unique_rows(np.vstack((patterns, modality_presence(rows))))[1][len(patterns) :]
        subjects = pd.Series(rows.groups).groupby(kind).nunique().reindex(range(len(patterns)))
        common &= ~are_thin(subjects.to_numpy(), pd.unique(rows.groups).size)
    place = np.where(common, np.cumsum(common) - 1, common.sum())[pattern]
    sums = np.zeros((common.sum() + 1, 4, q))
    np.add.at(sums, place, np.stack((counts, errors * has_y, counts * added, counts * leverage), 1))
    sums[-1] *= sums[-1, 0] >= np.minimum(MIN_ROWS, sums[:, 0].sum(axis=0) / 2)
    means = sums / np.maximum(sums[:, :1], TINY)
    means[:, 1:3] *= scale**2 * data.varies[p:]
    return patterns[common], sums[:, 0], means[:, 1], means[:, 2], means[:, 3]


def shrinkage(chosen: Chosen) -> Floats:
    """Return the share of each modality's degrees of freedom that the penalties took away."""
    training, own = chosen.training, slice(chosen.training.options.source.size)
    kept = sum(m.weight * _freedom(training, m).mean(axis=0) for m in chosen.members)
    modality = training.options.modality[own]
    return 1 - np.bincount(modality, np.asarray(kept)[own]) / np.maximum(np.bincount(modality), 1)


def _freedom(training: Training, member: Member) -> Floats:
    """Return each coefficient's degrees of freedom."""
    (_, setting, _, fit), data, p = member, training.data, training.data.n_predictors
    active = 1.0 * ((fit.dense(p) != 0) & (training.options.factor < INFINITE))
    ridge = penalty_for(training, setting).ridge / fit.precision.matrix.diagonal()[:, None]
    if not ridge.any():
        return active
    # The Marchenko-Pastur value for ridge regression.
    counts = (data.observed[:, p:].T * data.weight) @ data.observed[:, :p]
    crowding = (active / np.maximum(counts, 1)).sum(axis=1, keepdims=True)
    total = 1 + crowding + ridge / training.exposure(setting.moments) ** 2
    return 2 * active / (total + np.sqrt(np.maximum(total**2 - 4 * crowding, 0)))
