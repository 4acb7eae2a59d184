"""What can be learnt about block-missing data before any fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema, training
from multidiscom.inputs.degenerate import degenerate_columns, unpaired_modalities
from multidiscom.inputs.ids import id_matches
from multidiscom.inputs.messages import listing
from multidiscom.inputs.patterns import modality_presence, pack_rows, pattern_table, unique_rows
from multidiscom.inputs.responses import Request
from multidiscom.inputs.summaries import ColumnSummary
from multidiscom.report.layout import Page, Section, pair_table, pattern_section
from multidiscom.report.missingness import missingness_evidence

MAX_ROWS = 10
MAX_PAIR_COLUMNS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Page):
    """The result of `diagnose`. Print it, or read its whole tables.

    Attributes
    ----------
    patterns : DataFrame
        One boolean column per modality, and `n` subjects with that pattern.
    pair_counts : DataFrame
        Modality by modality, the number of subjects who have both.
    sample_sizes : DataFrame
        For `n_X`, `n_XX`, `n_XY` and `n_YY`: the fewest subjects `n` behind any one moment, the
        `columns` that have so few, the number `required` by the paper's Condition A2, and
        whether that is `met`. All-missing columns are left out.
    never_together : DataFrame
        The pairs `modality_1`, `modality_2` that no subject has both of.
    degenerate : DataFrame
        Each `column` that carries no information of its own, its `role`, its `problem`, and the
        column that it is a `copy_of`, if any.
    dependence : DataFrame
        Significant evidence, strongest first, that a modality or response is `missing` more
        often among the `n` subjects whose `variable` is on one `side` of a `threshold`: its
        `share` there, its `share_elsewhere`, and a Bonferroni-adjusted `p_value`.
    gaps : DataFrame
        Likewise, the ranges of a variable in which nobody at all has a modality.
    id_matches : DataFrame
        For each `table` of a dict, and Y: its number of `ids`, and how many are `matched` in
        another table.
    n_groups : int or None
        The number of groups, or of subjects if ids repeat. The other tables count rows.
    errors : list of str
        What a fit would refuse.
    fit_warnings : list of str
        What a fit would warn of.
    warnings : list of str
        All the findings in words, those two lists first. Empty if there are none.
    """

    patterns: pd.DataFrame
    pair_counts: pd.DataFrame
    sample_sizes: pd.DataFrame
    never_together: pd.DataFrame
    degenerate: pd.DataFrame
    dependence: pd.DataFrame
    gaps: pd.DataFrame
    id_matches: pd.DataFrame
    n_groups: int | None
    errors: list[str]
    fit_warnings: list[str]

    @property
    def warnings(self) -> list[str]:
        return [*self.errors, *self.fit_warnings, *self._findings()]

    def _findings(self) -> Iterator[str]:
        for size in self.sample_sizes[~self.sample_sizes["met"]].itertuples():
            yield (
                f"{size.quantity} is {size.n:,} ({size.columns}), and the paper's Condition A2 "
                f"asks for {size.required}. Moments from so few subjects are unreliable."
            )
        for name, rows in self.gaps.groupby("missing", sort=False):
            row = rows.iloc[0]
            yield (
                f"Nobody with {_condition(row)} has {name} ({row['n']:,} subjects"
                f"{_others(rows, 'likewise at an extreme of')}). What a fit says about {name} "
                "in that range is extrapolation."
            )
        targets = list(self.dependence.groupby("missing", sort=False))
        for name, rows in targets[:MAX_ROWS]:
            row = rows.iloc[0]
            p_value = f"= {row['p_value']:.1g}" if row["p_value"] >= 1e-10 else "< 1e-10"
            yield (
                f"{name} is missing for {row['share']:.0%} of subjects with "
                f"{_condition(row)} and {row['share_elsewhere']:.0%} of the rest (adjusted p "
                f"{p_value}{_others(rows, 'also related to')})."
            )
        if rest := [name for name, _ in targets[MAX_ROWS:]]:
            yield f"The absence of {listing(rest)} depends on observed values too."
        if not (self.dependence.empty and self.gaps.empty):
            yield (
                "Values are not missing completely at random, so pairwise moments can be biased. "
                'moments="likelihood" allows missingness to depend on observed values.'
            )

    def _sections(self) -> Iterator[Section]:
        yield Section("Ids that each table shares with another", self.id_matches)
        if self.n_groups is not None:
            note = (
                f"{self.patterns['n'].sum():,} rows belong to {self.n_groups:,} groups. The counts "
                "below are of rows, and the tests of missingness take one row of each group."
            )
            yield Section("Groups", notes=(note,))
        yield pattern_section(self.patterns, MAX_ROWS)
        yield _pair_section(self.pair_counts)
        sizes = self.sample_sizes.assign(met=np.where(self.sample_sizes["met"], "yes", "NO"))
        yield Section("Fewest subjects behind a moment, against the paper's Condition A2", sizes)
        yield Section("A fit would be refused", notes=tuple(f"- {e}" for e in self.errors))
        notes = [f"- {warning}" for warning in self.warnings[len(self.errors) :]] or [
            "None. No test can rule out missingness that depends on the unseen values themselves."
        ]
        yield Section("Warnings", notes=tuple(notes))


def diagnose(
    X: Any,
    Y: Any,
    modalities: Any = None,
    *,
    groups: Any = None,
    families: Any = "auto",
    missing: Any = None,
    id_column: str | None = None,
    alpha: float = 0.05,
) -> Diagnosis:
    """Check a data set before any fit: its ids, gaps, sample sizes and doubtful columns.

    The report has the errors and warnings that a fit would give about the data.

    To see whether missingness depends on observed values, the absence of each modality and each
    response is tested against every predictor and response. The tests are Fisher's exact test at
    each decile, and for a range in which nobody has a modality. They need independent rows,
    so they take one row of each group, drawn with a fixed seed.

    Parameters
    ----------
    X : array, data frame, or dict of data frames
        Predictors, as for `MultiDISCOM.fit`. NaN is missing.
    Y : array or data frame
        Responses.
    modalities : dict or list, optional
        Each modality's columns, or each column's modality. By default, the tables of a dict `X`,
        or else the columns that go missing together.
    groups : array of shape (n,), optional
        Labels of rows that belong together. By default, ids that repeat.
    families, missing, id_column : optional
        As in `MultiDISCOMCV`.
    alpha : float, default 0.05
        If values are missing completely at random, the chance of any warning to the contrary is
        at most this, over all the tests together.

    Returns
    -------
    Diagnosis
        Prints as a report, and holds the tables as data frames.

    Examples
    --------
    >>> from multidiscom import diagnose
    >>> from multidiscom.datasets import load_nhanes
    >>> data = load_nhanes()
    >>> int(diagnose(data.X, data.Y, data.modalities).pair_counts.loc["dxa", "diet"])
    2441
    """
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    data, rows = training.learn(
        X,
        Y,
        modalities,
        groups=groups,
        missing=missing,
        id_column=id_column,
        families=Request(families, False, False),
    )
    data, summary = training.checked(data, rows)
    independent = _one_row_per_group(data)
    names, present = data.schema.modality_names, modality_presence(data).astype(float)
    unpaired = [(names[a], names[b]) for a, b in unpaired_modalities(summary, data.schema.modality)]
    return Diagnosis(
        pattern_table(summary.observed, data.schema, summary.counts),
        pd.DataFrame((present.T @ present).astype(int), index=names, columns=names),
        _sample_sizes(data),
        pd.DataFrame(unpaired, columns=["modality_1", "modality_2"]),
        _degenerate(summary, data.schema),
        *missingness_evidence(independent, alpha),
        id_matches(rows.ids),
        None if independent is data else len(independent.X),
        [finding.text for finding in data.findings if finding.fatal],
        [finding.text for finding in data.findings if not finding.fatal],
    )


def _one_row_per_group(data: Dataset) -> Dataset:
    if data.groups is None:
        return data
    # A group's first row is often its baseline, where nothing is missing yet.
    order = np.random.default_rng(0).permutation(len(data.X))
    rows = order[~pd.Series(data.groups[order]).duplicated().to_numpy()]
    if rows.size == order.size:
        return data
    return replace(data.take(rows), weight=None, groups=None)


class _Observed:
    """The distinct sets of subjects on which columns are observed, each named after one column."""

    def __init__(self, observed: Mask, names: list[str]) -> None:
        used = np.flatnonzero(observed.any(axis=0))
        sets, inverse = unique_rows(observed.T[used])
        self.n_columns = len(used)
        self.names = [names[j] for j in used[np.unique(inverse, return_index=True)[1]]]
        # As bits, so that 20,000 columns with stray gaps take seconds and no p-by-p matrix.
        self.bits = np.ascontiguousarray(pack_rows(sets).T)

    def rarest(self) -> tuple[int, str]:
        counts = np.bitwise_count(self.bits).sum(axis=0)
        return int(counts.min()), self.names[counts.argmin()]

    def rarest_pair(self, other: "_Observed") -> tuple[int, str]:
        best = (np.inf, 0, 0)
        for j in range(len(self.names)):
            start = j if other is self else 0
            shared = np.bitwise_count(other.bits[:, start:] & self.bits[:, j : j + 1])
            counts = shared.sum(axis=0, dtype=np.uint32)
            best = min(best, (int(counts.min()), j, start + int(counts.argmin())))
        count, j, k = best
        return int(count), " and ".join(dict.fromkeys([self.names[j], other.names[k]]))


def _sample_sizes(data: Dataset) -> pd.DataFrame:
    x = _Observed(~np.isnan(data.X), data.schema.feature_names)
    y = _Observed(~np.isnan(data.Y), data.schema.response_names)
    p, q = x.n_columns, y.n_columns
    if p == 0:
        raise InputError("Every value of X is missing. Check that the tables were read correctly.")
    # The paper bounds n_XX, which n_X is never below.
    rows = [
        ("n_X", *x.rarest(), 6 * np.log(p)),
        ("n_XX", *x.rarest_pair(x), 6 * np.log(p)),
        ("n_XY", *y.rarest_pair(x), 4 * np.log(p * q)),
        ("n_YY", *y.rarest_pair(y), 6 * np.log(q)),
    ]
    table = pd.DataFrame(rows, columns=["quantity", "n", "columns", "required"])
    table["required"] = np.ceil(table["required"]).astype(int)
    return table.assign(met=table["n"] >= table["required"])


def _degenerate(summary: ColumnSummary, schema: Schema) -> pd.DataFrame:
    empty, constant, copies = degenerate_columns(summary)
    p, names = schema.modality.size, schema.column_names
    rows: list[tuple[str, str, str, str | None]] = []
    for role, part in (("predictor", range(p)), ("response", range(p, len(names)))):
        rows += [(names[j], role, "all missing", None) for j in empty.tolist() if j in part]
        rows += [(names[j], role, "constant", None) for j in constant.tolist() if j in part]
        for same in ([names[j] for j in columns if j in part] for columns in copies):
            rows += [(name, role, "copies of earlier ones", same[0]) for name in same[1:]]
    return pd.DataFrame(rows, columns=["column", "role", "problem", "copy_of"])


def _pair_section(counts: pd.DataFrame) -> Section:
    if len(counts) <= MAX_PAIR_COLUMNS:
        return Section("Subjects with both modalities", counts.reset_index(names=""))
    pairs = pair_table(counts.to_numpy(), counts.index, "modality", "subjects")
    pairs = pairs.sort_values("subjects", kind="stable")
    return Section("Subjects with both modalities, fewest first", pairs, max_rows=MAX_ROWS)


def _condition(row: pd.Series) -> str:
    return f"{row['variable']} {row['side']} {row['threshold']:.10g}"


def _others(rows: pd.DataFrame, phrase: str) -> str:
    others = rows["variable"].unique()[1:]
    return f"; {phrase} {listing(others, 3)}" if len(others) else ""
