"""What an estimator needs from one pass over the rows: each chunk's tally, and their sum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError, SizeError, warn
from multidiscom.inputs import Schema, checks, training
from multidiscom.inputs.blocks import infer_modalities
from multidiscom.inputs.census import Census
from multidiscom.inputs.codes import without_codes
from multidiscom.inputs.columns import label
from multidiscom.inputs.ids import are_surely_ids, subject_ids
from multidiscom.inputs.messages import listing, report
from multidiscom.inputs.patterns import pattern_table
from multidiscom.inputs.responses import Request, declared_families, needs_rows
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.summaries import ColumnSummary
from multidiscom.inputs.tables import Table, as_frame, column_names
from multidiscom.limits import Job, require_memory
from multidiscom.streaming.chunks import Chunk
from multidiscom.streaming.folds import Dealer
from multidiscom.streaming.levels import met_levels, settled
from multidiscom.streaming.tally import Tally
from multidiscom.tuning.splits import Splits

Reading = tuple[Schema, Splits, Census]
First = tuple[Schema, set[str]]  # what the columns mean, and which of a chunk's fields are given

_MAX_FOLDS = 100
_FEW_ROWS = 20  # among which numbers can have two values by chance


@dataclass(frozen=True)
class Reader:
    """Tallies chunks that have the columns of `template`, and adds tallies up."""

    template: Schema
    given: set[str]  # fields of a chunk, and "ids" if those are the groups
    dealer: Dealer | None  # None if the folds are given, or there are none
    job: Job

    @classmethod
    def of(cls, estimator: Any, on_first: Callable[[Callable[[Chunk], First]], Any]) -> "Reader":
        """Plan the pass. `on_first` applies a function to the first chunk, wherever that lives."""
        for name, word in (("moments", "huber"), ("covariance_weights", "frobenius")):
            if str(getattr(estimator, name)) == word:
                raise InputError(
                    f"{name}={word!r} needs the rows themselves, and chunks are kept only as sums. "
                    f"Choose other {name}, or fit in memory."
                )
        kinds = estimator.families
        each = kinds if isinstance(kinds, Mapping) else {"every response": kinds}
        _require_continuous([k for k, v in each.items() if needs_rows(v)])
        if estimator.formula is not None:
            raise InputError(
                "A formula cannot be fitted from chunks. Compute its terms as columns of each "
                "chunk, or fit in memory."
            )
        names = ("modalities", "covariates", "missing", "id_column")
        settings = {name: getattr(estimator, name) for name in names}
        if not (first := on_first(partial(_first, request=Request.of(estimator), **settings))):
            raise InputError("The chunks have no rows. A generator can be used only once.")
        template, given = first
        folded = getattr(estimator, "criterion", None) == "cv"
        dealt = folded and "folds" not in given
        dealer = Dealer.of(estimator.cv, estimator.random_state) if dealt else None
        job = Job.of(estimator, template.modality.size, len(template.response_names))
        job = job._replace(n_folds=dealer.n_folds if dealer else 2 * folded)
        return cls(template, given, dealer, job)

    @property
    def by_position(self) -> bool:
        """Whether a row's fold depends on how many come before it."""
        return self.dealer is not None and self.given.isdisjoint(["groups", "ids"])

    def tally(self, chunk: Chunk, number: int, start: int) -> Tally:
        """Tally a chunk, which has `start` rows before it."""
        raw = Rows.of(chunk.X, None, self.template.id_column)
        levels, declared = met_levels(self._predictors(raw.X))
        schema = replace(self.template, levels=levels)
        data = schema.align(chunk.X, chunk.Y, chunk.sample_weight, chunk.groups)
        rows = pd.RangeIndex(start, start + len(data.X)) if data.index is None else data.index
        subjects, by_id = subject_ids(rows, self.template.id_column), "ids" in self.given
        if by_id and (data.index is None or subjects.hasnans):
            raise InputError("Some rows have no id. Fill it in, or remove them.")
        ids = np.asarray(subjects) if by_id or are_surely_ids(subjects) else None
        ids = data.groups if "groups" in self.given else ids
        if self.dealer is None:
            folds = raw.groups(chunk.folds, "folds") if self.job.n_folds else np.zeros(len(rows))
        elif self.by_position:
            folds = self.dealer.by_position(start, len(rows))
        else:
            folds = self.dealer.by_group(ids)
        return Tally.of(replace(data, index=rows), declared, _members(folds), ids, number)

    def join(self, tallies: Sequence[Tally]) -> Tally:
        """Add up tallies, and stop as soon as the sum is too large to fit."""
        total = Tally.join(tallies)
        _require_few(len(total.samples))
        needs = self.job.needs(total.kept_rows, len(total.summary.counts))
        require_memory(f"A fit to just the {total.summary.n_rows:,} rows read so far", needs)
        return total

    def finish(self, tally: Tally, estimator: Any) -> Reading:
        """Check all the rows, as a fit in memory does."""
        tally = tally.recoded(settled(tally.schema, tally.summary.n_nonzero))
        schema, summary, subjects = tally.schema, tally.summary, tally.subjects
        if estimator.modalities is None:
            names, codes = infer_modalities(summary.observed, schema.source, summary.counts)
            schema = replace(schema, modality_names=names, input_modality=codes.tolist())
        schema, findings = checks.check(summary, schema, tally.differences)
        _require_many_values(summary, schema, Request.of(estimator), 3)
        if subjects.repeat and self.by_position:
            raise InputError(
                "Some ids have several rows, though none has in the first chunk, so they fell in "
                "different folds. Pass the id column as groups=, or sort the rows by id. If the "
                "index does not hold subjects' ids, drop it."
            )
        report(findings)
        patterns = pattern_table(summary.observed, schema, summary.counts)
        n_groups = subjects.number if subjects.repeat else None
        weighted = "sample_weight" in self.given
        census = Census(patterns, summary.n_rows, weighted, subjects.repeat, n_groups)
        return schema, self._splits(tally), census

    def _splits(self, tally: Tally) -> Splits:
        # A subject's share of a column is at most that of its pieces, times their number.
        pieces = np.array([1, 1, tally.subjects.chunks.max(initial=0) * tally.subjects.repeat])
        parts = [tally.samples[fold] for fold in sorted(tally.samples)]
        parts = [replace(part, powers=part.powers * pieces[:, None, None]) for part in parts]
        if not self.job.n_folds:
            return Splits(parts, [0], [])
        remedy = "With few groups, assign them yourself in a column, and name it with folds=."
        if len(parts) < 2:
            raise InputError(f"All the rows fell in one fold. {remedy}")
        if len(parts) < self.job.n_folds:
            warn(f"Only {len(parts)} of the {self.job.n_folds} folds got rows. {remedy}")
        return Splits.leave_one_out(parts)

    def _predictors(self, X: Table) -> pd.DataFrame:
        template, frame = self.template, as_frame(X)
        names = (template.input_names and column_names(frame)) or template.input_labels
        if late := set(names).difference(template.input_labels):
            raise InputError(
                f"The first chunk lacks the columns {listing(sorted(late))}. Give it every column, "
                "with NaN for an absent modality."
            )
        frame = frame.iloc[:, : len(names)].set_axis(names[: frame.shape[1]], axis=1)
        return without_codes(frame, template.missing)


