"""Multiple block-wise imputation: each pattern's absent block, once for each donor pattern."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lstsq

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.estimators import MultiDISCOMCV
from multidiscom.inputs.patterns import any_by_modality, unique_rows
from multidiscom.study.baselines import LASSO
from multidiscom.study.imputation import observed_scaler
from multidiscom.study.problem import Linear

MIN_ROWS = 6


@dataclass(frozen=True)
class Imputation:
    """One way to fill a pattern: regress its absent columns on the ``shared`` ones."""

    shared: Mask
    absent: Mask
    regression: Linear

    def fill(self, Z: Floats) -> Floats:
        filled = Z.copy()
        filled[:, self.absent] = self.regression.predict(Z[:, self.shared])
        return filled


class BlockImputer:
    """The imputations of each pattern of modalities, on standardised columns.

    A donor of a pattern observes all that the pattern lacks, and shares a modality with it.
    Stray cells in a modality that is present get the column's mean. The regressions are least
    squares where there are enough rows, unless ``sparse``, and otherwise cross-validated lassos.
    """

    def __init__(self, X: Floats, modality: Ints, sparse: bool = False) -> None:
        self.scaler, self.modality = observed_scaler(X), modality
        Z, present = self.standardize(X)
        patterns = unique_rows(present)[0]
        self.imputations = {
            own.tobytes(): _imputations(own, patterns, Z, present, sparse) for own in patterns
        }

    def standardize(self, X: Floats) -> tuple[Floats, Mask]:
        """Zero-filled standardised X, and whether each cell's modality is present in its row."""
        present = any_by_modality(~np.isnan(X), self.modality)
        return np.nan_to_num(self.scaler.transform(X)), present[:, self.modality]

    def groups(self, present: Mask) -> list[tuple[Ints, list[Imputation]]]:
        """The rows of each pattern that has a donor, and its imputations, the widest first."""
        patterns, inverse = unique_rows(present)
        return [
            (np.flatnonzero(inverse == position), self.imputations[own.tobytes()])
            for position, own in enumerate(patterns)
            if self.imputations.get(own.tobytes())
        ]

    def transform(self, X: Floats) -> Floats:
        """Fill X with the average of each row's imputations, or with means if it has none."""
        Z, present = self.standardize(X)
        for rows, imputations in self.groups(present):
            Z[rows] = np.mean([each.fill(Z[rows]) for each in imputations], axis=0)
        return np.where(np.isnan(X), self.scaler.inverse_transform(Z), X)


def _imputations(
    own: Mask, patterns: Mask, Z: Floats, present: Mask, sparse: bool
) -> list[Imputation]:
    absent = ~own
    if own.all():
        return [Imputation(own, absent, Linear(np.zeros((0, len(own))), np.zeros(0)))]
    donors = patterns[patterns[:, absent].all(axis=1)]
    imputations = []
    for shared in sorted(donors & own, key=np.count_nonzero, reverse=True):
        rows = present[:, shared | absent].all(axis=1)
        if shared.any() and rows.sum() >= MIN_ROWS:
            regression = _regress(Z[rows][:, shared], Z[rows][:, absent], sparse)
            imputations.append(Imputation(shared, absent, regression))
    return imputations


def _regress(X: Floats, Y: Floats, sparse: bool) -> Linear:
    if len(X) > X.shape[1] + 1 and not sparse:
        x_mean, y_mean = X.mean(axis=0), Y.mean(axis=0)
        coef = lstsq(X - x_mean, Y - y_mean, cond=1e-8, lapack_driver="gelsy")[0].T
        return Linear(coef, y_mean - coef @ x_mean)
    lasso = MultiDISCOMCV(**LASSO, lambdas_b=15, cv=3, progress=False).fit(X, Y)
    return Linear(lasso.coef_, lasso.intercept_)
