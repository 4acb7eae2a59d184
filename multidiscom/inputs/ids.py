"""What the rows' ids show: subjects with several rows, and tables that spell their ids apart."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.inputs.messages import Finding, show

_OCCASION = re.compile(r"vis|time|wave|event|session|occasion|date|day|week|month|year", re.I)
_SAMPLE = 2000  # ids, which are enough to find an example or a resemblance


def subject_ids(index: pd.Index, id_column: str | None = None) -> pd.Index:
    """Each row's subject. Of several levels, the most varied that is not an occasion holds it."""
    if id_column is not None and id_column in index.names:
        return index.get_level_values(id_column)
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    return index if len(levels) == 1 else max(levels, key=_likeness_to_subjects)


def _likeness_to_subjects(level: pd.Index) -> tuple[bool, int]:
    return not (level.dtype.kind in "Mm" or _OCCASION.search(str(level.name))), level.nunique()


def are_surely_ids(labels: pd.Index) -> bool:
    """Whether labels are text or have a name, as row numbers and dates have not."""
    kind = labels.dtype.kind
    return kind not in "Mm" and (kind not in "iuf" or labels.name not in (None, "index", ""))


def repeated_subjects(
    index: pd.Index | None, id_column: str | None, X: Floats, Y: Floats
) -> Ints | None:
    """A number for each row's subject, if some subject has several rows."""
    if index is None or (labels := subject_ids(index, id_column)).is_unique:
        return None
    subject = pd.factorize(labels)[0]
    nameless = subject < 0
    subject[nameless] = subject.max() + 1 + np.arange(nameless.sum())
    if subject.max() + 1 == len(subject):
        return None
    named = id_column is not None and labels.name == id_column
    return subject if named or are_surely_ids(labels) or _resemble(subject, X, Y) else None


def few_subjects(subject: Ints | None) -> list[Finding]:
    """A finding if there are so few different ids that they may be sites or cohorts."""
    if subject is None or (n := subject.max() + 1) >= 10 or len(subject) < 10 * n:
        return []
    text = (
        f"The {len(subject):,} rows have only {n} different ids, which become the groups. If "
        "they are not subjects' ids, remove them, as reset_index(drop=True) does."
    )
    return [Finding(text)]


def _resemble(subject: Ints, X: Floats, Y: Floats) -> bool:
    """Whether rows that share a label are alike, as those that pd.concat numbered alike are not."""
    rows = np.flatnonzero(np.isin(subject, _spread(np.flatnonzero(np.bincount(subject) > 1))))
    for values in (X[:, :: 1 + X.shape[1] // 50], Y):
        frame = pd.DataFrame(values[rows])
        z = (frame - frame.mean()) / frame.std()
        by_label = z.groupby(subject[rows])
        n_pairs = (by_label.count() * (by_label.count() - 1)).sum() / 2
        # The intraclass correlation: the mean product over the pairs of rows with one label.
        correlation = ((by_label.sum() ** 2).sum() - (z**2).sum()) / (2 * n_pairs)
        if ((correlation > 0.2) & (correlation * np.sqrt(n_pairs) > 4)).mean() > 0.25:
            return True
    return False


def _spread(items: Any) -> Any:
    return items[:: 1 + len(items) // _SAMPLE]


def id_matches(ids: Mapping[str, pd.Index]) -> pd.DataFrame:
    """For each `table`, its number of `ids`, and how many are `matched` in another."""
    rows = [(role, len(own), own.isin(others).sum()) for role, own, others in _compared(ids)]
    table = pd.DataFrame(rows, columns=["table", "ids", "matched"])
    return table.astype({"ids": int, "matched": int})


def id_findings(ids: Mapping[str, pd.Index], training: bool) -> Iterator[Finding]:
    """The tables whose ids match no other's, or that spell some differently.

    New subjects may well have one table each, so for them only a difference in spelling counts.
    """
    for role, own, others in () if in_step(ids.values()) else _compared(ids):
        strays, lacking = own[~own.isin(others)], others[~others.isin(own)]
        if strays.empty or lacking.empty:
            continue
        pair, matched = _respelt(strays, lacking), len(own) - len(strays)
        few = 4 * matched < min(len(own), len(others))
        if pair or (training and (few or _of_another_form(strays, others))):
            here, there = pair or (strays[0], lacking[0])
            count = f"{len(strays):,} of the {len(own):,}" if matched else f"All {len(own):,}"
            yield Finding(
                f"{count} ids of {role} match no other table's, and would count as other subjects: "
                f"it has {show(here)} where others have {show(there)}. Write the ids the same way "
                "in every table.",
                fatal=not matched,
            )


def in_step(indexes: Collection[pd.Index]) -> bool:
    """Whether tables list the same ids in the same order."""
    return all(a.equals(b) for a, b in pairwise(indexes))


def _compared(ids: Mapping[str, pd.Index]) -> Iterator[tuple[str, pd.Index, pd.Index]]:
    """Each table's distinct ids, beside those of all the other tables."""
    mixed = len({index.nlevels for index in ids.values()}) > 1
    distinct = {role: (subject_ids(i) if mixed else i).unique() for role, i in ids.items()}
    for role, own in distinct.items():
        if others := [index for name, index in distinct.items() if name != role]:
            yield role, own, others[0].append(others[1:]).unique()


def _respelt(strays: pd.Index, lacking: pd.Index) -> tuple[object, object] | None:
    """An id of each that are the same but for case, signs, leading zeros, a prefix or a suffix."""
    if strays.dtype.kind in "iufMm":
        return None
    here, there = (
        {_words(name): name for name in _spread(index).tolist()[::-1]}
        for index in (strays, lacking)
    )
    for longer, shorter, step in ((here, there, 1), (there, here, -1)):
        for words, name in reversed(longer.items()):
            for k in range(len(words)):
                for part in (words[k:], words[: k + 1]):
                    if part in shorter:
                        return (name, shorter[part])[::step]  # type: ignore[return-value]
    return None


def _words(name: object) -> tuple[str, ...]:
    return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", str(name).casefold()))


def _of_another_form(strays: pd.Index, others: pd.Index) -> bool:
    """Whether many strays break the others' pattern, such as PT-#, or lie far from their range."""
    if {strays.dtype.kind, others.dtype.kind} <= set("iuf"):
        low, high = float(others.min()), float(others.max())
        return (
            int((np.abs(strays.to_numpy(float) - (low + high) / 2) > 2 * (high - low)).sum()) >= 5
        )
    forms, own = (
        [re.sub(r"\d+", "#", str(name)) for name in _spread(index).tolist()]
        for index in (others, strays)
    )
    usual = set(forms)
    return len(usual) <= 3 and sum(form not in usual for form in own) >= 5
