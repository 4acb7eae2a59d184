"""R's ``bs``, ``ns`` and ``poly``: learnt from the training values, and kept as plain data."""

from typing import Any

import numpy as np

from multidiscom._guards import ROUNDING
from multidiscom._typing import Floats
from multidiscom.exceptions import InputError

# Knots or recurrence coefficients, as JSON data.
Basis = dict[str, Any]


def learn(kind: str, x: Floats, options: dict[str, Any]) -> Basis:
    """The basis for observed values x. An error's message continues the term's name."""
    if kind == "poly":
        return _learn_polynomial(x, options.get("degree", 1), bool(options.get("raw")))
    degree = _count(options.get("degree", 3), "degree", 1, len(x))
    boundary = np.sort(np.ravel(options.get("Boundary_knots", [x.min(), x.max()])))
    if len(boundary) != 2 or not boundary[0] < boundary[1]:
        raise InputError("needs two different boundary knots, and a column that varies.")
    knots = np.sort(np.ravel(options.get("knots", [])))
    if "df" in options and "knots" not in options:
        fewest = degree if kind == "bs" else 1
        knots = _quantile_knots(x, _count(options["df"], "df", fewest, len(x)) - fewest, boundary)
    if ((knots <= boundary[0]) | (knots >= boundary[1])).any():
        raise InputError(
            f"needs knots strictly between {boundary[0]:g} and {boundary[1]:g}. Give others as "
            "knots=, or widen Boundary.knots=."
        )
    return {"kind": kind, "degree": degree, "knots": knots.tolist(), "boundary": boundary.tolist()}


def width(basis: Basis) -> int:
    """The number of columns."""
    return len(basis.get("knots", [])) + (1 if basis["kind"] == "ns" else basis["degree"])


def evaluate(basis: Basis, x: Floats) -> Floats:
    """The basis's columns at x, with NaN where x is."""
    values, seen = np.full((len(x), width(basis)), np.nan), ~np.isnan(x)
    values[seen] = (_polynomial if basis["kind"] == "poly" else _spline)(basis, x[seen])
    return values


def pieces(basis: Basis) -> list[tuple[float, float, Floats]]:
    """Return each stretch's start, an origin, and the columns' coefficients on powers about it."""
    if basis["kind"] == "poly":
        centre, norms = basis.get("centres", [0.0])[0], basis.get("norms", [1.0, 1.0])
        stretches = [(-np.inf, centre, norms[1])]
    else:
        low, high = basis["boundary"]
        ends = np.unique([low, *basis["knots"], high, 2 * high - low])
        stretches = [(-np.inf, low, low - high), *zip(ends, ends, np.diff(ends), strict=False)]
    steps, found = np.arange(1.0, basis["degree"] + 2) / (basis["degree"] + 2), []
    for start, origin, span in stretches:
        coef = np.linalg.solve(
            np.vander(steps, increasing=True), evaluate(basis, origin + span * steps)
        )
        coef[np.abs(coef) < ROUNDING * np.abs(coef).max()] = 0
        found.append((start, origin, coef / span ** np.c_[: steps.size]))
    return found


def _count(value: Any, name: str, least: int, most: int) -> int:
    if isinstance(value, list) or not least <= value <= most or value != int(value):
        raise InputError(f"needs a whole {name} from {least} to {most} on these data.")
    return int(value)


def _quantile_knots(x: Floats, count: int, boundary: Floats) -> Floats:
    inside = x[(boundary[0] <= x) & (x <= boundary[1])]
    if not len(inside):
        raise InputError("has no values between its boundary knots. Widen them.")
    knots = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1])
    # Ties, such as zeros for "not detected", put knots on the boundary. R moves those inwards.
    for end in boundary:
        if len(others := knots[knots != end]):
            knots[knots == end] += (others[np.argmin(abs(others - end))] - end) / 8
    return knots


def _spline(basis: Basis, x: Floats) -> Floats:
    from scipy.interpolate import BSpline

    degree, (low, high) = basis["degree"], basis["boundary"]
    knots = np.r_[[low] * (degree + 1), basis["knots"], [high] * (degree + 1)]
    # The first B-spline is left to the intercept.
    curves = BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree)
    if basis["kind"] == "bs":
        return curves(x)
    # A natural spline has no curvature at the boundary, and is straight beyond it.
    curvature = curves([low, high], nu=2).T + 0.0  # -0.0 would flip a reflection
    natural = np.linalg.qr(curvature, mode="complete")[0][:, 2:]
    nearest = np.clip(x, low, high)
    return (curves(nearest) + (x - nearest)[:, None] * curves(nearest, nu=1)) @ natural


def _learn_polynomial(x: Floats, degree: Any, raw: bool) -> Basis:
    """The three-term recurrence of the polynomials that are orthonormal over x."""
    degree = _count(degree, "degree", 1, len(np.unique(x)) - 1)
    if raw:
        return {"kind": "poly", "degree": degree}
    centres, norms = [], [float(np.sqrt(len(x)))]
    previous, current = np.zeros_like(x), np.full_like(x, 1 / norms[0])
    for _ in range(degree):
        centres.append(float(x @ current**2))
        following = (x - centres[-1]) * current - norms[-1] * previous
        norms.append(float(np.linalg.norm(following)))
        previous, current = current, following / norms[-1]
    return {"kind": "poly", "degree": degree, "centres": centres, "norms": norms}


def _polynomial(basis: Basis, x: Floats) -> Floats:
    if "centres" not in basis:
        return x[:, None] ** np.arange(1, basis["degree"] + 1)
    norms = basis["norms"]
    columns = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for k, centre in enumerate(basis["centres"]):
        columns.append(((x - centre) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return np.column_stack(columns[2:])
