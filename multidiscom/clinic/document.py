"""One HTML page about a model, in the order of the TRIPOD checklist. It holds no subject's row."""

import base64
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from multidiscom import plot
from multidiscom.clinic.validation import Validation, validated
from multidiscom.estimators.classifier import underlying
from multidiscom.exceptions import InputError
from multidiscom.inference.effects import infer
from multidiscom.inputs.patterns import modality_parts
from multidiscom.persistence import atomic_write
from multidiscom.report.layout import Section, format_cell, pattern_section, split_patterns
from multidiscom.report.outcomes import effect_section, ratio_sections

# Of what is shown: a table's rows, responses with figures, and patterns with an equation.
_MAX_ROWS, _MAX_RESPONSES, _MAX_EQUATIONS, _MAX_SLOPES = 40, 8, 4, 2000
_DPI, _CSS_DPI = 130, 85
_PEOPLE = ("Missing patterns", "Modalities", "Outcomes")  # the summary's sections about them
_LEFT_TO_AUTHORS = (
    "Warnings about the data can name subjects, so they are not copied here. diagnose gives them.",
    "Missingness was assumed to depend only on what was observed. Performance may differ where "
    "modalities are measured for other reasons.",
    "TRIPOD also asks for what the data cannot say: the objectives, the setting and dates, who was "
    "eligible, how outcomes and predictors were measured and by whom, the choice of sample size, "
    "the interpretation, and the funding.",
)


class _Picture(NamedTuple):
    words: str
    width: int
    png: str


class _Part(NamedTuple):
    title: str
    text: Sequence[str] = ()
    sections: Sequence[Section] = ()
    figures: Sequence[_Picture] = ()


def write_report(
    model: Any,
    X: Any,
    Y: Any,
    path: str | PathLike[str],
    *,
    horizon: Any = None,
    effects: pd.DataFrame | None = None,
    title: str | None = None,
    level: float = 0.95,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
) -> Validation:
    """Write one self-contained HTML file: methods, subjects, model, performance and equations.

    Parameters
    ----------
    model, X, Y, horizon, level, sample_weight, groups
        As in `validate`. New subjects give a validation. The training rows give the effects, and
        a performance that is marked as apparent.
    path : str or path
    effects : DataFrame, optional
        The result of `infer` on the training rows, to show beside a validation.
    title : str, optional
    strata : array-like, optional
        As in `infer`. The validation's intervals count the sampling units, and are conservative.

    Returns
    -------
    Validation
        That of X and Y.
    """
    import matplotlib.pyplot as plt

    model = underlying(model)
    Y = X if Y is None else Y
    data = model.schema_.align(X, Y, sample_weight, groups, strata, partial=True)
    found, why = validated(model.result_, data, horizon, level), []
    if effects is None and found.apparent:
        try:
            effects = infer(
                model, X, Y, level, sample_weight=sample_weight, groups=groups, strata=strata
            )
        except InputError as error:
            why = [f"No effects are given. {error}"]
    summary, schema = model.summary(), model.schema_
    people = [s for s in summary.sections if s.title in _PEOPLE]
    fit = [s for s in summary.sections if s.title not in _PEOPLE]
    new = pattern_section(found.patterns, _MAX_ROWS, "Missing patterns in the validation cohort")
    people += [new] * (not found.apparent)
    # A table that was rebuilt, as from R or a file, no longer says how it was made.
    described = [effects] * (effects is not None and "methods" in effects.attrs)
    performance = "Apparent performance" if found.apparent else "Validation"
    with plt.ioff():
        shape = plot.curves(model)[0] if model.result_.curved else plot.coefficients(model)
        curves = [*map(_picture, _curves(model, found, X, Y, sample_weight))]
        parts = [
            _Part("Methods", [model.methods(*described)]),
            _Part("Participants", (), people, [_picture(plot.patterns(model))]),
            _Part("Model", (), fit, [_picture(shape)]),
            _Part("Effects", why) if effects is None else _effects(model, effects),
            _Part(performance, (), found.sections, curves),
            _Part("Limitations", _LEFT_TO_AUTHORS),
            _equations(model, list(found.horizons.values())),
        ]
    judged = "those same rows" if found.apparent else f"{found.patterns['n'].sum():,} other rows"
    page = _template().render(
        title=title
        or f"A prediction model for {', '.join(schema.response_names[:_MAX_RESPONSES])}",
        abstract=f"It was developed on {summary.settings['data']}, and is judged here on {judged}.",
        warnings=[*_warnings(model, summary.sections), *found.notes[: found.apparent]],
        parts=[part for part in parts if any(part[1:])],
    )
    with atomic_write(Path(path)) as file:
        file.write(page.encode())
    return found


