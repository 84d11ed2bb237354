"""Approximate nearest neighbors by pynndescent, whose kernels Numba compiles on first use."""

import os
import subprocess
import sys
import threading
from functools import cache
from importlib import import_module
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np

from omitype.runtime import progress

N_TREES = 4
N_ITERATIONS = 3
# An iteration compares this many neighbors of each point with one another, so its cost is quadratic in it.
MAX_CANDIDATES = 12

# Numba's default threading layer is not reentrant.
_numba_lock = threading.Lock()


def find_approximate_neighbors(points: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of approximately the `k` nearest points of each point, and their squared distances."""
    load_kernels()
    with _numba_lock:
        return _run_search(points, k, seed)


def load_kernels() -> None:
    """Load the compiled kernels from Numba's cache, and fill the cache first if necessary."""
    with _numba_lock:
        _load_kernels_once()


def import_numba_module(name: str) -> ModuleType:
    """Import a module that caches its kernels, also if Numba has no writable cache directory."""
    import numba

    try:
        return import_module(name)
    except RuntimeError:  # Numba found no cache location
        os.environ["NUMBA_CACHE_DIR"] = _create_temporary_cache().name
        numba.config.reload_config()
        return import_module(name)


@cache
def _create_temporary_cache() -> TemporaryDirectory:
    return TemporaryDirectory(prefix="omitype-numba-")


def _run_search(points: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    # pynndescent partitions its random state by thread, so only a fixed n_jobs is reproducible across machines.
    index = import_numba_module("pynndescent").NNDescent(
        points,
        n_neighbors=k,
        n_trees=N_TREES,
        n_iters=N_ITERATIONS,
        max_candidates=MAX_CANDIDATES,
        random_state=seed,
        n_jobs=1,
    )
    indices, distances = index.neighbor_graph
    return indices, distances**2


def _run_warmup_search() -> None:
    _run_search(np.random.default_rng(0).random((1_000, 50), np.float32), 10, 0)


@cache
def _load_kernels_once() -> None:
    from numba.core import event

    class CacheMissListener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            _compile_in_subprocesses()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", CacheMissListener()):
        _run_warmup_search()


# Compilation retains 700 MB until its process exits, so each step runs in its own subprocess.
COMPILE_STEPS = {"import": lambda: import_numba_module("pynndescent"), "search": _run_warmup_search}


@cache
def _compile_in_subprocesses() -> None:
    progress.logger.warning("Compiling the neighbor search. This takes a minute or two, and the result is cached.")
    for step in COMPILE_STEPS:
        command = [sys.executable, "-P", "-m", __name__, step]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.wait()  # after a failure, this process compiles the remaining kernels


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    COMPILE_STEPS[sys.argv[1]]()
