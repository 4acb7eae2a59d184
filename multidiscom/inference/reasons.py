"""Why an effect has no number."""

from multidiscom.missingness.table import MIN_ROWS

MIN_CARRIERS = 4

FEW_ROWS = f"fewer than {MIN_ROWS} rows have both the predictor and the response"
FEW_COMPLETE = "too few rows have the predictor, the covariates and the response"
CONSTANT = "the predictor or the response is constant"
COLLINEAR = "collinear with other predictors"
APART = f"columns to adjust for are seen together in fewer than {MIN_ROWS} rows"
DENSE = "too many predictors to adjust for with these rows"
FEW_CARRIERS = f"it rests on fewer than {MIN_CARRIERS} subjects or groups"
CONFOUNDED = "confounded with a missing pattern"
EXACT = "the response is an exact function of the predictors"
UNSTABLE = "the likelihood has no stable maximum"
NO_OVERLAP = "a response rules some subjects out of being complete, and the data is not normal"
RULED_OUT = "a response rules some subjects out of being complete"
FEW_EVENTS = f"fewer than {MIN_ROWS} events"
DENSE_EVENTS = "too many predictors to adjust for with these events"
SEPARATED = "predictors separate the response's levels"
UNKNOWN_TERM = "a term that it moves has no estimate, or is undefined at these values"
FEW_IN_SUBGROUP = f"a subgroup has fewer than {MIN_ROWS} rows in the regression"
NO_RISK = "the rows in the regression do not reach this level or horizon"


class NoEstimateError(Exception):
    """A regression cannot be fitted. The argument is the reason."""
