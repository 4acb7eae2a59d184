"""All that is kept of the rows read so far. Tallies add up, so chunks can be read anywhere."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.patterns import unique_rows
from multidiscom.moments.sample import Sample
from multidiscom.streaming.levels import Levels, Recoding


@dataclass(frozen=True)
class Tally:
    """Each fold's sums, and what the checks of the data need to know of the columns of [X, Y]."""

    schema: Schema
    levels: Levels
    samples: dict[str, Sample]  # by fold label
    observed: Mask  # (patterns, p + q)
    weighted: Mask  # (patterns,): whether these rows have a positive weight
    counts: Ints  # (patterns,)
    extremes: Floats  # (2, p + q): the lowest and highest values
    fingerprint: NDArray[np.uint64]  # equal for columns that are equal, zeros for NaN

    @classmethod
    def of(
        cls, data: Dataset, levels: Levels, folds: Mapping[str, Ints | slice], seed: int
    ) -> "Tally":
        """Tally a chunk, given the rows of each fold. Each chunk has a `seed` of its own."""
        weight = np.ones(len(data.X)) if data.weight is None else data.weight
        samples = {
            fold: Sample.of(data.X[rows], data.Y[rows], weight[rows]).compress()
            for fold, rows in folds.items()
            if weight[rows].any()
        }
        values = np.hstack((data.X, data.Y))
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        missing = np.isnan(values)
        patterns = _count(~missing, weight > 0, None)
        values[missing] = 0.0
        return cls(data.schema, levels, samples, *patterns, extremes, _fingerprint(values, seed))

    @classmethod
    def join(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Add up tallies."""
        levels = reduce(or_, (tally.levels for tally in tallies))
        schema = levels.schema(tallies[0].schema)
        tallies = [tally.recoded(schema) for tally in tallies]
        samples = defaultdict(list)
        for tally in tallies:
            for fold, sample in tally.samples.items():
                samples[fold].append(sample)
        extremes = np.vstack([tally.extremes for tally in tallies])
        return cls(
            schema,
            levels,
            {fold: Sample.join(parts).compress() for fold, parts in samples.items()},
            *_count(
                np.vstack([tally.observed for tally in tallies]),
                np.concatenate([tally.weighted for tally in tallies]),
                np.concatenate([tally.counts for tally in tallies]),
            ),
            np.array([np.fmin.reduce(extremes), np.fmax.reduce(extremes)]),
            np.sum([tally.fingerprint for tally in tallies], axis=0),
        )

    @property
    def n_rows(self) -> int:
        """The number of rows read."""
        return int(self.counts.sum())

    @property
    def kept_rows(self) -> int:
        """The number of rows that stand for them."""
        return sum(len(sample.ones) for sample in self.samples.values())

    def recoded(self, schema: Schema) -> "Tally":
        """Return the tally that the same rows would have given under other factor levels."""
        if schema.levels == self.schema.levels:
            return self
        recode = Recoding.between(self.schema, schema)
        seen = ~np.isnan(self.extremes[0])
        for name in schema.levels.keys() - self.schema.levels.keys():
            if seen[np.searchsorted(self.schema.source, schema.input_labels.index(name))]:
                raise InputError(
                    f"Column {name!r} holds numbers in some chunks, and in others levels such as "
                    f"{schema.levels[name][-1]!r}. Correct the text or, if the column is a factor, "
                    "declare it categorical in every chunk."
                )
        samples = {
            fold: replace(
                sample,
                values=recode(sample.values),
                origin=recode(sample.origin),
                powers=recode(sample.powers),
                observed=sample.observed.take(recode.source, axis=1),
            )
            for fold, sample in self.samples.items()
        }
        return replace(
            self,
            schema=schema,
            samples=samples,
            observed=self.observed.take(recode.source, axis=1),
            extremes=np.where(seen[recode.source], recode(self.extremes), np.nan),
            fingerprint=recode(self.fingerprint),
        )


def _count(observed: Mask, weighted: Mask, counts: Ints | None) -> tuple[Mask, Mask, Ints]:
    distinct, inverse = unique_rows(np.column_stack((observed, weighted)))
    return distinct[:, :-1], distinct[:, -1], np.bincount(inverse, counts).astype(np.intp)


def _fingerprint(values: Floats, seed: int) -> NDArray[np.uint64]:
    """Return a random sum of each column's bits, in exact arithmetic. It overwrites `values`."""
    values += 0.0  # one bit pattern for both zeros
    bits = values.view(np.uint64)
    # A small integer has only high bits set, which multiplying would push out.
    bits.byteswap(inplace=True)
    multipliers = np.random.default_rng(seed).integers(2**64, size=len(bits), dtype=np.uint64)
    return np.einsum("i,ij->j", multipliers | np.uint64(1), bits)
