"""Share the rows of a large job among the threads that BLAS would have used.

BLAS splits a thin product badly, and cannot help with the gathering and centring around it. Holding
it to one thread takes threadpoolctl, which the core alone does not require; without it, BLAS leads.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from importlib.util import find_spec
from typing import Any

lazy from threadpoolctl import ThreadpoolController

CELLS_A_THREAD = 2**20
_blas_is_held = threading.Lock()  # Its thread count belongs to the whole process.


def by_share[Result](
    work: Callable[[slice], Result], count: int, width: int, least: int
) -> list[Result]:
    """`work` on each of a few slices of `least` rows or more, which cover `count` rows."""
    most = min(8, count * width // CELLS_A_THREAD, count // least)
    if most < 2 or _blas() is None or not _blas_is_held.acquire(blocking=False):
        return [work(slice(0, count))]
    try:
        threads = min(most, max((pool["num_threads"] for pool in _blas().info()), default=1))
        shares = [slice(count * i // threads, count * (i + 1) // threads) for i in range(threads)]
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            # The context carries NumPy's error state.
            futures = [pool.submit(copy_context().run, work, share) for share in shares]
            return [future.result() for future in futures]
    finally:
        _blas_is_held.release()


@cache
def _blas() -> Any:
    if find_spec("threadpoolctl") is None:
        return None
    return ThreadpoolController().select(user_api="blas")
