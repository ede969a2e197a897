"""Run independent pieces of a fit in threads.

BLAS's number of threads is read, but never set. A limit would hold for the whole
process, and could stick if another thread set one meanwhile.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from ._accuracy import with_float_rules
from ._speed import MAX_KEPT_FOLDS


@cache
def _blas_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def count_blas_threads() -> int:
    """Return how many BLAS may use. joblib's workers and threadpoolctl lower it."""
    return max((pool.num_threads for pool in _blas_pools().lib_controllers), default=1)


def map_in_threads(
    function: Callable[[Any], Any], items: Iterable[Any], n_jobs: int | None
) -> Iterator[Any]:
    """Map in order, holding only a few of the items at a time."""
    if (n_threads := effective_n_jobs(n_jobs)) == 1:
        yield from map(function, items)
        return
    items = iter(items)
    with ThreadPoolExecutor(n_threads) as pool:
        while some := list(islice(items, max(n_threads, MAX_KEPT_FOLDS))):
            yield from pool.map(with_float_rules(function), some)


def default_jobs() -> int:
    """Return what ``n_jobs=None`` means for work that threads repay."""
    return max(effective_n_jobs(None), min(count_blas_threads(), MAX_KEPT_FOLDS))
