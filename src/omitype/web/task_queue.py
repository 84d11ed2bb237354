"""Run each task in its own process, so that it can be killed, and schedule the tasks within one memory budget."""

import asyncio
import multiprocessing
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal

from omitype.web import worker
from omitype.web.worker import TaskError

MAX_CONCURRENT_TASKS = 4
MIN_SLOT_BYTES = 2_000_000_000
PRELOAD_MODULES = ["omitype.web.preload"]
KILLED_MESSAGE = "The job was killed, most often for lack of memory. Start omitype serve with a lower --memory."

type TaskState = Literal["waiting", "running", "done", "failed", "cancelled"]


@dataclass(eq=False)
class Task:
    """A function to call in `working_directory`, and its state. `on_finish` is called after its process has exited."""

    function: Callable[[], Any]
    working_directory: Path
    on_finish: Callable[[Task], None] = lambda task: None
    state: TaskState = "waiting"
    progress: dict[str, float | None] = field(default_factory=dict)  # the completed fraction by stage
    log_messages: list[str] = field(default_factory=list)
    return_value: Any = None
    error: TaskError | None = None
    start_time: float = 0.0
    process: BaseProcess | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def elapsed_seconds(self) -> int:
        return int(time.monotonic() - self.start_time)

    def cancel(self) -> None:
        if self.is_active:
            self.state = "cancelled"
            if self.process:
                self.process.kill()


class TaskQueue:
    """Divides the memory budget into equal slots. A task gets one slot, and is retried with all if it needs more."""

    def __init__(self, memory_limit: int, scratch_root: Path) -> None:
        self.memory_limit, self.scratch_root = memory_limit, scratch_root
        self.slot_count = max(1, min(MAX_CONCURRENT_TASKS, memory_limit // MIN_SLOT_BYTES))
        self.tasks: dict[Task, asyncio.Task[None]] = {}
        self.revision = 0  # pages poll this counter, and render again when it has changed
        self._slots, self._acquire_lock = asyncio.Semaphore(self.slot_count), asyncio.Lock()
        self._executor = ThreadPoolExecutor(self.slot_count)
        self._context = _create_process_context()

    def submit(self, task: Task) -> Task:
        self.tasks[task] = asyncio.create_task(self._run_task(task))
        return task

    def notify_pages(self) -> None:
        self.revision += 1

    def cancel_tasks(self, directory: Path) -> None:
        """Cancel the tasks whose working directory is within `directory`."""
        for task in self.tasks:
            if task.working_directory.is_relative_to(directory):
                task.cancel()

    def shutdown(self) -> None:
        for task in self.tasks:
            task.cancel()
            if task.process:
                task.process.join()

    async def _run_task(self, task: Task) -> None:
        try:
            state, payload = await self._run_attempt(task, 1)
            if task.is_active and state == "failed" and payload.exceeds_memory_limit and self.slot_count > 1:
                task.state, task.progress, task.log_messages = "waiting", {}, []
                state, payload = await self._run_attempt(task, self.slot_count)
        except OSError as error:
            state, payload = "failed", TaskError(f"The job could not be started ({error}).")
        del self.tasks[task]
        if task.is_active:
            task.state = state
            task.return_value, task.error = (payload, None) if state == "done" else (None, payload)
        self.notify_pages()
        task.on_finish(task)

    async def _run_attempt(self, task: Task, slot_count: int) -> tuple[TaskState, Any]:
        async with AsyncExitStack() as stack:
            async with self._acquire_lock:  # Two tasks that each held some of the slots would deadlock.
                for _ in range(slot_count):
                    await stack.enter_async_context(self._slots)
            if not task.is_active:
                return "cancelled", None
            scratch_directory = Path(tempfile.mkdtemp(prefix="scratch-", dir=self.scratch_root))
            stack.push_async_callback(self._run_in_thread, shutil.rmtree, scratch_directory, True)
            task.state, task.start_time = "running", time.monotonic()
            self.notify_pages()
            receiver, sender = map(stack.enter_context, self._context.Pipe(duplex=False))
            memory_limit = self.memory_limit * slot_count // self.slot_count
            arguments = sender, task.function, task.working_directory, memory_limit, scratch_directory
            process = self._context.Process(target=worker.run_task, args=arguments)
            await self._run_in_thread(process.start)
            sender.close()
            task.process = process
            outcome = await self._receive_events(task, receiver)
            process.kill()
            await self._run_in_thread(process.join)
            task.process = None
            return outcome

    async def _receive_events(self, task: Task, pipe: Connection) -> tuple[TaskState, Any]:
        with suppress(EOFError, OSError):
            while task.is_active:
                event, payload = await self._run_in_thread(pipe.recv)
                if event == "progress":
                    task.progress.update(payload)
                elif event == "log":
                    task.log_messages.append(payload)
                else:
                    return event, payload
                self.notify_pages()
        return "failed", TaskError(KILLED_MESSAGE)

    async def _run_in_thread(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)


def _create_process_context() -> Any:
    """On Linux, tasks fork from a process that has imported the libraries. On other systems, forking is unsafe."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(PRELOAD_MODULES)
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")
