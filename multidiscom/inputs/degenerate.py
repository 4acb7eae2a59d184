"""Columns that carry no information, and modalities that are never seen together."""

import warnings
from collections.abc import Sequence

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import DataWarning
from multidiscom.inputs.messages import listing
from multidiscom.inputs.patterns import modality_presence
from multidiscom.inputs.schema import Dataset

# A few rows clear nearly every column, so that only suspects are read in full.
_SCREEN_ROWS = 32


def warn_about(data: Dataset) -> None:
    """Warn once each of degenerate columns, gross outliers and unpaired modalities."""
    schema = data.schema
    findings = [
        *_describe(data.X, schema.feature_names, "predictors"),
        *_describe(data.Y, schema.response_names, "responses"),
    ]
    if findings:
        warnings.warn(
            f"Some columns carry no information of their own. {' '.join(findings)} Constant and "
            "all-missing columns get zero coefficients, and the effects of identical predictors "
            "cannot be told apart. Consider removing them.",
            DataWarning,
            stacklevel=3,
        )
    strays = [
        f"{names[j]} in row {i if data.index is None else data.index[i]}"
        for values, names in ((data.X, schema.feature_names), (data.Y, schema.response_names))
        for i, j in dominant_cells(values)
    ]
    if strays:
        warnings.warn(
            f"One value holds nearly all the variance of its column: {listing(strays)}. If it is a "
            "code for a missing value or a slip, it will distort the fit: set it to NaN.",
            DataWarning,
            stacklevel=3,
        )
    if pairs := never_together(data):
        warnings.warn(
            f"No subject has both modalities of these pairs: {listing(pairs)}. The fit assumes "
            "that the two are uncorrelated; if they are not, effects they share are counted twice.",
            DataWarning,
            stacklevel=3,
        )


def dominant_cells(values: Floats) -> list[tuple[int, int]]:
    """The cells with over nine tenths of the sum of squares of a column that is not discrete."""
    if len(values) < _SCREEN_ROWS:
        return []
    with np.errstate(invalid="ignore"):
        screen = np.sort(values[_screen(len(values))], axis=0)
        span = np.fmax.reduce(values) - np.fmin.reduce(values)
    seen, columns = (~np.isnan(screen)).sum(axis=0), np.arange(values.shape[1])
    middle = screen[3 * seen // 4 - 1, columns] - screen[seen // 4, columns]
    cells = []
    for j in np.flatnonzero((middle > 0) & (span > 20 * middle)):
        squares = np.nan_to_num(((values[:, j] - np.nanmean(values[:, j])) / span[j]) ** 2)
        if squares.max() > 0.9 * squares.sum():
            cells.append((int(squares.argmax()), int(j)))
    return cells


def never_together(data: Dataset) -> list[tuple[str, str]]:
    """The pairs of modalities that are each observed, but never in the same row."""
    names = data.schema.modality_names
    if len(names) == 1:
        return []
    for rows in (_screen(len(data.X)), slice(None)):
        present = modality_presence(data, rows)
        if data.weight is not None:
            present = present[data.weight[rows] > 0]
        indicator = present.astype(np.float32)
        together = indicator.T @ indicator > 0
        if together.all():
            break
    seen = together.diagonal()
    return [(names[a], names[b]) for a, b in np.argwhere(~together & seen & seen[:, None]) if a < b]


def degenerate_columns(values: Floats) -> tuple[Ints, Ints, list[list[int]]]:
    """The all-missing columns, the constant ones, and the sets of identical ones among the rest."""
    screen = values[_screen(len(values))]
    flat = np.flatnonzero(_is_flat(screen))
    empty = flat
    if flat.size:
        suspects = values.take(flat, axis=1)
        unseen = np.isnan(suspects).all(axis=0)
        empty, flat = flat[unseen], flat[_is_flat(suspects) & ~unseen]

    fingerprint = _fingerprints(screen)
    order = np.argsort(fingerprint)
    tied = np.flatnonzero(fingerprint[order[1:]] == fingerprint[order[:-1]])
    copies: dict[bytes, list[int]] = {}
    if tied.size:
        twins = np.setdiff1d(np.r_[order[tied], order[tied + 1]], np.r_[empty, flat])
        for j, column in zip(twins.tolist(), _canonical(values.take(twins, axis=1)).T, strict=True):
            copies.setdefault(column.tobytes(), []).append(j)
    return empty, flat, [columns for columns in copies.values() if len(columns) > 1]


def _screen(n: int) -> slice:
    return slice(None, None, max(1, n // _SCREEN_ROWS))


def _is_flat(values: Floats) -> np.ndarray:
    """Whether each column's observed values, if any, differ by rounding error alone."""
    # R's NA is a signalling NaN, which fmin and fmax do not skip.
    seen = ~np.isnan(values)
    low = values.min(axis=0, where=seen, initial=np.inf)
    high = values.max(axis=0, where=seen, initial=-np.inf)
    return ~(high - low > 4 * np.finfo(np.float64).eps * np.abs(high))


def _canonical(values: Floats) -> Floats:
    """One bit pattern for all NaNs, and one for both zeros."""
    return np.where(np.isnan(values), np.inf, values) + 0.0


def _fingerprints(values: Floats) -> np.ndarray:
    # Swapping the bytes moves a small integer's few set bits to where multiplying spreads them.
    bits = _canonical(values).view(np.uint64).byteswap()
    multipliers = np.cumprod(np.full(len(values), 0x9E3779B97F4A7C15, dtype=np.uint64))
    return (bits * multipliers[:, None]).sum(axis=0)


def _describe(values: Floats, names: Sequence[str], role: str) -> list[str]:
    empty, constant, copies = degenerate_columns(values)
    found: dict[str, list] = {
        "All-missing": [names[j] for j in empty],
        "Constant": [names[j] for j in constant],
        "Identical": [" = ".join(names[j] for j in columns[:5]) for columns in copies],
    }
    return [f"{kind} {role}: {listing(items)}." for kind, items in found.items() if items]
