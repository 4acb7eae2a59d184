"""From a row per visit to a row per subject."""

from typing import Any

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.codes import declared_codes, without_codes
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing, require_distinct, show
from multidiscom.inputs.tables import as_frame, as_table

# The hyphen of visit-2 is no minus sign.
_NUMBERED = r"^(?P<before>\D*?)(?P<number>(?:(?<!\S)-)?\d+(?:\.\d+)?)(?P<after>\D*)$"


def to_wide(
    data: Any, id_column: str, visit: str, responses: Any, *, missing: Any = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Turn a table with a row per visit into predictors and one response per visit.

    Fitted with ``moments="likelihood"``, this allows for dropout that depends on earlier
    responses, as a mixed model does.

    Parameters
    ----------
    data : data frame
        A row for each visit of each subject.
    id_column, visit : str
        The columns, or levels of the index, that hold the subject and the scheduled visit.
        Visits are numbers, dates, texts that differ only in a number (``"V2"``, ``"V10"``), or
        an ordered categorical.
    responses : str or list of str
        The columns measured at each visit.
    missing : list or dict, optional
        Codes that mean missing, as the estimators take them.

    Returns
    -------
    X : DataFrame
        The other columns at the first visit, indexed by subject: a later value may be a result of
        the responses. One that changes within a subject is named like ``weight_0``. A subject who
        missed that visit has only the columns that are evidently fixed, as sex is: repeated from
        visit to visit, and never changed or filled in later.
    Y : DataFrame
        A column for each response and visit, such as ``memory_12``, with NaN for a missed visit.

    Examples
    --------
    >>> import pandas as pd
    >>> long = pd.DataFrame({"id": [1, 1, 2], "year": [0, 1, 0], "age": 70, "mmse": [29, 27, 30]})
    >>> X, Y = to_wide(long, "id", "year", "mmse")
    >>> list(X), list(Y)
    (['age'], ['mmse_0', 'mmse_1'])
    """
    table = as_frame(as_table(data, "data"))
    keys = [id_column, visit]
    if levels := [key for key in keys if key in table.index.names and key not in table.columns]:
        table = table.reset_index(levels)
    responses = [responses] if isinstance(responses, str) else list(responses)
    if unknown := [name for name in (*keys, *responses) if name not in table.columns]:
        raise InputError(f"data has no column {listing(unknown)}; it has {listing(table.columns)}.")
    if len({*keys, *responses}) < len(responses) + 2 or not responses:
        raise InputError("id_column, visit and responses must name different columns.")
    for key in keys:
        if (blank := table[key].isna()).any():
            raise InputError(f"Row {show(blank.idxmax())} has no {key!r}. Fill it in or remove it.")
    table = table.set_index(keys)
    require_distinct(table.index, "These visits have several rows: {}. Keep one of each.")
    table = without_codes(table, declared_codes(missing, list(map(str, table.columns))))

    subjects, visits = table.index.unique(id_column), table.index.unique(visit)
    if len(visits) > max(10, len(subjects) // 2):
        raise InputError(
            f"{visit!r} has {len(visits)} different values among {len(subjects)} subjects. Give "
            "the scheduled visit, and not the date or the exact time."
        )
    visits = _in_order(visits)
    at = [table.xs(v, level=visit) for v in visits]
    Y = [
        rows[name].reindex(subjects).rename(f"{name}_{label(v)}")
        for name in responses
        for v, rows in zip(visits, at, strict=True)
    ]

    first = at[0].drop(columns=responses)
    by_subject = table[first.columns].groupby(level=id_column, observed=True)
    counts, changing = by_subject.count(), (by_subject.nunique() > 1).any()
    filled_later = (first.isna() & (counts.reindex(first.index) > 0)).any()
    fixed = first.columns[(counts > 1).any() & ~changing & ~filled_later]
    X = first.reindex(subjects)
    X[fixed] = by_subject.first()[fixed]
    X = X.rename(columns={name: f"{name}_{label(visits[0])}" for name in X.columns[changing]})
    require_distinct(
        [*X.columns, *(column.name for column in Y)],
        "With its visit's suffix, a column would take another's name: {}. Rename one of the two.",
    )
    return X, pd.concat(Y, axis=1)


def _in_order(visits: pd.Index) -> pd.Index:
    """The visits from first to last. The alphabet, a factor's default order, says nothing of it."""
    if len(visits) == 1 or not any(isinstance(value, str) for value in visits):
        return visits.sort_values()
    if isinstance(visits, pd.CategoricalIndex):
        names = [str(value) for value in visits.sort_values()]
        if visits.ordered or names not in (sorted(names), sorted(names, key=str.lower)):
            return visits.sort_values()
    parts = pd.Series(map(label, visits)).str.extract(_NUMBERED)
    numbers = parts["number"].astype(float)
    if numbers.nunique() < len(visits) or len(parts[["before", "after"]].drop_duplicates()) > 1:
        raise InputError(
            f"The visits {listing(visits)} have no natural order. Number them, or make "
            f"{visits.name!r} an ordered categorical (in R, an ordered factor)."
        )
    return visits[numbers.argsort()]
