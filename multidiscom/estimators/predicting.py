"""What a fitted model says of new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats
from multidiscom.estimators import parameters
from multidiscom.exceptions import InputError, warn
from multidiscom.families import Family, Law
from multidiscom.inputs import Schema
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing
from multidiscom.report.terms import contributions
from multidiscom.result import Result


class Predicting:
    """The estimators' methods that predict and score."""

    result_: Result
    schema_: Schema

    def predict(self, X: Any) -> Floats:
        """Predict the responses. Absent predictors count at their means given the observed ones.

        The prediction is the mean (continuous, censored, count), the chance of the second level
        (binary), the expected position of the level (ordinal), the position of the likeliest level
        (classes), or the median time (survival), which is infinite if the follow-up does not reach
        it. Positions count from zero. X may hold a count's exposure and a time's strata.

        Parameters
        ----------
        X : array, data frame or dict of tables
            With the fitted columns, and NaN for missing values.

        Returns
        -------
        ndarray of shape (m, q), or (m,) after a fit to a one-dimensional Y
        """
        found = self.result_.predict(self.schema_.encode(X)[0], self.schema_.given(X))
        return self._as_given(found, axis=1)

    def predict_probabilities(self, X: Any, response: str | int | None = None) -> pd.DataFrame:
        """Return the chance of each level, averaged over what absent predictors may be.

        Parameters
        ----------
        response : str, int or None, default=None
            A binary, ordinal or class response, by name or position. None takes the only one.

        Returns
        -------
        DataFrame
            A row per subject, and a column per level, in order.
        """
        kind = "binary or ordinal or classes"
        family, law, ids = _one(self.result_, X, response, lambda family: family.labels, kind)
        return pd.DataFrame(family.forecast(law), ids, family.labels)

    def predict_survival(
        self, X: Any, times: Any, response: str | int | None = None
    ) -> pd.DataFrame:
        """Return a frame of each subject's chance of no event by each time.

        It is averaged over what absent predictors may be.

        Parameters
        ----------
        times : number or sequence
            Each gives a column. Past the end of the training data's follow-up, a chance is NaN.
        response : str, int or None, default=None
            A survival response, by name or position. None takes the only one.
        """
        family, law, ids = _one(self.result_, X, response, lambda family: family.timed, "survival")
        return _by_time(family.curve(law, _times(times)), ids, times)

    def predict_incidence(
        self, X: Any, times: Any, response: str | int | None = None, cause: Any = None
    ) -> pd.DataFrame:
        """Return a frame of each subject's chance of a first event of one cause by each time.

        Parameters
        ----------
        times, response
            As in `predict_survival`.
        cause : a status or None, default=None
            None takes the only one.
        """
        family, law, ids = _one(self.result_, X, response, lambda family: family.timed, "survival")
        causes = [*map(label, family.causes)]
        wanted = causes[0] if cause is None and len(causes) == 1 else label(cause)
        if wanted not in causes:
            raise InputError(f"cause must be one of {listing(family.causes)}; got {cause!r}.")
        return _by_time(family.incidence(law, _times(times), causes.index(wanted)), ids, times)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Return intervals for new responses, which are wider where modalities are absent.

        They allow for noise, estimation error and absent predictors. They follow the errors'
        spread along the predictions, and widen for a subject whose values are unusual. For a
        censored, ordinal, count or survival response they are quantiles of the fitted
        distribution. A binary or class response has none, and gets NaN.

        Parameters
        ----------
        level : float, default=0.9
            The share of responses that the intervals should hold.

        Returns
        -------
        lower, upper : ndarray
            Each with the shape of `predict`.
        """
        if not any(family.has_interval for family in self.schema_.layout.families):
            raise InputError(
                "A binary or class response has no interval. Use predict_probabilities."
            )
        design, level = self.schema_.encode(X)[0], parameters.level(level)
        lower, upper = self.result_.interval(design, level, self.schema_.given(X))
        return self._as_given(lower, axis=1), self._as_given(upper, axis=1)

    def predict_frame(self, X: Any, level: float | None = None) -> pd.DataFrame:
        """Return a frame of predictions, with the subjects' ids and the responses' names.

        An ordinal response is given by the label of its median level, and classes by that of the
        likeliest. Each level of those, or of a binary response, has its chance in NAME[level].

        Parameters
        ----------
        level : float or None, default=None
            If given, each response NAME is followed by NAME_lower and NAME_upper, as in
            `predict_interval`.
        """
        result, schema = self.result_, self.schema_
        (design, ids), given = schema.encode(X), schema.given(X)
        ends = () if level is None else result.interval(design, parameters.level(level), given)
        bounds = dict(zip(("_lower", "_upper"), ends, strict=False))
        laws, names, columns = result.laws(design, given), list[str](), list[Any]()
        for k, (family, law) in enumerate(zip(schema.layout.families, laws, strict=True)):
            own = {suffix: end[:, k] for suffix, end in bounds.items() if family.has_interval}
            own = family.frame(law, own)
            names += [schema.response_names[k] + suffix for suffix in own]
            columns += own.values()
        return pd.DataFrame(dict(enumerate(columns)), ids).set_axis(names, axis=1)

    def predict_terms(self, X: Any, response: str | int = 0, by: str = "term") -> pd.DataFrame:
        """Split each subject's prediction of one response into parts that add up to it.

        If the response is not continuous, they add up to the mean of its latent response. A term
        with an absent predictor counts at its expected value.

        Parameters
        ----------
        response : str or int, default=0
            The response's name or position.
        by : "term" or "modality", default="term"
            An interaction across two modalities is a part of its own.

        Returns
        -------
        DataFrame
            A row per subject. The column "(baseline)" is the prediction with every term at its
            training mean, and the others are the selected terms' departures from that. "(absence)"
            is any shift for the modalities that the subject lacks.
        """
        by = parameters.choice("by", by, ("term", "modality"))
        design, ids = self.schema_.encode(X)
        return contributions(self.result_, design, ids, response, by)

    def log_likelihood(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the log-likelihood of the observed responses, given the observed predictors.

        Each row's term is multiplied by its weight.
        """
        data = self.schema_.align(X, y, sample_weight)
        return float(data.weights @ self.result_.log_likelihood(data.X, data.records))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the responses, each on the rows where it is observed.

        For classes it is the share of the Brier score that is saved, as it is for a binary
        response. For survival, twice the concordance less one stands in for it.
        """
        data = self.schema_.align(X, y, sample_weight)
        forecasts = self.result_.forecasts(data.X)
        found = self.schema_.layout.measures(data.records, forecasts, data.weights)
        scores = [measures.get("score", np.nan) for measures in found]
        if np.isnan(scores).all():
            raise InputError(
                "A score needs a response that is observed in at least two rows, with two "
                "different values."
            )
        return float(np.nanmean(scores))

    def _as_given(self, values: Floats, axis: int = 0) -> Any:
        """Drop the axis of responses if Y had none."""
        single = self.schema_.single_response and values.shape[axis] == 1
        return np.moveaxis(values, axis, 0)[0] if single else values


def _one(
    result: Result, X: Any, response: Any, suits: Callable[[Family], Any], kind: str
) -> tuple[Family, Law, pd.Index | None]:
    """Find a response that suits, by name or position or as the only one, and its law in X."""
    names, families = result.schema.response_names, result.schema.layout.families
    able = [name for name, family in zip(names, families, strict=True) if suits(family)]
    if not able:
        raise InputError(f"The model has no {kind} response. Declare one with families=.")
    if isinstance(response, int | np.integer) and str(response) not in names:
        response = dict(enumerate(names)).get(int(response), response)
    name = able[0] if response is None and len(able) == 1 else str(response)
    if name not in able:
        raise InputError(f"response must be {kind}, so one of {listing(able)}; got {response!r}.")
    (design, ids), family = result.schema.encode(X), families[names.index(name)]
    laws = result.laws(design, result.schema.given(X) if family.given else None)
    return family, laws[names.index(name)], ids


def _times(times: Any) -> Floats:
    given = np.atleast_1d(times)
    if given.ndim != 1 or given.dtype.kind not in "fiu" or not (given >= 0).all():
        raise InputError(
            f"times must be numbers, zero or more, in the response's unit; got {times!r}."
        )
    return given.astype(float)


def _by_time(chances: Floats, ids: pd.Index | None, times: Any) -> pd.DataFrame:
    table = pd.DataFrame(chances, ids, np.atleast_1d(times))
    if (late := table.columns[table.isna().any()]).size:
        warn(f"The follow-up ends before {late.min():g}, so chances from then on are NaN.")
    return table
