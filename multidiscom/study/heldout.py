"""How each kind of method is fitted to a split's training rows, and predicts the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from multidiscom._typing import Floats, Ints
from multidiscom.estimators import MultiDISCOMCV
from multidiscom.estimators.base import BaseDISCOM
from multidiscom.estimators.reading import read_training
from multidiscom.exceptions import InputError
from multidiscom.families import Family
from multidiscom.inputs import Dataset, joining
from multidiscom.inputs.columns import label
from multidiscom.inputs.responses import Request
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.tables import as_frame
from multidiscom.inputs.terms import variables_of
from multidiscom.study.base import Baseline
from multidiscom.study.methods import GENERALISED, METHODS, with_modalities
from multidiscom.study.metrics import measure_of
from multidiscom.study.trees import Trees, chances_by_level

_ABOUT_THE_DATA = ("covariates", "formula", "missing")


class Split(NamedTuple):
    """Positions of the training rows, and of the held-out ones."""

    train: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class Cohort:
    """The user's data: raw for this package's estimators, and as numbers for the rivals."""

    data: Dataset
    raw: Rows
    parameters: dict[str, Any]  # the estimators' parameters that describe the data
    named: dict[str, str]  # arguments of fit that name a column, which a formula's dot then skips

    @classmethod
    def read(cls, model: BaseDISCOM, X: Any, Y: Any, sample_weight: Any, groups: Any) -> "Cohort":
        """Read and check the data as a fit of `model` would."""
        data = read_training(model, X, Y, sample_weight, groups)
        schema = data.schema
        if joining.is_dict_of_tables(Y):
            Y = Rows.of(Y, None, schema.id_column).X
        raw = Rows.of(X, Y, schema.id_column)
        modalities: Any = [schema.modality_names[k] for k in schema.input_modality]
        if schema.terms:
            modalities = (raw.members or None) if model.modalities is None else model.modalities
        parameters = {name: getattr(model, name) for name in (*_ABOUT_THE_DATA, "weight_type")}
        parameters |= {"modalities": modalities, "id_column": schema.id_column}
        parameters["families"] = schema.declared_families
        given = {"sample_weight": sample_weight, "groups": groups}
        return cls(data, raw, parameters, {k: v for k, v in given.items() if isinstance(v, str)})

    def per_row(self, rows: Ints) -> dict[str, Any]:
        """Some rows' weights and groups, where there are any."""
        given = {"sample_weight": self.data.weight, "groups": self.data.groups}
        return {name: values[rows] for name, values in given.items() if values is not None}


Predicted = tuple[list[Floats], str]  # for each response, and a remark on how they were made


class Part(NamedTuple):
    """An estimator, the responses that it takes in one fit, and how to run it."""

    estimator: Any
    responses: list[int]
    run: Callable[[Any, Cohort, Split, list[int]], Predicted]


def parts(method: Any, cohort: Cohort, is_model: bool) -> list[Part]:
    """The fits that a method needs. It cannot take a response that is in none of them."""
    schema, families = cohort.data.schema, cohort.data.schema.layout.families
    if isinstance(method, BaseDISCOM):
        published = isinstance(method, MultiDISCOMCV) and Request.of(method).numbers_are_continuous
        if is_model or not (schema.families and published):
            model = _described(method, cohort, is_model)
            return [Part(model, list(range(len(families))), _run_model)]
        # The published estimator takes only numbers, so it runs as a rival does.
        covariates = np.flatnonzero(schema.is_covariate)
        method = clone(method).set_params(
            covariates=covariates, weight_type=cohort.parameters["weight_type"]
        )
    # Numbers are fitted together, and any other response alone.
    able = [k for k, family in enumerate(families) if not beyond_rivals(family)]
    numbers = [k for k in able if measure_of(families[k]) == "r2"]
    run = _run_rival if isinstance(method, Baseline) else _run_estimator
    found = [Part(method, numbers, run)] if numbers and not is_classifier(method) else []
    if is_classifier(method) or isinstance(method, Trees):
        found += [Part(method, [k], run) for k in able if families[k].labels]
    for glm in (glm for name, glm in GENERALISED.items() if METHODS[name] is method):
        found += [Part(glm, [k], run) for k in able if k not in numbers]
    return found


def beyond_rivals(family: Family) -> str:
    """Why a method that sees only values and events would answer another question, if so."""
    needs = [role for role in family.columns if role in (*family.given, "entry")]
    needs += ["competing causes"] * (len(family.causes) > 1)
    return f"It takes no {' or '.join(needs)}." if needs else ""


def _described(method: BaseDISCOM, cohort: Cohort, is_model: bool) -> BaseDISCOM:
    """A copy that is told about the data, unless it has covariates or the like of its own."""
    own = {name for name in _ABOUT_THE_DATA if getattr(method, name) is not None}
    if method.families != "auto" and not is_model:
        own.add("families")
    model = clone(method).set_params(**{k: v for k, v in cohort.parameters.items() if k not in own})
    cv = getattr(model, "cv", None)
    if not (cv is None or isinstance(cv, int | np.integer) or hasattr(cv, "split")):
        raise InputError(
            "The model's cv lists folds of all the rows, but it is tuned inside each training set. "
            "Give it a number of folds or a splitter."
        )
    return model.set_params(progress=False) if hasattr(model, "progress") else model


