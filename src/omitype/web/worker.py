"""The entry point of a task's process. It calls one function, and sends progress and outcome to the server."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from omitype.exceptions import InputError, MemoryLimitError
from omitype.pipeline import inspection

OUT_OF_MEMORY = "The memory ran out. Start omitype serve with --memory set to the amount that is free."


@dataclass(frozen=True)
class TaskError:
    """Why a task failed. `path` and `parameter` are those of an `InputError`."""

    message: str
    path: str | None = None
    parameter: str | None = None
    exceeds_memory_limit: bool = False


class _PipeHandler(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__(logging.INFO)
        self._pipe, self._send_lock = pipe, threading.Lock()

    def send_event(self, event: str, payload: Any) -> None:
        with self._send_lock:
            self._pipe.send((event, payload))

    def send_progress(self, stage: str, fraction: float | None) -> None:
        self.send_event("progress", {stage: fraction})

    def emit(self, record: logging.LogRecord) -> None:
        self.send_event("log", _strip_working_directory(record.getMessage()))


def run_task(
    pipe: Connection, function: Callable[[], Any], working_directory: Path, memory_limit: int, scratch_directory: Path
) -> None:
    """Call `function` in `working_directory`, so that messages name uploads as the user knows them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the process group; the server kills this process.
    threading.Thread(target=_exit_with_server, daemon=True).start()
    gc.freeze()
    handler = _PipeHandler(pipe)
    logger = logging.getLogger("omitype")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        os.chdir(working_directory)
        with inspection.configure_runtime(memory_limit, scratch_directory, handler.send_progress):
            handler.send_event("done", function())
    except Exception as error:
        handler.send_event("failed", _convert_exception(error))


def _convert_exception(error: Exception) -> TaskError:
    message = _strip_working_directory(str(error))
    match error:
        case InputError(path=path, parameter=parameter):
            path = path and _strip_working_directory(path)
            return TaskError(message, path, parameter, isinstance(error, MemoryLimitError))
        case OSError():
            return TaskError(message)
        case MemoryError():
            return TaskError(OUT_OF_MEMORY)
    traceback.print_exception(error)
    return TaskError(f"Internal error: {error!r}. The server's terminal shows the traceback.")


def _strip_working_directory(text: str) -> str:
    """Make the paths in `text` relative: readers resolve them, and the server's directories mean nothing to users."""
    return text.replace(f"{Path.cwd()}{os.sep}", "")


def _exit_with_server() -> None:
    if server_process := multiprocessing.parent_process():
        server_process.join()
        os._exit(1)
