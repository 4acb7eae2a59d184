"""Who was in the training data, in counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multidiscom.inputs.patterns import pattern_table
from multidiscom.inputs.schema import Dataset


@dataclass(frozen=True, eq=False)
class Census:
    """The counts that a fit keeps of its rows.

    Attributes
    ----------
    patterns : DataFrame
        The modalities present in each missing pattern, and its count `n`.
    n_rows : int
    weighted, grouped : bool
        Whether the rows had weights, and whether any shared a group.
    n_groups : int or None
        The number of groups, if there were any and they were counted.
    reweighted : tuple of str
        The predictors whose absence a response swayed, if the rows were weighted for that.
    responses : DataFrame or None
        Unless all are continuous, the rows that have each response, and its family's counts.
    """

    patterns: pd.DataFrame
    n_rows: int
    weighted: bool = False
    grouped: bool = False
    n_groups: int | None = None
    reweighted: tuple[str, ...] = ()
    responses: pd.DataFrame | None = None

    @classmethod
    def of(cls, data: Dataset, reweighted: tuple[str, ...] = ()) -> "Census":
        """Count the rows of a data set."""
        n_groups = None if data.groups is None else pd.unique(data.groups).size
        grouped = n_groups is not None and n_groups < len(data.X)
        schema, responses = data.schema, None
        if schema.families:
            counted = data.records[data.weights > 0]
            responses = pd.DataFrame(schema.layout.tally(counted), schema.response_names)
        rows = len(data.X), data.weight is not None, grouped, n_groups
        return cls(pattern_table(~np.isnan(data.X), data.schema), *rows, reweighted, responses)
