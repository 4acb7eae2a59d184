"""The training sets of a search, and what scores each fold's fits."""

from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.moments.pooled import are_close, is_costly, pooled_moments
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.tuning.criteria import HeldOut, InformationCriterion
from multidiscom.tuning.curves import Fold
from multidiscom.tuning.latent import LatentTraining
from multidiscom.tuning.latent_criteria import HeldOutLikelihood
from multidiscom.tuning.search import Space
from multidiscom.tuning.splits import Splits
from multidiscom.tuning.training import Options, Setting, Training
from multidiscom.tuning.workers import Mapper


class Prepared(NamedTuple):
    """All that a search runs on."""

    whole: Training
    guide: Training  # lays out the grids: the whole, or its copy with pooled patterns
    folds: list[Fold]
    shares: Floats  # of the score, by held-out part
    total_squares: Floats  # the responses' spread, on the scale of the score


def takes_shortcuts(splits: Splits, space: Space) -> bool:
    """Whether the folds' fits may be rough. The final fit never is."""
    return len(splits.folds) > 1 and isinstance(space.lambdas_b, int)


def prepare(
    splits: Splits, options: Options, space: Space, criterion: str, mapper: Mapper
) -> Prepared:
    """Build the whole training set and the folds, side by side."""
    q = len(options.factor)
    if criterion != "cv":
        whole = splits.training(splits.whole, options)
        fold = Fold(whole, InformationCriterion(whole, criterion == "ebic"))
        return Prepared(whole, whole, [fold], np.ones(1), np.full(q, np.nan))
    responses = [part.take(slice(-q, None)) for part in splits.parts]
    usable, rough = _usable(splits, responses), takes_shortcuts(splits, space)
    trains = [train for train, _ in usable if train != splits.whole]
    given = splits, options, space.moments, rough
    tasks = [partial(_whole, *given), *(partial(_training, *given, train) for train in trains)]
    found: Any = iter(mapper(call, tasks))
    whole, guide = next(found)
    trainings = [whole if train == splits.whole else next(found) for train, _ in usable]
    rough = rough and not whole.is_nearly_flat()
    for training in trainings:
        training.rough = rough and training is not whole
        training.has_dropout = whole.has_dropout
        training.likelihood.pooled = guide is not whole

    responses, p = [responses[i] for _, test in usable for i in test], whole.data.n_predictors
    pooled = Sample.join(responses)
    counts, held_out = pooled.column_weight, Standardized.of(pooled, 0, options.frequencies)
    # Every response counts alike: its mean squared error over its variance.
    per_row = np.divide(whole.data.varies[p:], counts, out=np.zeros(q), where=counts > 0)
    importance = per_row / (q * whole.data.scale[p:] ** 2)
    shares = np.array([part.column_weight @ (per_row + 1e-300) for part in responses])
    fold_of = partial(_fold, space.moments, importance, 1 / counts.sum())
    tests = [splits.pick(test) for _, test in usable]
    folds = list(mapper(fold_of, zip(trainings, tests, strict=True)))
    total_squares = importance * counts * held_out.scale**2 * held_out.varies
    return Prepared(whole, guide, folds, shares / shares.sum(), total_squares)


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


def _training(
    splits: Splits, options: Options, moments: str, rough: bool, members: list[int]
) -> Training:
    training = splits.training(members, options)
    training = training.for_scoring() if rough else training
    _ = training.source(moments).center  # the costly part, which need not wait for the whole
    return training


def _whole(
    splits: Splits, options: Options, moments: str, rough: bool
) -> tuple[Training, Training]:
    """Return the whole training set, and its guide."""
    whole = _training(splits, options, moments, False, splits.whole)
    if moments != "likelihood":
        return whole, whole
    whole.first_fit(Setting(moments))
    sums = rough and not isinstance(whole, LatentTraining)  # intervals need their rows
    return whole, (_pooled(whole) if sums else None) or whole


def _pooled(whole: Training) -> Training | None:
    """Pool the whole sample's patterns, if that saves much and changes little."""
    data, modality, exact = whole.data, whole.options.modality, whole.likelihood
    if data.complete_predictors or whole.options.expansion:
        return None
    if not is_costly(data, exact.normal, modality):
        return None
    pooled = pooled_moments(data, exact.normal, exact.expected.filled(), modality)
    first = whole.first_fit(Setting("likelihood"))
    # What the other responses leave of each one's errors. The ridge lets any R be inverted.
    ridge = np.diag(0.05 * first.residual.diagonal() + 1e-12)
    noise = 1 / np.linalg.inv(first.residual + ridge).diagonal()
    if not are_close(exact.expected, pooled, modality, first.dense(data.n_predictors), noise):
        return None
    guide = whole.for_scoring()
    guide.likelihood.expected = pooled
    return guide


def _fold(
    moments: str, importance: Floats, per_cell: float, sides: tuple[Training, list[Sample]]
) -> Fold:
    training, parts = sides
    if isinstance(training, LatentTraining):
        return Fold(training, HeldOutLikelihood(training, parts, per_cell))
    return Fold(training, HeldOut(training, parts, importance, moments))