def _template() -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters["cell"] = format_cell
    pages.filters["align"] = lambda cell: "" if isinstance(cell, str) else Markup(' class="number"')
    return pages.get_template("report.html.jinja")


def _warnings(model: Any, sections: list[Section]) -> list[str]:
    families = (model.schema_.families or {}).items()
    cautions = [text for name, family in families for text in family.cautions(name)]
    return [text for section in sections for text in section.warnings] + cautions


def _picture(ax: Any) -> _Picture:
    """Pixels, since a vector drawing would hold each event's exact time."""
    import matplotlib.pyplot as plt

    buffer, figure = io.BytesIO(), ax.figure
    figure.savefig(buffer, format="png", dpi=_DPI)
    plt.close(figure)
    width = round(figure.get_figwidth() * _CSS_DPI)
    return _Picture(ax.get_title(), width, base64.b64encode(buffer.getvalue()).decode())


def _curves(model: Any, found: Validation, X: Any, Y: Any, weight: Any) -> Iterator[Any]:
    for name in found.calibration["response"].unique()[:_MAX_RESPONSES]:
        yield found.plot("calibration", name)
        if (found.decisions["response"] == name).any():
            yield found.plot("decision", name)
    for name in islice(found.horizons, _MAX_RESPONSES):
        causes = model.schema_.families[name].causes
        for cause in causes if len(causes) > 1 else [None]:
            yield plot.survival(model, X, Y, name, cause=cause, sample_weight=weight)


def _effects(model: Any, effects: pd.DataFrame) -> _Part:
    """The ratios, and the other effects on their own scales."""
    sections = [*ratio_sections(effects, _MAX_ROWS)]
    rest = effects[effects["ratio"].isna()] if "ratio" in effects else effects
    columns = ["predictor", "estimate", "lower", "upper", "p_value", "q_value", "n"]
    for name, own in rest.dropna(subset="estimate").groupby("response", sort=False):
        sections.append(effect_section(f"Effects on {name}", own[columns], "p_value", _MAX_ROWS))
    withheld = effects[effects["estimate"].isna() & effects["reason"].astype(bool)]
    table = withheld[["response", "predictor", "reason"]]
    sections.append(Section("Effects that these data cannot give", table, max_rows=_MAX_ROWS))
    return _Part("Effects", (), sections, [_picture(plot.forest(effects, model))])


def _equations(model: Any, times: list[float]) -> _Part:
    result, text = model.result_, "model.equation gives that of any other set of modalities."
    if result.curved or (result.coef != 0).sum() > _MAX_SLOPES:
        return _Part("Equations", ["This model is too large or curved to print. Share its file."])
    present = split_patterns(model.patterns_)[0].iloc[:_MAX_EQUATIONS]
    present = present.loc[:, [len(parts) == 1 for parts in modality_parts(model.schema_)]]
    each = (model.equation(present.columns[row], times or None) for row in present.to_numpy())
    sections = [section for equation in each for section in equation.page().sections]
    return _Part("Equations", [f"These are for the commonest patterns. {text}"], sections)
