"""What is raced against what."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.speed import accuracy, data, ours, peers
from benchmarks.speed.timing import Contender, Data

Recipe = Callable[[int], Data]  # of a seed


@dataclass(frozen=True)
class Peer:
    """A Python function, or the name of one in peers.R, and the speed-up that we aim for."""

    package: str
    contender: Contender | str
    goal: float | None = None
    data: Recipe | None = None  # if it cannot take the case's own
    detail: str = ""


@dataclass(frozen=True)
class Case:
    """With `optimum`, our tolerance is matched to each peer's gap from it."""

    job: str
    data: Recipe
    ours: Contender
    peers: tuple[Peer, ...] = ()
    optimum: Callable[[Data], accuracy.Judge] | None = None
    memory_goal: float | None = None  # in GB


def _lassos(n: int, p: int, q: int, recipe: Recipe | None = None, note: str = "") -> Case:
    rivals = (
        Peer("glmnet", "glmnet", 2),
        Peer("scikit-learn", peers.scikit_learn, 1),
        Peer("skglm", peers.skglm, 1),
    )
    recipe = recipe or partial(data.lassos, n=n, p=p, q=q)
    job = f"Separate lassos by CV, {n} × {p} × {q}{note}"
    return Case(job, recipe, ours.lassos, rivals, accuracy.lassos)


def _precision(q: int, penalty: float, n: int, note: str = "", **changes: object) -> Case:
    rivals = (Peer("glassoFast", "glassofast", 2), Peer("glasso", "glasso", 10))
    recipe = partial(data.correlations, n=n, q=q, penalty=penalty, **changes)
    job = f"Precision step, q = {q}{note}"
    return Case(job, recipe, ours.precision, rivals, accuracy.precision)


def _parquet(n: int) -> Case:
    recipe = partial(data.parquet_folder, n=n, p=100, q=3)
    return Case(f"Default fit from Parquet, {n} × 100 × 3", recipe, ours.from_parquet, (), None, 2)


def _threads(job: str, recipe: Recipe) -> Case:
    alone = Peer("multidiscom", ours.tuned, 1.7, detail=", one thread")
    return Case(f"Two threads, default fit, {job}", recipe, partial(ours.tuned, n_jobs=2), (alone,))


_SQUARE = partial(data.joint, n=300, p=300, q=20)
_GAPS_IN_Y = partial(data.missing_responses, n=300, p=300, q=20)
_WIDE = partial(data.lassos, n=500, p=20_000, q=10)

CASES = {
    "mrce": Case(
        "Joint fit, 300 × 300 × 20",
        _SQUARE,
        ours.joint,
        (Peer("MRCE", "mrce", 50),),
        accuracy.joint,
    ),
    "mrce-cv": Case(
        "Joint fits by CV on a 6 × 3 grid, 300 × 300 × 20",
        _SQUARE,
        ours.joint_cv,
        (Peer("MRCE", "mrce_cv", 50),),
        accuracy.joint_cv,
    ),
    "mrce-long": Case(
        "Joint fit, 1000 × 150 × 50",
        partial(data.joint, n=1000, p=150, q=50),
        ours.joint,
        (Peer("MRCE", "mrce"),),
        accuracy.joint,
    ),
    "missonet": Case(
        "Joint fit, 10% of Y missing, 300 × 300 × 20",
        _GAPS_IN_Y,
        ours.joint,
        (Peer("missoNet", "missonet", 50),),
    ),
    "missonet-cv": Case(
        "The same by CV on a 6 × 3 grid",
        _GAPS_IN_Y,
        ours.joint_cv,
        (Peer("missoNet", "missonet_cv", 50),),
    ),
    "discom": Case(
        "Separate fits on a tuning set, our search, 400 × 90 × 4",
        data.paper,
        ours.separate,
        (Peer("AdapDiscom", "discom", 50),),
    ),
    "discom-grid": Case(
        "The same on the peer's whole 10 × 10 × 30 grid",
        data.paper,
        ours.separate_on_grid,
        (Peer("AdapDiscom", "discom"),),
    ),
    "default": Case(
        "Default fit by CV, 400 × 90 × 4",
        data.paper,
        ours.tuned,
        (Peer("AdapDiscom", "discom", 3),),
    ),
    "mbi": Case(
        "MBI, 400 × 18 × 1",
        partial(data.one_block_absent, n=400, p=18),
        ours.mbi,
        (Peer("BlockMissingData", "mbi", 20),),
    ),
    "lasso-small": _lassos(800, 191, 3),
    "lasso-wide": _lassos(500, 20_000, 10, _WIDE),
    "lasso-tall": _lassos(100_000, 200, 5),
    "lasso-factors": _lassos(
        200,
        2000,
        2,
        partial(data.lassos, n=200, p=2000, q=2, covariance="factor"),
        ", five factors",
    ),
    "lasso-collinear": _lassos(
        600,
        250,
        4,
        partial(data.lassos, n=600, p=250, q=4, covariance="exchangeable", correlation=0.8),
        ", correlation 0.8",
    ),
    "precision": _precision(300, 0.1, n=300),
    "precision-dense": _precision(150, 0.05, n=100, note=", five factors", covariance="factor"),
    "wide": Case(
        "Default fit, prediction and saving, 500 × 20000 × 10",
        partial(data.block_missing, n=500, p=20_000, q=10),
        ours.tuned_and_used,
        (Peer("glmnet", "glmnet", 1 / 5, _WIDE, ", on complete data"),),
        memory_goal=2,
    ),
    "threads-tall": _threads("5000 × 600 × 10", partial(data.block_missing, n=5000, p=600, q=10)),
    "threads-wide": _threads(
        "500 × 20000 × 10", partial(data.block_missing, n=500, p=20_000, q=10)
    ),
    "threads-square": _threads(
        "2000 × 1500 × 20", partial(data.block_missing, n=2000, p=1500, q=20)
    ),
    "threads-small": _threads("400 × 90 × 4", data.paper),
    "responses": Case(
        "Published estimator by CV, 500 × 1000 × 200",
        partial(data.block_missing, n=500, p=1000, q=200),
        partial(ours.tuned, **ours.PUBLISHED),
        memory_goal=1,
    ),
    "stray-cells": Case(
        "Default fit, 2% stray missing cells, 2000 × 120 × 4",
        partial(data.block_missing, n=2000, p=120, q=4, missing_cells=0.02),
        ours.tuned,
    ),
    "parquet-1m": _parquet(1_000_000),
    "parquet-10m": _parquet(10_000_000),
}
