"""Our side of each case, through the public interface. `tol=None` leaves the defaults."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.timing import Answer, Data, nonzeros
from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.exceptions import InputError
from multidiscom.solver import graphical_lasso

Finish = Callable[[], Answer]

PUBLISHED: dict[str, Any] = {"moments": "pairwise", "penalty": "l1", "ridge": 0}


def _tolerances(tol: float | None, *names: str) -> dict[str, Any]:
    return {} if tol is None else dict.fromkeys(names, tol)


def _answer(model: Any) -> Answer:
    return {
        "coef": model.coef_,
        "precision": model.precision_,
        "lambda_b": model.lambda_b_,
        "lambda_c": model.lambda_c_,
    }


def _whole_grid(model: MultiDISCOMCV) -> Any:
    """The table of results, having checked that no point was skipped."""
    results = model.cv_results_
    expected = np.size(model.lambdas_b) * np.size(model.lambdas_c)
    if results["converged"].sum() != expected:
        raise RuntimeError(f"{results['converged'].sum()} of {expected} grid points were fitted.")
    return results.sort_values(["lambda_c", "lambda_b"], ascending=False)


def _joint_settings(data: Data) -> dict[str, Any]:
    # MRCE penalises the diagonal only when n <= p.
    n, p = data["X"].shape
    return {"covariance_weights": (1, 1, 1), "standardize": False, "penalize_diagonal": n <= p}


def joint(data: Data, tol: float | None = None) -> Finish:
    """One joint fit."""
    model = MultiDISCOM(
        data["lambda_b"], data["lambda_c"], **_joint_settings(data), **_tolerances(tol, "tol")
    ).fit(data["X"], data["Y"])
    return lambda: _answer(model)


def joint_cv(data: Data, tol: float | None = None) -> Finish:
    """Joint fits at every point of a grid, in every fold."""
    model = MultiDISCOMCV(
        lambdas_b=data["lambdas_b"],
        lambdas_c=data["lambdas_c"],
        cv=data["folds"],
        **PUBLISHED,
        **_joint_settings(data),
        **_tolerances(tol, "tol", "search_tol"),
    ).fit(data["X"], data["Y"])
    return lambda: {**_answer(model), "scores": _whole_grid(model)["score"].to_numpy()}


def lassos(data: Data, tol: float | None = None, **validation: Any) -> Finish:
    """Separate lassos at every penalty, in every fold and on all the rows."""
    model = MultiDISCOMCV(
        lambdas_b=data["lambdas_b"],
        precision="identity",
        cv=data["folds"],
        **PUBLISHED,
        **_tolerances(tol, "tol", "search_tol"),
    ).fit(data["X"], data["Y"], **validation)

    def finish() -> Answer:
        _whole_grid(model)
        return nonzeros(model.coef_path_.transpose(1, 0, 2))

    return finish


def precision(data: Data, tol: float | None = None) -> Finish:
    """The precision step alone."""
    matrix = graphical_lasso(data["S"], data["lambda_c"], **_tolerances(tol, "tol"))
    return lambda: {"precision": matrix}


def tuned(data: Data, **settings: Any) -> Finish:
    """The search, by cross-validation."""
    model = MultiDISCOMCV(modalities=data["modalities"], **settings).fit(data["X"], data["Y"])
    return lambda: {"coef": model.coef_}


def tuned_and_used(data: Data) -> Finish:
    """The default search, then prediction of the same block-missing rows, then saving."""
    model = MultiDISCOMCV(modalities=data["modalities"]).fit(data["X"], data["Y"])
    model.predict(data["X"])
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.npz"))
    return lambda: {"coef": model.coef_}


def _separate(data: Data, **settings: Any) -> MultiDISCOMCV:
    model = MultiDISCOMCV(
        modalities=data["modalities"], precision="identity", **PUBLISHED, **settings
    )
    return model.fit(data["X"], data["Y"], X_val=data["X_val"], y_val=data["Y_val"])


def separate(data: Data) -> Finish:
    """Separate fits, with the weights and the penalty chosen on a tuning set by our search."""
    model = _separate(data)
    return lambda: {"coef": model.coef_}


def separate_on_grid(data: Data) -> Finish:
    """The same, by one call for each pair of weights on `discom`'s grid."""
    models = []
    for within, between in product(np.geomspace(1, 1e-3, 10), repeat=2):
        with suppress(InputError):  # infeasible weights, which `discom` skips too
            weights = (within, between, 1)
            models.append(_separate(data, covariance_weights=weights, lambdas_b=data["lambdas_b"]))
    best = min(models, key=lambda model: model.cv_results_["score"].min())
    return lambda: {"coef": best.coef_}


def mbi(data: Data) -> Finish:
    """MBI, chosen by the authors' BIC."""
    from multidiscom.study import MBI

    model = MBI(modalities=data["modalities"], criterion="bic").fit(data["X"], data["Y"])
    return lambda: {"coef": model.coef_}


def from_parquet(data: Data) -> Finish:
    """The default search on a Parquet folder."""
    model = MultiDISCOMCV(modalities=data["modalities"])
    model.fit_chunks(data["folder"], data["responses"])
    if model.n_samples_ != data["n"]:
        raise RuntimeError(f"{model.n_samples_} of {data['n']} rows were read.")
    return lambda: {"coef": model.coef_}
