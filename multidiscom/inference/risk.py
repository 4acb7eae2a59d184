"""The average difference that a regressor makes to the chance of an event."""

from dataclasses import dataclass, replace

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.inference.likelihood import Likelihood, Local
from multidiscom.inference.population import Setting

_GAP = 1e-3  # of a central difference, in the latent mean

Parts = tuple[Floats, ...]  # each row's value, and their mean's gradients in θ and in (μ, Σ)


@dataclass(frozen=True)
class Risk:
    """The chance of an event, whose `likelihood` has that event in every row."""

    likelihood: Likelihood
    theta: Floats
    weight: Floats  # which adds up to one
    follows_model: bool  # whether the gradients in (μ, Σ) are wanted

    def slope(self, target: int) -> Parts:
        """Return the change per unit of a regressor."""
        places = self.likelihood.slopes[:, target]
        each, gradient, direct = (part @ self.theta[places] for part in self._slopes)
        gradient[places] += self.weight @ self._slopes[0]
        return each, gradient, direct

    def difference(self, columns: Ints, ends: list[Setting], span: float) -> Parts:
        """Return the change from one setting of some regressors to another, over a span."""
        base, parts = self.likelihood, []
        for values, loadings in ends:
            design = np.c_[values, base.design[:, values.shape[1] :]]
            changed = replace(base, design=design, set_to=(columns, loadings))
            parts.append(self._parts(changed, changed.local(self.theta)))
        return tuple((b - a) / span for a, b in zip(*parts, strict=True))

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
        risk, direct = np.exp(logs), np.zeros((0, likelihood.slopes.shape[1] + 1))
        share = risk * self.weight
        if self.follows_model:
            direct = likelihood.sensitivity(likelihood.by_pattern(share, gradient), local.unknown)
        return risk, local.total(share, gradient), direct
