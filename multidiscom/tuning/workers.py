"""Where folds run: in this thread, in a thread pool, or on the joblib backend in force."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# Cells of data times responses. Below this, threads spend more on passing the GIL than they save.
_THREADED_WORK = 700_000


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
                yield pool.map
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        else:
            with joblib.Parallel(n_jobs) as parallel:
                yield lambda task, items: parallel(joblib.delayed(task)(item) for item in items)
