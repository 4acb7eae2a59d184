"""One pass over the rows, which leaves all that a fit needs."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, compress
from os import PathLike
from typing import Any

import numpy as np
from tqdm import tqdm

from multidiscom.exceptions import DataWarning, InputError
from multidiscom.families import Binary
from multidiscom.inputs import Schema, checks, prepare
from multidiscom.inputs.blocks import infer_from_patterns
from multidiscom.inputs.census import Census
from multidiscom.inputs.extremes import coarse_bounds
from multidiscom.inputs.messages import listing, report
from multidiscom.inputs.patterns import any_by_modality, count_patterns
from multidiscom.inputs.responses import Request, declared_families
from multidiscom.limits import Job
from multidiscom.streaming.chunks import Chunk, Reader, Roles, naming
from multidiscom.streaming.folds import Dealer
from multidiscom.streaming.levels import settled
from multidiscom.streaming.parquet import Parquet
from multidiscom.streaming.tally import Tally
from multidiscom.tuning.splits import Splits

Reading = tuple[Schema, Splits, Census]

_NO_ROWS = "The chunks have no rows. A generator can be used only once."
_FEW_ROWS = 20
_SMALL = 2000  # rows of tallies, below which they are left to pile up


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask collection, without importing Dask."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def read_chunks(estimator: Any, source: Any, roles: Roles) -> Reading:
    """Read, for an estimator, tables whose columns play `roles`."""
    roles = replace(roles, id_column=estimator.id_column)
    plan = _Plan(
        estimator,
        roles.folds is not None,
        roles.sample_weight is not None,
        roles.groups is not None,
    )
    if is_dask(source):
        from multidiscom.streaming.partitions import Partitions

        return plan.read_partitions(Partitions(source, roles.split))
    elif isinstance(source, str | PathLike):
        files = Parquet(source)
        return plan.read_stream(files.chunks(roles.names_among(files.columns)), roles, files.n_rows)
    elif isinstance(source, Iterable) and not (
        hasattr(source, "shape") or isinstance(source, Mapping)
    ):
        return plan.read_stream(source, roles, None)
    else:
        raise InputError(
            "fit_chunks takes an iterable of chunks, a Parquet path or a Dask collection; got "
            f"{type(source).__name__}. For data that is all in memory, use fit."
        )


def read_dask(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None, validation: tuple = ()
) -> Reading:
    """Read the arguments of an estimator's `fit`, where X is a Dask collection."""
    from multidiscom.streaming.partitions import Partitions

    if any(part is not None for part in validation):
        raise InputError("A Dask collection is tuned by folds or a criterion, not on X_val.")
    cv: Any = getattr(estimator, "cv", None)
    labelled = is_dask(cv) or (hasattr(cv, "__len__") and np.isscalar(next(iter(cv), None)))
    plan = _Plan(estimator, labelled, sample_weight is not None, groups is not None)
    beside = {
        "y": y,
        "sample_weight": sample_weight,
        "groups": groups,
        "cv": cv if labelled else None,
    }
    return plan.read_partitions(Partitions(X, _unless_empty, **beside))


def _unless_empty(*fields: Any) -> Chunk | None:
    chunk = Chunk(*fields)
    return chunk if len(chunk.X) or (chunk.Y is not None and len(chunk.Y)) else None


