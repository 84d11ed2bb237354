"""Find the active Dask client, and wait on it without hanging when its workers or its scheduler are lost."""

import asyncio
import concurrent.futures
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import dask

from omitype.runtime.progress import logger

DEFAULT_CLUSTER_TIMEOUT = "90s"
POLL_INTERVAL = 0.25
# Seconds without a worker before the wait is logged.
WAIT_WARNING_DELAY = 10

_pinned_client: ContextVar[Any] = ContextVar("pinned_client")


class ClusterError(ConnectionError):
    """The cluster lost its scheduler or its workers. The job can be resumed."""


def get_active_client() -> Any:
    """Return the `distributed.Client` in use, or None. Without one, `distributed` is never imported."""
    with suppress(LookupError):
        if (client := _pinned_client.get()) is not None:
            check_connection(client)
        return client
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.default_client()
    return None


@contextmanager
def pin_client(client: Any) -> Iterator[None]:
    """Run the enclosed work on `client` even after it has closed, which is an error. None selects local threads."""
    with _pinned_client.set(client):
        yield


def check_connection(client: Any) -> None:
    """Raise `ClusterError` if the client has lost its scheduler."""
    if client.status != "running":
        raise ClusterError("The connection to the Dask scheduler was lost. Restart the scheduler and its workers.")


def get_cluster_timeout() -> float:
    """Return the seconds to wait for a worker, or for a response from the scheduler."""
    return dask.utils.parse_timedelta(dask.config.get("omitype.cluster-timeout", DEFAULT_CLUSTER_TIMEOUT))


def call_with_timeout(client: Any, method: Callable[..., Awaitable[Any]], on_poll: Callable[[], object] = int) -> Any:
    """Call a method of `client` and wait for as long as the scheduler responds and has a worker."""
    from distributed import KilledWorker

    timeout, has_warned = get_cluster_timeout(), False
    call, probe = _start_call(client, method), None
    last_response_time = last_worker_time = time.monotonic()
    try:
        while not concurrent.futures.wait([call], POLL_INTERVAL).done:
            on_poll()
            check_connection(client)
            now = time.monotonic()
            if probe and probe.done() and not probe.exception():
                last_response_time = now
                last_worker_time = now if probe.result() else last_worker_time
            if probe is None or probe.done():
                probe = _start_call(client, client.nthreads)
            if now - last_response_time > timeout:
                raise ClusterError(f"The Dask scheduler did not respond for {timeout:g} s. Check that it is running.")
            if last_response_time - last_worker_time > timeout:
                raise ClusterError(
                    f"The Dask cluster had no worker for {timeout:g} s. Start workers, or raise Dask's setting "
                    "omitype.cluster-timeout if they are queued."
                )
            if last_response_time - last_worker_time > WAIT_WARNING_DELAY and not has_warned:
                logger.warning("The Dask cluster has no worker. Waiting up to %g s for one.", timeout)
                has_warned = True
        return call.result()
    except KilledWorker:
        raise ClusterError(
            "Several Dask workers died while running the same task. Give each worker thread more memory."
        ) from None


def gather_results(client: Any, futures: list[Any], advance: Callable[[float], None]) -> list[Any]:
    """Return the results of `futures`, and report the finished fraction meanwhile. A failure cancels the rest."""

    def report_progress() -> None:
        advance(sum(future.done() for future in futures) / len(futures))

    try:
        return call_with_timeout(client, partial(client.gather, futures), report_progress)
    except concurrent.futures.CancelledError:
        check_connection(client)
        raise
    finally:
        for future in futures:
            future.release()


def _start_call(client: Any, method: Callable[..., Awaitable[Any]]) -> concurrent.futures.Future[Any]:
    async def call() -> Any:
        return await method(asynchronous=True)

    return asyncio.run_coroutine_threadsafe(call(), client.loop.asyncio_loop)
