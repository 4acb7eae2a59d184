"""A response with a regression of its own: a link, and thresholds in the link's units."""

from typing import Any, ClassVar

import numpy as np

from multidiscom._guards import TINY
from multidiscom._typing import Floats
from multidiscom.exceptions import InputError
from multidiscom.families.base import Family
from multidiscom.families.links import SPREADS, normal_scores
from multidiscom.families.parts import Cells, Record
from multidiscom.families.truncation import LOG_ROOT, log_mass


class Linked(Family):
    """It needs `readings`, a `plan` of its thresholds, their `start`, and `events`."""

    link: Any
    links: ClassVar[tuple[str, ...]]  # those that it takes
    has_unit = has_intercept = False

    def __post_init__(self) -> None:
        if not isinstance(self.link, str) or self.link not in self.links:
            named = " or ".join(map(repr, self.links))
            raise InputError(f"{type(self).__name__}'s link must be {named}; got {self.link!r}.")

    @property
    def spread(self) -> float:
        return SPREADS[self.link]

    def cells(self, y: Record) -> Cells:
        """Its intervals come from `scores`."""
        shape = len(y.value), len(self.latent_names(""))
        return Cells(np.full(shape, -np.inf), np.full(shape, np.inf), np.full(shape, -1, np.intp))

    def scores(self, mean: Floats, hidden: Floats, local: Floats, fixed: Floats) -> Floats:
        return normal_scores(self.link, mean, hidden, local)

    def stand_ins(self, y: Record, weight: Floats) -> Floats:
        """Return the mean of a standard normal in each cell's marginal interval."""
        cuts, zeros = self.start(y, weight).cuts, np.zeros(len(weight))
        each = [self.scores(zeros, zeros, own.at(cuts), own.fixed) for own in self.readings(y)]
        lower, upper = np.transpose(each)[0, :2]
        density = np.exp(-0.5 * np.array([lower, upper]) ** 2 - LOG_ROOT - log_mass(lower, upper))
        return np.clip(density[0] - density[1], lower - TINY, upper)
