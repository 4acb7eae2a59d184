"""The training sets of a search, and what scores each fold's fits."""

from functools import partial
from typing import NamedTuple

import numpy as np

from multidiscom._guards import ROUNDING, TINY
from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.missingness.screen import swayed
from multidiscom.moments.pooled import are_close, is_costly
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.tuning.criteria import HeldOut, InformationCriterion
from multidiscom.tuning.curves import Fold
from multidiscom.tuning.latent_criteria import HeldOutLikelihood
from multidiscom.tuning.search import Space
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Options, Setting, Training
from multidiscom.tuning.workers import Mapper

_ROUGH = 1000  # standard errors that a fold's normal model may still move, per unit of tolerance


class Prepared(NamedTuple):
    """All that a search runs on."""

    whole: Training
    guide: Training  # lays out the grids: the whole, or its copy with pooled patterns
    folds: list[Fold]
    shares: Floats  # of the score, by held-out part
    total_squares: Floats  # the responses' spread, on the scale of the score
    size: float  # the number of subjects behind the score


def prepare(
    splits: Splits, options: Options, space: Space, criterion: str, mapper: Mapper
) -> Prepared:
    """Build the whole training set and the folds, side by side."""
    q = len(options.factor)
    if criterion != "cv":
        whole = splits.training(splits.whole, options)
        fold = Fold(whole, InformationCriterion(whole, criterion == "ebic"))
        return Prepared(
            whole, whole, [fold], np.ones(1), np.full(q, np.nan), whole.data.labelled_size
        )
    responses = [part.take(slice(-q, None)) for part in splits.parts]
    usable = _usable(splits, responses)
    sides = dict.fromkeys(map(tuple, [splits.whole, *(train for train, _ in usable)]))
    built = mapper(partial(_training, splits, options, space.moments), sides)
    trainings = dict(zip(sides, built, strict=True))
    whole = guide = trainings[tuple(splits.whole)]
    # The folds of an automatic grid may pool their patterns. The final fit never does.
    if len(splits.folds) > 1 and isinstance(space.lambdas_b, int) and space.moments == "likelihood":
        guide = _guide(whole)

    responses, p = [responses[i] for _, test in usable for i in test], whole.data.n_predictors
    pooled = Sample.join(responses)
    counts, held_out = pooled.column_weight, Standardized.of(pooled, 0, options.frequencies)
    # Every response counts alike: its mean squared error over its variance.
    per_row = np.divide(whole.data.varies[p:], counts, out=np.zeros(q), where=counts > 0)
    importance = per_row / (q * whole.data.scale[p:] ** 2)
    shares = np.array([part.column_weight @ (per_row + TINY) for part in responses])
    joint = space.moments == "likelihood" and whole.has_dropout
    fold_of = partial(_fold, space.moments, importance, 1 / counts.sum(), joint, guide is not whole)
    folds = list(mapper(fold_of, [(trainings[tuple(a)], splits.pick(b)) for a, b in usable]))
    total_squares = importance * counts * held_out.scale**2 * held_out.varies
    # A splitter may hold a subject out more than once.
    size = min(held_out.labelled_size, whole.data.labelled_size)
    return Prepared(whole, guide, folds, shares / shares.sum(), total_squares, size)


def _usable(splits: Splits, responses: list[Sample]) -> list[tuple[list[int], list[int]]]:
    """Return the folds, with only the held-out parts that have a response."""
    labelled = [part.column_weight.any() for part in responses]
    usable = [(train, [i for i in test if labelled[i]]) for train, test in splits.folds]
    usable = [(train, test) for train, test in usable if test]
    if not usable:
        raise InputError("No held-out row has an observed response, so nothing can be scored.")
    if not all(any(labelled[i] for i in train) for train, _ in usable):
        raise InputError("A training fold has no observed response. Use fewer folds, or others.")
    return usable


def _training(splits: Splits, options: Options, moments: str, members: tuple[int, ...]) -> Training:
    training = splits.training(list(members), options)
    # EM starts close to its end, unless the responses decide who is missing.
    if (
        moments == "likelihood"
        and list(members) != splits.whole
        and not swayed(training.data).any()
    ):
        training.likelihood.tol = _ROUGH * options.tol
    _ = training.source(moments).center  # the costly part, done here to be done side by side
    return training


def _guide(whole: Training) -> Training:
    """Pool the whole sample's patterns, if that saves much and changes little."""
    data, modality, exact = whole.data, whole.options.modality, whole.likelihood
    if data.complete_predictors or whole.options.expansion or whole.latent:
        return whole
    if not is_costly(data, exact.normal, modality):
        return whole
    guide, first = whole.pooled(), whole.separate_lassos(Setting("likelihood"))
    # What the other responses leave of each one's errors. The ridge lets any R be inverted.
    ridge = np.diag(0.05 * first.residual.diagonal() + ROUNDING)
    noise = 1 / np.linalg.inv(first.residual + ridge).diagonal()
    given = modality, first.dense(data.n_predictors), noise
    return guide if are_close(exact.expected, guide.likelihood.expected, *given) else whole


def _fold(
    moments: str,
    importance: Floats,
    per_cell: float,
    joint: bool,
    pooled: bool,
    sides: tuple[Training, list[Sample]],
) -> Fold:
    training, parts = sides[0].pooled() if pooled else sides[0], sides[1]
    if training.latent:
        return Fold(training, HeldOutLikelihood(training, parts, per_cell, joint))
    return Fold(training, HeldOut(training, parts, importance, moments, joint))
