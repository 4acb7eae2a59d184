"""A survey's strata. Units were drawn within them, so only differences within them are noise."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing


class Strata:
    """Those of some `rows`, with each one's `unit`. Other rows' units were drawn too, and add 0."""

    def __init__(self, data: Dataset, rows: Ints, unit: Ints) -> None:
        assert data.strata is not None
        codes, labels = pd.factorize(data.strata)
        units = np.arange(codes.size) if data.groups is None else data.groups
        drawn = np.bincount(codes[np.unique(units, return_index=True)[1]])
        own = codes[rows[np.unique(unit, return_index=True)[1]]]
        if (lonely := np.unique(own[drawn[own] < 2])).size:
            kind = "row" if data.groups is None else "group"
            raise InputError(
                f"The strata {listing(labels[lonely])} have one {kind} "
                "each, which shows no variance. Merge each with a similar stratum. To study a "
                "subset, keep every row, and give the others a weight of zero."
            )
        self._own, self._members = own, csr_array((np.ones(own.size), (own, np.arange(own.size))))
        present, drawn = np.bincount(own)[own], drawn[own]
        # With every unit present this takes off the mean. It also stands for those that are not.
        self._share = (1 - np.sqrt(1 - present / drawn)) / present
        self._scale = np.sqrt(drawn / (drawn - 1))

    def centred(self, influence: Floats) -> Floats:
        """Return units' influences whose squares add up to Σ_h n_h / (n_h − 1) Σ (F − F̄_h)²."""
        flat = influence.reshape(len(influence), -1)
        flat = flat - self._share[:, None] * (self._members @ flat)[self._own]
        return np.reshape(self._scale[:, None] * flat, influence.shape)

    @property
    def freedom(self) -> int:
        """The number of units, less that of strata."""
        return self._own.size - np.unique(self._own).size