def _run_model(model: Any, cohort: Cohort, split: Split, _: list[int]) -> Predicted:
    raw, per_row = cohort.raw, cohort.per_row(split.train) | cohort.named
    X, Y = _take(raw.X, split.train), _take(raw.Y, split.train)
    if not has_fit_parameter(model, "groups"):
        groups = per_row.pop("groups", None)
        X = X.drop(columns=groups, errors="ignore") if isinstance(groups, str) else X
    if isinstance(Y, np.ndarray) and cohort.data.schema.single_response:
        Y = Y[:, 0]
    model.fit(X, Y, **per_row)
    new = _with_known_levels(_take(raw.X, split.test), model.schema_)
    if _kinds(model.schema_) != _kinds(cohort.data.schema):
        raise InputError("Its formula or families give other responses than those compared.")
    if not model.schema_.families:
        return list(model.predict(new).reshape(len(new), -1).T), ""
    laws, values = model.result_.laws(model.schema_.encode(new)[0]), []
    each = zip(cohort.data.responses, model.schema_.layout.families, laws, strict=True)
    for (whole, y), family, law in each:
        if family.labels:
            own, every = ([*map(str, f.labels)] for f in (family, whole))
            values.append(family.forecast(law) @ np.equal.outer(own, every))
        elif family.timed:
            # A median may lie past the follow-up, and would then rank nobody.
            values.append(family.forecast(law))
        else:
            # A row with no exposure has no count to score either.
            known = {role: np.nan_to_num(v[split.test], nan=1.0) for role, v in y.marks.items()}
            values.append(family.predict(law._replace(marks=known)))
    return values, ""


def _kinds(schema: Any) -> list[tuple[Any, ...]]:
    """Each response, and what decides how it is scored."""
    pairs = zip(schema.response_names, schema.layout.families, strict=True)
    return [(name, bool(family.labels), family.causes, family.columns) for name, family in pairs]


def _take(table: Any, rows: Ints) -> Any:
    return None if table is None else table.take(rows, axis=0)


def _with_known_levels(table: Any, schema: Any) -> Any:
    """A level that no training row has says nothing, so it becomes a missing value."""
    levels, names = schema.levels, schema.input_labels
    if schema.terms:
        levels = {variables_of([e])[0]: found for e, found in schema.terms.levels.items()}
        names = [str(name) for name in table.columns]
    if not levels:
        return table
    frame = as_frame(table).copy()
    for name, known in levels.items():
        column = frame.iloc[:, names.index(name)].astype(object)
        frame.isetitem(names.index(name), column.where(column.map(label).isin(known)).to_numpy())
    return frame


def _run_rival(model: Baseline, cohort: Cohort, split: Split, which: list[int]) -> Predicted:
    data = cohort.data.take(split.train)
    # The other responses are blanked, so that the folds spread the levels or events of these.
    Y = np.where(np.isin(np.arange(data.Y.shape[1]), which), data.Y, np.nan)
    model._learn(model._problem(replace(data, Y=Y)).only(which))
    return model._predict(cohort.data.X[split.test]), ""


def _run_estimator(model: Any, cohort: Cohort, split: Split, which: list[int]) -> Predicted:
    """One fit to all the responses. If it refuses that, one to each, on the rows that have it."""
    data, schema, families = cohort.data, cohort.data.schema, cohort.data.schema.layout.families
    X = pd.DataFrame(data.X, columns=schema.feature_names, copy=False)
    recorded = {schema.response_names[k]: np.clip(data.Y[:, k], *families[k].limits) for k in which}
    Y = pd.DataFrame(recorded).iloc[split.train]
    new = X.iloc[split.test]
    model = with_modalities(model, [schema.modality_names[k] for k in schema.modality])

    def fitted(y: Any) -> Any:
        given = cohort.per_row(y.index.to_numpy())
        if "sample_weight" in given and not _fit_parameter(model, "sample_weight"):
            raise InputError("It takes no sample weights.")
        taken = {key: given[name] for name in given if (key := _fit_parameter(model, name))}
        return clone(model).fit(X.loc[y.index], y, **taken)

    if is_classifier(model):
        if not hasattr(model, "predict_proba"):
            raise InputError("It gives no probabilities.")
        fit = fitted(Y.iloc[:, 0].dropna().astype(int))
        return [chances_by_level(fit, new, len(families[which[0]].labels))], ""
    try:
        predicted = fitted(Y).predict(new)
    except ValueError:
        note = "was fitted to each response separately, on the rows that have it"
        return [np.ravel(fitted(Y[name].dropna()).predict(new)) for name in Y], note
    return list(np.reshape(predicted, (len(new), len(which))).T), ""


def _fit_parameter(model: Any, name: str) -> str | None:
    """The keyword by which `fit` takes an argument. A pipeline hands it to its last step."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (inner := _fit_parameter(last, name)) and f"{step}__{inner}"
    return name if has_fit_parameter(model, name) else None
