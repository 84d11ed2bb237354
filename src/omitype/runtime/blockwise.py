"""Run Dask tasks on the active client, or else on local threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import accumulate, pairwise
from operator import call
from typing import Any
from uuid import uuid4

import dask
import dask.threaded
import numpy as np
from dask.callbacks import Callback
from dask.core import flatten
from dask.optimization import cull
from dask.system import CPU_COUNT
from dask.task_spec import Alias, DataNode, Task, TaskRef
from dask.typing import Key

from omitype.runtime import memory_budget, progress
from omitype.runtime.blas import limit_blas_threads
from omitype.runtime.client import ClusterError, call_with_timeout, gather_results, get_active_client

MAX_SCATTER_RETRIES = 10

type Graph = dict[Key, Any]

_is_local_stage: ContextVar[bool] = ContextVar("is_local_stage", default=False)


def map_to_list[T](
    function: Callable[..., T], array: Any, stage: str, *, axis: int = 0, aligned: Sequence[Any] = ()
) -> list[T]:
    """Apply `function(block, *slices)` to each block of a matrix that is chunked along `axis` only.

    Each member of `aligned` is a sequence along that axis, or None. A task carries only its own slice of it.
    `range(n)` gives the indices of a block at no cost.
    """
    graph, keys = _build_map_graph(function, array, axis, aligned)
    return _compute_graph(graph, keys, stage, get_block_nbytes(array))


def map_and_concatenate(
    function: Callable[..., Any], array: Any, stage: str, *, axis: int = 0, aligned: Sequence[Any] = ()
) -> Any:
    """Like `map_to_list`, and concatenate the results along their first axis; tuples, member by member."""
    parts = map_to_list(function, array, stage, axis=axis, aligned=aligned)
    if isinstance(parts[0], tuple):
        return tuple(np.concatenate(members) for members in zip(*parts, strict=True))
    return np.concatenate(parts)


def map_and_reduce[T](
    function: Callable[..., T],
    combine: Callable[[T, T], T],
    array: Any,
    stage: str,
    *,
    axis: int = 0,
    aligned: Sequence[Any] = (),
) -> T:
    """Like `map_to_list`, and reduce the results with `combine` where they were computed, in a fixed order."""
    graph, keys = _build_map_graph(function, array, axis, aligned)
    name = f"combine-{uuid4().hex}"

    def add_combine_task(left: Key, right: Key) -> Key:
        key = (name, len(graph))
        graph[key] = Task(key, combine, TaskRef(left), TaskRef(right))
        return key

    return _compute_graph(graph, [_reduce_pairwise(add_combine_task, keys)], stage, get_block_nbytes(array))[0]


def run_tasks[T](tasks: Sequence[Callable[[], T]], stage: str, *, block_bytes: int | None = None) -> list[T]:
    """Call each function in a task of its own. `block_bytes` is the size that one reads, if not the default."""
    name = f"task-{uuid4().hex}"
    graph: Graph = {(name, index): Task((name, index), task) for index, task in enumerate(tasks)}
    return _compute_graph(graph, list(graph), stage, block_bytes)


def compute(tasks: Sequence[Any], stage: str, *, block_bytes: int | None = None, is_serial: bool = False) -> list[Any]:
    """Compute Dask collections as one stage. `block_bytes` is the size that a task reads, if not the default.

    If `is_serial`, most of the work is in one task, whose matrix products may use all cores.
    """
    with progress.track_stage(stage) as advance:
        if client := get_active_client():
            # The scheduler optimizes the graph, and does not see this process's configuration.
            may_fuse = dask.config.get("optimization.fuse.active", None) is not False
            return gather_results(client, client.compute(list(tasks), optimize_graph=may_fuse), advance)
        with _use_threads(advance, block_bytes, is_serial):
            return list(dask.compute(*tasks))


def persist(arrays: Sequence[Any], stage: str, *, block_bytes: int | None = None) -> list[Any]:
    """Compute Dask arrays and keep their blocks where they were computed."""
    with progress.track_stage(stage) as advance:
        if client := get_active_client():
            return client.persist(list(arrays))
        with _use_threads(advance, block_bytes, sum(array.npartitions for array in arrays) == 1):
            return list(dask.persist(*arrays))


def map_on_threads[T](function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Map over items in this process, for arrays that are in memory and too small to send to workers."""
    if min(CPU_COUNT, len(items)) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(CPU_COUNT)
    try:
        with limit_blas_threads():
            return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def scatter_and_compute(pieces: Sequence[Any], build: Callable[[list[Any]], Sequence[Any]], stage: str) -> list[Any]:
    """Compute the tasks that `build` makes from delayed pieces of local data, which stay out of a cluster's graph."""
    if (client := get_active_client()) is None:
        delayed_pieces = [dask.delayed(piece, name=f"piece-{uuid4().hex}", traverse=False) for piece in pieces]
        return compute(build(delayed_pieces), stage)

    def run_attempt() -> list[Any]:
        # An optimized graph names these futures without a reference, and the cluster releases unreferenced data.
        futures = call_with_timeout(client, partial(client.scatter, list(pieces), hash=False))
        return compute(build([dask.delayed(future) for future in futures]), stage)

    # Scattered data are lost with their worker, and only the client can send them again.
    for _ in range(MAX_SCATTER_RETRIES):
        try:
            return run_attempt()
        except ClusterError:
            raise
        except CancelledError, OSError:
            wait_for_worker(client)
    return run_attempt()