class _Plan:
    """What an estimator needs from the pass over the rows."""

    def __init__(self, estimator: Any, folds_given: bool, weighted: bool, grouped: bool) -> None:
        for name, word in (("moments", "huber"), ("covariance_weights", "frobenius")):
            if isinstance(value := getattr(estimator, name), str) and value == word:
                raise InputError(
                    f"{name}={word!r} needs the rows themselves, and chunks are kept only as sums. "
                    f"Choose other {name}, or fit in memory."
                )
        given = estimator.families
        each = given if isinstance(given, Mapping) else {"every response": given}
        _require_continuous([k for k, v in each.items() if v not in ("auto", "continuous")])
        if estimator.formula is not None:
            raise InputError(
                "A formula cannot be fitted from chunks. Compute its terms as columns of each "
                "chunk, or fit in memory."
            )
        self.estimator, self.dealer = estimator, None
        self.weighted, self.grouped = weighted, grouped
        self.folded = getattr(estimator, "criterion", None) == "cv"
        if self.folded and not folds_given:
            cv = 5 if estimator.cv is None else estimator.cv
            self.dealer = Dealer.of(cv, estimator.random_state)

    def read_stream(self, source: Iterable[Any], roles: Roles, n_rows: int | None) -> Reading:
        chunks = _split(source, roles)
        first = next(chunks, None)
        if first is None:
            raise InputError(_NO_ROWS)
        with naming(first[0]):
            reader = self._reader(*self._describe()(first[1]))
        chunks = chain(iter([first]), chunks)  # type: ignore[assignment]
        del first
        tallies: list[Tally] = []
        start = 0
        with self._progress(n_rows) as bar:
            for number, chunk in chunks:
                with naming(number):
                    tallies.append(reader.tally(chunk, number, start))
                start += tallies[-1].n_rows
                bar.update(tallies[-1].n_rows)
                # Adding up only once the total has doubled keeps the work linear in the rows.
                total, *new = (tally.kept_rows + tally.n_patterns for tally in tallies)
                if sum(new) > max(total, _SMALL):
                    tallies = [reader.join(tallies)]
        return self._finish(reader.join(tallies), reader)

    def read_partitions(self, partitions: Any) -> Reading:
        first = partitions.describe_first(self._describe())
        if first is None:
            raise InputError(_NO_ROWS)
        reader = self._reader(*first)
        return self._finish(partitions.tally(reader, self._by_position(reader)), reader)

    def _by_position(self, reader: Reader) -> bool:
        return self.dealer is not None and not (self.grouped or reader.by_id)

    def _describe(self) -> "partial[tuple[Schema, bool]]":
        names = ("modalities", "covariates", "missing", "id_column")
        settings = {name: getattr(self.estimator, name) for name in names}
        return partial(_template, families=Request.of(self.estimator), **settings)

    def _reader(self, template: Schema, ids_repeat: bool) -> Reader:
        job = Job.of(self.estimator, template.modality.size, len(template.response_names))
        n_folds = self.dealer.n_folds if self.dealer else 2 * self.folded
        return Reader(
            template, self.dealer, job._replace(n_folds=n_folds), ids_repeat and not self.grouped
        )

    def _progress(self, n_rows: int | None) -> tqdm:
        wanted = getattr(self.estimator, "progress", "auto")
        return tqdm(
            desc="multidiscom: reading",
            total=n_rows,
            unit=" rows",
            unit_scale=True,
            delay=2 if wanted == "auto" else 0,
            disable=None if wanted == "auto" else not wanted,
            leave=False,
        )

    def _finish(self, tally: Tally, reader: Reader) -> Reading:
        tally = tally.recoded(settled(tally.schema, tally.summary.n_nonzero))
        schema, summary, subjects = tally.schema, tally.summary, tally.subjects
        if self.estimator.modalities is None:
            first = np.unique(schema.source, return_index=True)[1]
            names, codes = infer_from_patterns(summary.observed[:, first], summary.counts)
            schema = replace(schema, modality_names=names, input_modality=codes.tolist())
        checks.require_sample(summary, schema)
        request = Request.of(self.estimator)
        if not request.numbers_are_continuous:
            two = summary.has_distinct(2) & ~summary.has_distinct(3) & (summary.n_observed > 2)
            declared = declared_families(request.families, schema.response_names)
            named = compress(declared, two[schema.modality.size :])
            _require_continuous([name for name in named if declared[name] == "auto"])
        if subjects.repeat and self._by_position(reader):
            raise InputError(
                "Some ids have several rows, though none has in the first chunk, so they fell in "
                "different folds. Pass the id column as groups=, or sort the rows by id. If the "
                "index does not hold subjects' ids, drop it."
            )
        report(checks.findings(summary, schema, tally.differences), stacklevel=6)
        schema = replace(schema, bounds=coarse_bounds(summary, schema.column_names))
        present = any_by_modality(summary.observed, schema.modality)
        patterns = count_patterns(present, schema.modality_names, summary.counts)
        n_groups = subjects.number if subjects.repeat else None
        census = Census(patterns, tally.n_rows, self.weighted, subjects.repeat, n_groups)
        return schema, self._splits(tally), census

    def _splits(self, tally: Tally) -> Splits:
        # A subject's share of a column is at most that of its pieces, times their number.
        pieces = np.array([1, 1, tally.subjects.chunks.max(initial=0) * tally.subjects.repeat])
        parts = [tally.samples[fold] for fold in sorted(tally.samples)]
        parts = [replace(part, powers=part.powers * pieces[:, None, None]) for part in parts]
        if not self.folded:
            return Splits(parts, [0], [])
        remedy = "With few groups, assign them yourself in a column, and name it with folds=."
        if len(parts) < 2:
            raise InputError(f"All the rows fell in one fold. {remedy}")
        if self.dealer and len(parts) < self.dealer.n_folds:
            message = f"Only {len(parts)} of the {self.dealer.n_folds} folds got rows. {remedy}"
            warnings.warn(message, DataWarning, stacklevel=6)
        return Splits.leave_one_out(parts)


def _split(source: Iterable[Any], roles: Roles) -> Iterator[tuple[int, Chunk]]:
    for number, given in enumerate(source):
        with naming(number):
            chunk = roles.split(given)
        if chunk is not None:
            yield number, chunk


def _template(chunk: Chunk, **settings: Any) -> tuple[Schema, bool]:
    """What the columns mean, and whether the chunk's ids repeat."""
    data = prepare(chunk.X, chunk.Y, partial=True, **settings)
    # In a few rows, numbers can have two values by chance. Those are judged after the pass.
    seen = dict(zip(data.schema.response_names, (~np.isnan(data.Y)).sum(axis=0), strict=True))
    _require_continuous(
        [
            name
            for name, family in (data.schema.families or {}).items()
            if not (
                isinstance(family, Binary)
                and seen[name] < _FEW_ROWS
                and not any(isinstance(level, str | bool) for level in family.levels)
            )
        ]
    )
    return replace(data.schema, families=None), data.groups is not None


def _require_continuous(others: list[Any]) -> None:
    if others:
        raise InputError(
            f"{listing(others)} is not continuous, so it needs the rows themselves, and chunks are "
            "kept only as sums. Fit in memory or, to take its values as numbers, pass "
            "families='continuous'."
        )
