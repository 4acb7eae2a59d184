"""The result of a comparison: scores by split, their means, and paired differences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing
from multidiscom.study.metrics import SCORES

MEASURES = {
    "r2": "R²",
    "log_loss": "log loss",
    "auc": "AUC",
    "brier": "Brier score",
    "concordance": "concordance",
}
_LOSSES, _RANKS = ("log_loss", "brier"), ("auc", "concordance")


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Printing it shows the scores by method and response.

    Attributes
    ----------
    scores : DataFrame
        A row per method, split and response, with the CPU ``seconds`` of the fit. Numbers have
        held-out ``r2`` and ``mse``; labels ``log_loss``, ``auc`` and ``brier``; and survival times
        ``concordance``.
    failures : dict
        For each method that could not run on some split, the reason. It has no scores, since a
        mean over other splits than its rivals' would not be comparable.
    test_share : float
        Held-out rows per training row.
    predictions : DataFrame
        Indexed by the subject's id, or else by position: ``method``, ``split``, ``response``,
        ``observed`` and ``predicted``, and any ``weight`` and ``group``. Labels have a row per
        ``level``, observed as 0 or 1 and predicted as a probability. A survival time has its
        ``event``, a row per competing ``cause``, and minus the log relative hazard as predicted.
    measures : dict
        Each response's own measure: ``"r2"``, ``"log_loss"`` or ``"concordance"``.
    notes : list of str
        The responses that a method could not take, and any that it took separately.
    resampled : DataFrame
        The scores' means over the splits, for each ``draw`` of a bootstrap of the subjects.
    """

    scores: pd.DataFrame
    failures: dict[str, str]
    test_share: float
    predictions: pd.DataFrame
    measures: dict[str, str]
    notes: list[str]
    resampled: pd.DataFrame

    def summary(self, by_response: bool = True, measure: str | None = None) -> pd.DataFrame:
        """Mean held-out scores, a column per measure, and their ``std_error``.

        Training sets overlap, so the variance over J splits is multiplied by
        ``1/J + test_share`` and not by ``1/J`` (Nadeau and Bengio, 2003). Stratified splits are
        more alike than new samples, so the standard error is at least the spread of `resampled`.
        For the AUC and the concordance, the two variances are added.

        Parameters
        ----------
        by_response : bool
            False first averages over the responses that have the measure, and leaves out a
            method that lacks one of them.
        measure : str, optional
            A column of `scores`. By default each response's own, and for an average the first of
            R², log loss and concordance that some response has.
        """
        tables = {
            name: self._mean(name, by_response).rename(columns={"mean": name})
            for name in self._chosen(by_response, measure)
        }
        return pd.concat(tables.values())[[*tables, "std_error"]]

    def differences(
        self, reference: str | None = None, by_response: bool = True, measure: str | None = None
    ) -> pd.DataFrame:
        """Each method's score minus the reference's: ``measure``, ``difference``, ``std_error``.

        The differences are taken within each split, so their standard errors are free of the
        luck that the methods share. Those of `summary` are not.

        Parameters
        ----------
        reference : str, optional
            A method's label. By default the first that ran, which is ``model`` if one was given.
        by_response, measure
            As in `summary`.
        """
        methods = self.scores["method"].unique().tolist()
        reference = next(iter(methods), None) if reference is None else reference
        if reference not in methods:
            raise InputError(f"reference must be a method that ran: {listing(methods)}.")
        names = self._chosen(by_response, measure)
        table = pd.concat(
            self._mean(name, by_response, reference).assign(measure=name) for name in names
        )
        return table.rename(columns={"mean": "difference"})[["measure", "difference", "std_error"]]

    def _chosen(self, by_response: bool, measure: str | None) -> list[str]:
        """The measures to report."""
        if measure is not None:
            known = [name for name in (*MEASURES, "mse") if name in self.scores]
            if measure not in known:
                raise InputError(f"measure must be one of {listing(known)}, not {measure!r}.")
            return [measure]
        names = [name for name in SCORES if name in self.measures.values()]
        return names[: None if by_response else 1]

    def _takers(self, measure: str) -> list[str]:
        """The scored responses that have a measure."""
        scored = self.scores["response"].unique()
        return [name for name in scored if measure in SCORES[self.measures[name]]]

    def _mean(self, measure: str, by_response: bool, reference: str | None = None) -> pd.DataFrame:
        """Each method's mean score, or its mean gap to a reference, with the standard error."""
        responses = self._takers(measure)
        keys = ["method", "response"] if by_response else ["method"]

        def replicates(table: pd.DataFrame, over: str) -> Any:
            table = table[table["response"].isin(responses)]
            taken = table.groupby("method")["response"].transform("nunique")
            table = table[by_response | (taken == len(responses))]
            values = table.groupby([*keys, over], sort=False)[measure].mean()
            if reference is not None:
                own = values.index.get_level_values("method") == reference
                paired = values[own].droplevel("method").reindex(values.index.droplevel("method"))
                values = (values - paired.to_numpy())[~own].dropna()
            return values.groupby(keys, sort=False)

        splits, draws = replicates(self.scores, "split"), replicates(self.resampled, "draw")
        error = splits.std() * np.sqrt(1 / splits.count() + self.test_share)
        if measure in _RANKS and reference is None:
            # A ranking ignores how small the fit is, so the luck of the fit adds to it in full.
            error = np.hypot(error, draws.std())
        return pd.DataFrame({"mean": splits.mean(), "std_error": np.fmax(error, draws.std())})

    def __repr__(self) -> str:
        blocks, splits = [], self.scores["split"].nunique()
        for name in filter(self._takers, MEASURES):
            title = f"Held-out {MEASURES[name]} (standard error) over {splits} splits"
            blocks.append(f"{title}{'; lower is better' * (name in _LOSSES)}\n{self._table(name)}")
            first = self.scores["method"].iloc[0]
            if name in self.measures.values() and len(self._mean(name, True, first)):
                blocks.append(f"Paired differences from {first}\n{self._table(name, first, '+')}")
        lines = [f"{m} could not run: {why}" for m, why in self.failures.items()]
        return "\n\n".join(filter(None, [*blocks, "\n".join([*lines, *self.notes])]))

    def _table(self, measure: str, reference: str | None = None, sign: str = "") -> str:
        """A row per method and a column per response, and then their mean."""

        def cells(by_response: bool) -> pd.Series:
            found = self._mean(measure, by_response, reference)
            return pd.Series([f"{m:{sign}.3f} ({e:.3f})" for m, e in found.to_numpy()], found.index)

        table = crossed(cells(True))
        if table.shape[1] > 1:
            table.insert(table.shape[1], "mean", cells(False), allow_duplicates=True)
        return table.to_string(na_rep="-")


def crossed(cells: pd.Series) -> pd.DataFrame:
    """A table of one level of the index against the other, each in the order that it came."""
    rows, columns = (cells.index.unique(level).rename(None) for level in (0, 1))
    return cells.unstack().reindex(index=rows, columns=columns)
