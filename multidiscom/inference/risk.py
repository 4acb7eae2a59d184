"""The average difference that a move makes to the chance of each latent column's event."""

from dataclasses import replace
from typing import Any

import numpy as np

from multidiscom._guards import NUDGE
from multidiscom._lazy import lazy
from multidiscom._typing import Floats
from multidiscom.inference.latent_equation import LatentEquation
from multidiscom.inference.likelihood import BOTH, Likelihood
from multidiscom.inference.moves import Ends
from multidiscom.inference.population import Population


class Risk:
    """The risks of a population. They are not `defined` if nobody was followed long enough."""

    def __init__(self, equation: LatentEquation, population: Population) -> None:
        self.equation, self.population, outcome = equation, population, equation.outcome
        # Each part is the likelihood of rows that all have that part of an event.
        self._events = [
            [
                Likelihood.of(population.filling, outcome.family, y.take(population.rows))
                for y in e.parts
            ]
            for e in outcome.risks
        ]
        self.defined = bool(self._events)

    def differences(self, moves: list[Ends]) -> tuple[Floats, Floats, Floats]:
        """Return each move's difference in each row, its average, and the fit's influences."""
        parts = [self._difference(e) if e.values.size else self._slope(e.columns[0]) for e in moves]
        return self._averaged(parts)

    def means(self, ends: Ends) -> tuple[Floats, Floats, Floats]:
        """The same for the risk itself, at each end of one move."""
        return self._averaged(self._each_end(ends))

    def _averaged(self, parts: list[list[Floats]]) -> tuple[Floats, Floats, Floats]:
        each, gradients, direct = map(np.array, zip(*parts, strict=True))
        influence = self.equation.influence_on(gradients, np.concatenate(direct))
        return each, self.population.weight @ each, influence

    def _each_end(self, ends: Ends) -> list[list[Floats]]:
        return [
            [
                each[..., 0]
                for each in self._at([0.0], values=values, set_to=(ends.columns, loadings))
            ]
            for values, loadings in self.population.settings(ends)
        ]

    def _difference(self, ends: Ends) -> list[Floats]:
        pairs = zip(*self._each_end(ends), strict=True)
        return [(after - before) / ends.span for before, after in pairs]

    def _slope(self, place: int) -> list[Floats]:
        """Return the change per unit of a regressor, which acts only through the latent means."""
        places = self.equation.likelihood.slopes[:, place]
        each, gradient, direct = (part @ self.equation.theta[places] for part in self._by_mean)
        gradient[:, places] += np.tensordot(self.population.weight, self._by_mean[0], 1)
        return [each, gradient, direct]

    @lazy
    def _by_mean(self) -> list[Floats]:
        """The change per unit of each latent mean, on a last axis."""
        q = self.equation.likelihood.q
        both = self._at(NUDGE * np.r_[np.eye(q), -np.eye(q)])
        return [(each[..., :q] - each[..., q:]) / (2 * NUDGE) for each in both]

    def _at(self, shifts: Any, **changes: Any) -> list[Floats]:
        """Return each row's risks, and their averages' gradients in θ and the regressors' model.

        The last axis is for some shifts of the latent means.
        """
        found = []
        for parts in self._events:
            each = (self._part(replace(part, **changes), shifts) for part in parts)
            found.append([sum(same) for same in zip(*each, strict=True)])
        risks, gradients, direct = map(np.array, zip(*found, strict=True))
        return [risks.swapaxes(0, 1), gradients, direct]

    def _part(self, event: Likelihood, shifts: Any) -> list[Floats]:
        local, found = event.local(self.equation.theta), []
        for shift in shifts:
            values, direct = local.values.copy(), np.zeros((1, 1))
            values[:, : event.q] += shift
            logs, gradient = event.evaluate(values)
            pair = np.exp(logs) * self.population.weight, gradient
            if not self.equation.likelihood.filling.complete:
                direct = np.tensordot(local.unknown, event.sensitivity(*pair, local.unknown), BOTH)
            found.append((np.exp(logs), local.total(*pair), direct))
        return [np.stack(same, axis=-1) for same in zip(*found, strict=True)]
