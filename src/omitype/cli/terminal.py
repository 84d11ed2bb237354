"""Write to the terminal: progress and errors to stderr, the closing message to stdout."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from omitype.options import render_flags
from omitype.runtime import progress

# Names from input files must not inject terminal escape sequences.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def print_lines(lines: Iterable[str]) -> None:
    """Print the closing message."""
    _write_text(render_flags("\n".join(lines)), sys.stdout)


def print_error(message: str, resume_command: str | None = None) -> None:
    """Print an error and, if given, the command that resumes the job."""
    _write_text(f"omitype: {render_flags(message.strip())}", sys.stderr)
    if resume_command:
        _write_text(f"Run the same command again to resume from the finished stages:\n  {resume_command}", sys.stderr)


@contextmanager
def display_progress(quiet: bool) -> Iterator[None]:
    """Show progress bars on a terminal, and one line for each stage in a log file."""
    with ExitStack() as stack:
        handler = _StderrHandler(logging.WARNING if quiet else logging.INFO)
        progress.logger.setLevel(logging.INFO)
        progress.logger.addHandler(handler)
        stack.callback(progress.logger.removeHandler, handler)
        if not quiet:
            listener = _create_bar_listener(stack) if sys.stderr.isatty() else _create_line_listener()
            stack.enter_context(progress.listen(listener))
        yield


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _write_text(render_flags(record.getMessage()), sys.stderr)


def _create_bar_listener(stack: ExitStack) -> progress.Listener:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False))
    task_ids: dict[str, TaskID] = {}

    def update_bar(stage: str, fraction: float | None) -> None:
        if stage not in task_ids:
            task_ids[stage] = bars.add_task(CONTROL_CHARACTERS.sub("?", stage), total=None)
        if fraction == 1:
            bars.remove_task(task_ids.pop(stage))
        elif fraction is not None:
            bars.update(task_ids[stage], total=1, completed=fraction)

    return update_bar


def _create_line_listener() -> progress.Listener:
    printed_stages = set()

    def print_stage(stage: str, fraction: float | None) -> None:
        if stage not in printed_stages:
            printed_stages.add(stage)
            _write_text(f"{stage}...", sys.stderr)

    return print_stage


def _write_text(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(CONTROL_CHARACTERS.sub("?", text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)
