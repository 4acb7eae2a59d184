"""What R can ask for. Settings pass through by name, so R needs no list of them."""

import inspect
import io
import json
import pkgutil
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

import multidiscom
from multidiscom import persistence, study
from multidiscom.exceptions import InputError
from multidiscom.inputs import joining, prepare
from multidiscom.inputs.files.labelled import with_labels
from multidiscom.inputs.messages import listing
from multidiscom.inputs.responses import given_columns
from r_bridge import predictions
from r_bridge.outcomes import named_cause, outcome  # noqa: F401
from r_bridge.wording import in_r

_MEMBERS = {"codings": "r_contrasts.json", "formula": "r_formula.json"}


def call(name: str, arguments: dict[str, Any]) -> Any:
    """Call a function of the library, such as ``"infer"`` or ``"plot.tables:path"``."""
    separator = "." if ":" in name else ":"
    function, arguments = pkgutil.resolve_name(f"multidiscom{separator}{name}"), arguments or {}
    _refuse_unknown(arguments, inspect.signature(function).parameters)
    return function(**arguments)


def _refuse_unknown(given: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(given) - set(known)):
        raise InputError(f"Unknown arguments: {listing(unknown)}. Use {', '.join(known)}.")


def log_likelihood(model: Any, data: dict[str, Any]) -> float:
    """The model's log likelihood. `data` holds the arguments of its ``fit``."""
    return model.log_likelihood(**data)


def methods(model: Any, sentences: list[list[str]] | None) -> str:
    """The Methods paragraph, given the sentences that each of some tables carries."""
    return model.methods(*(SimpleNamespace(attrs={"methods": own}) for own in sentences or ()))


def _estimator(name: str, settings: dict[str, Any]) -> Any:
    estimator = getattr(multidiscom, name)()
    _refuse_unknown(settings, estimator.get_params())
    return estimator.set_params(**settings)


def find_id(tables: list[pd.DataFrame]) -> str | None:
    """The subject id among the columns that some tables share."""
    return joining.find_id_column([table.reset_index(drop=True) for table in tables])


def value_levels(
    name: str, values: list[Any], codes: list[Any], labels: list[str], is_factor: bool | None
) -> list[str] | None:
    """The level of each distinct value of a labelled column, or None if it stays as it is."""
    column = pd.Series(values or [], name=name)
    column = with_labels(column, dict(zip(codes, labels, strict=True)), is_factor)
    return list(column) if isinstance(column.dtype, pd.CategoricalDtype) else None


def fit(
    estimator: str, settings: dict[str, Any], data: dict[str, Any], foldid: pd.Series | None
) -> Any:
    """Fit ``MultiDISCOM`` or ``MultiDISCOMCV``. `data` holds the arguments of its ``fit``."""
    if foldid is not None:
        settings = settings | {"cv": PredefinedSplit(_folds(foldid, data["X"], data["y"]))}
    return _estimator(estimator, settings).fit(**data)


def fit_chunks(estimator: str, settings: dict[str, Any], columns: dict[str, Any]) -> Any:
    """Fit in one pass over Parquet files. `columns` holds the arguments of ``fit_chunks``."""
    return _estimator(estimator, settings).fit_chunks(**columns)


def _folds(foldid: pd.Series, X: Any, Y: pd.DataFrame) -> np.ndarray:
    """Each subject's fold. Subjects absent from Y are never held out."""
    codes = pd.Series(pd.factorize(foldid, sort=True)[0], index=foldid.index)
    if codes.min() < 0 or codes.max() < 1 or not Y.index.isin(codes.index).all():
        raise InputError("foldid needs a fold for every row of y, and at least two folds.")
    subjects = prepare(X, Y).index if isinstance(X, Mapping) else X.index
    return codes.reindex(subjects, fill_value=-1).to_numpy()


def refit(model: Any, lambda_b: float, data: dict[str, Any]) -> Any:
    """Fit again at another λ_B, on the path of the model's leading fit."""
    changes = {"lambda_b": lambda_b, "blend": None}
    return _estimator("MultiDISCOM", model.fitted_params_ | changes).fit(**data)


def predict(model: Any, X: Any, request: dict[str, Any]) -> dict[str, Any]:
    """The predictions that `request` describes, with the subjects of joined tables."""
    subjects = model.schema_.encode(X)[1] if isinstance(X, Mapping) else None
    return {"values": predictions.tables(model, X, None, request), "subjects": subjects}


def fitted(model: Any, X: Any, y: Any, request: dict[str, Any]) -> dict[str, Any]:
    """The same and the residuals, for every subject in X or y."""
    data = model.schema_.align(X, y)
    joined = isinstance(X, Mapping)
    if joined:
        X = {name: table.reindex(data.index) for name, table in X.items()}
    if given := given_columns(model.schema_.layout.families):
        # A prediction reads the exposure and the stratum from X.
        table = X[first := next(iter(X))] if joined else X
        own = y[given] if y.index.equals(table.index) else y[given].reindex(table.index)
        table = table.assign(**{name: own[name].array for name in given})
        X = X | {first: table} if joined else table
    values = predictions.tables(model, X, data.records, request)
    return {"values": values, "subjects": data.index if joined else None}


