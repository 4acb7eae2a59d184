"""The stages of the search: a plain fit, and then reweighted ones. docs/method.md states them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from multidiscom._typing import Floats
from multidiscom.moments.pairwise import Weights
from multidiscom.moments.weights import (
    is_cross_product,
    lowest_eigenvalue,
    rates,
    require_feasible,
    shrunk,
)
from multidiscom.tuning.curves import Curve, Fold, first_lowest, trace
from multidiscom.tuning.grids import (
    RIDGES,
    lambda_b_grid,
    lambda_c_grid,
    ridge_unit,
    screening_level,
)
from multidiscom.tuning.training import Setting, Training
from multidiscom.tuning.workers import Mapper, side_by_side

_REWEIGHTINGS = 3
_ROUGH_TIE = 1e-4
_BETWEEN_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2, 0.07, 0.0)  # α2 / α1
_MARGINS = (0.05, 0.25, 0.6, 1.0, 1.5, 2.2, 3.0)  # smallest eigenvalue, in units of the rate m1
_RESPONSE_WEIGHTS = (1.0, 0.9, 0.8, 0.7, 0.6)
_MODALITY_SHARES = (1.0, 0.85, 0.7, 0.5)  # of the common α1


@dataclass(frozen=True)
class Space:
    """What to search. A count stands for an automatic grid, and "auto" for a choice."""

    moments: str
    weights: Weights | str
    penalty: str
    ridge: float | str
    tunes_rank: bool
    lambdas_b: int | Floats
    lambdas_c: int | Floats
    tol: float  # of the final fit


class Search:
    """Scores settings on the folds, once each, and keeps their curves in order."""

    def __init__(
        self,
        whole: Training,
        folds: Sequence[Fold],
        space: Space,
        mapper: Mapper,
        report: Callable[[int], object],
    ) -> None:
        self.whole, self.folds, self.space = whole, folds, space
        self.mapper, self.report = mapper, report
        self.curves: dict[Setting, Curve] = {}
        self.grid = partial(lambda_b_grid, whole, space.lambdas_b, space.tol)
        trainings = dict.fromkeys([whole, *(fold.training for fold in folds)])
        self.products = [p for t in trainings if (p := t.source(space.moments).products)]
        # Whether R(B) is semidefinite for every B.
        self.definite = not self.products or (
            whole.data.complete
            and is_cross_product(self.products[0])
            and space.weights in ("auto", Weights())
        )
        self.lambdas_c = lambda_c_grid(whole, space.lambdas_c, space.moments, self.definite)

    def run(self) -> list[Curve]:
        """Search, and return the curves that may be chosen."""
        space = self.space
        if space.penalty == "l1":
            self._plain()
        elif space.ridge == "auto" and isinstance(space.lambdas_c, int) and not self.products:
            # The first fit of the reweighted ones is then known beforehand.
            chains = self._few_effects(self._setting(self.lambdas_c[-1], 0.0))
            both: list[Callable[[], Any]] = [self._plain, *chains]
            plain, *few = side_by_side(self.mapper, both)
            self._finish(plain, few)
        else:
            plain = self._plain()
            self._finish(plain, side_by_side(self.mapper, self._few_effects(plain)))
        return [c for c in self.curves.values() if space.penalty in ("auto", c.setting.penalty)]

    def _finish(self, plain: Setting, few: list[Curve]) -> None:
        """Add the reweighted curves, in an order that no race decides, and go on if they lose."""
        self.curves.update({curve.setting: curve for curve in few})
        if self._best([plain, *(curve.setting for curve in few)]) is plain:
            self._many_effects(plain)

    def _plain(self) -> Setting:
        """Walk the weights' and the ridge's grids, and try the values of λ_C between walks."""
        space = self.space
        axes: list[Sequence[float]] = [RIDGES if space.ridge == "auto" else [0.0]]
        position = [0]
        if self.products and isinstance(space.weights, Weights):
            require_feasible(self.products, space.weights)
        elif space.weights == "per_modality" or (
            self.products and space.weights == "auto" and not is_cross_product(self.products[0])
        ):
            apart = self.products[0].n_modalities * (space.weights == "per_modality")
            axes += [_BETWEEN_SHARES, _MARGINS, _RESPONSE_WEIGHTS, *[_MODALITY_SHARES] * apart]
            position += [2, 3, 0, *[0] * apart]
        # Where reweighted fits follow, the light values of an automatic grid are left to them.
        every = space.penalty == "l1" or not isinstance(space.lambdas_c, int)
        lambdas_c = self.lambdas_c[::-1] if every else self.lambdas_c[-2:]

        def at(lambda_c: float, position: list[int]) -> Setting:
            return self._setting(lambda_c, *(a[i] for a, i in zip(axes, position, strict=True)))

        def best_lambda_c() -> float:
            best = self._best([at(value, position) for value in lambdas_c])
            if not self.folds[0].training.rough:
                return best.lambda_c
            # Rough fits cannot tell such close scores apart, so the sparser C is kept.
            tied = self._curve(best).score * (1 + _ROUGH_TIE)
            return max(v for v in lambdas_c if self._curve(at(v, position)).score <= tied)

        lambda_c = lambdas_c[0] if every or len(axes) > 1 else best_lambda_c()
        for _ in range(2):
            for axis in [*range(1, len(axes)), 0]:
                position = self._walk(partial(at, lambda_c), position, axis, len(axes[axis]))
            lambda_c = best_lambda_c()
        return at(lambda_c, position)

    def _walk(
        self, at: Callable[[list[int]], Setting], position: list[int], axis: int, size: int
    ) -> list[int]:
        """Step to the best neighbour along one axis, until none is better."""
        while True:
            here = position[axis]
            steps = [i for i in (here, here - 1, here + 1) if 0 <= i < size]
            near = [[*position[:axis], i, *position[axis + 1 :]] for i in steps]
            best = first_lowest([self._curve(at(each)).score for each in near])
            if best == 0:
                return position
            position = near[best]

    def _few_effects(self, plain: Setting) -> list[Callable[[], Curve]]:
        """Return chains that reweight a lasso with no ridge, with C lightly penalised.

        The first fit has a heavy λ_C: a free C could absorb a signal that the responses share.
        """
        space = self.space
        first = plain._replace(ridge=0.0 if space.ridge == "auto" else plain.ridge)
        lambdas_c = self.lambdas_c
        if isinstance(space.lambdas_c, int) and self.definite:
            first, lambdas_c = first._replace(lambda_c=lambdas_c[-2:][0]), lambdas_c[:1]
        elif isinstance(space.lambdas_c, int):
            lambdas_c = [plain.lambda_c]
        pilot = self._tuned(first)
        settings = [
            first._replace(penalty=penalty, lambda_c=lambda_c, pilot=pilot)
            for lambda_c, penalty in product(lambdas_c, self._adaptive_penalties())
        ]
        return [partial(self._reweight, setting) for setting in settings]

    def _reweight(self, setting: Setting) -> Curve:
        [setting] = self.mapper(partial(_reweighted, self.whole), [setting])
        return trace(self.folds, setting, self.grid, math.inf, self.mapper, self.report)

    def _many_effects(self, plain: Setting) -> None:
        """Try a ridge under a light λ_C, and reweight the best once: its lasso, or its ridge."""
        space, unit = self.space, partial(ridge_unit, self.whole)
        free = space.penalty == space.ridge == "auto"
        automatic = isinstance(space.lambdas_c, int) and self.definite
        if free and automatic and plain.lambda_c < self.lambdas_c[-1]:
            light, step = self.lambdas_c[1], max(plain.ridge / unit(plain.lambda_c), RIDGES[1])
            plain = self._best([plain, plain._replace(lambda_c=light, ridge=step * unit(light))])
        again = plain._replace(pilot=self._tuned(plain))
        self._curve(again._replace(penalty=self._adaptive_penalties()[0]))
        if free:
            self._curve(again._replace(ridge=max(3 * plain.ridge, unit(plain.lambda_c))))

    def _adaptive_penalties(self) -> list[str]:
        if self.space.penalty != "auto":
            return [self.space.penalty]
        return ["adaptive_rows", "adaptive"] if self.whole.data.shape[0] > 1 else ["adaptive"]

    def _tuned(self, setting: Setting) -> tuple[Setting, float]:
        curve = self._curve(setting)
        return setting, float(curve.grid.levels[curve.best])

    def _best(self, settings: list[Setting]) -> Setting:
        return settings[first_lowest([self._curve(setting).score for setting in settings])]

    def _curve(self, setting: Setting) -> Curve:
        if setting not in self.curves:
            lead = min(
                (curve.score for curve in self.curves.values() if curve.setting.penalty == "l1"),
                default=math.inf,
            )
            self.curves[setting] = trace(
                self.folds, setting, self.grid, lead, self.mapper, self.report
            )
            if self.products and not self.space.tunes_rank:  # many curves, and none is read again
                self.curves[setting].best_fits = []
        return self.curves[setting]

    def _setting(self, lambda_c: float, ridge_step: float, *shares: float) -> Setting:
        space = self.space
        weights = Weights() if space.weights == "auto" else space.weights
        if shares:
            # Only weights that keep Σ_XX definite on the whole sample and in every fold.
            between, margin, response, *within = shares
            direction = Weights(tuple(within) or 1.0, between)
            lowest = min(self.mapper(partial(lowest_eigenvalue, weights=direction), self.products))
            margin = min(margin * rates(self.products[0])[0], 0.95)
            weights = shrunk(direction._replace(response=response), lowest, margin)
        ridge = space.ridge
        if isinstance(ridge, str):
            ridge = ridge_step * ridge_unit(self.whole, lambda_c)
        return Setting(space.moments, weights, "l1", ridge, lambda_c)


def _reweighted(whole: Training, setting: Setting) -> Setting:
    """Make a setting its own pilot, at its screening level, for all the rounds but the last."""
    for _ in range(_REWEIGHTINGS - 1):
        setting = setting._replace(pilot=(setting, screening_level(whole, setting)))
    return setting
