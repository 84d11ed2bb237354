"""Choose the number of BLAS threads by the size of an operation."""

import os
import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Below this, BLAS threads spend more CPU time waiting for each other than they save, above all on a loaded machine.
MIN_PARALLEL_OPERATION_COUNT = 1e10

THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_default_thread_counts: dict[str, int] = {}


def limit_blas_threads(operation_count: float = 0) -> AbstractContextManager[Any]:
    """Use one BLAS thread, or the process's default if each product has at least about 1e10 operations."""
    controller = _get_controller(len(sys.modules))
    is_large = operation_count >= MIN_PARALLEL_OPERATION_COUNT
    return controller.limit(limits=max(_default_thread_counts.values(), default=1) if is_large else 1)


def disable_worker_blas_threads(client_process_id: int) -> None:
    """Give a worker one BLAS thread, as Dask's nanny does, unless its environment sets the number."""
    if os.getpid() != client_process_id and not any(name in os.environ for name in THREAD_COUNT_VARIABLES):
        os.environ.update(dict.fromkeys(THREAD_COUNT_VARIABLES, "1"))  # for libraries that are loaded later
        _get_controller(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _get_controller(module_count: int) -> ThreadpoolController:
    """Scan for BLAS libraries. `module_count` repeats the scan after an import, which may have loaded another."""
    controller = ThreadpoolController().select(user_api="blas")
    for library in controller.info():
        _default_thread_counts.setdefault(library["filepath"], library["num_threads"])
    return controller