def diagnose(arguments: dict[str, Any]) -> Any:
    """`diagnose`, with what a fit would say in R."""
    found = call("diagnose", arguments)
    errors, warnings = ([*map(in_r, each)] for each in (found.errors, found.fit_warnings))
    return replace(found, errors=errors, fit_warnings=warnings)


def equation(model: Any, modalities: Any, times: Any) -> Any:
    """A model's equation, with its words and tables."""
    return model.equation(modalities, times).page()


def n_parameters(model: Any) -> int:
    """Count the non-zero coefficients and precision entries, the intercepts and the thresholds."""
    result = model.result_
    # Thresholds take the intercept's place, and a response without a unit has a fixed scale.
    own = sum(
        max(len(family.places), len(family.latent_names("")))
        - (not family.has_unit) * (len(family.causes) or 1)
        for family in result.schema.layout.families
    )
    return int(own + np.count_nonzero(result.coef) + np.count_nonzero(np.triu(result.precision)))


def rule_penalties(model: Any) -> dict[str, float]:
    """The λ_B that each rule takes on a tuned model's chosen curve."""
    points = call("plot.tables:tuning", {"model": model}).rows
    curve = points[points["curve"] == points.loc[points["chosen"], "curve"].item()]
    best = curve.loc[curve["score"].idxmin()]
    # Without a standard error, as under BIC, the second is NaN.
    within = curve["score"] <= best["score"] + best["std_error"]
    return {"min": best["lambda_b"], "1se": curve.loc[within, "lambda_b"].max()}


def effect_covariance(arguments: dict[str, Any]) -> dict[str, Any]:
    """`effect_covariance` as a matrix, and the predictor and response of each of its rows."""
    table = call("inference.joint:effect_covariance", arguments)
    return {"values": table.to_numpy(), "rows": table.index.to_frame(index=False)}


def save(model: Any, path: str, **members: Any) -> None:
    """Write a model file, with R's contrasts and formula as members that only R reads."""
    buffer = io.BytesIO(persistence.to_bytes(model))
    for name in filter(members.get, _MEMBERS):
        with zipfile.ZipFile(buffer, "a") as archive:
            archive.writestr(zipfile.ZipInfo(_MEMBERS[name]), json.dumps(members[name]))
    with persistence.atomic_write(Path(path)) as file:
        file.write(buffer.getvalue())


def load(path: str) -> dict[str, Any]:
    """The model in a file, and what `save` put beside it."""
    found = {"model": multidiscom.load(path)}
    with zipfile.ZipFile(path) as archive:
        for name, file in _MEMBERS.items():
            if file in archive.namelist():
                with archive.open(file) as member:
                    # It was stored uncompressed, so a true one is smaller than the file.
                    found[name] = json.loads(member.read(Path(path).stat().st_size))
    return found


def pattern_figure(patterns: pd.DataFrame, limits: dict[str, Any]) -> Any:
    """The content of the figure of a pattern table, whose types R's doubles have lost."""
    typed = patterns.astype(dict.fromkeys(patterns, bool) | {"n": int})
    source = SimpleNamespace(patterns=typed)
    return call("plot.tables:patterns", {"source": source} | (limits or {}))


def held_out_calibration(
    held_out: pd.DataFrame, measures: dict[str, str], choices: dict[str, Any]
) -> Any:
    """The content of a comparison's calibration figure. The first column names the subjects."""
    source = SimpleNamespace(predictions=held_out.set_index(held_out.columns[0]), measures=measures)
    return call("plot.risks:calibration", {"source": source} | (choices or {}))


def simulate(design: dict[str, Any], seed: int) -> dict[str, Any]:
    """Draw from a design whose vectors R sends as lists."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    fields = {name: frozen(value) for name, value in (design or {}).items()}
    draw = study.simulate(study.Design(**fields), seed)
    names = ["X", "Y", "X_val", "Y_val", "X_test", "Y_test", "precision", "modalities"]
    return {name.lower(): getattr(draw, name) for name in names} | {"coef": draw.coef.T}


def compare(arguments: dict[str, Any]) -> dict[str, Any]:
    """`study.compare`, with its summaries and its printed form."""
    result = call("study:compare", arguments)
    failures = {method: in_r(why) for method, why in result.failures.items()}
    result = replace(result, failures=failures, notes=[*map(in_r, result.notes)])
    subject = result.predictions.index.name or "row"
    return {
        "summary": result.summary(),
        "overall": result.summary(by_response=False).reset_index(),
        "differences": result.differences() if len(result.scores) else None,
        "scores": result.scores,
        "predictions": result.predictions.reset_index(names=subject, allow_duplicates=True),
        "measures": pd.Series(result.measures, dtype=object),
        "failures": result.failures,
        "notes": result.notes,
        "text": str(result),
    }


def run_study(arguments: dict[str, Any]) -> dict[str, Any]:
    """`study.run_study`, with its summary and its printed form."""
    results = study.run_study(**arguments)
    return {"summary": study.summarize(results), "results": results, "text": study.report(results)}
