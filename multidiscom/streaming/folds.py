"""Folds that each chunk can work out alone, and that do not depend on where chunks are cut."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array

from multidiscom._typing import Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs.columns import label
from multidiscom.tuning.folds import fold_count, generator


class Dealer(NamedTuple):
    """Deals rows to folds by a seeded hash."""

    n_folds: int
    salt: np.uint64

    @classmethod
    def of(cls, cv: Any, random_state: Any) -> "Dealer":
        """Check the count, and draw the salt."""
        if (n_folds := fold_count(cv)) is None:
            raise InputError(
                "Data read in chunks cannot be split by a cv object or a list. Give cv a count of "
                "folds, or name a column of fold labels with folds=."
            )
        return cls(n_folds, np.frombuffer(generator(random_state).bytes(8), np.uint64)[0])

    def by_position(self, start: int, count: int) -> Ints:
        """Each run of `n_folds` rows gives one to every fold, from a random fold on."""
        run, place = np.divmod(np.arange(start, start + count), self.n_folds)
        return (place + self._draw(run.astype(np.uint64))) % self.n_folds

    def by_group(self, groups: Any) -> Ints:
        """A group's label decides its fold, whether a chunk holds it as 7, 7.0 or "7"."""
        codes, distinct = pd.factorize(np.asarray(groups))
        labels = np.array([label(group) for group in distinct.tolist()], dtype=object)
        return self._draw(hash_array(labels, categorize=False))[codes]

    def _draw(self, keys: np.ndarray) -> Ints:
        return (hash_array(keys ^ self.salt) % np.uint64(self.n_folds)).astype(np.intp)


def chunk_folds(n_rows: int, cv: int = 5, random_state: Any = 0, groups: Any = None) -> Ints:
    """Return the folds that `fit_chunks` uses, to pass as `cv` to a fit in memory.

    Parameters
    ----------
    n_rows : int
        The number of rows, which are taken in the order they are read.
    cv, random_state
        As in `MultiDISCOMCV`; `cv` is a count.
    groups : array of shape (n_rows,) or None, default=None
        Labels of rows that stay in one fold.

    Returns
    -------
    ndarray of shape (n_rows,)
        Each row's fold, from 0 to ``cv - 1``.
    """
    dealer = Dealer.of(cv, random_state)
    if groups is None:
        return dealer.by_position(0, n_rows)
    if np.shape(groups) != (n_rows,) or pd.isna(np.asarray(groups)).any():
        raise InputError(f"groups must give each of the {n_rows} rows one label.")
    return dealer.by_group(groups)
