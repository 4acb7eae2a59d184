"""The average difference that a move makes to the chance of each latent column's event."""

from dataclasses import replace

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.likelihood import BOTH, NUDGE, Likelihood, Local
from multidiscom.inference.moves import Ends
from multidiscom.inference.population import Population


class Risk:
    """The risks of a population. They are not `defined` if nobody was followed long enough."""

    def __init__(self, equation: LatentEquation, population: Population) -> None:
        self.equation, self.population, rows = equation, population, population.rows
        events = [
            equation.outcome.event(k, equation.threshold) for k in range(equation.likelihood.q)
        ]
        # Each is the likelihood of rows that all have the event.
        self._events = [
            Likelihood(population.filling, population.filling.values, cells.take(rows), edges[rows])
            for cells, edges in filter(None, events)
        ]
        self.defined = bool(self._events)

    def differences(self, moves: list[Ends]) -> tuple[Floats, Floats, Floats]:
        """Return each move's difference in each row, its average, and the fit's influences."""
        parts = [self._difference(e) if e.values.size else self._slope(e.columns[0]) for e in moves]
        each, gradients, direct = map(np.array, zip(*parts, strict=True))
        influence = self.equation.influence_on(gradients, np.concatenate(direct))
        return each, self.population.weight @ each, influence

    def _difference(self, ends: Ends) -> list[Floats]:
        first, theta, parts = self._events[0], self.equation.theta, []
        for values, loadings in self.population.settings(ends):
            moved = replace(first, values=values, set_to=(ends.columns, loadings))
            parts.append(self._at(moved.local(theta)))
        return [(after - before) / ends.span for before, after in zip(*parts, strict=True)]

    def _slope(self, place: int) -> list[Floats]:
        """Return the change per unit of a regressor, which acts only through the latent means."""
        places = self._events[0].slopes[:, place]
        each, gradient, direct = (part @ self.equation.theta[places] for part in self._by_mean)
        gradient[:, places] += np.tensordot(self.population.weight, self._by_mean[0], 1)
        return [each, gradient, direct]

    @lazy
    def _by_mean(self) -> list[Floats]:
        """The change per unit of each latent mean, on a last axis."""
        local, q = self._events[0].local(self.equation.theta), self._events[0].q
        steps = NUDGE * np.eye(q, local.values.shape[1])
        parts = [self._at(local._replace(values=local.values + s)) for s in (*steps, *-steps)]
        both = (np.stack(each, axis=-1) for each in zip(*parts, strict=True))
        return [(each[..., :q] - each[..., q:]) / (2 * NUDGE) for each in both]

    def _at(self, local: Local) -> list[Floats]:
        """Return each row's risks, and their averages' gradients in θ and the regressors' model."""
        logs, gradients = zip(*(e.evaluate(local.values) for e in self._events), strict=True)
        pairs = list(zip(np.exp(logs) * self.population.weight, gradients, strict=True))
        direct = np.zeros((len(pairs), 1, 1))
        if not self.equation.likelihood.filling.complete:
            sums = [self._events[0].sensitivity(*pair, local.unknown) for pair in pairs]
            direct = np.array([np.tensordot(local.unknown, each, BOTH) for each in sums])
        return [np.exp(logs).T, np.array([local.total(*pair) for pair in pairs]), direct]
