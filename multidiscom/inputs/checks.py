"""Every check of the training data's values, whether they came from memory or in chunks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import degenerate
from multidiscom.inputs.extremes import coarse_bounds, code_findings, slip_findings
from multidiscom.inputs.messages import Finding, listing
from multidiscom.inputs.schema import Schema
from multidiscom.inputs.summaries import ColumnSummary


def check(
    summary: ColumnSummary, schema: Schema, differences: Ints
) -> tuple[Schema, list[Finding]]:
    """The schema with bounds for new data, and what is wrong with the columns of [X, Y], or may be.

    Data of which nothing at all could be said is refused. See `namesake_differences` too.
    """
    if summary.n_rows < 2:
        raise InputError("X has 1 sample, and a fit needs at least 2.")
    if not summary.weighted.any():
        raise InputError("Every sample_weight is zero. Give some rows a positive weight.")
    seen = summary.observed[summary.weighted, schema.modality.size :].any(axis=0)
    if not seen.all():
        raise InputError(
            "These responses are never observed (NaN in every row that counts): "
            f"{listing(np.array(schema.response_names)[~seen])}. Remove them from Y."
        )
    empty, constant, copies = degenerate.degenerate_columns(summary)
    return replace(schema, bounds=coarse_bounds(summary, schema.column_names)), [
        *_leaked_responses(summary, schema, copies, differences),
        *_uninformative(schema, empty, constant, copies),
        *code_findings(summary, schema.column_names, schema.missing),
        *slip_findings(summary, schema.column_names),
        *_filled_boxes(summary, schema),
        *_unpaired(summary, schema),
    ]


def namesake_differences(X: Floats, Y: Floats, schema: Schema) -> Ints:
    """For each response, the rows in which a predictor of the same name has another value."""
    differences = np.zeros(Y.shape[1], dtype=np.intp)
    for k, j in _namesakes(schema):
        # A copy may have been kept in single precision.
        differences[k] = (np.abs(X[:, j] - Y[:, k]) > 1e-6 * np.abs(Y[:, k])).sum()
    return differences


def _namesakes(schema: Schema) -> list[tuple[int, int]]:
    names = schema.feature_names if schema.named_responses and schema.input_names else []
    shared = set(schema.response_names).intersection(names)
    return [
        (k, names.index(name)) for k, name in enumerate(schema.response_names) if name in shared
    ]


def _leaked_responses(
    summary: ColumnSummary, schema: Schema, copies: list[list[int]], differences: Ints
) -> Iterator[Finding]:
    p, names = schema.modality.size, schema.column_names
    # Unnamed columns are often toy data, and two columns of few values can be equal by chance.
    telling = summary.has_distinct(3) & (summary.n_observed >= 20)
    telling &= schema.named_responses and schema.input_names is not None
    certain = {
        (j, columns[0]): bool(telling[j])
        for columns in copies
        for j in columns
        if columns[0] < p <= j
    }
    for k, j in _namesakes(schema):
        if (summary.observed[:, j] & summary.observed[:, p + k]).any():
            certain[p + k, j] = not differences[k]
    pairs = {
        pair: repr(names[pair[0]])
        + (" (by name)" if names[pair[0]] == names[pair[1]] else f" (as {names[pair[1]]!r})")
        for pair in sorted(certain)
    }
    if leaked := [text for pair, text in pairs.items() if certain[pair]]:
        yield Finding(
            f"These responses are also columns of X, and would predict themselves: "
            f"{listing(leaked, show=str)}. Remove them from X. If one is the subject id, name it "
            "with id_column=.",
            fatal=True,
        )
    if alike := [text for pair, text in pairs.items() if not certain[pair]]:
        yield Finding(
            f"These responses seem to be columns of X too: {listing(alike, show=str)}. Remove "
            "them from X, unless they are other measurements, such as the baseline's."
        )


def _uninformative(
    schema: Schema, empty: Ints, constant: Ints, copies: list[list[int]]
) -> Iterator[Finding]:
    p, names = schema.modality.size, schema.column_names
    sentences = []
    for role, part in (("predictors", range(p)), ("responses", range(p, len(names)))):
        twins = ([names[j] for j in columns if j in part] for columns in copies)
        found = {
            "All-missing": [names[j] for j in empty.tolist() if j in part],
            "Constant": [names[j] for j in constant.tolist() if j in part],
            "Identical": [" = ".join(same[:5]) for same in twins if len(same) > 1],
        }
        sentences += [f"{kind} {role}: {listing(items)}." for kind, items in found.items() if items]
    if sentences:
        yield Finding(
            f"Some columns carry no information of their own. {' '.join(sentences)} Constant and "
            "all-missing columns get zero coefficients, and the effects of identical predictors "
            "cannot be told apart. Consider removing them."
        )


def _filled_boxes(summary: ColumnSummary, schema: Schema) -> Iterator[Finding]:
    boxes = [
        schema.feature_names[j]
        for j in degenerate.zero_when_absent(summary, schema.modality)
        if schema.input_labels[schema.source[j]] not in schema.levels
    ]
    if boxes:
        yield Finding(
            f"These columns are 0 wherever the rest of their modality is absent: {listing(boxes)}. "
            "If 0 stands there for a form that was not filled in, it will bias the fit: set it "
            "to NaN in those rows."
        )


def _unpaired(summary: ColumnSummary, schema: Schema) -> Iterator[Finding]:
    apart = degenerate.unpaired_modalities(summary, schema.modality)
    if apart:
        pairs = [(schema.modality_names[a], schema.modality_names[b]) for a, b in apart]
        yield Finding(
            f"No subject has both modalities of these pairs: {listing(pairs)}. The fit assumes "
            "that the two are uncorrelated; if they are not, effects they share are counted twice."
        )
    modality = np.r_[schema.modality, np.full(len(schema.response_names), -1)].tolist()
    told, names = {frozenset(pair) for pair in apart}, schema.column_names
    columns = [
        (names[a], names[b])
        for a, b in degenerate.never_together(summary.observed[summary.weighted])
        if frozenset((modality[a], modality[b])) not in told
    ]
    if columns:
        yield Finding(
            f"No subject has both columns of these pairs: {listing(columns)}. The data cannot "
            "show how the two are related, nor can it for columns missing in the same rows. If "
            "they are one measurement under two names, merge them."
        )
