"""The sums of forward selection by weighted least squares. The caller says what to take."""

from copy import copy
from typing import Self

import numpy as np

from multidiscom._guards import NEGLIGIBLE
from multidiscom._typing import Floats


class Forward:
    """Some targets' residuals, after a constant and the candidates taken so far.

    Variables are held as rows. Candidate (a, b) is ``rows[a] * partners[b]``, so that all the
    products of two sets can be searched without being formed.
    """

    def __init__(self, targets: Floats, weight: Floats) -> None:
        self.weight, self.basis = weight, [np.full(weight.size, weight.sum() ** -0.5)]
        self.residuals = targets - np.average(targets, 1, weight, keepdims=True)

    def offer(self, rows: Floats, partners: Floats | None = None) -> None:
        """Replace the candidates. With no partners they are the rows themselves, at b = 0."""
        self.rows = rows
        self.partners = np.ones((1, self.weight.size)) if partners is None else partners
        self.squares = self.sums(self.weight, 2)
        self._left = self.squares - sum(self.sums(self.weight * each) ** 2 for each in self.basis)
        self._cross = np.stack([self.sums(self.weight * each) for each in self.residuals], axis=-1)

    def retargeted(self, target: Floats) -> Self:
        """Return a copy for one other target, before any is taken, with the same candidates."""
        other, residual = copy(self), target - np.average(target, weights=self.weight)
        other.basis, other._left = self.basis[:1], self._left.copy()
        other.residuals, other._cross = residual[None], self.sums(self.weight * residual)[..., None]
        return other

    def sums(self, weight: Floats, power: int = 1) -> Floats:
        """Return each candidate's weighted sum, or that of a power of it."""
        rows, partners = (each**power if power > 1 else each for each in (self.rows, self.partners))
        return rows @ (partners * weight).T

    def effects(self) -> Floats:
        """Return the signed root of what each candidate would explain of each target's squares."""
        left = np.where(self._left > NEGLIGIBLE * self.squares, self._left, np.inf)
        return self._cross / np.sqrt(left)[..., None]

    def take(self, a: int, b: int = 0) -> None:
        """Regress the residuals and the other candidates on one that is not collinear."""
        direction, basis = self.rows[a] * self.partners[b], np.array(self.basis)
        direction -= basis @ (self.weight * direction) @ basis
        direction /= np.sqrt(self.weight @ direction**2)
        links, slopes = (
            self.sums(self.weight * direction),
            self.residuals @ (self.weight * direction),
        )
        self.residuals -= np.outer(slopes, direction)
        self._cross -= links[..., None] * slopes
        self._left -= links**2
        self.basis.append(direction)
