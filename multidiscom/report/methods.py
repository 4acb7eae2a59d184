"""A paragraph for a paper's Methods section."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing
from multidiscom.report.fitted import absences, average, departures, precision_mode
from multidiscom.report.layout import split_patterns
from multidiscom.report.outcomes import method_sentences
from multidiscom.report.terms import term_table, used_predictors
from multidiscom.result import Result

_MOMENTS = {
    "likelihood": "The fit maximised the penalised likelihood of the observed responses given the "
    "observed predictors, {} and without imputation, which assumes "
    "that values are missing at random.",
    "pairwise": "Covariances were estimated from all available pairs, without imputation, which "
    "assumes that values are missing completely at random.",
    "huber": "Covariances were Huber M-estimates from all available pairs, without imputation, "
    "which assumes that values are missing completely at random.",
}
_PENALTIES = {
    "l1": "a lasso penalty",
    "adaptive": "an adaptive lasso penalty",
    "adaptive_rows": "an adaptive lasso penalty with one weight for each predictor",
}
_PRECISIONS = {
    "joint": "The errors' precision matrix was estimated jointly with the coefficients, under a "
    "graphical lasso penalty of {:.3g}.",
    "two_step": "The errors' precision matrix was estimated once, from separate fits, under a "
    "graphical lasso penalty of {:.3g}.",
    "identity": "The errors' precision matrix was held at the identity.",
    "fixed": "The errors' precision matrix was fixed in advance.",
}


def paragraph(result: Result, answers: Sequence[Any] = ()) -> str:
    """Describe the data, the estimator, its tuning and any inference, in the past tense."""
    sentences = (*_data(result), *_estimator(result), *_shape(result), *_tuning(result))
    return " ".join(sentence for sentence in (*sentences, *_inference(answers)) if sentence)


def _inference(answers: Sequence[Any]) -> list[str]:
    """Return the sentences that some tables carry, less what the table before has just said."""
    found, last = list[str](), list[str]()
    for answer in answers:
        own = getattr(getattr(answer, "coefficients", answer), "attrs", {}).get("methods")
        if not own:
            raise InputError(
                "methods takes the results of infer, contrast, sensitivity or stability_selection, "
                "as they were returned."
            )
        found += own[-1:] if own[:-1] == last[:-1] else own
        last = own
    return found


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _data(result: Result) -> list[str]:
    schema, census = result.schema, result.census
    present, counts = split_patterns(census.patterns)
    who = _counted(census.n_rows, "row" if census.grouped else "subject")
    if census.grouped and census.n_groups:
        who += f" from {_counted(census.n_groups, 'group')}"
    q, p = len(schema.response_names), len(schema.feature_names)
    covariates = [schema.input_labels[j] for j in schema.input_covariates]
    return [
        f"The penalised model regressed {_counted(q, 'response')} on {_counted(p, 'predictor')} in "
        f"{_counted(len(schema.modality_names), 'modality', 'modalities')}, using {who}, of which "
        f"{counts[present.all(axis=1)].sum():,} had every modality.",
        f"Rows had {result.fitted_params['weight_type']} weights." if census.weighted else "",
        f"A response predicted who had {listing(census.reweighted)}, so the rows that had them "
        "were weighted by the inverse of that chance, estimated by logistic regression."
        if census.reweighted
        else "",
        f"The covariates {', '.join(covariates)} were not penalised." if covariates else "",
    ]


def _estimator(result: Result) -> list[str]:
    params = result.fitted_params
    kind = "an extension of " if departures(result) else ""
    alphas = ", ".join(f"{weight:.3g}" for weight in np.hstack(params["covariance_weights"]))
    ridge = f" and a ridge penalty of {params['ridge']:.3g}" if params["ridge"] else ""
    ridge += " times that of a normal prior" * bool(ridge and params.get("variances"))
    fits, absent = [params, *(params.get("blend") or [])], absences(result)["modality"].unique()
    rounds, pilot = 0, params["pilot"]
    while pilot:
        rounds, pilot = rounds + 1, pilot["pilot"]
    return [
        f"We used {kind}Multi-DISCOM (Wang, Li and Liu, 2024), in multidiscom "
        f"{version('multidiscom')}.",
        _MOMENTS[params["moments"]].format(
            "with absent predictors integrated out under a normal model"
            if result.schema.families
            else "under a multivariate normal model"
        ),
        *method_sentences(result),
        f"The covariance weights were {alphas}." if params["moments"] != "likelihood" else "",
        f"The {'standardised ' * params['standardize']}coefficients had "
        f"{_PENALTIES[params['penalty']]} (lambda = {params['lambda_b']:.3g}){ridge}"
        + (f", reweighted {_counted(rounds, 'time')} by earlier fits." if rounds else "."),
        f"That was the first of {len(fits)} fits, whose coefficients were averaged: "
        f"{', '.join(average(result))}." * (len(fits) > 1),
        "The prior of the ridge had a variance for each modality"
        + ", learnt from the marginal likelihood" * bool(result.tuning)
        + "."
        if any(fit.get("variances") for fit in fits)
        else "",
        f"Predictions were shifted for subjects who lacked {listing(absent)}."
        if absent.size
        else "",
        "Penalty factors were set in advance." if params["penalty_factor"] is not None else "",
        _PRECISIONS[precision_mode(result)].format(params["lambda_c"]),
        f"The penalised coefficients were projected to rank {params['rank']}."
        if params["rank"]
        else "",
    ]


def _shape(result: Result) -> list[str]:
    tried = list((result.tuning and result.tuning.shape_scores) or [result.fitted_params["shape"]])
    if tried == ["linear"]:
        return []
    terms = "cubic spline curves" + " and pairwise products of splines" * ("interactions" in tried)
    if result.fitted_params["shape"] == "linear":
        return [f"We also tried {terms}, and the fit was not clearly better."]
    folds = result.tuning is not None and result.tuning.criterion == "cv"
    return [
        f"Beside straight lines, the model was offered {terms}, screened by forward selection"
        f"{' within each training set' * folds}.",
        "Each of these terms, and each factor, had a group lasso penalty, and the terms had a "
        "ridge that rose with their roughness and fell with their evidence.",
        "A term with an absent predictor was treated as missing, and predicted at its expected "
        "value.",
        "A linear model was also tuned, and scored worse." if len(tried) > 1 else "",
    ]


def _tuning(result: Result) -> list[str]:
    tuning = result.tuning
    if tuning is None:
        how = "The penalties were not tuned."
    else:
        folds = f"{tuning.n_folds}-fold " if tuning.n_folds else ""
        by = f"{folds}cross-validation" + ", with groups kept whole" * result.census.grouped
        by = "error on a validation set" if tuning.n_folds == 1 else by
        by += ", scored by the held-out likelihood" * bool(result.schema.families)
        by = by if tuning.criterion == "cv" else tuning.criterion.upper()
        how = f"Tuning was by {by}{', under the one-standard-error rule' * (tuning.rule == '1se')}."
        how += " It also weighed the fits." * bool(result.fitted_params.get("blend"))
    selected = _counted(int(used_predictors(result).any(axis=0).sum()), "predictor")
    if result.curved:
        kinds = term_table(result).drop_duplicates(["term", "kind"])["kind"].tolist()
        counts = [_counted(kinds.count(k), k) for k in ("curve", "interaction") if k in kinds]
        selected += f", with {' and '.join(counts)}"
    unconverged = "" if result.converged else "The solver did not converge."
    return [how, f"The final model used {selected}.", unconverged]
