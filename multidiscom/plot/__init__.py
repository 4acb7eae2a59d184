"""Figures on matplotlib. Each takes axes to draw on, and returns the axes it drew on."""

from multidiscom.plot.figures import coefficients, forest, network, path, patterns, tuning
from multidiscom.plot.risk_figures import calibration, survival
from multidiscom.plot.shapes import curves

__all__ = [
    "calibration",
    "coefficients",
    "curves",
    "forest",
    "network",
    "path",
    "patterns",
    "survival",
    "tuning",
]
