"""The search's candidates: a plain fit, reweighted ones and a ridge, as in docs/method.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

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
    Grid,
    lambda_b_grid,
    lambda_c_grid,
    pilot_lambda_c,
    screening_level,
)
from multidiscom.tuning.training import Setting, Training
from multidiscom.tuning.workers import Mapper

_REWEIGHTINGS = 3
_LENIENCE = 4  # of the first lasso, since what it leaves out seldom comes back
_RIDGE_SHARE = 0.3  # of the prior's ridge, in a fit that has a lasso too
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
    weighs: bool  # whether the candidates are averaged
    refines: bool  # whether the rank and the stretch are tuned
    lambdas_b: int | Floats
    lambdas_c: int | Floats
    tol: float  # of the final fit
    variances: tuple[float, ...] | None = None  # once they are learnt, if the ridge is automatic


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

    def run(self) -> list[list[Curve]]:
        """Search, and return the curves of each kind of candidate, from the sparsest."""
        space, kinds = self.space, []
        plain = self._plain()
        if space.penalty in ("auto", "l1"):
            self._curve(plain)
            kinds.append(list(self.curves.values()))
        if space.penalty != "l1":
            kinds.insert(0, self._reweight(plain))
        if space.weighs and space.variances:
            ridge = plain._replace(ridge=1.0, lambda_c=self.lambdas_c[-1])
            grid = Grid(np.zeros(1), 0, np.array([self.whole.options.tol]), False)
            self.curves[ridge] = trace(self.folds, ridge, lambda _: grid, self.mapper, self.report)
            kinds.append([self.curves[ridge]])
        return kinds

    def _plain(self) -> Setting:
        """Walk the grids of any covariance weights, and try the values of λ_C between walks."""
        space = self.space
        axes: list[Sequence[float]] = []
        position = []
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
        lambdas_c = self.lambdas_c[::-1] if every else self.lambdas_c[-2:][: 2 - self.definite]

        def at(lambda_c: float, position: list[int]) -> Setting:
            return self._setting(lambda_c, *(a[i] for a, i in zip(axes, position, strict=True)))

        def best_lambda_c() -> float:
            return lambdas_c[first_lowest([self._curve(at(c, position)).score for c in lambdas_c])]

        lambda_c = lambdas_c[0]
        for _ in range(2 if axes or len(lambdas_c) > 1 else 0):
            for axis, values in enumerate(axes):
                position = self._walk(partial(at, lambda_c), position, axis, len(values))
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

    def _reweight(self, plain: Setting) -> list[Curve]:
        """Reweight a lasso at the screening level, and last along a path, with C freed."""
        space, curves = self.space, []
        # At first C is held back, or it could absorb a signal that the responses share.
        first = plain._replace(ridge=0.0, variances=None) if space.variances else plain
        lambdas_c = self.lambdas_c
        if isinstance(space.lambdas_c, int):
            lambdas_c = lambdas_c[:1] if self.definite else [plain.lambda_c]
            first = first._replace(lambda_c=pilot_lambda_c(self.whole, first))
        # With one response, a predictor's row is its entry.
        both = ("adaptive_rows", "adaptive")[self.whole.data.shape[0] == 1 :]
        pilot = first, screening_level(self.whole, first, times=_LENIENCE)
        for lambda_c, penalty in product(
            lambdas_c, both if space.penalty == "auto" else [space.penalty]
        ):
            setting = first._replace(penalty=penalty, lambda_c=lambda_c, pilot=pilot)
            for _ in range(_REWEIGHTINGS - 1):
                setting = setting._replace(pilot=(setting, screening_level(self.whole, setting)))
            curves.append(self._curve(setting))
        return curves

    def _curve(self, setting: Setting) -> Curve:
        if setting not in self.curves:
            curve = trace(self.folds, setting, self.grid, self.mapper, self.report)
            if not self.space.weighs:  # or many curves would hold fits that nothing reads
                curve.best_fits = []
            self.curves[setting] = curve
        return self.curves[setting]

    def _setting(self, lambda_c: float, *shares: float) -> Setting:
        space = self.space
        weights = Weights() if space.weights == "auto" else space.weights
        if shares:
            # Only weights that keep Σ_XX definite on the whole sample and in every fold.
            between, margin, response, *within = shares
            direction = Weights(tuple(within) or 1.0, between)
            lowest = min(self.mapper(partial(lowest_eigenvalue, weights=direction), self.products))
            margin = min(margin * rates(self.products[0])[0], 0.95)
            weights = shrunk(direction._replace(response=response), lowest, margin)
        ridge = (
            _RIDGE_SHARE * bool(space.variances) if isinstance(space.ridge, str) else space.ridge
        )
        return Setting(space.moments, weights, "l1", ridge, lambda_c, variances=space.variances)
