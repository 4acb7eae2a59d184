"""One training set: its moments, and what no setting changes."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from multidiscom._guards import INFINITE
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints
from multidiscom.families import Layout
from multidiscom.missingness.screen import swayed
from multidiscom.moments.errors import error_covariance
from multidiscom.moments.huber import Huber
from multidiscom.moments.latent import LatentMoments, LatentRows
from multidiscom.moments.pairwise import Pairwise, Weights
from multidiscom.moments.sample import Sample, Standardized
from multidiscom.moments.sources import Likelihood, Products, Source
from multidiscom.solver import Solution
from multidiscom.solver.initial import lasso_solver, separate_lassos
from multidiscom.terms.expansion import Expansion
from multidiscom.terms.penalties import Grouping, added_factors
from multidiscom.tuning.latent import latent_start

TRIAL_MAX_ITER = 200  # a fit that is not the final one, and needs more, is close to interpolating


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
    layout: Layout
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
    variances: tuple[float, ...] | None = None  # of each modality's effects, which set the ridge

    @property
    def n_pilots(self) -> int:
        """The number of first fits behind it."""
        return 1 + self.pilot[0].n_pilots if self.pilot else 0


class Training:
    """A standardised sample with its moments, each computed when first needed.

    A response that is not continuous has a stand-in in `data`, which helps to model the
    predictors and gives a start. Its own cells are in `latent`.
    """

    def __init__(self, parts: Sequence[Sample], options: Options) -> None:
        sample = Sample.join(parts)
        if sample.compressed and len(parts) > 1:
            sample = sample.compress()
        self.options, self._subjects, p = options, sample.subjects, options.modality.size
        self.data = data = Standardized.of(sample, p, options.frequencies)
        # The coefficients of a response with no unit are in those of its latent response.
        self.y_scale = np.where(options.layout.has_unit, data.scale[p:], 1.0)
        unit = np.r_[data.scale[:p], self.y_scale] ** (not options.standardize)
        self.x_unit, self.y_unit = unit[:p], unit[p:]
        self.pairwise = Products(Pairwise(data, options.modality))
        self.likelihood = Likelihood(self.pairwise.products)
        self.fits: dict[object, Solution] = {}  # those that others start from

    def pooled(self) -> "Training":
        """Return a copy whose likelihood pools the patterns."""
        other = copy(self)
        other.likelihood, other.fits = self.likelihood.pooled(), {}
        return other

    @lazy
    def huber(self) -> Products:
        """The robust moments."""
        return Products(Huber(self.data, self.options.modality))

    def source(self, moments: str) -> Source:
        """Return one kind of moments."""
        return getattr(self, moments)

    @lazy
    def latent(self) -> LatentMoments | None:
        """The moments of intervals, at their marginal thresholds, unless every cell is measured."""
        if not self._subjects:
            return None
        rows = LatentRows(self._subjects, self.options.layout, self.data, self.likelihood.normal)
        return LatentMoments(rows, self.likelihood.expected, self.data.labelled_size)

    @lazy
    def information(self) -> Floats:
        """What a cell of each latent column tells, as a share of what its value would."""
        told = self.latent.fresh().information() if self.latent else 1.0
        return np.where(self.options.layout.is_continuous, 1.0, told)

    @lazy
    def has_dropout(self) -> bool:
        """Whether a response's absence goes with another response."""
        p = self.data.n_predictors
        return not self.data.observed[:, p:].all() and bool(swayed(self.data)[p:].any())

    @lazy
    def typical_variance(self) -> float:
        """The median squared unit of a response."""
        return float(np.median(self.y_unit**2))

    @lazy
    def typical_factor(self) -> float:
        """The median factor of a penalised coefficient, standardised."""
        factor = np.outer(self.y_unit, 1 / self.x_unit) * self.options.factor
        return float(np.median(factor[factor > 0])) if factor.any() else 1.0

    def exposure(self, moments: str) -> Floats:
        """Return the noise in each coefficient's gradient, relative to a fully observed one's."""
        return self.source(moments).exposure * np.sqrt(self.information)[:, None]

    def held_precision(self) -> Floats:
        """Return the given C, or else the identity, for the standardised responses."""
        if isinstance(self.options.precision, str):
            return np.diag(self.y_unit**2)
        return self.options.precision * np.outer(self.y_scale, self.y_scale)

    def separate_lassos(self, setting: Setting) -> Solution:
        """Return B0, which depends on a setting's moments alone."""
        if (key := (setting.moments, setting.weights)) not in self.fits:
            source = self.source(setting.moments)
            moments = source.moments(setting.weights)
            # The error of pairwise moments comes from the whole of Y, however well it is fitted.
            rescale = moments.expected or self.data.complete
            fit = separate_lassos(moments, self._plain_factor(source), source.noise, rescale)
            self.fits[key] = (
                latent_start(fit, self.latent, self.information) if self.latent else fit
            )
        return self.fits[key]

    @lazy
    def rough_fit(self) -> Solution:
        """Separate lassos with a light penalty, which show about how large the effects are."""
        source = self.likelihood
        solver = lasso_solver(source.moments(Weights()), self._plain_factor(source))
        return solver.solve(source.noise, self.options.tol, TRIAL_MAX_ITER)

    def _plain_factor(self, source: Source) -> Floats:
        # Only the factors that free or exclude a coefficient have a meaning at a set level.
        factor = self.options.factor
        return np.where(factor >= INFINITE, factor, factor > 0) * (source.exposure * source.rarity)

    def error_unit(self, solution: Solution) -> Floats:
        """Return what each response's coefficients are divided by, to be reported."""
        return self.options.layout.error_unit(solution.covariance)

    def deviance(self, solution: Solution) -> float:
        """Return the mean deviance of the observed responses given the observed predictors."""
        if self.latent:
            return self.latent.at(solution).plain_deviance
        coef, covariance = solution.dense(self.data.n_predictors), solution.covariance
        evaluate, identity = self.likelihood.expected.evaluate, np.eye(len(coef))
        if self.options.estimates("identity"):
            covariance = error_covariance(evaluate, coef, identity, lambda step, _: step * identity)
        return evaluate(coef, covariance).deviance or 0.0


class Member(NamedTuple):
    """One of the fits in an average."""

    weight: float
    setting: Setting
    level: float
    solution: Solution


class Chosen(NamedTuple):
    """A solution, and all that it was fitted with."""

    training: Training
    members: list[Member]  # the leading one first, which gives the errors' covariance
    borrowing: float
    solution: Solution
