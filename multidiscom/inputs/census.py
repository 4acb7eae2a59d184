"""Who was in the training data, in counts."""

from dataclasses import dataclass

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
    """

    patterns: pd.DataFrame
    n_rows: int
    weighted: bool = False
    grouped: bool = False
    n_groups: int | None = None
    reweighted: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Dataset, reweighted: tuple[str, ...] = ()) -> "Census":
        """Count the rows of a data set."""
        n_groups = None if data.groups is None else pd.unique(data.groups).size
        grouped = n_groups is not None and n_groups < len(data.X)
        weighted = data.weight is not None
        return cls(pattern_table(data), len(data.X), weighted, grouped, n_groups, reweighted)
