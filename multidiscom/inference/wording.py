"""Sentences for a paper's Methods section, which each table carries in its `attrs`."""

import re

import pandas as pd

from multidiscom.inference.regressions import Regressions

_ROWS = {
    "likelihood": "Incomplete rows were used under a normal working model",
    "weighted likelihood": "Where a response predicted who was complete, rows were weighted by the "
    "inverse of that chance",
    "subset likelihood": "Where a working normal model did not fit, rows that lacked those "
    "predictors were left out",
}


def describe(frame: pd.DataFrame, fits: Regressions, level: float, question: str) -> None:
    """Note in a table how its regressions were fitted, and then what was asked of them."""
    table, names = fits.table, (fits.data.schema.feature_names[j] for j in fits.unpenalised)
    covariates = dict.fromkeys(
        re.sub(r"^curve\((.*)\)\[\d+\]$", r"a curve in \1", n) for n in names
    )
    if not fits.marginal:
        adjusted = "the other predictors" + " and for curves in those that bent" * fits.curved
        adjusted += ", chosen by double selection where rows were too few for all" * fits.selected
    else:
        adjusted = (
            f"{', '.join(covariates) or 'nothing'}, one predictor at a time, in complete rows"
        )
    errors = "cluster-robust" if table.grouped else "robust"
    errors = "linearised, stratified survey" if table.strata else errors
    lifted = bool(fits.data.schema.layout.is_continuous.any()) and fits.lifts
    sentences = [
        f"Effects came from unpenalised regressions, adjusted for {adjusted}",
        *(words for method, words in _ROWS.items() if method in fits.methods),
        "Values were taken to be missing at random" * (not table.observed.all()),
        f"The {100 * level:g}% confidence intervals used {errors} standard errors"
        + ", with the rows' weights" * (fits.data.weight is not None),
        "Where an estimate was skewed, its error was at least that of equal variances" * lifted,
        question,
    ]
    frame.attrs["methods"] = [f"{sentence}." for sentence in sentences if sentence]
