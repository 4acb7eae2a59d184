"""What a fit returns. Prediction, reports and inference read it, and its fields are the file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._guards import BATCH_CELLS
from multidiscom._typing import Floats
from multidiscom.calibration import ErrorModel
from multidiscom.exceptions import CurvedFitError
from multidiscom.families import Law
from multidiscom.families.copula import log_probability
from multidiscom.inputs import Schema
from multidiscom.inputs.census import Census
from multidiscom.inputs.patterns import any_by_modality
from multidiscom.prediction import PredictorModel

Given = list[dict[str, Floats]] | None  # as `Schema.given` has it


@dataclass(frozen=True, eq=False)
class Tuning:
    """The record of a search. `MultiDISCOMCV` describes the fields that it shows."""

    cv_results: pd.DataFrame
    best_index: int
    heldout_r2: Floats
    lambda_path: Floats
    coef_path: Floats
    criterion: str
    rule: str
    n_folds: int | None  # 1 for a validation set, 0 for a criterion, None if it was not kept
    chosen: list[str]  # the parameters that were "auto"
    shape_scores: dict[str, float] | None = None  # of each shape tried; lower is better
    measures: pd.DataFrame | None = None  # held out, by response, if not all are continuous


@dataclass(frozen=True, eq=False)
class Result:
    """A fitted model, in the data's units. `MultiDISCOM` describes the fields that it shows."""

    schema: Schema
    census: Census
    fitted_params: dict[str, Any]
    coef: Floats  # (q, p), and then any columns that curves and interactions add
    prediction_at_mean: Floats
    predictor_model: PredictorModel
    y_scale: Floats
    precision: Floats
    covariance: Floats
    residual_covariance: Floats
    partial_correlations: Floats
    error_model: ErrorModel
    n_effective: float
    objective: float
    optimality: float
    n_iter: int
    converged: bool
    at_bound: bool
    tuning: Tuning | None
    term_covariances: dict[int, Floats] | None = None  # by input column: (q, its columns, again)
    thresholds: list[Floats] | None = None  # of each response, if not all are continuous
    shrinkage: Floats | None = None  # of each modality, from zero to one
    absence: Floats | None = None  # (q, modalities): what lacking one adds to the latent mean
    misfits: dict[int, Floats] | None = None  # by input column: (place, bias, variance; windows, q)

    def __post_init__(self) -> None:
        q, p = len(self.schema.latent_names), len(self.schema.feature_names)
        if expansion := self.predictor_model.expansion:
            p += expansion.term.size
        if self.coef.shape != (q, p) or self.predictor_model.mean.shape != (p,):
            raise ValueError("the coefficients do not match the columns")
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def curved(self) -> bool:
        """Whether any curve or interaction was selected."""
        return bool(self.coef[:, len(self.schema.feature_names) :].any())

    @property
    def shaped(self) -> bool:
        """Whether curves were asked for, even if none was kept."""
        return self.term_covariances is not None

    def slopes(self, values: Floats) -> Floats:
        """Return the design's own columns of some values, if they are the whole of the fit."""
        if self.curved:
            raise CurvedFitError(
                "This fit has curves or interactions, so a predictor has no single coefficient. "
                "Read it by summary(), predict_terms() or plot.curves(), or fit shape='linear'."
            )
        return values[..., : len(self.schema.feature_names)]

    @property
    def intercept(self) -> Floats:
        """The prediction where every predictor is zero."""
        centre = self.slopes(self.predictor_model.mean)
        found = self.prediction_at_mean - self.slopes(self.coef) @ centre
        return np.where(self.schema.layout.has_intercept, found, 0.0)  # and not its rounding

    def levels(self, X: Floats) -> Floats:
        """Return each row's prediction at the predictors' means, given the modalities it lacks."""
        level = np.tile(self.prediction_at_mean, (len(X), 1))
        if self.absence is not None:
            level += ~any_by_modality(~np.isnan(X), self.schema.modality) @ self.absence.T
        return level

    def predict(self, X: Floats, given: Given = None) -> Floats:
        """Return one number for each response, for rows of the design."""
        if self.schema.families:
            pairs = zip(self.schema.layout.families, self.laws(X, given), strict=True)
            return np.column_stack([family.predict(law) for family, law in pairs])
        return self.predictor_model.predict(X, self.coef)[0] + self.levels(X)

    def forecasts(self, X: Floats) -> list[Floats]:
        """Return what each response's measures need."""
        pairs = zip(self.schema.layout.families, self.laws(X), strict=True)
        return [family.forecast(law) for family, law in pairs]

    def latent(self, X: Floats) -> tuple[Floats, Floats]:
        """Return each row's latent means, and the covariance that its absent predictors add."""
        size = len(self.coef)
        mean, hidden = self.levels(X), np.empty((len(X), size, size))
        for rows, expected, forms, pattern in self.predictor_model.moments(X, self.coef):
            mean[rows], hidden[rows] = mean[rows] + expected, forms[pattern]
        return mean, hidden

    def laws(self, X: Floats, given: Given = None) -> list[Law]:
        """Return each response's latent law in each row."""
        if not self.schema.families:
            # Continuous responses need no covariances, which cost the square of their number.
            mean, added = self.predictor_model.predict(X, self.coef)
            mean += self.levels(X)
            return [
                Law(mean[:, own], added[:, own, None], self.residual_covariance[own, own], cuts)
                for own, cuts in zip(self.schema.layout.columns, self.cuts, strict=True)
            ]
        rest = self.residual_covariance, self.cuts
        each = [self.schema.layout.laws(*self.latent(part), *rest) for part in self._batches(X)]
        laws = [Law.join(laws) for laws in zip(*each, strict=True)]
        return [law._replace(marks=given[k]) for k, law in enumerate(laws)] if given else laws

    @property
    def cuts(self) -> list[Floats]:
        """Each response's thresholds, which may be none."""
        return self.thresholds or [np.empty(0)] * len(self.schema.response_names)

    def _batches(self, values: Floats) -> list[Floats]:
        """Split rows so that their covariance matrices take little room."""
        return np.array_split(values, 1 + len(values) * len(self.coef) ** 2 // BATCH_CELLS)

    def interval(self, X: Floats, level: float, given: Given = None) -> tuple[Floats, Floats]:
        """Return the bounds that hold each response with probability `level`."""
        mean, added = self.predictor_model.predict(X, self.coef)
        mean += self.levels(X)
        distance = self.predictor_model.distance(X, self.coef)
        margin = self.error_model.margin(~np.isnan(X), mean, added, distance, level)
        if not self.schema.families:
            return mean - margin, mean + margin
        layout, tail = self.schema.layout, (1 - level) / 2
        bounds = np.stack((mean - margin, mean + margin))[..., [c.start for c in layout.columns]]
        for k, (family, law) in enumerate(zip(layout.families, self.laws(X, given), strict=True)):
            if not family.has_interval:
                bounds[:, :, k] = np.nan
            elif not family.exact:
                bounds[:, :, k] = family.quantile(law, tail), family.quantile(law, 1 - tail)
        return bounds[0], bounds[1]

    def log_likelihood(self, X: Floats, records: Floats) -> Floats:
        """Return each row's log-density of its observed responses, given its predictors."""
        # Pairwise moments can leave the residuals' covariance indefinite.
        definite = np.linalg.eigvalsh(self.residual_covariance)[0] > 0
        errors = self.residual_covariance if definite else self.covariance
        layout, found = self.schema.layout, []
        for x, y in zip(self._batches(X), self._batches(records), strict=True):
            (mean, hidden), ties = self.latent(x), layout.ties(layout.readings(y), self.cuts)
            found.append(log_probability(layout.cells(y), mean, hidden, errors, ties))
        return np.concatenate(found)
