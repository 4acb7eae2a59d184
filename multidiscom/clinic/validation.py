"""How well a fitted model does in a cohort: overall, and for each set of absent modalities."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Mask
from multidiscom.calibration import MIN_ROWS
from multidiscom.estimators import parameters
from multidiscom.estimators.classifier import underlying
from multidiscom.exceptions import InputError
from multidiscom.families.measures import Estimate
from multidiscom.inputs import Dataset
from multidiscom.inputs.messages import listing
from multidiscom.inputs.patterns import modality_presence, pattern_table, unique_rows
from multidiscom.performance.cohort import Cohort
from multidiscom.performance.curves import calibration_curve, decision_curve
from multidiscom.performance.targets import Target
from multidiscom.plot import risk_figures, risks
from multidiscom.report.layout import Page, Section, format_cell
from multidiscom.report.outcomes import WORDS
from multidiscom.result import Result

MIN_SUBJECTS = MIN_ROWS  # fewer are not shown apart: their measures would be nearly their values
MIN_EVIDENCE = 5  # subjects with the rarer outcome, the usual least for a normal approximation
_COLUMNS = ["measure", "estimate", "lower", "upper", "n", "events"]
_CURVES = ["response", "pattern", "level"]


class Validation(Page):
    """A model's performance in a cohort. Print it, plot it, or read its tables.

    Attributes
    ----------
    table : DataFrame
        A row per `response`, `pattern` and `measure`: its `estimate`, `lower` and `upper`, and the
        `n` rows and `events` behind it. The pattern "all" is first. A cause or a level has rows of
        its own, as ``days[relapse]`` or ``cdr[>=1]``.
    added_value : DataFrame
        The same by `modality`, among those who have it: the measure with it, less that without.
    calibration : DataFrame
        By response and pattern, bins of `n` subjects with their `predicted` and `observed` means.
    decisions : DataFrame
        By response, pattern and `threshold`, the net benefit of the `model` and of `treat_all`.
    patterns : DataFrame
        The modalities present in each missing pattern, and its count `n`.
    horizons : dict
        The time at which each survival response was judged.
    apparent : bool
        Whether these seem to be the rows that trained the model.
    notes : list of str
    """

    def __init__(self, cohort: Cohort, level: float) -> None:
        schema, present = cohort.data.schema, modality_presence(cohort.data)
        self.level, self.apparent = level, cohort.is_training()
        self.patterns = pattern_table(~np.isnan(cohort.data.X), schema)
        self.horizons = {k: h for k in cohort.rows if not np.isnan(h := cohort.horizon(k))}
        whole, rows, bins, benefits = cohort.targets(cohort.rows), [], [], []
        for name, targets in whole.items():
            parts = _patterns(present[cohort.rows[name]], targets[0], schema.modality_names)
            for target in targets:
                for pattern, own in parts.items():
                    part, key = target.take(own), {"response": target.name, "pattern": pattern}
                    rows += self._rows(part, pattern, part.skill() | part.calibration())
                    if part.kind:
                        bins.append(calibration_curve(part, level=level).assign(**key))
                    if part.kind == "chance":
                        benefits.append(decision_curve(part).assign(**key))
        self.table = pd.DataFrame(rows, columns=["response", "pattern", *_COLUMNS])
        self.calibration, self.decisions = _stacked(bins), _stacked(benefits)
        gains = [row for k in range(present.shape[1]) for row in self._gain(cohort, whole, k)]
        self.added_value = pd.DataFrame(gains, columns=["response", "modality", *_COLUMNS])
        self.notes = self._notes([name for name in schema.response_names if name not in whole])

    def _rows(
        self, target: Target, part: str, found: dict[str, Estimate], gain: bool = False
    ) -> Any:
        enough, n = target.evidence >= MIN_EVIDENCE, round(target.sample.repeats.sum())
        for measure, each in found.items():
            scale = "" if gain else measure
            ends = target.sample.interval(each, self.level, scale) if enough else (np.nan,) * 2
            yield target.name, part, measure, each.value, *ends, n, target.events

    def _gain(self, cohort: Cohort, whole: dict[str, list[Target]], k: int) -> Iterator[Any]:
        has, modality = modality_presence(cohort.data)[:, k], cohort.data.schema.modality_names[k]
        names = [n for n in whole if cohort.sample.take(has & cohort.rows[n]).size >= MIN_SUBJECTS]
        for name, reduced in (cohort.targets(names, has, [modality]) if names else {}).items():
            for full, less in zip(whole[name], reduced, strict=True):
                before, after = less.skill(), full.take(has[cohort.rows[name]]).skill()
                gains = {measure: after[measure].less(before[measure]) for measure in after}
                yield from self._rows(less, modality, gains, gain=True)

    def _notes(self, absent: list[str]) -> list[str]:
        times = ", ".join(f"{time:g} for {name}" for name, time in self.horizons.items())
        notes = {
            "These seem to be the rows that trained the model, which flatter it. This is its "
            "apparent performance, and no validation.": self.apparent,
            f"Not validated, with under {MIN_SUBJECTS} subjects: {listing(absent)}.": absent,
            f"In brackets: {100 * self.level:g}% intervals, for this model as it stands. A "
            "calibration slope under 1 means that predictions are too extreme, and "
            "observed/expected over 1 that they are too low.": True,
            f"Risks and events are by the time {times}, and censoring is taken to be unrelated to "
            "the predictors. The concordance is over the whole follow-up, so it depends on when "
            "these subjects entered and left.": times,
            f"Patterns of under {MIN_SUBJECTS} subjects are pooled or, if still too few, are only "
            "in 'all'.": self.patterns["n"].min() < MIN_SUBJECTS,
            f"An interval needs {MIN_EVIDENCE} subjects with the event and {MIN_EVIDENCE} "
            "without. n/a is what these rows cannot show, such as a risk past their follow-up, or "
            "a ratio on a scale with negative values.": self.table["lower"].isna().any(),
        }
        return [note for note, applies in notes.items() if applies]

    def _sections(self) -> Iterator[Section]:
        for name, rows in self.table.groupby("response", sort=False):
            yield Section(f"Performance for {name}", _printed(rows, "pattern"))
            gains = self.added_value[self.added_value["response"] == name]
            first = gains[gains["measure"].isin([*gains["measure"].iloc[:1], "brier"])]
            title = f"What each modality adds for {name}, among those who have it"
            yield Section(title, _printed(first, "modality"))
        yield Section("Notes", notes=tuple(self.notes))

    def plot(self, kind: str = "calibration", response: str | None = None, ax: Any = None) -> Any:
        """Draw one response's curves, overall and for the commonest patterns.

        Parameters
        ----------
        kind : "calibration" or "decision", default="calibration"
            A decision curve needs an event.
        response : str, optional
            As in `table`. By default, the first that has such a curve.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        content = risks.validation(self.calibration, self.decisions, kind, response)
        draw = risk_figures.draw_decisions if kind == "decision" else risk_figures.draw_calibration
        return draw(content, ax)


