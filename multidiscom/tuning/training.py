"""One training set, and how a setting becomes a problem for the solver on it.

The solver always works on standardised columns. With `standardize=False` the penalties are
rescaled so that the objective is still the one in the data's units.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.missingness.screen import swayed
from multidiscom.moments.huber import Huber
from multidiscom.moments.pairwise import Pairwise, WeightedMoments, Weights
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.moments.sources import Likelihood, Products, Source
from multidiscom.solver import AnySolver, Penalty, SeparateSolver, Solution, Solver, TwoStepSolver
from multidiscom.solver.groups import group_norms
from multidiscom.solver.initial import lasso_solver, separate_lassos
from multidiscom.solver.precision import precision_penalty
from multidiscom.terms.expansion import Expansion
from multidiscom.terms.penalties import Grouping, added_factors
from multidiscom.tuning.adaptive import lasso_weights, ridge_weights

_PILOT_TOL, _PILOT_MAX_ITER = 1e-3, 200  # a first fit only sets weights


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
    source: Ints  # the input column behind each column of the design
    penalised: bool = True  # whether λ_B is above zero
    expansion: Expansion | None = None  # columns added to the design

    def with_terms(self, expansion: Expansion) -> "Options":
        """Return the options for the design with these added columns, in place of any others."""
        modality, factor = self.modality[: self.source.size], self.factor[:, : self.source.size]
        return replace(
            self,
            modality=np.r_[modality, modality[expansion.parents.max(axis=1)]],
            factor=np.hstack((factor, added_factors(expansion, factor))),
            expansion=expansion,
        )

    @lazy
    def grouping(self) -> Grouping | None:
        """The groups of a fit that has terms."""
        return Grouping.of(self.expansion, self.source, self.factor) if self.expansion else None

    def estimates(self, *methods: str) -> bool:
        """Whether `precision` names one of these methods."""
        return isinstance(self.precision, str) and self.precision in methods


class Setting(NamedTuple):
    """What a search varies, but for λ_B."""

    moments: str
    weights: Weights | str = Weights()
    penalty: str = "l1"
    ridge: float = 0.0
    lambda_c: float = 0.0
    pilot: "tuple[Setting, float] | None" = None  # a first fit, with its λ_B
    rank: int | None = None

    @property
    def rounds(self) -> int:
        """How many times the penalties have been reweighted."""
        return 0 if self.pilot is None else 1 + self.pilot[0].rounds


class Training:
    """A standardised sample with its moments, each computed when first needed."""

    def __init__(self, parts: Sequence[Sample], options: Options) -> None:
        sample = Sample.join(parts)
        if sample.compressed and len(parts) > 1:
            sample = sample.compress()
        self.options = options
        self.data = data = Standardized.of(sample, options.modality.size, options.frequencies)
        unit = np.ones_like(data.scale) if options.standardize else data.scale
        self.x_unit, self.y_unit = unit[: data.n_predictors], unit[data.n_predictors :]
        self.y_scale = data.scale[data.n_predictors :]
        self.pairwise = Products(Pairwise(data, options.modality))
        self.likelihood = Likelihood(self.pairwise.products)
        self._first_fits: dict[object, Solution] = {}
        self.rough = False

    def is_nearly_flat(self) -> bool:
        """Whether the loss is so flat that a rough fit would be far from its optimum."""
        return False

    @lazy
    def has_dropout(self) -> bool:
        """Whether a response's absence goes with another response."""
        p = self.data.n_predictors
        return not self.data.observed[:, p:].all() and bool(swayed(self.data)[p:].any())

    def most_lambda_c(self, moments: str) -> float:
        """Return the largest λ_C allowed. It is the errors' correlation that corrects dropout."""
        at_stake = moments == "likelihood" and self.has_dropout
        return self.lightest_lambda_c(moments) if at_stake else np.inf

    def lightest_lambda_c(self, moments: str, definite: bool = True) -> float:
        """Return a λ_C that hardly binds."""
        (q, _), n = self.data.shape, self.data.labelled_size
        left = 0.5  # the share of a response's variance that the predictors leave
        if definite:
            residual = self.first_fit(Setting(moments)).residual
            left = float(np.clip(np.median(residual.diagonal()), 1e-5, left))
        # With many responses for the rows, a lightly penalised C overfits, and is slow to find.
        return self.typical_units[1] * left * min(0.12 * max(1, 30 * q / n) / np.sqrt(n), 0.8)

    def for_scoring(self) -> "Training":
        """Return a copy that takes shortcuts."""
        rough = copy(self)
        rough.rough, rough._first_fits = True, {}
        rough.likelihood = Likelihood(self.pairwise.products, rough=True)
        return rough

    @lazy
    def huber(self) -> Products:
        """The robust moments."""
        return Products(Huber(self.data, self.options.modality))

    def source(self, moments: str) -> Source:
        """Return one kind of moments."""
        return getattr(self, moments)

    def exposure(self, moments: str) -> Floats | float:
        """Return the noise in each coefficient's gradient, relative to a fully observed one's."""
        return self.source(moments).exposure

    def error_unit(self, solution: Solution) -> Floats:
        """Return what each response's coefficients are divided by, to be reported."""
        return np.ones(len(solution.coef))

    def deviance(self, solution: Solution) -> float:
        """Return the mean deviance of the observed responses given the observed predictors."""
        coef, covariance = solution.dense(self.data.n_predictors), solution.covariance
        evaluate = self.likelihood.expected.evaluate
        if self.options.estimates("identity"):
            covariance = np.eye(len(coef))
            for _ in range(1 if self.data.complete else 10):
                covariance = np.diag(evaluate(coef, covariance).residual.diagonal() + 1e-12)
        return evaluate(coef, covariance).deviance or 0.0

    def solver(self, setting: Setting) -> AnySolver:
        """Return a solver at its starting point."""
        moments = self.source(setting.moments).moments(setting.weights)
        penalty, options = self.penalty(setting), self.options
        if options.estimates("joint"):
            return Solver(moments, penalty, "free", initial=self.first_fit(setting))
        held = self.held_precision()
        if options.estimates("two_step"):
            return TwoStepSolver(moments, penalty, held)
        if not options.estimates("identity"):
            return Solver(moments, penalty, "fixed", held)
        if isinstance(moments, WeightedMoments) and not moments.narrow:
            return SeparateSolver(moments, penalty, held.diagonal())
        return Solver(moments, penalty, "weights", held)

    @lazy
    def typical_units(self) -> tuple[float, float]:
        """The median squared unit of a predictor, and of a response."""
        if self.options.standardize:
            return 1.0, 1.0
        return float(np.median(self.x_unit**2)), float(np.median(self.y_unit**2))

    @lazy
    def typical_factor(self) -> float:
        """The median factor of a penalised coefficient, standardised."""
        factor = np.outer(self.y_unit, 1 / self.x_unit) * self.options.factor
        return float(np.median(factor[factor > 0])) if factor.any() else 1.0

    def held_precision(self) -> Floats:
        """Return the given C, or else the identity, for the standardised responses."""
        if isinstance(self.options.precision, str):
            return np.diag(self.y_unit**2)
        scale = self.data.scale[self.data.n_predictors :]
        return self.options.precision * np.outer(scale, scale)

    def penalty(self, setting: Setting) -> Penalty:
        """Return a setting's penalty on each standardised coefficient, and on C."""
        options, source = self.options, self.source(setting.moments)
        penalised, exposure = options.factor > 0, self.exposure(setting.moments)
        if options.standardize:
            factor = options.factor * (exposure * source.rarity)
            ridge = setting.ridge * penalised * source.rarity**2
        else:
            unit = np.outer(self.y_unit, 1 / self.x_unit)
            factor, ridge = options.factor * unit, setting.ridge * penalised * unit**2
        grouping = options.grouping
        if setting.pilot is not None:
            pilot = self.first_fit(setting).dense(self.data.n_predictors) * penalised
            pilot = group_norms(pilot, grouping.groups) if grouping else pilot
            n = self.data.labelled_size
            factor *= lasso_weights(pilot * exposure, setting.penalty, n)
            ridge *= ridge_weights(pilot)
        on_c = precision_penalty(setting.lambda_c, self.y_unit, options.penalize_diagonal)
        penalty = Penalty(factor, ridge, *on_c)
        if grouping is None:
            return penalty
        # The terms' own ridge is in units of the errors' precision.
        precision = self.held_precision().diagonal()
        if options.estimates("joint", "two_step"):
            left = self.first_fit(setting._replace(pilot=None)).residual.diagonal()
            precision = 1 / (np.maximum(left, penalty.floor) + penalty.precision.diagonal())
        return grouping.apply(penalty, precision)

    def first_fit(self, setting: Setting) -> Solution:
        """Return the pilot, or else B0."""
        key = setting.pilot or (setting.moments, setting.weights)
        if key not in self._first_fits:
            if setting.pilot:
                pilot, level = setting.pilot
                fit = self.solver(pilot).solve(level, _PILOT_TOL, _PILOT_MAX_ITER)
            else:
                fit = self._separate_lassos(setting)
            self._first_fits[key] = fit
        return self._first_fits[key]

    @lazy
    def rough_fit(self) -> Solution:
        """Separate lassos with a light penalty, which show about how large the effects are."""
        source = self.likelihood
        solver = lasso_solver(source.moments(Weights()), self._plain_factor(source))
        return solver.solve(source.noise, self.options.tol, _PILOT_MAX_ITER)

    def _separate_lassos(self, setting: Setting) -> Solution:
        source = self.source(setting.moments)
        moments = source.moments(setting.weights)
        # The error of pairwise moments comes from the whole of Y, however well it is fitted.
        rescale = moments.expected or self.data.complete
        return separate_lassos(moments, self._plain_factor(source), source.noise, rescale)

    def _plain_factor(self, source: Source) -> Floats:
        # Only the factors that free or exclude a coefficient have a meaning at a set level.
        factor = self.options.factor
        return np.where(factor > 1e30, factor, factor > 0) * (source.exposure * source.rarity)
