"""Fitting from a formula."""

from typing import Any

from sklearn.base import clone

from multidiscom.estimators import MultiDISCOMCV
from multidiscom.inputs.wilkinson import leaving_out


def from_formula(
    formula: str,
    data: Any,
    model: Any = None,
    *,
    id_column: str | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    **params: Any,
) -> Any:
    """Fit a model described by a formula. No row is dropped: a missing value stays missing.

    Parameters
    ----------
    formula : str
        Such as ``"y1 + log(y2) ~ age * sex + log(bmi) + ."``. It takes R's operators, ``.`` for
        the columns that are not responses, backticks around awkward names, ``I(...)``,
        ``C(column, ref=level)``, the curves bs, ns and poly, and abs, exp, log, log1p, log2, log10
        and sqrt.
    data : data frame or dict of tables
        The predictors and responses. A dict has one table per modality, joined by id, and may
        have one more for the responses.
    model : MultiDISCOM or MultiDISCOMCV, optional
        The estimator, of which a copy is fitted. By default ``MultiDISCOMCV()``.
    id_column : str, optional
        The column of subject ids, if they are not the index.
    sample_weight, groups : str or array-like, optional
        A column of `data`, which ``.`` then leaves out, or one value per row.
    **params
        Parameters of the estimator. `modalities` names raw columns, and each term follows its
        columns. `covariates` names raw columns or terms.

    Returns
    -------
    MultiDISCOM or MultiDISCOMCV
        The fitted model, with `formula` among its parameters. Its methods take raw tables, as X
        and as Y.

    Examples
    --------
    >>> from multidiscom.datasets import load_nhanes
    >>> nhanes = load_nhanes()
    >>> table = nhanes.X.join(nhanes.Y)
    >>> model = from_formula("hdl + log(hba1c) ~ age * female + log(bmi)", table)
    >>> model.predict(table.head(3)).shape
    (3, 2)
    """
    per_row = {"sample_weight": sample_weight, "groups": groups}
    per_row = {name: values for name, values in per_row.items() if values is not None}
    # Copies of the model are not told these columns, and their "." would take them as predictors.
    if reserved := [values for values in per_row.values() if isinstance(values, str)]:
        formula = leaving_out(formula, reserved)
    if id_column is not None:
        params["id_column"] = id_column
    model = MultiDISCOMCV() if model is None else clone(model)
    return model.set_params(formula=formula, **params).fit(data, None, **per_row)
