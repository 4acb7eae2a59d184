"""Figures on matplotlib. Each takes axes to draw on, and returns the axes it drew on."""

from multidiscom.plot.answers import dose_response, sensitivity
from multidiscom.plot.figures import coefficients, forest, network, path, patterns, tuning
from multidiscom.plot.risk_figures import calibration, survival
from multidiscom.plot.shapes import curves
from multidiscom.plot.volcanoes import volcano

__all__ = [
    "calibration",
    "coefficients",
    "curves",
    "dose_response",
    "forest",
    "network",
    "path",
    "patterns",
    "sensitivity",
    "survival",
    "tuning",
    "volcano",
]
