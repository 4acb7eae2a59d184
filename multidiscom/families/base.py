"""What a family is, and the registry of families."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from multidiscom._typing import Floats, Mask
from multidiscom.families.measures import r_squared
from multidiscom.families.parts import (
    Cells,
    Cohort,
    Column,
    Event,
    Law,
    Level,
    Plan,
    Readings,
    Record,
    Start,
)

FAMILIES: dict[str, type["Family"]] = {}  # by name
SIX_DIGITS = 1e-5  # that of a number which was printed, or kept in single precision


@dataclass(frozen=True)
class Family:
    """One kind of response. As it stands, it is a measurement in its own units.

    A frozen dataclass that derives from it, with a `name` of its own, is registered. Its fields
    are its saved form. It overrides whatever differs, and at least `cells`.
    """

    name: ClassVar[str]
    roles: ClassVar[tuple[str, ...]] = ()  # the fields that name other columns of Y
    given: ClassVar[tuple[str, ...]] = ()  # the roles that a prediction reads from new rows
    exact: ClassVar[bool] = False  # whether every cell is a point, so that rows can be summed
    has_unit: ClassVar[bool] = True  # if not, the latent error's standard deviation is the unit
    has_intercept: ClassVar[bool] = True  # if not, its thresholds take that place
    has_interval: ClassVar[bool] = True  # whether it has quantiles
    timed: ClassVar[bool] = False  # whether it has a `curve`
    stretches: ClassVar[bool] = True  # whether its thresholds part as the signal grows
    assumes: ClassVar[str] = ""  # a sentence for the Methods
    measure: ClassVar[str] = "r2"  # the one that says what a modality is worth
    reported: ClassVar[tuple[str, ...]] = ("r2",)  # the measures in the summary

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @property
    def columns(self) -> dict[str, Any]:
        """The other columns of Y that it reads, by role."""
        return {role: column for role in self.roles if (column := getattr(self, role)) is not None}

    @property
    def declared(self) -> "Family | str":
        """The value of `families` that asks for it."""
        return self

    @property
    def labels(self) -> list[Level]:
        """The levels that its values are positions in, if any."""
        return []

    @property
    def places(self) -> Sequence[Level]:
        """The level or the time that each threshold lies just above."""
        return []

    @property
    def plan(self) -> Plan:
        """What its thresholds are."""
        return Plan(*np.zeros((2, len(self.places)), np.intp))

    @property
    def scale(self) -> str:
        """The scale of its coefficients."""
        return "own units"

    @property
    def ratio(self) -> str:
        """What the exponential of a coefficient is, if anything."""
        return ""

    @property
    def spread(self) -> float:
        """The standard deviation of its latent error, if it has no unit."""
        return 1.0

    @property
    def causes(self) -> list[Level]:
        """What may end a time, if it is `timed`."""
        return []

    @property
    def flag(self) -> str:
        """Any column in which 1 is taken for an event, without the user having said so."""
        return ""

    def cautions(self, response: str) -> list[str]:
        """Return what `settle` had to assume."""
        return []

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that can be recorded."""
        return -np.inf, np.inf

    # Reading

    def learn(self, column: Column, **others: Column) -> Self:
        """Return it with what it needs to `read`, from the training columns."""
        return self

    def read_given(self, response: str, **others: Column) -> dict[str, Floats]:
        """Parse and check the columns of some `given` roles."""
        return {role: each.numbers() for role, each in others.items()}

    def read(self, column: Column, **others: Column) -> Record:
        """Parse and check its column, and those of its `roles`."""
        return Record(column.numbers(), {role: each.numbers() for role, each in others.items()})

    def settle(self, y: Record, cohort: Cohort, response: str) -> Self:
        """Return it with what takes the whole training sample."""
        return self

    def public(self) -> Self:
        """Return it as a model keeps it, with no field that is a subject's own."""
        return self

    def sort_keys(self, y: Record) -> Floats:
        """Return columns that tell rows apart, and that renaming can only reorder or reverse."""
        return np.column_stack((y.value, *y.marks.values()))

    # Fitting

    def latent_names(self, response: str) -> list[str]:
        """Return the names of the latent columns, which are the rows of `coef_`."""
        return [response]

    def cells(self, y: Record) -> Cells:
        """Return the interval that each row gives each latent column."""
        return Cells.between(y.value, y.value)

    def readings(self, y: Record) -> list[Readings]:
        """Return what each latent column takes from the thresholds, if `scores` gives its cells."""
        return []

    def scores(self, mean: Floats, hidden: Floats, local: Floats, fixed: Floats) -> Floats:
        """Return the normal scores of each cell's ends, given its `readings`, with their slopes.

        The shape is (n, 2, 3 + L): a score, and its slopes in the mean, the variance that absent
        predictors add, and the readings. Any third row is added to the log-likelihood.
        """
        raise NotImplementedError

    def start(self, y: Record, weight: Floats) -> Start:
        """Return the marginal intercepts, for a latent variance of one, and the thresholds."""
        return Start(0.0, np.empty(0), True)

    def stand_ins(self, y: Record, weight: Floats) -> Floats:
        """Return a number for each latent cell, for the predictors' model and a first fit."""
        return np.clip(y.value, *self.limits)[:, None]

    def balance(self, y: Record) -> Floats:
        """Return what the folds should spread evenly in each row, or NaN."""
        return np.full(len(y.value), np.nan)

    # Predicting

    def predict(self, law: Law) -> Floats:
        """Return one number for each row."""
        return law.mean[:, 0]

    def quantile(self, law: Law, share: Any) -> Floats:
        """Return a quantile of a new response in each row."""
        return np.clip(law.quantile(share), *self.limits)

    def curve(self, law: Law, times: Floats) -> Floats:
        """Return each row's chance of no event by each time, if it is `timed`."""
        raise NotImplementedError

    def incidence(self, law: Law, times: Floats, cause: int) -> Floats:
        """Return each row's chance of a first event by each time, of one of its `causes`."""
        return 1 - self.curve(law, times)

    def forecast(self, law: Law) -> Floats:
        """Return all that `measures` needs, with a row per subject: with levels, their chances."""
        return self.predict(law)

    def likeliest(self, law: Law) -> Floats:
        """Return the position of the level that stands for each row, if it has levels."""
        return self.forecast(law).argmax(axis=1).astype(float)

    def frame(self, law: Law, bounds: dict[str, Floats]) -> dict[str, Any]:
        """Return its columns of `predict_frame`, by suffix, given any `bounds` of an interval."""
        return {"": self.predict(law)} | bounds

    # Judging

    def observed(self, y: Record) -> Floats:
        """Return what a perfect `forecast` would be."""
        return np.clip(y.value, *self.limits)

    def baseline(self, y: Record, weight: Floats) -> Floats:
        """Return the `forecast` that some observed rows give with no predictor."""
        return np.asarray(weight @ self.observed(y) / (weight.sum() or np.nan))

    def residuals(self, y: Record, law: Law) -> Floats:
        """Return what was observed less what was expected."""
        return self.observed(y) - self.forecast(law)

    def measures(self, y: Record, forecast: Floats, weight: Floats) -> dict[str, float]:
        """Measure forecasts of observed rows. "score" is 0 for no skill and 1 for no error."""
        return dict.fromkeys(("score", "r2"), r_squared(self.observed(y), forecast, weight))

    def tally(self, y: Record) -> dict[str, float]:
        """Return what a summary counts of the observed rows, besides their number."""
        return {}

    def describe(self) -> str:
        """Return the model, and the scale of the coefficients, in words."""
        return f"{self.name}, with coefficients in its own units"

    # Inferring

    def sides(self, y: Record) -> Mask:
        """Return sets of rows (k, n), the rarest of which bounds what the response can tell."""
        return ((y.value > self.limits[0]) & (y.value < self.limits[1]))[None]

    def counted(self, y: Record) -> Floats:
        """Return each row's number of events, for each latent column: of shape (d, n)."""
        return np.full((1, y.value.size), np.nan)

    def events(self, y: Record, weight: Floats, horizon: Any, response: str) -> list[Event]:
        """Return an event for each latent column, or none if effects are on its mean."""
        return []

    def restricted(
        self, y: Record, cohort: Cohort, events: list[Event]
    ) -> tuple[Self, Record, list[Event]]:
        """Return it with the thresholds that some rows can tell, their record, and such events."""
        return self, y, events

    def drawn(self, law: Law, shares: Floats, seen: Record) -> Record:
        """Return a new response for each row, like those `seen`. Nothing is `hidden` in the law.

        `shares` (d + 1, m) are uniform numbers: for each latent column, and one more.
        """
        return Record(self.quantile(law, shares[0]), law.marks)

    def drift(self, local: Floats) -> Floats | None:
        """Return how some readings would move if an effect were not constant, for a check."""
        return None
