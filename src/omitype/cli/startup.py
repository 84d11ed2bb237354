"""Shorten the start of a process. Nothing here imports a third-party library."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

PRELOADED_MODULES = ["omitype.cli.worker_preload"]


@contextmanager
def skip_optional_imports() -> Iterator[None]:
    """Keep Dask from importing PyData Sparse, and Numba with it, to register an array type that no input file has."""
    sys.modules["sparse"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["sparse"]


def start_fork_server(argv: Sequence[str]) -> None:
    """If `argv` asks for local workers, start the server that they are forked from. Call it before importing Dask.

    The server imports the libraries once for all workers, while this process imports them too.
    """
    flags = {argument.partition("=")[0] for argument in argv}
    # Under a memory limit, each worker needs allocator settings that only a new interpreter reads.
    if "--workers" not in flags or "--memory" in flags:
        return
    if os.environ.setdefault("DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD", "forkserver") == "forkserver":
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(PRELOADED_MODULES)
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # inherited, so that Ctrl-C reaches this process alone
        forkserver.ensure_running()
        signal.signal(signal.SIGINT, handler)
