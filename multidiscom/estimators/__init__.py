"""The scikit-learn estimators."""

from multidiscom.estimators.classifier import MultiDISCOMClassifier
from multidiscom.estimators.fixed import MultiDISCOM
from multidiscom.estimators.tuned import MultiDISCOMCV

__all__ = ["MultiDISCOM", "MultiDISCOMCV", "MultiDISCOMClassifier"]