def validate(
    model: Any,
    X: Any,
    Y: Any = None,
    horizon: Any = None,
    *,
    level: float = 0.95,
    sample_weight: Any = None,
    groups: Any = None,
) -> Validation:
    """Return a `Validation` of a model's discrimination and calibration in new subjects.

    Parameters
    ----------
    model : MultiDISCOM, MultiDISCOMCV or MultiDISCOMClassifier
        A fitted model. It is not refitted.
    X : array, data frame or dict of tables
        As in `predict`.
    Y : array or data frame, optional
        Any of the model's responses, by name. By default they are columns of X.
    horizon : float or dict, optional
        The time at which survival is judged, or one for each response. By default, about the
        median time of these rows' events.
    level : float, default=0.95
        Of the intervals.
    sample_weight, groups : array-like, optional
        As in `fit`. The weights are of the model's `weight_type`.
    """
    model = underlying(model)
    data = model.schema_.align(X, X if Y is None else Y, sample_weight, groups, partial=True)
    return validated(model.result_, data, horizon, level)


def validated(result: Result, data: Dataset, horizon: Any, level: float) -> Validation:
    """The same, for rows that are in the model's columns."""
    cohort = Cohort(result, data, horizon)
    timed = [name for name, (family, _) in cohort.responses.items() if family.timed]
    named = set(horizon) if isinstance(horizon, dict) else set()
    if horizon is not None and not (timed and named <= set(timed)):
        raise InputError(f"horizon is for survival responses: {listing(timed) or 'there is none'}.")
    cohort.rows = {
        k: v for k, v in cohort.rows.items() if cohort.sample.take(v).size >= MIN_SUBJECTS
    }
    if not cohort.rows:
        raise InputError(
            f"A validation needs {MIN_SUBJECTS} subjects or groups with one of the responses "
            f"{listing(cohort.responses)}. Check the names of the columns."
        )
    return Validation(cohort, parameters.level(level))


def _patterns(present: Mask, target: Target, modalities: list[str]) -> dict[str, Mask]:
    """The rows of each pattern, commonest first."""
    kinds, kind = unique_rows(present)
    counts, parts = np.bincount(kind, target.sample.repeats), {"all": kind >= 0}
    rest = parts["all"].copy()
    for k in np.lexsort((*kinds.T, -counts))[: (counts >= MIN_SUBJECTS).sum()]:
        if target.sample.take(rows := kind == k).size >= MIN_SUBJECTS:
            absent = ", ".join(np.array(modalities)[~kinds[k]])
            parts[f"without {absent}" if absent else "complete"] = rows
            rest &= ~rows
    if target.sample.take(rest).size >= MIN_SUBJECTS:
        parts["rarer patterns"] = rest
    return parts


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_CURVES)
    return table[[*_CURVES, *table.columns.drop(_CURVES)]]


def _printed(rows: pd.DataFrame, part: str) -> pd.DataFrame:
    """A line per measure, with each part's name and counts on its first."""
    table = rows[[part]].assign(
        n=rows["n"].map(format_cell),
        events=rows["events"].map("{:,.0f}".format, na_action="ignore"),
    )
    table = table.dropna(axis=1, how="all").mask(rows[part].duplicated(), "", axis=0)
    estimates = [*map(_with_interval, rows["estimate"], rows["lower"], rows["upper"])]
    return table.assign(measure=rows["measure"].replace(WORDS), estimate=estimates)


def _with_interval(*numbers: float) -> str:
    value, lower, upper = (format_cell(number) if number else "0" for number in numbers)
    return value if np.isnan(numbers[1]) else f"{value} ({lower} to {upper})"
