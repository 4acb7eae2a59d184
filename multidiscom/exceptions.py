"""The package's errors and warnings."""

import inspect
import warnings

from sklearn.exceptions import ConvergenceWarning as _SklearnConvergenceWarning


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause and the remedy."""


class SizeError(InputError):
    """The job cannot fit in memory. The message gives its size and a remedy."""


class IndefiniteError(InputError):
    """The covariance weights leave the predictors' covariance not positive definite."""


class CurvedFitError(InputError, AttributeError):
    """A slope was asked of a fit with curves or interactions."""


class MultiDISCOMWarning(UserWarning):
    """Base class of the package's warnings."""


class DataWarning(MultiDISCOMWarning):
    """The data forced an assumption, or some columns carry no information."""


class ConvergenceWarning(MultiDISCOMWarning, _SklearnConvergenceWarning):
    """The solver stopped before it met the optimality conditions."""


class BoundWarning(MultiDISCOMWarning):
    """The precision matrix is held by its bound, so the penalties are too small for the data."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the line that called the package, however deep the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("multidiscom."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
