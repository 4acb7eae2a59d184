"""From a row per visit to a row per subject."""

from typing import Any

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.codes import declared_codes, without_codes
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing, show
from multidiscom.inputs.tables import as_frame, as_table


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
        Visits are sorted; make text such as ``"baseline"`` categorical to give its order.
    responses : str or list of str
        The columns measured at each visit.
    missing : list or dict, optional
        Codes that mean missing, as the estimators take them.

    Returns
    -------
    X : DataFrame
        The other columns, indexed by subject. One that changes within a subject has its value at
        the first visit, and is named like ``weight_0``: a later value may be a result of the
        responses.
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
    if not table.index.is_unique:
        repeated = table.index[table.index.duplicated()].unique()
        raise InputError(f"These visits have several rows: {listing(repeated)}. Keep one of each.")
    table = without_codes(table, declared_codes(missing, list(map(str, table.columns))))

    subjects, visits = table.index.unique(id_column), table.index.unique(visit).sort_values()
    if len(visits) > max(10, len(subjects) // 2):
        raise InputError(
            f"{visit!r} has {len(visits)} different values among {len(subjects)} subjects. Give "
            "the scheduled visit, and not the date or the exact time."
        )
    at = {label(v): table.xs(v, level=visit).reindex(subjects) for v in visits}
    Y = {f"{name}_{v}": rows[name] for name in responses for v, rows in at.items()}

    by_subject = table.drop(columns=responses).groupby(level=id_column, observed=True)
    X, first = by_subject.first().reindex(subjects), label(visits[0])
    changing = X.columns[(by_subject.nunique() > 1).any()]
    X[changing] = at[first][changing]
    X = X.rename(columns={name: f"{name}_{first}" for name in changing})
    return X, pd.DataFrame(Y)
