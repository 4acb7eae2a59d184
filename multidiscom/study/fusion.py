"""Late fusion: models of each modality alone, stacked on their held-out predictions."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.optimize import Bounds, minimize

from multidiscom._typing import Floats
from multidiscom.study.base import Baseline
from multidiscom.study.glm import Folded
from multidiscom.study.imputation import observed_scaler
from multidiscom.study.problem import Linear, Problem, in_units, stack

_PENALTIES = np.geomspace(10, 1e-4, 16)  # of the stack's ridge


class LateFusion(Baseline):
    """Mean imputation, a ridge and an elastic net for each modality, and a stack of them all.

    The stack is a ridge with no negative weight, on the fits' held-out predictions, so it uses
    folds even if given a tuning set. Each response is fitted alone, by least squares or by a
    logistic, multinomial or Cox model. Every fit has the covariates.

    Parameters
    ----------
    modalities, cv, random_state
        See `Baseline`.
    """

    def _fit(self, problem: Problem) -> Linear:
        return stack([_fused(single.learnable()) for single in self._imputed(problem).responses()])


def _fused(problem: Problem) -> Linear:
    folded, scaler, schema = Folded(problem), observed_scaler(problem.X), problem.schema
    Z, own = scaler.transform(problem.X), schema.is_covariate
    fits, held_out = [], []
    for m, l1_ratio in product(np.unique(schema.modality), (0.0, 0.5)):
        columns = own | (schema.modality == m)
        fit, predicted = folded.elastic_net(Z[:, columns], own[columns], l1_ratio)
        fits.append(np.zeros((folded.width, own.size)))
        fits[-1][:, columns] = fit.coef
        held_out.append(predicted)
    intercept, weights = np.split(_stacked(folded, np.stack(held_out, axis=2)), [folded.width])
    return in_units(folded.unit * np.tensordot(weights, fits, 1), folded.unit * intercept, scaler)


def _stacked(folded: Folded, members: Floats) -> Floats:
    """The intercepts, and then a weight for each of the members (n, width, members)."""
    width, count = members.shape[1:]
    design = np.concatenate((np.tile(np.eye(width), (len(members), 1, 1)), members), axis=2)
    ridged = np.arange(width + count) >= width

    def objective(b: Floats, weight: Floats, penalty: float) -> tuple[float, Floats]:
        value, slope = folded.loss(design @ b, weight / weight.sum())
        pull = penalty * ridged * b
        return value + pull @ b / 2, np.tensordot(slope, design) + pull

    def path(weight: Floats) -> Iterator[Floats]:
        b, bounds = np.zeros(ridged.size), Bounds(np.where(ridged, 0, -np.inf), np.inf)
        for penalty in _PENALTIES:
            yield (b := minimize(objective, b, (weight, penalty), jac=True, bounds=bounds).x)

    return folded.best(path, design)[0]
