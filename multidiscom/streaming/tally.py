"""All that is kept of the rows read so far. Tallies add up, so chunks can be read anywhere."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset, Schema
from multidiscom.inputs.checks import namesake_differences
from multidiscom.inputs.summaries import ColumnSummary
from multidiscom.moments.sample import Sample
from multidiscom.streaming.levels import Recoding, all_levels
from multidiscom.streaming.subjects import Subjects


@dataclass(frozen=True)
class Tally:
    """Each fold's sums, and what the checks of the data need to know of the columns of [X, Y]."""

    schema: Schema
    declared: frozenset[str]  # the categorical columns
    samples: dict[str, Sample]  # by fold label
    summary: ColumnSummary
    differences: Ints  # between each response and a predictor of its name
    subjects: Subjects

    @classmethod
    def of(
        cls,
        data: Dataset,
        declared: frozenset[str],
        folds: Mapping[str, Ints],
        ids: np.ndarray | None,
        seed: int,
    ) -> "Tally":
        """Tally a chunk, given the rows of each fold. Each chunk has a `seed` of its own."""
        weight = data.weights
        samples = {
            fold: Sample.of(
                data.X[rows], data.Y[rows], weight[rows], None if ids is None else ids[rows]
            ).compress()
            for fold, rows in folds.items()
            if weight[rows].any()
        }
        summary = ColumnSummary.of((data.X, data.Y), weight, data.index, seed)
        differences = namesake_differences(data.X, data.Y, data.schema)
        return cls(data.schema, declared, samples, summary, differences, Subjects.of(ids))

    @classmethod
    def join(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Add up tallies."""
        declared = frozenset[str]().union(*(tally.declared for tally in tallies))
        levels = all_levels((tally.schema.levels for tally in tallies), declared)
        schema = replace(tallies[0].schema, levels=levels)
        tallies = [tally.recoded(schema) for tally in tallies]
        samples = defaultdict(list)
        for tally in tallies:
            for fold, sample in tally.samples.items():
                samples[fold].append(sample)
        return cls(
            schema,
            declared,
            {fold: Sample.join(parts).compress() for fold, parts in samples.items()},
            ColumnSummary.join([tally.summary for tally in tallies]),
            np.sum([tally.differences for tally in tallies], axis=0),
            Subjects.join([tally.subjects for tally in tallies]),
        )

    @property
    def kept_rows(self) -> int:
        """The number of rows that stand for those read."""
        return sum(len(sample.ones) for sample in self.samples.values())

    def recoded(self, schema: Schema) -> "Tally":
        """Return the tally that the same rows would have given under other factor levels."""
        if schema.levels == self.schema.levels:
            return self
        recode = Recoding.between(self.schema, schema)
        seen = self.summary.n_observed > 0
        for name in schema.levels.keys() - self.schema.levels.keys():
            if seen[np.searchsorted(self.schema.source, schema.input_labels.index(name))]:
                raise InputError(
                    f"Column {name!r} holds numbers in some chunks, and in others levels such as "
                    f"{schema.levels[name][-1]!r}. Correct the text or, if the column is a factor, "
                    "declare it categorical in every chunk."
                )
        samples = {fold: recode.sample(sample) for fold, sample in self.samples.items()}
        return replace(self, schema=schema, samples=samples, summary=recode.summary(self.summary))
