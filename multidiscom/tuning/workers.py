"""Where folds run: in this thread, in a thread pool, or on the joblib backend in force."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from operator import call
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# Cells of data times responses. Below this, threads spend more on passing the GIL than they save.
_THREADED_WORK = 700_000


@dataclass
class _Threads:
    pool: ThreadPoolExecutor

    def __call__(self, task: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        return self.pool.map(task, items)


def side_by_side(mapper: Mapper, chains: Sequence[Callable[[], T]]) -> list[T]:
    """Run chains of work that mostly wait on `mapper`, at once if it has threads.

    Five folds leave one of two threads idle a third of the time, unless another chain has tasks.
    """
    if not isinstance(mapper, _Threads):
        return [chain() for chain in chains]
    waiters = ThreadPoolExecutor(len(chains))
    try:
        return list(waiters.map(call, chains))
    finally:
        waiters.shutdown(wait=False)  # after an error, the mapper's own shutdown ends the others


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS, without searching the loaded libraries again."""
    return _thread_pools().limit(limits=1, user_api="blas")


@contextmanager
def workers(n_jobs: int | None, work: float = math.inf) -> Iterator[Mapper]:
    """Yield a `map`. Each task gets one BLAS thread, so results do not depend on `n_jobs`."""
    backend = get_active_backend(prefer="threads")[0]
    count = joblib.effective_n_jobs(n_jobs)
    threads = getattr(backend, "uses_threads", False)
    with one_blas_thread():
        if count == 1 or (threads and work < _THREADED_WORK):
            yield map
        elif threads:
            # joblib's own threads are polled every 10 ms, longer than most of these tasks take.
            pool = ThreadPoolExecutor(count)
            try:
                yield _Threads(pool)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        else:
            with joblib.Parallel(n_jobs) as parallel:
                yield lambda task, items: parallel(joblib.delayed(task)(item) for item in items)
