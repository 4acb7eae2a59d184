"""One training set, and how a setting becomes a problem for the solver on it.

The solver always works on standardised columns. With `standardize=False` the penalties are
rescaled so that the objective is still the one in the data's units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.moments.conditional import Normal
from multidiscom.moments.dense import DenseNormal
from multidiscom.moments.huber import Huber
from multidiscom.moments.likelihood import LikelihoodMoments, fit_normal, suits_full_covariance
from multidiscom.moments.pairwise import Pairwise, WeightedMoments, Weights
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.moments.weights import frobenius, rates, rule_weights, with_margin
from multidiscom.solver import AnySolver, Penalty, SeparateSolver, Solution, Solver, TwoStepSolver
from multidiscom.solver.initial import separate_lassos
from multidiscom.solver.precision import precision_penalty
from multidiscom.tuning.adaptive import lasso_weights, ridge_weights

_PILOT_TOL = 1e-3  # a first fit only sets weights


@dataclass(frozen=True)
class Options:
    """What stays the same throughout a search."""

    modality: Ints
    factor: Floats  # (q, p)
    precision: str | Floats
    penalize_diagonal: bool
    standardize: bool
    tol: float
    max_iter: int
    frequencies: bool  # whether the weights count repeated rows

    def estimates(self, *methods: str) -> bool:
        """Whether `precision` names one of these methods."""
        return isinstance(self.precision, str) and self.precision in methods


class Setting(NamedTuple):
    """What a search varies, but for λ_B."""

    moments: str
    weights: Weights | str
    penalty: str
    ridge: float
    lambda_c: float
    pilot: "tuple[Setting, float] | None" = None  # a first fit, with its λ_B

    @property
    def rounds(self) -> int:
        """How many times the penalties have been reweighted."""
        return 0 if self.pilot is None else 1 + self.pilot[0].rounds


def _compact(parts: Sequence[Sample]) -> Sample:
    """Join samples. Tall ones that were compressed apart are compressed again together."""
    sample = Sample.join(parts)
    return sample.compress() if sample.compressed and len(parts) > 1 else sample


class Training:
    """A standardised sample with its moments, each computed when first needed."""

    def __init__(self, parts: Sequence[Sample], options: Options) -> None:
        self.options = options
        self.data = data = Standardized.of(
            _compact(parts), options.modality.size, options.frequencies
        )
        self._uncompressed = [part.uncompressed for part in parts] if data.compressed else []
        unit = np.ones_like(data.scale) if options.standardize else data.scale
        self.x_unit, self.y_unit = unit[: data.n_predictors], unit[data.n_predictors :]
        self._first_fits: dict[object, Solution] = {}

    @lazy
    def rows(self) -> Standardized:
        """The sample with a row per subject, if those were kept."""
        parts = [part for part in self._uncompressed if part is not None]
        if not parts or len(parts) < len(self._uncompressed):
            return self.data
        return Standardized.of(Sample.join(parts), self.data.n_predictors, self.options.frequencies)

    @lazy
    def pairwise(self) -> Pairwise:
        """The pairwise moments."""
        return Pairwise(self.data, self.options.modality)

    @lazy
    def huber(self) -> Huber:
        """The robust pairwise moments."""
        return Huber(self.rows, self.options.modality)

    @lazy
    def normal(self) -> Normal:
        """The normal model of [X, Y]."""
        return fit_normal(self.data)

    def predictor_normal(self) -> Normal:
        """Return the normal model of X. Complete predictors have theirs in the moments already."""
        data, p = self.data, self.data.n_predictors
        if data.complete_predictors and self.pairwise.narrow and suits_full_covariance(data):
            return DenseNormal(np.zeros(p), self.pairwise.whole, data.size)
        return self.normal.leading(p)

    @lazy
    def likelihood(self) -> LikelihoodMoments:
        """The expected moments."""
        return LikelihoodMoments(self.data, self.normal)

    @lazy
    def frobenius(self) -> Weights:
        """Proposition 2.1's weights."""
        return frobenius(Pairwise(self.rows, self.options.modality))

    @lazy
    def exposure(self) -> Floats:
        """The root of the share of labelled rows that have each predictor.

        The likelihood's gradient has that much less noise for a predictor that is often absent.
        One threshold for all would drop it in favour of any well-observed proxy.
        """
        data, p = self.data, self.data.n_predictors
        weight = data.weight * data.observed[:, p:].any(axis=1)
        seen = np.einsum("g,gj->j", weight, data.observed[:, :p])
        return np.sqrt(np.maximum(seen, 1) / max(data.labelled_size, 1))

    @lazy
    def rough_fit(self) -> Solution:
        """Separate lassos with a light penalty, which show about how large the effects are."""
        return self._separate_lassos(Setting("likelihood", Weights(), "l1", 0.0, 0.0), 0.5)

    def products(self, moments: str) -> Pairwise:
        """Return the unweighted pairwise or Huber moments."""
        return self.huber if moments == "huber" else self.pairwise

    def weights(self, setting: Setting) -> Weights:
        """Return a setting's covariance weights, learning them here if they are a rule."""
        if setting.moments == "likelihood":
            return Weights()
        if isinstance(setting.weights, Weights):
            return setting.weights
        products = self.products(setting.moments)
        if setting.weights == "frobenius":
            return with_margin([products], self.frobenius, 0.01)
        return rule_weights(products)

    def moments(self, setting: Setting) -> WeightedMoments | LikelihoodMoments:
        """Return a setting's moments. With nothing missing, the expected are the plain ones."""
        if setting.moments == "likelihood" and not self.data.complete:
            return self.likelihood
        return WeightedMoments(self.products(setting.moments), self.weights(setting))

    def noise(self, moments: str) -> float:
        """Return the largest covariance that chance gives a predictor with a unit error."""
        q, p = self.data.shape
        if moments == "likelihood":
            return float(np.sqrt(2 * np.log(p + 1) / self.data.labelled_size))
        return rates(self.pairwise)[2] * float(np.sqrt(2 * np.log(p + 1) / np.log(p * q + 1)))

    def solver(self, setting: Setting) -> AnySolver:
        """Return a solver at its starting point."""
        moments, penalty = self.moments(setting), self._penalty(setting)
        precision = self.options.precision
        if not isinstance(precision, str):
            scale = self.data.scale[self.data.n_predictors :]
            return Solver(moments, penalty, "fixed", precision * np.outer(scale, scale))
        if precision == "joint":
            return Solver(moments, penalty, "free", initial=self.first_fit(setting))
        identity = np.diag(self.y_unit**2)
        if precision == "two_step":
            return TwoStepSolver(moments, penalty, identity)
        if isinstance(moments, WeightedMoments) and not moments.narrow:
            return SeparateSolver(moments, penalty, identity.diagonal())
        return Solver(moments, penalty, "weights", identity)

    def _penalty(self, setting: Setting) -> Penalty:
        options = self.options
        # One unit of a standardised coefficient, in the units the penalties apply in.
        unit = 1.0 if options.standardize else np.outer(self.y_unit, 1 / self.x_unit)
        penalised = options.factor > 0
        factor, ridge = options.factor * unit, setting.ridge * penalised * unit**2
        exposure = self.exposure if setting.moments == "likelihood" else 1.0
        if options.standardize:
            factor *= exposure
        if setting.pilot is not None:
            pilot = self.first_fit(setting).dense(self.data.n_predictors) * penalised
            factor *= lasso_weights(pilot * exposure, setting.penalty, self.data.labelled_size)
            ridge *= ridge_weights(pilot)
        return Penalty(
            factor,
            ridge,
            *precision_penalty(setting.lambda_c, self.y_unit, options.penalize_diagonal),
        )

    def first_fit(self, setting: Setting) -> Solution:
        """Return the pilot, or else B0."""
        key = setting.pilot or (setting.moments, setting.weights)
        if key not in self._first_fits:
            if setting.pilot:
                pilot, level = setting.pilot
                fit = self.solver(pilot).solve(level, _PILOT_TOL, self.options.max_iter)
            else:
                fit = self._separate_lassos(setting, 1.0)
            self._first_fits[key] = fit
        return self._first_fits[key]

    def _separate_lassos(self, setting: Setting, strength: float) -> Solution:
        moments, factor = self.moments(setting), self.options.factor
        # Only the factors that free or exclude a coefficient have a meaning at this level.
        factor = np.where(factor > 1e30, factor, factor > 0)
        if moments.expected:
            factor *= self.exposure
        # The error of pairwise moments comes from the whole of Y, however well it is fitted.
        rescale = strength == 1 and (moments.expected or self.data.complete)
        return separate_lassos(moments, factor, strength * self.noise(setting.moments), rescale)
