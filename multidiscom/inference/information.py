"""What the missing cells take from the information about a normal model."""

import numpy as np

from multidiscom._jit import kernel
from multidiscom._typing import Floats, Ints
from multidiscom.moments.packed import DenseSpread
from multidiscom.moments.sample import Rows


@kernel
def _missing_information(
    blocks: Floats,
    missing: Ints,
    starts: Ints,
    offsets: Ints,
    forms: Floats,
    filled: Floats,
    pattern: Ints,
    weight: Floats,
) -> Floats:
    """Return, for each Λ, the sum of V Λ z z' over rows and of w V Λ V / 2 over patterns."""
    result, pull = np.zeros_like(forms), np.empty(filled.shape[1])
    for t in range(len(forms)):
        form, total = forms[t], result[t]
        for i in range(pattern.size):
            g = pattern[i]
            first, size = starts[g], starts[g + 1] - starts[g]
            for a in range(size):
                entry, column = 0.0, missing[first + a]
                for j in range(pull.size):
                    entry += form[column, j] * filled[i, j]
                pull[a] = entry
            for a in range(size):
                entry, column, row = 0.0, missing[first + a], blocks[offsets[g] + a * size :]
                for b in range(size):
                    entry += row[b] * pull[b]
                for j in range(pull.size):
                    total[column, j] += entry * filled[i, j]
        for g in range(weight.size):
            first, size = starts[g], starts[g + 1] - starts[g]
            for c in range(size):
                for a in range(size):
                    entry, column, row = 0.0, missing[first + a], blocks[offsets[g] + c * size :]
                    for b in range(size):
                        entry += form[column, missing[first + b]] * row[b]
                    pull[a] = 0.5 * weight[g] * entry
                for a in range(size):
                    entry, row = 0.0, blocks[offsets[g] + a * size :]
                    for b in range(size):
                        entry += row[b] * pull[b]
                    total[missing[first + a], missing[first + c]] += entry
    return result


@kernel
def _traces(blocks: Floats, missing: Ints, starts: Ints, offsets: Ints, forms: Floats) -> Floats:
    traces = np.zeros((starts.size - 1, len(forms)))
    for t in range(len(forms)):
        for g in range(starts.size - 1):
            first, size = starts[g], starts[g + 1] - starts[g]
            for a in range(size):
                for b in range(size):
                    entry = forms[t, missing[first + a], missing[first + b]]
                    traces[g, t] += entry * blocks[offsets[g] + a * size + b]
    return traces


def traces(spread: DenseSpread, forms: Floats) -> Floats:
    """Return the trace of V_g Λ for every pattern and symmetric matrix Λ."""
    return _traces(*spread.packed, forms)


def missing_information(spread: DenseSpread, forms: Floats, filled: Rows) -> Floats:
    """Return the change in the rows' expected cross-products as Σ moves by each Σ Λ Σ."""
    half = _missing_information(*spread.packed, forms, filled.values, filled.pattern, filled.weight)
    return half + half.transpose(0, 2, 1)