def _first(chunk: Chunk, request: Request, **settings: Any) -> First:
    as_numbers = request._replace(numbers_are_continuous=True)
    data = training.learn(chunk.X, chunk.Y, families=as_numbers, **settings)[0]
    _require_continuous(list(data.schema.families or {}))
    _require_many_values(ColumnSummary.of([data.Y]), data.schema, request, _FEW_ROWS)
    given = {field for field, value in chunk._asdict().items() if value is not None}
    by_id = data.groups is not None and "groups" not in given
    return data.schema, given | {"ids"} if by_id else given


def _members(folds: Any) -> dict[str, Ints]:
    codes, names = pd.factorize(folds)
    _require_few(len(names))
    return {label(name): np.flatnonzero(codes == k) for k, name in enumerate(names)}


def _require_few(n_folds: int) -> None:
    if n_folds > _MAX_FOLDS:
        raise SizeError(
            f"There are at least {n_folds} folds, and data read in chunks may have {_MAX_FOLDS}. "
            "Lower cv or, if the column holds families or sites, pass it as groups."
        )


def _require_many_values(summary: ColumnSummary, schema: Schema, request: Request, n: int) -> None:
    """Refuse the responses, which are the last columns, that `n` values show to be binary."""
    two = summary.has_distinct(2) & ~summary.has_distinct(3) & (summary.n_observed >= n)
    declared = declared_families(request.families, schema.response_names)
    named = compress(declared, two[-len(declared) :] & (not request.numbers_are_continuous))
    _require_continuous([name for name in named if declared[name] is None])


def _require_continuous(others: list[Any]) -> None:
    if others:
        raise InputError(
            f"{listing(others)} is not continuous, so it needs the rows themselves, and chunks are "
            "kept only as sums. Fit in memory or, to take its values as numbers, pass "
            "families='continuous'."
        )
