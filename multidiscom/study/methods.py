"""The methods by name, and running one of them so that its failure stops nothing else."""

import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from joblib import Parallel, delayed, parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from multidiscom.estimators import MultiDISCOMCV
from multidiscom.estimators.base import as_fitted
from multidiscom.exceptions import DataWarning, InputError
from multidiscom.study.baselines import DISCOM, PUBLISHED, ImputedLasso, ImputedMRCE, Lasso
from multidiscom.study.fusion import LateFusion
from multidiscom.study.glm import PenalisedGLM
from multidiscom.study.mbi import MBI
from multidiscom.study.multitask import (
    CompleteMultiTask,
    ImputedMultiTask,
    MeanElasticNet,
    MeanRidge,
)
from multidiscom.study.trees import BoostedTrees, RandomForest

METHODS: dict[str, Any] = {
    "Lasso": Lasso(),
    "Imputed-Lasso": ImputedLasso(),
    "MBI": MBI(),
    "DISCOM": DISCOM(),
    "Imputed-MRCE": ImputedMRCE(),
    "Multi-DISCOM": MultiDISCOMCV(**PUBLISHED, progress=False),
    "MBI-Sparse": MBI(sparse_imputation=True),
    "Imputed-MultiTask": ImputedMultiTask(),
    "Complete-MultiTask": CompleteMultiTask(),
    "Default": MultiDISCOMCV(progress=False),
}
STUDY_METHODS = tuple(METHODS)
METHODS |= {
    "Mean-Lasso": ImputedLasso(shrinkages=(1.0,)),
    "Mean-Ridge": MeanRidge(),
    "Mean-ElasticNet": MeanElasticNet(),
    "Late-Fusion": LateFusion(),
    "Curved": MultiDISCOMCV(shape="interactions", progress=False),
    "Boosted-Trees": BoostedTrees(),
    "Random-Forest": RandomForest(),
}
# What a linear rival becomes for labels and survival times.
GENERALISED = {
    "Lasso": PenalisedGLM(l1_ratio=1.0, complete_rows=True),
    "Mean-Lasso": PenalisedGLM(l1_ratio=1.0),
    "Mean-Ridge": PenalisedGLM(l1_ratio=0.0),
    "Mean-ElasticNet": PenalisedGLM(l1_ratio=0.5),
    "Late-Fusion": LateFusion(),
}

Methods = str | Iterable[str] | Mapping[str, Any] | None


def resolve(methods: Methods) -> dict[str, Any]:
    """Estimators by label, from names in `METHODS` or a dict of label to name or estimator."""
    methods = STUDY_METHODS if methods is None else methods
    if not isinstance(methods, Mapping):
        methods = {str(m): str(m) for m in ([methods] if isinstance(methods, str) else methods)}
    unknown = [m for m in methods.values() if isinstance(m, str) and m not in METHODS]
    if unknown or not methods:
        raise InputError(f"Choose methods among {', '.join(METHODS)}; got {unknown}.")
    return {
        label: METHODS[m] if isinstance(m, str) else as_fitted(m) for label, m in methods.items()
    }


def with_modalities(model: Any, modalities: Any) -> Any:
    """The model, told the modalities if it has a use for them."""
    return model.set_params(modalities=modalities) if "modalities" in model.get_params() else model


def attempt(method: Any, use: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """``use(model)`` for a fresh copy of a method, with its CPU time, or why it could not run."""
    model = clone(method, safe=False)
    start = time.thread_time()
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        try:
            outcome = use(model)
        except ValueError as error:
            return {"failure": str(error) or type(error).__name__}
    return outcome | {"seconds": time.thread_time() - start, "failure": None}


def run_all(
    task: Callable[..., Any], jobs: Sequence[tuple], n_jobs: int | None, progress: bool | str
) -> list[Any]:
    """``task(*job)`` for each job, in order, through joblib's active backend."""
    calls = (delayed(_on_one_thread)(task, job) for job in jobs)
    outcomes = Parallel(n_jobs=n_jobs, return_as="generator")(calls)
    hidden = None if progress == "auto" else not progress
    return list(tqdm(outcomes, total=len(jobs), delay=1, disable=hidden))


def _on_one_thread(task: Callable[..., Any], job: tuple) -> Any:
    # BLAS rounds differently with more threads, and results must not depend on n_jobs.
    # Left alone, Dask would also scatter each fit's tiny inner tasks over the cluster.
    with threadpool_limits(1), parallel_config(backend="sequential"):
        return task(*job)
