"""Start or join a Dask cluster, and check that its workers can run the job."""

import logging
import os
import pkgutil
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask

from omitype import __version__
from omitype.exceptions import InputError
from omitype.formatting import format_count
from omitype.options import check_integer
from omitype.runtime import blas, blockwise, memory_budget, progress
from omitype.runtime.client import call_with_timeout, check_connection, get_active_client, pin_client

CONNECT_TIMEOUT = 5
MAX_WORKER_COUNT = 256
# By default a worker returns each freed array to the system, and pays page faults for the next.
DISABLE_MALLOC_TRIM = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
MIN_WORKER_BYTES_WITHOUT_TRIM = 1_500 * memory_budget.MB


@contextmanager
def resources(memory: str | None = None, workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the enclosed work within a memory budget, on local threads or on a Dask cluster.

    Parameters
    ----------
    memory : str, optional
        The peak memory on this machine, such as ``"2GB"``. The default is the machine's or the container's.
    workers : int, optional
        Start this many local worker processes.
    scheduler : str, optional
        The address or the scheduler file of a running cluster.

    Examples
    --------
    >>> import omitype
    >>> from omitype.runtime.cluster import resources
    >>> with resources(memory="1GB"):
    ...     cohort = omitype.simulate(100, 20)
    """
    if workers is not None and scheduler is not None:
        raise InputError("`workers` starts a cluster and `scheduler` joins one. Give one of the two.")
    with ExitStack() as stack:
        stack.enter_context(memory_budget.limit_memory(memory))
        if workers is not None:
            stack.enter_context(_use_client(_start_local_cluster(workers, stack)))
        elif scheduler is not None:
            stack.enter_context(_use_client(_connect_to_scheduler(scheduler, stack)))
            check_workers()
        yield


def check_workers(paths: Iterable[object] = ()) -> None:
    """Wait for a worker, and reject a cluster that lacks this omitype or cannot access the local `paths`."""
    if (client := get_active_client()) is None:
        return
    blockwise.wait_for_worker(client)
    memory_budget.update_worker_limits(client)
    # Only functions of the standard library are sent, since omitype may be absent there.
    versions = _run_on_workers(client, pkgutil.resolve_name, "omitype:__version__")
    try:
        versions["the scheduler"] = client.run_on_scheduler(pkgutil.resolve_name, "omitype:__version__")
    except ImportError as error:
        versions["the scheduler"] = error
    for host, version in versions.items():
        if version != __version__ and not isinstance(version, OSError):  # OSError: the worker has just left
            state = "is not installed" if isinstance(version, Exception) else f"has version {version}"
            raise InputError(f"omitype {state} on {host}. Install {__version__} on the scheduler and every worker.")
    _run_on_workers(client, blas.disable_worker_blas_threads, os.getpid())
    for path in paths:
        if isinstance(path, Path) and (worker := find_worker_without_access(path)):
            raise InputError(
                f"{path}: the worker {worker} cannot access it. Keep the inputs and `out` in object storage, or on a "
                "file system that every worker mounts at the same path.",
                path=path,
            )


def find_worker_without_access(path: Path) -> str | None:
    """Return the address of a worker of the active cluster on which `path` does not exist, if any."""
    results = _run_on_workers(get_active_client(), os.path.exists, str(path.absolute()))
    return next((worker for worker, exists in results.items() if exists is False), None)


def _run_on_workers(client: Any, function: Any, argument: object) -> dict[str, Any]:
    async def run(asynchronous: bool) -> dict[str, Any]:
        return await client.run(function, argument, on_error="return")

    return call_with_timeout(client, run)


@contextmanager
def _use_client(client: Any) -> Iterator[None]:
    """Pin `client`, and report any failure after the loss of its scheduler as that loss."""
    try:
        with pin_client(client):
            yield
    except Exception:
        check_connection(client)
        raise


def _start_local_cluster(worker_count: int, stack: ExitStack) -> Any:
    check_integer("workers", worker_count, 1, MAX_WORKER_COUNT)
    # The scheduler and its libraries take half as much as a worker.
    process_bytes = int((worker_count + 0.5) * memory_budget.BASELINE_BYTES)
    job = f"A job on {format_count(worker_count, 'worker')}"
    memory_budget.require_memory(process_bytes, job, is_preliminary=True)
    stack.enter_context(memory_budget.reserve_memory(process_bytes, job))
    with progress.track_stage("Starting workers"):
        from distributed import Client, LocalCluster

        if memory_budget.get_memory_limit() >= worker_count * MIN_WORKER_BYTES_WITHOUT_TRIM:
            stack.enter_context(dask.config.set(DISABLE_MALLOC_TRIM))
        cluster = LocalCluster(
            n_workers=worker_count,
            threads_per_worker=max(1, memory_budget.get_thread_count() // worker_count),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,  # block sizes enforce the budget; Dask's own limit would only spill and pause
            silence_logs=logging.CRITICAL,
        )
        client = stack.enter_context(Client(stack.enter_context(cluster)))
        client.run(_ignore_interrupts)
        return client


def _ignore_interrupts() -> None:
    """Leave Ctrl-C to the parent process, which stops the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _connect_to_scheduler(scheduler: str, stack: ExitStack) -> Any:
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # Dask logs each lost connection with a traceback
    is_file = Path(scheduler).is_file()
    if not is_file and ":" not in scheduler:
        message = f"`scheduler` must be an address such as tcp://host:8786 or a scheduler file, got {scheduler!r}."
        raise InputError(message, parameter="scheduler")
    # A client that fails to connect remains Dask's default scheduler.
    stack.enter_context(dask.config.set(scheduler=dask.config.get("scheduler", None)))
    try:
        location: dict[str, Any] = {"scheduler_file" if is_file else "address": scheduler}
        return stack.enter_context(Client(**location, timeout=CONNECT_TIMEOUT))
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"The scheduler {scheduler} cannot be reached ({error}). Check its address, that it is running, "
            "and Dask's TLS settings.",
            parameter="scheduler",
        ) from None