def wait_for_worker(client: Any) -> None:
    """Wait until the cluster has a worker. The pending task makes an adaptive cluster request one."""
    if not call_with_timeout(client, client.nthreads):
        with progress.track_stage("Waiting for a worker") as advance:
            gather_results(client, [client.submit(int, pure=False)], advance)


def map_blocks(function: Callable[..., Any], array: Any, axis: int) -> list[Any]:
    """Return one task for each block of a matrix that is chunked along `axis`: `function(block, its slice)`."""
    task = dask.delayed(function, traverse=False)
    return [task(*pair) for pair in zip(array.to_delayed().ravel(), _get_block_slices(array, axis), strict=True)]


def tree_reduce(combine: Callable[[Any, Any], Any], parts: Sequence[Any]) -> Any:
    """Return one task that combines all parts pairwise, so that few are in memory at once."""
    return _reduce_pairwise(dask.delayed(combine), parts)


def is_local_task() -> bool:
    """Return whether the caller is a task of a stage whose other tasks all run in this process."""
    return _is_local_stage.get()


def get_block_nbytes(array: Any) -> int:
    """Return the size of the largest block of a Dask array. Sparse blocks are assumed to have the default size."""
    if not isinstance(array._meta, np.ndarray):
        return memory_budget.get_block_bytes()
    return math.prod(array.chunksize) * array.itemsize


def _reduce_pairwise[T](combine: Callable[[T, T], T], parts: Sequence[T]) -> T:
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return combine(_reduce_pairwise(combine, parts[:half]), _reduce_pairwise(combine, parts[half:]))


def _get_block_slices(array: Any, axis: int) -> list[slice]:
    return [slice(*bounds) for bounds in pairwise(accumulate(array.chunks[axis], initial=0))]


def _build_map_graph(
    function: Callable[..., Any], array: Any, axis: int, aligned: Sequence[Any]
) -> tuple[Graph, list[Key]]:
    block_keys = list(flatten(array.__dask_keys__()))
    graph = dict(array.__dask_optimize__(array.dask, block_keys))
    graph |= {key: array.dask[key] for key in block_keys if key not in graph}  # futures, which optimization drops
    # As a node of its own, the function and the arrays bound to it reach each worker once.
    function_key, name = f"function-{uuid4().hex}", f"map-{uuid4().hex}"
    graph[function_key] = DataNode(function_key, function)
    keys: list[Key] = [(name, index) for index in range(len(block_keys))]
    for key, block_key, span in zip(keys, block_keys, _get_block_slices(array, axis), strict=True):
        node = graph[block_key]
        while isinstance(node, Alias) and node.target in graph:
            node = graph[node.target]
        # A block that is read inside the task that uses it is never stored, nor sent to another worker.
        block = node if isinstance(node, Task) else TaskRef(block_key)
        slices = [None if values is None else values[span] for values in aligned]
        graph[key] = Task(key, call, TaskRef(function_key), block, *slices)
    return cull(graph, keys)[0], keys


def _compute_graph(graph: Graph, keys: list[Key], stage: str, block_bytes: int | None) -> list[Any]:
    with progress.track_stage(stage) as advance:
        if client := get_active_client():
            return gather_results(client, client.get(graph, keys, sync=False), advance)
        with _use_threads(advance, block_bytes, sum(isinstance(node, Task) for node in graph.values()) == 1):
            return list(dask.base.get_scheduler()(graph, keys))


@contextmanager
def _use_threads(advance: Callable[[float], None], block_bytes: int | None, is_serial: bool) -> Iterator[None]:
    def report_progress(key: object, result: object, graph: object, state: dict[str, Any], worker: object) -> None:
        done_count = len(state["finished"])
        advance(done_count / (done_count + len(state["ready"]) + len(state["waiting"]) + len(state["running"])))

    thread_count = memory_budget.get_thread_count(block_bytes)
    # Passing the scheduler function keeps Dask from importing `distributed` to look for a client.
    scheduler = dask.config.get("scheduler", None)
    scheduler = dask.threaded.get if scheduler in (None, "dask.distributed") else scheduler
    with (
        # Parallel tasks that each start one BLAS thread per core would oversubscribe the cores.
        limit_blas_threads(math.inf if is_serial or thread_count == 1 else 0),
        Callback(posttask=report_progress),
        _is_local_stage.set(True),
        dask.config.set(num_workers=thread_count, scheduler=scheduler),
    ):
        yield
