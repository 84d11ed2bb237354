"""The memory budget, and the block size and thread count that follow from it."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from omitype.exceptions import InputError, MemoryLimitError
from omitype.options import format_parameter
from omitype.runtime.client import get_active_client

MB = 1_000_000
# Python with the numeric libraries loaded.
BASELINE_BYTES = 280 * MB
# A fit on a sample of the default size, with its report.
TYPICAL_JOB_BYTES = 700 * MB
# Larger blocks are no faster.
MAX_BLOCK_BYTES = 24 * MB
MIN_BLOCK_BYTES = 4 * MB
# A task holds its block as stored, as decoded and as transformed, and its result.
COPIES_PER_TASK = 4
# Blocks in flight take this fraction of the free memory, which leaves room for results and fragmentation.
BLOCK_MEMORY_FRACTION = 1 / 3
# Without a limit, the blocks in flight take the larger of these two amounts.
DEFAULT_BLOCK_BUDGET = 400 * MB
DEFAULT_BLOCK_BUDGET_PER_CORE = 48 * MB

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_reserved_bytes: ContextVar[int] = ContextVar("reserved_bytes", default=0)
_worker_block_bytes: WeakKeyDictionary[Any, int] = WeakKeyDictionary()


@contextmanager
def limit_memory(memory: str | int | None) -> Iterator[None]:
    """Bound the peak memory of the enclosed work, for example `limit_memory("2GB")`."""
    with _limit.set(_limit.get() if memory is None else parse_memory_size(memory)):
        yield


@contextmanager
def reserve_memory(n_bytes: int, job: str) -> Iterator[None]:
    """Subtract memory from the budget, for other processes or for arrays that the enclosed work holds."""
    require_memory(n_bytes, job)
    with _reserved_bytes.set(_reserved_bytes.get() + n_bytes):
        yield


def parse_memory_size(size: str | int, parameter: str = "memory") -> int:
    """Convert a size such as "2GB" to bytes. `parameter` is named if the size is invalid or below 1 MB."""
    with suppress(ValueError, OverflowError):
        if (n_bytes := parse_bytes(size)) >= MB:
            return n_bytes
    raise InputError(f"`{parameter}` must be a size such as 2GB or 800MB, got {size!r}.", parameter=parameter)


def get_memory_limit() -> int:
    """Return the budget in bytes: the requested limit, or else that of the machine, container or batch job."""
    return _limit.get() or _get_system_memory_limit()


def require_memory(n_bytes: float, job: str, *, is_preliminary: bool = False) -> None:
    """Raise `MemoryLimitError` if `n_bytes`, the baseline and the reservations exceed the budget.

    A check that `is_preliminary` precedes the estimate for the whole job, so the amount that it advises has headroom.
    """
    required_bytes = BASELINE_BYTES + _reserved_bytes.get() + n_bytes + 2 * COPIES_PER_TASK * MIN_BLOCK_BYTES
    if required_bytes > get_memory_limit():
        amount = f"{math.ceil((required_bytes + is_preliminary * TYPICAL_JOB_BYTES) / (100 * MB)) / 10:g}GB"
        raise MemoryLimitError(
            f"{job} needs about {amount} of memory, and the budget is {get_memory_limit() / MB:,.0f}MB. "
            f"Give {format_parameter('memory', amount)} or more, on a machine that has it.",
            parameter="memory",
        )


def get_block_memory_budget() -> int:
    """Return the bytes that all blocks in flight in this process should take together."""
    default_budget = max(DEFAULT_BLOCK_BUDGET, CPU_COUNT * DEFAULT_BLOCK_BUDGET_PER_CORE)
    return _get_max_block_memory() if _limit.get() else min(default_budget, _get_max_block_memory())


def get_block_bytes() -> int:
    """Return the target size of one block, from the memory of the workers or else of this process."""
    client = get_active_client()
    block_bytes = _worker_block_bytes.get(client) if client else None
    if block_bytes is None:
        block_bytes = get_block_memory_budget() // (COPIES_PER_TASK * CPU_COUNT)
    return max(MIN_BLOCK_BYTES, min(MAX_BLOCK_BYTES, block_bytes))


def get_thread_count(block_bytes: int | None = None) -> int:
    """Return how many tasks may run at once in this process, on blocks of `block_bytes`."""
    return max(1, min(CPU_COUNT, _get_max_block_memory() // (COPIES_PER_TASK * (block_bytes or get_block_bytes()))))


def update_worker_limits(client: Any) -> None:
    """Size blocks for the worker with the least memory per thread. Workers without a limit share this budget."""
    sizes = [
        int(BLOCK_MEMORY_FRACTION * (worker["memory_limit"] - BASELINE_BYTES)) // (COPIES_PER_TASK * worker["nthreads"])
        for worker in client.scheduler_info(n_workers=-1)["workers"].values()
        if worker["memory_limit"]
    ]
    if sizes:
        _worker_block_bytes[client] = min(sizes)


def _get_max_block_memory() -> int:
    return int(BLOCK_MEMORY_FRACTION * max(get_memory_limit() - BASELINE_BYTES - _reserved_bytes.get(), 0))


@cache
def _get_system_memory_limit() -> int:
    # `distributed.system.memory_limit` takes 0.3 s to import, and misses the nested cgroups of SLURM and systemd.
    import psutil

    limits = [psutil.virtual_memory().total, resource.getrlimit(resource.RLIMIT_RSS)[0], _get_slurm_memory_limit()]
    return min(limit for limit in (*limits, *_iter_cgroup_memory_limits(Path("/"))) if limit > 0)


def _get_slurm_memory_limit() -> int:
    def get_integer(name: str) -> int:
        return int(text) if (text := os.environ.get(name, "")).isdecimal() else 0

    per_cpu = get_integer("SLURM_MEM_PER_CPU") * get_integer("SLURM_CPUS_ON_NODE")
    return 2**20 * (get_integer("SLURM_MEM_PER_NODE") or per_cpu)


def _iter_cgroup_memory_limits(root: Path) -> Iterator[int]:
    """Yield the limits of this process's cgroups and of their ancestors, in version 1 or 2."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            file_name = "memory.limit_in_bytes" if controller else "memory.max"
            for directory in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):
                    yield int((root / f"sys/fs/cgroup/{controller}{directory}/{file_name}").read_text())
