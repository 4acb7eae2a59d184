"""The average difference that a regressor makes to the chance of an event."""

from dataclasses import dataclass, replace

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Mask
from multidiscom.inference.likelihood import Likelihood, Local

_GAP = 1e-3  # of a central difference, in the latent mean

Parts = tuple[Floats, ...]  # each row's value, and their mean's gradients in θ and in (μ, Σ)


@dataclass(frozen=True)
class Risk:
    """The chance of an event, whose `likelihood` has that event in every row."""

    likelihood: Likelihood
    theta: Floats
    weight: Floats

    def difference(self, target: int, siblings: Mask) -> Parts:
        """Return the change per unit of a regressor. `siblings` marks the levels of its factor."""
        base = self.likelihood
        levels, places = base.filling.levels(target, self.weight), base.slopes[:, target]
        if levels.size != 2:
            each, gradient, direct = (part @ self.theta[places] for part in self._slopes)
            gradient[places] += self.weight @ self._slopes[0] / self.weight.sum()
            return each, gradient, direct
        changed, parts = replace(base, design=base.design.copy(), uncertain=~siblings), []
        for j in np.flatnonzero(siblings):
            changed.design[:, j] = base.filling.levels(j, self.weight)[0]
        for level in levels:
            changed.design[:, target] = level
            parts.append(self._parts(changed, changed.local(self.theta)))
        return tuple((b - a) / (levels[1] - levels[0]) for a, b in zip(*parts, strict=True))

    @lazy
    def _slopes(self) -> Parts:
        """The change per unit of each latent mean, on a last axis. All regressors act by these."""
        base, local = self.likelihood, self.likelihood.local(self.theta)
        moves = _GAP / 2 * np.eye(base.q, local.values.shape[1])
        parts = [
            self._parts(base, local._replace(values=local.values + m)) for m in (*moves, *-moves)
        ]
        both = (np.stack(each, axis=-1) for each in zip(*parts, strict=True))
        return tuple((each[..., : base.q] - each[..., base.q :]) / _GAP for each in both)

    def _parts(self, likelihood: Likelihood, local: Local) -> Parts:
        logs, gradient = likelihood.evaluate(local.values)
        risk, direct = np.exp(logs), np.zeros((0, likelihood.uncertain.size + 1))
        share = risk * self.weight / self.weight.sum()
        if not likelihood.filling.complete:
            direct = likelihood.sensitivity(likelihood.by_pattern(share, gradient), local.unknown)
        return risk, local.total(share, gradient), direct
